"""Individual fairness: FNDCG@k (Eq. 7-11), its chance level, and the neighbour gap."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairrepro.metrics.estimate import Estimate
from fairrepro.metrics.kernels import sum_rank_gaps
from fairrepro.metrics.ndcg import compute_ndcg
from fairrepro.metrics.output_index import OutputIndex
from fairrepro.metrics.pool import Pool, as_pool
from fairrepro.metrics.similarity import Similarity
from fairrepro.metrics.top_k import find_top_k
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.checks import check_count, check_lengths, check_row_order, check_vector


def fndcg(
    X: Any,
    y: Outcomes | None,
    log_hazard: ArrayLike,
    k: int = 10,
    *,
    concordance: bool = True,
    similarity: Similarity | None = None,
) -> float:
    """Return FNDCG@k (Eq. 10): are the people whose risk is most like yours also most like you?

    Higher is fairer. It falls as the pool grows, so compare scores on the same people only, and
    against :func:`fndcg_chance`. Tied outputs are averaged over their orders. The input neighbours
    of the last ``X`` are cached, so scoring another model on the same rows is fast.

    Parameters
    ----------
    X : array or DataFrame of shape (n, p), or Pool
        The features that define "similar"; categories are allowed.
    y : structured array of shape (n,)
        Event indicator, then time. May be None without ``concordance``.
    log_hazard : array of shape (n,)
        Higher means riskier. A shift changes nothing, but the scale matters.
    k : int
        Length of each person's list; less than n.
    concordance : bool
        Order outputs by Eq. 8; if false, by Eq. 7.
    similarity : Similarity, optional
        By default ``exp(-d)`` on standardised features.

    Returns
    -------
    float
        Exact, unless over 2,000 distinct rows tie in a pool of over 20,000 people: then the tie
        is sampled, and the result is an :class:`Estimate`.
    """
    pool, score = _check_scored_pool(X, log_hazard, k, similarity)
    return _compute_mean(*_compute_ratios(pool, y, score, concordance))


def fndcg_samples(
    X: Any,
    y: Outcomes | None,
    log_hazard: ArrayLike,
    k: int = 10,
    *,
    concordance: bool = True,
    similarity: Similarity | None = None,
) -> Floats:
    """Return each person's term of :func:`fndcg`, with a warning if any is an estimate.

    Parameters
    ----------
    X, y, log_hazard, k, concordance, similarity
        As for :func:`fndcg`.
    """
    pool, score = _check_scored_pool(X, log_hazard, k, similarity)
    ratios, variance = _compute_ratios(pool, y, score, concordance)
    if not np.isnan(variance):
        warnings.warn("Some values are estimates: a large tie was sampled.", stacklevel=2)
    return ratios


def fndcg_estimate(
    X: Any,
    y: Outcomes | None,
    log_hazard: ArrayLike,
    k: int = 10,
    *,
    people: int = 5000,
    seed: int = 0,
    concordance: bool = True,
    similarity: Similarity | None = None,
) -> Estimate:
    """Estimate :func:`fndcg` from a sample of people, each compared with the whole pool.

    Parameters
    ----------
    X, y, log_hazard, k, concordance, similarity
        As for :func:`fndcg`.
    people : int
        The sample's size, at least 2.
    seed : int
        Seeds the sample.
    """
    pool, score = _check_scored_pool(X, log_hazard, k, similarity)
    size = min(check_count(people, "people", 2), len(pool))
    sample = np.random.default_rng(seed).choice(len(pool), size, replace=False)
    ratios, tie_variance = _compute_ratios(pool, y, score, concordance, sample)
    variance = ratios.var(ddof=1) / size * (1 - size / len(pool))
    return Estimate(ratios.mean(), np.sqrt(variance + np.nan_to_num(tie_variance) / size**2))


def fndcg_chance(X: Any, k: int = 10, *, similarity: Similarity | None = None) -> float:
    """Return the FNDCG@k of a random order, which is also that of a constant score.

    It needs all pairs, so it is exact up to 20,000 people (or 2,000 distinct rows) and an
    :class:`Estimate` above that.

    Parameters
    ----------
    X, k, similarity
        As for :func:`fndcg`.
    """
    pool = as_pool(X, k, similarity)
    return fndcg(pool, None, np.zeros(len(pool)), k, concordance=False)


def neighbour_gap(
    X: Any, log_hazard: ArrayLike, k: int = 10, *, similarity: Similarity | None = None
) -> float:
    """Return the mean gap in risk percentile between people and their k nearest neighbours.

    Lower is fairer: a constant score gets 0, and a random one about 1/3. This asks the converse
    of :func:`fndcg`: do similar people get similar risks? Neighbours tied at the k-th distance
    share its weight.

    Parameters
    ----------
    X, k, similarity
        As for :func:`fndcg`.
    log_hazard : array of shape (n,)
        Only its order matters.
    """
    return _compute_mean(neighbour_gap_samples(X, log_hazard, k, similarity=similarity))


def neighbour_gap_samples(
    X: Any, log_hazard: ArrayLike, k: int = 10, *, similarity: Similarity | None = None
) -> Floats:
    """Return each person's term of :func:`neighbour_gap`.

    Parameters
    ----------
    X, log_hazard, k, similarity
        As for :func:`neighbour_gap`.
    """
    pool, score = _check_scored_pool(X, log_hazard, k, similarity)
    _, level, counts = np.unique(score, return_inverse=True, return_counts=True)
    rank = (np.cumsum(counts) - counts / 2)[level]
    sorted_ranks = rank[np.argsort(pool.point_index * len(counts) + level)]
    gaps = sum_rank_gaps(
        rank,
        pool.point_index,
        sorted_ranks,
        np.cumulative_sum(sorted_ranks, include_initial=True),
        np.cumulative_sum(pool.point_sizes, include_initial=True),
        pool.lists.span,
        pool.lists.neighbour,
        pool.lists.compute_weights(np.full(k, 1 / k)),
    )
    return gaps / len(pool)


def _check_scored_pool(
    X: Any, log_hazard: ArrayLike, k: int, similarity: Similarity | None
) -> tuple[Pool, Floats]:
    """Return the pool of ``X``, and one log-hazard for each of its rows."""
    check_row_order(X=X.row_labels if isinstance(X, Pool) else X, log_hazard=log_hazard)
    score = check_vector(log_hazard, "log_hazard")
    pool = as_pool(X, k, similarity)
    check_lengths(X=pool, log_hazard=score)
    return pool, score


def _compute_ratios(
    pool: Pool, y: Outcomes | None, score: Floats, concordance: bool, people: Ints | None = None
) -> tuple[Floats, float]:
    """Find the output lists of ``people``, and return ``compute_ndcg`` of those."""
    if y is not None:
        check_lengths(X=pool, y=y)
    elif concordance:
        raise ValueError("y is needed for the concordance factor; or pass concordance=False.")
    index = OutputIndex(score, y if concordance else None)
    sizes = np.bincount(index.point_index)
    queries = np.arange(len(sizes)) if people is None else np.unique(index.point_index[people])
    lists = find_top_k(index.search, queries, sizes, pool.k)
    return compute_ndcg(pool, index.point_index, lists, people)


def _compute_mean(values: Floats, variance: float = np.nan) -> float:
    """Return the mean of ``values``: an ``Estimate`` if their sum has a sampling ``variance``."""
    mean = float(np.sort(values).mean())  # sorted, so that row order cannot affect rounding
    return mean if np.isnan(variance) else Estimate(mean, np.sqrt(variance) / len(values))
