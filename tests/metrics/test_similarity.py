"""Non-Euclidean metrics and embeddings, against brute force."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.decomposition import PCA

from fairrepro import metrics
from fairrepro.metrics import Similarity, input_index, pool

X, y, SCORE = oracle.make_tied_cohort(1, 60)
X_NUMERIC = X[["count", "size"]]


def assert_matches_oracle(similarity, distances, X=X, y=y, score=SCORE, k=5):
    """Assert that each metric under ``similarity`` equals the oracle's under ``distances``."""
    options = {"k": k, "similarity": similarity}
    expected = oracle.compute_fndcg_samples(X, y, score, k, distances=distances)
    assert_allclose(metrics.fndcg_samples(X, y, score, **options), expected)
    assert_allclose(metrics.fndcg_estimate(X, y, score, **options), expected.mean())

    expected = oracle.compute_fndcg_samples(X, None, np.zeros(len(X)), k, distances=distances)
    assert_allclose(metrics.fndcg_chance(X, **options), expected.mean())

    expected = oracle.compute_neighbour_gaps(X, score, k, distances=distances)
    assert_allclose(metrics.neighbour_gap_samples(X, score, **options), expected, atol=1e-12)


@given(
    st.integers(0, 10**6),
    st.integers(8, 40),
    st.integers(1, 7),
    st.sampled_from(["cityblock", "chebyshev", "cosine", lambda u, v: np.abs(u - v).sum() ** 0.5]),
)
def test_metric_matches_oracle(seed, row_count, k, metric):
    X, y, score = oracle.make_tied_cohort(seed, row_count)
    distances = oracle.compute_distances(X, metric).round(14)
    assert_matches_oracle(Similarity(metric=metric), distances, X, y, score, k)


@pytest.mark.parametrize("metric", ["mahalanobis", "seuclidean", "cosine", "canberra"])
def test_unscaled_metric_in_batches(metric, monkeypatch):
    """The metric receives uncentred rows, and estimates no parameter from a single batch."""
    monkeypatch.setattr(input_index, "_PAIRS_PER_BATCH", 200)
    rows = X_NUMERIC + 1
    distances = squareform(pdist(rows, metric)).round(14)
    assert_matches_oracle(Similarity(metric=metric, scaling="none"), distances, rows)


def test_weighted_gower():
    by_feature = [cdist(X[[name]], X[[name]]) / np.ptp(X[name]) for name in X_NUMERIC]
    for name in ("pair", "kind"):
        labels = X[name].to_numpy(object)
        by_feature.append(np.not_equal.outer(labels, labels))
    distances = np.average(by_feature, axis=0, weights=[1, 3, 1, 2])
    assert_matches_oracle(Similarity(metric="gower", weights={"size": 3, "kind": 2}), distances)


def test_embed_function():
    similarity = Similarity(embed=lambda X: X[["count", "size"]])
    assert_matches_oracle(similarity, cdist(X_NUMERIC, X_NUMERIC))


def test_embed_unfitted_transformer():
    transformer = PCA(1)
    rows = PCA(1).fit(X_NUMERIC).transform(X_NUMERIC)
    assert_matches_oracle(Similarity(embed=transformer), cdist(rows, rows).round(14), X_NUMERIC)
    assert not hasattr(transformer, "components_")


def test_embed_fitted_transformer():
    transformer = PCA(1).fit(X_NUMERIC[:5])
    rows = transformer.transform(X_NUMERIC)
    assert_matches_oracle(Similarity(embed=transformer), cdist(rows, rows).round(14), X_NUMERIC)


def test_refitted_transformer_not_cached():
    transformer = PCA(1).fit(X_NUMERIC)
    similarity = Similarity(embed=transformer)
    chance_before = metrics.fndcg_chance(X_NUMERIC, similarity=similarity)
    transformer.fit(X_NUMERIC[:5])
    assert metrics.fndcg_chance(X_NUMERIC, similarity=similarity) != chance_before


def test_embed_tensor_with_gradients():
    import torch

    rows = np.random.default_rng(0).normal(size=(30, 3))
    weights = torch.ones(3, requires_grad=True)
    similarity = Similarity(embed=lambda X: torch.tensor(X.to_numpy()) * weights)
    expected = metrics.fndcg_chance(rows, similarity=Similarity(scaling="none"))
    assert metrics.fndcg_chance(rows, similarity=similarity) == pytest.approx(expected)


def test_tied_neighbour_limit(monkeypatch):
    """The Hamming distance ties all pairs of continuous rows, which would exhaust memory."""
    monkeypatch.setattr(pool, "MAX_ENTRIES", 1000)
    rows = np.random.default_rng(0).normal(size=(60, 2))
    assert metrics.fndcg_chance(rows, similarity=Similarity(metric="cityblock")) < 1
    with pytest.raises(ValueError, match="ties over 1,000 pairs"):
        metrics.fndcg_chance(rows, similarity=Similarity(metric="hamming"))


def test_boolean_metric_uncentred():
    rows = np.random.default_rng(0).integers(2, size=(40, 8)).astype(float)

    def compute_jaccard(u, v):
        return 1 - np.minimum(u, v).sum() / np.maximum(u, v).sum()

    reference = Similarity(metric=compute_jaccard, scaling="none")
    chance = metrics.fndcg_chance(rows, similarity=Similarity(metric="jaccard"))
    assert chance == pytest.approx(metrics.fndcg_chance(rows, similarity=reference))
    assert chance < 0.95
    with pytest.raises(ValueError, match="choose from none"):
        Similarity(metric="jaccard", scaling="standard")


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"metric": "cosin"}, X, "Unknown metric 'cosin'"),
        ({"metric": "gower", "scaling": "none"}, X, "choose from range"),
        ({"metric": lambda u, v: -1}, X, "negative, NaN or infinite"),
        ({"metric": "cosine"}, np.arange(20_001)[:, None], "at most 20,000 people"),
        ({"embed": "pca"}, X, "embed must be"),
        ({"embed": lambda X: X[1:]}, X, "X has 60, embedding has 59"),
    ],
)
def test_invalid_similarity(options, rows, message):
    with pytest.raises(ValueError, match=message):
        metrics.fndcg_chance(rows, similarity=Similarity(**options))
