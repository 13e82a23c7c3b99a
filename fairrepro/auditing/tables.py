"""An audit's tables, unrounded, as they are saved."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.stats import rankdata

from fairrepro import metrics
from fairrepro.auditing.checks import RATIO, Finding, get_absolute_z, tabulate_findings
from fairrepro.auditing.findings import Findings
from fairrepro.auditing.question import Question, flag_top_scores
from fairrepro.auditing.residuals import compute_normal_scores
from fairrepro.metrics.group import MIN_COUNT
from fairrepro.metrics.group_censored import classify_outcomes, estimate_confusion
from fairrepro.models import newton
from fairrepro.tables import HEADINGS
from fairrepro.utils.array_types import Bools, Floats
from fairrepro.validation.compare import fold_interval, paired_difference
from fairrepro.validation.scoring import SCORES

NAMES = (
    *("findings", "calibration", "features", "models", "folds"),
    *("groups", "gaps", "least_fair", "scores"),
)
"""Every table that an audit may have."""
# How many of the people furthest from their neighbours are listed, and how many neighbours.
SHOWN = 10
NEIGHBOURS = 3
ERRORS = ("fpr", "fnr")
Tables = dict[str, pd.DataFrame]


def build_tables(found: Findings) -> Tables:
    """Return the tables by name, without those that the audit has nothing for."""
    folds = pd.DataFrame([row for test in found.tests for row in test.rows])
    people = _tabulate_people(found)
    frames = [
        tabulate_findings(found.checks[found.subject]),
        _tabulate_calibration(found.question),
        _tabulate_features(found),
        _tabulate_models(found, folds),
        folds.set_index(["model", "repeat", "fold"]).loc[
            list(found.checks), [*SCORES, "shuffled_gap"]
        ],
        *_tabulate_groups(found, people),
        _tabulate_least_fair(found, people),
        _concatenate_columns(_tabulate_input_columns(found), people),
    ]
    return {name: frame for name, frame in zip(NAMES, frames, strict=True) if len(frame)}


def find_most_significant_gaps(found: Findings) -> dict[str, Finding]:
    """Return, for each group column, the comparison of errors with the most evidence."""
    errors = [f for f in found.checks[found.subject] if f.measure in ERRORS and not f.note]
    columns = list(map(str, found.question.cohort.groups))
    return {f.attribute: f for f in sorted(errors, key=get_absolute_z) if f.attribute in columns}


def _tabulate_calibration(question: Question) -> pd.DataFrame:
    if question.risk is None:
        return pd.DataFrame()
    y = question.cohort.y
    everyone = np.zeros(len(question.cohort), int)
    options: dict[str, Any] = {"sensitive_features": everyone, "competing": question.competing}
    bins = int(np.clip(len(y) // MIN_COUNT, 2, 10))
    table = metrics.group_calibration(y, question.risk, question.horizon, **options, bins=bins)
    return table.droplevel("group")


def _tabulate_features(found: Findings) -> pd.DataFrame:
    rows = {}
    for name, column in found.question.cohort.X.items():
        if numeric := types.is_numeric_dtype(column):
            values = f"{column.min():.6g} to {column.max():.6g}"
        else:
            labels = [str(label) for label in column.value_counts().loc[lambda n: n > 0].index]
            values = ", ".join(labels[:5])
            if len(labels) > 5:
                values += f" and {len(labels) - 5} more"
        rows[name] = {
            "kind": "number" if numeric else "category",
            "values": values,
            "missing": int(column.isna().sum()),
            "weight": float((found.similarity.weights or {}).get(name, 1)),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("feature")


def _tabulate_models(found: Findings, folds: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    gaps = find_most_significant_gaps(found)
    for model, checks in found.checks.items():
        own = folds[folds["model"] == model]
        count = folds["fold"].nunique()
        spans: dict[str, Any] = {m: np.clip(fold_interval(own[m], count), 0, 1) for m in HEADINGS}
        for metric in ("fndcg", "neighbour_gap", "c_index"):
            spans[f"{metric}_change"] = paired_difference(folds, model, found.subject, metric)
        row = {
            name + end: value
            for name, span in spans.items()
            for end, value in zip(("", "_low", "_high"), span, strict=True)
        }
        estimates = {(f.check, f.who, f.measure): f.estimate for f in checks}
        row["shuffled_gap"] = own["shuffled_gap"].mean()
        row["calibration"] = estimates["calibration", "everyone", RATIO]
        row["slope"] = estimates.get(("calibration", "everyone", "slope"), np.nan)
        for column, gap in gaps.items():
            row[f"calibration: {column}"] = estimates["group", gap.who, RATIO]
            for rate in ERRORS:
                row[f"{rate}_gap: {column}"] = estimates["errors", gap.who, rate]
        rows[model] = row | {"flags_changed": _compute_flag_change_rate(found, model)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _compute_flag_change_rate(found: Findings, model: str) -> float:
    """Return the share of a model's flags that go to others when it is fitted on other folds."""
    tests = found.first_split
    if model not in tests[0].risk:
        return np.nan
    fits = {test.fold.train.tobytes(): test.log_hazard[model] for test in tests}
    flags = [flag_top_scores(score, found.question.share_flagged) for score in fits.values()]
    return float(
        np.mean([(a != b).sum() / max(a.sum() + b.sum(), 1) for a, b in combinations(flags, 2)])
    )


