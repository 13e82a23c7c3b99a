"""Find the columns that were recorded after follow-up began.

Three rules find them: a column tells who had the event, it runs on the follow-up's clock, or it
is named as an outcome. A fourth finds the columns that belong to one of those. An honest
predictor shifts people's risk, but leaves exceptions; these rules look for patterns with almost
none, where chance would give many.
"""

import re

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import stats

from fairrepro.auditing.reading.screening import (
    compute_rank_correlation,
    convert_to_words,
    has_low_cardinality,
    is_binning,
)
from fairrepro.utils.array_types import Bools, Floats, Outcomes

LATER = "recorded after follow-up began"
LEAST_BY_CHANCE = 12
"""Seeing none of 12 expected exceptions is a fluke of about 1 in 160,000."""
TOLERANCE = 0.02
"""The share of the expected exceptions that slips of the pen may explain."""
AGREEMENT = 0.7
"""The correlation of two even flags that agree for 85 people in 100."""
ROUNDING = 0.03
"""How far two records of one time may differ; months of 30 and 30.44 days are within it."""
PER_UNIT = (7, 12, 30.44, 365.25)

TIME = r"time|days?|weeks?|months?|years?|date"
ENDPOINT = re.compile(
    r"(death|dead|recid|\b(died|deceased|alive|survived|relapsed?|recur(red|rence)?|censor(ed)?"
    r"|progress(ed|ion)|rearrest(ed)?|reoffended|readmi(tted|ssion)|event|outcome|os|[prde]fs))\b"
)
EARLIER = re.compile(
    r"\b(prior|prev|past|pre\b|hist|hx|baseline|entry|since|fam|father|mother|parent|spouse|risk"
    r"|score|pred|prob(?!at)|before|earlier|partner|sibling|last (year|month|\d)"
    r"|at (diag|dx|enrol))"
)
AT_THE_END = re.compile(r"\b(at (exit|death|termination)|follow ?up)\b")
SO_FAR = re.compile(r"\b(age|tenure|service|experience|educ\w*|school\w*)\b")
"""Durations that people bring with them. The longer they are, the longer people often stay."""
ENTRY = re.compile(r"entry|\benter|start|begin|enrol|\b(age|t0)\b")


def find_leaking_columns(X: pd.DataFrame, y: Outcomes, dates: pd.DataFrame) -> dict[str, str]:
    """Return each column of ``X`` that was recorded after follow-up began, with the reason.

    Rows must be in random order. ``dates`` holds the days from the start to any other dates.
    """
    hazard = _estimate_cumulative_hazard(y)
    found = _find_leaking_pairs(X, y["time"])
    for name, column in X.dropna(axis=1, how="all").items():
        reason = (
            _detect_event_leak(column, y, hazard)
            or _detect_time_leak(column, y)
            or _detect_outcome_name(column)
        )
        if reason:
            found.setdefault(name, reason)
    rest = [name for name in X if name not in found]
    flags = {name: flag for name in rest if (flag := _convert_to_flag(X[name])) is not None}
    stems = {name: _extract_stem(name) for name in flags}
    gappy = {name: X[name].notna().to_numpy() for name in rest if X[name].hasnans}
    sources = [X[name] for name in found]
    sources += [days for _, days in dates.items() if days.median() > 0]
    for source in sources:  # grows, as what belongs to a later column is later too
        stem = _extract_stem(source.name)
        owned = [name for name in flags if stems[name] == stem]
        for happened in _derive_event_indicators(source, y["time"]):
            owned += [name for name in flags if _are_flags_correlated(flags[name], happened)]
            owned += [name for name in gappy if _is_near_subset(gappy[name], happened)]
        for name in [name for name in dict.fromkeys(owned) if name not in found]:
            found[name] = f"it belongs with {source.name!r}, which was recorded later"
            sources.append(X[name])
    return found


