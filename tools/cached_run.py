"""A chapter's run that is repeated only when one of its inputs has changed."""

import hashlib
import json
import os
import shutil
from collections.abc import Container, Iterable, Mapping
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import nbformat

from fairrepro.book.notebook import ExecutedNotebook, Notebook, NotebookError
from fairrepro.book.run import ChapterRun
from fairrepro.book.scheduler import find_sources
from fairrepro.data.storage import get_data_directory
from fairrepro.utils.files import write_atomically
from tools import ROOT, BuildError

# The recorded results that a notebook reads without a parameter to name them.
IMPLICIT_INPUTS = {"record": "book/reference", "speed": "book/benchmarks"}


class CachedRun(ChapterRun):
    """A run whose directory also holds ``executed.ipynb`` and, after a success, ``hashes.json``."""

    def __init__(self, notebook: Notebook, parameters: Mapping[str, Any], root: Path) -> None:
        super().__init__(notebook, parameters, root)
        cells = notebook.read_document().cells
        self.code_hash = _hash_json([cell.source for cell in cells if cell.cell_type == "code"])

    def read_record(self) -> dict[str, Any]:
        """Return the last run's ``run.json``; empty if it failed or the code has since changed."""
        return super().read_record() if self._read_hashes().get("code") == self.code_hash else {}

    def read_executed(self) -> ExecutedNotebook | None:
        """Return the last run's notebook, unless :meth:`read_record` is empty."""
        if not (record := self.read_record()):
            return None
        document = nbformat.read(self.path / "executed.ipynb", as_version=4)
        executed = ExecutedNotebook(document, record["seconds"], record["data_error"])
        self.notebook.check_numbers(executed)  # the prose may have been edited since
        return executed

    def is_current(self, checks_prose: bool) -> bool:
        return self._read_hashes() == self._compute_hashes(checks_prose)

    def update_results(self, checks_prose: bool, chapters: Container[str]) -> None:
        hashes = self._compute_hashes(checks_prose)
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        super().update_results(checks_prose, chapters)
        write_atomically(self.path / "hashes.json", json.dumps(hashes).encode())

    def execute_notebook(
        self, overrides: Mapping[str, Any], directory: Path, checks_prose: bool
    ) -> ExecutedNotebook:
        """Save the executed notebook in this run's own directory, even after a failure."""
        try:
            return super().execute_notebook(overrides, self.path, checks_prose)
        except NotebookError as error:
            path = self.path / "executed.ipynb"
            raise BuildError(f"{error}\nThe notebook, as it ran, is {path}") from None

    def _read_hashes(self) -> dict[str, str]:
        path = self.path / "hashes.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _compute_hashes(self, checks_prose: bool) -> dict[str, str]:
        inputs = [
            hash_environment(),
            self.parameters,
            checks_prose,
            _hash_files(self._list_inputs()),
        ]
        return {"code": self.code_hash, "inputs": _hash_json(inputs)}

    def _list_inputs(self) -> list[Path]:
        """List the paths that a parameter names, and the results that this chapter summarises."""
        texts = [value for value in self.parameters.values() if isinstance(value, str)]
        paths = [Path(os.path.expanduser(text)) for text in texts]
        paths = [path for path in paths if path.name and os.path.exists(path)]  # not "." or "/"
        if self.name in IMPLICIT_INPUTS:
            paths.append(ROOT / IMPLICIT_INPUTS[self.name])
        root = self.path.parent
        for source in find_sources(self.name, sorted(path.name for path in root.glob("*"))):
            paths += sorted(root.glob(f"{source}/*.csv"))
            if self.name == "record":
                paths.append(root / source / "run.json")
        return [file for path in paths for file in _list_files(path)]


def hash_environment() -> str:
    """Return a digest of the package's source, the installed versions and the data cache."""
    data = _list_files(get_data_directory())
    tables = [path for path in data if path.suffix in (".csv", ".parquet")]
    return _hash_json([_list_versions(), _hash_files(_list_files(ROOT / "fairrepro") + tables)])


@cache
def _list_versions() -> list[str]:
    return sorted({f"{package.name} {package.version}" for package in distributions()})


def _list_files(path: Path) -> list[Path]:
    """List the file ``path``, or the files under that directory."""
    paths = [path, *sorted(path.rglob("*"))]
    return [file for file in paths if file.is_file() and "__pycache__" not in file.parts]


def _hash_files(paths: Iterable[Path]) -> str:
    digests = {}
    for path in paths:
        with path.open("rb") as file:
            digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return _hash_json(digests)


def _hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
