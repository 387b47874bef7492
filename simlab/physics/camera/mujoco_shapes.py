"""What MuJoCo's viewer shows of a model's geoms."""

from collections.abc import Iterator

import mujoco
import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Bools, Floats, Ints
from simlab.physics.camera.meshes import Mesh, Meshes, as_given, terrain
from simlab.physics.camera.model_shapes import ModelShapes
from simlab.physics.camera.solids import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, PLANE
from simlab.physics.camera.textures import CAN, CORNERS, CUBE, FLAT, GLOBE, PILL, SIDES, Texture, mean_colour

Geom = mujoco.mjtGeom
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
SIZE_AXES = {
    Geom.mjGEOM_SPHERE.value: [0, 0, 0],
    Geom.mjGEOM_CAPSULE.value: [0, 0, 1],
    Geom.mjGEOM_CYLINDER.value: [0, 0, 1],
}
"""Which of a round geom's sizes lies along x, y and z."""
UNSET_COLOUR = (0.5, 0.5, 0.5, 1.0)
"""A geom of any other colour overrides its material's."""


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
        colours, groups = self._colours(), mujoco.MjvOption().geomgroup
        ids = np.flatnonzero((groups[model.geom_group.clip(0, len(groups) - 1)] > 0) & (colours[:, 3] > 0))
        types, sizes = model.geom_type[ids], model.geom_size[ids]
        kinds = np.array([KINDS[kind] for kind in types], int)
        sizes = np.where((types == Geom.mjGEOM_SPHERE.value)[:, None], sizes[:, :1], sizes)
        sizes[kinds == MESH] = 1
        self._meshes.next_picture()
        textures: dict[int, Texture] = {}
        for geoms, image, is_cube in self._images(ids):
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

    def _colours(self) -> Floats:
        model = self._model
        colours = model.geom_rgba.astype(float)
        from_material = (model.geom_matid >= 0) & (colours == UNSET_COLOUR).all(axis=1)
        colours[from_material] = model.mat_rgba[model.geom_matid[from_material]]
        return colours

    def _images(self, ids: Ints) -> Iterator[tuple[Ints, NDArray[np.uint8], bool]]:
        """For each colour texture in use: its geoms, its image, and whether it is a cube's."""
        model = self._model
        used = np.append(model.mat_texid[:, mujoco.mjtTextureRole.mjTEXROLE_RGB.value], -1)[model.geom_matid[ids]]
        for index in np.unique(used[used >= 0]):
            shape = model.tex_height[index], model.tex_width[index], model.tex_nchannel[index]
            image = model.tex_data[model.tex_adr[index] :][: np.prod(shape)].reshape(shape)
            image = image[..., :3] if shape[2] >= 3 else image[..., [0, 0, 0]]
            yield ids[used == index], image, model.tex_type[index] != mujoco.mjtTexture.mjTEXTURE_2D.value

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
            half_x, half_y, top, depth = model.hfield_size[index]
            return self._meshes.get(terrain, model.hfield(index).data, np.array([half_x, half_y, 0, top, -depth]))
        vertices = model.mesh_vert[model.mesh_vertadr[index] :][: model.mesh_vertnum[index]]
        faces = model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]
        return self._meshes.get(as_given, vertices, faces)
