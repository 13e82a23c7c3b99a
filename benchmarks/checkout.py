"""Temporary copies of the project to time: the working tree, and the last release."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import ROOT
from benchmarks.cases import CURRENT, RELEASE_COMMIT


@dataclass(frozen=True)
class Checkout:
    """A copy with nothing compiled or cached, and the environment for commands run in it."""

    path: Path
    environment: dict[str, str]


@contextmanager
def create_checkout(variant: str) -> Iterator[Checkout]:
    """Yield a copy of the working tree if ``variant`` is ``CURRENT``, or else of the release."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "fairrepro")
        if variant == CURRENT:
            _copy_working_tree(path)
        else:
            archive = Path(directory, "release.zip")
            subprocess.run(["git", "archive", "-o", archive, RELEASE_COMMIT], cwd=ROOT, check=True)
            shutil.unpack_archive(archive, path)
        overrides = {"PYTHONPATH": str(path), "FAIRREPRO_CACHE": str(Path(directory, "results"))}
        environment = os.environ | overrides
        environment.pop("NUMBA_CACHE_DIR", None)
        yield Checkout(path, environment)


def _copy_working_tree(destination: Path) -> None:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, destination / name)
