"""Risk sets under Breslow's (1974) or Efron's (1977) approximation for tied event times.

Of ``d`` events at one time, Breslow sets each against the whole risk set's hazard ``R``. Efron
allows for those that have already left: the event of rank ``l`` faces ``R - (l / d) E``, where
``E`` is the hazard of all ``d``. So Breslow's is Efron's with every fraction ``l / d`` set to 0.
"""

import numpy as np

from fairrepro.utils.array_types import Bools, Floats

TIES = ("efron", "breslow")


class RiskSets:
    """The risk sets of people in ascending order of time.

    Attributes
    ----------
    times, first_row
        The distinct times, and the first person who has each.
    time_index
        Each person's index into ``times``.
    event_time_index, fractions
        Each event's index into ``times``, and its fraction ``l / d``.
    """

    def __init__(self, event: Bools, time: Floats, ties: str) -> None:
        self.event = event
        self.times, self.first_row, self.time_index = np.unique(
            time, return_index=True, return_inverse=True
        )
        self.event_time_index = index = self.time_index[event]
        self.fractions = np.zeros(len(index))
        if ties == "efron":
            rank = np.arange(len(index)) - np.searchsorted(index, index)
            self.fractions = rank / np.bincount(index)[index]

    def sum_by_time(self, event_values: Floats) -> Floats:
        """Return the sum, at each distinct time, of one value for each event."""
        return np.bincount(self.event_time_index, event_values, minlength=len(self.times))

    def compute_log_totals(self, log_hazard: Floats) -> Floats:
        """Return ``log R`` at each distinct time."""
        return np.logaddexp.accumulate(log_hazard[::-1])[::-1][self.first_row]

    def compute_corrections(self, log_hazard: Floats, log_totals: Floats) -> Floats:
        """Return ``R / (R - (l / d) E)`` for each event, which lies between 1 and ``d``."""
        shares = np.exp(log_hazard[self.event] - log_totals[self.event_time_index])
        return 1 / (1 - self.fractions * self.sum_by_time(shares)[self.event_time_index])

    def compute_log_baseline(self, log_totals: Floats, corrections: Floats) -> Floats:
        """Return the log of the baseline cumulative hazard at each distinct time."""
        with np.errstate(divide="ignore"):
            return np.logaddexp.accumulate(np.log(self.sum_by_time(corrections)) - log_totals)


def estimate_baseline(
    event: Bools, time: Floats, log_hazard: Floats, ties: str
) -> tuple[Floats, Floats]:
    """Return the distinct times, and the log of the baseline cumulative hazard at each."""
    order = np.argsort(time, kind="stable")
    risk_sets = RiskSets(event[order], time[order], ties)
    log_totals = risk_sets.compute_log_totals(log_hazard[order])
    corrections = risk_sets.compute_corrections(log_hazard[order], log_totals)
    return risk_sets.times, risk_sets.compute_log_baseline(log_totals, corrections)
