"""The batches that a problem runs its episodes in."""

from typing import Any

import numpy as np

from simlab.envs.batch import all_cores
from simlab.envs.gym_batch import NativeRunners, SeparateEnvs
from simlab.envs.gym_task import GymTask
from simlab.envs.task import Task
from simlab.envs.task_batch import TaskBatch
from simlab.tuning.rollout import ControlBatch

MAX_WORLDS_AT_ONCE = 8192
MAX_SEPARATE_ENVS = 64
"""They gain nothing from a larger batch, and each may take megabytes."""
STEP_WORTH_A_PROCESS, WORK_WORTH_A_PROCESS = 4e-4, 2.0
"""In seconds: of one step of its share of a batch, and of all steps. No result depends on how many there are."""


class Batches:
    """Keeps the last two batches, and so the starts that they have already settled."""

    def __init__(self, task: Task[Any] | GymTask, threads: int | None) -> None:
        self._task, self._threads = task, threads
        self._kept: list[ControlBatch] = []
        self._most = MAX_SEPARATE_ENVS if isinstance(task, GymTask) and not task.runner else MAX_WORLDS_AT_ONCE

    def pieces(self, count: int) -> list[slice]:
        """So many episodes, cut into those that run together."""
        return [slice(first, first + self._most) for first in range(0, count, self._most)]

    def new(self, size: int, actions: int = 0) -> ControlBatch:
        """`actions` is how many it will take in all worlds together, if that is many."""
        if not isinstance(task := self._task, GymTask):
            return TaskBatch(task, size, self._threads)
        if task.runner:
            return NativeRunners(task, size, self._threads)
        step = task.probe.step_seconds
        worthwhile = min(size, size * step / STEP_WORTH_A_PROCESS, actions * step / WORK_WORTH_A_PROCESS)
        return SeparateEnvs(task, size, int(np.clip(worthwhile, 1, self._threads or all_cores())))

    def of_size(self, size: int) -> ControlBatch:
        if not (found := next((one for one in self._kept if one.size == size), None)):
            found = self.new(size)
            for other in self._kept:
                if isinstance(found, TaskBatch) and isinstance(other, TaskBatch):
                    found.starts.ready.update(other.starts.ready)
        self._kept = [found, *(one for one in self._kept if one is not found)][:2]
        return found

    def latest(self) -> ControlBatch:
        return self._kept[0] if self._kept else self.of_size(1)
