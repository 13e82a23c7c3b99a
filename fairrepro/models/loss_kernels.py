"""The terms of the training objective on one batch, with their gradients.

Each loss takes ``scores`` with a row a model, and people in ascending order of time. It returns its
value for each model, and adds ``weight`` times its gradient to ``gradient``. A batch is so small
that torch would spend longer dispatching these sums than numba spends computing them.
"""

import math

import numpy as np

from fairrepro.metrics.concordance import compute_stacked_concordance, rank_outcomes
from fairrepro.metrics.similarity import Metric
from fairrepro.metrics.top_k import compute_discounts
from fairrepro.utils.array_types import Bools, Floats, Ints
from fairrepro.utils.jit import compile_kernel

MAX_BATCH = 4096  # people in a batch under a fairness penalty, which compares every pair
K_PER_SD = 100  # the surrogate's temperature is k / K_PER_SD, in SDs of the log-hazard

_MAX_LOG_HAZARD = 30  # keeps a hazard far from overflow
_MIN_LOG_GAIN = -80  # keeps a gain above the smallest single-precision number
_MAX_LOGIT = 280  # keeps the product of two exponentials within double precision

_compile_loss = compile_kernel(error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"})


@_compile_loss
def compute_cox_loss(
    scores: Floats, event: Bools, time: Floats, weight: Floats, gradient: Floats
) -> Floats:
    """Return Eq. 12: minus the log partial likelihood, summed over events, with Breslow's ties.

    A backward pass accumulates each risk set's hazard. A forward pass accumulates Breslow's
    baseline hazard, and the gradient is each person's expected events minus their observed one.
    """
    n = len(time)
    values = np.zeros(len(scores))
    shifts, totals = np.empty((2, n))
    for model, score in enumerate(scores):
        # The risk set of person i sums to totals[i] * exp(shifts[i]), which cannot overflow.
        shift = score[-1]
        total = 0.0
        for i in range(n - 1, -1, -1):
            if score[i] > shift:
                total *= np.exp(shift - score[i])
                shift = score[i]
            total += np.exp(score[i] - shift)
            shifts[i] = shift
            totals[i] = total
        start = 0
        baseline = 0.0
        while start < n:
            stop = start + 1
            while stop < n and time[stop] == time[start]:
                stop += 1
            if shifts[start] < shift:
                baseline *= np.exp(shifts[start] - shift)
                shift = shifts[start]
            for i in range(start, stop):
                if event[i]:
                    baseline += 1 / totals[start]
                    values[model] += shift + np.log(totals[start]) - score[i]
            for i in range(start, stop):
                gradient[model, i] += weight[model] * (
                    np.exp(score[i] - shift) * baseline - event[i]
                )
            start = stop
    return values


def compute_distances(rows: np.ndarray, metric: Metric | None = None) -> np.ndarray:
    """Return the distances between ``rows`` in single precision, with an infinite diagonal."""
    if metric is None:
        return _compute_euclidean(rows.astype(np.float32, copy=False))
    distance = metric(rows, rows).astype(np.float32)
    np.fill_diagonal(distance, np.inf)
    return distance


@_compile_loss
def _compute_euclidean(rows: np.ndarray) -> np.ndarray:
    n, p = rows.shape
    columns = np.zeros((4 * math.ceil(p / 4), n), np.float32)
    for i in range(n):
        for c in range(p):
            columns[c, i] = rows[i, c]
    distance = np.zeros((n, n), np.float32)
    for i in range(n):
        for c in range(0, len(columns), 4):  # unrolled, for fewer loads and stores of distance
            x0, x1, x2, x3 = columns[c : c + 4, i]
            for j in range(n):
                d0 = columns[c, j] - x0
                d1 = columns[c + 1, j] - x1
                d2 = columns[c + 2, j] - x2
                d3 = columns[c + 3, j] - x3
                distance[i, j] += d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
        for j in range(n):
            distance[i, j] = np.sqrt(distance[i, j])
        distance[i, i] = np.inf
    return distance


@_compile_loss
def compute_hinge_loss(
    scores: Floats, distance: np.ndarray, lipschitz: Floats, weight: Floats, gradient: Floats
) -> Floats:
    """Return Eq. 1 as a penalty (Keya et al., 2021).

    It is the sum over pairs of ``max(0, |h_i - h_j| - L d_ij) / (n (n - 1))``. The log-hazards are
    centred, or a network could avoid the penalty by lowering all its scores.
    """
    n = scores.shape[1]
    values = np.zeros(len(scores))
    centred_gradient = np.empty(n)
    for model, score in enumerate(scores):
        hazards = np.exp(np.minimum(score - score.mean(), _MAX_LOG_HAZARD))
        constant = lipschitz[model]
        total = 0.0
        for i in range(n):
            hazard = hazards[i]
            sign_sum = 0.0
            for j in range(n):
                excess = abs(hazard - hazards[j]) - constant * distance[i, j]
                total += excess if excess > 0 else 0.0
                sign_sum += (1.0 if hazard > hazards[j] else -1.0) if excess > 0 else 0.0
            centred_gradient[i] = sign_sum * hazard / (n * (n - 1))
        values[model] = total / (2 * n * (n - 1))
        mean = centred_gradient.mean()
        for i in range(n):
            gradient[model, i] += weight[model] * (centred_gradient[i] - mean)
    return values


def compute_gains(distance: np.ndarray, ks: Ints, rate: float = 1.0) -> tuple[np.ndarray, Floats]:
    """Return the input similarities, and for each of ``ks`` each person's ideal mean gain (Eq. 11).

    The similarities are the metric's, in single precision.
    """
    nearest = np.sort(distance)[:, : ks.max()]
    if rate:
        gains = np.exp(np.maximum(rate * (nearest[:, :1] - distance), _MIN_LOG_GAIN))
        ideal_gains = np.exp(rate * (nearest[:, :1] - nearest))
    else:
        gains = 1 / (1 + distance)
        ideal_gains = 1 / (1 + nearest)
    return gains, _compute_discounted_means(ideal_gains, compute_discounts(nearest.shape[1]), ks)


@compile_kernel()
def _compute_discounted_means(gains: np.ndarray, discounts: Floats, ks: Ints) -> Floats:
    """Sum in a fixed order, so that another model's k cannot affect this one's rounding."""
    means = np.zeros((len(ks), len(gains)))
    for model, k in enumerate(ks):
        total = sum(discounts[:k])
        for position in range(k):
            weight = discounts[position] / total
            for i in range(len(gains)):
                means[model, i] += weight * gains[i, position]
    return means


def compute_concordance(scores: Floats, event: Bools, time: Floats, is_enabled: Bools) -> Floats:
    """Return Eq. 9 within the batch for the enabled models; zeros, which cancel, for the rest."""
    ranks = rank_outcomes(event, time)
    return compute_stacked_concordance(scores, scores.argsort(), ranks, event, is_enabled)


@_compile_loss
def compute_soft_fndcg(
    scores: Floats,
    concordance: Floats,
    gains: np.ndarray,
    ideal: Floats,
    ks: Ints,
    weight: Floats,
    gradient: Floats,
) -> Floats:
    """Return the surrogate for Eq. 10, whose sort has no gradient.

    As in neighbourhood components analysis (Goldberger et al., 2004), person i's list becomes a
    softmax over the others, with the logits ``-(|z_i - z_j| + |C_i - C_j|) / (k / 100)``. That is
    Eq. 8 at a low temperature, with the standardised log-hazard as ``z``, and ``1 - x`` replaced by
    ``exp(-x)``. The value is the expected gain over the ideal list's mean gain. The concordances
    ``C`` are constants in the gradient.
    """
    n = scores.shape[1]
    values = np.zeros(len(scores))
    odds = np.empty(n)
    z_gradient = np.empty(n)
    for model, score in enumerate(scores):
        sd = score.std() + 1e-12
        temperature = ks[model] / K_PER_SD
        z = (score - score.mean()) / sd
        # exp(-|a - b|) is the smaller of two ratios, so no pair needs its own exponential.
        exp_z = np.exp(np.minimum(np.maximum(z / temperature, -_MAX_LOGIT), _MAX_LOGIT))
        exp_c = np.exp(concordance[model] / temperature)
        inverse_z = 1 / exp_z
        inverse_c = 1 / exp_c
        z_gradient[:] = 0
        for i in range(n):
            # Local copies let the compiler vectorise the loops over j.
            exp_zi = exp_z[i]
            inverse_zi = inverse_z[i]
            exp_ci = exp_c[i]
            inverse_ci = inverse_c[i]
            gain = gains[i]
            for j in range(n):
                z_factor = exp_zi * inverse_z[j] if exp_zi < exp_z[j] else inverse_zi * exp_z[j]
                c_factor = exp_ci * inverse_c[j] if exp_ci < exp_c[j] else inverse_ci * exp_c[j]
                odds[j] = z_factor * c_factor
            odds[i] = total = expected = 0.0
            for j in range(n):
                total += odds[j]
                expected += odds[j] * gain[j]
            expected /= total
            values[model] += expected / (n * ideal[model, i])
            scale = 1 / (total * n * ideal[model, i] * temperature)
            row_sum = 0.0
            for j in range(n):
                sign = (scale if exp_zi > exp_z[j] else 0.0) - (scale if exp_zi < exp_z[j] else 0.0)
                derivative = sign * odds[j] * (gain[j] - expected)
                z_gradient[j] += derivative
                row_sum += derivative
            z_gradient[i] -= row_sum
        if sd > 1e-9:  # backpropagate through the standardisation
            projection = (z_gradient * z).mean()
            for i in range(n):
                gradient[model, i] += weight[model] * (z_gradient[i] - z[i] * projection) / sd
    return values
