"""A robot with position drives, on Newton's `SolverMuJoCo`.

States and parameters live here, and worlds visit solvers of 1, 2, 4, ... lanes to advance, each made when it is first
needed. So worlds that stand still cost nothing, and nothing can disturb them.
"""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints, Rows
from simlab.physics.arguments import WorldParameters
from simlab.physics.engine import MAX_STEP_MOTION, NO_STOP, NUMERICAL, Motion
from simlab.physics.robots.newton_lanes import Lanes

MAX_LANES = 256
"""A step has a fixed cost of about four worlds' work, so a wider solver would gain nothing."""

SIGNALS = {"position": 0, "velocity": 1}


class NewtonRobot:
    """An `Engine`. A state is the time, then each joint's position, velocity, and warm start for the solver."""

    width = 1

    name = "newton"

    def __init__(
        self,
        robot: mujoco.MjSpec,
        timestep: float,
        parameters: Mapping[str, ArrayLike],
        size: int,
        driven: Ints | None = None,
    ) -> None:
        self._robot, self._timestep = robot.copy(), timestep
        self._zero = robot.copy().compile().qpos0
        self._driven = np.arange(len(self._zero)) if driven is None else driven
        self._all = np.arange(size)
        self._parameters = WorldParameters(parameters, size)
        self._state = np.zeros((size, 1 + 3 * len(self._zero)))
        self._motion = self._state[:, 1:].reshape(size, 3, -1)
        self._motion[:, 0] = self._zero
        self.quaternions = np.empty((0, 4), np.int64)
        self._lanes = {1: Lanes(self._robot, timestep, 1)}  # now, so that a refusal or the compiler's wait comes now

    def get_state(self, worlds: Rows) -> Floats:
        return self._state[worlds].copy()

    def set_state(self, worlds: Rows, state: Floats) -> None:
        self._state[worlds] = state

    def get_model(self, worlds: Rows) -> dict[str, Floats]:
        return self._parameters.get(worlds)

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        self._parameters.put(worlds, parameters)

    def read(self, worlds: Rows, signal: str) -> Floats:
        return self._motion[worlds, SIGNALS[signal]]

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        ids = self._all[worlds]
        tape = np.empty((2, len(ids), steps, len(self._zero)))
        failed = np.isnan(self._state[ids, 0])
        if steps:
            targets = np.zeros(tape.shape[1:])
            targets[..., self._driven] = controls - self._zero[self._driven]
            rows = np.flatnonzero(~failed)
            with np.errstate(all="ignore"):
                while len(rows):
                    count = min(2 ** (len(rows).bit_length() - 1), MAX_LANES)
                    group, rows = rows[:count], rows[count:]
                    tape[:, group] = self._roll(ids[group], targets[group])
                tape[0] += self._zero
                failed |= ~(np.vecdot(tape[1], tape[1]).max(axis=1) < (MAX_STEP_MOTION / self._timestep) ** 2)
            self._state[ids, 0] += steps * self._timestep
            if np.count_nonzero(failed):
                self._state[ids[failed]] = tape[:, failed] = np.nan
        recorded = {name: tape[SIGNALS[name]] for name in signals}
        return Motion(recorded, np.where(failed, 0, steps), np.where(failed, NUMERICAL, NO_STOP))

    def _roll(self, ids: Ints, targets: Floats) -> Floats:
        if len(ids) not in self._lanes:
            self._lanes[len(ids)] = Lanes(self._robot, self._timestep, len(ids))
        motion = self._motion[ids]
        motion[:, 0] -= self._zero
        parameters = self.get_model(ids)
        for gain in ("kp", "kd"):  # the solver has a drive on every joint
            of_drives, parameters[gain] = parameters[gain], np.zeros((len(ids), len(self._zero)))
            parameters[gain][:, self._driven] = of_drives
        tape = self._lanes[len(ids)].roll(parameters, motion, targets)
        motion[:, 0] += self._zero
        self._motion[ids] = motion
        return tape
