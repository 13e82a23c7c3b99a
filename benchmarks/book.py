"""End-to-end times of the audit and of ``nox``, for the working tree and the last release."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import CURRENT, RELEASE
from benchmarks.checkout import Checkout, create_checkout
from benchmarks.measure import Cost, measure_command
from benchmarks.record import Jobs, ResultLog
from fairrepro.data.datasets import load

AUDIT = (sys.executable, "-m", "fairrepro", "audit", "in.csv", "--out", "out")
AUDIT_COLUMNS = "--time days --event left --score risk --score-kind log-hazard --group gender"
NOX = (sys.executable, "-m", "nox")
CODE_COLUMNS = ("payment_method_id", "city", "registered_via")
RUN_COUNT = 3


def build_jobs(*, quick: bool) -> Jobs:
    min_rows = 200 if quick else 1_000
    jobs: Jobs = {}
    for variant in (CURRENT, RELEASE):
        jobs[f"audit {variant}"] = partial(time_audits, variant=variant, min_rows=min_rows)
    for variant in (CURRENT, RELEASE):
        jobs[f"nox {variant}"] = partial(time_nox, variant=variant, quick=quick)
    return jobs


def time_audits(log: ResultLog, variant: str, min_rows: int) -> None:
    cases = [("first audit", min_rows), ("audit", min_rows), ("audit", 10 * min_rows)]
    if variant == CURRENT:
        cases += [("audit alone", 10 * min_rows), ("audit", 100 * min_rows)]
    method = (
        f"The quickest of {RUN_COUNT} whole commands, each with an empty result cache, on a CSV "
        "file of simulated KKBox subscriptions with a score and a group."
    )
    with create_checkout(variant) as checkout:
        # pip also compiles the bytecode when it installs a package.
        subprocess.run([sys.executable, "-m", "compileall", "-q", checkout.path], check=True)
        for case, row_count in cases:
            _write_table(checkout.path / "in.csv", row_count)
            costs = [_measure_audit(checkout, case) for _ in range(RUN_COUNT)]
            log.add(case, variant, row_count, min(costs, key=lambda cost: cost.seconds), method)


def _measure_audit(checkout: Checkout, case: str) -> Cost:
    shutil.rmtree(checkout.environment["FAIRREPRO_CACHE"], ignore_errors=True)
    if case == "first audit":
        for numba_cache_file in checkout.path.rglob("*.nb[ic]"):
            numba_cache_file.unlink()
    options = ["--no-alternatives"] if case == "audit alone" else []
    return measure_command(
        [*AUDIT, *AUDIT_COLUMNS.split(), *options],
        cwd=checkout.path,
        env=checkout.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _write_table(path: Path, row_count: int) -> None:
    cohort = load("kkbox-simulated", size=row_count, seed=0)
    risk = np.random.default_rng(0).normal(size=row_count) - cohort.X["is_auto_renew"]
    labels = {name: "code " + cohort.X[name].astype(str) for name in CODE_COLUMNS}
    table = cohort.X.assign(**labels, days=cohort.y["time"], left=cohort.y["event"], risk=risk)
    table.to_csv(path, index=False)


def time_nox(log: ResultLog, variant: str, quick: bool) -> None:
    book_command = [*NOX, "-s", "book", "--", "data"] if quick else [*NOX]
    test_command = [*NOX, "-s", "tests", "--", "tests/data"] if quick else [*NOX, "-s", "tests"]
    with create_checkout(variant) as checkout:
        measure = partial(measure_command, cwd=checkout.path, env=checkout.environment)
        subprocess.run(
            [*NOX, "-s", "install"], check=True, cwd=checkout.path, env=checkout.environment
        )
        method = (
            "A new copy of the repository, with its environment installed and the data "
            "downloaded, but no cached result or compiled function. The time includes pip's "
            "check that the environment is up to date."
        )
        log.add("nox", variant, 0, measure(book_command), method)
        log.add("tests", variant, 0, measure(test_command), "In that copy, after its build.")
        with (checkout.path / "notebooks" / "data.py").open("a", encoding="utf-8") as notebook:
            notebook.write("#\n# One more sentence.\n")
        method = "After adding a sentence to a notebook's prose."
        log.add("nox-again", variant, 0, measure(book_command), method)
