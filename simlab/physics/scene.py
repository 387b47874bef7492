"""What a world looks like: plain shapes that any viewer can draw without knowing the task."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats

Kind: TypeAlias = Literal["capsules", "spheres", "boxes", "lines", "poses"]
"""The numbers of one shape, in metres, in world axes with z up:

capsules  one end (3), the other end (3), radius
spheres   centre (3), radius
boxes     centre (3), then the three half-edges as vectors (9)
lines     start (3), end (3)
poses     one of a model's bodies: position (3), quaternion (4). As "body" they place its geoms, and as "reference"
          their ghosts.
"""
NUMBERS = {"capsules": 7, "spheres": 4, "boxes": 12, "lines": 6, "poses": 7}

Role: TypeAlias = Literal["body", "fixture", "object", "goal", "reference", "force", "contact"]
"""What shapes stand for, which decides their look:

body       what is controlled
fixture    what stands still, such as a clamp or a table
object     what the body handles
goal       a region to reach; translucent
reference  where the body should be; translucent
force      lines, drawn as arrows
contact    spheres that mark the touch which ended an episode; with no radius until then
"""

Scene: TypeAlias = dict[tuple[Role, Kind], Floats]
"""Arrays of shape (worlds, shapes, numbers of one shape)."""


def capsules(starts: Floats, ends: Floats, radius: ArrayLike) -> Floats:
    """Capsules between points of shape (worlds, shapes, 3)."""
    return spheres(np.concatenate([starts, ends], axis=-1), radius)


def spheres(centres: Floats, radius: ArrayLike) -> Floats:
    """Spheres at points of shape (worlds, shapes, 3). `radius` broadcasts to (worlds, shapes)."""
    return np.concatenate([centres, np.broadcast_to(radius, centres.shape[:-1])[..., None]], axis=-1)


def boxes(centres: Floats, half_edges: ArrayLike) -> Floats:
    """Boxes at points of shape (worlds, shapes, 3). `half_edges` broadcasts to (worlds, shapes, 3, 3), a row each."""
    edges = np.broadcast_to(half_edges, (*centres.shape, 3)).reshape(*centres.shape[:-1], 9)
    return np.concatenate([centres, edges], axis=-1)


def lines(starts: Floats, ends: Floats) -> Floats:
    """Lines between points of shape (worlds, shapes, 3)."""
    return np.concatenate([starts, ends], axis=-1)
