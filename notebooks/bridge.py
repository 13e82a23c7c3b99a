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
# # Groups and individuals together
#
# [FNDCG](method.ipynb) never mentions a group, and the [group definitions](definitions.ipynb) never
# mention a person. Does pursuing one help the other? Seldom. Raising FNDCG leaves most group gaps
# much as they were, and closing a gap can split identical people. On the COMPAS data, letting
# FairIndvCox see race about doubles its racial gap in who is flagged.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,kkbox,support"  # simulated stand-ins are left out
attribute = "race"  # a dataset without it uses its first group column
horizon = None  # in the dataset's time unit; by default, when 3/4 of its events have happened
rate = None  # the share flagged; by default, the probability of the event by the horizon
threshold = 0.5  # of the recidivism classifier
folds = 5
seed = 0
epochs = 50
gamma = 1.0
k = 10
max_rows = None
kkbox_rows = 10_000

# %% [markdown]
# We measure both kinds of fairness on the same predictions, for the real datasets.

# %% tags=["remove-stdout"]
import numpy as np
import pandas as pd

import fairrepro
from fairrepro import book, metrics, models, paper, plots, tables, validation

loaded_cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows, simulated=False)
cohorts = {name: cohort for name, cohort in loaded_cohorts.items() if not cohort.groups.empty}
if not any(attribute in cohort.groups for cohort in cohorts.values()):
    raise ValueError(f"None of these datasets has the attribute {attribute!r}.")
if not 0 < threshold < 1:
    raise ValueError("threshold must be between 0 and 1.")

# %% [markdown]
# ## Every model on both
#
# We take the [paper's five models](results.ipynb), its [ablation](lipschitz.ipynb) and our
# [CellCox](cells.ipynb). Unless marked "given race", they are *blind*: protected attributes are out
# of both features and similarity. So FNDCG differs from the main results.

# %%
training_options = {"epochs": epochs, "random_state": seed}
estimators = paper.rivals(gamma=gamma, k=k, epochs=epochs, seed=seed)
estimators["LipschitzCox"] = models.LipschitzCox(gamma=gamma, **training_options)
estimators["CellCox"] = models.CellCox(random_state=seed)


def predict_held_out(cohort, estimators):
    repeats = paper.repeats(cohort, max_rows)
    return validation.held_out(cohort, estimators, folds=folds, repeats=repeats, seed=seed)


blind_cohorts = {name: cohort.blind() for name, cohort in cohorts.items()}
decision_rules = {
    name: validation.decision_rule(cohort, horizon, rate) for name, cohort in blind_cohorts.items()
}
blind_folds = {name: predict_held_out(cohort, estimators) for name, cohort in blind_cohorts.items()}

# %% [markdown]
# Every model flags the same share of people, or it could shrink its gaps by flagging fewer. Rates
# are taken [at a horizon](censored_groups.ipynb): <span title="rossi_horizon">40</span> weeks on ROSSI, <span title="compas_horizon">364</span> days on COMPAS
# and <span title="support_horizon">250</span> on SUPPORT. Here a *gap* has a sign: it is the rate of the group with the most
# people, minus that of the next. So a positive FPR gap means that the first is more often flagged
# wrongly. Smaller groups are too noisy to tell models apart;
# [the full tables](#the-full-tables) bring them in.

# %%
attributes = {
    name: attribute if attribute in cohort.groups else cohort.groups.columns[0]
    for name, cohort in cohorts.items()
}


def score_group_gaps(name, held_out):
    gap_rows = validation.score_groups(cohorts[name], held_out, *decision_rules[name])
    return gap_rows.assign(dataset=name)


rows = pd.concat(
    validation.score_folds(held_out, k).merge(score_group_gaps(name, held_out))
    for name, held_out in blind_folds.items()
)
attribute_rows = rows[rows["attribute"] == rows["dataset"].map(attributes)]

