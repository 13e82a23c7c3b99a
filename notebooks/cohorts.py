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
# # Does it generalise?
#
# The gain in FNDCG does, and so does its price. On <span title="count">36</span> other cohorts, FairIndvCox has a median <span title="fair_fndcg">1.31×</span> the
# Cox model's FNDCG, and loses over a point of C-index on <span title="fair_losing">20</span>. Our [CellCox](cells.ipynb) gains more and loses
# less, but misses our goal of losing nothing.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
folds = 5
seed = 0
epochs = 50
gamma = 1.0  # FairIndvCox's; CellCox keeps its defaults
k = 10
max_rows = None  # the sample size; if set, only the first four cohorts are used

# %% [markdown]
# ## The cohorts
#
# They come from SurvSet ([Drysdale, 2022](https://arxiv.org/abs/2203.03094)), which only this
# chapter needs.

# %%
import joblib
import pandas as pd
from IPython.display import Markdown
from sksurv.util import Surv

import fairrepro
from fairrepro import book, metrics, models, paper, plots, tables, validation

try:
    from SurvSet.data import SurvLoader
except ModuleNotFoundError:
    raise fairrepro.DataUnavailable("The cohorts come with `pip install SurvSet`.") from None

# %% [markdown]
# We take every cohort with fixed features, at least 300 rows and 75 events, and at most 60 columns,
# except SUPPORT and one of hard drives. We sample each down to 3,000 rows, and drop categories of
# over 20 levels. The remaining features all stay, sex and race included.

# %%
loader = SurvLoader()
cohorts = {}
sources = {}
eligible_datasets = loader.df_ds.query("~is_td and n >= 300 and n_num + n_fac + 3 <= 60")
for name in sorted(set(eligible_datasets["ds"]) - {"support2", "hdfail"}, key=str.lower):
    data, source = loader.load_dataset(name).values()
    if data["event"].sum() >= 75:
        categories = data.filter(regex="^fac_").astype("category")
        X = categories.loc[:, categories.nunique() <= 20].join(data.filter(regex="^num_"))
        y = Surv.from_arrays(data["event"].astype(bool), data["time"])
        cohorts[name] = fairrepro.Cohort(X, y, name=name).sample(max_rows or 3000)
        sources[name] = source

if max_rows:
    cohorts = dict(list(cohorts.items())[:4])
halves = {"Tuning half": list(cohorts)[::2], "Untouched half": list(cohorts)[1::2]}

# %% [markdown]
# We tuned CellCox on alternate cohorts in order of name, froze it, and then ran the rest once.
# Each name links to the page that documents the cohort and credits its collectors.

# %% tags=["hide-input"]
links = {half: (f"[{name}]({sources[name]})" for name in names) for half, names in halves.items()}
Markdown("\n".join(f"- **{half}:** {', '.join(half_links)}." for half, half_links in links.items()))

# %% [markdown]
# ## The experiment
#
# Each model meets the exact Cox model on the same folds, drawn four times under 1,000 people.

# %%
estimators = {
    "CoxPH": models.CoxPH(),
    "FairIndvCox": models.FairIndvCox(gamma=gamma, k=k, epochs=epochs, random_state=seed),
    "CellCox": models.CellCox(),
}


def cross_validate_cohort(cohort, estimators):
    split_options = {"folds": folds, "repeats": paper.repeats(cohort, max_rows), "seed": seed}
    return fairrepro.cross_validate(cohort, estimators, **split_options, k=k, cache=True, n_jobs=-1)


scores = {name: cross_validate_cohort(cohort, estimators) for name, cohort in cohorts.items()}


# %% [markdown]
# To measure *stability*, we fit a model on two random four-fifths of a cohort. Both fits rank
# everyone, and we count the share of the first's riskiest quarter that the second replaces.


# %%
def compute_replaced_share(cohort):
    """Return, by model, the share of one fit's riskiest quarter that a refit does not flag."""
    X = fairrepro.impute(cohort.X, cohort.X)
    top_quartile_flags = []
    for sample_seed in (seed + 1, seed + 2):
        sample_index = X.sample(frac=0.8, random_state=sample_seed).index
        fitted_models = models.fit_many(
            estimators.values(), X.loc[sample_index], cohort.y[sample_index]
        )
        top_quartile_flags.append(
            [metrics.flag_highest(model.predict(X), 0.25) for model in fitted_models]
        )
    first_flags, second_flags = (
        pd.DataFrame(flags, list(estimators)).T for flags in top_quartile_flags
    )
    return (first_flags & ~second_flags).sum() / first_flags.sum()


replaced_shares = joblib.Parallel(n_jobs=-1)(
    map(joblib.delayed(compute_replaced_share), cohorts.values())
)


# %% [markdown]
# FNDCG and the neighbour gap become multiples of the Cox model's, and the C-index a difference.


# %%
def compare_with_cox(rows, replaced_share):
    means = validation.means(rows)
    changes = (means / means.loc["CoxPH"])[["fndcg", "neighbour_gap"]]
    c_index_change = means["c_index"] - means["c_index"]["CoxPH"]
    return changes.assign(c_index=c_index_change, replaced=replaced_share)


