"""Reads a user's MJCF or URDF, and mends what often keeps a sound robot from compiling."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ExpatError

import mujoco

from simlab.errors import BadInput
from simlab.files import PathLike, read_text
from simlab.physics.mujoco_log import silence_mujoco
from simlab.physics.robots import inertias
from simlab.physics.robots.annotations import Changes, listed
from simlab.physics.robots.urdf import actuated_in_urdf, follow_urdf, hold_urdf_base
from simlab.physics.robots.whitelist import xml_parser
from simlab.physics.robots.xacro_files import expand_xacro, is_xacro

MESH_FORMATS = {".stl", ".obj", ".msh"}
_COMMENTS = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)


class ModelFile(NamedTuple):
    spec: mujoco.MjSpec
    model: mujoco.MjModel
    changes: Changes
    actuated: list[str]
    """The joints that a URDF gives motors to. An MJCF's are in the model."""


def read_spec(path: PathLike, need_masses: bool = True) -> mujoco.MjSpec:
    """A model that compiles, with the file's own names, and without the meshes and textures that cannot be read.

    Without `need_masses`, the file may give the kinematics alone, and its links get placeholder masses.
    """
    return read_model_file(path, need_masses).spec


def read_model_text(path: PathLike) -> str:
    """The file's text or, for a xacro file that may be expanded, what it expands to."""
    text = read_text(path)
    with explained(str(path)):
        plain = _without_comments(text)
        return expand_xacro(Path(path).absolute(), plain) if is_xacro(_tree(plain)) else text


def parse_model_file(path: PathLike) -> tuple[mujoco.MjSpec, Element]:
    """As MuJoCo reads it, and as XML."""
    text = _without_comments(read_model_text(path))
    with explained(str(path)):
        tree = _tree(text)
        if tree.tag not in ("mujoco", "robot"):
            raise BadInput(f"it starts with <{tree.tag:.40}>; give an MJCF (<mujoco>) or a URDF (<robot>)")
        spec = _parse(Path(path).absolute(), text)
        if spec.plugins:
            raise BadInput("it uses a plugin, and simlab loads none; remove its <extension> and <plugin> elements")
    return spec, tree


def read_model_file(path: PathLike, need_masses: bool) -> ModelFile:
    (spec, tree), held, actuated = parse_model_file(path), [], []
    with explained(str(path)):
        if tree.tag == "robot":
            follow_urdf(spec, tree)
            held, actuated = hold_urdf_base(spec, tree), actuated_in_urdf(tree)
        unweighed = drop_missing_files(spec, need_masses) + _fill_masses(spec, need_masses)
        repaired = [body for body in spec.bodies if inertias.repair_inertia(body) and body not in unweighed]
        model = spec.compile()
    return ModelFile(spec, model, Changes(_names(repaired), _names(unweighed), held=held), actuated)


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


def _without_comments(text: str) -> str:
    """MuJoCo forgives faults in comments and in the XML declaration, so real files have them."""
    return _COMMENTS.sub(lambda found: "\n" * found[0].count("\n"), text)


def _names(bodies: list[mujoco.MjsBody]) -> list[str]:
    return list(dict.fromkeys(body.name or f"body{body.id + 1}" for body in bodies))


def _fill_masses(spec: mujoco.MjSpec, need_masses: bool) -> list[mujoco.MjsBody]:
    """Gives the links that got a placeholder."""
    links = list(filter(inertias.is_articulated, spec.bodies))
    if not links or any(inertias.has_mass(body) or body.mass < 0 for body in links):
        return inertias.fill_masses(spec, inertias.TOKEN_MASS, inertias.POINT_GYRATION)
    if need_masses:
        names = listed([repr(body.name) for body in links if body.joints])
        raise BadInput(f"it gives no mass and inertia for any link that moves ({names}); give each an <inertial>")
    return inertias.fill_masses(spec, inertias.PLACEHOLDER_MASS, inertias.PLACEHOLDER_GYRATION)


def _tree(text: str) -> Element:
    builder, parser = TreeBuilder(), xml_parser()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.Parse(text, True)
    return builder.close()


def _parse(path: Path, text: str) -> mujoco.MjSpec:
    """MuJoCo picks its parser by the suffix, so it gets the text as an .xml file in the same folder."""
    alias = f"{path}.xml"
    return mujoco.MjSpec.from_file(alias, include={alias: text.encode()})


def _own(spec: mujoco.MjSpec, assets: list[Any]) -> list[Any]:
    """Not the assets of attached models, whose folders only MuJoCo knows."""
    compiler = spec.compiler
    return [asset for asset in assets if asset.compiler is compiler]


def _is_there(spec: mujoco.MjSpec, folder: str, file: str) -> bool:
    file = file.replace("\\", "/")
    return Path(spec.modelfiledir, folder, Path(file).name if spec.strippath else file).is_file()


def drop_missing_files(spec: mujoco.MjSpec, need_masses: bool) -> list[mujoco.MjsBody]:
    """Meshes and textures. Gives the links that lost some of their mass with a mesh."""
    _drop_missing_textures(spec)
    missing, lightened = {}, []
    for mesh in _own(spec, spec.meshes):
        is_readable = mesh.content_type or Path(mesh.file).suffix.lower() in MESH_FORMATS
        if mesh.file and not (is_readable and _is_there(spec, spec.meshdir, mesh.file)):
            missing[mesh.name or Path(mesh.file).stem] = mesh.file
            spec.delete(mesh)
    for geom in spec.geoms:
        if geom.meshname in missing:
            if inertias.gives_inertia(geom) and inertias.is_articulated(geom.parent):
                if need_masses:
                    raise BadInput(
                        f"the inertia of body {geom.parent.name!r} comes from the mesh {missing[geom.meshname]}, which "
                        "is missing or not STL, OBJ or MSH; supply the mesh, or give the body an <inertial>"
                    )
                lightened.append(geom.parent)
            spec.delete(geom)
    return lightened


def _drop_missing_textures(spec: mujoco.MjSpec) -> None:
    missing = set()
    for texture in _own(spec, spec.textures):
        if not all(_is_there(spec, spec.texturedir, file) for file in (texture.file, *texture.cubefiles) if file):
            missing.add(texture.name or Path(texture.file).stem)
            spec.delete(texture)
    for material in spec.materials:
        material.textures = ["" if name in missing else name for name in material.textures]
