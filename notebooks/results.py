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
# # Main results
#
# Is fairIndvCox the fairest of the five models, at little cost in accuracy? It is the fairest, with
# <span title="least_ratio">1.7</span> to <span title="most_ratio">4.0</span> times the Cox model's FNDCG on the three real datasets. But it
# gives up <span title="least_loss">2.8</span> to <span title="most_loss">7.6</span> points of C-index, where the paper gives up at most
# <span title="printed_loss">0.5</span>.
#
# The paper's Table 2 reports that it leads on FNDCG everywhere, and stays competitive on three
# measures of accuracy (§5.3).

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

# %% [markdown]
# ## The five models
#
# We load the paper's [datasets](data.ipynb). A `Cohort` of your own can stand in the list too.

# %% tags=["remove-stdout"]
import pandas as pd

import fairrepro
from fairrepro import book, models, paper, plots, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows)

# %% [markdown]
# The baselines are a network under a Lipschitz penalty (FDCPH;
# [Keya et al., 2021](https://doi.org/10.1137/1.9781611976700.22)), the linear Cox model
# ([Cox, 1972](https://doi.org/10.1111/j.2517-6161.1972.tb00899.x)), a random survival forest
# ([Ishwaran et al., 2008](https://doi.org/10.1214/08-AOAS169)) and a network under Cox's likelihood
# (DeepSurv; [Katzman et al., 2018](https://doi.org/10.1186/s12874-018-0482-1)). The last line
# weighs fairness exactly as Eq. 13 prints it; [the γ chapter](gamma.ipynb#the-scale-of-γ) shows why
# ours is stronger. Add a line here, and your model is in Table 2 and its plot.

# %%
training_options = {"epochs": epochs, "random_state": seed}
rivals = {
    "FDCPH": models.FDCPH(**training_options),
    "CoxPH": models.CoxPH(solver="adam", **training_options),
    "RSF": models.RandomSurvivalForest(random_state=seed),
    "DeepSurv": models.DeepSurv(**training_options),
    "FairIndvCox": models.FairIndvCox(gamma=gamma, k=k, **training_options),
    "FairIndvCox (summed)": models.FairIndvCox(
        gamma=gamma, k=k, likelihood="sum", **training_options
    ),
}

# %% [markdown]
# All share the same folds. [FNDCG](method.ipynb) is exact, and taken over a whole test fold. The
# C-index and the time-dependent AUC measure how well people are ordered by risk, and the Brier
# score is the squared error of the survival curves.


# %%
def cross_validate_cohort(cohort):
    repeats = paper.repeats(cohort, max_rows)
    return fairrepro.cross_validate(cohort, rivals, folds=folds, repeats=repeats, seed=seed, k=k)


rows = pd.concat(
    cross_validate_cohort(cohort).assign(dataset=name) for name, cohort in cohorts.items()
)

# %% [markdown]
# ## Fairness against accuracy
#
# A model that was fairer at no cost would lie straight above the Cox model. FairIndvCox lies above
# it and to its left.

# %%
figure = plots.fairness_against_accuracy(rows)
book.show(figure, "plot", "Held-out scores with 95% intervals. Up and to the right is better.")

# %% [markdown]
# ## Table 2
#
# Read each FNDCG against the chance level below it, which is what a random order scores.

# %%
book.show(paper.table2(rows), "table2")

# %% [markdown]
# The direction is the paper's, but the levels are not. On COMPAS the Cox model's FNDCG is
# <span title="compas_cox">11.7</span> here and <span title="compas_printed">73.5</span> there. The paper leaves the similarity open, and
# [that choice moves FNDCG](readings.ipynb) by tens of points. With the likelihood summed, the
# fairness term does little: FNDCG is at most <span title="summed_ratio">1.01</span> times the Cox model's.
#
# We recompute the paper's gains from its entries. They agree with those that it prints, but for
# SUPPORT's C-index, where it compares with RSF rather than with its best baseline.

# %% tags=["hide-input"]
findings = paper.judge("results", rows)
book.show_verdict(findings, "levels")

# %% [markdown]
# The other claims of §5.3 depend on the weight of the fairness term, so
# [the γ chapter](gamma.ipynb#the-claims-of-table-2) chooses it inside the training folds, and judges them.
#
# ## Two checks that the paper does not make
#
# FNDCG asks whether people with like risks are alike. The *neighbour gap* asks the converse, which
# is the usual meaning of individual fairness: how far apart, in risk percentile, are similar people?
#
# Table 2 also keeps every feature, as the paper seems to, so race and sex help to define "similar".
# [That can reward discrimination](bridge.ipynb), so we run it again without them.

