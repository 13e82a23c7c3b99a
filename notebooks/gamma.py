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
# # The weight γ
#
# What does fairness cost? A small gain is nearly free, but the large one comes in a narrow range of
# γ, where accuracy falls. On the three real datasets the fairest setting has <span title="least_ratio">1.8</span> to
# <span title="most_ratio">4.5</span> times the Cox model's FNDCG, for <span title="least_loss">3.7</span> to <span title="most_loss">9.1</span> points of C-index.
#
# In Eq. 13, γ weighs fairness against the likelihood. The paper's Figure 2 takes it from $e^{-4}$ to
# $e^{4}$ and describes three stages (§5.5): a small γ changes little, a middling one buys fairness
# with some accuracy, and a large one buys no more.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,kkbox,support"
folds = 5
seed = 0
epochs = 50
gamma = 1.0
k = 10
max_rows = None
kkbox_rows = 10_000
log_gammas = [-4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4]

# %% [markdown]
# ## The sweep
#
# `datasets` may also be a list with a `Cohort` of your own.

# %% tags=["remove-stdout"]
import math

import pandas as pd

import fairrepro
from fairrepro import book, models, paper, plots, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows)

# %% [markdown]
# We add a half step between the paper's values. [Table 2's five models](results.ipynb) run on the
# same folds.

# %%
log_gammas = sorted(set(book.as_list(log_gammas)))
sweep = paper.fair_sweep(log_gammas, k=k, epochs=epochs, seed=seed)
estimators = paper.rivals(gamma=gamma, k=k, epochs=epochs, seed=seed)


def cross_validate_cohort(cohort, estimators):
    repeats = paper.repeats(cohort, max_rows)
    scores = fairrepro.cross_validate(
        cohort, estimators, folds=folds, repeats=repeats, seed=seed, k=k
    )
    return scores.assign(dataset=cohort.name)


rows = pd.concat(cross_validate_cohort(cohort, estimators | sweep) for cohort in cohorts.values())
rows["log_gamma"] = rows["model"].map(dict(zip(sweep, log_gammas, strict=True)))

# %% [markdown]
# ## Figure 2
#
# Read along a row. Where the solid line leaves the dashed one in the first column, the model has
# begun to trade. The other three show what it pays.

# %%
figure = plots.sweep(rows, "log_gamma", "ln γ", paper.METRICS, name="FairIndvCox")
book.show(figure, "figure2", "Figure 2. Held-out scores, with 95% bands. A lower Brier is better.")

# %% [markdown]
# On COMPAS, one half step takes FNDCG from <span title="before_jump">12.9</span> to <span title="after_jump">46.9</span>. Half of the gain is there by
# ln γ = <span title="halfway">−0.5, −0.5 and −1.5</span> on ROSSI, COMPAS and SUPPORT. On each, the
# [neighbour gap](results.ipynb#two-checks-that-the-paper-does-not-make) narrows too. Beyond that
# range, the Brier score goes on worsening on COMPAS and SUPPORT.
#
# Why the price? A linear score is one direction through the features. To keep unlike people apart,
# the fairness term turns it away from the direction that best orders risk. [CellCox](cells.ipynb) is
# our attempt to avoid that conflict.
#
# The paper's text gives no values for this figure, so we judge its description, by
# [rules](../book/choices.md#the-verdicts) that set a paired 95% interval against a margin.


# %% tags=["hide-input"]
def find_peak(dataset_rows):
    """Return the mean scores of CoxPH, of the first γ with half the gain, and of the best γ."""
    scores = validation.means(dataset_rows)
    fndcg = scores.loc[list(sweep), "fndcg"]
    half_gain_fndcg = (fndcg.max() + scores.loc["CoxPH", "fndcg"]) / 2
    selected_models = {
        "None": "CoxPH",
        "Half": (fndcg >= half_gain_fndcg).idxmax(),
        "All": fndcg.idxmax(),
    }
    if fndcg.max() <= half_gain_fndcg:
        selected_models = {"None": "CoxPH"}
    selected_scores = scores.loc[list(selected_models.values())]
    return selected_scores.reset_index().set_axis(list(selected_models))


def format_peak(dataset_rows):
    scores = find_peak(dataset_rows)
    table = scores[["fndcg", "neighbour_gap", "c_index"]].map(tables.percent)
    return table.rename(columns=tables.headings(k)).assign(Model=scores["model"])


caption = "Where half and all of the gain in FNDCG is reached, in per cent."
book.attach(tables.by_dataset(rows, format_peak, "Gain"), "peaks", caption)
for claim in ("small_gamma", "plateau"):
    book.show_verdict(paper.judge([claim], rows), claim)

