"""Validators for public arguments. Every error names the argument and the cause."""

from collections.abc import Collection, Sized
from datetime import timedelta
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairrepro.utils.array_types import Bools, Floats, Outcomes
from fairrepro.utils.frames import is_temporal

SECONDS_PER_DAY = 86_400
_UNIT_ADVICE = "convert them to numbers in a unit, as in times / pandas.Timedelta(days=1)."


def make_outcomes(event: ArrayLike, time: ArrayLike) -> Outcomes:
    """Pack events and times into scikit-survival's structured ``(event, time)`` array."""
    check_row_order(event=event, time=time)
    event = check_binary(event, "event")
    time = check_vector(time, "time")
    check_lengths(event=event, time=time)
    y = np.empty(len(time), dtype=[("event", bool), ("time", float)])
    y["event"] = event
    y["time"] = time
    return y


def check_outcomes(y: Any, *, require_event: bool = True) -> tuple[Bools, Floats]:
    """Return the events and times of a structured array whose fields have any names."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if fields is None or len(fields) != 2:
        raise ValueError(
            "y must be a structured array of (event, time); "
            "sksurv.util.Surv.from_arrays(event, time) makes one."
        )
    event = check_binary(y[fields[0]], "y's first field (the event)")
    time = check_vector(y[fields[1]], "y's second field (the time)")
    if (time < 0).any():
        raise ValueError(f"y has negative times, first at position {np.argmax(time < 0)}.")
    if require_event and not event.any():
        raise ValueError("y has no events: everyone is censored.")
    return event, time


def check_competing(competing: ArrayLike | None, event: Bools) -> Bools:
    """Return whose follow-up ended in a competing event; for None, nobody's."""
    if competing is None:
        return np.zeros_like(event)
    competing = check_binary(competing, "competing")
    check_lengths(y=event, competing=competing)
    if (competing & event).any():
        raise ValueError("competing marks people who had the event; it must mark only others.")
    return competing


def convert_to_floats(values: ArrayLike, name: str) -> Floats:
    """Return numbers of any shape as floats; a masked value is NaN."""
    array = np.asanyarray(values)
    if array.dtype.kind in "mM" or (array.dtype == object and is_temporal(array.ravel())):
        raise ValueError(f"{name} holds durations or dates; {_UNIT_ADVICE}")
    try:
        if np.ma.is_masked(array):
            values = np.ma.filled(array.astype(float), np.nan)
        # numba would compile a kernel again for a strided or read-only array.
        return np.require(values, float, ["C", "WRITEABLE", "ENSUREARRAY"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}.") from None


def check_times(times: ArrayLike, follow_up: Floats) -> Floats:
    """Return the times at which to evaluate a curve, in their own shape.

    ``Surv.from_arrays`` casts timedeltas to seconds or a smaller unit. Times in days then precede
    all ``follow_up`` by orders of magnitude, and would get a risk of 0, so they are refused.
    """
    values = convert_to_floats(times, "times")
    if np.isnan(values).any():
        raise ValueError(f"times has {np.isnan(values).sum()} NaN value(s).")
    latest = values.max(initial=0)
    longest = follow_up.max(initial=0)
    is_off_scale = longest >= SECONDS_PER_DAY and 0 < latest < longest / 10_000
    if is_off_scale and latest < follow_up[follow_up > 0].min():
        raise ValueError(
            f"The time {latest:g} is far before all of y's times, which reach {longest:.3g}. If "
            f"those were timedeltas, which Surv.from_arrays casts to float, {_UNIT_ADVICE}"
        )
    return values


def check_horizon(horizon: Any, follow_up: Floats) -> float:
    """Return ``horizon``, the time by which events count, in the unit of ``follow_up``."""
    return float(check_times(check_number(horizon, "horizon"), follow_up))


def check_probabilities(values: ArrayLike, name: str) -> Floats:
    """Return probabilities of any shape, which single precision may have rounded past 0 or 1."""
    array = convert_to_floats(values, name)
    for extreme in array.min(initial=0), array.max(initial=0):
        if not -1e-6 <= extreme <= 1 + 1e-6:
            raise ValueError(
                f"{name} must hold probabilities, between 0 and 1, but holds {extreme:g}."
            )
    return array


def check_vector(values: ArrayLike, name: str) -> Floats:
    """Return ``values`` as a one-dimensional array of finite floats."""
    vector = convert_to_floats(values, name)
    if vector.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {vector.shape}.")
    invalid = ~np.isfinite(vector)
    if invalid.any():
        raise ValueError(
            f"{name} has {invalid.sum()} NaN or infinite value(s), "
            f"first at position {invalid.argmax()}."
        )
    return vector


def check_binary(values: ArrayLike, name: str) -> Bools:
    """Return a one-dimensional array of booleans or 0/1 as booleans."""
    vector = check_vector(values, name)
    invalid = vector[(vector != 0) & (vector != 1)]
    if invalid.size:
        raise ValueError(f"{name} must be true/false or 0/1, but holds {invalid[0]:g}.")
    return vector == 1


def check_lengths(**arrays: Sized) -> None:
    """Require that the keyword arguments have equal lengths."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"Unequal lengths: {lengths}.")


def check_row_order(**arguments: Any) -> None:
    """Refuse pandas arguments whose indexes have the same labels in different orders.

    Rows are paired by position, which would then differ from pairing them by label.
    """
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if isinstance(value, pd.DataFrame | pd.Series)
    }
    for (first_name, first), (second_name, second) in combinations(indexes.items(), 2):
        if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
            continue
        if first.isin(second).all() and second.isin(first).all():
            raise ValueError(
                f"{second_name} has the index of {first_name} in another order. If its rows are "
                f"already in the order of {first_name}'s, pass {second_name}.to_numpy(); if its "
                f"index identifies them, pass {second_name}.loc[{first_name}.index]."
            )


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    """Return ``value``, which must be an integer of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_number(value: Any, name: str, *, positive: bool = False) -> float:
    """Return ``value``, which must be finite, not negative and, if ``positive``, not zero."""
    if isinstance(value, timedelta | np.timedelta64):
        raise ValueError(f"{name} is a duration, {value}; give a number, in the unit of y's times.")
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}.")
    return float(value)


def check_max_loss(max_loss: Any) -> float:
    """Return ``max_loss``, a fraction of the C-index, and refuse a value given in points."""
    if check_number(max_loss, "max_loss") > 0.5:
        raise ValueError(f"max_loss is a fraction (0.02 is two points), not {max_loss}.")
    return float(max_loss)


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    """Require that ``value`` is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"Unknown {name} {value!r}; choose from {', '.join(choices)}.")
