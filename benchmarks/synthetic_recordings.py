"""Synthetic recordings of servos and of cables, from plain MuJoCo and with no code of the calibration's."""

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


LENGTH, JAWS, DENSITY, GAPS = 0.8, 0.04, 0.05, 8
"""A cable's free length and that of each clamp, m; kg/m; and the gaps between its free markers."""


def draw_cable(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    return {"stiffness": 0.006 * 2 ** rng.uniform(-1, 1), "damping": 0.04 * 2 ** rng.uniform(-1, 1)}


def cable_recording(
    stiffness: float, damping: float, seed: int, ends: int = 2, clips: int = 10, seconds: float = 3, links: int = 32
) -> dict[str, Any]:
    """The arrays of a recording at 100 Hz with 0.3 mm of noise, in which one or two grippers wave a straight cable."""
    rng, model = np.random.default_rng([seed, 2]), _cable(stiffness, damping, ends, links)
    times, found = np.arange(-1.5, seconds - 1e-9, model.opt.timestep), []
    for _ in range(clips):
        data = mujoco.MjData(model)
        waves = np.sin(
            2 * np.pi * rng.uniform(0.3, 1.5, (ends, 5)) * times[:, None, None] + rng.uniform(0, 7, (ends, 5))
        )
        rise = np.sin(np.pi / 2 * np.clip(times + 1.5, 0, 1))[:, None, None] ** 2
        places = data.mocap_pos + rise * (0.05 * waves[..., :3] + [[0, 0, 0], [-0.3, 0, 0]][:ends])
        turns = np.concatenate([np.broadcast_to([1, 0], (len(times), ends, 2)), rise * 0.15 * waves[..., 3:]], axis=2)
        frames = []
        for step, (place, turn) in enumerate(zip(places, turns, strict=True)):
            data.mocap_pos, data.mocap_quat = place, turn
            mujoco.mj_step(model, data)
            if times[step] > -1e-9 and step % 10 == 0:
                frames.append(data.site_xpos.copy())
        found.append(frames)
    positions = np.array(found) + rng.normal(0, 3e-4, np.shape(found))
    return {"positions": positions, "dt": 0.01, "clamped": [0, 1, GAPS + 1, GAPS + 2][: 2 * ends]}


def cable_mass(ends: int = 2) -> float:
    return DENSITY * (LENGTH + ends * JAWS)


def _cable(stiffness: float, damping: float, ends: int, links: int) -> mujoco.MjModel:
    spec, link = mujoco.MjSpec(), LENGTH / links
    spec.option.timestep, spec.option.integrator = 0.001, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    jaws: dict[str, Any] = {"mass": 1.0, "inertia": [0.01] * 3, "ipos": [0, 0, 0], "explicitinertial": True}
    body = spec.worldbody.add_body(name="jaws0", pos=[0, 0, 1], **jaws)
    body.add_freejoint()
    body.add_site(pos=[-JAWS, 0, 0])
    body.add_site()
    for index in range(links + ends - 1):
        spring = stiffness / link * (1 if index % links else 2)  # half a link's length bends at a clamp
        body = body.add_body(name=f"link{index}" if index < links else "jaws1", pos=[link * bool(index), 0, 0], **jaws)
        body.add_joint(type=mujoco.mjtJoint.mjJNT_BALL, stiffness=spring, damping=damping * spring)
        if index == links:
            body.add_site(pos=[JAWS, 0, 0])
            break
        body.mass, body.ipos = DENSITY * link, [link / 2, 0, 0]
        body.inertia = body.mass * np.array([4.5e-6, link**2 / 12, link**2 / 12])
        if (index + 1) % (links // GAPS) == 0:
            body.add_site(pos=[link, 0, 0])
    for end in range(ends):
        spec.worldbody.add_body(name=f"hand{end}", pos=[end * LENGTH, 0, 1], mocap=True)
        weld = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_BODY, name1=f"jaws{end}", name2=f"hand{end}"
        )
        weld.data[:11], weld.solref = [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1], [0.005, 1]
    return spec.compile()
