"""Match the columns that the user names to a table's, and tidy their cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from fairrepro.auditing.reading.cells import (
    detect_decimal_marks,
    mask_unknown_values,
    normalise_column,
)
from fairrepro.auditing.reading.table import Sheet, find_column, normalise_name

DECIMALS = {"point": ".", "comma": ","}
SINGLE = ("time", "event", "start", "event_time", "follow_up_end", "identifier", "score")
"""The roles that one column fills."""
MANNERS = ("categories", "unbounded")
"""These say how to read a column, and so go with any role."""
COMPATIBLE = [{"start", "groups"}, {"start", "keep"}, {"start", "features"}, {"keep", "features"}]
"""The roles that a column may have at once: age at entry can be a group or a feature too."""


@dataclass
class Columns:
    """A table's cells, raw and tidied, with the columns that each argument names."""

    raw: pd.DataFrame
    cells: dict[str, pd.Series]
    roles: dict[str, list[str]]
    marks: set[str]
    date_order: str | None
    notes: list[str]

    def one(self, role: str) -> pd.Series | None:
        """Return the cells of the column with a role such as "start", if there is one."""
        return next((mask_unknown_values(self.cells[name]) for name in self.roles[role]), None)

    def named(self, *roles: str) -> list[str]:
        """Return the columns that have any of these roles."""
        return [name for role in roles for name in self.roles[role]]

    def take(self, rows: pd.Index) -> Self:
        """Return these rows alone."""
        cells = {name: column.loc[rows] for name, column in self.cells.items()}
        return replace(self, raw=self.raw.loc[rows], cells=cells)


def ensure_list(values: Any) -> list[Any]:
    """Return an argument that may be nothing, one value or several, as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return list(dict.fromkeys(values))


def assign_roles(
    table: Sheet, asked: dict[str, Any], decimal: str | None, date_order: str | None
) -> Columns:
    """Return the table's columns, given the names that each argument holds."""
    raw = _drop_duplicate_columns(table.cells, table.notes)
    roles = _resolve_roles(list(raw.columns), asked)
    raw = raw.set_axis(_deduplicate_names(raw.columns), axis=1)
    named = [name for role in roles if role != "drop" for name in roles[role]]
    cells = {}
    wanted = []
    for name, column in raw.items():
        # An unwanted column is tidied too, if it can be: it may show up its flag as a later one.
        unwanted = name in roles["drop"] or (roles["features"] and name not in named)
        try:
            cells[name] = normalise_column(column)
        except ValueError:
            if not unwanted:
                raise
        if not unwanted:
            wanted.append(cells[name])
    if decimal:
        marks = {DECIMALS[decimal]}
    else:
        marks = detect_decimal_marks(wanted) | ({"."} if table.separator == "," else set())
    return Columns(raw, cells, roles, marks, date_order, table.notes)


def _drop_duplicate_columns(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop each column that repeats an earlier one's name and cells; pandas adds ".1" to those."""
    earlier: dict[str, pd.Series] = {}
    wanted = []
    for name, column in table.items():
        original = earlier.setdefault(normalise_name(re.sub(r"\.\d$", "", name)), column)
        wanted.append(original is column or not original.equals(column))
        if name and not wanted[-1]:
            notes.append(f"Read {original.name!r} once, as its copy is identical.")
    return table.loc[:, wanted]


def _deduplicate_names(header: Iterable[str]) -> list[str]:
    names: list[str] = []
    for position, name in enumerate(header, 1):
        name = name or f"unnamed: {position}"
        while name in names:
            name += "_again"
        names.append(name)
    return names


def _resolve_roles(header: list[str], asked: dict[str, Any]) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {role: [] for role in asked}
    for role, names in asked.items():
        for name in ensure_list(names):
            found = find_column(name, header, role)
            for other, columns in roles.items():
                pair = {other, role}
                if found in columns and pair not in COMPATIBLE and pair.isdisjoint(MANNERS):
                    raise ValueError(
                        f"Column {found!r} is named with {other} and with {role}; choose one."
                    )
            roles[role].append(found)
    return roles
