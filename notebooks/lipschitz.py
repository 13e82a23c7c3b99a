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
# # The Lipschitz ablation
#
# Is a ranking a better fairness term than the classic Lipschitz bound? By FNDCG it is:
# fairIndvCox leads by <span title="least_lead">19.0</span> to <span title="most_lead">37.4</span> points on the three real datasets. But it is the less
# accurate, and near the Cox model's accuracy most of that lead is gone.
#
# The bound (Eq. 1; [Dwork et al., 2012](https://doi.org/10.1145/2090236.2090255)) lets two people's
# outputs differ by at most $L$ times the distance between them. The paper swaps it in for FNDCG,
# and calls the result fairIndvCox-. Its Table 3 finds that variant less fair everywhere, and less
# accurate on all but ROSSI (§5.4).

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
constants = [0.001, 0.01, 0.03, 0.1, 0.3, 1.0]
weights = [0.1, 10.0, 100.0]

# %% [markdown]
# `datasets` may also be a list with a `Cohort` of your own.

# %% tags=["remove-stdout"]
from itertools import product

import pandas as pd

import fairrepro
from fairrepro import book, models, paper, plots, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows)

# %% [markdown]
# ## The two models
#
# `LipschitzCox` adds to the Cox loss, for a batch of $n$ people,
#
# $$
# \begin{aligned}
# &\frac{\gamma}{n(n-1)} \sum_{i<j} \max(0, v_{ij}), \\
# &v_{ij} = |h_i - h_j| - L\,\lVert x_i - x_j \rVert,
# \end{aligned}
# $$
#
# where $h$ is the relative hazard and $x$ the standardised features. The paper gives no $L$. So that
# the ablation has its best chance, we try several, at several weights γ.

# %%
training_options = {"epochs": epochs, "random_state": seed}
parameter_grid = product(
    sorted({gamma, *book.as_list(weights)}), sorted(set(book.as_list(constants)))
)
ablations = {
    f"L = {constant:g}, γ = {weight:g}": models.LipschitzCox(
        lipschitz=constant, gamma=weight, **training_options
    )
    for weight, constant in parameter_grid
}
sweep = paper.fair_sweep(k=k, epochs=epochs, seed=seed)
default_models = {
    "CoxPH": models.CoxPH(solver="adam", **training_options),
    "FairIndvCox": models.FairIndvCox(gamma=gamma, k=k, **training_options),
}

# %% [markdown]
# They share their folds with [fairIndvCox's own sweep](gamma.ipynb).


# %%
def cross_validate_cohort(cohort):
    repeats = paper.repeats(cohort, max_rows)
    estimators = default_models | sweep | ablations
    return fairrepro.cross_validate(
        cohort, estimators, folds=folds, repeats=repeats, seed=seed, k=k
    )


rows = pd.concat(
    cross_validate_cohort(cohort).assign(dataset=name) for name, cohort in cohorts.items()
)
rows["lipschitz"] = rows["model"].map({name: model.lipschitz for name, model in ablations.items()})
rows["weight"] = rows["model"].map({name: model.gamma for name, model in ablations.items()})

# %% [markdown]
# ## Every setting

# %% tags=["hide-input"]
families = {"FairIndvCox": list(sweep), "LipschitzCox": list(ablations), "CoxPH": ["CoxPH"]}
with plots.styled():
    figure, panels = plots.dataset_panels(rows)
    for axes, dataset_rows in panels:
        for family, names in families.items():
            points = 100 * validation.means(dataset_rows).loc[names]
            style = {"linestyle": "", "alpha": 0.8, "label": family} | plots.look(family)
            axes.plot(points["c_index"], points["fndcg"], **style)
        axes.axhline(
            100 * dataset_rows["chance"].mean(), color=plots.GREY, linestyle=":", label="Chance"
        )
        axes.set(xlabel="C-index (%)", ylabel=f"FNDCG@{k} (%)", ylim=0)
    plots.legend_below(figure)
book.show(figure, "frontiers", "Means over the folds. Up and to the right is better.")

