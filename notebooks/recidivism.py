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
# # Predicting rearrest
#
# The paper asks whether like *people* get like predictions. Do *groups* fare alike? Not under a
# model of rearrest that never sees race: it wrongly flags <span title="fpr_first">34.2</span>% of the African-American
# defendants who were not rearrested, and <span title="fpr_second">19.7</span>% of the Caucasian ones.
#
# COMPAS is a commercial score of the risk of reoffending. ProPublica obtained it for people
# arrested in Broward County, Florida, and checked who was arrested again within two years
# ([Angwin et al., 2016](https://www.propublica.org/article/machine-bias-risk-assessments-in-criminal-sentencing)).
# We examine both it and our model. [A later chapter](bridge.ipynb) joins the two kinds of fairness.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
attribute = "race"  # "race", "sex" or "race,sex"
threshold = 0.5  # our model flags this probability or more
decile = 5  # COMPAS flags this decile or more
folds = 5
seed = 0

# %% [markdown]
# ## The data
#
# Our features are age, the criminal record and the degree of the charge. We leave out race, sex,
# both COMPAS scores, and anything recorded after the screening, which would give away the answer.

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

# %% [markdown]
# Of <span title="people">7,214</span> people, <span title="base">45.1</span>% were rearrested. This *base rate* is <span title="base_first">51.4</span>% for
# African-American defendants and <span title="base_second">39.4</span>% for Caucasian ones.
#
# **Rearrest is not reoffending.** Where police patrol more, the same conduct leads to more arrests,
# and some of those arrested have done nothing. Suppose that both groups reoffend equally often. If
# an offence in the first were <span title="arrest_ratio">1.31</span> times as likely to end in arrest, that alone would give
# these base rates. The data can neither confirm that nor rule it out.
#
# Arrests enter a model twice: as its outcome, and as a person's record. If its predictions then
# direct more supervision at the same people, they produce more arrests and appear confirmed. So
# every "error" below is about rearrest. A model could match the records and still be unfair about conduct.
#
# **The file is selective.** All <span title="late">998</span> people in it who were screened after 1 April 2014 were
# rearrested; anyone screened that late and not rearrested lacked two years' follow-up, and was left
# out. Among earlier screenings the
# base rate is <span title="base_early">36.2</span>%. We keep every row, as ProPublica did, so our rates describe this
# file and not the county.
#
# ## The model
#
# Counts have long tails, so the pipeline takes $\log(1 + v)$ of each value, and standardises it.
# Logistic regression then turns a weighted sum into a probability:
#
# $$
# P(\text{rearrest} \mid x) = \frac{1}{1 + e^{-(w_0 + w^\top x)}}.
# $$
#
# A penalty keeps the weights small. A grid search sets it by the *log-loss*, which measures how
# surprising the outcomes are.

# %%
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

pipeline = make_pipeline(FunctionTransformer(np.log1p), StandardScaler(), LogisticRegression())
penalties = [0.001, 0.01, 0.1, 1.0, 10.0]  # a smaller C shrinks the weights more
search = GridSearchCV(
    pipeline,
    {"logisticregression__C": penalties},
    scoring="neg_log_loss",
    cv=StratifiedKFold(3, shuffle=True, random_state=seed),
)

# %% [markdown]
# Each fold is predicted by a model that was scaled, tuned and fitted on the other folds alone.

# %%
from sklearn.base import clone

splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
probability = np.empty(len(X))
searches = []
for train, test in splitter.split(X, outcome):
    fitted_search = clone(search).fit(X.iloc[train], outcome.iloc[train])
    probability[test] = fitted_search.predict_proba(X.iloc[test])[:, 1]
    searches.append(fitted_search)

# %% [markdown]
# Tuning matters little: the log-loss runs from <span title="least_loss">0.608</span> to <span title="most_loss">0.631</span>. Prior offences raise
# the predicted risk most, and age lowers it most.

