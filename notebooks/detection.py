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
# # What can FNDCG detect?
#
# If a score wrongs a group, or people whom nobody thought to name, does FNDCG notice? Only just.
# In simulated people, under-rating a group takes it from <span title="fndcg_true">19.3</span> to <span title="fndcg_group">18.9</span>, which means
# nothing to someone who does not know the first number. [The audit's](audit.ipynb) checks need no
# such knowledge, and name the group in <span title="group_named">97.5</span>% of runs.
#
# The paper does not offer FNDCG as a test. But anyone who reads a good FNDCG as a clean bill of
# health uses it as one, so we judge it as a diagnostic test is judged.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
people = 3000
table_runs = 400  # for each row of the last two tables
curve_runs = 40  # for each point of the figure
multiples = "0.5,1,2"  # multipliers of each fault's default size
k = 10
seed = 0
max_rows = None  # if set, caps `people` at this value and both run counts at 4

# %% [markdown]
# ## A true score, and five faults
#
# Each simulated person has six features, a sex and a region, and about a third have the event.
# Women and the north are at higher risk, for reasons that the features show. The score is the true
# probability of the event by time 5, until a fault shifts its log-hazard.
#
# - **Group:** the north is under-rated, usually by 0.4.
# - **Intersection:** women in the north are, by 0.6.
# - **Subgroup:** a tenth of people, with high `x2` and `x5`, are, by 0.9.
# - **Calibration:** everyone's hazard is doubled.
# - **Noise:** 5% of people are off at random, with an SD of 1.
#
# We designed the checks on seeds from 100,000 up. This page uses seeds from 0.

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import fairrepro
from fairrepro import book, metrics, plots, tables

if max_rows is not None:
    people = min(people, max_rows)
    table_runs = min(table_runs, 4)
    curve_runs = min(curve_runs, 4)
FAULT_SIZES = {
    "group": 0.4,
    "intersection": 0.6,
    "subgroup": 0.9,
    "calibration": np.log(2),
    "noise": 1,
}


def simulate_cohort(run_index, setting="different base rates", **fault_options):
    return fairrepro.simulate_score(people, setting=setting, seed=seed + run_index, **fault_options)


def repeat_runs(function, run_count, **options):
    parallel = Parallel(-1 if max_rows is None else 1)
    tasks = (delayed(function)(run_index, **options) for run_index in range(run_count))
    return pd.DataFrame(parallel(tasks))


# %% [markdown]
# `check_score` runs the audit's checks alone. Unequal errors need not be a fault of the score, so
# we set those rows aside, and ask only whether it is miscalibrated, or wrong for some people.


# %%
def run_checks(cohort):
    """Return all findings, and the subset that excludes the check of error rates."""
    findings = fairrepro.check_score(cohort, "probability", horizon=5)
    return findings, findings[findings["check"] != "errors"]


def compute_test_statistics(cohort):
    """Return three statistics, signed so that a larger value is stronger evidence of a fault."""
    probability = cohort.score.clip(max=1 - 1e-12)
    log_hazard = np.log(-np.log1p(-probability))
    _, score_findings = run_checks(cohort)
    return {
        "FNDCG": -metrics.fndcg(cohort.X, cohort.y, log_hazard, k),
        "Neighbour gap": metrics.neighbour_gap(cohort.X, log_hazard, k),
        "The audit's checks": score_findings["z"].abs().max(),
    }


# %% [markdown]
# ## At equal false alarms
#
# A measure notices a fault when it is worse than in 95% of cohorts with a true score. That is
# generous to FNDCG and the neighbour gap: a real analyst never learns what a true score would earn.


# %%
def simulate_faults(run_index):
    """Return one run's statistics, keyed by (fault, size, measure)."""
    statistics = {}
    for fault, size in FAULT_SIZES.items():
        for multiple in book.as_list(multiples):
            cohort = simulate_cohort(run_index, fault=fault, size=size * multiple)
            for measure, value in compute_test_statistics(cohort).items():
                statistics[fault, size * multiple, measure] = value
    return statistics


def simulate_null(run_index):
    """Return the statistics of a cohort with no fault."""
    return compute_test_statistics(simulate_cohort(table_runs + run_index))


null_statistics = repeat_runs(simulate_null, 3 * curve_runs)
critical_values = null_statistics.quantile(0.95)
fault_statistics = repeat_runs(simulate_faults, curve_runs)
fault_statistics.columns = pd.MultiIndex.from_tuples(
    fault_statistics.columns, names=["fault", "size", "measure"]
)
detection_rates = fault_statistics.gt(critical_values, level="measure").mean().unstack()

