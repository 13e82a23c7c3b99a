"""Group measures of survival models, from their held-out predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairrepro.data.cohort import Cohort
from fairrepro.metrics import event_probability, flag_highest, group_concordance, horizon_rates
from fairrepro.metrics.group_labels import label_groups
from fairrepro.validation.comparability import compute_split_checksum
from fairrepro.validation.compare import Interval, by_fold, fold_interval
from fairrepro.validation.fitting import Fold

GAPS = {
    "selection_rate_gap": "Selection rate",
    "fpr_gap": "FPR",
    "fnr_gap": "FNR",
    "ppv_gap": "PPV",
    "concordance_gap": "Concordance",
}


def decision_rule(
    cohort: Cohort, horizon: float | None = None, rate: float | None = None
) -> tuple[float, float]:
    """Return a horizon and a selection rate, with defaults for those not given.

    Parameters
    ----------
    cohort : Cohort
        Its outcomes give the defaults.
    horizon : float, optional
        By default, the time by which three quarters of the observed events have happened.
    rate : float, optional
        The share of people flagged. By default, the probability of the event by ``horizon``.
    """
    if horizon is None:
        horizon = float(np.quantile(cohort.y["time"][cohort.y["event"]], 0.75, method="lower"))
    probability = event_probability(cohort.y, horizon)
    return horizon, probability if rate is None else rate


def out_of_fold(folds: Sequence[Fold], name: str, horizon: float, rate: float) -> pd.DataFrame:
    """Return a model's predictions from the first repeat, a row a person in the cohort's order.

    Folds' log-hazards have different offsets, so ``percentile`` and ``flagged`` are within a fold.

    Parameters
    ----------
    folds : list of Fold
        From :func:`held_out`.
    name : str
        The model's name.
    horizon : float
        ``risk`` is the probability of the event by this time, or NaN for a model without curves.
    rate : float
        The share of each fold that is ``flagged``.
    """
    tables = []
    for fold in folds:
        if fold.repeat == folds[0].repeat:
            score = fold.predictions[name].log_hazard
            curves = fold.predictions[name].curves
            columns = {
                "percentile": (rankdata(score) - 0.5) / len(score),
                "risk": np.nan if curves is None else 1 - curves([horizon])[:, 0],
                "flagged": flag_highest(score, rate),
            }
            tables.append(pd.DataFrame(columns, fold.test))
    return pd.concat(tables).sort_index()


def score_groups(
    cohort: Cohort, folds: Sequence[Fold], horizon: float | None = None, rate: float | None = None
) -> pd.DataFrame:
    """Compare each attribute's two largest groups, with every model flagging the same share.

    Parameters
    ----------
    cohort : Cohort
        Its ``groups`` are the attributes.
    folds : list of Fold
        From :func:`held_out`.
    horizon, rate
        As for :func:`decision_rule`.

    Returns
    -------
    DataFrame with a row for each attribute, fold and model
        The groups ``first`` and ``second`` with their counts, the share ``flagged``, the fold's
        ``split_checksum``, and the columns of ``GAPS``: first minus second, NaN where undefined.
        They keep their sign because a mean of absolute gaps would count each fold's noise as
        unfairness.
    """
    horizon, rate = decision_rule(cohort, horizon, rate)
    rows = []
    for attribute, column in cohort.groups.items():
        labels = label_groups(column)
        if len(labels.categories) < 2:
            continue
        first, second = labels.value_counts().nlargest(2).index
        for fold in folds:
            groups = labels[fold.test]
            for model, prediction in fold.predictions.items():
                flagged = flag_highest(prediction.log_hazard, rate)
                table = horizon_rates(fold.y, flagged, horizon, sensitive_features=groups)
                ranking = group_concordance(
                    fold.y, prediction.log_hazard, sensitive_features=groups
                )
                table = table.assign(concordance=ranking["concordance"]).reindex([first, second])
                gaps = (table.loc[first] - table.loc[second]).add_suffix("_gap")
                rows.append(
                    {
                        "attribute": attribute,
                        "model": model,
                        "repeat": fold.repeat,
                        "fold": fold.fold,
                        "first": first,
                        "second": second,
                        "first_count": (groups == first).sum(),
                        "second_count": (groups == second).sum(),
                        "flagged": flagged.mean(),
                        "split_checksum": compute_split_checksum(fold),
                        **gaps[list(GAPS)],
                    }
                )
    return pd.DataFrame(rows)


def gap_change(rows: pd.DataFrame, model: str, baseline: str, gap: str) -> Interval:
    """Return how much wider a model's mean gap is than a baseline's.

    Folds in which either gap is undefined are left out; with fewer than two left, it is NaN.

    Parameters
    ----------
    rows : DataFrame
        From :func:`score_groups`, for one attribute.
    model, baseline : str
        Names in its ``model`` column.
    gap : str
        A key of ``GAPS``, such as ``"fpr_gap"``.
    """
    table = by_fold(rows, gap)[[model, baseline]].dropna()
    if len(table) < 2:
        return Interval(np.nan, np.nan, np.nan)
    table *= np.where(table.mean() < 0, -1, 1)
    return fold_interval(table[model] - table[baseline], rows["fold"].nunique())
