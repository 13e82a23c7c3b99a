"""``fairrepro reproduce``: run the book's notebooks, and write their tables and figures."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from fairrepro.book import scheduler
from fairrepro.book.chapters import CHAPTERS, COMPAS_ONLY, WITH_OWN_DATA, shipped
from fairrepro.book.notebook import Notebook
from fairrepro.book.run import ChapterRun
from fairrepro.data.datasets import DATASETS
from fairrepro.utils.checks import check_choice, check_count, check_number
from fairrepro.utils.output_directory import OutputDirectory

MINIMUMS = {"folds": 2, "seed": 0, "epochs": 1, "k": 1, "max_rows": 1, "kkbox_rows": 1}


def reproduce_chapters(
    chapters: Collection[str] | None, parameters: Mapping[str, Any], output_directory: Path
) -> None:
    """Write each chapter's results to its own subdirectory, and the build record to ``record``.

    Each notebook gets those of ``parameters`` that it declares.
    """
    _check_parameters(parameters)
    names = scheduler.add_dependencies(chapters or _choose_chapters(parameters))
    runs = [
        ChapterRun(Notebook(shipped("notebooks") / f"{name}.py"), parameters, output_directory)
        for name in [*CHAPTERS, "record"]
        if name in names or name == "record"
    ]
    for run in runs:
        OutputDirectory(run.path, "reproduce").check_writable(
            ["contents.md", "folds.csv", "run.json"]
        )
    with scheduler.acquire_run_lock(output_directory / "record"):  # every run writes the record
        scheduler.run_chapters(runs)
        if description := scheduler.describe_disagreements(runs):
            print(description)


def _choose_chapters(parameters: Mapping[str, Any]) -> Collection[str]:
    """Return every chapter or, if ``datasets`` is given, the chapters that use those datasets."""
    if "datasets" not in parameters:
        return CHAPTERS
    chapters = set(CHAPTERS).difference(WITH_OWN_DATA)
    return chapters if "compas" in parameters["datasets"] else chapters.difference(COMPAS_ONLY)


def _check_parameters(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if name == "datasets":
            for dataset in value.split(","):
                check_choice(dataset, "dataset", DATASETS)
        elif name == "gamma":
            check_number(value, name)
        elif value is not None:
            check_count(value, name, MINIMUMS[name])
