"""What the audit says about scores whose truth is known, and the options that analysts use."""

import pickle
import re
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sksurv.datasets import load_flchain
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator

import fairrepro
from fairrepro import metrics, simulate_score
from fairrepro.auditing.alternatives import compute_shuffled_gap
from fairrepro.cli import main
from fairrepro.data import storage

NO_ALTERNATIVES = {"alternatives": False, "progress": False}
FAST_OPTIONS = {"epochs": 2, "folds": 2, "progress": False}
UNEQUAL_BASE_RATES = "different base rates"


def run_audit(cohort, **options):
    return fairrepro.audit(cohort, "probability", **{"horizon": 5} | NO_ALTERNATIVES | options)


def render_section(result, name):
    return "".join(part._repr_html_() for part in result.page[name])


def test_true_score_unequal_errors():
    """Unequal error rates alone are not reported as a fault of the score."""
    result = run_audit(simulate_score(setting=UNEQUAL_BASE_RATES, seed=1))
    findings = result.tables["findings"]
    groups = result.tables["groups"].loc["sex"]
    assert set(findings.check[findings.alarm]) == {"errors"}
    assert result.summary[0].startswith("No fault was found")
    assert "need not be a fault of the score" in repr(result)
    assert "definitions" not in repr(result)
    np.testing.assert_allclose(groups.fpr_if_right, groups.fpr, atol=0.04)


def test_underrated_group_reported():
    cohort = simulate_score(setting=UNEQUAL_BASE_RATES, seed=1)
    women = cohort.groups.sex == "female"
    lowered = 1 - (1 - cohort.score) ** np.exp(-0.5 * women)
    result = run_audit(replace(cohort, score=lowered))
    assert f"under-rates the {women.sum():,} people with sex = female" in " ".join(
        result.summary[:2]
    )
    truth = run_audit(cohort).tables["groups"].loc["sex"]
    np.testing.assert_allclose(
        result.tables["groups"].loc["sex"].fpr_if_right, truth.fpr, atol=0.04
    )


def test_error_gap_attributed_to_score():
    result = run_audit(simulate_score(fault="group", size=1, seed=1), selection_rate=0.3)
    assert "Most of this gap comes from the score" in repr(result)


def test_miscalibration_requires_horizon():
    cohort = simulate_score(fault="calibration", size=np.log(3), seed=1)
    assert (
        f"miscalibrated: it predicts that {100 * cohort.score.mean():.0f} in"
        in run_audit(cohort).summary[0]
    )
    assert "Calibration: not checked" in repr(run_audit(cohort, horizon=None))


def test_calibration_plot_matches_kaplan_meier():
    cohort = fairrepro.load("support")
    risk = (cohort.X.age / 110 + np.arange(len(cohort)) * 1e-9).to_numpy()
    result = run_audit(replace(cohort, score=risk), horizon=1000)
    table = result.tables["calibration"]
    for (_, row), (_, risk_bin) in zip(
        table.iterrows(), pd.Series(risk).groupby(pd.qcut(risk, 10), observed=True), strict=True
    ):
        times, survival = kaplan_meier_estimator(
            cohort.y["event"][risk_bin.index], cohort.y["time"][risk_bin.index]
        )
        assert row.observed == pytest.approx(1 - survival[times <= 1000][-1])
        assert row.predicted == pytest.approx(risk_bin.mean())
    assert render_section(result, "checks").count("<circle") == 10


def test_subgroup_rule_in_headline():
    headline = run_audit(simulate_score(fault="subgroup", size=1.2, seed=1)).summary[0]
    assert "under-rates" in headline
    assert "x2 > " in headline
    assert "x5 > " in headline


def test_miscalibrated_group_of_two():
    """Of two groups, the one whose probabilities are wrong is named."""
    cohort = simulate_score(seed=1)
    for sex in ("female", "male"):
        raised = 1 - (1 - cohort.score) ** np.where(cohort.groups.sex == sex, 2.5, 1)
        result = run_audit(replace(cohort, score=raised))
        count = (cohort.groups.sex == sex).sum()
        assert f"Your score over-rates the {count:,} people with sex = {sex}:" in repr(result)
        assert f"misses about people with sex = {sex}." in render_section(result, "summary")


