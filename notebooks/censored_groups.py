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
# # Group fairness under censoring
#
# A false positive is someone flagged who then has no event. But what of someone lost from view a
# month later? They are [censored](method.ipynb), and belong in no cell of the confusion matrix. In
# a simulation, the usual shortcuts invent gaps of up to <span title="invented_gap">19</span> points between groups that
# fare alike. Kaplan-Meier recovers the truth.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "compas,support"  # one is used: COMPAS if it can be had, or else the first
attribute = "race"  # a group column, or several: "race,sex"
horizon = None  # in the dataset's time unit; by default, when 3/4 of the events have happened
rate = None  # the share flagged; by default, the probability of the event by the horizon
model = "CoxPH"
folds = 5
seed = 0
epochs = 50
max_rows = None

# %% [markdown]
# ## Rates at a horizon
#
# Fix a *horizon*, and ask whether the event happens by then. Kaplan-Meier estimates that
# probability, using everyone for as long as they were followed. Call it $r_1$ among a group's $n_1$
# flagged people, and $r_0$ among its $n_0$ others:
#
# $$
# \begin{aligned}
# \mathrm{TP} &= n_1 r_1, & \mathrm{FP} &= n_1 (1 - r_1), \\
# \mathrm{FN} &= n_0 r_0, & \mathrm{TN} &= n_0 (1 - r_0).
# \end{aligned}
# $$

# %%
import numpy as np
import pandas as pd

from fairrepro import book, metrics, paper, plots, tables, validation


def compute_rates(counts, event_risks):
    """Return FPR, FNR and PPV. Both arguments are ordered (not flagged, flagged)."""
    fn, tp = counts * event_risks
    tn, fp = counts * (1 - event_risks)
    return pd.Series({"fpr": fp / (fp + tn), "fnr": fn / (fn + tp), "ppv": tp / (tp + fp)})


# %% [markdown]
# Every [definition](definitions.ipynb) then applies. Without censoring, these are the ordinary
# rates. If none of the flagged, or none of the others, is followed to the horizon, the rates that need it are undefined.
#
# ## A test where the truth is known
#
# Two simulated groups share their risks and their decision rule, so every true gap is zero. But
# the second drops out faster, above all when flagged.

# %%
from sksurv.util import Surv

event_hazard = np.array([0.25, 1.0])  # ordered (not flagged, flagged)
dropout_hazard = np.array([[0.05, 0.05], [0.5, 1.0]])  # indexed by [group, flag]
true_rates = compute_rates(np.array([0.6, 0.4]), 1 - np.exp(-event_hazard))  # at a horizon of 1
group_size = 5000


def simulate_study(rng):
    """Return the outcomes, flags and group labels of one simulated study."""
    group = np.repeat([0, 1], group_size)
    flag = (rng.random(2 * group_size) < 0.4).astype(int)
    event_time = rng.exponential(1 / event_hazard[flag])
    censoring_time = rng.exponential(1 / dropout_hazard[group, flag])
    y = Surv.from_arrays(event_time <= censoring_time, np.minimum(event_time, censoring_time))
    group_labels = np.array(["Closely followed", "Often lost"])[group]
    return y, flag == 1, group_labels


# %% [markdown]
# `metrics.horizon_rates` agrees with our formula, given scikit-survival's Kaplan-Meier.

# %%
from sksurv.nonparametric import kaplan_meier_estimator

y, flagged, groups = simulate_study(np.random.default_rng(seed))
subsets = [y[(groups == "Often lost") & (flagged == flag)] for flag in (False, True)]
curves = [kaplan_meier_estimator(subset["event"], subset["time"]) for subset in subsets]
risks = np.array([1 - survival[times <= 1][-1] for times, survival in curves])
manual_rates = compute_rates(np.array([len(subset) for subset in subsets]), risks)

library_rates = metrics.horizon_rates(y, flagged, 1, sensitive_features=groups)
np.testing.assert_allclose(library_rates.loc["Often lost", true_rates.index], manual_rates)

# %% [markdown]
# Two shortcuts are common: drop the censored, or count them as having no event. We compare all
# three methods over 50 simulated studies.


