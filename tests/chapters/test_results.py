"""The chapter that reproduces Table 2."""

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

import fairrepro
from fairrepro import validation


def test_table2_levels_rossi(run_chapter):
    # Setting max_rows to ROSSI's size keeps every row, and draws one split instead of four.
    rows = run_chapter("results", datasets="rossi", max_rows=432)["rows"]
    means = validation.means(rows)

    sksurv_cox = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(alpha=1e-3))
    sksurv_rows = fairrepro.cross_validate(fairrepro.load("rossi"), {"sksurv": sksurv_cox})
    assert means["c_index"]["CoxPH"] == pytest.approx(sksurv_rows["c_index"].mean(), abs=0.01)

    assert means["fndcg"]["FairIndvCox"] >= 1.5 * means["fndcg"]["CoxPH"]
    assert means["c_index"]["FairIndvCox"] > 0.55
