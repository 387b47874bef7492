"""The rules of an episode. A task holds no state, so one task serves a batch of any size."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.envs.assets import Assets, FileField, is_asset
from simlab.envs.config import Config, TaskConfig
from simlab.envs.layout import Layout
from simlab.envs.parameters import Parameters
from simlab.envs.plots import Plot
from simlab.envs.seeds import EpisodeKey
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.files import read_bytes
from simlab.physics.engine import Engine
from simlab.physics.scene import Scene
from simlab.registry import TASKS

MAX_ASSET_BYTES = 48 * 2**20

ConfigT = TypeVar("ConfigT", bound=Config)


class Start(NamedTuple):
    """What new episodes begin from. Each array has a row for each world."""

    keys: Sequence[EpisodeKey]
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
    controller: ClassVar[str | None] = None
    """The one that training takes by default, if not the baseline."""
    controls: ClassVar[tuple[str, ...]] = ()
    """Controllers that ought to fail, to show that success takes skill."""
    failures: ClassVar[tuple[str, ...]] = ()
    """The reasons that `ends` may give, besides success and timeout."""
    training_seeds: ClassVar[int] = 8
    held_out_seeds: ClassVar[int] = 10
    """How many of each there are by default."""
    budget: int = 320
    """How many candidates training tries by default."""

    files: ClassVar[Mapping[str, FileField]] = {}
    """The config fields that name a file. See `read_file` and `asset`."""
    training_config: ClassVar[Mapping[str, object]] = {}
    """Config that `train` forces on its training episodes, such as {"split": "training"}..."""
    held_out_config: ClassVar[Mapping[str, object]] = {}
    """...and on its held-out ones. So an episode learns which kind it is from the config, and not from `Start`."""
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
    tuned = Parameters()
    """What training tunes besides the controller. Each is a config field too, and broadcasts to a model parameter."""
    gates: Sequence[Gate] = ()
    plots: Sequence[Plot] = ()
    labels: Sequence[str] = ()
    """Cautions to show beside every result."""

    def __init__(self, name: str, config: ConfigT, assets: Assets) -> None:
        self.name, self.config, self.assets = name, config, assets
        self.clock = clock = self.clock_config()
        self.action_steps = clock.steps_in(clock.control_period)
        self.horizon_steps = clock.steps_in(clock.horizon)
        self.dwell_steps = max(clock.steps_in(clock.dwell), 1)

    @classmethod
    def configure(cls, values: Mapping[str, object], what: str) -> ConfigT:
        return cls.Config.check(values, what)

    @classmethod
    def read_file(cls, field: str, path: Path, config: ConfigT, assets: Assets) -> bytes:
        """All that the task needs of a user's file, as bytes that a pack can hold. `files` are read in their order,
        so `config` and `assets` already have the earlier ones.
        """
        return read_bytes(path, MAX_ASSET_BYTES)

    def asset(self, field: str) -> bytes | None:
        """What `read_file` gave for a field, if it names a file. It may come from a stranger's pack: check it."""
        return self.assets.get(getattr(self.config, field))

    def clock_config(self) -> TaskConfig:
        return cast(TaskConfig, self.config)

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
        incidental = {"success_reward", "failure_penalty", "gain_margin", "allowed_failures", *self.tuned.layout.shapes}
        return self.config.model_dump(mode="json", exclude=incidental)


def make_task(name: str, values: Mapping[str, object] | None = None, assets: Assets | None = None) -> Task[Any]:
    kind: type[Task[Any]] = TASKS[name]
    return kind(name, *read_assets(kind, kind.configure(values or {}, f"config of {name}"), assets))


def read_assets(kind: type[Task[ConfigT]], config: ConfigT, at_hand: Assets | None = None) -> tuple[ConfigT, Assets]:
    """Read each file that the config names into an asset, and name that asset in its place."""
    assets: dict[str, bytes] = {}
    for field, file in kind.files.items():
        value = getattr(config, field)
        if is_asset(value):
            assets[value] = file.find(field, value, at_hand or {})
        elif file.is_path(value):
            content = kind.read_file(field, Path(value), config, assets)
            if len(content) > MAX_ASSET_BYTES:
                raise BadInput(f"{value} takes more than the limit of {MAX_ASSET_BYTES // 2**20} MiB; use part of it")
            config = config.model_copy(update={field: file.name_of(field, content)})
            assets[getattr(config, field)] = content
    return config, assets