def is_entry(column: pd.Series, time: Floats) -> bool:
    """Say whether a column is where people joined the time scale, as age at entry is."""
    filled = column.notna().to_numpy()
    if not types.is_numeric_dtype(column) or filled.mean() < 0.9 or column.nunique() < 10:
        return False
    values = column.to_numpy(float)[filled]
    time = time[filled]
    if ENTRY.search(convert_to_words(column.name)):
        scaled = [values * unit for unit in (1, *PER_UNIT)]
        if SO_FAR.search(
            convert_to_words(column.name)
        ):  # an age at entry is a fair part of the age at exit
            scaled = [entry for entry in scaled if np.median(entry) > np.median(time) / 4]
        # In whole years, many leave at the age at which they came.
        return any(
            (entry < time).mean() > 0.25 and _is_weakly_bounded_by_time(entry, time, time)
            for entry in scaled
        )
    # Another endpoint's time also comes first, but mostly matches a time that starts near zero.
    if np.quantile(time, 0.05) < np.median(time) / 4 and _match_follow_up_time(values, time).any():
        return False
    close = np.median(values) > np.median(time) / 2 and (values < time).mean() > 0.95
    return bool(close and _is_bounded_by_time(values, time))


def is_event_time(column: pd.Series, y: Outcomes) -> bool:
    """Say whether a column looks like the events' times, where the time is only a last visit."""
    if not types.is_numeric_dtype(column) or not _are_flags_correlated(
        column.notna().to_numpy(), y["event"]
    ):
        return False
    values = column.dropna().to_numpy(float)
    time = y["time"][column.notna()]
    return bool((values > time).any() and _is_bounded_by_time(time, values))


def is_in_larger_unit(start: Floats, end: Floats) -> bool:
    """Say whether starts fit their ends only once multiplied, as years do with months or days."""
    return any(
        np.median(start) * unit > np.median(end) / 2 and _is_bounded_by_time(start * unit, end)
        for unit in PER_UNIT
    )


def _detect_event_leak(column: pd.Series, y: Outcomes, hazard: Floats) -> str | None:
    event = y["event"]
    time = y["time"]
    filled = column.notna().to_numpy()
    if _are_flags_correlated(filled, event) or any(
        _is_near_subset(who, event) or _has_few_exceptions(event[who].sum(), hazard[who].sum())
        for who in (filled, ~filled)
    ):
        return "whether it is filled in tells who had the event"
    if _is_separable(time, filled):
        return "whether it is filled in tells how long follow-up lasted"

    column = column[filled]
    event = event[filled]
    time = time[filled]
    hazard = hazard[filled]
    numeric = types.is_numeric_dtype(column)
    flag = _convert_to_flag(column)
    if flag is not None:
        if _are_flags_correlated(flag, event):
            return "it all but repeats the event"
        if any(_has_few_exceptions(event[who].sum(), hazard[who].sum()) for who in (flag, ~flag)):
            return "nobody with one of its values had the event"
        if _is_separable(time, flag):
            return "it tells how long follow-up lasted"
    codes, values = pd.factorize(column)
    amount = numeric and len(values) > 10  # a good risk score can reach an AUC of 0.97
    if numeric and _is_separable(column.to_numpy(float), event, least=0.99 if amount else 0.97):
        return "it tells who had the event"
    # Where most rows say "none" or 0, the rest are as good as filled in.
    holders = {"": codes != np.bincount(codes).argmax()}
    if has_low_cardinality(column) and not amount:
        if _is_separable(_compute_level_means(codes, event), event, levels=len(values)):
            return "it tells who had the event"
        if len(values) <= 3 or not numeric:
            holders |= {convert_to_words(value): codes == code for code, value in enumerate(values)}
    for label, who in holders.items():
        if _is_near_subset(who, event):
            # A grave diagnosis may spare nobody either, but then its events come much sooner.
            waits = time[who] - time.min()
            others = time[event & ~who] - time.min()
            sooner = len(others) and waits.mean() < others.mean() / 2
            if not sooner or ENDPOINT.search(label):
                return "everybody with certain of its values had the event"
    return None


def _detect_time_leak(column: pd.Series, y: Outcomes) -> str | None:
    filled = column.notna().to_numpy()
    column = column[filled]
    event = y["event"][filled]
    time = y["time"][filled]
    if not types.is_numeric_dtype(column):
        banded = any(
            who.sum() >= 25
            and column[who].nunique() > 2
            and is_binning(column[who], pd.Series(time[who]))
            for who in (np.ones_like(event), event)
        )
        return "it is bands of the follow-up time" if banded else None
    values = column.to_numpy(float)
    among_events = compute_rank_correlation(values[event], time[event])
    # The year of entry tracks the time too, but only of those who are followed to the study's end.
    only_censoring = 0 < among_events < 0.8
    if max(compute_rank_correlation(values, time), among_events) >= 0.95 and not only_censoring:
        return "it tracks the follow-up time"
    if column.nunique() < 10:
        return None
    if _match_follow_up_time(values, time).any():
        return "for many people it is the follow-up time, or a fixed multiple of it"
    within = _is_bounded_by_time(values, time)
    name = convert_to_words(column.name)
    if re.search(TIME, name) and not SO_FAR.search(name):
        units = [*PER_UNIT, *(1 / unit for unit in PER_UNIT)]
        within = _is_weakly_bounded_by_time(values, time, y["time"]) or any(
            _is_bounded_by_time(values * unit, time) for unit in units
        )
    return "it is a time that falls within follow-up" if within else None


