"""A MuJoCo model as a scene shows it."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property, partial
from typing import Any

import mujoco
import numpy as np

from simlab.arrays import Floats, Rows
from simlab.physics.drawing.geoms import Geoms
from simlab.physics.drawing.mujoco_visuals import model_geoms
from simlab.physics.poses import Poses, normalised, rotated
from simlab.physics.scene import Scene

PLACING_INPUTS = ("mocap_pos", "mocap_quat")
PLACING_FIELDS = ("body_pos", "body_quat", "jnt_pos", "jnt_axis", "qpos0")
"""With the inputs, all that moves a body besides the joints' positions."""


class Figure:
    def __init__(self, model: mujoco.MjModel, read_geoms: Callable[[], Geoms] | None = None) -> None:
        """`read_geoms` gives other geometry than the model's own. It is called only if something is drawn."""
        self.model, self._read_geoms = model, read_geoms or partial(model_geoms, model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Figure, (self.model, self._read_geoms)

    @cached_property
    def geoms(self) -> Geoms:
        return self._read_geoms()

    @cached_property
    def roams(self) -> bool:
        """Whether a joint lets it travel without end, so that a camera has to follow."""
        model, kinds = self.model, mujoco.mjtJoint
        sliding = (model.jnt_type == kinds.mjJNT_SLIDE.value) & (model.jnt_limited == 0)
        carries = np.isin(model.jnt_bodyid, model.body_parentid) | (model.njnt == 1)
        return bool(np.any(sliding | ((model.jnt_type == kinds.mjJNT_FREE.value) & carries)))

    def poses(self, qpos: Floats, own: Mapping[str, Floats] = {}) -> Floats:
        """Each body's position and quaternion, (worlds, bodies, 7), for `qpos` of shape (worlds, nq).

        `own` has the placing inputs and fields that each world has its own values of. A failed world's poses are NaN.
        """
        model, data = self._scratch_model if own.keys() & PLACING_FIELDS else self.model, self._data
        inputs = [(data.qpos, qpos)]
        inputs += [(getattr(data if name in PLACING_INPUTS else model, name), own[name]) for name in own]
        poses, places, turns = np.full((len(qpos), model.nbody, 7), np.nan), data.xpos, data.xquat
        for world in np.flatnonzero(np.isfinite(qpos).all(axis=1)).tolist():
            for field, values in inputs:
                field[:] = values[world]
            mujoco.mj_kinematics(model, data)
            poses[world, :, :3], poses[world, :, 3:] = places, turns
        return poses

    def link_ends(self, poses: Floats) -> Floats:
        """The ends of the model's capsules, or if it has none, of each geom's longest axis: (worlds, links, 2, 3)."""
        model = self.model
        is_capsule = model.geom_type == mujoco.mjtGeom.mjGEOM_CAPSULE.value
        geoms = np.flatnonzero((is_capsule if is_capsule.any() else True) & (model.geom_bodyid > 0))
        halves = np.where(is_capsule[:, None], model.geom_size[:, 1:2] * [0, 0, 1], model.geom_aabb[:, 3:])[geoms]
        along = rotated(model.geom_quat[geoms], halves * np.eye(3)[halves.argmax(axis=1)])
        bodies = Poses(poses[..., :3], normalised(poses[..., 3:])).of(model.geom_bodyid[geoms])
        return np.stack([bodies.point(model.geom_pos[geoms] + side * along) for side in (-1, 1)], axis=2)

    def scene(self, engine: Any, worlds: Rows) -> Scene:
        """Some worlds of an engine that `make_engine` made of the model."""
        qpos = engine.get_state(worlds)[:, 1 : 1 + self.model.nq]
        return {("body", "poses"): self.poses(qpos, engine.own_fields(worlds, PLACING_INPUTS + PLACING_FIELDS))}

    @cached_property
    def _scratch_model(self) -> mujoco.MjModel:
        return copy(self.model)

    @cached_property
    def _data(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)
