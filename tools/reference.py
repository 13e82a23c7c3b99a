"""Build the book, then make it the reference run: its results, and every number quoted from it."""

import json
import sys
from pathlib import Path
from typing import Any

from fairrepro import book
from fairrepro.book import prose, scheduler
from tools import ROOT, BuildError, build, pair, readme
from tools.cached_run import CachedRun


def save_reference(runs: list[CachedRun], directory: Path) -> None:
    """Write the results of ``runs`` to ``directory``, and their numbers into the notebooks."""
    if description := scheduler.describe_disagreements(runs):
        raise BuildError(
            f"{description}\nThis build cannot be the reference. Correct each sentence and its "
            "assertion."
        )
    if unchecked := [run.name for run in runs if run.overrides or not run.read_record()["checked"]]:
        raise BuildError(
            f"The text of {', '.join(unchecked)} was not checked, so this build cannot be the "
            "reference. It needs the default parameters, COMPAS, and a call to book.quote in "
            "every notebook."
        )
    pair.check_paired([run.notebook for run in runs])

    directory.mkdir(parents=True, exist_ok=True)
    for path in directory.glob("*.csv"):
        path.unlink()
    parameters = {}
    numbers = {}
    for run in runs:
        executed = run.read_executed()
        for metadata, _ in executed.find_outputs("rows"):
            filename = f"{run.name}.{metadata.file}"
            if metadata.file == "folds.csv":
                filename = f"{run.name}.csv"
                parameters[run.name] = run.parameters
            rows = book.rounded(book.read_rows(run.path / metadata.file))
            rows.to_csv(directory / filename, index=False, lineterminator="\n")
        numbers[run.name] = executed.get_numbers()
        source = run.notebook.path.read_text(encoding="utf-8")
        _write_text(run.notebook.path, prose.insert_numbers(source, numbers[run.name]))
    _write_json(directory / "parameters.json", parameters)
    _write_json(directory / "numbers.json", numbers)


def _write_json(path: Path, value: Any) -> None:
    _write_text(path, json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n")


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")


def main() -> None:
    directory = ROOT / "book"
    with scheduler.acquire_run_lock(directory / "_build"):
        runs = build.update_runs([], {}, directory / "_build" / "runs")
        save_reference(runs, directory / "reference")
    pair.pair_notebooks(ROOT / "notebooks")
    readme.update_readme(ROOT / "README.md", directory / "reference")
    print(f"Open {build.build_book([], {}, directory).as_uri()}")


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError) as error:
        sys.exit(f"Error: {error}")
