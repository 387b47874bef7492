"""The gains that JointTracking tunes: their bounds, their start, and the poses in which their damping is judged."""

from dataclasses import replace

import numpy as np

from simlab.arrays import Floats
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.tasks.robot_configs import JointTrackingConfig
from simlab.envs.tasks.robot_setup import per_joint
from simlab.physics.robots.driven_robot import DrivenRobot

VARIANT_KP, VARIANT_KD = 0.75, 1.25
START_FREQUENCY = 30.0
"""rad/s: how fast each joint would ring under the start gains that follow from its inertia."""
BOUNDS_SAG, START_SAG = 0.05, 0.02
"""rad: the most that they let a joint yield to gravity, which on a small robot outweighs inertia. The least kp follows
from the first, and so does revision 1's start. A short slide yields the second as a share of its travel."""
POSES_COMPARED, MOST_POSES = 64, 8
INERTIA_TOLERANCE = 1.03


def drive_gains(
    config: JointTrackingConfig, robot: DrivenRobot, pose: Floats, travel: Floats
) -> tuple[Parameters, Parameters]:
    """The gains as they are tuned, each one number or one a joint as it was given, and as a model takes them."""
    (most, least), step = _inertias(robot, pose), config.timestep
    sag, dampers = np.minimum(START_SAG, START_SAG * travel), robot.whole.model.dof_damping[robot.columns]
    if config.revision == 1:
        sag, dampers = np.full_like(sag, BOUNDS_SAG), np.zeros_like(dampers)
    load = np.abs(robot.whole.gravity_torques(pose) @ robot.ratios_at(pose))
    stiffness, start = (
        np.minimum(np.maximum(most * START_FREQUENCY**2, load / yielding), least / (2 * step) ** 2)
        for yielding in (BOUNDS_SAG, sag)
    )
    start_kp, start_kd = config.start_gains or (start, np.sqrt(start * most))
    if robot.servos and config.start_gains is None:
        guessed = zip(robot.joints, np.ravel(start_kp), np.ravel(start_kd), strict=True)
        start_kp, start_kd = np.transpose([robot.servos.get(joint, gains)[:2] for joint, *gains in guessed])
    if config.variant:
        start_kp, start_kd = VARIANT_KP * start_kp, VARIANT_KD * start_kd

    kp_low, kp_high = config.kp_bounds or (stiffness / 1000, least / step**2 + dampers / step)
    kd_low, kd_high = config.kd_bounds or (0, most / step + dampers)
    if robot.servos:  # bounds that follow from the model make room for its own gains
        kp_low, kp_high = config.kp_bounds or (np.minimum(kp_low, start_kp), np.maximum(kp_high, start_kp))
        kd_low, kd_high = config.kd_bounds or (0, np.maximum(kd_high, start_kd))
    kp = Parameter("kp", start_kp, kp_low, kp_high, robot.unit("N·m/rad"), logarithmic=True)
    kd = Parameter("kd", start_kd, kd_low, kd_high, robot.unit("N·m·s/rad"), logarithmic=True)
    tuned = Parameters(_gain(config.kp, kp, robot), _gain(config.kd, kd, robot))
    return tuned, Parameters(*(replace(gain, start=np.full(len(most), gain.start)) for gain in tuned))


def extreme_poses(robot: DrivenRobot, motion: Floats) -> Floats:
    """The first pose of a motion (steps, driven), and a few that have about each joint's most and least inertia."""
    poses = [robot.pose(motion[0])]
    for step in np.linspace(0, len(motion) - 1, POSES_COMPARED).astype(int)[1:]:
        poses.append(robot.pose(motion[step], poses[-1]))
    most, least = np.transpose([_inertias(robot, pose) for pose in poses], (1, 0, 2))
    covers = np.hstack([most * INERTIA_TOLERANCE >= most.max(axis=0), least <= INERTIA_TOLERANCE * least.min(axis=0)])
    chosen = [0]
    while len(chosen) < MOST_POSES and (lacking := ~covers[chosen].any(axis=0)).any():
        chosen.append(int(covers[:, lacking].sum(axis=1).argmax()))
    return np.array(poses)[chosen]


def _inertias(robot: DrivenRobot, pose: Floats) -> tuple[Floats, Floats]:
    """A joint moves the most inertia with the others held, and the least with the others free."""
    mass, ratios = robot.whole.mass_matrix(pose), robot.ratios_at(pose)
    return np.diag(ratios.T @ mass @ ratios), 1 / np.diag(np.linalg.inv(mass))[robot.columns]


def _gain(given: float | tuple[float, ...] | None, gain: Parameter, robot: DrivenRobot) -> Parameter:
    if given is None:
        gain = replace(gain, start=np.clip(gain.start, gain.low, gain.high))
    elif np.ndim(gain.high):  # bounds that follow from the model make room for what the user chose
        start = per_joint(given, robot, gain.name)
        gain = replace(gain, start=start, low=np.minimum(gain.low, start), high=np.maximum(gain.high, start))
    else:
        gain = replace(gain, start=per_joint(given, robot, gain.name) if isinstance(given, tuple) else given)
    gain.check(gain.start)
    return gain
