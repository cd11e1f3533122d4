"""The body of a table: the longest run of rows with the same kinds of cell.

What its rows look like tells records from the titles, names, limits and totals around them.
"""

import re
from dataclasses import dataclass

import numpy as np

from offkilter.tables.formats.grid import NUMBER, WORD, Grid
from offkilter.tables.formats.vocabulary import SUMMARY

FEWEST_ROWS = 5  # of a run that counts as a table beside another
# Numbers and dates; codes such as K7000; anything else with a digit.
_KEY_PATTERNS = (r"^\W{0,3}\d", r"^[^\s:]*\d\S*$", r"\d")


@dataclass(frozen=True, eq=False)
class Body:
    rows: np.ndarray
    fill: np.ndarray  # the share of each column's cells that are filled
    measured: np.ndarray  # whether a column holds numbers or dates
    numeric: np.ndarray
    key: int  # the first column that is mostly filled
    key_pattern: str | None  # what its cells look like, unless they are free words
    is_spaced: bool  # an empty row between records is usual, and so sets nothing apart

    @property
    def used(self) -> np.ndarray:
        return self.fill >= 0.5

    def has_key(self, cells: list[str]) -> bool:
        """Whether the row opens as a record does, where records have a look of their own."""
        return bool(self.key_pattern and re.search(self.key_pattern, cells[self.key]))


def find_body(grid: Grid, rows: np.ndarray) -> Body:
    """The body among `rows`, none of which is empty. Of two tables of like size, the first."""
    kinds, counts = grid.kinds[rows], grid.counts[rows]
    both = (kinds[1:] >= WORD) & (kinds[:-1] >= WORD)
    same = (both & (kinds[1:] == kinds[:-1])).sum(axis=1)
    overlap = (grid.filled[rows[1:]] & grid.filled[rows[:-1]]).sum(axis=1)
    has_values = grid.values[rows].any(axis=1)
    goes_on = (2 * same > both.sum(axis=1)) & (2 * overlap > np.maximum(counts[1:], counts[:-1]))
    runs = np.split(rows, 1 + np.flatnonzero(~goes_on | (has_values[1:] != has_values[:-1])))
    weights = [_weight(grid, run) / (10 if _is_form(grid, run) else 1) for run in runs]
    most = max(weights)
    run = next(
        run
        for run, weight in zip(runs, weights, strict=True)
        if weight == most
        or (2 * weight >= most and len(run) >= FEWEST_ROWS and not _is_form(grid, run))
    )
    near = _with_neighbours(grid, run, rows)
    values, words = grid.values[near].sum(axis=0), grid.words[near].sum(axis=0)
    measured = values > words
    fill = grid.filled[run].mean(axis=0)
    key = int((fill >= min(0.5, fill.max())).argmax())
    return Body(
        run,
        fill,
        measured,
        measured & (2 * (grid.kinds[near] == NUMBER).sum(axis=0) > values),
        key,
        _key_pattern([grid.rows[row][key] for row in run]),
        len(run) > 2 and bool(2 * np.count_nonzero(np.diff(run) > 1) >= len(run)),
    )


def _weight(grid: Grid, run: np.ndarray) -> float:
    """Width counts twice, since forms are narrow, and values count for more than words."""
    content = (grid.values[run].sum() + grid.words[run].sum() / 8) / len(run)
    return (len(run) - 0.5) * grid.counts[run].mean() * content


def _is_form(grid: Grid, run: np.ndarray) -> bool:
    """Whether the rows are pairs, each of a label in words and its entry."""
    if grid.counts[run].mean() > 2.2:
        return False
    return len({re.sub(r"[\W\d]", "", grid.label(row)) for row in run} - {""}) >= min(3, len(run))


def _with_neighbours(grid: Grid, run: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A run without values may be a stretch of failed readings, in a table that has values."""
    if grid.values[run].any():
        return run
    alike = rows[(grid.filled[rows] == grid.filled[run[-1]]).all(axis=1) & (rows > run[0])]
    with_values = alike[grid.values[alike].any(axis=1)]
    return with_values if 4 * len(with_values) > len(alike) else run


def _key_pattern(keys: list[str]) -> str | None:
    # Limits and totals stand at the ends of a run, so those have no say.
    keys = keys[len(keys) // 4 : len(keys) - len(keys) // 4][:60]
    keys = [key for key in keys if key and not SUMMARY.search(key)]
    for pattern in _KEY_PATTERNS:
        if sum(bool(re.search(pattern, key)) for key in keys) > 0.7 * len(keys):
            return pattern
    return None
