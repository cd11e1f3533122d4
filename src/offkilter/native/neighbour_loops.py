"""The compiled loops of the neighbour search.

A query's best rows so far are a line of `squares` (rising squared distances) and of `found`.
"""

import numpy as np

from offkilter.native.compiling import kernel, summing_kernel
from offkilter.native.vectors import SINGLE_LANES, add_products, lesser, load, store

LEAF = 32
GROUP = 6  # queries at once: their running sums fill twelve of AVX2's sixteen registers
CELLS_AT_ONCE = 1024
_LARGEST = 1e300
_VISITED = np.int32(2**31 - 1)


@kernel
def lay_panels(
    points: np.ndarray,
    depth: int,
    centre: np.ndarray,
    scale: float,
    margin: float,
    lines: np.ndarray,
) -> None:
    """A panel holds one row from each of SINGLE_LANES cells: a line for each column, and one for
    their squared lengths. The last row is repeated as padding."""
    n_rows, width = points.shape
    for panel in range(len(lines) // (width + 1)):
        block, level = divmod(panel, depth)
        for lane in range(SINGLE_LANES):
            row, square = min((block * SINGLE_LANES + lane) * depth + level, n_rows - 1), 0.0
            for j in range(width):
                moved = (points[row, j] - centre[j]) * scale
                lines[panel * (width + 1) + j, lane] = moved
                square += moved * moved
            lines[panel * (width + 1) + width, lane] = margin * square


@kernel
def _bound_cells(
    left: np.ndarray, n_queries: int, lines: np.ndarray, first: int, depth: int, least: np.ndarray
) -> None:
    """least[q, c] becomes the least of -2 q.p + |p|^2 over the `depth` rows p of cell c."""
    last = left.shape[1] - 1
    assert last > 0 and lines.shape[1] == SINGLE_LANES  # known to LLVM, it saves 3% on few columns
    for cell in range(0, least.shape[1], SINGLE_LANES):
        if first == len(lines):
            break
        for q in range(0, n_queries, GROUP):
            for level in range(depth):
                at = first + level * (last + 1)
                s = load(lines, at + last, 0)
                a, b, c, d, e, f = add_products(
                    (s, s, s, s, s, s), left, (q, 0), lines, (at, 0), last
                )
                # Written out: indexing a tuple in a loop can take the sums out of their registers.
                if level:
                    a, b = lesser(a, load(least, q, cell)), lesser(b, load(least, q + 1, cell))
                    c, d = lesser(c, load(least, q + 2, cell)), lesser(d, load(least, q + 3, cell))
                    e, f = lesser(e, load(least, q + 4, cell)), lesser(f, load(least, q + 5, cell))
                store(least, q, cell, a)
                store(least, q + 1, cell, b)
                store(least, q + 2, cell, c)
                store(least, q + 3, cell, d)
                store(least, q + 4, cell, e)
                store(least, q + 5, cell, f)
        first += depth * (last + 1)


@summing_kernel
def search_cells(
    points: np.ndarray,
    groups: np.ndarray,
    lines: np.ndarray,
    depth: int,
    centre: np.ndarray,
    scale: float,
    margin: float,
    queries: np.ndarray,
    query_groups: np.ndarray,
    skips: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
    left: np.ndarray,
    least: np.ndarray,
    keys: np.ndarray,
    held: np.ndarray,
    held_rows: np.ndarray,
) -> None:
    """Measure exactly the rows of the cell with the lowest bound, until no cell can do better.

    A cell is `depth` consecutive rows. A key is the bits of its bound, which sort as the bound
    does, with its number in the lowest ones, so that one vectorised minimum finds both. Only a
    cell's nearest row is ranked at once: the others are `held` until nearly all are out of reach.
    """
    (n_rows, width), last = points.shape, squares.shape[1] - 1
    reach, number = 1e12 / scale, np.int32(CELLS_AT_ONCE - 1)
    for start in range(0, len(queries), len(left)):
        n_queries = min(len(left), len(queries) - start)
        for i in range(n_queries):
            square = 0.0
            for j in range(width):
                # Moving a remote query nearer keeps the bound true, and float32 from overflowing.
                moved = min(max(queries[start + i, j] - centre[j], -reach), reach) * scale
                left[i, j] = -2 * moved
                square += moved * moved
            left[i, width] = margin * square - 1e-35  # for underflow
        for first in range(0, n_rows, CELLS_AT_ONCE * depth):
            _bound_cells(left, n_queries, lines, first // SINGLE_LANES * (width + 1), depth, least)
            n_cells = np.uint64(min(CELLS_AT_ONCE, -((first - n_rows) // depth)))
            for i in range(n_queries):
                q, own = start + i, left[i, width]
                for cell in range(n_cells):
                    bits = max(np.float32(least[i, cell] + own).view(np.int32), np.int32(0))
                    keys[cell] = (bits & ~number) | np.int32(cell)
                worst, n_held, finished = squares[q, last], np.uint64(0), False
                while not finished:
                    key = _VISITED
                    for cell in range(n_cells):
                        key = min(key, keys[cell])
                    bound = np.int32(key & ~number).view(np.float32)
                    finished = key == _VISITED or worst == 0 or bound > worst * scale * scale
                    if finished or n_held + np.uint64(depth) > len(held):
                        for at in range(n_held):
                            if held[at] < worst:
                                worst = _offer(squares, found, skips, q, held[at], held_rows[at])
                        n_held = np.uint64(0)
                        continue
                    keys[key & number] = _VISITED
                    top, best, nearest = first + (key & number) * depth, n_held, np.inf
                    for row in range(np.uint64(top), np.uint64(min(top + depth, n_rows))):
                        square = 0.0
                        for j in range(width):
                            gap = queries[q, j] - points[row, j]
                            square += gap * gap
                        square = np.inf if groups[row] == query_groups[q] else min(square, _LARGEST)
                        held[n_held], held_rows[n_held] = square, row
                        best, nearest = n_held if square < nearest else best, min(square, nearest)
                        n_held += np.uint64(1)
                    held[best] = np.inf
                    if nearest < worst:
                        worst = _offer(squares, found, skips, q, nearest, held_rows[best])


@kernel
def _offer(
    squares: np.ndarray, found: np.ndarray, skips: np.ndarray, q: int, square: float, row: int
) -> float:
    """Put a row in its place among the best, unless it is a copy to skip. Gives the worst."""
    # With one path through it, numba drops its reference counts, which cost more than the rest.
    place = last = np.uint64(squares.shape[1] - 1)
    skipped, one = (square == 0.0) & (skips[q] > 0), np.uint64(1)
    skips[q] -= skipped
    square, row = (squares[q, last], found[q, last]) if skipped else (square, row)
    while place > 0 and squares[q, place - one] > square:
        squares[q, place] = squares[q, place - one]
        found[q, place] = found[q, place - one]
        place -= one
    squares[q, place], found[q, place] = square, row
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
                if query_groups[q] < 0 or groups[row] != query_groups[q]:
                    worst = _offer(squares, found, skips, q, square, row)
    return opened
