"""What MuJoCo's viewer shows of a model's geoms."""

import mujoco
import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.physics.camera.meshes import Mesh, Meshes, as_given, terrain
from simlab.physics.camera.model_shapes import ModelShapes
from simlab.physics.camera.solids import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, PLANE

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
UNSET_COLOUR = (0.5, 0.5, 0.5, 1.0)
"""A geom of any other colour overrides its material's."""


class MujocoShapes:
    up_axis = 2
    world_count = 1

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._scratch, self._meshes = model, mujoco.MjData(model), Meshes()

    def at(self, data: mujoco.MjData, world: int) -> ModelShapes:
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
        others = {"flexes": model.nflex, "skins": model.nskin}
        return ModelShapes.posed(
            ids,
            kinds,
            positions=scratch.geom_xpos[ids],
            rotations=scratch.geom_xmat[ids].reshape(-1, 3, 3),
            sizes=sizes,
            colours=colours[ids],
            meshes={geom: self._mesh(geom) for geom in ids[kinds == MESH].tolist()},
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

    def _mesh(self, geom: int) -> Mesh:
        model, index = self._model, self._model.geom_dataid[geom]
        if model.geom_type[geom] == Geom.mjGEOM_HFIELD.value:
            half_x, half_y, top, depth = model.hfield_size[index]
            return self._meshes.get(terrain, model.hfield(index).data, np.array([half_x, half_y, 0, top, -depth]))
        vertices = model.mesh_vert[model.mesh_vertadr[index] :][: model.mesh_vertnum[index]]
        faces = model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]
        return self._meshes.get(as_given, vertices, faces)
