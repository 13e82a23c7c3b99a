"""TorchCox with a custom network or penalty."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from torch import nn

import fairrepro
from fairrepro import losses, metrics, models

ROSSI = fairrepro.load("rossi").blind()
X = ROSSI.X
y = ROSSI.y


def build_dropout_network(width):
    return nn.Sequential(nn.Linear(width, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))


@pytest.mark.parametrize(("gamma", "epochs"), [(0, 20), (1, 2)])
def test_default_network_matches_fair_cox(gamma, epochs):
    score = models.TorchCox(gamma=gamma, epochs=epochs).fit(X, y).predict(X)
    expected = models.FairIndvCox(gamma=gamma, epochs=epochs).fit(X, y).predict(X)
    assert_allclose(score, expected, atol=1e-3)


def test_random_initialisation():
    model = models.TorchCox(network=lambda width: nn.Linear(width, 1), gamma=0.2).fit(X, y)
    reference = models.FairIndvCox(gamma=0.2).fit(X, y)
    assert np.corrcoef(model.predict(X), reference.predict(X))[0, 1] > 0.95


def test_custom_penalty():
    def fit_predict(**options):
        return models.TorchCox(**options).fit(X, y).predict(X)

    def penalise_variance(log_hazard, X, y):
        return log_hazard.var()

    def penalise_unfairness(log_hazard, X, y):
        return -losses.soft_fndcg(log_hazard, X, y)

    unpenalised_score = fit_predict(penalty=penalise_variance, gamma=0, epochs=30)
    shrunk_score = fit_predict(penalty=penalise_variance, gamma=10, epochs=30)
    assert shrunk_score.std() < unpenalised_score.std() / 5
    fair_score = fit_predict(penalty=penalise_unfairness, epochs=15)
    assert metrics.fndcg(X, y, fair_score) > metrics.fndcg(X, y, unpenalised_score)


def test_random_state():
    """random_state determines the fit, and torch's global generator is unchanged."""
    model = models.TorchCox(network=build_dropout_network, epochs=2)
    rng_state = torch.random.get_rng_state()
    with torch.no_grad():
        score = model.fit(X, y).predict(X)
    assert torch.equal(torch.random.get_rng_state(), rng_state)
    assert_array_equal(clone(model).fit(X, y).predict(X), score)
    assert_allclose(model.predict(X[:1]), score[:1], atol=1e-6)
    assert not np.allclose(model.set_params(random_state=1).fit(X, y).predict(X), score)


def test_batch_norm_uses_averaged_weights():
    model = models.TorchCox(network=build_dropout_network, epochs=5).fit(X, y)
    linear, batch_norm, *_ = model.network_
    activations = linear(torch.tensor(model.encoder_.transform(X)).float()).detach()
    assert_allclose(batch_norm.running_mean, activations.mean(0), atol=1e-5)


def test_lambda_network():
    """The lambda's module is copied, and the model can be pickled and sent to workers."""
    module = nn.Linear(X.shape[1], 1)
    nn.init.zeros_(module.weight)
    model = models.TorchCox(network=lambda width: module, epochs=2).fit(X, y)
    assert not module.weight.any()

    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict(X), model.predict(X))
    assert_array_equal(restored.fit(X, y).predict(X), model.predict(X))

    serial = fairrepro.cross_validate(ROSSI, {"custom": model}, folds=2, n_jobs=1)
    parallel = fairrepro.cross_validate(ROSSI, {"custom": model}, folds=2, n_jobs=2)
    assert_frame_equal(parallel, serial)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": nn.Linear(7, 1)}, "network must make a module"),
        ({"network": lambda width: nn.Linear(width, 2)}, "one number a person"),
        ({"penalty": lambda log_hazard, X, y: log_hazard}, "holds one number"),
        ({"penalty": "hinge"}, "penalty must be a function"),
        ({"device": "unknown"}, "cannot be used"),
    ],
)
def test_invalid_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        models.TorchCox(**options).fit(X, y)