# %% [markdown]
# ## The scale of γ
#
# Eq. 12 *sums* the likelihood over events, while FNDCG is a mean. At γ = 1 the sum drowns the
# fairness term, against the paper's own account of Figure 2. So we *average* over a batch's $m$
# events. Multiply our loss by $m$, and it is Eq. 13 with the weight $m\gamma$:
#
# $$
# m \left( \frac{\mathcal{L}}{m} - \gamma\,\text{FNDCG} \right)
# = \mathcal{L} - m\gamma\,\text{FNDCG}.
# $$
#
# We can check that, by fitting the summed likelihood at both weights on the first dataset.


# %%
def count_batch_events(cohort):
    """Return the expected number of events in a training batch."""
    training_size = len(cohort) * (folds - 1) / folds
    batch_count = math.ceil(training_size / estimators["FairIndvCox"].batch_size)
    return round(cohort.y["event"].mean() * training_size / batch_count)


example_cohort = next(iter(cohorts.values()))
batch_events = count_batch_events(example_cohort)
summed_options = {"likelihood": "sum", "k": k, "epochs": epochs, "random_state": seed}
scale_models = {
    "CoxPH": estimators["CoxPH"],
    f"Summed, γ = {gamma:g}": models.FairIndvCox(gamma=gamma, **summed_options),
    f"Summed, γ = {batch_events * gamma:g}": models.FairIndvCox(
        gamma=batch_events * gamma, **summed_options
    ),
    f"Averaged, γ = {gamma:g}": estimators["FairIndvCox"],
}
scale_rows = cross_validate_cohort(example_cohort, scale_models)

# %% tags=["hide-input"]
table = tables.by_dataset(
    scale_rows, lambda dataset_rows: tables.scores(dataset_rows, ["fndcg", "c_index"], k)
)
book.show(table, "scale", "Held-out scores in per cent; ± is half a 95% interval.")

# %% [markdown]
# A ROSSI batch has about <span title="rossi_events">30</span> events, so our γ = 1 is Eq. 13's γ = <span title="rossi_events">30</span>. The last two
# rows agree, though not exactly, since $m$ varies between batches. On COMPAS $m$ is <span title="compas_events">34</span>, and
# on SUPPORT <span title="support_events">86</span>. That shifts the whole axis of Figure 2, so we do not judge the γ at which
# the paper says each stage begins.
#
# ## The claims of Table 2
#
# Nor can we judge §5.3 at the paper's γ = 1, and picking γ on the test folds would flatter the model.
# So each training fold cross-validates the sweep by itself, and makes two choices:
#
# - the **fairest** γ, whatever it costs;
# - the **matched** γ: the most accurate that gains <span title="aim">13.1</span>% in FNDCG over the Cox model, which is the
#   least that Table 2 reports. If none does, it is the fairest.


# %%
def select_gamma(cohort):
    candidates = {"CoxPH": estimators["CoxPH"]} | sweep
    repeats = paper.repeats(cohort, max_rows)
    scores = validation.nested_validate(
        cohort,
        candidates,
        paper.CHOICES,
        baseline="CoxPH",
        folds=folds,
        repeats=repeats,
        seed=seed,
        k=k,
    )
    return scores.assign(dataset=cohort.name)


selected_rows = pd.concat(select_gamma(cohort) for cohort in cohorts.values())

# %% tags=["hide-input"]
judged_rows = pd.concat([rows, selected_rows])
shown_rows = judged_rows[judged_rows["model"].isin(["CoxPH", *paper.CHOICES])]
table = tables.by_dataset(
    shown_rows, lambda dataset_rows: tables.scores(dataset_rows, paper.METRICS, k)
)
book.show(table, "chosen", "The two choices on the test folds; ± is half a 95% interval.")
findings = paper.judge("gamma", judged_rows)
for claim in ("fairest", "trade_off"):
    book.show_verdict(findings, claim)

# %% [markdown]
# The matched γ is the paper's best case: it pays for no more fairness than the paper reports. On
# SUPPORT that is cheap, but the Cox model already trails the best baseline, which leaves little room.
# On COMPAS, the γ just below the jump in FNDCG gains about as much as the paper reports. So a fold
# can choose a γ on either side of the jump, and mixed choices give wide intervals. ROSSI is too
# small to tell. [Every reading](readings.ipynb) tests these claims under
# other features, similarities and solvers.

# %% tags=["hide-input"]
for claim in ("competitive", "prediction"):
    book.show_verdict(findings, claim)
