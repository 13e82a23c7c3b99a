import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored

import fairrepro
from fairrepro import models
from fairrepro.validation import fitting
from fairrepro.validation.splits import split_cohort

ROSSI = fairrepro.load("rossi")
ESTIMATORS = {"cox": models.CoxPH(epochs=5), "fair": models.FairIndvCox(epochs=5)}


def run_cross_validation(cohort=ROSSI, estimators=ESTIMATORS, **options):
    return fairrepro.cross_validate(cohort, estimators, progress=False, **options)


def test_seed_determinism():
    expected = run_cross_validation(repeats=2, cache=False)
    assert_frame_equal(expected, run_cross_validation(repeats=2, cache=False), check_exact=True)
    assert len(expected) == 20
    assert not expected.equals(run_cross_validation(repeats=2, seed=1))


def test_split_stratification_and_units():
    """Folds partition the rows, are stratified by event, and keep units together."""
    test_indices = [test for _, test in split_cohort(ROSSI, folds=5, repeats=1, seed=0)]
    assert sorted(np.concatenate(test_indices)) == list(range(len(ROSSI)))
    assert np.ptp([ROSSI.y["event"][test].sum() for test in test_indices]) <= 1
    units = np.arange(len(ROSSI)) // 3
    for train, test in split_cohort(replace(ROSSI, units=units), folds=5, repeats=2, seed=0):
        assert not set(units[train]) & set(units[test])


def test_cache_key(monkeypatch, result_cache):
    """A fit is reused only for the same data, parameters and seed."""
    run_cross_validation(cache=False)
    assert not result_cache.exists()
    expected = run_cross_validation()
    monkeypatch.setattr(fitting, "fit_many", lambda *_: 1 / 0)
    assert_frame_equal(run_cross_validation(), expected, check_exact=True)
    assert not run_cross_validation(k=5).equals(expected)
    for overrides in (
        {"estimators": ESTIMATORS | {"fair": models.FairIndvCox(epochs=5, gamma=2)}},
        {"cohort": replace(ROSSI, X=ROSSI.X.assign(age=ROSSI.X.age[::-1].to_numpy()))},
        {"seed": 1},
    ):
        with pytest.raises(ZeroDivisionError):
            run_cross_validation(**overrides)


def test_custom_scoring():
    def compute_c_index(X, y, log_hazard, groups):
        assert (X["race"] == (groups["race"] == "black")).all()
        return concordance_index_censored(y["event"], y["time"], log_hazard, tied_tol=0)[0]

    rows = run_cross_validation(scoring={"custom": compute_c_index})
    assert list(rows["custom"]) == pytest.approx(list(rows["c_index"]))
    for scoring, message in (
        ({"auc": compute_c_index}, "other names"),
        (compute_c_index, "must map names"),
    ):
        with pytest.raises(ValueError, match=message):
            run_cross_validation(scoring=scoring)


def test_uncacheable_models():
    """Unseeded models and other libraries' estimators have no cache key."""
    assert fitting._hash_model(models.CoxPH(random_state=None)) is None
    assert fitting._hash_model(CoxPHSurvivalAnalysis()) is None


def test_sksurv_estimator_missing_features():
    X = ROSSI.X[["age", "prio"]].mask(np.random.default_rng(0).random((len(ROSSI), 2)) < 0.1)
    rows = run_cross_validation(
        replace(ROSSI, X=X), {"sksurv": CoxPHSurvivalAnalysis(), "cox": models.CoxPH()}
    )
    means = rows.groupby("model")[["c_index", "brier"]].mean()
    assert np.ptp(means.to_numpy(), axis=0).max() < 0.01


SWEEP_SCRIPT = """
import sys, fairrepro
from fairrepro import models
sweep = {str(g): models.FairIndvCox(gamma=g, epochs=20) for g in (0.5, 2)}
fairrepro.cross_validate(fairrepro.load("rossi"), sweep, repeats=4).to_csv(sys.argv[1])
"""


def test_resume_after_kill(tmp_path, result_cache, monkeypatch):
    """The resumed run reuses the cached fits, and its results equal a fresh run's."""
    command = [sys.executable, "-c", SWEEP_SCRIPT]
    with subprocess.Popen([*command, tmp_path / "never.csv"]) as process:
        while len(list(result_cache.rglob("output.pkl"))) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    inodes = {path: path.stat().st_ino for path in result_cache.rglob("output.pkl")}
    assert len(inodes) >= 3
    assert not (tmp_path / "never.csv").exists()
    subprocess.run([*command, tmp_path / "resumed.csv"], check=True)
    assert inodes == {path: path.stat().st_ino for path in inodes}
    monkeypatch.setenv("FAIRREPRO_CACHE", str(tmp_path / "empty"))
    subprocess.run([*command, tmp_path / "whole.csv"], check=True)
    assert (tmp_path / "resumed.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_source_change_invalidates_cache(tmp_path):
    package = shutil.copytree(Path(fairrepro.__file__).parent, tmp_path / "fairrepro")

    def run_sweep():
        subprocess.run([sys.executable, "-c", SWEEP_SCRIPT, "out.csv"], cwd=tmp_path, check=True)
        return pd.read_csv(tmp_path / "out.csv")

    before = run_sweep()
    objective_path = package / "models" / "objective.py"
    objective_path.write_text(objective_path.read_text().replace("-gamma", "gamma"))
    assert run_sweep().fndcg.mean() < before.fndcg.mean() - 0.05


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_dask_backend():
    from distributed import Client

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **options) as client, joblib.parallel_config(backend="dask"):
        clustered = run_cross_validation(cache=False)
        workers = client.run(lambda: ("torch" in sys.modules, os.getpid())).values()
    assert any(has_torch and pid != os.getpid() for has_torch, pid in workers)
    assert_frame_equal(clustered, run_cross_validation(cache=False), check_exact=True)


def test_paired_difference_corrected_interval():
    rows = run_cross_validation(repeats=2)
    differences = (
        rows.query("model == 'fair'").auc.to_numpy() - rows.query("model == 'cox'").auc.to_numpy()
    )
    expected = stats.t.interval(
        0.95, 9, differences.mean(), np.sqrt((1 / 10 + 1 / 4) * differences.var(ddof=1))
    )
    actual = fairrepro.paired_difference(rows, "fair", "cox", "auc")
    assert (actual.low, actual.high) == pytest.approx(expected)
    with pytest.raises(ValueError, match="Unknown baseline 'Cox'"):
        fairrepro.paired_difference(rows, "fair", "Cox", "auc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 86}, "k must be less than the 86 people in a test fold"),
        ({"folds": 1}, "folds must be"),
        ({"estimators": {"cox": "CoxPH"}}, "estimators must map"),
        ({"cohort": ROSSI.X}, "cohort must be"),
    ],
)
def test_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        run_cross_validation(**options)
