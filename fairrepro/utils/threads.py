"""Thread control for kernels and for BLAS."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import joblib
import numba
import scipy.linalg  # noqa: F401 (loads the BLAS that numba calls, for threadpoolctl to find)
from sklearn.utils import gen_even_slices
from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread, so that its rounding does not depend on the number of cores.

    On small products, its threads also spend more time synchronising than computing.
    """
    return _get_controller().limit(limits=1, user_api="blas")


def get_thread_count() -> int:
    """Return this process's share of the cores; joblib lowers it inside its workers."""
    return min(numba.config.NUMBA_NUM_THREADS, joblib.cpu_count())  # type: ignore[attr-defined]


def run_on_slices(function: Callable[[slice], object], size: int, *, min_size: int) -> None:
    """Call ``function``, which releases the GIL, in threads on slices of ``range(size)``.

    Each slice has at least ``min_size`` items, unless there is only one.
    """
    if size < 2 * min_size or (thread_count := get_thread_count()) == 1:
        function(slice(0, size))
        return
    slices = gen_even_slices(size, min(size // min_size, 16 * thread_count))
    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(function, slices))
