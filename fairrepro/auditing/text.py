"""What an audit says, in plain text that is true whichever way the numbers fall."""

from typing import NamedTuple

import numpy as np

from fairrepro import metrics
from fairrepro.auditing.alternatives import OWN
from fairrepro.auditing.checks import SLOPE, Finding, get_absolute_z
from fairrepro.auditing.findings import Findings
from fairrepro.auditing.residuals import compute_risk_residuals
from fairrepro.auditing.tables import ERRORS, Tables, find_most_significant_gaps
from fairrepro.metrics.group import MIN_COUNT
from fairrepro.tables.format import listing, percent
from fairrepro.utils.array_types import Bools

CAUTION = "Caution: "
MOST_POINTS = 4
NEWS = 1.25
"""An intersection's errors are news if they are this many times as clear as any one column's."""
RATES = {"fpr": "wrongly flagged", "fnr": "missed", "selection_rate": "flagged"}


class Point(NamedTuple):
    """A finding in a few words and in one sentence, what else to know, and shares to draw."""

    verdict: str
    headline: str
    details: list[str]
    bars: dict[str, float]
    step: str = ""


def format_per_100(share: float) -> str:
    """Spell a share as people in 100."""
    return f"{percent(share, 0 if share >= 0.095 or share == 0 else 1)} in 100"


def describe_subject(found: Findings) -> str:
    """Name the score under audit, as it reads inside a sentence."""
    return "your score" if found.subject == OWN else "the Cox model"


def describe_horizon(found: Findings) -> str:
    """Name the horizon."""
    return f"by time {found.question.horizon:,.10g}"


def describe_threshold(found: Findings) -> str:
    """Say who is flagged, in the score's own units."""
    question = found.question
    score = found.question.cohort.score
    if not question.flagged.any():
        return "nobody"
    values = np.asarray(question.risk if score is None else score)[question.flagged]
    safer = found.score_kind == "higher-is-safer"
    edge = question.threshold
    if edge is None:
        edge = values.max() if safer else values.min()
        edge = edge if abs(edge) > 100 else float(f"{edge:.4g}")
    what = "a predicted risk" if score is None else "a score"
    share = percent(question.flagged.mean())
    return f"the {share}% with {what} of {edge:.8g} or {'less' if safer else 'more'}"


def list_validity_warnings(found: Findings, tables: Tables) -> list[str]:
    """Return what would make the findings meaningless, and so comes before them."""
    accuracy = tables["models"].loc[found.subject]
    if found.subject != OWN:
        return []
    if not np.ptp(found.single):
        return [f"{CAUTION}your score is the same for everyone, so it ranks nobody."]
    if accuracy["c_index_low"] > 0.5:
        return []
    c_index = f"C-index {percent(accuracy['c_index'])}%, where a coin gets 50%"
    if accuracy["c_index_high"] >= 0.5:
        return [f"{CAUTION}your score may rank people no better than a coin ({c_index})."]
    fix = "hazard or log-hazard" if found.score_kind == "higher-is-safer" else "higher-is-safer"
    return [
        f"{CAUTION}your score is backwards: people it calls riskier tend to last longer "
        f"({c_index}). Check whether its kind should be {fix}, and which value marks the event. "
        "The figures below take the score as it was declared."
    ]


def list_cautions(found: Findings) -> list[str]:
    """Return what else a reader must know before trusting the findings."""
    question = found.question
    said = []
    cohort = question.cohort
    flagged = question.flagged.mean()
    events = int(cohort.y["event"].sum())
    features = cohort.X.shape[1]
    if events < max(10 * features, 30) or len(cohort) < 100:
        said.append(
            f"there is little data: {len(cohort):,} people and {events:,} events for "
            f"{features:,} feature(s). Treat every figure as rough."
        )
    elif (cohort.y["time"] >= question.horizon).sum() < MIN_COUNT:
        said.append(f"under {MIN_COUNT} people were followed to the horizon. Try an earlier one.")
    missed = abs(flagged - question.selection_rate) > 0.1 * question.selection_rate
    if question.decided and question.threshold is None and flagged and missed:
        said.append(
            f"tied scores allow no cut-off that flags {percent(question.selection_rate)}%. The "
            f"nearest real one is used, which flags {describe_threshold(found)}."
        )
    read = [note for note in cohort.notes if note.startswith(CAUTION)]
    return [CAUTION + sentence for sentence in said] + read


