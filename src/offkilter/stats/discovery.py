"""False-discovery-rate control."""

import numpy as np

from offkilter.arrays import Floats


def discovery_cut(p_values: Floats, fdr: float, n_rows: int | None = None) -> float:
    """The largest p-value that Benjamini and Hochberg's rule flags, or -1 if it flags none.

    With `n_rows`, only the p-values up to `fdr` need be passed.
    """
    candidates = np.sort(p_values[p_values <= fdr])
    ranks = np.arange(1, len(candidates) + 1)
    passing = candidates[candidates <= fdr * ranks / max(n_rows or len(p_values), 1)]
    return float(passing[-1]) if len(passing) else -1.0
