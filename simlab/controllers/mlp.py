"""A multilayer perceptron whose weights are plain arrays."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller, find_controller
from simlab.controllers.random_actions import RANDOM
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.parts import ActionSpace, Learning, TrainingDefaults, part
from simlab.envs.task import Task
from simlab.errors import BadInput
from simlab.validation import finite_array

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}
WIDTH = "[1-9][0-9]{0,3}"
MAX_WEIGHTS = 900_000
LARGEST_WEIGHT, LARGEST_SCALE = 1e9, 1e12
SMALL_SIGNAL = 0.2
"""The start weights carry the baseline's law through the hidden layers at this gain, where tanh is nearly straight."""
FIRST_SPREAD = 1e-12


class Mlp(Controller):
    """A neural network. Two hidden layers of 64 with tanh, unless it is named like "mlp:128,128:relu".

    It sees clip((observation − mean) / scale, ±clip), and the task's features likewise. Its output is clipped to the
    bounds of an action, or with ":squash" brought within them by tanh. Of discrete actions it takes the best scored.
    """

    hidden: tuple[int, ...] = (64, 64)
    activation = "tanh"
    squash = False

    @classmethod
    def variant(cls, options: str) -> type[Self]:
        if not (match := re.fullmatch(rf"({WIDTH}(?:,{WIDTH}){{0,7}})?(?::(tanh|relu))?(:squash)?", options)):
            raise BadInput(
                f'cannot read "mlp:{options:.60}"; write up to 8 widths and tanh or relu, as in mlp:128,128:relu'
            )
        hidden = tuple(map(int, match[1].split(","))) if match[1] else ()
        members = {"hidden": hidden, "activation": match[2] or cls.activation, "squash": bool(match[3])}
        return type(cls.__name__, (cls,), members)

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        size, features = task.observation.size, count_features(task)
        widths = [size, *cls.hidden, part(ActionSpace, task).action_choices or task.action_size]
        shapes = [(outputs, inputs) for inputs, outputs in pairwise(widths)]
        if features * widths[1] + sum(outputs * inputs for outputs, inputs in shapes) > MAX_WEIGHTS:
            raise BadInput(f"the network has more than the limit of {MAX_WEIGHTS:,} weights")
        weights = partial(Parameter, low=-LARGEST_WEIGHT, high=LARGEST_WEIGHT, spread=FIRST_SPREAD)
        means = partial(Parameter, low=-LARGEST_SCALE, high=LARGEST_SCALE, spread=0)
        scales = partial(Parameter, low=1 / LARGEST_SCALE, high=LARGEST_SCALE, spread=0)
        own = [means("mean", np.zeros(size)), scales("scale", np.ones(size)), scales("clip", LARGEST_SCALE, low=0)]
        for index, (weight, bias) in enumerate(_like_the_baseline(task, shapes, 2 if cls.activation == "tanh" else 1)):
            own += [weights(f"weight{index}", weight), weights(f"bias{index}", bias)]
        if features:
            own += [
                means("feature_mean", np.zeros(features), optional=True),
                scales("feature_scale", np.ones(features), optional=True),
                weights("feature_weight", np.zeros((widths[1], features)), optional=True),
            ]
        return Parameters(*own)

    @classmethod
    def check_fit(cls, task: Task[Any], values: Mapping[str, object]) -> None:
        first, last = (finite_array(values.get(f"weight{index}", 0), "weights").shape for index in (0, len(cls.hidden)))
        own = task.observation.size, part(ActionSpace, task).action_choices or task.action_size
        if len(first) == len(last) == 2 and (first[1], last[0]) != own:
            raise BadInput(
                f"its network has {first[1]} inputs and {last[0]} outputs, but {task.name} needs {own[0]} and {own[1]}"
            )

    def __init__(self, task: Task[Any], values: Mapping[str, Floats]) -> None:
        super().__init__(task, values)
        self._features, self._space = part(Learning, task).features, part(ActionSpace, task)

    def __call__(self, observations: Floats) -> Floats:
        values, space = self.values, self._space
        signal = np.matvec(values["weight0"], self._normalised(observations, "")) + values["bias0"]
        if self._features:
            features = self._normalised(self._features(observations), "feature_")
            signal = signal + np.matvec(values["feature_weight"], features)
        for index in range(1, len(self.hidden) + 1):
            signal = np.matvec(values[f"weight{index}"], ACTIVATIONS[self.activation](signal)) + values[f"bias{index}"]
        if space.action_choices:
            return space.action_low + np.argmax(signal, axis=1, keepdims=True)
        if self.squash:
            low, high = space.finite_bounds()
            return (low + high) / 2 + (high - low) / 2 * np.tanh(signal)
        return np.clip(signal, space.action_low, space.action_high)

    def _normalised(self, inputs: Floats, prefix: str) -> Floats:
        values, limit = self.values, self.values["clip"][:, None]
        return np.clip((inputs - values[f"{prefix}mean"]) / values[f"{prefix}scale"], -limit, limit)


def count_features(task: Task[Any]) -> int:
    if not (features := part(Learning, task).features):
        return 0
    with np.errstate(all="ignore"):
        shape = np.shape(features(np.ones((2, task.observation.size))))
    if len(shape) != 2 or shape[0] != 2:
        raise BadInput(f"the features of {task.name} must have shape (worlds, size), but for two worlds are {shape}")
    return shape[1]


def _like_the_baseline(task: Task[Any], shapes: list[tuple[int, int]], pair_gain: float) -> list[tuple[Floats, Floats]]:
    """Weights and biases that act nearly as the task's baseline does, as far as that is linear. Each action passes
    through a pair of units of opposite sign, whose difference is `pair_gain` times their input.
    """
    size, actions, nudge = task.observation.size, task.action_size, 1e-4
    if (name := part(TrainingDefaults, task).baseline) == RANDOM:
        return [(np.zeros(shape), np.zeros(shape[0])) for shape in shapes]
    baseline = find_controller(name, task)
    known = baseline.parameters(task)
    law = baseline(task, known.layout.split(np.tile(known.start, (size + 1, 1))))
    with np.errstate(all="ignore"):
        probes = np.nan_to_num(law(nudge * np.eye(size + 1, size, -1)))
    gain, offset = ((probes[1:] - probes[0]) / nudge).T.round(9).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT), probes[0]

    layers = []
    for outputs, _ in shapes[:-1]:
        pairs = np.eye(outputs, actions) - np.eye(outputs, actions, -actions)
        layers.append((SMALL_SIGNAL * pairs @ gain, SMALL_SIGNAL * pairs @ offset))
        gain, offset = pairs.T / (SMALL_SIGNAL * pair_gain), np.zeros(actions)
    return [*layers, (gain, offset)]
