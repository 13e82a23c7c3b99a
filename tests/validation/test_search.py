from functools import partial

import pytest
from pandas.testing import assert_frame_equal

import fairrepro
from fairrepro import models, paper, validation

ROSSI = fairrepro.load("rossi")
GRID = {"gammas": [0.1, 3.0], "ks": [4, 10], "progress": False}


@pytest.mark.parametrize("max_loss", [0.0, 0.01, 0.2])
def test_search_matches_brute_force(max_loss):
    result = fairrepro.search_fairest(ROSSI, max_loss=max_loss, **GRID)
    rows_by_setting = {}
    for gamma, k in [(0.0, 4), (0.1, 4), (0.1, 10), (3.0, 4), (3.0, 10)]:
        rows = fairrepro.cross_validate(ROSSI, {"m": models.FairIndvCox(gamma=gamma, k=k)}, folds=3)
        rows_by_setting[gamma, k] = rows
    losses = {
        setting: rows_by_setting[0, 4].c_index - rows.c_index
        for setting, rows in rows_by_setting.items()
    }
    within_budget = [
        setting
        for setting, fold_losses in losses.items()
        if fold_losses.mean() + fold_losses.std() * (5 / 6) ** 0.5 <= max_loss
    ]
    assert (result.gamma, result.k) == max(
        within_budget, key=lambda setting: rows_by_setting[setting].fndcg.mean()
    )
    expected_model = models.FairIndvCox(gamma=result.gamma, k=result.k).fit(ROSSI.X, ROSSI.y)
    assert (result.model.coef_ == expected_model.coef_).all()


def test_max_loss_in_points_rejected():
    with pytest.raises(ValueError, match="max_loss is a fraction"):
        fairrepro.search_fairest(ROSSI, max_loss=2)


def test_nested_choice_matches_search():
    """Each choice equals a search on its training fold alone."""
    grid = {f"{gamma}": models.FairIndvCox(gamma=gamma, epochs=10) for gamma in (0.0, 0.3, 3.0)}
    choices = {
        "tight": lambda table: validation.fairest_within(table, 0.01),
        "loose": lambda table: validation.fairest_within(table, 0.2),
    }
    rows = validation.nested_validate(ROSSI, grid, choices, baseline="0.0", folds=2, repeats=2)
    assert rows["setting"].nunique() > 1
    folds = validation.held_out(ROSSI, {}, folds=2, repeats=2)
    for name, max_loss in (("tight", 0.01), ("loose", 0.2)):
        for row, fold in zip(rows[rows["model"] == name].itertuples(), folds, strict=True):
            train_cohort = ROSSI.take(fold.train)
            options = {"gammas": [0.3, 3.0], "ks": [10]}
            result = fairrepro.search_fairest(
                train_cohort, max_loss=max_loss, estimator=grid["0.0"], **options
            )
            assert (row.repeat, row.fold) == (fold.repeat, fold.fold)
            assert row.setting == f"{result.gamma}"
            assert row.c_index == result.model.score(fold.X, fold.y)


COX_FIRST = {"cox": models.CoxPH(), "fair": models.FairIndvCox(gamma=3.0, epochs=10)}
COX_LAST = dict(reversed(COX_FIRST.items()))
BASELINE_CHOICES = {
    "budget": partial(validation.fairest_within, max_loss=0.0),
    "matched": paper.CHOICES["Matched"],
}


def test_baseline_order_invariance():
    expected = validation.nested_validate(ROSSI, COX_FIRST, BASELINE_CHOICES, folds=2)
    rows = validation.nested_validate(ROSSI, COX_LAST, BASELINE_CHOICES, baseline="cox", folds=2)
    assert_frame_equal(rows, expected)
    assert set(rows.query("setting == 'cox'")["inner_loss"]) == {0}


@pytest.mark.parametrize("choice", BASELINE_CHOICES)
def test_choice_without_baseline_rejected(choice):
    with pytest.raises(ValueError, match="baseline='CoxPH'"):
        validation.nested_validate(ROSSI, COX_LAST, {choice: BASELINE_CHOICES[choice]}, folds=2)


def test_fairest_choice_without_baseline():
    rows = validation.nested_validate(
        ROSSI, COX_LAST, {"fairest": paper.CHOICES["Fairest"]}, folds=2
    )
    assert set(rows["setting"]) == {"fair"}
    assert rows["inner_loss"].isna().all()


def test_custom_choice_without_baseline():
    """The table has no loss column."""
    with pytest.raises(KeyError, match="loss"):
        validation.nested_validate(
            ROSSI, COX_LAST, {"custom": lambda table: table["loss"].idxmin()}, folds=2
        )
