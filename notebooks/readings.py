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
# # Every reading
#
# Do our verdicts hang on our similarity, our features or our surrogate? Three of the four central
# ones do not. In all <span title="cells">24</span> combinations fairIndvCox is the fairest model and beats its Lipschitz
# variant, and in none does it predict better. That its accuracy stays competitive holds in
# <span title="held">4</span>, fails in <span title="failed">8</span> and is inconclusive in the rest. Several of those cases are near
# the rule's margin, so the counts change with the processor and the libraries.
#
# The paper's similarity is Euclidean distance on scaled features (§5.2). It does not say how they
# are scaled, how a distance $d$ over $p$ columns becomes a gain, or which features it took. A reading
# that lands near its numbers is a possibility. It is not evidence of what the authors did.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,kkbox,support"  # simulated stand-ins are left out
folds = 5
seed = 0
epochs = 50
k = 10
max_rows = None
kkbox_rows = 10_000

# %% [markdown]
# SUPPORT comes twice: with the 14 features that benchmarks usually take, and with diagnoses, severity
# scores and more laboratory values. Those raise the Cox model's C-index from <span title="usual_c">59.9</span> to <span title="clinical_c">73.0</span>, and
# the paper prints <span title="printed_c">74.1</span>.

# %% tags=["remove-stdout"]
import math
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

import fairrepro
from fairrepro import book, metrics, models, paper, plots, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows, simulated=False)
if "support" in cohorts:
    cohorts |= paper.cohorts("support-clinical", max_rows=max_rows)

# %% [markdown]
# ## Does any reading fit the paper?
#
# The four baselines do not train towards FNDCG, so we fit them once and score them under each
# similarity. Ours is $e^{-d}$ on standardised features. Add a line to try your own.

# %%
similarities = {
    "Ours": None,
    "1/(1 + d)": metrics.Similarity(gain="inverse"),
    "exp(−d/√p)": metrics.Similarity(gain="scaled"),
    "0–1 features": metrics.Similarity(scaling="range"),
    "0–1, exp(−d/√p)": metrics.Similarity(gain="scaled", scaling="range"),
    "Unscaled features": metrics.Similarity(scaling="none"),
}
estimators = paper.rivals(k=k, epochs=epochs, seed=seed)


def get_split_options(cohort):
    return {"folds": folds, "repeats": paper.repeats(cohort, max_rows), "seed": seed}


# %% [markdown]
# A gain that falls slowly with distance gives credit even for unlike people. That lifts every model,
# and chance with them.


# %%
def score_baselines(cohort):
    baseline_models = {name: estimators[name] for name in paper.BASELINES}
    held_out = validation.held_out(cohort, baseline_models, **get_split_options(cohort))
    for reading, similarity in similarities.items():
        scores = validation.score_folds(held_out, k, similarity=similarity)
        yield scores.assign(dataset=cohort.name, reading=reading)


baseline_rows = pd.concat(
    scores for cohort in cohorts.values() for scores in score_baselines(cohort)
)

# %% tags=["hide-input"]
with plots.styled():
    figure, panels = plots.dataset_panels(baseline_rows, height=2.6, sharey=True)
    for axes, dataset_rows in panels:
        paper_dataset = paper.counterpart(dataset_rows["dataset"].iloc[0])
        if k == paper.K and paper_dataset:
            band = 100 * paper.TABLE2["fndcg"][paper_dataset][paper.BASELINES].agg(["min", "max"])
            axes.axvspan(*band, color=plots.GREY, alpha=0.25, lw=0, label="The paper's baselines")
        table = 100 * dataset_rows.pivot_table("fndcg", "reading", "model", sort=False)
        chance = 100 * dataset_rows.groupby("reading", sort=False)["chance"].mean()
        axes.plot(chance, table.index, "|", color="black", ms=12, label="Chance")
        for offset, model in zip(np.linspace(-0.2, 0.2, table.shape[1]), table, strict=True):
            y_positions = np.arange(len(table)) + offset
            style = plots.look(model)
            axes.plot(table[model], y_positions, linestyle="", ms=4, label=model, **style)
        axes.set(xlabel=f"FNDCG@{k} (%)", xlim=(-3, 100), ylim=(len(table) - 0.5, -0.5))
    plots.legend_below(figure, 6)
