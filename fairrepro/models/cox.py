"""The paper's model, its Lipschitz ablation, the baselines, and a network of your own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import isfunction
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import wrap_non_picklable_objects
from scipy.stats import norm
from sklearn.utils.validation import check_is_fitted

from fairrepro.metrics.similarity import Similarity
from fairrepro.models import cma_es
from fairrepro.models.network import CoxNetwork, build_stacked_objective
from fairrepro.models.newton import fit_cox
from fairrepro.models.objective import Objective, Penalty
from fairrepro.models.risk_sets import TIES
from fairrepro.utils.array_types import Floats, Outcomes
from fairrepro.utils.checks import check_choice, check_count, check_max_loss, check_number


@dataclass(kw_only=True, repr=False, eq=False)
class CoxPH(CoxNetwork):
    """Cox's proportional hazards model (Eq. 4). By default it equals R's ``coxph``.

    Collinear columns share their effect. Where the likelihood has no maximum, as for a level
    without events, the coefficient is large but finite.

    Parameters
    ----------
    solver : {"newton", "adam"}
        ``"newton"`` is the exact fit, and uses only ``ties``. ``"adam"`` trains as the paper
        does, with the parameters from ``epochs`` on, and averages the weights over the last half
        of the steps. The other torch models train in the same way.
    ties : {"efron", "breslow"}
        The approximation for tied event times, in the exact fit and in the survival curves. Where
        many events share a time, Breslow's shrinks the coefficients and understates the risk. The
        likelihood that Adam trains on always has Breslow's, as Eq. 12 does.
    epochs : int
        Passes over the data. Up to 256 people get up to three times as many, or there would be
        too few steps to reach a large coefficient.
    batch_size : int
        The most people in a batch. Risk sets and penalties are computed within it.
    learning_rate : float
        Adam's step size.
    random_state : int or None
        Seeds the batches and any hidden layers.
    device : str
        The torch device for training. Prediction needs only the CPU.
    """

    solver: str = "newton"
    ties: str = "efron"

    def fit(self, X: Any, y: Outcomes) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            Features, with categories allowed and no missing values. The model scales them.
        y : structured array of shape (n,)
            Event indicator, then time.
        """
        check_choice(self.solver, "solver", ("newton", "adam"))
        check_choice(self.ties, "ties", TIES)
        if self.solver == "adam":
            return super().fit(X, y)
        rows, event, time = self._fit_encoder(X, y)
        self.solution_ = fit_cox(rows, event, time, self.ties)
        self._set_weights(self.solution_.weights)
        self._fit_baseline(rows, event, time)
        return self

    def summary(self) -> pd.DataFrame:
        """Return each ``coef`` and ``hazard_ratio``, with the ratio's 95% Wald interval.

        A number has a row, per its own unit. A category has a row for each level against a
        reference, like ``"grade: III vs II"``: of two levels the first in the alphabet, and of
        more the most frequent.
        ``low`` is 0 and ``high`` infinite where the data cannot bound a ratio: for a constant or
        collinear column, or one that separates the outcomes. Needs ``solver="newton"``.
        """
        check_is_fitted(self)
        if not hasattr(self, "solution_"):
            raise ValueError("summary() needs the exact fit: refit with solver='newton'.")
        rows = []
        for label, contrast in self.encoder_.generate_contrasts():
            scale = np.abs(contrast).max()  # divided out, or an extreme unit's square overflows
            error = (
                scale * self.solution_.compute_standard_error(contrast / scale) if scale else np.inf
            )
            coef = contrast @ self.solution_.weights
            margin = norm.ppf(0.975) * error
            with np.errstate(over="ignore"):
                rows.append((label, coef, *np.exp([coef, coef - margin, coef + margin])))
        columns = ["feature", "coef", "hazard_ratio", "low", "high"]
        return pd.DataFrame(rows, columns=columns).set_index("feature")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Migrate a version 1 pickle, which has no ``ties`` and always used Breslow's."""
        super().__setstate__({"ties": "breslow"} | state)

    def _get_baseline_ties(self) -> str:
        return self.ties

    def _can_stack(self) -> bool:
        return type(self).fit is CoxPH.fit and self.solver == "adam"


@dataclass(kw_only=True, repr=False, eq=False)
class DeepSurv(CoxNetwork):
    """A ReLU network under the Cox likelihood (Katzman et al., 2018).

    Parameters
    ----------
    hidden : tuple of int
        Widths of the hidden layers.
    weight_decay : float
        Decoupled, as in AdamW.
    epochs : int
        Passes over the data; up to three times as many for 256 people or fewer.
    batch_size : int
        The most people in a batch. Risk sets and penalties are computed within it.
    learning_rate : float
        Adam's step size.
    random_state : int or None
        Seeds the batches and any hidden layers.
    device : str
        The torch device for training. Prediction needs only the CPU.
    """

    hidden: Sequence[int] = (32,)
    weight_decay: float = 0.3


