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
# # Why the definitions conflict
#
# Can a model meet both [equalised odds and predictive parity](definitions.ipynb)? Not if the
# groups' base rates differ and the model is useful but imperfect
# ([Chouldechova, 2017](https://doi.org/10.1089/big.2016.0047)). The reason is arithmetic, so a
# better algorithm does not help. When we equalise our model's error rates, the gap in PPV grows
# from <span title="ppv_before">7.9</span> to <span title="ppv_after">12.5</span> points.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
attribute = "race"  # "race", "sex" or "race,sex"; its two largest groups are compared
threshold = 0.5  # the model flags this probability or more
folds = 5
seed = 0

# %% [markdown]
# We compare the two largest groups in ProPublica's table: African-American and Caucasian defendants.

# %%
import numpy as np
import pandas as pd

import fairrepro
from fairrepro import book, metrics, paper, plots, tables

if not 0 < threshold < 1:
    raise ValueError("threshold must be between 0 and 1.")

people = paper.rearrests(attribute)
X = people.X
outcome = people.outcome
groups = people.groups
largest_groups = groups.value_counts().index[:2]
in_largest_groups = groups.isin(largest_groups).to_numpy()

# %% [markdown]
# We fit [the model of rearrest](recidivism.ipynb) again, and keep each fold's fit.

# %%
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

pipeline = make_pipeline(FunctionTransformer(np.log1p), StandardScaler(), LogisticRegression())
inner_splitter = StratifiedKFold(3, shuffle=True, random_state=seed)
outer_splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
parameter_grid = {"logisticregression__C": [0.001, 0.01, 0.1, 1.0, 10.0]}
search = GridSearchCV(pipeline, parameter_grid, scoring="neg_log_loss", cv=inner_splitter)

probability = np.empty(len(X))
fold_fits = []
for train, test in outer_splitter.split(X, outcome):
    fitted_search = clone(search).fit(X.iloc[train], outcome.iloc[train])
    probability[test] = fitted_search.predict_proba(X.iloc[test])[:, 1]
    pair_train = train[in_largest_groups[train]]
    pair_test = test[in_largest_groups[test]]
    fold_fits.append((fitted_search, pair_train, pair_test))

# %% [markdown]
# ## One identity
#
# Take a group with base rate $p$. A share $p\,(1 - \mathrm{FNR})$ of it is flagged and rearrested.
# A share $(1 - p)\,\mathrm{FPR}$ is flagged and not rearrested. So
#
# $$
# \mathrm{PPV} = \frac{p\,(1 - \mathrm{FNR})}{p\,(1 - \mathrm{FNR}) + (1 - p)\,\mathrm{FPR}}.
# $$
#
# We check it against the PPVs that we count.


# %%
def compute_ppv(base_rate, fpr, fnr):
    return base_rate * (1 - fnr) / (base_rate * (1 - fnr) + (1 - base_rate) * fpr)


def compute_pair_rates(flagged, draws=20_000):
    """Return the rates of the two largest groups."""
    rates = metrics.group_rates(outcome, flagged, sensitive_features=groups, draws=draws, seed=seed)
    return rates.loc[largest_groups]


threshold_flags = probability >= threshold
threshold_rates = compute_pair_rates(threshold_flags)
identity_ppv = compute_ppv(
    threshold_rates["base_rate"], threshold_rates["fpr"], threshold_rates["fnr"]
)
np.testing.assert_allclose(identity_ppv, threshold_rates["ppv"])

# %% [markdown]
# Give two groups the same FPR and FNR, and only $p$ is left to differ. The group with the higher
# base rate must then have the higher PPV. The only escapes are a model with no false positives,
# or one with no true positives.
#
# ## Equalise the odds, and watch PPV
#
# fairlearn's `ThresholdOptimizer` finds the most accurate rule that gives both groups the same
# error rates ([Hardt et al., 2016](https://arxiv.org/abs/1610.02413)). It reads the group to set
# its thresholds, and decides some people by lottery. We learn it on the training folds, and test it
# on the rest.

# %%
from fairlearn.postprocessing import ThresholdOptimizer