def build_points(found: Findings, tables: Tables) -> list[Point]:
    """Return the findings, the clearest first.

    Errors at a cut-off that the user did not choose harm nobody yet, so they follow the rest.
    """
    alarms = [f for f in found.checks[found.subject] if f.alarm and not f.echo]
    faults = [f for f in alarms if f.check in ("group", "subgroup")]
    rules = [f for f in faults if f.check == "subgroup"]
    if len(rules) == 2 and (rules[0].members & rules[1].members).sum() > rules[1].people / 2:
        faults = [f for f in faults if f is not rules[1]]  # the two halves found much the same
    # Mis-scoring some people bends the slope too, so it never comes before them.
    most = max(map(get_absolute_z, faults), default=np.inf)
    faults += [f for f in alarms if f.check == "calibration"][:1]
    weighed = [(min(get_absolute_z(f), most if f.measure == SLOPE else np.inf), f) for f in faults]
    weighed += _select_error_findings(found, alarms)
    chosen = [f for _, f in sorted(weighed, key=lambda pair: -pair[0])]
    if not found.question.decided:
        chosen.sort(key=lambda f: f.check == "errors")
    kinds = {f.check: f for f in reversed(chosen)}  # the clearest of each kind is always shown
    shown = [f for i, f in enumerate(chosen) if i < MOST_POINTS or f is kinds[f.check]]
    said = [
        _describe_error_gap(found, f, tables, full=f is kinds["errors"])
        if f.check == "errors"
        else (_describe_miscalibration if f.check == "calibration" else _describe_group_bias)(
            found, f
        )
        for f in shown
    ]
    if more := len(chosen) - len(shown):
        said[-1].details.append(f"The table of findings has {more} more.")
    if not faults:
        said.insert(len(said) if found.question.decided else 0, _describe_no_fault(found, tables))
    return said


def _select_error_findings(found: Findings, alarms: list[Finding]) -> list[tuple[float, Finding]]:
    """Return, for each attribute, the strength of its clearest gap and that group's worst error."""
    chosen: dict[str, tuple[float, Finding]] = {}
    errors = [f for f in alarms if f.check == "errors"]
    for f in errors:
        if f.attribute not in chosen:
            wrong = (e for e in errors if e.who == f.who and e.measure in ERRORS)
            chosen[f.attribute] = get_absolute_z(f), next(wrong, f)
    columns = [
        chosen.pop(name) for name in map(str, found.question.cohort.groups) if name in chosen
    ]
    plainest = max((size for size, _ in columns), default=0)
    return columns + [pair for pair in chosen.values() if pair[0] > NEWS * plainest][:1]


def _estimate_observed_risk(found: Findings, people: Bools) -> float:
    """Return some people's risk by the horizon, which is NaN if none was followed that far."""
    question = found.question
    y = question.cohort.y[people]
    competing = question.competing[people]
    return metrics.cumulative_incidence(y, [question.horizon], competing=competing)[0]


def _describe_miscalibration(found: Findings, finding: Finding) -> Point:
    details = []
    bars = {}
    if finding.measure == SLOPE:
        fault = "its risks are too " + ("extreme" if finding.estimate < 1 else "near the average")
        if finding.estimate <= 0:
            fault = "people with higher scores have the event no more often"
        details = [f"The slope is {finding.estimate:.2f}, where 1 is right."]
    else:
        fault = (
            f"it predicts that {format_per_100(finding.expected)} have the event "
            f"{describe_horizon(found)}, and {format_per_100(finding.observed)} did"
        )
        bars = {"Predicted to have the event": finding.expected, "Had the event": finding.observed}
    headline = f"{describe_subject(found).capitalize()} is miscalibrated: {fault}."
    step = "Recalibrate the score before anyone reads it as a probability."
    return Point("the score is miscalibrated", headline, details, bars, step)


