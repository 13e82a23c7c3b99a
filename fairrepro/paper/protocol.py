"""The paper's protocol (section 5.2): its datasets, its splits, its models and its gamma."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from fairrepro import models
from fairrepro.data.cohort import Cohort
from fairrepro.data.datasets import DATASETS, resolve_dataset
from fairrepro.data.storage import DataUnavailable
from fairrepro.models.names import COX, FAIR
from fairrepro.paper.published import TABLE2
from fairrepro.utils.checks import check_count
from fairrepro.validation.search import check_has_baseline
from fairrepro.validation.splits import choose_repeat_count

# The paper's log gammas and those between, since the model changes fast between some.
HALF_STEPS = tuple(step / 2 for step in range(-8, 9))
# The smallest ratio of fairIndvCox's FNDCG to the Cox model's in Table 2.
MIN_FNDCG_RATIO = (TABLE2.xs(FAIR, level=1) / TABLE2.xs(COX, level=1))["fndcg"].min()
FAIREST = "Fairest"
MATCHED = "Matched"


def cohorts(
    wanted: str | Cohort | Iterable[str | Cohort],
    *,
    max_rows: int | None = None,
    kkbox_rows: int | str | None = 10_000,
    simulated: bool = True,
) -> dict[str, Cohort]:
    """Return cohorts by name, and print what is missing or stands in, under its own name.

    Parameters
    ----------
    wanted : str, Cohort, or a sequence of those
        Names of datasets, which one string may join with commas, and cohorts of your own.
    max_rows : int, optional
        Sample each down to this size, for a quick trial.
    kkbox_rows : int, or None or "all"
        The size of the KKBox sample.
    simulated : bool
        Whether to include simulated data.

    Raises
    ------
    DataUnavailable
        If that leaves no cohort.
    """
    if isinstance(wanted, str):
        wanted = wanted.split(",")
    by_name: dict[str, Cohort] = {}
    for item in [wanted] if isinstance(wanted, Cohort) else wanted:
        if isinstance(item, Cohort):
            if item.name in by_name:
                raise ValueError(f"Two cohorts are called {item.name!r}; give each its own name.")
            by_name[item.name] = item
            continue
        cohort, notice = resolve_dataset(item.strip().lower(), kkbox_rows)
        if cohort is not None:
            if DATASETS[cohort.name].is_simulated and not simulated:
                continue
            by_name[cohort.name] = cohort
        if notice:
            print(notice)
    if not by_name:
        raise DataUnavailable("None of the datasets that this needs is available.")
    if max_rows is None:
        return by_name
    check_count(max_rows, "max_rows")
    return {name: cohort.sample(max_rows) for name, cohort in by_name.items()}


def repeats(cohort: Cohort, max_rows: int | None = None) -> int:
    """Return how many times to draw the split: four under 1,000 people, and otherwise one.

    Parameters
    ----------
    cohort : Cohort
        The cohort to be split.
    max_rows : int, optional
        If given, the run is a quick trial, and the split is drawn once.
    """
    return choose_repeat_count(cohort) if max_rows is None else 1


def rivals(*, gamma: float = 1.0, k: int = 10, epochs: int = 50, seed: int = 0) -> dict[str, Any]:
    """Return the five models of Table 2 by name, in its order.

    Parameters
    ----------
    gamma, k
        FairIndvCox's weight and list length.
    epochs : int
        For every model but the forest.
    seed : int
        Every model's ``random_state``.
    """
    training: Any = {"epochs": epochs, "random_state": seed}
    return {
        "FDCPH": models.FDCPH(**training),
        COX: models.CoxPH(solver="adam", **training),
        "RSF": models.RandomSurvivalForest(random_state=seed),
        "DeepSurv": models.DeepSurv(**training),
        FAIR: models.FairIndvCox(gamma=gamma, k=k, **training),
    }


def fair_sweep(
    log_gammas: Iterable[float] = HALF_STEPS, *, epochs: int = 50, seed: int = 0, **options: Any
) -> dict[str, models.FairIndvCox]:
    """Return the models of Figure 2: a FairIndvCox for each gamma, by name.

    Parameters
    ----------
    log_gammas : iterable of float
        Natural logarithms of gamma.
    epochs : int
        Passes over the training data.
    seed : int
        Every model's ``random_state``.
    **options
        Other parameters of ``FairIndvCox``.
    """
    return {
        f"γ = exp({value:g})": models.FairIndvCox(
            gamma=math.exp(value), epochs=epochs, random_state=seed, **options
        )
        for value in sorted(log_gammas)
    }


def choose_fairest(table: pd.DataFrame) -> str:
    """Return the name of the setting with the highest FNDCG, at any loss of accuracy."""
    return str(table["fndcg"].idxmax())


def choose_matched(table: pd.DataFrame) -> str:
    """Return the most accurate setting that has the paper's smallest gain, or else the fairest.

    The gain is over the table's first row, which is ``nested_validate``'s baseline.
    """
    check_has_baseline(table)
    target = min(MIN_FNDCG_RATIO * table["fndcg"].iloc[0], table["fndcg"].max())
    return str(table["c_index"][table["fndcg"] >= target].idxmax())


# The two choices of gamma that the claims are judged by, for nested_validate.
CHOICES = {FAIREST: choose_fairest, MATCHED: choose_matched}
