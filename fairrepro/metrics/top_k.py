"""Top-k lists that include their ties, in the input space or the output space.

People who coincide share a *point*, so that a search visits them once. Tied people are averaged
over all their orders: each gets the mean weight of the positions that their tie occupies (McSherry
and Najork, 2008). So no result depends on the order of the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairrepro.utils.array_types import Bools, Floats, Ints
from fairrepro.utils.jit import compile_kernel

_CANDIDATES_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class TopKLists:
    """For each point, the points whose people can occupy its first k positions.

    Point ``p`` has the entries ``span[p, 0]:span[p, 1]``. An entry is a ``neighbour`` at some
    ``key``. Its people belong to a tie of ``tie_size`` people, which starts at ``tie_start``.
    """

    span: Ints
    neighbour: Ints
    key: Floats
    tie_start: Ints
    tie_size: Ints

    def compute_weights(self, position_weights: Floats, entries: slice = slice(None)) -> Floats:
        """Return each entry's expected weight for one person, given the k ``position_weights``."""
        totals = np.cumulative_sum(position_weights, include_initial=True)
        start = self.tie_start[entries]
        size = self.tie_size[entries]
        return (totals.take(start + size, mode="clip") - totals.take(start)) / size


def compute_discounts(k: int) -> Floats:
    """Return the discounts of Eq. 11 at positions 1 to ``k``."""
    return 1 / np.log2(np.arange(2, k + 2))


def find_top_k(
    search: Callable[[Ints, int], tuple[Ints, Floats]],
    queries: Ints,
    sizes: Ints,
    k: int,
    *,
    rtol: float = 0.0,
    max_entries: float = np.inf,
) -> TopKLists:
    """Find the lists of the points ``queries``, and widen ``search`` until no tie is truncated.

    ``search(queries, count)`` returns the nearest points and their ascending keys. ``sizes`` counts
    the people at each point. Keys within ``rtol`` of each other tie.
    """
    span = np.zeros((len(sizes), 2), np.int64)
    batches = []
    entry_count = 0
    width = k + 2  # the query's own point, and one more to show that no tie continues
    while len(queries):
        width = min(width, len(sizes))
        is_complete = np.empty(len(queries), bool)
        batch_size = max(1, _CANDIDATES_PER_BATCH // width)
        for start in range(0, len(queries), batch_size):
            batch = slice(start, start + batch_size)
            candidates, keys = search(queries[batch], width)
            is_complete[batch], entries = _select_entries(
                queries[batch], candidates, keys, sizes, k, rtol, span, entry_count
            )
            batches.append(entries)
            entry_count += len(entries[0])
            if entry_count > max_entries:
                raise ValueError(
                    f"The metric ties over {max_entries:,} pairs of nearest neighbours."
                )
        queries = queries[~is_complete]
        width *= 3
    return TopKLists(span, *map(np.concatenate, zip(*batches, strict=True)))


@compile_kernel()
def _select_entries(
    queries: Ints,
    candidates: Ints,
    keys: Floats,
    sizes: Ints,
    k: int,
    rtol: float,
    span: Ints,
    offset: int,
) -> tuple[Bools, tuple[Ints, Floats, Ints, Ints]]:
    """Return which lists are complete and their entries, and fill ``span`` from ``offset`` on."""
    neighbour, tie_start, tie_size = np.empty((3, candidates.size), np.int32)
    key = np.empty(candidates.size)
    is_complete = np.empty(len(queries), np.bool_)
    width = candidates.shape[1]
    count = 0
    for query, point in enumerate(queries):
        first_entry = count
        column = position = 0
        while position < k and column < width:
            first_tied_entry = count
            tied_people = 0
            is_tied = True
            while is_tied:
                candidate = candidates[query, column]
                people = sizes[candidate] - (candidate == point)  # a list excludes its owner
                if people:
                    neighbour[count] = candidate
                    key[count] = keys[query, column]
                    count += 1
                    tied_people += people
                limit = keys[query, column] * (1 + rtol)
                column += 1
                is_tied = column < width and keys[query, column] <= limit
            for entry in range(first_tied_entry, count):
                tie_start[entry] = position
                tie_size[entry] = tied_people
            position += tied_people
        is_complete[query] = column < width or width == len(sizes)
        if not is_complete[query]:
            count = first_entry
        span[point, 0] = offset + first_entry
        span[point, 1] = offset + count
    return is_complete, (neighbour[:count], key[:count], tie_start[:count], tie_size[:count])