@dataclass(kw_only=True, repr=False, eq=False)
class FairIndvCox(CoxNetwork):
    """The paper's fairIndvCox (Eq. 13): the Cox likelihood, minus ``gamma`` times FNDCG@k.

    By default "similar" means near in the standardised ``X``: fit on ``cohort.blind()`` unless
    protected attributes should count.

    Parameters
    ----------
    gamma : float
        Weight of the fairness term.
    k : int
        Length of each person's list; less than a batch.
    concordance : bool
        Include Eq. 8's concordance factor.
    likelihood : {"mean", "sum"}
        Average the likelihood over a batch's events, or sum it as Eq. 12 does. Summing divides
        the effect of ``gamma`` by the number of those events.
    hidden : tuple of int
        Widths of hidden layers; the paper's model has none.
    weight_decay : float
        Decoupled, as in AdamW.
    similarity : metrics.Similarity, optional
        What to train towards. Give ``cross_validate`` the same, to be scored by it. A flatter
        gain, as under the cosine or Gower's metric, weakens the term and needs a larger ``gamma``.
    feature_weights : mapping of column to number, optional
        Each feature's weight in "similar": short for a ``similarity`` with only ``weights``.
    solver : {"surrogate", "exact"}
        FNDCG has no gradient. ``"surrogate"`` trains on a smooth surrogate, after a warm-up of a
        fifth of the steps on the likelihood. ``"exact"`` then searches without gradients. It starts
        from the best of those weights, ``CoxPH(ties="breslow")`` and sparse versions of that, and
        ends no worse than any on the training people. Its likelihood is of them all, as one batch,
        and its FNDCG is the mean over pools of a quarter of them, or 2,500 if that is fewer. It
        needs a linear model of at most 100 encoded columns.
    evaluations : int
        The exact solver's budget: about how many sets of weights it tries. Each costs one pass
        over the people and one pool's FNDCG.
    max_loss : float, optional
        For the exact solver, a budget in place of ``gamma``: find the fairest weights whose
        training C-index is at most this far below Cox's, as in ``max_loss=0.01`` for one point.
        They are scaled to match Cox's log-hazards, and ``gamma`` sets only the surrogate's start.
        The frontier is not convex, so a budget reaches points that no ``gamma`` does.
    epochs : int
        Passes over the data; up to three times as many for 256 people or fewer.
    batch_size : int
        The most people in a batch. Risk sets and penalties are computed within it.
    learning_rate : float
        Adam's step size.
    random_state : int or None
        Seeds the batches and any hidden layers.
    device : str
        The torch device for training. Prediction needs only the CPU.
    """

    gamma: float = 1.0
    k: int = 10
    concordance: bool = True
    likelihood: str = "mean"
    hidden: Sequence[int] = ()
    weight_decay: float = 0.0
    similarity: Similarity | None = None
    feature_weights: Mapping[Any, float] | None = None
    solver: str = "surrogate"
    evaluations: int = 900
    max_loss: float | None = None

    def fit(self, X: Any, y: Outcomes) -> Self:
        """Fit to features ``X`` and (event, time) outcomes ``y``."""
        check_choice(self.solver, "solver", ("surrogate", "exact"))
        if self.solver == "surrogate":
            if self.max_loss is not None:
                raise ValueError("max_loss needs solver='exact'.")
            return super().fit(X, y)
        evaluations = check_count(self.evaluations, "evaluations")
        max_loss = None if self.max_loss is None else check_max_loss(self.max_loss)
        rows, event, time = self._fit_encoder(X, y)
        if self._build_config().hidden:
            raise ValueError(f"solver='exact' needs a linear model, not hidden={self.hidden!r}.")
        if rows.shape[1] > cma_es.MAX_COLUMNS:
            raise ValueError(
                f"solver='exact' can search {cma_es.MAX_COLUMNS} encoded columns, "
                f"not {rows.shape[1]}; use solver='surrogate'."
            )
        cox = fit_cox(rows, event, time, "breslow")  # the likelihood of Eq. 12
        rng = np.random.default_rng(self.random_state)
        similarity = self.similarity or Similarity(weights=self.feature_weights)
        problem = cma_es.Problem(
            X, y, rows, cox, self._build_objective(), similarity, max_loss, rng
        )
        surrogate = super().fit(X, y).layers_[0][0][0]
        self._set_weights(cma_es.search_weights(problem, surrogate, evaluations, rng))
        self._fit_baseline(rows, event, time)
        return self

    def _can_stack(self) -> bool:
        is_surrogate = self.solver == "surrogate" and self.max_loss is None
        return is_surrogate and type(self).fit is FairIndvCox.fit

    def _build_objective(self) -> Objective:
        check_choice(self.likelihood, "likelihood", ("mean", "sum"))
        return Objective(
            gamma=check_number(self.gamma, "gamma"),
            k=check_count(self.k, "k"),
            concordance=bool(self.concordance),
            is_summed=self.likelihood == "sum",
        )


