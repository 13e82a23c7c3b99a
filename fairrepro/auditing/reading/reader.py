"""Read a cohort from a table as people really keep it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from fairrepro.auditing.reading import screening
from fairrepro.auditing.reading.cells import (
    format_cell,
    map_unique_values,
    normalise_column,
    parse_labels,
    parse_numbers,
)
from fairrepro.auditing.reading.columns import DECIMALS, SINGLE, Columns, assign_roles, ensure_list
from fairrepro.auditing.reading.dates import ORDERS
from fairrepro.auditing.reading.features import normalise_feature_names, read_features
from fairrepro.auditing.reading.followup import (
    CENSORED,
    COMPETING,
    EVENT,
    UNEXPLAINED,
    read_outcomes,
)
from fairrepro.auditing.reading.table import normalise_name, read_sheet
from fairrepro.data.cohort import Cohort
from fairrepro.utils.array_types import Ints
from fairrepro.utils.checks import check_choice, make_outcomes
from fairrepro.utils.frames import convert_to_pandas

Names = str | Iterable[str]


def read_cohort(
    path: str | Path | pd.DataFrame,
    *,
    time: str,
    event: str,
    event_value: Any = None,
    competing: Any = (),
    censored: Any = (),
    start: str | None = None,
    event_time: str | None = None,
    follow_up_end: Any = None,
    identifier: str | None = None,
    score: str | None = None,
    groups: Names = (),
    features: Names = (),
    drop: Names = (),
    keep: Names = (),
    categories: Names = (),
    unbounded: Names = (),
    labels: Names = (),
    drop_rows: Names = (),
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Cohort:
    """Read people, one a row, from a text, Excel, Parquet, Stata, SAS or SPSS file.

    Columns are matched whatever their letter case and spacing. Every column without a role
    becomes a feature, except identifiers, dates, free text, constants, recodings of a group or of
    the score, and what was recorded after follow-up began. ``notes`` names each, with why.

    Parameters
    ----------
    path : path or DataFrame
        At most 500,000 rows, 1,000 columns, 20 million cells and 200 MB (25 MB for a workbook).
    time : str
        The column of follow-up times or, with ``start``, of the dates or days they ended.
    event : str
        The column that says who had the event: 0/1, true/false or yes/no.
    event_value : value or list of values, optional
        For any other coding, what means the event.
    competing, censored : value or list of values, optional
        What means an event that rules this one out, and what means that follow-up just ended.
        One other value needs neither: it is censored. ``censored=""`` stands for blanks.
    start : str, optional
        The column of dates or day numbers on which follow-up began.
    event_time : str, optional
        The column of the events' times, where ``time`` holds only the other people's.
    follow_up_end : str, number or date, optional
        When follow-up ended for censored people who have no time: a column, or one value for all.
    identifier : str, optional
        The column that identifies people; by default it is recognised by its name.
    score : str, optional
        The column of an existing model's scores.
    groups : list of str
        Protected attributes. They are never features.
    features : list of str
        The only features, which are used even if the defaults would leave them out.
    drop, keep : list of str
        Columns to leave out, and columns to use although the defaults would leave them out.
    categories : list of str
        Columns whose numbers are codes, not amounts; those typed as categories already are.
    unbounded : list of str
        Features whose far-out values are real, and are not to be pulled in to the rest.
    labels : list of str
        Words such as "NA" that are group labels, not missing values.
    drop_rows : list of {"negative", "incomplete"}
        Drop the rows with a negative time, or those that lack a time or score even though
        that takes more of one outcome than of the other.
    dates : {"day-first", "month-first", "year-first"}, optional
        How to read 01/02/03, where the file does not settle it.
    decimal : {"point", "comma"}, optional
        The decimal mark in 1,234 or 1.234, where the file does not settle it.
    sheet, separator, encoding : str, optional
        Which sheet of a workbook to read, and how a text file was saved.

    Returns
    -------
    Cohort
        Features are named in lower case, with underscores for spaces. ``rows`` are numbered as
        a spreadsheet shows them, or from 1 for Parquet and DataFrames. Rows without an outcome
        or score are dropped; missing features stay missing, for cross-validation to impute.

    Raises
    ------
    ValueError
        Where a cell is wrong or ambiguous, naming its column, its row and the fix.
    """
    if dates is not None:
        check_choice(dates, "dates", ORDERS)
    if decimal is not None:
        check_choice(decimal, "decimal", DECIMALS)
    for kind in ensure_list(drop_rows):
        check_choice(kind, "drop_rows", ("negative", "incomplete"))
    path = convert_to_pandas(path)
    asked: dict[str, Any] = {"time": time, "event": event}
    table = read_sheet(path, asked, sheet=sheet, separator=separator, encoding=encoding)
    is_column = isinstance(follow_up_end, str) and normalise_name(follow_up_end) in map(
        normalise_name, table.cells
    )
    asked |= {"start": start, "event_time": event_time, "identifier": identifier, "score": score}
    asked |= {"follow_up_end": follow_up_end if is_column else None, "groups": groups}
    asked |= {"features": features, "drop": drop, "keep": keep}
    asked |= {"categories": categories, "unbounded": unbounded}
    columns = assign_roles(table, asked, decimal, dates)

    values = {
        EVENT: ensure_list(event_value),
        COMPETING: ensure_list(competing),
        CENSORED: ensure_list(censored),
    }
    people = read_outcomes(columns, values, follow_up_end, ensure_list(drop_rows))
    columns = columns.take(people.index)
    endings = people["ending"]
    y = make_outcomes(endings == EVENT, people["time"])
    scores = None if score is None else people["score"].to_numpy()
    protected = {
        name: _read_group(name, columns, ensure_list(labels)) for name in columns.roles["groups"]
    }
    X, left_out = read_features(columns, y, pd.DataFrame(protected, index=people.index), scores)
    names = normalise_feature_names(X)
    identifiers, units = _read_identifiers(columns, left_out)
    unexplained = columns.cells[columns.roles["event"][0]][endings == UNEXPLAINED]
    return Cohort(
        X=pd.DataFrame(X, index=people.index).rename(columns=names),
        y=y,
        groups=pd.DataFrame(dict(zip(ensure_list(groups), protected.values(), strict=True))),
        score=scores,
        rows=people.index.to_numpy(),
        name="cohort" if isinstance(path, pd.DataFrame) else Path(path).name,
        units=units,
        notes=tuple(columns.notes),
        competing=(endings == COMPETING).to_numpy() if (endings == COMPETING).any() else None,
        unexplained=tuple(parse_labels(unexplained)[0].cat.categories),
        identifiers=identifiers,
        columns={role: name for role in SINGLE for name in columns.roles[role]},
        kept=tuple(names[name] for name in X if name in columns.named("keep", "features")),
        roles=_describe_roles(columns, people, protected, X, left_out),
    )


def _read_group(name: str, columns: Columns, labels: list[str]) -> pd.Series:
    """Return labels or, for a quantity such as age, numbers; note the words read as missing."""
    raw = columns.raw[name]
    values = None
    if columns.cells[name].nunique() > 12 and name not in columns.roles["categories"]:
        numbers, stray = parse_numbers(columns.cells[name], columns.marks)
        values = None if stray.any() else numbers
    if values is None:
        values, merged = parse_labels(normalise_column(raw, labels))
        columns.notes += merged
    blanks = raw[values.isna() & raw.notna()].astype(str).str.strip()
    for word, count in blanks[blanks.str.contains("[A-Za-z]")].value_counts().items():
        note = f"In {name!r}, {word!r} is read as missing for {count:,} row(s)."
        if word.lower() in ("na", "nan", "none", "null"):  # North America, Namibia, no religion
            also = f" and name {name!r} with categories" if types.is_numeric_dtype(values) else ""
            note += f" If it is a label, say so with labels {word}{also}."
            note = f"Caution: {note}" if count > len(raw) / 100 else note
        columns.notes.append(note)
    return values


def _read_identifiers(columns: Columns, left_out: dict[str, str]) -> tuple[Any, Ints | None]:
    """Return people's identifiers as written, and labels for the rows that share one."""
    if not columns.roles["identifier"]:
        suspects = [name for name, reason in left_out.items() if "an identifier" in reason]
        columns.roles["identifier"] = screening.choose_identifier(
            [columns.cells[n] for n in suspects]
        )
    if (ids := columns.one("identifier")) is None:
        return None, None
    raw = columns.raw[ids.name].where(ids.notna())
    written = map_unique_values(
        raw, lambda cell: cell.strip() if isinstance(cell, str) else format_cell(cell)
    )
    if not (repeats := ids.dropna().duplicated().sum()):
        return written.to_numpy(), None
    columns.notes.append(
        f"{repeats:,} row(s) repeat an earlier row's {ids.name!r}. Rows that share it stay in one "
        "fold, but each still counts as a person. If another column identifies people, name it "
        "with identifier."
    )
    codes = pd.factorize(ids)[0]
    return written.to_numpy(), np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _describe_roles(
    columns: Columns,
    people: pd.DataFrame,
    groups: dict[str, pd.Series],
    features: dict[str, pd.Series],
    left_out: dict[str, str],
) -> dict[str, str]:
    """Say what became of each column."""
    roles: dict[str, list[str]] = {name: [] for name in columns.raw}
    for role in SINGLE:
        for name in columns.roles[role]:
            roles[name].append(
                f"{role}: {_summarise_column(people[role])}" if role in people else role
            )
    for role, read in [("group", groups), ("feature", features)]:
        for name, values in read.items():
            roles[name].append(f"{role}: {_summarise_column(values)}")
    return {name: "; ".join(had) or f"left out: {left_out[name]}" for name, had in roles.items()}


def _summarise_column(values: pd.Series) -> str:
    if types.is_numeric_dtype(values):
        text = f"numbers from {values.min():g} to {values.max():g}, mean {values.mean():.4g}"
    else:
        levels = [repr(level[:20]) for level in values.cat.categories]
        more = f" and {len(levels) - 4} more" if len(levels) > 4 else ""
        text = f"categories {', '.join(levels[:4])}{more}"
    return f"{text}, {values.isna().sum():,} missing" if values.hasnans else text
