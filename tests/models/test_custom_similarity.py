"""The ``similarity`` parameter of the penalised models."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fairrepro
from fairrepro import metrics, models
from fairrepro.metrics import Similarity
from fairrepro.models.network import group_stacks

ROSSI = fairrepro.load("rossi").blind()
X = ROSSI.X
y = ROSSI.y


def test_similarity_options():
    """Each option changes the fit, and stacking does not."""
    similarities = [
        Similarity(),
        Similarity(gain="inverse"),
        Similarity(gain="scaled"),
        Similarity(scaling="range"),
        Similarity(weights={"age": 3}),
        Similarity(metric="cosine"),
        Similarity(embed=lambda X: X[["age"]]),
    ]
    estimators = [
        models.FairIndvCox(epochs=3, similarity=similarity) for similarity in similarities
    ]
    estimators.append(models.FairIndvCox(epochs=3, similarity=Similarity(metric="cosine"), gamma=2))
    estimators.append(models.FairIndvCox(epochs=3))
    assert [5, 7] in group_stacks(estimators)

    *custom_models, default_model = models.fit_many(estimators, X, y)
    assert len({tuple(model.coef_) for model in custom_models}) == len(custom_models)
    assert_array_equal(custom_models[0].coef_, default_model.coef_)
    assert_array_equal(custom_models[7].coef_, clone(estimators[7]).fit(X, y).coef_)


@pytest.mark.parametrize("estimator_class", [models.FairIndvCox, models.TorchCox])
def test_training_raises_custom_fndcg(estimator_class):
    similarity = Similarity(embed=lambda X: X[["prio"]], metric="cityblock")
    default_score = estimator_class().fit(X, y).predict(X)
    custom_score = estimator_class(similarity=similarity).fit(X, y).predict(X)
    default_fndcg = metrics.fndcg(X, y, default_score, similarity=similarity)
    assert metrics.fndcg(X, y, custom_score, similarity=similarity) > default_fndcg + 0.1


def test_lipschitz_distance():
    """Doubling every distance is equivalent to doubling the Lipschitz constant."""
    rossi = fairrepro.load("rossi")
    similarity = Similarity(weights=dict.fromkeys(rossi.X, 2))
    model = models.LipschitzCox(lipschitz=0.05, similarity=similarity).fit(rossi.X, rossi.y)
    reference = models.LipschitzCox(lipschitz=0.1).fit(rossi.X, rossi.y)
    assert_allclose(model.coef_, reference.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"similarity": "cosine"}, "must be a metrics.Similarity"),
        ({"similarity": Similarity(), "feature_weights": {"age": 2}}, "not both"),
    ],
)
def test_invalid_similarity(options, message):
    with pytest.raises(ValueError, match=message):
        models.FairIndvCox(**options).fit(X, y)
