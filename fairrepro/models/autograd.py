"""The trainer's schedule for any torch network, through autograd and ``torch.optim``."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, update_bn

from fairrepro.metrics.input_index import find_unique_rows
from fairrepro.models.objective import StackedObjective
from fairrepro.models.schedule import TrainingConfig, generate_batches
from fairrepro.models.trainer import check_device, limit_torch_threads
from fairrepro.utils.array_types import Floats
from fairrepro.utils.checks import check_vector, make_outcomes

PREDICTION_BATCH_SIZE = 4096


def train_network(
    factory: Any,
    rows: Floats,
    objective: StackedObjective,
    config: TrainingConfig,
    penalty: Callable[..., Tensor] | None,
    gamma: float,
) -> nn.Module:
    """Return the network of ``factory`` that minimises ``objective + gamma * penalty``."""
    initial_rng, batch_rng = np.random.default_rng(config.random_state).spawn(2)
    device = check_device(config.device)
    features = torch.tensor(rows, dtype=torch.float32, device=device)
    gpus = [device.index] if device.type == "cuda" else []
    with limit_torch_threads(), torch.random.fork_rng(gpus), torch.enable_grad():
        seed = int(initial_rng.integers(2**63))  # for the initial weights and dropout
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        network = _build_network(factory, rows.shape[1]).to(device, torch.float32).train()
        optimiser = torch.optim.AdamW(
            network.parameters(), config.learning_rate, weight_decay=config.weight_decay
        )
        average = None
        batches = generate_batches(objective.time, config.batch_size, config.epochs, batch_rng)
        for batch, is_after_warmup, is_averaged in batches:
            log_hazard = _run_network(network, features[batch])
            (gradient,) = objective.compute_gradient(
                _to_numpy(log_hazard)[None], batch, is_after_warmup
            )
            loss = log_hazard @ log_hazard.new_tensor(gradient)  # has the objective's gradient
            if penalty is not None and is_after_warmup:
                y = make_outcomes(objective.event[batch], objective.time[batch])
                term = penalty(log_hazard, features[batch], y)
                if not isinstance(term, Tensor) or term.numel() != 1:
                    raise ValueError("penalty must return a torch tensor that holds one number.")
                loss = loss + gamma * term
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            if is_averaged:
                average = average or AveragedModel(network)
                average.update_parameters(network)
        assert average is not None
        # Batch norm's statistics belong to the last weights, not to their average.
        batches = generate_batches(objective.time, config.batch_size, 1, batch_rng)
        update_bn((features[batch] for batch, _, _ in batches), average)
    return average.module.cpu().eval()


def predict_log_hazard(network: nn.Module, rows: Floats) -> Floats:
    """Return the log-hazards. Equal rows are evaluated once, so that they tie exactly."""
    first_row, inverse = find_unique_rows(rows)
    batches = torch.tensor(rows[first_row], dtype=torch.float32).split(PREDICTION_BATCH_SIZE)
    with limit_torch_threads(), torch.no_grad():
        return _to_numpy(torch.cat([_run_network(network, batch) for batch in batches]))[inverse]


def _build_network(factory: Any, width: int) -> nn.Module:
    if factory is None:
        linear = nn.Linear(width, 1, bias=False)
        nn.init.zeros_(linear.weight)
        return linear
    network = factory(width) if callable(factory) and not isinstance(factory, nn.Module) else None
    if not isinstance(network, nn.Module):
        raise ValueError("network must make a module, like lambda p: torch.nn.Linear(p, 1).")
    return copy.deepcopy(network)  # otherwise a pretrained part leaks one fold into the next


def _run_network(network: nn.Module, rows: Tensor) -> Tensor:
    output = network(rows)
    if output.shape not in [(len(rows),), (len(rows), 1)]:
        raise ValueError(f"network must give one number a person, not shape {tuple(output.shape)}.")
    return output.flatten()


def _to_numpy(log_hazard: Tensor) -> Floats:
    return check_vector(log_hazard.numpy(force=True), "The network's output")