# %%
test_scores = [fold_search.cv_results_["mean_test_score"] for fold_search in searches]
log_losses = -np.mean(test_scores, axis=0)
weights = np.mean([fold_search.best_estimator_[-1].coef_[0] for fold_search in searches], axis=0)
odds_ratios = pd.DataFrame({"Odds ratio": np.exp(weights)}, X.columns).rename_axis("Feature")
book.show(odds_ratios, "weights", "The odds ratio for one standard deviation of log(1 + v).")

# %% [markdown]
# ## Decisions
#
# A threshold turns a score into a decision. We flag a probability of one half or more, and a COMPAS
# decile of 5 or more out of 10. Throughout this book, **positive means flagged as high risk**.

# %%
decisions = {"Logistic model": probability >= threshold, "COMPAS": people.decile >= decile}

# %% tags=["hide-input"]
from sklearn.metrics import confusion_matrix

plots.use_style()
cell_labels = [["true negatives", "false positives"], ["false negatives", "true positives"]]
figure, axes_grid = plots.panels(2, height=2.6, sharey=True)
for axes, (name, flagged) in zip(axes_grid, decisions.items(), strict=True):
    counts = confusion_matrix(outcome, flagged)
    axes.imshow(counts, cmap="Blues", aspect="auto", vmin=0, vmax=len(X))
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}\n{cell_labels[row][column]}", ha="center", va="center")
    axes.set_xticks([0, 1], ["Not flagged", "Flagged"])
    axes.set_yticks([0, 1], ["Not rearrested", "Rearrested"])
    axes.set_title(name)
    axes.grid(visible=False)
book.show(figure, "confusion", "Held-out confusion matrices.")

# %% [markdown]
# Our six features are right for <span title="right_ours">67.7</span>% of people, and COMPAS for <span title="right_compas">65.4</span>%. Flagging
# nobody would be right for <span title="right_nobody">54.9</span>%. Their AUCs, the chance that someone rearrested
# scores above someone who was not, are <span title="auc_ours">0.728</span> and <span title="auc_compas">0.702</span>.
#
# ## Who bears the errors?
#
# *Accuracy*, the share of right decisions, counts both kinds of error alike. But they fall on
# different people. With TP, FP, TN and FN for the four cells above:
#
# - The **false positive rate** (FPR) is FP / (FP + TN): of those not rearrested, the share flagged.
# - The **false negative rate** (FNR) is FN / (FN + TP): of those rearrested, the share missed.
# - The **positive predictive value** (PPV) is TP / (TP + FP): of those flagged, the share rearrested.
#
# A rate with nobody in its denominator is shown as *undefined*.


# %%
def compute_group_rates(flagged):
    return metrics.group_rates(outcome, flagged, sensitive_features=groups, draws=20_000, seed=seed)


rates = pd.concat(
    {name: compute_group_rates(flagged) for name, flagged in decisions.items()}, names=["model"]
)
shown_columns = ["accuracy", "ppv", "fpr", "fnr"]
figure = plots.rates_by_group(rates, shown_columns)
book.show(figure, "rates_plot", "Rates by group, with 95% intervals. Small groups have wide ones.")

# %% [markdown]
# Under both models, African-American defendants are wrongly flagged more often, and Caucasian
# defendants are missed more often, by more than chance would explain. Our model's FNRs are
# <span title="fnr_first">30.2</span>% and <span title="fnr_second">53.6</span>%. Its PPVs are closer: <span title="ppv_first">68.4</span>% and <span title="ppv_second">60.5</span>%.
#
# ## A check against ProPublica
#
# ProPublica published these rates for COMPAS; we worked out the PPVs from its counts. All six agree
# with ours to two decimals.

# %%
published = pd.DataFrame(
    {"fpr": [0.4485, 0.2345], "fnr": [0.2799, 0.4772], "ppv": [0.6297, 0.5913]},
    index=["African-American", "Caucasian"],
)
race = paper.rearrests("race").groups
our_rates = metrics.group_rates(outcome, people.decile >= 5, sensitive_features=race)
our_rates = our_rates.loc[published.index]
np.testing.assert_allclose(our_rates[published.columns].round(4), published)

# %% tags=["hide-input"]
comparison_table = pd.DataFrame({("", "People"): our_rates["count"]}).rename_axis("Group")
for rate in published:
    for source, table in {"ProPublica": published, "Ours": our_rates}.items():
        comparison_table[rate.upper(), source] = table[rate].apply(tables.percent, digits=2)
