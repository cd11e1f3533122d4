"""The compiled loops of the neighbour search.

A query's best rows so far are a line of `squares` (rising squared distances) and of `found`.
"""

import numpy as np

from offkilter.kernels.compiling import kernel, summing_kernel

LEAF = 32
RUN = 64
_LARGEST = 1e300


@kernel
def find_ceilings(
    bounds: np.ndarray,
    offsets: np.ndarray,
    rounding: float,
    groups: np.ndarray,
    query_groups: np.ndarray,
    k: int,
    lanes: np.ndarray,
    ceilings: np.ndarray,
) -> None:
    """For each query, a value in `bounds` that none of its k nearest rows exceeds.

    Rows are dealt into lanes, and k lanes' nearest rows are k rows. Starting from there spares
    most of the insertions, which otherwise cost more than the products in a small table.
    """
    n_lanes = np.uint64(len(lanes))
    for q in range(len(bounds)):
        copy, own = np.float32(-offsets[q] * (1 - rounding) + 1e-34), query_groups[q]
        for lane in range(n_lanes):
            lanes[lane] = np.inf
        for run in range(np.uint64(bounds.shape[1]) // n_lanes):
            for lane in range(n_lanes):
                bound = bounds[q, run * n_lanes + lane]
                counts = (bound > copy) & (groups[run * n_lanes + lane] != own)
                # The built-in min would compile to masked stores, at twice the time.
                lanes[lane] = np.minimum(lanes[lane], bound if counts else np.float32(np.inf))
        kth = np.float32(-np.inf)
        for value in lanes:
            n_nearer = np.int32(0)
            for lane in range(n_lanes):
                n_nearer += np.int32(lanes[lane] < value)
            kth = max(kth, value if n_nearer < k else kth)
        reach = (kth + offsets[q] * (1 + 8 * rounding) + 1e-34) / (1 - 4 * rounding)
        ceilings[q] = reach - offsets[q] if k <= len(lanes) else np.inf


@summing_kernel
def refine(
    bounds: np.ndarray,
    offsets: np.ndarray,
    ceilings: np.ndarray,
    unit: float,
    start: int,
    points: np.ndarray,
    order: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    skips: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
) -> None:
    """Measure exactly each pair that its lower bound does not rule out.

    `bounds[q, c] + offsets[q]` is at most `unit` times the squared distance from query q to
    row `order[start + c]`.
    """
    last = squares.shape[1] - 1
    width = min(bounds.shape[1], len(order) - start)
    for q in range(len(queries)):
        worst = squares[q, last]
        cut = np.float32(min(worst * unit - offsets[q], ceilings[q]))
        for run in range(0, width, RUN):
            if worst == 0.0:
                break
            first = np.uint64(run)  # unsigned, or the test for a negative index stops SIMD
            hits = np.int32(0)
            for step in range(RUN):
                hits |= np.int32(bounds[q, first + np.uint64(step)] <= cut)
            if hits == 0:
                continue
            for c in range(run, min(run + RUN, width)):
                if bounds[q, np.uint64(c)] > cut:
                    continue
                row = order[start + c]
                if groups[row] == query_groups[q]:
                    continue
                square = 0.0
                for j in range(queries.shape[1]):
                    gap = queries[q, j] - points[row, j]
                    square += gap * gap
                square = min(square, _LARGEST)
                if square == 0.0 and skips[q] > 0:
                    skips[q] -= 1
                elif square < worst:
                    worst = _insert(squares, found, q, square, row)
                    cut = np.float32(min(worst * unit - offsets[q], ceilings[q]))


@kernel
def _insert(squares: np.ndarray, found: np.ndarray, q: int, square: float, row: int) -> float:
    """Put a row in its place among the best, and give the new worst of them."""
    place = last = squares.shape[1] - 1
    while place > 0 and squares[q, place - 1] > square:
        squares[q, place] = squares[q, place - 1]
        found[q, place] = found[q, place - 1]
        place -= 1
    squares[q, place] = square
    found[q, place] = row
    return squares[q, last]


@kernel
def build_tree(
    points: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Halve each node's span of leaves across its widest column. Node i has 2i+1 and 2i+2.

    `points` and `order` are rearranged together, and `leaves` gets the points transposed.
    """
    n_rows, n_columns = points.shape
    for node in range(len(spans)):
        first, end = spans[node, 0], spans[node, 1]
        if first == end:
            continue
        low, high = first * LEAF, min(end * LEAF, n_rows) - 1
        for j in range(n_columns):
            boxes[node, 0, j] = boxes[node, 1, j] = points[low, j]
        for i in range(low, high + 1):
            for j in range(n_columns):
                boxes[node, 0, j] = min(boxes[node, 0, j], points[i, j])
                boxes[node, 1, j] = max(boxes[node, 1, j], points[i, j])
        if end - first == 1:
            for i in range(low, high + 1):
                for j in range(n_columns):
                    leaves[first, j, i - low] = points[i, j]
            continue
        column, widest = 0, -1.0
        for j in range(n_columns):
            if boxes[node, 1, j] - boxes[node, 0, j] > widest:
                column, widest = j, boxes[node, 1, j] - boxes[node, 0, j]
        middle = (first + end) // 2
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = first, middle
        spans[2 * node + 2, 0], spans[2 * node + 2, 1] = middle, end
        target = middle * LEAF
        while low < high:  # Hoare's selection
            pivot, left, right = points[target, column], low, high
            while left <= right:
                while points[left, column] < pivot:
                    left += 1
                while points[right, column] > pivot:
                    right -= 1
                if left <= right:
                    order[left], order[right] = order[right], order[left]
                    for j in range(n_columns):
                        points[left, j], points[right, j] = points[right, j], points[left, j]
                    left += 1
                    right -= 1
            if right < target:
                low = left
            if target < left:
                high = right


@kernel
def walk_tree(
    order: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    leaves: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    skips: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
    waiting: np.ndarray,
    reach: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Search depth first, nearer child first, and count the leaves opened.

    `waiting` and `reach` are room for the stack, and `sums` for one leaf's squared distances.
    """
    n_columns = queries.shape[1]
    opened = 0
    for q in range(len(queries)):
        worst = np.inf
        waiting[0], reach[0], depth = 0, 0.0, 1
        while depth > 0:
            depth -= 1
            node = waiting[depth]
            if min(reach[depth], _LARGEST) >= worst:
                continue
            leaf = spans[node, 0]
            if spans[node, 1] - leaf > 1:
                near, far = 2 * node + 1, 2 * node + 2
                to_near = to_far = 0.0
                for j in range(n_columns):
                    value = queries[q, j]
                    gap = value - min(max(value, boxes[near, 0, j]), boxes[near, 1, j])
                    to_near += gap * gap
                    gap = value - min(max(value, boxes[far, 0, j]), boxes[far, 1, j])
                    to_far += gap * gap
                waiting[depth], reach[depth] = (
                    far if to_near <= to_far else near,
                    max(to_near, to_far),
                )
                waiting[depth + 1] = near if to_near <= to_far else far
                reach[depth + 1] = min(to_near, to_far)
                depth += 2
                continue
            opened += 1
            for c in range(len(sums)):
                sums[c] = 0.0
            for j in range(n_columns):
                value = queries[q, j]
                for c in range(len(sums)):
                    gap = value - leaves[leaf, j, c]
                    sums[c] += gap * gap
            for c in range(min(LEAF, len(order) - leaf * LEAF)):
                square = min(sums[c], _LARGEST)
                if square >= worst:
                    continue
                row = order[leaf * LEAF + c]
                if query_groups[q] >= 0 and groups[row] == query_groups[q]:
                    continue
                if square == 0.0 and skips[q] > 0:
                    skips[q] -= 1
                else:
                    worst = _insert(squares, found, q, square, row)
    return opened
