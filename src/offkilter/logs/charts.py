"""Evidence that builds up over rows: EWMA charts of the prediction errors, and frozen values."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.order import APART, FOLLOWS
from offkilter.logs.residuals import SPIKE
from offkilter.native.compiling import kernel

SMOOTHING, CLIP = 0.1, 8.0
N_EWMA_STATES, N_FREEZE_STATES = 7, 3
# A quick average that falls this far below the slow one, in its standard deviations, ends it.
_QUICK, _RELEASE = 0.5, 2.5


@kernel
def ewmas(errors: Floats, links: Ints, sizes: Floats, state: Floats) -> tuple[Floats, Floats]:
    """Of each column's errors, and of their sizes beyond the usual `sizes`: 2 x rows x columns.
    Also for how many rows each has been clear of 0.

    A lone spike does not enter. An average starts again once the latest rows plainly disagree
    with it, so that an alarm ends with its fault.
    """
    n, p = errors.shape
    out, ages = np.zeros((2, n, p)), np.zeros((2, n, p))
    for i in range(n):
        if links[i] == APART:
            continue
        if links[i] != FOLLOWS:
            state[:] = 0
        is_spike = False
        for j in range(p):
            is_spike |= abs(errors[i, j]) > SPIKE
        enters, state[6, 0] = not is_spike or state[6, 0] > 0, is_spike
        for chart in range(2):
            slow, quick, age = state[chart], state[2 + chart], state[4 + chart]
            noise = 0.35 if chart else 0.58  # of the quick average
            for j in range(p):
                if enters and errors[i, j] == errors[i, j]:
                    error = min(max(errors[i, j], -CLIP), CLIP)
                    value = abs(error) - sizes[j] if chart else error
                    slow[j] += SMOOTHING * (value - slow[j])
                    quick[j] += _QUICK * (value - quick[j])
                    fall = (slow[j] - quick[j]) * np.sign(slow[j])
                    if fall > _RELEASE * noise and abs(quick[j]) < abs(slow[j]) / 2:
                        slow[j] = quick[j] / 2
                    age[j] = age[j] + 1 if abs(slow[j]) > 0.6 * noise else 0
                elif enters:
                    slow[j] *= 1 - SMOOTHING
                out[chart, i, j], ages[chart, i, j] = slow[j], age[j]
    return out, ages


@kernel
def freezes(x: Floats, links: Ints, coarse: Floats, state: Floats) -> Floats:
    """For how many rows each cell has had its value. It counts as 1 while the column's smallest
    step so far is `coarse`, as when an export has fewer decimals."""
    out = np.ones(x.shape)
    last, length, least_step = state[0], state[1], state[2]
    for i in range(len(x)):
        for j in range(x.shape[1] if links[i] != APART else 0):
            step = abs(x[i, j] - last[j]) if links[i] == FOLLOWS else np.nan
            length[j] = length[j] + 1 if step == 0 else 1
            if step > 0 and not step >= least_step[j]:
                least_step[j] = step
            last[j] = x[i, j]
            if length[j] > 1 and not _is_coarse(x[i, j], least_step[j], coarse[j]):
                out[i, j] = length[j]
    return out


@kernel
def _is_coarse(value: float, least_step: float, coarse: float) -> bool:
    """The value is a multiple of a power of ten that is coarse, and no finer step was seen."""
    unit = 10.0 ** np.ceil(np.log10(coarse))
    is_round = unit <= 1 and abs(value / unit - np.rint(value / unit)) < 1e-3
    return bool(is_round and not least_step < 0.9 * unit)
