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
# # Individual fairness under uncertainty, reproduced
#
# The model in [the paper](https://arxiv.org/abs/2302.08015) is the fairest by its own measure, on all
# three real datasets that we have. We could not confirm that it stays accurate in general. At our
# default weight, which is [far stronger than the paper's](gamma.ipynb#the-scale-of-γ), it loses
# <span title="least_loss">2.8</span> to <span title="most_loss">7.6</span> points of C-index to the Cox model (the paper: at most <span title="printed_loss">0.5</span>), and at a
# smaller weight the evidence does not settle it. It does not predict better, and no one reading of
# its method gives its numbers on all three.
#
# A risk score is *individually fair* if it treats similar people alike. That is hard to check when
# outcomes are *censored*: follow-up ends before many people have died, or been rearrested.
# [Zhang et al. (2023)](https://doi.org/10.3233/FAIA230621) propose a measure for this setting,
# **FNDCG@k**, which asks how like you the *k* people nearest you in risk are. They also propose a
# Cox model trained to raise it, **fairIndvCox**. This book rebuilds both from the text, tests each
# claim, and lets you [audit your own cohort](../book/guide/own-data.md).

# %% tags=["parameters"]
# The text describes the reference run. Tables, figures and verdicts follow the runs that you name.
runs = ""  # a directory that "fairrepro reproduce" wrote; by default, the reference results

# %% [markdown]
# ## Fairer, and less accurate
#
# ROSSI and COMPAS follow people to rearrest, and SUPPORT follows hospital patients to death. The
# C-index is the share of pairs whose risks are in the right order; a coin gets 50.

# %% tags=["hide-input"]
import pandas as pd

from fairrepro import book, paper, plots, tables, validation

rows = book.kept("results", runs=runs)
if rows is not None:
    rows = rows[(rows["dataset"] != "kkbox-simulated") & (rows["model"] != "FairIndvCox (summed)")]
if rows is not None and len(rows):
    caption = (
        "Held-out scores with 95% intervals. Higher is fairer; further right is more accurate."
    )
    book.show(plots.fairness_against_accuracy(rows), "plot", caption)

# %% [markdown]
# **As printed, the paper's objective has no fairness gradient**, so gradient descent would train a
# plain Cox model. Ours trains on [a smooth surrogate](method.ipynb#the-surrogate), with
# [a stronger weight](gamma.ipynb#the-scale-of-γ). We also
# [solve it as printed](frontier.ipynb), by a search without gradients. Given a budget of accuracy,
# that search gains far more FNDCG on COMPAS than the paper reports, for under a point of C-index. On
# ROSSI it does not match the paper's trade-off.
#
# ## The verdicts
#
# Each claim links to its test and its evidence. The last column repeats the four central claims on
# SUPPORT with more clinical features, and does not count towards the verdict.

# %% tags=["hide-input"]
chapters = dict.fromkeys(claim.chapter for claim in paper.CLAIMS.values())
chapter_verdicts = [book.kept(chapter, "verdicts", runs=runs) for chapter in chapters]
empty_verdicts = pd.DataFrame(columns=["claim", "dataset", "outcome"])
findings = pd.concat([empty_verdicts, *chapter_verdicts])
outcomes = findings.pivot(index="claim", columns="dataset", values="outcome")
outcomes = outcomes.reindex(index=paper.CLAIMS, columns=findings["dataset"].unique())
reading_verdicts = book.kept("readings", "verdicts", runs=runs)
if reading_verdicts is not None and "support-clinical" in set(reading_verdicts["dataset"]):
    clinical_verdicts = reading_verdicts.query(
        "dataset == 'support-clinical' and reading == 'Ours' and solver == 'surrogate'"
    )
    outcomes["support-clinical"] = clinical_verdicts.set_index("claim")["outcome"]
claims = {
    key: {
        "§": claim.section,
        "The paper's claim": claim.statement,
        "Verdict": paper.verdict(findings, key),
    }
    for key, claim in paper.CLAIMS.items()
}
table = pd.DataFrame(claims).T.join(outcomes.fillna("").rename(columns=paper.title))
links = {key: f"{claim.chapter}.ipynb#claim-{key}" for key, claim in paper.CLAIMS.items()}
links = pd.DataFrame({"§": links, "The paper's claim": links, "Verdict": links})
verdict_counts = [
    f"{count} {verdict}" for verdict, count in table["Verdict"].value_counts().items()
]
caption = (
    f"{len(table)} claims, with the outcome on each dataset: {tables.listing(verdict_counts)}."
)
bold_mask = pd.DataFrame({"Verdict": True}, index=table.index)
book.show(tables.Table(table.rename_axis(None), caption, bold_mask, links), "table")

