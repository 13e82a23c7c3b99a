"""The type of a metric that was sampled rather than computed exactly."""

from typing import Self


class Estimate(float):
    """A number estimated from a seeded sample.

    Parameters
    ----------
    value : float
        The number itself.
    standard_error : float
        Its sampling error, which is also an attribute.
    """

    standard_error: float

    def __new__(cls, value: float, standard_error: float = float("nan")) -> Self:
        self = super().__new__(cls, value)
        self.standard_error = float(standard_error)
        return self

    def __repr__(self) -> str:
        return f"{float(self):.6g} (estimate, standard error {self.standard_error:.2g})"
