"""What tasks need to know of a robot, whichever engine simulates it."""

from collections.abc import Sequence

import mujoco
import numpy as np

from simlab.arrays import Bools, Floats
from simlab.physics.robots.loading import load_annotations, load_robot

PAYLOAD = "payload"
"""The body whose mass the model parameter of this name sets. Its inertia scales with it."""


class Robot:
    def __init__(self, xml: bytes, joints: Sequence[str] | None = None) -> None:
        """`xml` is self-contained, and any joint that is not among `joints` is locked."""
        self._xml, self._chosen = xml, joints
        self.model = model = self.spec().compile()
        self.joints = [model.joint(index).name for index in range(model.njnt)]
        self.low, self.high = np.where(model.jnt_limited[:, None], model.jnt_range, [-np.inf, np.inf]).T
        self.slides = model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE
        self.changes = load_annotations(xml).changes
        """What was repaired, made up, left out or held when the model's file was read."""

    def unit(self, of_hinges: str, slides: Bools | None = None) -> str:
        """A unit such as "N·m/rad", as it is for this robot's kinds of joint, or for those in `slides`."""
        slides = self.slides if slides is None else slides
        of_slides = of_hinges.replace("N·m", "N").replace("rad", "m")
        return " or ".join(dict.fromkeys(of_slides if slide else of_hinges for slide in sorted(slides)))

    def spec(self) -> mujoco.MjSpec:
        """A new one, for the caller to change."""
        return load_robot(self._xml, self._chosen)

    def mass_matrix(self, positions: Floats) -> Floats:
        data, matrix = mujoco.MjData(self.model), np.zeros((self.model.nv, self.model.nv))
        data.qpos = positions
        mujoco.mj_fwdPosition(self.model, data)
        mujoco.mj_fullM(self.model, data, matrix)
        return matrix

    def gravity_torques(self, positions: Floats) -> Floats:
        data = mujoco.MjData(self.model)
        data.qpos = positions
        mujoco.mj_forward(self.model, data)
        return np.array(data.qfrc_bias)
