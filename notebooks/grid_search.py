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
# # Choosing γ and k
#
# How much fairness can a stated loss of accuracy buy? A little: a budget of one point of C-index
# buys <span title="cheap_gains">5.9, 0.9 and 3.5</span> points of FNDCG on ROSSI, COMPAS and SUPPORT. On ROSSI that is within the noise.
#
# The paper mentions a grid search over γ and k (§5.2), but not what it optimised or chose. We take
# the fairest setting within a budget, as an analyst would. These models train on our surrogate;
# [the exact solver](frontier.ipynb) takes a budget directly.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,kkbox,support"
folds = 5
seed = 0
epochs = 50
k = 10
max_rows = None
kkbox_rows = 10_000
budgets = [0.01, 0.02, 0.05]
log_gammas = [-4, -3, -2, -1, 0, 1, 2, 3, 4]
ks = [4, 7, 10, 15, 20, 30, 50]
inner_folds = 3

# %% [markdown]
# We leave out simulated data.

# %% tags=["remove-stdout"]
import math
from functools import partial
from itertools import product

import pandas as pd

import fairrepro
from fairrepro import book, models, paper, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows, simulated=False)

# %% [markdown]
# ## The search
#
# Choosing on the test folds would flatter the winner. So each training fold runs its own
# cross-validated search, which scores every setting at one list length.

# %%
training_options = {"epochs": epochs, "random_state": seed}
cox = models.CoxPH(solver="adam", **training_options)
parameter_grid = product(sorted(set(book.as_list(log_gammas))), sorted(set(book.as_list(ks))))
candidates = {
    f"γ = exp({log_gamma:g}), k = {list_length}": models.FairIndvCox(
        gamma=math.exp(log_gamma), k=list_length, **training_options
    )
    for log_gamma, list_length in parameter_grid
}

# %% [markdown]
# One search serves every budget. Some settings look cheap by luck, so the winner must be a standard
# error inside it. If nothing fairer is, the Cox model wins. The verdict takes no budget of ours, but
# the setting that is [matched to the paper's gain](gamma.ipynb#the-claims-of-table-2).

# %%
selection_rules = {
    f"{100 * budget:g}-point budget": partial(validation.fairest_within, max_loss=budget)
    for budget in sorted(set(book.as_list(budgets)))
}
selection_rules["Matched"] = paper.CHOICES["Matched"]

# %% [markdown]
# Each winner is refitted on its training fold, and only then meets its test fold. A k too long for
# the cohort's batches is left out.


# %%
def cross_validate_search(cohort):
    split_options = {
        "folds": folds,
        "repeats": paper.repeats(cohort, max_rows),
        "seed": seed,
        "k": k,
    }
    max_k = min(cox.batch_size // 2, len(cohort) // 5)
    usable_candidates = {name: model for name, model in candidates.items() if model.k <= max_k}
    selected_rows = validation.nested_validate(
        cohort,
        {"CoxPH": cox} | usable_candidates,
        selection_rules,
        baseline="CoxPH",
        inner_folds=inner_folds,
        **split_options,
    )
    cox_rows = fairrepro.cross_validate(cohort, {"CoxPH": cox}, **split_options)
    return pd.concat([cox_rows, selected_rows])


rows = pd.concat(
    cross_validate_search(cohort).assign(dataset=name) for name, cohort in cohorts.items()
)

# %% [markdown]
# ## What it buys


# %% tags=["hide-input"]
def tabulate_outcome(dataset_rows):
    mean_scores = validation.means(dataset_rows)[["fndcg", "chance", "neighbour_gap", "c_index"]]
    model_pairs = {name: (name, "CoxPH") for name in mean_scores.index[1:]}
    column_blocks = {
        "Held out": mean_scores.map(tables.percent).rename(columns=tables.headings(k)),
        "Less CoxPH": tables.differences(dataset_rows, model_pairs, ["fndcg", "c_index"], k),
    }
    return pd.concat(column_blocks, axis=1)


caption = "Test-fold scores in per cent, and paired differences; ± is half a 95% interval."
book.show(tables.by_dataset(rows, tabulate_outcome), "outcome", caption)

# %% [markdown]
# A budget is met on the inner folds, so the test folds can overshoot it. Here the mean loss stays
# within budget in <span title="kept">8</span> cases of <span title="tried">9</span>. The choice also changes between folds: on ROSSI, the one-point
# budget picks <span title="rossi_settings">13</span> different settings in <span title="rossi_folds">20</span> folds. Do not lean on any one.


# %% tags=["hide-input"]
def tabulate_selections(dataset_rows):
    table_rows = {}
    for name, rule_rows in dataset_rows.dropna(subset="setting").groupby("model", sort=False):
        counts = rule_rows["setting"].value_counts()
        most_frequent = f"{counts.idxmax()} ({counts.max()} of {len(rule_rows)})"
        table_rows[name] = {"Different settings": len(counts), "Most often": most_frequent}
    return pd.DataFrame.from_dict(table_rows, orient="index")


findings = paper.judge("grid_search", rows)
book.show_verdict(findings, "search")
book.attach(
    tables.by_dataset(rows, tabulate_selections, "Choice"), "choices", "What the searches chose."
)
book.keep(rows, cohorts)
book.keep(findings, name="verdicts", caption="The verdict's evidence.")

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]
    scores = {name: validation.means(rows[rows["dataset"] == name]) for name in real_datasets}
    gains = [
        mean_scores["fndcg"]["1-point budget"] - mean_scores["fndcg"]["CoxPH"]
        for mean_scores in scores.values()
    ]
    within_budget = pd.Series(
        mean_scores["c_index"]["CoxPH"] - mean_scores["c_index"][f"{100 * budget:g}-point budget"]
        <= budget
        for mean_scores, budget in product(scores.values(), budgets)
    )
    rossi_budget_rows = rows[(rows["dataset"] == "rossi") & (rows["model"] == "1-point budget")]
    setting_count = rossi_budget_rows["setting"].nunique()
    book.quote(
        cheap_gains=tables.listing(tables.percent(gain) for gain in gains),
        kept=within_budget.sum(),
        tried=len(within_budget),
        rossi_settings=setting_count,
        rossi_folds=len(rossi_budget_rows),
    )
    assert all(0 < gain < 0.15 for gain in gains), "a budget of one point buys a little FNDCG"
    rossi_rows = rows[rows["dataset"] == "rossi"]
    assert fairrepro.paired_difference(rossi_rows, "1-point budget", "CoxPH", "fndcg").sign == 0, (
        "on ROSSI that gain is within the noise"
    )
    assert setting_count > 3, "the choice changes between folds"

# %% [markdown]
# ## On your own data
#
# ```python
# cohort = fairrepro.load("rossi").blind()
# found = fairrepro.search_fairest(cohort, max_loss=0.02)  # two points of C-index
# found.gamma, found.k, found.table
# found.model.predict(cohort.X)
# ```
#
# ## Rerun it
#
# ```bash
# papermill notebooks/grid_search.ipynb out.ipynb -p datasets rossi -p budgets 0.03 -p ks 4,10 -p max_rows 400
# ```
