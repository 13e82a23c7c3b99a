import numpy as np
import pytest
from numpy.testing import assert_allclose
from sksurv.metrics import cumulative_dynamic_auc, integrated_brier_score
from sksurv.util import Surv

import fairrepro
from fairrepro import metrics
from fairrepro.validation.splits import split_cohort


@pytest.mark.parametrize("name", ["rossi", "support"])
def test_brier_and_auc_match_sksurv(name):
    cohort = fairrepro.load(name)
    y = cohort.y
    splits = split_cohort(cohort, folds=2, repeats=2, seed=0)
    times = metrics.time_grid(y, [test for _, test in splits])
    y_truncated = Surv.from_arrays(
        y["event"] & (y["time"] <= times[-1]), np.minimum(y["time"], times[-1] + 0.5)
    )
    for train, test in splits:
        score = (cohort.X.age.to_numpy()[test] // 5).astype(float)
        survival = np.exp(-np.outer(score / score.mean(), times / times[-1]))
        assert_allclose(
            metrics.integrated_brier_score(y[train], y[test], survival, times),
            integrated_brier_score(y_truncated[train], y_truncated[test], survival, times),
        )
        assert_allclose(
            metrics.time_dependent_auc(y[train], y[test], score, times),
            cumulative_dynamic_auc(y_truncated[train], y_truncated[test], score, times)[1],
        )


def test_time_grid_fits_all_rossi_splits():
    rossi = fairrepro.load("rossi")
    splits = split_cohort(rossi, folds=5, repeats=30, seed=1)
    times = metrics.time_grid(rossi.y, [test for _, test in splits])
    for train, test in splits:
        auc = metrics.time_dependent_auc(rossi.y[train], rossi.y[test], np.zeros(len(test)), times)
        assert auc == pytest.approx(0.5)
