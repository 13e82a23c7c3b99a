"""fairrepro and a peer on the same task, each with an answer that the other must match."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import ROOT, rescore
from benchmarks.cases import CURRENT, GAUSSIAN_WIDTHS, RELEASE
from benchmarks.checkout import create_checkout
from benchmarks.dense import compute_dense_fndcg
from benchmarks.inputs import MIXED_DESCRIPTION, Input, make_input, make_warm_up_input
from benchmarks.measure import Cost, measure_call
from benchmarks.record import Jobs, ResultLog
from fairrepro import metrics
from fairrepro.data.datasets import load
from fairrepro.data.encoding import Encoder
from fairrepro.metrics.concordance import count_pairs, rank_outcomes
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.checks import check_outcomes, check_vector

CHECKED_ROW_COUNT = 200  # the rows whose nearest neighbours are compared with faiss's
SWEEP_KS = (4, 10, 20, 30)
SWEEP_GRID = list(product(np.exp([-2, -1, 0, 1]).tolist(), SWEEP_KS))


def build_jobs(*, quick: bool) -> Jobs:
    small = 2_000 if quick else 10_000
    large = 60_000 if quick else 563_000
    epochs = 5 if quick else 50
    return {
        "rescore ours": partial(time_rescore, variant=CURRENT),
        "rescore release": partial(time_rescore, variant=RELEASE),
        "cox ours": partial(time_cox, row_count=10 * small),
        "cox lifelines": partial(time_lifelines_cox, row_count=10 * small),
        "gaussian ours": partial(time_gaussian_fndcg, row_count=5 * small),
        "gaussian faiss": partial(time_gaussian_faiss, row_count=5 * small),
        "concordance ours": partial(time_concordance, row_count=large),
        "concordance lifelines": partial(time_lifelines_concordance, row_count=large),
        "fndcg-small ours": partial(time_small_fndcg, row_count=small),
        "fndcg-small dense": partial(time_dense_fndcg, row_count=small),
        "training ours": partial(time_training, epochs=epochs),
        "training pycox": partial(time_pycox_training, epochs=epochs),
        "fndcg-large ours": partial(time_large_fndcg, row_count=large),
        "fndcg-large faiss": partial(time_large_faiss, row_count=large),
    }


def _measure_on_input[T](function: Callable[[Input], T], data: Input) -> tuple[T, Cost]:
    function(make_warm_up_input())
    return measure_call(partial(function, data))


def time_rescore(log: ResultLog, variant: str) -> None:
    with create_checkout(variant) as checkout:
        # Both variants run the working tree's benchmark code.
        shutil.copytree(ROOT / "benchmarks", checkout.path / "benchmarks", dirs_exist_ok=True)
        command = [sys.executable, "-m", rescore.__name__]
        output = subprocess.check_output(command, cwd=checkout.path, env=checkout.environment)
    answer, cost = json.loads(output)
    method = f"The mean over {rescore.SCORE_COUNT} new scores on one Pool; {MIXED_DESCRIPTION}."
    log.add("rescore", variant, rescore.ROW_COUNT, Cost(**cost), method, answer)


def time_cox(log: ResultLog, row_count: int) -> None:
    from fairrepro import models

    def fit_coefficients(X: pd.DataFrame, y: Outcomes) -> pd.Series:
        return models.CoxPH().fit(X, y).summary()["coef"]

    _record_cox(log, CURRENT, row_count, fit_coefficients)


def time_lifelines_cox(log: ResultLog, row_count: int) -> None:
    from lifelines import CoxPHFitter

    def fit_coefficients(X: pd.DataFrame, y: Outcomes) -> pd.Series:
        table = X.assign(time=y["time"], event=y["event"])
        return CoxPHFitter().fit(table, "time", "event").summary["coef"]

    _record_cox(log, "lifelines", row_count, fit_coefficients)


def _record_cox(
    log: ResultLog,
    variant: str,
    row_count: int,
    fit_coefficients: Callable[[pd.DataFrame, Outcomes], pd.Series],
) -> None:
    warm_up = make_warm_up_input()
    fit_coefficients(pd.DataFrame(warm_up.X), warm_up.y)
    data = make_input("mixed", row_count)
    coefficients, cost = measure_call(partial(fit_coefficients, pd.DataFrame(data.X), data.y))
    method = f"The fit and its intervals; times are whole days; {MIXED_DESCRIPTION}."
    log.add("cox", variant, row_count, cost, method, coefficients.abs().mean())


def time_concordance(log: ResultLog, row_count: int) -> None:
    def compute_concordance(data: Input) -> float:
        event, time = check_outcomes(data.y)
        score = check_vector(data.score, "score")
        ranks = rank_outcomes(event, time)
        concordant, comparable = count_pairs(ranks, event, score, score.argsort())
        np.divide(concordant, np.maximum(comparable, 1))  # each person's, which is timed too
        return concordant.sum() / comparable.sum()

    answer, cost = _measure_on_input(compute_concordance, make_input("mixed", row_count))
    method = "The C-index and each person's concordance; times are whole days."
    log.add("concordance", CURRENT, row_count, cost, method, answer)


def time_lifelines_concordance(log: ResultLog, row_count: int) -> None:
    from lifelines.utils import concordance_index

    def compute_concordance(data: Input) -> float:
        return concordance_index(data.y["time"], -data.score, data.y["event"])

    answer, cost = _measure_on_input(compute_concordance, make_input("mixed", row_count))
    log.add("concordance", "lifelines", row_count, cost, "The C-index alone.", answer)


def time_small_fndcg(log: ResultLog, row_count: int) -> None:
    def compute_fndcg(data: Input) -> float:
        return metrics.fndcg(metrics.Pool(data.X), data.y, data.score)

    answer, cost = _measure_on_input(compute_fndcg, make_input("mixed", row_count))
    method = f"A new pool each time, so nothing is reused; {MIXED_DESCRIPTION}."
    log.add("fndcg-small", CURRENT, row_count, cost, method, answer)


def time_dense_fndcg(log: ResultLog, row_count: int) -> None:
    def compute_fndcg(data: Input) -> float:
        return compute_dense_fndcg(data.X, data.y, data.score)

    answer, cost = _measure_on_input(compute_fndcg, make_input("mixed", row_count))
    method = "Matrix products, in-place updates and partial sorts, with no handling of ties."
    log.add("fndcg-small", "dense NumPy", row_count, cost, method, answer)


def time_large_fndcg(log: ResultLog, row_count: int) -> None:
    _record_fndcg(log, "fndcg-large", make_input("mixed", row_count), MIXED_DESCRIPTION)


def time_large_faiss(log: ResultLog, row_count: int) -> None:
    _record_faiss(log, "fndcg-large", make_input("mixed", row_count).X)


def time_gaussian_fndcg(log: ResultLog, row_count: int) -> None:
    for case, width in GAUSSIAN_WIDTHS.items():
        description = f"{width} independent Gaussian columns"
        _record_fndcg(log, case, make_input(case, row_count), description)


def time_gaussian_faiss(log: ResultLog, row_count: int) -> None:
    for case in GAUSSIAN_WIDTHS:
        _record_faiss(log, case, make_input(case, row_count).X)


def _record_fndcg(log: ResultLog, case: str, data: Input, description: str) -> None:
    def build_and_score_pool(data: Input) -> metrics.Pool:
        pool = metrics.Pool(data.X)
        metrics.fndcg(pool, data.y, data.score)
        return pool

    pool, cost = _measure_on_input(build_and_score_pool, data)
    neighbours = np.array([pool.neighbours(row, 10) for row in range(CHECKED_ROW_COUNT)])
    method = f"The whole of FNDCG@10, with nothing reused; {description}."
    log.add(case, CURRENT, len(data.X), cost, method, _compute_mean_distance(data.X, neighbours))


def _record_faiss(log: ResultLog, case: str, X: Floats) -> None:
    import faiss

    def find_neighbours(rows: np.ndarray) -> Ints:
        index = faiss.IndexFlatL2(rows.shape[1])
        index.add(rows)
        _, neighbours = index.search(rows, 11)
        return neighbours[:, 1:]  # the nearest is the query itself

    find_neighbours(make_warm_up_input().X.astype(np.float32))
    rows = _standardise_columns(X).astype(np.float32)
    neighbours, cost = measure_call(partial(find_neighbours, rows))
    method = "The exact 10 nearest neighbours alone, by IndexFlatL2 in single precision."
    answer = _compute_mean_distance(X, neighbours[:CHECKED_ROW_COUNT])
    log.add(case, "faiss", len(X), cost, method, answer)


def _standardise_columns(X: Floats) -> Floats:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def _compute_mean_distance(X: Floats, neighbours: Ints) -> float:
    """Return the mean distance from the first rows of ``X`` to their ``neighbours``."""
    rows = _standardise_columns(X)
    return float(np.linalg.norm(rows[neighbours] - rows[: len(neighbours), None], axis=2).mean())


def _load_support_fold() -> tuple[Floats, Outcomes, Floats, Outcomes]:
    """Return SUPPORT, encoded, as ``(X_train, y_train, X_test, y_test)``."""
    cohort = load("support")
    X = Encoder(cohort.X).transform(cohort.X)
    is_test = np.arange(len(cohort)) % 5 == 0
    return X[~is_test], cohort.y[~is_test], X[is_test], cohort.y[is_test]


def time_training(log: ResultLog, epochs: int) -> None:
    from fairrepro import models

    def fit_default(X: Floats, y: Outcomes) -> object:
        return models.FairIndvCox(epochs=epochs).fit(X, y)

    def fit_sweep(X: Floats, y: Outcomes) -> object:
        grid = [models.FairIndvCox(gamma=gamma, k=k, epochs=epochs) for gamma, k in SWEEP_GRID]
        return models.fit_many(grid, X, y)

    X, y, X_test, y_test = _load_support_fold()
    # pycox has no fairness term, so the answer is from the same trainer without one.
    c_index = models.CoxPH(solver="adam", epochs=epochs).fit(X, y).score(X_test, y_test)
    warm_up = make_warm_up_input()
    ks = ", ".join(map(str, SWEEP_KS))
    for case, fit, description in [
        ("fit", fit_default, "FairIndvCox at its defaults"),
        ("sweep", fit_sweep, f"fit_many on 16 FairIndvCox models: four gammas, with k of {ks}"),
    ]:
        fit(warm_up.X, warm_up.y)
        _, cost = measure_call(partial(fit, X, y), max_runs=3)
        method = f"{description}; {epochs} epochs on a training fold."
        log.add(case, CURRENT, len(y), cost, method, c_index)


def time_pycox_training(log: ResultLog, epochs: int) -> None:
    import torch
    import torchtuples
    from pycox.models import CoxPH

    def fit_model(X: Floats, y: Outcomes) -> Any:
        torch.manual_seed(0)
        model = CoxPH(torch.nn.Linear(X.shape[1], 1, bias=False), torchtuples.optim.Adam(0.01))
        target = (y["time"].astype(np.float32), y["event"].astype(np.float32))
        model.fit(X.astype(np.float32), target, batch_size=128, epochs=epochs, verbose=False)
        return model

    X, y, X_test, y_test = _load_support_fold()
    warm_up = make_warm_up_input()
    costs = {}
    for thread_count in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(thread_count)
        fit_model(warm_up.X, warm_up.y)
        model, costs[thread_count] = measure_call(partial(fit_model, X, y), max_runs=3)
    thread_count = min(costs, key=lambda count: costs[count].seconds)
    torch.set_num_threads(thread_count)
    c_index = metrics.concordance_index(y_test, model.predict(X_test.astype(np.float32))[:, 0])
    settings = (
        f"with no fairness term, at the same optimiser, batch size and epochs, on {thread_count} "
        "thread(s), which was its faster setting."
    )
    log.add("fit", "pycox", len(y), costs[thread_count], f"A linear Cox fit {settings}", c_index)
    _, cost = measure_call(lambda: [fit_model(X, y) for _ in SWEEP_GRID], max_runs=1)
    log.add("sweep", "pycox", len(y), cost, f"16 linear Cox fits in turn, {settings}", c_index)
