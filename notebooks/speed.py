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
# # Speed and scale
#
# How long will you wait? An audit of 10,000 people takes <span title="audit_time">6.0 s</span>, and the whole book <span title="book_time">13.8 min</span>.
# Exact FNDCG for a KKBox test fold of 563,000 people takes <span title="large_time">7.4 s</span>, in <span title="large_peak">949 MB</span>. We meet
# <span title="met">9</span> of our <span title="targets">17</span> targets. This page reads the benchmark's recorded results, and times nothing.
# They are from Python 3.11 and its libraries, whose versions are in `methods.csv` below.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
folder = ""  # a directory of benchmark results; a missing section defaults to the book's

# %% tags=["hide-input"]
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter, NullLocator

from fairrepro import book, plots

paths = {path.name: path for path in book.shipped("benchmarks").iterdir()}
if folder:
    user_paths = {path.name: path for path in Path(folder).iterdir() if path.name in paths}
    print(
        f"From {folder}: {sorted(user_paths)}. From the book: {sorted(paths.keys() - user_paths)}."
    )
    paths |= user_paths
peers = pd.read_csv(paths["peers.csv"])
commands = pd.read_csv(paths["book.csv"])
kkbox_fold = pd.read_csv(paths["kkbox.csv"])
scaling = pd.read_csv(paths["scaling.csv"])
measurements = pd.concat([peers, commands, kkbox_fold, scaling])


def format_duration(seconds):
    if seconds >= 100:
        return f"{seconds / 60:.1f} min"
    unit = "s" if seconds >= 0.1 else "ms"
    value = seconds if unit == "s" else 1000 * seconds
    return f"{value:,.0f} {unit}" if value >= 9.95 else f"{value:#.2g} {unit}"


def format_memory(megabytes):
    if megabytes < 1:
        return "< 1 MB"
    return f"{megabytes:.0f} MB" if megabytes < 1000 else f"{megabytes / 1000:.3g} GB"


targets = pd.DataFrame(
    [
        ("first audit", 1_000, "The first audit after installing", 2.5),
        ("audit", 1_000, "A later audit", 2),
        ("audit", 10_000, "A later audit", 2),
        ("audit alone", 10_000, "The same with --no-alternatives", 4),
        ("nox", 0, "nox, from empty caches", 1),
        ("tests", 0, "nox -s tests", 2),
        ("rescore", 2_000, "FNDCG of a new score on a Pool", 4),
        ("Fit FairIndvCox", 2_251_787, "FairIndvCox on a KKBox-sized fold", 1.5),
        ("cox", 100_000, "The exact Cox fit", 3),
        ("concordance", 563_000, "Concordance", 20),
        ("fndcg-small", 10_000, "FNDCG, 18 mixed columns", 20),
        ("fndcg-large", 563_000, "FNDCG, 18 mixed columns", 2),
        ("gaussian-18", 50_000, "FNDCG, 18 Gaussian columns", 2),
        ("gaussian-64", 50_000, "FNDCG, 64 Gaussian columns", 2),
        ("gaussian-200", 50_000, "FNDCG, 200 Gaussian columns", 2),
        ("fit", 7_098, "FairIndvCox on SUPPORT", 1),
        ("sweep", 7_098, "A sweep of 16 of them", 5),
    ],
    columns=["case", "rows", "work", "target"],
)
comparisons = pd.concat([peers, commands, kkbox_fold])
our_timings = comparisons[comparisons["variant"] == "fairrepro"]
peer_timings = comparisons[comparisons["variant"] != "fairrepro"]
# Release 0.1.0 has no --no-alternatives option, so its full audit is the peer.
full_audit_timings = peer_timings[peer_timings["case"] == "audit"]
peer_timings = pd.concat([peer_timings, full_audit_timings.assign(case="audit alone")])
results = targets.merge(our_timings)
results = results.merge(peer_timings, on=["case", "rows"], suffixes=("", "_peer"))
results["ratio"] = results["seconds_peer"] / results["seconds"]
results["differ"] = abs(results["answer"] - results["answer_peer"]) > results["tolerance"]
results["met"] = (results["ratio"] >= results["target"]) & ~results["differ"]

