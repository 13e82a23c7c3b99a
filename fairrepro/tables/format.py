"""Format numbers and lists for prose and tables."""

from collections.abc import Iterable

import numpy as np

from fairrepro.validation.compare import Interval

# The labels, in tables and figures, of the metrics of cross_validate.
HEADINGS = {
    "fndcg": "FNDCG",
    "chance": "Chance",
    "neighbour_gap": "Neighbour gap",
    "c_index": "C-index",
    "brier": "Brier score",
    "auc": "AUC",
}


def headings(k: int) -> dict[str, str]:
    """Return the metrics' headings, with FNDCG's list length.

    Parameters
    ----------
    k : int
        The list length.
    """
    return HEADINGS | {"fndcg": f"FNDCG@{k}"}


def percent(value: float, digits: int = 1, *, signed: bool = False) -> str:
    """Return a fraction in percent or points, without the sign for percent.

    Parameters
    ----------
    value : float
        The fraction. NaN is shown as a dash.
    digits : int
        Decimal places.
    signed : bool
        Show a plus sign on a positive value.
    """
    if np.isnan(value):
        return "–"
    return f"{100 * value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")


def interval(value: Interval, *, signed: bool = False) -> str:
    """Return ``61.2 (58.0 to 64.4)``.

    Parameters
    ----------
    value : validation.Interval
        Of fractions.
    signed : bool
        Show a plus sign on each positive number.
    """
    mean, low, high = (percent(part, signed=signed) for part in value)
    return mean if np.isnan(value.mean) else f"{mean} ({low} to {high})"


def plus_minus(value: Interval, *, signed: bool = False) -> str:
    """Return ``61.2 ± 3.2``, for an interval that is symmetric.

    Parameters
    ----------
    value : validation.Interval
        Of fractions.
    signed : bool
        Show a plus sign on a positive mean.
    """
    mean = percent(value.mean, signed=signed)
    return mean if np.isnan(value.mean) else f"{mean} ± {percent(value.high - value.mean)}"


def listing(items: Iterable[str]) -> str:
    """Return ``a, b and c``.

    Parameters
    ----------
    items : iterable of str
        The words to join.
    """
    *leading, last = list(items) or [""]
    return f"{', '.join(leading)} and {last}" if leading else last
