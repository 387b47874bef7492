"""What MuJoCo's viewer shows of a compiled model."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.physics.drawing.assembly import Visual, assemble
from simlab.physics.drawing.geoms import BOX, CAPSULE, CYLINDER, ELLIPSOID, Geoms, Triangles
from simlab.physics.scene import Role

Geom = mujoco.mjtGeom
PRIMITIVES = {
    Geom.mjGEOM_SPHERE.value: ELLIPSOID,
    Geom.mjGEOM_ELLIPSOID.value: ELLIPSOID,
    Geom.mjGEOM_CAPSULE.value: CAPSULE,
    Geom.mjGEOM_CYLINDER.value: CYLINDER,
    Geom.mjGEOM_BOX.value: BOX,
}
SIZE_AXES = {
    Geom.mjGEOM_SPHERE.value: [0, 0, 0],
    Geom.mjGEOM_CAPSULE.value: [0, 0, 1],
    Geom.mjGEOM_CYLINDER.value: [0, 0, 1],
}
"""Which of a round geom's sizes lies along x, y and z."""
UNSET_COLOUR = (0.5, 0.5, 0.5, 1.0)
"""A geom of any other colour overrides its material's."""


def model_geoms(model: mujoco.MjModel) -> Geoms:
    """The lowest level plane is the ground."""
    planes = (model.geom_type == Geom.mjGEOM_PLANE.value) & (model.geom_bodyid == 0)
    return assemble(model_visuals(model), sorted(model.geom_pos[planes & _is_level(model), 2])[:1])


def model_visuals(model: mujoco.MjModel) -> list[Visual]:
    """A texture gives its mean colour. A wall with edges is a thin box, and any other plane is left out."""
    colours, roles, visuals = geom_colours(model), _body_roles(model), []
    shown, is_level = shown_geoms(model, colours), _is_level(model)
    for geoms, image, _ in geom_images(model, shown):
        colours[geoms, :3] *= mean_colour(image)

    @cache
    def triangles(is_terrain: bool, index: int) -> Triangles:
        return terrain(*terrain_arrays(model, index)) if is_terrain else mesh_arrays(model, index)

    for geom in shown:
        kind, body = model.geom_type[geom], int(model.geom_bodyid[geom])
        shape: int | Triangles
        if kind in PRIMITIVES:
            shape, size = PRIMITIVES[kind], model.geom_size[geom, SIZE_AXES.get(kind, [0, 1, 2])]
        elif kind != Geom.mjGEOM_PLANE.value:
            shape, size = triangles(kind == Geom.mjGEOM_HFIELD.value, model.geom_dataid[geom]), np.ones(3)
        elif model.geom_size[geom, :2].all() and not (is_level[geom] and body == 0):
            shape, size = BOX, model.geom_size[geom] * [1, 1, 0]
        else:
            continue
        colour = None if tuple(colours[geom]) == UNSET_COLOUR else colours[geom]
        visuals.append(
            Visual(body, roles[body], shape, np.r_[model.geom_pos[geom], model.geom_quat[geom]], size, colour)
        )
    return visuals


def geom_colours(model: mujoco.MjModel) -> Floats:
    """(geoms, 4), from 0 to 1."""
    colours = model.geom_rgba.astype(float)
    from_material = (model.geom_matid >= 0) & (colours == UNSET_COLOUR).all(axis=1)
    colours[from_material] = model.mat_rgba[model.geom_matid[from_material]]
    return colours


def shown_geoms(model: mujoco.MjModel, colours: Floats) -> Ints:
    groups = mujoco.MjvOption().geomgroup
    return np.flatnonzero((groups[model.geom_group.clip(0, len(groups) - 1)] > 0) & (colours[:, 3] > 0))


def geom_images(model: mujoco.MjModel, geoms: Ints) -> Iterator[tuple[Ints, NDArray[np.uint8], bool]]:
    """For each colour texture in use: its geoms, its image, and whether it is a cube's."""
    used = np.append(model.mat_texid[:, mujoco.mjtTextureRole.mjTEXROLE_RGB.value], -1)[model.geom_matid[geoms]]
    for index in np.unique(used[used >= 0]):
        shape = model.tex_height[index], model.tex_width[index], model.tex_nchannel[index]
        image = model.tex_data[model.tex_adr[index] :][: np.prod(shape)].reshape(shape)
        image = image[..., :3] if shape[2] >= 3 else image[..., [0, 0, 0]]
        yield geoms[used == index], image, model.tex_type[index] != mujoco.mjtTexture.mjTEXTURE_2D.value


def mean_colour(image: NDArray[np.uint8]) -> Floats:
    return image[:: len(image) // 128 + 1, :: image.shape[1] // 128 + 1].mean(axis=(0, 1)) / 255


def mesh_arrays(model: mujoco.MjModel, index: int) -> Triangles:
    vertices = model.mesh_vert[model.mesh_vertadr[index] :][: model.mesh_vertnum[index]]
    return vertices, model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]


def terrain_arrays(model: mujoco.MjModel, index: int) -> tuple[NDArray[Any], Floats]:
    """The arguments of `terrain`."""
    half_x, half_y, top, depth = model.hfield_size[index]
    return model.hfield(index).data, np.array([half_x, half_y, 0, top, -depth])


def terrain(heights: NDArray[Any], size: Floats) -> Triangles:
    """A height field with rows along y, walls and a base.

    `size` holds the half-lengths in x and y, the z of heights 0 and 1, and the z of the base.
    """
    half_x, half_y, low, high, base = size
    xs, ys = np.linspace(-half_x, half_x, heights.shape[1]), np.linspace(-half_y, half_y, heights.shape[0])
    z = np.pad(low + heights * (high - low), 1, constant_values=base)
    vertices = np.stack([*np.meshgrid(np.pad(xs, 1, "edge"), np.pad(ys, 1, "edge")), z], axis=-1)
    at = np.arange(z.size).reshape(z.shape)
    cells = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], axis=-1).reshape(-1, 4)
    underside = at[[0, -1, -1, 0], [0, 0, -1, -1]]
    quads = np.vstack([cells, underside]) if base < low else cells
    return vertices.reshape(-1, 3), quads[:, [0, 1, 2, 0, 2, 3]]


def _is_level(model: mujoco.MjModel) -> NDArray[np.bool]:
    return np.abs(model.geom_quat[:, 1:3]).max(axis=1) < 1e-6


def _body_roles(model: mujoco.MjModel) -> list[Role]:
    """A tree with no joint is a fixture. One with a free joint alone is an object, unless all that move are so."""
    roots = model.body_rootid[model.jnt_bodyid]
    moving, jointed = set(roots), set(roots[model.jnt_type != mujoco.mjtJoint.mjJNT_FREE.value])
    return [
        "body" if root in (jointed or moving) else "object" if root in moving else "fixture"
        for root in model.body_rootid
    ]
