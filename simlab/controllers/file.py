"""Controller files: a controller's name and parameters, as JSON."""

from typing import Literal

from pydantic import JsonValue

from simlab.files import PathLike, read_text
from simlab.validation import StrictModel


class ControllerFile(StrictModel):
    format: Literal["simlab controller"] = "simlab controller"
    version: Literal[1] = 1
    task: str | None = None
    """The task that it was made for, if any."""
    controller: str
    parameters: dict[str, JsonValue] = {}


def read_controller_file(path: PathLike) -> ControllerFile:
    return ControllerFile.parse(read_text(path), f"controller file {path}")
