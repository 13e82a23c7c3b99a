"""An audit's sections, for its own HTML page and for a notebook."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from fairrepro import __version__, metrics
from fairrepro.auditing import text
from fairrepro.auditing.alternatives import OWN
from fairrepro.auditing.checks import Finding
from fairrepro.auditing.findings import FAR, Findings
from fairrepro.auditing.parts import Bars, CalibrationPlot, Prose
from fairrepro.auditing.tables import ERRORS, Tables, find_most_significant_gaps
from fairrepro.metrics.group import MIN_COUNT
from fairrepro.tables import Table
from fairrepro.tables.format import listing, percent
from fairrepro.tables.groups import format_estimate

SECTIONS = {
    "summary": "Summary",
    "checks": "The checks",
    "groups": "Groups",
    "people": "Are like people treated alike?",
    "frontier": "What another model would change",
    "read": "What was read",
    "limits": "What this audit cannot show",
    "record": "How this report was made",
}
KINDS = {
    "log-hazard": "a log-hazard, and used as it is",
    "hazard": "a hazard, so its logarithm is used",
    "probability": "a probability p of the event, so its log-hazard is log(−log(1 − p))",
    "higher-is-safer": "higher for safer people, so its negative is used as the log-hazard",
}
LIMITS = [
    "No check here can see bias in what was recorded as the outcome.",
    "Censoring is assumed to say nothing more about a person's risk. A death or other event that "
    "rules this one out must be declared as competing, or every risk is overstated.",
    "Delayed entry is not modelled: everyone is taken to be at risk from time zero.",
    "Two people are similar only in the features listed above. The group columns are not among "
    "them, but other features may stand in for them.",
    "A score that was fitted to these people is flattered, and so is every model if a feature was "
    "recorded after follow-up began.",
]
MOST_FEATURES = 12
"""How many of a listed person's features the page gives; the CSV file has them all."""

Part = Prose | Table | Bars | CalibrationPlot
Rows = dict[Any, dict[str, Any]]
Page = dict[str, Sequence[Part]]


def build_page(found: Findings, tables: Tables, points: list[text.Point], call: str) -> Page:
    """Return every section of the report; ``call`` is how the audit was asked for in Python."""
    return {
        "summary": _build_summary_section(found, tables, points),
        "checks": _build_checks_section(found, tables),
        "groups": _build_groups_section(found, tables),
        "people": _build_individual_section(found, tables),
        "frontier": _build_models_section(found, tables),
        "read": _build_input_section(found, tables),
        "limits": [Prose(*LIMITS, form="list")],
        "record": [_build_provenance_section(found, call)],
    }


def _build_summary_section(found: Findings, tables: Tables, points: list[text.Point]) -> list[Part]:
    lead, *others = points
    cohort = found.question.cohort
    names = {role: f" ({name!r})" for role, name in cohort.columns.items()}
    supposed = "It" if found.question.decided else "No cut-off was given, so the audit"
    scope = (
        f"This audits {text.describe_subject(found)}{names.get('score', '')} on {len(cohort):,} "
        f"people, for the event{names.get('event', '')} {text.describe_horizon(found)}"
        f"{names.get('time', '')}. {supposed} flags {text.describe_threshold(found)}."
    )
    parts: list[Part] = [
        Prose(*text.list_validity_warnings(found, tables), form="caution"),
        Prose("; ".join(dict.fromkeys(p.verdict for p in points)).capitalize(), form="heading"),
        Prose(lead.headline, form="lead"),
        Bars(next((point.bars for point in points if point.bars), {})),
        Prose(" ".join(lead.details)),
        Prose(scope, form="caption"),
        Prose(*text.list_cautions(found), form="caution"),
    ]
    for heading, sentences in {
        "Also found": [" ".join([point.headline, *point.details]) for point in others],
        "What to do next": text.list_next_steps(found, points),
        "What the data cannot rule out": text.list_inconclusive_checks(found),
    }.items():
        if sentences:
            parts += [Prose(heading, form="heading"), Prose(*sentences, form="list")]
    return parts


def _format_result(finding: Finding) -> str:
    if finding.note:
        return f"cannot be told, as {finding.note}"
    if finding.echo:
        return "alarm, explained by another"
    return "alarm" if finding.alarm else "not clear"


