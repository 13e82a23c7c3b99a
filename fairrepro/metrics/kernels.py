"""The compiled loops of the two neighbour searches, of FNDCG and of the neighbour gap.

They share subroutines, and numba invalidates its cache by file, so they share this module.
``input_index``, ``output_index`` and ``ndcg`` explain the algorithms and prepare the arrays.
"""

import numpy as np

from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.jit import compile_kernel

BLOCK_SIZE = 384  # rows, so that the product of two blocks stays in the processor's cache
LEAF_SIZE = 16  # points in a leaf of the k-d tree, at most
TIE_SAMPLE_SIZE = 256  # people drawn from a large tie, for each person scored

_MAX_KEY = np.finfo(float).max  # of a real neighbour; an empty slot in a list holds infinity
_SIMD_WIDTH = 64  # candidates screened by one vectorised comparison
_SHORT_LIST = 64  # a list up to this length is scanned whole, which is faster than branching
_CONCORDANCE_ERROR = 4e-16  # the largest rounding error in a difference of concordances
_FASTMATH = {"reassoc", "contract", "nsz"}


# Shared subroutines


@compile_kernel(fastmath=_FASTMATH)
def compute_squared_distance(rows: Floats, i: int, j: int) -> float:
    total = 0.0
    for column in range(rows.shape[1]):
        total += (rows[i, column] - rows[j, column]) ** 2
    return total


@compile_kernel(inline="always")
def compute_gain(distance: Floats, nearest: float, rate: float) -> Floats:
    """Return the input similarity: exponential at ``rate``, or ``1 / (1 + d)`` if that is 0.

    Subtracting a person's ``nearest`` distance leaves Eq. 10 unchanged, and avoids 0/0 for an
    outlier.
    """
    return np.exp(rate * (nearest - distance)) if rate else 1 / (1 + distance)


@compile_kernel()
def _bisect_right(ascending: Floats, value: float) -> int:
    """Count the entries up to ``value``. numba would compile ``np.searchsorted`` at each use."""
    low = 0
    high = len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@compile_kernel(inline="always")
def _insert_neighbour(neighbours: Ints, keys: Floats, query: int, point: int, key: float) -> float:
    """Insert ``point`` into the sorted list of ``query``, and return that list's largest key."""
    start = 0
    stop = neighbours.shape[1]
    if stop > _SHORT_LIST:
        start = _bisect_right(keys[query], key)
        stop = min(stop, _bisect_right(keys[query], _MAX_KEY) + 1)
    carried_key = key
    for slot in range(np.uint64(start), np.uint64(stop)):  # unsigned indices skip a sign check
        old_point = neighbours[query, slot]
        old_key = keys[query, slot]
        neighbours[query, slot] = point if key < old_key else old_point
        point = old_point if key < old_key else point
        keys[query, slot] = min(old_key, carried_key)
        carried_key = max(old_key, carried_key)
    return keys[query, -1]


# The input space


@compile_kernel()
def label_equal_runs(rows: Floats, order: Ints) -> tuple[Ints, Ints]:
    """Return the first row of each run of equal rows along ``order``, and each row's run."""
    first_row, run_index = np.empty((2, len(order)), np.int64)
    count = 0
    for i in order:
        if count == 0 or compute_squared_distance(rows, i, first_row[count - 1]) > 0:
            first_row[count] = i
            count += 1
        run_index[i] = count - 1
    return first_row[:count], run_index


@compile_kernel(fastmath=_FASTMATH)
def _bound_box_distance(
    low_a: Floats, high_a: Floats, a: int, low_b: Floats, high_b: Floats, b: int
) -> float:
    """Return a lower bound on the squared distance between the boxes ``a`` and ``b``."""
    total = 0.0
    for column in range(low_a.shape[1]):
        above = low_b[b, column] - high_a[a, column]
        below = low_a[a, column] - high_b[b, column]
        gap = above if above > below else below
        total += gap * gap if gap > 0 else 0.0
    return total * (1 - 1e-12)


