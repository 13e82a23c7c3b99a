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
# # CellCox: beyond the paper
#
# Must FNDCG cost accuracy? Not always. On the paper's three datasets CellCox has <span title="least_ratio">1.4</span> to <span title="most_ratio">2.1</span> times
# the Cox model's FNDCG, with no clear change in C-index. It pays with the accuracy of a better risk
# model, and with risks that jump between like people.
#
# **This model is ours.** Nothing here bears on whether the paper's results hold. We watched these
# three datasets while tuning it. Its real test, which it only partly passes, is on
# [36 other cohorts](cohorts.ipynb).

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,kkbox,support"
folds = 5
seed = 0
epochs = 50
gamma = 1.0  # FairIndvCox's; CellCox keeps its defaults
k = 10
max_rows = None
kkbox_rows = 10_000

# %% [markdown]
# ## The model
#
# FairIndvCox asks one direction in feature space both to order risk and to keep unlike people
# apart, [at a price](gamma.ipynb). CellCox separates the jobs.
#
# 1. **Model the risk**, by a ridge Cox model on the features, their ranks, and 60 Gaussian bumps that
#    let effects curve and interact. The penalty fades as events grow.
# 2. **Draw $1.2\sqrt{n}$ cells**, by k-means on the standardised features and that risk. The risk's
#    weight rises until, by the risk model's reckoning, cell means lose at most 0.6 points of C-index.
# 3. **Arrange their levels**, moving one cell at a time to raise an estimate of FNDCG and narrow the
#    neighbour gap. Moves pay for their squared distance from the modelled risk, at a rate set by γ.
#    A *guard* halves γ until the reckoned loss is at most 1.5 points.
# 4. **Recalibrate** to a slope of 1 against the modelled risk, since merely spreading scores can
#    raise FNDCG.
#
# A person's log-hazard is 98% their nearest cell's level, and 2% their own modelled risk. Up to
# 20,000 people, no step is random.
#
# We use real data only. Unless marked, every model and similarity is *blind* to the protected
# attributes, so these FNDCGs differ from [Table 2's](results.ipynb).

# %% tags=["remove-stdout"]
from copy import copy
from itertools import permutations

import joblib
import numpy as np
import pandas as pd

import fairrepro
from fairrepro import book, impute, metrics, models, paper, plots, tables, validation
from fairrepro.models import Curves, breslow

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows, simulated=False)
blind_cohorts = {name: cohort.blind() for name, cohort in cohorts.items()}
titles = {name: paper.title(name) for name in cohorts}


# %% [markdown]
# Each cell is a kind of person that you can describe.


# %%
def fit_cellcox(X, y):
    return models.CellCox(random_state=seed).fit(impute(X, X), y)


example_cohort = next(iter(blind_cohorts.values()))
model = fit_cellcox(example_cohort.X, example_cohort.y)
cell_indices = model.apply(impute(example_cohort.X, example_cohort.X))

cell_summary = model.cells_[["people", "events"]].rename(columns=str.capitalize)
cell_summary["Relative hazard"] = np.exp(model.cells_["log_hazard"])
numeric_features = example_cohort.X.select_dtypes("number").iloc[:, :6]
cell_summary = cell_summary.join(numeric_features.groupby(cell_indices).mean())
dataset_title = paper.title(example_cohort.name)
caption = f"{dataset_title}'s largest cells of {len(cell_summary)}, with mean features."
book.show(cell_summary.nlargest(5, "People").sort_index().rename_axis("Cell"), "cells", caption)

# %% [markdown]
# ## The experiment
#
# One setting could be unlucky, so we sweep each rival's penalty, and also give FairIndvCox the
# hidden layer that §5.2 hints at. The Cox model is the exact fit. [The exact solver](frontier.ipynb)
# is not among these rivals, and can do better than the surrogate.

# %%
estimators = paper.rivals(gamma=gamma, k=k, epochs=epochs, seed=seed)
estimators["CoxPH"] = models.CoxPH()
estimators["CellCox, γ = 0"] = models.CellCox(gamma=0)
training_options = {"epochs": epochs, "random_state": seed}
hidden_layer_options = {
    "hidden": estimators["DeepSurv"].hidden,
    "weight_decay": estimators["DeepSurv"].weight_decay,
}
for weight in (0.03, 0.1, 0.3, 1, 3):
    fair_options = {"gamma": weight, "k": k, **training_options}
    estimators[f"FairIndvCox, γ = {weight}"] = models.FairIndvCox(**fair_options)
    estimators[f"FairIndvCox (hidden layer), γ = {weight}"] = models.FairIndvCox(
        **fair_options, **hidden_layer_options
    )
