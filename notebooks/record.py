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
# # Build record
#
# What were these results computed with, and do they agree with the reference run, which the text
# of the book describes? Without a directory of `runs`, this page describes that run itself.

# %% tags=["parameters"]
runs = ""  # a build's book/_build/runs, or a directory that `fairrepro reproduce` wrote
reference = ""  # by default, the reference results that come with the package

# %% [markdown]
# ## Distance from the reference results
#
# The repository keeps every chapter's per-fold results, to five significant digits. We compare a
# row with its reference only if both came from the same data and the same parameters. Rows are
# matched by data, model and fold, so a fold that chose another setting is still compared.

# %%
import json
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from fairrepro import book, paper


# %% tags=["hide-input"]
@dataclass
class Run:
    """A chapter's parameters, per-fold rows and verdicts if it has any, and run time."""

    parameters: dict
    results: pd.DataFrame | None
    verdicts: pd.DataFrame | None = None
    seconds: float = np.nan


def read_run(directory):
    record = json.loads((directory / "run.json").read_text(encoding="utf-8"))
    results = book.read_rows(directory / "folds.csv")
    verdicts = book.read_rows(directory / "verdicts.csv")
    return Run(record["parameters"], results, verdicts, record["seconds"])


def read_reference(directory):
    chapters = json.loads((directory / "parameters.json").read_text(encoding="utf-8"))
    return {
        name: Run(
            parameters,
            book.read_rows(directory / f"{name}.csv"),
            book.read_rows(directory / f"{name}.verdicts.csv"),
        )
        for name, parameters in chapters.items()
    }


reference_runs = read_reference(Path(reference or book.REFERENCE))
run_files = sorted(Path(runs).glob("*/run.json")) if runs else []
current_runs = {path.parent.name: read_run(path.parent) for path in run_files}


# %% tags=["hide-input"]
@dataclass
class Distance:
    """The largest absolute difference over `rows` matched rows, or why there is no comparison.

    `relabelled` counts those whose labels differ, and `unmatched` the rows of one run alone.
    """

    rows: int = 0
    largest: float = np.nan
    column: str = ""
    relabelled: int = 0
    unmatched: int = 0
    reason: str = ""


def compute_distance(run, reference):
    """Compare the rows computed from equal data, if the runs' other parameters are equal too."""
    if run.results is None or "checksum" not in run.results:
        return Distance(reason="no per-fold results")
    if reference.results is None:
        return Distance(reason="no reference")
    parameter_names = (run.parameters.keys() | reference.parameters.keys()) - {"datasets"}
    changed_parameters = sorted(
        name
        for name in parameter_names
        if run.parameters.get(name) != reference.parameters.get(name)
    )
    if changed_parameters:
        return Distance(reason=f"other {', '.join(changed_parameters)}")
    shared_checksums = set(run.results["checksum"].dropna()) & set(reference.results["checksum"])
    if not shared_checksums:
        return Distance(reason="other data")
    return find_largest_difference(
        index_rows(run, shared_checksums), index_rows(reference, shared_checksums)
    )


def index_rows(run, checksums):
    """Index the rows by data, model and fold, and by their order among rows that share those."""
    rows = book.rounded(run.results[run.results["checksum"].isin(checksums)])
    keys = [name for name in ("checksum", "model", "repeat", "fold") if name in rows]
    occurrence = rows.groupby(keys, dropna=False).cumcount()
    return rows.set_index([*keys, occurrence])


def find_largest_difference(run_rows, reference_rows):
    if run_rows.index.names != reference_rows.index.names:
        return Distance(reason="other columns")
    actual, expected = run_rows.align(reference_rows, join="inner")
    if actual.empty:
        return Distance(reason="other rows")
    differs = (actual != expected) & ~(actual.isna() & expected.isna())
    numeric_columns = actual.select_dtypes("number").columns.intersection(
        expected.select_dtypes("number").columns
    )
    compared_columns = numeric_columns[~numeric_columns.str.endswith("_checksum")]
    differences = (actual[compared_columns] - expected[compared_columns]).abs()
    differences = differences.fillna(np.inf)  # NaN in only one run is an infinite difference
    max_differences = differences.where(differs[compared_columns], 0).max()
    return Distance(
        rows=len(actual),
        largest=max_differences.max(),
        column=max_differences.idxmax() if max_differences.any() else "",
        relabelled=int(differs.drop(columns=compared_columns).any(axis=1).sum()),
        unmatched=len(run_rows) + len(reference_rows) - 2 * len(actual),
    )