# %%
real_names = [name for name in cohorts if name != "kkbox-simulated"]
blind_rows = {name: cross_validate_cohort(cohorts[name].blind()) for name in real_names}

# %% [markdown]
# Blind or not, FairIndvCox is clearly fairer than the Cox model by FNDCG on each real dataset. By
# the neighbour gap, with every feature, it gains <span title="gap_gains">4.5, 5.3 and 8.4</span> points on ROSSI, COMPAS and SUPPORT.
#
# Whether two intervals overlap is no test, since the models share their folds. The first file below
# has the paired differences ([Nadeau and Bengio, 2003](https://doi.org/10.1023/A:1024068626366)).


# %% tags=["hide-input"]
def tabulate_differences(dataset_rows):
    model_pairs = {
        name: ("FairIndvCox", name)
        for name in dataset_rows["model"].unique()
        if name != "FairIndvCox"
    }
    return tables.differences(dataset_rows, model_pairs, paper.METRICS)


def tabulate_companion_metrics(dataset_rows):
    rows_by_variant = {
        "Every feature": dataset_rows,
        "Blind": blind_rows.get(dataset_rows["dataset"].iloc[0]),
    }
    shown_columns = ["fndcg", "chance", "neighbour_gap"]
    mean_scores = {
        variant: validation.means(variant_rows)[shown_columns]
        for variant, variant_rows in rows_by_variant.items()
        if variant_rows is not None
    }
    return pd.concat(mean_scores, axis=1).map(tables.percent).rename(columns=tables.headings(k))


caption = "FairIndvCox less each other model, in points; ± is half a 95% interval."
book.attach(tables.by_dataset(rows, tabulate_differences, "Baseline"), "differences", caption)
caption = "FNDCG, chance and the neighbour gap, with every feature and blind, in per cent."
book.attach(tables.by_dataset(rows, tabulate_companion_metrics), "companions", caption)
book.keep(rows, cohorts)
book.keep(findings, name="verdicts", caption="The verdict's evidence.")

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]
    rows_by_dataset = {name: rows[rows["dataset"] == name] for name in real_datasets}
    dataset_means = pd.concat(
        {name: validation.means(rows_by_dataset[name]) for name in real_datasets}
    )
    cox_scores = dataset_means.xs("CoxPH", level="model")
    fair_scores = dataset_means.xs("FairIndvCox", level="model")
    summed_scores = dataset_means.xs("FairIndvCox (summed)", level="model")
    ratio = fair_scores["fndcg"] / cox_scores["fndcg"]
    loss = cox_scores["c_index"] - fair_scores["c_index"]
    published_c_index = paper.TABLE2["c_index"].unstack()
    published_loss = (published_c_index["CoxPH"] - published_c_index["FairIndvCox"]).max()
    gap_gains = cox_scores["neighbour_gap"] - fair_scores["neighbour_gap"]
    book.quote(
        least_ratio=f"{ratio.min():.1f}",
        most_ratio=f"{ratio.max():.1f}",
        least_loss=tables.percent(loss.min()),
        most_loss=tables.percent(loss.max()),
        printed_loss=tables.percent(published_loss),
        compas_cox=tables.percent(cox_scores["fndcg"]["compas"]),
        compas_printed=tables.percent(paper.TABLE2["fndcg"]["compas", "CoxPH"]),
        summed_ratio=f"{(summed_scores['fndcg'] / cox_scores['fndcg']).max():.2f}",
        gap_gains=tables.listing(tables.percent(gain) for gain in gap_gains),
    )
    assert loss.min() > published_loss, "FairIndvCox loses more C-index than the paper reports"
    assert (gap_gains > 0).all(), "FairIndvCox narrows the neighbour gap"
    for name in real_datasets:
        assert fair_scores["fndcg"][name] > dataset_means["fndcg"][name][paper.BASELINES].max(), (
            f"FairIndvCox is the fairest on {paper.title(name)}"
        )
        for variant_rows in (rows_by_dataset[name], blind_rows[name]):
            difference = fairrepro.paired_difference(variant_rows, "FairIndvCox", "CoxPH", "fndcg")
            assert difference.sign > 0, (
                "blind or not, FairIndvCox is clearly fairer than the Cox model "
                f"on {paper.title(name)}"
            )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/results.ipynb out.ipynb -p datasets rossi,support -p seed 1 -p gamma 0.5
# ```
