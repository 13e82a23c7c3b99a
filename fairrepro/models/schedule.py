"""The training settings, and the sequence of batches that both trainers follow."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from fairrepro.utils.array_types import Floats, Ints

# The last share of the steps, whose weights are averaged (Polyak and Juditsky, 1992). At a fixed
# learning rate Adam does not converge, so any one step's weights depend on the last few batches.
AVERAGED_SHARE = 0.5
# Adam moves a weight by about the learning rate a step. So a cohort of under MIN_STEPS batches of
# FULL_BATCH people gets more passes, up to MIN_STEPS steps for each requested epoch.
FULL_BATCH = 128
MIN_STEPS = 3


class TrainingConfig(NamedTuple):
    """The checked training parameters. Models that agree on them can share a stack."""

    hidden: tuple[int, ...]
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    random_state: int | None
    device: str


def generate_batches(
    time: Floats, batch_size: int, epochs: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, bool, bool]]:
    """Yield each step's positions, whether the warm-up is over, and whether it is averaged.

    The warm-up is the first fifth of the steps. An epoch's batches have nearly equal sizes, so that
    none is a noisy remainder, and each is in ascending order of ``time``.
    """
    batch_count = ceil(len(time) / batch_size)
    epochs = max(epochs, MIN_STEPS * epochs // ceil(len(time) / FULL_BATCH))
    step_count = batch_count * epochs
    first_averaged = step_count - ceil(AVERAGED_SHARE * step_count)
    by_time = np.argsort(time, kind="stable")
    for epoch in range(epochs):
        shuffled = rng.permutation(len(time))
        for index in range(batch_count):
            step = epoch * batch_count + index
            batch = by_time[np.sort(shuffled[index::batch_count])]
            yield batch, step >= step_count / 5, step >= first_averaged
