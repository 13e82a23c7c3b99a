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
# # Build on it
#
# Can you put your own ideas through this book's experiments? Yes: a model, a network, a cohort, a
# similarity or a metric of your own takes a few lines. This page tries each, on small cohorts. Copy
# a cell and change it; the [API reference](../book/guide/api.md) has the details.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
folds = 5
seed = 0
epochs = 50
k = 10
max_rows = None

# %% tags=["remove-stdout"]
import tempfile
from pathlib import Path

import pandas as pd
import torch
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.datasets import load_gbsg2
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from torch import nn

import fairrepro
from fairrepro import book, losses, metrics, models, paper, plots, tables, validation

rossi = paper.cohorts("rossi", max_rows=max_rows)["rossi"]
training_options = {"epochs": epochs, "random_state": seed}
validation_options = {"folds": folds, "seed": seed, "k": k}

# %% [markdown]
# ## Your model in Table 2
#
# Any scikit-survival estimator will do, such as its boosting. So will a scikit-learn estimator of
# your own, if it fits (event, time) and predicts a log-hazard: FNDCG depends on that scale. Its
# Brier score then comes from Breslow's baseline hazard.
#
# `TorchCox` trains your own torch network under the paper's loss and protocol. Give it a function
# from the number of columns to a module. Its `penalty` can replace the paper's fairness term.


# %%
def build_network(feature_count):
    return nn.Sequential(nn.Linear(feature_count, 16), nn.Tanh(), nn.Dropout(0.1), nn.Linear(16, 1))


estimators = {
    "CoxPH": models.CoxPH(solver="adam", **training_options),
    "FairIndvCox": models.FairIndvCox(k=k, **training_options),
    "Boosting": GradientBoostingSurvivalAnalysis(n_estimators=30, random_state=seed),
    "My network": models.TorchCox(network=build_network, gamma=1.0, k=k, **training_options),
}
rows = fairrepro.cross_validate(rossi, estimators, **validation_options).assign(dataset="rossi")
figure = plots.fairness_against_accuracy(rows)
table = paper.table2(rows)
book.show(figure, "plot", "Two of the book's models and two new ones, with 95% intervals.")
book.show(table, "table2")

# %% [markdown]
# The split is drawn once here, so the numbers differ from [the main results](results.ipynb), which
# draw it four times.
#
# For a paper of your own, every table gives LaTeX and every figure is Matplotlib's.

# %%
with tempfile.TemporaryDirectory() as output_directory:
    Path(output_directory, "table2.tex").write_text(table.to_latex(), encoding="utf-8")
    figure.savefig(Path(output_directory, "plot.pdf"))
    print(sorted(path.name for path in Path(output_directory).iterdir()))

# %% [markdown]
# ## Your training loop
#
# The paper's loss (Eq. 13) has two terms, and each is a function of a tensor.
# [The surrogate](method.ipynb#the-surrogate) for FNDCG is blind to the sign of the risk, so train
# first with γ = 0, and then go on with γ = 1.

# %%
torch.manual_seed(seed)
X = torch.tensor(StandardScaler().fit_transform(rossi.X), dtype=torch.float32)
linear_layer = nn.Linear(X.shape[1], 1)
optimiser = torch.optim.Adam(linear_layer.parameters(), lr=0.02)
fndcg_by_gamma = {}
for gamma in (0, 1):
    for _ in range(2 * epochs):
        log_hazard = linear_layer(X)
        fairness = losses.soft_fndcg(log_hazard, X, rossi.y, k)
        loss = losses.cox(log_hazard, rossi.y) - gamma * fairness
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    fitted_log_hazard = linear_layer(X).detach().flatten().numpy()
    fndcg_by_gamma[gamma] = metrics.fndcg(rossi.X, rossi.y, fitted_log_hazard, k)

# %% [markdown]
# On these training people, the second term takes FNDCG from <span title="loop_before">24.8</span> to <span title="loop_after">67.5</span>.
#
# ## Your cohort in the γ sweep
#
# A `Cohort` is features and outcomes, and `fairrepro.read_cohort` makes one from
# [your file](../book/guide/own-data.md). Here is scikit-survival's copy of the German breast cancer
# trial, in the format of [Figure 2](gamma.ipynb).

