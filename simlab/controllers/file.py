"""Controller files: a controller's name and parameters, as JSON."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from simlab.errors import BadPack
from simlab.files import MAX_TEXT_BYTES, PathLike, read_bytes, read_text
from simlab.npz import read_npz
from simlab.registry import CONTROLLERS
from simlab.validation import StrictModel

MAX_NUMBERS = 1_000_000

ControllerName: TypeAlias = Annotated[
    str | None, AfterValidator(lambda name: None if name == "none" and name not in CONTROLLERS else name)
]
"""None where a problem has no controller, for which stored files may have "none"."""


class ControllerFile(StrictModel):
    format: Literal["simlab controller"] = "simlab controller"
    version: Literal[1] = 1
    task: str | None = None
    """The task that it was made for, if any."""
    controller: ControllerName
    parameters: dict[str, JsonValue] = {}
    arrays: Literal["parameters.npz"] | None = Field(None, exclude_if=lambda name: name is None)
    """The file beside this one that holds the parameters instead, as in a pack of a network."""

    def with_arrays(self, read: Callable[[str], bytes]) -> Self:
        if self.arrays is None:
            return self
        arrays = read_npz(read(self.arrays), self.arrays)
        if self.parameters or sum(array.size for array in arrays.values()) > MAX_NUMBERS:
            raise BadPack(f"{self.arrays} must hold all of the parameters, and at most {MAX_NUMBERS:,} numbers")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise BadPack(f"{self.arrays} holds NaN or infinity")
        return self.model_copy(
            update={"parameters": {name: one.tolist() for name, one in arrays.items()}, "arrays": None}
        )


def read_controller_file(path: PathLike) -> ControllerFile:
    file = ControllerFile.parse(read_text(path), f"controller file {path}")
    return file.with_arrays(lambda name: read_bytes(Path(path).with_name(name), MAX_TEXT_BYTES))
