"""A Chebyshev series in one pass. NumPy makes three for every term."""

import numpy as np
from numpy.polynomial import Chebyshev

from offkilter.arrays import Floats
from offkilter.native.compiling import kernel

_VALUES_AT_ONCE = 256


def chebyshev(series: Chebyshev, x: Floats) -> Floats:
    offset, factor = series.mapparms()
    values = offset + factor * x
    _clenshaw(series.coef, values, np.empty(_VALUES_AT_ONCE), np.empty(_VALUES_AT_ONCE))
    return values


@kernel
def _clenshaw(terms: np.ndarray, values: Floats, near: Floats, far: Floats) -> None:
    for start in range(0, len(values), len(near)):
        x = values[start : start + len(near)]
        for i in range(len(x)):
            near[i] = far[i] = 0.0
        for term in terms[:0:-1]:
            for i in range(len(x)):
                near[i], far[i] = term + 2 * x[i] * near[i] - far[i], near[i]
        for i in range(len(x)):
            x[i] = terms[0] + x[i] * near[i] - far[i]
