"""The four checks of a score, whose false alarms together come in at most 5% of reports."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, gammaincinv, logit, ndtri

from fairrepro.auditing import residuals
from fairrepro.auditing.question import Question, Reference, build_config, check_cohort
from fairrepro.auditing.residuals import Residuals
from fairrepro.auditing.subgroups import Splits
from fairrepro.data.cohort import Cohort
from fairrepro.metrics.group import MIN_COUNT
from fairrepro.metrics.group_censored import classify_outcomes, estimate_confusion
from fairrepro.utils.array_types import Bools, Floats

LEVEL = 0.05 / 4
"""Each check's share of the error rate, which it divides equally among its comparisons."""
# Taken from a chi-square in choosing whom to name, so that the simpler account wins a near tie.
RULE_COST = 15.0
INTERSECTION_COST = 4.0
RATIO = "observed / expected"
SLOPE = "slope"
TOO_FEW = f"a side of the comparison has under {MIN_COUNT} people"


@dataclass(eq=False)
class Finding:
    """One thing tested: a row of :func:`check_score`, with the ``members`` that it is about."""

    check: str
    who: str
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    alarm: bool = False
    measure: str = RATIO
    attribute: str = ""
    versus: str = ""
    people: int = 0
    observed: float = np.nan
    expected: float = np.nan
    z: float = np.nan
    echo: bool = False
    note: str = ""
    members: Bools = field(default_factory=lambda: np.zeros(0, bool), repr=False)

    def judge(self, estimate: float, low: float, high: float, z: float, *, null: float) -> None:
        """Record the result, which is an alarm if its interval leaves out ``null``."""
        self.estimate = estimate
        self.low = low
        self.high = high
        self.z = z
        self.alarm = bool(low > null or high < null)


