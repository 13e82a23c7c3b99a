# ---
# jupyter:
#   jupytext:
#     formats: py:percent,ipynb
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The best a linear model can do
#
# Does our surrogate short-change the paper? Somewhat, and most on COMPAS. There a search on the exact
# metric reaches <span title="compas_ratio">3.4</span> times the Cox model's FNDCG for <span title="compas_loss">1.8</span> points of C-index, a trade that
# the surrogate misses altogether. It gets there by giving age and prior offences almost no weight.
#
# Eq. 13 subtracts FNDCG itself from the loss. That has no gradient, so elsewhere we train on
# [a smooth surrogate](method.ipynb#the-surrogate). But a linear model has few enough weights to
# search for without one.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,support"
folds = 5
seed = 0
epochs = 50
k = 10
max_rows = None
kkbox_rows = 10_000
budgets = [0.005, 0.01, 0.02]
gammas = [1, 3]
evaluations = 900

# %% [markdown]
# ## Eq. 13 as printed
#
# `solver="exact"` uses CMA-ES
# ([Hansen and Ostermeier, 2001](https://doi.org/10.1162/106365601750190398)), which tries weights
# at random and moves towards the best. It takes the likelihood of the whole training fold,
# [averaged over events](gamma.ipynb#the-scale-of-γ), and the exact FNDCG on training pools of a
# test fold's size. The objective has several basins, so it starts from Cox's weights, sparse
# versions of them and the surrogate's. We [chose its settings](../book/choices.md#the-models) on
# other cohorts and another split.

# %% tags=["remove-stdout"]
import numpy as np
import pandas as pd

import fairrepro
from fairrepro import book, models, paper, plots, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows, simulated=False)

# %% [markdown]
# A weight γ can jump over a stretch of the frontier. So we also give the solver budgets: `max_loss`
# asks for the fairest weights that lose at most so much of Cox's C-index on the *training* people.
# No test fold has a say in any point.

# %%
# A run with `max_rows` set is capped at 30 evaluations.
evaluation_count = evaluations if max_rows is None else min(evaluations, 30)
solver_options = {
    "solver": "exact",
    "evaluations": evaluation_count,
    "k": k,
    "epochs": epochs,
    "random_state": seed,
}
budget_models = {
    f"Exact, budget {100 * budget:g}": models.FairIndvCox(max_loss=budget, **solver_options)
    for budget in sorted(book.as_list(budgets))
}
gamma_models = {
    f"Exact, γ = {gamma:g}": models.FairIndvCox(gamma=gamma, **solver_options)
    for gamma in sorted(book.as_list(gammas))
}
exact_models = budget_models | gamma_models
surrogate_models = paper.fair_sweep(k=k, epochs=epochs, seed=seed)

# %% [markdown]
# All share their folds with the exact Cox fit.

# %%
estimators = {"CoxPH": models.CoxPH()} | surrogate_models | exact_models


def cross_validate_cohort(cohort):
    repeats = paper.repeats(cohort, max_rows)
    return fairrepro.cross_validate(
        cohort, estimators, folds=folds, repeats=repeats, seed=seed, k=k
    )


rows = pd.concat(
    cross_validate_cohort(cohort).assign(dataset=name) for name, cohort in cohorts.items()
)

# %% [markdown]
# ## The frontier
#
# Our FNDCG is [not on the paper's scale](differences.ipynb), so we measure every model against the Cox
# model beside it, ours and the paper's alike.


# %%
def compare_with_cox(scores):
    """Return each model's C-index change in points, and its FNDCG as a ratio to CoxPH's."""
    cox = scores.loc["CoxPH"]
    change = 100 * (scores["c_index"] - cox["c_index"])
    return pd.DataFrame({"change": change, "ratio": scores["fndcg"] / cox["fndcg"]})


