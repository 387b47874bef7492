"""The rules of an episode. A task holds no state, so one task serves a batch of any size."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.envs.assets import Assets, read_config
from simlab.envs.config import TaskConfig
from simlab.envs.layout import Layout
from simlab.envs.parameters import Parameters
from simlab.envs.seeds import EpisodeKey
from simlab.envs.worlds import Worlds
from simlab.physics.engine import Engine
from simlab.registry import TASKS

ConfigT = TypeVar("ConfigT", bound=TaskConfig)


class Start(NamedTuple):
    """What new episodes begin from. Each array has a row for each world."""

    keys: Sequence[EpisodeKey]
    """Each episode's seed, and its number among those of that seed."""
    rngs: list[np.random.Generator]
    """Each episode's own random stream."""
    parameters: dict[str, Floats]
    """Model parameters that the caller gave, or that were drawn from the config's ranges, to be used as they are."""
    options: dict[str, Floats]
    """Those of the task's `options` that the caller gave to `reset`."""


class Score(NamedTuple):
    """What one action earned, and how the success condition stood during it."""

    rewards: dict[str, Floats]
    """(worlds,) for each named term."""
    holding: Bools
    """(worlds, steps): whether the success condition held after each physics step."""


class Gate(NamedTuple):
    """A `metric` of the task that must not exceed `limit` in any held-out episode. `unit` is that of both."""

    metric: str
    limit: float
    unit: str = ""


class EpisodeClock(NamedTuple):
    """In seconds: one physics step, one action, the longest episode, and how long success must hold."""

    timestep: float
    control_period: float
    horizon: float
    dwell: float


class Task(ABC, Generic[ConfigT]):
    """Subclass this, and register it with `simlab.register_task`. `simlab.envs.parts` lists what else it may have."""

    Config: type[ConfigT]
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
    control_bounds: Mapping[str, float] = {}
    """The limits that a controller may know, by name and in SI units, such as the force of a full action."""
    failures: ClassVar[tuple[str, ...]] = ()
    """The reasons that `ends` may give, besides success and timeout."""
    gates: Sequence[Gate] = ()

    def __init__(self, name: str, config: ConfigT, assets: Assets) -> None:
        """simlab gives the registered `name`, the checked `config`, and the contents of its files as `assets`."""
        self.name, self.config, self.assets = name, config, assets
        self.clock = EpisodeClock(config.timestep, config.control_period, config.horizon, config.dwell)
        self.action_steps, self.horizon_steps = config.steps_in(config.control_period), config.steps_in(config.horizon)
        self.dwell_steps = max(config.steps_in(config.dwell), 1)

    def asset(self, field: str) -> bytes | None:
        """What was read of the file that a config field names. It may come from a stranger's pack: check it."""
        return self.assets.get(getattr(self.config, field))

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
        return np.where(success, worlds["steps"], 2 * self.horizon_steps) * self.clock.timestep

    def check_model(self, parameters: Mapping[str, Floats]) -> None:
        """Raise `BadInput` unless worlds with these model parameters, a row each, can be simulated."""
        for name, values in parameters.items():
            self.model_parameters[name].check(values, (len(values),))


def make_task(name: str, values: Mapping[str, object] | None = None, assets: Assets | None = None) -> Task[Any]:
    return TASKS[name](name, *read_config(name, values or {}, assets))
