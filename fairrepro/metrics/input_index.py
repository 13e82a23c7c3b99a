"""Exact nearest neighbours in the input space.

Equal rows collapse into one *point*. For Euclidean distance, the points are partitioned into
compact blocks, like the leaves of a k-d tree (Friedman, Bentley and Finkel, 1977), and a block that
its bounding box rules out is skipped. The rest are screened by a single-precision matrix product,
from ``|x - y|² / 2 = |x|² / 2 + |y|² / 2 - x·y``, and the candidates that pass are measured in
double precision. Under any other metric, every pair is measured.
"""

import numpy as np
from sklearn.utils import gen_batches

from fairrepro.metrics import kernels
from fairrepro.metrics.similarity import Metric
from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.linalg import multiply_rows
from fairrepro.utils.threads import limit_blas_threads, run_on_slices

_SPLIT_SAMPLE_SIZE = 200  # rows, enough to choose the column that splits a block
_PAIRS_PER_BATCH = 2_000_000  # 16 MB of distances


class EuclideanIndex:
    """The distinct ``rows``, partitioned for search in a way that is independent of their order.

    Attributes
    ----------
    points : array of shape (distinct rows, p)
    point_index : array of shape (n,)
        Each row's index into ``points``.
    """

    def __init__(self, rows: Floats) -> None:
        first_row, inverse = find_unique_rows(rows)
        blocks = _partition_rows(rows, first_row)
        order = np.concatenate(blocks)
        self.points = rows[first_row[order]]
        self.point_index = np.argsort(order)[inverse]
        self._edges = np.cumsum([0, *map(len, blocks)])
        self._low = np.minimum.reduceat(self.points, self._edges[:-1])
        self._high = np.maximum.reduceat(self.points, self._edges[:-1])
        self._scale = max(-self._low.min(), self._high.max()) or 1.0
        # A last column holds half of each squared norm. It is reduced by more than the rounding
        # error of single precision, so that the product gives a lower bound on the distance.
        p = rows.shape[1]
        self._augmented = np.empty((len(order), p + 1), np.float32)
        scaled = np.divide(self.points, self._scale, out=self._augmented[:, :p])
        self._augmented[:, p] = np.einsum("ij,ij->i", scaled, scaled) * (0.5 - (p + 8) * 2.0**-22)

    def search(self, queries: Ints, count: int) -> tuple[Ints, Floats]:
        """Return the ``count`` nearest points to each of the sorted ``queries``, and distances."""
        neighbours = np.zeros((len(queries), count), np.int64)
        squared = np.full(neighbours.shape, np.inf)
        index = self.points, self._augmented, self._scale, self._edges, self._low, self._high

        def search_slice(part: slice) -> None:
            starts = part.start + np.searchsorted(queries[part], self._edges)
            for block in np.flatnonzero(np.diff(starts)):
                rows = slice(starts[block], starts[block + 1])
                bounds = kernels.bound_block_distances(block, self._low, self._high)
                kernels.search_blocks(
                    *index, bounds, bounds.argsort(), queries[rows], neighbours[rows], squared[rows]
                )

        with limit_blas_threads():
            run_on_slices(search_slice, len(queries), min_size=1000)
        return neighbours, np.sqrt(squared)


class BruteForceIndex:
    """The interface of :class:`EuclideanIndex`, for any ``metric``."""

    def __init__(self, rows: Floats, metric: Metric) -> None:
        first_row, self.point_index = find_unique_rows(rows)
        self.points = rows[first_row]
        self.metric = metric

    def search(self, queries: Ints, count: int) -> tuple[Ints, Floats]:
        """Return the ``count`` nearest points to each of ``queries``, and their distances."""
        neighbours = np.empty((len(queries), count), np.int64)
        distances = np.empty(neighbours.shape)
        for batch in gen_batches(len(queries), _PAIRS_PER_BATCH // len(self.points)):
            pairwise = self.metric(self.points[queries[batch]], self.points)
            neighbours[batch] = np.argsort(pairwise)[:, :count]
            distances[batch] = np.take_along_axis(pairwise, neighbours[batch], axis=1)
        return neighbours, distances


def find_unique_rows(rows: Floats) -> tuple[Ints, Ints]:
    """Return one position of each distinct row, and each row's index into those.

    Sorting by a random projection makes equal rows adjacent, far faster than ``np.unique`` does.
    """
    direction = np.random.default_rng(0).normal(size=(rows.shape[1], 1))
    return kernels.label_equal_runs(rows, np.argsort(multiply_rows(rows, direction)[:, 0]))


def _partition_rows(rows: Floats, first_row: Ints) -> list[Ints]:
    """Split the distinct rows recursively into blocks, as indices into ``first_row``.

    A split is at the mean of the column with the largest between-group variance in a sample, which
    separates categories exactly. A split that would leave a tiny block is made by position instead.
    """
    blocks = []
    stack = [np.arange(len(first_row))]
    while stack:
        members = stack.pop()
        if len(members) <= kernels.BLOCK_SIZE:
            blocks.append(members)
            continue
        sample = rows[first_row[members[:: len(members) // _SPLIT_SAMPLE_SIZE]]]
        mean = sample.mean(axis=0)
        share = (sample > mean).mean(axis=0)
        variance = np.abs(sample - mean).mean(axis=0) ** 2 / (share * (1 - share) + 1e-3)
        is_balanced = np.minimum(share, 1 - share) * len(members) >= kernels.BLOCK_SIZE / 6
        column = np.argmax(variance * is_balanced)
        if is_balanced[column]:
            is_upper = rows[first_row[members], column] > mean[column]
        else:
            is_upper = np.arange(len(members)) >= len(members) // 2
        stack += [members[is_upper], members[~is_upper]]
    return blocks