# %% tags=["hide-input"]
plots.use_style()
plotted_gaps = ["fpr_gap", "fnr_gap", "ppv_gap"]
figure, axes_grid = plots.panels(3 * len(cohorts), columns=len(cohorts), height=2.1, sharex="col")
axes_grid = np.reshape(axes_grid, (3, -1))
dataset_groups = attribute_rows.groupby("dataset", sort=False)
for column, (name, dataset_rows) in zip(axes_grid.T, dataset_groups, strict=True):
    first_group, second_group = dataset_rows[["first", "second"]].iloc[0]
    column[0].set_title(f"{paper.title(name)}\n{first_group} − {second_group}")
    column[-1].set_xlabel(f"FNDCG@{k} (%)")
    for axes, gap in zip(column, plotted_gaps, strict=True):
        for model, mean_scores in (100 * validation.means(dataset_rows)).iterrows():
            style = plots.look(model, list(estimators))
            axes.scatter(mean_scores["fndcg"], mean_scores[gap], label=model, **style)
        axes.axhline(0, color=plots.GREY, linewidth=1)
        axes.margins(0.1)
for axes, gap in zip(axes_grid[:, 0], plotted_gaps, strict=True):
    axes.set_ylabel(f"{validation.GAPS[gap]} gap, points")
plots.legend_below(figure)
book.show(figure, "plot", "Blind models' gaps against their FNDCG. The grey line is parity.")

# %% [markdown]
# FairIndvCox and CellCox lie far to the right. Yet on COMPAS every model wrongly flags
# African-Americans more often, by <span title="least_fpr">14.2</span> to <span title="most_fpr">16.0</span> points.
#
# Read a small gap together with the C-index, for a model that guesses has no gap in its error rates.
# On SUPPORT, FairIndvCox comes nearest to equalised odds, but its C-index is the lowest:
# <span title="least_c">58.0</span>, against the best model's <span title="most_c">62.3</span>.
#
# ## Does raising FNDCG narrow group gaps?
#
# We compare those two with CoxPH on every attribute, by the gaps in selection rate, FPR, FNR, PPV
# and concordance. A change is *clear* if its paired 95%
# interval excludes zero.

# %%
gap_changes = {
    (model, name, column, gap): validation.gap_change(pair_rows, model, "CoxPH", gap)
    for model in ("FairIndvCox", "CellCox")
    for (name, column), pair_rows in rows.groupby(["dataset", "attribute"], sort=False)
    for gap in validation.GAPS
}

# %% [markdown]
# Both clearly raise FNDCG on ROSSI, COMPAS and SUPPORT; on average, only FairIndvCox loses over a
# point of C-index. But of <span title="tried">50</span> comparisons, the gap is clearly narrower in <span title="narrower">1</span> and wider in <span title="wider">0</span>.
# If nothing had moved, luck would still make about <span title="by_luck">2.5</span> look clear. One exception is SUPPORT's
# racial gap in who is flagged, which FairIndvCox narrows by <span title="support_narrows">10.1 (5.9 to 14.3)</span> points.
#
# In a blind model, nothing in FNDCG pushes a gap either way. It favours whichever features keep like
# people together, and those may be stronger or weaker proxies for the group. So gaps must be
# measured in their own right.
#
# ## Is individual fairness shared equally?
#
# FNDCG is a mean over people, so we can take it by group. Chance, which a constant score earns,
# differs by group too.

# %%
group_labels = {
    name: cohort.groups[attributes[name]].astype("string").fillna("(missing)")
    for name, cohort in cohorts.items()
}


def compute_fndcg_samples(fold):
    """Return each test person's FNDCG at chance level and under three models."""
    pool = metrics.Pool(fold.X, k)
    constant_score = np.zeros(len(pool))
    samples = {"Chance": metrics.fndcg_samples(pool, None, constant_score, k, concordance=False)}
    for model in ("CoxPH", "FairIndvCox", "CellCox"):
        samples[model] = metrics.fndcg_samples(pool, fold.y, fold.predictions[model].log_hazard, k)
    return pd.DataFrame(samples, fold.test)


fndcg_by_group = {}
for name, held_out in blind_folds.items():
    samples = pd.concat(map(compute_fndcg_samples, held_out))
    person_means = samples.groupby(level=0).mean()
    grouped = person_means.groupby(group_labels[name])
    fndcg_by_group[name] = grouped.mean().assign(count=grouped.size())

