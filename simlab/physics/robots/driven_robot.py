"""A robot as its drives see it: by its driven joints, with the others following or swinging."""

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.physics.robots.annotations import listed
from simlab.physics.robots.loading import load_annotations
from simlab.physics.robots.loops import RANK_TOLERANCE, Loops
from simlab.physics.robots.robot import Robot
from simlab.physics.robots.roles import Roles

LARGEST_GAP = 1e-3
"""rad or m: a loop that is no farther open than this counts as closed."""
CLOSING_STEP = 0.1
"""rad or m: how far the driven joints move before the loops are closed again."""


class DrivenRobot:
    """Arrays have an entry for each driven joint. A pose has one for each joint of `whole`."""

    def __init__(self, xml: bytes, roles: Roles) -> None:
        self.whole = whole = Robot(xml, roles.moving)
        self.roles, self.joints = roles, roles.driven
        self.columns, self.passive = self._columns(roles.driven), self._columns(roles.passive)
        self.undriven = np.setdiff1d(np.arange(len(whole.joints)), self.columns)
        self.low, self.high, self.slides = whole.low[self.columns], whole.high[self.columns], whole.slides[self.columns]
        self._loops, annotations = Loops(whole.model), load_annotations(xml)
        self.servos = annotations.servos
        """By joint, if the model's are calibrated."""
        self._data = mujoco.MjData(whole.model)
        self._refuse_massless()

        self.home: Floats | None = None
        """From the model's keyframe, if it has one."""
        self._rest = whole.model.qpos0.copy()
        if annotations.home:
            self._rest = np.array(
                [annotations.home.get(*entry) for entry in zip(whole.joints, self._rest, strict=True)]
            )
            self.home = self._rest[self.columns]
        self._rest = self._loops.closed(self._rest.clip(whole.low, whole.high), self.undriven)
        self.ratios = self.ratios_at(self._rest)
        """(joints, driven), at rest."""

        limits = np.where(whole.model.jnt_actfrclimited[:, None], whole.model.jnt_actfrcrange, [-np.inf, np.inf])
        self.torque_limits = limits[self.columns]
        """(driven, 2), N·m or N. An actuator on a follower, as in a gripper's second finger, adds to its leader's."""
        for follower, leader in self._geared():
            if whole.joints[follower] in annotations.actuated:
                self.torque_limits[leader] += np.sort(self.ratios[follower, leader] * limits[follower])

    def unit(self, of_hinges: str) -> str:
        return self.whole.unit(of_hinges, self.slides)

    def pose(self, positions: Floats, near: Floats | None = None) -> Floats:
        """With the loops closed as far as they can be. They are led there from a pose that is `near`, or from rest."""
        if not len(self.undriven):
            return positions
        pose = (self._rest if near is None else near).copy()
        steps = np.abs(positions - pose[self.columns]).max() / CLOSING_STEP
        for between in np.linspace(pose[self.columns], positions, min(int(steps), 100) + 2)[1:]:
            pose[self.columns] = between
            pose = self._loops.closed(pose, self.undriven)
        return pose

    def start_pose(self, positions: Floats) -> Floats:
        pose = self.pose(positions)
        if len(self.undriven) and np.abs(self._loops.constraints(pose)[0]).max(initial=0) > LARGEST_GAP:
            raise BadInput(
                f"the model's loops cannot close with {listed(self.joints)} at the start of the motion; "
                "give a `home` or a reference that the linkage can reach"
            )
        return pose

    def ratios_at(self, pose: Floats) -> Floats:
        """(joints, driven): how far each joint moves with each driven one."""
        jacobian, ratios = self._loops.constraints(pose)[1], np.eye(len(pose))[:, self.columns]
        ratios[self.undriven] = -np.linalg.lstsq(jacobian[:, self.undriven], jacobian @ ratios, RANK_TOLERANCE)[0]
        return ratios

    def reach(self) -> tuple[Floats, Floats]:
        """Each driven joint's range, less what its followers' ranges forbid."""
        low, high = self.low.copy(), self.high.copy()
        for follower, leader in self._geared():
            room = np.array([self.whole.low[follower], self.whole.high[follower]]) - self._rest[follower]
            least, most = np.sort(self._rest[self.columns[leader]] + room / self.ratios[follower, leader])
            if max(low[leader], least) < min(high[leader], most):
                low[leader], high[leader] = max(low[leader], least), min(high[leader], most)
        return low, high

    def torques(self, pose: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """What the drives need for this motion of theirs, while passive joints stay as they are."""
        model, ratios = self.whole.model, self.ratios_at(pose)
        data, needed = self._data, np.zeros(model.nv)
        data.qpos, data.qvel = pose, ratios @ velocity
        mujoco.mj_forward(model, data)
        mujoco.mj_mulM(model, data, needed, ratios @ acceleration)
        friction = model.dof_frictionloss * np.sign(data.qvel)
        return (needed + data.qfrc_bias - data.qfrc_passive + friction) @ ratios

    def sentences(self) -> list[str]:
        """What was changed in the model, and which of its joints have no drive."""
        undriven = {"they follow others": list(self.roles.followers), "they are passive": self.roles.passive}
        return self.whole.changes.sentences() + [
            f"Neither driven nor judged, as {cause}: {listed(joints)}" for cause, joints in undriven.items() if joints
        ]

    def _columns(self, joints: list[str]) -> Ints:
        return np.array([self.whole.joints.index(joint) for joint in joints], int)

    def _geared(self) -> list[tuple[int, int]]:
        """The column of each follower that moves with one driven joint alone, and that one's place among the driven."""
        moved = np.abs(self.ratios) > RANK_TOLERANCE
        followers = self._columns(list(self.roles.followers))
        return [(column, int(moved[column].argmax())) for column in followers if moved[column].sum() == 1]

    def _refuse_massless(self) -> None:
        model, followers = self.whole.model, self.roles.followers
        empty = {
            joint
            for joint, body in zip(self.whole.joints, model.jnt_bodyid, strict=True)
            if model.body(body).name in self.whole.changes.placeholders and not model.joint(joint).armature[0]
        }
        loaded = {leader for follower, leaders in followers.items() if follower not in empty for leader in leaders}
        if massless := [joint for joint in self.joints if joint in empty - loaded]:
            raise BadInput(
                f"the model gives no mass for what {listed(massless)} would move, so no gains can suit that; "
                "give those links an <inertial>, or name the other joints in `joints`"
            )
