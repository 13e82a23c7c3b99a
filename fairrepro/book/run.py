"""One chapter's run, and the directory that stores its results."""

import json
import shutil
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fairrepro.book.contents import render_contents
from fairrepro.book.notebook import ExecutedNotebook, Notebook
from fairrepro.utils.output_directory import OutputDirectory


class ChapterRun:
    """A notebook with parameter values, whose results go to ``root/NAME``.

    Attributes
    ----------
    overrides : dict
        Those of ``parameters`` that the notebook declares with another default.
    parameters : dict
        The value of every parameter that it declares.
    """

    def __init__(self, notebook: Notebook, parameters: Mapping[str, Any], root: Path) -> None:
        self.notebook = notebook
        self.name = notebook.name
        self.path = root / notebook.name
        self.overrides = {
            name: value
            for name, value in parameters.items()
            if notebook.defaults.get(name, value) != value
        }
        self.parameters = notebook.defaults | self.overrides

    def read_record(self) -> dict[str, Any]:
        """Return the last run's ``run.json``."""
        return json.loads((self.path / "run.json").read_bytes())

    def is_current(self, checks_prose: bool) -> bool:
        """Return whether the stored results can be reused. Only the site's build reuses any."""
        return False

    def update_results(self, checks_prose: bool, chapters: Container[str]) -> None:
        """Run the notebook and write its files, with links to the other ``chapters``."""
        print(f"{self.name}: running", flush=True)
        with TemporaryDirectory() as scratch:
            overrides = self.overrides
            if "runs" in self.parameters and "runs" not in overrides:
                runs = Path(scratch, "runs")
                self._copy_other_runs(runs)
                overrides = overrides | {"runs": str(runs)}
            executed = self.execute_notebook(overrides, Path(scratch), checks_prose)
        files = executed.extract_files()
        files["contents.md"] = render_contents(executed, chapters).encode()
        record = {
            "parameters": self.parameters,
            "seconds": executed.seconds,
            "files": sorted(files),
            "checked": executed.is_checked(),
            "disagreements": executed.get_disagreements(),
            "data_error": executed.data_error,
        }
        files["run.json"] = json.dumps(record, indent=1).encode()
        OutputDirectory(self.path, "reproduce").write_files(files)
        status = "data unavailable" if executed.data_error else f"done in {executed.seconds:.0f} s"
        print(f"{self.name}: {status}", flush=True)

    def execute_notebook(
        self, overrides: Mapping[str, Any], directory: Path, checks_prose: bool
    ) -> ExecutedNotebook:
        """Run the notebook, which is saved with its outputs in ``directory``."""
        output_path = directory / "executed.ipynb"
        return self.notebook.execute(overrides, output_path, checks_prose=checks_prose)

    def _copy_other_runs(self, destination: Path) -> None:
        """Copy the other chapters' results for a summary to read, if they are unmodified."""
        for source in self.notebook.path.parent.glob("*.py"):
            path = self.path.with_name(source.stem)
            with suppress(OSError):
                names = OutputDirectory(path, "reproduce").list_unmodified_files()
                has_modified_rows = "folds.csv" not in names and (path / "folds.csv").exists()
                if path != self.path and "run.json" in names and not has_modified_rows:
                    (destination / path.name).mkdir(parents=True)
                    for name in names:
                        shutil.copy(path / name, destination / path.name)
