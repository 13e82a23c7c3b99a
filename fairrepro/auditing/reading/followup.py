"""Read each person's outcome: whether the event happened, and after how long."""

import re
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairrepro.auditing.reading.cells import (
    describe_invalid_cell,
    describe_rows,
    find_outliers,
    format_cell,
    map_unique_values,
    normalise_column,
    normalise_label,
    parse_numbers,
    require_numbers,
)
from fairrepro.auditing.reading.columns import SINGLE, Columns
from fairrepro.auditing.reading.dates import compute_days_between, is_date_column
from fairrepro.auditing.reading.later import is_in_larger_unit
from fairrepro.auditing.reading.screening import convert_to_words

EVENT = "event"
COMPETING = "competing"
CENSORED = "censored"
UNEXPLAINED = "unexplained"
AYE = {"true", "yes", "y"}
YES = AYE | {"1", "t"}
NO = {"0", "false", "f", "no", "n"}
REVERSED = re.compile(
    r"(?<!li)cens(?!us)|cnsr|surv(?!e)|alive|free\b|remain|remission|retention|renewed"
    r"|\b(is)?(living|lived|active|retained|stay(s|ed)?|ongoing|employed|current(ly)?|still)\b"
    r"|\b(no|not|non)\b"
)
"""Names under which 1 may well mean that the event did not happen."""


def read_outcomes(
    columns: Columns, values: dict[str, list[Any]], follow_up_end: Any, drop_rows: list[str]
) -> pd.DataFrame:
    """Return the ending, time and any score of each row that has them, and count the others.

    ``values`` holds what the user says means an event, a competing event and censoring.
    """
    marks = columns.marks
    order = columns.date_order
    notes = columns.notes
    given = {role: cells for role in SINGLE if (cells := columns.one(role)) is not None}
    if "start" not in given:
        _check_no_total(given["time"], marks)
    endings = _read_event_types(given["event"], values)
    unsaid = given["time"].drop(endings.index).count()
    if unsaid and (endings == EVENT).all() and "incomplete" not in drop_rows:
        raise ValueError(
            f"Everyone with an outcome had the event, and {given['event'].name!r} is blank in "
            f"{unsaid:,} other row(s). If a blank means no event, say so with censored ''; if it "
            "is unknown, drop those rows with drop_rows incomplete."
        )
    given = {role: cells[endings.index] for role, cells in given.items()}
    end = given["time"]
    start = given.get("start")
    if "event_time" in given:
        end = _merge_event_times(end, given["event_time"], endings)
    times = _read_times(end, start, marks, order)
    if follow_up_end is not None:
        longest = _compute_censoring_times(
            times, given.get("follow_up_end", follow_up_end), start, marks, order
        )
        open_ended = end.isna() & endings.isin([CENSORED, UNEXPLAINED])
        times = times.mask(open_ended, longest)
        notes.append(f"Follow-up ends at {follow_up_end} for {open_ended.sum():,} without a time.")
    if "negative" not in drop_rows:
        _check_not_negative(times, end, start)

    people = pd.DataFrame({"ending": endings, "time": times})
    if "score" in given:
        people["score"] = require_numbers(given["score"], marks, " A score must be a number.")
    usable = _select_valid_rows(people.reindex(columns.raw.index), columns)
    _check_missingness_bias(people, "incomplete" in drop_rows, notes)
    people = people.loc[usable]
    notes.append(_describe_event_types(given["event"][usable], people["ending"]))
    for role in people.columns.drop("ending"):
        if (wild := find_outliers(people[role], reach=10)).any():
            odd = describe_invalid_cell(people[role].rename(given[role].name), wild)
            notes.append(f"Caution: {odd}, far from every other {role}. It was used as it is.")
    return people


def _select_valid_rows(people: pd.DataFrame, columns: Columns) -> pd.Index:
    """Return the rows that have a time and any score, and note the others."""
    outcome = ", ".join(map(repr, columns.named("time", "event_time", "event", "start")))
    faults = {
        f"without an outcome ({outcome})": people["time"].isna(),
        "with a negative time": people["time"] < 0,
        "without a score": people.isna().any(axis=1),
    }
    usable = people.index
    for fault, marked in faults.items():
        lost = usable[marked[usable]]
        if len(lost) == len(usable):
            raise ValueError(f"No row is left, after those {fault}.")
        if len(lost):
            events = (people["ending"][lost] == EVENT).sum()
            count = f"{len(lost):,} {'row' if len(lost) == 1 else 'rows'}"
            note = f"Dropped {count} {fault}, {events:,} with the event: {describe_rows(lost)}."
            columns.notes.append(f"Caution: {note}" if len(lost) > len(people) / 20 else note)
        usable = usable.difference(lost)
    return usable


