"""Change points: the rows at which a column's level moves abruptly."""

import numpy as np

from offkilter.arrays import Floats
from offkilter.native.compiling import kernel

WINDOW = 5
_CELLS_AT_ONCE = 128


def find_change_points(x: Floats, usual: Floats, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's number of change points, up to `most`, and the rows at which they are.

    At a change point, the window of rows before lies apart from the window after.

    `usual` is the median move over one window. For independent normal rows it is about one
    standard deviation, and the windows' means must differ by more than six standard errors.
    """
    counts, at = np.zeros(x.shape[1], np.int64), np.zeros((x.shape[1], most), np.int64)
    _find(x, x.ravel(), np.tile(usual, 1 + _CELLS_AT_ONCE // x.shape[1]), counts, at)
    return counts, at


@kernel
def _find(x: Floats, cells: Floats, usual: Floats, counts: np.ndarray, at: np.ndarray) -> None:
    """`usual` is repeated for several rows, which one vectorised look can nearly always clear."""
    width, end = x.shape[1], len(x) - WINDOW + 1
    for first in range(WINDOW, end, len(usual) // width):
        stop = min(first + len(usual) // width, end)
        start, suspect, row = np.uint64(first * width), False, np.uint64(width)
        for cell in range(np.uint64((stop - first) * width)):
            later, earlier, gap = start + cell, start + cell - row, 1.5 * usual[cell]
            step = cells[later] - cells[earlier]
            no_rise, no_fall = not step > 2 * usual[cell], not step < -2 * usual[cell]
            for _ in range(WINDOW - 1):
                later, earlier = later + row, earlier - row
                step = cells[later] - cells[earlier]
                no_rise, no_fall = no_rise | (step <= gap), no_fall | (step >= -gap)
            suspect |= not (no_rise & no_fall)
        for i in range(first, stop if suspect else first):
            for j in range(width):
                step = x[i, j] - x[i - 1, j]
                if not abs(step) > 2 * usual[j] or counts[j] == at.shape[1]:
                    continue
                sign = 1.0 if step > 0 else -1.0
                before, after, shift = -np.inf, np.inf, 0.0
                for k in range(WINDOW):
                    was, now = sign * x[i - 1 - k, j], sign * x[i + k, j]
                    if was == was and now == now:
                        before, after = max(before, was), min(after, now)
                        shift += now - was
                if after - before > 1.5 * usual[j] and shift > 4 * WINDOW * usual[j]:
                    at[j, counts[j]] = i
                    counts[j] += 1
