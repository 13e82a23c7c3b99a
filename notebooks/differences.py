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
# # Why our numbers differ
#
# What else could explain why our levels are not the paper's? The similarity and the features matter
# most, and have [a chapter of their own](readings.ipynb). Of the rest, a smaller pool takes the Cox
# model's FNDCG on COMPAS from <span title="compas_ours">11.7</span> to <span title="compas_pools">26.1</span>, and the objective as printed trains no
# fairness at all.
#
# We change one of [our choices](../book/choices.md) at a time. A reading that lands near the
# paper's number is a possibility. It is not evidence of what the authors did, and we adopt none for
# that reason. Scores are in per cent, and brackets hold paired 95% intervals.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
datasets = "rossi,compas,kkbox,support"  # simulated stand-ins are left out
folds = 5
seed = 0
epochs = 50
gamma = 1.0
k = 10
max_rows = None
kkbox_rows = 10_000

# %% [markdown]
# We start from the five models of the [main results](results.ipynb), on the same folds.

# %% tags=["remove-stdout"]
from dataclasses import replace

import numpy as np
import pandas as pd

import fairrepro
from fairrepro import book, metrics, models, paper, tables, validation

cohorts = paper.cohorts(datasets, max_rows=max_rows, kkbox_rows=kkbox_rows, simulated=False)
estimators = paper.rivals(gamma=gamma, k=k, epochs=epochs, seed=seed)

# %% [markdown]
# Each fold keeps its held-out predictions, so that we can score them in several ways.


# %%
def predict_held_out(cohort, estimators):
    repeats = paper.repeats(cohort, max_rows)
    return validation.held_out(cohort, estimators, folds=folds, repeats=repeats, seed=seed)


def cross_validate_cohort(cohort, estimators):
    return validation.score_folds(predict_held_out(cohort, estimators), k)


held_out_by_dataset = {
    name: predict_held_out(cohort, estimators) for name, cohort in cohorts.items()
}

# %% [markdown]
# ## The metric
#
# The paper does not say whether FNDCG is taken over a test fold, as ours is, or over a batch. So we
# also draw up to three pools of a batch's size from each fold. A smaller fold stays whole.

# %%
BATCH_SIZE = 128


