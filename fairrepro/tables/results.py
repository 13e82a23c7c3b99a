"""Formatted cells from the per-fold rows of ``cross_validate``."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from fairrepro.data.datasets import title
from fairrepro.tables.format import HEADINGS, headings, plus_minus
from fairrepro.validation.comparability import SIMILARITY_METRICS, check_same_similarity, get_k
from fairrepro.validation.compare import Interval, paired_difference, summarise


def by_dataset(
    rows: pd.DataFrame, cells: Callable[[pd.DataFrame], pd.DataFrame], level: str = "Model"
) -> pd.DataFrame:
    """Return ``cells`` of each dataset's rows, one below another under the dataset's title.

    Parameters
    ----------
    rows : DataFrame
        From ``cross_validate``, with a ``dataset`` column.
    cells : function
        Returns a formatted DataFrame from one dataset's rows.
    level : str
        The heading of that DataFrame's index.
    """
    blocks = {title(name): cells(group) for name, group in rows.groupby("dataset", sort=False)}
    return pd.concat(blocks, names=["Dataset", level]).fillna("")


def scores(rows: pd.DataFrame, metrics: Sequence[str], k: int | None = None) -> pd.DataFrame:
    """Return ``61.2 ± 3.4`` for each model and metric: the mean, and half its 95% interval.

    Parameters
    ----------
    rows : DataFrame
        From ``cross_validate``, for one cohort.
    metrics : sequence of str
        The columns to summarise.
    k : int, optional
        The list length in FNDCG's heading, which is needed only for rows that do not record it.
    """
    if set(metrics) & set(SIMILARITY_METRICS):
        check_same_similarity(rows)
    cells = {
        metric: summarise(rows, metric).apply(lambda row: plus_minus(Interval(*row)), axis=1)
        for metric in metrics
    }
    return pd.DataFrame(cells).rename(columns=get_headings(rows, metrics, k))


def differences(
    rows: pd.DataFrame,
    pairs: Mapping[str, tuple[str, str]],
    metrics: Sequence[str],
    k: int | None = None,
) -> pd.DataFrame:
    """Return a row of paired differences for each labelled (model, baseline).

    Parameters
    ----------
    rows, metrics, k
        As for :func:`scores`.
    pairs : mapping of label to (model, baseline)
        Names in the ``model`` column. Each difference is the model minus the baseline.
    """
    cells = {
        metric: {
            label: plus_minus(paired_difference(rows, *pair, metric), signed=True)
            for label, pair in pairs.items()
        }
        for metric in metrics
    }
    compared = rows[rows["model"].isin([name for pair in pairs.values() for name in pair])]
    return pd.DataFrame(cells).rename(columns=get_headings(compared, metrics, k))


def get_headings(rows: pd.DataFrame, metrics: Sequence[str], k: int | None) -> dict[str, str]:
    """Return the headings of ``metrics``, with the k of ``rows`` if FNDCG is among them."""
    return headings(get_k(rows, k)) if "fndcg" in metrics else HEADINGS
