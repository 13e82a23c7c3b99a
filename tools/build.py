"""Run the notebooks, then render the book: ``python -m tools.build``."""

import argparse
import ast
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairrepro.data.store import data_folder
from fairrepro.reproduce import SUMMARISES, notices, rounds, with_sources
from fairrepro.runner import Notebook, NotebookError, describe_disagreements, side_by_side
from tools import ROOT, BuildError, pages, pair
from tools.notebooks import RunFolder, environment

OWN_DATA = ROOT / "build" / "own-data"
"""Where a build on a user's file goes, since ``book`` gets published. Git ignores it."""


def build(names: Sequence[str], given: Mapping[str, str], *, out: Path) -> Path:
    """Run the named notebooks, or all, render the book and return the page to open.

    Each notebook gets those of the ``given`` parameters that it declares.
    """
    if given.get("file"):
        out = OWN_DATA if _in_book(out) else out
        given = {**given, "out": given.get("out") or str(out / "report")}
        if _in_book(Path(given["out"])):
            raise BuildError("A report on your file must not go in book/, which gets published.")
        print(f"The report on your file goes to {given['out']}, and this build to {out}.")
        # Always rerun, as the report may have been deleted.
        shutil.rmtree(out / "_build" / "runs" / "audit", ignore_errors=True)
    folder = out.resolve() / "_build"
    runs = run(names, given, runs=folder / "runs")
    chapters = [
        pages.Chapter(each.notebook, each.executed(), each.record().get("changed", {}))
        for each in runs
    ]
    print("Rendering the book", flush=True)
    pages.stage_sources(ROOT / "book", chapters, folder / "source")
    pages.render_site(folder / "source", folder.parent)
    if description := describe_disagreeing_runs(runs):
        print(description)
    return folder / "html" / f"{names[0] if names else 'index'}.html"


def run(names: Sequence[str], given: Mapping[str, str], *, runs: Path) -> list[RunFolder]:
    """Bring the named notebooks' runs up to date, or all, and return every notebook's."""
    every = [RunFolder(Notebook(path), runs) for path in sorted((ROOT / "notebooks").glob("*.py"))]
    chosen = [each for each in every if not names or each.name in with_sources(names)]
    _require(names, [each.name for each in every], "notebook")
    _require(list(given), [key for each in chosen for key in each.notebook.defaults()], "parameter")
    for removed in set(runs.glob("*")) - {each.path for each in every}:
        shutil.rmtree(removed)
    for each in chosen:
        if pair.edited(each.notebook):
            print(pair.EDITED.format(name=each.name), end="\n\n")

    parameters = {each.name: parse(each.notebook, given) for each in chosen}
    values = {each.name: each.notebook.defaults() | parameters[each.name] for each in chosen}
    try:
        for notice in notices(values):
            print(notice, end="\n\n", flush=True)
    except ValueError as error:
        raise BuildError(str(error)) from None
    context, by_name = environment(data_folder()), {each.name: each for each in chosen}
    for chapters in rounds(by_name):
        due = []
        for name in chapters:
            sources = [other for other in every if _summarises(name, other.name)]
            if rerun := by_name[name].due(parameters[name], context=context, sources=sources):
                due.append(rerun)
            else:
                print(f"{name}: unchanged", flush=True)
        for outcome in side_by_side(due):
            print(outcome, flush=True)
    return every


def describe_disagreeing_runs(runs: Sequence[RunFolder]) -> str:
    """Return a list of the statements that these runs found false; empty if there are none."""
    found = {each.name: each.record().get("disagreements", []) for each in runs}
    return describe_disagreements(found)


def parse(notebook: Notebook, given: Mapping[str, str]) -> dict[str, Any]:
    """Read those typed parameters that a notebook declares, as Python values."""
    defaults = notebook.defaults()
    return {
        name: text if isinstance(defaults[name], str) else _literal(text)
        for name, text in given.items()
        if name in defaults
    }


def _literal(text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text
    return list(value) if isinstance(value, tuple) else value


def _summarises(page: str, chapter: str) -> bool:
    return chapter != page if page == "record" else chapter in SUMMARISES.get(page, ())


def _in_book(path: Path) -> bool:
    return path.expanduser().resolve().is_relative_to(ROOT / "book")


def _require(names: Sequence[str], known: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in known:
            choices = ", ".join(sorted(set(known))) or "none"
            raise BuildError(f"Unknown {kind} {name!r}; choose from: {choices}.")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.build", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NOTEBOOK", help="default: all of them")
    parser.add_argument("-p", nargs=2, metavar=("NAME", "VALUE"), help="a parameter; repeatable")
    parser.add_argument("--out", type=Path, default=ROOT / "book", help="where _build goes")
    words, given = list(arguments), {}
    while "-p" in words[:-2]:  # argparse would take a value such as -2,0,2 for an option
        at = words.index("-p")
        given[words[at + 1]] = words[at + 2]
        del words[at : at + 3]
    args = parser.parse_intermixed_args(words)
    try:
        page = build(args.names, given, out=args.out)
    except (BuildError, NotebookError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished notebooks and fits are kept, so the next build resumes.")
    print(f"Open {page.as_uri()}")


if __name__ == "__main__":
    main(sys.argv[1:])