book.show(figure, "levels", "The same predictions under each similarity.")

# %% [markdown]
# None fits all three, though each dataset has a reading that comes close. With features scaled to 0–1 and a gain of $e^{-d/\sqrt{p}}$, COMPAS's
# baselines land on the paper's: the Cox model has <span title="compas_cox">74.2</span> against <span title="compas_printed">73.5</span>. But a random order then
# scores <span title="compas_chance">70.6</span>. And that reading gives the Cox model <span title="rossi_cox">77.3</span> on ROSSI and <span title="support_cox">79.3</span> on SUPPORT,
# where the paper has <span title="rossi_printed">33.4</span> and <span title="support_printed">55.8</span>. Every reading misses some dataset by at least
# <span title="least_miss">28.6</span> points. A level of FNDCG says little without its chance level.
#
# ## Trained and scored alike
#
# We now train under three of them, and score each model by its own. A flatter gain weakens the
# fairness term, so for those two we shift the sweep of ln γ up by 2. As for
# [the verdicts](gamma.ipynb#the-claims-of-table-2), each training fold chooses the fairest γ and the
# one matched to the paper's gain. It also chooses the Lipschitz variant's fairest setting, of six.
# That variant takes each reading's distance, and has no use for its gain.

# %%
log_gamma_shifts = {"Ours": 0, "1/(1 + d)": 2, "0–1, exp(−d/√p)": 2}
training_options = {"epochs": epochs, "random_state": seed}


def validate_surrogate(cohort, reading):
    similarity_options = {"k": k, "similarity": similarities[reading]}
    log_gammas = [value + log_gamma_shifts[reading] for value in paper.HALF_STEPS]
    sweep = paper.fair_sweep(log_gammas, epochs=epochs, seed=seed, **similarity_options)
    candidates = {"CoxPH": estimators["CoxPH"]} | sweep
    return validation.nested_validate(
        cohort,
        candidates,
        paper.CHOICES,
        baseline="CoxPH",
        **similarity_options,
        **get_split_options(cohort),
    )


def validate_lipschitz(cohort, reading):
    similarity_options = {"similarity": similarities[reading]}
    candidates = {
        f"L = {constant:g}, γ = {weight:g}": models.LipschitzCox(
            lipschitz=constant, gamma=weight, **similarity_options, **training_options
        )
        for constant, weight in product([0.01, 0.1, 1.0], [1.0, 100.0])
    }
    selection_rules = {"LipschitzCox": paper.CHOICES["Fairest"]}
    return validation.nested_validate(
        cohort, candidates, selection_rules, k=k, **similarity_options, **get_split_options(cohort)
    )


# %% [markdown]
# [The exact solver](frontier.ipynb) is too slow to cross-validate within a fold, and gets a third of
# its usual effort here. Its fairest model takes the sweep's largest γ. Its matched model takes a
# budget of C-index: one point if that paid for the surrogate's matched γ in the training fold, and
# otherwise three, which is about half of what the paper calls competitive.


# %%
def validate_exact(cohort, reading, surrogate_rows):
    similarity_options = {"k": k, "similarity": similarities[reading]}
    shift = log_gamma_shifts[reading]
    solver_options = (
        {"solver": "exact", "evaluations": 6 * epochs} | similarity_options | training_options
    )
    selections = surrogate_rows[["model", "repeat", "fold"]].copy()
    budgets = np.where(surrogate_rows["inner_loss"] <= 0.01, "1 point", "3 points")
    selections["setting"] = np.where(selections["model"] == "Matched", budgets, "Largest γ")
    candidates = {
        "Largest γ": models.FairIndvCox(gamma=math.exp(4 + shift), **solver_options),
        "1 point": models.FairIndvCox(gamma=math.exp(shift), max_loss=0.01, **solver_options),
        "3 points": models.FairIndvCox(gamma=math.exp(shift), max_loss=0.03, **solver_options),
    }
    selected_models = {name: candidates[name] for name in selections["setting"]}
    scores = fairrepro.cross_validate(
        cohort, selected_models, **similarity_options, **get_split_options(cohort)
    )
    return selections.merge(scores.rename(columns={"model": "setting"}))