# %%
def compare_censoring_methods(y, flagged, groups, horizon):
    event_by_horizon = y["event"] & (y["time"] <= horizon)
    outcome_known = y["event"] | (y["time"] >= horizon)
    kaplan_meier_rates = metrics.horizon_rates(y, flagged, horizon, sensitive_features=groups)
    complete_case_rates = metrics.group_rates(
        event_by_horizon[outcome_known],
        flagged[outcome_known],
        sensitive_features=groups[outcome_known],
    )
    naive_rates = metrics.group_rates(event_by_horizon, flagged, sensitive_features=groups)
    methods = ["Kaplan-Meier", "Censored dropped", "Censored counted as no event"]
    return pd.concat(
        [kaplan_meier_rates, complete_case_rates, naive_rates], keys=methods, names=["method"]
    )


rng = np.random.default_rng(seed)
studies = pd.concat(compare_censoring_methods(*simulate_study(rng), horizon=1) for _ in range(50))

# %% tags=["hide-input"]
plots.use_style()
estimates = studies.groupby(["method", "group"], sort=False)[["count", *true_rates.index]]
means = estimates.mean()
low = estimates.quantile(0.025)
high = estimates.quantile(0.975)
figure = plots.rates_by_group(means.join([low.add_suffix("_low"), high.add_suffix("_high")]))
for axes, value in zip(figure.axes, true_rates, strict=True):
    axes.axvline(value, color="black", linestyle="--", linewidth=1)
caption = "The truth is dashed. Dots are means, and bars span 95% of the studies."
book.show(figure, "simulation_plot", caption)

# %% [markdown]
# Before the horizon, <span title="lost_simulated">3.8 and 38.5</span> per cent of the two groups are censored. Kaplan-Meier's means are
# within <span title="proper_error">0.2</span> points of the truth. Dropping the censored errs by up to <span title="dropped_error">13.0</span>, and
# counting them as event-free by <span title="ignored_error">20.0</span>. An early event is usually seen, while a quiet
# spell must last to the horizon. So dropping leaves too many events. Counting the lost as
# event-free misses those that they went on to have.
#
# Kaplan-Meier assumes that, within a group and decision, those lost have the same prospects as
# those who stay. Data cannot confirm that. It fails if, say, people leave because they are jailed
# for something else.
#
# ## A real cohort
#
# We score COMPAS's <span title="people">10,314</span> people with CoxPH, held out and blind to race and sex.

# %% tags=["remove-stdout"]
cohorts = paper.cohorts(datasets, max_rows=max_rows, simulated=False)
compas_names = [name for name in cohorts if name.startswith("compas")]
dataset = compas_names[0] if compas_names else next(iter(cohorts))
cohort = cohorts[dataset].blind()
estimators = paper.rivals(epochs=epochs, seed=seed)
if model not in estimators or not set(attribute.split(",")) <= set(cohort.groups):
    raise ValueError(
        f"Choose model from {list(estimators)} and attribute from {list(cohort.groups)}."
    )

horizon, rate = validation.decision_rule(cohort, horizon, rate)
held_out = validation.held_out(cohort, {model: estimators[model]}, folds=folds, seed=seed)
predictions = validation.out_of_fold(held_out, model, horizon, rate)
y = cohort.y
flagged = predictions["flagged"].to_numpy()
groups = cohort.groups[attribute.split(",")]

# %% [markdown]
# The horizon is <span title="horizon">364</span> days, and we flag the riskiest <span title="flagged">22.3</span>%. The bootstrap draws each
# risk with the variance that Greenwood's formula gives Kaplan-Meier, so censoring widens the intervals.

# %%
group_options = {"sensitive_features": groups, "seed": seed}
rates = metrics.horizon_rates(y, flagged, horizon, draws=2000, **group_options)
gaps = metrics.horizon_gaps(y, flagged, horizon, **group_options)
largest_groups = rates["count"].nlargest(2).index
rates_by_method = compare_censoring_methods(y, flagged, groups, horizon)
rates_by_method = rates_by_method.query("group in @largest_groups")

