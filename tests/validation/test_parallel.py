"""Worker processes give the same results under each joblib backend, and are not restarted."""

import os
import subprocess
import sys

import joblib
import pytest
from pandas.testing import assert_frame_equal

import fairrepro
from fairrepro import models, paper, validation

ROSSI = fairrepro.load("rossi")
SETTINGS = {"cox": models.CoxPH(), "fair": models.FairIndvCox(epochs=5)}

LATE_TORCH_IMPORT_SCRIPT = """
import warnings
import fairrepro
from fairrepro import models
from sklearn.pipeline import make_pipeline

warnings.simplefilter("always")
options = {"cache": False, "n_jobs": 2, "repeats": 4}
nested = make_pipeline(models.FairIndvCox(epochs=30))
for model in models.CoxPH(), nested, models.TorchCox(epochs=9):
    fairrepro.cross_validate(fairrepro.load("rossi"), {"a": models.CoxPH(), "b": model}, **options)
"""


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_backend_equivalence(monkeypatch, backend):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")

    def run_nested_validation(n_jobs):
        choices = {"Matched": paper.CHOICES["Matched"]}
        options = {"folds": 2, "inner_folds": 2, "cache": False, "n_jobs": n_jobs}
        return validation.nested_validate(ROSSI, SETTINGS, choices, **options)

    with joblib.parallel_config(backend=backend):
        parallel = run_nested_validation(n_jobs=2)
    assert_frame_equal(parallel, run_nested_validation(n_jobs=1), check_exact=True)


def test_late_torch_import():
    """No worker is restarted, which joblib would warn about."""
    environment = {name: value for name, value in os.environ.items() if "LOKY" not in name}
    command = [sys.executable, "-c", LATE_TORCH_IMPORT_SCRIPT]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
