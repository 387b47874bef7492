"""Controller files: a controller's name and parameters, as JSON."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, JsonValue

from simlab.files import PathLike, read_text
from simlab.registry import CONTROLLERS
from simlab.validation import StrictModel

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


def read_controller_file(path: PathLike) -> ControllerFile:
    return ControllerFile.parse(read_text(path), f"controller file {path}")
