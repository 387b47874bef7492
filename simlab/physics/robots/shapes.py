"""The shapes of a MuJoCo model at given joint positions, in the formats of `simlab.physics.scene`.

This is for users' own scenes. simlab's tasks draw a model with `drawing.figure`, which also has its meshes and colours.
"""

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints
from simlab.physics import scene
from simlab.physics.scene import Kind

FLAT = 0.5
"""A cylinder or ellipsoid that is thinner than this for its width is nearer to a box than to a capsule."""


class Shapes:
    """Cylinders and ellipsoids become their nearest kind. Planes, meshes and height fields are left out."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        nearest = [
            _nearest(mujoco.mjtGeom(kind), size) for kind, size in zip(model.geom_type, model.geom_size, strict=True)
        ]
        self._kinds = np.array([kind for kind, _ in nearest], dtype=str)
        self._sizes = np.array([size for _, size in nearest]).reshape(-1, 4)

    def __reduce__(self) -> tuple[type["Shapes"], tuple[mujoco.MjModel]]:
        return Shapes, (self._model,)

    def at(self, qpos: Floats, geoms: Ints | None = None) -> dict[Kind, Floats]:
        """For `qpos` of shape (worlds, nq), the kinds that there are among `geoms` (ids; all by default).

        A world whose positions are not finite has shapes of NaN.
        """
        model, data = self._model, self._data
        centres, frames = np.full((len(qpos), model.ngeom, 3), np.nan), np.full((len(qpos), model.ngeom, 9), np.nan)
        joints, geom_centres, geom_frames = data.qpos, data.geom_xpos, data.geom_xmat
        for world in np.flatnonzero(np.isfinite(qpos).all(axis=1)):
            joints[:] = qpos[world]
            mujoco.mj_kinematics(model, data)
            centres[world], frames[world] = geom_centres, geom_frames

        axes = frames.reshape(len(qpos), model.ngeom, 3, 3).swapaxes(-1, -2)  # a row each
        geoms = np.arange(model.ngeom) if geoms is None else np.asarray(geoms, dtype=int)
        kinds, shapes = self._kinds[geoms], dict[Kind, Floats]()
        if len(ids := geoms[kinds == "capsules"]):
            along = (self._sizes[ids, None, :3] @ axes[:, ids])[:, :, 0]
            shapes["capsules"] = scene.capsules(centres[:, ids] - along, centres[:, ids] + along, self._sizes[ids, 3])
        if len(ids := geoms[kinds == "spheres"]):
            shapes["spheres"] = scene.spheres(centres[:, ids], self._sizes[ids, 3])
        if len(ids := geoms[kinds == "boxes"]):
            shapes["boxes"] = scene.boxes(centres[:, ids], self._sizes[ids, :3, None] * axes[:, ids])
        return shapes


def _nearest(kind: mujoco.mjtGeom, size: Floats) -> tuple[str, Floats]:
    """The kind of shape for a geom, with its half-lengths along the geom's three axes, and its radius."""
    match kind:
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            return "spheres", np.r_[0, 0, 0, size[0]]
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            return "capsules", np.r_[0, 0, size[1], size[0]]
        case mujoco.mjtGeom.mjGEOM_BOX:
            return "boxes", np.r_[size, 0]
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            return _within(size[[0, 0, 1]])
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            return _within(size)
    return "", np.zeros(4)


def _within(half: Floats) -> tuple[str, Floats]:
    """The same for a rounded solid with these half-lengths."""
    thin, wide, long = np.sort(half)
    if thin < FLAT * wide:
        return "boxes", np.r_[half, 0]
    radius = (thin + wide) / 2
    if long < 1.2 * wide:
        return "spheres", np.r_[0, 0, 0, half.mean()]
    return "capsules", np.r_[np.eye(3)[half.argmax()] * (long - radius), radius]