def test_expected_risk_matches_kaplan_meier():
    """People are compared with the observed risk of all who have their scores."""
    cohort = simulate_score(fault="subgroup", size=1.2, seed=1)
    result = fairrepro.audit(
        replace(cohort, score=np.ones(3000)), "hazard", horizon=4, **NO_ALTERNATIVES
    )
    times, survival = kaplan_meier_estimator(cohort.y["event"], cohort.y["time"])
    quoted = re.search(r"by time 4, against (\d+) in 100 of all who have", repr(result))
    assert int(quoted[1]) == pytest.approx(100 * (1 - survival[times <= 4][-1]), abs=2)


def test_fault_after_horizon():
    """It is reported as a number of events."""
    cohort = simulate_score(fault="group", size=1, seed=1)
    north = cohort.groups.region == "north"
    early = np.flatnonzero(~north)[:30]
    cohort.y["time"] += 1
    cohort.y[early] = True, 0.5
    headline = fairrepro.audit(cohort, "hazard", horizon=0.7, **NO_ALTERNATIVES).summary[0]
    assert f"region = north: they had {cohort.y['event'][north].sum():,} events" in headline


def test_reversed_score():
    """It is reported neither as free of faults nor as too extreme."""
    cohort = simulate_score(seed=1)
    reversed_kind = fairrepro.audit(cohort, "higher-is-safer", **NO_ALTERNATIVES)
    assert "No fault was found" not in render_section(reversed_kind, "summary")
    assert "better than a coin" in reversed_kind.summary[1]
    assert "No cut-off was given, so the audit flags" in render_section(reversed_kind, "summary")
    half = replace(cohort, score=cohort.score.mean() - (cohort.score - cohort.score.mean()) / 3)
    assert "higher scores have the event no more often" in repr(run_audit(half))


def test_score_equal_to_group():
    """No corrected error rates are reported."""
    cohort = simulate_score(600)
    by_sex = np.where(cohort.groups.sex == "female", 0.6, 0.2)
    result = run_audit(replace(cohort, score=by_sex), threshold=0.4)
    assert result.tables["groups"].loc["sex"].fpr_if_right.isna().all()
    assert "corrected to be right" not in repr(result)


def test_error_check_insufficient_data():
    """Errors are not reported as checked when only selection rates were."""
    cohort = simulate_score(70, seed=1)
    cohort = replace(cohort, groups=pd.DataFrame({"half": ["a", "b"] * 35}))
    result = run_audit(cohort, horizon=float(np.quantile(cohort.y["time"], 0.8)))
    assert "a difference in errors cannot be told" in repr(result)
    assert "bears more of its errors" not in repr(result)


def test_intersection_fault_in_headline():
    cohort = simulate_score(seed=1)
    north = cohort.groups.region == "north"
    crossed = np.where(north, 1, -0.5) * np.where(cohort.groups.sex == "female", 1, -1)
    biased = replace(cohort, score=1 - (1 - cohort.score) ** np.exp(0.8 * crossed))
    for options in ({}, {"selection_rate": 0.3}):
        assert "male and region = north" in run_audit(biased, **options).summary[0]


def test_binary_score_threshold():
    cohort = simulate_score(seed=1)
    high = cohort.score > np.quantile(cohort.score, 0.4)
    result = fairrepro.audit(
        replace(cohort, score=high), "log-hazard", selection_rate=0.2, **NO_ALTERNATIVES
    )
    np.testing.assert_array_equal(result.tables["scores"].flagged, high)
    assert "nearest real one is used, which flags the 60.0% with a score of 1" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 99}, "past the last follow-up"),
        ({"threshold": 2}, "flags nobody: the score runs from"),
        ({"threshold": 0}, "flags everybody"),
        ({"threshold": 0.5, "selection_rate": 0.1}, "cannot go with selection_rate"),
        ({"threshold": float("nan")}, "finite number"),
        ({"reference": "east"}, "must name one group. Choose from sex=male"),
        ({"reference": ["north", "south"]}, "two groups of 'region'"),
    ],
)
def test_invalid_decision_rejected(options, message):
    cohort = simulate_score(200)
    cohort.y["event"][cohort.y["time"] == cohort.y["time"].max()] = True  # the curve ends at 0
    with pytest.raises(ValueError, match=message):
        run_audit(cohort, **options)


