"""Adam (Kingma and Ba 2015), in float32."""

import numpy as np

from offkilter.native.compiling import kernel

_MOMENTUM, _MEMORY = 0.9, 0.99  # the rates at which the two moments decay


@kernel
def adam_step(state: np.ndarray, gradient: np.ndarray, step: int, learning_rate: float) -> None:
    """Take step number `step`, from 1: downhill, or uphill if the learning rate is negative.

    The rows of `state` are the values and their gradient's two moments.
    """
    values, mean, square = state[0], state[1], state[2]
    rate = np.float32(learning_rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step))
    for i in range(len(gradient)):
        # The tiny term keeps idle moments from decaying into slow subnormal numbers.
        slope = gradient[i] + np.float32(1e-15)
        mean[i] += np.float32(1 - _MOMENTUM) * (slope - mean[i])
        square[i] += np.float32(1 - _MEMORY) * (slope * slope - square[i])
        values[i] -= rate * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
