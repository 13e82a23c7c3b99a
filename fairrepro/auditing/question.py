"""What an audit is asked: whose score, by when, who is flagged, and who is compared with whom."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from pandas.api import types

from fairrepro.auditing.reading.cells import normalise_label
from fairrepro.auditing.reading.scores import convert_to_log_hazard
from fairrepro.auditing.reading.table import normalise_name
from fairrepro.data.cohort import Cohort
from fairrepro.data.encoding import MISSING
from fairrepro.metrics import event_probability, flag_highest
from fairrepro.metrics.group_labels import MAX_GROUPS, intersect_groups, label_groups
from fairrepro.utils.array_types import Bools, Floats
from fairrepro.utils.checks import check_competing, check_outcomes
from fairrepro.validation.groups import decision_rule

Reference = str | Iterable[str] | None
MAX_CODES = 12
"""A numeric group column with more values than this is a quantity, such as age."""


@dataclass(frozen=True)
class Attribute:
    """A group column or an intersection. ``who`` spells out each label, as ``sex = female``."""

    labels: pd.Categorical
    who: list[str]
    reference: int


@dataclass(frozen=True)
class Question:
    """A cohort and checked options; :meth:`about` adds a score and the decision that it makes.

    ``decided`` says that the user chose who is flagged. ``risk`` is the score if
    that is a probability by the horizon, and otherwise None.
    """

    cohort: Cohort
    competing: Bools
    attributes: dict[str, Attribute]
    horizon: float
    selection_rate: float
    threshold: float | None
    decided: bool
    seed: int
    log_hazard: Floats
    risk: Floats | None
    flagged: Bools

    @property
    def share_flagged(self) -> float:
        """The share that other models flag: the score's, unless that flags nobody."""
        return self.flagged.mean() or self.selection_rate

    def about(self, score: Floats, kind: str | None, *, by_horizon: bool = True) -> Self:
        """Return the question about this score."""
        log_hazard = convert_to_log_hazard(score, kind, self.cohort.rows)
        if self.threshold is None:
            flagged = flag_top_scores(log_hazard, self.selection_rate)
        else:
            safer = kind == "higher-is-safer"
            flagged = score <= self.threshold if safer else score >= self.threshold
            if flagged.all() or not flagged.any():
                raise ValueError(
                    f"threshold {self.threshold:g} flags {'every' if flagged.all() else 'no'}body: "
                    f"the score runs from {score.min():g} to {score.max():g}."
                )
        risk = score if kind == "probability" and by_horizon else None
        return replace(self, log_hazard=log_hazard, risk=risk, flagged=flagged)


def build_config(
    cohort: Cohort,
    score_kind: str | None,
    *,
    horizon: float | None,
    selection_rate: float | None,
    threshold: float | None,
    reference: Reference,
    seed: int,
) -> Question:
    """Check the options, and return the question about the cohort's score, if it has one."""
    if cohort.unexplained:
        raise ValueError(
            f"Besides the event, the event column has {', '.join(map(repr, cohort.unexplained))}. "
            "Say what each means: with competing if it rules the event out, as a death does, or "
            "with censored if follow-up simply ended. Taking a death for a censoring overstates "
            "every risk."
        )
    if cohort.score is None and score_kind is not None:
        raise ValueError("score_kind is given, but there is no score; name its column with score.")
    if threshold is not None and selection_rate is not None:
        raise ValueError("threshold says who is flagged, so it cannot go with selection_rate.")
    if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(threshold)):
        raise ValueError(f"threshold must be a finite number, not {threshold!r}.")
    if selection_rate is not None and not 0 < selection_rate < 1:
        raise ValueError(f"selection_rate must be a share between 0 and 1, not {selection_rate!r}.")
    event, time = check_outcomes(cohort.y)
    end = decision_rule(cohort, horizon)[0]
    competing = check_competing(cohort.competing, event)
    if end > time.max():
        raise ValueError(f"horizon {end:g} is past the last follow-up, {time.max():g}.")
    if end < time[event].min():
        raise ValueError(f"horizon {end:g} is before the first event.")
    cohort = _bin_numeric_groups(cohort)
    question = Question(
        cohort,
        competing,
        _build_attributes(cohort, reference),
        end,
        selection_rate or event_probability(cohort.y, end, competing=competing),
        threshold,
        threshold is not None or selection_rate is not None,
        seed,
        log_hazard=np.zeros(len(cohort)),
        risk=None,
        flagged=np.zeros(len(cohort), bool),
    )
    if cohort.score is None:
        return question
    return question.about(cohort.score, score_kind, by_horizon=horizon is not None)


