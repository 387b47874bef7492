"""What MuJoCo's viewer shows of a model's geoms."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Bools, Ints
from simlab.physics.camera.meshes import Mesh, Meshes, as_given
from simlab.physics.camera.model_shapes import ModelShapes
from simlab.physics.camera.solids import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, PLANE
from simlab.physics.camera.textures import CAN, CORNERS, CUBE, FLAT, GLOBE, PILL, SIDES, Texture
from simlab.physics.drawing.mujoco_visuals import (
    SIZE_AXES,
    Geom,
    geom_colours,
    geom_images,
    mean_colour,
    mesh_arrays,
    shown_geoms,
    terrain,
    terrain_arrays,
)

KINDS = {
    Geom.mjGEOM_PLANE.value: PLANE,
    Geom.mjGEOM_HFIELD.value: MESH,
    Geom.mjGEOM_SPHERE.value: ELLIPSOID,
    Geom.mjGEOM_CAPSULE.value: CAPSULE,
    Geom.mjGEOM_ELLIPSOID.value: ELLIPSOID,
    Geom.mjGEOM_CYLINDER.value: CYLINDER,
    Geom.mjGEOM_BOX.value: BOX,
    Geom.mjGEOM_MESH.value: MESH,
    Geom.mjGEOM_SDF.value: MESH,
}
WRAPS = {
    Geom.mjGEOM_SPHERE.value: GLOBE,
    Geom.mjGEOM_ELLIPSOID.value: GLOBE,
    Geom.mjGEOM_CAPSULE.value: PILL,
    Geom.mjGEOM_CYLINDER.value: CAN,
    Geom.mjGEOM_BOX.value: SIDES,
}


class MujocoShapes:
    up_axis = 2
    world_count = 1

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._scratch, self._meshes = model, mujoco.MjData(model), Meshes()

    def at(self, data: mujoco.MjData, world: int, textured: bool) -> ModelShapes:
        """The poses in `data` are a step old after `mj_step`, so they are worked out again, on a copy."""
        model, scratch = self._model, self._scratch
        scratch.qpos, scratch.mocap_pos, scratch.mocap_quat = data.qpos, data.mocap_pos, data.mocap_quat
        mujoco.mj_kinematics(model, scratch)
        ids = shown_geoms(model, colours := geom_colours(model))
        types, sizes = model.geom_type[ids], model.geom_size[ids]
        kinds = np.array([KINDS[kind] for kind in types], int)
        sizes = np.where((types == Geom.mjGEOM_SPHERE.value)[:, None], sizes[:, :1], sizes)
        sizes[kinds == MESH] = 1
        self._meshes.next_picture()
        textures: dict[int, Texture] = {}
        for geoms, image, is_cube in geom_images(model, ids):
            if textured:
                textures |= {geom: self._texture(geom, image, is_cube) for geom in geoms.tolist()}
            else:
                colours[geoms, :3] *= mean_colour(image)
        others = {"flexes": model.nflex, "skins": model.nskin}
        return ModelShapes.posed(
            ids,
            kinds,
            positions=scratch.geom_xpos[ids],
            rotations=scratch.geom_xmat[ids].reshape(-1, 3, 3),
            sizes=sizes,
            colours=colours[ids],
            meshes={geom: self._mesh(geom) for geom in ids[kinds == MESH].tolist()},
            textures=textures,
            not_drawn=[f"{name}: {count}" for name, count in others.items() if count],
        )

    def is_fixed(self, ids: Ints) -> Bools:
        return self._model.geom_bodyid[ids] == 0

    def identify(self, shape: int) -> tuple[int, str, str]:
        """A shape's body, its label and the body's."""
        body = int(self._model.geom_bodyid[shape])
        return body, self._model.geom(shape).name, self._model.body(body).name

    def _texture(self, geom: int, image: NDArray[np.uint8], is_cube: bool) -> Texture:
        model, material, mesh = self._model, self._model.geom_matid[geom], self._model.geom_dataid[geom]
        kind = model.geom_type[geom]
        if (
            not is_cube
            and kind in (Geom.mjGEOM_MESH.value, Geom.mjGEOM_SDF.value)
            and model.mesh_texcoordadr[mesh] >= 0
        ):
            corners = model.mesh_facetexcoord[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            uvs = model.mesh_texcoord[model.mesh_texcoordadr[mesh] + corners.ravel()]
            return Texture(image, CORNERS, uvs, tuple(model.mat_texrepeat[material]))
        size, is_uniform = model.geom_size[geom, SIZE_AXES.get(kind, [0, 1, 2])], model.mat_texuniform[material]
        unit = np.where(size > 0, size, 1)
        to_shape = self._scratch.geom_xmat[geom].reshape(3, 3).T
        matrix = np.column_stack([to_shape, -to_shape @ self._scratch.geom_xpos[geom]])
        if is_cube:
            return Texture(image, CUBE, matrix if is_uniform else matrix / unit[:, None])
        matrix, repeat = matrix / unit[:, None], model.mat_texrepeat[material] * (unit[:2] if is_uniform else 1)
        if kind in WRAPS:
            return Texture(image, WRAPS[kind], matrix, tuple(repeat))
        matrix[:2] *= (repeat * [0.5, -0.5])[:, None]
        has_corner = kind in (Geom.mjGEOM_PLANE.value, Geom.mjGEOM_HFIELD.value) and size[:2].all()
        matrix[:2, 3] += repeat / 2 if has_corner else -0.5
        return Texture(image, FLAT, matrix)

    def _mesh(self, geom: int) -> Mesh:
        model, index = self._model, self._model.geom_dataid[geom]
        if model.geom_type[geom] == Geom.mjGEOM_HFIELD.value:
            return self._meshes.get(terrain, *terrain_arrays(model, index))
        return self._meshes.get(as_given, *mesh_arrays(model, index))
