import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sksurv.util import Surv

import fairrepro
from fairrepro import metrics
from fairrepro.metrics import ndcg
from fairrepro.metrics.input_index import EuclideanIndex
from fairrepro.metrics.pool import as_pool
from fairrepro.utils import threads

SEEDS = st.integers(0, 10**6)
ROW_COUNTS = st.integers(4, 60)


def test_rossi_reference_values():
    rossi = fairrepro.load("rossi")
    X = rossi.X
    y = rossi.y
    score = (X.prio / 8 - X.age / 16).to_numpy()
    assert_allclose(metrics.fndcg(X, y, score), 0.196467, atol=1e-4)
    assert_allclose(metrics.fndcg(X, None, score, concordance=False), 0.198245, atol=1e-4)
    assert_allclose(metrics.fndcg_chance(X), 0.107843, atol=1e-4)
    assert_allclose(metrics.fndcg(X, y, np.zeros(len(y))), 0.107843, atol=1e-4)
    assert_allclose(metrics.neighbour_gap(X, score), 0.124122, atol=1e-4)
    assert_allclose(metrics.concordance_index(y, score), 0.629280, atol=1e-4)


@given(SEEDS, ROW_COUNTS, st.integers(1, 12), st.booleans())
def test_metrics_match_oracle(seed, row_count, k, concordance):
    X, y, score = oracle.make_tied_cohort(seed, row_count)
    k = min(k, row_count - 1)
    expected = oracle.compute_fndcg_samples(X, y if concordance else None, score, k)
    assert_allclose(metrics.fndcg_samples(X, y, score, k, concordance=concordance), expected)

    expected = oracle.compute_neighbour_gaps(X, score, k)
    assert_allclose(metrics.neighbour_gap_samples(X, score, k), expected, atol=1e-12)

    expected = oracle.compute_fndcg_samples(X, None, np.zeros(row_count), k).mean()
    assert_allclose(metrics.fndcg_chance(X, k), expected)


@pytest.mark.parametrize(("scale", "k"), [(1, 10), (1e-6, 10), (12, 10), (1, 80)])
def test_deep_output_tree_matches_oracle(scale, k):
    X, y, _ = oracle.make_tied_cohort(5, 300)
    score = scale * np.random.default_rng(0).normal(size=len(X))
    score[0] = 50 * scale  # at scale=12, all other rows tie as this outlier's nearest neighbour
    expected = oracle.compute_fndcg_samples(X, y, score, k)
    assert_allclose(metrics.fndcg_samples(X, y, score, k), expected)


def test_blocks_and_threads_match_oracle(monkeypatch):
    monkeypatch.setattr(threads, "get_thread_count", lambda: 2)  # conftest.py limits it to 1
    X, _, score = oracle.make_tied_cohort(3, 2500)
    X["spread"] = np.random.default_rng(0).normal(size=len(X)).round(1)
    expected = oracle.compute_fndcg_samples(X, None, score, 10)
    assert_allclose(metrics.fndcg_samples(X, None, score, concordance=False), expected)

    expected = oracle.compute_neighbour_gaps(X, score, 10)
    assert_allclose(metrics.neighbour_gap_samples(X, score), expected)


@pytest.mark.parametrize("kind", ["wide", "far clusters", "binary", "tiny"])
def test_euclidean_index_precision(kind):
    """The search is exact on inputs whose distances single precision cannot resolve."""
    rng = np.random.default_rng(0)
    rows = {
        "wide": rng.normal(size=(1500, 200)),
        "far clusters": rng.normal(size=(3000, 4)) * 1e-5 + rng.integers(0, 2, (3000, 1)) * 1e3,
        "binary": (rng.random((3000, 25)) < 0.1) * rng.uniform(1, 2, 25),
        "tiny": np.vstack([rng.normal(size=(1000, 3)) * 1e-25, np.ones((1, 3))]),
    }[kind]
    index = EuclideanIndex(rows)
    assert (index.points[index.point_index] == rows).all()
    _, distances = index.search(np.arange(len(index.points)), 12)
    assert_allclose(distances, np.sort(cdist(index.points, index.points))[:, :12], rtol=1e-12)


@given(SEEDS, ROW_COUNTS, st.floats(-50, 50), st.floats(0.001, 1000))
def test_order_shift_and_unit_invariance(seed, row_count, shift, unit):
    X, y, score = oracle.make_tied_cohort(seed, row_count)
    order = np.random.default_rng(seed).permutation(row_count)
    X_rescaled = X.assign(size=X["size"] * unit + 32, constant=7).iloc[order]
    shifted_score = score[order] + shift
    expected = metrics.fndcg(X, y, score, 3)
    assert metrics.fndcg(X.iloc[order], y[order], score[order], 3) == expected
    assert_allclose(metrics.fndcg(X_rescaled, y[order], shifted_score, 3), expected)

    expected = metrics.neighbour_gap(X, score, 3)
    assert_allclose(metrics.neighbour_gap(X_rescaled, shifted_score, 3), expected)


