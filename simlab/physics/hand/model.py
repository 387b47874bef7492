"""The hand as a MuJoCo model, with a ball on a table where the recording has one.

Controls are the drives' targets, laid out as a pose. The signals are `position` and `velocity`: the hand's, then the
ball's if there is one.
"""

from collections.abc import Mapping
from itertools import pairwise

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints
from simlab.physics.model_fields import changed_model
from simlab.physics.mujoco_engine import MujocoModel, Signal
from simlab.physics.robots.sampled_loop import SampledLoop
from simlab.recordings.hand.anatomy import BONE_RADIUS, CHAINS, Skeleton
from simlab.recordings.hand.landmarks import Ball

MASS = 0.4
FINGER_DAMPING, FINGER_ARMATURE = 0.01, 0.001
WRIST_DAMPING, WRIST_ARMATURE = 5.0, 0.01
WRIST_TURN_KP, WRIST_TURN_KD = 30.0, 2.0
WRIST_FORCE, WRIST_TORQUE = 100.0, 10.0
DRIVEN_LOADS = (MASS, WRIST_DAMPING), (1.1 * FINGER_ARMATURE, FINGER_DAMPING)
"""About the inertia, and the damping, that the wrist's position drive and a finger's drive each meet."""
TABLE = np.array([0.15, 0.15, 0.01])
"""Its half-edges, m."""

BASES = CHAINS[:, 0]
BONES = np.array(
    [
        *((0, base) for base in BASES),
        *pairwise(BASES),
        *zip(CHAINS[:, :-1].flat, CHAINS[:, 1:].flat, strict=True),
    ]
)
"""The landmarks at the ends of each capsule: nine of the palm, then the fingers'."""
PALM_BONES = 9

SLIDES, FINGER_DRIVES = slice(3), slice(4, None)
Geom, Joint = mujoco.mjtGeom, mujoco.mjtJoint


def table_centre(ball: Ball, radius: float) -> Floats:
    return ball.position - [0, 0, radius + TABLE[2]]


def overlap(landmarks: Floats, ball: Ball, radius: float) -> Floats:
    """How deep a hand at these landmarks (poses, 21, 3) reaches into the ball or the table, m."""
    clearance = np.full(len(landmarks), np.inf)
    for share in np.linspace(0, 1, 5):
        points = landmarks[:, BONES[:, 0]] * share + landmarks[:, BONES[:, 1]] * (1 - share)
        to_ball = np.linalg.norm(points - ball.position, axis=-1) - radius
        to_table = (np.abs(points - table_centre(ball, radius)) - TABLE).max(axis=-1)
        clearance = np.minimum(clearance, np.minimum(to_ball, to_table).min(axis=1))
    return BONE_RADIUS - clearance


def hand_model(
    skeleton: Skeleton, ball: Ball | None, ball_radius: float, timestep: float, gains: Mapping[str, ArrayLike]
) -> MujocoModel:
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.integrator = timestep, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    _add_hand(spec, skeleton)
    if ball:
        spec.worldbody.add_geom(type=Geom.mjGEOM_BOX, pos=table_centre(ball, ball_radius), size=TABLE)
        body = spec.worldbody.add_body(pos=ball.position)
        body.add_freejoint()
        body.add_geom(size=[ball_radius, 0, 0], mass=ball.mass, condim=6, friction=[1, 0.005, 0.001])
    return MujocoModel(spec.compile(), {"position": Signal("qpos"), "velocity": Signal("qvel")}, gains, _apply)


def hand_loop(skeleton: Skeleton, poses: Floats, rate: float, delay: int, fields: Mapping[str, Floats]) -> SampledLoop:
    """With a drive on each axis. The wrist and each finger are judged apart, since they barely feel each other."""
    spec = mujoco.MjSpec()
    _add_hand(spec, skeleton)
    parts = np.repeat(range(6), [6, 9, 9, 9, 9, 9])
    return SampledLoop(changed_model(spec.compile(), fields), poses, np.arange(len(parts)), rate, delay, parts=parts)


def axis_gains(gains: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """kp and kd, each (worlds, 51): for the wrist's position, for its rotation, and for the fingers."""
    kp, kd = (
        np.column_stack(np.broadcast_arrays(gains[f"wrist_{gain}"], turn, gains[f"finger_{gain}"])).repeat(
            [3, 3, 45], 1
        )
        for gain, turn in {"kp": WRIST_TURN_KP, "kd": WRIST_TURN_KD}.items()
    )
    return kp, kd


def _add_hand(spec: mujoco.MjSpec, skeleton: Skeleton) -> None:
    straight = skeleton.landmarks(np.broadcast_to(np.eye(3), (5, 3, 3, 3)))[BONES]
    mass_per_metre = MASS / np.linalg.norm(straight[:, 1] - straight[:, 0], axis=1).sum()

    def add_bone(body: mujoco.MjsBody, ends: Floats) -> None:
        mass = mass_per_metre * np.linalg.norm(ends[1] - ends[0])
        # The hand touches the ball and the table, but not itself.
        body.add_geom(type=Geom.mjGEOM_CAPSULE, fromto=ends.ravel(), size=[BONE_RADIUS, 0, 0], mass=mass, conaffinity=0)

    def add_ball_joint(body: mujoco.MjsBody, damping: float, armature: float) -> None:
        body.add_joint(name=body.name, type=Joint.mjJNT_BALL, damping=damping, armature=armature)
        drive = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=body.name)
        drive.set_to_orientation(WRIST_TURN_KP, WRIST_TURN_KD, ctrlspec=mujoco.mjtCtrlChart.mjCHART_QUAT)
        drive.forcelimited, drive.forcerange = True, [0, WRIST_TORQUE]  # `_apply` gives the fingers their own

    palm = spec.worldbody.add_body(name="wrist", gravcomp=1)
    for name, axis in zip("xyz", np.eye(3), strict=True):  # with the ball joint, a free joint that takes drives
        palm.add_joint(name=name, type=Joint.mjJNT_SLIDE, axis=axis, damping=WRIST_DAMPING)
        drive = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=name)
        drive.set_to_position(kp=1)
        drive.forcelimited, drive.forcerange = True, [-WRIST_FORCE, WRIST_FORCE]
    add_ball_joint(palm, WRIST_DAMPING, WRIST_ARMATURE)
    for ends in straight[:PALM_BONES]:
        add_bone(palm, ends)
    for finger, (offset, lengths) in enumerate(zip(*skeleton, strict=True)):
        body = palm
        for bone, length in enumerate(lengths):
            body = body.add_body(name=f"finger{finger}.{bone}", pos=offset, gravcomp=1)
            offset = np.array([length, 0, 0])
            add_ball_joint(body, FINGER_DAMPING, FINGER_ARMATURE)
            add_bone(body, np.array([np.zeros(3), offset]))


def _apply(batch: Batch, ids: Ints, gains: dict[str, Floats]) -> None:
    for part, drives in {"wrist": SLIDES, "finger": FINGER_DRIVES}.items():
        kp, kd = gains[f"{part}_kp"][:, None], gains[f"{part}_kd"][:, None]
        batch.expand("actuator_gainprm")[ids, drives, 0] = kp
        batch.expand("actuator_biasprm")[ids, drives, 1:3] = -np.stack([kp, kd], axis=-1)
    batch.expand("actuator_forcerange")[ids, FINGER_DRIVES, 1] = gains["finger_effort"][:, None]
