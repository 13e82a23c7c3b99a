import fairlearn.metrics
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import accuracy_score, precision_score

from fairrepro.metrics.group import flag_highest, group_gaps, group_rates
from fairrepro.metrics.group_labels import label_groups

ROWS = st.lists(
    st.tuples(st.booleans(), st.booleans(), st.sampled_from(["a", "b", None])), min_size=1
)


def make_decisions(seed, row_count=600, labels="abc"):
    """Return ``(outcome, decision, group)``, with the group independent of the other two."""
    rng = np.random.default_rng(seed)
    outcome = rng.random(row_count) < 0.4
    decision = rng.random(row_count) < 0.3 + 0.4 * outcome
    return outcome, decision, rng.choice(list(labels), row_count)


@pytest.mark.parametrize("seed", range(3))
def test_rates_and_gaps_match_fairlearn(seed):
    outcome, decision, group = make_decisions(seed)
    groups = pd.DataFrame({"letter": group, "parity": np.arange(len(group)) % 2})
    functions = {
        "count": fairlearn.metrics.count,
        "selection_rate": fairlearn.metrics.selection_rate,
        "accuracy": accuracy_score,
        "fpr": fairlearn.metrics.false_positive_rate,
        "fnr": fairlearn.metrics.false_negative_rate,
        "tpr": fairlearn.metrics.true_positive_rate,
        "ppv": precision_score,
    }
    frame = fairlearn.metrics.MetricFrame(
        metrics=functions, y_true=outcome, y_pred=decision, sensitive_features=groups
    )
    rates = group_rates(outcome, decision, sensitive_features=groups)
    assert list(rates.index) == [f"{letter} × {parity}" for letter, parity in frame.by_group.index]
    assert_allclose(rates[list(functions)], frame.by_group)

    gaps = group_gaps(outcome, decision, sensitive_features=groups)
    for definition, rate in [("predictive equality", "fpr"), ("predictive parity", "ppv")]:
        assert gaps.loc[definition, "gap"] == pytest.approx(frame.difference()[rate])
        assert gaps.loc[definition, "ratio"] == pytest.approx(frame.ratio()[rate])
        assert gaps.loc[definition, "highest"] == rates[rate].idxmax()
    for definition, prefix in [
        ("statistical parity", "demographic_parity"),
        ("equal opportunity", "equal_opportunity"),
        ("equalised odds", "equalized_odds"),
    ]:
        for column, suffix in [("gap", "difference"), ("ratio", "ratio")]:
            function = getattr(fairlearn.metrics, f"{prefix}_{suffix}")
            expected = function(outcome, decision, sensitive_features=groups)
            assert gaps.loc[definition, column] == pytest.approx(expected)


def test_undefined_rates_and_missing_labels():
    """An undefined rate is NaN, and missing or blank labels form one group."""
    rates = group_rates(
        [1, 0, 0, 1], [0, 0, 1, 1], sensitive_features=["a", None, " ", "b"], draws=200
    )
    assert rates["count"].to_dict() == {"(missing)": 2, "a": 1, "b": 1}
    assert rates.loc["a", ["fpr", "fpr_low", "fpr_high", "ppv"]].isna().all()
    assert rates.loc["(missing)", "fpr"] == 0.5
    assert np.isnan(rates.loc["(missing)", "fnr"])
    assert rates.loc["b", "ppv"] == rates.loc["b", "ppv_high"] == 1
    assert rates.loc["b", "ppv_low"] < 0.3


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([10, 2, np.nan], ["2", "10", "(missing)"]),
        (pd.array([True, None, False]), ["False", "True", "(missing)"]),
        (
            pd.Categorical(["low", "high", None], ["low", "mid", "high"]),
            ["low", "high", "(missing)"],
        ),
        ([1, "one", "1"], ["1", "one"]),
        ([None, None], ["(missing)"]),
    ],
)
def test_label_groups_dtypes(labels, expected):
    assert list(label_groups(labels).categories) == expected


