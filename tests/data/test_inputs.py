"""Inputs that a library could misread: each gives the clean input's result, or an error."""

import datetime
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import fairrepro
from fairrepro import Cohort, metrics, models, validation

ROSSI = fairrepro.load("rossi")
X = ROSSI.X[["race", "age", "prio"]].assign(age=ROSSI.X["age"] + np.arange(432) % 8 / 8)
y = ROSSI.y
COX = models.CoxPH().fit(X, y)
SCORE = COX.predict(X)
GROUPS = {"sensitive_features": X["race"]}


def cross_validate(cohort, model=COX):
    return fairrepro.cross_validate(cohort, {"Cox": model}, folds=2)


NUMBER_TYPES = {
    "Decimal": lambda column: column.map(Decimal),
    "Fraction": lambda column: column.map(Fraction),
    "mixed": lambda column: column.map(Decimal).mask(column > 30, column),
    "Arrow decimal": lambda column: column.astype(pd.ArrowDtype(pa.decimal128(8, 3))),
}


@pytest.mark.parametrize("convert", NUMBER_TYPES.values(), ids=NUMBER_TYPES)
def test_number_objects(convert):
    converted = X.assign(age=convert(X["age"]))
    model = models.CoxPH().fit(converted, y)
    assert_allclose(model.coef_, COX.coef_)
    assert_allclose(COX.predict(converted), SCORE)
    assert metrics.fndcg(converted, y, SCORE) == pytest.approx(metrics.fndcg(X, y, SCORE))


@pytest.mark.parametrize("model", [models.CoxPH(), CoxPHSurvivalAnalysis()], ids=repr)
def test_decimal_column_with_nulls(model):
    is_missing = np.arange(len(X)) % 9 == 0
    floats = X.assign(age=X["age"].mask(is_missing))
    decimals = X.assign(age=np.where(is_missing, None, X["age"].map(Decimal)))
    assert_frame_equal(
        cross_validate(Cohort(decimals, y), model), cross_validate(Cohort(floats, y), model)
    )
    assert_frame_equal(fairrepro.impute(decimals, decimals), fairrepro.impute(floats, floats))


@pytest.mark.parametrize("template", ["{}", " {} ", "{}%", "${}", "<{}"])
@pytest.mark.parametrize("decimal_mark", [".", ","])
def test_numeric_text_raises(template, decimal_mark):
    text = X["age"].map(template.format).str.replace(".", decimal_mark).mask(X["prio"] > 9, "n/a")
    cohort = Cohort(X.assign(age=text), y)
    with pytest.raises(ValueError, match="'age' holds numbers as text"):
        models.CoxPH().fit(cohort.X, y)
    with pytest.raises(ValueError, match="'age' holds numbers as text"):
        metrics.fndcg(cohort.X, y, SCORE)
    with pytest.raises(ValueError, match="'age' holds numbers as text"):
        validation.held_out(cohort, {"Cox": CoxPHSurvivalAnalysis()})


def test_numeric_text_as_category():
    """Numeric text is categorical if its dtype is category, or if it has two values."""
    codes = (X["prio"] % 4).astype(str).mask(X.index % 9 == 0)
    named = X.assign(prio="level " + codes)
    coded = X.assign(prio=codes.astype("category"), race=X["race"].astype(str))
    assert_frame_equal(cross_validate(Cohort(coded, y)), cross_validate(Cohort(named, y)))


@pytest.mark.parametrize("value", [datetime.date(2020, 1, 1), datetime.time(8), pd.Period("2020")])
def test_date_objects_raise(value):
    with pytest.raises(ValueError, match="'seen' holds dates or durations"):
        models.CoxPH().fit(X.assign(seen=value), y)


TABLE_TYPES = {
    "polars": pl.from_pandas,
    "polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow": pa.Table.from_pandas,
}


