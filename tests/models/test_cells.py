import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

import fairrepro
from fairrepro import metrics, models
from fairrepro.models import cell_levels, cells, newton
from fairrepro.validation.splits import split_cohort

ROSSI = fairrepro.load("rossi").blind()
X = ROSSI.X
y = ROSSI.y


@pytest.fixture(scope="module")
def model():
    return models.CellCox().fit(X, y)


def simulate_outcomes(log_hazard, rng):
    """Return uncensored outcomes with exponential times."""
    return Surv.from_arrays(np.ones(len(log_hazard), bool), rng.exponential(np.exp(-log_hazard)))


def test_predict_batch_invariance(model):
    expected = model.predict(X)
    assert_array_equal([model.predict(X[i : i + 1])[0] for i in range(40)], expected[:40])
    indices = np.random.default_rng(0).integers(len(X), size=9000)
    assert_array_equal(model.predict(X.iloc[indices]), expected[indices])


def test_pickle_clone_and_determinism(model):
    expected = model.predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
    assert_array_equal(clone(model).fit(X, y).predict(X), expected)
    assert_array_equal(models.CellCox(random_state=None).fit(X, y).predict(X), expected)
    with pytest.raises(NotFittedError):
        clone(model).apply(X)


def test_thread_count_invariance(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # lets scikit-learn exceed the number of cores
    cohort = fairrepro.load("support").blind().sample(3000)
    centres = set()
    scores = set()
    for thread_count in (1, 4):
        with threadpool_limits(thread_count):
            model = models.CellCox().fit(cohort.X, cohort.y)
            centres.add(model.centres_.tobytes())
            scores.add(model.predict(cohort.X).tobytes())
    assert len(centres) == 1
    assert len(scores) == 1


def test_apply_nearest_centre(model):
    points = np.column_stack([model.encoder_.transform(X), model.stretch_ * model.predict_risk(X)])
    assert_array_equal(model.apply(X), cdist(points, model.centres_).argmin(axis=1))


def test_cells_table(model):
    risk = model.predict_risk(X)
    labels = model.apply(X)
    for label, cell in model.cells_.iterrows():
        is_member = labels == label
        assert cell.people == is_member.sum()
        assert cell.events == y["event"][is_member].sum()
        assert cell.mean_risk == pytest.approx(risk[is_member].mean())
        assert_allclose(model.predict(X[is_member]), cell.log_hazard, atol=0.05)
    assert model.cells_.people.sum() == len(X)
    assert model.cells_.log_hazard.is_monotonic_increasing


@pytest.mark.parametrize("gamma", [0, 1, 100])
def test_level_calibration(gamma):
    """The modelled risk regresses on the levels with slope 1, so that they are not inflated."""
    model = models.CellCox(gamma=gamma).fit(X, y)
    level = model.cells_.log_hazard.to_numpy()[model.apply(X)]
    assert_allclose(np.polyfit(level, model.predict_risk(X), 1), [1, 0], atol=1e-9)
    assert model.predict(X).std() < model.predict_risk(X).std()
    assert np.allclose(model.cells_.log_hazard, model.cells_.mean_risk) == (gamma == 0)


def test_c_index_loss_matches_simulation():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    y = simulate_outcomes(risk, rng)
    coarse_score = np.round(risk + rng.normal(size=len(risk)) / 2)
    expected = metrics.concordance_index(y, risk) - metrics.concordance_index(y, coarse_score)
    assert cells.estimate_c_index_loss(risk, coarse_score) == pytest.approx(expected, abs=0.005)


def test_ridge_matches_sksurv():
    rows = np.random.default_rng(0).normal(size=(len(y), 4))
    weights, *_ = newton.maximise_likelihood(rows, y["event"], y["time"], 30.0, "breslow")
    assert_allclose(weights, CoxPHSurvivalAnalysis(alpha=30).fit(rows, y).coef_, atol=1e-6)


def test_risk_model_nonlinear_recovery():
    """The risk model recovers a nonlinear effect and an interaction, without shrinkage."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(10_000, 3))
    true_risk = X[:, 0] + np.cos(X[:, 1]) + X[:, 0] * X[:, 2] / 4
    y = simulate_outcomes(true_risk, rng)
    risk = models.CellCox(gamma=0, n_cells=5).fit(X, y).predict_risk(X)
    assert np.polyfit(true_risk, risk, 1)[0] == pytest.approx(1, abs=0.03)
    assert np.std(risk - true_risk) < 0.1


def test_irrelevant_features():
    """The default tolerance and max_loss preserve accuracy when 27 of 30 features are noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 30))
    y = simulate_outcomes(X[:, :3].sum(axis=1), rng)

    def compute_c_index(model):
        return model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])

    c_index = compute_c_index(models.CellCox())
    assert c_index > compute_c_index(models.CoxPH()) - 0.015
    assert c_index > compute_c_index(models.CellCox(tolerance=1, max_loss=1)) + 0.02


