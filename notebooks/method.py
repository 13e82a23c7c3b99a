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
# # The method
#
# A model is *individually fair* if it treats similar people similarly
# ([Dwork et al., 2012](https://doi.org/10.1145/2090236.2090255)). The paper
# ([Zhang et al., 2023](https://doi.org/10.3233/FAIA230621)) carries that idea over to outcomes that
# are only partly observed, with a measure, FNDCG@k, and a model that is trained to raise it,
# fairIndvCox.
#
# We compute each equation on six made-up people, under the paper's numbering, and check it against
# the library. The model cannot be trained as printed, since the measure has no gradient, so we add
# [a surrogate](#the-surrogate).

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
person = "B"
example_k = 2
seed = 0
epochs = 50
gamma = 1.0
k = 10

# %% [markdown]
# ## Censoring
#
# Follow people for a year after they leave prison, and some will be arrested. Of the rest we know
# only that they had not been arrested when last seen: their times are *censored*. So each
# person has features $x_i$, a time $T_i$, and a flag $\delta_i$ that is 1 if the event happened then.

# %%
import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import rankdata, zscore
from sksurv.util import Surv

import fairrepro
from fairrepro import book, losses, metrics, models, plots, tables

# %%
names = pd.Index(list("ABCDEF"), name="Person")
X = pd.DataFrame({"Age": [22, 25, 41, 30, 47, 36], "Convictions": [5, 2, 7, 4, 1, 0]}, index=names)
time = np.array([9, 17, 26, 35, 44, 52])
event = np.array([True, False, True, True, True, False])
y = Surv.from_arrays(event, time)

# comparable[i, j] is True if i's event precedes j's time.
comparable = event[:, None] & (time[:, None] < time)

# %% tags=["hide-input"]
if person not in names:
    raise ValueError(f"person must be one of {', '.join(names)}, not {person!r}.")
if example_k not in range(1, len(names)):
    raise ValueError(f"example_k must be from 1 to {len(names) - 1}, not {example_k!r}.")

plots.use_style()
blue = plots.PALETTE[0]
green = plots.PALETTE[2]
red = plots.PALETTE[5]
figure, (timeline, graph) = plots.panels(2, height=3.8, sharey=True, width_ratios=[2.2, 1])
y_positions = np.arange(len(names))
x_limit = time.max() + 9
timeline.hlines(y_positions, 0, time, color=np.where(event, red, blue), linewidth=2)
timeline.hlines(y_positions[~event], time[~event], x_limit, plots.GREY, ":", label="Not observed")
timeline.axvline(time.max(), color="black", linestyle="--", linewidth=1, label="End of the study")
event_style = {"marker": "X", "color": red, "label": "Arrested"}
censored_style = {"facecolor": "white", "edgecolor": blue, "linewidth": 2, "label": "Censored"}
for axes, x in [(timeline, time), (graph, np.zeros(len(names)))]:
    axes.scatter(x[event], y_positions[event], s=110, zorder=3, **event_style)
    axes.scatter(x[~event], y_positions[~event], s=110, zorder=3, **censored_style)
arrow_style = {"arrowstyle": "-|>", "color": green, "shrinkA": 8, "shrinkB": 8}
for first, second in np.argwhere(comparable):
    curve_sign = 1 if first == 0 else -1
    connection_style = "arc3" if second == first + 1 else f"arc3,rad={0.8 * curve_sign}"
    arrow_properties = arrow_style | {"connectionstyle": connection_style}
    graph.annotate("", (0, second), (0, first), arrowprops=arrow_properties)
graph.plot([], [], color=green, label="Known to be arrested first")
timeline.set(title="Follow-up", xlabel="Weeks since release", xlim=(0, x_limit))
timeline.set(yticks=y_positions, yticklabels=names, ylim=(len(names) - 0.5, -0.5))
timeline.grid(axis="y", visible=False)
graph.set(title="Comparable pairs", xlim=(-1, 1))
graph.set_axis_off()
plots.legend_below(figure, columns=5)
caption = "Figure 1. An arrow joins each pair whose order is known."
book.show(figure, "figure1", caption)

