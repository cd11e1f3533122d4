"""Differences that come from rounding alone, and are no evidence."""

import numpy as np

from offkilter.arrays import Floats, Mask


def has_moved(now: Floats, always: Floats) -> Mask:
    """Whether cells differ from their columns' constants. Passing through float32 is no move."""
    move = abs(now - always)
    moved = move > 1e-12 * abs(always)
    if moved.any():
        rounded = (now == always.astype(np.float32)) | (now.astype(np.float32) == always)
        moved &= ~rounded | (move >= 1)
    return moved