# %% [markdown]
# A claim is *reproduced* if it holds on every real dataset, and *partly* if on some. It is *not
# reproduced* if it holds on none and fails on one, and otherwise *inconclusive*. On KKBox every
# claim is *not testable*, since we lack the data.
#
# Every claim can fail. [The rules](../book/choices.md#the-verdicts) set paired 95% intervals against
# margins from the paper's own tables, and the weight γ is chosen inside the training folds. We fixed
# the rules before we ran them, but we knew earlier results on the same data.
#
# ## Would another reading change them?
#
# The paper leaves its similarity and its features open. So we tried
# [three similarities, four sets of features and both solvers](readings.ipynb). The model is always
# the fairest, and never predicts better. Its accuracy is shown to be competitive in <span title="held">4</span> of those
# <span title="cells">24</span> cases, and shown not to be in <span title="failed">8</span>. Several cases are near the margin, so those counts change
# with the processor.
#
# - **One reading gives the paper's baselines on COMPAS**, with an FNDCG of <span title="flat_cox">74.2</span> for the Cox model
#   against its <span title="printed_cox">73.5</span>. There the exact solver keeps accuracy competitive on average,
#   though our surrogate does not. But a random order then scores <span title="flat_chance">70.6</span>, and that reading misses
#   the paper's levels on the other two datasets.
# - **On SUPPORT's clinical features**, where our accuracy is near the paper's, no γ of the surrogate
#   gives the paper's gain and keeps accuracy competitive. Under our similarity the exact solver,
#   given a budget, does so on average.
#
# [Does it generalise?](cohorts.ipynb) takes the model to cohorts that the paper did not use.
#
# We know of no code by the authors. A verdict describes what we found under
# [our choices](../book/choices.md); it does not say that their results are wrong.
#
# ## What it does to groups
#
# The paper does not ask, but anyone who would use the model should. With race among the features, a
# score can raise its FNDCG by pulling races apart. On COMPAS, the Cox model given race flags
# African-American defendants <span title="cox_gap">20.9</span> points more often than Caucasian ones. FairIndvCox
# [given race](bridge.ipynb#given-race) widens that gap to <span title="fair_gap">44.1</span> points.

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    c_index = rows.groupby(["dataset", "model"])["c_index"].mean().unstack()
    fndcg = rows.groupby(["dataset", "model"])["fndcg"].mean().unstack()
    real_datasets = ["rossi", "compas", "support"]
    loss = (c_index["CoxPH"] - c_index["FairIndvCox"])[real_datasets]
    published_c_index = paper.TABLE2["c_index"].unstack()
    published_loss = (published_c_index["CoxPH"] - published_c_index["FairIndvCox"]).max()
    group_rows = book.kept("bridge", "given_groups", runs=runs).query("dataset == 'compas'")
    cox_model = "CoxPH, given race"
    fair_model = "FairIndvCox, given race"
    gaps = group_rows.groupby("model")["selection_rate_gap"].mean()
    compas_cox_rows = book.kept("readings", runs=runs).query(
        "dataset == 'compas' and model == 'CoxPH'"
    )
    flat_gain_rows = compas_cox_rows[compas_cox_rows["reading"] == "0–1, exp(−d/√p)"]
    real_verdicts = reading_verdicts[reading_verdicts["dataset"] != "kkbox"]
    competitive_outcomes = real_verdicts.query("claim == 'competitive'")["outcome"]
    book.quote(
        cells=len(competitive_outcomes),
        held=(competitive_outcomes == "holds").sum(),
        failed=(competitive_outcomes == "fails").sum(),
        flat_cox=tables.percent(flat_gain_rows["fndcg"].mean()),
        flat_chance=tables.percent(flat_gain_rows["chance"].mean()),
        printed_cox=tables.percent(paper.TABLE2["fndcg"]["compas", "CoxPH"]),
        least_loss=tables.percent(loss.min()),
        most_loss=tables.percent(loss.max()),
        printed_loss=tables.percent(published_loss),
        cox_gap=tables.percent(gaps[cox_model]),
        fair_gap=tables.percent(gaps[fair_model]),
    )
    assert (fndcg["FairIndvCox"] > fndcg[paper.BASELINES].max(axis=1))[real_datasets].all(), (
        "FairIndvCox is the fairest on all three datasets"
    )
    assert loss.min() > published_loss, (
        "at our default weight it loses more C-index than the paper reports"
    )
    # The frontier and readings chapters assert the rest of what this page repeats from them.
    assert set(outcomes.loc["fairest", real_datasets]) == {"holds"}, (
        "the claim that it is the fairest holds on all three datasets"
    )
    assert set(outcomes.loc["prediction", real_datasets]) == {"fails"}, "it does not predict better"
    assert paper.verdict(findings, "competitive") != "reproduced", (
        "competitive accuracy is not confirmed in general"
    )
    outcomes_by_claim = real_verdicts.groupby("claim")["outcome"].agg(set)
    assert (outcomes_by_claim["fairest"], outcomes_by_claim["prediction"]) == (
        {"holds"},
        {"fails"},
    ), "under every reading it is the fairest, and does not predict better"
    assert set(group_rows["first"]) == {"African-American"}, (
        "COMPAS's largest group is African-American"
    )
    assert gaps[cox_model] > 0, "the Cox model flags African-American defendants more often"
    gap_change = validation.gap_change(group_rows, fair_model, cox_model, "selection_rate_gap")
    assert gap_change.sign > 0, "FairIndvCox given race clearly widens that gap"

# %% [markdown]
# ## Where to go next
#
# | If you want to | Read |
# |---|---|
# | Understand the measure and the model | [The method](method.ipynb) |
# | Check the reproduction | [Main results](results.ipynb) |
# | Compare it with group fairness | [The recidivism walk-through](recidivism.ipynb) |
# | See a design of ours that aims to keep the accuracy | [CellCox](cells.ipynb) |
# | Try your own model, similarity or metric | [Build on it](build_on_it.ipynb) |
# | Audit a score on your data | [An example audit](audit.ipynb) |
# | Rerun a chapter, or the book | [Rerunning](../book/guide/rerunning.md) |
