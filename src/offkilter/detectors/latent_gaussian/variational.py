"""The variational fit of the latent Gaussian model: x ~ N(0, I), slots ~ softmax(W [x, 1]).

Both x and W get independent normal posteriors, each held as its means stacked on its log standard
deviations. They climb the evidence lower bound together, by Adam on one-sample gradients.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from offkilter.detectors.latent_gaussian.softmax import logit_gradients, noisy_softmax
from offkilter.native.adam import adam_step
from offkilter.native.threads import stop_if_cancelled

_BATCH_ROWS = 320
_LEAST_STEPS = 160
_LEAST_PASSES = 40
_RATE = 0.17
_OFFSET_VARIANCE = 25.0
# A column's prior variance leans on that of all columns as if by this many extra weights.
_POOLED_WEIGHTS = 2


class Posterior(NamedTuple):
    positions: np.ndarray  # 2 x dimensions x rows
    weights: np.ndarray  # 2 x slots x (dimensions + 1)
    bound: np.ndarray  # the bound per row, at even steps through the fit


class Gradient(NamedTuple):
    positions: np.ndarray
    weights: np.ndarray
    likelihood: np.ndarray  # of each cell under the noise drawn, columns x rows


def fit_posterior(
    slots: np.ndarray, starts: np.ndarray, n_latent: int, rng: np.random.Generator
) -> Posterior:
    """Fit rows x columns of slot numbers, -1 for a blank. The rows must be in random order."""
    indicators = one_hot(slots, starts[-1])
    components = _principal_components(indicators, n_latent, rng)
    n_batches = -(-len(slots) // _BATCH_ROWS)
    batches = [np.ascontiguousarray(batch.T) for batch in np.array_split(slots, n_batches, axis=0)]
    positions = [
        _Climber(np.stack([means, np.full_like(means, np.log(0.3))]))
        for means in np.array_split(components, n_batches, axis=1)
    ]
    weights = _Climber(_initial_weights(indicators.sum(axis=0), starts, len(components)))
    prior = np.ones_like(weights.values[0])
    prior[:, -1] = _OFFSET_VARIANCE
    noise = _Noise(starts[-1] + len(components), batches[0].shape[1], rng)

    n_passes = max(_LEAST_PASSES, -(-_LEAST_STEPS // n_batches))
    bound = []
    for sweep in range(n_passes):
        rate = _RATE * min(1, 2 * (1 - sweep / n_passes))
        reviewing = (sweep + 1) % (n_passes // _LEAST_PASSES) == 0
        total = 0.0
        for batch, position in zip(batches, positions, strict=True):
            stop_if_cancelled()
            gradient = bound_gradient(
                batch, starts, position.values, weights.values, prior, noise.draw(batch.shape[1]),
                len(slots) / batch.shape[1],
            )  # fmt: skip
            if reviewing:
                total += np.log(gradient.likelihood[batch >= 0]).sum()
                total -= divergence(position.values, 1.0)
            position.climb(gradient.positions, rate)
            weights.climb(gradient.weights, rate / n_batches**0.25)
        if reviewing:
            bound.append((total - divergence(weights.values, prior)) / len(slots))
            if 8 * sweep >= n_passes and len(components):
                prior[:, :-1] = _column_variances(weights.values, starts)[:, None]
    stacked = np.concatenate([position.values for position in positions], axis=2)
    return Posterior(stacked, weights.values, np.array(bound, dtype=float))


def bound_gradient(
    slots: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    noise: np.ndarray,
    n_batches: float,
) -> Gradient:
    """The bound's gradient on a batch (columns x rows), for one draw of standard normal noise.

    `noise` has a line for each slot, then for each dimension. The weights' gradient counts the
    batch `n_batches` times, to stand for the whole table.
    """
    logit_noise, position_noise = noise[: starts[-1]], noise[starts[-1] :]
    spread = np.exp(positions[1])
    shift = spread * position_noise
    points = np.ones((len(shift) + 1, shift.shape[1]), np.float32)
    np.add(positions[0], shift, out=points[:-1])
    squares, variances = points * points, np.exp(2 * weights[1])

    by_mean, by_variance = np.empty_like(logit_noise), variances @ squares
    likelihood = np.zeros(slots.shape, np.float32)
    np.sqrt(by_variance, out=by_variance)
    noisy_softmax(weights[0] @ points, by_variance, logit_noise, starts, by_mean)
    logit_gradients(slots, starts, logit_noise, by_mean, by_variance, likelihood)

    by_point = (weights[0].T @ by_mean + points * (variances.T @ by_variance))[:-1]
    by_position, by_weight = np.empty_like(positions), np.empty_like(weights)
    by_position[0] = by_point - positions[0]
    by_position[1] = by_point * shift + 1 - spread * spread
    by_weight[0] = n_batches * (by_mean @ points.T) - weights[0] / prior
    by_weight[1] = variances * (n_batches * (by_variance @ squares.T) - 1 / prior) + 1
    return Gradient(by_position, by_weight, likelihood)


def divergence(posterior: np.ndarray, prior_variance: np.ndarray | float) -> float:
    """KL from independent normals to centred ones."""
    means, log_sds = posterior
    moments = (means * means + np.exp(2 * log_sds)) / prior_variance
    return float((moments - 1 + np.log(prior_variance) - 2 * log_sds).sum() / 2)


def one_hot(slots: np.ndarray, n_slots: int) -> sparse.csr_array:
    present = slots >= 0
    ends = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    ones = np.ones(ends[-1], np.float32)
    return sparse.csr_array((ones, slots[present], ends), shape=(len(slots), n_slots))


def column_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each slot, the sum of `values` over the slots of its column."""
    return np.repeat(np.add.reduceat(values, starts[:-1]), np.diff(starts), axis=0)