def test_threshold_in_score_units():
    """A group's risk does not depend on the threshold."""
    cohort = simulate_score(600, setting="censoring by group")
    points = replace(cohort, score=np.round(800 - 500 * cohort.score))
    women = cohort.y[cohort.groups.sex == "female"]
    times, survival = kaplan_meier_estimator(women["event"], women["time"])
    for threshold in (600, 700):
        result = fairrepro.audit(
            points, "higher-is-safer", threshold=threshold, horizon=4, **NO_ALTERNATIVES
        )
        np.testing.assert_array_equal(result.tables["scores"].flagged, points.score <= threshold)
        risk = result.tables["groups"].base_rate["sex", "female"]
        assert risk == pytest.approx(1 - survival[times <= 4][-1])


def test_reference_by_value_or_column():
    findings = run_audit(simulate_score(600), reference=["FEMALE", "Region=south"]).tables[
        "findings"
    ]
    expected = {"sex = female", "region = south", "sex = female and region = south"}
    assert set(findings.versus[findings.check == "errors"]) == expected


def test_default_reference_skips_missing():
    """People without a label are not the reference, even if they are the majority."""
    cohort = simulate_score(600)
    sex = pd.Series([None] * 300 + ["female"] * 200 + ["male"] * 100, name="sex")
    findings = run_audit(replace(cohort, groups=sex.to_frame())).tables["findings"]
    errors = findings[findings.check == "errors"]
    assert set(errors.versus) == {"sex = female"}
    assert set(errors.who) == {"sex = male", "sex = (missing)"}


def test_inconclusive_comparison():
    """It is never reported as the absence of a gap."""
    small = run_audit(simulate_score(100))
    errors = small.tables["findings"].query("measure == 'fnr'")
    assert errors.estimate.isna().all()
    assert errors.note.str.contains("under 30").all()
    assert "could have been missed" in repr(run_audit(simulate_score(seed=1)))
    flat = run_audit(replace(simulate_score(300), score=np.full(300, 0.3)))
    assert "a difference in errors cannot be told, as nobody is flagged" in repr(flat)


def test_random_score_matches_chance():
    cohort = simulate_score(seed=1)
    flag = np.random.default_rng(0).random(len(cohort)) < 0.1
    result = fairrepro.audit(replace(cohort, score=flag), "log-hazard", **NO_ALTERNATIVES)
    row = result.tables["models"].loc["Your score"]
    assert row.neighbour_gap == pytest.approx(row.shuffled_gap, abs=0.005)
    assert row.fndcg == pytest.approx(row.chance, abs=0.003)
    assert "no better than a coin" in result.summary[0]
    assert f"shuffled, give {100 * row.shuffled_gap:.1f}" in repr(result)


@pytest.mark.parametrize("levels", [1, 2, 5, 1000])
def test_shuffled_gap_matches_pairwise_mean(levels):
    score = np.random.default_rng(levels).integers(levels, size=50)
    rank = pd.Series(score).rank().to_numpy() / 50
    assert compute_shuffled_gap(score) == pytest.approx(
        np.abs(rank[:, None] - rank).sum() / (50 * 49)
    )


@pytest.fixture(scope="module")
def flchain():
    """As a user keeps it: deaths by cause, blanks, an identifier, and headers of their own."""
    X, y = load_flchain()
    status = np.where(X["chapter"] == "Circulatory", "heart", "other death")
    frame = pd.DataFrame(
        {
            "Patient ID": [f"P{number:05}" for number in range(len(X))],
            "Age Now": X["age"],
            "Creatinine": X["creatinine"],
            "MGUS": X["mgus"].astype(str),
            "kappa": X["kappa"],
            "sex": X["sex"],
            "flc": X["lambda"],
            "days": y["futime"],
            "status": np.where(y["death"], status, "alive"),
        }
    )
    return frame.iloc[::5].reset_index(drop=True)


