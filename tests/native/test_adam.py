import numpy as np
import pytest

from offkilter.native.adam import adam_step


@pytest.mark.parametrize("rate", [0.1, -0.1])
def test_adam_follows_its_definition(rate):
    gradients = np.random.default_rng(0).normal(size=(20, 37))
    state = np.zeros((3, 37), np.float32)
    value = first = second = 0
    for step, gradient in enumerate(gradients, 1):
        adam_step(state, gradient.astype(np.float32), step, rate)
        first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
        value -= rate * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
    assert state[0] == pytest.approx(value, abs=1e-5)
