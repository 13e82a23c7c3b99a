"""``nox`` builds the book and ``nox -s tests`` checks the project; ``nox -l`` lists the rest."""

import os
import re
from pathlib import Path
from typing import Any

import nox

nox.needs_version = ">=2026.12.24"
nox.options.default_venv_backend = "virtualenv"
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
PYTHON = Path(".python-version").read_text().strip()
PINS = ("--constraint", "tools/constraints.txt")
# A process a core. Each takes whole files, in order, so that the slow book starts early.
PYTEST = ("pytest", "-nauto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder")
# The tests that depend most on the versions of pandas, scikit-survival, joblib, filelock
# and Jupyter.
LOWEST_TESTS = (
    "tests/auditing/test_reader.py",
    "tests/validation/test_adapters.py",
    "tests/validation/test_cache.py",
    "tests/validation/test_parallel.py",
    "tests/validation/test_comparability.py",
    "tests/book/test_notebook.py",
    "tests/utils/test_output_directory.py::test_concurrent_writes",
    "tests/utils/test_output_directory.py::test_symbolic_link",
    "tests/test_plots.py",
    "tests/data/test_encoding.py",
    "tests/data/test_inputs.py",
    "tests/metrics",
    "tests/paper",
    "tests/tables",
)

# A list puts the version in the environment's path, so one made by another Python is not reused.
own_environment: dict[str, Any] = {"python": [PYTHON], "requires": ["interpreter"]}
# These sessions run in the one environment that "install" makes.
in_environment: dict[str, Any] = {"venv_backend": "none", "requires": ["install"]}


@nox.session(default=False, venv_backend="none")
def interpreter(session: nox.Session) -> None:
    """Find the Python of .python-version, or say how to install it."""
    from python_discovery import get_interpreter  # nox's own search, installed with it

    if get_interpreter(PYTHON) is None:
        session.error(
            f"Python {PYTHON} was not found, and scikit-survival has no build for a later one. "
            f"Install it with `uv python install {PYTHON}`, with `pyenv install {PYTHON}` or from "
            "https://www.python.org/downloads/, then run nox again."
        )


@nox.session(default=False, **own_environment)
def install(session: nox.Session) -> None:
    """Make or update the environment that the other sessions share, with pinned versions."""
    groups = nox.project.dependency_groups(PROJECT, "book", "test")
    session.install(*PINS, "--editable", ".[dask]", *groups)
    os.environ["PATH"] = os.pathsep.join([session.bin, os.environ["PATH"]])


@nox.session(**in_environment)
def book(session: nox.Session) -> None:
    """Run the notebooks that are out of date, then build the book."""
    session.run("python", "-m", "tools.build", *session.posargs)


@nox.session(default=False, **in_environment)
def notebook(session: nox.Session) -> None:
    """Rerun one notebook and rebuild its page: nox -s notebook -- results -p seed 1."""
    if not session.posargs:
        session.error("Name a notebook, as in: nox -s notebook -- results -p seed 1")
    session.run("python", "-m", "tools.build", *session.posargs)


@nox.session(default=False, **in_environment)
def pair(session: nox.Session) -> None:
    """Rewrite each notebook's .ipynb from its .py, unless the .ipynb has been edited."""
    session.run("python", "-m", "tools.pair")


@nox.session(default=False, **in_environment)
def tests(session: nox.Session) -> None:
    """Lint, type-check and test; arguments after -- go to pytest."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run(*PYTEST, *session.posargs)


def parse_versions(requirements: list[str]) -> dict[str, str]:
    """Map each package's name to the version after its ``==`` or ``>=``."""
    pairs = re.findall(r"^([\w.-]+)[=>]=([\w.]+)", "\n".join(requirements), flags=re.MULTILINE)
    return {name.lower().replace("_", "-"): version for name, version in pairs}


@nox.session(default=False, **own_environment)
def lowest(session: nox.Session) -> None:
    """Audit a file and run some tests at the declared floors; paths after -- replace those."""
    project = PROJECT["project"]
    floors = parse_versions(project["dependencies"] + project["optional-dependencies"]["dask"])
    del floors["torch"]  # stays at its pin, as another build can be gigabytes
    pins = parse_versions(Path("tools/constraints.txt").read_text().splitlines())
    pins |= parse_versions(Path("tools/constraints-lowest.txt").read_text().splitlines())
    pins |= floors
    scratch = Path(session.create_tmp())
    constraints = scratch / "constraints.txt"
    constraints.write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
    tools = nox.project.dependency_groups(PROJECT, "test")
    session.install("--constraint", str(constraints), ".[dask]", *tools)

    columns = ("--time", "week", "--event", "arrest", "--group", "race")
    rossi = "fairrepro/data/files/rossi.csv"
    session.run("fairrepro", "audit", rossi, *columns, "--out", scratch / "audit")
    # The oldest scikit-survival warns in its own metrics, which only the tests call.
    known = "ignore:`trapz` is deprecated:DeprecationWarning:sksurv.metrics"
    session.run(*PYTEST, "-W", known, *(session.posargs or LOWEST_TESTS))


@nox.session(default=False, **in_environment)
def pages(session: nox.Session) -> None:
    """Open every page of the built book in Chromium, and list what is broken."""
    session.run("python", "-m", "tools.browser", "book/_build/html")


@nox.session(default=False, **in_environment)
def reference(session: nox.Session) -> None:
    """Build the book, then rewrite book/reference and every quoted number from it."""
    session.run("python", "-m", "tools.reference")


@nox.session(default=False, **in_environment)
def kkbox(session: nox.Session) -> None:
    """Compute the main results on all of KKBox, or its stand-in, into build/kkbox (slow)."""
    options = ("--dataset", "kkbox", "--kkbox-rows", "all", "--chapter", "results")
    session.run("fairrepro", "reproduce", *options, "--out", "build/kkbox", *session.posargs)


@nox.session(default=False, **own_environment)
def bench(session: nox.Session) -> None:
    """Time the package beside its peers; arguments after -- go to the benchmark."""
    session.install(*PINS, "--editable", ".", *nox.project.dependency_groups(PROJECT, "bench"))
    session.run("python", "-m", "benchmarks", *session.posargs)