# %% [markdown]
# B left early, and so has no label. Dropping the censored overstates how common arrest is;
# counting them as never arrested understates it. What we do know is part of an order: A was
# arrested before B, while B and C could have come either way round. A pair is *comparable* when its
# earlier time is an event, as in <span title="pairs">11</span> of these 15.
#
# ## The Cox model
#
# A person's *hazard* is the rate at which the event strikes, given that it has not yet (Eq. 2). The
# Cox model ([Cox, 1972](https://doi.org/10.1111/j.2517-6161.1972.tb00899.x)) gives everyone one
# curve over time, $h_0$, times a factor of their own:
#
# $$ h(t \mid x) = h_0(t) \, e^{\beta^\top x}. \tag{4} $$
#
# We call $\beta^\top x$ the *log-hazard*; higher is riskier. We make up weights.

# %%
beta = np.array([-0.05, 0.1])  # per year of age, per conviction
log_hazard = X.to_numpy() @ beta

# %% [markdown]
# To judge $\beta$, ask how likely each event was to strike that person, of all those still being
# followed. The product of these shares is the *partial likelihood* (Eq. 5), and the loss is minus
# its logarithm:
#
# $$
# \mathcal{L}_\text{utility} = -\sum_{i:\,\delta_i = 1}
#   \log \frac{e^{\beta^\top x_i}}{\sum_{j:\,T_j \ge T_i} e^{\beta^\top x_j}}. \tag{12}
# $$
#
# The curve $h_0$ cancels, and a censored person counts for as long as they were seen. The library
# takes the mean over events, not the sum. `check_value` fails unless we agree with it.


# %%
def check_value(name, actual, expected):
    np.testing.assert_allclose(actual, float(expected), rtol=1e-5)
    print(f"{name}: {actual:.4f} here, {expected:.4f} in the library")


at_risk = time >= time[:, None]
hazard_share = np.exp(log_hazard) / (at_risk @ np.exp(log_hazard))
utility = -np.log(hazard_share[event]).sum()

check_value("Loss per event", utility / event.sum(), losses.cox(torch.tensor(log_hazard), y))

# %% [markdown]
# ## Concordance
#
# A comparable pair is *right* if its earlier event has the higher risk. The *C-index*
# ([Harrell et al., 1982](https://doi.org/10.1001/jama.1982.03320430047030)) is the share that are
# right; guessing earns one half. A person's own *concordance* is that share among the pairs that
# they are in:
#
# $$ C = \frac{\text{right pairs}}{\text{comparable pairs}}, \tag{6} $$
#
# $$ C_i = \frac{\text{right pairs with } i}{\text{comparable pairs with } i}. \tag{9} $$

# %%
concordant = comparable & (log_hazard[:, None] > log_hazard)
c_index = concordant.sum() / comparable.sum()

concordant_counts = (concordant | concordant.T).sum(axis=1)
comparable_counts = (comparable | comparable.T).sum(axis=1)
concordance = concordant_counts / comparable_counts

check_value("C-index", c_index, metrics.concordance_index(y, log_hazard))

person_index = names.get_loc(person)
library_concordance = metrics.individual_concordance(y, log_hazard)
check_value(
    f"Concordance of {person}", concordance[person_index], library_concordance[person_index]
)

# %% [markdown]
# ## FNDCG, step by step
#
# The classical test of individual fairness is a Lipschitz condition: two people's predictions may
# differ by at most $L$ times the distance between their features (Eq. 1). Someone must choose $L$,
# an exchange rate between unlike units. The paper avoids that by comparing *rankings*, as
# [Dong et al. (2021)](https://doi.org/10.1145/3447548.3467266) did for graphs. It makes two lists
# for each person.
#
# **1. List the others by how like this person they are.** The paper specifies Euclidean distance
# $d_{ij}$ on scaled features, but neither the scaling nor how a distance becomes a similarity. We
# standardise each feature and take $e^{-d_{ij}}$. The top $k$ are the *best list*.


# %%
def find_top_k(similarity):
    """Return the indices of each person's `example_k` most similar other people."""
    masked_similarity = np.where(np.eye(len(names)), -np.inf, similarity)
    return np.argsort(-masked_similarity, axis=1)[:, :example_k]


distance = cdist(zscore(X), zscore(X))
input_similarity = np.exp(-distance)
best_lists = find_top_k(input_similarity)

# %% [markdown]
# **2. List them by how alike the model treats them.** Two people's outputs are similar if their
# hazards $h_i = e^{\beta^\top x_i}$ are close (Eq. 7), and if the model is about as often right
# about each:
#
# $$ \bigl(1 - |C_i - C_j|\bigr) \, e^{-|h_i - h_j|}. \tag{8} $$
#
# Outcomes, and so censoring, enter only through the first factor. Adding a constant to
# every log-hazard leaves Eq. 12 unchanged but would change this, so we centre them first. The top
# $k$ are the *model's list*.


