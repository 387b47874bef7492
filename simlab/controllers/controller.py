"""What a controller is, and how one is found for a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from simlab.arrays import Floats
from simlab.envs.assets import POLICY_GRAPH
from simlab.envs.parameters import Parameters
from simlab.envs.task import Task
from simlab.errors import BadInput, unknown
from simlab.registry import CONTROLLERS, IMPORT_ADVICE


class Controller(ABC):
    """Subclass this and register it with `simlab.register_controller`.

    One instance drives one episode in each world of a batch, so it may keep memory in its attributes.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    """The parts of the observation, and the task's `control_bounds` and assets, that it reads."""
    seeds: Sequence[int] = ()
    """Each world's seed, where an evaluation knows it, for a controller that draws random numbers."""

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters()

    @classmethod
    def variant(cls, options: str) -> type[Self]:
        """The family's member that is named "NAME:OPTIONS"."""
        raise BadInput(f"this controller takes no options, such as {options!r:.60}")

    @classmethod
    def check_fit(cls, task: Task[Any], values: Mapping[str, object]) -> None:
        """Raise `BadInput` if stored parameters are for another task, although they would broadcast to this one's."""
        return

    def __init__(self, task: Task[Any], values: Mapping[str, Floats]) -> None:
        """`task` is the one that it drives. `values` has each parameter, with a row for each world."""
        self.task, self.values = task, values

    @abstractmethod
    def __call__(self, observations: Floats) -> Floats:
        """(worlds, observation size) to (worlds, action size). No row may depend on another."""


def suits(controller: type[Controller], task: Task[Any]) -> bool:
    return set(controller.needs) <= {*task.observation.shapes, *task.control_bounds, *task.assets}


def find_controller(name: str, task: Task[Any]) -> type[Controller]:
    family, colon, options = name.partition(":")
    if family not in CONTROLLERS:
        raise BadInput(f"{unknown('controller', family, _suitable(task))}. {IMPORT_ADVICE}")
    controller: type[Controller] = CONTROLLERS[family].variant(options) if colon else CONTROLLERS[family]
    if POLICY_GRAPH in controller.needs and POLICY_GRAPH not in task.assets:
        raise BadInput(f"the controller {name!r} runs the graph in a pack that `simlab pack` made; give that pack")
    if not suits(controller, task):
        suitable = ", ".join(_suitable(task))
        raise BadInput(f"the controller {name!r} reads what {task.name} does not observe; these suit it: {suitable}")
    return controller


def _suitable(task: Task[Any]) -> list[str]:
    return [name for name in CONTROLLERS if suits(CONTROLLERS[name], task)]
