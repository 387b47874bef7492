"""Runs a policy through one episode in each world of a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Floats
from simlab.envs.adapter import check_action
from simlab.envs.batch import RUNNING, SUCCESS
from simlab.envs.parts import Presentation, part
from simlab.envs.seeds import EpisodeKey
from simlab.envs.task_batch import TaskBatch
from simlab.interruption import check_cancelled
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.traces import Trace, scene_frames

Step: TypeAlias = Callable[[TaskBatch, Floats], dict[str, Floats]]
"""Steps a batch. It may change the actions in place."""


class Episodes(NamedTuple):
    """The outcome in each world. Its fields are those of an `Evaluation`, flat."""

    cost: Floats
    success: NDArray[Any]
    reason: NDArray[Any]
    time: Floats
    metrics: dict[str, Floats]
    traces: list[Trace]


def roll_out(
    batch: TaskBatch,
    policy: Callable[[Floats], ArrayLike],
    seeds: Sequence[int],
    options: Mapping[str, object] | None = None,
    traced: bool = False,
    step: Step = TaskBatch.step,
    drawn: bool = True,
    twins: int = 0,
) -> Episodes:
    """The last `twins` worlds only run alongside, and are left out of the result."""
    batch.reset(np.arange(batch.size), [EpisodeKey(seed) for seed in seeds], options)
    own = slice(batch.size - twins)
    recorder = Recorder(batch, own.stop, drawn) if traced else None
    while (running := batch.reason[own] == RUNNING).any():
        check_cancelled()
        actions = check_action(policy(batch.observation.copy()), (batch.size, batch.task.action_size))
        rewards = step(batch, actions)
        if recorder:
            recorder.add(np.flatnonzero(running), actions, sum(rewards.values(), np.zeros(batch.size)))
    reason, metrics = batch.reason[own], {name: values.copy() for name, values in batch.metrics(own).items()}
    cost = np.array(batch.task.cost(batch.store.worlds(own), reason == SUCCESS))
    traces = recorder.traces() if recorder else []
    return Episodes(cost, reason == SUCCESS, batch.reasons[reason], batch.time[own], metrics, traces)


def gather(parts: Sequence[Episodes], cases: Sequence[int]) -> Evaluation:
    """The evaluation of which these are the episodes: every case of each candidate in turn."""

    def table(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(columns).reshape(-1, len(cases))

    cost, success, reason, time, metrics, traces = zip(*parts, strict=True)
    joined = {name: table([part[name] for part in metrics]) for name in metrics[0]}
    all_traces = [trace for part in traces for trace in part]
    return Evaluation(cases, table(cost), table(success), table(reason), table(time), joined, all_traces)


class Recorder:
    """Collects a frame after each action from the worlds that took it."""

    def __init__(self, batch: TaskBatch, count: int, drawn: bool) -> None:
        self._batch, self._shown = batch, part(Presentation, batch.task)
        self._scene = self._shown.scene if drawn else None
        self._frames: list[dict[str, NDArray[Any]]] = []
        self.add(np.arange(count), np.zeros((batch.size, batch.task.action_size)), np.zeros(batch.size))

    def add(self, rows: NDArray[Any], actions: Floats, rewards: Floats) -> None:
        batch, task, worlds = self._batch, self._batch.task, self._batch.store.worlds(rows)
        self._frames.append(
            {
                "world": rows,
                "time": batch.time[rows],
                "observation": batch.observation[rows],
                "action": actions[rows],
                "reward": rewards[rows],
                "dwell": np.minimum(worlds["dwell"] / task.dwell_steps, 1.0),
                **{f"signal/{name}": values for name, values in self._shown.plotted(worlds).items()},
                **scene_frames(self._scene(worlds) if self._scene else {}),
            }
        )

    def traces(self) -> list[Trace]:
        world = np.concatenate([frame.pop("world") for frame in self._frames])
        order, cuts = np.argsort(world, kind="stable"), np.cumsum(np.bincount(world))[:-1]
        traces: list[Trace] = [{} for _ in range(len(cuts) + 1)]
        for name in list(self._frames[0]):
            joined = np.concatenate([frame.pop(name) for frame in self._frames])[order]
            for trace, frames in zip(traces, np.split(joined, cuts), strict=True):
                trace[name] = frames
        for trace in traces:
            for frames in trace.values():  # what a numerical failure left undefined stays as it was last seen
                if not (finite := np.isfinite(frames)).all():
                    frames[:] = np.nan_to_num(np.where(finite, frames, frames[-2]), posinf=0, neginf=0)
        return traces