book.show(comparison_table, "published", "COMPAS in per cent, with decile 5 or more as high risk.")

# %% [markdown]
# ProPublica read the FPR and FNR as evidence of bias. COMPAS's defenders pointed to the PPV. The
# [next chapter](definitions.ipynb) names these positions.

# %% tags=["hide-input"]
base_rates = tables.group_table(rates.loc["Logistic model"], "Base rates by group.", ["base_rate"])
book.attach(base_rates, "base_rates")
feature_summary = {"Missing": X.isna().sum(), "Mean": X.mean(), "SD": X.std(), "Maximum": X.max()}
book.attach(
    pd.DataFrame(feature_summary).rename_axis("Feature"), "features", "The features, summarised."
)
best_indices = [fold_search.best_index_ for fold_search in searches]
selection_counts = np.bincount(best_indices, minlength=len(penalties))
tuning_table = pd.DataFrame(
    {"C": penalties, "Log-loss": log_losses.round(4), "Folds that chose it": selection_counts}
)
book.attach(tuning_table, "tuning", "The grid search.")
book.attach(
    tables.group_table(rates, "The plotted rates, with group sizes.", shown_columns), "rates"
)
provenance = {"dataset": "compas-2y", "checksum": fairrepro.load("compas-2y").checksum()}
book.keep(rates[["count", *shown_columns]].reset_index().assign(**provenance))

# %% tags=["hide-cell"]
if book.checks_prose("compas-2y"):
    from sklearn.metrics import roc_auc_score

    african_american = rates.xs("African-American", level="group")
    caucasian = rates.xs("Caucasian", level="group")
    logistic_rates = {
        "first": african_american.loc["Logistic model"],
        "second": caucasian.loc["Logistic model"],
    }
    base_rate_ratio = logistic_rates["first"]["base_rate"] / logistic_rates["second"]["base_rate"]
    screened_late = ~people.screened_early
    book.quote(
        people=f"{len(X):,}",
        base=tables.percent(outcome.mean()),
        base_first=tables.percent(logistic_rates["first"]["base_rate"]),
        base_second=tables.percent(logistic_rates["second"]["base_rate"]),
        arrest_ratio=f"{base_rate_ratio:.2f}",
        late=f"{screened_late.sum():,}",
        base_early=tables.percent(outcome[~screened_late].mean()),
        least_loss=f"{log_losses.min():.3f}",
        most_loss=f"{log_losses.max():.3f}",
        right_ours=tables.percent((decisions["Logistic model"] == outcome).mean()),
        right_compas=tables.percent((decisions["COMPAS"] == outcome).mean()),
        right_nobody=tables.percent(1 - outcome.mean()),
        auc_ours=f"{roc_auc_score(outcome, probability):.3f}",
        auc_compas=f"{roc_auc_score(outcome, people.decile):.3f}",
        **{
            f"{rate}_{group}": tables.percent(row[rate])
            for group, row in logistic_rates.items()
            for rate in ("fpr", "fnr", "ppv")
        },
    )
    assert outcome[screened_late].all(), "everyone screened late was rearrested"
    assert log_losses.max() < 1.05 * log_losses.min(), "tuning matters little"
    odds_ratio = odds_ratios["Odds ratio"]
    assert (odds_ratio.idxmax(), odds_ratio.idxmin()) == ("Prior offences", "Age"), (
        "prior offences raise the risk most, and age lowers it most"
    )
    assert (african_american["fpr_low"] > caucasian["fpr_high"]).all(), (
        "African-American defendants are wrongly flagged more often"
    )
    assert (african_american["fnr_high"] < caucasian["fnr_low"]).all(), (
        "Caucasian defendants are missed more often"
    )
    rate_gaps = (african_american - caucasian)[["fpr", "fnr", "ppv"]].abs()
    assert (rate_gaps.idxmin(axis=1) == "ppv").all(), "the PPVs are closer than the error rates"

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/recidivism.ipynb out.ipynb -p attribute sex -p threshold 0.4
# ```