# %% tags=["hide-input"]
shown_columns = ["selection_rate", "fpr", "fnr", "ppv"]
figure = plots.rates_by_group(pd.concat({f"{model}, blind": rates}), shown_columns)
caption = f"{cohort.name.upper()}: rates at time {horizon:g}, with 95% intervals."
book.show(figure, "rates_plot", caption)
columns = ["base_rate", "fpr", "fnr", "ppv"]
caption = "The two largest groups, in per cent."
book.show(tables.group_table(rates_by_method[["count", *columns]], caption, columns), "shortcuts")

# %% [markdown]
# As with two-year rearrest, African-American defendants have the higher FPR, and Caucasian defendants
# the higher FNR. Across all groups, the model clearly fails every definition but predictive parity.
#
# The shortcuts would matter here. Of these two groups, <span title="lost_real">20.0 and 16.4</span> per cent are censored early, and dropping them
# moves a rate by up to <span title="moved">7.0</span> points.
#
# ## Is each group ranked as well?
#
# Ranking needs no horizon or threshold. A pair is *concordant* if whoever had the event first had
# the higher risk. A group's **concordance** takes partners from any group, and its largest gap is
# the *concordance imparity* ([Zhang and Weiss, 2022](https://doi.org/10.1609/aaai.v36i11.21484)).
# The **C-index within the group** pairs only members, so it cannot see a whole group scored too
# high.

# %%
group_concordance = metrics.group_concordance(
    y, predictions["percentile"], sensitive_features=groups
)
imparity = metrics.concordance_imparity(y, predictions["percentile"], sensitive_features=groups)

# %% [markdown]
# The imparity is <span title="imparity">9.1</span> points, but it rests on a group of <span title="best_count">51</span> people, and small groups
# inflate it by chance. The two largest differ by <span title="pair_imparity">0.5</span>. Both measures also depend on
# which pairs censoring leaves comparable, and so on each group's follow-up.
#
# ## Does a prediction mean the same in each group?
#
# A model is *calibrated* if about 30% of the people given a risk of 30% have the event. This is
# predictive parity for probabilities.

# %%
overall_calibration = metrics.group_calibration(
    y, predictions["risk"], horizon, sensitive_features=groups
)
band_calibration = metrics.group_calibration(
    y, predictions["risk"], horizon, sensitive_features=groups, bins=5
)

# %% tags=["hide-input"]
from matplotlib.ticker import PercentFormatter

largest_counts = rates["count"].nlargest(6)
min_count = min(100, largest_counts.max())  # 20 people in each of the 5 bins
plotted_counts = largest_counts[largest_counts >= min_count]
figure, axes_grid = plots.panels(len(plotted_counts), height=2.6, sharex=True, sharey=True)
for axes, (group, count) in zip(axes_grid, plotted_counts.items(), strict=True):
    group_bands = band_calibration.loc[group]
    axes.axline((0, 0), slope=1, color=plots.GREY, linestyle="--", linewidth=1)
    axes.vlines(group_bands["predicted"], group_bands["observed_low"], group_bands["observed_high"])
    axes.plot(group_bands["predicted"], group_bands["observed"], marker="o")
    axes.set_title(f"{group} ({count:,})")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
figure.supxlabel("Mean predicted risk", size="medium")
figure.supylabel("Kaplan-Meier risk", size="medium")
caption = "Five bands of risk, with 95% intervals. Below the dashed line, risk is overstated."
book.show(figure, "calibration_plot", caption)

# %% [markdown]
# Of these <span title="bands">20</span> intervals, <span title="bands_inside">17</span> reach the line. The mean prediction is inside
# Kaplan-Meier's interval for <span title="groups_inside">6 of the 6</span> groups.
#
# The file `calibration.csv` takes each group whole, so its risk differs from the earlier base rate when
# censoring depends on risk. Its *Brier score* is the mean squared error at the horizon, weighted
# for the group's own censoring. That also falls as risk moves away from 50%, so a gap in it is not
# by itself unfair.
#
# Next we [put group and individual fairness side by side](bridge.ipynb).

