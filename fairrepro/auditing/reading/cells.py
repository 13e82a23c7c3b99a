"""Read a column's cells as numbers or labels, however people have typed them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

BLANK = re.compile(
    r"|[-.?–—]+|n/?a|n\.a\.?|<na>|nan|nat|null|\\n|missing|#(n/a|div/0!|value!|ref!|name\?|nu\w+!)"
    r"|'--|\[(not [a-z ]+|unknown|missing|discrepancy|pending)\]",
    re.IGNORECASE,
)
"""What stands for a missing value in any column."""

UNKNOWN = (
    *("unknown", "unk", "not known", "not recorded", "not available", "not applicable"),
    *("refused", "declined", "don't know", "no answer"),
)
"""A label of its own among categories, and a missing value anywhere else."""

MARKS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in [(".", ","), (",", ".")]
}
"""A number with each decimal mark; the other mark may group its thousands."""

ACCOUNTING = re.compile(r"\((\d.*[.,]\d+)\)|(\d.*[.,]\d+)-")
"""Negative amounts as ledgers write them: (1.50) and 1.50-. Whole numbers may be labels."""

PLAIN = r"[+-]?([0-9]+|[0-9]*\.([0-9]{1,2}|[0-9]{4,})|0\.[0-9]{3})"
"""Numbers that can be read one way only: nearly all, so they are read in bulk."""

NINES = [10**digits - 1 for digits in range(2, 10)]


def normalise_column(column: pd.Series, labels: Collection[str] = ()) -> pd.Series:
    """Trim text and give it one Unicode form, and turn durations into days.

    Blanks become missing, except those among ``labels``.
    """
    if column.dtype.kind not in "biufmM":
        column = map_unique_values(
            column.astype(object), lambda cell: _normalise_cell(cell, labels)
        ).infer_objects()
    return column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column


def _normalise_cell(cell: Any, labels: Collection[str]) -> Any:
    if isinstance(cell, Decimal):
        return float(cell)
    if not isinstance(cell, str):
        return cell
    text = " ".join(unicodedata.normalize("NFKC", cell).split())
    return None if BLANK.fullmatch(text) and text not in labels else text


def map_unique_values(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """Apply a function once to each distinct value that is not missing."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise ValueError(f"Column {column.name!r} holds lists or records; drop it.") from None
    mapped = np.array([*map(function, values.tolist()), None], dtype=object)
    return pd.Series(mapped[codes], index=column.index, name=column.name, dtype=object)


def mask_unknown_values(column: pd.Series) -> pd.Series:
    """Make "unknown" and its like missing."""
    if column.dtype.kind != "O":
        return column
    return column.mask(
        map_unique_values(column, lambda cell: str(cell).lower() in UNKNOWN).eq(True)
    )


def describe_invalid_cell(column: pd.Series, where: pd.Series) -> str:
    """Name the first of the marked cells, for an error."""
    row = where.idxmax()
    others = int(where.sum()) - 1
    more = f" (and {others:,} more like it)" if others else ""
    return f"Column {column.name!r} has {format_cell(column[row])[:60]!r} in row {row}{more}"


def describe_rows(rows: pd.Index, most: int = 10) -> str:
    """Name some rows by their numbers."""
    more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return f"{'row' if len(rows) == 1 else 'rows'} {', '.join(map(str, rows[:most]))}{more}"


