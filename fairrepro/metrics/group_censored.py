"""Group fairness under censoring: rates at a horizon, concordance, Brier score and calibration.

An event at or before the horizon is positive, and someone followed to the horizon without one is
negative. Kaplan-Meier accounts for those censored earlier, within each set of people that is
summarised, so censoring may differ between groups but must be uninformative inside a set. People
with a ``competing`` event are negative, and the estimate is then Aalen and Johansen's.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from fairrepro.metrics.concordance import count_pairs, rank_outcomes
from fairrepro.metrics.confusion import Confusion, divide_or_nan
from fairrepro.metrics.group import MIN_COUNT
from fairrepro.metrics.group_labels import label_groups, split_by_code
from fairrepro.metrics.incidence import estimate_incidence
from fairrepro.utils.array_types import Bools, Floats, Outcomes
from fairrepro.utils.checks import (
    check_binary,
    check_competing,
    check_count,
    check_horizon,
    check_lengths,
    check_outcomes,
    check_probabilities,
    check_row_order,
    check_vector,
)


class HorizonOutcomes(NamedTuple):
    """Each person's follow-up time, and their status at a horizon."""

    time: Floats
    is_positive: Bools  # had the event by the horizon
    is_competing: Bools  # had a competing event by the horizon
    is_censored: Bools  # had neither, and was not followed to the horizon


class _RiskEstimate(NamedTuple):
    risk: float  # NaN if follow-up ends before the horizon
    effective_size: float  # the uncensored people who would give Greenwood's variance
    weights: Floats  # each person's probability mass; 0 if censored before the horizon


def classify_outcomes(
    y: Outcomes, horizon: float, competing: ArrayLike | None = None
) -> HorizonOutcomes:
    """Check the arguments, and return each person's status at ``horizon``."""
    event, time = check_outcomes(y, require_event=False)
    horizon = check_horizon(horizon, time)
    competing = check_competing(competing, event)
    is_censored = ~(event | competing) & (time < horizon)
    return HorizonOutcomes(
        time, event & (time <= horizon), competing & (time <= horizon), is_censored
    )


def _estimate_risk(outcomes: HorizonOutcomes, people: Any) -> _RiskEstimate:
    """Estimate the risk by the horizon among ``people``, an index into ``outcomes``."""
    time, is_positive, is_competing, is_censored = (array[people] for array in outcomes)
    table = estimate_incidence(is_positive, is_competing, time)
    has_event = is_positive | is_competing
    is_survivor = ~has_event & ~is_censored
    if table.survival[-1] > 0 and not is_survivor.any():
        return _RiskEstimate(np.nan, 0.0, time * np.nan)
    weights = is_survivor * table.survival[-1] / max(is_survivor.sum(), 1)
    weights[has_event] = table.weight[np.searchsorted(table.times, time[has_event])]
    if not is_positive.any() or not (is_survivor | is_competing).any():
        return _RiskEstimate(float(is_positive.any()), (~is_censored).sum(), weights)
    risk = table.risk[-1]
    return _RiskEstimate(risk, risk * (1 - risk) / table.variance, weights)


def _compute_jeffreys_interval(name: str, share: Any, size: Any) -> dict[str, float]:
    """Return a ``share`` of ``size`` trials and its 95% interval, as columns named ``name``."""
    low, high = betaincinv(share * size + 0.5, (1 - share) * size + 0.5, [0.025, 0.975])
    return {
        name: share,
        f"{name}_low": np.minimum(low, share),
        f"{name}_high": np.maximum(high, share),
    }


def event_probability(y: Outcomes, horizon: float, *, competing: ArrayLike | None = None) -> float:
    """Return the probability of the event by a horizon, which is the default selection rate.

    Parameters
    ----------
    y, horizon, competing
        As for :func:`horizon_rates`.
    """
    _, time = check_outcomes(y)
    risk = _estimate_risk(classify_outcomes(y, horizon, competing), slice(None)).risk
    if np.isnan(risk):
        raise ValueError(f"horizon {horizon:g} is past the last follow-up, {time.max():g}.")
    return float(risk)