class _Climber:
    """An array, with the running moments that Adam keeps of its gradient."""

    def __init__(self, start: np.ndarray) -> None:
        self._state = np.zeros((3, start.size), np.float32)
        self._state[0] = start.ravel()
        self._n_steps = 0
        self.values = self._state[0].reshape(start.shape)

    def climb(self, gradient: np.ndarray, rate: float) -> None:
        self._n_steps += 1
        adam_step(self._state, gradient.ravel(), self._n_steps, -rate)


class _Noise:
    """Random windows on one pool of normal draws. Fresh ones would cost more than the step."""

    def __init__(self, n_lines: int, most_rows: int, rng: np.random.Generator) -> None:
        self._n_lines = n_lines
        self._pool = rng.standard_normal(n_lines * most_rows + 2**15, dtype=np.float32)
        self._rng = rng

    def draw(self, n_rows: int) -> np.ndarray:
        start = int(self._rng.random() * 2**15)
        return self._pool[start : start + self._n_lines * n_rows].reshape(-1, n_rows)


def _principal_components(
    indicators: sparse.csr_array, most: int, rng: np.random.Generator
) -> np.ndarray:
    """The rows' leading principal components at variance 1, and no more than the rank allows."""
    n_rows, n_slots = indicators.shape
    sketch = rng.standard_normal((n_slots, most + 8))
    for _ in range(3):
        projected = indicators @ sketch
        basis = np.linalg.qr(projected - projected.mean(axis=0)).Q
        basis -= basis.mean(axis=0)
        sketch = indicators.T @ basis
    _, sizes, rotation = np.linalg.svd(sketch, full_matrices=False)
    n_kept = min(most, np.count_nonzero(sizes > 1e-4))
    return np.sqrt(n_rows) * rotation[:n_kept] @ basis.T


def _initial_weights(counts: np.ndarray, starts: np.ndarray, n_latent: int) -> np.ndarray:
    """Start at the model of independent columns."""
    weights = np.zeros((2, len(counts), n_latent + 1))
    logs = np.log(counts + 0.5)
    weights[0, :, -1] = logs - column_sums(logs, starts) / column_sums(np.ones_like(logs), starts)
    weights[1] = np.log(0.1)
    return weights


def _column_variances(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The prior variance of each slot's slopes that best suits its column.

    It falls to nothing for a column that is independent of the rest, which switches it off.
    """
    moments = (weights[0, :, :-1] ** 2 + np.exp(2 * weights[1, :, :-1])).sum(axis=1)
    n_latent = weights.shape[2] - 1
    pooled = _POOLED_WEIGHTS * moments.mean() / n_latent
    sizes = n_latent * column_sums(np.ones_like(moments), starts)
    return (column_sums(moments, starts) + pooled) / (sizes + _POOLED_WEIGHTS)
