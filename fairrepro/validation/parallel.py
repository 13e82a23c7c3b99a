"""Run calls through joblib, under any of its backends."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from fairrepro.models.base import SurvivalEstimator
from fairrepro.models.cox import TorchCox
from fairrepro.models.network import CoxNetwork

# Rows times tasks, below which starting worker processes takes longer than the work.
_MIN_PARALLEL_WORK = 60_000

# It only grows, since joblib replaces its worker processes whenever their initializer changes.
_worker_imports: set[str] = set()


def choose_job_count(n_jobs: int | None, work: int) -> int | None:
    """Return ``n_jobs``; by default every core, or joblib's own default for little ``work``."""
    return -1 if n_jobs is None and work > _MIN_PARALLEL_WORK else n_jobs


def run_in_parallel(
    calls: Iterable[Any],
    n_jobs: int | None,
    *,
    estimators: Iterable[Any] = (),
    ordered: bool = True,
) -> Iterable[Any]:
    """Return the results of ``joblib.delayed`` calls, each when it is ready if the backend can.

    joblib treats a worker that grows by 300 MB after its first task as leaking, and restarts it
    with a warning. Importing torch's CUDA build adds 500 MB, so workers first import what the
    ``estimators`` will need.
    """
    _worker_imports.update(*map(_find_imports, estimators))
    return_as = "generator" if ordered else "generator_unordered"
    backend, _ = get_active_backend()
    parallel = joblib.Parallel(
        n_jobs,
        return_as=return_as if backend.supports_return_generator else "list",
        max_nbytes=None,
        initializer=_import_modules,
        initargs=tuple(sorted(_worker_imports)),
    )
    return parallel(calls)


def _find_imports(estimator: Any) -> set[str]:
    """Return the large modules that fitting ``estimator``, or any nested in it, may import."""
    if isinstance(estimator, TorchCox):
        return {"torch", "torch._dynamo"}  # the first torch.optim optimiser imports it: 200 MB
    if isinstance(estimator, CoxNetwork) and getattr(estimator, "solver", None) != "newton":
        return {"torch"}
    if isinstance(estimator, SurvivalEstimator):
        return set()
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    nested = [value for value in parameters.values() if isinstance(value, SurvivalEstimator)]
    return {"torch"}.intersection(sys.modules).union(*map(_find_imports, nested))


def _import_modules(*names: str) -> None:
    for name in names:
        import_module(name)
