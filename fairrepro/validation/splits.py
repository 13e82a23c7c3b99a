"""The splits that all models share."""

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from fairrepro.data.cohort import Cohort
from fairrepro.utils.array_types import Ints
from fairrepro.utils.checks import check_count, check_outcomes

# One split of a small cohort is too noisy, so it is drawn several times.
SMALL_COHORT_SIZE = 1000
SMALL_COHORT_REPEATS = 4


def choose_repeat_count(cohort: Cohort) -> int:
    """Return how many times the book and the audit draw the split of ``cohort``."""
    return SMALL_COHORT_REPEATS if len(cohort) < SMALL_COHORT_SIZE else 1


def split_cohort(cohort: Cohort, *, folds: int, repeats: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Return the training and test positions of each fold, repeat by repeat.

    Folds are stratified by event. Rows of one unit share a fold; a unit counts as an event if any
    of its rows is one.
    """
    splitter = RepeatedStratifiedKFold(
        n_splits=check_count(folds, "folds", 2),
        n_repeats=check_count(repeats, "repeats"),
        random_state=check_count(seed, "seed", 0),
    )
    units = np.arange(len(cohort)) if cohort.units is None else cohort.units
    _, unit_index = np.unique(units, return_inverse=True)
    event = np.bincount(unit_index, check_outcomes(cohort.y)[0]) > 0
    if event.sum() < folds:
        raise ValueError(f"folds={folds} needs an event in each, but there are only {event.sum()}.")
    strata = event if (~event).sum() >= folds else np.ones_like(event)
    masks = (np.isin(unit_index, test_units) for _, test_units in splitter.split(strata, strata))
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in masks]