ROLES = {"time": "days", "event": "status", "event_value": "heart", "groups": "sex", "score": "flc"}


@pytest.fixture(scope="module")
def competing_audit(flchain):
    cohort = fairrepro.read_cohort(flchain, **ROLES, competing="other death", censored="alive")
    return fairrepro.audit(cohort, "hazard", horizon=4000, **FAST_OPTIONS)


def test_unexplained_event_codes_rejected(flchain):
    cohort = fairrepro.read_cohort(flchain, **ROLES)
    with pytest.raises(ValueError, match=r"'alive'.*'other death'.*with competing.*with censored"):
        fairrepro.audit(cohort, "hazard")


def test_competing_risks_match_sksurv(flchain, competing_audit):
    cause = flchain.status.map({"alive": 0, "heart": 1, "other death": 2})

    def estimate_risk(people):
        times, curves = cumulative_incidence_competing_risks(cause[people], flchain.days[people])
        return curves[1][times <= 4000][-1]

    assert competing_audit.tables["groups"].base_rate["sex", "F"] == pytest.approx(
        estimate_risk(flchain.sex == "F")
    )
    cox = competing_audit.models["CoxPH"]
    assert cox.predict_risk(flchain).mean() == pytest.approx(estimate_risk(cause >= 0), abs=0.003)
    assert replace(cox, competing=None).predict_risk(flchain).mean() > 1.15 * estimate_risk(
        cause >= 0
    )
    assert competing_audit.tables["models"].calibration["CoxPH"] == pytest.approx(1, abs=0.05)


def test_models_table_complete(competing_audit):
    """Every model has every measure, and none is recommended."""
    others = competing_audit.tables["models"].drop(index="Your score")
    measures = ["c_index", "calibration", "slope", "calibration: sex", "fpr_gap: sex"]
    assert others[[*measures, "neighbour_gap", "fndcg", "flags_changed"]].notna().all(axis=None)
    assert others.flags_changed.between(0, 1).all()
    assert "fairer" not in competing_audit._repr_html_()
    assert "by 'sex' from" in competing_audit.summary[-2]


def test_fitted_models_predict_and_pickle(flchain, competing_audit):
    cohort = fairrepro.read_cohort(flchain, **ROLES)
    filled = fairrepro.impute(cohort.X, cohort.X)
    expected = fairrepro.models.CoxPH().fit(filled, cohort.y).predict(filled)
    as_text = flchain.astype(str).fillna("").assign(MGUS=flchain.MGUS.str.upper() + " ")
    is_inlier = (flchain[["Creatinine", "kappa"]].fillna(0) < 5).all(
        axis=1
    )  # reading bounds the rest
    restored = pickle.loads(pickle.dumps(competing_audit))
    assert restored.summary == competing_audit.summary
    assert list(restored.models) == list(competing_audit.tables["models"].index[1:])
    for frame in (flchain, as_text):
        np.testing.assert_allclose(
            restored.models["CoxPH"].predict(frame)[is_inlier], expected[is_inlier]
        )
    for name, model in competing_audit.models.items():
        one = pickle.loads(pickle.dumps(model)).predict(flchain[:1].assign(Creatinine=None))
        assert np.isfinite(one).all(), name
    with pytest.raises(ValueError, match="names 'kappa'"):
        model.predict(flchain.drop(columns="kappa"))


