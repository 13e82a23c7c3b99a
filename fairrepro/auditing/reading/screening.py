"""Find the columns that label people, or that restate a group or the score.

Each test returns its reason for leaving a column out, or None.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import stats

from fairrepro.auditing.reading.dates import is_date_column
from fairrepro.auditing.reading.table import normalise_name
from fairrepro.utils.array_types import Floats, Ints

MAX_LEVELS = 50
SAMPLE_SIZE = 20_000
"""Columns are compared on at most this many people, which is ample for near-exact patterns."""

IDENTIFIER = "an identifier or row number"
DATES = "dates"
_NUMBER = r" ?(id|no|nr|num|number|#)"
PERSON_NAME = re.compile(
    r"(.* )?(mrn|ssn|msno|[ps]id|(pt|pat|patient|u?subj|subject|participant|person|emp|employee"
    rf"|user|customer|client|member|nhs){_NUMBER})"
)
RECORD_NAME = re.compile(
    rf"id|uuid|guid|seqn|(case|record|study|serial|hospital|booking|account|docket){_NUMBER}"
)
CODE_NAME = re.compile(r"(.* )?(ids?|identifier|[ug]uid|zip|zip ?code|post ?code)|id .*")
ROW_NAME = re.compile(rf"row({_NUMBER}| ?names?)?|index|obs|seq|no|#|unnamed: \d+")
CONTACT_NAME = re.compile(
    r"(.* )?(email|phone|address)|((first|last|full|patient|given|family|sur) ?)?names?"
)
DATE_NAME = re.compile(r"(.* )?(date|dob|dt|datetime|timestamp|birthdate)|date .*")
SCORE_NAME = re.compile(r"score|risk|decile|percentile|rank|pred|prob|hazard")
TEXT_NAME = re.compile(r"(.* )?(notes?|comments?|remarks?)")


def convert_to_words(name: Any) -> str:
    """Return a name as lower-case words, so that "isCensored" is "is censored"."""
    return normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))).replace("_", " ")


def sample_row_indices(n: int) -> Ints:
    """Return the positions of the people on whom columns are compared, in random order."""
    return np.random.default_rng(0).permutation(n)[:SAMPLE_SIZE]


def detect_metadata_column(cells: pd.Series) -> str | None:
    """Find identifiers, dates and remarks, from a column's name and unread cells."""
    name = convert_to_words(cells.name)
    distinct = cells.nunique()
    varied = distinct > 2  # "up_to_date" or "photo_id" may be a plain yes or no
    if varied and (PERSON_NAME.fullmatch(name) or ROW_NAME.fullmatch(name) or name == "id"):
        return IDENTIFIER
    labelling = is_code_name(name) or CONTACT_NAME.fullmatch(name)
    if labelling and varied and distinct > min(MAX_LEVELS, cells.count() / 4):
        return IDENTIFIER
    if is_date_column(cells) or (varied and DATE_NAME.fullmatch(name)):
        return DATES
    return "free text" if cells.dtype.kind == "O" and TEXT_NAME.fullmatch(name) else None


def is_code_name(name: str) -> bool:
    """Say whether a name such as "DeptID" or "zip" shows that its numbers are codes."""
    return any(form.fullmatch(convert_to_words(name)) for form in (RECORD_NAME, CODE_NAME))


def detect_identifier_values(column: pd.Series) -> str | None:
    """Find values that label people rather than measure them."""
    filled = column.dropna()
    n = len(filled)
    distinct = filled.nunique()
    if not types.is_numeric_dtype(column):
        if distinct > MAX_LEVELS or distinct > max(n / 2, 8) or distinct == n > 3:
            return f"free text or an identifier, with {distinct:,} different values"
        return None
    if distinct < len(column) or n < 10 or (filled % 1).any():
        return None
    # Measured whole numbers as dense as these would repeat; assigned ones never do.
    expected_repeats = n**2 / (4 * stats.iqr(filled))
    long_and_even = filled.min() >= 1e6 and len(f"{filled.min():.0f}") == len(f"{filled.max():.0f}")
    if expected_repeats > 8 or filled.is_monotonic_increasing or long_and_even:
        return f"{IDENTIFIER}, with whole numbers that never repeat"
    return None


def choose_identifier(candidates: list[pd.Series]) -> list[str]:
    """Choose, among the columns left out as identifiers, at most one that tells people apart.

    One named for a person comes first, then the one with most values. Names, addresses and row
    numbers are never chosen, nor a code that a twentieth of the rows share.
    """
    ranks = {}
    for cells in candidates:
        name = convert_to_words(cells.name)
        if (
            ROW_NAME.fullmatch(name)
            or CONTACT_NAME.fullmatch(name)
            or cells.count() < len(cells) / 2
        ):
            continue
        personal = bool(PERSON_NAME.fullmatch(name))
        named = personal or is_code_name(name)
        serial = cells.is_unique and cells.astype(str).str.fullmatch(r"[\w./-]*\d[\w./-]*").all()
        if (named or serial) and cells.value_counts().iloc[0] <= max(len(cells) / 20, 2):
            ranks[cells.name] = (personal, named, cells.nunique())
    return sorted(ranks, key=ranks.__getitem__, reverse=True)[:1]


