"""The rules, on synthetic results whose verdicts are known."""

import numpy as np
import pandas as pd
import pytest

from fairrepro import paper
from fairrepro.paper import rules
from fairrepro.validation import Interval

DEFAULT_SCORES = {
    "fndcg": 0.2,
    "c_index": 0.7,
    "brier": 0.2,
    "auc": 0.7,
    "fndcg_k": 0.2,
    "chance_k": 0.1,
}
SWEEPS = {f"g{value}": {"log_gamma": value} for value in (0, 2)}
SWEEPS |= {f"k{k}": {"k": k} for k in (4, 10, 50)}
MODEL_NAMES = [*paper.BASELINES, *paper.CHOICES, "LipschitzCox", *SWEEPS]
FOLD_OFFSETS = np.array([-2, -1, 0, 1, 2])


def make_results(model, overrides, *, noise=0.0, dataset="support"):
    """Return five folds of default scores, with ``overrides`` and ``noise`` for one ``model``."""
    tables = []
    for name in MODEL_NAMES:
        scores = DEFAULT_SCORES
        if name == model:
            scores = {
                metric: value + noise * FOLD_OFFSETS * DEFAULT_SCORES[metric]
                for metric, value in (DEFAULT_SCORES | overrides).items()
            }
        labels = {"dataset": dataset, "model": name, "repeat": 0, "fold": range(5)}
        tables.append(pd.DataFrame(labels | scores | SWEEPS.get(name, {})))
    return pd.concat(tables)


def get_verdict(key, rows):
    return paper.verdict(paper.judge([key], rows), key)


FAIRER = {"fndcg": 0.3}
BARELY_FAIRER = {"fndcg": 0.205}
FAIRER_INACCURATE = FAIRER | {"c_index": 0.6}
# For each claim: the model to change, scores under which it holds, and some under which it fails.
CASES = {
    "search": ("Matched", FAIRER, [FAIRER_INACCURATE, BARELY_FAIRER]),
    "fairest": ("Fairest", FAIRER_INACCURATE, [{}, BARELY_FAIRER]),
    "competitive": (
        "Matched",
        FAIRER | {"c_index": 0.66},
        [FAIRER_INACCURATE, BARELY_FAIRER, FAIRER | {"brier": 0.22}, FAIRER | {"auc": 0.6}],
    ),
    "prediction": ("Matched", {"brier": 0.16}, [{"brier": 0.19}, {"brier": 0.24}]),
    "levels": (
        "CoxPH",
        {"fndcg": 0.55, "c_index": 0.73},
        [{"fndcg": 0.7, "c_index": 0.73}, {"fndcg": 0.55, "c_index": 0.6}],
    ),
    "ablation": ("Fairest", FAIRER_INACCURATE, [BARELY_FAIRER]),
    "ablation_accuracy": ("Matched", FAIRER, [FAIRER | {"c_index": 0.69}, BARELY_FAIRER]),
    "small_gamma": ("g0", BARELY_FAIRER, [FAIRER, {"c_index": 0.71}]),
    "trade_off": ("Fairest", FAIRER_INACCURATE, [FAIRER, {"c_index": 0.6}]),
    "plateau": ("g2", {"fndcg": 0.15}, [FAIRER]),
    "longer_lists": ("k50", {"fndcg_k": 0.3}, [{}, {"fndcg_k": 0.1}]),
    "modest_k": ("k10", {"c_index": 0.71}, [{"c_index": 0.69}]),
    "large_k": ("k50", {"c_index": 0.68}, [{}, {"c_index": 0.72}]),
}


@pytest.mark.parametrize("key", paper.CLAIMS)
def test_claim_verdicts(key):
    model, passing_scores, failing_cases = CASES[key]
    assert get_verdict(key, make_results(model, passing_scores)) == "reproduced"
    assert get_verdict(key, make_results(model, passing_scores, noise=0.3)) == "inconclusive"
    for failing_scores in failing_cases:
        assert get_verdict(key, make_results(model, failing_scores)) == "not reproduced"
    for dataset in ("compas-2y", "kkbox-simulated", "my cohort"):
        rows = make_results(model, passing_scores, dataset=dataset)
        assert get_verdict(key, rows) == "not testable"


