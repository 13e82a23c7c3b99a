"""Rows record what they were scored with; comparisons and labels follow that record."""

from dataclasses import replace
from io import StringIO

import pandas as pd
import pytest

import fairrepro
from fairrepro import metrics, models, paper, plots, tables, validation

ROSSI = fairrepro.load("rossi")


def run_cross_validation(name="CoxPH", cohort=ROSSI, **options):
    rows = fairrepro.cross_validate(cohort, {name: models.CoxPH()}, **options)
    return rows.assign(dataset="rossi")


def compute_difference(first_options, second_options, metric):
    first_rows = run_cross_validation("first", **first_options)
    second_rows = run_cross_validation("second", **second_options)
    rows = pd.concat([first_rows, second_rows])
    stored = pd.read_csv(StringIO(rows.to_csv(index=False)))
    return fairrepro.paired_difference(stored, "first", "second", metric)


def embed_column(name):
    return {"similarity": metrics.Similarity(embed=lambda X: X[[name]])}


@pytest.mark.parametrize(
    ("first_options", "second_options", "message"),
    [
        ({}, {"k": 30}, r"different k, \[10, 30\]"),
        ({}, {"similarity": metrics.Similarity(gain="inverse")}, "different similarity"),
        (embed_column("age"), embed_column("prio"), "different similarity"),
    ],
)
def test_scoring_mismatch_rejected(first_options, second_options, message):
    """Only the metrics that depend on k or the similarity are affected."""
    for metric in "fndcg", "chance", "neighbour_gap":
        with pytest.raises(ValueError, match=message):
            compute_difference(first_options, second_options, metric)
    assert compute_difference(first_options, second_options, "c_index") == (0, 0, 0)


def test_feature_or_concordance_mismatch_rejected():
    with pytest.raises(ValueError, match="different similarity, features"):
        compute_difference({}, {"cohort": ROSSI.blind()}, "fndcg")
    folds = validation.held_out(ROSSI, {"plain": models.CoxPH()})
    rows = pd.concat([run_cross_validation(), validation.score_folds(folds, concordance=False)])
    with pytest.raises(ValueError, match="concordance setting"):
        fairrepro.paired_difference(rows, "plain", "CoxPH", "fndcg")


@pytest.mark.parametrize(
    "options", [{"seed": 1}, {"folds": 3}, {"repeats": 2}, {"cohort": ROSSI.sample(400)}]
)
def test_split_mismatch_rejected(options):
    with pytest.raises(ValueError, match="different splits"):
        compute_difference({}, options, "c_index")


def test_equivalent_scoring_accepted():
    reordered = replace(ROSSI, X=ROSSI.X.iloc[:, ::-1])
    options = {"cohort": reordered, "similarity": metrics.Similarity(weights={"age": 1})}
    assert compute_difference({}, options, "chance") == pytest.approx((0, 0, 0))


def test_difference_ignores_other_models():
    pair = pd.concat([run_cross_validation(), run_cross_validation("blind", ROSSI.blind())])
    rows = pd.concat([pair, run_cross_validation("other", folds=8, k=5)])
    arguments = "blind", "CoxPH", "c_index"
    expected = fairrepro.paired_difference(pair, *arguments)
    assert fairrepro.paired_difference(rows, *arguments) == expected
    assert rows.drop(columns="dataset").groupby("model").mean()["scoring_k"]["other"] == 5


@pytest.mark.parametrize("k", [5, 30])
def test_labels_use_recorded_k(k):
    rows = run_cross_validation(k=k).assign(weight=1)
    heading = f"FNDCG@{k}"
    assert list(paper.table2(rows).frame)[:2] == [("FNDCG@10", "Paper"), (heading, "Ours")]
    assert list(tables.scores(rows, ["fndcg"])) == [heading]
    assert list(tables.differences(rows, {"none": ("CoxPH", "CoxPH")}, ["fndcg"])) == [heading]
    assert plots.fairness_against_accuracy(rows).axes[0].get_ylabel() == f"{heading} (%)"
    assert plots.sweep(rows, "weight", "", ["fndcg"]).axes[0].get_title() == f"{heading} (%)"
    with pytest.raises(ValueError, match=f"k is 10, but the rows were scored at k={k}"):
        paper.table2(rows, 10)
    assert ("FNDCG@7", "Ours") in paper.table2(rows.drop(columns="scoring_k"), 7).frame


@pytest.mark.parametrize(
    "options", [{"k": 5}, {"cohort": ROSSI.blind()}, {"seed": 1, **embed_column("age")}]
)
def test_mixed_scoring_table_and_plot(options):
    """Both reject rows that were scored differently."""
    rows = pd.concat([run_cross_validation(), run_cross_validation("other", **options)])
    for render in paper.table2, plots.fairness_against_accuracy:
        with pytest.raises(ValueError, match="were scored"):
            render(rows)


def test_no_verdict_across_k():
    findings = paper.judge("results", run_cross_validation(k=5))
    assert paper.verdict(findings, "levels") == "not testable"
    assert "scored at k = 5" in findings["evidence"][0]
    assert paper.verdict(paper.judge("results", run_cross_validation()), "levels") != "not testable"


def test_table2_custom_subject():
    baselines = [run_cross_validation(name, ROSSI) for name in paper.BASELINES]
    subject_rows = run_cross_validation("Mine").eval("fndcg = 1.5 * fndcg")
    table = paper.table2(pd.concat([*baselines, subject_rows]), subject="Mine")
    assert list(table.frame.loc[("ROSSI", "Gain"), "FNDCG@10"]) == ["", "+50.0%"]
    assert "The gain is Mine's" in table.caption
