"""A few primitives that look like a body, whatever it is made of. They are only for looks."""

from typing import Any, TypeAlias

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.physics.mujoco_enums import keyword
from simlab.physics.rotations import to_matrix

Primitive: TypeAlias = dict[str, Any]
"""The attributes of an MJCF geom."""

MOST_PER_BODY = 12
SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3}
"""How many numbers give each primitive's size."""
ROUND = 0.6
"""A mesh becomes a capsule if it is at least this thick for its width, and a box if not."""
SLIMNESS = 0.038
"""A skeleton's radius at the base, over the robot's length."""
DECIMALS = 6


def model_primitives(model: mujoco.MjModel) -> dict[int, list[Primitive]]:
    """For each body but the world. One that has no geom to draw gets a skeleton."""
    lengths = _tree_lengths(model)
    return {body: _of_geoms(model, body) or _skeleton(model, body, lengths) for body in range(1, model.nbody)}


def _of_geoms(model: mujoco.MjModel, body: int) -> list[Primitive]:
    """From the geoms that collide, since they are the simpler, or else from the others."""
    geoms = model.body_geomadr[body] + np.arange(model.body_geomnum[body])
    geoms = [geom for geom in geoms if keyword(mujoco.mjtGeom, model.geom_type[geom]) in (*SIZES, "mesh")]
    solid = [geom for geom in geoms if model.geom_contype[geom] or model.geom_conaffinity[geom]]
    largest = sorted(solid or geoms, key=lambda geom: -model.geom_rbound[geom])[:MOST_PER_BODY]
    return [_primitive(model, geom) for geom in sorted(largest)]


def _primitive(model: mujoco.MjModel, geom: int) -> Primitive:
    kind, position, turn = keyword(mujoco.mjtGeom, model.geom_type[geom]), model.geom_pos[geom], model.geom_quat[geom]
    if kind != "mesh":
        return {"type": kind, "pos": position, "quat": turn, "size": model.geom_size[geom, : SIZES[kind]]}
    axes = to_matrix(turn)  # MuJoCo turns a mesh's geom to its principal axes
    centre, half = position + axes @ model.geom_aabb[geom, :3], np.maximum(model.geom_aabb[geom, 3:], 1e-4)
    thin, wide, long = np.sort(half)
    if thin < ROUND * wide:
        return _rounded("box", pos=centre, quat=turn, size=half)
    radius = 0.48 * (thin + wide)  # which leaves the capsule some length
    along = axes[:, half.argmax()] * (long - radius)
    return _rounded("capsule", fromto=np.r_[centre - along, centre + along], size=radius)


def _skeleton(model: mujoco.MjModel, body: int, lengths: Floats) -> list[Primitive]:
    """Bones to the body's children or, at the end of a chain, its centre of mass. They thin out toward the tip."""
    root = model.body_rootid[body]
    if not model.body_subtreemass[body] > 0:
        return []
    children = model.body_pos[model.body_parentid == body]
    ends = children if len(children) else model.body_ipos[[body]]
    share = model.body_subtreemass[body] / model.body_subtreemass[root]
    radius = max(SLIMNESS * lengths[root] * max(share**0.25, 0.4), 1e-3)
    shapes = [_rounded("capsule", fromto=np.r_[0, 0, 0, end], size=radius) for end in ends if np.abs(end).max() > 1e-4]
    if model.body_jntnum[body]:
        joint = model.joint(model.body_jntadr[body])
        hub = np.r_[joint.pos - 0.4 * radius * joint.axis, joint.pos + 0.4 * radius * joint.axis]
        shapes.insert(0, _rounded("capsule", fromto=hub, size=1.2 * radius))
    return shapes[:MOST_PER_BODY]


def _tree_lengths(model: mujoco.MjModel) -> Floats:
    """(bodies,): at each root body, the length of the longest chain from it, in metres."""
    steps, (chains, longest) = np.linalg.norm(model.body_pos, axis=1), np.zeros((2, model.nbody))
    for body in np.flatnonzero(model.body_parentid):
        chains[body] = chains[model.body_parentid[body]] + steps[body]
    np.maximum.at(longest, model.body_rootid, chains + np.linalg.norm(model.body_ipos, axis=1))
    return longest


def _rounded(kind: str, **numbers: Any) -> Primitive:
    return {"type": kind} | {name: np.round(value, DECIMALS) for name, value in numbers.items()}
