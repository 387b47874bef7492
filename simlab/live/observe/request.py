"""The arguments of `observe`."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from simlab.validation import StrictModel

Point: TypeAlias = tuple[float, float, float]


class ObserveRequest(StrictModel):
    eye: Point | None = Field(None, description="Where the camera is, in metres. By default it frames the scene.")
    target: Point | None = Field(None, description="What it looks at. By default, the middle of the scene.")
    up: Point | None = Field(None, description="By default, the model's up axis.")
    pose: tuple[float, float, float, float, float, float, float] | None = Field(
        None, description="In place of eye, target and up: a position, then xyzw. Looks along -Z, with +Y up."
    )
    fov_y: float = Field(60.0, ge=1, le=175, description="In degrees.")
    world_id: int = Field(0, ge=0)
    width: int = Field(640, ge=1, le=2048)
    height: int = Field(480, ge=1, le=2048)
    channel: Literal["color", "depth", "normal", "shape_index"] = "color"
    shadows: bool = True
    textures: bool = False
    contacts: bool = Field(False, description="Mark the contact points.")
    depth_range: tuple[float, float] | None = Field(None, description="The depths drawn brightest and darkest, in m.")
    raw: bool = Field(False, description="Also give the arrays, as NPZ.")
    pick: tuple[tuple[int, int], ...] = Field((), max_length=32, description="Pixels [x, y] from the top left.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.pose and (self.eye or self.target or self.up):
            raise ValueError("give either pose or eye, target and up, not both")
        if self.pose and not 1e-6 < max(map(abs, self.pose[3:])) < 1e6:
            raise ValueError("pose must end in a unit quaternion (x, y, z, w)")
        if self.depth_range and not 0 <= self.depth_range[0] < self.depth_range[1]:
            raise ValueError("depth_range must be [near, far] with 0 <= near < far")
        if self.depth_range and self.channel != "depth":
            raise ValueError('depth_range needs channel "depth"')
        for x, y in self.pick:
            if not (0 <= x < self.width and 0 <= y < self.height):
                raise ValueError(f"pick [{x}, {y}] lies outside the picture of {self.width} by {self.height} pixels")
        return self
