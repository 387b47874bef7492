"""A robot is passed around as the bytes of a small MJCF that stands alone. This module makes and loads them."""

from collections.abc import Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np

from simlab.errors import BadInput, unknown
from simlab.files import PathLike
from simlab.physics.robots.actuators import actuated_joints, position_servos
from simlab.physics.robots.annotations import Annotations, read_annotations, write_annotations
from simlab.physics.robots.bases import find_unfixed
from simlab.physics.robots.flattening import flat_tree, tree_bytes
from simlab.physics.robots.locking import lock_other_joints, remove_bodies
from simlab.physics.robots.model_files import ModelFile, explained, read_model_file, read_spec
from simlab.physics.robots.origin import RobotFromFile
from simlab.physics.robots.whitelist import parse_robot

__all__ = ["BUILT_IN", "built_in_robot", "load_annotations", "load_robot", "load_whole", "read_robot", "read_spec"]

BUILT_IN = ("panda", "allegro")
CALIBRATED = "calibrated servos"
"""The name of a <text> by which a model says that its servos are the real ones."""


def built_in_robot(name: str) -> bytes:
    if name not in BUILT_IN:
        raise unknown("robot", name, BUILT_IN)
    return files(__package__).joinpath(f"{name}.xml").read_bytes()


def read_robot(path: PathLike, need_masses: bool = True, keep_servos: bool = False) -> bytes:
    """A user's MJCF or URDF as `load_robot` takes it: the same dynamics, with no actuator, contact or file.

    Loose objects are left out, a floating base is held, and impossible inertias are repaired. Without `need_masses`,
    the file may give the kinematics alone. `load_annotations` tells what was changed, and gives the position servos
    if they are calibrated, or if `keep_servos` asks for them.
    """
    file = read_model_file(path, need_masses)
    with explained(str(path)):
        xml = tree_bytes(_stored_tree(file, keep_servos or any(text.name == CALIBRATED for text in file.spec.texts)))
        parse_robot(xml)
    return RobotFromFile.of(xml, path)


def load_robot(xml: bytes, joints: Sequence[str] | None = None) -> mujoco.MjSpec:
    """A robot on a fixed base, with named hinge and slide joints. The bytes may be a stranger's.

    With `joints`, all others are locked at their reference pose and removed. The rest stay in the model's order.
    """
    with explained("the robot model"):
        root = parse_robot(xml)
        if joints is not None:
            lock_other_joints(root, joints)
        _check_joints(root)
        return _compiled(root)


def load_whole(xml: bytes) -> mujoco.MjSpec:
    """With every joint, even those of a kind that `load_robot` takes only locked."""
    with explained("the robot model"):
        return _compiled(parse_robot(xml))


def load_annotations(xml: bytes) -> Annotations:
    with explained("the robot model"):
        return read_annotations(parse_robot(xml))


def _stored_tree(file: ModelFile, keep_servos: bool) -> Element:
    model, root = file.model, flat_tree(file.model, file.spec.modelname)
    bodies = [*root.iterfind("worldbody"), *root.iter("body")]
    joints = [joint.attrib["name"] for joint in root.iterfind(".//body/joint")]
    actuated = actuated_joints(model) | np.isin(joints, file.actuated)
    loose, floating = find_unfixed(model, actuated)
    lock_other_joints(root, [name for index, name in enumerate(joints) if index not in floating])
    remove_bodies(root, [bodies[index] for index in loose])

    left = {joint.get("name") for joint in root.iterfind(".//body/joint")}
    kept = {name: index for index, name in enumerate(joints) if name in left}
    changes = file.changes._replace(
        left_out=[bodies[index].attrib["name"] for index in loose],
        held=[*file.changes.held, *(bodies[index].attrib["name"] for index in np.unique(model.jnt_bodyid[floating]))],
    )
    poses = [model.key_qpos[key] for key in range(model.nkey) if model.key(key).name.lower() == "home"]
    home = {name: pose[model.jnt_qposadr[index]] for pose in poses[:1] for name, index in kept.items()}
    servos = {
        joints[joint]: servo for joint, servo in position_servos(model).items() if keep_servos and joints[joint] in kept
    }
    write_annotations(
        root, Annotations(changes, [name for name, index in kept.items() if actuated[index]], home, servos)
    )
    return root


def _compiled(root: Element) -> mujoco.MjSpec:
    root[:] = [section for section in root if section.tag != "custom"]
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
            body = next(body.get("name") for body in root.iter("body") if joint in body)
            raise BadInput(
                f"body {body!r} is free, but a base must be fixed, and so must a part that an equality ties to the "
                "robot; make it a child of the body that carries it"
            )
        if kind == "ball":
            raise BadInput(f"joint {name!r} is a ball joint; replace it with three hinges")