def find_changed_verdicts(run, reference):
    """Return the outcomes that differ from the reference's, on datasets with equal checksums."""
    is_shared = run.results["checksum"].isin(reference.results["checksum"])
    verdicts = run.verdicts[run.verdicts["dataset"].isin(run.results["dataset"][is_shared])]
    keys = list(verdicts.columns.drop(["outcome", "evidence"]))
    merged = reference.verdicts.merge(verdicts, on=keys, suffixes=(" then", " now"))
    changed = merged[merged["outcome then"] != merged["outcome now"]]
    return [
        {
            "Claim": ", ".join(row[keys]),
            "Reference": row["outcome then"],
            "This run": row["outcome now"],
        }
        for _, row in changed.iterrows()
    ]


# %%
distances = {
    name: compute_distance(run, reference_runs[name])
    for name, run in current_runs.items()
    if name in reference_runs
}
changed_verdicts = [
    {"Chapter": name} | change
    for name, distance in distances.items()
    if distance.rows
    and current_runs[name].verdicts is not None
    and reference_runs[name].verdicts is not None
    for change in find_changed_verdicts(current_runs[name], reference_runs[name])
]

if current_runs:
    print("Rows compared:", sum(distance.rows for distance in distances.values()))
    differing_chapters = [
        name
        for name, distance in distances.items()
        if distance.largest > 0 or distance.relabelled or distance.unmatched
    ]
    print("Chapters that differ:", ", ".join(differing_chapters) or "none")
    print("Outcomes of claims that changed:", len(changed_verdicts))
else:
    print("There is no run to compare. The chapters and data below are the reference run's.")

# %% tags=["hide-input"]
table = pd.DataFrame(
    {
        "Chapter": name,
        "Rows compared": distance.rows,
        "Largest difference": f"{distance.largest:.2g}" if distance.rows else None,
        "In column": distance.column or None,
        "Rows with another label": str(distance.relabelled) if distance.relabelled else None,
        "Unmatched rows": str(distance.unmatched) if distance.unmatched else None,
        "Not compared": distance.reason or None,
    }
    for name, distance in distances.items()
)
if distances:
    caption = "The largest absolute difference in any one row; 0.01 is one point."
    book.show(table.dropna(axis="columns", how="all"), "distances", caption)
if changed_verdicts:
    book.show(pd.DataFrame(changed_verdicts), "verdict_changes", "The outcomes that changed.")

# %% [markdown]
# On one machine, a seed gives the same numbers every time. Another processor or library version
# can round differently, and training amplifies that, so expect some distance there. Judge it
# against the intervals in each chapter. A page whose results no longer support a statement in its
# text says so under its title.
#
# ## Seeds, run times and data
#
# Fits are cached, so a chapter's time leaves out any that an earlier chapter or build had made.

# %% tags=["hide-input"]
described_runs = current_runs or reference_runs
table = pd.DataFrame(
    [
        {"Chapter": name}
        | {key: run.parameters.get(key) for key in ("seed", "folds", "epochs", "max_rows")}
        | {"Seconds": round(run.seconds) if current_runs else None}
        for name, run in described_runs.items()
    ],
    dtype=object,
)
book.attach(table.dropna(axis="columns", how="all"), "runs", "Each chapter's settings and time.")
if current_runs:
    print(f"Minutes in all: {sum(run.seconds for run in current_runs.values()) / 60:.1f}")

# %% [markdown]
# A checksum covers a cohort's features and outcomes, in row order. A dataset has several when
# chapters sample it or leave features out.

# %% tags=["hide-input"]
checksum_rows = [
    (paper.title(dataset), checksum, name)
    for name, run in described_runs.items()
    if run.results is not None and {"dataset", "checksum"} <= set(run.results)
    for dataset, checksum in run.results.groupby(["dataset", "checksum"]).size().index
]
table = pd.DataFrame(checksum_rows, columns=["Dataset", "Checksum", "Chapters"])
table = table.groupby(["Dataset", "Checksum"])["Chapters"].agg(", ".join).reset_index()
book.show(table, "data", "The checksum of each cohort that the results came from.")

# %% [markdown]
# ## Software
#
# These are the machine and the libraries that ran this page.

# %%
machine = f"{platform.system()} ({platform.machine()}), cores available: {joblib.cpu_count()}"
libraries = ["fairrepro", "torch", "numpy", "scipy", "pandas", "numba"]
libraries += ["scikit-learn", "scikit-survival", "fairlearn", "matplotlib"]
table = pd.DataFrame({"Library": libraries, "Version": [version(name) for name in libraries]})
book.show(table, "versions", f"Python {platform.python_version()} on {machine}.")

# %% tags=["remove-cell"]
book.quote()  # marks the prose as checked: it quotes no numbers

# %% [markdown]
# ## Rerun it
#
# `nox` renews this page, and `nox -s reference` makes a new build the reference run.
#
# ```bash
# papermill notebooks/record.ipynb out.ipynb -p runs book/_build/runs
# ```
