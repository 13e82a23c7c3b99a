import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv import datasets
from sksurv.linear_model import CoxPHSurvivalAnalysis
from statsmodels.duration.hazard_regression import PHReg

import fairrepro
from fairrepro import metrics, models
from fairrepro.utils.checks import check_outcomes, make_outcomes

ROSSI = fairrepro.load("rossi")
X = ROSSI.X
y = ROSSI.y


def load_flchain():
    X, y = datasets.load_flchain()
    return X[["age", "kappa", "lambda", "mgus", "sex"]], y


def simulate_rare_events():
    rng = np.random.default_rng(0)
    row_count = 100_000
    continuous = rng.normal(size=(row_count, 2))
    binary = rng.random((row_count, 2)) < [0.02, 0.3]
    rows = np.column_stack([continuous, binary])
    event_time = rng.exponential(np.exp(-rows @ [0.7, 0, 0.6, 0.4]))
    censoring_time = rng.exponential(0.014, row_count)
    event = event_time < censoring_time
    assert event.mean() == pytest.approx(0.02, abs=0.002)
    # Whole days, since statsmodels' time and memory grow with the number of distinct times.
    days = np.ceil(365 * np.minimum(event_time, censoring_time))
    return pd.DataFrame(rows, columns=list("abcd")), make_outcomes(event, days)


LOADERS = {
    "rossi": lambda: (X, y),
    "flchain": load_flchain,
    "gbsg2": datasets.load_gbsg2,
    "whas500": datasets.load_whas500,
    "veterans": datasets.load_veterans_lung_cancer,
    "rare events": simulate_rare_events,
}


def build_design_matrix(X, labels):
    """Return the columns that a summary's ``labels`` describe."""
    columns = []
    for label in labels:
        name, _, levels = label.partition(": ")
        columns.append(X[name].astype(str) == levels.split(" vs ")[0] if levels else X[name])
    return np.column_stack(columns).astype(float)


def assert_matches_statsmodels(summary, X, y, ties="efron"):
    event, time = check_outcomes(y)
    design = build_design_matrix(X, summary.index)
    # From zero, statsmodels' undamped steps overflow on FLCHAIN.
    start = CoxPHSurvivalAnalysis().fit(design, y).coef_ if len(y) < 10_000 else None
    reference = PHReg(time, design, status=event, ties=ties).fit(start_params=start)
    actual = np.column_stack([summary["coef"], np.log(summary[["hazard_ratio", "low", "high"]])])
    expected = np.column_stack([reference.params, reference.params, reference.conf_int()])
    assert (np.abs(actual - expected) / reference.bse[:, None]).max() < 1e-4


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", LOADERS)
def test_summary_matches_statsmodels(name, ties):
    """The summary is also independent of epochs, random_state and row order."""
    X, y = LOADERS[name]()
    summary = models.CoxPH(ties=ties).fit(X, y).summary()
    assert_matches_statsmodels(summary, X, y, ties)

    reseeded = models.CoxPH(ties=ties, epochs=5, random_state=1).fit(X, y)
    assert_array_equal(reseeded.summary(), summary)
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = models.CoxPH(ties=ties).fit(X.iloc[order], y[order])
    assert_allclose(shuffled.summary(), summary, rtol=1e-7)


def test_summary_reference_level():
    """With over two levels, the reference is the most frequent."""
    summary = models.CoxPH().fit(*datasets.load_gbsg2()).summary()
    assert list(summary) == ["coef", "hazard_ratio", "low", "high"]
    assert {"age", "horTh: yes vs no", "tgrade: I vs II", "tgrade: III vs II"} < set(summary.index)


def test_collinear_and_constant_columns():
    """Their intervals are unbounded, and the other columns are unaffected."""
    X_redundant = X.assign(months=12 * X["age"], float32=np.float32(X["age"] / 7), one=1, level="a")
    model = models.CoxPH().fit(X_redundant, y)
    reference = models.CoxPH().fit(X, y)
    assert_allclose(model.predict(X_redundant), reference.predict(X), atol=1e-5)

    summary = model.summary()
    unidentified = ["age", "months", "float32", "one", "level"]
    assert (summary.loc[unidentified, "low"] == 0).all()
    assert (summary.loc[unidentified, "high"] == np.inf).all()
    assert_allclose(summary.drop(unidentified), reference.summary().drop("age"), atol=1e-5)


