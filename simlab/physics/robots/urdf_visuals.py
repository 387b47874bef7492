"""What a URDF's links look like. MuJoCo reads neither their visuals, nor COLLADA, nor `package://` paths."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.physics.drawing.assembly import Visual
from simlab.physics.drawing.geoms import BOX, CAPSULE, CYLINDER, ELLIPSOID
from simlab.physics.robots.mesh_files import MeshPart, find_mesh, read_mesh


def link_visuals(urdf: Element, path: Path) -> list[tuple[str, Visual]]:
    """With each link's name. A link none of whose visuals can be read shows what it collides with."""
    materials = {one.get("name"): one for one in reversed(urdf.findall(".//material[color]"))}
    folders = [path.parent / one.attrib["meshdir"] for one in urdf.iterfind("mujoco/compiler[@meshdir]")]
    surfaces = cache(partial(_surfaces, [*folders, path.parent]))
    found, lacks_visuals = [], urdf.find("link/visual") is None
    for link in urdf.iterfind("link"):
        for tag in ("visual", "collision") if link.find("visual") is not None or lacks_visuals else ():
            if visuals := [one for part in link.iterfind(tag) for one in _visuals(part, materials, surfaces)]:
                found += [(link.get("name", ""), visual) for visual in visuals]
                break
    return found


def _surfaces(folders: list[Path], name: str) -> list[MeshPart]:
    file = find_mesh(name, folders)
    return read_mesh(file) if file else []


def _visuals(
    part: Element, materials: dict[str | None, Element], surfaces: Callable[[str], list[MeshPart]]
) -> Iterator[Visual]:
    """A mesh's own colours come before its link's, as in RViz."""
    try:
        material, turn = part.find("material"), np.empty(4)
        if material is not None and material.find("color") is None:
            material = materials.get(material.get("name"))
        colour = None if material is None else _numbers(material.find("color"), "rgba", [1, 1, 1, 1])
        mujoco.mju_euler2Quat(turn, _numbers(part.find("origin"), "rpy", [0, 0, 0]), "XYZ")
        visual = partial(Visual, 0, "body", pose=np.r_[_numbers(part.find("origin"), "xyz", [0, 0, 0]), turn])
        for shape in part.iterfind("geometry/*"):
            [radius], [length] = _numbers(shape, "radius", [0]), _numbers(shape, "length", [0])
            primitives: dict[str, tuple[int, ArrayLike]] = {
                "sphere": (ELLIPSOID, [radius] * 3),
                "cylinder": (CYLINDER, [radius, radius, length / 2]),
                "capsule": (CAPSULE, [radius, radius, length / 2]),
                "box": (BOX, _numbers(shape, "size", [0, 0, 0]) / 2),
            }
            if shape.tag in primitives:
                yield visual(shape=primitives[shape.tag][0], size=primitives[shape.tag][1], colour=colour)
            for triangles, own in surfaces(shape.get("filename", "")) if shape.tag == "mesh" else ():
                yield visual(
                    shape=triangles, size=_numbers(shape, "scale", [1, 1, 1]), colour=colour if own is None else own
                )
    except (BadInput, ValueError):
        return  # only the look is lost


def _numbers(element: Element | None, name: str, default: list[float]) -> Floats:
    text = None if element is None else element.get(name)
    return np.broadcast_to(np.array(text.split() if text else default, float), len(default)).copy()