our_changes = {
    name: compare_with_cox(validation.means(dataset_rows))
    for name, dataset_rows in rows.groupby("dataset")
}
published_changes = {
    name: compare_with_cox(paper.TABLE2.loc[paper.counterpart(name)]).loc["FairIndvCox"]
    for name in cohorts
    if paper.counterpart(name)
}

# %% tags=["hide-input"]
plots.use_style()
figure, panels = plots.dataset_panels(rows, height=3.6)
exact_style = {"color": plots.PALETTE[2], "marker": "s"}
for name, (axes, _) in zip(cohorts, panels, strict=True):
    points = our_changes[name]
    surrogate_points = points.loc[list(surrogate_models)]
    exact_points = points.loc[list(exact_models)]
    axes.plot(*surrogate_points.T.values, ms=3, label="Surrogate", **plots.look("FairIndvCox"))
    axes.plot(*exact_points.T.values, ms=5, label="Exact", **exact_style)
    axes.plot(0, 1, ls="", label="CoxPH", **plots.look("CoxPH"))
    if name in published_changes and k == paper.K:
        axes.plot(*published_changes[name], "k*", ms=11, label="The paper")
    axes.set(xlabel="C-index less Cox's (points)", ylabel=f"FNDCG@{k} over Cox's", ylim=0.8)
plots.legend_below(figure)
book.show(
    figure, "frontier", "Held-out means. Higher is fairer, and further right is more accurate."
)

# %% [markdown]
# The squares run from the smallest budget, on the right, to the largest γ.
#
# - **COMPAS:** the surrogate leaps from one end to the other, and its line joins them across nothing.
#   The exact solver fills the gap. Its smallest budget gives <span title="compas_cheap">2.1</span> times Cox's FNDCG
#   for <span title="compas_cheap_loss">0.3</span> points, well above the paper's <span title="compas_paper">1.1</span> times.
# - **SUPPORT:** the two frontiers are close. The smallest budget gives <span title="support_cheap">1.6</span> times
#   for <span title="support_cheap_loss">0.6</span> points. The paper reports <span title="support_paper">1.3</span> times, with a slight gain in accuracy.
# - **ROSSI:** neither reaches the paper's <span title="rossi_paper">1.6</span> times for half a point. A budget met in training is
#   overspent on so few people: the smallest loses <span title="rossi_cheap_loss">1.9</span> points. But the C-index here is
#   uncertain by several points, so this is weak evidence against the paper.
#
# The table compares the solvers directly.

# %% tags=["hide-input"]
display_names = {"CoxPH": "CoxPH", "γ = exp(0)": "Surrogate, γ = 1"}
display_names |= {name: name for name in exact_models}
shown_rows = rows[rows["model"].isin(display_names)]
shown_rows = shown_rows.assign(model=shown_rows["model"].map(display_names))
measures = ["fndcg", "c_index", "neighbour_gap", "brier"]
model_pairs = {name: (name, "γ = exp(0)") for name in gamma_models}
score_table = tables.by_dataset(
    rows, lambda dataset_rows: tables.differences(dataset_rows, model_pairs, measures[:2], k)
)
caption = "Less the surrogate at γ = 1, in points; ± is half a paired 95% interval."
book.show(score_table, "solvers", caption)
score_table = tables.by_dataset(
    shown_rows, lambda dataset_rows: tables.scores(dataset_rows, measures, k)
)
book.attach(score_table, "scores", "Held-out scores in per cent; ± is half a 95% interval.")

# %% [markdown]
# At γ = 1 the exact solver is a little fairer on ROSSI and SUPPORT, at about the same accuracy. On
# COMPAS the objective has two nearly tied basins, and a fold can settle in either. On average the exact
# solver is then <span title="basin_gain">5.0</span> points more accurate. A larger γ takes it to the surrogate's basin.
#
# ## What the fair model has learned
#
# We refit three of the models to each whole cohort, and express each as coefficients per standard
# deviation. A category's levels are set against its commonest.


