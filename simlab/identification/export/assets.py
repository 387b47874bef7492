"""The mesh and texture files that travel with the exported models."""

import re
from contextlib import suppress
from pathlib import Path

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import read_bytes
from simlab.identification.export.xml_tree import unused
from simlab.physics.robots.origin import guarded
from simlab.physics.rotations import to_matrix

MAX_FILE_BYTES = 256 * 2**20


class AssetFiles:
    """Each content is kept once, under a name that no file system confuses with another."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._names: dict[bytes, str] = {}

    def copy(self, path: Path, folder: str) -> str:
        return self._keep(read_bytes(path, MAX_FILE_BYTES), folder, path.stem, path.suffix)

    def stl(self, stem: str, triangles: Floats) -> str:
        """From (triangles, 3 corners, 3), in m."""
        facets = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
        facets["corners"] = triangles
        return self._keep(bytes(80) + len(facets).to_bytes(4, "little") + facets.tobytes(), "meshes", stem, ".stl")

    def compiled_mesh(self, model: mujoco.MjModel, index: int) -> str:
        """A mesh as MuJoCo holds it: scaled, and in the frame of the geoms that use it."""
        faces = model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]
        corners = model.mesh_vert[model.mesh_vertadr[index] + faces]
        return self.stl(model.mesh(index).name, corners @ to_matrix(model.mesh_quat[index]).T + model.mesh_pos[index])

    def _keep(self, content: bytes, folder: str, stem: str, suffix: str) -> str:
        if content not in self._names:
            stem, suffix = re.sub(r"[^\w-]", "_", stem)[:60], re.sub(r"[^\w.]", "_", suffix)
            lower = unused(f"{folder}/{stem.lower()}", {name.lower() for name in self.files}, suffix.lower())
            self._names[content] = f"{folder}/{stem}" + lower.removeprefix(f"{folder}/{stem.lower()}")
            self.files[self._names[content]] = content
        return self._names[content]


def find_file(model_folder: Path | str, folder: str, file: str, strip_path: bool) -> Path | None:
    """Where MuJoCo would look, if there is such a file and it may be read."""
    file = file.replace("\\", "/")
    path = Path(model_folder, folder, Path(file).name if strip_path else file)
    with suppress(BadInput):
        return path if path.is_file() and guarded(path) else None
    return None


def mesh_file(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> Path | None:
    """None also for a mesh of an attached model, whose folder only MuJoCo knows."""
    is_own = mesh.compiler is spec.compiler
    return find_file(spec.modelfiledir, spec.meshdir, mesh.file, spec.strippath) if is_own else None
