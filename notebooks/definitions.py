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
# # Definitions of group fairness
#
# Most definitions of group fairness pick a rate, and ask that it be the same in every group. They
# differ in which rate, and so in whom they protect. Between African-American and Caucasian
# defendants, [our model of rearrest](recidivism.ipynb) fails all five, though it never sees race.
# COMPAS, the commercial score, clearly fails four.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
attribute = "race"  # "race", "sex" or "race,sex"
threshold = 0.5  # our model flags this probability or more
decile = 5  # COMPAS flags this decile or more
folds = 5
seed = 0

# %% [markdown]
# We take the last chapter's people, and begin with their two largest groups.

# %%
import numpy as np
import pandas as pd

import fairrepro
from fairrepro import book, metrics, paper, plots, tables

if not 0 < threshold < 1 or decile not in range(1, 11):
    raise ValueError("threshold must be between 0 and 1, and decile a whole number from 1 to 10.")

people = paper.rearrests(attribute)
X = people.X
outcome = people.outcome
groups = people.groups
largest_groups = groups.value_counts().index[:2]
in_largest_groups = groups.isin(largest_groups)

# %% [markdown]
# The model is the same too. Each person is scored by a fit that never saw them.

# %%
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

pipeline = make_pipeline(FunctionTransformer(np.log1p), StandardScaler(), LogisticRegression())
inner_splitter = StratifiedKFold(3, shuffle=True, random_state=seed)
outer_splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
parameter_grid = {"logisticregression__C": [0.001, 0.01, 0.1, 1.0, 10.0]}
search = GridSearchCV(pipeline, parameter_grid, scoring="neg_log_loss", cv=inner_splitter)


def predict_probability(features, target):
    probabilities = cross_val_predict(
        search, features, target, cv=outer_splitter, method="predict_proba"
    )
    return probabilities[:, 1]


unaware_flags = predict_probability(X, outcome) >= threshold
decisions = pd.DataFrame({"Logistic model": unaware_flags, "COMPAS": people.decile >= decile})

# %% [markdown]
# ## Fairness through unawareness
#
# *Do not tell the model the attribute.* Ours meets this. But other features can be *proxies* for
# the attribute, so we try to recover the group from them.

# %%
from sklearn.metrics import roc_auc_score

in_first_group = groups[in_largest_groups] == largest_groups[0]
auc = X[in_largest_groups].apply(lambda feature: roc_auc_score(in_first_group, feature))
auc = np.maximum(auc, 1 - auc).sort_values()  # the association can have either sign
group_probability = predict_probability(X[in_largest_groups], in_first_group)
auc["All together"] = roc_auc_score(in_first_group, group_probability)

# %% tags=["hide-input"]
plots.use_style()
figure, (axes,) = plots.panels(height=2.7)
colours = [plots.GREY] * X.shape[1] + [plots.PALETTE[0]]
bars = axes.barh(auc.index, auc - 0.5, left=0.5, color=colours)
axes.bar_label(bars, auc.map("{:.2f}".format), padding=3)
axes.set(xlim=(min(0.5, auc.min()), 1), xlabel="AUC (0.5 is guessing, 1 is certainty)")
axes.grid(axis="y", visible=False)
caption = f"How well the features tell {largest_groups[0]} from {largest_groups[1]} people."
book.show(figure, "proxies", caption)

# %% [markdown]
# Given one person from each group, the features say which is which <span title="together">67</span>% of the time. Age
# is the strongest proxy, at <span title="age">62</span>%. Addresses or incomes could add more. What if we tell the model the group?

# %%
aware_X = X.join(pd.get_dummies(groups, dtype=float))
aware_flags = predict_probability(aware_X, outcome) >= threshold

# %% [markdown]
# Only <span title="disagree">1.8</span>% of decisions change. The shares flagged are <span title="told_gap">24.2</span> points apart when the model is
# told race, and still <span title="unaware_gap">22.3</span> when it is not. Unawareness guarantees that people with the same
# features get the same decision. It promises nothing about groups.
#
# ## Five definitions
#
# The other definitions look at decisions instead of inputs. Write $D = 1$ for a flag, $Y = 1$ for a
# rearrest, and $A = a$ for a group. A **gap** is the highest group's rate minus the lowest's, so 0
# is parity. Below, `flagged` has a column for each model.

# %%
flagged = decisions[in_largest_groups]
rearrested = outcome[in_largest_groups]
group = groups[in_largest_groups]


def compute_gap(rate):
    """Return the absolute difference in `rate` between the two largest groups."""
    return (rate.loc[largest_groups[0]] - rate.loc[largest_groups[1]]).abs()


# %% [markdown]
# ### Statistical parity
#
# *Flag the same share of each group:* equal **selection rates**, $P(D = 1 \mid A = a)$. This never
# looks at outcomes, which is a strength if the records are biased. If risks truly differ, meeting
# it means more errors.

