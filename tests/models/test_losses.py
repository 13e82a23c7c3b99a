"""Each compiled loss against the dense formula, differentiated by torch."""

import numpy as np
import oracle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import fairrepro
from fairrepro import losses, metrics
from fairrepro.data.encoding import Encoder
from fairrepro.models import loss_kernels
from fairrepro.models.objective import Objective, StackedObjective
from fairrepro.utils.checks import check_outcomes


def make_batch(seed, row_count):
    """Return ``(rows, y, score)`` in ascending order of time."""
    _, y, _ = oracle.make_tied_cohort(seed, row_count)
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(row_count, 3)).astype(np.float32)
    return rows, y[np.argsort(y["time"])], rng.normal(size=row_count)


def compute_dense_cox_terms(y, score):
    time = torch.tensor(y["time"].copy())
    risk_set_scores = torch.where(time[None] >= time[:, None], score[None], -torch.inf)
    return (risk_set_scores.logsumexp(1) - score)[torch.tensor(y["event"].copy())]


def compute_dense_soft_fndcg(objective, distance, y, score):
    off_diagonal = 1 - torch.eye(len(score))
    concordance = oracle.compute_concordance(y, score.detach().numpy())
    concordance = torch.tensor(np.array(concordance, float))
    concordance_gap = (concordance[:, None] - concordance).abs() * objective.concordance
    z_score = score / score.std(correction=0)
    dissimilarity = (z_score[:, None] - z_score).abs() + concordance_gap
    odds = off_diagonal * torch.exp(-dissimilarity / (objective.k / 100))
    gain = off_diagonal * torch.exp(-distance)
    discount = 1 / torch.arange(2.0, objective.k + 2).double().log2()
    ideal_gain = gain.topk(objective.k).values @ discount / discount.sum()
    return ((odds * gain).sum(1) / odds.sum(1) / ideal_gain).mean()


def compute_dense_hinge(objective, distance, score):
    hazard = score.exp()
    excess = ((hazard[:, None] - hazard).abs() - objective.lipschitz * distance).relu()
    return excess.triu(1).sum() / (len(score) * (len(score) - 1))


def compute_dense_loss(objective, rows, y, score):
    score = score - score.mean()
    terms = compute_dense_cox_terms(y, score)
    cox_loss = terms.sum() if objective.is_summed else terms.mean()
    if not objective.gamma:
        return cox_loss
    points = torch.tensor(rows).double()
    if objective.penalty == "unit hinge":
        points = points / points.norm(dim=1, keepdim=True)
    distance = (points[:, None] - points).norm(dim=2)
    if objective.penalty == "fndcg":
        return cox_loss - objective.gamma * compute_dense_soft_fndcg(objective, distance, y, score)
    return cox_loss + objective.gamma * compute_dense_hinge(objective, distance, score)


@given(st.integers(0, 10**6), st.integers(12, 50))
def test_stacked_gradient_matches_autograd(seed, row_count):
    rows, y, score = make_batch(seed, row_count)
    objectives = [
        Objective(),
        Objective(is_summed=True),
        Objective("fndcg", 2.0, k=10),
        Objective("fndcg", 0.5, k=4, concordance=False),
        Objective("hinge", 3.0, lipschitz=0.3),
        Objective("unit hinge", 1.0, lipschitz=0.01),
    ]
    scores = np.outer(np.linspace(0.5, 1.5, len(objectives)), score)
    stack = StackedObjective(objectives, rows, *check_outcomes(y))
    gradients = stack.compute_gradient(scores, np.arange(row_count), is_after_warmup=True)
    for objective, model_score, gradient in zip(objectives, scores, gradients, strict=True):
        log_hazard = torch.tensor(model_score, requires_grad=True)
        compute_dense_loss(objective, rows, y, log_hazard).backward()
        assert_allclose(gradient, log_hazard.grad, atol=2e-5)


def test_cox_kernel_large_scores():
    rows, y, score = make_batch(0, 30)
    event, time = check_outcomes(y)
    weight = np.ones(1)
    for scale in (1, 100):
        scores = score[None] * scale
        loss = loss_kernels.compute_cox_loss(scores, event, time, weight, np.zeros_like(scores))
        expected = compute_dense_loss(Objective(is_summed=True), rows, y, torch.tensor(scores[0]))
        assert_allclose(loss, expected.item())

    gradient = np.zeros((1, 30))
    loss_kernels.compute_cox_loss(score[None] * 1e5, event, time, weight, gradient)
    assert np.isfinite(gradient).all()


def test_hinge_kernel_value():
    rows, y, score = make_batch(0, 30)
    distance = loss_kernels.compute_distances(rows)
    hinge = loss_kernels.compute_hinge_loss(
        score[None], distance, np.ones(1), np.ones(1), np.zeros((1, 30))
    )
    penalised_loss = compute_dense_loss(Objective("hinge", 1.0), rows, y, torch.tensor(score))
    cox_loss = compute_dense_loss(Objective(), rows, y, torch.tensor(score))
    assert_allclose(hinge, (penalised_loss - cox_loss).item(), rtol=1e-5)


