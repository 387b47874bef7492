"""A small neural network in single precision, with its gradients written out, and Adam to train it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from simlab.arrays import Floats, Singles
from simlab.envs.layout import Layout

FIRST_MOMENT, SECOND_MOMENT, EPSILON = 0.9, 0.999, 1e-8
LARGEST_GRADIENT = 1.0


class Network:
    """Samples are columns: a batch of inputs is (inputs, samples).

    Args:
        widths: Of the input, each hidden layer and the output.
        activation: "tanh" or "relu".
        last_gain: The size of the first outputs, for inputs of size 1.
        free: How many parameters to train beside the layers', such as the spread of a policy's noise.
    """

    def __init__(
        self, widths: Sequence[int], activation: str, rng: np.random.Generator, last_gain: float = 1.0, free: int = 0
    ) -> None:
        shapes = [(outputs, inputs) for inputs, outputs in pairwise(widths)]
        layout = Layout(
            **{f"weight{index}": shape for index, shape in enumerate(shapes)},
            **{f"bias{index}": (shape[0], 1) for index, shape in enumerate(shapes)},
            free=(free, 1),
        )
        self._tanh, self._gradient = activation == "tanh", np.zeros(layout.size, np.float32)
        self.state = np.zeros((3, layout.size), np.float32)
        """The parameters, then Adam's two moments."""
        *layers, self.free = layout.split(self.state[0]).values()
        *gradients, self.free_gradient = layout.split(self._gradient).values()
        self.weights, self.biases = layers[: len(shapes)], layers[len(shapes) :]
        self.weight_gradients, self.bias_gradients = gradients[: len(shapes)], gradients[len(shapes) :]
        for weight in self.weights:
            gain = last_gain if weight is self.weights[-1] else 1.0 if self._tanh else 2**0.5
            weight[:] = gain * rng.standard_normal(weight.shape) / weight.shape[1] ** 0.5

    def __call__(self, inputs: Singles) -> Singles:
        return self.forward(inputs)[-1]

    def forward(self, inputs: Singles) -> list[Singles]:
        """Every layer's signal, from the inputs to the outputs."""
        signals = [inputs]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            signal = weight @ signals[-1]
            signal += bias
            if len(signals) < len(self.weights):
                signal = np.tanh(signal, out=signal) if self._tanh else np.maximum(signal, 0, out=signal)
            signals.append(signal)
        return signals

    def backward(self, signals: list[Singles], slope: Singles) -> None:
        """Find the layers' gradients, from a loss's slope in each output. This overwrites the hidden signals."""
        ones = np.ones((slope.shape[1], 1), slope.dtype)
        for index in reversed(range(len(self.weights))):
            signal = signals[index]
            np.matmul(slope, signal.T, out=self.weight_gradients[index])
            np.matmul(slope, ones, out=self.bias_gradients[index])
            if index:
                slope = np.dot(self.weights[index].T, slope)
                slope *= np.subtract(1, np.square(signal, out=signal), out=signal) if self._tanh else signal > 0

    def descend(self, rate: float, step: int) -> None:
        """Take Adam's step number `step`, counted from 1, along the gradient, whose length is limited."""
        parameters, first, second = self.state
        gradient = self._gradient * (LARGEST_GRADIENT / max(float(np.linalg.norm(self._gradient)), LARGEST_GRADIENT))
        first += (1 - FIRST_MOMENT) * (gradient - first)
        second += (1 - SECOND_MOMENT) * (gradient * gradient - second)
        unbiased_rate = rate * (1 - SECOND_MOMENT**step) ** 0.5 / (1 - FIRST_MOMENT**step)
        parameters -= unbiased_rate * first / (np.sqrt(second) + EPSILON)


class RunningMoments:
    """The mean and the standard deviation of all samples so far, or of the latest `memory` or so."""

    def __init__(self, size: int, memory: float = np.inf) -> None:
        self.state, self._memory = np.array([np.zeros(size), np.ones(size), np.zeros(size)]), memory
        """The mean, the scale, and how many samples they stand for."""
        self.mean, self.scale, self._count = self.state

    def add(self, samples: Floats) -> None:
        """`samples` is (count, size). A number that has never varied keeps a small scale."""
        mean, ones = samples.mean(axis=0), np.ones(len(samples))
        variance = ones @ np.square(samples - mean) / len(samples)
        share, shift = len(samples) / (self._count + len(samples)), mean - self.mean
        variance = (1 - share) * self.scale**2 + share * variance + share * (1 - share) * shift**2
        self.state[:] = self.mean + share * shift, np.sqrt(variance).clip(1e-6), self._count + len(samples)
        self._count.clip(max=self._memory, out=self._count)
