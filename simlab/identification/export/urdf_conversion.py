"""An MJCF model's kinematics and shapes as a URDF. Each body becomes a link with the same name and frame."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from simlab.arrays import Floats
from simlab.identification.dynamics import EARTH, gravity_of
from simlab.identification.export.assets import AssetFiles, mesh_file
from simlab.identification.export.urdf import set_link_inertial
from simlab.identification.export.xml_tree import add, as_text, child, unused
from simlab.physics.robots.actuators import actuation
from simlab.physics.rotations import to_matrix

NO_LIMIT = 1e6
"""For a limit that URDF demands and the model does not have."""
CONNECTOR_MASS, CONNECTOR_INERTIA = 1e-9, 1e-12
"""kg and kg·m², for a link that only lies between two joints of one body."""
HIDDEN_GROUP = 3
"""From this group on, MuJoCo's viewer shows no geom."""
KINDS = ("floating", "spherical", "prismatic", "revolute")
"""In the order of mjtJoint."""


def to_urdf(spec: mujoco.MjSpec, model: mujoco.MjModel, assets: AssetFiles) -> Element:
    """The bodies' inertials are left to the caller."""
    robot = Element("robot", name=spec.modelname)
    settings = add(robot, "mujoco")
    add(settings, "compiler", fusestatic="false")
    add(settings, "option", gravity=gravity_of(model))
    writer = _UrdfWriter(spec, model, assets, robot)
    for body in range(model.nbody):
        if body:
            writer.join(body)
        link = add(robot, "link", name=model.body(body).name)
        for geom in model.body_geomadr[body] + np.arange(model.body_geomnum[body]):
            writer.geom(link, geom)
    return robot


def mount(urdf: Element, gravity: Floats) -> None:
    """Readers of a URDF take gravity to be along -z. If it is not, the robot is turned on a fixed joint until it is."""
    size = np.linalg.norm(gravity)
    if size != EARTH or urdf.find("mujoco/option") is not None:
        option = child(child(urdf, "mujoco"), "option")
        option.set("gravity", as_text([0, 0, -size]))
        for flags in option.iterfind("flag"):
            flags.attrib.pop("gravity", None)
    if not gravity[:2].any() and gravity[2] <= 0:
        return
    taken = {part.get("name", "") for part in urdf.iterfind("*[@name]")}
    carried = {link.get("link") for link in urdf.iterfind("joint/child")}
    [base] = {link.attrib["name"] for link in urdf.iterfind("link")} - carried
    if base == "world":  # which readers fix in place, unturned
        base = unused("mount", taken)
        for part, key in (("link", "name"), ("joint/parent", "link")):
            for element in urdf.iterfind(f"{part}[@{key}='world']"):
                element.set(key, base)
        taken.remove("world")
    world, joint = unused("world", taken), add(urdf, "joint", name=unused("mount_fixed", taken), type="fixed")
    add(urdf, "link", name=world)
    add(joint, "parent", link=world)
    add(joint, "child", link=base)
    add(joint, "origin", **_origin(np.zeros(3), Rotation.align_vectors([0, 0, -1], gravity)[0].as_matrix()))


