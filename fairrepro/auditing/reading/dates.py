"""Read dates, never guessing the order of day, month and year."""

import datetime
import re
from typing import Any

import pandas as pd

from fairrepro.auditing.reading.cells import describe_invalid_cell, format_cell, map_unique_values

ORDERS = {"day-first": "%d/%m/{}", "month-first": "%m/%d/{}", "year-first": "{}/%m/%d"}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?P<clock>[ t,:]+\d{1,2}:\d\d.*)?"
SHORT = re.compile(
    rf"(?P<date>\d\d?(?P<by>[-/.]) ?\d\d?(?P=by) ?(?P<year>\d\d|\d{{4}})){_CLOCK}", re.IGNORECASE
)
"""Dates such as 01/02/2024, whose order cannot be told from their form."""

CLEAR = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[- /]?{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?)"
    rf",?[- /]?(?P<year>\d\d|\d{{4}})|\d{{4}}[- ]{_MONTH}[- ]\d\d?){_CLOCK}",
    re.IGNORECASE,
)
"""Dates that open with a four-digit year, or name their month."""

MONTHLY = re.compile(rf"\d{{4}}-\d\d|\d\d?/\d{{4}}|{_MONTH}[- ](\d\d|\d{{4}})", re.IGNORECASE)


def is_date_column(column: pd.Series) -> bool:
    """Say whether most of a column's filled cells are dates."""
    sample = column.dropna().iloc[:1000]
    return column.dtype.kind == "M" or map_unique_values(sample, _is_date).sum() > len(sample) / 2


def _is_date(cell: Any) -> bool:
    return isinstance(cell, datetime.date) or any(
        form.fullmatch(format_cell(cell)) for form in (SHORT, CLEAR, MONTHLY)
    )


def compute_days_between(start: pd.Series, end: pd.Series, order: str | None) -> pd.Series:
    """Return the days from each start to its end; the two columns share one order."""
    if order is not None:
        return _subtract_dates(start, end, order)
    readings = {}
    errors = []
    short = [
        map_unique_values(c, lambda cell: bool(SHORT.fullmatch(str(cell)))).eq(True)
        for c in (start, end)
    ]
    if not any(cells.any() for cells in short):
        return _subtract_dates(start, end, "year-first")
    for name in ORDERS:
        try:
            readings[name] = _subtract_dates(start, end, name)
        except ValueError as error:
            errors.append(str(error))
    if not readings:
        raise ValueError(" ".join(dict.fromkeys(errors[:2])))
    days, *others = readings.values()
    if not all(days.equals(other) for other in others):
        column, cells = (start, short[0]) if short[0].any() else (end, short[1])
        raise ValueError(
            f"{describe_invalid_cell(column, cells)}, and the dates could be "
            f"{' or '.join(readings)}; say which with dates."
        )
    return days


def _subtract_dates(start: pd.Series, end: pd.Series, order: str) -> pd.Series:
    return (_parse_timestamps(end, order) - _parse_timestamps(start, order)) / pd.Timedelta(days=1)


def _parse_timestamps(column: pd.Series, order: str) -> pd.Series:
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True)
    text = map_unique_values(column, lambda cell: _normalise_date(cell, order))
    moments = pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
    if (bad := column.notna() & moments.isna()).any():
        kind = order if SHORT.fullmatch(str(column[bad].iloc[0])) else "full"
        raise ValueError(f"{describe_invalid_cell(column, bad)}, which is not a {kind} date.")
    return moments


def _normalise_date(cell: Any, order: str) -> str | None:
    """Respell a date so that it can be read one way only; None if it is not a date."""
    text = format_cell(cell)
    if isinstance(cell, datetime.date):
        return text
    if match := CLEAR.fullmatch(text):
        date = text.removesuffix(match["clock"] or "")
        if len(match["year"] or "") == 2:
            date = f"{date[:-2]}{_expand_year(int(match['year']))}"
        return f"{date} {(match['clock'] or '').lstrip(' Tt,:')}".strip()
    if not (match := SHORT.fullmatch(text)):
        return None
    form = ORDERS[order].format("%Y" if len(match["year"]) == 4 else "%y")
    try:
        day = datetime.datetime.strptime(re.sub(r"\D+", "/", match["date"]), form).date()
        if len(match["year"]) == 2:
            day = day.replace(year=_expand_year(day.year % 100))
    except ValueError:
        return None
    return f"{day} {(match['clock'] or '').lstrip(' Tt,:')}".strip()


def _expand_year(year: int) -> int:
    """Return the latest year that ends in these two digits, up to next year."""
    latest = datetime.date.today().year + 1
    return latest - (latest - year) % 100
