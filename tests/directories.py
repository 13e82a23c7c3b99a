"""Helpers for the tests of output directories."""

import shutil
from pathlib import Path
from zipfile import ZipFile

from fairrepro.cli import main

QUICK = ["--epochs", "2", "--folds", "2"]


def read_tree(directory):
    """Return each file's contents, or False for a directory, by relative path."""
    return {
        path.relative_to(directory).as_posix(): path.is_file() and path.read_bytes()
        for path in directory.rglob("*")
    }


def read_visible(directory):
    return {name: data for name, data in read_tree(directory).items() if not name.startswith(".")}


def read_archive(directory):
    with ZipFile(directory / "earlier-files.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def unpack_format(version, parent):
    """Unpack what a release wrote in a format ``version``, and return the new directory."""
    archive = Path(__file__).with_name("stored") / f"format_{version}.zip"
    shutil.unpack_archive(archive, parent / "released")
    return parent / "released"


def run_reproduce(output_directory, *chapters):
    options = [word for name in chapters for word in ("--chapter", name)]
    options += ["--dataset", "rossi", "--max-rows", "200", *QUICK]
    return main(["reproduce", *options, "--out", str(output_directory)])
