"""The `mlp` controller while it learns: a network, the scaling of its inputs, and the noise that it explores with."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats, Singles
from simlab.controllers.mlp import Mlp, count_features
from simlab.envs.parts import ActionSpace, part
from simlab.tuning.control import ControlProblem
from simlab.tuning.network import Network, RunningMoments

INPUT_CLIP = 10.0
FIRST_OUTPUT_SIZE = 0.01


class StochasticPolicy:
    """Its network's outputs are the means of Gaussians, where ±1 are an action's bounds, or a discrete action's logits.

    Outputs and draws are (outputs, samples). A discrete draw is a column of zeros with a single one.
    """

    def __init__(self, problem: ControlProblem, noise: float, rng: np.random.Generator) -> None:
        self._parameters, self._space = problem.parameters, part(ActionSpace, problem.task)
        self._observed, self.kind = problem.task.observation.size, cast(type[Mlp], problem.controller)
        self.discrete, self.action_size = self._space.action_choices is not None, problem.task.action_size
        inputs, outputs = self._observed + count_features(problem.task), self._space.action_choices or self.action_size
        free = 0 if self.discrete else outputs
        self.network = Network([inputs, *self.kind.hidden, outputs], self.kind.activation, rng, FIRST_OUTPUT_SIZE, free)
        self.log_noise = self.network.free
        self.log_noise[:] = np.log(noise)
        self.scaling, self._clip = RunningMoments(inputs), INPUT_CLIP
        self._low, high = (np.broadcast_to(bound, self.action_size) for bound in self._space.finite_bounds())
        self._middle, self._reach = (self._low + high) / 2, (high - self._low) / 2

    def scaled(self, inputs: Floats) -> Singles:
        """(samples, inputs), as the network sees them."""
        scaled = ((inputs - self.scaling.mean) / self.scaling.scale).astype(np.float32)
        return scaled.clip(-self._clip, self._clip, out=scaled)

    def draw(self, outputs: Singles, rng: np.random.Generator) -> Singles:
        if self.discrete:
            chosen = np.argmax(outputs + rng.gumbel(size=outputs.shape), axis=0)
            return np.equal.outer(np.arange(len(outputs)), chosen).astype(np.float32)
        return outputs + np.exp(self.log_noise) * rng.standard_normal(outputs.shape, np.float32)

    def actions(self, draws: Singles) -> Singles:
        """(samples, action size), in the task's units."""
        if self.discrete:
            return (self._low + np.argmax(draws, axis=0)[:, None]).astype(np.float32)
        actions = self._middle + self._reach * (np.tanh(draws) if self.kind.squash else draws).T
        return actions.clip(self._space.action_low, self._space.action_high).astype(np.float32, order="C")

    def log_probability(self, outputs: Singles, draws: Singles) -> Singles:
        """Of each sample, less a constant."""
        if self.discrete:
            return (draws * _log_softmax(outputs)).sum(axis=0)
        return -0.5 * np.square((draws - outputs) * np.exp(-self.log_noise)).sum(axis=0) - self.log_noise.sum()

    def slopes(self, outputs: Singles, draws: Singles, weights: Singles, bonus: float) -> tuple[Singles, Singles]:
        """Of sum(weights · log probability) + bonus · mean(entropy): in the outputs, and in `log_noise`."""
        if self.discrete:
            shares = np.exp(logs := _log_softmax(outputs))
            surprise = (shares * logs).sum(axis=0) - logs
            return weights * (draws - shares) + (bonus / len(weights)) * shares * surprise, self.log_noise[:0]
        deviations = (draws - outputs) * (precision := np.exp(-self.log_noise))
        return weights * deviations * precision, (np.square(deviations) - 1) @ weights[:, None] + bonus

    def as_candidate(self, start: Floats) -> Floats:
        """The controller that takes the likeliest action. What else the problem tunes stays as in `start`."""
        candidate = start.copy()
        values = self._parameters.layout.split(candidate)
        for name, own in self._arrays(values).items():
            values[name][...] = own
        values["clip"][...] = self._clip
        if not (self.discrete or self.kind.squash):
            self._rescale_outputs(values, self._reach, self._middle)
        return candidate

    def begin_as(self, candidate: Floats) -> None:
        """The reverse of `as_candidate`."""
        values = self._parameters.layout.split(candidate.copy())
        if not (self.discrete or self.kind.squash):
            reach = np.where(self._reach > 0, self._reach, 1)
            self._rescale_outputs(values, 1 / reach, -self._middle / reach)
        for name, own in self._arrays(values).items():
            own[...] = values[name]
        self._clip = float(values["clip"])

    def _arrays(self, values: Mapping[str, Floats]) -> dict[str, NDArray[Any]]:
        """Views of its own arrays, under the controller's names."""
        seen, network, arrays = self._observed, self.network, dict[str, NDArray[Any]]()
        for index, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            arrays |= {f"weight{index}": weight, f"bias{index}": bias[:, 0]}
        for prefix, name, columns in ("", "weight0", slice(seen)), ("feature_", "feature_weight", slice(seen, None)):
            arrays[name] = network.weights[0][:, columns]
            arrays[f"{prefix}mean"], arrays[f"{prefix}scale"] = self.scaling.state[:2, columns]
        return {name: array for name, array in arrays.items() if name in values}

    def _rescale_outputs(self, values: dict[str, Floats], gain: Floats, offset: Floats) -> None:
        last = len(self.kind.hidden)
        for name in values.keys() & ({f"weight{last}"} if last else {"weight0", "feature_weight"}):
            values[name] *= gain[:, None]
        values[f"bias{last}"][:] = gain * values[f"bias{last}"] + offset


def _log_softmax(logits: Singles) -> Singles:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))