@compile_kernel()
def bound_block_distances(origin: int, low: Floats, high: Floats) -> Floats:
    """Bound the squared distance from the block ``origin`` to every block; -1 to itself."""
    bounds = np.empty(len(low))
    for block in range(len(low)):
        bounds[block] = _bound_box_distance(low, high, origin, low, high, block)
    bounds[origin] = -1
    return bounds


@compile_kernel(inline="always")
def _has_value_within(values: np.ndarray, limit: np.float32) -> bool:
    found = False
    for i in range(len(values)):
        found |= values[i] <= limit
    return found


@compile_kernel()
def search_blocks(
    points: Floats,
    augmented: np.ndarray,
    scale: float,
    edges: Ints,
    low: Floats,
    high: Floats,
    bounds: Floats,
    block_order: Ints,
    queries: Ints,
    neighbours: Ints,
    squared: Floats,
) -> None:
    """Fill ``neighbours`` and their ``squared`` distances, for ``queries`` from one block."""
    p = points.shape[1]
    active = np.empty(BLOCK_SIZE, np.int64)
    left = np.empty((BLOCK_SIZE, p + 1), np.float32)
    buffer = np.empty(BLOCK_SIZE * BLOCK_SIZE, np.float32)
    for block in block_order:
        count = 0
        is_in_range = False
        for query, point in enumerate(queries):
            if bounds[block] < squared[query, -1]:
                is_in_range = True
                bound = _bound_box_distance(points, points, point, low, high, block)
                if bound < squared[query, -1]:
                    for column in range(p):
                        left[count, column] = -augmented[point, column]
                    left[count, p] = 1
                    active[count] = query
                    count += 1
        if not is_in_range:
            break
        if count == 0:
            continue
        # products[a, b] is at most half the squared distance, less half the query's squared norm.
        start = edges[block]
        size = edges[block + 1] - start
        products = buffer[: count * size].reshape(count, size)
        np.dot(left[:count], augmented[start : start + size].T, products)
        for a, query in enumerate(active[:count]):
            norm = augmented[queries[query], p] - 1e-30
            limit = np.float32(squared[query, -1] / (2 * scale**2) - norm)
            for offset in range(0, size, _SIMD_WIDTH):
                if _has_value_within(products[a, offset : offset + _SIMD_WIDTH], limit):
                    for b in range(offset, min(offset + _SIMD_WIDTH, size)):
                        if products[a, b] <= limit:
                            exact = compute_squared_distance(points, queries[query], start + b)
                            radius = _insert_neighbour(neighbours, squared, query, start + b, exact)
                            limit = np.float32(radius / (2 * scale**2) - norm)


# The output space. A point is (hazard, concordance, concordant pairs, comparable pairs).


@compile_kernel(inline="always")
def _compute_dissimilarity(points: Floats, a: int, b: int) -> float:
    """Return minus the log of Eq. 8 between two points; in logs it cannot underflow into ties."""
    # Cross-multiplied counts are exact, so equal differences in concordance tie exactly.
    cross = points[a, 2] * points[b, 3] - points[b, 2] * points[a, 3]
    difference = abs(cross) / (points[a, 3] * points[b, 3])
    # The cap replaces minus the log of 0, so that those pairs tie.
    return min(abs(points[a, 0] - points[b, 0]) - np.log(1 - difference), _MAX_KEY)


@compile_kernel(inline="always")
def _bound_dissimilarity(hazard_gap: float, concordance_gap: float) -> float:
    """Return a lower bound on the dissimilarity of points that are at least this far apart."""
    return max(hazard_gap, 0.0) + max(concordance_gap - _CONCORDANCE_ERROR, 0.0)


