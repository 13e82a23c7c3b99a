"""The people being compared, and their nearest neighbours in the input space."""

from functools import cached_property
from typing import Any

import joblib
import numpy as np
import pandas as pd

from fairrepro.data.encoding import hash_frame
from fairrepro.metrics import kernels
from fairrepro.metrics.input_index import BruteForceIndex, EuclideanIndex
from fairrepro.metrics.similarity import Similarity, check_similarity
from fairrepro.metrics.top_k import TopKLists, compute_discounts, find_top_k
from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.checks import check_count
from fairrepro.utils.frames import as_frame

# Up to this many people, every pair may be measured.
MAX_EXACT_POOL = 20_000
# List entries under a non-Euclidean metric (400 MB). A coarse metric can tie everyone for nearest.
MAX_ENTRIES = 20_000_000
# Distances with a smaller relative difference are equal up to rounding, and tie.
TIE_TOLERANCE = 1e-9


class Pool:
    """People whose input neighbours are found once. Every metric takes one in place of ``X``.

    Parameters
    ----------
    X : array or DataFrame of shape (n, p)
        The features that define "similar".
    k : int
        Length of each person's list; less than n.
    similarity : Similarity, optional
        By default ``exp(-d)`` on standardised features.
    """

    def __init__(self, X: Any, k: int = 10, *, similarity: Similarity | None = None) -> None:
        self.k = check_count(k, "k")
        self.row_labels = pd.DataFrame(index=X.index) if isinstance(X, pd.DataFrame) else None
        similarity = check_similarity(similarity)
        rows, self.rate = similarity.encode_features(X)
        if k >= len(rows):
            raise ValueError(f"k must be less than the number of people, {len(rows)}, not {k}.")
        self.metric = similarity.build_metric(rows)
        if self.metric and len(rows) > MAX_EXACT_POOL:
            raise ValueError(
                f"metric={similarity.metric!r} can score at most {MAX_EXACT_POOL:,} people at "
                f"once, not {len(rows):,}; take a sample, or use the Euclidean metric."
            )
        self.index = BruteForceIndex(rows, self.metric) if self.metric else EuclideanIndex(rows)
        self.point_index = self.index.point_index
        self.point_sizes = np.bincount(self.point_index)

    def __len__(self) -> int:
        return len(self.point_index)

    def neighbours(self, person: int, count: int = 3) -> Ints:
        """Return the positions of the people nearest to one person, nearest first.

        Parameters
        ----------
        person : int
            A position in ``X``.
        count : int
            How many to return, up to the pool's ``k``.
        """
        points = self.lists.neighbour[slice(*self.lists.span[self.point_index[person]])]
        people = np.concatenate([np.flatnonzero(self.point_index == p) for p in points[:count]])
        return people[people != person][: min(count, self.k)]

    def compute_neighbour_weights(self, person: int) -> Floats:
        """Return everyone's weight among the k nearest to ``person``; tied people share theirs."""
        entries = slice(*self.lists.span[self.point_index[person]])
        weights = self.lists.compute_weights(np.full(self.k, 1 / self.k), entries)
        by_point = np.bincount(self.lists.neighbour[entries], weights, len(self.point_sizes))
        return np.where(np.arange(len(self)) == person, 0, by_point[self.point_index])

    @cached_property
    def lists(self) -> TopKLists:
        """Every point's input list."""
        return self.find_lists(np.arange(len(self.point_sizes)))

    @cached_property
    def ideal(self) -> Floats:
        """The result of :meth:`compute_ideal` for every point."""
        return self.compute_ideal(self.lists)

    def find_lists(self, points: Ints) -> TopKLists:
        """Return the input lists of ``points``, which are sorted."""
        limit = MAX_ENTRIES if self.metric else np.inf
        return find_top_k(
            self.index.search,
            points,
            self.point_sizes,
            self.k,
            rtol=TIE_TOLERANCE,
            max_entries=limit,
        )

    def compute_ideal(self, lists: TopKLists) -> Floats:
        """Return each point's nearest distance, and the DCG (Eq. 11) of its list in ``lists``."""
        weights = lists.compute_weights(compute_discounts(self.k))
        return kernels.compute_ideal_dcg(
            lists.span, lists.neighbour, lists.key, weights, self.point_sizes, self.rate
        )


_last_pool: dict[str, Pool] = {}


def as_pool(X: Any, k: int, similarity: Similarity | None) -> Pool:
    """Return the pool for ``X``, which is the previous call's if the arguments are equal."""
    if isinstance(X, Pool):
        if k != X.k or similarity is not None:
            raise ValueError(f"X is a Pool, which fixes the similarity and k={X.k}; pass that k.")
        return X
    similarity = check_similarity(similarity)
    if not similarity.is_cacheable:
        return Pool(X, k, similarity=similarity)
    key = f"{hash_frame(as_frame(X))}:{k!r}:{joblib.hash(similarity)}"
    pool = _last_pool.get(key) or Pool(X, k, similarity=similarity)
    _last_pool.clear()
    _last_pool[key] = pool
    return pool
