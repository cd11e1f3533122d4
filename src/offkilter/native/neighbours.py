"""Exact nearest neighbours: a k-d tree where it prunes well, matrix products elsewhere."""

from typing import NamedTuple

import numpy as np

from offkilter.native import neighbour_loops as loops
from offkilter.native.threads import slices, stop_if_cancelled
from offkilter.native.vectors import SINGLE_LANES, aligned

_QUERIES_AT_ONCE = 384
_GROUPS_AT_ONCE = 8
_DEEPEST_CELL = 16
_ROWS_HELD = 512
_TREE_PROBES = 16


class Neighbours(NamedTuple):
    """Queries x k, nearest first. Where too few rows qualify, infinity and -1 fill the line."""

    distances: np.ndarray
    indices: np.ndarray


class _Search(NamedTuple):
    """The state of some queries, in the order that the compiled loops take it."""

    queries: np.ndarray
    groups: np.ndarray
    skips: np.ndarray
    squares: np.ndarray
    found: np.ndarray

    @classmethod
    def begin(cls, queries: np.ndarray, k: int, skip: int, groups: np.ndarray | None) -> _Search:
        n = len(queries)
        return cls(
            np.require(queries, np.float64, ["C", "W"]),
            np.full(n, -1, np.int32) if groups is None else groups.astype(np.int32),
            np.full(n, skip, np.int64),
            np.full((n, k), np.inf),
            np.full((n, k), -1, np.int64),
        )

    def part(self, rows: slice) -> _Search:
        return _Search(*[field[rows] for field in self])


class NeighbourIndex:
    """Euclidean search among the rows of a finite array. Threads may share one index.

    `groups` gives each row a number from 0, such as its fold, that a query can exclude.
    """

    def __init__(self, points: np.ndarray, groups: np.ndarray | None = None) -> None:
        points = np.require(points, np.float64, ["C", "W"])
        groups = np.zeros(len(points), np.int32) if groups is None else groups.astype(np.int32)
        self._method = _pruning_tree(points, groups) or _Products(points, groups)

    def query(
        self, queries: np.ndarray, k: int, skip_copies: int = 1, groups: np.ndarray | None = None
    ) -> Neighbours:
        """The k nearest rows of each finite query, on one thread, whatever its batch.

        Up to `skip_copies` rows equal to the query are passed over, so by default an indexed
        row is not its own neighbour. So are rows of the query's own group, if `groups` is given.
        """
        search = _Search.begin(queries, k, skip_copies, groups)
        for rows in slices(len(queries), _QUERIES_AT_ONCE):
            stop_if_cancelled()
            self._method.run(search.part(rows))
        return Neighbours(np.sqrt(search.squares, out=search.squares), search.found)


class _Tree:
    def __init__(self, points: np.ndarray, groups: np.ndarray) -> None:
        n_rows, n_columns = points.shape
        n_leaves = -(-n_rows // loops.LEAF)
        self._depth = (n_leaves - 1).bit_length() + 1
        order = np.arange(n_rows)
        spans = np.zeros((2**self._depth - 1, 2), np.int64)
        spans[0, 1] = n_leaves
        boxes = np.empty((len(spans), 2, n_columns))
        leaves = np.zeros((n_leaves, n_columns, loops.LEAF))
        loops.build_tree(points.copy(), order, spans, boxes, leaves)
        self._arrays = order, spans, boxes, leaves, groups

    def run(self, search: _Search) -> int:
        room = np.empty(self._depth + 1, np.int64), np.empty(self._depth + 1), np.empty(loops.LEAF)
        return loops.walk_tree(*self._arrays, *search, *room)


def _pruning_tree(points: np.ndarray, groups: np.ndarray) -> _Tree | None:
    """A tree, if it searches faster than products do. Costs are measured nanoseconds a query."""
    n_rows, n_columns = points.shape
    if n_rows < 4096 or n_columns > 40 or (n_columns > 5 and points.size < 400_000):
        return None  # building it, or compiling it, would cost more than it can save
    tree = _Tree(points, groups)
    probes = _Search.begin(points[:: n_rows // _TREE_PROBES], 5, 1, None)
    rows_opened = tree.run(probes) * loops.LEAF / len(probes.queries)
    return tree if 7 * rows_opened < 1500 + n_rows * (n_columns + 2) / 45 else None


class _Products:
    """float32 products bound each distance from below, so that few need measuring in float64."""

    def __init__(self, points: np.ndarray, groups: np.ndarray) -> None:
        n_rows, n_columns = points.shape
        sample = np.sort(points[:: 1 + n_rows // 64], axis=0)
        centre = sample[len(sample) // 2]
        scale = 1.0 / max(float(points.max() - points.min()), 1e-100)
        # Rounding moves |q|^2 + |p|^2 - 2 q.p by less than the rest of |q|^2 + |p|^2.
        margin = 1 - (2 * n_columns + 16) * 2.0**-23
        # Deeper cells are fewer to choose among, and dearer to measure.
        depth = min(1 + int(np.sqrt(n_rows / (40 + 4 * n_columns))), _DEEPEST_CELL)
        n_blocks = -(-n_rows // (depth * SINGLE_LANES))
        lines = aligned((n_blocks * depth * (n_columns + 1), SINGLE_LANES), np.float32)
        loops.lay_panels(points, depth, centre, scale, margin, lines)
        self._fixed = points, groups, lines, depth, centre, scale, margin
        self._room = n_columns + 1, min(n_blocks * SINGLE_LANES, loops.CELLS_AT_ONCE)

    def run(self, search: _Search) -> None:
        height = loops.GROUP * min(-(-len(search.queries) // loops.GROUP), _GROUPS_AT_ONCE)
        width, n_cells = self._room
        left, least = np.zeros((height, width), np.float32), np.empty((height, n_cells), np.float32)
        room = np.empty(n_cells, np.int32), np.empty(_ROWS_HELD), np.empty(_ROWS_HELD, np.int64)
        loops.search_cells(*self._fixed, *search, left, least, *room)
