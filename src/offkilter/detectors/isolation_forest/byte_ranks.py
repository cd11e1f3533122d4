"""Floats as bytes that compare with a given set of thresholds exactly as the floats do.

A value is replaced by its rank among its column's thresholds. Ranks are cut into pages of 255
thresholds, and clipped to a byte on each. A value exceeds a threshold just when its byte on that
threshold's page reaches the threshold's byte.
"""

from typing import Any, NamedTuple

import numpy as np

from offkilter.native.compiling import kernel
from offkilter.native.vectors import BYTE_LANES, LANES, aligned, count_below

BLOCK = BYTE_LANES  # rows
_PAGE = 255
_SIGNED = -128  # AVX2 compares only signed bytes
_CELLS = 4  # grid cells for each threshold of a column
_WINDOW = LANES  # thresholds compared at once
_COLUMN = np.dtype(
    [(name, "i8") for name in ("n_thresholds", "first_threshold", "n_pages", "first_page")]
    + [("first_cell", "i8"), ("fullest_cell", "i8"), ("low", "f8"), ("cells_per_unit", "f8")],
    align=True,
)


class RankIndex(NamedTuple):
    columns: np.ndarray
    thresholds: np.ndarray  # each column's in order, then infinities for searches to run into
    grid: np.ndarray  # for each of a column's equal cells, how many thresholds are in lower cells


def index_thresholds(
    column: np.ndarray, threshold: np.ndarray
) -> tuple[RankIndex, np.ndarray, np.ndarray]:
    """The index of these thresholds, then the page and the byte of each."""
    counts = np.bincount(column)
    order = np.argsort(threshold)
    order = order[np.argsort(column[order].astype(np.uint16), kind="stable")]  # a radix sort
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - _starts(counts)[column[order]]

    padded = 2 * counts + _WINDOW
    columns = np.zeros(len(counts), _COLUMN)
    columns["n_thresholds"], columns["first_threshold"] = counts, _starts(padded)
    columns["n_pages"] = -(-counts // _PAGE)
    columns["first_page"] = _starts(columns["n_pages"])
    columns["first_cell"] = _starts(_CELLS * counts)
    thresholds = np.full(padded.sum(), np.inf)
    thresholds[columns["first_threshold"][column] + rank] = threshold
    index = RankIndex(columns, thresholds, np.zeros(_CELLS * len(threshold), np.uint32))
    _lay_grids(*index)
    return index, columns["first_page"][column] + rank // _PAGE, rank % _PAGE + 1 + _SIGNED


def byte_ranks(index: RankIndex, x: np.ndarray) -> np.ndarray:
    """The bytes of `x`, as blocks x pages x BLOCK rows. The last block is padded."""
    blocks = aligned((-(-len(x) // BLOCK), int(index.columns["n_pages"].sum()), BLOCK), np.int8)
    _fill_pages(x, *index, np.zeros(BLOCK), np.empty(BLOCK, np.uint32), blocks)
    return blocks


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


@kernel
def _cell(value: float, low: float, cells_per_unit: float, n_cells: int) -> np.uint32:
    """Rounding cannot spoil a rank: it is enough that the cell never falls as the value rises."""
    cell = (value - low) * cells_per_unit
    cell = cell if cell > 0.0 else 0.0  # also the NaN of a grid of no width
    return np.uint32(np.int32(cell if cell < n_cells - 1.0 else n_cells - 1.0))


@kernel
def _lay_grids(columns: np.ndarray, thresholds: np.ndarray, grid: np.ndarray) -> None:
    for column in columns:
        if column.n_thresholds == 0:
            continue
        own, cells = thresholds[column.first_threshold :], grid[column.first_cell :]
        n_cells = _CELLS * column.n_thresholds
        column.low = own[0]
        column.cells_per_unit = n_cells / abs(own[column.n_thresholds - 1] - own[0])
        for index in range(column.n_thresholds):
            cells[_cell(own[index], column.low, column.cells_per_unit, n_cells)] += 1
        below = 0
        for cell in range(n_cells):
            column.fullest_cell = max(column.fullest_cell, cells[cell])
            cells[cell], below = below, below + cells[cell]


@kernel
def _fill_pages(
    x: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    grid: np.ndarray,
    values: np.ndarray,
    ranks: np.ndarray,
    blocks: np.ndarray,
) -> None:
    for block in range(len(blocks)):
        rows = x[block * BLOCK : (block + 1) * BLOCK]
        for index, column in enumerate(columns):
            if column.n_thresholds == 0:
                continue
            for row in range(len(rows)):
                values[row] = rows[row, index]
            own, cells = thresholds[column.first_threshold :], grid[column.first_cell :]
            _rank(values, column, own, cells, ranks)
            for page in range(column.n_pages):
                clipped = blocks[block, column.first_page + page]
                for row in range(BLOCK):
                    rank = np.int32(ranks[row] - _PAGE * page)
                    clipped[row] = min(max(rank, np.int32(0)), np.int32(_PAGE)) + _SIGNED


@kernel
def _rank(
    values: np.ndarray, column: Any, thresholds: np.ndarray, cells: np.ndarray, ranks: np.ndarray
) -> None:
    """Count the thresholds below each value, with no branch that depends on the value.

    The grid gives a lower bound, bisection narrows crowded cells down to a window, and the window
    is compared at once. On normal data this takes a third of the time of plain bisection.
    """
    low, cells_per_unit, n_cells = column.low, column.cells_per_unit, _CELLS * column.n_thresholds
    for row in range(BLOCK):
        ranks[row] = _cell(values[row], low, cells_per_unit, n_cells)
    for row in range(BLOCK):
        ranks[row] = cells[ranks[row]]
    doubt = column.fullest_cell
    while doubt > _WINDOW:
        step = np.uint64((doubt + 1) // 2)
        for row in range(BLOCK):
            ranks[row] += step * (thresholds[ranks[row] + step - np.uint64(1)] < values[row])
        doubt //= 2
    for row in range(BLOCK):
        ranks[row] += count_below(thresholds, ranks[row], values[row])