@pytest.mark.parametrize("convert", TABLE_TYPES.values(), ids=TABLE_TYPES)
def test_non_pandas_column_names(convert):
    model = models.CoxPH().fit(convert(X), y)
    assert_frame_equal(model.summary(), COX.summary())
    assert list(model.feature_names_in_) == list(X)
    assert_array_equal(model.predict(convert(X[X.columns[::-1]])), SCORE)
    with pytest.raises(ValueError, match=r"missing \['age'\]"):
        model.predict(convert(X.rename(columns={"age": "years"})))

    cohort = Cohort(convert(X), y, groups=convert(X[["race"]]))
    assert list(cohort.blind().X) == ["age", "prio"]
    assert_frame_equal(cross_validate(cohort), cross_validate(Cohort(X, y)))
    similarity = metrics.Similarity(weights={"age": 3})
    expected = metrics.fndcg(X, y, SCORE, similarity=similarity)
    assert metrics.fndcg(convert(X), y, SCORE, similarity=similarity) == expected


def test_blind_unnamed_group():
    cohort = Cohort(X[["age", "race", "prio"]].to_numpy(), y, groups=ROSSI.groups.to_numpy())
    assert_array_equal(cohort.blind().X, X[["age", "prio"]])


def test_object_group_columns():
    cohort = Cohort(X, y, groups=X[["age"]].map(Decimal))
    assert_frame_equal(cohort.groups, X[["age"]])
    booleans = pd.DataFrame({"insured": [True, False, None] * 144})
    assert_frame_equal(Cohort(X, y, groups=booleans).groups, booleans)


def test_polars_series_and_reader():
    table = pl.from_pandas(X.assign(week=y["time"], arrest=y["event"]))
    assert list(Cohort(table.select("race", "age"), y, groups=table["race"]).blind().X) == ["age"]
    rates = metrics.group_rates(
        table["arrest"], table["prio"] > 3, sensitive_features=table["race"]
    )
    expected = metrics.group_rates(y["event"], X["prio"] > 3, sensitive_features=X["race"])
    assert_frame_equal(rates, expected)
    cohort = fairrepro.read_cohort(table, time="week", event="arrest", groups="race")
    assert_frame_equal(cohort.X, X[["age", "prio"]], check_dtype=False)


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_timedelta_outcomes_raise(unit):
    durations = pd.to_timedelta(7 * y["time"], unit="D").as_unit(unit).to_numpy()
    y_timedelta = np.rec.fromarrays([y["event"], durations], names="event,time")
    with pytest.raises(ValueError, match="numbers in a unit"):
        Cohort(X, y_timedelta)
    offset = pd.Timedelta(hours=5).as_unit(unit).to_numpy()
    y_cast = Surv.from_arrays(y["event"], durations + offset)
    for evaluate in (
        lambda: metrics.event_probability(y_cast, 182),
        lambda: metrics.kaplan_meier(y_cast, [91, 182]),
        lambda: metrics.cumulative_incidence(y_cast, 182),
        lambda: metrics.horizon_gaps(y_cast, SCORE > 0, 182, **GROUPS),
        lambda: metrics.group_calibration(y_cast, SCORE > 0, 182, **GROUPS),
        lambda: models.CoxPH().fit(X, y_cast).survival_curves(X)([182]),
        lambda: fairrepro.check_score(Cohort(X, y_cast, score=SCORE), "log-hazard", horizon=182),
    ):
        with pytest.raises(ValueError, match="numbers in a unit"):
            evaluate()


def test_times_in_seconds():
    seconds = Surv.from_arrays(y["event"], 604_800 * y["time"])
    assert metrics.event_probability(seconds, 604_800 * 52) == pytest.approx(114 / 432)
    assert list(metrics.kaplan_meier(seconds, [0, 86_400])) == [1, 1]


@pytest.mark.parametrize(
    "duration", [pd.Timedelta(weeks=26), np.timedelta64(26, "W"), datetime.timedelta(weeks=26)]
)
def test_timedelta_horizon_raises(duration):
    for evaluate in (
        lambda: metrics.kaplan_meier(y, [duration]),
        lambda: metrics.cumulative_incidence(y, duration),
        lambda: metrics.event_probability(y, duration),
        lambda: COX.survival_curves(X)([duration]),
    ):
        with pytest.raises(ValueError, match=r"duration.* unit"):
            evaluate()


