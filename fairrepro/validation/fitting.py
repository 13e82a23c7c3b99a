"""Fit models on each training fold, and keep their predictions for the test fold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pickle import PicklingError
from typing import Any, Self

import joblib
import pandas as pd

from fairrepro.data.cohort import Cohort
from fairrepro.data.encoding import impute
from fairrepro.metrics.accuracy import time_grid
from fairrepro.metrics.similarity import check_similarity
from fairrepro.models.base import SurvivalEstimator
from fairrepro.models.curves import Curves
from fairrepro.models.network import fit_many, group_stacks
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.validation.cache import Task, run_tasks
from fairrepro.validation.parallel import choose_job_count
from fairrepro.validation.splits import split_cohort


@dataclass(frozen=True)
class Prediction:
    """One model's output for the people of a test fold.

    Parameters
    ----------
    log_hazard : array
        Higher means riskier.
    curves : models.Curves, optional
        Their survival curves, which the Brier score needs.
    """

    log_hazard: Floats
    curves: Curves | None = None


@dataclass(frozen=True, eq=False)
class Fold:
    """A test fold, with each model's predictions. Each parameter is also an attribute.

    Parameters
    ----------
    repeat, fold : int
        The split's number, and the fold's number within it, from 0.
    train, test : arrays of int
        Positions in the cohort.
    X : DataFrame
        The test people's imputed features.
    y, y_train : structured arrays
        The test and the training people's outcomes.
    times : array
        The cohort's grid for the Brier score and the AUC.
    predictions : dict of Prediction
        By model name.
    public : bool
        Whether the cohort is a named dataset, whose results are cached by default.
    groups : DataFrame
        The test people's protected attributes.
    """

    repeat: int
    fold: int
    train: Ints
    test: Ints
    X: pd.DataFrame
    y: Outcomes
    y_train: Outcomes
    times: Floats
    predictions: dict[str, Prediction]
    public: bool = False
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)

    def keeping(self, *names: str) -> Self:
        """Return the fold with only some models' predictions.

        Parameters
        ----------
        *names : str
            Those models.
        """
        return replace(self, predictions={name: self.predictions[name] for name in names})


def held_out(
    cohort: Cohort,
    estimators: Mapping[str, Any],
    *,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cache: bool | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
) -> list[Fold]:
    """Fit every estimator on each training fold, and return the test folds with the predictions.

    Parameters
    ----------
    cohort, estimators, folds, repeats, seed, cache, progress, n_jobs
        As for :func:`~fairrepro.cross_validate`.
    """
    if not isinstance(cohort, Cohort):
        raise ValueError(f"cohort must be a fairrepro.Cohort, not a {type(cohort).__name__}.")
    if not isinstance(estimators, Mapping) or not all(
        hasattr(type(estimator), "fit") for estimator in estimators.values()
    ):
        raise ValueError('estimators must map names to models, like {"Cox": models.CoxPH()}.')
    splits = split_cohort(cohort, folds=folds, repeats=repeats, seed=seed)
    times = time_grid(cohort.y, [test for _, test in splits])
    is_public = cohort.public
    use_cache = is_public if cache is None else cache
    models = list(estimators.values())
    model_keys = [_hash_model(model) if use_cache else None for model in models]
    stacks = list(_group_exact_stacks(models))
    checksum = cohort.checksum()

    tasks = []
    for train, test in splits:
        split_key = joblib.hash(test)
        for stack in stacks:
            keys = [model_keys[i] and f"fit {model_keys[i]} {checksum} {split_key}" for i in stack]
            members = [models[i] for i in stack]
            tasks.append(Task(_fit_and_predict, members, keys, (cohort, train, test, times)))
    n_jobs = choose_job_count(n_jobs, len(cohort) * len(tasks))
    label = f"Fitting {cohort.name}"
    outputs = iter(
        run_tasks(tasks, label=label, progress=progress, n_jobs=n_jobs, estimators=models)
    )

    result = []
    for index, (train, test) in enumerate(splits):
        by_position: dict[int, Prediction] = {}
        for stack in stacks:
            by_position.update(zip(stack, next(outputs), strict=True))
        fold = Fold(
            repeat=index // folds,
            fold=index % folds,
            train=train,
            test=test,
            X=impute(cohort.X.iloc[test], cohort.X.iloc[train]),
            y=cohort.y[test],
            y_train=cohort.y[train],
            times=times,
            predictions={name: by_position[i] for i, name in enumerate(estimators)},
            public=is_public,
            groups=cohort.groups.iloc[test],
        )
        result.append(fold)
    return result


def _group_exact_stacks(models: Sequence[Any]) -> Iterator[list[int]]:
    """Yield the stacks in which each model's fit is bitwise independent of the other members.

    Hidden layers round differently in a stack, so models with them train alone.
    """
    for stack in group_stacks(models):
        if getattr(models[stack[0]], "hidden", ()):
            yield from ([position] for position in stack)
        else:
            yield stack


def _hash_model(model: Any) -> str | None:
    """Return a cache key for ``model``; None if it is unseeded or includes the caller's code."""
    if not type(model).__module__.startswith("fairrepro.models."):
        return None
    parameters = model.get_params(deep=False)
    is_cacheable = (
        model.random_state is not None
        and not any(map(callable, parameters.values()))
        and check_similarity(parameters.get("similarity")).is_cacheable
    )
    if is_cacheable:
        with suppress(PicklingError):  # weights in a defaultdict with a lambda
            return joblib.hash((type(model), parameters))
    return None


def _fit_and_predict(
    stack: Sequence[Any], cohort: Cohort, train: Ints, test: Ints, times: Floats
) -> list[Prediction]:
    """Fit a stack of our models, or one estimator of any other kind."""
    X = impute(cohort.X, cohort.X.iloc[train])
    y = cohort.y[train]
    if isinstance(stack[0], SurvivalEstimator):
        X_test = X.iloc[test]
        fitted = fit_many(stack, X.iloc[train], y)
        return [
            Prediction(model.predict(X_test), model.survival_curves(X_test)) for model in fitted
        ]

    from fairrepro.validation import adapters  # imports scikit-survival

    X = adapters.encode_features(stack[0], X, train)
    (model,) = fit_many(stack, X.iloc[train], y)
    return [Prediction(*adapters.predict_fold(model, X.iloc[test], times, X.iloc[train], y))]