for lipschitz_constant in (0.01, 0.1, 0.3):
    estimators[f"LipschitzCox, L = {lipschitz_constant}"] = models.LipschitzCox(
        lipschitz=lipschitz_constant, **training_options
    )
for weight in (0.1, 10):
    estimators[f"FDCPH, γ = {weight}"] = models.FDCPH(gamma=weight, **training_options)
estimators["CellCox, γ = 5"] = models.CellCox(gamma=5, max_loss=1)

# %% [markdown]
# Each fitted CellCox also gives two controls: its risk model alone, and its cells with their levels
# shuffled.


# %%
def add_predictions(fold, model, train):
    """Add the predictions of `model` and of its two controls to `fold`."""
    shuffled_model = copy(model)
    rng = np.random.default_rng(int(train.checksum(), 16))
    shuffled_model.levels_ = rng.permutation(model.levels_)
    predictors = {
        "CellCox": model.predict,
        "Risk model alone": model.predict_risk,
        "Levels shuffled": shuffled_model.predict,
    }
    for name, predict in predictors.items():
        train_log_hazard = predict(impute(train.X, train.X))
        test_log_hazard = predict(fold.X)
        times, baseline = breslow(train.y["event"], train.y["time"], train_log_hazard, ties="efron")
        curves = Curves(times, baseline[None], test_log_hazard)
        fold.predictions[name] = validation.Prediction(test_log_hazard, curves)


# %% [markdown]
# We fit CellCox fold by fold, so that we can look inside it later. All models share the folds.

# %%
parallel = joblib.Parallel(n_jobs=-1)
held_out = {}
fitted_models = {}
scores = {}
for name, cohort in blind_cohorts.items():
    split_options = {"folds": folds, "repeats": paper.repeats(cohort, max_rows), "seed": seed}
    held_out[name] = validation.held_out(cohort, estimators, **split_options)
    training_sets = [cohort.take(fold.train) for fold in held_out[name]]
    fitted_models[name] = parallel(
        joblib.delayed(fit_cellcox)(train.X, train.y) for train in training_sets
    )
    for fold, model, train in zip(held_out[name], fitted_models[name], training_sets, strict=True):
        add_predictions(fold, model, train)
    scores[name] = validation.score_folds(held_out[name], k)

means = {name: validation.means(dataset_rows) for name, dataset_rows in scores.items()}

# %% [markdown]
# ## Every model's frontier
#
# CellCox's FNDCG is <span title="ours">57.6, 57.9 and 31.6</span> on ROSSI, COMPAS and SUPPORT. The fairest rivals that are as accurate
# reach <span title="as_accurate">36.0, 30.2 and 16.5</span>. On ROSSI some rivals are as fair, but with at least <span title="rossi_cost">2.5</span> points less C-index.

# %% tags=["hide-input"]
plots.use_style()


def create_titled_panels(names, height):
    figure, axes_grid = plots.panels(len(names), columns=min(len(names), 4), height=height)
    for axes, name in zip(axes_grid, names, strict=True):
        axes.set_title(titles[name])
    return figure, zip(axes_grid, names, strict=True)


figure, panels = create_titled_panels(cohorts, height=4.4)
for axes, name in panels:
    points = 100 * means[name].drop(["Risk model alone", "Levels shuffled"]).sort_values("c_index")
    families = points.index.str.split(", ").str[0]
    for family, family_points in points.groupby(families):
        style = {"markersize": 5, "linewidth": 0.8, **plots.look(family, sorted(set(families)))}
        zorder = 3 if family == "CoxPH" else 2
        axes.plot(
            family_points["c_index"], family_points["fndcg"], label=family, zorder=zorder, **style
        )
    default_point = points.loc["CellCox", ["c_index", "fndcg"]]
    axes.scatter(
        *default_point, s=170, facecolors="none", edgecolors="black", label="CellCox's default"
    )
    axes.axhline(points["chance"].mean(), color=plots.GREY, linestyle=":", label="Chance")
    axes.set(xlabel="C-index (%)", ylim=(0, 1.08 * points["fndcg"].max()))
