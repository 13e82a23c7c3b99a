import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import fairrepro
from benchmarks import ROOT, scaling, seeds, surrogates
from benchmarks.cases import find_mismatches
from benchmarks.dense import compute_dense_fndcg
from benchmarks.inputs import make_input
from benchmarks.measure import Cost, measure_call, measure_command
from benchmarks.record import ResultLog
from fairrepro import metrics, models

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


def make_cost(seconds=1):
    return Cost(seconds, runs=1, peak_mb=5, added_mb=2)


@pytest.mark.parametrize("seed", range(3))
def test_dense_fndcg_matches_fndcg(seed):
    data = make_input("mixed", 300, seed)
    expected = metrics.fndcg(data.X, data.y, data.score)
    assert compute_dense_fndcg(data.X, data.y, data.score) == pytest.approx(expected, abs=1e-9)


def test_scaling_covers_public_metrics():
    cases = set()
    for case, function, _ in scaling.generate_metric_steps(make_input("mixed", 200)):
        function()
        cases.add(case)
    assert cases == set(metrics.__all__) - {"Estimate", "Similarity"}


def test_compare_seeds():
    """Averaging the weights lowers the turnover of Adam's fit."""
    estimators = {"adam": models.CoxPH(solver="adam", epochs=20, batch_size=32)}
    turnover = seeds.compare_seeds(fairrepro.load("rossi"), estimators).loc["adam"]
    assert turnover["ROSSI, averaged"] < turnover["ROSSI, last step"]


def test_compare_surrogates():
    table = surrogates.compare_surrogates(fairrepro.load("rossi"), epochs=2)
    assert list(table.loc["ROSSI"].index) == ["Softmax (ours)", "ApproxNDCG", "LambdaRank"]
    assert table.notna().all(axis=None)
    assert not table.duplicated().any()


@requires_linux
def test_measure_call_resets_peak():
    _, large_cost = measure_call(lambda: np.ones(25_000_000).sum(), max_runs=1)
    _, small_cost = measure_call(lambda: time.sleep(0.01), max_runs=3)
    assert large_cost.added_mb == pytest.approx(200, abs=20)
    assert small_cost.added_mb < 20
    assert small_cost.runs == 3
    assert small_cost.seconds >= 0.01


@requires_linux
def test_measure_command_includes_children():
    child = "import time; buffer = b'x' * 200_000_000; time.sleep(0.5)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    cost = measure_command([sys.executable, "-c", parent])
    assert cost.peak_mb > 200
    assert cost.seconds > 0.5


@requires_linux
def test_log_replaces_matching_row(tmp_path):
    log = ResultLog(tmp_path / "peers.csv")
    log.add("fit", "fairrepro", 10, make_cost(1), "First, with a comma.", 0.5)
    log.add("fit", "pycox", 10, make_cost(2), "Second.")
    log.add("fit", "fairrepro", 10, make_cost(3), "Third.")
    rows = pd.read_csv(log.path)
    assert rows[["variant", "seconds"]].to_numpy().tolist() == [["fairrepro", 3], ["pycox", 2]]
    assert rows["answer"].isna().all()
    assert rows["versions"].str.contains(np.__version__).all()


@requires_linux
def test_find_mismatches(tmp_path):
    """Each case has its own tolerance, and only equal row counts are compared."""
    log = ResultLog(tmp_path / "peers.csv")
    peer_results = [("fit", 10, 0.61), ("concordance", 10, 0.61), ("sweep", 99, 0.9)]
    for case, row_count, answer in peer_results:
        log.add(case, "fairrepro", 10, make_cost(), "Method.", 0.6)
        log.add(case, "peer", row_count, make_cost(), "Method.", answer)
    assert find_mismatches(pd.read_csv(log.path)) == ["concordance"]


@requires_linux
def test_command_records_answers(tmp_path):
    options = ["peers", "--quick", "--only", "fndcg-small", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "benchmarks", *options], cwd=ROOT, check=True)
    answer, peer_answer = pd.read_csv(tmp_path / "peers.csv")["answer"]
    assert answer == pytest.approx(peer_answer, abs=1e-9)
