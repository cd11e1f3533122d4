"""Each number's error, when it is predicted from the rest of its row and the two rows before."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.logs.order import APART, FOLLOWS
from offkilter.native.compiling import kernel

N_LAGS = 2
SPIKE = 5.0  # standard deviations of an error
N_STATES = N_LAGS + 1
_RIDGE = 0.01
# In standard deviations of the column. Finer errors are mostly rounding.
_LEAST_ERROR = 0.03


def fit_weights(z: Floats, links: Ints) -> tuple[Floats, Floats, Floats]:
    """Ridge regressions that give errors in standard deviations, as (1 + 3 p) x p weights; those
    deviations; and the held-out errors. `z` is in time order, with NaN in rows to pass over."""
    n, p = z.shape
    lagged = np.hstack([np.ones((n, 1)), *(np.roll(z, lag, axis=0) for lag in range(N_LAGS + 1))])
    follows = links == FOLLOWS
    usable = follows & np.roll(follows, 1) & ~np.isnan(lagged).any(axis=1)
    x, errors = lagged[usable], np.full((n, p), np.nan)
    folds = np.array_split(np.arange(len(x)), N_FOLDS)
    products = [x[fold].T @ x[fold] for fold in folds]
    total = np.sum(products, axis=0)
    for fold, own in zip(folds, products, strict=True):
        errors[np.flatnonzero(usable)[fold]] = x[fold] @ _ridge(total - own, p)
    held = abs(errors[usable]) if len(x) else np.ones((1, p))
    # A column that often has large errors must not drown out the quiet ones.
    spreads = np.maximum(np.sqrt((held**2).mean(axis=0)), np.quantile(held, 0.995, axis=0) / 3.3)
    spreads += _LEAST_ERROR
    return _ridge(total, p) / spreads, spreads, errors / spreads


def _ridge(products: Floats, p: int) -> Floats:
    n = max(products[0, 0], 1)
    mean = products[0, 1:] / n
    covariance = products[1:, 1:] / n - np.outer(mean, mean)
    ridge = _RIDGE + 0.3 * min(1.0, len(mean) / n) ** 5
    precision = np.linalg.inv(covariance + ridge * np.eye(len(mean)))
    weights = precision[:, :p] / precision.diagonal()[:p]
    return np.vstack([-mean @ weights, weights])


@kernel
def prediction_errors(z: Floats, links: Ints, weights: Floats, state: Floats) -> Floats:
    """NaN in rows with too little past. `state` holds the lags, then how many are known and
    whether the last row was a spike, which is kept out of them."""
    p = z.shape[1]
    out, errors, notes = np.full(z.shape, np.nan), np.empty(p), state[N_LAGS]
    for i in range(len(z)):
        if links[i] == APART:
            continue
        if links[i] != FOLLOWS:
            notes[:] = 0
        is_spike = False
        if notes[0] >= N_LAGS:
            for j in range(p):
                errors[j] = weights[0, j]
            for k in range(p):
                now, last, earlier = z[i, k], state[0, k], state[1, k]
                for j in range(p):
                    past = last * weights[1 + p + k, j] + earlier * weights[1 + 2 * p + k, j]
                    errors[j] += now * weights[1 + k, j] + past
            for j in range(p):
                out[i, j], is_spike = errors[j], is_spike | (abs(errors[j]) > SPIKE)
        for j in range(p):
            state[1, j], state[0, j] = state[0, j], z[i, j]
        if is_spike and not notes[1]:
            worst = np.abs(out[i]).argmax()
            state[0, worst] -= out[i, worst] / weights[1 + worst, worst]
        elif notes[0] < N_LAGS and np.abs(z[i]).max() > 2 * SPIKE:
            notes[0] = -1
        notes[0], notes[1] = min(notes[0] + 1, N_LAGS), is_spike
    return out
