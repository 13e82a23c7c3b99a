"""The decorator for every numba kernel.

numba invalidates a cached kernel only when the kernel's own file changes, although it compiles in
every function and constant that the kernel uses. Those must therefore be in the kernel's module.

A user's first run waits for the compiler, which takes seconds over a sort or a slice assignment,
and compiles again for each new array layout. So kernels are plain loops over contiguous arrays.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[..., Any]:
    """Return ``numba.njit(nogil=True, cache=True, **options)``, for a read-only install too."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no cache directory is writable
            kernel.enable_caching()
        return kernel

    return decorate
