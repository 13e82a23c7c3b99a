"""Harrell's C-index (Eq. 6) and each person's concordance (Eq. 9), in O(n log n).

Rank the outcomes by time, with the events at a time before the censorings at it. A pair is then
comparable exactly when the person of lower rank has an event, and concordant when that person also
has the higher score. So a person is in

* a concordant pair with everyone of higher rank and lower score, if they have an event; and
* a concordant pair with every event of lower rank and higher score.

Visit people in ascending order of score, and record each in a Fenwick tree (Fenwick, 1994) indexed
by rank. One prefix sum then counts the people, and the events, of lower score and lower rank. Both
numbers above follow by subtraction from totals. Equal scores count one half, which is the mean of
the counts before and after their tie is recorded.
"""

import numpy as np
from numpy.typing import ArrayLike

from fairrepro.utils.array_types import Bools, Floats, Ints, Outcomes
from fairrepro.utils.checks import check_lengths, check_outcomes, check_vector
from fairrepro.utils.jit import compile_kernel

# One integer holds two counts, so that one tree serves both: people in the low 32 bits, and events
# in the high 32.
_EVENT_SHIFT = 32
_PEOPLE_MASK = 2**32 - 1


def concordance_index(y: Outcomes, log_hazard: ArrayLike) -> float:
    """Return Harrell's C-index (Eq. 6): the share of comparable pairs in the right order.

    A pair is comparable when its earlier time is an event, or when the times are equal and
    exactly one is an event. Equal scores count one half. These are scikit-survival's rules
    with ``tied_tol=0``.

    Parameters
    ----------
    y : structured array of shape (n,)
        Event indicator, then time.
    log_hazard : array of shape (n,)
        Higher means riskier.
    """
    concordant, comparable = _count_checked_pairs(y, log_hazard)
    return float(concordant.sum() / comparable.sum())


def individual_concordance(y: Outcomes, log_hazard: ArrayLike) -> Floats:
    """Return each person's concordance (Eq. 9): the C-index of the pairs that they are in.

    Someone with no comparable pair gets the cohort's C-index.

    Parameters
    ----------
    y, log_hazard
        As for :func:`concordance_index`, whose rules for pairs apply.
    """
    return np.divide(*compute_concordance_fractions(y, log_hazard))


def compute_concordance_fractions(y: Outcomes, log_hazard: ArrayLike) -> tuple[Floats, Floats]:
    """Return the numerator and denominator of Eq. 9 for each person."""
    concordant, comparable = _count_checked_pairs(y, log_hazard)
    is_unpaired = comparable == 0
    concordant[is_unpaired] = concordant.sum() / comparable.sum()
    comparable[is_unpaired] = 1
    return concordant, comparable


def _count_checked_pairs(y: Outcomes, log_hazard: ArrayLike) -> tuple[Floats, Floats]:
    event, time = check_outcomes(y)
    score = check_vector(log_hazard, "log_hazard")
    check_lengths(y=time, log_hazard=score)
    concordant, comparable = count_pairs(rank_outcomes(event, time), event, score, score.argsort())
    if not comparable.any():
        raise ValueError("y has no comparable pair: nobody is followed beyond an event.")
    return concordant, comparable


def rank_outcomes(event: Bools, time: Floats) -> Ints:
    """Rank the outcomes from 1, with the events at a time before the censorings at it."""
    # Floats that are not negative have the order of their bits.
    return compute_dense_rank((time.view(np.uint64) << 1) | ~event)


def compute_dense_rank(keys: np.ndarray) -> Ints:
    """Rank ``keys`` from 1, with equal keys sharing a rank and no rank skipped."""
    return _assign_ranks(keys, keys.argsort())


@compile_kernel()
def _assign_ranks(keys: np.ndarray, order: Ints) -> Ints:
    ranks = np.empty(len(keys), np.int64)
    rank = 0
    for position, i in enumerate(order):
        rank += position == 0 or keys[i] != keys[order[position - 1]]
        ranks[i] = rank
    return ranks


@compile_kernel()
def count_pairs(ranks: Ints, event: Bools, scores: Floats, order: Ints) -> tuple[Floats, Floats]:
    """Return each person's numbers of concordant and of comparable pairs.

    ``ranks`` is from :func:`rank_outcomes`, and ``order`` sorts ``scores``.
    """
    n = len(ranks)
    size = max(ranks) + 1
    # Copies in order of score make the sweep's memory access sequential.
    rank, packed = np.empty((2, n), np.int64)
    score, concordant, comparable = np.empty((3, n))
    cumulative, tree, visited = np.zeros((3, size), np.int64)
    for i, person in enumerate(order):
        rank[i] = ranks[person]
        score[i] = scores[person]
        packed[i] = 1 + (int(event[person]) << _EVENT_SHIFT)
        cumulative[rank[i]] += packed[i]
    for node in range(1, size):
        cumulative[node] += cumulative[node - 1]

    start = 0
    while start < n:
        stop = start + 1
        while stop < n and score[stop] == score[start]:
            stop += 1
        for i in range(start, stop):
            concordant[order[i]] = _query_tree(tree, visited, rank[i], packed[i], start)
        for i in range(start, stop):
            visited[rank[i]] += packed[i]
            node = rank[i]
            while node < size:
                tree[node] += packed[i]
                node += node & -node
        for i in range(start, stop):
            person = order[i]
            if stop - start > 1:
                concordant[person] += _query_tree(tree, visited, rank[i], packed[i], stop)
                concordant[person] /= 2
            earlier_events = cumulative[rank[i] - 1] >> _EVENT_SHIFT
            later_people = n - (cumulative[rank[i]] & _PEOPLE_MASK)
            concordant[person] += earlier_events
            comparable[person] = earlier_events + (packed[i] >> _EVENT_SHIFT) * later_people
        start = stop
    return concordant, comparable


@compile_kernel(inline="always")
def _query_tree(tree: Ints, visited: Ints, rank: int, packed: int, visited_count: int) -> int:
    """Among the people visited, count those after this person's event, less the earlier events."""
    earlier = 0
    node = rank - 1
    while node > 0:
        earlier += tree[node]
        node &= node - 1
    later_people = visited_count - ((earlier + visited[rank]) & _PEOPLE_MASK)
    return (packed >> _EVENT_SHIFT) * later_people - (earlier >> _EVENT_SHIFT)


@compile_kernel()
def compute_stacked_concordance(
    scores: Floats, orders: Ints, ranks: Ints, event: Bools, is_enabled: Bools
) -> Floats:
    """Return Eq. 9 for each row of ``scores``, which ``orders`` sorts; 0 unless ``is_enabled``."""
    concordance = np.zeros(scores.shape)
    for model in range(len(scores)):
        if is_enabled[model]:
            concordant, comparable = count_pairs(ranks, event, scores[model], orders[model])
            c_index = concordant.sum() / max(comparable.sum(), 1.0)
            for i in range(len(ranks)):
                concordance[model, i] = concordant[i] / comparable[i] if comparable[i] else c_index
    return concordance
