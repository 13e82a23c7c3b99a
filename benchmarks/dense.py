"""FNDCG@k from N x N matrices: the usual implementation, as a peer. Scores must not tie."""

import numpy as np

from fairrepro.utils.array_types import Floats, Ints, Outcomes


def compute_dense_fndcg(X: Floats, y: Outcomes, score: Floats, k: int = 10) -> float:
    """Return FNDCG@k by matrix products, in-place updates and partial sorts."""
    output_lists = _find_output_lists(y, score, k)
    rows = (X - X.mean(axis=0)) / X.std(axis=0)
    squared_norms = (rows**2).sum(axis=1)
    # A squared distance minus the row's own squared norm, which does not affect the row's order.
    keys = (-2 * rows) @ rows.T
    keys += squared_norms
    discounts = 1 / np.log2(np.arange(2, k + 2))

    def compute_dcg(lists: Ints) -> Floats:
        squared_distances = np.take_along_axis(keys, lists, axis=1) + squared_norms[:, None]
        return np.exp(-np.sqrt(squared_distances.clip(0))) @ discounts

    return float(np.mean(compute_dcg(output_lists) / compute_dcg(_find_smallest(keys, k))))


def _find_output_lists(y: Outcomes, score: Floats, k: int) -> Ints:
    """Return each person's ``k`` nearest neighbours by minus the log of Eq. 8."""
    keys = _compute_gaps(_compute_concordance(y, score))
    np.subtract(1, keys, out=keys)
    keys.clip(1e-300, None, out=keys)
    np.log(keys, out=keys)
    hazard = np.exp(score - score.mean())
    np.subtract(_compute_gaps(hazard), keys, out=keys)
    return _find_smallest(keys, k)


def _compute_concordance(y: Outcomes, score: Floats) -> Floats:
    event = y["event"]
    time = y["time"]
    is_comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    is_concordant = is_comparable & (score[:, None] > score)
    concordant = is_concordant.sum(axis=0) + is_concordant.sum(axis=1)
    comparable = is_comparable.sum(axis=0) + is_comparable.sum(axis=1)
    c_index = concordant.sum() / comparable.sum()
    return np.where(comparable > 0, concordant / np.maximum(comparable, 1), c_index)


def _compute_gaps(values: Floats) -> Floats:
    gaps = values[:, None] - values
    return np.abs(gaps, out=gaps)


def _find_smallest(keys: Floats, k: int) -> Ints:
    """Return the columns of each row's ``k`` smallest keys, in order. Overwrites the diagonal."""
    np.fill_diagonal(keys, np.inf)
    columns = np.argpartition(keys, k - 1, axis=1)[:, :k]
    order = np.take_along_axis(keys, columns, axis=1).argsort(axis=1)
    return np.take_along_axis(columns, order, axis=1)
