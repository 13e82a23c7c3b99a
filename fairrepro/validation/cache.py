"""A disk cache of fits and scores, so that chapters share work and an interrupted run resumes.

The cache is disposable. It is in ``FAIRREPRO_CACHE``, or else in the user's cache directory. Where
it cannot be read or written, results are computed.
"""

import os
import pickle
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import platformdirs
from tqdm import tqdm

from fairrepro.utils.source_digest import get_source_digest
from fairrepro.validation.parallel import run_in_parallel

MAX_BYTES = 2_000_000_000
LIBRARIES = "cmaes numba numpy pandas scikit-learn scikit-survival scipy torch"
_LIBRARY_VERSIONS = " ".join(map(version, LIBRARIES.split()))
_DIRECTORY_ERRORS = (OSError, RuntimeError)  # it is read-only, or the user has no home
_CORRUPTION_ERRORS = (zlib.error, TypeError)  # an entry fails its checksum, or is not bytes


class Task(NamedTuple):
    """A call ``function(items, *arguments)``, which returns a result for each item.

    Each of ``keys`` identifies all that its item's result depends on; with None, that result is not
    cached. The function gets only the items that are not in the cache.
    """

    function: Callable[..., list[Any]]
    items: Sequence[Any]
    keys: Sequence[str | None]
    arguments: tuple[Any, ...] = ()


def run_tasks(
    tasks: Sequence[Task],
    *,
    label: str,
    progress: bool,
    n_jobs: int | None,
    estimators: Sequence[Any] = (),
) -> list[list[Any]]:
    """Return each task's results, and compute through joblib those that are not cached.

    ``estimators`` are those that the tasks fit, and ``label`` names the ``progress`` bar.
    """
    code_version = _get_code_version()
    results = [[_read_entry(code_version, key) for key in task.keys] for task in tasks]
    calls = []
    for index, task in enumerate(tasks):
        if missing := [i for i, result in enumerate(results[index]) if result is None]:
            uncached = task._replace(items=[task.items[i] for i in missing])
            calls.append(joblib.delayed(_run_task)(index, uncached, missing))
    if calls:
        outputs = run_in_parallel(calls, n_jobs, estimators=estimators, ordered=False)
        disable = None if progress else True  # None shows the bar only on a terminal
        outputs = tqdm(outputs, desc=label, total=len(calls), leave=False, disable=disable)
        for index, computed, worker_version in outputs:
            for i, result in computed.items():
                results[index][i] = result
                if worker_version == code_version:
                    _write_entry(code_version, tasks[index].keys[i], result)
    return results


def _run_task(index: int, task: Task, positions: list[int]) -> tuple[int, dict, str | None]:
    results = task.function(task.items, *task.arguments)
    return index, dict(zip(positions, results, strict=True)), _get_code_version()


def _get_code_version() -> str | None:
    """Identify the code that this process runs; None if the source has changed since its import."""
    digest = get_source_digest()
    return digest and f"{digest} {_LIBRARY_VERSIONS}"


def _read_entry(code_version: str | None, key: str | None) -> Any:
    """Return the result that is stored under ``key``, or None."""
    if code_version and key:
        with suppress(KeyError, *_DIRECTORY_ERRORS, *_CORRUPTION_ERRORS):
            data = _open_cache(_create_directory())(code_version, key, None)
            return pickle.loads(zlib.decompress(data))
    return None


def _write_entry(code_version: str | None, key: str | None, result: Any) -> None:
    if code_version and key:
        with suppress(*_DIRECTORY_ERRORS):
            directory = _create_directory()
            _trim_cache(directory)
            # zlib.decompress requires a valid checksum. joblib's own compression accepts a stream
            # that ends before its checksum, and so can return a corrupt result.
            data = zlib.compress(pickle.dumps(result), level=1)
            _open_cache(directory).call(code_version, key, data)


def _create_directory() -> Path:
    """Return the cache's directory, which only its owner can open."""
    root = os.environ.get("FAIRREPRO_CACHE") or platformdirs.user_cache_path("fairrepro")
    directory = Path(root, "fairrepro-joblib").expanduser()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.chmod(0o700)  # a copied or restored directory may have another mode
    return directory


@cache
def _open_cache(directory: Path) -> Any:
    return joblib.Memory(directory, verbose=0).cache(_return_result, ignore=["result"])


@cache
def _trim_cache(directory: Path) -> None:
    """Delete the least recently used entries. Listing them is slow, so a process does it once."""
    joblib.Memory(directory, verbose=0).reduce_size(MAX_BYTES)


def _return_result(code_version: str, key: str, result: Any) -> Any:
    """Return ``result``. Memoised on the other two arguments, this is a key-value store.

    A task cannot be memoised itself, since it computes many entries at once, and any subset of them
    may be cached already.
    """
    if result is None:
        raise KeyError(key)
    return result