cohort_changes = map(compare_with_cox, scores.values(), replaced_shares, strict=True)
changes = pd.concat(cohort_changes, keys=list(cohorts)).swaplevel()

# %% [markdown]
# ## What fairness costs
#
# FairIndvCox's largest gains come with its largest losses, of up to <span title="fair_worst">6.8</span> points. CellCox never loses more
# than <span title="cells_worst">1.7</span>. Both are less stable than the Cox model, and CellCox is the least stable of the three.

# %% tags=["hide-input"]
plots.use_style()
fair_models = list(estimators)[1:]
figure, axes_grid = plots.panels(len(fair_models), height=3.8, sharex=True, sharey=True)
for axes, model in zip(axes_grid, fair_models, strict=True):
    colour = plots.look(model)["color"]
    for (half, names), fill_colour in zip(halves.items(), ("none", colour), strict=True):
        half_changes = changes.loc[model].loc[names]
        axes.scatter(
            100 * half_changes["c_index"],
            half_changes["fndcg"],
            facecolors=fill_colour,
            edgecolors=colour,
            label=half,
        )
    axes.axvline(0, color=plots.GREY, linewidth=1)
    axes.axvline(-1, color=plots.GREY, linewidth=1, linestyle=":")
    axes.axhline(1, color=plots.GREY, linewidth=1)
    axes.set(title=model, xlabel="C-index less the Cox model's (points)")
axes_grid[0].set_ylabel(f"FNDCG@{k}, times the Cox model's")
plots.legend_below(figure)
caption = (
    "A point a cohort. The Cox model is where the solid lines cross; "
    "left of the dotted one, over a point is lost."
)
book.show(figure, "cohorts", caption)


# %% tags=["hide-input"]
def summarise_changes(model_changes):
    return {
        "fndcg": f"{model_changes['fndcg'].median():.2f}×",
        "c_index": tables.percent(model_changes["c_index"].median(), 2, signed=True),
        "losing": f"{(model_changes['c_index'] < -0.01).sum()} of {len(model_changes)}",
        "worst": tables.percent(model_changes["c_index"].min(), signed=True),
        "gap": f"{(model_changes['neighbour_gap'] <= 1).sum()} of {len(model_changes)}",
        "replaced": f"{model_changes['replaced'].median():.0%}",
    }


headings = {
    "fndcg": "Median FNDCG",
    "c_index": "Median C-index",
    "losing": "Cohorts losing over a point",
    "worst": "Worst C-index",
    "gap": "Neighbour gap no larger",
    "replaced": "Median replaced on a refit",
}
overall_summary = pd.DataFrame(
    {model: summarise_changes(changes.loc[model]) for model in estimators}
)
overall_summary.loc[overall_summary.index != "replaced", "CoxPH"] = "–"
caption = "All the cohorts, against the exact Cox model. C-indices are changes in points."
book.show(overall_summary.rename(index=headings).rename_axis("Measure"), "overall", caption)

# %% [markdown]
# ## CellCox against its goals
#
# We set four goals before tuning. **Judge them on the untouched half.** There CellCox has a median <span title="untouched_fndcg">2.08×</span> the
# Cox model's FNDCG, and a neighbour gap no larger on <span title="untouched_gap">18 of 18</span> cohorts: both goals are met. **It does not keep
# accuracy.** Its median change in C-index is <span title="untouched_c_index">−0.55</span> points, and <span title="untouched_losing">4 of 18</span> cohorts lose over a point, where the
# goal allows two.


# %% tags=["hide-input"]
def check_goals(model_changes):
    return {
        "fndcg": model_changes["fndcg"].median() >= 1.7,
        "c_index": model_changes["c_index"].median() >= 0,
        "losing": (model_changes["c_index"] < -0.01).mean() <= 0.15,
        "gap": (model_changes["neighbour_gap"] <= 1).mean() >= 0.9,
    }


goals = {"fndcg": "≥ 1.7×", "c_index": "≥ 0", "losing": "≤ 15%", "gap": "≥ 90%"}
goal_table = pd.DataFrame({"Goal": goals})
goals_met = {}
for half, names in (halves | {"All": list(cohorts)}).items():
    half_changes = changes.loc["CellCox"].loc[names]
    summary = summarise_changes(half_changes)
    goals_met[half] = check_goals(half_changes)
    goal_table[half] = [
        f"{summary[goal]}, {'met' if goals_met[half][goal] else 'missed'}" for goal in goals
    ]
book.show(
    goal_table.rename(index=headings).rename_axis("Measure"), "goals", "CellCox's four goals."
)


# %% [markdown]
# No setting that we tried came near the FNDCG goal on the tuning half. Its cohorts leave less room:
# the Cox model's median FNDCG is already <span title="tuning_room">39.3</span> there, against <span title="untouched_room">23.5</span> on the other half. We tuned to the
# edge of the accuracy goals, and this run is on that edge.
#
# To see where accuracy goes, we score the risk model alone. With one cell, CellCox ranks people
# just as that model does.

