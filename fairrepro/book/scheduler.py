"""The scheduler behind ``fairrepro reproduce`` and ``nox``: which chapters run, and when."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import joblib
from filelock import FileLock, Timeout

from fairrepro.book.chapters import COMPAS_ONLY, INDEX_SOURCES, SLOWEST_CHAPTERS
from fairrepro.book.inputs import as_list
from fairrepro.book.run import ChapterRun
from fairrepro.data.datasets import resolve_dataset

MAX_CONCURRENT_NOTEBOOKS = 4  # each can take a gigabyte of memory


def acquire_run_lock(directory: Path) -> Any:
    """Lock ``directory`` for a ``with`` block, or raise ``OSError`` if another run holds it."""
    try:
        return FileLock(directory / ".fairrepro-run.lock").acquire(blocking=False)
    except Timeout:
        raise OSError(f"Another run is writing to {directory}. Wait for it to finish.") from None


def add_dependencies(names: Collection[str]) -> set[str]:
    """Return the chapters ``names``, and those that must run before them."""
    return {*names, *INDEX_SOURCES} if "index" in names else set(names)


def find_sources(name: str, chapters: Iterable[str]) -> list[str]:
    """Return those of ``chapters`` whose results the chapter ``name`` summarises."""
    if name == "record":
        return [chapter for chapter in chapters if chapter != name]
    return [chapter for chapter in chapters if name == "index" and chapter in INDEX_SOURCES]


def run_chapters(runs: Iterable[ChapterRun]) -> None:
    """Fetch the data, then update every run that is not current.

    The main results run first, since most chapters reuse their fits, and the summaries last. A run
    checks its prose only at its default parameters, and only if its sources checked theirs.
    """
    runs_by_name = {run.name: run for run in runs}
    _fetch_datasets(runs_by_name.values())
    others = runs_by_name.keys() - {"results", *SLOWEST_CHAPTERS, "index", "record"}
    for stage in ["results"], [*SLOWEST_CHAPTERS, *sorted(others)], ["index"], ["record"]:
        calls = []
        for run in filter(None, map(runs_by_name.get, stage)):
            checks_prose = not run.overrides and all(
                runs_by_name[source].read_record()["checked"]
                for source in find_sources(run.name, runs_by_name)
            )
            if run.is_current(checks_prose):
                print(f"{run.name}: unchanged", flush=True)
            else:
                calls.append(partial(run.update_results, checks_prose, set(runs_by_name)))
        run_concurrently(calls)


def describe_disagreements(runs: Iterable[ChapterRun]) -> str:
    """Return a list, for a terminal, of the statements that ``runs`` found false, if any."""
    lines = [
        f"  {run.name}: {statement}"
        for run in runs
        for statement in run.read_record().get("disagreements", [])
    ]
    heading = "These pages disagree with their text. This run does not support that:"
    return "\n".join([heading, *lines]) if lines else ""


def run_concurrently(calls: Sequence[Callable[..., None]]) -> None:
    """Run ``calls``, which each execute a notebook, and divide the cores among them."""
    worker_count = max(1, min(len(calls), joblib.cpu_count(), MAX_CONCURRENT_NOTEBOOKS))
    core_count = joblib.cpu_count() // worker_count
    tasks = (joblib.delayed(_run_on_cores)(call, core_count) for call in calls)
    joblib.Parallel(worker_count, "loky", batch_size=1)(tasks)


def _run_on_cores(call: Callable[..., None], core_count: int) -> None:
    os.environ["LOKY_MAX_CPU_COUNT"] = str(core_count)  # for the kernel; joblib limits its threads
    call()


def _fetch_datasets(runs: Iterable[ChapterRun]) -> None:
    """Download the data that ``runs`` need, and print what is missing or sampled."""
    names = []
    kkbox_rows = 10_000
    for run in runs:
        names += as_list(run.parameters.get("datasets") or [])
        if run.name in COMPAS_ONLY:
            names.append("compas-2y")
        kkbox_rows = run.parameters.get("kkbox_rows", kkbox_rows)
    for name in dict.fromkeys(str(name).lower() for name in names):
        _, notice = resolve_dataset(name, kkbox_rows)
        if notice:
            print(notice, flush=True)
