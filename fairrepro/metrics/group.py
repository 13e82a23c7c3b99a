"""Group fairness of a decision whose outcomes are all observed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairrepro.metrics.confusion import Confusion
from fairrepro.metrics.group_labels import label_groups
from fairrepro.utils.array_types import Bools
from fairrepro.utils.checks import (
    check_binary,
    check_lengths,
    check_number,
    check_row_order,
    check_vector,
)

# Smaller groups appear in every table, but by default do not set a gap.
MIN_COUNT = 30


def flag_highest(score: ArrayLike, rate: float) -> Bools:
    """Flag the people with the highest scores.

    Parameters
    ----------
    score : array of shape (n,)
        Higher means riskier.
    rate : float
        The share to flag, from 0 to 1. Equal scores get equal flags, so it is met as nearly as
        ties allow.
    """
    score = check_vector(score, "score")
    if check_number(rate, "rate") > 1:
        raise ValueError(f"rate must be a share between 0 and 1, not {rate!r}.")
    values, counts = np.unique(score, return_counts=True)
    thresholds = np.append(values, np.inf)
    flagged_counts = len(score) - np.cumulative_sum(counts, include_initial=True)
    return score >= thresholds[np.abs(flagged_counts - rate * len(score)).argmin()]


def group_rates(
    outcome: ArrayLike,
    decision: ArrayLike,
    *,
    sensitive_features: Any,
    draws: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Return each group's counts and error rates.

    Parameters
    ----------
    outcome, decision : arrays of shape (n,), true/false or 0/1
        Whether the event happened, and whether the person was flagged as high risk.
    sensitive_features : array of shape (n,), or DataFrame
        Group labels. Several columns give their intersections; a missing label is a group.
    draws : int
        Bootstrap draws, 0 or at least 100. They add 95% intervals: ``fpr_low``, ``fpr_high``, ...
    seed : int
        Seeds the bootstrap.

    Returns
    -------
    DataFrame with a row a group
        The counts ``count``, ``flagged``, ``positives`` and ``negatives``, then ``base_rate``,
        ``selection_rate``, ``accuracy``, ``fpr``, ``fnr``, ``tpr`` and ``ppv``. A rate with
        nobody in its denominator is NaN.
    """
    return _count_confusion(outcome, decision, sensitive_features).tabulate_rates(draws, seed)


def group_gaps(
    outcome: ArrayLike,
    decision: ArrayLike,
    *,
    sensitive_features: Any,
    min_count: int = MIN_COUNT,
    draws: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Return how far a decision is from each definition of group fairness.

    Parameters
    ----------
    outcome, decision, sensitive_features, draws, seed
        As for :func:`group_rates`.
    min_count : int
        Smaller groups, and those whose rate is undefined, are left out and counted.

    Returns
    -------
    DataFrame with a row a definition
        ``gap`` is the highest rate minus the lowest, and ``ratio`` the lowest over the highest;
        equalised odds takes the worse of FPR and TPR. Both have 95% bootstrap intervals
        (``_low``, ``_high``) that allow for picking the extremes, and are NaN unless two groups
        can be compared. ``rate``, ``highest`` and ``lowest`` say what sets the gap;
        ``compared`` and ``left_out`` count groups, and ``count`` the people compared.
    """
    confusion = _count_confusion(outcome, decision, sensitive_features)
    return confusion.tabulate_gaps(min_count, draws, seed)


def _count_confusion(outcome: ArrayLike, decision: ArrayLike, sensitive_features: Any) -> Confusion:
    check_row_order(outcome=outcome, decision=decision, sensitive_features=sensitive_features)
    outcome = check_binary(outcome, "outcome")
    decision = check_binary(decision, "decision")
    labels = label_groups(sensitive_features)
    check_lengths(outcome=outcome, decision=decision, sensitive_features=labels)
    cell = 4 * labels.codes.astype(int) + 2 * decision + outcome
    cells = np.bincount(cell, minlength=4 * len(labels.categories)).reshape(-1, 2, 2)
    count = cells.sum(axis=2)
    return Confusion(labels.categories, count, cells[..., 1], count)