# %% [markdown]
# Both solvers meet the same rivals, and [the same rules](../book/choices.md#the-verdicts).


# %%
def validate_reading(name, reading):
    cohort = cohorts[name]
    reading_baselines = baseline_rows[
        (baseline_rows["dataset"] == name) & (baseline_rows["reading"] == reading)
    ]
    lipschitz_rows = validate_lipschitz(cohort, reading)
    surrogate_rows = validate_surrogate(cohort, reading)
    rows_by_solver = {
        "surrogate": surrogate_rows,
        "exact": validate_exact(cohort, reading, surrogate_rows),
    }
    return pd.concat(
        pd.concat([reading_baselines, lipschitz_rows, fair_rows]).assign(
            dataset=name, reading=reading, solver=solver
        )
        for solver, fair_rows in rows_by_solver.items()
    )


rows = pd.concat(
    validate_reading(name, reading) for reading, name in product(log_gamma_shifts, cohorts)
)
claims = {
    "fairest": "The fairest",
    "ablation": "Beats Lipschitz",
    "competitive": "Accuracy competitive",
    "prediction": "Better prediction",
}
findings = pd.concat(
    paper.judge(list(claims), case_rows).assign(reading=reading, solver=solver)
    for (reading, solver), case_rows in rows.groupby(["reading", "solver"], sort=False)
)

# %% tags=["hide-input"]
outcome_styles = {
    "holds": ("✓", "#9FD9C3"),
    "inconclusive": ("?", "#EEEEEE"),
    "fails": ("✗", "#F0B48C"),
}
colours = ListedColormap([colour for _, colour in outcome_styles.values()])
if len(findings) and k == paper.K:
    with plots.styled():
        figure, axes_grid = plots.panels(len(claims), columns=len(claims), height=4.2, sharey=True)
        for axes, (claim, title) in zip(axes_grid, claims.items(), strict=True):
            claim_findings = findings[findings["claim"] == claim]
            table = claim_findings.pivot_table(
                "outcome", ["reading", "solver"], "dataset", aggfunc="first", sort=False
            )
            colour_indices = table.map(list(outcome_styles).index)
            axes.pcolormesh(
                colour_indices, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=2
            )
            for (y, x), outcome in np.ndenumerate(table):
                symbol = outcome_styles[outcome][0]
                axes.text(x + 0.5, y + 0.5, symbol, size=14, ha="center", va="center")
            axes.set_xticks(np.arange(table.shape[1]) + 0.5, map(paper.title, table), rotation=90)
            axes.set_yticks(np.arange(len(table)) + 0.5, map(": ".join, table.index))
            axes.set(title=title, ylim=(len(table), 0))
            axes.grid(visible=False)
    book.show(figure, "grid", "The central claims: ✓ holds, ? is inconclusive, ✗ fails.")
book.keep(findings, name="verdicts", caption="The intervals behind each cell.")