def sample_pools(fold):
    """Yield up to three disjoint random subsets of `fold`, of at most `BATCH_SIZE` people."""
    order = np.random.default_rng(seed).permutation(len(fold.y))
    pool_count = np.clip(len(order) // BATCH_SIZE, 1, 3)
    for pool_indices in np.split(order[: pool_count * BATCH_SIZE], pool_count):
        predictions = {
            model: validation.Prediction(prediction.log_hazard[pool_indices])
            for model, prediction in fold.predictions.items()
        }
        yield replace(
            fold,
            X=fold.X.iloc[pool_indices],
            y=fold.y[pool_indices],
            predictions=predictions,
            times=np.empty(0),
        )


# %% [markdown]
# We also try leaving out Eq. 8's concordance factor. The predictions stay fixed.


# %%
def score_metric_variants(held_out):
    yield validation.score_folds(held_out, k).assign(variant="Ours")
    no_concordance_rows = validation.score_folds(held_out, k, concordance=False)
    yield no_concordance_rows.assign(variant="No concordance factor")
    pools = [pool for fold in held_out for pool in sample_pools(fold)]
    pool_scores = validation.score_folds(pools, k)
    by_fold = pool_scores.groupby(["model", "repeat", "fold"], sort=False, as_index=False)
    yield by_fold[["fndcg", "chance"]].mean().assign(variant=f"Pools of {BATCH_SIZE}")


rescored_rows = pd.concat(
    variant_rows.assign(dataset=name)
    for name, held_out in held_out_by_dataset.items()
    for variant_rows in score_metric_variants(held_out)
)


# %% tags=["hide-input"]
def tabulate_fndcg(dataset_rows):
    return dataset_rows.pivot_table("fndcg", "variant", "model", sort=False)


def compute_mean_chance(dataset_rows):
    return dataset_rows.groupby("variant", sort=False)["chance"].mean()


def format_readings(dataset_rows):
    table = tabulate_fndcg(dataset_rows)
    rank_correlation = table.corrwith(table.loc["Ours"], axis=1, method="spearman")
    formatted = table.assign(Chance=compute_mean_chance(dataset_rows)).map(tables.percent)
    return formatted.assign(Order=rank_correlation.round(1)).rename_axis(columns=None)


caption = "FNDCG each way. Order is the models' rank correlation with their order under ours."
book.attach(tables.by_dataset(rescored_rows, format_readings, "Reading"), "readings", caption)

# %% [markdown]
# Smaller pools lift every model, and chance with them: on COMPAS, to <span title="compas_chance">14.0</span>. Leaving out the
# factor moves the Cox model's FNDCG by at most <span title="factor_most">2.1</span> points. FairIndvCox stays the fairest
# either way.
#
# ## The objective
#
# Eq. 13 as printed gives an optimiser nothing to follow. FNDCG sees the weights only through a
# sort, so its gradient is zero wherever it exists. To see that, we nudge the Cox model's weights
# 50 times, and score a batch exactly.


# %%
def count_unchanged_fndcg(pool):
    """Return how many of 50 small weight perturbations leave FNDCG exactly equal."""
    score = pool.predictions["CoxPH"].log_hazard
    columns = pd.get_dummies(pool.X).to_numpy(float)
    perturbations = np.random.default_rng(seed).normal(0, 1e-10, (50, columns.shape[1]))
    initial_fndcg = metrics.fndcg(pool.X, pool.y, score, k)
    perturbed_fndcg = [
        metrics.fndcg(pool.X, pool.y, score + columns @ perturbation, k)
        for perturbation in perturbations
    ]
    return perturbed_fndcg.count(initial_fndcg)


unchanged_counts = {
    name: count_unchanged_fndcg(next(sample_pools(held_out[0])))
    for name, held_out in held_out_by_dataset.items()
}
for name, unchanged_count in unchanged_counts.items():
    print(f"{paper.title(name)}: {unchanged_count} of 50 nudges leave FNDCG exactly as it was.")

# %% [markdown]
# Gradient descent on Eq. 13 is therefore descent on the summed likelihood alone. We fit that, and
# then [our smooth surrogate](method.ipynb#the-surrogate), with the likelihood summed over a batch's
# events or, as we do elsewhere, averaged.

# %%
training_options = {"k": k, "epochs": epochs, "random_state": seed}
variants = {
    "CoxPH": estimators["CoxPH"],
    "Eq. 13 as printed": models.FairIndvCox(gamma=0.0, likelihood="sum", **training_options),
    "FairIndvCox (summed)": models.FairIndvCox(gamma=gamma, likelihood="sum", **training_options),
    "FairIndvCox": estimators["FairIndvCox"],
}
objective_rows = pd.concat(
    cross_validate_cohort(cohort, variants).assign(dataset=name) for name, cohort in cohorts.items()
)

# %% tags=["hide-input"]
HEADINGS = tables.headings(k) | {"predicted": "Predicted risk", "observed": "Observed risk"}


def tabulate_means(rows, columns, level="Model"):
    table = tables.by_dataset(
        rows, lambda dataset_rows: validation.means(dataset_rows)[columns].map(tables.percent)
    )
    return table.rename(columns=HEADINGS).rename_axis(["Dataset", level])


table = tabulate_means(objective_rows, ["fndcg", "chance", "neighbour_gap", "c_index"])
book.show(table, "objectives", f"Three readings of Eq. 13 at γ = {gamma:g}, beside the Cox model.")

# %% [markdown]
# As printed or summed, FNDCG stays within <span title="summed_most">0.3</span> points of the Cox model's. Averaged, it gains
# <span title="averaged_gains">26.5 (19.7 to 33.3), 35.0 (30.8 to 39.3) and 16.2 (13.9 to 18.6)</span> points on ROSSI, COMPAS and SUPPORT. The difference
# lies in [the scale of γ](gamma.ipynb#the-scale-of-γ).
#
# ## Protected attributes
#
# The reproduction keeps every feature, as the paper seems to, so race helps to define "similar".
# That changes FNDCG's level, and
# [lets it reward plain discrimination](bridge.ipynb#race-in-the-similarity). [The audit](audit.ipynb)
# leaves protected attributes out of both the models and the similarity.
#
# ## ROSSI's size
#
# ROSSI is small, so a model scores better on the people it was fitted to than on new ones.

# %%
if rossi := cohorts.get("rossi"):
    rossi_rows = validation.score_folds(held_out_by_dataset["rossi"], k)
    fitted_models = models.fit_many(estimators.values(), rossi.X, rossi.y)
    c_index = pd.DataFrame(index=pd.Index(estimators, name="Model"))
    c_index["Paper"] = paper.TABLE2["c_index"]["rossi"]
    c_index["Cross-validated"] = validation.means(rossi_rows)["c_index"]
    c_index["In sample"] = [model.score(rossi.X, rossi.y) for model in fitted_models]
    book.show(c_index.map(tables.percent), "in_sample", "The C-index on ROSSI.")

# %% [markdown]
# For CoxPH and FairIndvCox, the paper's figure is nearer our in-sample one. The scores are also
# noisy: the Cox model's C-index has an SD of <span title="fold_sd">5.7</span> points from fold to fold.
#
# ## The paper's premise
#
# The paper sets out from the view that dropping censored people, or ignoring that they are
# censored, biases the result (§1). We train the Cox model both ways.


# %%
class DropsCensored(models.CoxPH):
    def fit(self, X, y):
        return super().fit(X[y["event"]], y[y["event"]])


class IgnoresCensoring(models.CoxPH):
    def fit(self, X, y):
        all_events = y.copy()
        all_events["event"] = True
        return super().fit(X, all_events)


# %% [markdown]
# Each is tested on everyone. Late in follow-up, we set its mean predicted risk against the risk
# observed, by Kaplan-Meier.

# %%
cox_parameters = estimators["CoxPH"].get_params()
censoring_variants = {
    "Censoring modelled": estimators["CoxPH"],
    "Censored dropped": DropsCensored(**cox_parameters),
    "Censored taken as events": IgnoresCensoring(**cox_parameters),
}


def compute_mean_risks(held_out):
    """Yield each fold's mean predicted and observed risk at a late horizon, by model."""
    first_fold = held_out[0]
    if len(first_fold.times):
        horizon = first_fold.times[-1:]
    else:
        horizon = [np.median(first_fold.y_train["time"])]
    for fold in held_out:
        observed = 1 - metrics.kaplan_meier(fold.y, horizon)[0]
        for model, prediction in fold.predictions.items():
            labels = {"model": model, "repeat": fold.repeat, "fold": fold.fold, "time": horizon[0]}
            predicted = 1 - prediction.curves(horizon).mean()
            yield labels | {"predicted": predicted, "observed": observed}


# %% [markdown]
# Both shortcuts leave a training set in which everyone has the event. The C-index sees only the
# order of the risks, so look at the predicted risk and the Brier score for the damage.

# %%
censoring_folds = {
    name: predict_held_out(cohort, censoring_variants) for name, cohort in cohorts.items()
}
premise_rows = pd.concat(
    validation.score_folds(held_out, k)
    .merge(pd.DataFrame(compute_mean_risks(held_out)))
    .assign(dataset=name)
    for name, held_out in censoring_folds.items()
)
table = tabulate_means(premise_rows, ["predicted", "observed", "c_index", "brier"], "Training")
book.show(table, "premise", "The Cox model trained three ways, and tested on whole held-out folds.")

# %% [markdown]
# The premise holds. At <span title="rossi_time">49</span> weeks on ROSSI, <span title="compas_time">596</span> days on COMPAS and <span title="support_time">634</span> on SUPPORT,
# modelling the censoring gets the mean risk to within <span title="modelled_error">1.4</span> points. Dropping the censored
# overstates it by <span title="dropped_least">28.1</span> to <span title="dropped_most">64.5</span> points. Taking them as events overstates it too, except on
# ROSSI, where nobody is censored before the study ends.

# %% tags=["hide-input"]
studies = {
    "readings": rescored_rows.drop(columns="c_index"),
    "objectives": objective_rows,
    "premise": premise_rows,
}
rows = pd.concat(study_rows.assign(study=study) for study, study_rows in studies.items())
columns = ["dataset", "study", "variant", "model", "repeat", "fold", "fndcg", "c_index"]
book.keep(rows[columns], cohorts)

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    real_datasets = ["rossi", "compas", "support"]
    model_names = [*paper.BASELINES, "FairIndvCox"]
    quoted_numbers = {}
    factor_effects = []
    summed_effects = []
    averaged_gains = []
    risk_errors = {}
    for name in real_datasets:
        table = tabulate_fndcg(rescored_rows[rescored_rows["dataset"] == name])[model_names]
        factor_effects.append(abs(table["CoxPH"]["No concordance factor"] - table["CoxPH"]["Ours"]))
        assert (table.idxmax(axis=1) == "FairIndvCox").all(), (
            f"FairIndvCox is the fairest under each variant of the metric on {paper.title(name)}"
        )
        assert unchanged_counts[name] > 25, (
            f"small nudges leave FNDCG unchanged on {paper.title(name)}"
        )

        dataset_rows = objective_rows[objective_rows["dataset"] == name]
        for model in ("Eq. 13 as printed", "FairIndvCox (summed)"):
            difference = fairrepro.paired_difference(dataset_rows, model, "CoxPH", "fndcg")
            summed_effects.append(abs(difference.mean))
        averaged_gains.append(
            fairrepro.paired_difference(dataset_rows, "FairIndvCox", "CoxPH", "fndcg")
        )

        mean_scores = validation.means(premise_rows[premise_rows["dataset"] == name])
        risk_errors[name] = mean_scores["predicted"] - mean_scores["observed"]
        quoted_numbers[f"{name}_time"] = f"{mean_scores['time'].iloc[0]:.0f}"

    compas_rows = rescored_rows[rescored_rows["dataset"] == "compas"]
    compas_fndcg = tabulate_fndcg(compas_rows)
    compas_chance = compute_mean_chance(compas_rows)
    assert (compas_fndcg.loc["Pools of 128"] > compas_fndcg.loc["Ours"]).all(), (
        "smaller pools lift every model's FNDCG"
    )
    assert compas_chance["Pools of 128"] > compas_chance["Ours"], "smaller pools lift chance"
    assert max(summed_effects) < 0.02, "as printed or summed, the fairness term does little"
    assert all(gain.sign > 0 for gain in averaged_gains), (
        "averaged, the fairness term clearly raises FNDCG"
    )

    distance_to_paper = c_index.sub(c_index["Paper"], axis=0).abs().loc[["CoxPH", "FairIndvCox"]]
    fold_sd = validation.by_fold(rossi_rows, "c_index")["CoxPH"].std()
    assert (distance_to_paper["In sample"] < distance_to_paper["Cross-validated"]).all(), (
        "the paper's C-index on ROSSI is nearer our in-sample one"
    )
    assert (c_index["In sample"] > c_index["Cross-validated"])[model_names].all(), (
        "every model scores better in sample"
    )

    risk_error_table = pd.DataFrame(risk_errors).T
    modelled_errors = risk_error_table["Censoring modelled"].abs()
    dropped_errors = risk_error_table["Censored dropped"]
    assert modelled_errors.max() < 0.03 < dropped_errors.min(), (
        "modelling the censoring gets the mean risk right, and dropping the censored overstates it"
    )
    is_overstated = risk_error_table["Censored taken as events"] > 0.03
    assert list(risk_error_table.index[is_overstated]) == ["compas", "support"], (
        "taking the censored as events overstates the risk, except on ROSSI"
    )
    assert rossi.y["time"][~rossi.y["event"]].min() == rossi.y["time"].max(), (
        "nobody in ROSSI is censored before the study ends"
    )
    book.quote(
        **quoted_numbers,
        compas_ours=tables.percent(compas_fndcg["CoxPH"]["Ours"]),
        compas_pools=tables.percent(compas_fndcg["CoxPH"]["Pools of 128"]),
        compas_chance=tables.percent(compas_chance["Pools of 128"]),
        factor_most=tables.percent(max(factor_effects)),
        summed_most=tables.percent(max(summed_effects)),
        averaged_gains=tables.listing(tables.interval(gain) for gain in averaged_gains),
        fold_sd=tables.percent(fold_sd),
        modelled_error=tables.percent(modelled_errors.max()),
        dropped_least=tables.percent(dropped_errors.min()),
        dropped_most=tables.percent(dropped_errors.max()),
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/differences.ipynb out.ipynb -p datasets rossi,compas-2y -p max_rows 400
# ```