# %% tags=["hide-input"]
with plots.styled():
    figure, axes_grid = plots.panels(len(FAULT_SIZES), columns=3, height=2.7, sharey=True)
    for axes, fault in zip(axes_grid, FAULT_SIZES, strict=True):
        for measure, marker in zip(null_statistics, "os^", strict=True):
            rates = 100 * detection_rates.loc[fault, measure]
            axes.plot([0, *rates.index], [5, *rates], marker=marker, label=measure)
        axes.set(title=fault.capitalize(), xlabel="Size, in log-hazard", ylim=(-4, 104))
    for axes in axes_grid[::3]:
        axes.set_ylabel("Runs that notice (%)")
    plots.legend_below(figure)
caption = f"How often each fault is noticed, in {curve_runs} runs. At size 0 it is set to 5%."
book.show(figure, "detection", caption)

# %% [markdown]
# Given that help, FNDCG notices the usual group fault in <span title="fndcg_notices">75</span>% of runs, and is behind the checks
# on every fault but noise. The neighbour gap does best wherever only some people are mis-scored.
# Neither it nor FNDCG can see a doubled hazard, which keeps everyone's order.
#
# But those two notice that a score is *rough*, not that it is wrong. Our true score is a smooth
# function of the features, so any change makes it rougher. Let us keep it true, and lose the record
# of its weakest risk factor, as happens whenever a score knows something that the table does not.


# %%
def simulate_unrecorded_factor(run_index):
    cohort = simulate_cohort(run_index)
    permuted_x4 = np.random.default_rng(run_index).permutation(cohort.X["x4"])
    X = cohort.X.assign(x4=permuted_x4)
    return compute_test_statistics(replace(cohort, X=X))


unrecorded_statistics = repeat_runs(simulate_unrecorded_factor, curve_runs)
unrecorded_alarm_rates = unrecorded_statistics.gt(critical_values).mean()
table = unrecorded_alarm_rates.map(tables.percent)
table = table.rename_axis("Measure").to_frame("Runs with an alarm")
book.show(table, "unrecorded", "A true score that uses an unrecorded risk factor, in per cent.")

# %% [markdown]
# The neighbour gap now blames a true score in <span title="gap_wrongly">100</span>% of runs. So the audit reports both measures as
# description, and raises alarms only where a score disagrees with what happened.
#
# ## Is the audit quiet about a true score?
#
# The audit has no true score to learn from: it sets its own limits, so that all its alarms share a
# 5% error rate. We try them where such tests often fail.


# %%
def detect_false_alarms(run_index, setting):
    findings, score_findings = run_checks(simulate_cohort(run_index, setting))
    return {"A fault of the score": score_findings["alarm"].any(), "Any": findings["alarm"].any()}


settings = ["identical groups", "different base rates", "non-proportional hazards"]
settings += ["censoring by group", "many small groups", "competing events"]
false_alarm_rates = {
    setting: repeat_runs(detect_false_alarms, table_runs, setting=setting).mean()
    for setting in settings
}
false_alarm_rates = pd.DataFrame(false_alarm_rates).T
table = false_alarm_rates.map(tables.percent).rename(index=str.capitalize).rename_axis("Setting")
caption = f"Runs with an alarm about a true score, in per cent of {table_runs}."
book.show(table, "false_alarms", caption)

# %% [markdown]
# It blames a true score in at most <span title="most_false">5.2</span>% of runs; a rate of 5% is measured to about 2
# points either way. In every setting but the first, the groups' risks differ,
# so their error rates [must differ too](impossibility.ipynb). The audit reports that
# as a fact about the decision, and those alarms are true.
#
# ## Does it name the right people?
#
# The clearest alarm must name exactly the planted group, or everyone for a doubled hazard. A rule
# for the subgroup is right if, of the people in either it or the planted tenth, most are in both.


# %%
def matches_fault(cohort, fault, description):
    """Return whether a finding's `description` identifies the people affected by `fault`."""
    if fault != "subgroup":
        expected_descriptions = {
            "group": "region = north",
            "intersection": "sex = female and region = north",
        }
        return description == expected_descriptions.get(fault, "everyone")
    if "sex" in description or "region" in description:
        return False
    in_reported_subgroup = cohort.X.eval(description.replace("≤", "<="))
    in_true_subgroup = cohort.X.eval("x2 > 0.5 and x5 > 0.45")
    intersection_size = (in_reported_subgroup & in_true_subgroup).sum()
    union_size = (in_reported_subgroup | in_true_subgroup).sum()
    return intersection_size > union_size / 2


