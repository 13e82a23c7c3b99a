"""Atomic writes, and CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

if TYPE_CHECKING:
    import pandas as pd


def write_atomically(path: Path, data: bytes) -> None:
    """Write ``data`` to ``path`` and create its parents, so that no reader sees a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.{uuid4().hex}.part")
    try:
        temporary_path.write_bytes(data)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def list_regular_files(directory: Path) -> set[str]:
    """Return the names of the files in ``directory``, if it exists, without symbolic links."""
    return {path.name for path in directory.glob("*") if path.is_file(follow_symlinks=False)}


def encode_csv(frame: pd.DataFrame) -> bytes:
    """Return ``frame`` as CSV, with its index if that is named, and numbers at full precision."""
    escaped = frame.rename(index=_escape_formula, columns=_escape_formula)
    escaped = escaped.rename_axis(index=_escape_formula, columns=_escape_formula)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            escaped.isetitem(position, column.astype(object).map(_escape_formula).to_numpy())
    # Excel reads UTF-8 only after a byte-order mark.
    return escaped.to_csv(index=any(frame.index.names)).encode("utf-8-sig", errors="replace")


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe wherever a spreadsheet could start a formula, under any separator."""
    return re.sub(r"(^|[;\t\r\n])(?=[ \"]*[=+@-])", r"\1'", cell) if isinstance(cell, str) else cell