def _detect_outcome_name(column: pd.Series) -> str | None:
    name = convert_to_words(column.name)
    if EARLIER.search(name):
        return None
    if AT_THE_END.search(name) and column.nunique() > 3:  # fewer may be a trial's arms
        return "it is named for the follow-up or its end"
    if not ENDPOINT.search(name):
        return None
    # A flag or a time is an endpoint; an amount such as "death_benefit" need not be.
    return "it is named as an outcome" if column.nunique() <= 3 or re.search(TIME, name) else None


def _find_leaking_pairs(X: pd.DataFrame, time: Floats) -> dict[str, str]:
    """Find columns that give the time with another's help: age at exit, or a running total."""
    numbers = X.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() >= 10]
    logs = np.log(numbers.where(numbers > 0))
    log_time = np.log(np.where(time > 0, time, np.nan))
    found: dict[str, str] = {}
    for how, table, target in [("less", numbers, time), ("divided by", logs, log_time)]:
        for later, earlier in _find_candidate_pairs(table.to_numpy(float), target):
            end = table.iloc[:, later].to_numpy()
            start = table.iloc[:, earlier].to_numpy()
            both = ~np.isnan(end - start)
            # Whole years follow the time only roughly, but the end never comes before the start.
            least = 0.7 if _is_bounded_by_time(start[both], end[both]) else 0.95
            alone = max(compute_rank_correlation(end, time), compute_rank_correlation(start, time))
            together = compute_rank_correlation(end - start, time)
            if together >= least and alone < min(together, 0.95):
                reason = f"this {how} {table.columns[earlier]!r} is the time"
                found.setdefault(table.columns[later], reason)
    return found


def _find_candidate_pairs(table: Floats, target: Floats) -> np.ndarray:
    """Return, for each column, the other whose difference from it best follows the target.

    Sums over the rows that a pair has filled in come from matrix products, which keeps a
    thousand columns quick.
    """
    table = table[~np.isnan(target)]
    target = target[~np.isnan(target)]
    if not table.size:
        return np.empty((0, 2), dtype=int)
    has = (~np.isnan(table)).astype(float)
    x = np.nan_to_num(table)
    t = (target - target.mean())[:, None]
    with np.errstate(all="ignore"):
        n = has.T @ has
        mean, square, product = (part.T @ has / n for part in (x, x**2, x * t))
        t_mean, t_square = ((has * part).T @ has / n for part in (t, t**2))
        span_mean = mean - mean.T
        variance = square + square.T - 2 * (x.T @ x) / n - span_mean**2
        covariance = product - product.T - span_mean * t_mean
        correlation = covariance / np.sqrt(variance * (t_square - t_mean**2))
    correlation[~np.isfinite(correlation) | (n < max(20, len(table) / 2))] = 0
    np.fill_diagonal(correlation, 0)
    close = np.flatnonzero(correlation.max(axis=1) > 0.7)
    return np.column_stack([close, correlation.argmax(axis=1)[close]])


def _derive_event_indicators(column: pd.Series, time: Floats) -> list[Bools]:
    """Return the ways to read for whom a later column records something: a yes, or its own time."""
    if (flag := _convert_to_flag(column)) is not None:
        return [flag]
    filled = column.notna().to_numpy()
    if not types.is_numeric_dtype(column):
        return [filled]
    values = column.to_numpy(float)
    return [filled, filled & ~_match_follow_up_time(values, time), values < time]


def _convert_to_flag(column: pd.Series) -> Bools | None:
    """Return who has the higher of a column's two values, or None if it is not a flag."""
    values = column.dropna().unique()
    return (column == max(values)).to_numpy(bool) if len(values) == 2 else None