# %%
def fit_standardised_coefficients(model, cohort):
    X = fairrepro.impute(cohort.X, cohort.X)
    log_hazard = model.fit(X, cohort.y).predict(X)
    reference_levels = [
        f"{name}: {X[name].mode()[0]}" for name in X.select_dtypes(exclude="number")
    ]
    design_matrix = pd.get_dummies(X, prefix_sep=": ", dtype=float)
    design_matrix = design_matrix.drop(columns=reference_levels, errors="ignore")
    design_matrix = (design_matrix - design_matrix.mean()) / design_matrix.std(ddof=0)
    design_matrix = design_matrix.dropna(axis=1)
    solution = np.linalg.lstsq(design_matrix, log_hazard - log_hazard.mean())[0]
    return pd.Series(solution, design_matrix.columns)


compared_models = ["CoxPH", list(budget_models)[-1], list(gamma_models)[-1]]
coefficients = {
    name: pd.DataFrame(
        {
            model_name: fit_standardised_coefficients(estimators[model_name], cohort)
            for model_name in compared_models
        }
    )
    for name, cohort in cohorts.items()
}

# %% tags=["hide-input"]
figure, panels = plots.dataset_panels(rows, height=5.2)
colours = [plots.look("CoxPH")["color"], exact_style["color"], plots.PALETTE[1]]
for table, (axes, _) in zip(coefficients.values(), panels, strict=True):
    sorted_table = table.sort_values("CoxPH", key=abs)
    sorted_table.plot.barh(ax=axes, color=colours, width=0.8, lw=0, legend=False)
    axes.set_xlabel("Log-hazard per SD")
    axes.tick_params(axis="y", labelsize=8)
plots.legend_below(figure)
book.show(figure, "coefficients", "Standardised coefficients, in order of Cox's.")
table = pd.concat(coefficients, names=["Dataset", "Feature"]).round(3)
book.attach(table, "coefficients", "The coefficients in the figure.")
book.keep(rows, cohorts)

