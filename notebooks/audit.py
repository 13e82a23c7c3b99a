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
# # An audit, from start to finish
#
# You have a table of people with follow-up times, and a score that ranks them by risk. Is the score
# right, for whom is it not, and who bears its errors? Two calls answer that: `read_cohort` and
# `audit`. Here they find that a blood test, used alone, badly under-rates the old.
# [Your own data](../book/guide/own-data.md) shows the same as one command.

# %% tags=["parameters"]
# The text describes a run at these defaults. Tables, figures and verdicts follow your values.
file = ""  # the path of your table; by default, a dataset from scikit-survival
time = ""  # column names, as for fairrepro.read_cohort
event = ""
event_value = None
competing = []  # the event column's codes for competing events
censored = []  # the event column's codes for censoring
start = ""
score = ""
score_kind = ""  # log-hazard, hazard, probability or higher-is-safer
groups = []
features = []  # by default, every column without a role
drop = []
keep = []
categories = []
dates = ""  # day-first, month-first or year-first, if the file's dates are ambiguous
decimal = ""  # point or comma, if the file's numbers are ambiguous
sheet = ""
separator = ""
encoding = ""
similar = []  # the features that define "similar"; by default, all
weights = {}  # such as {"age": 2}
horizon = None  # by default, when 3/4 of the events have happened
selection_rate = None  # by default, the probability of the event by the horizon
threshold = None  # or flag scores at least this risky, in their own units
reference = []  # the groups that others are compared with; by default, the largest
alternatives = True  # whether to fit other models
out = ""  # the output directory for report.html and its tables
k = 10
folds = 5
seed = 0
epochs = 50
max_rows = None

# %% [markdown]
# ## Read the table
#
# Our example is FLCHAIN, a study of blood tests and survival that comes with scikit-survival. The
# event is death, and time is in days. We made the score for illustration: it is the sum of two free
# light chains, taken as a relative hazard. The study's own grouping by those tests is dropped.

# %%
from dataclasses import replace

import pandas as pd
from IPython.display import display
from sksurv.datasets import load_flchain

import fairrepro
from fairrepro import book

X, y = load_flchain()
example = X.astype({"sample.yr": int})
example = example.assign(flc=X["kappa"] + X["lambda"], **pd.DataFrame(y))
example_options = {
    "time": "futime",
    "event": "death",
    "score": "flc",
    "groups": "sex",
    "drop": "flc.grp",
}

# %% [markdown]
# Any parameter that you set takes the place of the example's.

# %% tags=["hide-input"]
read_options = {
    "time": time,
    "event": event,
    "event_value": event_value,
    "start": start,
    "score": score,
    "dates": dates,
    "decimal": decimal,
    "sheet": sheet,
    "separator": separator,
    "encoding": encoding,
}
list_options = {
    "groups": groups,
    "features": features,
    "drop": drop,
    "keep": keep,
    "categories": categories,
    "competing": competing,
    "censored": censored,
}
read_options |= {name: book.as_list(value) for name, value in list_options.items()}
read_options = {name: value for name, value in read_options.items() if value not in (None, "", [])}
if file and not (time and event):
    raise ValueError("With a file, name its columns too: time and event.")

# %%
if file:
    cohort = fairrepro.read_cohort(file, **read_options)
else:
    cohort = fairrepro.read_cohort(example, **example_options | read_options)
    cohort = replace(cohort, name="flchain")
    score_kind = score_kind or "hazard"
if max_rows is not None:
    cohort = cohort.sample(max_rows)

# %% [markdown]
# ## Run the audit
#
# It makes four checks. Is a probability right? Does a score mean the same risk in each named group?
# Is it wrong for people whom nobody named? And at the cut-off, who bears the errors? Together they
# raise a false alarm in [at most one report in 20](detection.ipynb). This is the report's first
# screen.

# %%
similarity = fairrepro.similar_by(cohort, book.as_list(similar), weights)
decision_options = {"horizon": horizon, "selection_rate": selection_rate, "threshold": threshold}
audit_options = {
    "alternatives": alternatives,
    "k": k,
    "folds": folds,
    "seed": seed,
    "epochs": epochs,
}
result = fairrepro.audit(
    cohort,
    score_kind or None,
    similarity,
    reference=book.as_list(reference),
    **decision_options,
    **audit_options,
)
if out:
    report_path = result.save(out, source=file)
    print(f"The report is saved as {report_path}.")
display(*result.page["summary"])

# %% [markdown]
# Nobody told the audit to look at age: it found that rule itself.
#
# ## Check what was read
#
# Everything rests on this. A column left in by mistake changes who counts as similar, and one that
# gives away the outcome makes any model look perfect.

# %%
display(*result.page["read"])

# %% [markdown]
# ## What another model would change
#
# FairIndvCox is [the paper's model](results.ipynb), and CellCox is [ours](cells.ipynb). The audit
# recommends neither, and shows each on every measure. Here a plain Cox model, which may use age,
# lifts the C-index from <span title="own">67.5</span> to <span title="cox">79.2</span>. The score's fault is in what it leaves out.

# %%
display(*result.page["frontier"])

# %% [markdown]
# To try one, take it from `result.models`. It is fitted on everyone, and predicts from your own
# DataFrame, blanks and all: `result.models["CoxPH"].predict_risk(example)`.
#
# ## The rest of the report
#
# The saved page also has [each group's error rates](censored_groups.ipynb), the people furthest in
# risk from their neighbours, and [what an audit cannot show](../book/guide/limits.md).
# `result.tables` holds the numbers unrounded.

# %% tags=["hide-input"]
findings = result.tables["findings"]
book.attach(findings, "findings", "Everything that was tested.")
book.attach(result.tables["models"], "models", "Each model on every measure.")
if "groups" in result.tables:
    book.attach(result.tables["groups"], "groups", "Rates and accuracy by group.")
    book.attach(result.tables["gaps"], "gaps", "The widest gap under each definition.")
if not file:
    rows = result.tables["folds"].reset_index().assign(dataset=cohort.name)
    book.keep(rows, {cohort.name: cohort})

# %% tags=["hide-cell"]
if book.checks_prose():
    c_index = result.tables["models"]["c_index"]
    top_finding = findings.iloc[0]
    book.quote(own=f"{100 * c_index['Your score']:.1f}", cox=f"{100 * c_index['CoxPH']:.1f}")
    assert top_finding["who"].startswith("age >"), "the clearest finding is a rule on age"
    assert top_finding["low"] > 1.5, "the score badly under-rates the old"
    assert result.tables["models"]["c_index_change_low"]["CoxPH"] > 0.05, (
        "a Cox model has the higher C-index"
    )

# %% [markdown]
# ## Rerun it on your file
#
# The notebook then keeps none of your people's rows, but the report in `out` does.
#
# ```bash
# papermill notebooks/audit.ipynb out.ipynb -p file people.csv -p time days -p event died \
#     -p groups sex,race -p score risk -p score_kind probability -p horizon 365 -p out my-audit
# ```
