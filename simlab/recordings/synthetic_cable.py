"""A synthetic recording of a cable's markers. It comes from plain MuJoCo, and shares no code with the calibration."""

from typing import Any

import mujoco
import numpy as np

LENGTH, JAWS = 0.8, 0.04
"""Of the free cable, and of the part in each clamp, m."""
DENSITY = 0.05
"""kg/m."""
GAPS = 8
"""Between the markers from one clamp to the other."""
SLACK = np.array([[0, 0, 0], [-0.3, 0, 0]])
"""How far each gripper moves inward before the recording begins, m."""
FRAME, NOISE = 0.01, 3e-4
"""The time between frames, s, and the standard deviation of each coordinate's noise, m."""


def draw_cable(seed: int) -> dict[str, float]:
    """A stiffness in N·m² and a damping in s, each within a factor of two of 0.006 and 0.04."""
    rng = np.random.default_rng(seed)
    return {"stiffness": 0.006 * 2 ** rng.uniform(-1, 1), "damping": 0.04 * 2 ** rng.uniform(-1, 1)}


def cable_mass(ends: int = 2) -> float:
    """Between the end markers, kg."""
    return DENSITY * (LENGTH + ends * JAWS)


def cable_recording(
    stiffness: float, damping: float, seed: int, ends: int = 2, clips: int = 10, seconds: float = 3, links: int = 32
) -> dict[str, Any]:
    """One or two grippers wave a cable. Gives `positions` (clips, frames, markers, 3), `dt` and `clamped`."""
    rng, model = np.random.default_rng([seed, 2]), _cable(stiffness, damping, ends, links)
    times, found = np.arange(-1.5, seconds - 1e-9, model.opt.timestep), []
    for _ in range(clips):
        data = mujoco.MjData(model)
        waves = np.sin(
            2 * np.pi * rng.uniform(0.3, 1.5, (ends, 5)) * times[:, None, None] + rng.uniform(0, 7, (ends, 5))
        )
        rise = np.sin(np.pi / 2 * np.clip(times + 1.5, 0, 1))[:, None, None] ** 2
        places = data.mocap_pos + rise * (0.05 * waves[..., :3] + SLACK[:ends])
        turns = np.concatenate([np.broadcast_to([1, 0], (len(times), ends, 2)), rise * 0.15 * waves[..., 3:]], axis=2)
        frames = []
        for step, (place, turn) in enumerate(zip(places, turns, strict=True)):
            data.mocap_pos, data.mocap_quat = place, turn
            mujoco.mj_step(model, data)
            if times[step] > -1e-9 and step % round(FRAME / model.opt.timestep) == 0:
                frames.append(data.site_xpos.copy())
        found.append(frames)
    positions = np.array(found) + rng.normal(0, NOISE, np.shape(found))
    return {"positions": positions, "dt": FRAME, "clamped": [0, 1, GAPS + 1, GAPS + 2][: 2 * ends]}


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
