"""The real book, built small: once with the data that is available, and once without COMPAS."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fairrepro import book
from fairrepro.book.chapters import COMPAS_ONLY
from tools import ROOT

pytestmark = pytest.mark.timeout(1800)  # the first test builds both books
SMALL = ("-p", "max_rows", "400", "-p", "epochs", "3", "-p", "folds", "2")


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    """Build both books at once, on a core each. COMPAS's download meets an empty local server."""
    directory = tmp_path_factory.mktemp("books")
    empty = tmp_path_factory.mktemp("empty")
    handler = partial(SimpleHTTPRequestHandler, directory=empty)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, ThreadPoolExecutor(3) as pool:
        pool.submit(server.serve_forever)
        common = os.environ | {
            "FAIRREPRO_CACHE": str(directory / "fits"),
            "FAIRREPRO_COMPAS_URL": f"http://127.0.0.1:{server.server_port}",
            "LOKY_MAX_CPU_COUNT": "1",
            "OMP_NUM_THREADS": "1",
        }
        offline = {"FAIRREPRO_DATA": str(empty), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(empty)}
        try:
            default = pool.submit(build_book, directory / "default", common)
            missing = pool.submit(build_book, directory / "missing", common | offline)
            return {"default": default.result(), "missing": missing.result()}
        finally:
            server.shutdown()


def build_book(output_directory, environment):
    command = [sys.executable, "-m", "tools.build", "--out", str(output_directory), *SMALL]
    process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout[-1000:] + process.stderr[-4000:]
    return output_directory / "_build", process.stdout


def read_page(directory, name):
    return (directory / "html" / f"{name}.html").read_text(encoding="utf-8")


def test_every_notebook_runs(books):
    directory, _ = books["default"]
    finished = {path.parent.name for path in directory.glob("runs/*/run.json")}
    assert finished == {path.stem for path in (ROOT / "notebooks").glob("*.py")}
    results = book.kept("results", runs=directory / "runs")
    assert {"rossi", "support"} <= set(results["dataset"])
    assert {"FDCPH", "CoxPH", "RSF", "DeepSurv", "FairIndvCox"} <= set(results["model"])
    assert results["checksum"].iloc[0] in read_page(directory, "record")


def test_build_without_compas(books):
    directory, printed = books["missing"]
    assert printed.index("COMPAS is missing") < printed.index("running")
    assert not book.kept("results", runs=directory / "runs")["dataset"].str.match("compas").any()
    for name in ("index", "results"):
        assert "COMPAS is missing" in read_page(directory, name)
    for name in COMPAS_ONLY:
        assert "<strong>Missing.</strong>" in read_page(directory, name)


@pytest.mark.parametrize("variant", ["default", "missing"])
def test_browser_check(books, find_faults, variant):
    assert find_faults(books[variant][0] / "html") == []
