"""Training a network to restore rows in which some cells were swapped for other rows'.

scikit-learn's MLP is not used: its steps take three times as long, it cannot resume from saved
arrays, and it turns Ctrl-C into a warning.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from offkilter import progress
from offkilter.detectors.autoencoder.network import Network, initial_parameters
from offkilter.native.adam import adam_step
from offkilter.native.compiling import kernel
from offkilter.native.threads import slices, stop_if_cancelled
from offkilter.stored import Stored

# The fitted weights average the last tenth or so of the steps, which removes the batches' noise.
_AVERAGING = 10
_BATCHES_AT_ONCE = 32
_LEAST_VALIDATION_ROWS = 128


class Learner(Stored, tag="learner"):
    """A network's parameters, with all that is needed to go on training them."""

    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    # Rows: averaged parameters, latest parameters, Adam's two moments
    state: Annotated[NDArray[np.float32], "4 n"]
    n_steps: int = 0
    losses: tuple[float, ...] = ()
    validation_losses: tuple[float, ...] = ()

    def network(self, dtype: type) -> Network:
        return Network(self.state[0].astype(dtype), self.sizes, self.activations)


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    noise: float  # the share of cells swapped
    patience: int | None  # epochs without a better validation loss


def untrained(
    sizes: tuple[int, ...], activations: tuple[str, ...], rng: np.random.Generator
) -> Learner:
    parameters = initial_parameters(sizes, rng)
    state = np.zeros((4, len(parameters)), np.float32)
    state[:2] = parameters
    return Learner(sizes, activations, state)


def train(
    learner: Learner,
    x: np.ndarray,
    validation: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Learner:
    """Train on float32 rows. With validation rows and patience, keep the epoch best on them."""
    state, n_steps = learner.state.copy(), learner.n_steps
    slopes = np.empty_like(state[0])
    averaged, latest, gradient = (
        Network(flat, learner.sizes, learner.activations) for flat in (state[0], state[1], slopes)
    )
    if len(validation):
        # Corrupted once, so that epochs compare fairly; repeated, so that luck counts for less.
        validation = np.tile(validation, (-(-_LEAST_VALIDATION_ROWS // len(validation)), 1))
        noisy_validation = _corrupted(validation, x, schedule.noise, rng)
    losses, validation_losses = [], []
    kept, kept_epoch = (state, n_steps), 0
    with progress.task("Training", schedule.epochs) as advance:
        for epoch in range(schedule.epochs):
            total = 0.0
            for noisy, clean in _batches(x, schedule, rng):
                total += len(clean) * latest.backpropagate(noisy, clean, gradient)
                n_steps += 1
                _step(state, slopes, n_steps, schedule.learning_rate)
            losses.append(total / len(x))
            advance(1)
            if len(validation):
                error = averaged.outputs(noisy_validation)[-1] - validation
                validation_losses.append(float(np.vdot(error, error)) / error.size)
            if not len(validation) or schedule.patience is None:
                kept = state, n_steps
            elif epoch == 0 or validation_losses[-1] < validation_losses[kept_epoch]:
                kept, kept_epoch = (state.copy(), n_steps), epoch
            elif epoch - kept_epoch >= schedule.patience:
                break
    return replace(
        learner,
        state=kept[0],
        n_steps=kept[1],
        losses=(*learner.losses, *losses),
        validation_losses=(*learner.validation_losses, *validation_losses),
    )


def _batches(
    x: np.ndarray, schedule: Schedule, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One epoch of shuffled rows, corrupted and clean."""
    order = rng.permutation(len(x))
    # Batches of even size: a last one of a few rows would take an erratic step.
    n_batches = -(-len(x) // schedule.batch_size)
    edges = np.arange(n_batches + 1) * len(x) // n_batches
    for group in slices(n_batches, _BATCHES_AT_ONCE):
        stop_if_cancelled()
        first = edges[group.start]
        clean = x[order[first : edges[group.stop]]]
        noisy = _corrupted(clean, x, schedule.noise, rng)
        for batch in range(group.start, group.stop):
            rows = slice(edges[batch] - first, edges[batch + 1] - first)
            yield noisy[rows], clean[rows]


def _corrupted(
    clean: np.ndarray, donors: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    noisy = clean.copy()
    cells = np.flatnonzero(rng.random(clean.size, np.float32) < share)
    noisy.ravel()[cells] = donors[
        rng.integers(len(donors), size=len(cells)), cells % clean.shape[1]
    ]
    return noisy


@kernel
def _step(state: np.ndarray, gradient: np.ndarray, step: int, learning_rate: float) -> None:
    adam_step(state[1:], gradient, step, learning_rate)
    averaged, latest = state[0], state[1]
    weight = np.float32(_AVERAGING / (step + _AVERAGING - 1))
    for i in range(len(gradient)):
        averaged[i] += weight * (latest[i] - averaged[i])
