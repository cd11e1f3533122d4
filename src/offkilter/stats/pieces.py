"""A smooth function as polynomials over even pieces, about as exact as itself and far faster."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats
from offkilter.native.compiling import summing_kernel

_TERMS = 8
_NODES = (1 - np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)) / 2 - 0.5  # Chebyshev's
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_NODES)).T


class Pieces(NamedTuple):
    low: float
    per_unit: float
    coefficients: Floats  # pieces x terms, the highest power first

    @classmethod
    def of(
        cls, function: Callable[[Floats], Floats], low: float, high: float, count: int = 48
    ) -> Pieces:
        x = low + (np.arange(count)[:, None] + 0.5 + _NODES) * (high - low) / count
        return cls(
            float(low),
            count / float(high - low),
            function(x.ravel()).reshape(x.shape) @ _TO_COEFFICIENTS,
        )

    def __call__(self, x: Floats) -> Floats:
        """NaN outside the range."""
        out = np.empty(len(x))
        _evaluate(x, self.low, self.per_unit, self.coefficients, out)
        return out


@summing_kernel
def _evaluate(x: Floats, low: float, per_unit: float, coefficients: Floats, out: Floats) -> None:
    for i in range(len(x)):
        place = (x[i] - low) * per_unit
        if 0 <= place < len(coefficients):
            piece, total = np.uint64(place), 0.0
            for k in range(_TERMS):
                total = total * (place - piece - 0.5) + coefficients[piece, k]
            out[i] = total
        else:
            out[i] = np.nan
