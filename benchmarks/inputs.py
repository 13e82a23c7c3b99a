"""Seeded inputs. Their columns are independent, so no search can exploit a correlation.

``rescore`` imports this module under the last release too, so it imports nothing from fairrepro.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.cases import GAUSSIAN_WIDTHS

MIXED_DESCRIPTION = "18 independent columns: a third continuous, a third counts and a third binary"
WIDTHS = {"mixed": 18, "constant": 18, "wide": 200, "tied": 6, **GAUSSIAN_WIDTHS}


@dataclass(frozen=True)
class Input:
    """Features, their outcomes, and the score to evaluate."""

    kind: str
    X: np.ndarray
    y: np.ndarray
    score: np.ndarray


def make_input(kind: str, row_count: int, seed: int = 0) -> Input:
    """Return an input of one ``kind``, which is a key of ``WIDTHS``."""
    rng = np.random.default_rng(seed)
    X = np.empty((row_count, WIDTHS[kind]))
    for column in range(X.shape[1]):
        if kind == "tied":
            X[:, column] = rng.integers(0, 3, row_count)
        elif column % 3 == 0 or kind in GAUSSIAN_WIDTHS:
            X[:, column] = rng.normal(size=row_count)
        elif column % 3 == 1:
            X[:, column] = rng.poisson(2, row_count)
        else:
            X[:, column] = rng.random(row_count) < 0.3
    risk = X @ rng.normal(size=X.shape[1])
    risk = (risk - risk.mean()) / risk.std()

    days_per_unit = 365 if kind == "tied" else 1
    event_time = np.ceil(rng.exponential(400 * np.exp(-risk)) / days_per_unit)
    censoring_time = np.ceil(rng.uniform(0, 1500, row_count) / days_per_unit)
    y = np.empty(row_count, dtype=[("event", bool), ("time", float)])
    y["event"] = event_time <= censoring_time
    y["time"] = np.minimum(event_time, censoring_time)

    score = risk
    if kind == "tied":
        score = np.clip(np.floor(3 * risk), -5, 4) / 3
    elif kind == "constant":
        score = np.zeros(row_count)
    return Input(kind, X, y, score)


def make_warm_up_input(kind: str = "mixed") -> Input:
    """Return a small input with another seed, to trigger compilation and imports before timing."""
    return make_input(kind, 600, seed=1)
