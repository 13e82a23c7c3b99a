import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.datasets import load_flchain
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.util import Surv

import fairrepro
from fairrepro import metrics, models
from fairrepro.models.network import group_stacks

ROSSI = fairrepro.load("rossi")
X = ROSSI.X
y = ROSSI.y
X_NUMERIC = X.select_dtypes("number")
EXACT_COX = models.CoxPH()
ESTIMATORS = [
    EXACT_COX,
    models.CoxPH(solver="adam", epochs=5),
    models.DeepSurv(epochs=5),
    models.FDCPH(epochs=5),
    models.FairIndvCox(epochs=5),
    models.FairIndvCox(epochs=5, solver="exact", evaluations=30, max_loss=0.02),
    models.FairIndvCox(epochs=25, gamma=0.2, hidden=(8, 4)),
    models.LipschitzCox(epochs=5),
    models.RandomSurvivalForest(n_estimators=5),
]
parametrize_estimators = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


@parametrize_estimators
def test_pickle_clone_and_determinism(estimator):
    model = clone(estimator).fit(X, y)
    expected = model.predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
    assert_array_equal(clone(model).fit(X, y).predict(X), expected)
    assert_array_equal(model.predict(X[X.columns[::-1]]), expected)
    assert_array_equal([model.predict(X[i : i + 1])[0] for i in range(9)], expected[:9])
    reseeded_score = clone(estimator).set_params(random_state=1).fit(X, y).predict(X)
    assert (reseeded_score == expected).all() == (estimator is EXACT_COX)
    assert model.score(X, y) > 0.55
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@parametrize_estimators
def test_pipeline_grid_search(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator)
    step_name, _ = pipeline.steps[-1]
    grid = {f"{step_name}__random_state": [0, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X_NUMERIC, y)
    assert search.best_score_ > 0.5


@parametrize_estimators
def test_survival_curves(estimator):
    model = clone(estimator).fit(X, y)
    survival = model.predict_survival_function(X, return_array=True)
    assert (np.diff(survival) <= 1e-12).all()
    assert_allclose(model.predict_survival_function(X[:2])[1](model.unique_times_), survival[1])
    assert (model.survival_curves(X)([0]) == 1).all()
    assert survival[:, -1].mean() == pytest.approx(1 - y["event"].mean(), abs=0.03)


@pytest.mark.parametrize("solver", ["newton", "adam"])
def test_cox_matches_sksurv(solver):
    model = models.CoxPH(solver=solver, ties="breslow", batch_size=len(y), epochs=400)
    model.fit(X_NUMERIC, y)
    assert_allclose(model.coef_, CoxPHSurvivalAnalysis().fit(X_NUMERIC, y).coef_, atol=1e-4)

    score = model.predict(X_NUMERIC)
    breslow = BreslowEstimator().fit(score, y["event"], y["time"])
    expected = [curve.y for curve in breslow.get_survival_function(score[:3])]
    assert_allclose(model.predict_survival_function(X_NUMERIC[:3], return_array=True), expected)

    times = [1, 20.5, 52]
    expected = [curve(times) for curve in breslow.get_cumulative_hazard_function(score[:3])]
    hazards = [curve(times) for curve in model.predict_cumulative_hazard_function(X_NUMERIC[:3])]
    assert_allclose(hazards, expected)


def test_forest_matches_sksurv():
    model = models.RandomSurvivalForest(n_estimators=5).fit(X, y)
    rows = model.encoder_.transform(X)
    assert_allclose(np.exp(model.predict(X)), model.forest_.predict(rows), atol=1e-4)
    expected = model.forest_.predict_survival_function(rows, return_array=True)
    assert_allclose(model.predict_survival_function(X, return_array=True), expected)
    expected = model.forest_.predict_cumulative_hazard_function(rows, return_array=True)
    assert_allclose(model.predict_cumulative_hazard_function(X, return_array=True), expected)


def test_forest_size_bound():
    support = fairrepro.load("support")
    model = models.RandomSurvivalForest(n_estimators=2, max_samples=300, time_bins=10)
    model.fit(support.X, support.y)
    assert len(model.unique_times_) <= 12
    assert sum(tree.tree_.node_count for tree in model.forest_) < 2 * 2 * 300 / 15


def test_fit_many_matches_fit():
    estimators = [
        *ESTIMATORS,
        models.FairIndvCox(epochs=5, k=4, gamma=3),
        models.DeepSurv(epochs=2),
    ]
    assert [1, 4, 7, 9] in group_stacks(estimators)
    for model, estimator in zip(models.fit_many(estimators, X, y), estimators, strict=True):
        assert_array_equal(model.predict(X), clone(estimator).fit(X, y).predict(X))


def test_fair_cox_options():
    """Each option changes the fit, and gamma=0 gives CoxPH's."""
    variants = [{}, {"k": 4}, {"concordance": False}, {"likelihood": "sum"}, {"gamma": 0}]
    fitted_models = models.fit_many([models.FairIndvCox(**options) for options in variants], X, y)
    assert len({tuple(model.coef_) for model in fitted_models}) == len(variants)
    assert_array_equal(fitted_models[-1].coef_, models.CoxPH(solver="adam").fit(X, y).coef_)


def test_fit_preserves_torch_state():
    rng_state = torch.random.get_rng_state()
    thread_count = torch.get_num_threads()
    with torch.no_grad():
        models.DeepSurv(epochs=1).fit(X, y)
    assert torch.equal(torch.random.get_rng_state(), rng_state)
    assert torch.get_num_threads() == thread_count


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (models.FairIndvCox(gamma=-1), "gamma must be"),
        (models.FairIndvCox(k=108), "k must be less than the 108 people in a batch"),
        (models.FairIndvCox(likelihood="max"), "Unknown likelihood"),
        (models.CoxPH(solver="exact"), "Unknown solver"),
        (models.FairIndvCox(feature_weights={"age": 1e30}), "'age' has the largest weight"),
        (models.CellCox(feature_weights={"age": 1e160}), "'age' has the largest weight"),
        (models.CoxPH(solver="adam", epochs=0), "epochs must be"),
        (models.CoxPH(solver="adam", device="unknown"), "device='unknown' cannot be used"),
        (models.DeepSurv(hidden=32), "hidden must be a tuple"),
        (models.LipschitzCox(lipschitz=np.nan), "lipschitz must be"),
    ],
)
def test_invalid_parameters(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


@pytest.mark.parametrize("scale", [1e160, 1e-160])
def test_feature_scale_invariance(scale):
    rows = np.random.default_rng(0).normal(size=(len(y), 3))
    for model in (models.CoxPH(), models.FairIndvCox(epochs=5)):
        score = model.fit(rows, y).predict(rows)
        assert_allclose(model.fit(rows * scale, y).predict(rows * scale), score, atol=1e-9)
    assert metrics.fndcg(rows * scale, y, score) == pytest.approx(metrics.fndcg(rows, y, score))


def test_adam_matches_newton_across_seeds():
    X, y = load_flchain()
    X = X[["age", "kappa", "lambda", "mgus", "sex"]]
    expected = models.CoxPH().fit(X, y).summary().loc["mgus: yes vs no"]
    standard_error = np.log(expected["high"] / expected["hazard_ratio"]) / 1.96
    for seed in range(3):
        coefficient = models.CoxPH(solver="adam", random_state=seed).fit(X, y).coef_[3]
        assert coefficient == pytest.approx(expected["coef"], abs=standard_error / 4)


@parametrize_estimators
def test_invalid_data(estimator):
    model = clone(estimator)
    with pytest.raises(ValueError, match="X has 431, y has 432"):
        model.fit(X[1:], y)
    with pytest.raises(ValueError, match="y has no events"):
        model.fit(X, Surv.from_arrays(np.zeros(len(y), bool), y["time"]))
    model.fit(X, y)
    with pytest.raises(ValueError, match=r"missing \['age'\], unexpected \['years'\]"):
        model.predict(X.rename(columns={"age": "years"}))
    with pytest.raises(ValueError, match="X's column 'age' has 432 NaN"):
        model.predict(X.assign(age=np.nan))


def test_adam_small_cohort():
    """A cohort of one batch gets enough steps to reach a large coefficient."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    y = Surv.from_arrays(np.ones(120, bool), rng.exponential(np.exp(-X @ [0.9, 0.3])))
    expected = CoxPHSurvivalAnalysis().fit(X, y).coef_
    assert_allclose(models.CoxPH(solver="adam").fit(X, y).coef_, expected, rtol=0.2)


@pytest.mark.parametrize("estimator_class", [models.FairIndvCox, models.CellCox])
def test_feature_weights_raise_weighted_fndcg(estimator_class):
    weights = dict.fromkeys(X, 0) | {"age": 1}
    similarity = metrics.Similarity(weights=weights)
    estimators = [estimator_class(), estimator_class(feature_weights=weights)]
    default_model, weighted_model = models.fit_many(estimators, X, y)
    default_fndcg = metrics.fndcg(X, y, default_model.predict(X), similarity=similarity)
    weighted_fndcg = metrics.fndcg(X, y, weighted_model.predict(X), similarity=similarity)
    assert weighted_fndcg > default_fndcg + 0.1
