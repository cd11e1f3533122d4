"""Exact nearest neighbours: a k-d tree where it prunes well, matrix products elsewhere."""

from typing import NamedTuple

import numpy as np

from offkilter.kernels import neighbour_loops as loops
from offkilter.kernels.threads import slices, stop_if_cancelled

_QUERIES_AT_ONCE = 192
_ROWS_AT_ONCE = 2048
_N_LANES = 32
_TREE_MIN_ROWS = 1000
_TREE_MAX_COLUMNS = 40
_TREE_PROBES = 32
# A row costs the tree about this many times what it costs the matrix product.
_TREE_HANDICAP = 8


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
    def begin(cls, queries: np.ndarray, k: int, skip: int, groups: np.ndarray | None) -> "_Search":
        n = len(queries)
        return cls(
            np.require(queries, np.float64, ["C", "W"]),
            np.full(n, -1, np.int32) if groups is None else groups.astype(np.int32),
            np.full(n, skip, np.int64),
            np.full((n, k), np.inf),
            np.full((n, k), -1, np.int64),
        )

    def part(self, rows: slice) -> "_Search":
        return _Search(*[field[rows] for field in self])


class NeighbourIndex:
    """Euclidean search among the rows of a finite array. Threads may share one index.

    `groups` gives each row a number from 0, such as its fold, that a query can exclude.
    `tree=False` saves building and compiling a tree where few rows will be searched.
    """

    def __init__(
        self, points: np.ndarray, groups: np.ndarray | None = None, tree: bool = True
    ) -> None:
        points = np.require(points, np.float64, ["C", "W"])
        n_rows, n_columns = points.shape
        groups = np.zeros(n_rows, np.int32) if groups is None else groups.astype(np.int32)
        self._method: _Tree | _Products
        if tree and n_rows >= _TREE_MIN_ROWS and n_columns <= _TREE_MAX_COLUMNS:
            self._method = _Tree(points, groups)
            probes = _Search.begin(points[:: n_rows // _TREE_PROBES], 5, 1, None)
            rows_opened = self._method.run(probes) * loops.LEAF / len(probes.queries)
            if rows_opened * _TREE_HANDICAP < n_rows + _ROWS_AT_ONCE:
                return
        self._method = _Products(points, groups)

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


class _Products:
    """float32 products bound each distance from below, so that few need measuring in float64."""

    def __init__(self, points: np.ndarray, groups: np.ndarray) -> None:
        n_rows, n_columns = points.shape
        self._points, self._groups = points, groups
        # In a sorted table nearly every row would be the best so far.
        self._order = np.argsort(np.arange(n_rows) * 0.6180339887498949 % 1.0)
        sample = np.sort(points[self._order[:63]], axis=0)
        self._centre = sample[len(sample) // 2]
        self._scale = 1.0 / max(float(points.max() - points.min()), 1e-100)
        # Rounding moves |q|^2 + |p|^2 - 2 q.p by less than this share of |q|^2 + |p|^2.
        self._rounding = (2 * n_columns + 16) * 2.0**-23
        self._tiles = [self._tile(rows) for rows in slices(n_rows, _ROWS_AT_ONCE)]
        self._first_groups = np.resize(groups[self._order[:_ROWS_AT_ONCE]], self._tiles[0].shape[1])

    def _tile(self, rows: slice) -> np.ndarray:
        moved = (self._points[self._order[rows]] - self._centre) * self._scale
        width = -(-len(moved) // loops.RUN) * loops.RUN
        tile = np.zeros((moved.shape[1] + 1, width), np.float32)
        tile[:-1, : len(moved)] = -2.0 * moved.T
        tile[-1, : len(moved)] = self._least_squares(moved)
        tile[-1, len(moved) :] = 1e37  # padding lies beyond every row
        return tile

    def _least_squares(self, moved: np.ndarray) -> np.ndarray:
        return (1 - self._rounding) * np.einsum("ij,ij->i", moved, moved)

    def run(self, search: _Search) -> None:
        n_queries, k = search.found.shape
        left = np.ones((n_queries, len(self._centre) + 1), np.float32)
        # Moving a remote query nearer keeps the bound true, and float32 from overflowing.
        reach = 1e12 / self._scale
        moved = np.minimum(np.maximum(search.queries - self._centre, -reach), reach) * self._scale
        left[:, :-1] = moved
        offsets = self._least_squares(moved) - 1e-35  # for underflow
        room = np.empty(n_queries * self._tiles[0].shape[1], np.float32)
        ceilings, lanes = np.empty(n_queries), np.empty(_N_LANES, np.float32)
        fixed = self._points, self._order, self._groups, *search
        for number, tile in enumerate(self._tiles):
            bounds = room[: n_queries * tile.shape[1]].reshape(n_queries, -1)
            np.dot(left, tile, out=bounds)
            if number == 0:
                groups = self._first_groups, search.groups
                loops.find_ceilings(bounds, offsets, self._rounding, *groups, k, lanes, ceilings)
            loops.refine(bounds, offsets, ceilings, self._scale**2, number * _ROWS_AT_ONCE, *fixed)