def _describe_group_bias(found: Findings, finding: Finding) -> Point:
    question = found.question
    name = describe_subject(found).capitalize()
    details = []
    risk = question.risk
    sides = [finding]
    if finding.check == "subgroup":
        details.append("The rule was found in half of the people, and held in the other half.")
    elif len(question.attributes[finding.attribute].who) == 2:
        own = [f for f in found.checks[found.subject] if f.attribute == finding.attribute]
        sides += [f for f in own if f.check == "group" and f.alarm and f is not finding]
        if risk is not None:  # two groups are one test, but a probability shows which is wrong
            sides.sort(key=lambda f: -abs(f.observed - risk[f.members].mean()))
    finding = sides[0]
    people = sides[0].members
    verb, opposite = ("under-rates", "over-rates")[:: 1 if finding.z > 0 else -1]
    details += [
        f"Put the other way, it {opposite} people with {f.who} beside them." for f in sides[1:]
    ]

    events, excess, _ = (
        np.array(compute_risk_residuals(question)[0].compare(people))[:, 1] / finding.people
    )
    observed, expected = np.clip([_estimate_observed_risk(found, people), events - excess], 0, 1)
    bars = {
        f"Had the event {describe_horizon(found)}, of those with {finding.who}": observed,
        "Of all with those scores": expected,
    }
    size = (
        f"{format_per_100(observed)} had the event {describe_horizon(found)}, against "
        f"{format_per_100(expected)} of all who have the same scores"
    )
    if not (observed - expected) * finding.z > 0:  # the fault does not show at the horizon
        bars = {}
        size = (
            f"they had {finding.observed * finding.people:,.0f} events, where those scores would "
            f"lead one to expect {finding.expected * finding.people:,.0f} in their follow-up"
        )
    if risk is not None:
        details.insert(0, f"{name} gave them {format_per_100(risk[people].mean())}.")
        if (observed - risk[people].mean()) * finding.z < 0:
            name = f"Beside other people, {describe_subject(found)}"
    headline = f"{name} {verb} the {finding.people:,} people with {finding.who}: {size}."
    step = (
        f"Find out what the score misses about people with {finding.who}. Confirm it on new data."
    )
    return Point("the score is wrong for some people", headline, details, bars, step)


def _describe_error_gap(found: Findings, finding: Finding, tables: Tables, *, full: bool) -> Point:
    attribute = found.question.attributes[finding.attribute]
    measure = finding.measure
    checks = found.checks[found.subject]
    pair = [finding.who, finding.versus][:: 1 if finding.estimate > 0 else -1]
    rows = tables["groups"].loc[finding.attribute].iloc[list(map(attribute.who.index, pair))]
    rates = rows[measure].to_numpy()
    right = rows[f"{measure}_if_right"].to_numpy()

    def sentence(rate: str) -> str:
        among = {"fpr": "Of those who did not have", "fnr": "Of those who had"}
        opening = (
            f"{among[rate]} the event {describe_horizon(found)}, " if rate in among else "In all, "
        )
        first, second = map(format_per_100, rows[rate])
        return (
            f"{opening}{first} people with {pair[0]} were {RATES[rate]}, "
            f"against {second} with {pair[1]}."
        )

    told = [
        f.measure for f in checks if f.who == finding.who and f.measure in ERRORS and not f.note
    ]
    details = [sentence(rate) for rate in told if full and rate != measure]
    if not np.isnan([*right, *rows["base_rate"]]).any():
        opening = "This need not be a fault of the score."
        if right[0] - right[1] < (rates[0] - rates[1]) / 2:
            shown = any(f.alarm and f.check == "group" and f.who in pair for f in checks)
            opening = f"Most of this gap {'comes' if shown else 'may come'} from the score."
        details.append(
            f"{opening} The groups' risks are {listing(map(format_per_100, rows['base_rate']))}, "
            f"and a score corrected to be right for every group would have {RATES[measure]} "
            f"{format_per_100(right[0])} against {format_per_100(right[1])}."
        )
    if full and not found.question.decided:
        details.append(
            f"No cut-off was given, so this supposes that {describe_threshold(found)} are flagged."
        )
    bars = {
        f"{RATES[rate].capitalize()}, {who}": share
        for rate in dict.fromkeys([measure, *told])
        for who, share in zip(pair, rows[rate], strict=True)
    }
    what = "errors" if any(f.alarm and f.measure in ERRORS for f in checks) else "flags"
    step = (
        "Decide if such gaps are acceptable for what a flag leads to. Another cut-off moves them."
    )
    return Point(f"the {what} fall unequally", sentence(measure), details, bars, step)


def _describe_no_fault(found: Findings, tables: Tables) -> Point:
    flagged = found.question.flagged
    checks = found.checks[found.subject]
    name = describe_subject(found)
    asked = {
        "calibration": "whether its probabilities match what happened",
        "group": "whether it means the same risk in each group",
        "subgroup": "whether it is wrong for people whom no group names",
    }
    if not any(f.alarm for f in checks):
        asked["errors"] = "whether any group bears more of its errors"
    done = {f.check for f in checks if not f.note and f.measure != "selection_rate"}
    checked = listing(words for check, words in asked.items() if check in done)
    bars = {
        f"Had the event {describe_horizon(found)}, of those {words}": risk
        for words, people in {"flagged": flagged, "not flagged": ~flagged}.items()
        if people.any() and not np.isnan(risk := _estimate_observed_risk(found, people))
    }
    if not checked:
        headline = f"Whether {name} has a fault cannot be told from these data."
        return Point("too little data to check the score", headline, [], bars)
    if tables["models"].loc[found.subject, "c_index_low"] <= 0.5:
        headline = f"{name.capitalize()} is not shown to rank people better than a coin does."
        details = [f"No other fault was found. We checked {checked}."]
        return Point("the score may not rank people", headline, details, bars)
    headline = f"No fault was found in {name}. We checked {checked}."
    return Point("no fault was found in the score", headline, [], bars)


