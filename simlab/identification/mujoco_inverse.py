"""The links' columns of the regressor: Newton's and Euler's equations, on the motion that MuJoCo gives each link."""

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.identification.dynamics import ENTRIES, link_bodies

SAMPLES_AT_ONCE = 512


def link_columns(model: mujoco.MjModel, gravity: Floats, q: Floats, v: Floats, a: Floats) -> Floats:
    """(samples, joints, 10 for each link), for states of shape (samples, joints)."""
    columns = np.empty((*q.shape, 10 * len(link_bodies(model))))
    for first in range(0, len(q), SAMPLES_AT_ONCE):
        some = slice(first, first + SAMPLES_AT_ONCE)
        columns[some] = _columns(model, gravity, q[some], v[some], a[some])
    return columns


def _columns(model: mujoco.MjModel, gravity: Floats, q: Floats, v: Floats, a: Floats) -> Floats:
    data, links, frames = mujoco.MjData(model), link_bodies(model), []
    fields = data.cdof, data.cdof_dot, data.xpos, data.subtree_com, data.xmat
    for data.qpos, data.qvel in zip(q, v, strict=True):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        frames.append([field.copy() for field in fields])
    axes, axes_rates, origins, centres, rotations = map(np.array, zip(*frames, strict=True))
    changes = axes * a[..., None] + axes_rates * v[..., None]

    columns = np.zeros((*q.shape, len(links), 10))
    for index, link in enumerate(links):
        above, rotation = _joints_above(model, link), rotations[:, link].reshape(-1, 3, 3)
        offset = origins[:, [link]] - centres[:, [model.body_rootid[link]]]  # MuJoCo's twists are about that centre
        turn, shift = _in_link_frame(axes[:, above], offset, rotation)  # for a unit speed of each joint
        angular_velocity, velocity = v[:, None, above] @ turn, v[:, None, above] @ shift
        angular_acceleration, acceleration = _in_link_frame(
            changes[:, above].sum(axis=1, keepdims=True), offset, rotation
        )
        acceleration += _cross(angular_velocity, velocity) - gravity[None] @ rotation

        of_mass = np.vecdot(shift, acceleration)[..., None]
        of_moment = _cross(shift, angular_acceleration) + _cross(acceleration, turn)
        of_moment += _cross(angular_velocity, _cross(angular_velocity, shift))
        of_inertia = _symmetric(turn, angular_acceleration) + _symmetric(
            _cross(turn, angular_velocity), angular_velocity
        )
        columns[:, above, index] = np.concatenate([of_mass, of_moment, of_inertia], axis=-1)
    return columns.reshape(*q.shape, -1)


def _joints_above(model: mujoco.MjModel, link: int) -> list[int]:
    joints = [model.body_dofadr[link] + model.body_dofnum[link] - 1]
    while (parent := model.dof_parentid[joints[-1]]) >= 0:
        joints.append(parent)
    return joints


def _in_link_frame(twists: Floats, offset: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """The angular and linear parts of (samples, count, 6) twists, at a link's origin and in its axes."""
    angular, linear = twists[..., :3], twists[..., 3:]
    return angular @ rotation, (linear + _cross(angular, offset)) @ rotation


def _cross(left: Floats, right: Floats) -> Floats:
    """On arrays this small, `np.cross` spends most of its time on rearranging their axes."""
    after, before = [1, 2, 0], [2, 0, 1]
    return left[..., after] * right[..., before] - left[..., before] * right[..., after]


def _symmetric(left: Floats, right: Floats) -> Floats:
    """What each of a symmetric tensor's six entries adds to leftᵀ · tensor · right."""
    rows, columns = ENTRIES
    return (left[..., rows] * right[..., columns] + left[..., columns] * right[..., rows]) * np.repeat([0.5, 1], 3)
