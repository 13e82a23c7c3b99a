"""CellCox's risk model: a ridge Cox model with rank and RBF features. It is deterministic.

Ranks make it robust to skewed columns. Radial basis functions of the ranks give nonlinear effects
and interactions, as in the Nyström approximation of a Gaussian kernel (Williams and Seeger, 2001).
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from fairrepro.models.newton import maximise_likelihood
from fairrepro.utils.array_types import Bools, Floats, Ints
from fairrepro.utils.linalg import multiply_rows

QUANTILE_COUNT = 50  # the quantiles that define a column's ranks
MAX_RBF_COUNT = 60
# Penalties on the summed likelihood, whose effect shrinks as the number of events grows.
LINEAR_RIDGE = 150.0
RBF_RIDGE = 8.0


class RiskModel:
    """A log-hazard that is linear in the columns, their ranks, and RBFs of those ranks.

    Attributes
    ----------
    knots : list
        Each column's distinct quantiles, with their counts.
    peaks : array
        The RBFs' centres. Users' pickles store these attributes by name.
    """

    def __init__(self, rows: Floats, event: Bools, time: Floats) -> None:
        quantiles = np.quantile(rows, np.linspace(0, 1, QUANTILE_COUNT), axis=0, method="nearest")
        self.knots = [np.unique(column, return_counts=True) for column in quantiles.T]
        distinct = np.unique(self._compute_ranks(rows), axis=0)
        self.peaks = distinct[space_evenly(len(distinct), MAX_RBF_COUNT)]
        # Whitening makes the RBFs' ridge a penalty on the roughness of their sum.
        eigenvalues, eigenvectors = np.linalg.eigh(self._compute_rbfs(self.peaks))
        is_positive = eigenvalues > 1e-6
        whitening = eigenvectors[:, is_positive] / np.sqrt(RBF_RIDGE * eigenvalues[is_positive])
        basis = block_diag(np.eye(2 * rows.shape[1]) / np.sqrt(LINEAR_RIDGE), whitening)
        features = self._expand_features(rows)
        mean = features.mean(axis=0)
        design = (features - mean) @ basis
        self.weights = basis @ maximise_likelihood(design, event, time, 1.0, "breslow")[0]
        self.bias = -mean @ self.weights

    def __call__(self, rows: Floats) -> Floats:
        """Return the log-hazards of encoded ``rows``. Those of the training rows average 0."""
        return multiply_rows(self._expand_features(rows), self.weights[:, None])[:, 0] + self.bias

    def _expand_features(self, rows: Floats) -> Floats:
        ranks = self._compute_ranks(rows)
        return np.hstack([rows, ranks, self._compute_rbfs(ranks)])

    def _compute_ranks(self, rows: Floats) -> Floats:
        """Return mid-ranks, scaled so that a column without ties has an SD of 1."""
        ranks = [
            np.interp(column, values, (np.cumsum(counts) - counts / 2) / QUANTILE_COUNT)
            for column, (values, counts) in zip(rows.T, self.knots, strict=True)
        ]
        return np.sqrt(12) * np.column_stack(ranks)

    def _compute_rbfs(self, ranks: Floats) -> Floats:
        return np.exp(-cdist(ranks, self.peaks, "sqeuclidean") / (2 * ranks.shape[1]))


def space_evenly(size: int, max_count: int) -> Ints:
    """Return up to ``max_count`` distinct indices, evenly spaced over ``range(size)``."""
    count = min(max_count, size)
    return ((np.arange(count) + 0.5) * size / count).astype(np.int64)
