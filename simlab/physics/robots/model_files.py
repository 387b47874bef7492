"""Reads a user's MJCF or URDF, and mends what often keeps a sound robot from compiling."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ExpatError

import mujoco
import numpy as np

from simlab.errors import BadInput
from simlab.files import PathLike, read_text
from simlab.physics.mujoco_log import silence_mujoco
from simlab.physics.robots.whitelist import xml_parser

MESH_FORMATS = {".stl", ".obj", ".msh"}
TOKEN_MASS = 1e-6
"""kg, for a link that has none and only joins two joints."""
POINT_GYRATION = 0.005
"""m: the radius of gyration for a link that has a mass, and no inertia about some axis."""
_COMMENTS = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)


def read_spec(path: PathLike) -> mujoco.MjSpec:
    """A model that compiles, with the file's own names, and without the meshes and textures that cannot be read."""
    # MuJoCo forgives faults in comments and in the XML declaration, so real files have them.
    text = _COMMENTS.sub(lambda found: "\n" * found[0].count("\n"), read_text(path))
    with explained(str(path)):
        tree = _tree(text)
        if tree.tag not in ("mujoco", "robot"):
            raise BadInput(f"it starts with <{tree.tag:.40}>; give an MJCF (<mujoco>) or a URDF (<robot>)")
        if any(element.tag.startswith("xacro:") for element in tree.iter()):
            raise BadInput("it is a xacro file; run xacro on it, and give the URDF that results")
        spec = _parse(Path(path).absolute(), text)
        if spec.plugins:
            raise BadInput("it uses a plugin, and simlab loads none; remove its <extension> and <plugin> elements")
        if tree.tag == "robot":
            spec.compiler.fusestatic = False
            _couple_mimics(spec, tree)
        _drop_missing_meshes(spec)
        _drop_missing_textures(spec)
        for body in spec.bodies:
            _mend_inertia(body)
        spec.compile()
    return spec


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Turns whatever is wrong with a model into one line that starts with `what`."""
    silence_mujoco()
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{what}: {error}") from None
    except ExpatError as error:
        raise BadInput(f"{what} is not valid XML: {error}") from None
    except (ValueError, mujoco.FatalError) as error:
        reason = "; ".join(line.strip() for line in str(error).splitlines() if line.strip())
        raise BadInput(f"{what} does not compile: {reason.removeprefix('Error: '):.600}") from None


def _tree(text: str) -> Element:
    builder, parser = TreeBuilder(), xml_parser()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.Parse(text, True)
    return builder.close()


def _parse(path: Path, text: str) -> mujoco.MjSpec:
    """MuJoCo picks its parser by the suffix, so it gets the text as an .xml file in the same folder."""
    alias = f"{path}.xml"
    return mujoco.MjSpec.from_file(alias, include={alias: text.encode()})


def _couple_mimics(spec: mujoco.MjSpec, urdf: Element) -> None:
    """MuJoCo passes over a URDF's <mimic>."""
    for joint in urdf.iterfind("joint"):
        if (mimic := joint.find("mimic")) is not None and joint.get("type") != "fixed":
            equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT)
            equality.name1, equality.name2 = joint.get("name", ""), mimic.get("joint", "")
            equality.data[:5] = float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1)), 0, 0, 0


def _own(spec: mujoco.MjSpec, assets: list[Any]) -> list[Any]:
    """Not the assets of attached models, whose folders only MuJoCo knows."""
    compiler = spec.compiler
    return [asset for asset in assets if asset.compiler is compiler]


def _is_there(spec: mujoco.MjSpec, folder: str, file: str) -> bool:
    file = file.replace("\\", "/")
    return Path(spec.modelfiledir, folder, Path(file).name if spec.strippath else file).is_file()


def _drop_missing_meshes(spec: mujoco.MjSpec) -> None:
    missing = {}
    for mesh in _own(spec, spec.meshes):
        is_readable = mesh.content_type or Path(mesh.file).suffix.lower() in MESH_FORMATS
        if mesh.file and not (is_readable and _is_there(spec, spec.meshdir, mesh.file)):
            missing[mesh.name or Path(mesh.file).stem] = mesh.file
            spec.delete(mesh)
    for geom in spec.geoms:
        if geom.meshname in missing:
            if _gives_inertia(geom) and _moves(geom.parent):
                raise BadInput(
                    f"the inertia of body {geom.parent.name!r} comes from the mesh {missing[geom.meshname]}, which is "
                    "missing or not STL, OBJ or MSH; supply the mesh, or give the body an <inertial>"
                )
            spec.delete(geom)


def _drop_missing_textures(spec: mujoco.MjSpec) -> None:
    missing = set()
    for texture in _own(spec, spec.textures):
        if not all(_is_there(spec, spec.texturedir, file) for file in (texture.file, *texture.cubefiles) if file):
            missing.add(texture.name or Path(texture.file).stem)
            spec.delete(texture)
    for material in spec.materials:
        material.textures = ["" if name in missing else name for name in material.textures]


def _moves(body: mujoco.MjsBody) -> bool:
    while body is not None and not body.joints:
        body = body.parent
    return body is not None


def _gives_inertia(geom: mujoco.MjsGeom) -> bool:
    source, (first, last) = geom.compiler.inertiafromgeom, geom.compiler.inertiagrouprange
    is_used = source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE or (
        source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO and not geom.parent.explicitinertial
    )
    return is_used and first <= geom.group <= last and (geom.density if np.isnan(geom.mass) else geom.mass) > 0


def _has_mass(body: mujoco.MjsBody) -> bool:
    return body.mass > 0 or any(_gives_inertia(geom) for geom in body.geoms)


def fixed_to(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """The bodies below this one with no joint on the way."""
    fixed = [body]
    for part in fixed:
        fixed += [child for child in part.bodies if not child.joints]
    return fixed[1:]


def _is_massive(body: mujoco.MjsBody) -> bool:
    """Whether the body, or one that is fixed to it, has a mass."""
    return any(map(_has_mass, [body, *fixed_to(body)]))


def _mend_inertia(body: mujoco.MjsBody) -> None:
    """MuJoCo wants a mass and an inertia on each moving body. A joint that moves no mass at all stays an error."""
    if body.joints and not _is_massive(body) and any(map(_has_mass, body.find_all("body"))):
        body.explicitinertial, body.mass, body.ipos = True, TOKEN_MASS, np.nan_to_num(body.ipos)
    if body.mass > 0 and body.explicitinertial:
        is_full = not np.isnan(body.fullinertia[0])
        moments = np.linalg.eigvalsh(body.fullinertia[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]) if is_full else body.inertia
        if abs(moments.min()) < 10 * mujoco.mjMINVAL and _moves(body):
            (body.fullinertia if is_full else body.inertia)[:3] += max(body.mass * POINT_GYRATION**2, 1e-12)
