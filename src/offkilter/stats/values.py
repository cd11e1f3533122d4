"""How many values a column has, and their ranks."""

import numpy as np
from scipy import special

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


def ranks_of_ties(ordered: Floats, ranks: Ints) -> tuple[Ints, Ints]:
    """For the values at `ranks` in each sorted line: how many are below, and how many not above."""
    n, is_tied = ordered.shape[1], ordered[:, 1:] == ordered[:, :-1]
    below, not_above = np.tile(ranks, (len(ordered), 1)), np.tile(ranks + 1, (len(ordered), 1))
    for j in np.flatnonzero(is_tied.any(axis=1)) if n > 1 else ():
        below[j], not_above[j] = (
            ordered[j].searchsorted(ordered[j, ranks], side) for side in ("left", "right")
        )
    return below, not_above


def normal_scores(x: Floats, n_knots: int) -> tuple[Floats, Floats]:
    """For each column, some of its values from the least to the greatest, and their scores."""
    n, ordered = len(x), np.sort(x.T)
    even = np.linspace(-1, 1, n_knots) * special.ndtri(n / (n + 1))
    ranks = np.rint(special.ndtr(even) * (n + 1) - 1).astype(int).clip(0, n - 1)
    below, not_above = ranks_of_ties(ordered, ranks)
    return np.ascontiguousarray(ordered[:, ranks]), special.ndtri(
        (below + not_above + 1) / (2 * n + 2)
    )
