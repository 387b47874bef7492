"""From a JointTracking config to its robot, its reference, and the gains to tune."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.tasks.reference import Reference, eased
from simlab.envs.tasks.robot_configs import JointTrackingConfig
from simlab.errors import BadInput
from simlab.npz import read_npz, write_npz
from simlab.physics.robots.loading import built_in_robot
from simlab.physics.robots.robot import Robot
from simlab.recordings.joints import read_joint_log
from simlab.recordings.joints.repairs import repaired
from simlab.validation import finite_array

VARIANT_REACH, VARIANT_KP, VARIANT_KD = 1.08, 0.75, 1.25
START_FREQUENCY = 30.0
"""rad/s: how fast each joint would ring under the start gains that follow from its inertia."""
START_SAG = 0.05
"""rad: the most that they let a joint yield to gravity, which on a small robot outweighs inertia."""
LONGEST_GAP = 0.5
"""s: a dropout that interpolation may bridge. Evenly spaced waypoints may lie farther apart."""
SPEED_WINDOW = 0.1
"""s."""
DEFAULT_AMPLITUDE = 0.1
"""Of a joint's range, or of two radians if that is less."""


def make_robot(config: JointTrackingConfig, assets: Assets) -> Robot:
    return Robot(assets[config.model] if config.model in assets else built_in_robot(config.model), config.joints)


def per_joint(value: float | tuple[float, ...], robot: Robot, name: str) -> Floats:
    if isinstance(value, tuple) and len(value) != len(robot.joints):
        raise BadInput(f"{name} has {len(value)} numbers, for {len(robot.joints)} joints: {', '.join(robot.joints)}")
    return np.full(len(robot.joints), value, float)


def read_reference(path: Path, robot: Robot) -> bytes:
    log, _ = repaired(read_joint_log(path, robot.joints), robot.joints, robot.low, robot.high, robot.slides)
    gaps = np.diff(log.times)
    if gaps.max() > max(LONGEST_GAP, 10 * np.median(gaps)):
        at = log.times[gaps.argmax()]
        raise BadInput(f"{path} has no samples for {gaps.max():.3g} s from {at:.4g} s on; use the part on one side")
    return write_npz({"times": log.times, "positions": log.positions})


def make_reference(config: JointTrackingConfig, assets: Assets, robot: Robot) -> tuple[Reference, list[str]]:
    """The reference for a whole number of actions, and any labels that it needs."""
    action_steps = config.steps_in(config.control_period)
    actions, labels = -(-config.steps_in(config.horizon) // action_steps), []
    if config.reference is None:
        room = np.minimum(robot.high - robot.low, 2)
        inside = np.clip(robot.model.qpos0, robot.low + room / 4, robot.high - room / 4)
        home = inside if config.home is None else per_joint(config.home, robot, "home")
        amplitude = DEFAULT_AMPLITUDE * room
        if config.amplitude is None:
            labels = ["Synthetic reference: no joint log was given"]
        else:
            amplitude = per_joint(config.amplitude, robot, "amplitude")
        times = np.arange(actions * action_steps + 1, dtype=float) * config.timestep
        positions = eased(home, amplitude, times, config.rise_time)
    else:
        logged_times, logged = _logged(assets[config.reference], robot)
        whole = int(logged_times[-1] / config.control_period + 1e-6)
        if whole * config.control_period < max(config.dwell, config.control_period) - 1e-9:
            raise BadInput(f"the reference lasts {logged_times[-1]:g} s, too short for a dwell of {config.dwell:g} s")
        if whole > actions:
            labels = [f"Only the first {config.horizon:g} s of the reference's {logged_times[-1]:.4g} s"]
        times = np.arange(min(whole, actions) * action_steps + 1) * config.timestep
        positions = np.column_stack([np.interp(times, logged_times, column) for column in logged.T])
    if len(positions) < 3:
        raise BadInput("an episode must last at least two physics steps")
    reach = VARIANT_REACH if config.variant else 1
    return Reference.through(positions[0] + reach * (positions - positions[0]), config.timestep), labels


def peak_speed(reference: Reference, timestep: float) -> float:
    """Of any joint, as a mean over `SPEED_WINDOW`. From one step to the next, a log's noise would decide it."""
    steps = int(np.clip(round(SPEED_WINDOW / timestep), 1, len(reference.offsets) - 1))
    return float(np.abs(reference.offsets[steps:] - reference.offsets[:-steps]).max() / (steps * timestep))


def drive_gains(config: JointTrackingConfig, robot: Robot, home: Floats) -> tuple[Parameters, Parameters]:
    """The gains as they are tuned, each one number or one a joint as it was given, and as a model takes them."""
    mass, step = robot.mass_matrix(home), config.timestep
    # A joint moves the most inertia with the others held, and the least with the others free.
    most, least = np.diag(mass), 1 / np.diag(np.linalg.inv(mass))
    wanted = np.maximum(most * START_FREQUENCY**2, np.abs(robot.gravity_torques(home)) / START_SAG)
    stiffness = np.minimum(wanted, least / (2 * step) ** 2)
    start_kp, start_kd = config.start_gains or (stiffness, np.sqrt(stiffness * most))
    if config.variant:
        start_kp, start_kd = VARIANT_KP * start_kp, VARIANT_KD * start_kd

    kp_low, kp_high = config.kp_bounds or (stiffness / 1000, least / step**2)
    kd_low, kd_high = config.kd_bounds or (0, most / step)
    tuned = Parameters(
        _gain(config.kp, Parameter("kp", start_kp, kp_low, kp_high, robot.unit("N·m/rad"), logarithmic=True), robot),
        _gain(config.kd, Parameter("kd", start_kd, kd_low, kd_high, robot.unit("N·m·s/rad"), logarithmic=True), robot),
    )
    return tuned, Parameters(*(replace(gain, start=np.full(len(home), gain.start)) for gain in tuned))


def _gain(given: float | tuple[float, ...] | None, gain: Parameter, robot: Robot) -> Parameter:
    if given is None:
        gain = replace(gain, start=np.clip(gain.start, gain.low, gain.high))
    elif np.ndim(gain.high):  # bounds that follow from the model make room for what the user chose
        start = per_joint(given, robot, gain.name)
        gain = replace(gain, start=start, low=np.minimum(gain.low, start), high=np.maximum(gain.high, start))
    else:
        gain = replace(gain, start=per_joint(given, robot, gain.name) if isinstance(given, tuple) else given)
    gain.check(gain.start)
    return gain


def _logged(asset: bytes, robot: Robot) -> tuple[Floats, Floats]:
    arrays = read_npz(asset, "the reference")
    times, positions = (finite_array(arrays.get(name), f"the reference's {name}") for name in ("times", "positions"))
    if (
        times.ndim != 1
        or len(times) < 2
        or positions.shape != (len(times), len(robot.joints))
        or np.diff(times).min() <= 0
    ):
        raise BadInput(f"the reference is not a motion of these {len(robot.joints)} joints; give its file again")
    return times, positions