book.keep(pd.concat([rows.dropna(subset="log_gamma"), selected_rows]), cohorts)
book.keep(findings, name="verdicts", caption="The verdicts' evidence.")

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]
    rows_by_dataset = {name: rows[rows["dataset"] == name] for name in real_datasets}
    peaks = pd.concat({name: find_peak(rows_by_dataset[name]) for name in real_datasets})
    cox_scores = peaks.xs("None", level=1)
    half_gain_scores = peaks.xs("Half", level=1)
    peak_scores = peaks.xs("All", level=1)
    ratio = peak_scores["fndcg"] / cox_scores["fndcg"]
    loss = cox_scores["c_index"] - peak_scores["c_index"]
    curves = pd.DataFrame(
        {name: validation.means(rows_by_dataset[name])["fndcg"] for name in real_datasets}
    )
    curves = curves.loc[list(sweep)]
    jump_index = curves["compas"].diff().argmax()
    before_jump, after_jump = curves.index[[jump_index - 1, jump_index]]
    published_fndcg = paper.TABLE2["fndcg"].unstack()
    published_gain = (published_fndcg["FairIndvCox"] / published_fndcg["CoxPH"]).min() - 1
    book.quote(
        least_ratio=f"{ratio.min():.1f}",
        most_ratio=f"{ratio.max():.1f}",
        least_loss=tables.percent(loss.min()),
        most_loss=tables.percent(loss.max()),
        before_jump=tables.percent(curves["compas"][before_jump]),
        after_jump=tables.percent(curves["compas"][after_jump]),
        aim=tables.percent(published_gain),
        halfway=tables.listing(
            f"{value:g}".replace("-", "−") for value in half_gain_scores["log_gamma"]
        ),
        **{f"{name}_events": count_batch_events(cohorts[name]) for name in real_datasets},
    )
    assert (ratio > 1.5).all(), "the fairest setting is far fairer than the Cox model"
    assert (loss > 0.01).all(), "the fairest setting costs accuracy"
    assert (curves.diff(3).max() > (peak_scores["fndcg"] - cox_scores["fndcg"]) / 2).all(), (
        "most of the gain comes in a narrow range of γ"
    )
    assert (peak_scores["neighbour_gap"] < cox_scores["neighbour_gap"]).all(), (
        "the neighbour gap narrows too"
    )
    for name in real_datasets:
        scores = validation.means(rows_by_dataset[name]).loc[list(sweep)]
        low_loss_scores = scores[scores["c_index"] > cox_scores["c_index"][name] - 0.01]
        total_gain = peak_scores["fndcg"][name] - cox_scores["fndcg"][name]
        gain_share = (low_loss_scores["fndcg"].max() - cox_scores["fndcg"][name]) / total_gain
        assert 0 < gain_share < 2 / 3, (
            f"a small gain is nearly free on {paper.title(name)}, and the large one is not"
        )
    for name in ("compas", "support"):
        brier_change = fairrepro.paired_difference(
            rows_by_dataset[name], "γ = exp(4)", "γ = exp(0)", "brier"
        )
        assert brier_change.mean > 0, f"the Brier score goes on worsening on {paper.title(name)}"
    outcomes = findings.set_index(["claim", "dataset"])["outcome"]
    assert outcomes["competitive", "rossi"] == "inconclusive", (
        "ROSSI is too small to tell whether accuracy stays competitive"
    )
    matched_rows = selected_rows[selected_rows["model"] == "Matched"].set_index("dataset")
    assert cox_scores["c_index"]["support"] - matched_rows["c_index"]["support"].mean() < 0.01, (
        "the matched γ is cheap on SUPPORT"
    )
    support_gains = paper.relative_gains(validation.means(rows_by_dataset["support"]), "CoxPH")
    assert support_gains["auc"] < -0.04, "the Cox model trails the best baseline on SUPPORT"
    gain_before_jump = curves["compas"][before_jump] / cox_scores["fndcg"]["compas"] - 1
    assert abs(gain_before_jump - published_gain) < 0.05, (
        "the γ below COMPAS's jump gains about as much as the paper reports"
    )
    cox_fndcg, summed_fndcg, rescaled_fndcg, averaged_fndcg = validation.means(scale_rows)["fndcg"]
    assert example_cohort.name == "rossi", "the scale of γ is checked on ROSSI"
    assert summed_fndcg - cox_fndcg < (averaged_fndcg - cox_fndcg) / 10, (
        "the summed likelihood drowns the fairness term"
    )
    assert abs(rescaled_fndcg - averaged_fndcg) < (averaged_fndcg - cox_fndcg) / 4, (
        "rescaling γ makes the summed and averaged fits agree"
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/gamma.ipynb out.ipynb -p datasets rossi -p log_gammas "[-3, -2, -1, 0]"
# ```