# %% [markdown]
# **The fair model drops the features with many values, and keeps the categories.** People who share
# their categories then get almost the same score, in a clump apart from everyone else's. FNDCG
# rewards that, since each person's nearest scores now belong to people like them.
#
# - On **ROSSI**, Cox's two strongest predictors, age and prior convictions (`prio`), all but vanish.
#   Yes-or-no features, such as work experience (`wexp`), take over.
# - On **SUPPORT**, age and the vital signs fade, and cancer (`ca`) remains.
# - On **COMPAS**, within the budget, age and prior offences vanish. What is left is mostly COMPAS's
#   own decile score, which reflects both but has only ten values.
#   At the larger γ that goes too, and race is among the categories that take over.
#
# So the model that is fairest by this metric can be one that sorts people by race. Race is among the
# features that define "similar" here, as it seems to be in the paper. [Audits](audit.ipynb) leave it out.
#
# ## Limits
#
# This is the best frontier that we found, and not a bound: a longer search may find more. Neighbouring
# budgets can land in different basins, so the line is uneven and another seed gives other small
# coefficients. Under a budget we also hold the score's scale to Cox's, to keep its survival curves
# usable. All of it uses our default similarity.

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    min_budget = next(iter(budget_models))
    max_budget, max_gamma = compared_models[1:]
    min_budget_changes = pd.DataFrame(
        {name: our_changes[name].loc[min_budget] for name in cohorts}
    ).T
    solver_differences = pd.DataFrame(
        {
            name: our_changes[name].loc["Exact, γ = 1"] - our_changes[name].loc["γ = exp(0)"]
            for name in cohorts
        }
    ).T
    compas_changes = our_changes["compas"]
    book.quote(
        compas_ratio=f"{compas_changes['ratio'][max_budget]:.1f}",
        compas_loss=f"{-compas_changes['change'][max_budget]:.1f}",
        basin_gain=f"{solver_differences['change']['compas']:.1f}",
        **{
            f"{name}_cheap": f"{min_budget_changes['ratio'][name]:.1f}"
            for name in ("compas", "support")
        },
        **{f"{name}_cheap_loss": f"{-min_budget_changes['change'][name]:.1f}" for name in cohorts},
        **{f"{name}_paper": f"{published_changes[name]['ratio']:.1f}" for name in cohorts},
    )
    assert (
        compas_changes["ratio"][max_budget]
        > 1.5 * compas_changes.loc[list(surrogate_models)].query("change > -2.5")["ratio"].max()
    ), "the surrogate misses the exact solver's trade-off on COMPAS"
    assert min_budget_changes["ratio"]["compas"] > 1.3 * published_changes["compas"]["ratio"], (
        "the smallest budget gains well above the paper's FNDCG on COMPAS"
    )
    assert min_budget_changes["change"]["compas"] > -1, (
        "the smallest budget costs under a point on COMPAS"
    )
    assert min_budget_changes["change"]["rossi"] < -0.5, "the smallest budget is overspent on ROSSI"
    assert (
        our_changes["rossi"].query("change > -0.5")["ratio"].max()
        < published_changes["rossi"]["ratio"]
    ), "neither solver reaches the paper's trade-off on ROSSI"
    assert (solver_differences["ratio"][["rossi", "support"]] > 0).all(), (
        "at γ = 1 the exact solver is fairer on ROSSI and SUPPORT"
    )
    assert (solver_differences["change"][["rossi", "support"]].abs() < 1.5).all(), (
        "at γ = 1 the solvers are about as accurate on ROSSI and SUPPORT"
    )
    assert solver_differences["change"]["compas"] > 0, (
        "at γ = 1 the exact solver is more accurate on COMPAS"
    )
    assert compas_changes["change"][max_gamma] < compas_changes["change"]["γ = exp(0)"] + 2, (
        "a larger γ takes the exact solver to the surrogate's basin on COMPAS"
    )
    magnitudes = {name: table.abs() for name, table in coefficients.items()}
    dropped_features = {
        "rossi": ["age", "prio"],
        "compas": ["age", "priors_count"],
        "support": ["age", "meanbp", "hrt"],
    }
    for name, features in dropped_features.items():
        feature_magnitudes = magnitudes[name].loc[features]
        assert (
            feature_magnitudes[[max_budget, max_gamma]].max(axis=1)
            < feature_magnitudes["CoxPH"] / 2
        ).all(), f"the features with many values fade on {paper.title(name)}"
    assert set(magnitudes["rossi"]["CoxPH"].nlargest(2).index) == {"age", "prio"}, (
        "age and prior convictions are Cox's strongest predictors on ROSSI"
    )
    assert cohorts["rossi"].X[magnitudes["rossi"][max_gamma].idxmax()].nunique() == 2, (
        "a yes-or-no feature takes over on ROSSI"
    )
    assert magnitudes["rossi"][max_gamma]["wexp"] > 2 * magnitudes["rossi"]["CoxPH"]["wexp"], (
        "work experience gains weight on ROSSI"
    )
    assert (
        magnitudes["support"][max_budget]["ca: metastatic"]
        > magnitudes["support"]["CoxPH"]["ca: metastatic"] / 3
    ), "cancer remains on SUPPORT"
    assert magnitudes["compas"][max_budget].idxmax() == "decile_score", (
        "within the budget, the decile score dominates on COMPAS"
    )
    race_magnitudes = magnitudes["compas"].filter(like="race", axis=0).max()
    assert race_magnitudes[max_gamma] > 2 * race_magnitudes["CoxPH"], (
        "at the larger γ, race gains weight on COMPAS"
    )
    assert (
        magnitudes["compas"][max_gamma]["decile_score"]
        < magnitudes["compas"]["CoxPH"]["decile_score"] / 2
    ), "at the larger γ, the decile score fades on COMPAS"

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/frontier.ipynb out.ipynb -p datasets rossi -p budgets 0.03 -p evaluations 200
# ```
