"""The metrics by brute force, from their definitions, sharing no code with the package."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata
from sklearn.metrics import ndcg_score
from sksurv.util import Surv


def make_tied_cohort(seed, row_count):
    """Return ``(X, y, score)`` with tied times, tied scores and duplicate rows."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "count": rng.integers(0, 4, row_count),
            "size": rng.normal(size=row_count).round(rng.integers(0, 3)),
            "pair": rng.choice(["a", "b"], row_count),
            "kind": rng.choice(["x", "y", "z"], row_count),
        }
    )
    X = X.iloc[rng.integers(0, row_count, row_count)].reset_index(drop=True)
    event = rng.random(row_count) < 0.6
    time = rng.integers(0, rng.choice([3, 8, 1000]), row_count)
    # The first two rows are always a comparable pair.
    event[0] = True
    time[:2] = [0, 2]
    max_level = rng.choice([1, 4, 500])
    score = rng.integers(-max_level, max_level + 1, row_count) / max_level * 2
    return X, Surv.from_arrays(event, time), score


def compute_distances(X, metric="euclidean"):
    """Return the distance matrix of the one-hot encoded, standardised rows of ``X``."""
    columns = []
    for _, column in pd.DataFrame(X).items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(column.to_numpy(float))
            continue
        levels = sorted(set(column))
        if len(levels) == 2:
            levels = levels[1:]
        columns += [(column == level).to_numpy(float) for level in levels]
    standardised = [(column - column.mean()) / column.std() for column in columns if np.ptp(column)]
    return squareform(pdist(np.column_stack(standardised or columns[:1]), metric))


def find_comparable_pairs(y):
    """Return a matrix that is true where the row's event is known to precede the column's."""
    event = y["event"]
    time = y["time"]
    return event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))


def compute_concordance(y, score):
    """Return Eq. 9 for each person, as exact fractions."""
    is_comparable = find_comparable_pairs(y)
    # A concordant pair counts 2 and a tie in score 1, so that the counts are integers.
    credit = is_comparable * (np.sign(score[:, None] - score) + 1).astype(int)
    numerators = (credit + credit.T).sum(axis=1).tolist()
    denominators = (2 * (is_comparable | is_comparable.T).sum(axis=1)).tolist()
    c_index = Fraction(sum(numerators), sum(denominators))
    return [
        Fraction(numerator, denominator) if denominator else c_index
        for numerator, denominator in zip(numerators, denominators, strict=True)
    ]


def compute_fndcg_samples(X, y, score, k, gain=lambda distance: np.exp(-distance), distances=None):
    """Return each person's term of Eq. 10. If ``y`` is None, outputs are ordered by Eq. 7."""
    gains = gain(compute_distances(X) if distances is None else distances)
    hazard = np.exp(score - math.fsum(score) / len(score))
    concordance = [0] * len(score) if y is None else compute_concordance(y, score)
    samples = []
    for i in range(len(score)):
        concordance_gaps = np.array([float(abs(concordance[i] - other)) for other in concordance])
        with np.errstate(divide="ignore"):
            log_similarity = np.log1p(-concordance_gaps) - abs(hazard - hazard[i])
        ranks = rankdata(np.delete(log_similarity, i))
        samples.append(ndcg_score([np.delete(gains[i], i)], [ranks], k=k))
    return np.array(samples)


def compute_neighbour_gaps(X, score, k, distances=None):
    """Return each person's mean gap in score percentile to their ``k`` nearest neighbours."""
    distances = compute_distances(X) if distances is None else distances.copy()
    np.fill_diagonal(distances, np.inf)
    kth_distance = np.sort(distances, axis=1)[:, [k - 1]]
    is_tied = np.isclose(distances, kth_distance, rtol=1e-9, atol=0)
    is_nearer = (distances < kth_distance) & ~is_tied
    tie_weight = (k - is_nearer.sum(axis=1)) / is_tied.sum(axis=1)
    weights = is_nearer + is_tied * tie_weight[:, None]
    percentile = rankdata(score) / len(score)
    return (weights * abs(percentile[:, None] - percentile)).sum(axis=1) / k
