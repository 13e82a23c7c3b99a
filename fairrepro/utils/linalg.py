"""A matrix product whose rounding is reproducible."""

import numpy as np

from fairrepro.utils.array_types import Floats
from fairrepro.utils.jit import compile_kernel


@compile_kernel()
def multiply_rows(rows: Floats, weights: Floats) -> Floats:
    """Return ``rows @ weights``, summed in a fixed order.

    BLAS rounds a row according to its position in the matrix. Equal rows would then not tie, and a
    person's score would depend on who else is predicted.
    """
    product = np.zeros((len(rows), weights.shape[1]))
    for i in range(len(rows)):
        for column in range(len(weights)):
            for j in range(weights.shape[1]):
                product[i, j] += rows[i, column] * weights[column, j]
    return product