def _tabulate_people(found: Findings) -> pd.DataFrame:
    measures = {
        "percentile": (rankdata(found.single) - 0.5) / len(found.single),
        "neighbour_gap": found.neighbour_gap,
        "flagged": found.question.flagged,
    }
    held_out = [
        pd.DataFrame({"fold": test.fold.fold, "fndcg": test.fndcg}, test.fold.test).assign(
            **{name: score[test.fold.test] for name, score in test.log_hazard.items()}
        )
        for test in found.first_split
    ]
    people = pd.DataFrame(measures).join(pd.concat(held_out))
    return people.set_axis(pd.Index(found.question.cohort.rows, name="row"))


def _tabulate_input_columns(found: Findings) -> pd.DataFrame:
    """Return the user's own identifier and score, where there are any."""
    cohort = found.question.cohort
    given = {"identifier": cohort.identifiers, "score": cohort.score}
    columns = {name: values for name, values in given.items() if values is not None}
    return pd.DataFrame(columns, pd.Index(cohort.rows, name="row"))


def _concatenate_columns(*frames: pd.DataFrame) -> pd.DataFrame:
    """Join tables of the same rows. A feature may be called "score" too."""
    table = pd.concat([frame.reset_index(drop=True) for frame in frames], axis=1)
    names = list(frames[0].index.names)
    for name in table.columns:
        names.append(f"{name} (your column)" if name in names else name)
    return table.set_axis(names[frames[0].index.nlevels :], axis=1).set_axis(frames[0].index)


def _tabulate_least_fair(found: Findings, people: pd.DataFrame) -> pd.DataFrame:
    """Return each listed person, then their neighbours, with what the cohort says of them."""
    cohort = found.question.cohort
    pool = found.pool
    worst = np.argsort(-found.neighbour_gap, kind="stable")[:SHOWN]
    person, at = np.array([(i, j) for i in worst for j in (i, *pool.neighbours(i, NEIGHBOURS))]).T
    index = pd.MultiIndex.from_arrays(
        [cohort.rows[person], cohort.rows[at]], names=["person", "row"]
    )
    table = people[["percentile", "neighbour_gap"]].iloc[at].set_axis(index)
    weights = [pool.compute_neighbour_weights(i) for i in at]
    table["neighbours_percentile"] = [weight @ people["percentile"] for weight in weights]
    if cohort.score is not None:
        table["neighbours_score"] = [weight @ cohort.score for weight in weights]
    higher = table["percentile"] > table["neighbours_percentile"]
    table["rated"] = np.where(higher, "too high", "too low")
    blank = cohort.X.iloc[at].isna().to_numpy()
    table["imputed"] = [", ".join(map(str, cohort.X.columns[row])) for row in blank]
    return _concatenate_columns(
        table,
        *(part.iloc[at] for part in (_tabulate_input_columns(found), cohort.groups, cohort.X)),
    )


def _tabulate_groups(found: Findings, people: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    question = found.question
    if not question.attributes:
        return pd.DataFrame(), pd.DataFrame()
    y = question.cohort.y
    horizon = question.horizon
    competing = question.competing
    risk = np.zeros(len(y)) if question.risk is None else question.risk
    outcomes = classify_outcomes(y, horizon, competing)
    rank = compute_normal_scores(question.log_hazard)
    checked = {f.who for f in found.checks[found.subject] if f.check == "group" and not f.note}
    groups = {}
    gaps = {}
    for name, attribute in question.attributes.items():
        labels = attribute.labels
        cells = estimate_confusion(outcomes, question.flagged, labels)
        table = cells.tabulate_rates(1000, question.seed)
        table.insert(1, "censored", np.bincount(labels.codes, outcomes.is_censored).astype(int))
        ranked = metrics.group_concordance(y, question.log_hazard, sensitive_features=labels)
        risks = metrics.group_calibration(
            y, risk, horizon, sensitive_features=labels, competing=competing
        )
        alike = people[["fndcg", "neighbour_gap"]].groupby(np.asarray(labels)).mean()
        table = table.join([ranked.drop(columns="count"), alike, risks.drop(columns="count")])
        for end in ("", "_low", "_high"):  # the plain estimate, which no threshold changes
            table[f"base_rate{end}"] = table[f"observed{end}"]
        right = estimate_confusion(
            outcomes, _flag_by_corrected_score(question, rank, labels), labels
        )
        known = [who in checked for who in attribute.who]
        for measure, (rate, _, _) in right.compute_error_rates().items():
            table[f"{measure}_if_right"] = np.where(known, rate, np.nan)
        groups[name] = table.drop(columns=["predicted", "brier"] if question.risk is None else [])
        gaps[name] = cells.tabulate_gaps(MIN_COUNT, 1000, question.seed)
    return (
        pd.concat(groups, names=["attribute", "group"]),
        pd.concat(gaps, names=["attribute", "definition"]),
    )


def _flag_by_corrected_score(question: Question, rank: Floats, labels: pd.Categorical) -> Bools:
    """Flag as many people by the score, once it is corrected to mean the same in every group.

    The correction is a Cox model up to the horizon, in which a competing event leaves someone at
    risk, as in Fine and Gray's.
    """
    if not question.flagged.any():
        return question.flagged
    y = question.cohort.y
    horizon = question.horizon
    large = np.flatnonzero(np.bincount(labels.codes) >= MIN_COUNT)
    rows = np.column_stack([rank, rank**2, rank**3, labels.codes[:, None] == large])
    time = np.where(question.competing, horizon, np.minimum(y["time"], horizon))
    fit = newton.fit_cox(
        rows - rows.mean(axis=0), y["event"] & (y["time"] <= horizon), time, "efron"
    )
    # Spread each tie over its step, or a slight correction would move a whole decile of a group.
    step = np.ptp(rows[:, :3] @ fit.weights[:3]) / (len(np.unique(rank)) - 1)
    within = step * np.random.default_rng(question.seed).random(len(rank))
    return flag_top_scores(rows @ fit.weights + within, question.flagged.mean())
