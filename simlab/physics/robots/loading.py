"""A robot is passed around as the bytes of a small MJCF that stands alone. This module makes and loads them."""

from collections.abc import Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import mujoco

from simlab.errors import BadInput, unknown
from simlab.files import PathLike
from simlab.physics.robots.flattening import flatten
from simlab.physics.robots.locking import lock_other_joints
from simlab.physics.robots.model_files import explained, read_spec
from simlab.physics.robots.whitelist import parse_robot

__all__ = ["BUILT_IN", "built_in_robot", "load_robot", "read_robot", "read_spec"]

BUILT_IN = ("panda", "allegro")


def built_in_robot(name: str) -> bytes:
    if name not in BUILT_IN:
        raise unknown("robot", name, BUILT_IN)
    return files(__package__).joinpath(f"{name}.xml").read_bytes()


def read_robot(path: PathLike) -> bytes:
    """A user's MJCF or URDF as `load_robot` takes it: the same dynamics, with no actuator, contact or file."""
    spec = read_spec(path)
    with explained(str(path)):
        xml = flatten(spec.compile(), spec.modelname)
        parse_robot(xml)
    return xml


def load_robot(xml: bytes, joints: Sequence[str] | None = None) -> mujoco.MjSpec:
    """A robot on a fixed base, with named hinge and slide joints. The bytes may be a stranger's.

    With `joints`, all others are locked at their reference pose and removed. The rest stay in the model's order.
    """
    with explained("the robot model"):
        root = parse_robot(xml)
        if joints is not None:
            lock_other_joints(root, joints)
        _check_joints(root)
        for geom in root.iter("geom"):
            geom.attrib.update(contype="0", conaffinity="0")
        spec = mujoco.MjSpec.from_string(tostring(root, encoding="unicode"))
        spec.compile()
    return spec


def _check_joints(root: Element) -> None:
    joints = root.findall(".//body/joint")
    if not joints:
        raise BadInput("it has no joint to move")
    for joint in joints:
        name, kind = joint.get("name"), joint.get("type")
        if not name:
            raise BadInput("a joint has no name; give each one a name")
        if kind == "free":
            raise BadInput(f"joint {name!r} is free, but the base must be fixed; remove that joint")
        if kind == "ball":
            raise BadInput(f"joint {name!r} is a ball joint; replace it with three hinges")