# %% [markdown]
# The two largest groups fare alike on ROSSI and SUPPORT. On COMPAS, CoxPH gives African-Americans
# <span title="cox_first">24.8</span> and Caucasians <span title="cox_second">31.9</span>, where chance gives <span title="chance_first">11.0</span> and <span title="chance_second">11.9</span>.
# FairIndvCox adds <span title="fair_adds">13.2 and 16.9</span> points, and CellCox <span title="cells_adds">28.9 and 28.7</span>.
#
# ## Given race
#
# The main results keep every feature, as the paper seems to. Models "given race" likewise get all
# the group columns, sex included, in their score and in any similarity that they optimise.

# %%
aware_models = {model: estimators[model] for model in ("CoxPH", "FairIndvCox")}
aware_folds = {}
gap_frames = []
for name, cohort in cohorts.items():
    aware_folds[name] = predict_held_out(cohort, aware_models)
    for setting, held_out in {"blind": blind_folds[name], "given race": aware_folds[name]}.items():
        paired_folds = [fold.keeping("CoxPH", "FairIndvCox") for fold in held_out]
        dataset_rows = score_group_gaps(name, paired_folds)
        dataset_rows["model"] += f", {setting}"
        gap_frames.append(dataset_rows[dataset_rows["attribute"] == attributes[name]])
awareness_rows = pd.concat(gap_frames)

# %% tags=["hide-input"]
figure, panels = plots.dataset_panels(awareness_rows, height=2.6, sharey=True)
for axes, dataset_rows in panels:
    for model, gaps in (100 * validation.by_fold(dataset_rows, "selection_rate_gap")).items():
        style = plots.look(model.split(",")[0])
        axes.plot(gaps, [model] * len(gaps), ls="", alpha=0.5, **style)
        axes.plot(gaps.mean(), model, "|", color="black", markersize=18)
    axes.axvline(0, color=plots.GREY, linewidth=1)
    first_group, second_group = dataset_rows[["first", "second"]].iloc[0]
    axes.set(xlabel=f"{first_group} − {second_group}", ylim=(3.5, -0.5))
caption = "The gap in the share flagged, in points, on each fold. Bars are means."
book.show(figure, "given_plot", caption)

mean_gaps = awareness_rows.pivot_table("selection_rate_gap", "model", "dataset", sort=False)
table = mean_gaps.map(tables.percent, signed=True).rename(columns=paper.title)
book.show(table.rename_axis(index="Model", columns=None), "given", "The mean gaps, in points.")

# %% [markdown]
# On COMPAS, FairIndvCox given race widens the gap by <span title="over_cox">23.2 (18.7 to 27.7)</span> points over CoxPH given race, and by
# <span title="over_blind">25.5 (21.3 to 29.7)</span> over its blind self. On ROSSI, giving race reverses the sign of CoxPH's gap.
#
# Averaging signed gaps cancels noise, but can hide a model that favours a different group each time
# it is trained. Single folds of FairIndvCox given race run from <span title="support_low">−56.9</span> to
# <span title="support_high">+28.3</span> on SUPPORT, and from <span title="rossi_low">−27.6</span> to <span title="rossi_high">+23.6</span> on ROSSI. So there it is
# uncertain how the size of the mean gap changes from its blind self's: <span title="support_change">+35.8 (−36.2 to +107.8)</span> and <span title="rossi_change">+14.3 (−0.4 to +29.0)</span>.
#
# ## Race in the similarity
#
# If race helps to define "similar", a score can earn FNDCG by keeping races apart. To test that, we
# add 1 to blind CoxPH's log-hazard for the largest group. A measure of fairness should mark this down.


# %%
def score_with_penalty(name):
    """Yield each fold's FNDCG by model, including a CoxPH that penalises the largest group."""
    in_largest_group = (group_labels[name] == group_labels[name].mode()[0]).to_numpy(bool)
    for fold, aware_fold in zip(blind_folds[name], aware_folds[name], strict=True):
        scores = {model: prediction.log_hazard for model, prediction in fold.predictions.items()}
        scores["CoxPH, penalised"] = scores["CoxPH"] + in_largest_group[fold.test]
        scores["Chance"] = np.zeros(len(fold.test))
        pools = {"Left out": metrics.Pool(fold.X, k), "Included": metrics.Pool(aware_fold.X, k)}
        for model, score in scores.items():
            row = {"dataset": name, "model": model, "repeat": fold.repeat, "fold": fold.fold}
            fndcg = {
                variant: metrics.fndcg(pool, fold.y, score, k) for variant, pool in pools.items()
            }
            yield row | fndcg


