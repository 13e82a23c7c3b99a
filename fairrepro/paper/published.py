"""The numbers that the paper prints, as fractions, under our names for datasets and models."""

import pandas as pd

from fairrepro.data.datasets import DATASETS
from fairrepro.models.names import COX, FAIR

DATASET_NAMES = ["rossi", "compas", "kkbox", "support"]
BASELINES = ["FDCPH", COX, "RSF", "DeepSurv"]
METRICS = ["fndcg", "c_index", "brier", "auc"]
K = 10  # the list length of every FNDCG in the tables

TABLE1 = pd.DataFrame(
    [[432, 318, 9], [10_325, 7_558, 14], [2_814_735, 975_834, 18], [8_873, 2_840, 14]],
    index=DATASET_NAMES,
    columns=["people", "censored", "features"],
)

TABLE2 = (
    pd.DataFrame(
        [
            [44.12, 55.81, 19.83, 76.18],
            [33.41, 64.24, 17.67, 77.12],
            [36.17, 65.56, 15.12, 79.32],
            [31.43, 66.67, 14.71, 78.18],
            [53.29, 63.78, 15.12, 78.25],
            [72.27, 63.54, 24.12, 65.16],
            [73.51, 69.24, 20.35, 65.15],
            [74.64, 72.61, 15.62, 71.76],
            [74.18, 75.12, 13.42, 71.83],
            [83.14, 68.73, 13.97, 71.87],
            [58.64, 70.44, 21.23, 69.73],
            [47.32, 80.02, 18.17, 72.95],
            [42.41, 82.32, 14.24, 78.18],
            [43.45, 83.01, 14.33, 80.71],
            [67.44, 83.27, 14.45, 80.95],
            [62.31, 67.88, 30.54, 76.34],
            [55.78, 74.11, 21.21, 80.02],
            [65.15, 75.18, 16.64, 81.01],
            [54.33, 75.65, 16.11, 80.68],
            [72.17, 74.31, 17.13, 79.51],
        ],
        index=pd.MultiIndex.from_product([DATASET_NAMES, [*BASELINES, FAIR]]),
        columns=METRICS,
    )
    / 100
)

# fairIndvCox- only; the table's other columns repeat Table 2.
TABLE3 = (
    pd.DataFrame(
        [[45.29, 64.42], [77.39, 60.14], [54.02, 82.71], [58.49, 69.28]],
        index=DATASET_NAMES,
        columns=["fndcg", "c_index"],
    )
    / 100
)

# Section 5.6: accuracy holds up to this k, and falls beyond it.
MODEST_K = {"rossi": 15, "compas": 20, "kkbox": 15, "support": 10}


def counterpart(name: str) -> str | None:
    """Return the paper's dataset that one of ours is, extends or stands in for, if any.

    Parameters
    ----------
    name : str
        A cohort's name, such as ``"compas-2y"``.
    """
    return DATASETS[name].paper_name if name in DATASETS else None


def find_best(table: pd.DataFrame, metric: str) -> str:
    """Return the label of the row with the best value of a metric: the lowest for Brier."""
    values = -table[metric] if metric == "brier" else table[metric]
    return str(values.fillna(-1).idxmax())


def relative_gains(table: pd.DataFrame, model: str = FAIR) -> pd.Series:
    """Return a model's gain over each metric's best baseline, as in Table 2's brackets.

    A gain is positive when it is for the better, for the Brier score too.

    Parameters
    ----------
    table : DataFrame
        A row a model, ``BASELINES`` among them, and a column for each of ``METRICS``.
    model : str
        The row whose gain is returned.
    """
    baselines = table.loc[BASELINES]
    gains = {m: table[m][model] / baselines[m][find_best(baselines, m)] - 1 for m in METRICS}
    return pd.Series(gains | {"brier": -gains["brier"]})
