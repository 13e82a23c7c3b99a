"""Recognise output directories of format version 1, which had no manifest.

That format stored checksums of an audit's tables only, so an edit to any other file cannot be
detected. The write that replaces such a directory therefore keeps its files in an archive.
"""

import json
import re
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from fairrepro.utils.files import list_regular_files

ARCHIVE = "earlier-files.zip"
NOTICE = "An earlier version's files are kept in %s. Delete it unless you had edited them."
PARAMETERS = {"datasets", "folds", "seed", "epochs", "gamma", "k", "max_rows", "kkbox_rows"}


def list_outputs(directory: Path, command: str) -> list[str]:
    """Return the files that ``command`` wrote in format 1, except those known to be modified."""
    present = list_regular_files(directory)
    if command == "audit" and "report.html" in present:
        return _list_audit_outputs(directory, present)
    if command == "reproduce" and "run.json" in present:
        return _list_chapter_outputs(directory, present)
    return []


def create_archive(directory: Path, names: list[str]) -> bytes:
    """Return the files ``names`` of ``directory`` as a zip archive."""
    buffer = BytesIO()
    with ZipFile(buffer, "w", strict_timestamps=False) as archive:
        for name in names:
            archive.write(directory / name, name)
    return buffer.getvalue()


def _list_audit_outputs(directory: Path, present: set[str]) -> list[str]:
    html = (directory / "report.html").read_text(encoding="utf-8", errors="replace")
    tag = re.search(r'<meta name="fairrepro-tables" content="([^"]*)">', html[:4096])
    if not tag:
        return []
    tables = [
        name
        for name, checksum in re.findall(r"(\w+\.csv):(\w{16})", tag[1])
        if name in present and sha256((directory / name).read_bytes()).hexdigest()[:16] == checksum
    ]
    return [*tables, "report.html"]


def _list_chapter_outputs(directory: Path, present: set[str]) -> list[str]:
    with suppress(ValueError):
        match json.loads((directory / "run.json").read_bytes()):
            case {"parameters": dict(values), "seconds": float(), "files": list(names), **rest} if (
                not rest
                and set(values) in (PARAMETERS, set())  # the build record has no parameters
                and "contents.md" in names
                and all(re.fullmatch(r"\w+\.(csv|md|png)", str(name)) for name in names)
            ):
                return [*sorted(present.intersection(names)), "run.json"]
    return []
