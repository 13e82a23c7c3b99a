"""Score each model's predictions on each test fold."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import joblib
import numpy as np
import pandas as pd

from fairrepro import metrics
from fairrepro.data.encoding import hash_frame
from fairrepro.metrics.similarity import Similarity, check_similarity
from fairrepro.validation.cache import Task, run_tasks
from fairrepro.validation.comparability import SCORING_COLUMNS, describe_scoring
from fairrepro.validation.fitting import Fold, Prediction
from fairrepro.validation.parallel import choose_job_count

Scoring = Mapping[str, Callable[..., float]]
SCORES = ("pool", "fndcg", "chance", "neighbour_gap", "c_index", "brier", "auc", "estimated")


def score_folds(
    folds: Sequence[Fold],
    k: int = 10,
    *,
    similarity: Similarity | None = None,
    concordance: bool = True,
    scoring: Scoring | None = None,
    cache: bool | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return the table of ``cross_validate`` for folds that already hold their predictions.

    Parameters
    ----------
    folds : list of Fold
        From :func:`held_out`.
    concordance : bool
        Order FNDCG's outputs by Eq. 8; if false, by Eq. 7.
    k, similarity, scoring, cache, progress, n_jobs
        As for :func:`~fairrepro.cross_validate`.
    """
    similarity = check_similarity(similarity)
    scoring = check_scoring(scoring)
    options = k, similarity, concordance
    tasks = []
    for fold in folds:
        predictions = list(fold.predictions.values())
        keys: Sequence[str | None] = [None] * len(predictions)
        if similarity.is_cacheable and (fold.public if cache is None else cache):
            keys = _hash_predictions(fold, options)
        tasks.append(Task(_score_predictions, predictions, keys, (fold.keeping(), *options)))
    n_jobs = choose_job_count(
        n_jobs, sum(len(fold.y) * len(fold.predictions) for fold in folds) // 5
    )
    results = run_tasks(tasks, label="Scoring", progress=progress, n_jobs=n_jobs)

    rows_by_model: dict[str, list] = {}
    for fold, fold_scores in zip(folds, results, strict=True):
        description = describe_scoring(fold, *options)
        for (model, prediction), scores in zip(fold.predictions.items(), fold_scores, strict=True):
            row = {"model": model, "repeat": fold.repeat, "fold": fold.fold} | scores
            # The caller's functions get copies, and are never cached: edits to them are invisible.
            arguments = fold.X, fold.y, prediction.log_hazard, fold.groups
            for name, function in scoring.items():
                row[name] = float(function(*copy.deepcopy(arguments)))
            rows_by_model.setdefault(model, []).append(row | description)
    return pd.DataFrame([row for rows in rows_by_model.values() for row in rows])


def check_scoring(scoring: Scoring | None) -> Scoring:
    """Return the functions of ``scoring``, by the names of their columns."""
    scoring = {} if scoring is None else scoring
    if not isinstance(scoring, Mapping) or not all(map(callable, scoring.values())):
        raise ValueError('scoring must map names to functions, like {"name": function}.')
    reserved = "model", "repeat", "fold", *SCORES, *SCORING_COLUMNS
    if clashes := [name for name in scoring if name in reserved]:
        raise ValueError(f"scoring needs other names than {clashes}, which are columns already.")
    return scoring


def _hash_predictions(fold: Fold, options: Any) -> list[str]:
    """Return a cache key for each model's scores, which do not depend on its name."""
    shared = joblib.hash((hash_frame(fold.X), fold.y, fold.y_train, fold.times, options))
    keys = []
    for prediction in fold.predictions.values():
        curves = vars(prediction.curves).values() if prediction.curves else ()
        # A copy has the default strides, which joblib includes in its hash.
        arrays = [np.array(values, order="C") for values in (prediction.log_hazard, *curves)]
        keys.append(f"score {shared} {joblib.hash(arrays)}")
    return keys


def _score_predictions(
    predictions: Sequence[Prediction], fold: Fold, k: int, similarity: Similarity, concordance: bool
) -> list[dict[str, Any]]:
    pool = metrics.Pool(fold.X, k, similarity=similarity)
    chance = metrics.fndcg_chance(pool, k)
    rows = []
    for prediction in predictions:
        score = prediction.log_hazard
        fndcg = metrics.fndcg(pool, fold.y, score, k, concordance=concordance)
        row = dict.fromkeys(SCORES, np.nan) | {
            "pool": len(pool),
            "fndcg": float(fndcg),
            "chance": float(chance),
            "neighbour_gap": metrics.neighbour_gap(pool, score, k),
            "c_index": metrics.concordance_index(fold.y, score),
            "estimated": metrics.Estimate in (type(fndcg), type(chance)),
        }
        if len(fold.times):
            row["auc"] = metrics.time_dependent_auc(fold.y_train, fold.y, score, fold.times)
            if prediction.curves is not None:
                survival = prediction.curves(fold.times)
                row["brier"] = metrics.integrated_brier_score(
                    fold.y_train, fold.y, survival, fold.times
                )
        rows.append(row)
    return rows
