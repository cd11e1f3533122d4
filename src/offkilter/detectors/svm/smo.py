"""Sequential minimal optimisation on a kernel matrix that fits in memory."""

from typing import Any

import numpy as np

from offkilter.native.compiling import summing_kernel

# A search for the best row vectorises as an integer maximum once the row's number replaces the
# lowest bits of its value.
MAX_ROWS = 2048
_ROW = MAX_ROWS - 1
_MAGNITUDE = 2**63 - 1


@summing_kernel
def pair_steps(
    matrix: np.ndarray,
    diagonal: np.ndarray,
    alpha: np.ndarray,
    gradient: np.ndarray,
    cap: float,
    tolerance: float,
    n_steps: int,
) -> int:
    """Move weight between two rows at a time, in place, and return the number of steps made.

    The row with the least gradient gains, from the row that lowers the objective most (Fan, Chen
    and Lin 2005). It stops early once no two gradients are out of order by over `tolerance`.
    """
    least_curvature = 1e-3 * tolerance
    for step in range(n_steps):
        best: Any = -_MAGNITUDE
        for k in range(len(alpha)):
            bits = np.float64(-gradient[k]).view(np.int64)
            bits = bits ^ _MAGNITUDE if bits < 0 else bits
            key = bits & ~_ROW | k
            best = max(best, key if alpha[k] < cap else -_MAGNITUDE)
        if best == -_MAGNITUDE:
            return step
        i = best & _ROW
        gaining, lowest, own = matrix[i], gradient[i], diagonal[i]

        best = 0
        for k in range(len(alpha)):
            gap = gradient[k] - lowest
            curvature = own + diagonal[k] - 2.0 * gaining[k]
            curvature = curvature if curvature > least_curvature else least_curvature
            key = np.float64(gap / curvature * gap).view(np.int64) & ~_ROW | k
            best = max(best, key if (alpha[k] > 0.0) & (gap > tolerance) else 0)
        if best == 0:
            return step
        j = best & _ROW
        losing = matrix[j]

        curvature = max(own + diagonal[j] - 2.0 * gaining[j], least_curvature)
        room = cap - alpha[i]
        moved = min((gradient[j] - lowest) / curvature, room, alpha[j])
        alpha[i] = cap if moved == room else alpha[i] + moved
        alpha[j] -= moved
        for k in range(len(alpha)):
            gradient[k] += moved * (gaining[k] - losing[k])
    return n_steps