def test_nearly_collinear_columns():
    year = 1970.0 + X["age"]
    uncentred = pd.DataFrame({"year": year, "square": year**2})
    centred = pd.DataFrame({"year": year - 1995, "square": (year - 1995) ** 2})
    actual = models.CoxPH().fit(uncentred, y).summary().loc["square"]
    expected = models.CoxPH().fit(centred, y).summary().loc["square"]
    assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize("level_size", [1, 40])
def test_level_without_events(level_size):
    """Its interval is unbounded, and the other columns match a fit without its rows."""
    site = np.where(np.arange(len(y)) % 3, "a", "b")
    site[np.flatnonzero(~y["event"])[:level_size]] = "c"
    X_with_site = X.assign(site=site)
    summary = models.CoxPH().fit(X_with_site, y).summary()
    level = summary.loc["site: c vs a"]
    assert -40 < level["coef"] < -10
    assert level["low"] == 0
    assert level["high"] == np.inf

    is_other = site != "c"
    assert_matches_statsmodels(summary.drop("site: c vs a"), X_with_site[is_other], y[is_other])


@pytest.mark.parametrize("shape", [(2, 1), (50, 1), (3000, 1), (200, 3), (30, 500)])
def test_perfect_separation(shape):
    X = np.random.default_rng(0).normal(size=shape)
    y = make_outcomes(np.ones(len(X)), np.exp(-X[:, 0]))
    model = models.CoxPH().fit(X, y)
    assert model.score(X, y) == 1
    assert np.isfinite(model.predict_survival_function(X[:5], return_array=True)).all()
    assert model.summary().loc[0, ["low", "high"]].tolist() == [0, np.inf]
    assert 0 <= metrics.fndcg(X, y, model.predict(X), k=1) <= 1


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_convergence_degenerate_cohorts(ties):
    """The gradient is 0 at the fit, for few rows with heavy tails, ties and constant columns."""
    rng = np.random.default_rng(0)
    for _ in range(150):
        row_count = rng.integers(2, 40)
        column_count = rng.integers(1, 12)
        X = rng.standard_t(1.5, (row_count, column_count))
        X = np.round(X * rng.choice([0, 0.3, 5], column_count))
        event = rng.random(row_count) < rng.random()
        event[0] = True
        time = rng.integers(0, row_count, row_count)
        score = models.CoxPH(ties=ties).fit(X, make_outcomes(event, time)).predict(X)

        risk_set_scores = np.where(time >= time[event, None], score, -np.inf)
        hazards = np.exp(risk_set_scores - risk_set_scores.max(axis=1, keepdims=True))
        if ties == "efron":
            is_tied = event & (time == time[event, None])
            rank = np.tril(is_tied[:, event], -1).sum(axis=1)
            hazards *= 1 - is_tied * (rank / is_tied.sum(axis=1))[:, None]
        gradient = (X[event] - hazards @ X / hazards.sum(axis=1, keepdims=True)).sum(axis=0)
        assert (np.abs(gradient) <= 1e-3 * X.std(axis=0)).all()


@pytest.mark.parametrize("scale", [1e160, 1e-160])
def test_summary_extreme_scale(scale):
    summary = models.CoxPH().fit(X.assign(age=X["age"] * scale), y).summary()
    expected = models.CoxPH().fit(X, y).summary()
    assert summary["coef"]["age"] * scale == pytest.approx(expected["coef"]["age"])
    assert_allclose(summary.drop("age"), expected.drop("age"))


def test_summary_after_adam_refit():
    model = models.CoxPH(epochs=1).fit(X, y)
    model.set_params(solver="adam").fit(X, y)
    with pytest.raises(ValueError, match="refit with solver='newton'"):
        model.summary()


def test_fit_does_not_import_torch():
    script = """
import sys
import fairrepro

cohort = fairrepro.load("rossi")
fairrepro.models.CoxPH().fit(cohort.X, cohort.y).summary()
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
