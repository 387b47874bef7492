"""The motion that a robot's joints follow, at every physics step."""

from typing import NamedTuple, Self

import numpy as np

from simlab.arrays import Floats


class Reference(NamedTuple):
    """Each world follows home + scale × offset, with its own scale for each joint."""

    home: Floats
    """(joints,)"""
    offsets: Floats
    """(steps + 1, joints), zero at first."""
    velocities: Floats

    @classmethod
    def through(cls, positions: Floats, timestep: float) -> Self:
        return cls(positions[0], positions - positions[0], np.gradient(positions, timestep, axis=0, edge_order=2))

    def largest_scale(self, low: Floats, high: Floats) -> Floats:
        """For each joint, the most that keeps the motion in its range; never less than 1."""
        with np.errstate(divide="ignore", invalid="ignore"):
            up = np.abs(high - self.home) / np.abs(self.offsets.max(axis=0))
            down = np.abs(self.home - low) / np.abs(self.offsets.min(axis=0))
        return np.maximum(np.nan_to_num(np.fmin(up, down), nan=np.inf), 1)


def eased(home: Floats, amplitude: Floats, times: Floats, rise_time: float) -> Floats:
    """From rest at home to rest at home + amplitude, along half a cosine: (times, joints)."""
    return home + np.outer(0.5 - 0.5 * np.cos(np.pi * np.minimum(times / rise_time, 1)), amplitude)
