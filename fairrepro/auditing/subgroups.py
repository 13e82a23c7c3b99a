"""Search for the people whom a score gets most wrong, as a rule in the user's own columns.

A rule is one branch of a shallow tree. Growing several, and revisiting each one's first split,
finds people whom two features mark out together more often than one greedy tree does.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from fairrepro.auditing.residuals import Residuals
from fairrepro.metrics.group import MIN_COUNT
from fairrepro.utils.array_types import Bools, Floats, Ints

# Numbers are cut at every twentieth of the people, and rules grow from the best few cuts.
BINS = 20
STARTS = 8
COSTS = (0.0, 6.0, 22.0)
"""Taken from the chi-square of a rule of one, two and three conditions. The best cut of mere noise
adds about 8, and a needless third condition would hide some of the people."""


class Condition(NamedTuple):
    """Being ``above`` (1) or not above (0) the ``cut``-th cut of a ``column``."""

    above: int
    column: int
    cut: int


Rule = tuple[Condition, ...]


class Splits:
    """Every way to split people: a bin for each person and column, and words for each side."""

    def __init__(self, *frames: pd.DataFrame) -> None:
        found = [
            split
            for frame in frames
            for _, column in frame.items()
            for split in _bin_column(column)
        ]
        self.bins = np.array([bins for bins, _ in found], np.int8).reshape(-1, len(frames[0]))
        self.words = [words for _, words in found]

    def spell(self, rule: Rule) -> str:
        """Return a rule in words."""
        in_order = sorted(rule, key=lambda condition: condition.column)
        return " and ".join(self.words[column][cut][above] for above, column, cut in in_order)

    def people(self, rule: Rule) -> Bools:
        """Return who meets a rule. A blank number is neither above nor below a cut."""
        met = np.ones(self.bins.shape[1], bool)
        for above, column, cut in rule:
            met &= (self.bins[column] < BINS) & ((self.bins[column] > cut) == above)
        return met

    def worst(self, residuals: Residuals, half: Bools) -> Rule:
        """Return the rule that best explains one half's residuals; it is empty if none can."""
        columns = len(self.bins)
        excess = residuals.observed - residuals.expected
        variance = residuals.variance[half].sum()
        if not columns or not variance:
            return ()
        excess = excess - residuals.variance * excess[half].sum() / variance
        merits: dict[Rule, float] = {(): -np.inf}
        places = np.ascontiguousarray(self.bins.T + (BINS + 1) * np.arange(columns, dtype=np.int32))

        def grown(rule: Rule, count: int = 1) -> list[Rule]:
            """Return the best rules with one more condition."""
            at = np.flatnonzero(half & self.people(rule))
            cells = places[at].ravel()
            people, gap, noise = (
                _sum_by_side(np.bincount(cells, np.repeat(part, columns), (BINS + 1) * columns))
                for part in (np.ones(len(at)), excess[at], residuals.variance[at])
            )
            merit = gap**2 / np.maximum(noise * (1 - noise / variance), 1e-9)
            # A condition and its opposite tie, and the one that fewer people meet is named.
            merit -= COSTS[len(rule)] + 1e-6 * people
            merit[(people < MIN_COUNT) | (people > len(at) - MIN_COUNT)] = -np.inf
            best = np.argsort(-merit.max(axis=2), axis=None, kind="stable")[:count]
            found = {}
            for above, column in (divmod(int(place), columns) for place in best):
                cut = int(merit[above, column].argmax())
                found[(*rule, Condition(above, column, cut))] = merit[above, column, cut]
            merits.update(found)
            return [each for each in found if merits[each] > -np.inf]

        for start in grown((), STARTS):
            for pair in grown(start):
                grown(pair[1:])
        grown(max(merits, key=merits.__getitem__))
        return max(merits, key=merits.__getitem__)


def _sum_by_side(totals: np.ndarray) -> Floats:
    """Turn totals by column and bin into totals by side, column and cut."""
    below = totals.reshape(-1, BINS + 1)[:, :BINS].cumsum(axis=1)
    return np.array([below, below[:, -1:] - below])[..., :-1]


def _bin_column(column: pd.Series) -> Iterator[tuple[Ints | Bools, list[tuple[str, str]]]]:
    """Yield bins, with the words for each cut: of a number, of each category, and of a blank."""
    name = column.name
    blank = column.isna().to_numpy()
    values = column.to_numpy(float, na_value=np.nan) if types.is_numeric_dtype(column) else None
    known = np.empty(0) if values is None else np.sort(values[~blank])
    if values is not None and np.count_nonzero(np.diff(known)) > 1:
        cuts = known[len(known) * np.arange(1, BINS) // BINS]
        if width := cuts[-1] - cuts[0]:  # round to the digits that matter
            cuts = cuts.round(2 - math.floor(math.log10(3 * width))) + 0.0
        words = [(f"{name} ≤ {cut:.12g}", f"{name} > {cut:.12g}") for cut in cuts]
        yield np.where(blank, BINS, np.searchsorted(cuts, values)), words
    else:
        codes, levels = pd.factorize(column)
        labels = [f"{v:.12g}" if isinstance(v, float) else v for v in levels.tolist()]
        if len(labels) == 2 and not blank.any():
            yield codes, [(f"{name} = {labels[0]}", f"{name} = {labels[1]}")]
            return
        for i in np.flatnonzero(np.bincount(codes[~blank]) >= MIN_COUNT):
            yield codes == i, [(f"{name} ≠ {labels[i]}", f"{name} = {labels[i]}")]
    if blank.any():
        yield blank, [(f"{name} is not blank", f"{name} is blank")]
