"""From a JointTracking config to its robot and its reference."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.envs.tasks.reference import Reference, eased
from simlab.envs.tasks.robot_configs import JointTrackingConfig
from simlab.errors import DISTRUST, BadInput
from simlab.npz import read_npz, write_npz
from simlab.physics.robots.driven_robot import DrivenRobot
from simlab.physics.robots.first_revision import read_robot_at_first_revision
from simlab.physics.robots.loading import built_in_robot, read_robot
from simlab.physics.robots.robot import Robot
from simlab.physics.robots.roles import Roles, joint_roles
from simlab.validation import finite_array

if TYPE_CHECKING:
    from simlab.recordings.joints import JointLog

NOTE_BYTES = 200
"""An exported model says within its first bytes whether its fit failed."""

VARIANT_REACH = 1.08
LONGEST_GAP = 0.5
"""s: a dropout that interpolation may bridge. Evenly spaced waypoints may lie farther apart."""
SPEED_WINDOW = 0.1
"""s."""
DEFAULT_AMPLITUDE = 0.1
"""Of a joint's range, or of two radians if that is less."""
LEAST_TRAVEL = 0.1
"""m."""


def read_model(path: Path, config: JointTrackingConfig) -> bytes:
    if config.revision == 1:
        return read_robot_at_first_revision(path)
    robot = read_robot(path)
    with path.open("rb") as file:
        if DISTRUST.encode() in file.read(NOTE_BYTES):
            raise BadInput(
                f"{path} comes from a fit that missed its gates; fit again, or delete its {DISTRUST} comment"
            )
    return robot


def make_robot(config: JointTrackingConfig, assets: Assets) -> DrivenRobot:
    """Revision 1 drives every joint that is not locked."""
    xml, joints = assets[config.model] if config.model in assets else built_in_robot(config.model), config.joints
    return DrivenRobot(
        xml, joint_roles(xml, joints) if config.revision > 1 else Roles(Robot(xml, joints).joints, {}, [])
    )


def per_joint(value: float | tuple[float, ...], robot: DrivenRobot, name: str) -> Floats:
    """For each driven joint. A list may cover the other joints too."""
    if isinstance(value, tuple) and len(value) == len(robot.whole.joints):
        return np.array(value, float)[robot.columns]
    if isinstance(value, tuple) and len(value) != len(robot.joints):
        raise BadInput(f"{name} has {len(value)} numbers, for {len(robot.joints)} joints: {', '.join(robot.joints)}")
    return np.full(len(robot.joints), value, float)


def read_reference(path: Path, config: JointTrackingConfig, assets: Assets) -> bytes:
    """The motion of the driven joints, and from revision 2 on a line of text for each repair."""
    from simlab.recordings.joints.repairs import repaired  # slow to load, and most tasks have no log

    robot = make_robot(config, assets)
    log = _read_log(path, robot).one_motion()
    log, repairs = repaired(log, robot.joints, robot.low, robot.high, robot.slides)
    gaps = np.diff(log.times)
    if gaps.max() > max(LONGEST_GAP, 10 * np.median(gaps)):
        at = log.times[gaps.argmax()]
        raise BadInput(f"{path} has no samples for {gaps.max():.3g} s from {at:.4g} s on; use the part on one side")
    arrays = {"times": log.times, "positions": log.positions}
    if repairs and config.revision > 1:
        arrays["repairs"] = np.frombuffer("\n".join(repairs).encode(errors="replace"), np.uint8)
    return write_npz(arrays)


def make_reference(config: JointTrackingConfig, assets: Assets, robot: DrivenRobot) -> tuple[Reference, list[str]]:
    """The reference for a whole number of actions, and any labels that it needs."""
    action_steps = config.steps_in(config.control_period)
    actions, labels = -(-config.steps_in(config.horizon) // action_steps), []
    if config.reference is None:
        low, high = robot.reach()
        room = np.minimum(high - low, 2)
        home = np.clip(robot.whole.model.qpos0[robot.columns], low + room / 4, high - room / 4)
        home = home if robot.home is None else robot.home
        home = home if config.home is None else per_joint(config.home, robot, "home")
        amplitude = DEFAULT_AMPLITUDE * room
        if config.revision > 1:
            amplitude = np.where(home + amplitude > high, -amplitude, amplitude)
        if config.amplitude is None:
            labels = ["Synthetic reference: no joint log was given"]
        else:
            amplitude = per_joint(config.amplitude, robot, "amplitude")
        times = np.arange(actions * action_steps + 1, dtype=float) * config.timestep
        positions = eased(home, amplitude, times, config.rise_time)
    else:
        logged_times, logged, labels = _logged(assets[config.reference], robot)
        whole = int(logged_times[-1] / config.control_period + 1e-6)
        if whole * config.control_period < max(config.dwell, config.control_period) - 1e-9:
            raise BadInput(f"the reference lasts {logged_times[-1]:g} s, too short for a dwell of {config.dwell:g} s")
        if whole > actions:
            labels.append(f"Only the first {config.horizon:g} s of the reference's {logged_times[-1]:.4g} s")
        times = np.arange(min(whole, actions) * action_steps + 1) * config.timestep
        positions = np.column_stack([np.interp(times, logged_times, column) for column in logged.T])
    if len(positions) < 3:
        raise BadInput("an episode must last at least two physics steps")
    reach = VARIANT_REACH if config.variant else 1
    return Reference.through(positions[0] + reach * (positions - positions[0]), config.timestep), labels


def slide_travel(robot: DrivenRobot, reference: Reference) -> Floats:
    """Each slide's range, m, or if it has none, one that would suit its motion. Infinite for a hinge."""
    suiting = np.maximum(np.ptp(reference.offsets, axis=0) / DEFAULT_AMPLITUDE, LEAST_TRAVEL)
    span = robot.high - robot.low
    return np.where(robot.slides, np.where(np.isfinite(span), span, suiting), np.inf)


def peak_speeds(reference: Reference, timestep: float) -> Floats:
    """Of each joint, as a mean over `SPEED_WINDOW`. From one step to the next, a log's noise would decide it."""
    steps = int(np.clip(round(SPEED_WINDOW / timestep), 1, len(reference.offsets) - 1))
    return np.abs(reference.offsets[steps:] - reference.offsets[:-steps]).max(axis=0) / (steps * timestep)


def _read_log(path: Path, robot: DrivenRobot) -> "JointLog":
    """Columns that are only numbered may be those of the driven joints, or of all."""
    from simlab.recordings.joints import read_joint_log

    try:
        return read_joint_log(path, robot.joints)
    except BadInput:
        if len(robot.undriven):
            with suppress(BadInput):
                log = read_joint_log(path, robot.whole.joints)
                velocities = None if log.velocities is None else log.velocities[:, robot.columns]
                return replace(log, positions=log.positions[:, robot.columns], velocities=velocities, torques=None)
        raise


def _logged(asset: bytes, robot: DrivenRobot) -> tuple[Floats, Floats, list[str]]:
    arrays = read_npz(asset, "the reference")
    times, positions = (finite_array(arrays.get(name), f"the reference's {name}") for name in ("times", "positions"))
    if (
        times.ndim != 1
        or len(times) < 2
        or positions.shape != (len(times), len(robot.joints))
        or np.diff(times).min() <= 0
    ):
        raise BadInput(f"the reference is not a motion of these {len(robot.joints)} joints; give its file again")
    return times, positions, arrays.get("repairs", np.zeros(0)).tobytes().decode(errors="replace").splitlines()