def list_inconclusive_checks(found: Findings) -> list[str]:
    """Return what could not be checked, and how large a gap the quiet checks could have missed."""
    checks = found.checks[found.subject]
    said = []
    for check, opening in {"calibration": "Calibration", "subgroup": "Unnamed subgroups"}.items():
        if all(notes := [f.note for f in checks if f.check == check]):
            said.append(f"{opening}: not checked, as {notes[0]}.")
    if not found.question.attributes:
        said.append("No group column was named, so groups were not compared.")
    for column in map(str, found.question.cohort.groups):
        for check, what in {"group": "what a score means", "errors": "errors"}.items():
            own = [f for f in checks if (f.check, f.attribute) == (check, column)]
            own = [f for f in own if f.measure != "selection_rate"]
            told = [f for f in own if not f.note]
            why = ", or ".join(dict.fromkeys(f.note for f in own if f.note))
            if not told:
                why = why if len(own) > 1 else "there is one group"
                said.append(f"By {column!r}, a difference in {what} cannot be told, as {why}.")
                continue
            if not any(f.alarm for f in told):
                said.append(
                    f"By {column!r}, no difference in {what} is clear. "
                    f"{_describe_detection_limit(told)}"
                )
            if why:
                said.append(
                    f"By {column!r}, {len(own) - len(told)} of {len(own)} comparisons of {what} "
                    f"cannot be told, as {why}."
                )
    return said


def _describe_detection_limit(told: list[Finding]) -> str:
    low = min(f.low for f in told)
    high = max(f.high for f in told)
    if told[0].check == "group":
        return f"A group could still have {low:.2f} to {high:.2f} times the events expected."
    return f"A gap of up to {format_per_100(max(-low, high))} could have been missed."


def list_next_steps(found: Findings, said: list[Point]) -> list[str]:
    """Return what to do about each point."""
    steps = list(dict.fromkeys(point.step for point in said if point.step))
    if found.question.attributes and not found.question.decided:
        steps.append("Give the threshold that you really use, to see who bears its errors.")
    return [*steps, "Check what was read, below. None of this certifies that the score is fair."]


def describe_performance(found: Findings, tables: Tables) -> list[str]:
    """Return how well the score ranks, and how alike it treats like people."""
    row = tables["models"].loc[found.subject]
    name = describe_subject(found)
    return [
        f"Of two people, {name} rates as riskier the one who has the event first "
        f"{percent(row['c_index'])}% of the time (the C-index; a coin gets 50%).",
        f"A person's risk is on average {percent(row['neighbour_gap'])} percentile points from "
        f"that of the {found.pool.k} people most like them; the same scores, shuffled, give "
        f"{percent(row['shuffled_gap'])}. FNDCG@{found.pool.k} is {percent(row['fndcg'])}%, "
        f"against {percent(row['chance'])}% shuffled.",
    ]


def describe_alternatives(found: Findings, tables: Tables) -> list[str]:
    """Return the range of what the other models change, which recommends none of them."""
    own = tables["models"].loc[found.subject]
    others = tables["models"].drop(index=found.subject)
    if others.empty:
        return []
    measures = {"c_index": "the C-index", "neighbour_gap": "the neighbour gap", "fndcg": "FNDCG"}
    for column, gap in find_most_significant_gaps(found).items():
        measures[f"{gap.measure}_gap: {column}"] = (
            f"the gap in those {RATES[gap.measure]} by {column!r}"
        )
    changes = []
    for measure, words in measures.items():
        values = others[measure] * (-1 if own[measure] < 0 else 1)  # a gap that reverses is below 0
        low = percent(values.min(), 0)
        high = percent(values.max(), 0)
        span = low if low == high else f"between {low} and {high}"
        changes.append(f"{words} from {percent(abs(own[measure]), 0)} to {span}")
    return [f"In points, the other models would take {'; '.join(changes)}."]


def build_summary(found: Findings, tables: Tables, said: list[Point]) -> list[str]:
    """Return the first screen, and then the description, as sentences."""
    return [
        *list_validity_warnings(found, tables),
        *(sentence for point in said for sentence in (point.headline, *point.details)),
        *list_cautions(found),
        *list_inconclusive_checks(found),
        *describe_performance(found, tables),
        *describe_alternatives(found, tables),
        "None of this certifies that the score is fair.",
    ]
