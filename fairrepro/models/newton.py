"""The exact Cox (1972) fit: Newton's method on the partial likelihood (Eq. 12).

The log-likelihood is concave, so Newton steps with step halving reach its maximum. The columns are
whitened first, which removes collinear directions. The inverse of the information at the maximum
is the covariance of the weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from fairrepro.models.risk_sets import RiskSets
from fairrepro.utils.array_types import Bools, Floats
from fairrepro.utils.threads import limit_blas_threads

# A penalty on the variance of the log-hazard. It keeps the fit finite where the likelihood has no
# maximum, and affects a weight only where the information is below MIN_INFORMATION.
RIDGE = 1e-8
MIN_INFORMATION = 1e-4  # with less, the data set no bound; each event contributes about 1
COLLINEARITY_TOLERANCE = 1e-6  # a singular value below this share of the largest is rounding error
TOLERANCE = 1e-9  # stop when a step's predicted gain in log-likelihood is smaller
MAX_STEPS = 200
MAX_HALVINGS = 40


@dataclass(frozen=True)
class Solution:
    """The fitted ``weights`` and their uncertainty.

    The columns of ``span`` are an orthonormal basis of the rows' span. ``errors @ errors.T`` is the
    covariance of the weights, and ``flat`` marks its columns along which the likelihood is flat.
    """

    weights: Floats
    span: Floats
    errors: Floats
    flat: Bools

    def compute_standard_error(self, contrast: Floats) -> float:
        """Return the standard error of ``contrast @ weights``; infinite if it is unbounded."""
        residual = contrast - self.span @ (contrast @ self.span)
        variances = (contrast @ self.errors) ** 2
        is_collinear = np.linalg.norm(residual) > COLLINEARITY_TOLERANCE * np.linalg.norm(contrast)
        is_separated = variances[self.flat].sum() > variances[~self.flat].sum()
        return np.inf if is_collinear or is_separated else float(np.sqrt(variances.sum()))


def fit_cox(rows: Floats, event: Bools, time: Floats, ties: str) -> Solution:
    """Maximise the likelihood of centred ``rows``. Of equal optima, take the minimum norm."""
    with limit_blas_threads():
        _, singular_values, directions = np.linalg.svd(
            np.linalg.qr(rows, mode="r"), full_matrices=False
        )
        is_nonzero = singular_values > COLLINEARITY_TOLERANCE * singular_values[0]
        span = directions[is_nonzero].T
        whitening = span * np.sqrt(len(rows)) / singular_values[is_nonzero]
        weights, eigenvalues, eigenvectors = maximise_likelihood(
            rows @ whitening, event, time, RIDGE, ties
        )
        errors = whitening @ eigenvectors / np.sqrt(eigenvalues)
    return Solution(whitening @ weights, span, errors, eigenvalues < MIN_INFORMATION)


def maximise_likelihood(
    rows: Floats, event: Bools, time: Floats, ridge: float, ties: str
) -> tuple[Floats, ...]:
    """Return the best weights under ``ridge``, and the eigendecomposition of the information."""
    order = np.argsort(time)
    likelihood = _Likelihood(rows[order], RiskSets(event[order], time[order], ties), ridge)
    point = likelihood.evaluate(np.zeros(rows.shape[1]))
    for _ in range(MAX_STEPS):
        gradient, information = likelihood.compute_derivatives(point)
        eigenvalues, eigenvectors = np.linalg.eigh(information)
        eigenvalues = np.maximum(eigenvalues, 0) + ridge
        step = eigenvectors @ (gradient @ eigenvectors / eigenvalues)
        for _ in range(MAX_HALVINGS):
            if gradient @ step < TOLERANCE:
                return point.weights + step, eigenvalues, eigenvectors
            trial = likelihood.evaluate(point.weights + step)
            if trial.value > point.value:
                break
            step /= 2
        point = trial
    raise ValueError(f"The Cox fit did not converge in {MAX_STEPS} steps; try solver='adam'.")


class _Point(NamedTuple):
    """Weights with their scores, the terms of ``RiskSets`` for those, and the likelihood."""

    weights: Floats
    score: Floats
    log_totals: Floats
    corrections: Floats
    value: float


class _Likelihood:
    """The log partial likelihood of people in ascending order of time, minus the ridge."""

    def __init__(self, rows: Floats, risk_sets: RiskSets, ridge: float) -> None:
        self.rows = rows
        self.risk_sets = risk_sets
        self.ridge = ridge
        # The times at which Efron's terms differ from Breslow's, and the events at those times.
        is_tied = risk_sets.sum_by_time(risk_sets.fractions) > 0
        self.tied_times = np.flatnonzero(is_tied)
        self.tied_events = np.flatnonzero(risk_sets.event & is_tied[risk_sets.time_index])

    def evaluate(self, weights: Floats) -> _Point:
        sets = self.risk_sets
        score = self.rows @ weights
        log_totals = sets.compute_log_totals(score)
        corrections = sets.compute_corrections(score, log_totals)
        terms = score[sets.event] - log_totals[sets.event_time_index] + np.log(corrections)
        value = terms.sum() - self.ridge * weights @ weights / 2
        return _Point(weights, score, log_totals, corrections, float(value))

    def compute_derivatives(self, point: _Point) -> tuple[Floats, Floats]:
        """Return the gradient, and the information: minus the Hessian, without the ridge.

        Each event has a mean row ``c * (mean - f * tied_part)``, for its correction ``c`` and
        fraction ``f``. ``mean`` is the risk set's, to which the tied events add ``tied_part``.
        """
        weights, score, log_totals, corrections, _ = point
        sets = self.risk_sets
        shares = np.exp(score - log_totals[sets.time_index])
        log_baseline = sets.compute_log_baseline(log_totals, corrections)
        expected = np.exp(score + log_baseline[sets.time_index])
        tied_fractions = sets.sum_by_time(sets.fractions * corrections)
        expected -= sets.event * shares * tied_fractions[sets.time_index]
        gradient = (sets.event - expected) @ self.rows - self.ridge * weights

        # A risk set's mean row is the sum over those who exit at its time, plus a share of the
        # next set's mean. Unlike a running sum of hazards, that recurrence cannot overflow.
        weighted_rows = shares[:, None] * self.rows
        exit_sums = np.add.reduceat(weighted_rows, sets.first_row)
        retained = np.exp(np.diff(log_totals, prepend=log_totals[0]))
        means = solve_banded((0, 1), np.array([-retained, np.ones_like(retained)]), exit_sums)
        squares = corrections**2
        information = (self.rows.T * expected) @ self.rows
        information -= (means.T * sets.sum_by_time(squares)) @ means

        if (tied := self.tied_times).size:
            starts = np.searchsorted(self.tied_events, sets.first_row[tied])
            tied_parts = np.add.reduceat(weighted_rows[self.tied_events], starts)
            linear = sets.sum_by_time(sets.fractions * squares)[tied]
            quadratic = sets.sum_by_time(sets.fractions**2 * squares)[tied]
            cross = (means[tied].T * linear) @ tied_parts
            information += cross + cross.T - (tied_parts.T * quadratic) @ tied_parts
        return gradient, information
