import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator

from fairrepro.data import kkbox
from fairrepro.data.datasets import load
from fairrepro.data.encoding import Encoder


@pytest.fixture(scope="module", params=[0, 1])
def cohort(request):
    return load("kkbox-simulated", size=200_000, seed=request.param)


def test_calibration_targets(cohort):
    event = cohort.y["event"]
    time = cohort.y["time"]
    assert 1 - event.mean() == pytest.approx(0.347, abs=0.003)
    np.testing.assert_array_equal(np.unique(time), np.arange(1, 760))
    days, survival = kaplan_meier_estimator(event, time)
    actual = survival[np.searchsorted(days, [7, 29, 30, 365, 759])]
    np.testing.assert_allclose(actual, [0.858, 0.771, 0.654, 0.417, 0.224], atol=0.003)


def test_cox_c_index_target(cohort):
    X = Encoder(cohort.X).transform(cohort.X[:10_000])
    y = cohort.y[:10_000]
    model = CoxPHSurvivalAnalysis(alpha=1).fit(X[:5_000], y[:5_000])
    assert model.score(X[5_000:], y[5_000:]) == pytest.approx(0.8, abs=0.015)


def test_repeat_customers(cohort):
    customers = cohort.X.groupby(cohort.units)
    assert customers.ngroups < 0.9 * len(cohort)
    assert (customers[["gender", "city", "registered_via"]].nunique() == 1).all(axis=None)
    np.testing.assert_array_equal(customers.cumcount(), cohort.X["n_prev_churns"])


@given(size=st.integers(1, 300), seed=st.integers(0, 2**32))
def test_any_size_and_seed(size, seed):
    cohort = load("kkbox-simulated", size=size, seed=seed)
    assert cohort.X.shape == (size, 16)
    assert list(cohort.X) == kkbox.NUMERIC + kkbox.BOOLEAN + kkbox.CATEGORICAL
    assert np.isfinite(Encoder(cohort.X).transform(cohort.X)).all()
    assert 1 <= cohort.y["time"].min() <= cohort.y["time"].max() <= 759
    assert cohort.checksum() == load("kkbox-simulated", size=size, seed=seed).checksum()