def estimate_confusion(
    outcomes: HorizonOutcomes, decision: ArrayLike, labels: pd.Categorical
) -> Confusion:
    """Estimate the confusion matrix at the horizon, for each group in ``labels``."""
    decision = check_binary(decision, "decision")
    check_lengths(y=outcomes.time, decision=decision, sensitive_features=labels)
    cells = split_by_code(2 * labels.codes.astype(int) + decision, 2 * len(labels.categories))
    count = np.reshape(list(map(len, cells)), (-1, 2))
    estimates = [_estimate_risk(outcomes, people)[:2] for people in cells]
    risk, effective_size = np.transpose(estimates).reshape(2, -1, 2)
    return Confusion(labels.categories, count, np.where(count, count * risk, 0.0), effective_size)


def horizon_rates(
    y: Outcomes,
    decision: ArrayLike,
    horizon: float,
    *,
    sensitive_features: Any,
    competing: ArrayLike | None = None,
    draws: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Return :func:`group_rates` for the outcome "the event happens by ``horizon``".

    Kaplan-Meier within each group × decision cell estimates the cell's events, so ``positives``
    and ``negatives`` are estimates; ``censored`` counts those lost before the horizon. A rate is
    NaN if it needs a cell whose follow-up ends earlier. The bootstrap draws each cell's risk as
    if from the number of uncensored people that gives Greenwood's variance.

    Parameters
    ----------
    y : structured array of shape (n,)
        Event indicator, then time.
    horizon : float
        The time by which the event counts, in the unit of ``y``.
    competing : array of shape (n,), optional
        Marks the people, censored in ``y``, who had an event that rules this one out.
    decision, sensitive_features, draws, seed
        As for :func:`group_rates`.
    """
    check_row_order(decision=decision, sensitive_features=sensitive_features, competing=competing)
    labels = label_groups(sensitive_features)
    outcomes = classify_outcomes(y, horizon, competing)
    table = estimate_confusion(outcomes, decision, labels).tabulate_rates(draws, seed)
    table.insert(1, "censored", np.bincount(labels.codes, outcomes.is_censored).astype(int))
    return table


def horizon_gaps(
    y: Outcomes,
    decision: ArrayLike,
    horizon: float,
    *,
    sensitive_features: Any,
    competing: ArrayLike | None = None,
    min_count: int = MIN_COUNT,
    draws: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Return :func:`group_gaps` for the rates of :func:`horizon_rates`.

    Parameters
    ----------
    y, horizon, competing
        As for :func:`horizon_rates`.
    decision, sensitive_features, min_count, draws, seed
        As for :func:`group_gaps`.
    """
    check_row_order(decision=decision, sensitive_features=sensitive_features, competing=competing)
    outcomes = classify_outcomes(y, horizon, competing)
    confusion = estimate_confusion(outcomes, decision, label_groups(sensitive_features))
    return confusion.tabulate_gaps(min_count, draws, seed)


def group_concordance(
    y: Outcomes, log_hazard: ArrayLike, *, sensitive_features: Any
) -> pd.DataFrame:
    """Return how well each group is ranked.

    Parameters
    ----------
    y, log_hazard
        As for :func:`concordance_index`.
    sensitive_features
        As for :func:`group_rates`.

    Returns
    -------
    DataFrame with a row a group
        ``count`` and ``events``; ``concordance``, the pair-weighted mean of the members'
        concordance with partners from any group; and ``c_index``, within the group alone, with
        a 95% interval (``c_index_low``, ``c_index_high``). NaN where no pair is comparable.
    """
    check_row_order(log_hazard=log_hazard, sensitive_features=sensitive_features)
    event, time = check_outcomes(y, require_event=False)
    score = check_vector(log_hazard, "log_hazard")
    labels = label_groups(sensitive_features)
    check_lengths(y=y, log_hazard=score, sensitive_features=labels)
    concordant, comparable = count_pairs(rank_outcomes(event, time), event, score, score.argsort())
    rows = [
        {
            "count": len(people),
            "events": event[people].sum(),
            "concordance": divide_or_nan(concordant[people].sum(), comparable[people].sum()),
            **_estimate_c_index(event[people], time[people], score[people]),
        }
        for people in split_by_code(labels.codes)
    ]
    return pd.DataFrame(rows, labels.categories.rename("group"))


def _estimate_c_index(event: Bools, time: Floats, score: Floats) -> dict[str, float]:
    """Return C with Jeffreys' interval, at the sample size that its jackknife variance implies."""
    concordant, comparable = count_pairs(rank_outcomes(event, time), event, score, score.argsort())
    total = comparable.sum()
    c_index = divide_or_nan(concordant.sum(), total)
    variance = (divide_or_nan(2 * (concordant - c_index * comparable), total) ** 2).sum()
    # With few events the jackknife understates the variance, so the size is at most that of a
    # random score: three trials an event.
    size = np.fmin(
        divide_or_nan(c_index * (1 - c_index), variance), min(3 * event.sum(), total / 2)
    )
    return _compute_jeffreys_interval("c_index", c_index, size)


def concordance_imparity(
    y: Outcomes, log_hazard: ArrayLike, *, sensitive_features: Any, min_count: int = MIN_COUNT
) -> float:
    """Return the largest gap between groups' concordance (Zhang and Weiss, AAAI 2022).

    Partners come from any group, so this is not a gap between within-group C-indices.

    Parameters
    ----------
    y, log_hazard, sensitive_features
        As for :func:`group_concordance`.
    min_count : int
        The result is NaN unless two groups have this many people and a comparable pair.
    """
    table = group_concordance(y, log_hazard, sensitive_features=sensitive_features)
    values = table["concordance"][table["count"] >= check_count(min_count, "min_count")].dropna()
    return float(np.ptp(values)) if len(values) > 1 else np.nan


def group_calibration(
    y: Outcomes,
    risk: ArrayLike,
    horizon: float,
    *,
    sensitive_features: Any,
    competing: ArrayLike | None = None,
    bins: int = 1,
) -> pd.DataFrame:
    """Compare predicted probabilities of the event by a horizon with those observed, by group.

    Parameters
    ----------
    y, horizon, sensitive_features, competing
        As for :func:`horizon_rates`.
    risk : array of shape (n,)
        Each person's predicted probability.
    bins : int
        Above 1, each group has a row for each quantile ``bin`` of its risks. Equal risks share one.

    Returns
    -------
    DataFrame with a row a group
        ``count``; ``predicted``, the mean of ``risk``; ``observed`` with a 95% interval
        (``observed_low``, ``observed_high``); and ``brier``, the Brier score at the horizon,
        weighted for the group's own censoring.
    """
    check_row_order(risk=risk, sensitive_features=sensitive_features, competing=competing)
    risk = check_probabilities(check_vector(risk, "risk"), "risk")
    outcomes = classify_outcomes(y, horizon, competing)
    labels = label_groups(sensitive_features)
    check_lengths(y=y, risk=risk, sensitive_features=labels)
    levels = np.linspace(0, 1, check_count(bins, "bins") + 1)[1:-1]
    squared_error = (outcomes.is_positive - risk) ** 2
    rows = []
    for group, members in zip(labels.categories, split_by_code(labels.codes), strict=True):
        bin_index = np.searchsorted(np.quantile(risk[members], levels), risk[members])
        for index in np.unique(bin_index):
            people = members[bin_index == index]
            observed, effective_size, weights = _estimate_risk(outcomes, people)
            rows.append(
                {
                    "group": group,
                    "bin": index + 1,
                    "count": len(people),
                    "predicted": risk[people].mean(),
                    **_compute_jeffreys_interval("observed", observed, effective_size),
                    "brier": weights @ squared_error[people],
                }
            )
    table = pd.DataFrame(rows).set_index(["group", "bin"])
    return table if bins > 1 else table.droplevel("bin")
