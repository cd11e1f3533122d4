"""Finding the rows at which a column's level jumps."""

import numpy as np

from offkilter.arrays import Floats
from offkilter.kernels.compiling import kernel


@kernel
def find_jumps(x: Floats, window: int, usual: Floats, counts: np.ndarray, at: np.ndarray) -> None:
    """Record in `at[j]`, until it is full, where column j's windows before and after lie apart.

    `usual` is the median move over one window. For independent normal rows it is about one
    standard deviation, and the windows' means must differ by more than six standard errors.
    """
    for i in range(window, x.shape[0] - window + 1):
        for j in range(x.shape[1]):
            step = x[i, j] - x[i - 1, j]
            # One seldom-taken branch is far quicker than several that go either way.
            near, far = x[i + 1, j] - x[i - 2, j], x[i + 2, j] - x[i - 3, j]
            slight = (abs(near) <= 1.5 * usual[j]) | (abs(far) <= 1.5 * usual[j])
            if slight | (not abs(step) > 2 * usual[j]) or counts[j] == at.shape[1]:
                continue
            sign = 1.0 if step > 0 else -1.0
            before, after, shift = -np.inf, np.inf, 0.0
            for k in range(window):
                earlier, later = sign * x[i - 1 - k, j], sign * x[i + k, j]
                if earlier == earlier and later == later:
                    before, after = max(before, earlier), min(after, later)
                    shift += later - earlier
                if after <= before:
                    break
            if after - before > 1.5 * usual[j] and shift > 4 * window * usual[j]:
                at[j, counts[j]] = i
                counts[j] += 1
