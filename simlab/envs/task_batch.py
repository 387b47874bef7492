"""A task's episodes, on its engine."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from simlab.arrays import Floats, Ints, Rows
from simlab.envs.batch import (
    REASONS,
    RUNNING,
    SUCCESS,
    TIMEOUT,
    RestorableBatch,
    Saved,
    all_cores,
    require,
)
from simlab.envs.config import TaskConfig, with_engine
from simlab.envs.parts import Learning, Presentation, part
from simlab.envs.ranges import Ranges
from simlab.envs.seeds import EpisodeKey
from simlab.envs.starts import Starts
from simlab.envs.store import Store
from simlab.envs.task import Task
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics.engine import NUMERICAL as NUMERICAL_STOP, Engine
from simlab.physics.scene import Scene
from simlab.physics.threads import MAX_THREADS
from simlab.physics.tree.limits import PILE_UP, UNSETTLED
from simlab.validation import whole_number

if TYPE_CHECKING:
    from simlab.physics.drawing.figure import Figure

SPARE_WORLDS_PER_THREAD = 8
BREAKDOWNS = {"numerical": NUMERICAL_STOP, "pile_up": PILE_UP, "unsettled": UNSETTLED}
"""The engine's reasons to stop that leave a world with no state."""

_inherited: list[Store] = []
"""Those from before a fork. Freeing one would wait for threads that this process does not have."""


