"""The Kaplan-Meier (1958) and Aalen-Johansen (1978) estimators.

Kaplan-Meier multiplies, over the event times, the share of those at risk who have no event. With
competing events, Aalen-Johansen sums the probability of having had neither event times the hazard
of the one of interest. Without competing events, that is 1 minus Kaplan-Meier.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairrepro.utils.array_types import Bools, Floats, Outcomes
from fairrepro.utils.checks import check_competing, check_outcomes, check_times


@dataclass(frozen=True)
class Incidence:
    """An Aalen-Johansen estimate, with a row for each of the ``times`` of either event.

    Attributes
    ----------
    at_risk, survival, risk
        The people still followed, the probability of neither event, and the probability of the
        event. The last two start with their values before the first time.
    remaining_risk
        The probability of the event by the last time, given survival past this one.
    increment_mean, increment_variance
        The moments of this time's contribution to that probability, for someone at risk.
    """

    times: Floats
    at_risk: Floats
    survival: Floats
    risk: Floats
    remaining_risk: Floats
    increment_mean: Floats
    increment_variance: Floats

    @property
    def weight(self) -> Floats:
        """The probability mass of each person at risk."""
        return self.survival[:-1] / self.at_risk

    @property
    def variance(self) -> float:
        """The variance of the last ``risk``; without competing events, it is Greenwood's."""
        return float((self.weight**2 * self.at_risk) @ self.increment_variance)


def build_life_table(event: Bools, time: Floats, *, censoring: bool = False) -> tuple[Floats, ...]:
    """Return the event times, the events and people at risk at each, and the Kaplan-Meier curve.

    The curve starts with its 1 before the first event. With ``censoring``, censorings are the
    events, and follow any true events at the same time.
    """
    times, time_index, exits = np.unique(time, return_inverse=True, return_counts=True)
    events = np.bincount(time_index, event).astype(float)
    at_risk = np.cumsum(exits[::-1], dtype=float)[::-1]
    if censoring:
        at_risk = at_risk - events
        events = exits - events
    has_event = events > 0
    survival = np.cumulative_prod(1 - events[has_event] / at_risk[has_event], include_initial=True)
    return times[has_event], events[has_event], at_risk[has_event], survival


def estimate_incidence(event: Bools, competing: Bools, time: Floats) -> Incidence:
    """Return the Aalen-Johansen estimate for arrays that have been checked."""
    times, all_events, at_risk, survival = build_life_table(event | competing, time)
    events = np.bincount(np.searchsorted(times, time[event]), minlength=len(times))
    hazard = events / at_risk
    competing_hazard = (all_events - events) / at_risk
    risk = np.minimum(np.cumulative_sum(survival[:-1] * hazard, include_initial=True), 1)
    remaining = (risk[-1] - risk[1:]) / np.where(survival[1:] > 0, survival[1:], 1)
    mean = (1 - remaining) * hazard - remaining * competing_hazard
    variance = (1 - remaining) ** 2 * hazard + remaining**2 * competing_hazard - mean**2
    return Incidence(times, at_risk, survival, risk, remaining, mean, np.maximum(variance, 0))


def kaplan_meier(y: Outcomes, times: ArrayLike) -> Floats:
    """Return the Kaplan-Meier probability of being event-free.

    Parameters
    ----------
    y : structured array of shape (n,)
        Event indicator, then time.
    times : float or array
        Where to evaluate the curve. The result has this shape.
    """
    event, time = check_outcomes(y, require_event=False)
    steps, _, _, survival = build_life_table(event, time)
    return survival[np.searchsorted(steps, check_times(times, time), side="right")]


def cumulative_incidence(
    y: Outcomes, times: ArrayLike, *, competing: ArrayLike | None = None
) -> Floats:
    """Return the Aalen-Johansen probability of the event.

    Parameters
    ----------
    y, times
        As for :func:`kaplan_meier`.
    competing : array of shape (n,), optional
        Marks the people, censored in ``y``, who had an event that rules this one out. Counting
        them as censored, as 1 minus Kaplan-Meier does, overstates the risk.
    """
    event, time = check_outcomes(y, require_event=False)
    table = estimate_incidence(event, check_competing(competing, event), time)
    return table.risk[np.searchsorted(table.times, check_times(times, time), side="right")]
