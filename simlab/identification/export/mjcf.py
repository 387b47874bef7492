"""Writes a model as MJCF that loads from any folder."""

from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco

from simlab.errors import BadInput
from simlab.identification.export.assets import AssetFiles, find_file, mesh_file
from simlab.identification.export.xml_tree import parse_document


def exclude_base_contacts(spec: mujoco.MjSpec) -> None:
    """MuJoCo lets no link touch its parent, unless that is the base. A URDF has no way to mend this."""
    base = [spec.worldbody]
    for part in base:
        base += [body for body in part.bodies if not body.joints]
    first = [body for part in base for body in part.bodies if body.joints]
    for link in first:
        first += [body for body in link.bodies if not body.joints]
        for part in base:
            if part.geoms and link.geoms:
                spec.add_exclude(bodyname1=part.name, bodyname2=link.name)


def to_mjcf(spec: mujoco.MjSpec, model: mujoco.MjModel, assets: AssetFiles) -> Element:
    """The document, with each file that it names taken into `assets`."""
    spec.compiler.savecompiled = spec.compiler.savecanonical = False  # as compiled, numbers get only six digits
    tree = parse_document(spec.to_xml())
    for compiler in tree.iterfind("mujoco/compiler"):
        for setting in ("assetdir", "meshdir", "texturedir", "strippath"):
            compiler.attrib.pop(setting, None)
    for asset in (*tree.iterfind("mujoco/asset/*"), *tree.iterfind("mujoco/deformable/skin")):
        for key in [key for key in asset.attrib if key.startswith("file")]:
            if key == "file" and "name" not in asset.attrib:
                asset.set("name", Path(asset.attrib[key].replace("\\", "/")).stem)
            if asset.tag == "mesh":
                _adopt_mesh(asset, spec, model, assets)
            else:
                asset.set(key, _adopt_file(asset.tag, asset.attrib[key], spec, assets))
    return tree


def _adopt_mesh(element: Element, spec: mujoco.MjSpec, model: mujoco.MjModel, assets: AssetFiles) -> None:
    mesh = spec.meshes[model.mesh(element.attrib["name"]).id]
    if path := mesh_file(spec, mesh):
        element.set("file", assets.copy(path, "meshes"))
    else:
        element.attrib.update(file=assets.compiled_mesh(model, mesh.id), content_type="model/stl")
        element.attrib.update(scale="1 1 1", refpos="0 0 0", refquat="1 0 0 0")


def _adopt_file(kind: str, file: str, spec: mujoco.MjSpec, assets: AssetFiles) -> str:
    folder, new_folder = (spec.texturedir, "textures") if kind == "texture" else (spec.meshdir, "meshes")
    if not (path := find_file(spec.modelfiledir, folder, file, spec.strippath)):
        raise BadInput(f"cannot find the {kind} {file} of an attached model to copy it; give its absolute path")
    return assets.copy(path, new_folder)
