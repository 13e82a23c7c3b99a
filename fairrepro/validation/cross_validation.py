"""Cross-validation on shared folds."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fairrepro.data.cohort import Cohort
from fairrepro.metrics.similarity import Similarity, check_similarity
from fairrepro.utils.checks import check_count
from fairrepro.validation.fitting import held_out
from fairrepro.validation.scoring import Scoring, check_scoring, score_folds


def cross_validate(
    cohort: Cohort,
    estimators: Mapping[str, Any],
    *,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    k: int = 10,
    similarity: Similarity | None = None,
    scoring: Scoring | None = None,
    cache: bool | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Fit and score every estimator on the same folds, stratified by event.

    Missing features are imputed from each training fold. All of ``cohort.X`` defines "similar",
    so pass ``cohort.blind()`` unless protected attributes should count.

    Parameters
    ----------
    cohort : Cohort
        The people, from :func:`load`, from :func:`read_cohort` or built by hand.
    estimators : mapping of name to estimator
        Ours, scikit-survival's, or any scikit-learn estimator of (event, time) that predicts a
        log-hazard; each may be inside a pipeline or a search. See the notes.
    folds, repeats, seed : int
        The split is drawn ``repeats`` times from ``seed``.
    k : int
        List length for FNDCG, chance and the neighbour gap; less than a test fold.
    similarity : metrics.Similarity, optional
        What scoring takes "similar" to mean. A model trains towards its own ``similarity``.
    scoring : mapping of name to function, optional
        Each adds a column of ``function(X, y, log_hazard, groups)``: a number from a test fold's
        imputed features, outcomes, one model's log-hazards and its rows of ``cohort.groups``.
    cache : bool, optional
        Cache held-out predictions and scores on disk, readable by you alone. By default, only for
        a dataset from :func:`load`, or part of one. With True, each of your people's predictions
        and exact follow-up times are stored too. Only seeded fairrepro models have their fits
        cached, and nothing is cached that depends on a function or transformer of yours.
    progress : bool
        Show progress bars, on a terminal only.
    n_jobs : int, optional
        joblib workers; by default every core, unless the job is small.

    Returns
    -------
    DataFrame
        A row a model and fold: ``model``, ``repeat``, ``fold``, ``pool`` (the fold's size),
        ``fndcg``, ``chance``, ``neighbour_gap``, ``c_index``, ``brier``, ``auc``, and
        ``estimated`` (true if FNDCG or chance was sampled). ``brier`` and ``auc`` are NaN when
        the folds share no span of follow-up, and ``brier`` for a scikit-survival model that has
        neither survival curves nor a log-hazard. ``scoring_k``, ``similarity_checksum`` and
        ``split_checksum`` record what the row was scored with, so that tables label it correctly
        and comparisons refuse rows that differ.

    Notes
    -----
    FNDCG and the neighbour gap depend on the score's scale, so scikit-survival's predictions are
    put on that of a log-hazard. A tree's or forest's risk score is a sum of cumulative hazards,
    so its log is taken. A predicted time becomes minus its log, which is linear in the log-hazard
    under a Weibull model. Other scores, such as a ranking SVM's, are used as they are. A class of
    your own without ``predict_survival_function`` gets curves from Breslow's baseline hazard.

    For an estimator of scikit-survival, or a pipeline that starts with a numeric step of
    scikit-learn, each category becomes 0/1 columns for all but its first level in the training
    fold. Numeric columns are never rescaled. A pipeline that starts with an encoder or a
    ``ColumnTransformer``, and any class of your own, gets the columns as given.
    """
    fold_size = len(cohort) // check_count(folds, "folds", 2)
    if check_count(k, "k") >= fold_size:
        raise ValueError(f"k must be less than the {fold_size} people in a test fold, not {k}.")
    if not estimators:
        raise ValueError("estimators is empty.")
    check_similarity(similarity)  # before the fits, which are slow
    check_scoring(scoring)
    options: Any = {"cache": cache, "progress": progress, "n_jobs": n_jobs}
    predicted = held_out(cohort, estimators, folds=folds, repeats=repeats, seed=seed, **options)
    return score_folds(predicted, k, similarity=similarity, scoring=scoring, **options)