similarity_rows = pd.DataFrame(row for name in cohorts for row in score_with_penalty(name))

# %% [markdown]
# With protected attributes out of the similarity, FNDCG clearly falls, by <span title="falls">4.5, 4.3 and 0.9</span> points on
# ROSSI, COMPAS and SUPPORT. With them in, it overlooks the discrimination on ROSSI, and **rewards
# it**, rising by <span title="compas_reward">3.4 (2.8 to 4.0)</span> on COMPAS and <span title="support_reward">2.6 (2.1 to 3.1)</span> on SUPPORT. So an [audit](audit.ipynb)
# leaves group columns out by default.
#
# ## Does a group-fair classifier treat like people alike?
#
# Now the converse. We return to the [logistic model of rearrest](recidivism.ipynb), if this run has
# COMPAS.

# %%
from fairrepro import DataUnavailable

people = None
if "compas" in map(paper.counterpart, cohorts):
    try:
        people = paper.rearrests("sex" if attribute == "sex" else "race")
    except DataUnavailable:
        print("ProPublica's two-year table is missing, so this section is skipped.")

# %% [markdown]
# The model and its folds are that chapter's.

# %%
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

search = GridSearchCV(
    make_pipeline(FunctionTransformer(np.log1p), StandardScaler(), LogisticRegression()),
    {"logisticregression__C": [0.001, 0.01, 0.1, 1.0, 10.0]},
    scoring="neg_log_loss",
    cv=StratifiedKFold(3, shuffle=True, random_state=seed),
)
splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)

# %% [markdown]
# On each training fold, fairlearn sets thresholds for the two largest groups to meet a definition
# ([Hardt et al., 2016](https://arxiv.org/abs/1610.02413)).

# %%
from fairlearn.postprocessing import ThresholdOptimizer

constraints = {"Statistical parity": "demographic_parity", "Equalised odds": "equalized_odds"}


def fit_threshold_optimizer(model, constraint, X, outcome, groups):
    optimizer = ThresholdOptimizer(
        estimator=model, constraints=constraint, prefit=True, predict_method="predict_proba"
    )
    return optimizer.fit(X, outcome, sensitive_features=groups)


# %% [markdown]
# Every rule then decides for the people held out. The adjusted ones draw lots for some.


# %%
def predict_decisions(X, outcome, groups, largest_groups):
    """Yield each test fold's flags under one threshold and under each constraint."""
    random_states = {name: np.random.RandomState(seed) for name in constraints}
    for fold, (train, test) in enumerate(splitter.split(X, outcome)):
        model = search.fit(X[train], outcome[train]).best_estimator_
        train = train[np.isin(groups[train], largest_groups)]
        test = test[np.isin(groups[test], largest_groups)]
        flags = {"One threshold": model.predict_proba(X[test])[:, 1] >= threshold}
        for name, constraint in constraints.items():
            optimizer = fit_threshold_optimizer(
                model, constraint, X[train], outcome[train], groups[train]
            )
            flags[name] = optimizer.predict(
                X[test], sensitive_features=groups[test], random_state=random_states[name]
            )
        yield pd.DataFrame(flags, test, dtype=bool).assign(fold=fold)


# %% [markdown]
# *Twins* are two people of a test fold with identical features, one from each group. A rule
# *splits* them if it flags only one.


# %%
def score_consistency(people, flags, fold):
    """Return the individual fairness metrics of `flags`."""
    table = people.X.join(flags.rename("flag"), how="inner").assign(fold=fold, group=people.groups)
    first_group, second_group = (group_rows for _, group_rows in table.groupby("group"))
    twins = first_group.merge(second_group, on=[*people.X, "fold"])
    test_folds = [
        (fold_rows[list(people.X)], fold_rows["flag"]) for _, fold_rows in table.groupby("fold")
    ]
    fndcg = [metrics.fndcg(X, None, flag, k, concordance=False) for X, flag in test_folds]
    return {
        "FNDCG": np.mean(fndcg),
        "Chance": np.mean([metrics.fndcg_chance(X, k) for X, _ in test_folds]),
        "Neighbour gap": np.mean([metrics.neighbour_gap(X, flag, k) for X, flag in test_folds]),
        "Twins split": (twins["flag_x"] != twins["flag_y"]).mean(),
        "twins": len(twins),
    }


