import itertools

import numpy as np
import pandas as pd

from fairrepro import Cohort
from fairrepro.utils.checks import make_outcomes
from fairrepro.validation import Prediction, gap_change, held_out, out_of_fold, score_groups


def test_gaps_of_group_only_score():
    rng = np.random.default_rng(0)
    is_majority = np.arange(600) % 3 > 0
    log_hazard = rng.normal(size=600)
    y = make_outcomes(np.ones(600), rng.exponential(np.exp(-log_hazard)))
    groups = pd.DataFrame({"g": np.where(is_majority, "many", None), "constant": 1})
    cohort = Cohort(pd.DataFrame({"x": log_hazard}), y, groups)
    folds = held_out(cohort, {}, repeats=2, progress=False)
    for fold in folds:
        fold.predictions["true"] = Prediction(log_hazard[fold.test] + 100 * fold.fold)
        fold.predictions["biased"] = Prediction(1.0 * is_majority[fold.test])
    rows = score_groups(cohort, folds, rate=0.6)
    biased = rows[rows["model"] == "biased"]
    assert biased[["attribute", "first", "second"]].eq(["g", "many", "(missing)"]).all(axis=None)
    assert biased[["selection_rate_gap", "fpr_gap", "fnr_gap"]].eq([1, 1, -1]).all(axis=None)
    assert gap_change(rows, "biased", "true", "fnr_gap").low > 0.7
    assert np.isnan(gap_change(rows, "biased", "true", "ppv_gap").mean)
    predictions = out_of_fold(folds, "true", 1.0, 0.25)
    assert predictions["flagged"].mean() == 0.25
    assert np.corrcoef(predictions["percentile"], log_hazard)[0, 1] > 0.95


def test_gap_change_ignores_sign():
    rows = pd.DataFrame(
        {"model": model, "repeat": 0, "fold": fold, "gap": sign * (0.1 + fold / 100)}
        for (model, sign), fold in itertools.product([("a", 1), ("b", -1)], range(5))
    )
    assert gap_change(rows, "a", "b", "gap") == (0, 0, 0)
