"""scikit-survival's estimators in ``cross_validate``, against manual loops."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv import ensemble, linear_model, meta, preprocessing, svm, tree
from sksurv import metrics as sksurv_metrics
from sksurv.functions import StepFunction

import fairrepro
from fairrepro import metrics, models
from fairrepro.validation import adapters
from fairrepro.validation.fitting import held_out

pytestmark = pytest.mark.filterwarnings(
    "ignore:::sksurv", "ignore::sklearn.exceptions.ConvergenceWarning"
)

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=120), "b": RNG.normal(size=120)})
X["ward"] = pd.Categorical(RNG.choice(["east", "north", "west"], 120))
TIME = 1 + RNG.weibull(2, 120) * np.exp(2 - X["a"] + (X["ward"] == "west")).to_numpy()
Y = np.rec.fromarrays([RNG.random(120) < 0.8, TIME], names="event,time")
COHORT = fairrepro.Cohort(X, Y)
X_ENCODED = pd.get_dummies(X, drop_first=True, dtype=float)

Cox = linear_model.CoxPHSurvivalAnalysis
Ridge = linear_model.IPCRidge
Boosting = ensemble.GradientBoostingSurvivalAnalysis
Componentwise = ensemble.ComponentwiseGradientBoostingSurvivalAnalysis
ENSEMBLE_OPTIONS = {"n_estimators": 10, "random_state": 0}
COX_MODELS = [("weak", Cox(alpha=0.1)), ("strong", Cox(alpha=10))]
RIDGE_MODELS = [("weak", Ridge(alpha=0.1)), ("strong", Ridge(alpha=10))]
SELECTION_OPTIONS = {"n_estimators": 2, "min_correlation": -1, "cv": KFold(2)}
SELECTION_OPTIONS["scorer"] = lambda model, X, y, **_: model.score(X, y)


def make_grid_search(model, **grid):
    return GridSearchCV(model, grid, cv=2)


# Each estimator, what it predicts, and whether it has survival curves.
CASES = [
    (Cox(), "hazard", True),
    (linear_model.CoxnetSurvivalAnalysis(), "hazard", True),
    (linear_model.CoxnetSurvivalAnalysis(fit_baseline_model=True), "hazard", True),
    (Ridge(), "time", False),
    *[
        (estimator_class(**ENSEMBLE_OPTIONS), "hazard", True)
        for estimator_class in (Boosting, Componentwise)
    ],
    *[(Boosting(loss=loss, **ENSEMBLE_OPTIONS), "time", False) for loss in ("squared", "ipcwls")],
    (Componentwise(loss="squared", random_state=0), "time", False),
    (ensemble.RandomSurvivalForest(**ENSEMBLE_OPTIONS), "sum", True),
    (ensemble.RandomSurvivalForest(low_memory=True, **ENSEMBLE_OPTIONS), "sum", False),
    (ensemble.ExtraSurvivalTrees(**ENSEMBLE_OPTIONS), "sum", True),
    (tree.SurvivalTree(min_samples_leaf=8, random_state=0), "sum", True),
    (tree.ExtraSurvivalTree(min_samples_leaf=8, max_features=None, random_state=0), "sum", True),
    (svm.FastSurvivalSVM(random_state=0), "hazard", False),
    (svm.FastSurvivalSVM(rank_ratio=0.5, fit_intercept=True, random_state=0), "time", False),
    (svm.FastKernelSurvivalSVM(random_state=0), "hazard", False),
    (svm.FastKernelSurvivalSVM(rank_ratio=0, fit_intercept=True, random_state=0), "time", False),
    (svm.HingeLossSurvivalSVM(), "hazard", False),
    (svm.MinlipSurvivalAnalysis(), "hazard", False),
    (svm.NaiveSurvivalSVM(random_state=0), "hazard", False),
    (meta.Stacking(Cox(alpha=1), RIDGE_MODELS, probabilities=False), "hazard", True),
    (meta.Stacking(Ridge(), COX_MODELS, probabilities=False), "time", False),
    (meta.Stacking(meta.MeanEstimator(), RIDGE_MODELS, probabilities=False), "time", False),
    (meta.EnsembleSelection(COX_MODELS, **SELECTION_OPTIONS), "hazard", False),
    (meta.EnsembleSelection(RIDGE_MODELS, **SELECTION_OPTIONS), "time", False),
    (meta.EnsembleSelectionRegressor(RIDGE_MODELS, **SELECTION_OPTIONS), "time", False),
    (make_pipeline(StandardScaler(), Ridge()), "time", False),
    (
        make_grid_search(make_pipeline(StandardScaler(), Ridge()), ipcridge__alpha=[1, 9]),
        "time",
        False,
    ),
    (
        make_grid_search(
            sksurv_metrics.as_concordance_index_ipcw_scorer(Ridge(), tau=9), estimator__alpha=[1]
        ),
        "time",
        False,
    ),
    (
        make_grid_search(make_pipeline(StandardScaler(), Cox()), standardscaler__with_std=[True]),
        "hazard",
        True,
    ),
    (make_grid_search(Cox(), alpha=[0.1, 1]), "hazard", True),
]


def run_cross_validation(model, cohort=COHORT):
    return fairrepro.cross_validate(cohort, {"model": model}, folds=2, k=5)


def test_all_sksurv_estimators_covered():
    modules = ensemble, linear_model, meta, svm, tree
    exported = {
        estimator_class
        for module in modules
        for _, estimator_class in inspect.getmembers(module, inspect.isclass)
    }
    assert exported - {type(case[0]) for case in CASES} == {meta.MeanEstimator}  # only a component


@pytest.mark.parametrize(
    ("model", "output_type", "has_curves"), CASES, ids=[type(case[0]).__name__ for case in CASES]
)
def test_scores_match_manual_loop(model, output_type, has_curves):
    rows = run_cross_validation(model)
    for fold, row in zip(held_out(COHORT, {}, folds=2), rows.itertuples(), strict=True):
        fitted = clone(model).fit(X_ENCODED.iloc[fold.train], fold.y_train)
        score = fitted.predict(X_ENCODED.iloc[fold.test])
        if output_type != "hazard":
            score = np.log(score) if output_type == "sum" else -np.log(score)
        outcomes = fold.y["event"], fold.y["time"]
        c_index = sksurv_metrics.concordance_index_censored(*outcomes, score)[0]
        assert row.c_index == pytest.approx(c_index)
        assert row.fndcg == pytest.approx(metrics.fndcg(fold.X, fold.y, score, 5))
        brier = np.nan
        if has_curves:
            inner_model = getattr(fitted, "best_estimator_", fitted)
            if isinstance(inner_model, linear_model.CoxnetSurvivalAnalysis):
                inner_model.set_params(fit_baseline_model=True).fit(
                    X_ENCODED.iloc[fold.train], fold.y_train
                )
            survival_functions = inner_model.predict_survival_function(X_ENCODED.iloc[fold.test])
            survival = np.array([function(fold.times) for function in survival_functions])
            brier = metrics.integrated_brier_score(fold.y_train, fold.y, survival, fold.times)
        assert row.brier == pytest.approx(brier, nan_ok=True)
    assert rows.c_index.mean() > 0.6


def test_wrapped_model_scores():
    """A fairrepro model scores the same inside a search or a pipeline."""
    model = models.FairIndvCox(epochs=2, k=5)
    for wrapped in make_grid_search(model, gamma=[1.0]), make_pipeline("passthrough", model):
        pd.testing.assert_frame_equal(run_cross_validation(wrapped), run_cross_validation(model))


class CustomCox(BaseEstimator):
    def fit(self, X, y):
        self.model_ = Cox().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X) + 5


def test_custom_model_breslow_brier():
    cohort = replace(COHORT, X=X_ENCODED)
    expected = run_cross_validation(Cox(), cohort)["brier"]
    for model in CustomCox(), make_pipeline(StandardScaler(), CustomCox()):
        assert list(run_cross_validation(model, cohort)["brier"]) == pytest.approx(list(expected))


def test_pipeline_with_encoder():
    column_transformer = make_column_transformer(
        (OneHotEncoder(drop="first"), ["ward"]), remainder="passthrough"
    )
    with_missing = replace(COHORT, X=X.assign(ward=X["ward"].mask(X.index % 7 == 0)))
    for encoder in column_transformer, preprocessing.OneHotEncoder():
        for cohort in COHORT, with_missing:
            actual = run_cross_validation(make_pipeline(encoder, Cox()), cohort)
            pd.testing.assert_frame_equal(actual, run_cross_validation(Cox(), cohort))


def test_encode_degenerate_categories():
    """Duplicate, constant and unseen levels do not make a Cox fit fail."""
    X_degenerate = X.assign(copy=X["ward"], site="one", rare=np.where(X.index == 0, "yes", "no"))
    train = np.arange(1, 120)
    encoded = adapters.encode_features(Cox(), X_degenerate, train)
    assert np.array_equal(encoded[["a", "b"]], X[["a", "b"]])
    assert Cox().fit(encoded.iloc[train], COHORT.y[train]).predict(encoded) == pytest.approx(
        Cox().fit(X_ENCODED.iloc[train], COHORT.y[train]).predict(X_ENCODED)
    )
    unseen = adapters.encode_features(Cox(), pd.DataFrame({"ward": list("aabbc")}), np.arange(4))
    assert unseen["ward=b"].tolist() == [0, 0, 1, 1, 0.5]
    assert adapters.encode_features(Cox(), X_degenerate[["a", "site"]], train).shape == (120, 1)


def test_survival_outside_step_domain():
    survival_function = StepFunction(np.array([2.0, 4.0]), np.array([0.8, 0.5]), domain=(2, 4))
    survival = adapters._evaluate_survival(survival_function, np.array([1.0, 3.0, 9.0]))
    assert survival.tolist() == [1, 0.8, 0.5]