def find_recoded_features(
    X: pd.DataFrame, groups: pd.DataFrame, score: Floats | None
) -> dict[str, str]:
    """Return the features that recode a group or the score, each with the reason.

    To honour the user's choice, pass ``cohort.X.drop(columns=list(cohort.kept))``.
    """
    order = sample_row_indices(len(X))
    protected = {name: _coerce_column(group.iloc[order]) for name, group in groups.items()}
    found = {}
    for name, cells in X.items():
        column = _coerce_column(cells.iloc[order])
        if score is not None and _is_score_recoding(column, pd.Series(score[order])):
            found[name] = "it restates the score"
        for group_name, group in protected.items():
            if _is_group_recoding(column, group):
                found[name] = f"it restates the group column {group_name!r}"
                break
    return found


def has_low_cardinality(column: pd.Series) -> bool:
    """Say whether a column's values are each shared by enough people to be compared as labels."""
    n = column.count()
    return bool(column.nunique() <= max(n / 20, min(n / 4, MAX_LEVELS)))


def compute_rank_correlation(one: Floats, other: Floats) -> float:
    """Return the size of Spearman's correlation where both are filled in; 0 for too few rows."""
    filled = ~np.isnan(one) & ~np.isnan(other)
    one = one[filled]
    other = other[filled]
    if len(one) < 10 or not (np.ptp(one) and np.ptp(other)):
        return 0.0
    return float(abs(np.corrcoef(stats.rankdata(one), stats.rankdata(other))[0, 1]))


def _coerce_column(column: pd.Series) -> pd.Series:
    """Return numbers or categories; in a tick box, a blank is the other value."""
    column = column.reset_index(drop=True)
    if column.nunique() == 1:
        column = column.notna()
    return column.astype(float if types.is_numeric_dtype(column) else "category")


def _is_group_recoding(column: pd.Series, group: pd.Series) -> bool:
    both = column.notna() & group.notna()
    column = column[both]
    group = group[both]
    if _is_functional_dependency(column, group) or _is_functional_dependency(group, column):
        return True
    return (
        is_binning(column, group)
        or is_binning(group, column)
        or _correlate_columns(column, group) >= 0.95
    )


def _is_score_recoding(column: pd.Series, score: pd.Series) -> bool:
    """A score is made from features, so it may fix them, or follow one closely, and they stay."""
    score = score[column.notna()]
    column = column.dropna()
    named = SCORE_NAME.search(convert_to_words(column.name))
    if _correlate_columns(column, score) >= (0.95 if named else 0.999):
        return True
    if column.nunique() == 2 and not named:
        # A weighty flag splits the score in two as a cut-off does, but leaves a gap between.
        sides = score.groupby(column, observed=True).agg(["min", "max"])
        steps = np.diff(np.unique(score))
        if len(steps) and sides["min"].max() - sides["max"].min() > np.quantile(steps, 0.99):
            return False
    return (
        is_binning(column, score)
        or is_binning(score, column)
        or _is_functional_dependency(column, score)
    )


def _correlate_columns(one: pd.Series, other: pd.Series) -> float:
    numeric = types.is_numeric_dtype(one) and types.is_numeric_dtype(other)
    return compute_rank_correlation(one.to_numpy(), other.to_numpy()) if numeric else 0.0


def _is_functional_dependency(labels: pd.Series, other: pd.Series) -> bool:
    """Say whether people with one label share one value of the other, as a state fixes a region."""
    if not has_low_cardinality(labels) or not has_low_cardinality(other):
        return False
    codes = pd.factorize(labels)[0]

    def misfits(values: np.ndarray) -> int:
        table = np.zeros((codes.max() + 1, values.max() + 1), dtype=int)
        np.add.at(table, (codes, values), 1)
        return len(codes) - table.max(axis=1).sum()

    return _has_few_mismatches(misfits, pd.factorize(other)[0])


def is_binning(labels: pd.Series, amounts: pd.Series) -> bool:
    """Say whether each label stands for one range of the amounts, as age bands do."""
    if not types.is_numeric_dtype(amounts) or not has_low_cardinality(labels):
        return False
    codes = pd.factorize(labels)[0]
    sizes = np.bincount(codes)

    def misfits(ranks: np.ndarray) -> int:
        order = np.argsort(np.bincount(codes, ranks) / sizes)
        return (np.repeat(order, sizes[order])[ranks] != codes).sum()

    return _has_few_mismatches(misfits, np.argsort(np.argsort(amounts.to_numpy(), kind="stable")))


def _has_few_mismatches(misfits: Callable[[np.ndarray], int], values: np.ndarray) -> bool:
    """Say whether a pattern has at most a twentieth of the misfits that shuffled rows give."""
    if not len(values):
        return False
    by_chance = misfits(np.roll(values, 1))
    return bool(by_chance >= 3 and misfits(values) <= by_chance / 20)
