"""A cable as a chain of capsules on ball joints, which hangs from a gripper."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints
from simlab.envs.parameters import Parameter
from simlab.envs.tasks.manipulation.apparatus import HIDDEN, SOLID, TABLETOP, Apparatus, hard_contact
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.gripper import Gripper, held_height, turn_from_x
from simlab.errors import BadInput

Geom, Sensor, SITE = mujoco.mjtGeom, mujoco.mjtSensor, mujoco.mjtObj.mjOBJ_SITE
X = np.array([1.0, 0, 0])


class HeldCable(Apparatus):
    """A cable in a gripper. It touches the fixtures, but not itself.

    Args:
        config: The task's, which has the material, the length and the number of links.
        gripper: What holds it.
        free_length: How much of it lies between the gripper and its last point, m. It is rounded up to whole links.
        first_end: What holds its first point: nothing, a second gripper, or a pin in the table at (x, y) in m.
    """

    name = "cable"

    def __init__(
        self,
        config: CableTaskConfig,
        gripper: Gripper,
        free_length: float = 0.0,
        first_end: Gripper | ArrayLike | None = None,
    ) -> None:
        c = self.config = config
        self.link, self._first_end = c.length / c.links, first_end
        self.grip = c.links - int(np.ceil(free_length / self.link - 1e-9))
        """The point that the gripper holds."""
        if not (first_end is not None) <= self.grip <= c.links:
            raise BadInput(f"a cable of {c.length:g} m cannot be held {free_length:g} m from its end")
        self.grippers = {self.grip: gripper} | ({0: first_end} if isinstance(first_end, Gripper) else {})
        """By the point that each holds."""
        self.parameters = (
            Parameter("stiffness", c.stiffness, c.stiffness / 10, c.stiffness * 10, "N·m²"),
            Parameter("density", c.density, c.density / 2, c.density * 4, "kg/m"),
            Parameter("curvature", np.array(c.curvature), np.subtract(c.curvature, 5), np.add(c.curvature, 5), "1/m"),
        )

    def add_to(self, spec: mujoco.MjSpec) -> None:
        jaws = f"{self.grippers[self.grip].name}/jaws"
        self._add_point(spec, spec.body(jaws), self.grip, 0 * X)
        for sign, last in ((1, self.config.links), (-1, 0)):
            body, start = spec.body(jaws), 0 * X
            for point in range(self.grip + sign, last + sign, sign):
                body, start = self._add_link(body, f"cable/{point}", start, sign * self.link * X), sign * self.link * X
                self._add_point(spec, body, point, start)
        if self._first_end is not None:
            self._hold_first_point(spec, body, start)
        for point in range(self.config.links + 1):
            spec.add_sensor(name=f"point{point}", type=Sensor.mjSENS_FRAMEPOS, objtype=SITE, objname=f"cable/{point}")
        spec.add_sensor(name="pull", type=Sensor.mjSENS_FORCE, objtype=SITE, objname=jaws)

    def bind(self, model: mujoco.MjModel) -> None:
        joints = [joint for joint in map(model.joint, range(model.njnt)) if joint.name.startswith("cable/")]
        self._joints, self._bodies = np.array([(joint.id, joint.bodyid[0]) for joint in joints]).T
        self._dofs = model.jnt_dofadr[self._joints, None] + np.arange(3)
        self._quaternions = model.jnt_qposadr[self._joints, None] + np.arange(4)
        # A joint stands for the cable between the middles of two links: half a link's length where it is clamped.
        names = [joint.name.removeprefix("cable/") for joint in joints]
        clamped = np.array([name == "end" or abs(int(name) - self.grip) == 1 for name in names])
        self._spans = np.where(clamped, 0.5, 1.0) * self.link
        self._signs = np.array([-1 if name == "end" or int(name) < self.grip else 1 for name in names])
        self._masses, self._inertias = model.body_mass[self._bodies], model.body_inertia[self._bodies]
        nominal = {parameter.name: np.array([parameter.start]) for parameter in self.parameters}
        for field, (columns, values) in self._fields(nominal).items():
            getattr(model, field)[columns] = values[0]

    def write(self, batch: Batch, ids: Ints, values: Mapping[str, Floats]) -> None:
        """Contacts keep the softness of the nominal cable, which spares each reset a call of `mj_setConst`."""
        for field, (columns, rows) in self._fields(values).items():
            batch.expand(field)[ids.reshape(-1, *[1] * columns.ndim), columns] = rows

    def on_the_table(self, headings: Floats) -> Floats:
        """(links + 1, 3): the points of a cable that lies from the origin, with each link at its heading, rad."""
        links = self.link * np.column_stack([np.cos(headings), np.sin(headings), 0 * headings])
        return np.cumsum([[0, 0, held_height(self.config)], *links], axis=0)

    def pose(self, model: mujoco.MjModel, points: ArrayLike) -> Floats:
        """The model's `qpos` in which the cable lies along these points, (links + 1, 3), a link apart."""
        data, points = mujoco.MjData(model), np.asarray(points, float)
        links = np.diff(points, axis=0)
        for point, gripper in self.grippers.items():
            gripper.pose(data, points[point], links[min(point, len(links) - 1)])
        for joint, sign in zip(map(model.joint, self._joints), self._signs, strict=True):
            mujoco.mj_kinematics(model, data)
            if (name := joint.name.removeprefix("cable/")) == "end":
                assert isinstance(self._first_end, Gripper)
                direction = data.body(f"{self._first_end.name}/jaws").xmat[::3]
            else:
                direction = links[int(name) - (sign > 0)]
            data.joint(joint.id).qpos = turn_from_x(direction @ data.xmat[joint.bodyid[0]].reshape(3, 3))
        return data.qpos.copy()

    def _fields(self, values: Mapping[str, Floats]) -> dict[str, tuple[Ints, Floats]]:
        """For each field of the model, the cable's entries in it, and their values in each world."""
        c, heavier = self.config, values["density"][:, None] / self.config.density
        springs = values["stiffness"][:, None] / self._spans
        bends = values["curvature"][:, None] * (self._signs * self._spans / 2)[:, None]
        rest = np.concatenate([np.ones_like(bends[..., :1]), np.zeros_like(bends[..., :1]), bends], axis=-1)
        # With this armature, an explicit step is the implicit one, and the contact forces are solved within it.
        armature = c.timestep * (c.damping + c.timestep / 2) * springs
        return {
            "jnt_stiffness": (self._joints, springs),
            "dof_damping": (self._dofs, c.damping * springs[..., None]),
            "dof_armature": (self._dofs, armature[..., None]),
            "qpos_spring": (self._quaternions, rest / np.sqrt(np.vecdot(rest, rest))[..., None]),
            "body_mass": (self._bodies, heavier * self._masses),
            "body_inertia": (self._bodies, heavier[..., None] * self._inertias),
        }

    def _add_link(self, parent: mujoco.MjsBody, name: str, start: Floats, along: Floats) -> mujoco.MjsBody:
        c, length = self.config, np.linalg.norm(along)
        body = parent.add_body(name=name, pos=start, ipos=along / 2, mass=c.density * length, explicitinertial=True)
        across = c.radius**2 / 4 + length**2 / 12
        body.inertia = body.mass * np.array([c.radius**2 / 2, across, across])
        body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_BALL, stiffness=1.0, damping=1.0)
        if name != "cable/end":
            body.add_geom(
                name=name, type=Geom.mjGEOM_CAPSULE, fromto=[0, 0, 0, *along], size=[c.radius, 0, 0], contype=SOLID
            )
        return body

    def _add_point(self, spec: mujoco.MjSpec, body: mujoco.MjsBody, point: int, position: Floats) -> None:
        c, site = self.config, f"cable/{point}"
        body.add_site(name=site, pos=position)
        if point not in self.grippers and (point or self._first_end is None):
            body.add_geom(pos=position, size=[c.radius, 0, 0], contype=TABLETOP, group=HIDDEN)
        for gear in np.eye(3, 6) if c.drag else ():
            damper = spec.add_actuator(target=site, refsite="origin", trntype=mujoco.mjtTrn.mjTRN_SITE, gear=gear)
            damper.set_to_velocity(kv=c.drag * self.link * (1 if 0 < point < c.links else 0.5))

    def _hold_first_point(self, spec: mujoco.MjSpec, body: mujoco.MjsBody, end: Floats) -> None:
        holder: Any = self._first_end
        join = partial(spec.add_equality, objtype=SITE, **hard_contact(spec, 0.999))
        if isinstance(holder, Gripper):
            self._add_link(body, "cable/end", end, -0.01 * self.link * X).add_site(name="cable/end")
            join(type=mujoco.mjtEq.mjEQ_WELD, name1="cable/end", name2=f"{holder.name}/jaws")
            return
        spec.worldbody.add_geom(name="cable/pin", type=Geom.mjGEOM_BOX, pos=[*holder, 0.006], size=[0.01, 0.01, 0.006])
        for height in (0, self.link):  # two points above each other, so that it turns only about the vertical
            up, names = np.array([0, 0, height]), {"name1": f"cable/pinned{height}", "name2": f"pin{height}"}
            body.add_site(name=names["name1"], pos=end + up)
            spec.worldbody.add_site(name=names["name2"], pos=np.append(holder, held_height(self.config)) + up)
            join(type=mujoco.mjtEq.mjEQ_CONNECT, **names)