equalised_flags = threshold_flags.copy()
random_state = np.random.RandomState(seed)
for fitted_search, train, test in fold_fits:
    optimizer = ThresholdOptimizer(
        estimator=fitted_search,
        constraints="equalized_odds",
        prefit=True,
        predict_method="predict_proba",
    )
    optimizer.fit(X.iloc[train], outcome.iloc[train], sensitive_features=groups.iloc[train])
    equalised_flags[test] = optimizer.predict(
        X.iloc[test], sensitive_features=groups.iloc[test], random_state=random_state
    )
equalised_rates = compute_pair_rates(equalised_flags)

# %% [markdown]
# Once the error rates are shared, the identity is one curve. Each group's base rate fixes its place
# on it.


# %%
def compute_equalised_ppv(base_rate, rates):
    """Return the PPV at `base_rate`, under the pooled error rates of the groups in `rates`."""
    fpr = np.average(rates["fpr"], weights=rates["negatives"])
    fnr = np.average(rates["fnr"], weights=rates["positives"])
    return compute_ppv(base_rate, fpr, fnr)


# %% tags=["hide-input"]
from matplotlib.ticker import PercentFormatter

plots.use_style()
figure, (axes,) = plots.panels(height=3.6)
base_rates = pd.Series(np.linspace(0.01, 0.99, 99))
ppv_curve = compute_equalised_ppv(base_rates, equalised_rates)
axes.plot(base_rates, ppv_curve, color=plots.GREY, label="PPV that equal odds force")
for (group, row), marker in zip(equalised_rates.iterrows(), "os", strict=True):
    error_bar = [[row["ppv"] - row["ppv_low"]], [row["ppv_high"] - row["ppv"]]]
    axes.errorbar(row["base_rate"], row["ppv"], error_bar, fmt=marker, markersize=5, label=group)
axes.set(xlabel="Base rate", ylabel="PPV", xlim=(0, 1), ylim=(0, 1))
axes.xaxis.set_major_formatter(PercentFormatter(1))
axes.yaxis.set_major_formatter(PercentFormatter(1))
plots.legend_below(figure)
book.show(figure, "curve", "Held-out PPVs once the odds are equalised, with 95% intervals.")

rates = pd.concat(
    {"One threshold": threshold_rates, "Odds equalised": equalised_rates}, names=["decision"]
)
caption = "Held-out rates in per cent, with 95% intervals."
book.show(tables.group_table(rates, caption, ["accuracy", "fpr", "fnr", "ppv"]), "rates")

# %% [markdown]
# The gap in error rates falls from <span title="odds_before">23.4</span> to <span title="odds_after">0.9</span> points, and accuracy
# from <span title="right_before">67.5</span>% to <span title="right_after">65.1</span>%. Base rates of <span title="base_rates">51.4 and 39.4</span> per cent now force the PPVs
# apart by <span title="forced">11.6</span> points. We measure <span title="ppv_after">12.5</span>, since odds equalised on the training folds are only
# nearly equal on the test folds.
#
# ## Would another threshold help?
#
# Raising the threshold trades false positives for false negatives. To meet both definitions, the
# lines must meet in the first three panels at once.

# %%
thresholds = np.linspace(0.1, 0.8, 36)
sweep = {cutoff: compute_pair_rates(probability >= cutoff, draws=1000) for cutoff in thresholds}
for cutoff_rates in sweep.values():
    cutoff_rates["forced_ppv"] = compute_equalised_ppv(cutoff_rates["base_rate"], cutoff_rates)
sweep = pd.concat(sweep, names=["threshold"])

