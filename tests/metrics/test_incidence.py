"""Kaplan-Meier, and risks under competing events, against other libraries and direct counts."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from sksurv import datasets
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from statsmodels.duration.survfunc import CumIncidenceRight

from fairrepro import metrics
from fairrepro.metrics.incidence import estimate_incidence
from fairrepro.utils.checks import make_outcomes


def load_bmt():
    """Return ``(cause, time, group, horizon)``. Cause 0 is censoring, and cause 2 competes."""
    X, y = datasets.load_bmt()
    return y["status"], y["ftime"].astype(float), X["dis"].to_numpy(), 12


def load_flchain():
    """Return the same for deaths from circulatory disease, with all other deaths competing."""
    X, y = datasets.load_flchain()
    cause = np.where(X["chapter"] == "Circulatory", 1, 2) * y["death"]
    return cause, y["futime"].astype(float), X["sex"].to_numpy(), 3000


def test_kaplan_meier_matches_sksurv():
    _, y, _ = oracle.make_tied_cohort(4, 200)
    times, expected = kaplan_meier_estimator(y["event"], y["time"])
    assert_allclose(metrics.kaplan_meier(y, times), expected)


@pytest.mark.parametrize("load_dataset", [load_bmt, load_flchain])
def test_incidence_matches_sksurv(load_dataset):
    cause, time, group, horizon = load_dataset()
    y = make_outcomes(cause == 1, time)
    competing = cause == 2
    times, curves = cumulative_incidence_competing_risks(cause, time)
    incidence = metrics.cumulative_incidence(y, times, competing=competing)
    assert_allclose(incidence, curves[1], atol=1e-12)

    table = metrics.group_calibration(
        y, np.zeros(len(y)), horizon, sensitive_features=group, competing=competing
    )
    for label in np.unique(group):
        is_member = group == label
        times, curves = cumulative_incidence_competing_risks(cause[is_member], time[is_member])
        assert table.observed[str(label)] == pytest.approx(curves[1][times <= horizon][-1])


def test_standard_error_matches_statsmodels():
    cause, time, _, horizon = load_flchain()
    reference = CumIncidenceRight(time, cause)
    expected = reference.cinc_se[0][reference.times <= horizon][-1]
    incidence = estimate_incidence(
        (cause == 1) & (time <= horizon), (cause == 2) & (time <= horizon), time
    )
    assert incidence.variance**0.5 == pytest.approx(expected, rel=0.01)


def test_incidence_no_competing_events():
    cause, time, _, _ = load_flchain()
    times, survival = kaplan_meier_estimator(cause > 0, time)
    incidence = metrics.cumulative_incidence(make_outcomes(cause > 0, time), times)
    assert_allclose(incidence, 1 - survival, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_competing_event_counts_as_negative(seed):
    rng = np.random.default_rng(seed)
    event, decision, group = rng.random((3, 200)) < 0.5
    time = rng.integers(1, 10, 200)
    rates = metrics.horizon_rates(
        make_outcomes(event, time), decision, 5, sensitive_features=group, competing=~event
    )
    expected = metrics.group_rates(event & (time <= 5), decision, sensitive_features=group)
    assert_allclose(rates[expected.columns], expected)
    assert not rates.censored.any()


def test_competing_overlaps_event():
    with pytest.raises(ValueError, match="competing marks people who had the event"):
        metrics.cumulative_incidence(make_outcomes([1, 0], [1, 2]), [1], competing=[1, 0])