ratio = np.floor(10 * results["ratio"]) / 10  # rounds down, so a missed target shows as missed
verdict = results["met"].map({True: "met", False: "missed"})
table = pd.DataFrame(
    {
        "Rows": results["rows"].replace(0, np.nan).map("{:,.0f}".format, na_action="ignore"),
        "Time": results["seconds"].map(format_duration),
        "Peer": results["variant_peer"],
        "Its time": results["seconds_peer"].map(format_duration),
        "Ratio": ratio.map("{:.1f}×".format),
        "Target": results["target"].map("{:g}×".format),
        "Result": verdict.mask(results["differ"], "answers differ"),
    }
).set_index(results["work"].rename("Work"))
machines = measurements["hardware"].str.replace(r", OPENBLAS_CORETYPE=\w+", "", regex=True).unique()
latest_date = measurements["date"].max()
caption = f"Beside our release 0.1.0 or another library. {'; '.join(machines)}; {latest_date}."
book.show(table, "targets", caption)
book.attach(measurements, "methods", "Every measurement, with its peak memory, method and answer.")

# %% [markdown]
# Each side runs in a fresh process, on every core, and a library must give our answer. Three do less:
# faiss only finds neighbours, pycox has no fairness term, and lifelines gives no value for each person.
#
# ## Why some targets are missed
#
# - **A small audit** spends nearly half of its time loading pandas, scikit-learn and torch. The first one also
#   spends <span title="compile_time">6.9 s</span> compiling.
# - **The book and its tests** do much more than the release's, and both cores are busy throughout.
#   Most of the build is [every reading](readings.ipynb), [the exact solver](frontier.ipynb) and
#   [the other cohorts](cohorts.ipynb). A rebuild after editing prose takes <span title="again_time">11 s</span>.
# - **A new score** spends most of its time in the exact search for output neighbours.
# - **Training** is many small steps on batches of 128, and no part of a step dominates. Its memory
#   meets our target of 2.5 GB: <span title="fold_peak">2.24 GB</span>, against the release's <span title="released_peak">3.84 GB</span>.
# - **Many Gaussian columns** let no block be ruled out, so we pay for the same matrix product as faiss.
#
# ## Growth
#
# An audit of 100,000 people takes <span title="audit_growth">4.7</span> times as long as one of 10,000, and <span title="audit_memory">3.7</span> times the
# memory. Most metrics and models are near linear up to a million rows. Exact search in 200 columns
# grows as rows to the power <span title="wide">1.8</span>; `metrics.fndcg_estimate` then scores a sample, with a standard
# error. The guide gives [the algorithms and size limits](../book/guide/limits.md#sizes).

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Growth, as a figure and tables"}
scaling = scaling.sort_values("rows", kind="stable")
call_keys = [scaling["variant"], scaling["case"]]
log_differences = np.log(scaling[["seconds", "rows"]]).groupby(call_keys).diff()
scaling["exponent"] = log_differences["seconds"] / log_differences["rows"]
largest_inputs = scaling.groupby(call_keys).tail(1).sort_index().set_index(["variant", "case"])

plots.use_style()
figure, axes_grid = plots.panels(4, height=3.6, sharex=True, sharey=True)
pool_axes, fndcg_axes, metric_axes, fit_axes = axes_grid
mixed_timings = scaling[scaling["variant"] == "mixed"]
is_model = mixed_timings["case"].str.contains(".", regex=False)


def plot_timings(axes, timings, **style):
    axes.plot(timings["rows"], timings["seconds"], markersize=4, **style)


styles = [{"color": plots.PALETTE[i], "marker": marker} for i, marker in enumerate("os^v")]
timings_by_variant = scaling.groupby("variant", sort=False)
for (variant, timings), style in zip(timings_by_variant, styles, strict=False):
    for axes, case in [(pool_axes, "Pool"), (fndcg_axes, "fndcg")]:
        if (timings["case"] == case).any():
            plot_timings(axes, timings[timings["case"] == case], label=variant, **style)

other_metrics = mixed_timings[
    ~is_model & ~mixed_timings["case"].str.contains("^Pool$|^fndcg$|_samples$")
]
slowest_cases = other_metrics.groupby("case")["seconds"].max().nlargest(4).index
for _, timings in other_metrics[~other_metrics["case"].isin(slowest_cases)].groupby("case"):
    plot_timings(metric_axes, timings, color=plots.GREY, alpha=0.35, linewidth=0.8)
for case, style in zip(slowest_cases, styles, strict=False):
    plot_timings(metric_axes, other_metrics[other_metrics["case"] == case], label=case, **style)

fit_timings = mixed_timings[mixed_timings["case"].str.endswith(".fit")]
for case, timings in fit_timings.groupby("case", sort=False):
    model = case.removesuffix(".fit").replace("RandomSurvivalForest", "RSF")
    plot_timings(fit_axes, timings, label=model, **plots.look(model))