# %% [markdown]
# The group measures pool the folds.


# %%
def score_parity(people, flags):
    """Return the accuracy and the group fairness gaps of `flags`."""
    outcome = people.outcome[flags.index]
    groups = people.groups[flags.index]
    gaps = metrics.group_gaps(outcome, flags, sensitive_features=groups, draws=0)["gap"]
    return {
        "Accuracy": (flags == outcome).mean(),
        "Selection rate gap": gaps["statistical parity"],
        "Equalised odds gap": gaps["equalised odds"],
    }


# %% [markdown]
# A lottery that reads nothing about anyone is the control.

# %%
if people:
    largest_groups = people.groups.value_counts().index[:2]
    X = people.X.to_numpy(float)
    outcome = people.outcome.to_numpy()
    groups = people.groups.to_numpy(str)
    decisions = pd.concat(predict_decisions(X, outcome, groups, largest_groups))
    uniform_draws = np.random.default_rng(seed).random(len(people.X))[decisions.index]
    decisions["Lottery"] = uniform_draws < decisions["One threshold"].mean()
    fold_indices = decisions.pop("fold")
    rule_scores = {
        rule: score_parity(people, flags) | score_consistency(people, flags, fold_indices)
        for rule, flags in decisions.items()
    }

# %% tags=["hide-input"]
if people:
    classifier_scores = pd.DataFrame.from_dict(rule_scores, orient="index").rename_axis("Rule")
    shown_columns = classifier_scores.columns.drop(["Chance", "twins"])
    chance = tables.percent(classifier_scores["Chance"].mean())
    caption = (
        f"{tables.listing(largest_groups)} defendants, held out, in per cent. "
        f"FNDCG is of the decision, without the concordance factor; chance earns {chance}."
    )
    table = tables.group_table(
        classifier_scores.assign(count=len(decisions)), caption, shown_columns
    )
    book.show(table, "classifier")

# %% [markdown]
# One threshold splits none of the <span title="twins">3,566</span> pairs. Each adjusted rule closes its gap, but must
# split the twins between its thresholds. The lottery closes both gaps, and splits half. Whether
# splitting is unfair depends on whether twins are truly alike: if one group is policed more, the
# same record may stand for different conduct, and treating it differently may be fairer.
#
# ## Choosing a definition
#
# Start from the harm, and choose before seeing the results.
#
# | If | look first at |
# |---|---|
# | a flag brings a penalty | predictive equality (FPR) |
# | a flag brings help | equal opportunity (FNR) |
# | both errors do serious harm | equalised odds |
# | the score is read as a probability | predictive parity and calibration |
# | the recorded outcome is biased | statistical parity |
# | the score orders a queue | concordance imparity |
# | like cases get unlike answers | the neighbour gap and FNDCG, with a defensible similarity |
#
# Report the others too, with counts, intervals and accuracy, and say which gaps you accepted.
#
# ## What no metric settles
#
# - **Whether the outcome is right.** Rearrest is not reoffending, and no formula corrects for that.
# - **Who is alike.** Someone chooses the features and their weights.
# - **Which groups count.** The categories are the record-keeper's, and small groups escape measurement.
# - **What a flag leads to.** Errors weigh differently if it brings a cell or a caseworker.
# - **Whether to predict at all.** Equal error rates can be equally unacceptable.
#
# These are questions of values and law
# ([Berk et al., 2021](https://doi.org/10.1177/0049124118782533)), for the people affected and those
# who answer for the decision.
#
# ## The full tables


# %% tags=["hide-input"]
def count_group_sizes(pair_rows):
    fold_rows = pair_rows.query("repeat == 0").drop_duplicates("fold")
    return fold_rows[["first_count", "second_count"]].sum()


def tabulate_by_group_pair(rows, format_table):
    blocks = {}
    for name, dataset_rows in rows.groupby("dataset", sort=False):
        first_group, second_group = dataset_rows[["first", "second"]].iloc[0]
        first_count, second_count = count_group_sizes(dataset_rows)
        pair_label = f"{first_group} ({first_count:,}) minus {second_group} ({second_count:,})"
        blocks[f"{paper.title(name)}: {pair_label}"] = format_table(dataset_rows)
    return pd.concat(blocks, names=["Groups", "Model"])


