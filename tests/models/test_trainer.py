import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from fairrepro.models import trainer
from fairrepro.models.schedule import generate_batches


@pytest.mark.parametrize("hidden", [(), (5,), (6, 4)])
def test_steps_match_torch_adamw(hidden):
    rng = np.random.default_rng(0)
    initial = trainer._initialise_parameters([3, *hidden], rng)
    stack = trainer._NetworkStack(initial, model_count=2, device="cpu")
    parameters = [torch.tensor(np.stack([array] * 2), requires_grad=True) for array in initial]
    optimiser = torch.optim.AdamW(parameters, lr=0.01, weight_decay=0.3)
    for step in range(1, 21):
        batch = rng.normal(size=(16, 3)).astype(np.float32)
        target = rng.normal(size=(2, 16))
        stack.backward(stack.forward(batch) - target)
        stack.apply_adam(step, learning_rate=0.01, weight_decay=0.3)

        activations = torch.tensor(batch.T).double()
        for weights, bias in zip(parameters[:-1:2], parameters[1::2], strict=True):
            activations = (weights @ activations + bias).relu()
        scores = (parameters[-1] @ activations)[:, 0]
        loss = (scores - torch.tensor(target)).square().sum() / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    for actual, expected in zip(stack.parameters, parameters, strict=True):
        assert_allclose(actual.numpy(), expected.detach().numpy(), atol=1e-5)


def test_epoch_batches():
    """An epoch partitions the rows into equal batches, each in ascending order of time."""
    time = np.random.default_rng(0).integers(0, 9, 130).astype(float)
    steps = generate_batches(time, batch_size=128, epochs=1, rng=np.random.default_rng(0))
    batches = [batch for batch, _, _ in steps]
    assert sorted(np.concatenate(batches)) == list(range(130))
    for batch in batches:
        assert len(batch) == 65
        assert (np.diff(time[batch]) >= 0).all()
