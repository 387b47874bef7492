"""Synthetic recordings of servos, from plain MuJoCo and with no code of the calibration's."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from simlab.arrays import Floats

JOINTS = ("shoulder", "elbow", "wrist")
ARM = """<mujoco><compiler angle="radian"/><option timestep="0.002" integrator="implicitfast"/>
<default><joint axis="0 1 0" range="-2.5 2.5"/><geom type="capsule" size="0.015" contype="0" conaffinity="0"/></default>
<worldbody><body name="upper" pos="0 0 0.6"><joint name="shoulder" {0}/><geom fromto="0 0 0 0.2 0 0" mass="0.4"/>
<body name="lower" pos="0.2 0 0"><joint name="elbow" {1}/><geom fromto="0 0 0 0.2 0 0" mass="0.3"/>
<body name="hand" pos="0.2 0 0"><joint name="wrist" {2}/><geom fromto="0 0 0 0.15 0 0" mass="{mass}"/>
</body></body></body></worldbody><actuator>{actuators}</actuator></mujoco>"""
NOMINAL: dict[str, Any] = {
    "stiffness": np.array([40.0, 25, 8]),
    "damping": np.array([2.0, 1, 0.3]),
    "friction": np.array([0.1, 0.06, 0.02]),
    "armature": np.array([0.03, 0.015, 0.005]),
    "torque_limit": np.array([8.0, 4, 1.5]),
    "delay": 0.03,
}


def arm(servos: dict[str, Any], hand_mass: float = 0.2) -> str:
    """The MJCF of an arm with these servos."""
    joints = [
        f'frictionloss="{one}" armature="{other}"'
        for one, other in zip(servos["friction"], servos["armature"], strict=True)
    ]
    actuators = "".join(
        f'<position joint="{joint}" kp="{kp}" kv="{kv}" forcerange="{-limit} {limit}" '
        + f'delay="{servos["delay"]}" nsample="100" interp="linear"' * bool(servos["delay"])
        + "/>"
        for joint, kp, kv, limit in zip(
            JOINTS, servos["stiffness"], servos["damping"], servos["torque_limit"], strict=True
        )
    )
    return ARM.format(*joints, actuators=actuators, mass=hand_mass)


def draw_servos(seed: int) -> dict[str, Any]:
    """Each value within a factor of two of the nominal one."""
    rng = np.random.default_rng(seed)
    return {name: value * 2 ** rng.uniform(-1, 1, np.shape(value)) for name, value in NOMINAL.items()}


def replay(model: mujoco.MjModel, commands: Floats, start: Floats, period: float) -> Floats:
    """The positions at which each command is sent, from rest, with the first command already in force."""
    data, positions = mujoco.MjData(model), []
    data.qpos[: len(start)] = start
    for actuator in np.flatnonzero(model.actuator_history[:, 0]):
        values = np.full(model.actuator_history[actuator, 0], commands[0, actuator])
        mujoco.mj_initCtrlHistory(model, data, actuator, None, values)
    for command in commands:
        positions.append(data.qpos[: len(start)].copy())
        data.ctrl[: len(command)] = command
        mujoco.mj_step(model, data, round(period / model.opt.timestep))
    return np.array(positions)


def servo_log(xml: str, seed: int, episodes: int = 5, seconds: float = 6, noise: float = 3e-4) -> dict[str, Floats]:
    """The arrays of a log at 50 Hz. Each command is a few sines and some steps, after a rest."""
    rng, model, times = (
        np.random.default_rng([seed, 1]),
        mujoco.MjModel.from_xml_string(xml),
        np.arange(0, seconds, 0.02),
    )
    parts = []
    for episode in range(episodes):
        sines = np.sin(2 * np.pi * rng.uniform(0.1, 1.5, (3, 3)) * times[:, None, None] + rng.uniform(0, 7, (3, 3)))
        steps = np.repeat(rng.uniform(-0.2, 0.2, (len(times), 3)), 40, axis=0)[: len(times)]
        commands = rng.uniform(-0.7, 0.7, 3) + np.clip(times - 0.2, 0, 1)[:, None] * (0.2 * sines.sum(axis=2) + steps)
        positions = replay(model, commands, commands[0], 0.02) + rng.normal(0, noise, commands.shape)
        parts.append((times, np.full(len(times), episode), positions, commands))
    return dict(zip(("time", "episode", "q", "q_des"), map(np.concatenate, zip(*parts, strict=True)), strict=True))


def write_table(path: Path | str, columns: dict[str, Floats]) -> None:
    """An array of several columns is numbered from 1."""
    names = [
        name if one.ndim == 1 else f"{name}_{index + 1}"
        for name, one in columns.items()
        for index in range(one[0].size)
    ]
    np.savetxt(path, np.column_stack(list(columns.values())), "%.9g", ",", header=",".join(names), comments="")
