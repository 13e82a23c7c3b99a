"""The training loop: AdamW (Loshchilov and Hutter, 2019) for a stack of networks at once.

The models of a stack see the same batches, so they share each batch's distances and each call into
torch. At a batch of 128, autograd and ``torch.optim`` cost several times the arithmetic itself, so
the backward pass and Adam's update are written out. Tests compare them with torch's own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor

from fairrepro.models.objective import StackedObjective
from fairrepro.models.schedule import TrainingConfig, generate_batches
from fairrepro.utils.array_types import Floats

# A linear model's rows are zero-padded to a multiple of this many SIMD lanes, so that its rounding
# is independent of its position in the stack. The fairness term would amplify any difference.
SIMD_LANES = 32


def train_stack(
    rows: Floats, objective: StackedObjective, config: TrainingConfig
) -> Iterator[list[tuple[Floats, Floats]]]:
    """Yield each model's (weights, bias) by layer, averaged over the late steps.

    All models start from the same weights. The networks and Adam run on ``config.device``, and the
    objective on the CPU.
    """
    initial_rng, batch_rng = np.random.default_rng(config.random_state).spawn(2)
    width = rows.shape[1]
    padded_width = width if config.hidden else SIMD_LANES * ceil(width / SIMD_LANES)
    initial = _initialise_parameters([padded_width, *config.hidden], initial_rng)
    batches = generate_batches(objective.time, config.batch_size, config.epochs, batch_rng)
    with limit_torch_threads(), torch.inference_mode():
        stack = _NetworkStack(initial, len(objective), config.device)
        total = np.zeros(len(stack.flat))
        count = 0
        for step, (batch, is_after_warmup, is_averaged) in enumerate(batches, 1):
            padded = np.zeros((len(batch), padded_width), np.float32)
            padded[:, :width] = rows.take(batch, axis=0)
            stack.backward(
                objective.compute_gradient(stack.forward(padded), batch, is_after_warmup)
            )
            stack.apply_adam(step, config.learning_rate, config.weight_decay)
            if is_averaged:
                total += stack.flat.numpy(force=True)
                count += 1
    if not np.isfinite(total).all():
        raise ValueError(f"Training diverged; lower learning_rate from {config.learning_rate}.")
    fitted = [part.numpy() for part in stack.unflatten(torch.from_numpy(total / count))]
    fitted[0] = fitted[0][:, :, :width]
    fitted.append(np.zeros((len(objective), 1, 1)))  # the likelihood leaves the last bias free
    for model in range(len(objective)):
        yield [(w[model], b[model, :, 0]) for w, b in zip(fitted[::2], fitted[1::2], strict=True)]


class _NetworkStack:
    """Copies of a ReLU network. ``parameters`` (weights, bias, ..., weights) view one tensor."""

    def __init__(self, initial: list[Floats], model_count: int, device: str) -> None:
        self.model_count = model_count
        self.shapes = [(model_count, *part.shape) for part in initial]
        flat = np.concatenate([np.tile(part.ravel(), model_count) for part in initial])
        self.flat = torch.tensor(flat, dtype=torch.float32, device=check_device(device))
        self.flat_gradient = torch.zeros_like(self.flat)
        self.first_moment = torch.zeros_like(self.flat)
        self.second_moment = torch.zeros_like(self.flat)
        self.parameters = self.unflatten(self.flat)
        self.gradients = self.unflatten(self.flat_gradient)

    def unflatten(self, flat: Tensor) -> list[Tensor]:
        """Return views of ``flat`` in the parameters' shapes."""
        parts = flat.split(list(map(prod, self.shapes)))
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def forward(self, batch: np.ndarray) -> Floats:
        """Return the scores, of shape (models, people), and store each layer's input."""
        self.inputs = [
            torch.from_numpy(batch.T).to(self.flat.device).expand(self.model_count, -1, -1)
        ]
        for weights, bias in zip(self.parameters[:-1:2], self.parameters[1::2], strict=True):
            self.inputs.append(torch.baddbmm(bias, weights, self.inputs[-1]).relu_())
        return torch.bmm(self.parameters[-1], self.inputs[-1]).cpu().numpy()[:, 0].astype(float)

    def backward(self, score_gradient: Floats) -> None:
        """Backpropagate the gradient with respect to the last scores into ``gradients``."""
        gradient = torch.from_numpy(score_gradient[:, None].astype(np.float32)).to(self.flat.device)
        for layer in reversed(range(len(self.inputs))):
            torch.bmm(gradient, self.inputs[layer].mT, out=self.gradients[2 * layer])
            if layer:
                gradient = torch.bmm(self.parameters[2 * layer].mT, gradient)
                gradient *= self.inputs[layer].sign()
                torch.sum(gradient, 2, keepdim=True, out=self.gradients[2 * layer - 1])

    def apply_adam(self, step: int, learning_rate: float, weight_decay: float) -> None:
        """Take a step as ``torch.optim.AdamW`` does, with its default betas and epsilon."""
        if weight_decay:
            self.flat.mul_(1 - learning_rate * weight_decay)
        self.first_moment.lerp_(self.flat_gradient, 0.1)
        self.second_moment.lerp_(self.flat_gradient.square_(), 0.001)
        correction = (1 - 0.999**step) ** 0.5
        step_size = learning_rate * correction / (1 - 0.9**step)
        denominator = self.second_moment.sqrt().add_(1e-8 * correction)
        self.flat.addcdiv_(self.first_moment, denominator, value=-step_size)


def _initialise_parameters(widths: list[int], rng: np.random.Generator) -> list[Floats]:
    """Initialise hidden layers as torch does, and the last at zero, so that all risks are equal."""
    parameters = []
    for fan_in, fan_out in pairwise(widths):
        parameters.append(rng.uniform(-1, 1, (fan_out, fan_in)) / fan_in**0.5)
        parameters.append(rng.uniform(-1, 1, (fan_out, 1)) / fan_in**0.5)
    return [*parameters, np.zeros((1, widths[-1]))]


def check_device(device: str) -> torch.device:
    """Return ``device``, if a tensor can be allocated on it."""
    try:
        return torch.zeros(1, device=device).device
    except (AssertionError, RuntimeError) as error:
        raise ValueError(f"device={device!r} cannot be used: {error}") from None


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Use one thread. A step is too small to share, and its rounding must not depend on cores."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
