"""A Panda arm in place of a gripper's slides."""

from importlib.resources import files

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.layout import Layout
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.gripper import COLOUR, Gripper, turn_from_x
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput

SPEED_LIMITS = np.array([2.175] * 4 + [2.61] * 3)
"""Of the joints, rad/s. Their ranges and torque limits are in the model."""
ACCELERATION_LIMITS = np.array([15, 7.5, 10, 12.5, 15, 20, 20])
"""Of the joints' setpoints, rad/s²."""
HEADROOM = 0.85
"""The setpoints keep to this share of the speed limits, since the joints overshoot them a little."""
KP, KD = np.array([2000, 3000, 2000, 2500, 500, 500, 300.0]), np.array([60, 100, 60, 80, 15, 15, 12.0])
READY = np.array([0, -0.3, 0, -2.0, 0, 1.7, 0.8])
"""The posture that the search for the first one starts from, rad."""
HAND_LENGTH = 0.1
LEVELLING = 4.0
"""The rate at which the hand is turned back to its heading, 1/s."""
SINGULARITY_DAMPING = 1e-4
LONGEST_STEP = 0.005
"""At which the joints' servos are stable, s."""


class PandaGripper(Gripper):
    """Like the real arm's Cartesian interface, it turns the hand's velocity into setpoints for the joints' servos.

    The hand points down, and holds the cable along x. `base` is where the arm stands, (x, y) in m.
    `config`, `position`, `low` and `high` are as for `Gripper`.
    """

    memory = Layout(setpoints=7, joint_rates=7)

    def __init__(
        self, config: CableTaskConfig, position: ArrayLike, low: ArrayLike, high: ArrayLike, base: ArrayLike
    ) -> None:
        super().__init__(config, position, low, high, name="panda")
        self._base = np.append(base, 0.0)
        self._lead = config.timestep * np.arange(config.steps_in(config.control_period))[:, None] + KD / KP
        if config.timestep > LONGEST_STEP:
            raise BadInput(f"timestep must be at most {LONGEST_STEP:g} s, or the Panda's servos are unstable")

    def add_to(self, spec: mujoco.MjSpec) -> None:
        arm = mujoco.MjSpec.from_string(files("simlab.physics.robots").joinpath("panda.xml").read_text())
        hand, box = arm.body("attachment"), mujoco.mjtGeom.mjGEOM_BOX
        hand.mass, hand.ipos, hand.inertia, hand.explicitinertial = 0.73, [0, 0, 0.03], [0.0025, 0.001, 0.0017], True
        hand.add_geom(type=box, pos=[0, 0, 0.03], size=[0.025, 0.09, 0.03])
        for side in (-1, 1):
            hand.add_geom(type=box, pos=[0, side * (0.007 + self.config.radius), 0.083], size=[0.01, 0.007, 0.025])
        for geom in arm.geoms:
            geom.rgba = COLOUR
        facing = turn_from_x((self.position - self._base) * [1, 1, 0])
        spec.worldbody.add_frame(pos=self._base, quat=facing).attach_body(arm.body("link0"), "panda/")
        self._add_jaws(spec.body("panda/attachment"), [0, 0, HAND_LENGTH], [0, 1, 0, 0])

        for joint, (kp, kd) in enumerate(zip(KP, KD, strict=True), 1):
            spec.add_actuator(target=f"panda/joint{joint}", trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp, kd)
        sensor, links = mujoco.mjtSensor, [f"panda/link{link}" for link in range(1, 8)]
        sensed = {sensor.mjSENS_FRAMEZAXIS: links, sensor.mjSENS_FRAMEPOS: [*links, "panda/jaws"]}
        for kind, bodies in {**sensed, sensor.mjSENS_FRAMEQUAT: ["panda/jaws"]}.items():
            for body in bodies:
                spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_XBODY, objname=body)

    def bind(self, model: mujoco.MjModel) -> None:
        data = mujoco.MjData(model)
        self._ranges = model.jnt_range[:7].T.copy()
        self.pose(data, self.position, self.heading)
        mujoco.mj_forward(model, data)
        self._first_setpoints = data.qpos[:7] + data.qfrc_bias[:7] / KP  # at which the servos carry the arm

    def pose(self, data: mujoco.MjData, point: Floats, direction: Floats) -> None:
        data.qpos[:7] = READY
        for _ in range(60):
            mujoco.mj_forward(data.model, data)
            miss = point - data.body("panda/jaws").xpos
            rates = _joint_rates(data.sensordata[None, :49], LEVELLING * miss[None])[0]
            data.qpos[:7] = np.clip(data.qpos[:7] + rates / (2 * LEVELLING), *self._ranges)
        if np.linalg.norm(miss) > 1e-6:
            raise BadInput(f"the Panda cannot reach {point.round(3).tolist()} with its hand pointing down")

    def begin(self, worlds: Worlds) -> None:
        worlds["setpoints"] = self._first_setpoints

    def controls(self, worlds: Worlds, velocities: Floats) -> Floats:
        period, setpoints = self.config.control_period, worlds["setpoints"]
        rates = _joint_rates(worlds.read("arm"), (velocities[:, 0] + velocities[:, -1]) / 2)
        change = _shortened(rates, HEADROOM * SPEED_LIMITS) - worlds["joint_rates"]
        worlds["joint_rates"] = rates = worlds["joint_rates"] + _shortened(change, period * ACCELERATION_LIMITS)
        reached = np.clip(setpoints + period * rates, *self._ranges)
        controls = setpoints[:, None] + ((reached - setpoints) / period)[:, None] * self._lead
        worlds["setpoints"] = reached
        return controls


def _shortened(vectors: Floats, limits: Floats) -> Floats:
    """In the same directions, with no entry past its limit."""
    return vectors / np.maximum((np.abs(vectors) / limits).max(axis=1, keepdims=True), 1)


def _joint_rates(sensed: Floats, velocity: Floats) -> Floats:
    """(worlds, 7): the least that give the hand this velocity, and turn it back to its heading.

    `sensed` has each joint's axis, each joint's position, and the position and quaternion of the jaws.
    """
    rows = sensed.T.copy()
    axes, joints, jaws, turn = rows[:21].reshape(7, 3, -1), rows[21:42].reshape(7, 3, -1), rows[42:45], rows[45:]
    jacobian = np.concatenate([np.cross(axes, jaws - joints, axis=1), axes], axis=1).transpose(2, 0, 1).copy()
    twist = np.hstack([velocity, (-2 * LEVELLING * turn[0] * turn[1:]).T])
    square = jacobian.mT @ jacobian + SINGULARITY_DAMPING * np.eye(6)
    return (jacobian @ np.linalg.solve(square, twist[..., None]))[..., 0]
