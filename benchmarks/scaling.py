"""Time and memory of every public metric and model, as the number of rows grows."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from benchmarks.inputs import Input, make_input, make_warm_up_input
from benchmarks.measure import measure_call
from benchmarks.record import Jobs, ResultLog
from fairrepro import metrics, models

ROW_COUNTS = (1_000, 10_000, 100_000, 1_000_000)
MAX_WIDE_ROWS = 100_000
MODEL_NAMES = tuple(name for name in models.__all__ if hasattr(getattr(models, name), "fit"))
# These divide a fit's time by a constant, so they do not affect its growth with the row count.
FAST_PARAMETERS: dict[str, object] = {"epochs": 1, "n_estimators": 20}

# Each step is (case, function, method). Code between two steps is not timed.
type Steps = Iterator[tuple[str, Callable[[], object], str]]

# The "constant" input has the rows of the "mixed" input before it, and reuses that Pool.
_last_pool: list[metrics.Pool] = []


def build_jobs(*, quick: bool) -> Jobs:
    job = partial(time_steps, row_counts=(1_000, 4_000) if quick else ROW_COUNTS)
    metric_job = partial(job, generate_steps=generate_metric_steps)
    jobs: Jobs = {
        "metrics mixed": partial(metric_job, kinds=["mixed", "constant"]),
        "metrics wide": partial(metric_job, kinds=["wide"]),
        "metrics tied": partial(metric_job, kinds=["tied"]),
    }
    for name in MODEL_NAMES:
        jobs[f"model {name}"] = partial(
            job,
            generate_steps=partial(generate_model_steps, name=name),
            kinds=["mixed", "wide", "tied"],
        )
    return jobs


def time_steps(
    log: ResultLog,
    generate_steps: Callable[[Input], Steps],
    kinds: Sequence[str],
    row_counts: Sequence[int],
) -> None:
    warnings.filterwarnings("ignore", "Some values are estimates")
    for _, function, _ in generate_steps(make_warm_up_input(kinds[0])):
        function()
    for row_count, kind in product(row_counts, kinds):
        if kind == "wide" and row_count > MAX_WIDE_ROWS:
            continue
        for case, function, method in generate_steps(make_input(kind, row_count)):
            result, cost = measure_call(function, max_runs=3, time_budget=0.3)
            if isinstance(result, metrics.Estimate):
                method += " The result is an estimate."
            log.add(case, kind, row_count, cost, method)


def generate_metric_steps(data: Input) -> Steps:
    yield from _generate_individual_steps(data)
    if data.kind != "wide":  # the other metrics do not use the features
        yield from _generate_outcome_steps(data.y, data.score)


def _generate_individual_steps(data: Input) -> Steps:
    def build_pool() -> object:
        _last_pool.clear()
        _last_pool.append(metrics.Pool(data.X))
        return _last_pool[0].lists

    def estimate_fndcg() -> float:
        return metrics.fndcg_estimate(metrics.Pool(data.X), data.y, data.score)

    method = "Given the Pool."
    if data.kind != "constant":
        yield "Pool", build_pool, "Encoding, and everyone's input neighbours."
        yield "fndcg_chance", partial(metrics.fndcg_chance, _last_pool[0]), method
    (pool,) = _last_pool
    for metric in (metrics.fndcg, metrics.fndcg_samples):
        yield metric.__name__, partial(metric, pool, data.y, data.score), method
    for gap_metric in (metrics.neighbour_gap, metrics.neighbour_gap_samples):
        yield gap_metric.__name__, partial(gap_metric, pool, data.score), method
    yield "fndcg_estimate", estimate_fndcg, "5,000 people, with nothing reused."


def _generate_outcome_steps(y: np.ndarray, score: np.ndarray) -> Steps:
    times = metrics.time_grid(y)
    horizon = float(np.median(y["time"]))
    survival = np.exp(-np.outer(np.exp(score), times / times[-1]))
    for name, arguments in {
        "concordance_index": (y, score),
        "individual_concordance": (y, score),
        "time_grid": (y,),
        "kaplan_meier": (y, times),
        "integrated_brier_score": (y, y, survival, times),
        "time_dependent_auc": (y, y, score, times),
        "flag_highest": (score, 0.4),
        "event_probability": (y, horizon),
        "cumulative_incidence": (y, times),
    }.items():
        yield name, partial(getattr(metrics, name), *arguments), "At its defaults."

    risk = 1 - survival[:, -1]
    decision = metrics.flag_highest(score, 0.4)
    groups = np.random.default_rng(0).choice(list("abcdef"), len(y))
    for name, arguments in {
        "group_rates": (y["event"], decision),
        "group_gaps": (y["event"], decision),
        "horizon_rates": (y, decision, horizon),
        "horizon_gaps": (y, decision, horizon),
        "group_concordance": (y, score),
        "concordance_imparity": (y, score),
        "group_calibration": (y, risk, horizon),
    }.items():
        function = partial(getattr(metrics, name), *arguments, sensitive_features=groups)
        yield name, function, "At its defaults, with six groups."


def generate_model_steps(data: Input, name: str) -> Steps:
    model = getattr(models, name)()
    parameters = {key: value for key, value in FAST_PARAMETERS.items() if key in model.get_params()}
    if name == "CoxPH":
        parameters["solver"] = "adam"  # the baseline for the other models' training times
    model.set_params(**parameters)
    settings = ", ".join(f"`{key}={value}`" for key, value in parameters.items())
    method = f"With {settings}." if parameters else "At its defaults."
    yield f"{name}.fit", partial(model.fit, data.X, data.y), method
    yield f"{name}.predict", partial(model.predict, data.X), "Every training row."