# %% [markdown]
# No setting of the ablation gains more than <span title="most_gain">2.3</span> points of FNDCG over the Cox model, or narrows
# the neighbour gap by more than <span title="most_narrowing">2.6</span>. A large $L$ barely binds, which leaves the Cox
# model. A small one pulls all the hazards together, and so worsens the Brier score.
#
# FNDCG favours fairIndvCox, which is trained on it. The bound can be met by shrinking every hazard
# without changing anyone's rank, and a measure built on ranks gives no credit for that.
#
# ## Table 3
#
# Each training fold chooses the ablation's fairest setting, and fairIndvCox's
# [fairest and matched γ](gamma.ipynb#the-claims-of-table-2).


# %%
def select_settings(cohort):
    split_options = {
        "folds": folds,
        "repeats": paper.repeats(cohort, max_rows),
        "seed": seed,
        "k": k,
    }
    selection_rules = {"LipschitzCox": paper.CHOICES["Fairest"]}
    candidates = {"CoxPH": default_models["CoxPH"]} | sweep
    ablation_rows = validation.nested_validate(cohort, ablations, selection_rules, **split_options)
    fair_rows = validation.nested_validate(
        cohort, candidates, paper.CHOICES, baseline="CoxPH", **split_options
    )
    return pd.concat([ablation_rows, fair_rows]).assign(dataset=cohort.name)


selected_rows = pd.concat(select_settings(cohort) for cohort in cohorts.values())


# %% tags=["hide-input"]
def format_table3(dataset_rows):
    dataset = paper.counterpart(dataset_rows["dataset"].iloc[0])
    headings = tables.headings(k)
    columns = {}
    for metric in ("fndcg", "c_index"):
        if dataset is not None:
            published = paper.TABLE3[metric][dataset], paper.TABLE2[metric][dataset, "FairIndvCox"]
            heading = tables.headings(paper.K)[metric]
            columns[heading, "Paper"] = [*(tables.percent(value, 2) for value in published), ""]
        columns[headings[metric], "Ours"] = list(tables.scores(dataset_rows, [metric]).squeeze())
    for metric in ("chance", "neighbour_gap"):
        mean_values = validation.means(dataset_rows)[metric]
        columns[headings[metric], "Ours"] = list(mean_values.map(tables.percent))
    return pd.DataFrame(columns, ["LipschitzCox", "FairIndvCox, fairest", "FairIndvCox, matched"])


def tabulate_by_constant(dataset_rows):
    scores = validation.means(dataset_rows[dataset_rows["weight"] == gamma]).set_index("lipschitz")
    table = scores[["fndcg", "neighbour_gap", "c_index", "brier"]].map(tables.percent)
    table = table.rename(index="L = {:g}".format, columns=tables.headings(k))
    return table.T.rename_axis(columns=None)


table = tables.by_dataset(selected_rows, format_table3)
column_order = pd.MultiIndex.from_product([table.columns.unique(0), ["Paper", "Ours"]])
caption = "Table 3. Held-out scores in per cent; ± is half a 95% interval."
book.show(table[[column for column in column_order if column in table]], "table3", caption)
caption = f"The ablation at γ = {gamma:g} for each constant."
book.attach(tables.by_dataset(rows, tabulate_by_constant, "Measure"), "constants", caption)
findings = paper.judge("lipschitz", selected_rows)
for claim in ("ablation", "ablation_accuracy"):
    book.show_verdict(findings, claim)

# %% [markdown]
# On SUPPORT the second claim is so near its threshold that another processor's rounding can tip it.
#
# ## At equal accuracy
#
# The two models in Table 3 do not pay the same price. So we set a floor under the C-index, and take
# each one's fairest setting above it. That choice is made on the test folds, which flatters both,
# so no verdict rests on it.


# %%
def find_fairest_above(dataset_rows, min_c_index):
    """Return the names of both models' fairest settings; CoxPH is a setting of both."""
    scores = validation.means(dataset_rows)
    is_eligible = (scores["c_index"] >= min_c_index) | (scores.index == "CoxPH")
    eligible_fndcg = scores["fndcg"].where(is_eligible)
    fair_name = eligible_fndcg[[*default_models, *sweep]].idxmax()
    ablation_name = eligible_fndcg[["CoxPH", *ablations]].idxmax()
    return fair_name, ablation_name


