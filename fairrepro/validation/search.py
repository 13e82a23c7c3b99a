"""Choose gamma and k on training people alone, as in the grid search of section 5.2."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from fairrepro.data.cohort import Cohort
from fairrepro.data.encoding import impute
from fairrepro.models import CoxPH, FairIndvCox
from fairrepro.utils.checks import check_choice, check_max_loss
from fairrepro.validation.compare import by_fold, compute_standard_error, means
from fairrepro.validation.cross_validation import cross_validate
from fairrepro.validation.parallel import choose_job_count, run_in_parallel
from fairrepro.validation.splits import split_cohort

# The paper's grid.
LOG_GAMMAS = (-4, -3, -2, -1, 0, 1, 2, 3, 4)
KS = (4, 7, 10, 15, 20, 30, 50)
GAMMAS = tuple(np.exp(LOG_GAMMAS).tolist())


@dataclass(frozen=True)
class Search:
    """The result of :func:`search_fairest`.

    Attributes
    ----------
    gamma, k
        The chosen setting. ``gamma`` is 0, the plain Cox model, if nothing fairer was in budget.
    model : FairIndvCox
        That setting, fitted to the whole cohort.
    table : DataFrame
        A row a setting: ``gamma``, ``k``, mean ``fndcg`` and ``c_index``, the ``loss`` of C-index
        and its standard error, ``loss_error``. The chosen row's figures are optimistic.
    """

    gamma: float
    k: int
    model: FairIndvCox
    table: pd.DataFrame


def search_fairest(
    cohort: Cohort,
    *,
    max_loss: float = 0.02,
    gammas: Sequence[float] = GAMMAS,
    ks: Sequence[int] = KS,
    estimator: FairIndvCox | None = None,
    folds: int = 3,
    **options: Any,
) -> Search:
    """Choose the fairest ``gamma`` and ``k`` by cross-validation within ``cohort``.

    Pass training people only, and ``cohort.blind()`` unless protected attributes should count.

    Parameters
    ----------
    cohort : Cohort
        The training people.
    max_loss : float
        The most C-index to lose against ``gamma=0``, as a fraction: 0.02 is two points. A setting
        must be a standard error inside it, since among many settings some pass by chance. On a few
        hundred people that is still no guarantee; ``repeats`` helps.
    gammas, ks : sequences
        The grid; by default the paper's. A k too long for the cohort's batches is left out.
    estimator : FairIndvCox, optional
        Supplies every other parameter.
    folds : int
        The number of folds within ``cohort``.
    **options
        For ``cross_validate``, such as ``seed``. Its ``k`` is the one list length at which
        all settings are scored, since a longer list can raise FNDCG by itself.
    """
    check_max_loss(max_loss)
    estimator = FairIndvCox() if estimator is None else estimator
    # Batches of nearly equal size are over half full, unless one holds all the training people.
    batch_size = min(estimator.batch_size // 2 + 1, len(cohort) // 2)
    grid = list(product(gammas, [k for k in ks if k < batch_size]))
    if not grid:
        raise ValueError(f"gammas and ks leave nothing to try; a k must be under {batch_size}.")
    grid.insert(0, (0.0, grid[0][1]))
    settings = {str(i): clone(estimator).set_params(gamma=g, k=k) for i, (g, k) in enumerate(grid)}
    table = _compare_settings(cohort, settings, "0", folds=folds, **options)
    model = settings[fairest_within(table, max_loss)].fit(impute(cohort.X, cohort.X), cohort.y)
    table = pd.DataFrame(grid, columns=["gamma", "k"]).join(table.reset_index(drop=True))
    return Search(float(model.gamma), int(model.k), model, table)


def fairest_within(table: pd.DataFrame, max_loss: float) -> str:
    """Return the name of the fairest setting whose loss of C-index is within a budget.

    Parameters
    ----------
    table : DataFrame
        The table that :func:`nested_validate` passes to a choice.
    max_loss : float
        The budget, as a fraction. A setting's loss must be a standard error below it.
    """
    check_has_baseline(table)
    is_affordable = table["loss"] + table["loss_error"] <= check_max_loss(max_loss)
    return str(table["fndcg"][is_affordable].idxmax())


def check_has_baseline(table: pd.DataFrame) -> None:
    """Require that a table of :func:`nested_validate` has losses, and so starts at the baseline."""
    if "loss" not in table:
        raise ValueError(
            "This choice needs a setting to compare with; pass nested_validate its name, as in "
            "baseline='CoxPH'."
        )


def nested_validate(
    cohort: Cohort,
    settings: Mapping[str, Any],
    choices: Mapping[str, Callable[[pd.DataFrame], str]],
    *,
    baseline: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    inner_folds: int = 3,
    n_jobs: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Choose among ``settings`` inside each training fold, and score the choice on its test fold.

    Parameters
    ----------
    cohort : Cohort
        The people, split as in ``cross_validate``.
    settings : mapping of name to estimator
        Each training fold cross-validates them all.
    choices : mapping of name to function
        Each is given that fold's table, and names a setting. The table has a row a setting: mean
        ``fndcg`` and ``c_index``, the ``loss`` of C-index against the baseline, and ``loss_error``.
    baseline : str, optional
        The setting that losses are measured against, which is the table's first row. It may be
        omitted if the first setting is a ``CoxPH``, or if no choice needs one: the table then
        has no losses.
    inner_folds : int
        The number of folds within each training fold.
    folds, repeats, seed, n_jobs, **options
        As for ``cross_validate``, whose folds these are.

    Returns
    -------
    DataFrame
        Its rows, with a choice's name as the ``model``, the ``setting`` chosen in that fold, and
        that setting's ``inner_loss`` in the table.
    """
    if baseline is not None:
        check_choice(baseline, "baseline", settings)
        settings = {baseline: settings[baseline], **settings}
    elif isinstance(next(iter(settings.values()), None), CoxPH):
        baseline = next(iter(settings))
    splits = split_cohort(cohort, folds=folds, repeats=repeats, seed=seed)
    inner_options = options | {"folds": inner_folds, "seed": seed, "n_jobs": 1, "progress": False}
    calls = (
        joblib.delayed(_compare_settings)(cohort.take(train), settings, baseline, **inner_options)
        for train, _ in splits
    )
    job_count = choose_job_count(n_jobs, len(cohort) * len(splits) * inner_folds)
    tables = list(run_in_parallel(calls, job_count, estimators=settings.values()))
    rows = []
    for name, choose in choices.items():
        for index, table in enumerate(tables):
            setting = choose(table)
            loss = table.loc[setting].get("loss", np.nan)
            rows.append((name, *divmod(index, folds), setting, loss))
    chosen = pd.DataFrame(rows, columns=["model", "repeat", "fold", "setting", "inner_loss"])
    estimators = {name: settings[name] for name in chosen["setting"]}
    scores = cross_validate(
        cohort, estimators, folds=folds, repeats=repeats, seed=seed, n_jobs=n_jobs, **options
    )
    return chosen.merge(scores.rename(columns={"model": "setting"}))


def _compare_settings(
    cohort: Cohort, settings: Mapping[str, Any], baseline: str | None, folds: int, **options: Any
) -> pd.DataFrame:
    """Return each setting's mean scores, and its loss of C-index against ``baseline``."""
    rows = cross_validate(cohort, settings, folds=folds, **options)
    table = means(rows)[["fndcg", "c_index"]]
    if baseline is None:
        return table
    c_index = by_fold(rows, "c_index")
    losses = c_index.rsub(c_index[baseline], axis=0)
    return table.assign(
        loss=losses.mean(), loss_error=losses.apply(compute_standard_error, folds=folds)
    )
