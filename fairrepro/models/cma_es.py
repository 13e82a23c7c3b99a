"""Eq. 13 as printed: a search of a linear model's weights on the exact FNDCG.

FNDCG is piecewise constant in the weights, so the search uses no gradient. CMA-ES (Hansen and
Ostermeier, 2001) samples weights from a Gaussian, and moves its mean and covariance towards the
best samples. The objective has several local optima, so it runs briefly from several starts.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from numpy.random import Generator

from fairrepro.metrics import Pool, Similarity, fndcg
from fairrepro.metrics.concordance import count_pairs, rank_outcomes
from fairrepro.models.loss_kernels import compute_cox_loss
from fairrepro.models.newton import COLLINEARITY_TOLERANCE, Solution
from fairrepro.models.objective import Objective
from fairrepro.utils.array_types import Bools, Floats, Ints, Outcomes
from fairrepro.utils.checks import check_outcomes
from fairrepro.utils.frames import as_frame
from fairrepro.utils.linalg import multiply_rows

MAX_COLUMNS = 100  # with more weights, a search without gradients makes no progress
# FNDCG depends on the size of its pool. A quarter of four training folds is a test fold's size.
POOL_COUNT = 4
MAX_POOL_SIZE = 2500
MIN_PEOPLE = 300  # a generation is scored on pools with this many people in all, to limit noise
INITIAL_SD = 0.04  # of a standardised weight
INITIAL_SD_AT_ZERO = 0.004  # of a weight that is 0 at the start
START_COUNT = 3
START_SHARE = 1 / 3  # of the evaluations, spent on comparing the starts
FINAL_GENERATIONS = 4  # the best member of each of these is scored on every pool


class Problem:
    """What the search minimises on the training people: Eq. 13, or -FNDCG under ``max_loss``."""

    def __init__(
        self,
        X: Any,
        y: Outcomes,
        rows: Floats,
        cox: Solution,
        objective: Objective,
        similarity: Similarity,
        max_loss: float | None,
        rng: Generator,
    ) -> None:
        order = np.argsort(check_outcomes(y)[1], kind="stable")
        self.rows = rows[order]
        self.y = y[order]
        self.event, self.time = check_outcomes(self.y)
        self.ranks = rank_outcomes(self.event, self.time)
        self.objective = objective
        self.cox = cox
        self.gram = rows.T @ rows
        self.min_c_index = None
        if max_loss is not None:
            self.min_c_index = self._compute_c_index(self._predict(cox.weights)) - max_loss
        frame = as_frame(X).iloc[order]
        self.pools = [
            (people, Pool(frame.iloc[people], objective.k, similarity=similarity))
            for people in _draw_pools(self.event, objective.k, rng)
        ]

    def generate_sparse_starts(self) -> Iterator[Floats]:
        """Yield least-squares approximations of Cox's score that omit columns with many values.

        Such columns separate the clusters of similar people that FNDCG rewards, and no small step
        from Cox's weights gains by dropping them. Each start has the columns with the fewest
        values, or else the 0/1 columns and one other.
        """
        value_counts = np.array([len(np.unique(column)) for column in self.rows.T])
        fewest = value_counts <= np.unique(value_counts)[:-1, None]
        one_other = (value_counts <= 2) | np.eye(len(value_counts), dtype=bool)
        for mask in np.unique(np.vstack([fewest, one_other]), axis=0):
            gram = self.gram[mask]
            inverse = np.linalg.pinv(gram[:, mask], COLLINEARITY_TOLERANCE**2, hermitian=True)
            weights = np.zeros(len(mask))
            weights[mask] = inverse @ gram @ self.cox.weights
            yield weights

    def rescale_weights(self, weights: Floats) -> Floats:
        """Under ``max_loss``, return the multiple of ``weights`` whose scores are nearest to Cox's.

        The C-index leaves the scale free, so the search would inflate it and ruin calibration.
        """
        direction = self.gram @ weights
        if self.min_c_index is None or not direction.any():
            return weights
        return weights * ((direction @ self.cox.weights) / (direction @ weights))

    def evaluate(self, weights: Floats, pools: Sequence[Any] = ()) -> float:
        """Return the objective, with FNDCG averaged over ``pools``, or by default over all."""
        score = self._predict(self.rescale_weights(weights))
        if self.min_c_index is not None:
            violation = self.min_c_index - self._compute_c_index(score)
            if violation > 0:
                return violation  # worse than any feasible point, whose value is negative
        concordance = self.objective.concordance
        fairness = np.mean(
            [
                fndcg(pool, self.y[people], score[people], pool.k, concordance=concordance)
                for people, pool in pools or self.pools
            ]
        )
        if self.min_c_index is not None:
            return float(-fairness)
        scores = score[None]
        (loss,) = compute_cox_loss(scores, self.event, self.time, np.ones(1), np.zeros_like(scores))
        if not self.objective.is_summed:
            loss /= self.event.sum()
        return loss - self.objective.gamma * fairness

    def _predict(self, weights: Floats) -> Floats:
        return multiply_rows(self.rows, weights[:, None].copy())[:, 0]

    def _compute_c_index(self, score: Floats) -> float:
        concordant, comparable = count_pairs(self.ranks, self.event, score, score.argsort())
        return concordant.sum() / max(comparable.sum(), 1)


def search_weights(problem: Problem, surrogate: Floats, evaluations: int, rng: Generator) -> Floats:
    """Run briefly from the best few starts, continue the best run, and return its best weights."""
    if not problem.cox.span.size:  # every column is constant
        return problem.cox.weights
    starts = [problem.cox.weights, surrogate, *problem.generate_sparse_starts()]
    starts.sort(key=problem.evaluate)
    runs = [_Run(problem, start, rng) for start in starts[:START_COUNT]]
    for run in runs:
        run.run_generations(START_SHARE * evaluations / len(runs))
    best_run = min(runs, key=lambda run: run.best_value)
    best_run.run_generations((1 - START_SHARE) * evaluations)
    return problem.rescale_weights(best_run.best_weights)


class _Run:
    """CMA-ES from one start. ``best_weights`` is the best of the points scored on every pool.

    CMA-ES ranks points only within a generation, so each generation is scored on the next pools in
    rotation. That costs a quarter as much as scoring on all of them.
    """

    def __init__(self, problem: Problem, start: Floats, rng: Generator) -> None:
        from cmaes import CMA

        self.problem = problem
        self.best_weights = start
        self.best_value = problem.evaluate(start)
        self.basis = problem.cox.span  # excludes collinear directions
        pools = problem.pools
        self.pool_sets = cycle([pools[i::POOL_COUNT] for i in range(min(POOL_COUNT, len(pools)))])
        factor = self.basis.T * np.where(start == 0, INITIAL_SD_AT_ZERO, INITIAL_SD)
        seed = int(rng.integers(2**31))
        self.cma = CMA(
            problem.rescale_weights(start) @ self.basis, 1.0, cov=factor @ factor.T, seed=seed
        )

    def run_generations(self, evaluations: float) -> None:
        best_points = []
        for _ in range(ceil(evaluations / self.cma.population_size)):
            pools = next(self.pool_sets)
            points = [self.cma.ask() for _ in range(self.cma.population_size)]
            values = [self.problem.evaluate(self.basis @ point, pools) for point in points]
            self.cma.tell(list(zip(points, values, strict=True)))
            best_points.append(points[np.argmin(values)])
            if self.cma.should_stop():
                break
        for point in [*best_points[-FINAL_GENERATIONS:], self.cma.mean]:
            value = self.problem.evaluate(self.basis @ point)
            if value < self.best_value:
                self.best_weights = self.basis @ point
                self.best_value = value


def _draw_pools(event: Bools, k: int, rng: Generator) -> Iterator[Ints]:
    """Yield random pools, stratified by event, from one or more partitions of the people."""
    pool_count = max(1, min(POOL_COUNT, len(event) // (2 * k), int(event.sum()) // POOL_COUNT))
    stride = max(pool_count, ceil(len(event) / MAX_POOL_SIZE))
    for _ in range(min(POOL_COUNT, ceil(MIN_PEOPLE * stride / len(event)))):
        order = np.lexsort((rng.random(len(event)), ~event))
        for offset in range(pool_count):
            yield order[offset::stride]
