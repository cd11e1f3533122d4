import numpy as np
import pytest

from offkilter.detectors.autoencoder import denoising
from offkilter.detectors.autoencoder.denoising import Schedule, train, untrained
from offkilter.detectors.autoencoder.network import ACTIVATIONS, Network, initial_parameters

SIZES = (3, 6, 2, 3)
NO_ROWS = np.empty((0, 3), np.float32)


def rows(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 3)).astype(np.float32)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_matches_finite_differences(activation):
    rng = np.random.default_rng(0)
    x, target = rng.normal(size=(2, 7, 3))
    parameters = rng.normal(size=initial_parameters(SIZES, rng).shape)
    slopes = np.empty_like(parameters)

    def network(flat):
        return Network(flat, SIZES, (activation, "tanh"))

    def loss(flat):
        return np.mean((network(flat).outputs(x)[-1] - target) ** 2)

    found = network(parameters).backpropagate(x, target, network(slopes))
    steps = 1e-6 * np.eye(len(parameters))
    expected = [(loss(parameters + step) - loss(parameters - step)) / 2e-6 for step in steps]
    assert found == pytest.approx(loss(parameters))
    assert slopes == pytest.approx(expected, abs=1e-6)


def test_steps_are_adams():
    x = rows(20)
    start = untrained(SIZES, ("tanh", "tanh"), np.random.default_rng(0))
    parameters = start.state[1].astype(float)
    slopes, mean, square = np.zeros((3, len(parameters)))
    network, gradient = (Network(flat, SIZES, start.activations) for flat in (parameters, slopes))
    for step in range(1, 31):
        network.backpropagate(x.astype(float), x, gradient)
        mean, square = 0.9 * mean + 0.1 * slopes, 0.99 * square + 0.01 * slopes**2
        parameters -= 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
    trained = train(start, x, NO_ROWS, Schedule(30, 20, 0.01, 0, None), np.random.default_rng(0))
    assert trained.state[1] == pytest.approx(parameters, abs=1e-3)


def test_training_in_two_parts_equals_training_at_once():
    start = untrained(SIZES, ("relu", "relu"), np.random.default_rng(0))

    def trained(*parts):
        learner, rng = start, np.random.default_rng(1)
        for epochs in parts:
            learner = train(learner, rows(100), NO_ROWS, Schedule(epochs, 16, 0.01, 0.1, 3), rng)
        return learner

    np.testing.assert_array_equal(trained(2, 3).state, trained(5).state)
    assert trained(2, 3).losses == trained(5).losses


def test_early_stopping_keeps_the_best_epoch():
    start = untrained((3, 64, 3), ("relu",), np.random.default_rng(0))

    def trained(epochs, patience):
        schedule = Schedule(epochs, 4, 0.01, 0.3, patience)
        return train(start, rows(8), rows(200, seed=1), schedule, np.random.default_rng(0))

    stopped = trained(2000, patience=5)
    n_best = np.argmin(stopped.validation_losses) + 1
    assert len(stopped.losses) == n_best + 5 < 2000
    np.testing.assert_array_equal(stopped.state, trained(n_best, patience=None).state)


@pytest.mark.parametrize(("n_rows", "batch_size"), [(5, 128), (129, 128), (1000, 7)])
def test_an_epoch_shows_each_row_once_with_cells_swapped_within_columns(n_rows, batch_size):
    x = np.arange(n_rows * 30, dtype=np.float32).reshape(n_rows, 30)
    schedule = Schedule(1, batch_size, 0.01, 0.2, None)
    batches = list(denoising._batches(x, schedule, np.random.default_rng(0)))
    noisy, clean = np.hstack([np.array(batch) for batch in batches])
    assert max(len(batch) for batch, _ in batches) <= batch_size
    np.testing.assert_array_equal(np.sort(clean, axis=0), x)
    np.testing.assert_array_equal(noisy % 30, clean % 30)
    assert (noisy != clean).mean() == pytest.approx(0.2 * (1 - 1 / n_rows), abs=0.5 / n_rows**0.5)
