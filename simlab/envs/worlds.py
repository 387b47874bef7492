"""What a task sees of a batch: the worlds that it is being asked about, and nothing of the others."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Bools, Floats, Ints, Rows
from simlab.interruption import check_cancelled
from simlab.physics.engine import Engine, place
from simlab.physics.world_kernel import WorldJob, WorldKernel

STEPS_BETWEEN_CHECKS = 10_000_000
Jobs: TypeAlias = dict[WorldKernel, tuple[WorldJob, Mapping[str, Any]]]
"""A batch's job for each kernel, and the fixed fields that it was given."""


class Worlds:
    """`worlds[name]` reads or writes the task's memory, with a row for each world.

    Three more entries are kept for every task: `steps`, the physics steps since the episode began; `dwell`, how
    many of the latest met the success condition; and `stop`, the engine's reason to stop in the last action.
    """

    def __init__(self, engine: Engine, memory: dict[str, NDArray[Any]], rows: Rows, threads: int, jobs: Jobs) -> None:
        self._engine, self._memory, self.rows, self.threads, self._jobs = engine, memory, rows, threads, jobs
        self._scratch: dict[tuple[str, tuple[int, ...]], NDArray[Any]] = {}
        self._views = {name: array[rows] for name, array in memory.items()} if isinstance(rows, slice) else {}

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._views[name] if self._views else self._memory[name][self.rows]

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        if value is not self._views.get(name):  # as it is after `+=`
            self._memory[name][self.rows] = value

    def in_place(self, name: str) -> tuple[NDArray[Any], Ints]:
        """An entry for the whole batch, and these worlds' rows in it: for one too large to copy at each action."""
        return self._memory[name], self._indices

    def scratch(self, name: str, shape: tuple[int, ...], kind: type = float) -> NDArray[Any]:
        """An array with a row of this shape for each world, for a kernel's results. The next action may reuse it."""
        if (found := self._scratch.get((name, shape))) is None:
            found = self._scratch[name, shape] = np.empty((len(self), *shape), kind)
        return found

    def run(self, kernel: WorldKernel, numbers: int, fixed: Mapping[str, Any], **fields: Any) -> None:
        """Run a kernel that goes through so many numbers. Its job also gets the whole batch's memory, and `rows`.

        `fixed` is read again only when it is another mapping than last time.
        """
        job, given = self._jobs.get(kernel) or (WorldJob(kernel), None)
        if given is not fixed:
            job.give({**self._memory, **fixed})
            self._jobs[kernel] = job, fixed
        fields["rows"] = rows = self._indices
        job.give(fields)
        job.run(len(rows), numbers, self.threads)

    def only(self, mask: Bools) -> "Worlds":
        return Worlds(self._engine, self._memory, self._indices[mask], self.threads, self._jobs)

    def read(self, signal: str) -> Floats:
        return self._engine.read(self.rows, signal)

    def get_model(self) -> dict[str, Floats]:
        return self._engine.get_model(self.rows)

    def set_model(self, parameters: Mapping[str, Floats]) -> None:
        self._engine.set_model(self.rows, parameters)

    def place(self, positions: Floats, *rest: Floats) -> None:
        """Set the joints' positions, (worlds, width), and any of the `rest` of the state, from the velocities on."""
        place(self._engine, self.rows, positions, *rest)

    def settle(self, controls: Floats, steps: int) -> None:
        """Let the physics run before the episode's clock starts, under controls of shape (worlds, width)."""
        at_once = max(1, STEPS_BETWEEN_CHECKS // max(len(controls), 1))
        for done in range(0, steps, at_once):
            check_cancelled()
            self._engine.advance(self.rows, controls[:, None], min(at_once, steps - done))

    @cached_property
    def _indices(self) -> Ints:
        return np.arange(len(self._memory["steps"]))[self.rows]
