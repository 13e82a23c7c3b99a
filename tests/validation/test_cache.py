"""What is cached on disk, and that none of it is ever stale."""

import os
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from package_copy import copy_package, run_python
from pandas.testing import assert_frame_equal
from torch import nn

import fairrepro
from fairrepro import metrics, models
from fairrepro.data.encoding import hash_frame
from fairrepro.utils.source_digest import get_source_digest
from fairrepro.validation import cache, fitting, scoring

ROSSI = fairrepro.load("rossi")
FAIR = {"fair": models.FairIndvCox(epochs=2)}


def run_validation(cohort=ROSSI, estimators=FAIR, **options):
    return fairrepro.cross_validate(cohort, estimators, folds=2, **options)


def store_entry(key, n_jobs=1):
    task = cache.Task(list, [np.random.default_rng(0).bytes(1000)], [key])
    cache.run_tasks([task], label="", progress=False, n_jobs=n_jobs)


def list_entries(directory):
    return set(directory.rglob("output.pkl"))


def test_frame_hash_includes_types():
    columns = [
        *[pd.Series(v, dtype=object) for v in ([1, 2], ["1", "2"], [1, "2"], ["1", 2], [1.0, 2])],
        *[pd.Series(v, dtype="category") for v in ([0, 1], [False, True], [0, "1"], ["0", "1"])],
        pd.Series([-1, 0], dtype="int8"),
        pd.Series([255, 0], dtype="int16"),
        pd.Series([255, 1]),
    ]
    assert len({hash_frame(column.to_frame()) for column in columns}) == len(columns)
    units = np.arange(len(ROSSI))  # their order decides the folds
    assert replace(ROSSI, units=units).checksum() != replace(ROSSI, units=-units).checksum()


def test_last_pool_keyed_by_type():
    numbers = ROSSI.X[["age", "prio"]].astype(object)
    score = np.arange(len(ROSSI), dtype=float)
    for X in numbers, numbers.astype(str).astype("category"):
        assert metrics.fndcg(X, ROSSI.y, score) == metrics.fndcg(metrics.Pool(X), ROSSI.y, score)
    metrics.fndcg(numbers, ROSSI.y, score)
    with pytest.raises(ValueError, match="numbers as text"):
        metrics.fndcg(numbers.astype(str).astype(object), ROSSI.y, score)


def test_reference_checksums():
    assert ROSSI.checksum() == "1e66835ca6882135"
    assert fairrepro.load("support").checksum() == "6a5834faafe34d98"


def test_user_data_not_cached(result_cache):
    edited = fairrepro.load("rossi")
    edited.X["age"] += 1
    custom = replace(ROSSI, X=ROSSI.X + 1)
    for cohort in (
        edited,
        custom,
        custom.sample(200),
        fairrepro.Cohort(ROSSI.X, ROSSI.y, name="rossi"),
    ):
        run_validation(cohort)
    fairrepro.search_fairest(custom, gammas=[1], ks=[4], estimator=FAIR["fair"])
    assert not result_cache.exists()
    run_validation(custom, cache=True)
    assert len(list_entries(result_cache)) == 4  # a fit and a score for each fold
    run_validation(ROSSI.blind().sample(300).take(np.arange(200)))
    assert len(list_entries(result_cache)) == 8


def test_added_model_fitted_alone(monkeypatch):
    estimators = FAIR | {str(g): models.FairIndvCox(epochs=2, gamma=g) for g in (2, 3)}
    expected = run_validation(estimators=estimators, cache=False)
    run_validation(estimators={"another name": estimators["2"]})
    fitted = []
    scored = []
    gap = metrics.neighbour_gap

    def fit_many(stack, X, y):
        fitted.append([model.gamma for model in stack])
        return models.fit_many(stack, X, y)

    monkeypatch.setattr(fitting, "fit_many", fit_many)
    monkeypatch.setattr(scoring.metrics, "neighbour_gap", lambda *a: scored.append(1) or gap(*a))
    assert_frame_equal(run_validation(estimators=estimators), expected, check_exact=True)
    assert fitted == [[1, 3], [1, 3]]
    assert len(scored) == 4


def test_user_functions_not_cached(result_cache):
    state = {}

    def select_column(X):
        return X[[state["column"]]]

    def build_network(p):
        return nn.Sequential(nn.Linear(p, state["width"]), nn.Linear(state["width"], 1))

    similarity = metrics.Similarity(embed=select_column)
    results = []
    custom = {
        "fair": models.FairIndvCox(epochs=2, similarity=similarity),
        "torch": models.TorchCox(epochs=2, network=build_network),
    }
    scoring = {"width": lambda *_: state["width"]}
    for state["column"], state["width"] in ("age", 2), ("prio", 3):
        results.append(run_validation(estimators=custom, similarity=similarity, scoring=scoring))
    assert not result_cache.exists()
    for column in "c_index", "chance", "width":
        assert (results[0][column] != results[1][column]).all()
    run_validation(scoring={"own": lambda *_: 1})
    assert list(run_validation(scoring={"own": lambda *_: 2})["own"]) == [2, 2]


