"""The group fairness chapters and their inputs, against published and closed-form values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sksurv.util import Surv
from two_year import make_two_year_table

from fairrepro import metrics, paper, plots
from fairrepro.data.storage import DataUnavailable

RATE_COLUMNS = ["fpr", "fnr", "ppv"]
PUBLISHED_RATES = pd.DataFrame(
    [[0.4485, 0.2799, 0.6297], [0.2345, 0.4772, 0.5913]],
    ["African-American", "Caucasian"],
    RATE_COLUMNS,
)


def test_propublica_published_rates():
    try:
        people = paper.rearrests()
    except DataUnavailable as error:
        pytest.skip(str(error))
    rates = metrics.group_rates(
        people.outcome, people.decile >= 5, sensitive_features=people.groups
    )
    assert_allclose(
        rates.loc[PUBLISHED_RATES.index, RATE_COLUMNS], PUBLISHED_RATES, atol=5e-5, rtol=0
    )


def test_recidivism_compas_rates(run_chapter):
    compas_rates = run_chapter("recidivism", folds=2)["rates"].loc["COMPAS"]
    assert_allclose(
        compas_rates.loc[PUBLISHED_RATES.index, RATE_COLUMNS], PUBLISHED_RATES, atol=5e-5, rtol=0
    )


def test_rearrests_excluded_features(monkeypatch):
    table = make_two_year_table(200)
    monkeypatch.setattr(paper.recidivism, "load_two_year_table", lambda: table)
    people = paper.rearrests("race,sex")
    assert list(people.groups) == list(table["race"] + " × " + table["sex"])
    excluded_columns = [
        "race",
        "sex",
        "decile_score",
        "v_decile_score",
        "two_year_recid",
        "event",
        "duration",
    ]
    table[excluded_columns] = 1
    pd.testing.assert_frame_equal(paper.rearrests().X, people.X)


def test_rearrests_unknown_attribute():
    with pytest.raises(ValueError, match="Unknown attribute 'age'"):
        paper.rearrests("age")


def test_equalised_odds_ppv_gap(run_chapter):
    rates = run_chapter("impossibility")["rates"]
    true_positive_share = rates["base_rate"] * (1 - rates["fnr"])
    false_positive_share = (1 - rates["base_rate"]) * rates["fpr"]
    expected_ppv = true_positive_share / (true_positive_share + false_positive_share)
    assert_allclose(rates["ppv"], expected_ppv)

    gaps = rates[RATE_COLUMNS].groupby("decision").agg(np.ptp)
    assert gaps.loc["One threshold", ["fpr", "fnr"]].min() > 0.05
    assert gaps.loc["Odds equalised", ["fpr", "fnr"]].max() < 0.05
    assert gaps.loc["Odds equalised", "ppv"] > gaps.loc["One threshold", "ppv"]


def test_horizon_rates_censored():
    rng = np.random.default_rng(0)
    hazard = np.array([0.25, 1.0])  # ordered (not flagged, flagged)
    row_count = 100_000
    flagged = rng.random(row_count) < 0.4
    group = np.zeros(row_count)
    event_time = rng.exponential(1 / np.where(flagged, hazard[1], hazard[0]))
    censoring_time = rng.exponential(np.where(flagged, 1.0, 2.0))
    y = Surv.from_arrays(event_time <= censoring_time, np.minimum(event_time, censoring_time))
    tn, fp = [0.6, 0.4] * np.exp(-hazard)
    fn, tp = [0.6, 0.4] * (1 - np.exp(-hazard))
    expected_rates = [fp / (fp + tn), fn / (fn + tp), tp / (tp + fp)]
    rates = metrics.horizon_rates(y, flagged, 1, sensitive_features=group)
    assert_allclose(rates[RATE_COLUMNS].iloc[0], expected_rates, atol=0.01)
    event_by_horizon = y["event"] & (y["time"] <= 1)
    outcome_known = y["event"] | (y["time"] >= 1)
    for subset in (outcome_known, slice(None)):
        rates = metrics.group_rates(
            event_by_horizon[subset], flagged[subset], sensitive_features=group[subset]
        )
        assert (rates[RATE_COLUMNS].iloc[0] - expected_rates).abs().min() > 0.03


def test_rates_plot_undefined_rate():
    rates = metrics.group_rates([1, 0, 1, 0], [1, 1, 0, 0], sensitive_features=[*"aabb"], draws=100)
    table = pd.concat({"first": rates, "reversed": rates[::-1]})
    (axes,) = plots.rates_by_group(table, ["ppv"]).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]
    assert_allclose([line.get_xdata() for line in axes.lines], [[0.5, np.nan]] * 2)
    annotations = [(text.get_text(), round(text.get_position()[1])) for text in axes.texts]
    assert annotations == [("undefined", 1)] * 2
