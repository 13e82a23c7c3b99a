"""Linear models and ReLU networks that train with Adam, alone or as a stack."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fairrepro.metrics.similarity import Similarity, check_similarity
from fairrepro.models.base import SurvivalEstimator
from fairrepro.models.loss_kernels import MAX_BATCH
from fairrepro.models.objective import Objective, StackedObjective
from fairrepro.models.schedule import TrainingConfig
from fairrepro.utils.array_types import Bools, Floats, Outcomes
from fairrepro.utils.checks import check_count, check_number
from fairrepro.utils.linalg import multiply_rows


class _OptionalParameters:
    """Defaults for the parameters that only some subclasses of ``CoxNetwork`` declare."""

    hidden: Sequence[int] = ()
    weight_decay: float = 0.0
    feature_weights: Mapping[Any, float] | None = None
    similarity: Similarity | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class CoxNetwork(_OptionalParameters, SurvivalEstimator):
    """A linear model or a ReLU network under the Cox likelihood, with or without a penalty."""

    epochs: int = 50
    batch_size: int = 128
    learning_rate: float = 0.01
    random_state: int | None = 0
    device: str = "cpu"

    def fit(self, X: Any, y: Outcomes) -> Self:
        """Fit to features ``X`` and (event, time) outcomes ``y``."""
        _fit_stack([self], X, y)
        return self

    @property
    def coef_(self) -> Floats:
        """A linear model's log hazard ratios, per unit of each of ``encoder_.sources``."""
        if len(getattr(self, "layers_", ())) != 1:
            raise AttributeError("coef_ exists only for a fitted linear model, and not TorchCox.")
        return self.encoder_.unscale_coefficients(self.layers_[0][0][0])

    def _set_weights(self, weights: Floats) -> None:
        """Make this a linear model with ``weights``. ``layers_`` holds (weights, bias) pairs."""
        self.layers_ = [(weights[None], np.zeros(1))]

    def _build_objective(self) -> Objective:
        return Objective()

    def _can_stack(self) -> bool:
        """Return whether ``_fit_stack`` does all that ``fit`` does, which a subclass may extend."""
        return type(self).fit is CoxNetwork.fit

    def _build_config(self) -> TrainingConfig:
        if not isinstance(self.hidden, Sequence):
            raise ValueError(f"hidden must be a tuple of widths, like (32,), not {self.hidden!r}.")
        seed = self.random_state
        return TrainingConfig(
            hidden=tuple(check_count(width, "each width in hidden") for width in self.hidden),
            epochs=check_count(self.epochs, "epochs"),
            batch_size=check_count(self.batch_size, "batch_size", 2),
            learning_rate=check_number(self.learning_rate, "learning_rate", positive=True),
            weight_decay=check_number(self.weight_decay, "weight_decay"),
            random_state=None if seed is None else check_count(seed, "random_state", 0),
            device=str(self.device),
        )

    def _predict_encoded(self, rows: Floats) -> Floats:
        for depth, (weights, bias) in enumerate(self.layers_):
            rows = multiply_rows(np.maximum(rows, 0) if depth else rows, weights.T.copy()) + bias
        return rows[:, 0]


def group_stacks(estimators: Sequence[Any]) -> list[list[int]]:
    """Return the positions of ``estimators``, grouped into those that can train together."""
    stacks = defaultdict(list)
    for position, model in enumerate(estimators):
        key: Any = position
        if (
            isinstance(model, CoxNetwork)
            and model._can_stack()
            and check_similarity(model.similarity).is_cacheable
        ):
            key = repr((model._build_config(), model.feature_weights, model.similarity))
        stacks[key].append(position)
    return list(stacks.values())


def fit_many(estimators: Iterable[Any], X: Any, y: Outcomes) -> list[Any]:
    """Return a fitted clone of each estimator, in order.

    Parameters
    ----------
    estimators : iterable of estimators
        Torch models that share a network shape, training settings, similarity and seed train as
        one stack, which is several times faster than one by one. Any other is fitted alone.
    X : array or DataFrame of shape (n, p)
        The training features.
    y : structured array of shape (n,)
        Event indicator, then time.
    """
    clones = list(map(clone, estimators))
    for stack in group_stacks(clones):
        if len(stack) == 1:
            clones[stack[0]].fit(X, y)
        else:
            _fit_stack([clones[position] for position in stack], X, y)
    return clones


def build_stacked_objective(
    stack: Sequence[CoxNetwork], X: Any, rows: np.ndarray, event: Bools, time: Floats
) -> StackedObjective:
    """Return the objective of ``stack`` on ``X``, which its first model encoded as ``rows``."""
    first = stack[0]
    rate = 1.0
    metric = None
    if first.similarity is not None:
        if first.feature_weights:
            raise ValueError("Give feature_weights or similarity, which has weights too; not both.")
        rows, rate = check_similarity(first.similarity).encode_features(X)
        metric = first.similarity.build_metric(rows)
    elif first.feature_weights:
        rows = rows.astype(np.float32)
        rows *= first.encoder_.expand_weights(first.feature_weights).astype(np.float32)
    objectives = [model._build_objective() for model in stack]
    objective = StackedObjective(objectives, rows, event, time, rate, metric)
    batch_size = ceil(len(rows) / ceil(len(rows) / first.batch_size))
    if objective.members and batch_size > MAX_BATCH:
        raise ValueError(f"batch_size must be at most {MAX_BATCH} under a fairness penalty.")
    k = objective.k[objective.members.get("fndcg", [])].max(initial=0)
    if k >= batch_size:
        raise ValueError(f"k must be less than the {batch_size} people in a batch, not {k}.")
    return objective


def _fit_stack(stack: Sequence[CoxNetwork], X: Any, y: Outcomes) -> None:
    """Fit ``stack`` in place. Every model but the first must be unfitted."""
    from fairrepro.models.trainer import train_stack  # imports torch

    config = stack[0]._build_config()
    rows, event, time = stack[0]._fit_encoder(X, y)
    encoding = {name: value for name, value in vars(stack[0]).items() if name.endswith("_")}
    objective = build_stacked_objective(stack, X, rows, event, time)
    for model, layers in zip(stack, train_stack(rows, objective, config), strict=True):
        model.__dict__.update(encoding, layers_=layers)
        model._fit_baseline(rows, event, time)