def _read_event_types(column: pd.Series, values: dict[str, list[Any]]) -> pd.Series:
    """Return how each row's follow-up ended, given the values that the user named for each way.

    Blank rows are left out, unless the empty string is among the censored values.
    """
    events = values[EVENT]
    censored = values[CENSORED]
    if "" in censored:
        column = column.astype(object).where(column.notna(), "")
    column = column.dropna()
    keys = map_unique_values(column, normalise_label)
    present = set(keys.unique())
    holds = f"Column {column.name!r} holds {_format_value_counts(column) or 'nothing'}"
    binary = present - {""} <= YES | NO
    if not events and not binary:
        raise ValueError(f"{holds}; say which means the event with event_value.")
    if not events and REVERSED.search(convert_to_words(column.name)):
        raise ValueError(
            f"{holds}, and under such a name 1 or yes may mean the event or its absence; "
            "say which value means the event with event_value."
        )
    meaning = {} if events else dict.fromkeys(YES, EVENT)
    for ending, named in values.items():
        for value in normalise_column(pd.Series(named, dtype=object), labels=[""]):
            key = normalise_label(value)
            same = next((answer for answer in (YES, NO) if binary and key in answer), {key})
            same = same | AYE if key in AYE else same
            if same.isdisjoint(present):
                option = "event_value" if ending == EVENT else ending
                raise ValueError(f"{option} {format_cell(value)!r} never occurs. {holds}.")
            if meaning.get(key, ending) != ending:
                raise ValueError(
                    f"{format_cell(value)!r} cannot be both {meaning[key]} and {ending}."
                )
            meaning |= dict.fromkeys(same, ending)
    wanted = {key for key, ending in meaning.items() if ending == EVENT}
    if wanted.isdisjoint(present):
        raise ValueError(f"There are no events: everyone is censored. {holds}.")
    others = keys[~keys.isin(meaning)].value_counts()
    for key, count in others[1:].items():
        if count <= max(1, len(column) / 100) and _is_misspelt_event(str(key), wanted):
            raise ValueError(
                f"{describe_invalid_cell(column, keys == key)}, which looks like a misspelt event. "
                "Name it with event_value if it is one, and otherwise with censored."
            )
    plain = binary or (len(others) == 1 and not censored)
    meaning |= dict.fromkeys(others.index, CENSORED if plain else UNEXPLAINED)
    return keys.map(meaning)


def _describe_event_types(column: pd.Series, endings: pd.Series) -> str:
    """Say which values were taken to mean what."""
    column = column.astype(object).where(column.notna(), "")
    parts = [f"the event is {_format_value_counts(column[endings == EVENT])}"]
    for ending in (COMPETING, CENSORED, UNEXPLAINED):
        if ending == CENSORED or (endings == ending).any():
            parts.append(
                f"{ending} is {_format_value_counts(column[endings == ending]) or 'nobody'}"
            )
    return f"In {column.name!r}, {'; '.join(parts)}."


def _format_value_counts(column: pd.Series) -> str:
    keys = map_unique_values(column, normalise_label)
    counts = keys.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    shown = map_unique_values(column, format_cell).groupby(keys).first()
    items = [f"{shown[key][:40]!r} ({count:,})" for key, count in counts.iloc[:12].items()]
    return ", ".join([*items, "…"] if len(counts) > 12 else items)


def _is_misspelt_event(label: str, events: set[str]) -> bool:
    names = [event for event in events - YES if len(event) > 2 and not event.isdigit()]
    if re.search(r"\b(no|not|non|free)\b", label):
        return False
    return any(name in label for name in names) or bool(
        get_close_matches(label, names, cutoff=0.75)
    )


def _check_no_total(time: pd.Series, marks: set[str]) -> None:
    """Refuse a last row that is the sum of the others."""
    times = parse_numbers(time, marks)[0].dropna()
    if (times > 0).sum() > 10 and np.isclose(2 * times.iloc[-1], times.sum(), rtol=1e-6):
        raise ValueError(f"Row {times.index[-1]} is the total of {time.name!r}; remove it.")


