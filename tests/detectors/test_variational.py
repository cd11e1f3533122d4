import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import norm

from offkilter.detectors.latent_gaussian.variational import (
    bound_gradient,
    divergence,
    fit_posterior,
)

STARTS = np.array([0, 3, 5, 9])


def slow_divergence(posterior, prior_variance):
    nodes, masses = np.polynomial.hermite_e.hermegauss(5)
    mean, sd = posterior[0][..., None], np.exp(posterior[1])[..., None]
    points = mean + sd * nodes
    prior_sd = np.sqrt(prior_variance)[..., None]
    gaps = norm.logpdf(points, mean, sd) - norm.logpdf(points, 0, prior_sd)
    return (gaps @ masses).sum() / masses.sum()


def slow_likelihood(slots, positions, weights, noise):
    points = positions[0] + np.exp(positions[1]) * noise[STARTS[-1] :]
    points = np.vstack([points, np.ones(slots.shape[1])])
    sd = np.sqrt(np.exp(2 * weights[1]) @ points**2)
    logits = weights[0] @ points + sd * noise[: STARTS[-1]]
    logs = np.vstack([log_softmax(part, axis=0) for part in np.split(logits, STARTS[1:-1])])
    return np.take_along_axis(logs, slots, axis=0)[slots >= 0].sum()


def differences(function, at):
    steps = 1e-5 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([function(at + h) - function(at - h) for h in steps], at.shape) / 2e-5


@pytest.mark.parametrize("n_batches", [1.0, 3.0])
def test_gradients_match_finite_differences(n_batches):
    rng = np.random.default_rng(0)
    slots = rng.integers(STARTS[:-1], STARTS[1:], (11, 3)).T.astype(np.int32, order="C")
    slots[rng.random(slots.shape) < 0.2] = -1
    positions, weights = rng.normal(0, 0.6, (2, 2, 11)), rng.normal(0, 0.6, (2, 9, 3))
    prior, noise = rng.uniform(0.5, 4, (9, 3)), rng.normal(size=(11, 11))

    singles = [array.astype(np.float32) for array in (positions, weights, prior, noise)]
    found = bound_gradient(slots, STARTS, *singles, n_batches)

    def by_positions(at):
        return slow_likelihood(slots, at, weights, noise) - slow_divergence(at, np.ones(1))

    def by_weights(at):
        return n_batches * slow_likelihood(slots, positions, at, noise) - slow_divergence(at, prior)

    assert found.positions == pytest.approx(differences(by_positions, positions), abs=1e-3)
    assert found.weights == pytest.approx(differences(by_weights, weights), abs=1e-3)
    assert np.log(found.likelihood[slots >= 0]).sum() == pytest.approx(
        slow_likelihood(slots, positions, weights, noise), rel=1e-4
    )
    assert divergence(weights, prior) == pytest.approx(slow_divergence(weights, prior))


@pytest.mark.parametrize("n_rows", [200, 1500])
def test_the_bound_rises_past_independence_but_not_past_the_truth(n_rows):
    rng = np.random.default_rng(0)
    starts = np.arange(0, 21, 2)
    cells = (rng.random((n_rows, 1)) < 0.5) ^ (rng.random((n_rows, 10)) < 0.1)
    bound = fit_posterior((cells + starts[:-1]).astype(np.int32), starts, 2, rng).bound
    ones = cells.sum(axis=1)
    truth = np.log((0.9**ones * 0.1 ** (10 - ones) + 0.1**ones * 0.9 ** (10 - ones)) / 2).mean()
    assert bound[0] < bound[-1]
    assert 10 * np.log(0.5) + 1 < bound[-1] < truth


@pytest.mark.parametrize(("n_distinct", "rank"), [(1, 0), (2, 1), (3, 2)])
def test_dimensions_are_capped_by_the_rank(n_distinct, rank):
    slots = np.array([[0, 3, 5], [1, 4, 6], [2, 3, 7]], np.int32)[np.arange(30) % n_distinct]
    posterior = fit_posterior(slots, STARTS, 8, np.random.default_rng(0))
    assert posterior.positions.shape == (2, rank, 30)
    assert np.isfinite(posterior.weights).all()
