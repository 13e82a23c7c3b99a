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
# # The list length k
#
# Does training with a longer list make fairIndvCox fairer? No. FNDCG@k can rise with k, but so does
# a random order's. On a fixed yardstick the longest list is no fairer than the shortest, and we
# find no cost in accuracy either.
#
# FNDCG@k looks at the k people whose risk is nearest to each person's. The paper's Figure 3 has it
# rising with k, reads that as better optimisation, and finds that a large k costs accuracy (§5.6).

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
ks = [4, 7, 10, 15, 20, 30, 50]

# %% [markdown]
# `datasets` may also be a list with a `Cohort` of your own.

# %% tags=["remove-stdout"]
import pandas as pd

from fairrepro import book, models, paper, plots, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows)

# %% [markdown]
# ## The sweep
#
# We train a model at each k that fits within a test fold and a batch.

# %%
ks = sorted(set(book.as_list(ks)))
training_options = {"epochs": epochs, "random_state": seed}
cox = models.CoxPH(solver="adam", **training_options)


def get_usable_ks(cohort):
    max_k = min(len(cohort) // folds - 5, cox.batch_size // 2)
    if ks[0] > max_k:
        raise ValueError(f"ks needs a value of at most {max_k} for {cohort.name}.")
    if ks[-1] > max_k:
        print(f"{cohort.name}: a k above {max_k} is too long, and is left out.")
    return [list_length for list_length in ks if list_length <= max_k]


# %% [markdown]
# Changing k changes the yardstick as well as the model. The ideal list of Eq. 10 takes in less
# similar people as it lengthens, so any order comes closer to it. We therefore score each model
# twice: at one fixed k, and at its own, beside chance and the Cox model.


# %%
def score_at_training_k(held_out, list_length):
    """Score the model trained with k = `list_length`, CoxPH and chance, all at that k."""
    name = f"k = {list_length}"
    scores = validation.score_folds([fold.keeping("CoxPH", name) for fold in held_out], list_length)
    fair_rows = scores[scores["model"] == name]
    cox_rows = scores[scores["model"] == "CoxPH"]
    return fair_rows[["model", "repeat", "fold"]].assign(
        k=list_length,
        fndcg_k=fair_rows["fndcg"],
        chance_k=fair_rows["chance"],
        cox_k=cox_rows["fndcg"].to_numpy(),
    )


# %% [markdown]
# Each model is fitted once, and its held-out predictions serve both scorings.


# %%
def cross_validate_cohort(cohort):
    list_lengths = get_usable_ks(cohort)
    fair_models = {
        f"k = {list_length}": models.FairIndvCox(gamma=gamma, k=list_length, **training_options)
        for list_length in list_lengths
    }
    held_out = validation.held_out(
        cohort,
        {"CoxPH": cox} | fair_models,
        folds=folds,
        repeats=paper.repeats(cohort, max_rows),
        seed=seed,
    )
    fixed_k_rows = validation.score_folds(held_out, k)
    training_k_rows = pd.concat(
        score_at_training_k(held_out, list_length) for list_length in list_lengths
    )
    return fixed_k_rows.merge(training_k_rows, how="left", on=["model", "repeat", "fold"])


rows = pd.concat(
    cross_validate_cohort(cohort).assign(dataset=name) for name, cohort in cohorts.items()
)

# %% [markdown]
# ## Figure 3
#
# A rise in the first column is the model's doing only if it outpaces the dashed and dotted lines.
# The second column is the fixed yardstick.

# %%
plotted_metrics = ["fndcg_k", *paper.METRICS]
figure = plots.sweep(rows, "k", "k in training", plotted_metrics, name="FairIndvCox")
first_column = figure.axes[:: len(plotted_metrics)]
for axes, name in zip(first_column, cohorts, strict=True):
    mean_scores = validation.means(rows[rows["dataset"] == name]).dropna(subset="k")
    axes.plot(
        mean_scores["k"], 100 * mean_scores["cox_k"], "--", color=plots.look("CoxPH")["color"]
    )
    axes.plot(mean_scores["k"], 100 * mean_scores["chance_k"], ":", color=plots.GREY)
    axes.set_ylim(0)
first_column[0].title.set_text("FNDCG@k (%)")
book.show(figure, "figure3", "Figure 3. Held-out scores as k grows, with 95% bands.")

# %% [markdown]
# From k = 4 to 50 on ROSSI, FNDCG@k rises by <span title="own_rise">14.8</span> points. But chance rises by <span title="chance_rise">27.0</span>, and
# the Cox model, which does not use k, by <span title="cox_rise">30.0</span>. At the fixed k = 10, the change is
# <span title="fixed_changes">−1.0, −15.4 and −6.1</span> points on ROSSI, COMPAS and SUPPORT.
#
# How k affects training depends on [the surrogate](method.ipynb#the-surrogate), which the paper does
# not give. In ours, a larger k blurs the ranking more.
#
# The paper's text gives no values for this figure, so we judge its description, by
# [rules](../book/choices.md#the-verdicts) that set a paired 95% interval against a margin. Its
# turning point is at a k of 15 on ROSSI, 20 on COMPAS and 10 on SUPPORT. Finding no clear loss
# before it is not enough: the interval must rule out all but a small one.


# %% tags=["hide-input"]
def tabulate_extreme_ks(dataset_rows):
    headings = {"fndcg_k": "FNDCG@k", "chance_k": "Chance@k", "cox_k": "CoxPH's FNDCG@k"}
    scores = validation.means(dataset_rows).dropna(subset="k").iloc[[0, -1]].drop_duplicates()
    table = scores[[*headings, "fndcg", "neighbour_gap", "c_index"]].map(tables.percent)
    return table.rename(columns=headings | tables.headings(k))


findings = paper.judge("k", rows)
for claim in ("longer_lists", "modest_k", "large_k"):
    book.show_verdict(findings, claim)
caption = "The shortest and longest lists, with their neighbour gaps, in per cent."
book.attach(tables.by_dataset(rows, tabulate_extreme_ks), "ends", caption)
book.keep(rows, cohorts)
book.keep(findings, name="verdicts", caption="The verdicts' evidence.")

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]

    def compare_extreme_ks(name, metric):
        dataset_rows = rows[rows["dataset"] == name]
        return validation.paired_difference(dataset_rows, "k = 50", "k = 4", metric)

    fair_increase = compare_extreme_ks("rossi", "fndcg_k")
    chance_increase = compare_extreme_ks("rossi", "chance_k")
    cox_increase = compare_extreme_ks("rossi", "cox_k")
    fixed_k_changes = [compare_extreme_ks(name, "fndcg") for name in real_datasets]
    book.quote(
        own_rise=tables.percent(fair_increase.mean),
        chance_rise=tables.percent(chance_increase.mean),
        cox_rise=tables.percent(cox_increase.mean),
        fixed_changes=tables.listing(
            tables.percent(change.mean, signed=True) for change in fixed_k_changes
        ),
    )
    assert 0 < fair_increase.mean < min(chance_increase.mean, cox_increase.mean), (
        "on ROSSI, FNDCG@k rises by less than chance and the Cox model do"
    )
    assert all(change.sign <= 0 for change in fixed_k_changes), (
        "at a fixed k, the longest list is no fairer than the shortest"
    )
    assert all(compare_extreme_ks(name, "c_index").sign >= 0 for name in real_datasets), (
        "the longest list has no clear cost in C-index"
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/k.ipynb out.ipynb -p datasets rossi -p ks 3,10,30
# ```
