import jupytext
import matplotlib
import pytest

from fairrepro.book.chapters import shipped
from fairrepro.data.storage import DataUnavailable


@pytest.fixture
def run_chapter():
    """Return a function that executes a notebook in this process and returns its variables.

    The test is skipped if the notebook needs a dataset that is unavailable.
    """

    def run_notebook(chapter, **parameters):
        variables = {}
        for cell in jupytext.read(shipped("notebooks") / f"{chapter}.py").cells:
            if cell.cell_type == "code":
                try:
                    exec(cell.source, variables)
                except DataUnavailable as error:
                    pytest.skip(str(error))
            if "parameters" in cell.metadata.get("tags", []):
                variables.update(parameters)
        return variables

    with matplotlib.rc_context():  # notebooks change the global plot style
        yield run_notebook
