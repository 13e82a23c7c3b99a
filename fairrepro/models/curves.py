"""Predicted survival curves, which are evaluated only at the times asked for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairrepro.models.risk_sets import TIES, estimate_baseline
from fairrepro.utils.array_types import Bools, Floats
from fairrepro.utils.checks import (
    check_choice,
    check_lengths,
    check_outcomes,
    check_probabilities,
    check_row_order,
    check_times,
    check_vector,
    make_outcomes,
)


@dataclass(frozen=True)
class Curves:
    """Step functions ``exp(-exp(log_cumulative + offset))`` (Eq. 3), one a person.

    Call it with an array of times to get the probabilities of being event-free.

    Parameters
    ----------
    times : array of shape (m,)
        The times of the steps, in ascending order.
    log_cumulative : array of shape (n, m) or (1, m)
        The log of the cumulative hazard: a row a person, or one baseline row for all.
    offset : array of shape (n,)
        Each person's log-hazard relative to that row.
    """

    times: Floats
    log_cumulative: Floats
    offset: Floats

    def __call__(self, times: ArrayLike) -> Floats:
        """Return the probability of being event-free, of shape (people, len(times))."""
        return np.exp(-self.cumulative_hazard(times))

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """Return the cumulative hazard, of shape (people, len(times)).

        Parameters
        ----------
        times : array
            Where to evaluate the curves.
        """
        times = check_times(check_vector(times, "times"), np.asarray(self.times))
        step = np.searchsorted(self.times, times, side="right") - 1
        log_cumulative = np.where(step < 0, -np.inf, self.log_cumulative[:, step])
        return np.exp(np.minimum(log_cumulative + self.offset[:, None], 700))

    @classmethod
    def from_survival(cls, times: Floats, survival: Floats) -> Curves:
        """Return the step functions through given survival probabilities.

        Parameters
        ----------
        times : array of shape (m,)
            In ascending order.
        survival : array of shape (n, m)
            Each person's probability of being event-free at each time.
        """
        times = check_vector(times, "times")
        if (np.diff(times) < 0).any():
            raise ValueError("times must be in ascending order.")
        survival = check_probabilities(survival, "survival")
        with np.errstate(divide="ignore"):
            return cls(times, np.log(-np.log(np.clip(survival, 0, 1))), np.zeros(len(survival)))


def breslow(
    event: Bools, time: Floats, log_hazard: Floats, *, ties: str = "breslow"
) -> tuple[Floats, Floats]:
    """Return the distinct times, and the log of Breslow's baseline cumulative hazard at each.

    Parameters
    ----------
    event, time, log_hazard : arrays of shape (n,)
        The training people's event indicators, follow-up times and scores.
    ties : {"breslow", "efron"}
        ``"efron"`` shrinks the risk set over tied events, as R's ``survfit`` does for an Efron fit,
        and as our models do. Without that, the risk is understated where many events share a time.
    """
    check_choice(ties, "ties", TIES)
    check_row_order(event=event, time=time, log_hazard=log_hazard)
    event, time = check_outcomes(make_outcomes(event, time), require_event=False)
    score = check_vector(log_hazard, "log_hazard")
    check_lengths(time=time, log_hazard=score)
    return estimate_baseline(event, time, score, ties)
