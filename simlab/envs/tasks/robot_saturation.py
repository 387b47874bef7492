"""The torques that a reference needs, and the drives that are too weak for it whatever their gains."""

import numpy as np

from simlab.arrays import Floats
from simlab.physics.robots.driven_robot import DrivenRobot

WINDOW = 0.05
"""s, over which speeds and accelerations are taken, so that a log's noise does not set them."""
MOST_MOMENTS = 2000
MOST_NAMED = 5


class TorqueDemand:
    def __init__(self, robot: DrivenRobot, motion: Floats, timestep: float, limits: Floats) -> None:
        """`motion` is (steps, driven), and `limits` are (driven, 2)."""
        needed, self._robot, self._limits = _torques(robot, motion, timestep), robot, limits
        self.peaks = np.column_stack([needed.min(axis=0), needed.max(axis=0)])
        """(driven, 2): the least and the most, N·m or N."""
        self._excess = (self.peaks - limits) * [-1, 1]
        self.saturated = self._excess.max(axis=1) > 0

    def sentences(self) -> list[str]:
        """One for each of the joints that are shortest of torque."""
        robot, shares, sentences = self._robot, self._excess / np.maximum(np.abs(self.peaks), 1e-12), []
        for joint in np.argsort(-shares.max(axis=1).round(6), kind="stable")[:MOST_NAMED]:
            if self.saturated[joint]:
                side, unit = self._excess[joint].argmax(), robot.whole.unit("N·m", robot.slides[[joint]])
                sentences.append(
                    f"Joint {robot.joints[joint]} saturates: the reference needs {abs(self.peaks[joint, side]):.3g} "
                    f"{unit} of it, and its limit is {abs(self._limits[joint, side]):.3g}. Raise the limit in the "
                    "model or with `torque_limit`, or give a `home` or a reference that asks less of it"
                )
        return sentences


def _torques(robot: DrivenRobot, motion: Floats, timestep: float) -> Floats:
    """(moments, driven). Before and after the motion, it is taken to go on as it does there."""
    reach, pose, torques = max(round(WINDOW / timestep), 1), None, []
    padded, span = np.pad(motion, ((reach, reach), (0, 0)), "reflect", reflect_type="odd"), reach * timestep
    for step in range(0, len(motion), max(reach, len(motion) // MOST_MOMENTS)):
        before, now, after = padded[step : step + 2 * reach + 1 : reach]
        pose = robot.pose(now, pose)
        torques.append(robot.torques(pose, (after - before) / (2 * span), (after - 2 * now + before) / span**2))
    return np.array(torques)