figure.axes[0].set_ylabel(f"FNDCG@{k} (%)")
plots.legend_below(figure, 5)
book.show(figure, "frontier", "A line joins one model's settings. Up and to the right is better.")

# %% [markdown]
# ## Against the Cox model
#
# The C-index and Brier score barely move. The neighbour gap narrows on ROSSI and SUPPORT, and changes
# little on COMPAS.

# %% tags=["hide-input"]
measures = ["fndcg", "c_index", "neighbour_gap", "brier"]
headings = tables.headings(k)


def compare_with_cox(name, measure):
    return fairrepro.paired_difference(scores[name], "CellCox", "CoxPH", measure)


def tabulate_comparison(name):
    table = means[name].loc[["CoxPH", "Risk model alone", "CellCox"], measures]
    table = table.T.map(tables.percent)
    changes = [compare_with_cox(name, measure) for measure in measures]
    table["Change"] = [tables.interval(change, signed=True) for change in changes]
    return table.rename(index=headings).rename_axis(columns=None)


comparison_table = pd.concat(
    {titles[name]: tabulate_comparison(name) for name in cohorts}, names=["Dataset", "Measure"]
)
caption = "Means in per cent. The change is CellCox less CoxPH, with its paired 95% interval."
book.show(comparison_table, "comparison", caption)

# %% [markdown]
# ## Where the gain comes from
#
# Mostly from the cells. The risk model changes FNDCG by <span title="by_risk">−4.7 to −0.7</span> points, cells by <span title="by_cells">+14.4 to +28.7</span>, and
# arranging them by <span title="by_levels">+2.6 to +5.8</span>.
#
# With shuffled levels the C-index is at most <span title="shuffled">51.7</span>, near a coin's 50, yet FNDCG still beats the
# Cox model's everywhere. **FNDCG alone never shows that a score is good.**

# %%
ablation_steps = ["CoxPH", "Risk model alone", "CellCox, γ = 0", "CellCox", "Levels shuffled"]
ablation_scores = {titles[name]: means[name].loc[ablation_steps, measures] for name in cohorts}
ablation_scores = pd.concat(ablation_scores, names=["Dataset", "Model"])
caption = "Each step's scores, in per cent."
book.attach(ablation_scores.map(tables.percent).rename(columns=headings), "controls", caption)

# %% [markdown]
# ## What it costs
#
# ### Its own risk model is more accurate
#
# The risk model beats the Cox model by <span title="risk_gain">1.5, 1.0 and 1.8</span> points of C-index on ROSSI, COMPAS and SUPPORT.
# Cells and levels give back <span title="cost">0.9, 0.7 and 1.5</span>. If accuracy is all that you want, use `predict_risk`.
#
# ### Risk jumps at a border
#
# CellCox obeys no Lipschitz condition
# ([Dwork et al., 2012](https://doi.org/10.1145/2090236.2090255)), and raising the modelled risk can
# lower the score. The neighbour gap, an average, hides both faults.

