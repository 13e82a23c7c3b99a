"""One fold of the simulated KKBox at full size, from its simulation to exact FNDCG."""

import subprocess
import sys
from functools import partial

import pandas as pd

from benchmarks.cases import CURRENT, RELEASE
from benchmarks.checkout import create_checkout
from benchmarks.inputs import make_warm_up_input
from benchmarks.measure import Cost, measure_call
from benchmarks.record import Jobs, ResultLog
from fairrepro import metrics, models
from fairrepro.data.cohort import Cohort
from fairrepro.data.datasets import load
from fairrepro.data.kkbox import ROW_COUNT
from fairrepro.validation.splits import split_cohort

FIT_CASE = "Fit FairIndvCox"


def build_jobs(*, quick: bool) -> Jobs:
    row_count = 30_000 if quick else ROW_COUNT
    epochs = 5 if quick else 50
    return {
        "fold ours": partial(time_fold, row_count=row_count, epochs=epochs),
        "fold release": partial(time_release_fold, quick=quick),
    }


def time_release_fold(log: ResultLog, quick: bool) -> None:
    """Run the release's own copy of this section, and record its fit."""
    command = [sys.executable, "-m", "benchmarks", "kkbox", "--out", "."]
    if quick:
        command.append("--quick")
    with create_checkout(RELEASE) as checkout:
        subprocess.run(command, cwd=checkout.path, env=checkout.environment, check=True)
        result = pd.read_csv(checkout.path / "kkbox.csv", index_col="case").loc[FIT_CASE]
    cost = Cost(result["seconds"], result["runs"], result["peak_mb"], result["added_mb"])
    log.add(FIT_CASE, RELEASE, result["rows"], cost, result["method"])


def time_fold(log: ResultLog, row_count: int, epochs: int) -> None:
    warm_up = make_warm_up_input()
    score = models.FairIndvCox(epochs=5).fit(warm_up.X, warm_up.y).predict(warm_up.X)
    metrics.fndcg(warm_up.X, warm_up.y, score)

    (train, test), cost = measure_call(partial(_simulate_fold, row_count), max_runs=1)
    method = "The first of five folds, split by customer."
    log.add("Simulate and split", CURRENT, row_count, cost, method)

    model = models.FairIndvCox(epochs=epochs)
    _, cost = measure_call(partial(model.fit, train.X, train.y), max_runs=1)
    width = len(model.encoder_.sources)
    method = f"{epochs} epochs at batch size {model.batch_size}, on {width} encoded columns."
    log.add(FIT_CASE, CURRENT, len(train), cost, method)

    score, cost = measure_call(partial(model.predict, test.X), max_runs=1)
    log.add("Predict", CURRENT, len(test), cost, "The test fold's log-hazards.")

    for case, compute_metric in [
        ("FNDCG@10", partial(metrics.fndcg, test.X, test.y, score)),
        ("Chance", partial(metrics.fndcg_chance, test.X)),
        ("Neighbour gap", partial(metrics.neighbour_gap, test.X, score)),
        ("C-index", partial(metrics.concordance_index, test.y, score)),
    ]:
        value, cost = measure_call(compute_metric, max_runs=1)
        method = "Exact."
        if isinstance(value, metrics.Estimate):
            method = (
                f"An estimate, with a standard error of {100 * value.standard_error:.1g} points."
            )
        log.add(case, CURRENT, len(test), cost, method, value)


def _simulate_fold(row_count: int) -> tuple[Cohort, Cohort]:
    cohort = load("kkbox-simulated", size=row_count)
    train, test = split_cohort(cohort, folds=5, repeats=1, seed=0)[0]
    return cohort.take(train), cohort.take(test)
