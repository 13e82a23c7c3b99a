"""Other models beside the audited score: fitted and measured a fold at a time, or on everyone."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairrepro import metrics, models
from fairrepro.auditing.question import Question
from fairrepro.auditing.reading.cells import (
    map_unique_values,
    normalise_column,
    normalise_label,
    require_numbers,
)
from fairrepro.auditing.reading.table import find_column
from fairrepro.data.encoding import MISSING, impute
from fairrepro.metrics import Similarity
from fairrepro.models.names import CELLS, COX, FAIR
from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.checks import check_number, make_outcomes
from fairrepro.utils.frames import convert_to_pandas
from fairrepro.validation.fitting import Fold

OWN = "Your score"
GAMMAS = (0.25, 1.0, 4.0)
STEPS = 40
"""The spans of time over which an event's hazard is set against a competing one's."""


def build_estimators(similarity: Similarity, k: int, epochs: int, seed: int) -> dict[str, Any]:
    """Return the other models. All but the first are trained towards the similarity."""
    training: dict[str, Any] = {"epochs": epochs, "random_state": seed}
    weights = similarity.weights if similarity.embed is None else None
    fair = {
        f"{FAIR} (γ = {gamma:g})": models.FairIndvCox(
            gamma=gamma, k=k, similarity=similarity, **training
        )
        for gamma in GAMMAS
    }
    cells = models.CellCox(feature_weights=weights, random_state=seed)
    return {COX: models.CoxPH(), **fair, CELLS: cells}


@dataclass(frozen=True)
class FittedModel:
    """One of an audit's models, which predicts from a DataFrame as you keep it.

    Columns are matched as in ``read_cohort``, and others are ignored. A blank number is taken as
    the cohort's median, and a label that the cohort lacked as its average person. Far-out numbers
    are not bounded.

    Attributes
    ----------
    estimator
        The fitted model of ``fairrepro.models``.
    competing : CoxPH or None
        A model of the competing events, if there were any.
    horizon : float
        The audit's.
    medians : dict
    """

    estimator: Any
    competing: Any
    horizon: float
    medians: dict[Any, float]

    def predict(self, people: pd.DataFrame) -> Floats:
        """Return each person's log-hazard; higher means riskier.

        Parameters
        ----------
        people : DataFrame
            A row a person, with a column for each of the model's features.
        """
        return self.estimator.predict(self.features(people))

    def predict_risk(self, people: pd.DataFrame, horizon: float | None = None) -> Floats:
        """Return the probability of the event by a horizon, allowing for competing events.

        Parameters
        ----------
        people : DataFrame
            A row a person, with a column for each of the model's features.
        horizon : float, optional
            A time no later than the cohort's last follow-up; by default, the audit's horizon.
        """
        end = self.horizon if horizon is None else check_number(horizon, "horizon")
        if end > (last := self.estimator.unique_times_[-1]) and horizon is not None:
            raise ValueError(f"horizon {end:g} is past the last follow-up, {last:g}.")
        X = self.features(people)
        rival = self.competing and self.competing.survival_curves(X)
        return _predict_event_probability(self.estimator.survival_curves(X), rival, end)

    def features(self, people: pd.DataFrame) -> pd.DataFrame:
        """Return the features as ``estimator`` takes them.

        Parameters
        ----------
        people : DataFrame
            A row a person, with a column for each of the model's features.
        """
        people = convert_to_pandas(people)
        if not isinstance(people, pd.DataFrame):
            raise ValueError(f"people must be a DataFrame, not a {type(people).__name__}.")
        encoder = self.estimator.encoder_
        X = {}
        for name in encoder.columns:
            column = people[find_column(name, people.columns, "The model")]
            cells = normalise_column(column.set_axis(range(1, len(column) + 1)))
            if name in encoder.levels:
                known = {normalise_label(level): level for level in encoder.levels[name]}
                labels = map_unique_values(cells, normalise_label).map(known).astype(object)
                X[name] = labels.fillna(cells.astype(object)).fillna(MISSING)
            else:
                X[name] = require_numbers(cells, {"."}).fillna(self.medians[name])
        return pd.DataFrame(X)


def fit(
    question: Question, chosen: dict[str, Any], train: Ints | slice = slice(None)
) -> dict[str, FittedModel]:
    """Fit these estimators, by default on everyone."""
    if not chosen:
        return {}
    X = question.cohort.X.iloc[train]
    y = question.cohort.y[train]
    filled = impute(X, X)
    rival = None
    if question.competing[train].any():
        rival = clone(chosen[COX]).fit(filled, make_outcomes(question.competing[train], y["time"]))
    fitted = models.fit_many(chosen.values(), filled, y)
    if chosen[COX].ties == "breslow":  # a version 1 pickle, whose curves all had Breslow's ties
        for model in fitted:
            _, model.log_baseline_ = models.breslow(y["event"], y["time"], model.predict(filled))
    numbers = filled.drop(columns=list(fitted[0].encoder_.levels)).astype(float)
    return {
        name: FittedModel(model, rival, question.horizon, numbers.median().to_dict())
        for name, model in zip(chosen, fitted, strict=True)
    }


def _predict_event_probability(
    own: models.Curves, rival: models.Curves | None, horizon: float
) -> Floats:
    """Return the probability that the event comes first, and by the horizon."""
    if rival is None:
        return 1 - own([horizon])[:, 0]
    early = np.append(own.times[own.times < horizon], horizon)
    times = np.unique(np.quantile(early, np.linspace(0, 1, STEPS + 1)[1:], method="higher"))
    hazard = own.cumulative_hazard(times)
    either = hazard + rival.cumulative_hazard(times)
    ending = -np.diff(np.exp(-either), prepend=1)
    steps = np.diff(either, prepend=0)
    share = np.diff(hazard, prepend=0) / np.where(steps > 0, steps, 1)
    return np.clip((ending * share).sum(axis=1), 0, 1)


@dataclass(frozen=True)
class Tested:
    """What one fold shows.

    Attributes
    ----------
    rows : list of dict
        The measures of ``cross_validate``, for each score; ``chance`` is that score's, shuffled.
    fndcg : array
        Each tested person's, under the audited score.
    log_hazard, risk : dict of array
        Each score's log-hazards for the whole cohort, and each model's risks for those tested.
    """

    fold: Fold
    rows: list[dict[str, Any]]
    fndcg: Floats
    log_hazard: dict[str, Floats]
    risk: dict[str, Floats]


def evaluate_folds(
    folds: Sequence[Fold],
    question: Question,
    chosen: dict[str, Any],
    similarity: Similarity,
    k: int,
) -> list[Tested]:
    """Fit the models on the folds' one training set, and measure every score on each fold."""
    cohort = question.cohort
    train = folds[0].train
    results = []
    fitted = fit(question, chosen, train)
    X = impute(cohort.X, cohort.X.iloc[train])
    scores = {} if cohort.score is None else {OWN: question.log_hazard}
    scores |= {name: model.estimator.predict(X) for name, model in fitted.items()}
    for fold in folds:
        risks = {}
        curves = {}
        for name, model in fitted.items():
            baseline = model.estimator.unique_times_, model.estimator.log_baseline_[None]
            own = models.Curves(*baseline, scores[name][fold.test])
            rival = model.competing and model.competing.survival_curves(fold.X)
            risks[name] = _predict_event_probability(own, rival, question.horizon)
            if not question.competing.any():  # or the curves are not the event's probabilities
                curves[name] = own
        pool = metrics.Pool(fold.X, k, similarity=similarity)
        order = np.random.default_rng([question.seed, fold.repeat, fold.fold]).permutation(
            len(pool)
        )
        tested = [
            _score_fold(fold, pool, s[fold.test], curves.get(name), order)
            for name, s in scores.items()
        ]
        rows = [{"model": name, **row} for name, (row, _) in zip(scores, tested, strict=True)]
        results.append(Tested(fold, rows, tested[0][1], scores, risks))
    return results