def find_outliers(values: pd.Series, reach: float = 1.0) -> pd.Series:
    """Mark the few values cut off from the rest by a gap of ``reach`` times the rest's range.

    At most a hundredth are wild at each end, or two. Gaps are natural in a long tail, so there
    one must be up to five times as wide, unless the value is a placeholder such as 999.
    """
    wild = pd.Series(False, index=values.index)
    if values.count() < 20:
        return wild
    few = max(2, values.count() // 100)
    for signed in (values, -values):
        ordered = np.sort(signed.dropna())
        tail = ordered[-few - 1 :]
        spread = tail[:-1] - ordered[few]
        if_even = 2 * (np.median(ordered) - ordered[few])
        skew = np.clip(spread / if_even, 1, 5) if if_even else 5
        widest = reach * spread * np.where(np.isin(abs(tail[1:]), NINES), 1, skew)
        beyond = tail[1:][(np.diff(tail) > widest) & (spread > 0)]
        wild |= signed >= beyond.min(initial=np.inf)
    return wild


def format_cell(cell: Any) -> str:
    """Return a cell as text, with 3, 3.0 and "3.0" alike."""
    text = str(cell)
    return re.sub(r"[.,]0{1,2}$", "", text) if re.fullmatch(r"-?\d+[.,]0+", text) else text


def normalise_label(cell: Any) -> str:
    """Return what two spellings of one label have in common."""
    return format_cell(cell).casefold().rstrip(".")


def parse_labels(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Return categories, each under its commonest spelling, and notes on those merged."""
    text = map_unique_values(column, format_cell)
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings: dict[str, str] = {}
    for label in counts.index:
        spellings.setdefault(normalise_label(label), label)
    names = {label: spellings[normalise_label(label)] for label in counts.index}
    merged = [f"{label!r} as {name!r}" for label, name in names.items() if label != name]
    shown = ", ".join(merged[:5]) + ", …" * (len(merged) > 5)
    notes = [f"In {column.name!r}, read {shown}."] if merged else []
    return text.map(names).astype("category"), notes


def detect_decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    """Return the decimal marks that some cell can be read with in one way only."""
    marks: set[str] = set()
    for column in columns:
        if column.dtype.kind == "O":
            for cell in column.dropna().unique()[:1000]:
                if (
                    isinstance(cell, str)
                    and len(readings := _parse_by_decimal_mark(cell.strip("%$£€ "))) == 1
                ):
                    marks.update(readings)
    return marks


def parse_numbers(column: pd.Series, marks: set[str]) -> tuple[pd.Series, pd.Series]:
    """Return a column's numbers, and which of its filled cells are not finite numbers.

    "1,234" is read with the decimal mark that the column shows elsewhere, or else with the one
    in ``marks``, the rest of the file's; with none or both, it is refused.
    """
    if column.dtype.kind in "biuf":
        values = column.astype(float)
        return values, np.isinf(values)
    column = mask_unknown_values(column.astype(object))
    column = column.mask(column.isin(["None", "none", "NONE"]))
    text = column.dropna().astype(str).str.replace("−", "-")
    percent = len(text) > 0 and text.str.endswith("%").all()
    if percent or text.str.extract(r"([$£€])")[0].nunique() == 1:
        text = text.str.strip("% " if percent else "$£€ ")
    plain = text.str.fullmatch(PLAIN)
    values = text[plain].astype(float).reindex(column.index)
    rest = text[~plain].astype(object)
    if column.dtype.kind == "O" and len(rest):
        marks = detect_decimal_marks([column]) or marks
        typed = column[rest.index].map(lambda cell: isinstance(cell, Real))
        values[rest.index[typed]] = column[rest.index[typed]].astype(float)
        rest = rest[~typed]
        values[rest.index] = map_unique_values(
            rest, lambda cell: _parse_number(cell, rest, marks)
        ).astype(float)
    return values / 100 if percent else values, column.notna() & ~np.isfinite(values)


def require_numbers(column: pd.Series, marks: set[str], fix: str = "") -> pd.Series:
    """Return a column's numbers, refusing any cell that is not one."""
    values, stray = parse_numbers(column, marks)
    if stray.any():
        raise ValueError(
            f"{describe_invalid_cell(column, stray)}, which is not a finite number.{fix}"
        )
    return values


def _parse_by_decimal_mark(text: str) -> dict[str, float]:
    if negative := ACCOUNTING.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    return {
        mark: float(re.sub(rf"[^\deE+{mark}-]", "", text.replace(other, "")).replace(",", "."))
        for mark, other in [(".", ","), (",", ".")]
        if MARKS[mark].fullmatch(text)
    }


def _parse_number(text: str, column: pd.Series, marks: set[str]) -> float:
    readings = _parse_by_decimal_mark(text)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), np.nan)
    if len(marks) != 1:
        raise ValueError(
            f"{describe_invalid_cell(column, column == text)}, which could be {readings['.']:g} or "
            f"{readings[',']:g}; give decimal as 'point' or 'comma'."
        )
    return readings[next(iter(marks))]