def test_max_loss_large_gamma():
    def estimate_loss(max_loss):
        model = models.CellCox(gamma=30, max_loss=max_loss).fit(X, y)
        return cells.estimate_c_index_loss(model.predict_risk(X), model.predict(X))

    assert estimate_loss(max_loss=0.008) <= 0.008
    assert estimate_loss(max_loss=1) > 0.008


def test_survival_matches_event_rate(model):
    survival = model.survival_curves(X)([52])
    assert survival.mean() == pytest.approx(1 - y["event"].mean(), abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_ascent_local_optimum(seed):
    """Moving any one cell to another grid index does not raise the objective."""
    rng = np.random.default_rng(seed)
    cell_count = 8
    cell_indices = np.arange(cell_count)
    grid = np.arange(7)
    size = rng.integers(5, 20, cell_count)
    cost = rng.random((cell_count, len(grid)))
    gain = rng.random((cell_count, cell_count)) * size * size[:, None]
    adjacency = rng.random((cell_count, cell_count))
    grid_distance = np.abs(grid[:, None] - grid)
    gap = 0.1 * grid_distance
    kernel = 0.5**grid_distance

    def compute_objective(assignment):
        pairs = np.ix_(assignment, assignment)
        fndcg = ((kernel[pairs] * gain).sum(axis=1) / (2 + kernel[pairs] @ size)).sum()
        return fndcg - cost[cell_indices, assignment].sum() - (adjacency * gap[pairs]).sum()

    solution = cell_levels._run_ascent(size, cost, gain, kernel, adjacency + adjacency.T, gap)
    single_moves = [
        np.where(cell_indices == cell, index, solution) for cell in cell_indices for index in grid
    ]
    assert compute_objective(solution) == pytest.approx(max(map(compute_objective, single_moves)))
    assert compute_objective(solution) > compute_objective(cost.argmin(axis=1))


@given(
    row_count=st.integers(2, 40),
    event_count=st.integers(1, 3),
    value_count=st.integers(1, 4),
    column_count=st.integers(1, 3),
    seed=st.integers(0, 99),
)
def test_degenerate_data(row_count, event_count, value_count, column_count, seed):
    """Small, tied or constant data fits without a warning, and equal rows get equal scores."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(value_count, size=(row_count, column_count))).assign(constant="a")
    y = Surv.from_arrays(np.arange(row_count) < event_count, rng.integers(5, size=row_count))
    model = models.CellCox().fit(X, y)
    score = pd.Series(model.predict(X))
    assert np.isfinite(score).all()
    assert (score.groupby([X[name] for name in X]).nunique() == 1).all()
    assert len(model.cells_) <= len(X.drop_duplicates())
    assert np.isfinite(model.predict(X.assign(constant="unseen"))).all()


def test_large_cohort_subsampling(monkeypatch):
    """The cells come from a seeded sample, but cells_ counts every row."""
    monkeypatch.setattr(cells, "RISK_SAMPLE_SIZE", 300)
    monkeypatch.setattr(cells, "CELL_SAMPLE_SIZE", 100)
    model = models.CellCox(random_state=0).fit(X, y)
    assert len(model.cells_) == 12
    assert model.cells_.people.sum() == len(X)
    assert_array_equal(clone(model).fit(X, y).predict(X), model.predict(X))
    reseeded = models.CellCox(random_state=1).fit(X, y)
    assert (reseeded.predict_risk(X) != model.predict_risk(X)).all()


def test_extreme_outlier():
    cohort = fairrepro.load("support").blind().sample(1500)
    X = cohort.X.assign(crea=cohort.X["crea"].where(cohort.X.index > 0, 1e9))
    assert models.CellCox().fit(X, cohort.y).score(X, cohort.y) > 0.58


def test_held_out_fairness_and_accuracy():
    cohort = fairrepro.load("support").blind()
    train, test = map(cohort.take, split_cohort(cohort, folds=5, repeats=1, seed=0)[0])
    cox_score = models.CoxPH().fit(train.X, train.y).predict(test.X)
    score = models.CellCox().fit(train.X, train.y).predict(test.X)
    assert metrics.fndcg(test.X, test.y, score) > 1.7 * metrics.fndcg(test.X, test.y, cox_score)
    assert metrics.neighbour_gap(test.X, score) < metrics.neighbour_gap(test.X, cox_score)
    cox_c_index = metrics.concordance_index(test.y, cox_score)
    assert metrics.concordance_index(test.y, score) > cox_c_index - 0.01


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gamma", -1),
        ("n_cells", 0),
        ("n_cells", 1001),
        ("tolerance", np.nan),
        ("max_loss", -1),
        ("random_state", -1),
    ],
)
def test_invalid_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        models.CellCox(**{name: value}).fit(X, y)
