"""Compare differentiable surrogates for FNDCG: ``python -m benchmarks.surrogates``.

The alternatives are dense formulas for autograd. They use the package's trainer under the paper's
protocol, on another split than the book's. This measures results, not time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import fairrepro
from benchmarks import ROOT
from fairrepro import metrics, models
from fairrepro.data.datasets import DATASETS
from fairrepro.data.encoding import Encoder
from fairrepro.metrics.top_k import compute_discounts
from fairrepro.models import loss_kernels
from fairrepro.models.objective import Objective, StackedObjective
from fairrepro.models.trainer import train_stack
from fairrepro.utils.array_types import Bools, Floats, Ints
from fairrepro.utils.checks import check_outcomes
from fairrepro.validation.splits import split_cohort

K = 10
GAMMAS = (1.0, 3.0)
SPLIT_SEED = 7
# Eq. 11's discounts at positions 1 to 2k; those past k are 0.
DISCOUNTS = torch.tensor(np.concatenate([compute_discounts(K), np.zeros(K)]), dtype=torch.float32)

# Maps the output distances of each person's 2k nearest neighbours, and those neighbours' gains
# divided by the ideal DCG, to a value to maximise.
type Surrogate = Callable[[Tensor, Tensor], Tensor]


def compute_approx_ndcg(distance: Tensor, gain: Tensor) -> Tensor:
    """Return ApproxNDCG (Qin et al., 2010), in which each rank is a sum of sigmoids."""
    rank = 0.5 + torch.sigmoid((distance[..., None] - distance[..., None, :]) / 0.03).sum(-1)
    return (gain * torch.sigmoid(K + 0.5 - rank) / torch.log2(1 + rank)).sum(-1)


def compute_lambda_rank(distance: Tensor, gain: Tensor) -> Tensor:
    """Return minus LambdaRank's loss, which weights each pair by the NDCG change of a swap."""
    gain_difference = (gain[..., None] - gain[..., None, :]).relu()
    pair_weight = gain_difference * (DISCOUNTS[:, None] - DISCOUNTS).abs()
    pair_loss = torch.nn.functional.softplus((distance[..., None] - distance[..., None, :]) / 0.1)
    return -(pair_weight * pair_loss).sum((-1, -2)) / K


class AutogradObjective(StackedObjective):
    """The Cox loss minus gamma times ``surrogate``, for a model at each of ``GAMMAS``."""

    def __init__(self, surrogate: Surrogate, rows: np.ndarray, event: Bools, time: Floats) -> None:
        super().__init__([Objective()] * len(GAMMAS), rows, event, time)
        self.surrogate = surrogate

    @torch.inference_mode(False)  # the trainer runs without autograd
    @torch.enable_grad()
    def compute_gradient(self, scores: Floats, batch: Ints, is_after_warmup: bool) -> Floats:
        cox_gradient = super().compute_gradient(scores, batch, is_after_warmup)
        if not is_after_warmup:
            return cox_gradient
        input_distance = loss_kernels.compute_distances(self.rows[batch])
        gains, ideal = loss_kernels.compute_gains(input_distance, np.array([K]))
        relative_gains = torch.tensor(gains / ideal.T / compute_discounts(K).sum()).float()
        concordance = torch.tensor(
            loss_kernels.compute_concordance(
                scores, self.event[batch], self.time[batch], self.concordance
            )
        ).float()
        log_hazard = torch.tensor(scores, dtype=torch.float32, requires_grad=True)
        z_score = log_hazard / log_hazard.std(1, keepdim=True)
        distance = _compute_gaps(z_score) + _compute_gaps(concordance)
        distance = distance + 1e4 * torch.eye(len(batch))  # excludes each person from their list
        nearest_distance, neighbours = distance.topk(2 * K, largest=False)
        neighbour_gains = relative_gains.expand_as(distance).gather(2, neighbours)
        values = self.surrogate(nearest_distance, neighbour_gains).mean(1)
        (gradient,) = torch.autograd.grad(values @ torch.tensor(GAMMAS), log_hazard)
        return cox_gradient - gradient.numpy()


def _compute_gaps(values: Tensor) -> Tensor:
    return (values[..., None] - values[:, None]).abs()


def _build_objectives(rows: np.ndarray, event: Bools, time: Floats) -> dict[str, StackedObjective]:
    softmax = [Objective("fndcg", gamma, K) for gamma in GAMMAS]
    return {
        "Softmax (ours)": StackedObjective(softmax, rows, event, time),
        "ApproxNDCG": AutogradObjective(compute_approx_ndcg, rows, event, time),
        "LambdaRank": AutogradObjective(compute_lambda_rank, rows, event, time),
    }


def compare_surrogates(cohort: fairrepro.Cohort, epochs: int = 50) -> pd.DataFrame:
    """Return each surrogate's held-out FNDCG and C-index in per cent, averaged over five folds."""
    config = models.FairIndvCox(epochs=epochs)._build_config()
    records = []
    for split in split_cohort(cohort, folds=5, repeats=1, seed=SPLIT_SEED):
        train, test = map(cohort.take, split)
        encoder = Encoder(train.X)
        train_rows = encoder.transform(train.X)
        test_rows = encoder.transform(test.X)
        pool = metrics.Pool(test.X, K)
        for label, objective in _build_objectives(train_rows, *check_outcomes(train.y)).items():
            record: dict[str, Any] = {"Dataset": DATASETS[cohort.name].title, "Surrogate": label}
            networks = train_stack(train_rows, objective, config)
            for gamma, [(weights, _)] in zip(GAMMAS, networks, strict=True):
                score = (test_rows * weights).sum(axis=1)
                record[f"FNDCG, γ = {gamma:g}"] = 100 * metrics.fndcg(pool, test.y, score, K)
                record[f"C-index, γ = {gamma:g}"] = 100 * metrics.concordance_index(test.y, score)
            records.append(record)
    return pd.DataFrame(records).groupby(["Dataset", "Surrogate"], sort=False).mean()


def main() -> None:
    tables = [compare_surrogates(fairrepro.load(name)) for name in ("rossi", "compas", "support")]
    table = pd.concat(tables).round(1)
    table.to_csv(ROOT / "book" / "benchmarks" / "surrogates.csv")
    print(table)


if __name__ == "__main__":
    main()
