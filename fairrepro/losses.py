"""The two terms of Eq. 13 as functions of a torch tensor, for a training loop of your own.

``cox(h, y) - gamma * soft_fndcg(h, X, y)`` is the paper's loss on a batch. Both run the kernels
that the models train with, on the CPU in double precision. They have a first derivative only:
asking for a second raises ``NotImplementedError``.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairrepro.metrics.similarity import Similarity, check_similarity
from fairrepro.models import loss_kernels
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.checks import check_count, check_lengths, check_outcomes, check_vector


def cox(log_hazard: Tensor, y: Outcomes) -> Tensor:
    """Return minus the log partial likelihood (Eq. 12), averaged over the events. Lower is better.

    Tied times follow Breslow's rule. A batch without events has a loss of 0.

    Parameters
    ----------
    log_hazard : tensor of shape (n,) or (n, 1)
        Higher means riskier. The people may be in any order.
    y : structured array of shape (n,)
        Event indicator, then time.

    Returns
    -------
    tensor of shape ()
        With the dtype and device of ``log_hazard``.
    """
    event, time = check_outcomes(y, require_event=False)
    order = np.argsort(time, kind="stable")
    scores = _sort_scores(log_hazard, order)
    gradient = np.zeros_like(scores)
    weight = np.array([1 / (event.sum() or 1)])
    value = weight * loss_kernels.compute_cox_loss(
        scores, event[order], time[order], weight, gradient
    )
    return _KnownGradient.apply(log_hazard, value[0], gradient[0, order.argsort()])


def soft_fndcg(
    log_hazard: Tensor, X: Any, y: Outcomes, k: int = 10, *, similarity: Similarity | None = None
) -> Tensor:
    """Return the smooth surrogate for FNDCG@k (Eq. 10), a mean over people. Higher is fairer.

    Each person's list becomes a softmax over the others, by nearness in risk and concordance. Their
    term is the expected input similarity, over the mean of their ideal list. It is invariant to the
    shift, scale and sign of ``log_hazard``, so train on :func:`cox` alone at first. The
    concordances are constants in the gradient.

    Parameters
    ----------
    log_hazard : tensor of shape (n,) or (n, 1)
        Higher means riskier. The people may be in any order.
    X : tensor, array or DataFrame of shape (n, p)
        The features that define "similar", standardised over these people as ``metrics.fndcg``
        does. No gradient flows to them. At most 4,096 people, since every pair is compared.
    y : structured array of shape (n,)
        Event indicator, then time.
    k : int
        Length of each person's list; less than n.
    similarity : metrics.Similarity, optional
        By default ``exp(-d)`` on standardised features.

    Returns
    -------
    tensor of shape ()
        With the dtype and device of ``log_hazard``.
    """
    event, time = check_outcomes(y, require_event=False)
    if isinstance(X, Tensor):
        X = X.cpu().double().numpy(force=True)
    similarity = check_similarity(similarity)
    rows, rate = similarity.encode_features(X)
    check_lengths(X=rows, y=time)
    if not check_count(k, "k") < len(rows) <= loss_kernels.MAX_BATCH:
        raise ValueError(f"X must have more than k={k} rows, and at most {loss_kernels.MAX_BATCH}.")
    order = np.argsort(time, kind="stable")
    scores = _sort_scores(log_hazard, order)
    ks = np.array([k])
    distance = loss_kernels.compute_distances(rows[order], similarity.build_metric(rows))
    gains, ideal = loss_kernels.compute_gains(distance, ks, rate)
    concordance = loss_kernels.compute_concordance(
        scores, event[order], time[order], np.ones(1, bool)
    )
    gradient = np.zeros_like(scores)
    value = loss_kernels.compute_soft_fndcg(
        scores, concordance, gains, ideal, ks, np.ones(1), gradient
    )
    return _KnownGradient.apply(log_hazard, value[0], gradient[0, order.argsort()])


def _sort_scores(log_hazard: Tensor, order: Ints) -> Floats:
    """Check ``log_hazard``, and return it in ``order`` as a stack of one model's scores."""
    if not isinstance(log_hazard, Tensor) or not log_hazard.is_floating_point():
        raise ValueError("log_hazard must be a torch tensor of floats.")
    if log_hazard.ndim == 2:
        log_hazard = log_hazard.squeeze(1)
    score = check_vector(log_hazard.cpu().double().numpy(force=True), "log_hazard")
    check_lengths(log_hazard=score, y=order)
    return score[None, order]


class _KnownGradient(torch.autograd.Function):
    """A value of ``log_hazard`` whose gradient is precomputed."""

    @staticmethod
    def forward(ctx: Any, log_hazard: Tensor, value: float, gradient: Floats) -> Tensor:
        ctx.log_hazard = log_hazard  # its values are never read, so they may change in place
        ctx.gradient = gradient
        return log_hazard.new_tensor(value)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return upstream * _FirstDerivative.apply(ctx.log_hazard, ctx.gradient), None, None


class _FirstDerivative(torch.autograd.Function):
    """A gradient, linked to ``log_hazard`` so that autograd does not treat it as a constant."""

    @staticmethod
    def forward(ctx: Any, log_hazard: Tensor, gradient: Floats) -> Tensor:
        return log_hazard.new_tensor(gradient).view_as(log_hazard)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> None:
        raise NotImplementedError(
            "losses.cox and losses.soft_fndcg have no second derivative. For a linear model's "
            "standard errors, use models.CoxPH().fit(X, y).summary()."
        )
