"""Growing isolation trees, walking a few rows down them, and turning path lengths into scores."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from offkilter.arrays import Floats
from offkilter.native.compiling import kernel, summing_kernel
from offkilter.native.threads import slices, spread
from offkilter.stored import Stored

# Trees are grown in batches of about this many sampled rows, which share the threads.
_BATCH_ROWS = 2**16


class Trees(Stored, tag="trees"):
    """The nodes of all trees, in flat arrays.

    A row moves from a node to `left`, or to `left + 1` if its `column` exceeds the `threshold`.
    A leaf leads to itself. Children are numbered in the order in which a depth-first, left-first
    visit meets their parents.

    A leaf's path `length` is one byte, counting `units` to a level, so that sums are exact in any
    order. Each tree rounds at its own random offset, so that the rounding averages out.
    """

    roots: Annotated[NDArray[np.uint32], "m < n"]
    left: Annotated[NDArray[np.uint32], "n"]
    column: Annotated[NDArray[np.uint32], "n < P"]
    threshold: Annotated[Floats, "n"]
    length: Annotated[NDArray[np.uint8], "n"]
    depth: int
    units: int


def average_path_length(n_rows: int) -> np.ndarray:
    """c(0), ..., c(n_rows): how many more splits would isolate one row of a leaf that size."""
    n = np.arange(3, n_rows + 1)
    return np.append([0, 0, 1], 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n)


def grow(x: np.ndarray, n_trees: int, n_sampled: int, rng: np.random.Generator) -> Trees:
    """Grow each tree on `n_sampled` rows of `x` (at least 2), drawn without replacement."""
    depth = math.ceil(math.log2(n_sampled))
    leaf_lengths = average_path_length(n_sampled)
    units = int(254 / (depth + leaf_lengths[-1]))
    batches = slices(n_trees, max(1, _BATCH_ROWS // n_sampled))
    seeds = rng.integers(2**63, size=len(batches))

    def grow_batch(index: int) -> list[np.ndarray]:
        roots = np.empty(batches[index].stop - batches[index].start, np.uint32)
        room = len(roots) * (2 * n_sampled - 1)
        nodes = [np.zeros(room, kind) for kind in (np.uint32, np.uint32, np.float64, np.uint8)]
        own_rng = np.random.default_rng(seeds[index])
        n_nodes = _grow(x, depth, units, leaf_lengths, own_rng, roots, *nodes)
        return [roots, *(field[:n_nodes].copy() for field in nodes)]

    grown = spread(grow_batch, range(len(batches)), "Growing trees" if len(batches) > 1 else None)
    first_node = 0
    for roots, left, *_ in grown:
        roots += first_node
        left += first_node
        first_node += len(left)
    roots, left, column, threshold, length = map(np.concatenate, zip(*grown, strict=True))
    return Trees(roots, left, column, threshold, length, depth, units)


def walk(trees: Trees, x: np.ndarray) -> np.ndarray:
    """Each row's path length summed over the trees, in the trees' units."""
    totals = np.empty(len(x))
    nodes = trees.left, trees.column, trees.threshold, trees.length
    _walk(x, trees.roots, *nodes, trees.depth, totals)
    return totals


@summing_kernel
def totals_to_scores(
    totals: np.ndarray, average_total: float, x: np.ndarray, ranges: np.ndarray
) -> None:
    """In place: average_total / total, times one plus how far the row's cells lie out of range.

    The rows of `ranges` hold each column's least value, its greatest, and one over their distance.
    """
    for row in range(x.shape[0]):
        overshoot = 0.0
        for column in range(x.shape[1]):
            under, over = ranges[0, column] - x[row, column], x[row, column] - ranges[1, column]
            beyond = under if under > over else over
            overshoot += (beyond if beyond > 0.0 else 0.0) * ranges[2, column]
        totals[row] = (1 + overshoot) * average_total / totals[row]


@kernel
def _walk(
    x: np.ndarray,
    roots: np.ndarray,
    left: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    length: np.ndarray,
    depth: int,
    totals: np.ndarray,
) -> None:
    reached = np.empty(len(roots), np.uint32)
    for row in range(len(x)):
        for tree in range(len(roots)):
            reached[tree] = roots[tree]
        # Level by level and free of branches, so that the trees' loads overlap.
        for _ in range(depth):
            for tree in range(len(roots)):
                node = reached[tree]
                reached[tree] = left[node] + (x[row, column[node]] > threshold[node])
        total = 0
        for tree in range(len(roots)):
            total += length[reached[tree]]
        totals[row] = total


@kernel
def _grow(
    x: np.ndarray,
    max_depth: int,
    units: int,
    leaf_lengths: np.ndarray,
    rng: np.random.Generator,
    roots: np.ndarray,
    left: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    length: np.ndarray,
) -> int:
    n_sampled = len(leaf_lengths) - 1
    rows, columns = np.empty(x.shape[0], np.uint32), np.empty(x.shape[1], np.uint32)
    for order in (rows, columns):
        for i in range(len(order)):
            order[i] = i
    values = np.empty(n_sampled)
    n_nodes = 0
    for tree in range(len(roots)):
        for i in range(n_sampled):
            _draw(rows, i, rng.random())
        rounding = rng.random()
        roots[tree] = n_nodes
        # A node holds rows[start:stop], and columns[:n_constant] are known not to vary there.
        waiting = [(n_nodes, 0, n_sampled, 0, 0)]
        n_nodes += 1
        while waiting:
            node, start, stop, depth, n_constant = waiting.pop()
            low = high = 0.0
            while depth < max_depth and stop - start > 1 and n_constant < len(columns):
                _draw(columns, n_constant, rng.random())
                column[node] = columns[n_constant]
                low, high = _gather(x, column[node], rows, start, stop, values)
                if low < high:
                    break
                n_constant += 1
            if low == high:
                left[node], threshold[node] = node, np.inf
                length[node] = int(units * (depth + leaf_lengths[stop - start]) + rounding)
                continue
            cut = low + rng.random() * (high - low)
            left[node], threshold[node] = n_nodes, cut if cut < high else low
            middle = _partition(rows, start, stop, values, threshold[node])
            waiting.append((n_nodes + 1, middle, stop, depth + 1, n_constant))
            waiting.append((n_nodes, start, middle, depth + 1, n_constant))
            n_nodes += 2
    return n_nodes


@kernel
def _draw(items: np.ndarray, position: int, uniform: float) -> None:
    """Swap a random one of items[position:] into that position."""
    drawn = position + int(uniform * (len(items) - position))
    items[position], items[drawn] = items[drawn], items[position]


@kernel
def _gather(
    x: np.ndarray, column: int, rows: np.ndarray, start: int, stop: int, values: np.ndarray
) -> tuple[float, float]:
    """Copy a node's values in one column to values[start:stop], and give their range."""
    low, high = np.inf, -np.inf
    for i in range(np.uint64(start), np.uint64(stop)):  # unsigned: no test for negative indices
        value = values[i] = x[rows[i], column]
        low = value if value < low else low
        high = value if value > high else high
    return low, high


@kernel
def _partition(rows: np.ndarray, start: int, stop: int, values: np.ndarray, cut: float) -> int:
    """Move the rows whose value is at most `cut` to the front, and give where the rest begin."""
    middle = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        rows[i], rows[middle] = rows[middle], rows[i]
        middle += np.uint64(values[i] <= cut)
    return int(np.int64(middle))