def _extract_stem(name: str) -> str:
    """Return what the names of a time and its flag share, as "ptime" and "pstat" do."""
    return re.sub(
        rf"{TIME}|stat(us)?|event|flag|cens\w*|\b(to|ind|s)\b|\b[td](?=\w?\b)| ",
        "",
        convert_to_words(name),
    )


def _match_follow_up_time(values: Floats, time: Floats) -> Bools:
    """Return whose value is their time, or one multiple of it; nobody's, unless many's is."""
    times, counts = np.unique(time, return_counts=True)
    telling = time != times[counts.argmax()]  # a common end of follow-up would match anybody's
    own = values[telling]
    shuffled = np.roll(values[telling], 1)
    for match in (_match_modal_ratio, np.equal):
        same = match(own, time[telling])
        by_chance = match(shuffled, time[telling]).sum()
        many = same.sum() >= max(3 * by_chance + 8, len(same) / 50)
        if many and len(np.unique(time[telling][same])) >= 8:
            return match(values, time)
    return np.zeros(len(time), dtype=bool)


def _match_modal_ratio(values: Floats, time: Floats) -> Bools:
    usable = (values > 0) & (time > 0)
    ratios = np.divide(values, time, out=np.full(len(time), np.nan), where=usable)
    lows = np.sort(ratios[usable])
    if not len(lows):
        return usable
    low = lows[np.argmax(np.searchsorted(lows, lows * (1 + ROUNDING)) - np.arange(len(lows)))]
    return (ratios >= low) & (ratios < low * (1 + ROUNDING))


def _is_bounded_by_time(values: Floats, time: Floats) -> bool:
    """Say whether values hardly ever pass their own time, though they often pass other people's."""
    return _has_few_exceptions(
        int((values > time).sum()), _count_expected_exceedances(values, time)
    )


def _is_weakly_bounded_by_time(values: Floats, time: Floats, all_times: Floats) -> bool:
    """Say the same on less evidence, for a column whose name already points that way."""
    by_chance = _count_expected_exceedances(values, all_times)
    return bool(by_chance >= 4 and (values > time).sum() <= by_chance / 10)


def _count_expected_exceedances(values: Floats, times: Floats) -> float:
    return np.searchsorted(np.sort(times), values).sum() / len(times)


def _is_near_subset(who: Bools, others: Bools) -> bool:
    """Say whether these people are all among those others, beyond chance."""
    return _has_few_exceptions(int((who & ~others).sum()), who.sum() * (1 - others.mean()))


def _has_few_exceptions(exceptions: float, by_chance: float) -> bool:
    return bool(by_chance >= LEAST_BY_CHANCE and exceptions <= TOLERANCE * by_chance)


def _are_flags_correlated(one: Bools, other: Bools) -> bool:
    """Say whether two flags are nearly the same, or nearly opposite, beyond chance."""
    n = len(one)
    ones = np.count_nonzero(one)
    others = np.count_nonzero(other)
    if min(ones, n - ones, others, n - others) < 4:
        return False
    covariance = n * np.count_nonzero(one & other) - ones * others
    correlation = abs(covariance) / np.sqrt(float(ones) * (n - ones) * others * (n - others))
    return bool(correlation >= AGREEMENT and n * correlation**2 > 2 * LEAST_BY_CHANCE)


def _is_separable(values: Floats, who: Bools, levels: int = 2, least: float = 0.97) -> bool:
    """Say whether the values put these people at one end almost perfectly, beyond chance."""
    inside = who.sum()
    outside = (~who).sum()
    if not inside or not outside:
        return False
    auc = (stats.rankdata(values)[who].mean() - (inside + 1) / 2) / outside
    z_squared = (auc - 0.5) ** 2 * 12 * inside * outside / (len(who) + 1)
    return bool(max(auc, 1 - auc) >= least and stats.chi2.sf(z_squared, max(levels - 1, 1)) < 1e-4)


def _compute_level_means(codes: np.ndarray, target: np.ndarray) -> Floats:
    return (np.bincount(codes, target) / np.maximum(np.bincount(codes), 1))[codes]


def _estimate_cumulative_hazard(y: Outcomes) -> Floats:
    """Return the events expected of each person, given how long they were followed."""
    _, at, leaving = np.unique(y["time"], return_inverse=True, return_counts=True)
    return np.cumsum(np.bincount(at, y["event"]) / np.cumsum(leaving[::-1])[::-1])[at]