@dataclass(kw_only=True, repr=False, eq=False)
class TorchCox(CoxNetwork):
    """A torch network of your own under Eq. 13, trained by autograd and ``torch.optim.AdamW``.

    Its batches, warm-up and averaging of late weights are :class:`FairIndvCox`'s. The fitted
    module is ``network_``, on the CPU and in evaluation mode.

    Parameters
    ----------
    network : function, optional
        Given the number ``p`` of encoded columns, returns a module from standardised float32 rows
        of shape (n, p) to log-hazards of shape (n,) or (n, 1). By default it is linear, and starts
        from zero as :class:`FairIndvCox` does.
    gamma : float
        Weight of the penalty.
    penalty : function, optional
        ``penalty(log_hazard, X, y)`` returns a scalar tensor to minimise, in place of the paper's
        term. It gets a batch's (n,) tensor, the network's input and the structured outcomes.
    k, similarity
        For the paper's term, as in :class:`FairIndvCox`.
    weight_decay : float
        Decoupled, as in AdamW.
    epochs : int
        Passes over the data; up to three times as many for 256 people or fewer.
    batch_size : int
        The most people in a batch. Risk sets and penalties are computed within it.
    learning_rate : float
        Adam's step size.
    random_state : int or None
        Seeds the batches and any hidden layers.
    device : str
        The torch device for training. Prediction needs only the CPU.
    """

    network: Callable[[int], Any] | None = None
    gamma: float = 1.0
    penalty: Callable[[Any, Any, Outcomes], Any] | None = None
    k: int = 10
    similarity: Similarity | None = None
    weight_decay: float = 0.0

    def fit(self, X: Any, y: Outcomes) -> Self:
        """Fit to features ``X`` and (event, time) outcomes ``y``."""
        from fairrepro.models.autograd import train_network

        config = self._build_config()
        rows, event, time = self._fit_encoder(X, y)
        objective = build_stacked_objective([self], X, rows, event, time)
        self.network_ = train_network(
            self.network, rows, objective, config, self.penalty, self.gamma
        )
        self._fit_baseline(rows, event, time)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Wrap the functions, so that lambdas can be pickled too."""
        return {
            name: wrap_non_picklable_objects(value, keep_wrapper=False)
            if isfunction(value)
            else value
            for name, value in super().__getstate__().items()
        }

    def _build_objective(self) -> Objective:
        gamma = check_number(self.gamma, "gamma")
        k = check_count(self.k, "k")
        if self.penalty is None:
            return Objective("fndcg", gamma, k)
        if not callable(self.penalty) or self.similarity is not None:
            raise ValueError("penalty must be a function, and leaves no use for a similarity.")
        return Objective()

    def _predict_encoded(self, rows: Floats) -> Floats:
        from fairrepro.models.autograd import predict_log_hazard

        return predict_log_hazard(self.network_, rows)


@dataclass(kw_only=True, repr=False, eq=False)
class LipschitzCox(CoxNetwork):
    """The paper's fairIndvCox-: the linear model, penalised where it violates Eq. 1.

    Parameters
    ----------
    gamma : float
        Weight of the penalty.
    lipschitz : float
        How far two relative hazards may differ, per unit of distance between standardised rows.
    similarity : metrics.Similarity, optional
        Gives the distance instead. Its gain is unused.
    epochs : int
        Passes over the data; up to three times as many for 256 people or fewer.
    batch_size : int
        The most people in a batch. Risk sets and penalties are computed within it.
    learning_rate : float
        Adam's step size.
    random_state : int or None
        Seeds the batches and any hidden layers.
    device : str
        The torch device for training. Prediction needs only the CPU.
    """

    gamma: float = 1.0
    lipschitz: float = 0.1
    similarity: Similarity | None = None

    def _build_objective(self) -> Objective:
        return _build_hinge("hinge", self.gamma, self.lipschitz)


@dataclass(kw_only=True, repr=False, eq=False)
class FDCPH(CoxNetwork):
    """The fair deep Cox model of Keya et al. (2021): a network under a Lipschitz penalty.

    Parameters
    ----------
    gamma : float
        Weight of the penalty.
    lipschitz : float
        As for :class:`LipschitzCox`, with each row scaled to unit length.
    hidden : tuple of int
        Widths of the hidden layers.
    weight_decay : float
        Decoupled, as in AdamW.
    epochs : int
        Passes over the data; up to three times as many for 256 people or fewer.
    batch_size : int
        The most people in a batch. Risk sets and penalties are computed within it.
    learning_rate : float
        Adam's step size.
    random_state : int or None
        Seeds the batches and any hidden layers.
    device : str
        The torch device for training. Prediction needs only the CPU.
    """

    gamma: float = 1.0
    lipschitz: float = 0.01
    hidden: Sequence[int] = (24,)
    weight_decay: float = 0.0

    def _build_objective(self) -> Objective:
        return _build_hinge("unit hinge", self.gamma, self.lipschitz)


def _build_hinge(penalty: Penalty, gamma: float, lipschitz: float) -> Objective:
    lipschitz = check_number(lipschitz, "lipschitz", positive=True)
    return Objective(penalty, check_number(gamma, "gamma"), lipschitz=lipschitz)