class TaskBatch(RestorableBatch):
    config: TaskConfig
    """The task's, with the ranges that `set_ranges` has given since."""

    def __init__(self, task: Task[Any], size: int = 1, threads: int | None = None) -> None:
        super().__init__(task.name, task.config, size, task.observation, task.action_size)
        self.task, self._threads, self.control_period = task, threads, task.clock.control_period
        threads = all_cores() if threads is None else whole_number(threads, "threads", MAX_THREADS)
        threads = min(threads, self.size)
        self.store = Store(task, self.size + threads * SPARE_WORLDS_PER_THREAD - 1, threads)
        self.engine_name, self._process = _engine_name(task, self.store.engine), os.getpid()
        self.later_numbers = getattr(self.store.engine, "controls_in_state", 0)
        self._motion_columns = getattr(self.store.engine, "motion_columns", slice(1, None))
        self.starts = Starts(task, self.store, self.size)
        self.worlds, self.row_layout = self.store.worlds(slice(self.size)), self.store.layout
        self.reasons = np.array([*REASONS, *task.failures, *list(BREAKDOWNS)[1:]], dtype=object)
        self._codes = {name: code for code, name in enumerate(self.reasons)}
        self._end_rewards = np.full(len(self.reasons), -task.config.failure_penalty)
        self._end_rewards[[RUNNING, SUCCESS, TIMEOUT]] = 0, task.config.success_reward, 0
        self._countdown = np.arange(task.action_steps - 1, -1, -1)
        self._steps_per_second = round(1 / task.clock.timestep, 9)  # so that times come out as short decimals
        shown, model = part(Presentation, task), getattr(self.store.engine, "model", None)
        self.figure = shown.figure or (_figure_of(model) if hasattr(self.store.engine, "own_fields") else None)
        self.scene = partial(_scene, self.store, shown.scene, self.figure) if shown.scene or self.figure else None
        self._plotted = shown.plotted
        self._shaped_reward = part(Learning, task).learning_reward

    @property
    def ranges(self) -> Ranges:
        return self.starts.ranges

    def set_ranges(self, ranges: Mapping[str, object]) -> None:
        """Give some model parameters other ranges, for the episodes that begin from now on. The rest keep theirs."""
        self.starts.set_ranges(ranges)
        self.config = self.config.model_copy(update={"ranges": self.ranges.table})

    def stored_config(self) -> dict[str, Any]:
        return with_engine(self.config.plain(), self.engine_name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.task, self.size, self._threads, self.config.ranges), self.__getstate__()

    @property
    def time(self) -> Floats:
        return self.worlds["steps"] / self._steps_per_second

    def metrics(self, rows: Rows) -> dict[str, Floats]:
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.task.metrics(self.store.worlds(rows))

    def plotted(self, rows: Ints) -> dict[str, Floats]:
        """The present value of each plot's signal: (worlds, series)."""
        return self._plotted(self.store.worlds(rows))

    def dwell_shares(self, rows: Ints) -> Floats | None:
        """How much of the dwell time the success condition has held, from 0 to 1."""
        return np.minimum(self.worlds["dwell"][rows] / self.task.dwell_steps, 1.0)

    def learning_reward(self, rewards: Floats, terms: dict[str, Floats]) -> Floats:
        """What a network learns from, given the last step's rewards and their terms."""
        if shaped := self._shaped_reward:  # a world that broke down has no state to judge
            rewards = np.where(self.worlds["stop"] >= NUMERICAL_STOP, rewards, shaped(self.worlds, terms))
        self.check_rewards(rewards)
        return rewards

    def get_motion(self, rows: Ints) -> Floats:
        """Positions and velocities."""
        return self.store.engine.get_state(rows)[:, self._motion_columns]

    def set_motion(self, rows: Ints, motion: Floats) -> None:
        state = self.store.engine.get_state(rows)
        state[:, self._motion_columns] = motion
        self.store.engine.set_state(rows, state)

    def dump(self) -> Floats:
        return self.store.dump(self.worlds.rows)

    def load_checked(self, saved: Saved) -> None:
        self._own_engine()
        task, worlds, engine = self.task, self.worlds, self.store.engine
        parts = self.row_layout.split(saved.rows)
        model = {name.removeprefix("model."): parts[name] for name in parts if name.startswith("model.")}
        for name in self.config.ranges.keys() - task.model_parameters.layout.shapes:
            self.ranges.known[name].check(model.pop(name), (self.size,))
        task.check_model(model)
        norms = np.linalg.norm(parts["state"][:, engine.quaternions], axis=2)
        require(np.all(np.abs(norms - 1) < 1e-6, axis=1), "a joint's quaternion is not of unit length")
        self.load(saved)
        steps, dwell, stopped = worlds["steps"], worlds["dwell"], worlds["stop"] != 0
        time = engine.get_state(worlds.rows)[:, 0]
        require(np.abs(time / task.clock.timestep - steps) < 0.01, "the clock disagrees with the state's time")
        require(stopped | (steps % task.action_steps == 0), "the clock is in the middle of an action")
        require(steps < task.horizon_steps + task.action_steps, "the clock is past the horizon")
        require(dwell <= steps, "the dwell is longer than the episode")

        stop_now = engine.advance(worlds.rows, np.zeros((self.size, 1, 1)), steps=0).stop
        require((stop_now == worlds["stop"]) | ((steps == 0) & ~stopped), "the stop flag disagrees with the state")
        implied = self._judge(worlds)
        holding = task.score(worlds, {name: worlds.read(name)[:, None] for name in task.signals}).holding[:, 0]
        require(((dwell > 0) == holding) | (steps == 0), "the dwell disagrees with the state")
        require(
            self.reason == self._limited(RUNNING if implied is None else implied),
            "the end flags disagree with the state",
        )
        self.load(saved)  # afresh, since scoring writes to the task's memory

    def _begin(self, rows: Ints, keys: Sequence[EpisodeKey], options: Any) -> None:
        self._own_engine()
        if options is None:
            self.starts.begin(rows, keys, self._upcoming(keys))
        else:
            self.starts.begin_with(rows, keys, options)

    def _step(self, rows: Rows, actions: Floats) -> dict[str, Floats]:
        self._own_engine()
        task, steps = self.task, self.task.action_steps
        worlds = self.worlds if isinstance(rows, slice) else self.store.worlds(rows)
        motion = self.store.engine.advance(rows, task.act(worlds, actions), steps, task.signals)
        worlds["steps"] += motion.steps
        worlds["stop"] = motion.stop
        rewards, holding = task.score(worlds, motion.signals)
        held = np.count_nonzero(holding)
        if held == holding.size:
            worlds["dwell"] += motion.steps
        elif held:
            # After an early stop the signals repeat, and those steps were never taken.
            since_miss = np.where(holding, worlds["dwell"][:, None] + steps, self._countdown).min(axis=1)
            worlds["dwell"] = np.maximum(since_miss - (steps - motion.steps), 0)
        else:
            worlds["dwell"] = 0
        observation = np.concatenate(task.observe(worlds), axis=1)

        reason = self._judge(worlds)
        if reason is None:
            rewards["end"] = np.zeros(len(actions))
        else:
            failed = motion.stop >= NUMERICAL_STOP
            observation[failed] = self.observation[rows][failed]
            rewards = {name: np.where(failed, 0.0, term) for name, term in rewards.items()}
            rewards["end"] = self._end_rewards[reason]
            self.reason[rows] = reason
        self.observation[rows] = observation
        return rewards

    def _observe(self, rows: Rows) -> None:
        """A world that failed while it settled shows zeros, and ends at its first step."""
        observation = np.concatenate(self.task.observe(self.store.worlds(rows)), axis=1)
        self.observation[rows] = np.where(np.isfinite(observation), observation, 0.0)

    def _judge(self, worlds: Worlds) -> Ints | None:
        """The reason that each world's condition implies, or None if they all run on."""
        reason = None
        ends = self.task.ends(worlds)
        if np.count_nonzero(stop := worlds["stop"]):
            broken = {name: stop == code for name, code in BREAKDOWNS.items()}
            ends = broken | {name: ended | broken.get(name, False) for name, ended in ends.items()}
        for name, ended in reversed(ends.items()):
            if np.count_nonzero(ended):
                reason = np.where(ended, self._codes[name], RUNNING if reason is None else reason)
        return reason

    def _load(self, rows: Floats) -> None:
        self._own_engine()
        self.store.load(self.worlds.rows, rows)

    def _own_engine(self) -> None:
        """An engine's threads do not survive a fork, so the new process goes on with an engine of its own."""
        if self._process != os.getpid():
            _inherited.append(self.store)
            state, ranges = self.__getstate__(), self.config.ranges
            TaskBatch.__init__(self, self.task, self.size, self._threads)
            self.set_ranges(ranges)
            self.__setstate__(state)

    def _upcoming(self, beginning: Sequence[EpisodeKey]) -> Iterator[EpisodeKey]:
        """The episodes that autoreset will ask for, soonest first, each once."""
        seen = set()
        for ahead in range(1, SPARE_WORLDS_PER_THREAD):
            for key in (*beginning, *self.keys):
                if (later := key.later(ahead)) not in seen:
                    seen.add(later)
                    yield later