def _format_interval(finding: Finding) -> str:
    values = finding.estimate, finding.low, finding.high
    if finding.note:
        return "cannot be told"
    if finding.check == "errors":
        return "{} ({} to {})".format(*(percent(value, signed=True) for value in values))
    return "{:.2f} ({:.2f} to {:.2f})".format(*values).replace("-", "−")


def _build_checks_section(found: Findings, tables: Tables) -> list[Part]:
    question = found.question
    findings = found.checks[found.subject]
    counted = "over all of follow-up" if question.risk is None else text.describe_horizon(found)
    parts: list[Part] = [
        Prose(
            "Calibration asks whether a probability matches what happened. The group check asks "
            f"whether the same score means the same risk: it counts each group's events {counted}, "
            "against those of everyone with the same scores. The subgroup check searches half of "
            "the people for a rule that the score gets wrong, and tests it on the other half, both "
            "ways round. Errors compare each group with a reference, at the cut-off.",
            "The intervals of all four are widened to hold together, so chance alone raises an "
            "alarm in at most one report in 20. A true score can still have unequal errors. "
            "Intersections that raise no alarm are in findings.csv.",
        )
    ]
    columns = ["", *map(str, question.cohort.groups)]
    shown = [f for f in findings if f.attribute in columns or f.alarm]
    rows: Rows = {}
    for check in ("calibration", "group", "subgroup"):
        for f in (f for f in shown if f.check == check):
            label = f.measure if check == "calibration" else f.who
            cells = {
                "People": f.people,
                "Estimate": "" if f.note else _format_interval(f),
                "Result": _format_result(f),
            }
            rows.setdefault((check.capitalize(), label), cells)
    frame = pd.DataFrame(
        list(rows.values()), pd.MultiIndex.from_tuples(rows, names=["Check", "Who"])
    )
    caption = "Observed over expected events, or a slope. 1 is right; more events mean under-rated."
    alarm = frame["Result"] == "alarm"
    parts.append(Table(frame, caption, pd.DataFrame({"Estimate": alarm, "Result": alarm})))
    if "calibration" in tables:
        caption = f"Risk {text.describe_horizon(found)} in bands of the score, with 95% intervals."
        parts.append(CalibrationPlot(tables["calibration"], f"{caption} The diagonal is right."))
    return parts


def _build_groups_section(found: Findings, tables: Tables) -> list[Part]:
    if "groups" not in tables:
        return [Prose("No group column was named.")]
    question = found.question
    method = "Aalen-Johansen" if question.competing.any() else "Kaplan-Meier"
    parts: list[Part] = [
        Prose(
            f"The decision flags {text.describe_threshold(found)}. The wrongly flagged are "
            f"counted among those without the event {text.describe_horizon(found)} (the false "
            "positive rate), and the missed among those with it (the false negative rate). The "
            f"{method} estimate allows for people whose follow-up ended earlier.",
            "Unequal errors are a fact about the decision. Where groups' risks differ, even a "
            "score that is right for every group shows them: “if right” is what this one would "
            "give, corrected for each group and flagging as many people.",
        )
    ]
    errors = {(f.who, f.measure): f for f in found.checks[found.subject] if f.check == "errors"}
    for name, attribute in question.attributes.items():
        rates: Rows = {}
        gaps: Rows = {}
        alarms: Rows = {}
        for who, (label, row) in zip(
            attribute.who, tables["groups"].loc[name].iterrows(), strict=True
        ):
            if row["count"] < MIN_COUNT and name not in map(str, question.cohort.groups):
                continue
            rates[label] = {
                "People": int(row["count"]),
                "Risk": format_estimate(row, "base_rate", 0),
            }
            for rate, among in {
                "selection_rate": "count",
                "fpr": "negatives",
                "fnr": "positives",
            }.items():
                heading = text.RATES[rate].capitalize()
                told = np.round(row[among]) >= MIN_COUNT
                rates[label][heading] = format_estimate(row, rate, 0) if told else "cannot be told"
                if rate != "selection_rate":
                    right = row[f"{rate}_if_right"] if told else np.nan
                    rates[label][f"{heading}, if right"] = percent(right, 0)
                if finding := errors.get((who, rate)):
                    gaps.setdefault(label, {})[heading] = _format_interval(finding)
                    alarms.setdefault(label, {})[heading] = finding.alarm
        reference = attribute.labels.categories[attribute.reference]
        if rates:
            parts.append(
                Table(_build_frame(rates), f"By {name}: people in 100, with 95% intervals.")
            )
        if gaps:
            caption = f"By {name}: each group less {reference}, in 100. Alarms are in bold."
            parts.append(Table(_build_frame(gaps), caption, _build_frame(alarms)))
    return parts


