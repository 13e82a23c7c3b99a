"""How much of each model's highest-risk quartile a seed changes: ``python -m benchmarks.seeds``.

Models are fitted to the same people under each seed, and rank the same held-out fifth, on another
split than the book's. This measures results, not time.
"""

from collections.abc import Mapping
from itertools import permutations
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.base import clone

import fairrepro
from benchmarks import ROOT
from fairrepro import models
from fairrepro.data.datasets import DATASETS
from fairrepro.models import schedule
from fairrepro.validation.splits import split_cohort

MODEL_SEEDS = range(5)
SPLIT_SEED = 7
# The number of averaged steps is rounded up, so a tiny share selects only the last.
AVERAGED_SHARES = {"last step": 1e-12, "averaged": schedule.AVERAGED_SHARE}
ESTIMATORS = {
    "CoxPH": models.CoxPH(),
    "CoxPH (Adam)": models.CoxPH(solver="adam"),
    "LipschitzCox": models.LipschitzCox(),
    "FairIndvCox": models.FairIndvCox(),
    "DeepSurv": models.DeepSurv(),
    "FDCPH": models.FDCPH(),
    "CellCox": models.CellCox(),
    "RSF": models.RandomSurvivalForest(),
}


def compare_seeds(
    cohort: fairrepro.Cohort, estimators: Mapping[str, Any] = ESTIMATORS
) -> pd.DataFrame:
    """Return each model's turnover, with a column for each of ``AVERAGED_SHARES``."""
    columns = {}
    for label, share in AVERAGED_SHARES.items():
        with patch.object(schedule, "AVERAGED_SHARE", share):
            turnover = _compute_turnover(cohort, estimators)
        columns[f"{DATASETS[cohort.name].title}, {label}"] = turnover
    return pd.DataFrame(columns).rename_axis("Model")


def _compute_turnover(cohort: fairrepro.Cohort, estimators: Mapping[str, Any]) -> pd.Series:
    """Return the per cent of the top quartile that is replaced, averaged over pairs of seeds."""
    train, test = map(cohort.take, split_cohort(cohort, folds=5, repeats=1, seed=SPLIT_SEED)[0])
    quartile_masks = []
    for seed in MODEL_SEEDS:
        seeded = [clone(model).set_params(random_state=seed) for model in estimators.values()]
        fitted = models.fit_many(seeded, train.X, train.y)
        scores = np.array([model.predict(test.X) for model in fitted])
        quartile_masks.append(scores > np.quantile(scores, 0.75, axis=1, keepdims=True))
    shares = [
        (before & ~after).sum(axis=1) / before.sum(axis=1)
        for before, after in permutations(quartile_masks, 2)
    ]
    return pd.Series(100 * np.mean(shares, axis=0), index=list(estimators))


def main() -> None:
    tables = [compare_seeds(fairrepro.load(name)) for name in ("compas", "support")]
    table = pd.concat(tables, axis=1).round(1)
    table.to_csv(ROOT / "book" / "benchmarks" / "seeds.csv")
    print(table.to_string())


if __name__ == "__main__":
    main()