# %%
def compute_pairwise_gaps(values):
    return np.abs(values[:, None] - values)


hazard = np.exp(log_hazard - log_hazard.mean())
hazard_gaps = compute_pairwise_gaps(hazard)
concordance_gaps = compute_pairwise_gaps(concordance)
output_similarity = (1 - concordance_gaps) * np.exp(-hazard_gaps)
model_lists = find_top_k(output_similarity)

# %% tags=["hide-input"]
figure, axes_grid = plots.panels(2, height=2.5, width=8, sharex=True)
panel_contents = {
    "Input similarity": (input_similarity, "The best list"),
    "Output similarity": (output_similarity, "The model's list"),
}
for axes, (label, (similarity, title)) in zip(axes_grid, panel_contents.items(), strict=True):
    ranked = pd.Series(similarity[person_index], names).drop(person).sort_values(ascending=False)
    colours = np.where(np.arange(len(ranked)) < example_k, blue, "lightgrey")
    bars = axes.barh(ranked.index, ranked, color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(title=title, xlabel=f"{label} to {person}", xlim=(0, 1.1))
    axes.invert_yaxis()
    axes.grid(visible=False)
book.show(figure, "lists", f"The two lists for {person}, in blue, with k = {example_k}.")

people = X.assign(Week=time, Outcome=np.where(event, "arrested", "censored"), Hazard=hazard)
people["Pairs right"] = [
    f"{concordant_count} of {comparable_count}"
    for concordant_count, comparable_count in zip(concordant_counts, comparable_counts, strict=True)
]
people["Concordance"] = concordance
book.show(people, "people", "The six people. A hazard of 1 is typical.")

inputs = pd.DataFrame(
    {"Distance": distance[person_index], "Input similarity": input_similarity[person_index]}, names
)
outputs = pd.DataFrame(
    {
        "Gap in hazard": hazard_gaps[person_index],
        "Gap in concordance": concordance_gaps[person_index],
        "Output similarity": output_similarity[person_index],
    },
    names,
)
inputs = inputs.drop(person).sort_values("Input similarity", ascending=False)
outputs = outputs.drop(person).sort_values("Output similarity", ascending=False)
book.attach(inputs, "inputs", f"How like {person} the others are.")
book.attach(outputs, "outputs", f"How like {person} the model treats the others.")

# %% [markdown]
# **3. Score both lists, and divide.** Each person on a list earns their *input* similarity,
# discounted by how far down they stand. The sum is the list's *discounted cumulative gain* (DCG).
# FNDCG, the fair normalised DCG, is the mean ratio:
#
# $$
# \text{DCG} = \sum_{p=1}^{k} \frac{\text{input similarity at } p}{\log_2 (p + 1)}, \tag{11}
# $$
#
# $$
# \text{FNDCG@}k = \frac{1}{N} \sum_{i=1}^{N}
#   \frac{\text{model's DCG}_i}{\text{best DCG}_i}. \tag{10}
# $$

# %%
discount = 1 / np.log2(np.arange(1, example_k + 1) + 1)
dcg = np.take_along_axis(input_similarity, model_lists, axis=1) @ discount
best_dcg = np.take_along_axis(input_similarity, best_lists, axis=1) @ discount
fndcg = np.mean(dcg / best_dcg)

check_value(f"FNDCG@{example_k}", fndcg, metrics.fndcg(X, y, log_hazard, k=example_k))

# %% tags=["hide-input"]
list_table = pd.DataFrame(
    {
        "Model's list": [", ".join(names[indices]) for indices in model_lists],
        "Best list": [", ".join(names[indices]) for indices in best_lists],
        "DCG": [f"{value:.3f}" for value in dcg],
        "Best DCG": [f"{value:.3f}" for value in best_dcg],
        "Ratio": dcg / best_dcg,
    },
    names,
)
book.show(list_table, "everyone", "Both lists for everyone.")

# %% [markdown]
# For B, the model's list earns <span title="first_gain">0.37</span> + <span title="second_gain">0.06</span> / log₂ 3, which is
# a ratio of <span title="own_ratio">0.75</span> to the best list's.
#
# The library builds no table of all pairs. It also averages over every order of the tied, so row
# order cannot matter; ties are common, since the same features get the same risk.
# [Our choices](../book/choices.md) lists the other gaps that we filled.
#
# ## Reading an FNDCG
#
# An FNDCG of 1 is perfect, but even a random list earns something. The value also falls as the
# *pool*, the people scored together, grows: more strangers share your risk by accident. So we compare
# models only on the same people, and report two companions of our own.
#
# *Chance* is the FNDCG of a random order, in which each place earns the person's mean similarity to
# the others. A constant score earns exactly this.

# %%
mean_similarity = input_similarity.mean(axis=1, where=~np.eye(len(names), dtype=bool))
chance = np.mean(mean_similarity * discount.sum() / best_dcg)

check_value("Chance", chance, metrics.fndcg_chance(X, k=example_k))

# %% [markdown]
# FNDCG asks whether people with like *risks* are alike. Dwork's principle asks the converse: do
# people who are *alike* get like risks? The *neighbour gap* measures that, as the mean distance in
# risk percentile from a person to their best list. Lower is fairer: a constant score has 0, and a
# random one about a third.

# %%
percentile = rankdata(log_hazard) / len(names)
neighbour_gap = np.take_along_axis(compute_pairwise_gaps(percentile), best_lists, axis=1).mean()

check_value("Neighbour gap", neighbour_gap, metrics.neighbour_gap(X, log_hazard, k=example_k))

# %% [markdown]
# ## Scores with known faults
#
# We fit a Cox model to [ROSSI](data.ipynb), spoil it twice, and add two uninformed scores.

# %%
rossi = fairrepro.load("rossi")
training_options = {"epochs": epochs, "random_state": seed}
cox_model = models.CoxPH(solver="adam", **training_options).fit(rossi.X, rossi.y)
cox_log_hazard = cox_model.predict(rossi.X)

rng = np.random.default_rng(seed)
scores = {
    "CoxPH": cox_log_hazard,
    "CoxPH, backwards": -cox_log_hazard,
    "CoxPH, plus 2 on a coin toss": cox_log_hazard + 2 * rng.integers(2, size=len(rossi)),
    "Random": rng.normal(size=len(rossi)),
    "Constant": np.zeros(len(rossi)),
}

# %% [markdown]
# We measure each on the same people.


# %%
def evaluate_score(score):
    return {
        "FNDCG": metrics.fndcg(rossi.X, rossi.y, score, k=k),
        "Chance": metrics.fndcg_chance(rossi.X, k=k),
        "Neighbour gap": metrics.neighbour_gap(rossi.X, score, k=k),
        "C-index": metrics.concordance_index(rossi.y, score),
    }


metrics_by_score = {name: evaluate_score(score) for name, score in scores.items()}
fault_metrics = 100 * pd.DataFrame(metrics_by_score).T
caption = f"Five scores on all {len(rossi)} people of ROSSI, in per cent, with k = {k}."
book.show(fault_metrics.rename_axis("Log-hazard"), "faults", caption)

# %% [markdown]
# Neither kind of fairness is about accuracy. Reversing the model takes its C-index
# from <span title="cox_c">64.1</span> to <span title="backwards_c">35.9</span>, and hardly moves its FNDCG. Nor do the two kinds agree. The
# coin toss can give identical people very different risks, yet its FNDCG of <span title="coin_fndcg">20.4</span> is nearer
# the model's than a random score's. The neighbour gap notices: <span title="coin_gap">26.2</span> is nearer the random score's.
#
# ## Eq. 13 has no fairness gradient
#
# fairIndvCox is a Cox model whose loss rewards FNDCG, with a weight $\gamma$:
#
# $$ \mathcal{L} = \mathcal{L}_\text{utility} - \gamma \, \text{FNDCG@}k. \tag{13} $$
#
# The paper minimises this by gradient descent. But $\beta$ reaches FNDCG only through the `argsort`
# in `find_top_k`. Nudge $\beta$ and either no list changes, or two people swap and the value jumps. It is
# a staircase, whose gradient is zero wherever it has one. Taken literally, Eq. 13 trains an
# ordinary Cox model, whatever $\gamma$ is.
#
# ## The surrogate
#
# The paper does not address this, so we train on a smooth *surrogate*, as ranking methods usually
# do ([Qin et al., 2010](https://doi.org/10.1007/s10791-009-9124-x)). Ours turns each list into a
# softmax. Each training step sees a *batch* of people, within which person $i$ draws person $j$
# with probability
#
# $$ p_{ij} \propto \exp\left(-\frac{|z_i - z_j| + |C_i - C_j|}{k / 100}\right). $$
#
# This is Eq. 8 sharpened, and a longer list spreads the probabilities more widely. In place of the hazard it has
# $z$, the standardised log-hazard, so that a model gains nothing by stretching its scores. The
# surrogate is the draw's expected input similarity, over the best list's discounted mean, averaged
# over people.

# %%
output_distance = compute_pairwise_gaps(zscore(log_hazard)) + concordance_gaps
np.fill_diagonal(output_distance, np.inf)  # gives j = i a probability of 0
draw_probability = softmax(-output_distance / (example_k / 100), axis=1)
expected_similarity = (draw_probability * input_similarity).sum(axis=1)
surrogate = np.mean(expected_similarity / (best_dcg / discount.sum()))

check_value("Surrogate", surrogate, losses.soft_fndcg(torch.tensor(log_hazard), X, y, k=example_k))

# %% [markdown]
# Unlike FNDCG, it can exceed 1. The concordances still move in small jumps; the gradient holds
# them constant.
#
# ### A slope where the metric is flat
#
# We fit FairIndvCox to ROSSI, and compute both quantities on one batch.

# %%
fair_model = models.FairIndvCox(gamma=gamma, k=k, **training_options).fit(rossi.X, rossi.y)
fair_log_hazard = fair_model.predict(rossi.X)
batch_size = max(128, 2 * k)
batch_indices = np.random.default_rng(seed).permutation(len(rossi))[:batch_size]
batch = rossi.take(batch_indices)
start_log_hazard = cox_log_hazard[batch_indices]
end_log_hazard = fair_log_hazard[batch_indices]


def compute_exact_and_soft_fndcg(log_hazards):
    exact = [metrics.fndcg(batch.X, batch.y, score, k=k) for score in log_hazards]
    soft = [losses.soft_fndcg(score, batch.X, batch.y, k=k) for score in torch.tensor(log_hazards)]
    return 100 * pd.DataFrame({"Exact FNDCG": exact, "Surrogate": torch.stack(soft).numpy()})


# %% [markdown]
# Now move the weights straight from one model's to the other's.


# %%
def evaluate_path(positions):
    """Score the log-hazards at `positions` between CoxPH's (0) and FairIndvCox's (1)."""
    log_hazards = start_log_hazard + np.outer(positions, end_log_hazard - start_log_hazard)
    return compute_exact_and_soft_fndcg(log_hazards).set_axis(positions)


full_path = evaluate_path(np.linspace(0, 1, 101))
path_segment = evaluate_path(np.linspace(0.5, 0.5002, 101))

# %% tags=["hide-input"]
figure, axes_grid = plots.panels(4, height=2.3, sharex="col")
for upper, lower, values in zip(
    axes_grid[:2], axes_grid[2:], [full_path, path_segment], strict=True
):
    upper.plot(values["Exact FNDCG"], ".-", color="black", linewidth=0.6, markersize=3)
    lower.plot(values["Surrogate"], color=red)
for axes in axes_grid:
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(useOffset=False)
axes_grid[0].set(title="The whole path", ylabel="Exact FNDCG (%)")
axes_grid[1].set(title="A short piece of it, enlarged")
axes_grid[2].set(ylabel="Surrogate (%)")
figure.supxlabel("Position between CoxPH's weights (0) and FairIndvCox's (1)", fontsize=10)
book.show(figure, "staircase", f"FNDCG@{k} and its surrogate, on {len(batch)} people from ROSSI.")

# %% [markdown]
# Of the 100 small steps across the enlarged piece, <span title="exact_moves">2</span> change the exact metric,
# and <span title="soft_moves">100</span> change the surrogate.
#
# ### It tracks the metric
#
# Does it prefer the models that the exact metric prefers? We draw 100
# weight vectors at random, and 100 near each fitted model.


# %%
def evaluate_perturbations(centre, spread, seed):
    """Score 100 log-hazards: `centre` plus random weights with an SD of `spread`."""
    noise = np.random.default_rng(seed).normal(scale=spread, size=(100, batch.X.shape[1]))
    return compute_exact_and_soft_fndcg(centre + noise @ zscore(batch.X.to_numpy(float)).T)


draws = {
    "Random weights": evaluate_perturbations(0, spread=0.3, seed=seed),
    "Near CoxPH": evaluate_perturbations(start_log_hazard, spread=0.05, seed=seed + 1),
    "Near FairIndvCox": evaluate_perturbations(end_log_hazard, spread=0.05, seed=seed + 2),
}

# %% tags=["hide-input"]
figure, (axes,) = plots.panels(height=4, width=7)
for (label, values), marker in zip(draws.items(), "os^", strict=True):
    axes.scatter(
        values["Surrogate"], values["Exact FNDCG"], 16, marker=marker, label=label, alpha=0.7
    )
axes.set(xlabel="Surrogate (%)", ylabel="Exact FNDCG (%)")
axes.legend()
book.show(figure, "tracking", "Each dot is a weight vector.")

# %% [markdown]
# Their rank correlation is <span title="correlation">0.98</span> over all 300, and <span title="correlations">0.97, 0.85 and 0.92</span> within the three
# kinds. The surrogate only trains: FNDCG itself judges every model.
#
# ## Two more choices in training
#
# - **It starts as a plain Cox model**, with $\gamma = 0$ for the first fifth of the epochs. FNDCG
#   can hardly tell a model from its reverse, so a cold start can pull the weights towards the
#   backwards one.
# - **Eq. 12 is averaged over a batch's events**, not summed. That changes
#   [the scale of γ](gamma.ipynb#the-scale-of-γ); [the main results](results.ipynb) show both.

# %% tags=["hide-cell"]
np.testing.assert_allclose(concordance, library_concordance)
np.testing.assert_allclose(dcg / best_dcg, metrics.fndcg_samples(X, y, log_hazard, k=example_k))


def compute_rank_correlation(values):
    return values["Surrogate"].corr(values["Exact FNDCG"], method="spearman")


if book.checks_prose():
    cox_metrics = fault_metrics.loc["CoxPH"]
    reversed_metrics = fault_metrics.loc["CoxPH, backwards"]
    coin_metrics = fault_metrics.loc["CoxPH, plus 2 on a coin toss"]
    random_metrics = fault_metrics.loc["Random"]
    constant_metrics = fault_metrics.loc["Constant"]
    change_counts = path_segment.diff().iloc[1:].ne(0).sum()
    correlation = compute_rank_correlation(pd.concat(draws))
    first_gain, second_gain = input_similarity[person_index, model_lists[person_index]]
    book.quote(
        pairs=comparable.sum(),
        first_gain=f"{first_gain:.2f}",
        second_gain=f"{second_gain:.2f}",
        own_ratio=f"{dcg[person_index] / best_dcg[person_index]:.2f}",
        cox_c=f"{cox_metrics['C-index']:.1f}",
        backwards_c=f"{reversed_metrics['C-index']:.1f}",
        coin_fndcg=f"{coin_metrics['FNDCG']:.1f}",
        coin_gap=f"{coin_metrics['Neighbour gap']:.1f}",
        exact_moves=change_counts["Exact FNDCG"],
        soft_moves=change_counts["Surrogate"],
        correlation=f"{correlation:.2f}",
        correlations=tables.listing(
            f"{compute_rank_correlation(values):.2f}" for values in draws.values()
        ),
    )
    assert metrics.fndcg(batch.X, batch.y, start_log_hazard, k=k) > cox_metrics["FNDCG"] / 100, (
        "FNDCG falls as the pool grows"
    )
    assert np.isclose(constant_metrics["FNDCG"], constant_metrics["Chance"]), (
        "a constant score earns the chance level"
    )
    assert constant_metrics["Neighbour gap"] == 0, "a constant score has a neighbour gap of 0"
    assert abs(random_metrics["Neighbour gap"] - 100 / 3) < 3, (
        "a random score has a neighbour gap of about a third"
    )
    assert reversed_metrics["C-index"] < 50 < cox_metrics["C-index"], (
        "reversing the model reverses its C-index"
    )
    assert abs(reversed_metrics["FNDCG"] - cox_metrics["FNDCG"]) < 1, (
        "reversing the model hardly moves its FNDCG"
    )
    midpoint = (cox_metrics + random_metrics) / 2
    assert coin_metrics["FNDCG"] > midpoint["FNDCG"], "the coin toss's FNDCG is nearer the model's"
    assert coin_metrics["Neighbour gap"] > midpoint["Neighbour gap"], (
        "the coin toss's neighbour gap is nearer the random score's"
    )
    assert change_counts["Exact FNDCG"] < 50 < change_counts["Surrogate"], (
        "small steps change the surrogate, and seldom the exact metric"
    )
    assert correlation > 0.8, "the surrogate tracks the exact metric"

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/method.ipynb out.ipynb -p person D -p example_k 3 -p seed 1
# ```