def check_cohort(cohort: Cohort) -> Cohort:
    """Return the argument, if it is a cohort."""
    if not isinstance(cohort, Cohort):
        raise ValueError(
            f"cohort must be a fairrepro.Cohort, not a {type(cohort).__name__}; "
            "fairrepro.read_cohort makes one from a file or a DataFrame."
        )
    return cohort


def flag_top_scores(score: Floats, rate: float) -> Bools:
    """Flag as near ``rate`` as ties allow, but neither nobody nor everybody if scores differ."""
    flagged = flag_highest(score, rate)
    if not flagged.any():
        flagged = score == score.max()
    return flagged & (score > score.min())


def _bin_numeric_groups(cohort: Cohort) -> Cohort:
    """Cut a group column that is a quantity at its quartiles."""
    for name, column in cohort.groups.items():
        if types.is_numeric_dtype(column) and column.nunique() > MAX_CODES:
            cuts = np.unique(column.quantile([0.25, 0.5, 0.75], interpolation="lower"))
            band = pd.cut(column, [-np.inf, *cuts, np.inf], labels=False)
            spans = column.groupby(band).agg(lambda part: f"{part.min():.8g} to {part.max():.8g}")
            groups = cohort.groups.copy()
            groups[name] = pd.Categorical(band.map(spans), categories=spans)
            note = f"The group column {name!r} is a quantity, so it is cut at its quartiles."
            cohort = replace(cohort, groups=groups, notes=(*cohort.notes, note))
    return cohort


def _build_attributes(cohort: Cohort, reference: Reference) -> dict[str, Attribute]:
    """Return each group column, each pair of them, and all at once, if of few enough groups."""
    columns = {}
    for name, column in cohort.groups.items():
        if (count := column.nunique(dropna=False)) > MAX_GROUPS:
            raise ValueError(
                f"The group column {name!r} has {count:,} different values, "
                f"past the limit of {MAX_GROUPS}."
            )
        columns[str(name)] = label_groups(column)
    chosen = _parse_references(columns, reference)
    attributes = {}
    for size in sorted({1, 2, len(columns)} - {0}):
        for names in combinations(columns, size):
            try:
                labels = reduce(intersect_groups, (columns[name] for name in names))
            except ValueError:  # too many groups
                continue
            _, first, count = np.unique(labels.codes, return_index=True, return_counts=True)
            parts = {name: np.asarray(columns[name][first]) for name in names}
            who = [" and ".join(f"{n} = {parts[n][i]}" for n in names) for i in range(len(first))]
            # The reference is the largest of the groups that best match what the user asked for,
            # and have fewest missing labels.
            matches = [sum(parts[n][i] == chosen.get(n) for n in names) for i in range(len(first))]
            unlabelled = np.sum([parts[name] == MISSING for name in names], axis=0)
            best = int(np.lexsort((-count, unlabelled, np.negative(matches)))[0])
            attributes[" × ".join(names)] = Attribute(labels, who, best)
    return attributes


def _parse_references(columns: dict[str, pd.Categorical], reference: Reference) -> dict[str, str]:
    """Return the label that each ``VALUE`` or ``COL=VALUE`` means, by its group column."""
    if isinstance(reference, str | Real):
        reference = [reference]
    known = [(name, label) for name, labels in columns.items() for label in labels.categories]
    chosen: dict[str, str] = {}
    for text in map(str, reference or ()):
        column, _, value = text.partition("=")
        found = [
            (name, label)
            for name, label in known
            if normalise_label(label) == normalise_label(text.strip())
            or (normalise_name(name), normalise_label(label))
            == (normalise_name(column), normalise_label(value.strip()))
        ]
        if len(found) != 1:
            choices = ", ".join(f"{name}={label}" for name, label in (found or known)[:20])
            raise ValueError(
                f"reference {text!r} must name one group. "
                + (f"Choose from {choices}." if known else "No group column was named.")
            )
        if chosen.setdefault(*found[0]) != found[0][1]:
            raise ValueError(f"reference names two groups of {found[0][0]!r}; choose one.")
    return chosen
