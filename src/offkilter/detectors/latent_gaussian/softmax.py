"""The inner loops of fitting softmax models, in float32.

Arrays are slots x rows, so that every loop runs along the rows and vectorises. The slots of
column d are `starts[d]:starts[d + 1]`.
"""

import numpy as np
from numpy import float32

from offkilter.native.compiling import summing_kernel

# No slot falls further than this below its column's likeliest, so no probability is zero.
_LOWEST_LOGIT = -30.0


@summing_kernel
def _exp(x: float32) -> float32:
    """exp(x) for x <= 0, to about 1e-5. numba's own exp does not vectorise."""
    t = max(x, float32(_LOWEST_LOGIT)) * float32(1 / 64)
    y = float32(1 / 24) + t * (float32(1 / 120) + t * float32(1 / 720))
    y = float32(1) + t * (float32(1) + t * (float32(1 / 2) + t * (float32(1 / 6) + t * y)))
    for _ in range(6):
        y *= y
    return y


@summing_kernel
def noisy_softmax(
    mean: np.ndarray, sd: np.ndarray, noise: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """Put the softmax of `mean + sd * noise`, within each column's slots, in `out`."""
    n_rows = mean.shape[1]
    top = np.empty(n_rows, float32)
    total = np.empty(n_rows, float32)
    for column in range(len(starts) - 1):
        for row in range(n_rows):
            top[row] = -np.inf
            total[row] = 0
        for slot in range(starts[column], starts[column + 1]):
            for row in range(n_rows):
                logit = mean[slot, row] + sd[slot, row] * noise[slot, row]
                out[slot, row] = logit
                top[row] = max(top[row], logit)
        for slot in range(starts[column], starts[column + 1]):
            for row in range(n_rows):
                odds = _exp(out[slot, row] - top[row])
                out[slot, row] = odds
                total[row] += odds
        for slot in range(starts[column], starts[column + 1]):
            for row in range(n_rows):
                out[slot, row] /= total[row]


@summing_kernel
def logit_gradients(
    slots: np.ndarray,
    starts: np.ndarray,
    noise: np.ndarray,
    probability: np.ndarray,
    sd: np.ndarray,
    likelihood: np.ndarray,
) -> None:
    """Differentiate ln p(observed slots) through `noisy_softmax`, in place.

    `probability` becomes the gradient by the mean, and `sd` twice the gradient by the variance.
    `likelihood` gains each observed slot's probability. A slot of -1 is a blank, and adds nothing.
    """
    for column in range(len(starts) - 1):
        for slot in range(starts[column], starts[column + 1]):
            for row in range(slots.shape[1]):
                observed = float32(slots[column, row] == slot)
                present = float32(slots[column, row] >= 0)
                residual = observed - present * probability[slot, row]
                likelihood[column, row] += observed * probability[slot, row]
                probability[slot, row] = residual
                sd[slot, row] = residual * noise[slot, row] / sd[slot, row]


@summing_kernel
def _add_up(log_table: np.ndarray, slots: np.ndarray, total: np.ndarray) -> None:
    """ln p(row | component) for each component of a mixture."""
    for component in range(len(total)):
        total[component] = 0
    for slot in slots:
        if slot >= 0:
            for component in range(len(total)):
                total[component] += log_table[slot, component]


@summing_kernel
def _to_weights(values: np.ndarray) -> float:
    """Replace log-likelihoods by their softmax, and return the log of their mean."""
    # Eight running maxima, as a single one would not vectorise.
    tops = np.full(8, values[0])
    whole = len(values) // 8
    for block in range(whole):
        for lane in range(8):
            tops[lane] = max(tops[lane], values[8 * block + lane])
    top = tops[0]
    for value in tops:
        top = max(top, value)
    for value in values[8 * whole :]:
        top = max(top, value)
    total = float32(0)
    for i in range(len(values)):
        values[i] = _exp(values[i] - top)
        total += values[i]
    for i in range(len(values)):
        values[i] /= total
    return top + np.log(total / len(values))


@summing_kernel
def mixture_posterior(
    log_table: np.ndarray, slots: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    """Weigh the components of an even mixture against each row of `slots` (rows x columns).

    `log_table` is ln p(slot | component). `out[row]` gets the posterior mean of each of
    `features` (features x components, maybe none), then ln p(row).
    """
    weights = np.empty(log_table.shape[1], float32)
    for row in range(len(slots)):
        _add_up(log_table, slots[row], weights)
        out[row, len(features)] = _to_weights(weights)
        for feature in range(len(features)):
            mean = float32(0)
            for component in range(len(weights)):
                mean += weights[component] * features[feature, component]
            out[row, feature] = mean


@summing_kernel
def mixture_conditionals(
    table: np.ndarray, log_table: np.ndarray, starts: np.ndarray, slots: np.ndarray, out: np.ndarray
) -> None:
    """Put p(slot | the row's other columns) in `out` (rows x slots)."""
    total = np.empty(table.shape[1], float32)
    weights = np.empty(table.shape[1], float32)
    for row in range(len(slots)):
        _add_up(log_table, slots[row], total)
        for column in range(len(starts) - 1):
            own, present = max(slots[row, column], 0), float32(slots[row, column] >= 0)
            for component in range(len(total)):
                weights[component] = total[component] - present * log_table[own, component]
            _to_weights(weights)
            for slot in range(starts[column], starts[column + 1]):
                probability = float32(0)
                for component in range(len(total)):
                    probability += weights[component] * table[slot, component]
                out[row, slot] = probability


@summing_kernel
def discount_pairs(
    table: np.ndarray, bonus: np.ndarray, pairs: np.ndarray, factors: np.ndarray
) -> None:
    """In each component, scale whichever slot of each pair has the lesser `table + bonus`."""
    least = float32(np.exp(_LOWEST_LOGIT))
    for pair in range(len(pairs)):
        a, b, factor = pairs[pair, 0], pairs[pair, 1], factors[pair]
        for component in range(table.shape[1]):
            first, second = table[a, component], table[b, component]
            second_wins = first + bonus[a, component] < second + bonus[b, component]
            table[a, component] = max(first * factor, least) if second_wins else first
            table[b, component] = second if second_wins else max(second * factor, least)