def _build_frame(rows: Rows, name: str = "Group") -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(name)


def _build_individual_section(found: Findings, tables: Tables) -> list[Part]:
    k = found.pool.k
    cohort = found.question.cohort
    listed = tables["least_fair"]
    shuffled = np.random.default_rng(found.question.seed).permutation(found.single)
    chance = metrics.neighbour_gap_samples(found.pool, shuffled, k)
    least = np.sort(found.neighbour_gap)[-len(listed.index.unique("person"))]
    said = [
        *text.describe_performance(found, tables)[1:],
        f"FNDCG asks the converse of that gap: how like someone are the {k} people nearest to them "
        "in risk? Both are taken within test folds. They describe a score and raise no alarm, "
        "since nothing says what a true score would earn.",
        f"The gap is above {percent(FAR, 0)} points for {(found.neighbour_gap > FAR).sum():,} of "
        f"all {len(cohort):,} people. By chance, with the scores shuffled, that would be "
        f"{(chance > FAR).sum():,}, and {(chance >= least).sum():,} would be as far from their "
        "neighbours as those below. Ask of each whether something relevant, and absent from the "
        "features, justifies the difference.",
    ]
    if found.subject == OWN and found.single.std() > 3:
        said.append(
            f"As a log-hazard, your score has a standard deviation of {found.single.std():,.1f}, "
            "which is implausibly wide. If it is in points, its FNDCG reflects that scale; "
            "everything else uses only its order."
        )
    rows = {}
    described = {}
    features = listed.columns[-cohort.X.shape[1] :][:MOST_FEATURES]
    for person, block in listed.groupby("person", sort=False):
        own = block.iloc[0]
        pair = f"{percent(own['percentile'], 0)} against {percent(own['neighbours_percentile'], 0)}"
        row = {
            "Rated": own["rated"],
            "Gap": percent(own["neighbour_gap"], 0),
            "Risk percentile": pair,
        }
        if cohort.score is not None:
            row["Score"] = (
                f"{_format_value(own['score'])} against {_format_value(own['neighbours_score'])}"
            )
        rows[f"Row {person}"] = row | {
            "Nearest rows": ", ".join(map(str, block.index.get_level_values("row")[1:])),
            "Imputed": own["imputed"] or "none",
        }
        values = ", ".join(f"{name}: {_format_value(own[name])}" for name in features)
        described[f"Row {person}"] = {"Features": values}
    caption = "The people with the widest gaps, against their neighbours' mean."
    if found.subject != OWN:
        caption += " For this table, the model is fitted once, to everyone."
    rest = "; least_fair.csv has the rest" if cohort.X.shape[1] > MOST_FEATURES else ""
    return [
        Prose(*said),
        Table(_build_frame(rows, "Person"), caption),
        Table(_build_frame(described, "Person"), f"Their features{rest}."),
    ]


def _format_value(value: Any) -> str:
    if pd.isna(value):
        return "blank"
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"


