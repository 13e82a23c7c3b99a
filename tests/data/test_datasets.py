import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from fairrepro import book, paper
from fairrepro.data.datasets import load, resolve_dataset
from fairrepro.data.encoding import MISSING, Encoder, impute


@pytest.mark.parametrize(
    ("name", "row_count", "censored_count", "feature_count", "groups", "c_index"),
    [
        ("rossi", 432, 318, 7, ["race"], 0.640),
        ("support", 8_873, 2_837, 14, ["race", "sex"], 0.599),
        ("support-clinical", 8_873, 2_837, 25, ["race", "sex"], 0.730),
    ],
)
def test_packaged_datasets(name, row_count, censored_count, feature_count, groups, c_index):
    cohort = load(name)
    assert cohort.name == name
    assert cohort.X.shape == (row_count, feature_count)
    assert (~cohort.y["event"]).sum() == censored_count
    assert list(cohort.groups) == groups
    assert cohort.blind().X.shape[1] == feature_count - len(groups)
    imputed = impute(cohort.X, cohort.X)
    X = Encoder(imputed).transform(imputed)
    model = CoxPHSurvivalAnalysis(alpha=0.01).fit(X, cohort.y)
    assert model.score(X, cohort.y) == pytest.approx(c_index, abs=0.004)


def test_support_clinical_rows():
    support = load("support")
    clinical = load("support-clinical")
    np.testing.assert_array_equal(support.rows, clinical.rows)
    assert support.rows[-1] == 9_105
    assert not support.X.isna().any(axis=None)
    assert (support.groups["race"] == MISSING).sum() == 41


def test_seeded_sample():
    sample = load("rossi", size=50, seed=1)
    assert len(sample) == 50
    assert load("rossi", size=50, seed=1).checksum() == sample.checksum()
    assert load("rossi", size=50, seed=2).checksum() != sample.checksum()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: load("rosi"), "Unknown dataset 'rosi'; choose from rossi"),
        (lambda: load("rossi", size=0), "size must be"),
        (lambda: load("kkbox-simulated", size=2.5), "size must be"),
        (lambda: load("kkbox-simulated", size=10**9), "past the limit"),
        (lambda: load("rossi", seed=-1), "seed must be"),
        (lambda: resolve_dataset("kbox"), "Unknown dataset 'kbox'"),
        (lambda: paper.cohorts("rossi", kkbox_rows=0), "kkbox_rows must be"),
    ],
)
def test_invalid_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_resolve_available_dataset():
    cohort, notice = resolve_dataset("rossi", kkbox_rows=100)
    assert len(cohort) == 432
    assert notice == ""


@pytest.mark.parametrize("name", ["rossi", "support"])
def test_checksum_matches_reference(name):
    assert load(name).checksum() == book.kept("data").set_index("dataset").loc[name, "checksum"]
