"""A multilayer perceptron whose weights are plain arrays."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller, find_controller
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.task import Task
from simlab.errors import BadInput

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}
MAX_WEIGHTS = 200_000
LARGEST_WEIGHT, LARGEST_SCALE = 1e3, 1e12
SMALL_SIGNAL = 0.2
"""The start weights carry the baseline's law through the hidden layers at this gain, where tanh is nearly straight."""
FIRST_SPREAD = 1e-6


class Mlp(Controller):
    """A neural network. Two hidden layers of 64 with tanh, unless it is named like "mlp:128,128:relu".

    It sees clip((observation − mean) / scale, ±clip), and its output is clipped to ±1.
    """

    hidden: tuple[int, ...] = (64, 64)
    activation = "tanh"

    @classmethod
    def variant(cls, options: str) -> type[Self]:
        if not (match := re.fullmatch(r"([1-9][0-9]{0,3}(?:,[1-9][0-9]{0,3}){0,7})?(?::(tanh|relu))?", options)):
            raise BadInput(
                f'cannot read "mlp:{options:.60}"; write up to 8 widths and tanh or relu, as in mlp:128,128:relu'
            )
        hidden = tuple(map(int, match[1].split(","))) if match[1] else ()
        return type(cls.__name__, (cls,), {"hidden": hidden, "activation": match[2] or cls.activation})

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        size = task.observation.size
        shapes = [(outputs, inputs) for inputs, outputs in pairwise([size, *cls.hidden, task.action_size])]
        if sum(outputs * inputs for outputs, inputs in shapes) > MAX_WEIGHTS:
            raise BadInput(f"the network has more than the limit of {MAX_WEIGHTS:,} weights")
        layers = []
        for index, start in enumerate(_like_the_baseline(task, shapes, 2 if cls.activation == "tanh" else 1)):
            for name, value in zip(("weight", "bias"), start, strict=True):
                layers.append(Parameter(f"{name}{index}", value, -LARGEST_WEIGHT, LARGEST_WEIGHT, spread=FIRST_SPREAD))
        return Parameters(
            Parameter("mean", np.zeros(size), -LARGEST_SCALE, LARGEST_SCALE, spread=0),
            Parameter("scale", np.ones(size), 1 / LARGEST_SCALE, LARGEST_SCALE, spread=0),
            Parameter("clip", LARGEST_SCALE, 0, LARGEST_SCALE, spread=0),
            *layers,
        )

    def __call__(self, observations: Floats) -> Floats:
        values, limit = self.values, self.values["clip"][:, None]
        signal = np.clip((observations - values["mean"]) / values["scale"], -limit, limit)
        for index in range(len(self.hidden) + 1):
            signal = np.matvec(values[f"weight{index}"], signal) + values[f"bias{index}"]
            signal = ACTIVATIONS[self.activation](signal) if index < len(self.hidden) else np.clip(signal, -1, 1)
        return signal


def _like_the_baseline(task: Task[Any], shapes: list[tuple[int, int]], pair_gain: float) -> list[tuple[Floats, Floats]]:
    """Weights and biases that act nearly as the task's baseline does, as far as that is linear. Each action passes
    through a pair of units of opposite sign, whose difference is `pair_gain` times their input.
    """
    size, actions, nudge = task.observation.size, task.action_size, 1e-4
    baseline = find_controller(part(TrainingDefaults, task).baseline, task)
    known = baseline.parameters(task)
    probes = baseline(task, known.layout.split(np.tile(known.start, (size + 1, 1))))(nudge * np.eye(size + 1, size, -1))
    gain, offset = ((probes[1:] - probes[0]) / nudge).T.round(9), probes[0]

    layers = []
    for outputs, _ in shapes[:-1]:
        pairs = np.eye(outputs, actions) - np.eye(outputs, actions, -actions)
        layers.append((SMALL_SIGNAL * pairs @ gain, SMALL_SIGNAL * pairs @ offset))
        gain, offset = pairs.T / (SMALL_SIGNAL * pair_gain), np.zeros(actions)
    return [*layers, (gain, offset)]