@pytest.mark.parametrize(
    ("name", "gain"),
    [
        ("inverse", lambda distance: 1 / (1 + distance)),
        ("scaled", lambda distance: np.exp(-distance / 6**0.5)),
    ],
)
def test_gain_matches_oracle(name, gain):
    X, y, score = oracle.make_tied_cohort(1, 50)
    samples = metrics.fndcg_samples(X, y, score, similarity=metrics.Similarity(gain=name))
    assert_allclose(samples, oracle.compute_fndcg_samples(X, y, score, 10, gain))


def test_feature_weights():
    """A weight of 0 drops a feature, and a weight of sqrt(2) duplicates it."""
    X, y, score = oracle.make_tied_cohort(1, 50)
    similarity = metrics.Similarity(weights={"kind": 0, "size": 2**0.5})
    expected = metrics.fndcg(X.drop(columns="kind").assign(size_copy=X["size"]), y, score)
    assert_allclose(metrics.fndcg(X, y, score, similarity=similarity), expected)


@pytest.mark.parametrize("scale", [1e-300, 1e3, 1e300, 8e307])
def test_outlier_and_extreme_scores(scale):
    X, y, score = oracle.make_tied_cohort(2, 50)
    X.loc[0, "size"] = 1e6
    similarity = metrics.Similarity(scaling="none")
    samples = metrics.fndcg_samples(X, y, score * scale, similarity=similarity)
    assert ((samples >= 0) & (samples <= 1)).all()


def test_large_tie_estimate(monkeypatch):
    """A sampled tie gives an Estimate, which is independent of row order."""
    X = np.random.default_rng(0).normal(size=(3000, 3))
    exact = metrics.fndcg_chance(metrics.Pool(X))
    assert type(exact) is float

    monkeypatch.setattr(ndcg, "MAX_EXACT_POOL", 1000)
    estimate = metrics.fndcg_chance(metrics.Pool(X))
    assert 0 < abs(estimate - exact) < 4 * estimate.standard_error < 0.002
    assert "estimate" in str(pickle.loads(pickle.dumps(estimate)))
    assert metrics.fndcg(X[::-1], None, np.ones(3000), concordance=False) == estimate
    with pytest.warns(UserWarning, match="estimates"):
        metrics.fndcg_samples(X, None, np.ones(3000), concordance=False)


def test_large_tie_estimate_duplicate_rows(monkeypatch):
    X = np.random.default_rng(0).normal(size=(12_000, 3))
    X[3000:] = X[0]
    exact = metrics.fndcg_chance(metrics.Pool(X))
    monkeypatch.setattr(ndcg, "MAX_EXACT_POOL", 1000)
    estimate = metrics.fndcg_chance(metrics.Pool(X))
    assert abs(estimate - exact) < 4 * estimate.standard_error < 0.001


def test_fndcg_estimate_standard_error():
    X, y, score = oracle.make_tied_cohort(5, 600)
    exact = metrics.fndcg(X, y, score)
    estimates = [metrics.fndcg_estimate(X, y, score, people=100, seed=seed) for seed in range(60)]
    z_scores = [(estimate - exact) / estimate.standard_error for estimate in estimates]
    assert abs(np.mean(z_scores)) < 0.6
    assert 0.7 < np.std(z_scores) < 1.4
    assert_allclose(metrics.fndcg_estimate(X, y, score, people=600), exact)


def test_pool_cache():
    X = np.random.default_rng(0).normal(size=(40, 2))
    pool = as_pool(X, 5, None)
    assert as_pool(X.copy(), 5, None) is pool
    assert list(pool.neighbours(0, 4)) == list(np.argsort(oracle.compute_distances(X)[0])[1:5])
    X[3, 1] += 1
    assert as_pool(X, 5, None) is not pool


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"log_hazard": [0, 1, np.nan, 3]}, "log_hazard has 1 NaN"),
        ({"log_hazard": [0, 1, 2]}, "X has 4, log_hazard has 3"),
        ({"X": [[0], [1], [np.inf], [2]]}, "X's column 0 has 1 NaN or infinite"),
        ({"X": pd.DataFrame({"a": ["x", None, "y", "y"]})}, "X's column 'a' has 1 NaN"),
        ({"X": [0, 1, 2, 3]}, "X must be two-dimensional"),
        ({"y": Surv.from_arrays([1, 0, 1, 0], [1, -2, 3, 4])}, "y has negative times"),
        ({"y": Surv.from_arrays([False] * 4, [1, 2, 3, 4])}, "y has no events"),
        ({"y": Surv.from_arrays([True] * 4, [1, 1, 1, 1])}, "y has no comparable pair"),
        ({"y": np.ones((4, 2))}, "y must be a structured array"),
        ({"y": None}, "y is needed"),
        ({"k": 4}, "k must be less than the number of people, 4"),
        ({"k": 1.5}, "k must be a whole number"),
        ({"similarity": metrics.Similarity(weights={"z": 1})}, r"weights names \['z'\]"),
    ],
)
def test_fndcg_invalid_input(overrides, message):
    y = Surv.from_arrays([1, 0, 1, 0], [1, 2, 3, 4])
    arguments = {"X": [[0], [1], [2], [4]], "y": y, "log_hazard": [0, 1, 2, 3], "k": 2}
    with pytest.raises(ValueError, match=message):
        metrics.fndcg(**arguments | overrides)
