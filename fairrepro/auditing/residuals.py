"""What happened to each person, against what happens to people with the same score.

People are cut into strata by the score's rank. Each stratum has its own baseline hazard and its
own slope in that rank, so any kind of score serves, and hazards need not be proportional.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from fairrepro.auditing.question import Question
from fairrepro.metrics.confusion import divide_or_nan
from fairrepro.metrics.group_labels import split_by_code
from fairrepro.metrics.incidence import Incidence, build_life_table, estimate_incidence
from fairrepro.utils.array_types import Bools, Floats, Ints

MIN_FOLLOWED = 0.2
"""A floor on the chance of being still followed, so that nobody stands for over five people."""
OWN_CENSORING = 100
"""A group of this many people has its own censoring curve; the smaller ones share one."""
KNOWN_PER_STRATUM = 20
"""A stratum's risk needs about this many people whose follow-up reaches the horizon."""


@dataclass(frozen=True)
class Residuals:
    """Each person's observed and expected events, and the variance of the difference."""

    observed: Floats
    expected: Floats
    variance: Floats
    stratum: Ints

    def take(self, people: Bools) -> Self:
        """Return the residuals of some people."""
        return type(self)(*(part[people] for part in vars(self).values()))

    def compare(self, codes: Ints | Bools, count: int = 2) -> tuple[Floats, Floats, Floats]:
        """Return each group's events, their excess over those expected, and its variance."""
        strata = int(self.stratum.max()) + 1
        cell = codes.astype(int) * strata + self.stratum
        observed, expected, variance = (
            np.bincount(cell, part, count * strata).reshape(count, strata)
            for part in (self.observed, self.expected, self.variance)
        )
        share = np.nan_to_num(divide_or_nan(variance, variance.sum(axis=0)))
        excess = observed - expected
        excess -= share * excess.sum(axis=0)
        return observed.sum(axis=1), excess.sum(axis=1), (variance * (1 - share)).sum(axis=1)

    def allowing_for(self, people: Bools) -> Self:
        """Return the residuals that are left once these people's excess is expected too."""
        _, excess, variance = self.compare(people)
        totals = (
            np.bincount(self.stratum, part) for part in (self.variance * people, self.variance)
        )
        share = np.nan_to_num(divide_or_nan(*totals))[self.stratum]
        shift = self.variance * (people - share) * excess[1] / variance[1]
        return replace(self, expected=self.expected + shift)


def compute_normal_scores(score: Floats) -> Floats:
    """Return the normal quantile of each person's rank."""
    return ndtri((rankdata(score) - 0.5) / len(score))


def compute_hazard_residuals(question: Question) -> Residuals:
    """Count events over all of follow-up, against a stratified Cox model of the score alone."""
    event = question.cohort.y["event"]
    time = question.cohort.y["time"]
    rank, stratum = _stratify_scores(question.log_hazard, math.sqrt(event.sum()) / 2)
    expected = np.zeros(len(time))
    for at in split_by_code(stratum):
        times, events, at_risk, _ = build_life_table(event[at], time[at])
        expected[at] = _compute_prefix_sums(events / at_risk)[
            np.searchsorted(times, time[at], side="right")
        ]
    return _fit_stratum_slopes(Residuals(event.astype(float), expected, expected, stratum), rank)


def compute_risk_residuals(question: Question) -> tuple[Residuals, Residuals]:
    """Count events by the horizon, as pseudo-values whose mean is the risk despite censoring.

    A true probability says nothing of when the event comes, nor of competing ones, so its hazards
    may differ by group. The first residuals weigh people by their own group's censoring, and
    compare groups. The second weigh them by their stratum's, and average to its Aalen-Johansen.
    """
    y = question.cohort.y
    horizon = question.horizon
    time = y["time"]
    event = y["event"] & (time <= horizon)
    rival = question.competing & (time <= horizon)
    strata = min(math.sqrt(event.sum()) / 2, (time >= horizon).sum() / KNOWN_PER_STRATUM)
    rank, stratum = _stratify_scores(question.log_hazard, strata)
    steps = np.unique(time[event | rival])
    group, weights = _compute_censoring_weights(question, steps)
    risk = np.zeros(len(y))
    grouped, pooled = np.zeros((2, 2, len(y)))
    for at in split_by_code(stratum):
        table = estimate_incidence(event[at], rival[at], time[at])
        outcome = event[at], rival[at]
        own = weights[:, np.searchsorted(steps, table.times)]
        step = np.searchsorted(table.times, time[at], side="right")
        risk[at] = table.risk[-1]
        grouped[:, at] = _compute_influence(table, *outcome, step, own, group[at])
        pooled[:, at] = _compute_influence(
            table, *outcome, step, len(at) * table.weight[None], np.zeros_like(at)
        )
    return (
        _fit_stratum_slopes(Residuals(risk + grouped[0], risk, grouped[1], stratum), rank),
        Residuals(risk + pooled[0], risk, pooled[1], stratum),
    )


def _compute_influence(
    table: Incidence, event: Bools, rival: Bools, step: Ints, weights: Floats, row: Ints
) -> tuple[Floats, Floats]:
    """Return how far each person's follow-up moved their risk, and the variance of that."""
    moved = -_compute_prefix_sums(weights * table.increment_mean)[row, step]
    ended = event | rival
    last = step[ended] - 1
    moved[ended] += weights[row[ended], last] * (event[ended] - table.remaining_risk[last])
    return moved, _compute_prefix_sums(weights**2 * table.increment_variance)[row, step]


def _compute_censoring_weights(question: Question, times: Floats) -> tuple[Ints, Floats]:
    """Return each person's group, and one over each group's chance of being followed to a time."""
    y = question.cohort.y
    group = np.zeros(len(question.cohort), int)
    if question.attributes:
        codes = max((a.labels.codes for a in question.attributes.values()), key=np.max)
        large = np.bincount(codes)[codes] >= OWN_CENSORING
        group = np.unique(np.where(large, codes, -1), return_inverse=True)[1]
    ended = y["event"] | question.competing
    followed = []
    for at in split_by_code(group):
        steps, _, _, curve = build_life_table(ended[at], y["time"][at], censoring=True)
        followed.append(curve[np.searchsorted(steps, times)])
    return group, 1 / np.maximum(followed, MIN_FOLLOWED)


def _stratify_scores(score: Floats, count: float) -> tuple[Floats, Ints]:
    """Return the normal scores, and about ``count`` strata of equal size, which keep ties whole."""
    share = (rankdata(score) - 0.5) / len(score)
    return ndtri(share), np.unique((share * max(int(count), 1)).astype(int), return_inverse=True)[1]


def _fit_stratum_slopes(flat: Residuals, rank: Floats) -> Residuals:
    """Let what is expected rise or fall with the rank inside each stratum."""

    def total(values: Floats) -> Floats:
        return np.bincount(flat.stratum, values).astype(float)[flat.stratum]

    offset = rank - np.nan_to_num(divide_or_nan(total(flat.expected * rank), total(flat.expected)))
    information = total(flat.expected * offset**2) + 1e-9  # a stratum may hold one score alone
    slope = total(offset * (flat.observed - flat.expected)) / information
    factor = np.maximum(1 + slope * offset, 0.1)
    return replace(flat, expected=flat.expected * factor, variance=flat.variance * factor)


def _compute_prefix_sums(values: Floats) -> Floats:
    """Return running totals along the last axis, starting from 0."""
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)
