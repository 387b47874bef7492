"""The file in which a calibration hands a cable's material to the tasks."""

from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from simlab.errors import BadInput
from simlab.files import read_bytes
from simlab.recordings.reading import as_damage, naming
from simlab.validation import StrictModel

MATERIAL_FILE = "material.json"
MAX_BYTES = 2**14


class MaterialFile(StrictModel):
    """Its numbers mean what the cable tasks' config fields of the same names do."""

    format: Literal["simlab cable material"] = "simlab cable material"
    version: Literal[1] = 1
    passed: bool = True
    """Whether the calibration met its gates."""
    stiffness: float
    density: float
    radius: float
    damping: float
    curvature: tuple[float, float]
    drag: float


def read_material(path: Path) -> MaterialFile:
    """From that file, or from the pack that `calibrate-cable` wrote."""
    if path.suffix.lower() == ".zip":
        damage = as_damage("a pack from calibrate-cable", f"give its {MATERIAL_FILE}")
        with naming(path), damage, ZipFile(path) as pack, pack.open(MATERIAL_FILE) as member:
            content = member.read(MAX_BYTES)
    else:
        content = read_bytes(path, MAX_BYTES)
    material = MaterialFile.parse(content, f"{path} is not a cable's material")
    if not material.passed:
        raise BadInput(f"the calibration in {path} missed its gates, so its material cannot be trusted; record again")
    return material
