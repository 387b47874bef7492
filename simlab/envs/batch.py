"""Runs a task's episodes in many worlds at once. Environments and training are both built on this."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded

from simlab.arrays import Floats, Ints, Rows
from simlab.envs.seeds import EpisodeKey
from simlab.envs.starts import Starts
from simlab.envs.store import Store
from simlab.envs.task import Task
from simlab.envs.worlds import Worlds
from simlab.physics.engine import NUMERICAL as NUMERICAL_STOP
from simlab.validation import whole_number

MAX_WORLDS = 1_000_000
MAX_THREADS = 1024
SPARE_WORLDS_PER_THREAD = 8

REASONS = ("running", "success", "timeout", "numerical")
RUNNING, SUCCESS, TIMEOUT, NUMERICAL = range(4)


class Saved(NamedTuple):
    """All that a batch needs to go on."""

    keys: list[EpisodeKey]
    reason: Ints
    rows: Floats


class Batch:
    """`reason` indexes `reasons`. A world whose episode has ended stands still until it is reset."""

    def __init__(self, task: Task[Any], size: int = 1, threads: int | None = None) -> None:
        self.task, self.size, self._threads = task, whole_number(size, "num_envs", MAX_WORLDS), threads
        threads = all_cores() if threads is None else whole_number(threads, "threads", MAX_THREADS)
        threads = min(threads, self.size)
        self.store = Store(task, self.size + threads * SPARE_WORLDS_PER_THREAD - 1, threads)
        self._starts = Starts(task, self.store, self.size)
        self.worlds = self.store.worlds(slice(self.size))
        self.reasons = np.array([*REASONS, *task.failures], dtype=object)
        self._codes = {name: code for code, name in enumerate(self.reasons)}
        self._end_rewards = np.full(len(self.reasons), -task.clock.failure_penalty)
        self._end_rewards[[RUNNING, SUCCESS, TIMEOUT]] = 0, task.clock.success_reward, 0
        self._countdown = np.arange(task.action_steps - 1, -1, -1)
        self._steps_per_second = round(1 / task.clock.timestep, 9)  # so that times come out as short decimals

        self.keys: list[EpisodeKey] = []
        self.reason = np.zeros(self.size, np.int64)
        self.observation = np.zeros((self.size, task.observation.size))

    @property
    def time(self) -> Floats:
        return self.worlds["steps"] / self._steps_per_second

    def reset(self, rows: Ints, keys: Sequence[EpisodeKey], options: Mapping[str, object] | None = None) -> None:
        """Begin new episodes in some worlds; the first time, in all of them."""
        if len(rows) < self.size:
            self.require_episodes()
        if options is None or options == {}:
            self._starts.begin(rows, keys, self._upcoming(keys))
        else:
            self._starts.begin_with(rows, keys, options)
        self.keys = self.keys or list(keys)
        for row, key in zip(rows.tolist(), keys, strict=True):
            self.keys[row] = key
        self.reason[rows] = RUNNING
        self._observe(rows)

    def step(self, actions: Floats) -> dict[str, Floats]:
        """Take one action in each running world. Returns the terms of the reward, each (size,)."""
        self.require_episodes()
        if not np.count_nonzero(self.reason):
            return self._step(self.worlds, actions)
        running = np.flatnonzero(self.reason == RUNNING)
        rewards = {}
        if len(running):
            for name, term in self._step(self.store.worlds(running), actions[running]).items():
                rewards[name] = np.zeros(self.size)
                rewards[name][running] = term
        return rewards

    def judge(self, worlds: Worlds) -> Ints | None:
        """The reason that each world's condition implies, or None if they all run on."""
        reason = None
        ends = {"numerical": worlds["stop"] == NUMERICAL_STOP, **self.task.ends(worlds)}
        for name, ended in reversed(ends.items()):
            if np.count_nonzero(ended):
                reason = np.where(ended, self._codes[name], RUNNING if reason is None else reason)
        return reason

    def metrics(self, rows: Rows) -> dict[str, Floats]:
        """NaN where a numerical failure left a metric undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.task.metrics(self.store.worlds(rows))

    def require_episodes(self) -> None:
        if not self.keys:
            raise ResetNeeded("call reset() or restore() first, for all worlds")

    def save(self) -> Saved:
        return Saved(list(self.keys), self.reason.copy(), self.store.dump(self.worlds.rows))

    def load(self, saved: Saved) -> None:
        self.store.load(self.worlds.rows, saved.rows)
        self.keys, self.reason[:] = list(saved.keys), saved.reason
        self._observe(self.worlds.rows)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self.size, self._threads, self.save(), self.observation

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        task, size, threads, saved, observation = state
        Batch.__init__(self, task, size, threads)
        self.load(saved)
        self.observation[:] = observation

    def _step(self, worlds: Worlds, actions: Floats) -> dict[str, Floats]:
        task = self.task
        motion = self.store.engine.advance(worlds.rows, task.act(worlds, actions), task.action_steps, task.signals)
        worlds["steps"] += motion.steps
        worlds["stop"] = motion.stop
        rewards, holding = task.score(worlds, motion.signals)
        if np.count_nonzero(holding):
            # After an early stop the signals repeat, and those steps were never taken.
            since_miss = np.where(holding, worlds["dwell"][:, None] + task.action_steps, self._countdown).min(axis=1)
            worlds["dwell"] = np.maximum(since_miss - (task.action_steps - motion.steps), 0)
        else:
            worlds["dwell"] = 0
        observation = np.concatenate(task.observe(worlds), axis=1)

        reason = self.judge(worlds)
        if reason is None:
            rewards["end"] = np.zeros(len(actions))
        else:
            failed = reason == NUMERICAL
            observation[failed] = self.observation[worlds.rows][failed]
            rewards = {name: np.where(failed, 0.0, term) for name, term in rewards.items()}
            rewards["end"] = self._end_rewards[reason]
            self.reason[worlds.rows] = reason
        self.observation[worlds.rows] = observation
        return rewards

    def _observe(self, rows: Rows) -> None:
        """A world that failed while it settled shows zeros, and ends at its first step."""
        observation = np.concatenate(self.task.observe(self.store.worlds(rows)), axis=1)
        self.observation[rows] = np.where(np.isfinite(observation), observation, 0.0)

    def _upcoming(self, beginning: Sequence[EpisodeKey]) -> Iterator[EpisodeKey]:
        """The episodes that autoreset will ask for, soonest first, each once."""
        seen = set()
        for ahead in range(1, SPARE_WORLDS_PER_THREAD):
            for key in (*beginning, *self.keys):
                if (later := key.later(ahead)) not in seen:
                    seen.add(later)
                    yield later


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