class _UrdfWriter:
    def __init__(self, spec: mujoco.MjSpec, model: mujoco.MjModel, assets: AssetFiles, robot: Element) -> None:
        self.spec, self.model, self.assets, self.robot = spec, model, assets, robot
        self.efforts = np.minimum(np.abs(actuation(model).limits).max(axis=1), NO_LIMIT)
        self.taken = {part.name for part in (*spec.bodies, *spec.joints)}

    def join(self, body: int) -> None:
        """A URDF link has one joint, at its origin. Any other joint gets a link of its own."""
        model, name = self.model, self.model.body(body).name
        parent, position = model.body(model.body_parentid[body]).name, model.body_pos[body]
        axes = to_matrix(model.body_quat[body])
        joints = model.body_jntadr[body] + np.arange(model.body_jntnum[body])
        for joint in joints:
            anchor, is_last = model.jnt_pos[joint], joint == joints[-1]
            shift, turn = self._zero_pose(joint)
            link = name if is_last and not anchor.any() else self._invent(f"{model.joint(joint).name}_link")
            kind = KINDS[model.jnt_type[joint]]
            kind = "continuous" if kind == "revolute" and not model.jnt_limited[joint] else kind
            origin = _origin(position + axes @ (anchor + shift), axes @ turn)
            self._describe(self._joint(model.joint(joint).name, kind, parent, link, origin), joint)
            if link == name:
                return
            connector = add(self.robot, "link", name=link)
            set_link_inertial(connector, CONNECTOR_MASS, np.zeros(3), CONNECTOR_INERTIA * np.eye(3))
            parent, position, axes = link, -anchor, np.eye(3)
        self._joint(self._invent(f"{name}_fixed"), "fixed", parent, name, _origin(position, axes))

    def _zero_pose(self, joint: int) -> tuple[Floats, Floats]:
        """MJCF draws a joint at its reference value, and URDF at zero."""
        model, turn = self.model, np.array([1.0, 0, 0, 0])
        kind, axis, back = KINDS[model.jnt_type[joint]], model.jnt_axis[joint], -model.qpos0[model.jnt_qposadr[joint]]
        if kind == "revolute":
            mujoco.mju_axisAngle2Quat(turn, axis, back)
        return axis * back * (kind == "prismatic"), to_matrix(turn)

    def _joint(self, name: str, kind: str, parent: str, link: str, origin: dict[str, Any]) -> Element:
        element = add(self.robot, "joint", name=name, type=kind)
        add(element, "parent", link=parent)
        add(element, "child", link=link)
        add(element, "origin", **origin)
        return element

    def _describe(self, element: Element, joint: int) -> None:
        model, dof = self.model, self.model.jnt_dofadr[joint]
        if element.get("type") in KINDS[:2]:
            return
        add(element, "axis", xyz=model.jnt_axis[joint])
        lower, upper = model.jnt_range[joint] if model.jnt_limited[joint] else (-NO_LIMIT, NO_LIMIT)
        ends = {} if element.get("type") == "continuous" else {"lower": lower, "upper": upper}
        add(element, "limit", **ends, effort=self.efforts[joint], velocity=NO_LIMIT)
        add(element, "dynamics", damping=model.dof_damping[dof], friction=model.dof_frictionloss[dof])
        follows = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj1id == joint) & (model.eq_obj2id >= 0)
        for equality in np.flatnonzero(follows & model.eq_active0 & ~model.eq_data[:, 2:5].any(axis=1))[:1]:
            leader, (offset, ratio) = model.joint(model.eq_obj2id[equality]), model.eq_data[equality, :2]
            offset += model.joint(joint).qpos0[0] - ratio * leader.qpos0[0]
            add(element, "mimic", joint=leader.name, multiplier=ratio, offset=offset)

    def _invent(self, stem: str) -> str:
        self.taken.add(name := unused(stem, self.taken))
        return name

    def geom(self, link: Element, index: int) -> None:
        geom = self.model.geom(index)
        collides, name = geom.contype[0] or geom.conaffinity[0], geom.name
        colour = self.model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
        roles = ["collision"] * bool(collides) + ["visual"] * bool(not collides or geom.group[0] < HIDDEN_GROUP)
        for shape, size, position, axes in self._shapes(index):
            for role in roles:
                element, name = add(link, role, **({"name": name} if name else {})), ""
                add(element, "origin", **_origin(position, axes))
                add(add(element, "geometry"), shape, **size)
                if role == "visual":
                    label = "rgba_" + as_text(colour.astype(float).round(6)).replace(" ", "_")
                    add(add(element, "material", name=label), "color", rgba=colour.astype(float).round(6))

    def _shapes(self, index: int) -> Iterator[tuple[str, dict[str, Any], Floats, Floats]]:
        """Each URDF shape's tag, attributes, position and axes. URDF has nothing like a plane or a height field."""
        model, geom = self.model, self.model.geom(index)
        size, position, axes = geom.size, geom.pos, to_matrix(geom.quat)
        match mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_"):
            case "BOX":
                yield "box", {"size": 2 * size}, position, axes
            case "SPHERE":
                yield "sphere", {"radius": size[0]}, position, axes
            case "CYLINDER" | "CAPSULE" as kind:
                yield "cylinder", {"radius": size[0], "length": 2 * size[1]}, position, axes
                for end in (-size[1], size[1]) if kind == "CAPSULE" else ():
                    yield "sphere", {"radius": size[0]}, position + end * axes[:, 2], axes
            case "ELLIPSOID":
                yield "mesh", {"filename": self.assets.stl("ellipsoid", _unit_sphere() * size)}, position, axes
            case "MESH":
                mesh = geom.dataid[0]
                axes = axes @ to_matrix(model.mesh_quat[mesh]).T  # MuJoCo has turned it to its principal axes
                yield "mesh", self._mesh(mesh), position - axes @ model.mesh_pos[mesh], axes

    def _mesh(self, index: int) -> dict[str, Any]:
        mesh = self.spec.meshes[index]
        path, is_moved = mesh_file(self.spec, mesh), mesh.refpos.any() or mesh.refquat[1:].any()
        if path and path.suffix.lower() in (".stl", ".obj") and not is_moved:
            return {"filename": self.assets.copy(path, "meshes"), "scale": mesh.scale}
        return {"filename": self.assets.compiled_mesh(self.model, index)}


def _origin(position: Floats, axes: Floats) -> dict[str, Any]:
    """Roll and pitch come from what is left after the yaw, which keeps them exact at a pitch of 90°."""
    yaw = np.arctan2(axes[1, 0], axes[0, 0])
    rest = to_matrix(np.array([np.cos(yaw / 2), 0, 0, -np.sin(yaw / 2)])) @ axes
    return {"xyz": position, "rpy": [np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw]}


def _unit_sphere(points: int = 400) -> Floats:
    """(triangles, 3 corners, 3), facing outward."""
    height, angle = np.linspace(-1, 1, points), np.arange(points) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    corners = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    triangles = corners[ConvexHull(corners).simplices]
    return np.where(np.linalg.det(triangles)[:, None, None] > 0, triangles, triangles[:, ::-1])
