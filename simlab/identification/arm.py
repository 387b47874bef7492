"""What identification reads from a model: which joints make the arm, and the dynamics that it came with."""

from functools import lru_cache
from xml.etree.ElementTree import SubElement, tostring

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.identification.dynamics import ENTRIES, Dynamics, link_bodies
from simlab.physics.robots.robot import Robot
from simlab.physics.robots.whitelist import parse_robot

MAX_JOINTS = 20
HAND_SHARE = 0.3
"""Branches that reach less than this share of the trunk's length are a hand's fingers."""


@lru_cache(8)
def arm_of(xml: bytes, joints: tuple[str, ...] | None, gravity: tuple[float, ...] | None = None) -> Robot:
    """The robot with only `joints` free; by default, all but its fingers. `gravity`, m/s², replaces the model's."""
    if gravity is not None:
        root = parse_robot(xml)
        for option in root.findall("option") or [SubElement(root, "option")]:
            option.set("gravity", " ".join(repr(float(part)) for part in gravity))
        for flags in root.iterfind("option/flag"):
            flags.set("gravity", "enable")
        xml = tostring(root)
    robot = Robot(xml, joints)
    if joints is None and (trunk := _trunk(robot.model)):
        robot = Robot(xml, trunk)
    if robot.model.neq or robot.model.ntendon:
        raise BadInput('the model couples some joints to others; name the arm\'s own with --set \'joints=["a", "b"]\'')
    if len(robot.joints) > MAX_JOINTS:
        raise BadInput(f"the model has {len(robot.joints)} joints, more than the limit of {MAX_JOINTS}; set `joints`")
    return robot


def as_it_came(robot: Robot) -> Dynamics:
    """The model's own dynamics, with each fixed body merged into its link."""
    model, data, links = robot.model, mujoco.MjData(robot.model), link_bodies(robot.model)
    mujoco.mj_kinematics(model, data)
    rows = np.zeros((len(links), 10))
    for row, link in zip(rows, links, strict=True):
        to_link = data.xmat[link].reshape(3, 3).T
        for body in np.flatnonzero(model.body_weldid == link):
            axes, com = to_link @ data.ximat[body].reshape(3, 3), to_link @ (data.xipos[body] - data.xpos[link])
            inertia = (axes * model.body_inertia[body] @ axes.T)[*ENTRIES]
            row += Dynamics(model.body_mass[[body]], com[None], inertia[None], *np.zeros((4, 0))).linear()
    of_joints = [model.dof_damping, model.dof_frictionloss, np.zeros(model.nv), model.dof_armature]
    return Dynamics.from_linear(np.concatenate([rows.ravel(), *of_joints]), len(links))


def longest_link(robot: Robot) -> float:
    """The greatest distance from a joint to the next, m."""
    return float(_spans(robot.model).max())


def _spans(model: mujoco.MjModel) -> Floats:
    """For each joint, its distance from the one before it."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    before = np.where(model.dof_parentid < 0, np.arange(model.nv), model.dof_parentid)
    return np.linalg.norm(data.xanchor - data.xanchor[before], axis=1)


def _trunk(model: mujoco.MjModel) -> list[str]:
    """The joints up to the first fork, if all that lies beyond it is small."""
    children = np.bincount(model.dof_parentid + 1, minlength=model.nv + 1)  # the base's come first
    count, spans = int(np.argmax(children != 1)), _spans(model)
    reach = np.zeros(model.nv)
    for joint in range(count, model.nv):
        reach[joint] = spans[joint] + (reach[model.dof_parentid[joint]] if model.dof_parentid[joint] >= count else 0)
    is_hand = 0 < count < model.nv and reach.max() < HAND_SHARE * (spans[:count].sum() + reach.max())
    return [model.joint(joint).name for joint in range(count)] if is_hand else []
