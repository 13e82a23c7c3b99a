import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sksurv.metrics import brier_score, concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator

from fairrepro.metrics.group import group_gaps, group_rates
from fairrepro.metrics.group_censored import (
    concordance_imparity,
    event_probability,
    group_calibration,
    group_concordance,
    horizon_gaps,
    horizon_rates,
)
from fairrepro.utils.checks import make_outcomes

ROWS = st.lists(
    st.tuples(
        st.booleans(), st.integers(0, 5), st.integers(0, 3), st.sampled_from(["a", "b", None])
    ),
    min_size=1,
    max_size=30,
)


def make_cohort(seed, row_count=400):
    """Return ``(y, score, group)``, where ``score`` is the true log-hazard."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=row_count)
    event_time = rng.exponential(np.exp(-score))
    censoring_time = rng.exponential(1.5, row_count)
    y = make_outcomes(event_time <= censoring_time, np.minimum(event_time, censoring_time))
    return y, score, rng.choice(["a", "b"], row_count)


def compute_sksurv_risk(y, horizon):
    times, survival = kaplan_meier_estimator(y["event"], y["time"])
    return 1 - survival[times <= horizon][-1]


@given(ROWS, st.integers(0, 5))
def test_uncensored_rates_match_group_rates(rows, horizon):
    decision, time, _, group = map(list, zip(*rows, strict=True))
    y = make_outcomes(np.ones(len(time)), time)
    options = {"sensitive_features": group, "draws": 100}
    rates = horizon_rates(y, decision, horizon, **options)
    expected = group_rates(np.array(time) <= horizon, decision, **options)
    assert not rates["censored"].any()
    columns = [name for name in expected if not name.endswith(("_low", "_high"))]
    pd.testing.assert_frame_equal(rates[columns], expected[columns], check_dtype=False, atol=1e-12)


def test_uncensored_gaps_match_group_gaps():
    y, score, group = make_cohort(0)
    y["event"] = True
    pd.testing.assert_frame_equal(
        horizon_gaps(y, score > 0, 0.5, sensitive_features=group),
        group_gaps(y["time"] <= 0.5, score > 0, sensitive_features=group),
    )


def test_rates_match_kaplan_meier_tied_times():
    y, score, group = make_cohort(1)
    y["time"] = np.ceil(y["time"] * 4)
    rates = horizon_rates(y, score > 0, 4, sensitive_features=group).loc["a"]
    flagged = y[(group == "a") & (score > 0)]
    unflagged = y[(group == "a") & (score <= 0)]
    false_positives = len(flagged) * (1 - compute_sksurv_risk(flagged, 4))
    true_negatives = len(unflagged) * (1 - compute_sksurv_risk(unflagged, 4))
    assert rates["ppv"] == pytest.approx(compute_sksurv_risk(flagged, 4))
    assert rates["fpr"] == pytest.approx(false_positives / (false_positives + true_negatives))
    assert rates["censored"] == (~y["event"] & (y["time"] < 4) & (group == "a")).sum()
    assert event_probability(y, 4) == pytest.approx(compute_sksurv_risk(y, 4))


def test_intervals_match_row_bootstrap():
    y, score, _ = make_cohort(2, row_count=600)

    def compute_ppv_and_fnr(sample):
        flagged = y[sample][score[sample] > 0]
        unflagged = y[sample][score[sample] <= 0]
        true_positives = len(flagged) * event_probability(flagged, 1)
        false_negatives = len(unflagged) * event_probability(unflagged, 1)
        fnr = false_negatives / (true_positives + false_negatives)
        return np.array([true_positives / len(flagged), fnr])

    low, high = stats.bootstrap(
        [np.arange(600)], compute_ppv_and_fnr, n_resamples=1000, method="percentile", rng=0
    ).confidence_interval
    rates = horizon_rates(y, score > 0, 1, sensitive_features=np.zeros(600), draws=4000).iloc[0]
    assert_allclose([rates.ppv_low, rates.fnr_low], low, atol=0.012)
    assert_allclose([rates.ppv_high, rates.fnr_high], high, atol=0.012)


def test_horizon_past_follow_up():
    """A rate is NaN if it needs a cell whose follow-up ends before the horizon."""
    y = make_outcomes([1, 0, 0, 0], [1, 5, 2, 3])
    rates = horizon_rates(y, [1, 1, 0, 0], 5, sensitive_features=["a"] * 4, draws=100).loc["a"]
    assert rates["ppv"] == 0.5
    assert rates[["fpr", "fnr", "base_rate", "fpr_high"]].isna().all()
    with pytest.raises(ValueError, match="horizon 6 is past the last follow-up, 5"):
        event_probability(y, 6)


@given(ROWS)
def test_group_concordance_matches_brute_force(rows):
    event, time, score, group = map(np.array, zip(*rows, strict=True))
    y = make_outcomes(event, time)
    table = group_concordance(y, score, sensitive_features=group)

    is_comparable = oracle.find_comparable_pairs(y)
    credit = is_comparable * (np.sign(score[:, None] - score) + 1) / 2
    labels = pd.Series(group).fillna("(missing)").to_numpy()
    expected = []
    for label in table.index:
        is_member = labels == label
        within_group = np.ix_(is_member, is_member)
        pair_count = (is_comparable + is_comparable.T)[is_member].sum()
        within_count = is_comparable[within_group].sum()
        concordance = (credit + credit.T)[is_member].sum() / pair_count if pair_count else np.nan
        c_index = credit[within_group].sum() / within_count if within_count else np.nan
        expected.append([concordance, c_index])
    assert_allclose(table[["concordance", "c_index"]], expected)

    defined = [concordance for concordance, _ in expected if not np.isnan(concordance)]
    imparity = concordance_imparity(y, score, sensitive_features=group, min_count=1)
    assert_allclose(imparity, np.ptp(defined) if len(defined) > 1 else np.nan, atol=1e-12)


@pytest.mark.parametrize("group_size", [16, 400])
def test_c_index_interval_coverage(group_size):
    y, score, _ = make_cohort(1, row_count=50_000)
    population = group_concordance(y, score, sensitive_features=np.zeros(len(y)))
    true_c_index = population["c_index"].item()

    y, score, _ = make_cohort(0, row_count=200 * group_size)
    table = group_concordance(y, score, sensitive_features=np.arange(len(y)) % 200)
    is_covered = (table["c_index_low"] <= true_c_index) & (true_c_index <= table["c_index_high"])
    assert is_covered.mean() > 0.88


def test_group_accuracy_matches_sksurv():
    y, score, group = make_cohort(3)
    risk = 1 - np.exp(-np.exp(score))
    calibration = group_calibration(y, risk, 1.0, sensitive_features=group)
    concordance = group_concordance(y, score, sensitive_features=group)
    for label in "ab":
        is_member = group == label
        y_group = y[is_member]
        _, (brier,) = brier_score(y_group, y_group, 1 - risk[is_member], 1.0)
        c_index, *_ = concordance_index_censored(
            y_group["event"], y_group["time"], score[is_member]
        )
        assert calibration.loc[label, "brier"] == pytest.approx(brier)
        assert calibration.loc[label, "observed"] == pytest.approx(compute_sksurv_risk(y_group, 1))
        assert concordance.loc[label, "c_index"] == pytest.approx(c_index)


def test_calibration_bins_true_risk():
    y, score, group = make_cohort(4, row_count=40_000)
    table = group_calibration(y, 1 - np.exp(-np.exp(score)), 1.0, sensitive_features=group, bins=4)
    assert table["count"].sum() == len(y)
    assert len(table) == 8
    assert_allclose(table["observed"], table["predicted"], atol=0.025)


def test_invalid_input():
    y, score, group = make_cohort(0)
    with pytest.raises(ValueError, match="risk must hold probabilities"):
        group_calibration(y, score, 1, sensitive_features=group)
    with pytest.raises(ValueError, match="horizon must be"):
        horizon_rates(y, score > 0, -1, sensitive_features=group)
    with pytest.raises(ValueError, match="log_hazard has 3"):
        concordance_imparity(y, score[:3], sensitive_features=group)
