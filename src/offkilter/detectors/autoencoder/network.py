"""A dense network with a linear output: its forward pass and its gradient."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Activation(NamedTuple):
    apply: Callable[[np.ndarray], np.ndarray]  # may overwrite its argument
    slope: Callable[[np.ndarray], np.ndarray | float]  # from the activation's output


ACTIVATIONS = {
    "identity": Activation(lambda z: z, lambda a: 1.0),
    "relu": Activation(lambda z: np.maximum(z, 0, out=z), lambda a: a > 0),
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda a: 1 - a * a),
    "sigmoid": Activation(lambda z: 0.5 + 0.5 * np.tanh(0.5 * z), lambda a: a * (1 - a)),
}


class Network:
    """Layers that are views of one flat array, so that an optimiser updates them all at once."""

    def __init__(
        self, parameters: np.ndarray, sizes: tuple[int, ...], activations: tuple[str, ...]
    ) -> None:
        """`sizes` run from the input to the output; `activations` are the hidden layers'."""
        self.activations = (*activations, "identity")
        self.weights, self.biases = [], []
        for n_in, n_out in pairwise(sizes):
            layer = parameters[: (n_in + 1) * n_out].reshape(n_in + 1, n_out)
            self.weights.append(layer[:-1])
            self.biases.append(layer[-1])
            parameters = parameters[layer.size :]

    def outputs(self, x: np.ndarray) -> list[np.ndarray]:
        """The input, then each layer's output."""
        outputs = [x]
        for weights, bias, activation in zip(
            self.weights, self.biases, self.activations, strict=True
        ):
            z = outputs[-1] @ weights
            z += bias
            outputs.append(ACTIVATIONS[activation].apply(z))
        return outputs

    def backpropagate(self, x: np.ndarray, target: np.ndarray, gradient: Network) -> float:
        """Give the mean squared error, and write its gradient into `gradient`'s layers."""
        outputs = self.outputs(x)
        delta = outputs[-1] - target
        loss = float(np.vdot(delta, delta)) / delta.size
        delta *= 2 / delta.size
        ones = np.ones(len(x), x.dtype)
        for layer in reversed(range(len(self.weights))):
            np.matmul(outputs[layer].T, delta, out=gradient.weights[layer])
            np.matmul(ones, delta, out=gradient.biases[layer])
            if layer > 0:
                delta = delta @ self.weights[layer].T
                delta *= ACTIVATIONS[self.activations[layer - 1]].slope(outputs[layer])
        return loss


def initial_parameters(sizes: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Uniform weights on Glorot and Bengio's scale, and biases of zero."""
    layers = []
    for n_in, n_out in pairwise(sizes):
        reach = np.sqrt(6 / (n_in + n_out))
        layers += [rng.uniform(-reach, reach, n_in * n_out), np.zeros(n_out)]
    return np.concatenate(layers, dtype=np.float32)
