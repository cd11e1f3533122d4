"""Telling measurements from settings, flags and small counts."""

import numpy as np

from offkilter.arrays import Floats, Ints

# Fewer values are settings, and the gaps between those say nothing.
FEW_VALUES = 12


def count_values(x: Floats) -> Ints:
    """How many different values each column has, blanks aside, up to FEW_VALUES."""

    def count(part: Floats) -> Ints:
        return 1 + np.count_nonzero(np.diff(np.sort(part.T)) > 0, axis=1)

    counts = count(x[: 3 * FEW_VALUES])
    if (few := counts < FEW_VALUES).any():
        counts[few] = count(x[:, few])
    return np.minimum(counts, FEW_VALUES)