def test_least_fair_details(flchain, competing_audit, tmp_path):
    """Identifiers are in the tables, but not on the page."""
    X = fairrepro.read_cohort(flchain, **ROLES).X
    least_fair = competing_audit.tables["least_fair"]
    rows = least_fair.index.get_level_values("row") - 1
    assert least_fair.identifier.tolist() == flchain["Patient ID"][rows].tolist()
    assert (least_fair.imputed == "creatinine").tolist() == flchain.Creatinine[rows].isna().tolist()
    np.testing.assert_array_equal(competing_audit.tables["scores"].score, flchain.flc)
    numbers = fairrepro.impute(X, X).assign(mgus=X.mgus == "yes").astype(float)
    scaled = (numbers - numbers.mean()) / numbers.std()
    nearest = np.argsort(cdist(scaled.iloc[[rows[0]]], scaled)[0])[1:11]
    first = least_fair.iloc[0]
    assert first.neighbours_score == pytest.approx(flchain.flc[nearest].mean())
    assert first.rated == ("too high" if first.score > first.neighbours_score else "too low")
    page = competing_audit.save(tmp_path).read_text(encoding="utf-8")
    assert "P0" not in page
    assert "By chance, with the scores shuffled" in page


def test_score_excluded_from_similarity():
    cohort = simulate_score(300)
    copied = replace(cohort, X=cohort.X.assign(decile_score=cohort.score))
    result = run_audit(copied, similarity=fairrepro.similar_by(copied, ["x1"], {}))
    assert "decile_score" not in result.tables["features"].index


def test_similarity_weights_retrain_models():
    cohort = simulate_score(200)
    weights = metrics.Similarity(weights={"x1": 0, "x6": 5})
    plain, weighted = (
        fairrepro.audit(cohort, "hazard", s, **FAST_OPTIONS) for s in (None, weights)
    )
    assert "Your weights retrain FairIndvCox and CellCox" in render_section(weighted, "frontier")
    same = np.isclose(
        *(r.tables["scores"][list(r.tables["models"].index[1:])] for r in (plain, weighted))
    )
    assert same.all(axis=0).tolist() == [True, False, False, False, False]


def test_large_cohort_held_out():
    """No model is fitted on the people that it is tested on."""
    cohort = replace(simulate_score(5000), score=None)
    scores = fairrepro.audit(cohort, **NO_ALTERNATIVES).tables["scores"].reset_index(drop=True)
    early = (scores.fold < 2).to_numpy()
    for test in (early, ~early):
        cox = fairrepro.models.CoxPH().fit(cohort.X[~test], cohort.y[~test])
        np.testing.assert_allclose(scores.CoxPH[test], cox.predict(cohort.X[test]))


def test_no_alternatives_skips_torch():
    """No model is fitted either."""
    code = (
        "import sys, fairrepro as f;"
        "r = f.audit(f.simulate_score(200), 'hazard', alternatives=False);"
        "sys.exit(r.models != {} or len(r.tables['models']) != 1 or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_report_provenance(flchain, tmp_path, capsys):
    flchain.to_csv(file := tmp_path / "in.csv", index=False)
    options = "--time days --event status --event-value heart --score flc --score-kind hazard "
    options += "--group sex --reference M --threshold 2 --horizon 4000 --no-alternatives"
    command = ["audit", str(file), *options.split(), "--out", str(tmp_path / "out")]
    assert main(command) == 2
    assert "with --competing" in capsys.readouterr().err
    assert main([*command, "--competing", "other death", "--censored", "alive"]) == 0
    record = (tmp_path / "out/report.html").read_text(encoding="utf-8").split('id="record"')[1]
    expected = [options, "score &#x27;flc&#x27;", "time &#x27;days&#x27;", "a score of 2 or more"]
    for words in [*expected, "4,000", "sex = M", fairrepro.__version__, str(date.today().year)]:
        assert words in record


@pytest.mark.skipif(not storage.find_table("compas"), reason="COMPAS has not been downloaded")
@pytest.mark.parametrize("decision", [{"threshold": 5}, {"selection_rate": 0.1}])
def test_compas_headline(decision):
    result = fairrepro.audit(
        fairrepro.load("compas"), "log-hazard", horizon=730, **decision, **NO_ALTERNATIVES
    )
    headline = result.summary[0]
    assert headline.startswith("Of those who did not have the event by time 730")
    assert "people with race = African-American were wrongly flagged" in headline
    assert headline.endswith("with race = Caucasian.")
    assert "need not be a fault of the score" in result.summary[2]
    assert "decile_score" not in result.tables["features"].index