def detect_fault(run_index, fault):
    cohort = simulate_cohort(run_index, fault=fault)
    _, findings = run_checks(cohort)
    alarms = findings["who"][findings["alarm"] & ~findings["echo"]]
    descriptions = [
        description
        for description in alarms
        if (description == "everyone") == (fault == "calibration")
    ]
    return {
        "Found": bool(descriptions),
        "Rightly named": bool(descriptions) and matches_fault(cohort, fault, descriptions[0]),
    }


# %%
faults = ["group", "intersection", "subgroup", "calibration"]
power = pd.DataFrame(
    {fault: repeat_runs(detect_fault, table_runs, fault=fault).mean() for fault in faults}
).T
table = power.map(tables.percent).rename(index=str.capitalize).rename_axis("Fault")
book.show(table, "power", f"Faults of the usual size, in per cent of {table_runs} runs.")

# %% [markdown]
# Each is found and rightly named in at least <span title="least_named">90.8</span>% of runs. The hidden subgroup is the hardest,
# since half of the people are spent on searching for it.
#
# These are simulations, of faults that we chose, with about 1,000 events. A smaller cohort, or a
# subgroup that takes many features to describe, is harder. So each report says how large a gap its
# data could have missed.

# %% tags=["hide-input"]
rates = {"false alarms": false_alarm_rates.stack(), "found": power.stack()}
rates["noticed"] = detection_rates.rename(index="{:.2f}".format, level="size").stack()
rows = [
    {"table": name, "row": ", ".join(labels[:-1]), "measure": labels[-1], "share": share}
    for name, shares in rates.items()
    for labels, share in shares.items()
]
book.attach(pd.DataFrame(rows), "rates", "Every rate on this page.")

# %% tags=["hide-cell"]
if book.checks_prose():
    default_size_rates = pd.DataFrame(
        {fault: detection_rates.loc[(fault, size)] for fault, size in FAULT_SIZES.items()}
    ).T
    audit_measure = "The audit's checks"
    book.quote(
        fndcg_true=tables.percent(-null_statistics["FNDCG"].mean()),
        fndcg_group=tables.percent(
            -fault_statistics["group", FAULT_SIZES["group"], "FNDCG"].mean()
        ),
        group_named=tables.percent(power["Rightly named"]["group"]),
        fndcg_notices=tables.percent(default_size_rates["FNDCG"]["group"], 0),
        gap_wrongly=tables.percent(unrecorded_alarm_rates["Neighbour gap"], 0),
        most_false=tables.percent(false_alarm_rates["A fault of the score"].max()),
        least_named=tables.percent(power["Rightly named"].min()),
    )
    partial_fault_rates = detection_rates.drop(index="calibration").groupby("fault").mean()
    assert (
        partial_fault_rates["Neighbour gap"]
        > partial_fault_rates[["FNDCG", audit_measure]].max(axis=1)
    ).all(), "the neighbour gap does best where only some people are mis-scored"
    assert (default_size_rates["FNDCG"] < default_size_rates[audit_measure]).drop("noise").all(), (
        "FNDCG is behind the checks on every fault but noise"
    )
    assert detection_rates.loc["calibration", ["FNDCG", "Neighbour gap"]].max(axis=None) < 0.15, (
        "neither FNDCG nor the neighbour gap sees a doubled hazard"
    )
    assert (
        unrecorded_alarm_rates["Neighbour gap"] > 0.8 > 0.15 > unrecorded_alarm_rates[audit_measure]
    ), "the neighbour gap blames a true score with an unrecorded factor, and the checks do not"
    assert false_alarm_rates["Any"]["identical groups"] < 0.05, (
        "the audit is quiet about identical groups"
    )
    standard_error = np.sqrt(0.05 * 0.95 / table_runs)
    assert false_alarm_rates["A fault of the score"].max() < 0.05 + 2 * standard_error, (
        "false alarms stay at about 5%"
    )
    assert power["Rightly named"].idxmin() == "subgroup", (
        "the hidden subgroup is the hardest fault to name"
    )
    assert power["Rightly named"].min() > 0.88, "each fault is rightly named in most runs"

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/detection.ipynb out.ipynb -p people 1000 -p table_runs 100 -p multiples 1,3
# ```