@compile_kernel()
def build_tree(points: Floats, orders: Ints) -> tuple[Ints, Ints, Floats, Ints]:
    """Build a k-d tree, given the points' ``orders`` on both axes. Node i has children 2i, 2i + 1.

    Returns the points in tree order, each node's span of those and its bounding box, and each
    point's leaf.
    """
    leaf_count = 1
    while leaf_count * LEAF_SIZE < len(points):
        leaf_count *= 2
    span = np.zeros((2 * leaf_count, 2), np.int64)
    span[1, 1] = len(points)
    box = np.empty((2 * leaf_count, 2, 2))
    leaf, buffer = np.ones((2, len(points)), np.int64)
    for node in range(1, 2 * leaf_count):
        start, stop = span[node]
        for axis in range(2):
            box[node, axis, 0] = points[orders[axis, start], axis]
            box[node, axis, 1] = points[orders[axis, stop - 1], axis]
        if node >= leaf_count:
            continue
        # Split at the median of the wider axis.
        axis = int(box[node, 1, 1] - box[node, 1, 0] > box[node, 0, 1] - box[node, 0, 0])
        middle = (start + stop) // 2
        span[2 * node, 0] = start
        span[2 * node, 1] = span[2 * node + 1, 0] = middle
        span[2 * node + 1, 1] = stop
        for i in range(start, stop):
            leaf[orders[axis, i]] = 2 * node + (i >= middle)
        # A stable partition keeps both children sorted on the other axis.
        lower = start
        upper = middle
        for point in orders[1 - axis, start:stop]:
            is_upper = leaf[point] % 2
            buffer[upper if is_upper else lower] = point
            lower += 1 - is_upper
            upper += is_upper
        for i in range(start, stop):
            orders[1 - axis, i] = buffer[i]
    return orders[0], span, box, leaf


@compile_kernel(error_model="numpy")
def search_tree(
    points: Floats,
    order: Ints,
    span: Ints,
    box: Floats,
    leaf: Ints,
    queries: Ints,
    neighbours: Ints,
    keys: Floats,
) -> None:
    """Search each query's own leaf, then each ancestor's sibling that is within the radius."""
    stack = np.empty(64, np.int64)
    candidates = np.empty(LEAF_SIZE, np.int64)
    candidate_keys = np.empty(LEAF_SIZE)
    for query, point in enumerate(queries):
        hazard = points[point, 0]
        concordance = points[point, 1]
        radius = np.inf
        stack[0] = ancestor = leaf[point]
        depth = 1
        while depth or ancestor > 1:
            if depth:
                depth -= 1
                node = stack[depth]
            else:
                node = ancestor ^ 1
                ancestor //= 2
            hazard_gap = max(box[node, 0, 0] - hazard, hazard - box[node, 0, 1])
            concordance_gap = max(box[node, 1, 0] - concordance, concordance - box[node, 1, 1])
            if _bound_dissimilarity(hazard_gap, concordance_gap) >= radius:
                continue
            if 2 * node < len(span):
                is_upper = (hazard > box[2 * node, 0, 1]) | (concordance > box[2 * node, 1, 1])
                nearer_child = 2 * node + is_upper
                stack[depth] = nearer_child ^ 1
                stack[depth + 1] = nearer_child
                depth += 2
                continue
            count = 0  # three short branch-free loops are faster than one loop with branches
            for i in range(span[node, 0], span[node, 1]):
                other = candidates[count] = order[i]
                hazard_gap = abs(points[other, 0] - hazard)
                concordance_gap = abs(points[other, 1] - concordance)
                count += _bound_dissimilarity(hazard_gap, concordance_gap) < radius
            for i in range(count):
                candidate_keys[i] = _compute_dissimilarity(points, point, candidates[i])
            for i in range(count):
                radius = _insert_neighbour(
                    neighbours, keys, query, candidates[i], candidate_keys[i]
                )


# The metrics. ``span``, ``neighbour`` and ``weight`` describe the entries of a ``TopKLists``.


