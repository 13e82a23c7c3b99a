"""Write NAME.ipynb, without outputs, beside each NAME.py: ``python -m tools.pair``.

``jupytext --sync`` would overwrite the older file of a pair, so that saving a notebook in Jupyter
could discard an edit to its source. Here the .ipynb records a hash of its cells instead.
"""

import hashlib
import json
import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from fairrepro.book.notebook import Notebook
from fairrepro.utils.files import write_atomically
from tools import ROOT, BuildError

UNPAIRED_EDITS = (
    "notebooks/{name}.ipynb has edits that {name}.py lacks, and the book is built from {name}.py. "
    "To keep them, run `jupytext --to py:percent notebooks/{name}.ipynb`, which replaces "
    "{name}.py. To drop them, delete {name}.ipynb. Then run `nox -s pair`."
)


def pair_notebooks(directory: Path) -> list[Path]:
    """Update the .ipynb files in ``directory``, and return those that changed."""
    notebooks = [Notebook(source) for source in sorted(directory.glob("*.py"))]
    check_paired(notebooks)
    changed = []
    for notebook in notebooks:
        path = notebook.path.with_suffix(".ipynb")
        content = _render_ipynb(notebook)
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)
            changed.append(path)
    return changed


def check_paired(notebooks: list[Notebook]) -> None:
    """Raise ``BuildError`` if pairing these notebooks would lose an edit."""
    if messages := [
        UNPAIRED_EDITS.format(name=notebook.name)
        for notebook in notebooks
        if has_unpaired_edits(notebook)
    ]:
        raise BuildError("\n".join(messages))


def has_unpaired_edits(notebook: Notebook) -> bool:
    """Return whether the .ipynb's cells differ from both those last paired and the .py's."""
    path = notebook.path.with_suffix(".ipynb")
    if not path.exists():
        return False
    try:
        document = nbformat.read(path, as_version=4)
    except ValueError:  # as after a merge with conflicts
        raise BuildError(f"{path} is not a notebook. Delete it, then run `nox -s pair`.") from None
    return hash_cells(document) not in (
        document.metadata.get("paired_cells"),
        hash_cells(notebook.read_document()),
    )


def hash_cells(document: NotebookNode) -> str:
    """Return a digest of the cells' sources and tags, which execution does not change."""
    cells = [
        (cell.cell_type, cell.source.strip(), cell.metadata.get("tags", []))
        for cell in document.cells
        if cell.source.strip()
    ]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]


def _render_ipynb(notebook: Notebook) -> bytes:
    document = notebook.read_document()
    for position, cell in enumerate(document.cells):
        cell.id = f"cell-{position}"  # not a random one, which would change every time
    document.metadata = {
        "jupytext": {"formats": "py:percent,ipynb"},
        "kernelspec": document.metadata.kernelspec,
        "language_info": {"name": "python"},
        "paired_cells": hash_cells(document),
    }
    return f"{nbformat.writes(document)}\n".encode()


if __name__ == "__main__":
    try:
        for path in pair_notebooks(ROOT / "notebooks"):
            print(f"Wrote {path.relative_to(ROOT)}")
    except BuildError as error:
        sys.exit(f"Error: {error}")
