"""Means and paired differences over folds, with 95% intervals.

Folds share training data, so their scores are correlated. Nadeau and Bengio (2003) allow for that:
the variance of the mean of n scores is ``1/n + 1/(folds - 1)`` times their variance, not ``1/n``.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from fairrepro.utils.checks import check_choice
from fairrepro.validation.comparability import (
    SIMILARITY_METRICS,
    check_same_similarity,
    check_same_split,
)

TOLERANCE = 1e-9  # equal scores, summed in another order, differ by less than this


class Interval(NamedTuple):
    """A mean and its 95% interval.

    Parameters
    ----------
    mean, low, high : float
        The estimate and the interval's bounds, which are also attributes.
    """

    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 if the interval is wholly above zero, -1 if it is wholly below, and otherwise 0."""
        return int(self.low > TOLERANCE) - int(self.high < -TOLERANCE)


def compute_standard_error(values: Any, folds: int) -> float:
    """Return the corrected standard error of the mean of per-fold ``values``."""
    return float(values.std(ddof=1) * np.sqrt(1 / len(values) + 1 / (folds - 1)))


def fold_interval(values: ArrayLike, folds: int) -> Interval:
    """Return the mean of per-fold values, with a t interval that allows for overlapping folds.

    Parameters
    ----------
    values : array
        One for each fold of each repeat.
    folds : int
        The number of folds in one repeat.
    """
    values = np.asarray(values, dtype=float)
    mean = float(values.mean())
    margin = float(stdtrit(len(values) - 1, 0.975)) * compute_standard_error(values, folds)
    return Interval(mean, mean - margin, mean + margin)


def summarise(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return ``mean``, ``low`` and ``high`` of a metric for each model.

    Parameters
    ----------
    results : DataFrame
        From :func:`~fairrepro.cross_validate`, for one cohort.
    metric : str
        One of its columns, such as ``"fndcg"``.
    """
    intervals = {
        model: fold_interval(by_fold(rows, metric)[model], rows["fold"].nunique())
        for model, rows in results.groupby("model", sort=False)
    }
    return pd.DataFrame(
        intervals.values(), index=pd.Index(list(intervals), name="model", tupleize_cols=False)
    )


def paired_difference(results: pd.DataFrame, model: Any, baseline: Any, metric: str) -> Interval:
    """Return ``model`` minus ``baseline`` on shared folds, with a 95% interval.

    The interval is Nadeau and Bengio's, which allows for overlapping training sets.

    Parameters
    ----------
    results : DataFrame
        From :func:`cross_validate`, for one cohort.
    model, baseline : str
        Names in its ``model`` column.
    metric : str
        One of its columns, such as ``"fndcg"``.

    Raises
    ------
    ValueError
        If the two models were scored on different splits or, for FNDCG, chance and the neighbour
        gap, with a different k, similarity or features.
    """
    names = list(results["model"].unique())
    check_choice(model, "model", names)
    check_choice(baseline, "baseline", names)
    pair = results[results["model"].isin([model, baseline])]
    table = by_fold(pair, metric)
    if len(pair) != table.size:
        raise ValueError(
            f"{model!r} and {baseline!r} were scored on different splits; cross-validate both "
            "with the same folds and repeats."
        )
    return fold_interval(table[model] - table[baseline], pair["fold"].nunique())


def by_fold(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return a metric with a row a fold and a column a model, in their first order.

    It refuses the rows that :func:`~fairrepro.paired_difference` does.

    Parameters
    ----------
    results, metric
        As for :func:`summarise`.
    """
    check_choice(metric, "metric", list(results))
    if results.duplicated(["model", "repeat", "fold"]).any():
        raise ValueError("results repeats a model and fold; pass the rows of one cohort.")
    check_same_split(results)
    if metric in SIMILARITY_METRICS:
        check_same_similarity(results)
    table = results.pivot(index=["repeat", "fold"], columns="model", values=metric)
    return table[list(results["model"].unique())]


def means(results: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of every numeric column for each model.

    Parameters
    ----------
    results : DataFrame
        From :func:`~fairrepro.cross_validate`, for one cohort.
    """
    return results.groupby("model", sort=False).mean(numeric_only=True)