SHUFFLED_SCORE = pd.Series(SCORE).sample(frac=1, random_state=0)
SHUFFLED_DECISION = SHUFFLED_SCORE > 0
MISALIGNED_CALLS = {
    "fndcg": lambda: metrics.fndcg(X, y, SHUFFLED_SCORE),
    "fndcg_samples": lambda: metrics.fndcg_samples(X, y, SHUFFLED_SCORE),
    "fndcg_estimate": lambda: metrics.fndcg_estimate(X, y, SHUFFLED_SCORE),
    "neighbour_gap": lambda: metrics.neighbour_gap(X, SHUFFLED_SCORE),
    "Pool": lambda: metrics.neighbour_gap(metrics.Pool(X), SHUFFLED_SCORE),
    "embed": lambda: metrics.Pool(X, similarity=metrics.Similarity(embed=lambda X: X[::-1])),
    "group_rates": lambda: metrics.group_rates(y["event"], SHUFFLED_DECISION, **GROUPS),
    "group_gaps": lambda: metrics.group_gaps(SHUFFLED_DECISION, SCORE > 0, **GROUPS),
    "horizon_rates": lambda: metrics.horizon_rates(y, SHUFFLED_DECISION, 26, **GROUPS),
    "horizon_gaps": lambda: metrics.horizon_gaps(y, SHUFFLED_DECISION, 26, **GROUPS),
    "imparity": lambda: metrics.concordance_imparity(y, SHUFFLED_SCORE, **GROUPS),
    "calibration": lambda: metrics.group_calibration(y, SHUFFLED_DECISION / 2, 26, **GROUPS),
    "breslow": lambda: models.breslow(y["event"], pd.Series(y["time"]), SHUFFLED_SCORE),
    "Cohort score": lambda: Cohort(X, y, score=SHUFFLED_SCORE),
    "Cohort mapping": lambda: Cohort(X, y, groups={"race": X["race"][::-1]}),
    "Cohort groups": lambda: replace(ROSSI, groups=ROSSI.groups[::-1]),
}


@pytest.mark.parametrize("call", MISALIGNED_CALLS.values(), ids=MISALIGNED_CALLS)
def test_permuted_index_raises(call):
    with pytest.raises(ValueError, match=r"has the index of \w+ in another order"):
        call()


def test_positional_alignment():
    """Rows pair by position if their indexes are equal or have different labels."""
    subset = X.sample(200, random_state=0)
    score = SCORE[subset.index]
    expected = metrics.neighbour_gap(subset, score)
    assert metrics.neighbour_gap(subset, pd.Series(score, subset.index)) == expected
    assert metrics.neighbour_gap(subset, pd.Series(score)) == expected
    similarity = metrics.Similarity(embed=lambda X: pd.DataFrame(X.to_numpy()), scaling="standard")
    gap = metrics.neighbour_gap(X[::-1], SCORE[::-1], similarity=similarity)
    assert gap == pytest.approx(metrics.neighbour_gap(X, SCORE))


def test_percentages_raise():
    times = np.array([10, 20, 30])
    percentages = 100 * COX.survival_curves(X)(times)
    with pytest.raises(ValueError, match="survival must hold probabilities"):
        metrics.integrated_brier_score(y, y, percentages, times)
    with pytest.raises(ValueError, match="survival must hold probabilities"):
        models.Curves.from_survival(times, percentages)
    with pytest.raises(ValueError, match="max_loss is a fraction"):
        models.FairIndvCox(solver="exact", max_loss=2).fit(X, y)


@pytest.mark.parametrize("estimator", [metrics.kaplan_meier, metrics.cumulative_incidence])
@pytest.mark.parametrize("times", [np.nan, [10, None], np.ma.masked_equal([10, -1], -1)])
def test_missing_times_raise(estimator, times):
    with pytest.raises(ValueError, match="times has 1 NaN"):
        estimator(y, times)