# %%
gbsg2 = fairrepro.Cohort(*load_gbsg2(), name="GBSG2")
cohorts = paper.cohorts([gbsg2], max_rows=max_rows)
log_gammas = [-4, -2, -1, 0, 1, 2]
sweep = paper.fair_sweep(log_gammas, k=k, epochs=epochs, seed=seed)
sweep_models = {"CoxPH": estimators["CoxPH"]} | sweep
sweep_rows = fairrepro.cross_validate(cohorts["GBSG2"], sweep_models, **validation_options)
log_gamma_by_model = dict(zip(sweep, sorted(log_gammas), strict=True))
sweep_rows["log_gamma"] = sweep_rows["model"].map(log_gamma_by_model)
sweep_rows["dataset"] = "GBSG2"
figure = plots.sweep(sweep_rows, "log_gamma", "ln γ", ["fndcg", "c_index"], name="FairIndvCox")
book.show(figure, "sweep", "The γ sweep on a cohort that is not the paper's, with 95% bands.")

# %% [markdown]
# ## Your similarity
#
# Who counts as similar is the heart of individual fairness. `metric` is Gower's, any of SciPy's, or
# a function of two encoded rows. `embed` is a function or a transformer of the raw features. An
# unfitted transformer is learned from the people compared, and a fitted one is used as it is.

# %%
similarities = {
    "Cosine": metrics.Similarity(metric="cosine"),
    "Gower": metrics.Similarity(metric="gower"),
    "Learned": metrics.Similarity(embed=make_pipeline(StandardScaler(), PCA(2))),
}

# %% [markdown]
# Give a similarity to the model to train towards it, and to `cross_validate` to score by it. Each
# row of the table is scored by its own similarity.

# %%
scores = {}
for name, similarity in similarities.items():
    compared_models = {model: estimators[model] for model in ("CoxPH", "FairIndvCox")}
    for gamma in (1, 4):
        fair_model = models.FairIndvCox(similarity=similarity, gamma=gamma, k=k, **training_options)
        compared_models[f"Towards it, γ = {gamma}"] = fair_model
    similarity_rows = fairrepro.cross_validate(
        rossi, compared_models, similarity=similarity, **validation_options
    )
    scores[name] = {
        "Chance": similarity_rows["chance"].mean(),
        **validation.means(similarity_rows)["fndcg"],
    }
scores = pd.DataFrame(scores).T.rename_axis("Similarity")
book.show(scores.map(tables.percent), "similarities", "Held-out FNDCG on ROSSI, in per cent.")

# %% [markdown]
# Compare along a row only, since each similarity has its own chance level. At γ = 4, training
# towards each beats the Cox model. It is no sure gain over the plain FairIndvCox, which aims at the
# Euclidean similarity.
#
# Choose γ afresh. Under Gower's metric everyone is fairly alike, so the fairness term has little to
# gain and pulls weakly: raising γ from 1 to 4 takes FNDCG from <span title="gower_weak">85.2</span> to <span title="gower_strong">93.5</span>.
#
# ## Your metric
#
# A function of a test fold's features, outcomes, log-hazards and groups becomes a column. This one
# asks how far apart the races are in mean risk percentile, for models that never saw race.


# %%
def compute_percentile_gap(X, y, log_hazard, groups):
    percentile = pd.Series(log_hazard, groups.index).rank(pct=True)
    means = percentile.groupby(groups["race"], observed=True).mean()
    return means.max() - means.min()


blind_models = {f"{name}, blind": estimators[name] for name in ("CoxPH", "FairIndvCox")}
gap_rows = fairrepro.cross_validate(
    rossi.blind(), blind_models, scoring={"gap": compute_percentile_gap}, **validation_options
)
change = fairrepro.paired_difference(gap_rows, "FairIndvCox, blind", "CoxPH, blind", "gap")
print("FairIndvCox less CoxPH, in points:", tables.interval(change))

# %% [markdown]
# The brackets hold a 95% interval. Whatever rests on a function of yours is computed afresh each
# time, so an edit never meets an old result.

# %% tags=["hide-cell"]
book.keep(rows, {"rossi": rossi})
if book.checks_prose():
    low_gamma_fndcg = scores.loc["Gower", "Towards it, γ = 1"]
    high_gamma_fndcg = scores.loc["Gower", "Towards it, γ = 4"]
    book.quote(
        loop_before=tables.percent(fndcg_by_gamma[0]),
        loop_after=tables.percent(fndcg_by_gamma[1]),
        gower_weak=tables.percent(low_gamma_fndcg),
        gower_strong=tables.percent(high_gamma_fndcg),
    )
    assert fndcg_by_gamma[1] > fndcg_by_gamma[0], "the fairness term raises FNDCG"
    assert low_gamma_fndcg < min(high_gamma_fndcg, scores["FairIndvCox"]["Gower"]), (
        "under Gower's metric, γ = 1 is too weak"
    )
    assert (scores["Towards it, γ = 4"] > scores["CoxPH"]).all(), (
        "at γ = 4, training towards each similarity beats the Cox model"
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/build_on_it.ipynb out.ipynb -p seed 1 -p epochs 10
# ```