def _build_models_section(found: Findings, tables: Tables) -> list[Part]:
    models = tables["models"]
    k = found.pool.k
    rows: Rows = {}

    def add(block: str, label: str, column: str, spell: Any = percent) -> None:
        if models[column].notna().any():
            rows[block, label] = {
                str(name): "–" if np.isnan(value) else spell(value)
                for name, value in models[column].items()
            }
        if f"{column}_change" in models:
            clear = (models[f"{column}_change_low"] > 0) | (models[f"{column}_change_high"] < 0)
            for name in models.index[clear]:
                rows[block, label][name] += "*"

    add("Accuracy", "C-index", "c_index")
    add("Accuracy", "Time-dependent AUC", "auc")
    add("Accuracy", "Brier score (lower is better)", "brier")
    add("Calibration", "Observed over expected", "calibration", "{:.2f}".format)
    add("Calibration", "Slope", "slope", "{:.2f}".format)
    for column, gap in find_most_significant_gaps(found).items():
        block = f"People with {gap.who}"
        add(block, "Observed over expected", f"calibration: {column}", "{:.2f}".format)
        for rate in ERRORS:
            label = f"{text.RATES[rate].capitalize()}, less {gap.versus}"
            add(block, label, f"{rate}_gap: {column}", lambda gap: percent(gap, signed=True))
    add("Like people", "Neighbour gap (lower is closer)", "neighbour_gap")
    add("Like people", "Neighbour gap, shuffled", "shuffled_gap")
    add("Like people", f"FNDCG@{k}", "fndcg")
    add("Like people", f"FNDCG@{k}, shuffled", "chance")
    add("Stability", "Flags that change on a refit", "flags_changed")
    table = Table(
        pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=["", "Measure"])),
        "On held-out people, in per cent but for ratios and slopes. A star marks a clear change in "
        "the C-index, the neighbour gap or FNDCG; models.csv has their intervals.",
    )
    if len(models) == 1:
        return [
            Prose("No other model was fitted.", text.describe_performance(found, tables)[0]),
            table,
        ]
    said = (
        "CoxPH aims at accuracy alone. FairIndvCox also aims at FNDCG, with weight γ. CellCox "
        "gives each cell of similar people nearly the same risk. None is trained to narrow gaps "
        "between groups, and a higher FNDCG alone recommends none of them. Each flags about the "
        "same share of people. A refit is the same model, trained on another choice of folds."
    )
    if found.similarity.weights:
        said += (
            " Your weights retrain FairIndvCox and CellCox towards them, and every score is "
            "judged by them."
        )
    return [Prose(said, *text.describe_alternatives(found, tables)), table]


def _build_input_section(found: Findings, tables: Tables) -> list[Part]:
    question = found.question
    folds = tables["folds"].reset_index()
    how = found.similarity
    cohort = question.cohort
    time = question.cohort.y["time"]
    said = [
        f"{len(cohort):,} people, of whom {cohort.y['event'].sum():,} had the event. Follow-up "
        f"runs from {time.min():,.6g} to {time.max():,.6g}; the median is {np.median(time):,.6g}.",
        *(note for note in cohort.notes if not note.startswith(text.CAUTION)),
    ]
    if any(note.startswith("Left out") for note in cohort.notes):
        said.append("The keep option puts back a column that was wrongly left out.")
    if len(cohort.groups.columns):
        names = listing(repr(name) for name in cohort.groups)
        said.append(f"Groups: {names}. They are kept out of the models and the similarity.")
    if found.score_kind is None:
        said.append("No score was given, so the audit is of a Cox model's held-out predictions.")
    else:
        said.append(f"Your score is {KINDS[found.score_kind]}.")
    if question.competing.any():
        said.append(
            f"{question.competing.sum():,} had a competing event. Every risk and error rate allows "
            "for that. Hazards and the C-index are cause-specific, and there is no Brier score."
        )
    if missing := int(cohort.X.isna().any(axis=1).sum()):
        said.append(
            f"{missing:,} people lack some feature. A missing number is imputed as the median of "
            "the training folds, and a missing category is a category of its own."
        )
    if (how.gain, how.scaling, how.metric, how.embed) != ("exp", "standard", "euclidean", None):
        said.append(f"Who is similar is set by {how!r}.")
    said.append(
        f"People were split into {folds['fold'].nunique()} folds of about "
        f"{folds['pool'].mean():,.0f}{', several times over' if folds['repeat'].any() else ''}. "
        "Every score is tested on the same folds, and each model is fitted without the fold that "
        "it is tested on."
    )
    features = tables["features"].rename(columns=str.capitalize).rename_axis("Feature")
    caption = "The features used, how many people lack each, and its weight in “similar”."
    weights = features["Weight"].map("{:g}".format)
    return [Prose(*said, form="list"), Table(features.assign(Weight=weights), caption)]


def _build_provenance_section(found: Findings, call: str) -> Prose:
    question = found.question
    columns = [f"{role} {name!r}" for role, name in question.cohort.columns.items()]
    columns += [f"group {name!r}" for name in question.cohort.groups]
    references = [a.who[a.reference] for a in question.attributes.values()]
    return Prose(
        f"In Python: {call}",
        f"Columns: {listing(columns) or 'as given in the cohort'}.",
        f"Cut-off: it flags {text.describe_threshold(found)}.",
        f"Horizon: {question.horizon:,.10g}.",
        f"Reference groups: {'; '.join(references) or 'none'}.",
        f"Made by fairrepro {__version__} on {date.today().isoformat()}.",
        form="list",
    )