# %%
selection_rate = flagged.groupby(group).mean()
manual_gaps = {"statistical parity": compute_gap(selection_rate)}

# %% [markdown]
# ### Predictive equality
#
# *Equal false positive rates,* $P(D = 1 \mid Y = 0, A = a)$. Someone who will not be rearrested
# runs the same risk of a flag in any group. This is the concern of a defendant who may be detained.

# %%
fpr = flagged[~rearrested].groupby(group).mean()
manual_gaps["predictive equality"] = compute_gap(fpr)

# %% [markdown]
# ### Equal opportunity
#
# *Equal false negative rates,* $P(D = 0 \mid Y = 1, A = a)$. This matters most when a flag brings
# help, so that the harm lies in being missed. Tables state it through the true positive rate,
# TPR = 1 − FNR.

# %%
fnr = 1 - flagged[rearrested].groupby(group).mean()
manual_gaps["equal opportunity"] = compute_gap(fnr)

# %% [markdown]
# ### Equalised odds
#
# *Both error rates equal at once:* $P(D = 1 \mid Y = y, A = a)$, for each $y$
# ([Hardt et al., 2016](https://arxiv.org/abs/1610.02413)). Its gap is the wider of the last two.

# %%
manual_gaps["equalised odds"] = np.maximum(compute_gap(fpr), compute_gap(fnr))

# %% [markdown]
# ### Predictive parity
#
# *Equal PPV,* $P(Y = 1 \mid D = 1, A = a)$. A flag means the same chance of rearrest in every
# group. This is the concern of a judge who must interpret it.

# %%
ppv = flagged[rearrested].groupby(group).sum() / flagged.groupby(group).sum()
manual_gaps["predictive parity"] = compute_gap(ppv)

# %% [markdown]
# ## Side by side
#
# `metrics.group_gaps` computes all five, with intervals. It agrees with our lines, and they agree
# with fairlearn on the four that it names.

# %%
bootstrap_options = {"draws": 20_000, "seed": seed}


def compute_group_gaps(decisions, outcome, groups):
    gaps = {
        model: metrics.group_gaps(outcome, flags, sensitive_features=groups, **bootstrap_options)
        for model, flags in decisions.items()
    }
    return pd.concat(gaps, names=["model"])


pair_gaps = compute_group_gaps(flagged, rearrested, group)

# %%
import fairlearn.metrics

fairlearn_metrics = {
    "statistical parity": fairlearn.metrics.demographic_parity_difference,
    "predictive equality": fairlearn.metrics.false_positive_rate_difference,
    "equal opportunity": fairlearn.metrics.false_negative_rate_difference,
    "equalised odds": fairlearn.metrics.equalized_odds_difference,
}
for definition, manual_gap in manual_gaps.items():
    np.testing.assert_allclose(manual_gap, pair_gaps["gap"].xs(definition, level="definition"))
for definition, fairlearn_metric in fairlearn_metrics.items():
    fairlearn_gap = [
        fairlearn_metric(rearrested, flagged[model], sensitive_features=group) for model in flagged
    ]
    np.testing.assert_allclose(manual_gaps[definition], fairlearn_gap)


# %% tags=["hide-input"]
def compute_group_rates(flags, groups):
    return metrics.group_rates(outcome, flags, sensitive_features=groups, **bootstrap_options)


shown_columns = ["selection_rate", "fpr", "fnr", "ppv"]
rates = {
    model: compute_group_rates(flags, groups).loc[largest_groups]
    for model, flags in decisions.items()
}
figure = plots.rates_by_group(pd.concat(rates), shown_columns)
book.show(figure, "pair_plot", "The rates that the definitions compare, with 95% intervals.")
table = tables.gaps_table(pair_gaps, "").frame
gap_summary = pd.DataFrame({model: table["Gap, points"][model] for model in decisions})
book.show(gap_summary, "pair_gaps", "Their gaps in points, with 95% intervals.")

# %% [markdown]
# A model *clearly fails* a definition when the gap's interval excludes zero. Only COMPAS's predictive parity
# is in doubt, and that is the definition that its defenders chose.
#
# Check which class an author calls positive, since swapping it swaps the FPR and the FNR. This
# walk-through follows the outline of [a post from the Good Data
# Institute](https://www.gooddatainstitute.com/post/ai-morality-what-is-algorithmic-fairness), whose
# positive class changes midway from high risk to low. It also names the FNR for predictive
# equality, while its formula has the FPR. Here positive is always high risk.
#
# ## Every group, and their intersections
#
# A model can treat races alike and sexes alike, yet treat one race's women differently. So we
# compare every combination too. Groups of under 30 people set no gap.

