"""The engine of worlds in which nothing moves."""

from collections.abc import Mapping, Sequence

import numpy as np

from simlab.arrays import Floats, Rows
from simlab.errors import unknown
from simlab.physics.engine import NO_STOP, Motion


class Clock:
    """An `Engine` whose whole state is the time, for a task that keeps all else in its memory."""

    width = 1
    quaternions = np.zeros((0, 4), np.int64)

    def __init__(self, size: int, timestep: float) -> None:
        self._state, self._timestep = np.zeros((size, 1)), timestep

    def get_state(self, worlds: Rows) -> Floats:
        return self._state[worlds].copy()

    def set_state(self, worlds: Rows, state: Floats) -> None:
        self._state[worlds] = state

    def get_model(self, worlds: Rows) -> dict[str, Floats]:
        return {}

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        for name in parameters:
            raise unknown("model parameter", name, [])

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        self._state[worlds] += steps * self._timestep
        count = len(self._state[worlds])
        return Motion({}, np.full(count, steps), np.full(count, NO_STOP))

    def read(self, worlds: Rows, signal: str) -> Floats:
        raise unknown("signal", signal, [])