def format_gaps(dataset_rows):
    gaps = validation.means(dataset_rows)[list(validation.GAPS)]
    return gaps.map(tables.percent, signed=True).rename(columns=validation.GAPS)


def format_scores_and_gaps(dataset_rows):
    overall_scores = validation.means(dataset_rows)[["fndcg", "neighbour_gap", "c_index"]]
    overall_scores = overall_scores.map(tables.percent).rename(columns=tables.HEADINGS)
    column_blocks = {
        "Everyone, %": overall_scores,
        "Gap between the groups, points": format_gaps(dataset_rows),
    }
    return pd.concat(column_blocks, axis=1)


setting_rows = {
    paper.title(name): {
        "Attribute": attributes[name],
        "Horizon": f"{decision_rules[name][0]:g}",
        "Flagged, %": tables.percent(decision_rules[name][1]),
        "Pool": round(dataset_rows["pool"].mean()),
        "Chance, %": tables.percent(dataset_rows["chance"].mean()),
    }
    for name, dataset_rows in attribute_rows.groupby("dataset", sort=False)
}
table = pd.DataFrame.from_dict(setting_rows, orient="index").rename_axis("Dataset")
book.attach(table, "setting", "Horizons, shares flagged, pools and chance.")
table = tabulate_by_group_pair(attribute_rows, format_scores_and_gaps)
book.attach(table, "together", "Every blind model's scores and gaps.")

widest_gaps = {}
definitions = ["statistical parity", "equalised odds", "predictive parity"]
for name, held_out in blind_folds.items():
    y = cohorts[name].y
    group_options = {"sensitive_features": group_labels[name]}
    horizon_time, flagged_share = decision_rules[name]
    for model in estimators:
        predictions = validation.out_of_fold(held_out, model, horizon_time, flagged_share)
        flagged = predictions["flagged"]
        gaps = metrics.horizon_gaps(y, flagged, horizon_time, seed=seed, **group_options)
        gaps = gaps.loc[definitions]
        imparity = metrics.concordance_imparity(y, predictions["percentile"], **group_options)
        gap_cells = tables.gaps_table(gaps, "").frame["Gap, points"].to_dict()
        size_label = f"{gaps['compared'].iloc[0]} groups, {gaps['count'].iloc[0]:,} people"
        gap_cells["Concordance imparity"] = tables.percent(imparity)
        widest_gaps[f"{paper.title(name)}: {size_label}", model] = gap_cells
widest_gaps = pd.DataFrame.from_dict(widest_gaps, orient="index").rename_axis(["Groups", "Model"])
caption = "The widest gaps among all groups of 30 or more. Check the intervals before ranking."
book.attach(widest_gaps, "widest", caption)

change_rows = {}
for (model, name, column, gap), change in gap_changes.items():
    pair_rows = rows[(rows["dataset"] == name) & (rows["attribute"] == column)]
    person_count = count_group_sizes(pair_rows).sum()
    row_key = (model, f"{paper.title(name)}, {column}")
    table_row = change_rows.setdefault(row_key, {"People": person_count})
    table_row[validation.GAPS[gap]] = tables.plus_minus(change, signed=True)
table = pd.DataFrame.from_dict(change_rows, orient="index").rename_axis(["Model", "Groups"])
book.attach(table, "changes", "Changes from CoxPH's gaps; negative is narrower.")

table = pd.concat(fndcg_by_group, names=["Dataset", "Group"]).rename(index=paper.title, level=0)
book.attach(tables.group_table(table, "FNDCG by group.", table.columns[:-1]), "by_group")
book.attach(
    tabulate_by_group_pair(awareness_rows, format_gaps), "told", "Every gap, blind and given race."
)

table = {
    paper.title(name): validation.means(dataset_rows)[["Left out", "Included"]].map(tables.percent)
    for name, dataset_rows in similarity_rows.groupby("dataset", sort=False)
}
caption = "Blind models' FNDCG, with protected attributes out of the similarity and in."
book.attach(pd.concat(table, axis=1).rename_axis("Model"), "similarity", caption)
book.keep(rows, blind_cohorts)
book.keep(
    awareness_rows, cohorts, name="given_groups", caption="Each fold's gaps, blind and given race."
)

