"""The cohort: people, their features and their censored outcomes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairrepro.data.encoding import hash_frame
from fairrepro.utils.array_types import Bools, Floats, Ints, Outcomes
from fairrepro.utils.checks import (
    check_competing,
    check_lengths,
    check_outcomes,
    check_row_order,
    check_vector,
    make_outcomes,
)
from fairrepro.utils.frames import convert_number_columns

# The array fields with a value for each person.
_ARRAY_FIELDS = ("y", "score", "rows", "units", "competing", "identifiers")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """People with follow-up times, one row each.

    Each parameter is also an attribute.

    Parameters
    ----------
    X : DataFrame of shape (n, p)
        Features, numeric or categorical; a polars frame or an Arrow table is converted.
        Cross-validation imputes missing values.
    y : structured array of shape (n,)
        Fields ``event`` (false when censored) and ``time``.
    groups : DataFrame of shape (n, g)
        Protected attributes. A column may also be in ``X``; see :meth:`blind`.
    score : array of shape (n,), optional
        An existing model's score.
    rows : array of shape (n,)
        Each person's row number in the source file; by default 1, 2, ...
    name : str
        The cohort's label in tables.
    units : array of shape (n,), optional
        Integer labels of rows that must share a fold, such as one customer's spells.
    notes : tuple of str
        What was dropped or changed in reading, and why.
    public_checksum : str, optional
        The checksum that the cohort had as a named dataset. Results are cached while it matches.
    competing : array of shape (n,), optional
        Whether follow-up ended in a competing event. Such people's ``event`` is false.
    unexplained : tuple of str
        The event column's other codes, where two or more might each be a censoring or a
        competing event. They are censored in ``y``, and the audit asks what they mean.
    identifiers : array of shape (n,), optional
        The source file's own identifier of each person, as written.
    columns : mapping of str to str
        The source file's name for "time", "event", "start", "score" and "identifier".
    kept : tuple of str
        The features that the user asked for by name, which the audit never leaves out.
    roles : mapping of str to str
        What became of each of the source file's columns, and why.
    """

    X: pd.DataFrame
    y: Outcomes
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    score: Floats | None = None
    rows: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    name: str = "cohort"
    units: Ints | None = None
    notes: tuple[str, ...] = ()
    public_checksum: str | None = None
    competing: Bools | None = None
    unexplained: tuple[str, ...] = ()
    identifiers: NDArray[Any] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    kept: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_row_order(**vars(self))
        if isinstance(self.groups, Mapping):
            check_row_order(X=self.X, **{f"groups[{k!r}]": v for k, v in self.groups.items()})
        X = convert_number_columns(self.X)
        groups = convert_number_columns(self.groups)
        fields: dict[str, Any] = {
            "X": X,
            "y": make_outcomes(*check_outcomes(self.y, require_event=False)),
            "groups": groups if groups.shape[1] else pd.DataFrame(index=X.index),
            "rows": np.asarray(self.rows) if len(self.rows) else np.arange(1, len(X) + 1),
        }
        if self.score is not None:
            fields["score"] = check_vector(self.score, "score")
        if self.units is not None:
            fields["units"] = np.asarray(self.units)
        if self.competing is not None:
            fields["competing"] = check_competing(self.competing, fields["y"]["event"])
        if self.identifiers is not None:
            fields["identifiers"] = np.asarray(self.identifiers)
        check_lengths(**fields)
        vars(self).update(fields)  # the dataclass is frozen

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, with defaults for the fields that release 0.1.0 lacked."""
        vars(self).update({"columns": {}, "roles": {}} | state)

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return (
            f"<Cohort {self.name!r}: {len(self):,} people, {self.y['event'].sum():,} events, "
            f"{self.X.shape[1]} features, groups {list(self.groups)}>"
        )

    @property
    def public(self) -> bool:
        """Whether this is a named dataset or part of one, unmodified, so that it may be cached."""
        return self.public_checksum is not None and self.public_checksum == self.checksum()

    def blind(self) -> Self:
        """Return the same cohort without its group columns in ``X``.

        An array's columns have only positions for names, so an unnamed group is found by its
        values: it is any column of ``X`` that partitions the people in the same way.
        """
        dropped = [name for name in self.groups if isinstance(name, str)]
        for _, group in self.groups.drop(columns=dropped).items():
            codes = pd.factorize(group)[0]
            dropped += [name for name in self.X if (pd.factorize(self.X[name])[0] == codes).all()]
        return self._make_subset(X=self.X.drop(columns=dropped, errors="ignore"))

    def take(self, positions: Ints) -> Self:
        """Return a subset of the people.

        Parameters
        ----------
        positions : array of int
            Their positions in this cohort, from 0.
        """
        arrays = {
            name: array[positions]
            for name in _ARRAY_FIELDS
            if (array := getattr(self, name)) is not None
        }
        return self._make_subset(
            X=self.X.iloc[positions], groups=self.groups.iloc[positions], **arrays
        )

    def sample(self, size: int, *, seed: int = 0) -> Self:
        """Return a random sample of the people, in their original order.

        Parameters
        ----------
        size : int
            The sample's size. A cohort that is no larger is returned whole.
        seed : int
            Seeds the sample.
        """
        if size >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))

    def checksum(self) -> str:
        """Return a digest of the features, outcomes and units, in row order."""
        units = b"" if self.units is None else pd.factorize(self.units, sort=True)[0].tobytes()
        competing = b"" if self.competing is None else self.competing.tobytes()
        contents = hash_frame(self.X).encode() + self.y.tobytes() + units + competing
        return hashlib.sha256(contents).hexdigest()[:16]

    def _make_subset(self, **changes: Any) -> Self:
        """Return a subset of the rows or features, which is public if this one is."""
        subset = replace(self, **changes)
        return mark_public(subset) if self.public else subset


def mark_public[AnyCohort: Cohort](cohort: AnyCohort) -> AnyCohort:
    """Return ``cohort``, marked as public data for as long as its checksum is unchanged."""
    return replace(cohort, public_checksum=cohort.checksum())
