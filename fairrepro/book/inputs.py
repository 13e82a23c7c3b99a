"""What a chapter reads: its parameters, the kind of run, and other chapters' results."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from fairrepro.book.chapters import REFERENCE
from fairrepro.data.storage import find_table


def kept(chapter: str, name: str = "folds", *, runs: str = "") -> pd.DataFrame | None:
    """Return the rows that another chapter passed to :func:`keep`, or None if it has none.

    Parameters
    ----------
    chapter : str
        The notebook's name.
    name : str
        The name under which it kept the rows.
    runs : str
        A directory that ``fairrepro reproduce`` wrote. By default, read the reference results.
    """
    if runs:
        return read_rows(Path(runs, chapter, f"{name}.csv"))
    stem = chapter if name == "folds" else f"{chapter}.{name}"
    return read_rows(REFERENCE / f"{stem}.csv")


def read_rows(path: Path) -> pd.DataFrame | None:
    """Read rows that were passed to :func:`keep`, or return None if the file does not exist.

    Parameters
    ----------
    path : Path
        The CSV file.
    """
    return pd.read_csv(path, dtype={"checksum": str}) if path.exists() else None


def rounded(rows: pd.DataFrame) -> pd.DataFrame:
    """Return rows at the precision of the reference results.

    Parameters
    ----------
    rows : DataFrame
        Its float columns are rounded to five significant digits.
    """
    floats = rows.select_dtypes("float").map(lambda value: float(f"{value:.5g}"))
    return rows.assign(**dict(floats.items()))


def checks_prose(*datasets: str) -> bool:
    """Return whether this is a build at the default parameters, which the prose describes.

    In the block that this guards, a failed ``assert`` marks the page with its message, and the
    build continues.

    Parameters
    ----------
    *datasets : str
        Downloaded datasets that the prose depends on. If one is missing, the result is False.
    """
    return "FAIRREPRO_DEFAULT_RUN" in os.environ and all(map(find_table, datasets))


def as_list(value: Any) -> list[Any]:
    """Return a notebook's list parameter as a list.

    Parameters
    ----------
    value : sequence, scalar or str
        papermill's ``-p`` passes a list as text: ``4,10`` or ``[4, 10]``.
    """
    if isinstance(value, str):
        items = [item.strip(" '\"") for item in value.strip("[]() ").split(",")]
        return [_parse_item(item) for item in items if item]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _parse_item(text: str) -> Any:
    for number_type in int, float:
        with suppress(ValueError):
            return number_type(text)
    return text
