"""Accuracy over time: the integrated Brier score and the time-dependent AUC.

Both weight each person whose status is known by the inverse probability of being uncensored (Graf
et al., 1999; Uno et al., 2007). They equal scikit-survival's once everyone is censored just after
the last of ``times``. Without that step its weights are infinite when a study ends on one day, as
ROSSI's does.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from fairrepro.metrics.incidence import build_life_table, kaplan_meier
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.checks import (
    check_lengths,
    check_outcomes,
    check_probabilities,
    check_times,
    check_vector,
)


def time_grid(y: Outcomes, tests: Sequence[Ints] = (), *, size: int = 20) -> Floats:
    """Return evenly spaced times between the 10th and 90th percentiles of the event times.

    Parameters
    ----------
    y : structured array of shape (n,)
        Event indicator, then time.
    tests : sequence of arrays, optional
        Test folds, as positions in ``y``. The grid starts no earlier than each fold's first event,
        and ends before each fold's follow-up does. It is empty if no such interval exists.
    size : int
        The number of times.
    """
    event, time = check_outcomes(y)
    start, stop = np.percentile(time[event], [10, 90])
    for test in tests or [np.arange(len(time))]:
        start = max(start, time[test][event[test]].min(initial=np.inf))
        stop = min(stop, time[time < time[test].max()].max(initial=-np.inf))
    return np.linspace(start, stop, size) if start < stop else np.empty(0)


def integrated_brier_score(
    y_train: Outcomes, y_test: Outcomes, survival: ArrayLike, times: ArrayLike
) -> float:
    """Return the mean squared error of survival curves, averaged over time. Lower is better.

    Parameters
    ----------
    y_train, y_test : structured arrays
        The first gives the censoring weights, and the second is scored.
    survival : array of shape (len(y_test), len(times))
        Predicted probability of being event-free, from 0 to 1.
    times : array
        At least two ascending times.
    """
    times, time, case_weight, control_weight = _compute_weights(y_train, y_test, times)
    survival = check_probabilities(survival, "survival")
    if survival.shape != (len(time), len(times)):
        raise ValueError(f"survival must have shape {(len(time), len(times))}.")
    if len(times) < 2:
        raise ValueError("times needs at least two values to integrate over.")
    error = np.zeros(len(times))
    for batch in gen_batches(len(time), 4096):  # to avoid a copy of all the curves
        error += np.where(
            time[batch, None] <= times,
            case_weight[batch, None] * survival[batch] ** 2,
            control_weight * (1 - survival[batch]) ** 2,
        ).sum(axis=0)
    return float(np.trapezoid(error / len(time), times) / np.ptp(times))


def time_dependent_auc(
    y_train: Outcomes, y_test: Outcomes, log_hazard: ArrayLike, times: ArrayLike
) -> float:
    """Return the mean cumulative/dynamic AUC: those with an event by a time against those without.

    Parameters
    ----------
    y_train, y_test : structured arrays
        The first gives the censoring weights, and the second is scored.
    log_hazard : array of shape (len(y_test),)
        Higher means riskier. Equal scores count one half.
    times : array
        Ascending times. Each is weighted by the drop in the Kaplan-Meier curve since the last.
    """
    times, time, case_weight, _ = _compute_weights(y_train, y_test, times)
    score = check_vector(log_hazard, "log_hazard")
    check_lengths(y_test=time, log_hazard=score)
    if not case_weight[time <= times[0]].any():
        raise ValueError(f"times starts at {times[0]:g}, before y_test's first event.")
    _, level = np.unique(score, return_inverse=True)
    areas = []
    for horizon in times:
        cases = np.bincount(level, case_weight * (time <= horizon))
        controls = np.bincount(level, time > horizon)
        lower_controls = np.cumsum(controls) - controls / 2
        areas.append((cases * lower_controls).sum() / (cases.sum() * controls.sum()))
    return float(np.average(areas, weights=-np.diff(kaplan_meier(y_test, times), prepend=1)))


def _compute_weights(y_train: Outcomes, y_test: Outcomes, times: ArrayLike) -> tuple[Floats, ...]:
    """Return the checked ``times``, the test times, and the weights by person and by grid time."""
    event, time = check_outcomes(y_test)
    grid = check_times(check_vector(times, "times"), time)
    if not len(grid) or (np.diff(grid) <= 0).any():
        raise ValueError("times must be one or more strictly ascending values.")
    if grid[-1] >= time.max():
        raise ValueError(f"times must end before y_test's follow-up does, at {time.max():g}.")
    steps, _, _, uncensored = build_life_table(*check_outcomes(y_train), censoring=True)
    at_grid = uncensored[np.searchsorted(steps, grid, side="right")]
    if not at_grid.all():
        raise ValueError("times must end before y_train's follow-up does.")
    at_exit = uncensored[np.searchsorted(steps, np.minimum(time, grid[-1]), side="right")]
    return grid, time, event / at_exit, 1 / at_grid