# %% tags=["hide-cell"]
if book.checks_prose("compas", "compas-2y"):
    real_datasets = ["rossi", "compas", "support"]
    model_names = [*paper.BASELINES, "FairIndvCox", "LipschitzCox", "CellCox"]
    rows_by_dataset = {
        name: attribute_rows[attribute_rows["dataset"] == name] for name in real_datasets
    }
    mean_scores = {
        name: validation.means(rows_by_dataset[name]).loc[model_names] for name in real_datasets
    }
    assert mean_scores["compas"]["fpr_gap"].min() > 0, (
        "every model wrongly flags African-Americans more often on COMPAS"
    )
    odds_gaps = mean_scores["support"][["fpr_gap", "fnr_gap"]].abs().max(axis=1)
    assert odds_gaps.idxmin() == "FairIndvCox", (
        "FairIndvCox comes nearest to equalised odds on SUPPORT"
    )
    assert mean_scores["support"]["c_index"].idxmin() == "FairIndvCox", (
        "FairIndvCox has the lowest C-index on SUPPORT"
    )
    for name in real_datasets:
        for model in ("FairIndvCox", "CellCox"):
            fndcg_change = fairrepro.paired_difference(
                rows_by_dataset[name], model, "CoxPH", "fndcg"
            )
            assert fndcg_change.sign > 0, f"{model} clearly raises FNDCG on {paper.title(name)}"
        change = mean_scores[name]["c_index"] - mean_scores[name]["c_index"]["CoxPH"]
        assert change["FairIndvCox"] < -0.01 < change["CellCox"], (
            f"only FairIndvCox loses over a point of C-index on {paper.title(name)}"
        )
    signs = [change.sign for (_, name, *_), change in gap_changes.items() if name in real_datasets]
    assert signs.count(0) > 0.75 * len(signs), "most group gaps do not clearly change"

    largest_group_scores = {
        name: fndcg_by_group[name].nlargest(2, "count").drop(columns="count")
        for name in real_datasets
    }
    assert all(
        largest_group_scores[name].diff().abs().max(axis=None) < 0.04
        for name in ("rossi", "support")
    ), "the two largest groups fare alike on ROSSI and SUPPORT"
    fndcg_gains = largest_group_scores["compas"].sub(
        largest_group_scores["compas"]["CoxPH"], axis=0
    )
    assert list(fndcg_gains.index) == ["African-American", "Caucasian"], (
        "COMPAS's two largest groups are African-American and Caucasian"
    )
    assert (fndcg_gains[["FairIndvCox", "CellCox"]] > 0).all(axis=None), (
        "both models raise FNDCG in both of those groups"
    )
    weighted_mean = np.average(
        fndcg_by_group["compas"]["CoxPH"], weights=fndcg_by_group["compas"]["count"]
    )
    assert abs(weighted_mean - mean_scores["compas"]["fndcg"]["CoxPH"]) < 0.001, (
        "the groups' FNDCG averages to the whole cohort's"
    )

    gap = "selection_rate_gap"
    aware_fair_model = "FairIndvCox, given race"
    awareness_by_dataset = {
        name: awareness_rows[awareness_rows["dataset"] == name] for name in real_datasets
    }
    widening = {}
    for model in ("CoxPH, given race", "FairIndvCox, blind"):
        widening[model] = validation.gap_change(
            awareness_by_dataset["compas"], aware_fair_model, model, gap
        )
        assert widening[model].sign > 0, (
            f"given race, FairIndvCox's gap on COMPAS is clearly wider than that of {model}"
        )
        assert 1.6 < mean_gaps["compas"][aware_fair_model] / mean_gaps["compas"][model] < 2.8, (
            f"given race, FairIndvCox's gap on COMPAS is about double that of {model}"
        )
    assert mean_gaps["rossi"]["CoxPH, blind"] < 0 < mean_gaps["rossi"]["CoxPH, given race"], (
        "giving race reverses the sign of CoxPH's gap on ROSSI"
    )
    quoted_numbers = {f"{name}_horizon": f"{decision_rules[name][0]:g}" for name in real_datasets}
    for name in ("rossi", "support"):
        fold_gaps = validation.by_fold(awareness_by_dataset[name], gap)[aware_fair_model]
        change = validation.gap_change(
            awareness_by_dataset[name], aware_fair_model, "FairIndvCox, blind", gap
        )
        assert change.high - change.low > 0.1, (
            f"the change in the gap on {paper.title(name)} is uncertain"
        )
        quoted_numbers[f"{name}_low"] = tables.percent(fold_gaps.min(), signed=True)
        quoted_numbers[f"{name}_high"] = tables.percent(fold_gaps.max(), signed=True)
        quoted_numbers[f"{name}_change"] = tables.interval(change, signed=True)
    narrowing = validation.gap_change(rows_by_dataset["support"], "CoxPH", "FairIndvCox", gap)
    assert narrowing.sign > 0, "FairIndvCox clearly narrows SUPPORT's racial gap in who is flagged"

    fndcg_decreases = {}
    fndcg_increases = {}
    for name in real_datasets:
        dataset_similarity = similarity_rows[similarity_rows["dataset"] == name]
        fndcg_decreases[name] = fairrepro.paired_difference(
            dataset_similarity, "CoxPH", "CoxPH, penalised", "Left out"
        )
        fndcg_increases[name] = fairrepro.paired_difference(
            dataset_similarity, "CoxPH, penalised", "CoxPH", "Included"
        )
    assert [decrease.sign for decrease in fndcg_decreases.values()] == [1, 1, 1], (
        "a blind FNDCG clearly falls when a group is penalised"
    )
    assert [increase.sign for increase in fndcg_increases.values()] == [0, 1, 1], (
        "with race in the similarity, FNDCG overlooks the penalty on ROSSI and rewards it elsewhere"
    )

    single_threshold = classifier_scores.loc["One threshold"]
    statistical_parity = classifier_scores.loc["Statistical parity"]
    equalised_odds = classifier_scores.loc["Equalised odds"]
    lottery = classifier_scores.loc["Lottery"]
    assert single_threshold["Twins split"] == 0, "one threshold splits no twins"
    assert min(statistical_parity["Twins split"], equalised_odds["Twins split"]) > 0.1, (
        "each adjusted rule splits twins"
    )
    assert max(statistical_parity["Selection rate gap"], lottery["Selection rate gap"]) < 0.05, (
        "statistical parity and the lottery close the gap in selection rate"
    )
    assert max(equalised_odds["Equalised odds gap"], lottery["Equalised odds gap"]) < 0.05, (
        "equalised odds and the lottery close the gap in error rates"
    )
    assert abs(lottery["Twins split"] - 0.5) < 0.05, "the lottery splits half of the twins"
    book.quote(
        **quoted_numbers,
        least_c=tables.percent(mean_scores["support"]["c_index"].min()),
        most_c=tables.percent(mean_scores["support"]["c_index"].max()),
        support_narrows=tables.interval(narrowing),
        least_fpr=tables.percent(mean_scores["compas"]["fpr_gap"].min()),
        most_fpr=tables.percent(mean_scores["compas"]["fpr_gap"].max()),
        tried=len(signs),
        narrower=signs.count(-1),
        wider=signs.count(1),
        by_luck=f"{0.05 * len(signs):.1f}",
        cox_first=tables.percent(largest_group_scores["compas"]["CoxPH"].iloc[0]),
        cox_second=tables.percent(largest_group_scores["compas"]["CoxPH"].iloc[1]),
        chance_first=tables.percent(largest_group_scores["compas"]["Chance"].iloc[0]),
        chance_second=tables.percent(largest_group_scores["compas"]["Chance"].iloc[1]),
        fair_adds=tables.listing(map(tables.percent, fndcg_gains["FairIndvCox"])),
        cells_adds=tables.listing(map(tables.percent, fndcg_gains["CellCox"])),
        over_cox=tables.interval(widening["CoxPH, given race"]),
        over_blind=tables.interval(widening["FairIndvCox, blind"]),
        falls=tables.listing(
            tables.percent(decrease.mean) for decrease in fndcg_decreases.values()
        ),
        compas_reward=tables.interval(fndcg_increases["compas"]),
        support_reward=tables.interval(fndcg_increases["support"]),
        twins=f"{single_threshold['twins']:,.0f}",
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/bridge.ipynb out.ipynb -p datasets compas -p attribute sex -p horizon 730 -p max_rows 1000
# ```
