"""Episodes in many worlds at once. Environments and training are both built on this."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded

from simlab.arrays import Bools, Floats, Ints, Rows
from simlab.envs.config import Config
from simlab.envs.layout import Layout
from simlab.envs.seeds import EpisodeKey
from simlab.errors import BadInput
from simlab.physics.scene import Scene
from simlab.validation import whole_number

if TYPE_CHECKING:
    from simlab.physics.drawing.figure import Figure

MAX_WORLDS = 1_000_000

REASONS = ("running", "success", "timeout", "numerical")
RUNNING, SUCCESS, TIMEOUT, NUMERICAL = range(4)


class Saved(NamedTuple):
    """All that a batch needs to go on."""

    keys: list[EpisodeKey]
    reason: Ints
    rows: Floats


class Batch(ABC):
    """`reason` indexes `reasons`. A world whose episode has ended stands still until it is reset."""

    reasons = np.array(REASONS, dtype=object)
    control_period = 1.0
    max_actions: int | None = None
    """A limit on an episode besides its own."""
    scene: Callable[[Rows], Scene] | None = None
    figure: "Figure | None" = None
    """The model that a scene's poses place."""

    def __init__(self, name: str, config: Config, size: int, observation: Layout, action_size: int) -> None:
        self.name, self.config, self.size = name, config, whole_number(size, "num_envs", MAX_WORLDS)
        self.observation_layout, self.action_size = observation, action_size
        self.keys: list[EpisodeKey] = []
        self.reason = np.zeros(self.size, np.int64)
        self.observation = np.zeros((self.size, observation.size))

    def reset(self, rows: Ints, keys: Sequence[EpisodeKey], options: Mapping[str, object] | None = None) -> None:
        """Begin new episodes in some worlds; the first time, in all of them."""
        if len(rows) < self.size:
            self.require_episodes()
        self._begin(rows, keys, None if options == {} else options)
        self.keys = self.keys or list(keys)
        for row, key in zip(rows.tolist(), keys, strict=True):
            self.keys[row] = key
        self.reason[rows] = RUNNING
        self._observe(rows)

    def step(self, actions: Floats) -> dict[str, Floats]:
        """Take one action in each running world. Returns the terms of the reward, each (size,)."""
        self.require_episodes()
        if not np.count_nonzero(self.reason):
            rewards = self._step(slice(self.size), actions)
        else:
            rewards = {}
            running = np.flatnonzero(self.reason == RUNNING)
            if len(running):
                for name, term in self._step(running, actions[running]).items():
                    rewards[name] = np.zeros(self.size)
                    rewards[name][running] = term
        if self.max_actions:
            self.reason[:] = self._limited(self.reason)
        return rewards

    def require_episodes(self) -> None:
        if not self.keys:
            raise ResetNeeded("call reset() or restore() first, for all worlds")

    def set_ranges(self, ranges: Mapping[str, object]) -> None:
        raise BadInput(f"{self.name} has no model parameters to draw")

    def check_observations(self) -> None:
        if not (finite := np.isfinite(self.observation)).all():
            world, column = np.argwhere(~finite)[0]
            name, part = next(one for one in self.observation_layout.slices.items() if column < one[1].stop)
            value, actions = self.observation[world, column], self.time[world] / self.control_period
            raise BadInput(
                f"{self.name} gave an observation of {'NaN' if np.isnan(value) else 'infinity'}, "
                f"in {name}[{column - part.start}], after {actions:.0f} actions; mend the environment"
            )

    def check_rewards(self, rewards: Floats) -> None:
        if not np.isfinite(rewards).all():
            raise BadInput(f"{self.name} gave a reward of NaN or infinity; mend its rewards")

    def _limited(self, reason: Ints | int) -> Ints:
        over = self.time > ((self.max_actions or np.inf) - 0.5) * self.control_period
        return np.where(over & (reason == RUNNING), TIMEOUT, reason)

    @property
    @abstractmethod
    def time(self) -> Floats: ...

    @abstractmethod
    def metrics(self, rows: Rows) -> dict[str, Floats]:
        """NaN where a numerical failure left a metric undefined."""

    @abstractmethod
    def _begin(self, rows: Ints, keys: Sequence[EpisodeKey], options: Any) -> None: ...

    @abstractmethod
    def _step(self, rows: Rows, actions: Floats) -> dict[str, Floats]: ...

    @abstractmethod
    def _observe(self, rows: Rows) -> None: ...


class RestorableBatch(Batch):
    """A batch whose worlds can be saved, and put back as they were."""

    row_layout: Layout
    """Of a world's whole condition, as `save` gives it."""
    later_numbers = 0
    """How many numbers at the end of a state are zero in a snapshot that lacks them."""

    def stored_config(self) -> dict[str, Any]:
        return self.config.plain()

    def save(self) -> Saved:
        return Saved(list(self.keys), self.reason.copy(), self.dump())

    def load(self, saved: Saved) -> None:
        self._load(saved.rows)
        self.keys, self.reason[:] = list(saved.keys), saved.reason
        self._observe(slice(self.size))

    def __getstate__(self) -> tuple[Saved, Floats]:
        return self.save(), self.observation.copy()

    def __setstate__(self, state: tuple[Saved, Floats]) -> None:
        self.load(state[0])
        self.observation[:] = state[1]

    @abstractmethod
    def load_checked(self, saved: Saved) -> None:
        """Like `load`, but raises `BadInput`, perhaps half way, unless the worlds could have come to this."""

    @abstractmethod
    def dump(self) -> Floats:
        """Each world's whole condition, as a row of `row_layout`."""

    @abstractmethod
    def _load(self, rows: Floats) -> None: ...


def require(fine: Bools, fault: str) -> None:
    if not fine.all():
        raise BadInput(f"in world {np.argmin(fine)}, {fault}")


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
