"""Execute one notebook through papermill, and extract its outputs."""

import base64
import os
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
import papermill
import zmq
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

from fairrepro.book import prose
from fairrepro.book.assertions import report_assertions


class NotebookError(ChildProcessError):
    """A notebook did not finish."""


@dataclass(frozen=True)
class ExecutedNotebook:
    """A notebook after a run. ``data_error`` is the message of any ``DataUnavailable``."""

    document: NotebookNode
    seconds: float
    data_error: str = ""

    def find_outputs(self, *kinds: str) -> Iterator[tuple[Any, Any]]:
        """Yield the metadata and data of each output of ``fairrepro.book`` of these ``kinds``."""
        for cell in self.document.cells:
            for output in cell.get("outputs", []):
                metadata = output.get("metadata", {}).get("fairrepro", {})
                if metadata.get("kind") in kinds:
                    yield metadata, output.data

    def extract_files(self) -> dict[str, bytes]:
        """Return the tables and figures, by file name."""
        files = {}
        for metadata, data in self.find_outputs("table", "link", "rows"):
            files[metadata.file] = data["text/csv"].encode()
        for metadata, data in self.find_outputs("figure"):
            files[metadata.file] = base64.b64decode(data["image/png"])
        return files

    def get_disagreements(self) -> list[str]:
        """Return the prose's statements that this run checked and found false."""
        statements = (metadata.statement for metadata, _ in self.find_outputs("disagreement"))
        return list(dict.fromkeys(statements))

    def is_checked(self) -> bool:
        """Return whether this run checked the prose, with any result."""
        return any(self.find_outputs("numbers", "disagreement"))

    def get_numbers(self) -> dict[str, str] | None:
        """Return the prose's numbers; None unless this run checked the prose and agrees with it."""
        if self.get_disagreements() or not self.is_checked():
            return None
        numbers: dict[str, str] = {}
        for metadata, _ in self.find_outputs("numbers"):
            numbers |= metadata.numbers
        return numbers


class Notebook:
    """A chapter's source, in jupytext's percent format.

    ``defaults`` holds the values that its cell tagged "parameters" assigns.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        self.defaults: dict[str, Any] = {}
        for cell in self.read_document().cells:
            if "parameters" in cell.metadata.get("tags", []):
                exec(cell.source, {}, self.defaults)

    def read_document(self) -> NotebookNode:
        return jupytext.read(self.path)

    def execute(
        self, parameters: Mapping[str, Any], output_path: Path, *, checks_prose: bool
    ) -> ExecutedNotebook:
        """Run the notebook with ``parameters``, and save it with its outputs to ``output_path``."""
        start = time.perf_counter()
        data_error = ""
        document = self.read_document()
        report_assertions(document)
        nbformat.write(document, output_path)
        try:
            _run_papermill(output_path, parameters, checks_prose)
        except papermill.PapermillExecutionError as error:
            if error.ename != "DataUnavailable":
                raise NotebookError(
                    f"The {self.name} notebook failed with {error.ename}: {error.evalue}"
                ) from None
            data_error = error.evalue
        except DeadKernelError:
            raise NotebookError(
                f"The {self.name} notebook was interrupted or ran out of memory. Its finished fits "
                "are cached, so the next run resumes."
            ) from None
        document = nbformat.read(output_path, as_version=4)
        executed = ExecutedNotebook(document, time.perf_counter() - start, data_error)
        self.check_numbers(executed)
        return executed

    def check_numbers(self, executed: ExecutedNotebook) -> None:
        """Raise ``NotebookError`` if the prose marks a number that a checked run does not give."""
        numbers = executed.get_numbers()
        marked = prose.find_number_names(self.path.read_text(encoding="utf-8"))
        if numbers is not None and (unknown := marked.difference(numbers)):
            raise NotebookError(f"The {self.name} notebook does not compute {sorted(unknown)}.")


def _run_papermill(path: Path, parameters: Mapping[str, Any], checks_prose: bool) -> None:
    # Otherwise a kernel that the user has registered as "python3" replaces this environment's.
    os.environ.pop("JUPYTER_PATH", None)
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    kernel_arguments = ["--log-level=CRITICAL"]  # the kernel logs its normal shutdown as an error
    if checks_prose:
        kernel_arguments.append("--IPKernelApp.exec_lines=%env FAIRREPRO_DEFAULT_RUN=1")
    template = str(path).replace("{", "{{").replace("}", "}}")  # papermill calls format on it
    with TemporaryDirectory() as socket_directory:
        papermill.execute_notebook(
            template,
            template,
            parameters=dict(parameters),
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            start_timeout=300,
            extra_arguments=kernel_arguments,
            config=Config({"KernelManager": _get_transport_options(socket_directory)}),
        )


def _get_transport_options(socket_directory: str) -> dict[str, str]:
    """Return options that stop the machine's other users from reading the kernel's messages."""
    if zmq.has("curve"):  # without it, jupyter_client refuses even "auto"
        return {"transport_encryption": "auto"}
    if os.name == "posix":  # Unix sockets, in a directory that only its owner can open
        return {"transport": "ipc", "ip": f"{socket_directory}/kernel"}
    return {}
