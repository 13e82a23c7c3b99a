"""The ratio in Eq. 10: the DCG (Eq. 11) of a person's output list over that of their input list.

This is NDCG (Järvelin and Kekäläinen, 2002), with the input similarity as the gain. People who
share both an input point and an output point are interchangeable, so each such *class* is scored
once. Averaging a tie exactly takes time quadratic in its size, so a very large one is sampled.
"""

import numpy as np

from fairrepro.metrics import kernels
from fairrepro.metrics.concordance import compute_dense_rank
from fairrepro.metrics.pool import MAX_EXACT_POOL, Pool
from fairrepro.metrics.top_k import TopKLists, compute_discounts
from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.threads import run_on_slices

# In a pool of over MAX_EXACT_POOL people, a tie among more classes than this is sampled.
MAX_EXACT_TIE = 2_000


def compute_ndcg(
    pool: Pool, output_index: Ints, lists: TopKLists, people: Ints | None = None
) -> tuple[Floats, float]:
    """Return the ratio for each of ``people`` (by default everyone), and the variance of its sum.

    ``output_index`` is each person's output point, and ``lists`` has those points' lists. The
    variance is NaN unless a tie was sampled.
    """
    if people is None:
        people = np.arange(len(pool))
        ideal = pool.ideal
    else:
        ideal = pool.compute_ideal(pool.find_lists(np.unique(pool.point_index[people])))
    points = pool.index.points
    weights = lists.compute_weights(compute_discounts(pool.k))

    if pool.metric:  # a Python callable, so each person is scored outside the kernel
        sizes = np.bincount(output_index)
        members = np.split(np.lexsort((pool.point_index, output_index)), np.cumsum(sizes))
        ratios = []
        for person in people:
            point = pool.point_index[person]
            nearest, ideal_dcg = ideal[point]
            entries = slice(*lists.span[output_index[person]])
            listed = np.concatenate([members[p] for p in lists.neighbour[entries]])
            is_other = listed != person
            (distance,) = pool.metric(points[[point]], points[pool.point_index[listed[is_other]]])
            weight = np.repeat(weights[entries], sizes[lists.neighbour[entries]])[is_other]
            ratios.append(weight @ kernels.compute_gain(distance, nearest, pool.rate) / ideal_dcg)
        return np.minimum(ratios, 1), np.nan

    # Classes are numbered in order of output point, and ``edges`` delimits each point's classes.
    class_index = compute_dense_rank(output_index * len(points) + pool.point_index) - 1
    size = np.bincount(class_index)
    output_point, input_point = np.empty((2, len(size)), np.int64)
    output_point[class_index] = output_index
    input_point[class_index] = pool.point_index
    edges = np.cumulative_sum(np.bincount(output_point), include_initial=True)
    largest_tie = np.diff(edges).max()
    exact_limit = MAX_EXACT_TIE if len(pool) > MAX_EXACT_POOL else MAX_EXACT_POOL
    sample_order = np.empty(0, np.int64)
    if largest_tie > exact_limit:
        # Shuffle the classes within each point, or similar people would draw the same sample.
        rng = np.random.default_rng(0)
        order = np.lexsort((rng.permutation(len(size)), output_point))
        class_index = np.argsort(order)[class_index]
        size = size[order]
        input_point = input_point[order]
        # List every member's class, shuffled likewise, so that any run is a random sample.
        repeated = np.repeat(np.arange(len(size)), size)
        sample_order = repeated[np.lexsort((rng.permutation(len(pool)), output_point[repeated]))]
    first_member = np.cumulative_sum(size, include_initial=True)
    classes = output_point, input_point, size, edges, sample_order, first_member
    arguments = points, pool.rate, ideal, classes, lists.span, lists.neighbour, weights, exact_limit
    counts = np.bincount(class_index[people], minlength=len(size))
    queries = np.flatnonzero(counts)
    result = np.zeros((len(size), 3))
    run_on_slices(
        lambda part: kernels.compute_class_ndcg(*arguments, queries[part], result),
        len(queries),
        min_size=max(200, 50_000 // (pool.k + largest_tie)),  # a thread needs 50,000 distances
    )
    ratio, variance, is_sampled = result.T
    total_variance = float(variance @ counts**2) if is_sampled.any() else np.nan
    return np.minimum(ratio, 1)[class_index[people]], total_variance