# %% tags=["hide-input"]
titles = {"fpr": "FPR", "fnr": "FNR", "ppv": "PPV", "forced_ppv": "PPV if the odds were equal"}
figure, axes_grid = plots.panels(4, height=2.7, sharex=True, sharey=True)
for axes, (rate, title) in zip(axes_grid, titles.items(), strict=True):
    for group, style in zip(largest_groups, ["-", "--"], strict=True):
        group_rates = sweep.xs(group, level="group")
        (line,) = axes.plot(group_rates[rate], style, label=group)
        if rate != "forced_ppv":
            band = group_rates[f"{rate}_low"], group_rates[f"{rate}_high"]
            axes.fill_between(thresholds, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.axvline(threshold, color=plots.GREY, linestyle=":", label="Threshold in use")
    axes.set(title=title, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
for axes in axes_grid[2:]:
    axes.set_xlabel("Threshold on the predicted probability")
plots.legend_below(figure)
book.show(figure, "sweep", "Held-out rates under one shared threshold, with 95% bands.")

# %% [markdown]
# Error rates meet only at the extremes, where nearly everyone is flagged or nearly nobody. Thresholds
# from <span title="lowest">0.26</span> to <span title="highest">0.66</span> flag between 10% and 90% of each group. The nearest to meeting both
# definitions is <span title="nearest">0.66</span>, and its widest gap is still <span title="nearest_gap">17.8</span> points. Over that range, equal
# odds would put the PPVs <span title="least_forced">8.8</span> to <span title="most_forced">12.2</span> points apart.
#
# ## What follows
#
# Where base rates differ, a gap under *some* definition is certain. Finding one does not show that
# a model was badly made. Nor does the identity excuse any particular gap: which to accept is a
# choice, and someone is responsible for it.
#
# The base rates are open to question too, since rearrest reflects policing as well as conduct. And
# so far every outcome has been known. [The next chapter](censored_groups.ipynb) drops that assumption.

# %% tags=["hide-input"]
identity_rates = compute_pair_rates(threshold_flags, draws=0)
identity_rates["PPV by the identity"] = identity_ppv
columns = ["base_rate", "fpr", "fnr", "ppv", "PPV by the identity"]
book.attach(
    tables.group_table(identity_rates, "Counted and by the identity.", columns, digits=2),
    "identity",
)
gaps = {
    name: metrics.group_gaps(
        outcome[in_largest_groups],
        flags[in_largest_groups],
        sensitive_features=groups[in_largest_groups],
        draws=20_000,
        seed=seed,
    ).loc[["equalised odds", "predictive parity"]]
    for name, flags in {"One threshold": threshold_flags, "Odds equalised": equalised_flags}.items()
}
caption = "Both gaps, with intervals."
book.attach(tables.gaps_table(pd.concat(gaps, names=["decision"]), caption), "gaps")
provenance = {"dataset": "compas-2y", "checksum": fairrepro.load("compas-2y").checksum()}
book.keep(rates[["count", "base_rate", "fpr", "fnr", "ppv"]].reset_index().assign(**provenance))

# %% tags=["hide-cell"]
if book.checks_prose("compas-2y"):
    odds_gap_before, ppv_gap_before = gaps["One threshold"]["gap"]
    odds_gap_after, ppv_gap_after = gaps["Odds equalised"]["gap"]
    accuracy_before = (threshold_flags == outcome)[in_largest_groups].mean()
    accuracy_after = (equalised_flags == outcome)[in_largest_groups].mean()
    is_moderate = sweep["selection_rate"].between(0.1, 0.9).groupby("threshold").all()
    rate_gaps = (sweep.groupby("threshold").max() - sweep.groupby("threshold").min())[is_moderate]
    widest_gap = rate_gaps[["fpr", "fnr", "ppv"]].max(axis=1)
    book.quote(
        ppv_before=tables.percent(ppv_gap_before),
        ppv_after=tables.percent(ppv_gap_after),
        odds_before=tables.percent(odds_gap_before),
        odds_after=tables.percent(odds_gap_after),
        right_before=tables.percent(accuracy_before),
        right_after=tables.percent(accuracy_after),
        base_rates=tables.listing(equalised_rates["base_rate"].map(tables.percent)),
        forced=tables.percent(
            np.ptp(compute_equalised_ppv(equalised_rates["base_rate"], equalised_rates))
        ),
        lowest=f"{rate_gaps.index.min():.2f}",
        highest=f"{rate_gaps.index.max():.2f}",
        nearest=f"{widest_gap.idxmin():.2f}",
        nearest_gap=tables.percent(widest_gap.min()),
        least_forced=tables.percent(rate_gaps["forced_ppv"].min()),
        most_forced=tables.percent(rate_gaps["forced_ppv"].max()),
    )
    assert odds_gap_after < 0.05 < odds_gap_before, (
        "the adjusted rule closes the gap in error rates"
    )
    assert ppv_gap_after > ppv_gap_before, "the gap in PPV then grows"
    assert list(largest_groups) == ["African-American", "Caucasian"], (
        "the two largest groups are African-American and Caucasian"
    )
    assert accuracy_after < accuracy_before, "accuracy then falls"
    assert rate_gaps[["fpr", "fnr"]].max(axis=1).min() > 0.05, (
        "error rates meet only at extreme thresholds"
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/impossibility.ipynb out.ipynb -p attribute sex -p threshold 0.4
# ```
