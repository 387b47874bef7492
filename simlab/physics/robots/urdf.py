"""What a URDF means, where MuJoCo reads it another way or not at all."""

from xml.etree.ElementTree import Element

import mujoco

from simlab.errors import BadInput


def follow_urdf(spec: mujoco.MjSpec, urdf: Element) -> None:
    """Each link stays a body, and one with no <inertial> has no mass, unless the file asks MuJoCo to derive it."""
    spec.compiler.fusestatic = False
    if urdf.find("mujoco/compiler[@inertiafromgeom]") is None:
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    names = {joint.get("name") for joint in urdf.iterfind("joint")}
    for joint in urdf.iterfind("joint[mimic]"):
        name, mimic = joint.get("name", ""), joint.findall("mimic")[0]
        if spec.joint(name) is not None and spec.joint(leader := mimic.get("joint", "")) is None:
            if leader not in names:
                raise BadInput(f"joint {name!r} mimics {leader!r}, which is not in the file; correct its <mimic>")
            # It mimics a fixed joint. MuJoCo would leave it free.
            equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=name)
            equality.data[:5] = float(mimic.get("offset", 0)), 0, 0, 0, 0


def hold_urdf_base(spec: mujoco.MjSpec, urdf: Element) -> list[str]:
    """Fix the links on floating and planar joints, which no motor drives. Gives their names.

    A floating joint on the link `world` stays: it is an MJCF's free joint, and is treated as one.
    """
    held = []
    for child in (*urdf.iterfind("joint[@type='floating']/child"), *urdf.iterfind("joint[@type='planar']/child")):
        body = spec.body(child.get("link", ""))
        if body.parent != spec.worldbody or len(body.joints) > 1:
            held.append(body.name)
            for joint in body.joints:
                spec.delete(joint)
    return held


def actuated_in_urdf(urdf: Element) -> list[str]:
    """The joints with a transmission or a command interface, and if there are any, those with an effort limit too.

    Many files list transmissions for the arm alone, so the lack of one does not make a joint passive by itself.
    """
    parts = (*urdf.iterfind("transmission//*[@name]"), *urdf.iterfind("ros2_control/joint[command_interface]"))
    named, joints = {part.get("name") for part in parts}, urdf.findall("joint[@name]")
    if not any(joint.get("name") in named for joint in joints):
        return []
    return [
        joint.attrib["name"]
        for joint in joints
        if joint.find("mimic") is None
        and (joint.get("name") in named or any(float(limit.get("effort", 0)) for limit in joint.iterfind("limit")))
    ]
