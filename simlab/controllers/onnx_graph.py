"""A policy that was trained elsewhere, and came as an ONNX graph."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller
from simlab.envs.assets import POLICY_GRAPH
from simlab.envs.parts import ActionSpace, part
from simlab.envs.task import Task
from simlab.errors import BadInput

if TYPE_CHECKING:
    from simlab.graphs.foreign import ForeignGraph

ONNX = "onnx"
GRAPHS_KEPT = 4


class OnnxGraph(Controller):
    """The graph that `simlab pack` put in a pack."""

    needs = (POLICY_GRAPH,)

    def __init__(self, task: Task[Any], values: Mapping[str, Floats]) -> None:
        super().__init__(task, values)
        space = part(ActionSpace, task)
        first = int(np.ravel(space.action_low)[0]) if space.action_choices else 0
        choices = range(first, first + (space.action_choices or 0))
        self.graph = _opened(task.assets[POLICY_GRAPH], task.observation.size, task.action_size, choices)
        self._memory: Any = None

    def __call__(self, observations: Floats) -> Floats:
        actions, self._memory = self.graph.process.step(observations, self._memory)
        if not np.isfinite(actions).all():
            raise BadInput("the graph gave an action of NaN or infinity")
        return actions.astype(float)


@lru_cache(GRAPHS_KEPT)
def _opened(content: bytes, observation_size: int, action_size: int, choices: range) -> "ForeignGraph":
    from simlab.graphs.foreign import ForeignGraph

    return ForeignGraph(content, observation_size, action_size, choices)
