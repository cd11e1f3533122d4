"""-ln ABOF of queries, among all rows or among their nearest. Rows at distance 0 are skipped."""

import numpy as np

from offkilter.detectors.abod import angle_loops as loops
from offkilter.native.neighbours import NeighbourIndex
from offkilter.native.threads import slices, stop_if_cancelled

# Variances are relative to the largest value a pair can have.
_FLOOR = 1e-32
_ROUNDED_ZERO = 1e-26
# Moment sums lose about this factor of precision before the stable form takes over.
_MOST_CANCELLATION = 1e5
_LEAST_MOMENT = 1e-250
_WIDENINGS = (2, 4, 8)
_ROWS_AT_ONCE = 1024
_CELLS_AT_ONCE = 40_000
_STEPS_AT_ONCE = 50_000_000


class AllPairs:
    """Exact ABOD in O(rows columns^2) a query, from moment sums wherever those are accurate."""

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        size = max(_ROWS_AT_ONCE, points.shape[1])
        self._tiles = [points[rows].T.copy() for rows in slices(len(points), size)]

    def score(self, queries: np.ndarray) -> np.ndarray:
        queries = np.require(queries, np.float64, ["C", "W"])
        sums = np.zeros((len(queries), 4))
        first, second = np.empty(len(queries)), np.empty(len(queries))
        with np.errstate(all="ignore"):
            for rows in slices(len(queries), _CELLS_AT_ONCE // self._tiles[0].size + 1):
                stop_if_cancelled()
                first[rows], second[rows] = self._moments(queries[rows], sums[rows])
            w1, w2, w4, w6 = sums.T
            weight = w1**2 - w2
            factor = (second - w6) / weight - ((first - w4) / weight) ** 2
            scores = -np.log(factor)
            accurate = (second > _LEAST_MOMENT) & (second < _MOST_CANCELLATION * weight * factor)
        again = np.flatnonzero(~(accurate & np.isfinite(scores)))
        if len(again):
            every_row = np.arange(len(self._points))[None]
            scores[again] = _stable_scores(self._points, queries[again], every_row)[0]
        return scores

    def _moments(self, queries: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """|sum w u|^2 and |sum w u u'|^2. With few rows, their pair matrix has the same norm."""
        first = np.zeros(queries.shape)
        few_rows = len(self._points) < queries.shape[1]
        second = np.zeros((len(queries), *[min(self._points.shape)] * 2))
        for tile in self._tiles:
            arms = np.empty((len(queries), *tile.shape))
            loops.moment_terms(tile, queries, arms, first, sums)
            second += arms.mT @ arms if few_rows else arms @ arms.mT
        return np.einsum("ij,ij->i", first, first), np.einsum("ijk,ijk->i", second, second)


class NearestPairs:
    """FastABOD among the nearest of some distinct rows."""

    def __init__(self, points: np.ndarray, n_neighbors: int) -> None:
        self._points, self._n_neighbors = points, n_neighbors
        self._index = NeighbourIndex(points)

    def score(self, queries: np.ndarray) -> np.ndarray:
        queries = np.require(queries, np.float64, ["C", "W"])
        scores, zero = self._score(queries, self._n_neighbors)
        # On a grid, the neighbours of a central row can all stand at right angles. That gives
        # ABOF = 0, which would outrank every real outlier.
        again = np.flatnonzero(zero)
        for times in _WIDENINGS:
            if len(again):
                scores[again], zero = self._score(queries[again], times * self._n_neighbors)
                again = again[zero]
        return scores

    def _score(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        nearest = self._index.query(queries, min(k, len(self._points))).indices
        return _stable_scores(self._points, queries, nearest)


def _stable_scores(
    points: np.ndarray, queries: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores among the rows `chosen`, and where ABOF is 0 but for rounding."""
    n_chosen, n_columns = chosen.shape[1], points.shape[1]
    by_pairs = n_chosen <= 4 * n_columns + 16
    cost = n_chosen * (n_columns + 8) * (n_chosen if by_pairs else n_columns)
    variances, units = np.empty(len(queries)), np.empty(len(queries))
    for rows in slices(len(queries), _STEPS_AT_ONCE // cost + 1):
        stop_if_cancelled()
        own = chosen if len(chosen) == 1 else chosen[rows]
        loops.stable_variances(points, queries[rows], own, by_pairs, variances[rows], units[rows])
    return 4 * np.log(units) - np.log(np.maximum(variances, _FLOOR)), variances < _ROUNDED_ZERO
