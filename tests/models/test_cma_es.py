"""FairIndvCox(solver="exact"), against objectives computed by brute force."""

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.util import Surv

import fairrepro
from fairrepro import metrics, models
from fairrepro.models import cma_es

ROSSI = fairrepro.load("rossi")
X = ROSSI.X
y = ROSSI.y
COX = models.CoxPH(ties="breslow").fit(X, y)


def make_model(**options):
    return models.FairIndvCox(**{"solver": "exact", "epochs": 5, "evaluations": 100} | options)


def make_single_pool(seed):
    """Return ``(X, y)`` with too few rows for the solver to split them into pools."""
    X, y, _ = oracle.make_tied_cohort(seed, 30)
    return X, y


def compute_objective(model, X, y, gamma, k, concordance=True, likelihood="mean"):
    """Return Eq. 13 for a fitted ``model``."""
    score = model.predict(X)
    risk_set_hazard = (y["time"][:, None] <= y["time"]) @ np.exp(score)
    terms = (np.log(risk_set_hazard) - score)[y["event"]]
    cox_loss = terms.sum() if likelihood == "sum" else terms.mean()
    fndcg = oracle.compute_fndcg_samples(X, y if concordance else None, score, k).mean()
    return cox_loss - gamma * fndcg


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"concordance": False}, {"likelihood": "sum"}])
def test_improves_on_starting_points(seed, options):
    X, y = make_single_pool(seed)
    options = options | {"gamma": 2.0, "k": 8}
    starts = [models.CoxPH(), models.FairIndvCox(epochs=5, **options)]
    start_value = min(compute_objective(start.fit(X, y), X, y, **options) for start in starts)
    for evaluations, margin in [(1, -1e-9), (200, 1e-3)]:
        model = make_model(evaluations=evaluations, **options).fit(X, y)
        assert compute_objective(model, X, y, **options) < start_value - margin


def test_single_weight_matches_grid_search():
    X, y = make_single_pool(1)
    X = X[["size"]]
    model = make_model(k=8).fit(X, y)
    minimum = compute_objective(model, X, y, gamma=1, k=8)
    for weight in np.linspace(-1, 1, 20):
        model.layers_ = [(np.array([[weight]]), np.zeros(1))]
        assert minimum < compute_objective(model, X, y, gamma=1, k=8) + 1e-3


def test_zero_gamma_matches_cox():
    assert_allclose(make_model(gamma=0).fit(X, y).coef_, COX.coef_, atol=1e-6)


@pytest.mark.parametrize("max_loss", [0, 0.01, 0.03])
def test_max_loss(max_loss):
    """The fit meets the C-index bound, raises FNDCG, and has the scale of Cox's scores."""
    model = make_model(max_loss=max_loss, evaluations=200).fit(X, y)
    assert model.score(X, y) >= COX.score(X, y) - max_loss
    assert metrics.fndcg(X, y, model.predict(X)) > metrics.fndcg(X, y, COX.predict(X))
    assert np.polyfit(model.predict(X), COX.predict(X), 1)[0] == pytest.approx(1)


def test_custom_similarity():
    weights = dict.fromkeys(X.columns.drop("age"), 0)
    similarity = metrics.Similarity(weights=weights)
    model = make_model(similarity=similarity).fit(X, y)
    assert_array_equal(make_model(feature_weights=weights).fit(X, y).coef_, model.coef_)

    def compute_fndcg(model):
        return metrics.fndcg(X, y, model.predict(X), similarity=similarity)

    baseline = max(compute_fndcg(make_model().fit(X, y)), compute_fndcg(COX))
    assert compute_fndcg(model) > baseline + 0.1  # across seeds, the difference is at least 0.16


def test_fit_preserves_global_random_state():
    state = np.random.get_state()  # noqa: NPY002
    make_model().fit(X, y)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_fit_many_mixed_solvers():
    exact, surrogate = models.fit_many([make_model(), make_model(solver="surrogate")], X, y)
    assert_array_equal(exact.coef_, make_model().fit(X, y).coef_)
    assert_array_equal(surrogate.coef_, models.FairIndvCox(epochs=5).fit(X, y).coef_)


def test_cross_validation_cache(monkeypatch):
    expected = fairrepro.cross_validate(ROSSI, {"exact": make_model(max_loss=0.01)}, folds=2)
    monkeypatch.delattr(cma_es, "search_weights")  # so that a refit would raise
    cached = fairrepro.cross_validate(ROSSI, {"exact": make_model(max_loss=0.01)}, folds=2)
    pd.testing.assert_frame_equal(cached, expected)


@pytest.mark.parametrize("row_count", [30, 345, 8000, 500_000])
def test_pool_sizes_and_stratification(row_count):
    event = np.arange(row_count) < 20
    pools = list(cma_es._draw_pools(event, 10, np.random.default_rng(0)))
    assert sum(map(len, pools)) <= 10_000
    for pool in pools:
        assert 10 < len(pool) <= 2500
        assert event[pool].any()


def test_constant_columns():
    X = np.ones((40, 2))
    model = make_model().fit(X, Surv.from_arrays(np.ones(40, bool), np.arange(40)))
    assert_array_equal(model.predict(X), 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "cma"}, "Unknown solver"),
        ({"hidden": (4,)}, "needs a linear model"),
        ({"evaluations": 0}, "evaluations must be"),
        ({"max_loss": -0.01}, "max_loss must be"),
        ({"max_loss": 0.01, "solver": "surrogate"}, "max_loss needs solver='exact'"),
        ({"similarity": metrics.Similarity(), "feature_weights": {"age": 2}}, "not both"),
    ],
)
def test_invalid_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        models.fit_many([models.FairIndvCox(epochs=5), make_model(**options)], X, y)


def test_column_limit():
    with pytest.raises(ValueError, match="100 encoded columns, not 101"):
        make_model().fit(np.random.default_rng(0).normal(size=(len(y), 101)), y)