row_range = np.array([scaling["rows"].min(), scaling["rows"].max()])
titles = ["Input neighbours (Pool)", "FNDCG, given the Pool", "Other metrics", "Fitting a model"]
for axes, title in zip(axes_grid, titles, strict=True):
    axes.plot(row_range, row_range / 1e6, ":", color="black", linewidth=1, label="linear growth")
    axes.set(title=title, xscale="log", yscale="log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(fontsize=8, ncols=2 if axes is fit_axes else 1)
figure.supxlabel("Rows", size="medium")
figure.supylabel("Seconds", size="medium")
caption = (
    "Mixed has 18 independent columns, wide 200, and tied few values; "
    "constant is one score for all. "
    "The lower panels use mixed, with one epoch or 20 trees; grey lines are quicker metrics. "
    "Chance and very large ties become estimates above 20,000 people, hence the dips."
)
book.show(figure, "plot", caption)


def format_costs(timings):
    return timings["seconds"].map(format_duration) + " · " + timings["added_mb"].map(format_memory)


def tabulate_by_size(timings):
    cost_rows = timings.assign(cost=format_costs(timings))
    cost_table = cost_rows.pivot(index="case", columns="rows", values="cost")
    cost_table = cost_table.loc[timings["case"].unique()].rename(columns="{:,} rows".format)
    cost_table["Exponent"] = largest_inputs["exponent"]["mixed"].round(1)
    return cost_table.rename_axis(index="Call", columns=None)


book.attach(tabulate_by_size(mixed_timings[~is_model]), "metrics", "Time and added memory.")
book.attach(tabulate_by_size(mixed_timings[is_model]), "models", "Likewise.")
hard_inputs = largest_inputs.query("variant != 'mixed'").reset_index()
hard_inputs["cost"] = format_costs(hard_inputs) + hard_inputs["exponent"].map(" ({:z.1f})".format)
hard_inputs["input"] = hard_inputs["variant"] + hard_inputs["rows"].map(", {:,} rows".format)
hard_inputs = hard_inputs.pivot(index="case", columns="input", values="cost")
book.attach(
    hard_inputs.rename_axis(index="Call", columns=None), "hard", "Harder inputs, with exponents."
)

# %% tags=["hide-cell"]
if book.checks_prose():
    by_case = results.set_index(["case", "rows"])
    exponents = largest_inputs["exponent"]
    large_fndcg = by_case.loc["fndcg-large"].iloc[0]
    gaussian_ratios = ratio[results["case"].str.startswith("gaussian")]
    fold_fit = by_case.loc["Fit FairIndvCox"].iloc[0]
    audits = our_timings[our_timings["case"] == "audit"].set_index("rows")[["seconds", "peak_mb"]]
    audit_growth = audits.loc[100_000] / audits.loc[10_000]
    book.quote(
        audit_time=format_duration(audits["seconds"][10_000]),
        audit_growth=f"{audit_growth['seconds']:.1f}",
        audit_memory=f"{audit_growth['peak_mb']:.1f}",
        compile_time=format_duration(
            by_case["seconds"]["first audit", 1_000] - audits["seconds"][1_000]
        ),
        again_time=format_duration(our_timings.set_index("case")["seconds"]["nox-again"]),
        met=results["met"].sum(),
        targets=len(targets),
        book_time=format_duration(by_case["seconds"]["nox", 0]),
        faiss=f"{large_fndcg['ratio']:.0f}",
        faiss_gaussian=f"{gaussian_ratios.min():.1f} to {gaussian_ratios.max():.1f}",
        pycox=f"{by_case['ratio']['sweep'].iloc[0]:.0f}",
        large_time=format_duration(large_fndcg["seconds"]),
        large_peak=format_memory(large_fndcg["peak_mb"]),
        wide=f"{exponents['wide', 'Pool']:.1f}",
        fold_peak=format_memory(fold_fit["peak_mb"]),
        released_peak=format_memory(fold_fit["peak_mb_peer"]),
    )
    assert len(results) == len(targets), "every target is measured"
    assert not results["differ"].any(), "every peer gives our answer"
    assert fold_fit["peak_mb"] < 2500, "training meets its memory target"
    assert abs(exponents.median() - 1) < 0.3, "most metrics and models are near linear"

# %% [markdown]
# ## Rerun it
#
# Use an idle Linux machine, and allow an hour. We set `OPENBLAS_CORETYPE=SkylakeX` for
# both sides of `peers`, since faiss ran slower without it.
#
# ```bash
# nox -s bench -- peers --out mine   # one section; by default all, into book/benchmarks
# papermill notebooks/speed.ipynb out.ipynb -p folder mine
# ```