@compile_kernel()
def compute_ideal_dcg(
    span: Ints, neighbour: Ints, distance: Floats, weight: Floats, sizes: Ints, rate: float
) -> Floats:
    """Return each input point's nearest distance, and the DCG (Eq. 11) of its input list."""
    ideal = np.zeros((len(span), 2))
    for point in range(len(span)):
        for entry in range(span[point, 0], span[point, 1]):
            nearest = ideal[point, 0] = distance[span[point, 0]]
            people = sizes[neighbour[entry]] - (neighbour[entry] == point)
            ideal[point, 1] += weight[entry] * people * compute_gain(distance[entry], nearest, rate)
    return ideal


@compile_kernel()
def compute_class_ndcg(
    points: Floats,
    rate: float,
    ideal: Floats,
    classes: tuple[Ints, ...],
    span: Ints,
    neighbour: Ints,
    weight: Floats,
    exact_limit: int,
    queries: Ints,
    result: Floats,
) -> None:
    """Fill ``result`` with each queried class's NDCG, its variance, and 1 if it was sampled."""
    output_point, input_point, size, edges, sample_order, first_member = classes
    for query in queries:
        point = input_point[query]
        nearest, ideal_dcg = ideal[point]
        dcg = variance = 0.0
        for entry in range(span[output_point[query], 0], span[output_point[query], 1]):
            first_class = edges[neighbour[entry]]
            end_class = edges[neighbour[entry] + 1]
            has_query = neighbour[entry] == output_point[query]
            if has_query and size[query] > 1:
                dcg += weight[entry] * (size[query] - 1) * compute_gain(0.0, nearest, rate)
            # A class's members share their sampling error, so they pool their samples.
            sample_size = TIE_SAMPLE_SIZE * size[query]
            if end_class - first_class - has_query <= max(exact_limit, sample_size):
                for other in range(first_class, end_class):
                    if other != query:
                        squared = compute_squared_distance(points, point, input_point[other])
                        gain = compute_gain(np.sqrt(squared), nearest, rate)
                        dcg += weight[entry] * size[other] * gain
                continue
            # Sample a cyclic run of the tie's shuffled members.
            start = first_member[first_class]
            stop = first_member[end_class]
            member = start + first_member[query] % (stop - start)
            total = squares = 0.0
            count = 0
            while count < sample_size:
                member = member + 1 if member + 1 < stop else start
                other = sample_order[member]
                if other != query:
                    squared = compute_squared_distance(points, point, input_point[other])
                    gain = compute_gain(np.sqrt(squared), nearest, rate)
                    total += gain
                    squares += gain**2
                    count += 1
            tie_weight = weight[entry] * (stop - start - has_query * size[query])
            dcg += tie_weight * total / count
            variance += tie_weight**2 * max(squares - total**2 / count, 0.0) / (count * (count - 1))
            result[query, 2] = 1
        result[query, 0] = dcg / ideal_dcg
        result[query, 1] = variance / ideal_dcg**2


@compile_kernel()
def sum_rank_gaps(
    rank: Floats,
    point_index: Ints,
    sorted_ranks: Floats,
    prefix_sums: Floats,
    edges: Ints,
    span: Ints,
    neighbour: Ints,
    weight: Floats,
) -> Floats:
    """Return each person's weighted sum of absolute rank differences to their neighbours.

    The people at input point ``p`` have the ranks ``sorted_ranks[edges[p]:edges[p + 1]]``, so a
    binary search and ``prefix_sums`` give the sum over a point of any size.
    """
    gaps = np.zeros(len(rank))
    for i, point in enumerate(point_index):
        for entry in range(span[point, 0], span[point, 1]):
            start = edges[neighbour[entry]]
            stop = edges[neighbour[entry] + 1]
            split = start + _bisect_right(sorted_ranks[start:stop], rank[i])
            below = rank[i] * (split - start) - (prefix_sums[split] - prefix_sums[start])
            above = prefix_sums[stop] - prefix_sums[split] - rank[i] * (stop - split)
            gaps[i] += weight[entry] * (below + above)
    return gaps