# %%
risk_model_only = {"Risk model alone": models.CellCox(n_cells=1)}
c_index_gain = pd.Series(dtype=float)
for name, cohort in cohorts.items():
    risk_model_rows = cross_validate_cohort(cohort, risk_model_only)
    c_index = validation.means(pd.concat([scores[name], risk_model_rows]))["c_index"]
    c_index_gain[name] = c_index["Risk model alone"] - c_index["CoxPH"]
c_index_loss = c_index_gain - changes.loc["CellCox"]["c_index"]

# %% [markdown]
# The risk model gains a median <span title="tuning_gain">0.4</span> points over the Cox model on the tuning half, and <span title="untouched_gain">0.5</span> on the other.
# The cells then give back <span title="tuning_back">0.4</span> on the first, but <span title="untouched_back">0.8</span> on the second. For less FNDCG and more
# accuracy, lower `tolerance` and `max_loss`, and compare with the Cox model on your own cohort.
#
# ## Limits
#
# - **The untouched half is not wholly unseen.** A first trial of about ten cell designs saw all the
#   cohorts. We took two hints from it: a tighter bound on the loss, and a ridge Cox risk model.
#   An earlier CellCox was also scored on `flchain` and `actg`.
# - FairIndvCox runs at one γ, untuned. [A smaller one](gamma.ipynb) gains less and loses less.
# - A change of one point is within the noise of a small cohort, so the counts are rough.
# - The cohorts are not all independent: `diabetes` and `retinopathy` are one trial, with a row an eye.

# %% tags=["hide-input"]
change_rows = changes.loc[fair_models].rename_axis(["model", "dataset"]).reset_index()
change_rows["source"] = change_rows["dataset"].map(sources)
book.keep(
    change_rows, name="changes", caption="Each cohort against the Cox model, with its source."
)
rows = pd.concat(dataset_rows.assign(dataset=name) for name, dataset_rows in scores.items())
book.keep(rows, cohorts)

# %% tags=["hide-cell"]
if book.checks_prose():
    cellcox_changes = changes.loc["CellCox"]
    fair_cox_changes = changes.loc["FairIndvCox"]
    medians = changes.groupby(level=0).median()
    cox_fndcg = pd.Series(
        {
            name: validation.means(dataset_rows)["fndcg"]["CoxPH"]
            for name, dataset_rows in scores.items()
        }
    )
    tuning_names, untouched_names = halves.values()
    assert len(tuning_names) == len(untouched_names) == 18, "each half has 18 cohorts"
    assert 1 < medians["fndcg"]["FairIndvCox"] < medians["fndcg"]["CellCox"], (
        "both models gain FNDCG, and CellCox gains more"
    )
    assert medians["c_index"]["FairIndvCox"] < medians["c_index"]["CellCox"], (
        "CellCox loses less C-index than FairIndvCox"
    )
    assert fair_cox_changes["fndcg"].corr(fair_cox_changes["c_index"]) < -0.3, (
        "FairIndvCox's largest gains come with its largest losses"
    )
    assert list(medians["replaced"].sort_values().index) == list(estimators), (
        "the Cox model is the most stable, and CellCox the least"
    )
    untouched_goals = goals_met["Untouched half"]
    assert [untouched_goals[goal] for goal in ("fndcg", "gap", "c_index")] == [1, 1, 0], (
        "on the untouched half, CellCox meets its fairness goals "
        "and misses its goal for the C-index"
    )
    assert not goals_met["Tuning half"]["fndcg"], "CellCox misses its FNDCG goal on the tuning half"
    assert abs(cellcox_changes["c_index"][tuning_names].median()) < 0.003, (
        "the tuning half is on the edge of the goal for the C-index"
    )
    assert cox_fndcg[tuning_names].median() > cox_fndcg[untouched_names].median(), (
        "the tuning half leaves less room to raise FNDCG"
    )
    assert 0 < c_index_loss[tuning_names].median() < c_index_loss[untouched_names].median(), (
        "the cells give back more C-index on the untouched half"
    )

    untouched_summary = summarise_changes(cellcox_changes.loc[untouched_names])
    quoted_numbers = {f"untouched_{goal}": untouched_summary[goal] for goal in goals}
    quoted_series = {"room": cox_fndcg, "gain": c_index_gain, "back": c_index_loss}
    for half, names in {"tuning": tuning_names, "untouched": untouched_names}.items():
        for label, values in quoted_series.items():
            quoted_numbers[f"{half}_{label}"] = tables.percent(values[names].median())
    book.quote(
        **quoted_numbers,
        count=len(cohorts),
        fair_fndcg=overall_summary["FairIndvCox"]["fndcg"],
        fair_losing=(fair_cox_changes["c_index"] < -0.01).sum(),
        fair_worst=tables.percent(-fair_cox_changes["c_index"].min()),
        cells_worst=tables.percent(-cellcox_changes["c_index"].min()),
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/cohorts.ipynb out.ipynb -p gamma 0.3 -p max_rows 400
# ```