# %% [markdown]
# The first two claims ask only that a model trained on FNDCG can raise it, at any price. Here the
# fairest γ costs <span title="least_price">2.4</span> to <span title="most_price">18.3</span> points of C-index. Better prediction is ruled out everywhere: no
# interval reaches the paper's least gain in Brier score over the Cox model.
#
# So the paper's case rests on the third panel. ROSSI is too small to decide it. On COMPAS, under
# the reading that fits the paper there, the solver matters. The surrogate jumps far past the paper's
# gain and pays <span title="flat_price">9.6</span> points of C-index, which is more than the paper calls competitive. The exact
# solver stops on the way: it gains <span title="exact_gain">15.2</span> points of FNDCG for <span title="exact_price">2.1</span> of C-index, which on average is
# competitive. So there our surrogate does sell the paper short. Under that reading the claim holds
# on neither version of SUPPORT.
#
# A cell is one split of the data, or four on ROSSI, and the cells share their folds. They are not
# independent trials. A budget between our two, a longer search or another similarity could do better.
#
# ## Where accuracy is near the paper's
#
# Could some other γ keep accuracy competitive on the clinical features? We give the claim the
# benefit of hindsight, and look at every γ on the test folds, under our similarity.

# %%
if clinical_cohort := cohorts.get("support-clinical"):
    sweep = paper.fair_sweep(k=k, epochs=epochs, seed=seed)
    sweep_rows = fairrepro.cross_validate(
        clinical_cohort, sweep, k=k, **get_split_options(clinical_cohort)
    )
    exact_rows = rows.query(
        "dataset == 'support-clinical' and reading == 'Ours' and solver == 'exact'"
    )
    scores = validation.means(pd.concat([exact_rows, sweep_rows]))
    gains = pd.DataFrame({name: paper.relative_gains(scores, name) for name in sweep}).T
    gains.loc["Exact solver, matched"] = paper.relative_gains(scores, "Matched")
    if k == paper.K:
        gains.loc["The paper's SUPPORT"] = paper.relative_gains(paper.TABLE2.loc["support"])

# %% tags=["hide-input"]
if clinical_cohort:
    gain_table = gains.map(tables.percent, signed=True).rename(columns=tables.headings(k))
    shown_models = ["γ = exp(-0.5)", "γ = exp(0)", "γ = exp(0.5)", *gain_table.index[len(sweep) :]]
    caption = "Mean gains over the best baseline, in per cent, as in Table 2's brackets."
    book.show(gain_table.loc[shown_models].rename_axis("Model"), "clinical", caption)
    book.attach(gain_table.rename_axis("Model"), "clinical_sweep", "The same for every γ.")
book.keep(pd.concat([baseline_rows, rows[~rows["model"].isin(paper.BASELINES)]]), cohorts)

