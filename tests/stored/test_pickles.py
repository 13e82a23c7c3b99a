"""Pickles from earlier releases open with ``pickle.load``, and predict what they did.

Commit 1f38174 wrote ``pickles_1.xz``: a cohort of 150 of ROSSI's people with times in quarters, so
that many are tied, with a fit of every model, an audit, and that commit's predictions from each.
Commit e3259c5 wrote ``cohort_0.1.0.xz``: ``load("rossi").sample(40)``.
"""

import lzma
import pickle
import warnings
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import fairrepro
from fairrepro import models


def load_fixture(name):
    with (
        lzma.open(Path(__file__).with_name(name)) as file,
        warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning),  # the forest
    ):
        return pickle.load(file)


@pytest.fixture(scope="module")
def stored():
    return load_fixture("pickles_1.xz")


def test_cohort(stored):
    assert stored["cohort"].blind().checksum() == stored["blind_checksum"]


def test_cohort_without_later_fields():
    cohort = load_fixture("cohort_0.1.0.xz")
    expected = fairrepro.load("rossi").sample(40)
    assert cohort.blind().take([3, 1]).checksum() == expected.blind().take([3, 1]).checksum()
    assert cohort.columns == cohort.roles == {}
    assert not cohort.public


def test_every_model_class(stored):
    classes = {name for name in models.__all__ if hasattr(getattr(models, name), "fit")}
    assert {type(model).__name__ for model, _, _ in stored["models"]} == classes
    X = stored["cohort"].X
    for model, log_hazard, survival in stored["models"]:
        tolerance = 1e-6 if isinstance(model, models.TorchCox) else 1e-9  # single precision
        assert_allclose(model.predict(X), log_hazard, atol=tolerance)
        assert_allclose(model.survival_curves(X)([1, 2, 3]), survival, atol=tolerance)


def test_cox_summary(stored):
    assert_frame_equal(stored["models"][0][0].summary(), stored["summary"])


def test_cox_refit_keeps_breslow_ties(stored):
    cohort = stored["cohort"]
    model, log_hazard, _ = stored["models"][0]
    assert_allclose(clone(model).fit(cohort.X, cohort.y).predict(cohort.X), log_hazard, atol=1e-9)
    assert pickle.loads(pickle.dumps(models.CoxPH())).ties == "efron"


@pytest.mark.parametrize("key", ["audit", "audit_with_models"])
def test_audit_models(stored, key):
    """An audit fits its models on first use, which may be before or after it was pickled."""
    for name, risk in stored["audit_risks"].items():
        model = stored[key].models[name]
        assert_allclose(model.predict_risk(stored["cohort"].X), risk, atol=1e-4)


def test_audit_report(stored, tmp_path):
    audit = stored["audit"]
    assert str(audit) == stored["audit_text"]
    assert "<table" in audit.save(tmp_path).read_text(encoding="utf-8")
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(audit.tables)
