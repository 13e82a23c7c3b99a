"""The exact Cox fit on heavily tied times, against R and lifelines."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sksurv import datasets

import fairrepro
from fairrepro import metrics, models
from fairrepro.utils.checks import check_outcomes, make_outcomes

ROSSI = fairrepro.load("rossi")
X = ROSSI.X[["fin", "age", "prio"]]
Y_QUARTERS = make_outcomes(ROSSI.y["event"], np.ceil(ROSSI.y["time"] / 13))

# R's survival 3.5-3: coef and confint of coxph(Surv(ceiling(week / 13), arrest) ~ fin + age +
# prio), then survfit at quarters 1 to 4 for fin = 0, age = 20 and prio = 10.
R_RESULTS = {
    "efron": (
        [
            [-0.34621589110, -0.71937137381, 0.02693959160],
            [-0.06566351937, -0.10635600710, -0.02497103165],
            [0.09925947769, 0.04515828402, 0.15336067136],
        ],
        [0.8756172825, 0.6838322049, 0.5497807979, 0.4080466352],
    ),
    "breslow": (
        [
            [-0.32786634363, -0.70066896154, 0.04493627429],
            [-0.06268735889, -0.10305818129, -0.02231653649],
            [0.09238055883, 0.03876619851, 0.14599491916],
        ],
        [0.8853378248, 0.7097503522, 0.5832867344, 0.4479330048],
    ),
}


def get_log_intervals(model):
    return np.log(model.summary()[["hazard_ratio", "low", "high"]].to_numpy())


def load_in_years(name):
    if name == "support":
        cohort = fairrepro.load(name)
        X = cohort.X
        y = cohort.y
    else:
        X, y = getattr(datasets, f"load_{name}")()
    event, days = check_outcomes(y)
    return X.select_dtypes("number").dropna(axis=1), make_outcomes(event, np.ceil(days / 365.25))


@pytest.mark.parametrize("ties", R_RESULTS)
def test_summary_and_curves_match_r(ties):
    intervals, survival = R_RESULTS[ties]
    model = models.CoxPH(ties=ties).fit(X, Y_QUARTERS)
    assert_allclose(get_log_intervals(model), intervals, atol=1e-6)
    person = pd.DataFrame({"fin": [0], "age": [20], "prio": [10]})
    assert_allclose(model.survival_curves(person)([1, 2, 3, 4])[0], survival, atol=1e-7)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:lifelines")
@pytest.mark.parametrize("name", ["support", "gbsg2", "whas500", "flchain"])
def test_default_ties_match_lifelines(name):
    X, y = load_in_years(name)
    table = X.assign(event=y["event"], years=y["time"])
    reference = CoxPHFitter().fit(table, "years", "event", fit_options={"r_precision": 1e-14})
    expected = np.column_stack([reference.params_, reference.confidence_intervals_])
    errors = get_log_intervals(models.CoxPH().fit(X, y)) - expected
    assert np.abs(errors / reference.standard_errors_.to_numpy()[:, None]).max() < 1e-4


@pytest.mark.parametrize(
    "model", [models.CoxPH(), models.FairIndvCox(epochs=5), models.CellCox(n_cells=20)], ids=repr
)
def test_mean_survival_matches_kaplan_meier(model):
    X, y = load_in_years("support")
    X = X[::4]
    y = y[::4]
    survival = model.fit(X, y).survival_curves(X)([1, 2]).mean(axis=0)
    assert_allclose(survival, metrics.kaplan_meier(y, [1, 2]), atol=0.02)


def test_unknown_ties():
    with pytest.raises(ValueError, match="Unknown ties 'exact'"):
        models.CoxPH(ties="exact").fit(X, Y_QUARTERS)