def _score_fold(
    fold: Fold, pool: metrics.Pool, score: Floats, curves: models.Curves | None, shuffle: Ints
) -> tuple[dict[str, float], Floats]:
    """Return a score's measures on a fold, and each person's FNDCG."""
    with warnings.catch_warnings():  # a fold that large is marked as estimated
        warnings.filterwarnings("ignore", "Some values are estimates")
        fndcg = metrics.fndcg_samples(pool, fold.y, score, pool.k)
    chance = metrics.fndcg(pool, fold.y, score[shuffle], pool.k)
    row = {
        "repeat": fold.repeat,
        "fold": fold.fold,
        "pool": len(pool),
        "estimated": isinstance(chance, metrics.Estimate),
        "chance": float(chance),
        "fndcg": fndcg.mean(),
        "neighbour_gap": metrics.neighbour_gap(pool, score, pool.k),
        "shuffled_gap": compute_shuffled_gap(score),
        "c_index": metrics.concordance_index(fold.y, score),
        "brier": np.nan,
        "auc": np.nan,
    }
    if len(fold.times):
        row["auc"] = metrics.time_dependent_auc(fold.y_train, fold.y, score, fold.times)
    if len(fold.times) and curves is not None:
        survival = curves(fold.times)
        row["brier"] = metrics.integrated_brier_score(fold.y_train, fold.y, survival, fold.times)
    return row, fndcg


def compute_shuffled_gap(score: Floats) -> float:
    """Return the mean neighbour gap over every shuffle of a score: a third, or less with ties."""
    tied = np.unique(score, return_counts=True)[1].astype(float)
    n = len(score)
    below = np.cumsum(tied)[:-1]
    return float((tied[:-1] + tied[1:]) @ (below * (n - below)) / (n * n * (n - 1)))
