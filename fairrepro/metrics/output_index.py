"""Exact nearest neighbours in the output space (Eq. 7 and 8).

Eq. 8 depends on a person only through their hazard ``h`` and concordance ``C``, so each person is a
point in a plane. Its negative logarithm is at least ``|h_i - h_j| + |C_i - C_j|``. A k-d tree
(Friedman, Bentley and Finkel, 1977) therefore skips every node that this bound rules out.
"""

import numpy as np

from fairrepro.metrics import kernels
from fairrepro.metrics.concordance import compute_concordance_fractions, compute_dense_rank
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.threads import run_on_slices


def compute_relative_hazard(log_hazard: Floats) -> Floats:
    """Return the hazard of Eq. 7, centred because the partial likelihood leaves the offset free.

    Log-hazards over 600 above the mean are compressed monotonically, so that none overflows.
    """
    half = log_hazard / 2  # so that no difference overflows
    half -= (np.sort(half) / len(half)).sum()
    return np.exp(2 * np.clip(half, -400, 300) + np.log1p(np.maximum(half - 300, 0)) / 8)


class OutputIndex:
    """The distinct (hazard, concordance) points of a score. Without ``y``, hazards alone.

    Attributes
    ----------
    point_index : array of shape (n,)
        Each person's point.
    """

    def __init__(self, log_hazard: Floats, y: Outcomes | None) -> None:
        hazard = compute_relative_hazard(log_hazard)
        if y is None:
            concordant = comparable = np.ones_like(hazard)
        else:
            concordant, comparable = compute_concordance_fractions(y, log_hazard)
        concordance = concordant / comparable
        key = compute_dense_rank(hazard) * len(hazard) + compute_dense_rank(concordance)
        self.point_index = compute_dense_rank(key) - 1
        self._points = np.empty((self.point_index.max() + 1, 4))
        self._points[self.point_index] = np.column_stack(
            [hazard, concordance, concordant, comparable]
        )
        # The points are numbered in order of hazard.
        orders = np.stack([np.arange(len(self._points)), np.argsort(self._points[:, 1])])
        self._tree = kernels.build_tree(self._points, orders)

    def search(self, queries: Ints, count: int) -> tuple[Ints, Floats]:
        """Return the ``count`` nearest points to each query, with minus the log of Eq. 8."""
        neighbours = np.empty((len(queries), count), np.int64)
        keys = np.full(neighbours.shape, np.inf)

        def search_slice(part: slice) -> None:
            kernels.search_tree(
                self._points, *self._tree, queries[part], neighbours[part], keys[part]
            )

        run_on_slices(search_slice, len(queries), min_size=2000)
        return neighbours, keys