# %%
groupings = {"By race": "race", "By sex": "sex", "By race and sex": "race,sex"}
gaps_by_grouping = {
    title: compute_group_gaps(decisions, outcome, paper.rearrests(columns).groups)
    for title, columns in groupings.items()
}

# %% tags=["hide-input"]
figure, axes_grid = plots.panels(3, sharex=True, sharey=True)
for axes, (title, gaps) in zip(axes_grid, gaps_by_grouping.items(), strict=True):
    plots.dots(axes, gaps.rename(index=str.capitalize, level="definition"), "gap")
    axes.set(title=title, xlabel="Gap between rates")
plots.legend_below(figure)
book.show(figure, "overview", "The widest gap between groups, with 95% intervals. Zero is parity.")

# %% [markdown]
# Our model clearly fails every definition under each grouping. COMPAS fails all but predictive
# parity by race, and all five at the intersections. By sex its pattern reverses: the error rates are
# close, but it fails predictive parity, by <span title="sex_ppv">12.3</span> points, and statistical parity.
#
# Not failing is not passing. A wide interval says only that some group is too small to tell. The
# files below name the two groups that set each gap, and count those compared. They also give the
# **ratio** of the lowest rate to the highest; for equalised odds, the worse of two.

# %% tags=["hide-input"]
book.attach(table, "pair", "Gaps and ratios between the two largest groups.")
for title, columns in groupings.items():
    table = tables.gaps_table(gaps_by_grouping[title], "").frame
    book.attach(table, f"gaps_by_{columns.replace(',', '_')}", f"Gaps and ratios {title.lower()}.")
intersection_rates = compute_group_rates(unaware_flags, paper.rearrests("race,sex").groups)
caption = "Our model's rates by race and sex, small groups included."
book.attach(tables.group_table(intersection_rates, caption, shown_columns), "intersections")
rates_by_awareness = {
    "Told the group": compute_group_rates(aware_flags, groups).loc[largest_groups],
    "Unaware": rates["Logistic model"],
}
caption = "Our model's rates, with and without the attribute."
awareness_rates = pd.concat(rates_by_awareness, names=["model"])
book.attach(tables.group_table(awareness_rates, caption, shown_columns), "unaware")
rows = pd.concat(gaps_by_grouping, names=["attribute"])
provenance = {"dataset": "compas-2y", "checksum": fairrepro.load("compas-2y").checksum()}
book.keep(rows[["gap", "ratio"]].reset_index().assign(**provenance))

# %% [markdown]
# ## How the intervals are made
#
# The Bayesian bootstrap reweights the people at random, with the models held fixed. We add half a
# person to each cell of a group's confusion matrix, so that no errors among three people does not
# look like certainty.
#
# The highest of several noisy rates exceeds the lowest, even for identical groups. So a gap's
# interval comes from intervals for all pairs of groups, widened until they hold together.
#
# Why not demand every definition at once? [That is impossible](impossibility.ipynb).

# %% tags=["hide-cell"]
if book.checks_prose("compas-2y"):
    book.quote(
        together=tables.percent(auc["All together"], 0),
        age=tables.percent(auc["Age"], 0),
        disagree=tables.percent((aware_flags != unaware_flags).mean()),
        told_gap=tables.percent(np.ptp(rates_by_awareness["Told the group"]["selection_rate"])),
        unaware_gap=tables.percent(manual_gaps["statistical parity"]["Logistic model"]),
        sex_ppv=tables.percent(rows["gap"]["By sex", "COMPAS", "predictive parity"]),
    )
    assert list(largest_groups) == ["African-American", "Caucasian"], (
        "the two largest groups are African-American and Caucasian"
    )
    assert auc.drop("All together").idxmax() == "Age", "age is the strongest proxy"
    assert (aware_flags != unaware_flags).mean() < 0.05, (
        "telling the model the group changes few decisions"
    )
    min_clear_gap = 0.005  # a gap with a smaller lower bound is inconclusive
    assert list(pair_gaps.index[pair_gaps["gap_low"] < min_clear_gap]) == [
        ("COMPAS", "predictive parity")
    ], "between those groups, only COMPAS's predictive parity is in doubt"
    assert list(rows.index[rows["gap_low"] < min_clear_gap]) == [
        ("By race", "COMPAS", "predictive parity"),
        ("By sex", "COMPAS", "predictive equality"),
        ("By sex", "COMPAS", "equal opportunity"),
        ("By sex", "COMPAS", "equalised odds"),
    ], (
        "across all groups, only COMPAS's predictive parity by race "
        "and its error rates by sex are in doubt"
    )
    assert rows["gap"]["By sex", "COMPAS", "equalised odds"] < 0.03, (
        "COMPAS's error rates by sex are close"
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/definitions.ipynb out.ipynb -p attribute sex -p decile 8
# ```
