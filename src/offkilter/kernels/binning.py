"""Loops that turn numbers into bins, and measure how far they lie beyond the usual range."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.kernels.compiling import kernel


@kernel
def count_edges_below(x: Floats, edges: Floats, codes: Ints) -> None:
    """`edges` has a line for each column. A blank gets -1."""
    for i in range(len(x)):
        for j in range(x.shape[1]):
            value = x[i, j]
            code = -int(value != value)
            for k in range(edges.shape[1]):
                code += value > edges[j, k]
            codes[i, j] = code


@kernel
def tail_costs(
    x: Floats, low: Floats, high: Floats, unit: Floats, bend: float, costs: Floats
) -> None:
    """It starts as the distance in units, and goes over to its root at about `bend` units."""
    for i in range(len(x)):
        for j in range(x.shape[1]):
            under, over = low[j] - x[i, j], x[i, j] - high[j]
            beyond = (under if under > over else over) / unit[j]
            distance = (beyond if beyond < 1e300 else 1e300) if beyond > 0 else 0.0
            costs[i, j] = bend * (np.sqrt(1 + 2 * distance / bend) - 1)
