"""Finds and reads the STL, OBJ and COLLADA files that a URDF names."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import read_bytes
from simlab.physics.drawing.geoms import Triangles
from simlab.physics.robots.origin import guarded

SUFFIXES = (".stl", ".obj", ".dae")
MAX_MESH_BYTES = 128 * 2**20
_IN_A_PACKAGE = re.compile(r"(?:package://|(?:file://)?\$\(find )([^/)]+)\)?/+(.*)")


class MeshPart(NamedTuple):
    triangles: Triangles
    colour: Floats | None
    """From 0 to 1, if the file gives one."""


def find_mesh(name: str, folders: Sequence[Path]) -> Path | None:
    """The first of the places that a name may mean, if a mesh is there and may be opened."""
    for place in _places(name.replace("\\", "/"), folders):
        with suppress(BadInput, OSError):
            if place.suffix.lower() in SUFFIXES and guarded(place).is_file():
                return place
    return None


def read_mesh(file: Path) -> list[MeshPart]:
    """A surface for each of the file's materials, or none if it cannot be read. Images are never opened."""
    import trimesh

    content, kind = read_bytes(file, MAX_MESH_BYTES), file.suffix.lower()[1:]
    try:
        scene = trimesh.load_scene(io.BytesIO(content), kind, resolver=_MaterialFiles(file.parent), process=False)
        scale = trimesh.units.unit_conversion(scene.units, "meters") if kind == "dae" and scene.units else 1
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        soups = [scale * part.triangles.reshape(-1, 3) for part in parts]  # which leaves out unused vertices
        colours = [_colour(part.visual) for part in parts]
    except Exception:  # its readers raise whatever a damaged file leads to
        return []
    return [
        MeshPart((soup, np.arange(len(soup)).reshape(-1, 3)), colour)
        for soup, colour in zip(soups, colours, strict=True)
        if np.isfinite(soup).all()
    ]


def _places(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    """A package is a folder of its name in one that holds the model, or else one of those that hold it."""
    if found := _IN_A_PACKAGE.fullmatch(name):
        above = [folders[-1].resolve(), *folders[-1].resolve().parents]
        yield from (folder / found[1] / found[2] for folder in above)
        yield from (folder / found[2] for folder in above[:-1])
    else:
        yield from (folder / name.removeprefix("file://") for folder in folders)
    yield from (folder / Path(name).name for folder in folders)


def _colour(visual: Any) -> Floats | None:
    material = getattr(visual, "material", None)
    if material is None:
        return visual.main_color / 255 if visual.defined else None
    given = (
        material.kwargs.get("kd") is not None if hasattr(material, "kwargs") else material.baseColorFactor is not None
    )
    return np.append(material.main_color[:3] / 255, 1) if given else None


class _MaterialFiles(dict[str, bytes]):
    """All that a mesh's reader can open: an OBJ's library of materials."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __missing__(self, name: str) -> bytes:
        if not name.strip().lower().endswith(".mtl"):
            raise KeyError(name)
        return read_bytes(guarded(self._folder / name.strip()), MAX_MESH_BYTES)
