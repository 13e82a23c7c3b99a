"""Decide which of a table's other columns are features, and read them."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from fairrepro.auditing.reading import later, screening
from fairrepro.auditing.reading.cells import (
    describe_invalid_cell,
    describe_rows,
    find_outliers,
    parse_labels,
    parse_numbers,
)
from fairrepro.auditing.reading.columns import SINGLE, Columns
from fairrepro.auditing.reading.dates import compute_days_between, is_date_column
from fairrepro.utils.array_types import Floats, Outcomes

EMPTY = "it is empty"
NOT_CHOSEN = "it is not among the features that you named"


@dataclass
class Candidate:
    """A column without another role, and the ``reason``, if its own cells rule it out.

    Its ``notes``, and the ``fault`` that stops it being read, matter only if it is a feature.
    """

    values: pd.Series | None = None
    reason: str | None = None
    fault: str | None = None
    notes: list[str] = field(default_factory=list)


def read_features(
    columns: Columns, y: Outcomes, groups: pd.DataFrame, score: Floats | None
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """Return the features' values, and the reason for leaving out each other column."""
    chosen = columns.named("keep", "features")
    taken = columns.named(*SINGLE, "groups")
    candidates = {
        name: _read_candidate(name, columns)
        for name in columns.cells
        if name in chosen or name not in taken
    }
    values = {name: each.values for name, each in candidates.items() if each.values is not None}
    X = pd.DataFrame(values, index=groups.index)
    if not columns.roles["start"]:
        _check_no_entry(X, groups, y["time"], columns)
    sample = screening.sample_row_indices(len(X))
    dates = [name for name, each in candidates.items() if each.reason == screening.DATES]
    leaks = later.find_leaking_columns(
        X.iloc[sample], y[sample], _compute_days_after_start(dates, X.index[sample], columns)
    )
    restated = screening.find_recoded_features(X, groups, score)

    features = {}
    left_out = {}
    notes = []
    for name in [name for name in columns.raw if name in chosen or name not in taken]:
        if name in columns.roles["drop"]:
            left_out[name] = "you asked to drop it"
        elif columns.roles["features"] and name not in chosen:
            left_out[name] = NOT_CHOSEN
        elif name in chosen and (name in values or candidates[name].fault):
            if reason := restated.get(name) or leaks.get(name):
                notes.append(f"Caution: {name!r} is a feature as you asked, although {reason}.")
        elif reason := candidates[name].reason or restated.get(name):
            left_out[name] = reason
        elif name in leaks:
            left_out[name] = f"{later.LATER}, as {leaks[name]}"
            if later.is_event_time(X[name], y):
                notes.append(
                    f"Caution: Only people with the event have {name!r}, and it comes after their "
                    "time. If it is when the event happened, name it with event_time."
                )
        if name not in left_out:
            if fault := candidates[name].fault:
                raise ValueError(fault)
            features[name] = values[name]
            notes += candidates[name].notes
    columns.notes += notes + _describe_exclusions(left_out)
    return features, left_out


def normalise_feature_names(columns: Collection[str]) -> dict[str, str]:
    """Name features in lower case with underscores, unless two would then be alike."""
    names = {column: "_".join(column.lower().split()) for column in columns}
    counts = Counter(names.values())
    return {column: name if counts[name] == 1 else column for column, name in names.items()}


def _read_candidate(name: str, columns: Columns) -> Candidate:
    """Read a column as numbers where most cells are numbers, and otherwise as categories."""
    cells = columns.cells[name]
    if cells.isna().all():
        return Candidate(reason=EMPTY)
    found = Candidate(reason=screening.detect_metadata_column(cells))
    if found.reason and name not in columns.named("keep", "features"):
        return found
    coded = name in columns.roles["categories"] or columns.raw[name].dtype == "category"
    coded = coded or (not found.reason and screening.is_code_name(name))
    try:
        values = None if coded else _parse_numeric_feature(cells, columns.marks, found)
    except ValueError as error:
        return Candidate(fault=str(error))
    if values is None:
        values, merged = parse_labels(cells)
        found.notes += merged
    elif (wild := find_outliers(values)).any() and name not in columns.roles["unbounded"]:
        low = values[~wild].min()
        high = values[~wild].max()
        found.notes.append(
            f"Caution: {describe_invalid_cell(cells, wild)}, far outside the others' {low:g} to "
            f"{high:g}, so {describe_rows(values.index[wild])} took the nearer of those limits. "
            "Blank it if it is a placeholder; if it is real, name the column with unbounded."
        )
        values = values.clip(low, high)
    if values.nunique(dropna=False) == 1:
        return Candidate(reason="it is the same for everyone")
    found.values = values
    found.reason = found.reason or screening.detect_identifier_values(values)
    return found


def _parse_numeric_feature(cells: pd.Series, marks: set[str], found: Candidate) -> pd.Series | None:
    values, stray = parse_numbers(cells, marks)
    numbers = values[~stray].dropna()
    tick_box = numbers.nunique() == 1 and len(numbers) < len(cells)
    if len(numbers) <= stray.sum() or tick_box:
        return None
    if not stray.any():
        return values
    if numbers.nunique() <= 10 and not (numbers % 1).any() and cells.dtype.kind == "O":
        example = cells[stray].iloc[0]
        found.notes.append(f"Read {cells.name!r} as categories, since it has {example!r}.")
        return None
    found.fault = (
        f"{describe_invalid_cell(cells, stray)}, which is not a finite number. Correct it or "
        "leave it blank, or name the column with drop or with categories."
    )
    return values.mask(stray)


def _check_no_entry(X: pd.DataFrame, groups: pd.DataFrame, time: Floats, columns: Columns) -> None:
    """Refuse a time that counts from birth, say, although people joined later."""
    for name, column in [*X.items(), *groups.items()]:
        if name not in columns.named("keep", "drop") and later.is_entry(column, time):
            raise ValueError(
                f"{name!r} comes before {columns.roles['time'][0]!r} for each person, as an age "
                "or day of entry does, so the time does not count from when follow-up began. "
                "Name it with start, in the time's unit, and also with keep if it is to be a "
                "feature. If it is not an entry, name it with drop or with keep alone."
            )


def _compute_days_after_start(dates: list[str], rows: pd.Index, columns: Columns) -> pd.DataFrame:
    days = {}
    start = columns.one("start")
    if start is not None and is_date_column(start):
        for name in dates:
            with suppress(ValueError):  # dates that cannot be read are merely no evidence
                days[name] = compute_days_between(
                    start[rows], columns.cells[name][rows], columns.date_order
                )
    return pd.DataFrame(days)


def _describe_exclusions(left_out: dict[str, str]) -> list[str]:
    notes = [
        f"Left out {name!r}: {reason}."
        for name, reason in left_out.items()
        if reason != NOT_CHOSEN and not (name.startswith("unnamed: ") and reason == EMPTY)
    ]
    if others := list(left_out.values()).count(NOT_CHOSEN):
        notes.append(f"Left out {others:,} column(s) that you did not name as features.")
    leaks = [repr(name) for name, reason in left_out.items() if reason.startswith(later.LATER)]
    if leaks:
        more = f" and {len(leaks) - 10:,} more" if len(leaks) > 10 else ""
        notes.append(
            f"Caution: Left out as {later.LATER}: {', '.join(leaks[:10])}{more}. "
            "If one was known at the start, name it with keep."
        )
    return notes
