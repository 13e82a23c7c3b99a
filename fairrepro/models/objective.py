"""Eq. 13 for a stack of models, which share each batch's input similarities."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fairrepro.metrics.similarity import Metric
from fairrepro.models import loss_kernels
from fairrepro.utils.array_types import Bools, Floats, Ints

Penalty = Literal["fndcg", "hinge", "unit hinge"]


class Objective(NamedTuple):
    """One model's loss: the partial likelihood, and ``gamma`` times a penalty.

    A ``"hinge"`` is on the standardised rows, and a ``"unit hinge"`` on those at unit length.
    """

    penalty: Penalty = "fndcg"
    gamma: float = 0.0
    k: int = 10
    concordance: bool = True
    lipschitz: float = 1.0
    is_summed: bool = False


class StackedObjective:
    """The ``objectives`` of a stack on its training people, with an array for each of their fields.

    Penalties take distances between ``rows``, under a similarity's ``metric`` and ``rate``.
    ``members`` maps each penalty in use to the positions of its models.
    """

    def __init__(
        self,
        objectives: Sequence[Objective],
        rows: np.ndarray,
        event: Bools,
        time: Floats,
        rate: float = 1.0,
        metric: Metric | None = None,
    ) -> None:
        self.rows = rows
        self.event = event
        self.time = time
        self.rate = rate
        self.metric = metric
        fields = map(np.array, zip(*objectives, strict=True))
        penalty, self.gamma, self.k, self.concordance, self.lipschitz, self.is_summed = fields
        is_penalised = self.gamma > 0
        self.members = {
            name: np.flatnonzero(is_penalised & (penalty == name))
            for name in set(penalty[is_penalised])
        }

    def __len__(self) -> int:
        return len(self.gamma)

    def compute_gradient(self, scores: Floats, batch: Ints, is_after_warmup: bool) -> Floats:
        """Return the gradient with respect to ``scores``, for the positions ``batch`` by time.

        The FNDCG term is off during the warm-up. It is invariant to the sign of the weights, so
        from a cold start it can converge to a reversed ranking.
        """
        event = self.event[batch]
        time = self.time[batch]
        gradient = np.zeros_like(scores)
        weight = np.where(self.is_summed, 1.0, 1 / (np.count_nonzero(event) or 1))
        loss_kernels.compute_cox_loss(scores, event, time, weight, gradient)
        for penalty, models in self.members.items():
            if penalty == "fndcg":
                models = models[(self.k[models] < len(batch)) & is_after_warmup]
            if not len(models) or len(batch) < 2:
                continue
            rows = self.rows[batch]
            if penalty == "unit hinge":
                rows = rows.astype(np.float32)
                rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12
            distance = loss_kernels.compute_distances(rows, self.metric)
            score = scores[models]
            gamma = self.gamma[models]
            part = gradient[models]
            if penalty == "fndcg":
                k = self.k[models]
                concordance = loss_kernels.compute_concordance(
                    score, event, time, self.concordance[models]
                )
                gains, ideal = loss_kernels.compute_gains(distance, k, self.rate)
                loss_kernels.compute_soft_fndcg(score, concordance, gains, ideal, k, -gamma, part)
            else:
                loss_kernels.compute_hinge_loss(
                    score, distance, self.lipschitz[models], gamma, part
                )
            gradient[models] = part
        return gradient
