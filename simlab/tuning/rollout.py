"""Runs a policy through one episode in each world of a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Floats
from simlab.envs.adapter import check_action
from simlab.envs.batch import RUNNING, SUCCESS, Batch
from simlab.envs.gym_batch import GymBatch
from simlab.envs.parts import JudgedBy
from simlab.envs.seeds import EpisodeKey
from simlab.envs.task_batch import BREAKDOWNS, TaskBatch
from simlab.errors import BadInput
from simlab.interruption import check_cancelled
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.traces import Trace, scene_frames

ControlBatch: TypeAlias = TaskBatch | GymBatch
Step: TypeAlias = Callable[[ControlBatch, Floats], dict[str, Floats]]
"""Steps a batch. It may change the actions in place."""


class Episodes(NamedTuple):
    """The outcome in each world. Its fields are those of an `Evaluation`, flat."""

    cost: Floats
    success: NDArray[Any]
    reason: NDArray[Any]
    time: Floats
    returns: Floats
    metrics: dict[str, Floats]
    traces: list[Trace]


def roll_out(
    batch: ControlBatch,
    policy: Callable[[Floats], ArrayLike],
    seeds: Sequence[int],
    options: Mapping[str, object] | None = None,
    traced: bool = False,
    step: Step = Batch.step,
    drawn: bool = True,
    twins: int = 0,
    judged_by: JudgedBy = "success",
) -> Episodes:
    """The last `twins` worlds only run alongside, and are left out of the result."""
    batch.reset(np.arange(batch.size), [EpisodeKey(seed) for seed in seeds], options)
    own = slice(batch.size - twins)
    recorder = TraceRecorder(batch, own.stop, drawn) if traced else None
    returns = np.zeros(batch.size)
    while (running := batch.reason[own] == RUNNING).any():
        check_cancelled()
        try:
            actions = check_action(policy(batch.observation.copy()), (batch.size, batch.action_size))
        except BadInput:
            batch.check_observations()  # which may be the cause
            raise
        rewards = sum(step(batch, actions).values(), np.zeros(batch.size))
        returns += np.where(np.isfinite(rewards), rewards, 0)
        if recorder:
            recorder.add(np.flatnonzero(running), actions, rewards)
    reasons, metrics = batch.reasons[batch.reason[own]], {name: one.copy() for name, one in batch.metrics(own).items()}
    if judged_by == "success" and isinstance(batch, TaskBatch):
        success = batch.reason[own] == SUCCESS
        cost = np.array(batch.task.cost(batch.store.worlds(own), success))
    else:
        success, cost = ~np.isin(reasons, list(BREAKDOWNS)), -returns[own]
    return Episodes(
        cost, success, reasons, batch.time[own], returns[own], metrics, recorder.traces() if recorder else []
    )


def gather(parts: Sequence[Episodes], cases: Sequence[int], judged_by: JudgedBy) -> Evaluation:
    """The evaluation of which these are the episodes: every case of each candidate in turn."""

    def table(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(columns).reshape(-1, len(cases))

    cost, success, reason, time, returns, metrics, traces = zip(*parts, strict=True)
    joined = {name: table([part[name] for part in metrics]) for name in metrics[0]}
    tables = table(cost), table(success), table(reason), table(time), joined
    all_traces = [trace for part in traces for trace in part]
    return Evaluation(cases, *tables, all_traces, returns=table(returns), judged_by=judged_by)


class TraceRecorder:
    """Collects a frame after each action from the worlds that took it."""

    def __init__(self, batch: ControlBatch, count: int, drawn: bool) -> None:
        self._batch, self._scene = batch, batch.scene if drawn else None
        self._frames: list[dict[str, NDArray[Any]]] = []
        self.add(np.arange(count), np.zeros((batch.size, batch.action_size)), np.zeros(batch.size))

    def add(self, rows: NDArray[Any], actions: Floats, rewards: Floats) -> None:
        batch = self._batch
        frame = {
            "world": rows,
            "time": batch.time[rows],
            "observation": batch.observation[rows],
            "action": actions[rows],
            "reward": rewards[rows],
        }
        if (dwell := batch.dwell_shares(rows)) is not None:
            frame["dwell"] = dwell
        frame |= {f"signal/{name}": values for name, values in batch.plotted(rows).items()}
        self._frames.append(frame | scene_frames(self._scene(rows) if self._scene else {}))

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