# %% tags=["hide-input"]
figure, panels = create_titled_panels(cohorts, height=2.5)
for axes, name in panels:
    model = fitted_models[name][0]
    X = held_out[name][0].X
    feature = "age" if "age" in X else X.select_dtypes("number").nunique().idxmax()
    values = np.linspace(X[feature].quantile(0.02), X[feature].quantile(0.98), 400)
    median_person_index = np.argsort(model.predict_risk(X))[len(X) // 2]
    varied_X = X.iloc[np.full(len(values), median_person_index)].assign(**{feature: values})
    smooth_hazard = np.exp(model.predict_risk(varied_X))
    cell_hazard = np.exp(model.predict(varied_X))
    axes.plot(values, smooth_hazard, "--", color=plots.GREY, label="Risk model alone")
    axes.plot(values, cell_hazard, color=plots.look("CellCox")["color"], label="CellCox")
    axes.set(xlabel=feature.replace("_", " ").capitalize(), ylim=0)
figure.supylabel("Hazard, relative to the average", size="medium")
plots.legend_below(figure)
book.show(figure, "steps", "The first test fold's median-risk person, as one feature changes.")

# %% [markdown]
# A border parts <span title="least_split">20</span>% to <span title="most_split">48</span>% of people from their nearest neighbour. One person in twenty
# differs in hazard from that neighbour by a factor of <span title="jumps">1.49, 1.52 and 1.43</span> or more, against <span title="cox_jumps">1.71, 1.26 and 1.31</span> under the Cox model.

# %%
compared_models = ["CoxPH", "Risk model alone", "CellCox"]


def compare_nearest_neighbours(fold, model):
    """Return each person's hazard ratio to their nearest neighbour, and whether cells differ."""
    pool = metrics.Pool(fold.X, 1)
    cell_indices = model.apply(fold.X)
    nearest_indices = [pool.neighbours(person_index, 1)[0] for person_index in range(len(pool))]
    log_hazards = pd.DataFrame(
        {name: fold.predictions[name].log_hazard for name in compared_models}
    )
    ratios = np.exp(abs(log_hazards - log_hazards.to_numpy()[nearest_indices]))
    return ratios.assign(split=cell_indices != cell_indices[nearest_indices])


neighbour_pairs = {
    name: pd.concat(
        map(compare_nearest_neighbours, held_out[name], fitted_models[name], strict=True)
    )
    for name in cohorts
}


# %% tags=["hide-input"]
def summarise_pairs(pair_rows):
    split_share = pd.Series({"Split, %": 100 * pair_rows["split"].mean()})
    ratios = pair_rows[compared_models]
    quantiles = {"Median ratio": ratios.median(), "95th percentile": ratios.quantile(0.95)}
    return pd.concat({"Pairs": split_share, **quantiles})


border_summary = pd.DataFrame(
    {titles[name]: summarise_pairs(pair_rows) for name, pair_rows in neighbour_pairs.items()}
).T
caption = "Hazard ratios between people and their nearest neighbours."
book.attach(border_summary.round(2).rename_axis("Dataset"), "borders", caption)

# %% [markdown]
# ### A refit moves people
#
# A new seed changes nothing, but new data redraws the cells. We take the fits on two training
# folds, which share three quarters of their people, and let both rank everyone. The second replaces
# <span title="replaced">19, 13 and 9</span>% of the first's riskiest quarter. For the Cox model it is <span title="cox_replaced">15, 3 and 4</span>%.


# %%
def compute_replaced_share(predictors, X):
    """Return the mean share of one predictor's riskiest quarter that another does not flag."""
    top_quartile_flags = [metrics.flag_highest(predict(X), 0.25) for predict in predictors]
    flag_pairs = permutations(top_quartile_flags, 2)
    return np.mean([(first & ~second).sum() / first.sum() for first, second in flag_pairs])


replaced_shares = {}
for name, cohort in blind_cohorts.items():
    X = impute(cohort.X, cohort.X)
    cellcox_fits = fitted_models[name][:folds]
    cox_fits = [
        models.CoxPH().fit(X.iloc[fold.train], cohort.y[fold.train])
        for fold in held_out[name][:folds]
    ]
    predictors_by_model = {
        "CoxPH": [model.predict for model in cox_fits],
        "Risk model alone": [model.predict_risk for model in cellcox_fits],
        "CellCox": [model.predict for model in cellcox_fits],
    }
    replaced_shares[titles[name]] = {
        model_name: compute_replaced_share(predictors, X)
        for model_name, predictors in predictors_by_model.items()
    }
replaced_shares = pd.DataFrame(replaced_shares).T.rename_axis("Dataset")
book.attach(
    replaced_shares.map(tables.percent), "refits", "Per cent replaced, over all pairs of folds."
)

# %% [markdown]
# ### Calibration
#
# Predicted risks are off by <span title="large_error">1.2</span> points or less on average on COMPAS and SUPPORT, and by <span title="rossi_error">1.8</span> on
# ROSSI (Cox: <span title="cox_large_error">1.3</span> and <span title="cox_rossi_error">3.0</span>). Broad bands cannot vouch for a single cell.


# %%
def compute_calibration(name, model):
    cohort = cohorts[name]
    horizon, rate = validation.decision_rule(cohort)
    risk = validation.out_of_fold(held_out[name], model, horizon, rate)["risk"]
    single_group = np.zeros(len(cohort))
    return metrics.group_calibration(
        cohort.y, risk, horizon, sensitive_features=single_group, bins=5
    )


# %% tags=["hide-input"]
figure, panels = create_titled_panels(cohorts, height=2.7)
calibration_errors = pd.DataFrame(dtype=float)
for axes, name in panels:
    for model in ("CoxPH", "CellCox"):
        bands = compute_calibration(name, model)
        x = 100 * bands["predicted"]
        y = 100 * bands["observed"]
        error_bars = abs(100 * bands[["observed_low", "observed_high"]].T - y)
        axes.errorbar(
            x, y, error_bars, linewidth=0.8, markersize=4, label=model, **plots.look(model)
        )
        calibration_errors.loc[titles[name], model] = abs(x - y).mean()
    axes.axline((x.mean(), x.mean()), slope=1, color=plots.GREY, linestyle="--", linewidth=1)
    axes.set_xlabel("Predicted risk (%)")
figure.supylabel("Kaplan-Meier risk (%)", size="medium")
plots.legend_below(figure)
caption = (
    "Held-out fifths of risk, with 95% intervals, once three quarters of events have happened."
)
book.show(figure, "calibration", caption)
book.attach(
    calibration_errors.round(1).rename_axis("Dataset"),
    "calibration_errors",
    "Mean errors, in points.",
)

# %% [markdown]
# ### Groups
#
# Nothing in CellCox aims at [group fairness](bridge.ipynb). We compare each attribute's two largest
# groups on five rates. Of those <span title="gaps">25</span> gaps, it clearly widens <span title="wider">none</span> and narrows <span title="narrower">none</span>.

# %%
grouped_cohorts = {name: cohort for name, cohort in cohorts.items() if cohort.groups.shape[1]}
gaps = {}
for name, cohort in grouped_cohorts.items():
    paired_folds = [fold.keeping("CoxPH", "CellCox") for fold in held_out[name]]
    gaps[name] = validation.score_groups(cohort, paired_folds)

# %% tags=["hide-input"]
table_rows = {}
signs = []
gap_rows = pd.concat(gaps, names=["name"])
for (name, _), pair_rows in gap_rows.groupby(["name", "attribute"], sort=False):
    first_repeat = pair_rows.query("repeat == 0 and model == 'CoxPH'")
    first_label, second_label = (
        f"{first_repeat[prefix].iloc[0]} ({first_repeat[prefix + '_count'].sum():,})"
        for prefix in ("first", "second")
    )
    for gap, label in validation.GAPS.items():
        change = validation.gap_change(pair_rows, "CellCox", "CoxPH", gap)
        row = validation.means(pair_rows)[gap].apply(tables.percent, signed=True)
        row["Change in size"] = tables.interval(change, signed=True)
        table_rows[f"{titles[name]}: {first_label} minus {second_label}", label] = row
        signs.append(change.sign)
caption = "Gaps in points, with both models flagging the same share."
table = pd.DataFrame(table_rows).T.rename_axis(index=["Groups", "Gap"], columns=None)
book.attach(table, "group_gaps", caption)

# %% [markdown]
# Proxies gather a group into the same cells, even blind. On COMPAS, African-Americans are <span title="lowest">26</span>% of
# the fifth of people in the lowest cells, and <span title="highest">73</span>% in the highest. Here we fit on everyone,
# once blind and once given the groups.


# %%
def assign_cells(X, y):
    """Fit CellCox, and return its table of cells and each person's cell index."""
    model = fit_cellcox(X, y)
    return model.cells_, model.apply(impute(X, X))


cell_assignments = {}
for name, cohort in grouped_cohorts.items():
    feature_sets = [blind_cohorts[name].X, blind_cohorts[name].X.join(cohort.groups)]
    cell_assignments[name] = parallel(
        joblib.delayed(assign_cells)(X, cohort.y) for X in feature_sets
    )

# %% tags=["hide-input"]
figure, panels = create_titled_panels(grouped_cohorts, height=2.8)
purity = {}
quintile_shares = {}
for axes, name in panels:
    blind_assignment, aware_assignment = cell_assignments[name]
    cells, cell_indices = blind_assignment
    _, aware_cell_indices = aware_assignment
    groups = cohorts[name].groups.astype(str)
    partitions = {
        "Random cells": np.random.default_rng(seed).permutation(cell_indices),
        "CellCox, blind": cell_indices,
        "CellCox, given the groups": aware_cell_indices,
    }
    for attribute, labels in groups.items():
        counts = {
            variant: pd.crosstab(partition, labels) for variant, partition in partitions.items()
        }
        shares = {
            variant: table.max(axis=1).sum() / len(cell_indices)
            for variant, table in counts.items()
        }
        purity[titles[name], attribute] = shares

    largest_group = groups.iloc[:, 0].mode()[0]
    is_member = groups.iloc[:, 0] == largest_group
    membership_by_level = is_member.to_numpy()[np.argsort(cell_indices, kind="stable")]
    quintile_shares[titles[name]] = [
        quintile.mean() for quintile in np.array_split(membership_by_level, 5)
    ]
    share = is_member.groupby(cell_indices).mean()
    marker_area = 120 * cells["people"] / cells["people"].max()
    style = {"color": plots.look("CellCox")["color"], "alpha": 0.5, "linewidths": 0}
    axes.scatter(np.exp(cells["log_hazard"]), 100 * share, marker_area, **style)
    axes.axhline(100 * is_member.mean(), color=plots.GREY, linestyle="--", linewidth=1)
    axes.set(title=f"{titles[name]}: {largest_group}", ylim=(-5, 105))
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
figure.supxlabel("Hazard, relative to the average", size="medium")
figure.supylabel("Share of the cell (%)", size="medium")
caption = "The largest group's share of each blind cell. Area is people; the line is the cohort."
book.show(figure, "make_up", caption)

quintile_shares = pd.DataFrame(
    quintile_shares, ["Lowest", "Second", "Third", "Fourth", "Highest"]
).T
book.attach(
    quintile_shares.map(tables.percent).rename_axis("Dataset"), "fifths", "That share, by fifth."
)
purity = pd.DataFrame(purity).T.rename_axis(["Dataset", "Attribute"])
book.attach(purity.map(tables.percent), "purity", "Per cent in their cell's largest group.")
book.keep(
    pd.concat(dataset_rows.assign(dataset=name) for name, dataset_rows in scores.items()),
    blind_cohorts,
)

# %% [markdown]
# *Purity* is the share of people in their own cell's largest group.
# Blind cells are up to <span title="excess">5.8</span> points purer than random ones.
# Given the groups, they are at least
# <span title="given_purity">81</span>% pure, and FNDCG [can reward that](bridge.ipynb). **Always fit on `cohort.blind()`.**
#
# CellCox is built for one metric, with equal weight on each standardised feature. If "alike" means
# something else for your people, pass your own `feature_weights`.

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]
    real_titles = [titles[name] for name in real_datasets]

    def format_range(values):
        return " to ".join(
            tables.percent(limit, signed=True) for limit in (min(values), max(values))
        )

    def format_percentages(values, digits=1):
        return tables.listing(tables.percent(value, digits) for value in values)

    cellcox_scores = {}
    best_baseline_fndcg = {}
    best_baseline_c_index = {}
    for name in real_datasets:
        cellcox_scores[name] = means[name].loc["CellCox"]
        is_baseline = means[name].index.str.match(
            "FDCPH|CoxPH|RSF|DeepSurv|FairIndvCox|LipschitzCox"
        )
        baseline_scores = means[name][is_baseline]
        is_as_accurate = baseline_scores["c_index"] >= cellcox_scores[name]["c_index"]
        is_as_fair = baseline_scores["fndcg"] >= cellcox_scores[name]["fndcg"]
        best_baseline_fndcg[name] = baseline_scores["fndcg"][is_as_accurate].max()
        best_baseline_c_index[name] = baseline_scores["c_index"][is_as_fair].max()
        assert compare_with_cox(name, "fndcg").sign > 0, (
            f"CellCox is clearly fairer than the Cox model on {paper.title(name)}"
        )
        assert best_baseline_fndcg[name] < cellcox_scores[name]["fndcg"], (
            f"no rival that is as accurate is as fair on {paper.title(name)}"
        )
        assert compare_with_cox(name, "c_index").sign == 0, (
            f"CellCox's C-index does not clearly change on {paper.title(name)}"
        )
        assert abs(compare_with_cox(name, "brier").mean) < 0.003, (
            f"CellCox's Brier score barely moves on {paper.title(name)}"
        )
        gap_change = compare_with_cox(name, "neighbour_gap").mean
        assert abs(gap_change) < 0.01 if name == "compas" else gap_change < 0, (
            "the neighbour gap narrows, except on COMPAS, where it changes little"
        )
    assert best_baseline_c_index["rossi"] < cellcox_scores["rossi"]["c_index"], (
        "the rivals that are as fair on ROSSI are less accurate"
    )

    fndcg = ablation_scores["fndcg"].unstack().loc[real_titles]
    c_index = ablation_scores["c_index"].unstack().loc[real_titles]
    ratio = fndcg["CellCox"] / fndcg["CoxPH"]
    step_effects = fndcg[ablation_steps].diff(axis=1)
    risk_model_effect = step_effects["Risk model alone"]
    cell_effect = step_effects["CellCox, γ = 0"]
    level_effect = step_effects["CellCox"]
    c_index_gain = c_index["Risk model alone"] - c_index["CoxPH"]
    c_index_loss = c_index["Risk model alone"] - c_index["CellCox"]
    assert cell_effect.mean() > level_effect.mean() + risk_model_effect.mean(), (
        "most of the gain comes from the cells"
    )
    assert (fndcg["Levels shuffled"] > fndcg["CoxPH"]).all(), (
        "shuffled levels beat the Cox model's FNDCG"
    )
    assert c_index["Levels shuffled"].max() < 0.6, "shuffled levels have a C-index near a coin's"
    assert min(c_index_gain.min(), c_index_loss.min()) > 0, (
        "the risk model beats the Cox model, and the cells give some of that back"
    )

    split_percentages = border_summary["Pairs", "Split, %"][real_titles]
    tail_ratios = border_summary["95th percentile"].loc[real_titles]
    large_cohort_errors = calibration_errors.loc[["COMPAS", "SUPPORT"]].max()
    assert (replaced_shares["CellCox"] > replaced_shares["CoxPH"])[["COMPAS", "SUPPORT"]].all(), (
        "a refit moves more people under CellCox than under the Cox model"
    )
    assert quintile_shares["Highest"]["COMPAS"] > quintile_shares["Lowest"]["COMPAS"], (
        "African-Americans are a larger share of the highest cells than of the lowest"
    )

    book.quote(
        least_ratio=f"{ratio.min():.1f}",
        most_ratio=f"{ratio.max():.1f}",
        ours=format_percentages(fndcg["CellCox"]),
        as_accurate=format_percentages(best_baseline_fndcg.values()),
        rossi_cost=tables.percent(
            cellcox_scores["rossi"]["c_index"] - best_baseline_c_index["rossi"]
        ),
        by_risk=format_range(risk_model_effect),
        by_cells=format_range(cell_effect),
        by_levels=format_range(level_effect),
        risk_gain=format_percentages(c_index_gain),
        cost=format_percentages(c_index_loss),
        replaced=format_percentages(replaced_shares["CellCox"][real_titles], 0),
        cox_replaced=format_percentages(replaced_shares["CoxPH"][real_titles], 0),
        shuffled=tables.percent(c_index["Levels shuffled"].max()),
        least_split=f"{split_percentages.min():.0f}",
        most_split=f"{split_percentages.max():.0f}",
        jumps=tables.listing(f"{tail_ratio:.2f}" for tail_ratio in tail_ratios["CellCox"]),
        cox_jumps=tables.listing(f"{tail_ratio:.2f}" for tail_ratio in tail_ratios["CoxPH"]),
        large_error=f"{large_cohort_errors['CellCox']:.1f}",
        cox_large_error=f"{large_cohort_errors['CoxPH']:.1f}",
        rossi_error=f"{calibration_errors['CellCox']['ROSSI']:.1f}",
        cox_rossi_error=f"{calibration_errors['CoxPH']['ROSSI']:.1f}",
        gaps=len(signs),
        wider=signs.count(1) or "none",
        narrower=signs.count(-1) or "none",
        lowest=tables.percent(quintile_shares["Lowest"]["COMPAS"], 0),
        highest=tables.percent(quintile_shares["Highest"]["COMPAS"], 0),
        excess=tables.percent((purity["CellCox, blind"] - purity["Random cells"]).max()),
        given_purity=f"{np.floor(100 * purity['CellCox, given the groups'].min()):.0f}",
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/cells.ipynb out.ipynb -p datasets rossi -p seed 4 -p max_rows 400
# ```