def test_degenerate_batch_gradient():
    """Without events, the gradient is 0 if the batch has only k rows or the score is constant."""
    rows, y, score = make_batch(1, 5)
    objectives = [Objective("fndcg", 1.0, k=5), Objective("fndcg", 1.0, k=2)]
    stack = StackedObjective(objectives, rows, np.zeros(5, bool), y["time"])
    scores = np.stack([score, np.zeros(5)])
    assert not stack.compute_gradient(scores, np.arange(5), is_after_warmup=True).any()


@given(st.integers(0, 10**6), st.integers(12, 40))
def test_torch_losses_unsorted_rows(seed, row_count):
    rows, y, score = make_batch(seed, row_count)
    y = y[np.random.default_rng(seed).permutation(row_count)]
    rows = Encoder(rows).transform(rows)

    log_hazard = torch.tensor(score, requires_grad=True)
    loss = losses.cox(log_hazard, y) - 2 * losses.soft_fndcg(log_hazard, 3 * rows, y, 5)
    loss.backward()
    dense_log_hazard = torch.tensor(score, requires_grad=True)
    expected = compute_dense_loss(Objective("fndcg", 2.0, k=5), rows, y, dense_log_hazard)
    expected.backward()
    assert_allclose(loss.item(), expected.item(), atol=1e-5)
    assert_allclose(log_hazard.grad, dense_log_hazard.grad, atol=2e-5)


def test_torch_losses_gradcheck():
    X, y, _ = oracle.make_tied_cohort(0, 30)
    log_hazard = torch.tensor(np.random.default_rng(0).normal(size=(30, 1)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda score: losses.cox(score, y), log_hazard)
    assert torch.autograd.gradcheck(lambda score: losses.soft_fndcg(score, X, y), log_hazard)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_torch_losses_dtype(dtype):
    rows, y, score = make_batch(0, 30)
    log_hazard = torch.tensor(score, dtype=dtype, requires_grad=True)
    X = torch.tensor(rows, dtype=dtype, requires_grad=True)
    loss = losses.cox(log_hazard, y) - losses.soft_fndcg(log_hazard, X, y)
    loss.backward()
    assert loss.shape == ()
    assert loss.dtype == dtype
    assert log_hazard.grad.dtype == dtype
    assert X.grad is None

    y["event"] = False
    assert losses.cox(log_hazard, y) == 0


@pytest.mark.parametrize(
    ("log_hazard", "message"),
    [
        (np.zeros(30), "must be a torch tensor"),
        (torch.zeros(30, 2), "must be one-dimensional"),
        (torch.zeros(29), "log_hazard has 29, y has 30"),
        (torch.full((30,), torch.nan), "30 NaN"),
    ],
)
def test_invalid_log_hazard(log_hazard, message):
    _, y, _ = make_batch(0, 30)
    with pytest.raises(ValueError, match=message):
        losses.cox(log_hazard, y)


@pytest.mark.parametrize("gain", ["exp", "inverse", "scaled"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_soft_fndcg_constant_score(gain, metric):
    X, y, _ = oracle.make_tied_cohort(0, 40)
    similarity = metrics.Similarity(gain=gain, metric=metric, scaling="range")
    surrogate = losses.soft_fndcg(torch.zeros(40), X, y, similarity=similarity)
    assert_allclose(surrogate, metrics.fndcg_chance(X, similarity=similarity), rtol=1e-5)


@pytest.mark.parametrize("name", ["rossi", "support"])
def test_soft_fndcg_rank_correlation(name):
    cohort = fairrepro.load(name).sample(128)
    rows = Encoder(cohort.X).transform(cohort.X)
    rng = np.random.default_rng(0)
    exact = []
    surrogate = []
    for _ in range(60):
        score = rows @ rng.normal(size=rows.shape[1]) ** 3
        exact.append(metrics.fndcg(cohort.X, cohort.y, score / score.std()))
        surrogate.append(losses.soft_fndcg(torch.tensor(score), cohort.X, cohort.y).item())
    assert spearmanr(exact, surrogate).statistic > 0.8


@pytest.mark.parametrize("name", ["cox", "soft_fndcg"])
def test_second_derivative_raises(name):
    cohort = fairrepro.load("rossi").sample(40)
    arguments = (cohort.y,) if name == "cox" else (cohort.X, cohort.y)
    log_hazard = torch.linspace(-1, 1, 40, dtype=torch.float64, requires_grad=True)

    def compute_loss(score):
        return getattr(losses, name)(score, *arguments) + score.square().sum()

    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.autograd.functional.hessian(compute_loss, log_hazard)
    (gradient,) = torch.autograd.grad(compute_loss(log_hazard), log_hazard, create_graph=True)
    (expected,) = torch.autograd.grad(compute_loss(log_hazard), log_hazard)
    assert torch.equal(gradient, expected)
