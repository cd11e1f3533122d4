"""Differences that come from rounding alone, and are no evidence."""

import numpy as np

from offkilter.arrays import Floats, Mask

_ABOUT_ZERO = 1e-10


def has_moved(now: Floats, always: Floats) -> Mask:
    """Whether cells differ from their columns' constants. Passing through float32 is no move."""
    move = abs(now - always)
    moved = move > 1e-12 * abs(always)
    if moved.any():
        rounded = (now == always.astype(np.float32)) | (now.astype(np.float32) == always)
        moved &= ~rounded | (move >= 1)
    return moved


def is_float_noise(low: float, high: float) -> bool:
    """Whether values from `low` to `high` differ only in the last bits of their arithmetic."""
    size, ends = max(abs(low), abs(high)), np.array([low, high])
    if size < _ABOUT_ZERO and not (np.frexp(ends)[0] * 256 % 1).any():
        return True  # what a subtraction leaves over has only a few bits
    with np.errstate(over="ignore"):
        is_single = (ends.astype(np.float32) == ends).all()
    return high - low < min(size * (5e-7 if is_single else 1e-13), 1e-3)


def plainest(low: float, high: float) -> float:
    """The constant behind such values."""
    if low <= 0 <= high or max(abs(low), abs(high)) < 2 * (high - low):
        return 0.0
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if low <= value <= high)