def _rebuilt(task: Task[Any], size: int, threads: int | None, ranges: Mapping[str, object]) -> TaskBatch:
    batch = TaskBatch(task, size, threads)
    batch.set_ranges(ranges)
    return batch


def _figure_of(model: Any) -> "Figure":
    from simlab.physics.drawing.figure import Figure  # which loads MuJoCo

    return Figure(model)


def _scene(store: Store, draw: Callable[[Worlds], Scene] | None, figure: "Figure | None", rows: Rows) -> Scene:
    own = draw(store.worlds(rows)) if draw else {}
    return own if figure is None or any(role == "body" for role, _ in own) else figure.scene(store.engine, rows) | own


def _engine_name(task: Task[Any], engine: Engine) -> str:
    """What the engine calls itself. One with no name is its class, unless the task's config has choices of its own."""
    asked, field = task.config.engine, type(task.config).model_fields["engine"]
    unnamed = asked if field.annotation is not str and asked != "auto" else type(engine).__name__
    name = getattr(engine, "name", unnamed)
    if asked not in (name, "auto") and (hasattr(engine, "name") or asked not in (field.default, "mujoco")):
        raise BadInput(
            f"{task.name} runs on {name}, and not on {asked!r:.60}; leave the engine out, or set it to {name!r}"
        )
    return name
