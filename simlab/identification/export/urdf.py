"""Edits a URDF's tree to hold the identified dynamics, and leaves the rest as it is."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.identification.dynamics import ENTRIES, Dynamics
from simlab.identification.export.assets import AssetFiles, find_file
from simlab.identification.export.xml_tree import add, as_text, child
from simlab.physics.robots.loading import read_spec
from simlab.physics.rotations import to_matrix

MOTORS, VERSION = "simlab_dynamics", 1
FOLDERS = {
    **dict.fromkeys((".stl", ".obj", ".msh", ".dae", ".ply", ".glb"), "meshes"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".tga"), "textures"),
}
"""The kinds of file that are copied, and where to."""
OVERRIDES = {
    "compiler": ("boundmass", "boundinertia", "settotalmass", "balanceinertia", "inertiafromgeom"),
    "option": ("density", "viscosity"),
}
"""What a URDF's <mujoco> may hold that would change the dynamics."""


def spec_with_visuals(urdf: Element, folder: Path) -> mujoco.MjSpec | None:
    """MuJoCo drops a URDF's visual shapes unless the file says otherwise. None if it cannot read one of them."""
    urdf = deepcopy(urdf)
    _relink(urdf, folder, str)
    child(child(urdf, "mujoco"), "compiler").set("discardvisual", "false")
    with TemporaryDirectory() as scratch, suppress(BadInput):
        path = Path(scratch, "model.urdf")
        path.write_bytes(tostring(urdf, encoding="utf-8"))
        return read_spec(path, need_masses=False)
    return None


def adopt_files(urdf: Element, folder: Path, assets: AssetFiles) -> None:
    _relink(urdf, folder, lambda path: assets.copy(path, FOLDERS[path.suffix.lower()]))


def _relink(urdf: Element, folder: Path, new_name: Callable[[Path], str]) -> None:
    """Rename each file that is at hand. Others, such as those of a ROS package, keep their address."""
    settings = {}
    for compiler in urdf.iterfind("mujoco/compiler"):
        settings = {key: compiler.attrib.pop(key, "") for key in ("assetdir", "meshdir", "strippath")}
    mesh_folder = settings.get("meshdir") or settings.get("assetdir", "")
    for element in (*urdf.iterfind("link//mesh"), *urdf.iterfind(".//material/texture")):
        file = element.get("filename", "")
        path = find_file(folder, mesh_folder, file, settings.get("strippath") == "true")
        if (
            path := path or find_file(folder, "", file.removeprefix("file://"), False)
        ) and path.suffix.lower() in FOLDERS:
            element.set("filename", new_name(path))


def write_inertials(urdf: Element, model: mujoco.MjModel) -> None:
    """A massless link says so, since without an <inertial> some readers would make a mass up."""
    for link in urdf.iterfind("link"):
        if (body := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, link.get("name", ""))) > 0:
            axes = to_matrix(model.body_iquat[body])
            set_link_inertial(
                link, model.body_mass[body], model.body_ipos[body], axes * model.body_inertia[body] @ axes.T
            )
    for tag, settings in OVERRIDES.items():
        for element in urdf.iterfind(f"mujoco/{tag}"):
            element.attrib = {key: value for key, value in element.attrib.items() if key not in settings}


def set_link_inertial(link: Element, mass: float, com: Floats, tensor: Floats) -> None:
    inertial = child(link, "inertial")
    inertial.clear()
    add(inertial, "origin", xyz=com, rpy="0 0 0")
    add(inertial, "mass", value=mass)
    add(inertial, "inertia", **dict(zip(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), tensor[ENTRIES], strict=True)))


def write_motors(urdf: Element, joints: list[str], dynamics: Dynamics, coupling: Floats) -> None:
    """<dynamics> gets the friction that a joint meets when it moves alone. An element of our own holds the whole."""
    elements = {joint.get("name"): joint for joint in urdf.iterfind("joint")}
    damping, friction = dynamics.viscous @ coupling**2, dynamics.coulomb @ np.abs(coupling)
    motors = child(urdf, MOTORS)
    motors.clear()
    motors.set("version", str(VERSION))
    for index, name in enumerate(joints):
        child(elements[name], "dynamics").attrib.update(
            damping=as_text(damping[index]), friction=as_text(friction[index])
        )
        values = {key: getattr(dynamics, key)[index] for key in ("viscous", "coulomb", "armature", "bias")}
        motor = add(motors, "motor", joint=name, **values)
        for other in np.flatnonzero(coupling[index]):
            add(motor, "coupling", joint=joints[other], coefficient=coupling[index, other])