def test_judge_by_chapter():
    findings = paper.judge("lipschitz", make_results("Fairest", FAIRER))
    assert list(findings["claim"]) == ["ablation", "ablation_accuracy"]


@pytest.mark.parametrize(
    ("low", "high", "expected_effect", "expected_equivalence"),
    [
        (2, 3, rules.HOLDS, rules.FAILS),
        (0.5, 2, rules.HOLDS, rules.INCONCLUSIVE),
        (0.2, 0.8, rules.FAILS, rules.HOLDS),
        (-2, 2, rules.INCONCLUSIVE, rules.INCONCLUSIVE),
        (-2, 0.5, rules.FAILS, rules.INCONCLUSIVE),
        (-3, -2, rules.FAILS, rules.FAILS),
        (np.nan, np.nan, rules.INCONCLUSIVE, rules.INCONCLUSIVE),
    ],
)
def test_interval_assessment(low, high, expected_effect, expected_equivalence):
    change = Interval((low + high) / 2, low, high)
    assert rules.assess_effect(change, 1) == expected_effect
    assert rules.assess_within(change, 1) == expected_equivalence


def test_margins_match_paper():
    assert pytest.approx(72.17 / 65.15 - 1) == rules.MIN_GAIN
    assert pytest.approx(1 - 68.73 / 75.12) == rules.MAX_LOSS
    assert pytest.approx(1 - 15.12 / 17.67) == rules.MIN_BRIER_GAIN
    assert pytest.approx(83.14 / 77.39 - 1) == rules.MIN_ABLATION_GAIN
    assert pytest.approx(1 - 63.78 / 64.42) == rules.SMALL_LOSS


def test_evidence_relative_paired_difference():
    # The noise's SD is 1.58%; times 2.776 * sqrt(1/5 + 1/4), that is 2.9%.
    finding = rules.judge_trade_off(
        make_results("Fairest", FAIRER_INACCURATE, noise=0.01), "support"
    )
    assert finding.evidence == (
        "against CoxPH, in per cent: FNDCG +50.0 (+47.1 to +52.9), C-index −14.3 (−17.2 to −11.3)"
    )


@pytest.mark.parametrize("key", ["plateau", "longer_lists", "modest_k", "large_k"])
def test_short_sweep_inconclusive(key):
    rows = make_results("CoxPH", {}).query("model in ('g0', 'k10')")
    assert get_verdict(key, rows) == "inconclusive"


@pytest.mark.parametrize(
    ("fndcg", "fairest", "matched"),
    [
        ([0.2, 0.22, 0.23, 0.5], "d", "c"),
        ([0.2, 0.22, 0.21, 0.1], "b", "b"),
        ([0.2, 0.1, 0.1, 0.1], "a", "a"),
    ],
)
def test_gamma_choices(fndcg, fairest, matched):
    table = pd.DataFrame({"fndcg": fndcg, "c_index": [0.7, 0.69, 0.68, 0.6]}, index=list("abcd"))
    table["loss"] = 0.7 - table["c_index"]
    assert [choose(table) for choose in paper.CHOICES.values()] == [fairest, matched]


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (("holds", "holds"), "reproduced"),
        (("holds", "fails"), "partly"),
        (("holds", "inconclusive"), "partly"),
        (("fails", "inconclusive"), "not reproduced"),
        (("inconclusive", "inconclusive"), "inconclusive"),
    ],
)
def test_verdict_from_outcomes(outcomes, expected):
    findings = pd.DataFrame({"claim": "c", "dataset": ["rossi", "support"], "outcome": outcomes})
    assert paper.verdict(findings, "c") == expected


def test_relative_gains_match_paper():
    published = [
        [20.78, -4.34, -2.79, -1.35],
        [11.39, -8.50, -4.10, 0.05],
        [15.01, 0.31, -1.47, 0.29],
        [10.78, -1.16, -6.33, -1.85],
    ]
    tables = [paper.TABLE2.loc[name] for name in ("rossi", "compas", "kkbox", "support")]
    gains = 100 * np.array([paper.relative_gains(table) for table in tables])
    # The paper's Support C-index bracket is against RSF; its best baseline there is DeepSurv.
    assert gains[3, 1] == pytest.approx(100 * (74.31 / 75.65 - 1))
    gains[3, 1] = 100 * (74.31 / 75.18 - 1)
    np.testing.assert_allclose(gains, published, atol=0.011)
