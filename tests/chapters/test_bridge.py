"""The chapter on group and individual fairness together."""

import pandas as pd
import pytest

import fairrepro
from fairrepro import models, paper, validation

PARAMETERS = {"datasets": "rossi,kkbox-simulated", "folds": 2, "epochs": 2, "max_rows": 432}
FLAGGED_SHARE = 0.4


def select_gaps(rows, model):
    """Return one model's gaps by race, indexed by repeat and fold."""
    model_rows = rows[(rows["model"] == model) & (rows["attribute"] == "race")]
    return model_rows.set_index(["repeat", "fold"])[list(validation.GAPS)]


def compute_cox_gaps(cohort):
    """Return CoxPH's gaps by race, computed without the notebook."""
    estimators = {"CoxPH": models.CoxPH(solver="adam", epochs=2, random_state=0)}
    held_out = validation.held_out(cohort, estimators, folds=2)
    return select_gaps(validation.score_groups(cohort, held_out), "CoxPH")


def test_equal_flagged_share(run_chapter):
    rows = run_chapter("bridge", rate=FLAGGED_SHARE, **PARAMETERS)["rows"]
    assert set(rows["model"]) == {*paper.rivals(), "LipschitzCox", "CellCox"}
    assert set(rows["dataset"]) == {"rossi"}
    assert rows["flagged"].to_numpy() == pytest.approx(FLAGGED_SHARE, abs=0.02)


def test_blind_and_aware_gaps(run_chapter):
    variables = run_chapter("bridge", **PARAMETERS)
    awareness_rows = variables["awareness_rows"]
    for model in ("CoxPH", "FairIndvCox"):
        blind_gaps = select_gaps(awareness_rows, f"{model}, blind")
        aware_gaps = select_gaps(awareness_rows, f"{model}, given race")
        pd.testing.assert_frame_equal(blind_gaps, select_gaps(variables["rows"], model))
        assert not aware_gaps.equals(blind_gaps)

    rossi = fairrepro.load("rossi")
    for label, cohort in {"CoxPH, blind": rossi.blind(), "CoxPH, given race": rossi}.items():
        pd.testing.assert_frame_equal(select_gaps(awareness_rows, label), compute_cox_gaps(cohort))