def _merge_event_times(end: pd.Series, event_time: pd.Series, endings: pd.Series) -> pd.Series:
    """Return when follow-up ended, where events have a column of their own."""
    own = (endings == EVENT) | ((endings == COMPETING) & event_time.notna())
    merged = end.astype(object).mask(own, event_time.astype(object))
    return merged.infer_objects().rename(f"{end.name} or {event_time.name}")


def _read_times(
    end: pd.Series, start: pd.Series | None, marks: set[str], order: str | None
) -> pd.Series:
    """Return each person's follow-up time: a duration, or an end less its start."""
    if start is None:
        if is_date_column(end) or convert_to_words(end.name).split()[-1:] == ["date"]:
            raise ValueError(
                f"{end.name!r} holds dates; give start, the column of dates on which follow-up "
                "began."
            )
        return require_numbers(end, marks)
    if is_date_column(start) or is_date_column(end):
        return compute_days_between(start, end, order)
    ends = require_numbers(end, marks)
    starts = require_numbers(start, marks)
    both = ends.notna() & starts.notna()
    if both.any() and is_in_larger_unit(starts[both].to_numpy(), ends[both].to_numpy()):
        raise ValueError(
            f"{start.name!r} seems to be in a larger unit than {end.name!r}, as years are to days, "
            "so their difference is not a time. Convert one of them to the other's unit."
        )
    return ends - starts


def _compute_censoring_times(
    times: pd.Series, end: Any, start: pd.Series | None, marks: set[str], order: str | None
) -> pd.Series:
    """Return each person's time to the end of follow-up, which is a column, number or date."""
    if isinstance(end, pd.Series):
        return _read_times(end, start, marks, order)
    cells = normalise_column(pd.Series(end, index=times.index, name="follow_up_end"))
    if not is_date_column(cells):
        if parse_numbers(cells, marks)[0].isna().any():
            raise ValueError(f"follow_up_end {end!r} is not a column, a number or a date.")
        if start is not None and is_date_column(start):
            if re.fullmatch(r"20[0-4]\d", str(end)):
                raise ValueError(
                    f"follow_up_end {end} may be a year; write a full date, or {end}.0 for days."
                )
            start = None
    longest = _read_times(cells, start, marks, order)
    if (late := times > longest).any():
        raise ValueError(
            f"follow_up_end is {end!r}, but follow-up goes on past it in "
            f"{describe_rows(times.index[late])}. Give it in the time column's own unit."
        )
    return longest


def _check_not_negative(times: pd.Series, end: pd.Series, start: pd.Series | None) -> None:
    """Refuse times below zero, naming their rows."""
    if not (negative := times < 0).any():
        return
    fault = "a negative time" if start is None else f"before that row's {start.name!r}"
    hint = ""
    if (
        start is not None
        and start.dtype.kind == "O"
        and is_date_column(start)
        and times.min() < -3650
    ):
        hint = " A two-digit year is taken to be within the last century; write older ones in full."
    raise ValueError(
        f"{describe_invalid_cell(end, negative)}, which is {fault}.{hint} Correct "
        f"{describe_rows(times.index[negative], most=100)}, or drop them with drop_rows negative."
    )


def _check_missingness_bias(people: pd.DataFrame, allowed: bool, notes: list[str]) -> None:
    """Refuse to drop rows that, beyond chance, are more of one outcome than of the other."""
    event = people["ending"] == EVENT
    for role in people.columns.drop("ending"):
        events = people[role].isna()[event]
        others = people[role].isna()[~event]
        if others.empty or not people[role].hasnans:
            continue
        table = [[side.sum(), (~side).sum()] for side in (events, others)]
        tilted = abs(events.mean() - others.mean()) >= 0.02
        if not (events.all() or others.all() or (tilted and stats.fisher_exact(table)[1] < 0.01)):
            continue
        bias = (
            f"{events.sum():,} of the {len(events):,} people with the event have no {role}, "
            f"against {others.sum():,} of the {len(others):,} without it, so dropping them biases "
            "every risk."
        )
        if allowed:
            notes.append(f"Caution: {bias}")
            continue
        if role == "score":
            fix = "Fill in their scores"
        elif events.mean() > others.mean():
            fix = "Name the column of the events' times with event_time"
        else:
            fix = "Say when follow-up ended with follow_up_end, as a number, a date or a column"
        raise ValueError(f"{bias} {fix}, or drop them anyway with drop_rows incomplete.")