# %% [markdown]
# Within a point of the Cox model's C-index, fairIndvCox's lead is <span title="near_leads">+0.7, −0.2 and +1.5</span> points on ROSSI,
# COMPAS and SUPPORT. That is with our surrogate; [the exact solver](frontier.ipynb) does better there.


# %% tags=["hide-input"]
def compare_at_equal_accuracy(dataset_rows):
    scores = validation.means(dataset_rows)
    table_rows = {}
    min_c_indices = {
        f"CoxPH's − {points}": scores["c_index"]["CoxPH"] - points / 100 for points in (1, 3)
    }
    min_c_indices[f"FairIndvCox's at γ = {gamma:g}"] = scores["c_index"]["FairIndvCox"]
    for label, min_c_index in min_c_indices.items():
        fair_name, ablation_name = find_fairest_above(dataset_rows, min_c_index)
        lead = fairrepro.paired_difference(dataset_rows, fair_name, ablation_name, "fndcg")
        table_rows[label] = {
            "Floor": tables.percent(min_c_index),
            "LipschitzCox": tables.percent(scores["fndcg"][ablation_name]),
            "FairIndvCox": tables.percent(scores["fndcg"][fair_name]),
            "Difference": tables.interval(lead, signed=True),
        }
    return pd.DataFrame.from_dict(table_rows, orient="index")


caption = f"Each model's highest FNDCG@{k} above three floors, and their paired difference."
book.attach(
    tables.by_dataset(rows, compare_at_equal_accuracy, "C-index at least"), "equal", caption
)
book.keep(pd.concat([rows.dropna(subset="lipschitz"), selected_rows]), cohorts)
book.keep(findings, name="verdicts", caption="The verdicts' evidence.")

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    leads = []
    equal_accuracy_leads = []
    gains = []
    gap_reductions = []
    for name in ("rossi", "compas", "support"):
        dataset_rows = rows[rows["dataset"] == name]
        scores = validation.means(dataset_rows)
        cox_scores = scores.loc["CoxPH"]
        ablation_scores = scores.loc[list(ablations)]
        selected_scores = validation.means(selected_rows[selected_rows["dataset"] == name])
        fair_scores = selected_scores.loc["Fairest"]
        lipschitz_scores = selected_scores.loc["LipschitzCox"]
        fairest_names = find_fairest_above(dataset_rows, cox_scores["c_index"] - 0.01)
        leads.append(fair_scores["fndcg"] - lipschitz_scores["fndcg"])
        equal_accuracy_leads.append(
            fairrepro.paired_difference(dataset_rows, *fairest_names, "fndcg").mean
        )
        gains.append(ablation_scores["fndcg"].max() - cox_scores["fndcg"])
        gap_reductions.append(cox_scores["neighbour_gap"] - ablation_scores["neighbour_gap"].min())
        assert leads[-1] > 0, (
            f"fairIndvCox is fairer than its Lipschitz variant on {paper.title(name)}"
        )
        assert fair_scores["c_index"] < lipschitz_scores["c_index"], (
            f"fairIndvCox is the less accurate on {paper.title(name)}"
        )
        assert equal_accuracy_leads[-1] < leads[-1] / 2, (
            f"near the Cox model's accuracy, most of the lead is gone on {paper.title(name)}"
        )
        assert abs(scores["c_index"]["L = 1, γ = 1"] - cox_scores["c_index"]) < 0.005, (
            f"a large L leaves the Cox model on {paper.title(name)}"
        )
        assert scores["brier"]["L = 0.001, γ = 1"] > cox_scores["brier"], (
            f"a small L worsens the Brier score on {paper.title(name)}"
        )
    book.quote(
        least_lead=tables.percent(min(leads)),
        most_lead=tables.percent(max(leads)),
        most_gain=tables.percent(max(gains)),
        most_narrowing=tables.percent(max(gap_reductions)),
        near_leads=tables.listing(
            tables.percent(lead, signed=True) for lead in equal_accuracy_leads
        ),
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/lipschitz.ipynb out.ipynb -p datasets rossi -p constants 0.05,0.5
# ```