# %% [markdown]
# None does. One half step takes the surrogate from a gain of <span title="gain_before">2.8</span>%, well short of the paper's, to a
# loss of <span title="loss_after">14.8</span>% of the C-index. The exact solver, under a budget, does find a model between the two,
# whose means are like the paper's. Whether its intervals are narrow enough to show that is the
# grid's second row.

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]
    flat_reading = "0–1, exp(−d/√p)"
    baseline_groups = baseline_rows.groupby(["dataset", "reading", "model"])
    baseline_means = baseline_groups[["fndcg", "chance", "c_index"]].mean()
    cox_means = baseline_means.xs("CoxPH", level="model")
    published = paper.TABLE2.xs("CoxPH", level=1)
    cox_fndcg = cox_means["fndcg"].unstack().loc[real_datasets]
    absolute_errors = cox_fndcg.sub(published["fndcg"][real_datasets], axis=0).abs()
    outcomes = findings.set_index(["claim", "reading", "solver", "dataset"])["outcome"].sort_index()
    outcomes = outcomes.drop("kkbox", level="dataset", errors="ignore")
    model_groups = rows.groupby(["model", "dataset", "reading", "solver"])
    model_means = model_groups[["fndcg", "c_index"]].mean()
    c_index_loss = model_means["c_index"]["CoxPH"] - model_means["c_index"]["Fairest"]
    c_index_loss = c_index_loss.drop("kkbox", level="dataset", errors="ignore")
    matched_changes = model_means.loc["Matched"] - model_means.loc["CoxPH"]
    matched_change = matched_changes.loc["compas", flat_reading]
    min_published_gain = gains["fndcg"]["The paper's SUPPORT"]  # Table 2's minimum
    book.quote(
        cells=len(outcomes["competitive"]),
        held=(outcomes["competitive"] == "holds").sum(),
        failed=(outcomes["competitive"] == "fails").sum(),
        least_price=tables.percent(c_index_loss.min()),
        most_price=tables.percent(c_index_loss.max()),
        exact_gain=tables.percent(matched_change["fndcg"]["exact"]),
        exact_price=tables.percent(-matched_change["c_index"]["exact"]),
        flat_price=tables.percent(-matched_change["c_index"]["surrogate"]),
        gain_before=tables.percent(gains["fndcg"]["γ = exp(0)"]),
        loss_after=tables.percent(-gains["c_index"]["γ = exp(0.5)"]),
        usual_c=tables.percent(cox_means["c_index"]["support", "Ours"]),
        clinical_c=tables.percent(cox_means["c_index"]["support-clinical", "Ours"]),
        printed_c=tables.percent(published["c_index"]["support"]),
        compas_chance=tables.percent(cox_means["chance"]["compas", flat_reading]),
        least_miss=tables.percent(absolute_errors.max().min()),
        **{
            f"{name}_cox": tables.percent(cox_means["fndcg"][name, flat_reading])
            for name in real_datasets
        },
        **{f"{name}_printed": tables.percent(published["fndcg"][name]) for name in real_datasets},
    )
    assert set(outcomes[["fairest", "ablation"]]) == {"holds"}, (
        "fairIndvCox is the fairest, and beats its Lipschitz variant, in every case"
    )
    assert set(outcomes["prediction"]) == {"fails"}, "better prediction is ruled out in every case"
    assert set(outcomes["competitive"].xs("rossi", level="dataset")) == {"inconclusive"}, (
        "ROSSI is too small to decide whether accuracy is competitive"
    )
    flat_outcomes = outcomes["competitive", flat_reading].unstack()
    compas_rows = rows[(rows["dataset"] == "compas") & (rows["reading"] == flat_reading)]
    worst_change = {
        solver: paper.relative_gains(validation.means(solver_rows), "Matched").drop("fndcg").min()
        for solver, solver_rows in compas_rows.groupby("solver")
    }
    assert worst_change["surrogate"] < -0.085 < worst_change["exact"], (
        "under the reading that fits COMPAS, only the exact solver is competitive on average"
    )
    assert (flat_outcomes[["support", "support-clinical"]] != "holds").all(axis=None), (
        "under that reading, the claim holds on neither version of SUPPORT"
    )
    assert (
        matched_change["fndcg"]["surrogate"]
        > 2 * min_published_gain * cox_means["fndcg"]["compas", flat_reading]
    ), "under that reading, the surrogate jumps far past the paper's gain"
    worst_accuracy_change = gains.drop(columns="fndcg").min(axis=1)
    has_published_gain = gains["fndcg"] >= min_published_gain
    is_competitive = worst_accuracy_change >= -0.085
    assert list(gains.index[has_published_gain & is_competitive]) == [
        "Exact solver, matched",
        "The paper's SUPPORT",
    ], "on the clinical features, only the exact solver's means are like the paper's"
    assert absolute_errors.min(axis=1).max() < 0.05, (
        "each dataset has a reading that comes close to the paper's"
    )
    compas_errors = (
        baseline_means["fndcg"]["compas", flat_reading]
        - paper.TABLE2["fndcg"]["compas"][paper.BASELINES]
    )
    assert compas_errors.abs().max() < 0.03, "one reading puts COMPAS's baselines on the paper's"
    assert absolute_errors.max().min() > 0.1, "no reading fits all three datasets"
    assert (
        abs(cox_means["c_index"]["support-clinical", "Ours"] - published["c_index"]["support"])
        < 0.03
    ), "the clinical features give a C-index near the paper's"

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/readings.ipynb out.ipynb -p datasets rossi -p max_rows 400 -p epochs 10
# ```