def check_score(
    cohort: Cohort,
    score_kind: str,
    *,
    horizon: float | None = None,
    selection_rate: float | None = None,
    threshold: float | None = None,
    reference: Reference = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Run the checks of :func:`audit` alone, in milliseconds.

    Parameters
    ----------
    cohort : Cohort
        It must have a ``score``.
    score_kind : {"log-hazard", "hazard", "probability", "higher-is-safer"}
        What ``cohort.score`` is.
    horizon, selection_rate, threshold, reference
        As for :func:`~fairrepro.audit`.
    seed : int
        Seeds the split into halves for the subgroup search.

    Returns
    -------
    DataFrame with a row for each thing tested, the strongest alarms first
        ``check`` is ``calibration``, ``group``, ``subgroup`` or ``errors``, and ``who`` describes
        the ``people``. ``estimate`` is the ``measure``: ``observed`` over ``expected`` events, the
        calibration slope, or a rate less that of the group in ``versus``. ``alarm`` says that the
        interval from ``low`` to ``high`` leaves out 1 (or, for a rate, 0); all the intervals hold
        together 95% of the time. ``z`` is the distance in standard errors, and ``echo`` marks an
        alarm that a stronger one explains. Where nothing can be told, ``note`` says why.
    """
    if check_cohort(cohort).score is None:
        raise ValueError("The cohort has no score to check; fairrepro.audit fits a Cox model.")
    decision = {"selection_rate": selection_rate, "threshold": threshold}
    question = build_config(
        cohort, score_kind, horizon=horizon, reference=reference, seed=seed, **decision
    )
    return tabulate_findings(run_checks(question))


def run_checks(question: Question, *, search: bool = True) -> list[Finding]:
    """Return every finding: faults of the score, then the rest, each from the strongest down."""
    if question.risk is None:
        left = residuals.compute_hazard_residuals(question)
        pooled = None
    else:
        left, pooled = residuals.compute_risk_residuals(question)
    named = list(_check_groups(question, left))
    if search:
        named += _check_subgroups(question, left)
    _mark_redundant_alarms(named, left, _compute_design_effect(question))
    findings = [*_check_calibration(question, pooled, named), *named, *_check_error_rates(question)]
    return sorted(
        findings, key=lambda f: (not f.alarm, f.check == "errors", f.echo, -get_absolute_z(f))
    )


def tabulate_findings(findings: list[Finding]) -> pd.DataFrame:
    """Return the table of :func:`check_score`."""
    return pd.DataFrame(map(vars, findings)).drop(columns="members")


def get_absolute_z(finding: Finding) -> float:
    """Return the size of ``z``, or 0 if nothing was told."""
    return 0.0 if np.isnan(finding.z) else abs(finding.z)


def _compute_design_effect(question: Question) -> float:
    """Return the most by which rows that belong to one person can multiply a variance."""
    if question.cohort.units is None:
        return 1.0
    sizes = np.unique(question.cohort.units, return_counts=True)[1]
    return float(sizes @ sizes / sizes.sum())


def _check_calibration(
    question: Question, pooled: Residuals | None, named: list[Finding]
) -> Iterator[Finding]:
    cohort = question.cohort
    risk = question.risk
    everyone = np.ones(len(question.cohort), bool)
    level, slope = (
        Finding("calibration", "everyone", measure=measure, people=len(cohort), members=everyone)
        for measure in (RATIO, SLOPE)
    )
    if risk is None or pooled is None:
        level.note = "it needs a probability, and the horizon that the probability is for"
        yield level
        return
    events = pooled.observed.sum()
    variance = pooled.variance.sum() * _compute_design_effect(question)
    level.observed = events / len(risk)
    level.expected = risk.mean()
    if (cohort.y["time"] >= question.horizon).sum() < MIN_COUNT or not variance:
        level.note = f"under {MIN_COUNT} people were followed to the horizon"
        yield level
        return
    predicted = max(risk.sum(), 1e-9)
    low, high = _compute_poisson_interval(events, variance / events, LEVEL / 2) / predicted
    level.judge(events / predicted, low, high, (events - predicted) / variance**0.5, null=1)
    rest = ~np.any([~everyone, *(f.members for f in named if f.alarm and not f.echo)], axis=0)
    if level.alarm and 0.5 < rest.mean() < 1:  # is it right for everyone but those already named?
        left = (pooled.observed - risk)[rest].sum()
        level.echo = bool(left**2 < ndtri(0.025) ** 2 * variance * rest.mean())
    value, error = _fit_calibration_slope(risk, pooled.observed)
    if min(events, len(risk) - events) < MIN_COUNT or np.isnan(error):
        slope.note = f"it needs risks that differ, and {MIN_COUNT} people with each outcome"
    else:
        error *= _compute_design_effect(question) ** 0.5
        margin = -ndtri(LEVEL / 4) * error
        slope.judge(value, value - margin, value + margin, (value - 1) / error, null=1)
    yield from (level, slope)


def _fit_calibration_slope(risk: Floats, outcome: Floats) -> tuple[float, float]:
    """Regress pseudo-values on the logit of the risk; return the slope and its sandwich error."""
    odds = logit(np.clip(risk, 1e-4, 1 - 1e-4))
    rows = np.column_stack([np.ones(len(risk)), odds - odds.mean()])
    weights = np.zeros(2)
    for _ in range(25):
        fitted = expit(rows @ weights)
        information = (rows.T * fitted * (1 - fitted)) @ rows
        if np.linalg.det(information) < 1e-9:  # equal risks, or ones that part the outcomes
            break
        influence = rows @ np.linalg.inv(information) * (outcome - fitted)[:, None]
        weights += (step := influence.sum(axis=0))
        if np.abs(step).max() < 1e-7:
            return float(weights[1]), float(np.linalg.norm(influence[:, 1]))
    return np.nan, np.nan


def _check_groups(question: Question, left: Residuals) -> Iterator[Finding]:
    sizes = {name: np.bincount(a.labels.codes) for name, a in question.attributes.items()}
    level = LEVEL / max(sum(_count_comparisons(size) for size in sizes.values()), 1)
    for name, attribute in question.attributes.items():
        codes = attribute.labels.codes
        for i, totals in enumerate(zip(*left.compare(codes, len(attribute.who)), strict=True)):
            finding = Finding("group", attribute.who[i], attribute=name, members=codes == i)
            finding.people = int(sizes[name][i])
            yield _compare_with_complement(finding, finding.people, totals, left, level, question)


def _count_comparisons(sizes: Any) -> int:
    """Count the groups that are large enough to test; two that mirror each other are one test."""
    return 1 if len(sizes) == 2 else int((sizes >= MIN_COUNT).sum())


def _check_subgroups(question: Question, left: Residuals) -> Iterator[Finding]:
    cohort = question.cohort
    units = np.arange(len(cohort)) if cohort.units is None else pd.factorize(cohort.units)[0]
    first = (np.random.default_rng(question.seed).permutation(len(cohort)) % 2 == 0)[units]
    features = cohort.X.drop(columns=list(cohort.groups), errors="ignore")
    splits = Splits(features, cohort.groups)
    for half in (first, ~first):
        if half.all() or not (rule := splits.worst(left, half)):
            yield Finding(
                "subgroup", "nobody found", note="there are too few people or events to search"
            )
            continue
        who = splits.spell(rule)
        people = splits.people(rule)
        held_out = left.take(~half)
        inside = people[~half]
        totals = np.array(held_out.compare(inside))[:, 1]
        finding = Finding("subgroup", who, people=int(people.sum()), members=people)
        _compare_with_complement(finding, inside.sum(), totals, held_out, LEVEL / 2, question)
        if not finding.note:  # only the test is on one half; the people described are all of them
            observed, excess, _ = np.array(left.compare(people))[:, 1] / finding.people
            finding.observed = observed
            finding.expected = observed - excess
        yield finding


def _compare_with_complement(
    finding: Finding, people: int, totals: Any, left: Residuals, level: float, question: Question
) -> Finding:
    """Test some people's ``totals`` from ``left.compare``."""
    observed, excess, variance = totals
    expected = observed - excess
    variance = variance * _compute_design_effect(question)
    others = left.observed.sum() - expected
    if min(people, len(left.observed) - people) < MIN_COUNT:
        finding.note = TOO_FEW
    elif min(expected, others, variance) < 1e-6:
        finding.note = "nobody else has their scores, or no event is expected"
    else:
        # The excess is skewed as the smaller side's count is, so the interval is taken there.
        side = min(expected, others, variance)
        sign = 1 if expected <= others else -1
        ends = sign * (
            _compute_poisson_interval(side + sign * excess, variance / side, level) - side
        )
        # Pseudo-values are not quite counts, so it is never narrower than the normal one.
        ends = np.append(ends, excess + ndtri([level / 2, 1 - level / 2]) * variance**0.5)
        low, high = np.maximum(1 + np.array([ends.min(), ends.max()]) / expected, 0)
        finding.observed = observed / people
        finding.expected = expected / people
        finding.judge(max(observed / expected, 0), low, high, excess / variance**0.5, null=1)
    return finding


def _compute_poisson_interval(count: float, dispersion: float, level: float) -> Floats:
    """Return the exact Poisson interval of a count whose variance is ``dispersion`` times it."""
    events = max(count / dispersion, 1e-9)
    return dispersion * gammaincinv([events, events + 1], [level / 2, 1 - level / 2])


def _mark_redundant_alarms(findings: list[Finding], left: Residuals, overlap: float) -> None:
    """Take the strongest alarm, allow for it, and see which others still stand.

    A fault in one group also shifts the groups that overlap it, and those compared with it.
    """

    def chi_square(finding: Finding) -> tuple[float, bool, float]:
        _, excess, variance = np.array(left.compare(finding.members))[:, 1]
        cost = INTERSECTION_COST * finding.attribute.count(" × ")
        if finding.check == "subgroup":
            cost = RULE_COST
        # Of two groups that mirror each other, a clear minority is named, or else the under-rated.
        minority = bool(finding.members.mean() < 0.4)
        return round(excess**2 / max(variance * overlap, 1e-9) - cost, 6), minority, excess

    alarms = [finding for finding in findings if finding.alarm]
    critical = ndtri(LEVEL / (2 * max(len(findings), 1))) ** 2
    for finding in alarms:
        finding.echo = True
    while alarms:
        best = max(alarms, key=chi_square)
        best.echo = False
        left = left.allowing_for(best.members)
        alarms = [each for each in alarms if each.echo and chi_square(each)[0] > critical]


def _check_error_rates(question: Question) -> list[Finding]:
    """Compare each group's selection, false positive and false negative rates with a reference."""
    outcomes = classify_outcomes(question.cohort.y, question.horizon, question.competing)
    findings = []
    tests = []
    for name, attribute in question.attributes.items():
        labels = attribute.labels
        who = attribute.who
        base = attribute.reference
        cells = estimate_confusion(outcomes, question.flagged, labels)
        for measure, (rate, among, size) in cells.compute_error_rates().items():
            for i in range(len(who)):
                if i == base:
                    continue
                finding = Finding("errors", who[i], measure=measure, attribute=name)
                finding.versus = who[base]
                finding.people = int(cells.count[i].sum())
                finding.observed = rate[i]
                finding.expected = rate[base]
                findings.append(finding)
                if not question.flagged.any():
                    finding.note = "nobody is flagged"
                elif np.isnan(among[i] + among[base]):
                    finding.note = "follow-up ends before the horizon for some of them"
                elif round(min(among[i], among[base])) < MIN_COUNT:
                    finding.note = f"a rate would rest on under {MIN_COUNT} people"
                else:
                    tests.append(
                        (
                            finding,
                            rate[[i, base]],
                            size[[i, base]] / _compute_design_effect(question),
                        )
                    )
    for finding, rate, size in tests:
        # Clopper and Pearson's interval for each rate, joined as Newcombe does.
        tail = LEVEL / len(tests) / 2
        hits = rate * size
        misses = (1 - rate) * size
        down = rate - np.nan_to_num(betaincinv(hits, misses + 1, tail))
        up = np.nan_to_num(betaincinv(hits + 1, misses, 1 - tail), nan=1) - rate
        gap = rate[0] - rate[1]
        below = np.hypot(down[0], up[1])
        above = np.hypot(up[0], down[1])
        z = gap * -ndtri(tail) / (below if gap > 0 else above) if gap else 0.0
        finding.judge(gap, gap - below, gap + above, z, null=0)
    return findings