def test_gaps_min_count():
    outcome, decision, group = make_decisions(0, labels="ab")
    group[0] = "z"
    gaps = group_gaps(outcome, decision, sensitive_features=group)
    assert (gaps["compared"] == 2).all()
    assert (gaps["left_out"] == 1).all()

    gaps = group_gaps(outcome, decision, sensitive_features=group, min_count=1)
    assert gaps.loc["statistical parity", "gap"] > 0.4
    assert gaps.loc["statistical parity", "gap_low"] == 0


def test_gaps_single_group():
    outcome, decision, group = make_decisions(0)
    gaps = group_gaps(outcome, decision, sensitive_features=np.zeros(len(group)))
    assert gaps[["gap", "ratio", "gap_low"]].isna().all(axis=None)


def test_intervals_match_row_bootstrap():
    outcome, decision, group = make_decisions(1, row_count=2000, labels="ab")
    decision |= (group == "a") & (np.arange(2000) % 3 == 0)

    def compute_statistics(sample):
        negatives = sample[~outcome[sample]]
        fpr_a = decision[negatives][group[negatives] == "a"].mean()
        fpr_b = decision[negatives][group[negatives] == "b"].mean()
        return np.array([fpr_a, fpr_a - fpr_b, fpr_b / fpr_a])

    low, high = stats.bootstrap(
        [np.arange(2000)], compute_statistics, n_resamples=2000, method="percentile", rng=0
    ).confidence_interval
    rates = group_rates(outcome, decision, sensitive_features=group, draws=4000).loc["a"]
    gaps = group_gaps(outcome, decision, sensitive_features=group).loc["predictive equality"]
    assert_allclose([rates.fpr_low, gaps.gap_low, gaps.ratio_low], low, atol=0.012)
    assert_allclose([rates.fpr_high, gaps.gap_high, gaps.ratio_high], high, atol=0.012)


def test_gap_interval_coverage():
    """The interval includes 0 when six groups have the same distribution."""
    includes_zero = []
    for seed in range(100):
        outcome, decision, group = make_decisions(seed, labels="abcdef")
        gaps = group_gaps(outcome, decision, sensitive_features=group, draws=200, seed=seed)
        includes_zero.append(gaps["gap_low"] == 0)
    assert (np.mean(includes_zero, axis=0) >= 0.88).all()


@given(ROWS)
def test_gap_interval_invariants(rows):
    """Intervals are independent of row order, contain their estimates, and lie in [0, 1]."""

    def compute_gaps(rows):
        outcome, decision, group = map(list, zip(*rows, strict=True))
        return group_gaps(outcome, decision, sensitive_features=group, min_count=1, draws=100)

    gaps = compute_gaps(rows)
    pd.testing.assert_frame_equal(compute_gaps(rows[::-1]), gaps)
    for column in ("gap", "ratio"):
        defined = gaps.dropna(subset=column)
        assert defined[column].between(defined[f"{column}_low"], defined[f"{column}_high"]).all()
        assert defined[f"{column}_low"].ge(0).all()
        assert defined[f"{column}_high"].le(1).all()


def test_flag_highest():
    assert flag_highest([3, 1, 2, 4], 0.5).tolist() == [True, False, False, True]
    assert flag_highest([1, 2, 2, 2, 3], 0.4).tolist() == [False] * 4 + [True]  # no tie is split
    assert not flag_highest([1, 2], 0).any()
    assert flag_highest([1, 2], 1).all()
    with pytest.raises(ValueError, match="rate must be a share"):
        flag_highest([1, 2], 30)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"outcome": [1, 2]}, "outcome must be true/false"),
        ({"decision": [0.2, 0.9]}, "decision must be true/false"),
        ({"sensitive_features": ["a"]}, "sensitive_features has 1"),
        ({"sensitive_features": "race"}, "sensitive_features must be"),
        ({"sensitive_features": np.arange(201)}, "201 groups, past the limit"),
        ({"draws": 5}, "draws must be a whole number of at least 100"),
    ],
)
def test_group_rates_invalid_input(overrides, message):
    arguments = {"outcome": [0, 1], "decision": [0, 1], "sensitive_features": ["a", "b"]}
    with pytest.raises(ValueError, match=message):
        group_rates(**arguments | overrides)
