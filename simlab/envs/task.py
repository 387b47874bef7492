"""The rules of an episode. A task holds no state, so one task serves a batch of any size."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.envs.config import TaskConfig
from simlab.envs.layout import Layout
from simlab.envs.parameters import Parameters
from simlab.envs.plots import Plot
from simlab.envs.worlds import Worlds
from simlab.physics.engine import Engine
from simlab.physics.scene import Scene
from simlab.registry import TASKS

ConfigT = TypeVar("ConfigT", bound=TaskConfig)


class Start(NamedTuple):
    """What new episodes begin from. Each array has a row for each world."""

    rngs: list[np.random.Generator]
    parameters: dict[str, Floats]
    """Model parameters that the caller gave, to be used as they are."""
    options: dict[str, Floats]


class Score(NamedTuple):
    rewards: dict[str, Floats]
    """(worlds,) for each named term."""
    holding: Bools
    """(worlds, steps): whether the success condition held after each physics step."""


class Gate(NamedTuple):
    """A metric that must not pass a limit in any episode."""

    metric: str
    limit: float
    unit: str = ""


class Task(ABC, Generic[ConfigT]):
    """Subclass this, set the layouts in `__init__`, and register it with `simlab.register_task`."""

    Config: type[ConfigT]

    baseline: ClassVar[str] = "zero"
    """The controller that, with its start parameters, stands beside every result."""
    controls: ClassVar[tuple[str, ...]] = ()
    """Controllers that ought to fail, to show that success takes skill."""
    failures: ClassVar[tuple[str, ...]] = ()
    """The reasons that `ends` may give, besides success and timeout."""
    training_seeds: ClassVar[int] = 8
    """How many seeds train by default."""
    budget: ClassVar[int] = 320
    """How many candidates training tries by default."""

    engine_tolerance: ClassVar[float] = 1e-6
    """How far apart its engines may put the body under the same actions, m."""

    observation: Layout
    action_size: int
    signals: Sequence[str]
    """What `score` needs from the engine at every physics step."""
    memory = Layout()
    """What the task keeps for each world. It starts at zero, and goes into snapshots."""
    options = Layout()
    """What `reset` takes as options, besides "parameters"."""
    model_parameters = Parameters()
    """What each world can be given its own value of."""
    tuned: Sequence[str] = ()
    """The model parameters that training tunes, along with the controller's."""
    gates: Sequence[Gate] = ()
    plots: Sequence[Plot] = ()
    labels: Sequence[str] = ()
    """Cautions to show beside every result."""

    def __init__(self, name: str, config: ConfigT) -> None:
        self.name, self.config = name, config
        self.action_steps = config.steps_in(config.control_period)
        self.horizon_steps = config.steps_in(config.horizon)
        self.dwell_steps = max(config.steps_in(config.dwell), 1)

    @abstractmethod
    def make_engine(self, size: int, threads: int) -> Engine: ...

    @abstractmethod
    def begin(self, worlds: Worlds, start: Start) -> None:
        """Set up new episodes. The worlds are at rest, and their memory is zero."""

    @abstractmethod
    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        """The engine's controls for finite actions, which may be out of range."""

    @abstractmethod
    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        """Judge the physics steps just taken. Each signal is (worlds, steps, width)."""

    @abstractmethod
    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        """The parts of the observation in their order, each flat: (worlds, size)."""

    def ends(self, worlds: Worlds) -> dict[str, Bools]:
        """Which worlds end, by reason. The first reason that holds is the one given."""
        return {"success": worlds["dwell"] >= self.dwell_steps, "timeout": worlds["steps"] >= self.horizon_steps}

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        """Figures about episodes that have ended, each (worlds,)."""
        return {}

    def cost(self, worlds: Worlds, success: Bools) -> Floats:
        """What training minimises, once it has the fewest failures."""
        return np.where(success, worlds["steps"], 2 * self.horizon_steps) * self.config.timestep

    def scene(self, worlds: Worlds) -> Scene:
        return {}

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        """The present value of each plot's signal: (worlds, series)."""
        return {}

    def check_model(self, parameters: Mapping[str, Floats]) -> None:
        """Raise `BadInput` unless worlds with these model parameters, a row each, can be simulated."""
        for name, values in parameters.items():
            self.model_parameters[name].check(values, (len(values),))

    def limits(self) -> dict[str, Any]:
        """The conditions that episodes cover: a value, or `{"low": …, "high": …}`, for each that matters."""
        return self.config.model_dump(mode="json", exclude={"success_reward", "failure_penalty", "gain_margin"})


def make_task(name: str, config: Mapping[str, object] | None = None) -> Task[Any]:
    kind = TASKS[name]
    return kind(name, kind.Config.check(config or {}, f"config of {name}"))