# %% tags=["hide-input"]
true_table = pd.DataFrame({"count": group_size, **true_rates}, library_rates.index)
simulation = pd.concat([pd.concat({"Truth": true_table}, names=["method"]), means])
simulation["count"] = simulation["count"].round().astype(int)
book.attach(tables.group_table(simulation, "Mean simulated rates.", true_rates.index), "simulation")
book.attach(tables.group_table(rates, "The plotted rates, with counts.", shown_columns), "rates")
book.attach(tables.gaps_table(gaps, "Gaps among groups of 30 or more."), "gaps")
book.attach(
    tables.group_table(group_concordance, "Both measures.", ["concordance", "c_index"]),
    "concordance",
)
columns = ["predicted", "observed", "brier"]
book.attach(
    tables.group_table(overall_calibration, "Risks and Brier scores.", columns), "calibration"
)
rows = rates[["count", "fpr", "fnr", "ppv"]].join(
    [group_concordance["c_index"], overall_calibration["brier"]]
)
book.keep(rows.reset_index().assign(dataset=cohort.name, checksum=cohort.checksum()))

# %% tags=["hide-cell"]
if book.checks_prose("compas"):

    def is_within_interval(table):
        return table["predicted"].between(table["observed_low"], table["observed_high"])

    mean_rates = means[true_rates.index]
    absolute_errors = (mean_rates - true_rates).abs()
    errors = absolute_errors.groupby("method", sort=False).max().max(axis=1)
    spurious_gaps = mean_rates.groupby("method", sort=False).agg(np.ptp).max(axis=1)
    simulated_censored_share = 1 - means["count"]["Censored dropped"] / group_size
    real_censored_share = (rates["censored"] / rates["count"])[largest_groups]
    rate_shift = rates_by_method.loc["Censored dropped"] - rates_by_method.loc["Kaplan-Meier"]
    rate_shift = rate_shift[["base_rate", *true_rates.index]].abs().max(axis=None)
    top_group_size = group_concordance["count"][group_concordance["concordance"].idxmax()]
    calibrated_count = is_within_interval(overall_calibration).sum()
    book.quote(
        invented_gap=tables.percent(spurious_gaps.max(), 0),
        lost_simulated=tables.listing(simulated_censored_share.map(tables.percent)),
        proper_error=tables.percent(errors["Kaplan-Meier"]),
        dropped_error=tables.percent(errors["Censored dropped"]),
        ignored_error=tables.percent(errors["Censored counted as no event"]),
        people=f"{len(cohort):,}",
        horizon=f"{horizon:g}",
        flagged=tables.percent(flagged.mean()),
        lost_real=tables.listing(real_censored_share.map(tables.percent)),
        moved=tables.percent(rate_shift),
        imparity=tables.percent(imparity),
        best_count=top_group_size,
        pair_imparity=tables.percent(np.ptp(group_concordance["concordance"][largest_groups])),
        bands=len(band_calibration.loc[plotted_counts.index]),
        bands_inside=is_within_interval(band_calibration.loc[plotted_counts.index]).sum(),
        groups_inside=f"{calibrated_count} of the {len(overall_calibration)}",
    )
    assert errors["Kaplan-Meier"] < 0.01, "Kaplan-Meier recovers the truth"
    assert errors.drop("Kaplan-Meier").min() > 0.1, "both shortcuts err widely"
    base_rates = studies["base_rate"].groupby("method").mean()
    assert base_rates["Censored counted as no event"] < base_rates["Kaplan-Meier"], (
        "counting the censored as event-free leaves too few events"
    )
    assert base_rates["Kaplan-Meier"] < base_rates["Censored dropped"], (
        "dropping the censored leaves too many events"
    )
    assert list(gaps.index[gaps["gap_low"] < 0.005]) == ["predictive parity"], (
        "the model clearly fails every definition but predictive parity"
    )
    african_american = rates.loc["African-American"]
    caucasian = rates.loc["Caucasian"]
    assert african_american["fpr_low"] > caucasian["fpr_high"], (
        "African-American defendants have the higher FPR"
    )
    assert african_american["fnr_high"] < caucasian["fnr_low"], (
        "Caucasian defendants have the higher FNR"
    )
    assert rate_shift > 0.05, "the shortcuts would matter on COMPAS"
    assert 30 <= top_group_size < 100, "the imparity rests on a small group"

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/censored_groups.ipynb out.ipynb -p datasets support -p attribute sex -p horizon 1000
# ```