def test_similarity_keyed_by_value(monkeypatch):
    def make_estimators(metric):
        return {"fair": models.FairIndvCox(epochs=2, similarity=metrics.Similarity(metric=metric))}

    first = run_validation(estimators=make_estimators("cosine"))
    assert not run_validation(estimators=make_estimators("gower")).equals(first)
    monkeypatch.setattr(fitting, "fit_many", None)
    assert_frame_equal(run_validation(estimators=make_estimators("cosine")), first)


@pytest.mark.parametrize("hidden", [(), (32,)])
def test_fit_independent_of_stack(hidden):
    pair = {str(k): models.FairIndvCox(epochs=2, k=k, hidden=hidden) for k in (10, 30)}
    together = fitting.held_out(ROSSI, pair, folds=2, cache=False)[0].predictions
    for name, model in pair.items():
        alone = fitting.held_out(ROSSI, {name: model}, folds=2, cache=False)[0].predictions
        assert np.array_equal(alone[name].log_hazard, together[name].log_hazard)


def test_unpicklable_weights():
    model = models.FairIndvCox(epochs=2, feature_weights=defaultdict(lambda: 1, age=2))
    expected = run_validation(estimators={"fair": model}, cache=False)
    assert_frame_equal(run_validation(estimators={"fair": model}), expected)


def test_corrupt_entries(result_cache):
    expected = run_validation()
    for path in list_entries(result_cache):
        path.write_bytes(b"")
    assert_frame_equal(run_validation(), expected, check_exact=True)
    rng = np.random.default_rng(0)
    for _ in range(5):
        for path in sorted(list_entries(result_cache)):
            data = bytearray(path.read_bytes())
            data[rng.integers(len(data))] ^= 1
            path.write_bytes(data)
        assert_frame_equal(run_validation(), expected, check_exact=True)


def test_unwritable_directory(tmp_path, monkeypatch, capsys):
    expected = run_validation()
    (tmp_path / "file").touch()
    monkeypatch.setenv("FAIRREPRO_CACHE", str(tmp_path / "file" / "cache"))
    assert_frame_equal(run_validation(), expected, check_exact=True)
    assert capsys.readouterr().err == ""  # nor is there a progress bar, without a terminal


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_private_permissions(result_cache):
    """They hold for a directory that was restored, or deleted under a running process."""
    (result_cache / "fairrepro-joblib").mkdir(0o755, parents=True)
    for _ in range(2):
        store_entry("key")
        (directory,) = result_cache.iterdir()
        assert directory.stat().st_mode & 0o777 == 0o700
        assert len(list_entries(directory)) == 1
        shutil.rmtree(result_cache)


def test_least_recently_used_eviction(result_cache, monkeypatch):
    user_file = result_cache / ("a" * 32) / "output.pkl"
    user_file.parent.mkdir(parents=True)
    user_file.write_bytes(bytes(5000))
    entries = [user_file]
    for key, access_time in ("recent", 2), ("old", 1):
        store_entry(key)
        (entry,) = list_entries(result_cache).difference(entries)
        os.utime(entry, (access_time, access_time))
        entries.append(entry)
    monkeypatch.setattr(cache, "MAX_BYTES", 2000)
    cache._trim_cache.cache_clear()  # as in a new process
    store_entry("new")
    assert [entry.exists() for entry in entries] == [True, True, False]


EDIT_SCRIPT = """
from pathlib import Path
from fairrepro.validation.cache import Task, run_tasks

def read_value(items):
    from fairrepro.metrics.example import VALUE
    return [VALUE]

module = Path("fairrepro/metrics/example.py")
if {is_edited}:
    module.write_text("VALUE = 10")
print(*run_tasks([Task(read_value, [None], ["key"])], label="", progress=False, n_jobs=1)[0])
module.write_text("VALUE = 1")
"""


def test_source_edited_after_import(tmp_path):
    package = copy_package(tmp_path)
    (package / "metrics" / "example.py").write_text("VALUE = 1")
    assert run_python(package, EDIT_SCRIPT.format(is_edited=True)) == ["10"]
    assert run_python(package, EDIT_SCRIPT.format(is_edited=False)) == ["1"]
    (package / "metrics" / "example.py").write_text("VALUE = 200")
    assert run_python(package, EDIT_SCRIPT.format(is_edited=False)) == ["200"]


def test_worker_with_other_code(result_cache, monkeypatch):
    monkeypatch.setattr(cache, "_LIBRARY_VERSIONS", "the parent's")
    store_entry("key", n_jobs=2)
    assert not list_entries(result_cache)


def test_digest_independent_of_location(tmp_path):
    script = (
        "from fairrepro.utils import source_digest as s; print(s.get_source_digest(), s.__file__)"
    )
    digest, path = run_python(copy_package(tmp_path), script)
    assert digest == get_source_digest()
    assert tmp_path.name in path
