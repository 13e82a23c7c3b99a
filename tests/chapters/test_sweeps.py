"""The chapters that sweep γ, k and the Lipschitz constant, and the search over γ and k."""

import numpy as np
import pytest

import fairrepro
from fairrepro import models

ROSSI = fairrepro.load("rossi").sample(120)
CUSTOM_COHORT = fairrepro.Cohort(ROSSI.X, ROSSI.y, name="custom")
SMALL_PARAMETERS = {"datasets": [CUSTOM_COHORT], "folds": 3, "epochs": 2, "max_rows": 120}


@pytest.fixture
def run_sweep(run_chapter):
    """Return a function that runs a notebook on `CUSTOM_COHORT` and returns its variables."""

    def run_on_custom_cohort(chapter, **parameters):
        variables = run_chapter(chapter, **SMALL_PARAMETERS | parameters)
        assert variables["findings"].empty  # the paper makes no claim about a custom cohort
        return variables

    return run_on_custom_cohort


def cross_validate_model(model, **options):
    return fairrepro.cross_validate(CUSTOM_COHORT, {"model": model}, folds=3, **options)


def test_gamma_sweep_labels(run_sweep):
    rows = run_sweep("gamma", log_gammas="1,-2")["rows"]
    expected = cross_validate_model(models.FairIndvCox(gamma=np.e, epochs=2))
    assert list(rows["fndcg"][rows["log_gamma"] == 1]) == list(expected["fndcg"])


def test_k_sweep_scores(run_sweep):
    rows = run_sweep("k", ks="4,50")["rows"].set_index("model")
    expected_fair = cross_validate_model(models.FairIndvCox(k=4, epochs=2), k=4)
    expected_cox = cross_validate_model(models.CoxPH(solver="adam", epochs=2), k=4)
    assert set(rows.index) == {"CoxPH", "k = 4"}
    assert list(rows["fndcg_k"]["k = 4"]) == list(expected_fair["fndcg"])
    assert list(rows["chance_k"]["k = 4"]) == list(expected_fair["chance"])
    assert list(rows["cox_k"]["k = 4"]) == list(expected_cox["fndcg"])


def test_table3_custom_cohort(run_sweep):
    table = run_sweep("lipschitz", constants=0.1, weights=10)["table"]
    assert set(table.columns.get_level_values(1)) == {"Ours"}
    assert list(table.loc["custom"].index) == [
        "LipschitzCox",
        "FairIndvCox, fairest",
        "FairIndvCox, matched",
    ]


@pytest.mark.parametrize("budget", [0.01, 0.2])
def test_grid_search_selection(run_sweep, budget):
    rows = run_sweep("grid_search", budgets="0.01,0.2", log_gammas="-2,2", ks="4,7")["rows"]
    selected_rows = rows[rows["model"] == f"{100 * budget:g}-point budget"].itertuples()
    held_out = fairrepro.validation.held_out(CUSTOM_COHORT, {}, folds=3)
    for row, fold in zip(selected_rows, held_out, strict=True):
        search_result = fairrepro.search_fairest(
            CUSTOM_COHORT.take(fold.train),
            max_loss=budget,
            gammas=np.exp([-2, 2]).tolist(),
            ks=[4, 7],
            estimator=models.FairIndvCox(epochs=2),
        )
        expected_setting = (
            f"γ = exp({np.log(search_result.gamma):g}), k = {search_result.k}"
            if search_result.gamma
            else "CoxPH"
        )
        assert row.setting == expected_setting
        score = search_result.model.predict(fold.X)
        assert row.c_index == fairrepro.metrics.concordance_index(fold.y, score)
