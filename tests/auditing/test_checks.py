"""The checks' false alarm rate on a true score, and their power to detect a simulated fault.

The chapter on detection measures the same rates on 400 runs.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate
from scipy.special import logit
from sksurv.compare import compare_survival
from sksurv.nonparametric import kaplan_meier_estimator

import fairrepro
from fairrepro import check_score, simulate_score
from fairrepro.data.synthetic import SETTINGS

SEEDS = range(1000, 1020)
UNEQUAL_BASE_RATES = "different base rates"


def find_faults(cohort, kind="probability", **options):
    findings = check_score(cohort, kind, horizon=5, **options)
    return findings[findings.alarm & ~findings.echo & (findings.check != "errors")]


def test_true_score_false_alarm_rate():
    alarms = [
        len(find_faults(simulate_score(setting=setting, seed=seed + 100 * number))) > 0
        for number, setting in enumerate(SETTINGS)
        for seed in SEEDS
    ]
    assert sum(alarms) <= 10  # at a rate of 5%, 120 runs give more about once in 25


def test_identical_groups_false_alarm_rate():
    """Alarms about error rates count too."""
    alarms = [check_score(simulate_score(seed=s), "hazard").alarm.any() for s in range(1000, 1040)]
    assert sum(alarms) <= 4


@pytest.mark.parametrize("setting", SETTINGS)
def test_true_score_large_sample(setting):
    """At 60,000 people, a small bias in the checks would raise an alarm."""
    findings = check_score(
        simulate_score(60_000, setting=setting, seed=7), "probability", horizon=5
    )
    assert not findings.alarm[findings.check != "errors"].any()


@pytest.mark.parametrize("kind", ["probability", "hazard"])
@pytest.mark.parametrize(
    ("fault", "who"),
    [("group", "region = north"), ("intersection", "sex = female and region = north")],
)
def test_group_fault_detected(fault, who, kind):
    cohorts = (simulate_score(setting=UNEQUAL_BASE_RATES, fault=fault, seed=seed) for seed in SEEDS)
    named = [find_faults(c, kind).query("check != 'calibration'").who.tolist()[:1] for c in cohorts]
    assert named.count([who]) >= 17


def test_subgroup_rule_recovered():
    overlaps = []
    for seed in SEEDS:
        cohort = simulate_score(setting=UNEQUAL_BASE_RATES, fault="subgroup", seed=seed)
        hidden = cohort.X.eval("x2 > 0.5 and x5 > 0.45")
        for row in (
            find_faults(cohort)
            .query("check == 'subgroup' and not who.str.contains('=|≠')")[:1]
            .itertuples()
        ):
            named = cohort.X.eval(row.who.replace("≤", "<="))
            assert named.sum() == row.people
            overlaps.append((named & hidden).sum() / (named | hidden).sum())
    assert np.sum(np.array(overlaps) > 0.5) >= 16


def test_doubled_hazard_calibration_only():
    findings = find_faults(simulate_score(setting=UNEQUAL_BASE_RATES, fault="calibration", seed=1))
    assert set(findings.check) == {"calibration"}
    assert findings.high.iloc[0] < 0.75


def test_subgroup_rule_category_and_missing():
    cohort = simulate_score(fault="intersection", size=1.2, seed=2)
    women = cohort.groups.sex == "female"
    north = cohort.groups.region == "north"
    X = cohort.X.assign(ward=cohort.groups.region, weight=cohort.X.x6.mask(women))
    findings = find_faults(replace(cohort, X=X, groups=pd.DataFrame())).query("check == 'subgroup'")
    assert findings.who.iloc[0] == "ward = north and weight is blank"
    assert findings.people.iloc[0] == (women & north).sum()


def test_monotonic_transform_invariance():
    cohort = simulate_score(fault="group", seed=3)
    transformed = replace(cohort, score=-1000 * cohort.score**3)
    pd.testing.assert_frame_equal(
        check_score(transformed, "higher-is-safer"), check_score(cohort, "hazard")
    )


def test_repeated_rows_false_alarm_rate():
    """Repeated rows of one person are not independent evidence."""
    unit_index = np.repeat(np.arange(600), 5)
    cohorts = (simulate_score(600, seed=seed).take(unit_index) for seed in SEEDS)
    alarms = [
        check_score(replace(c, units=unit_index), "probability", horizon=5).alarm.any()
        for c in cohorts
    ]
    assert sum(alarms) <= 3


@pytest.fixture(scope="module")
def support():
    """Everyone in SUPPORT is followed for 180 days, so its outcome then needs no estimate."""
    cohort = fairrepro.load("support")
    risk = 1 / (1 + np.exp(1.5 - 0.02 * cohort.X.age - 0.1 * cohort.X["num.co"]))
    assert (cohort.y["event"] | (cohort.y["time"] > 180)).all()
    return replace(cohort, score=risk), cohort.y["event"] & (cohort.y["time"] <= 180)


def test_calibration_matches_statsmodels(support):
    cohort, died = support
    findings = check_score(cohort, "probability", horizon=180).query("check == 'calibration'")
    findings = findings.set_index("measure")
    fit = sm.Logit(died, sm.add_constant(logit(cohort.score))).fit(disp=0, cov_type="HC0")
    assert findings.estimate["observed / expected"] == pytest.approx(
        died.mean() / cohort.score.mean()
    )
    assert findings.estimate["slope"] == pytest.approx(fit.params[1])
    assert findings.z["slope"] == pytest.approx((fit.params[1] - 1) / fit.bse[1], rel=1e-4)


def test_observed_risk_matches_kaplan_meier(support):
    cohort, _ = support
    findings = check_score(cohort, "probability", horizon=1000).query("check == 'calibration'")
    times, survival = kaplan_meier_estimator(cohort.y["event"], cohort.y["time"])
    assert findings.observed.max() == pytest.approx(1 - survival[times <= 1000][-1], abs=0.002)


def test_error_gaps_match_fairlearn(support):
    cohort, died = support
    findings = check_score(cohort, "hazard", horizon=180, threshold=0.5, reference="race=Black")
    rates = {
        "fpr": false_positive_rate,
        "fnr": false_negative_rate,
        "selection_rate": selection_rate,
    }
    flagged = cohort.score >= 0.5
    race = cohort.groups.race
    expected = MetricFrame(metrics=rates, y_true=died, y_pred=flagged, sensitive_features=race)
    actual = findings.query("check == 'errors' and attribute == 'race'").dropna(subset="estimate")
    assert set(actual.versus) == {"race = black"}
    assert len(actual) >= 9
    for row in actual.itertuples():
        by_group = expected.by_group[row.measure]
        assert row.estimate == pytest.approx(by_group[row.who[7:]] - by_group["black"])


def test_constant_score_matches_log_rank():
    cohort = replace(fairrepro.load("rossi"), score=np.zeros(432))
    findings = check_score(cohort, "log-hazard").query("check == 'group'").set_index("who")
    stats = compare_survival(cohort.y, cohort.groups.race, return_stats=True)[2]
    ratio = stats.observed / stats.expected
    assert findings.estimate["race = other"] == pytest.approx(ratio["other"])
