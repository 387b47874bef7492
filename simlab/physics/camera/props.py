"""A scene's shapes and a model's geoms as solids, with the look that each role has in a replay."""

from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput, unknown
from simlab.physics.camera.solids import Solids
from simlab.physics.drawing.geoms import ROLES, Geoms
from simlab.physics.scene import NUMBERS, Role, Scene

COLOURS: dict[Role, str] = {
    "body": "#3478f0",
    "fixture": "#b4bdca",
    "object": "#f2a516",
    "goal": "#12a56c",
    "reference": "#a55cf0",
    "force": "#ef5a2a",
    "contact": "#e0182d",
}
PAINT = 0.88
"""How bright a model's own colours are drawn, so that white stands out from the backdrop."""


class Prop(NamedTuple):
    role: Role
    kind: str
    solids: Solids
    """Of a batch."""
    colours: Floats
    """(shapes, 3), from 0 to 1."""


def as_batch(scene: Scene) -> Scene:
    """One world's scene as a batch of one."""
    for (_, kind), numbers in scene.items():
        if np.ndim(numbers) != 2 or np.shape(numbers)[1] != NUMBERS.get(kind):
            shapes = ", ".join(f"{name} (shapes, {count})" for name, count in NUMBERS.items())
            raise BadInput(f"one world's scene holds {shapes}; not {kind} of shape {np.shape(numbers)}")
    return {key: np.asarray(numbers)[None] for key, numbers in scene.items()}


@np.errstate(all="ignore")
def props_of(scene: Scene, geoms: Geoms | None) -> list[Prop]:
    props = []
    for (role, kind), given in scene.items():
        numbers = np.asarray(given, float)
        if role not in COLOURS:
            raise unknown("role", role, COLOURS)
        if numbers.ndim != 3 or numbers.shape[2] != NUMBERS.get(kind):
            raise BadInput(f"a scene cannot hold {kind} of shape {numbers.shape}; see simlab.scene")
        if kind == "poses":
            props += _posed(role, numbers, geoms)
        else:
            shown = np.where(numbers[..., -1:] > 0, numbers, np.nan) if role == "contact" else numbers
            props.append(Prop(role, kind, Solids.of(kind, shown), np.tile(_colour(role), (numbers.shape[1], 1))))
    return props


def _posed(role: Role, poses: Floats, geoms: Geoms | None) -> list[Prop]:
    """The whole model in its own colours, or else a ghost of its body."""
    if geoms is None or geoms.body.max(initial=0) >= poses.shape[1]:
        raise BadInput(f"the scene has poses of {poses.shape[1]} bodies, but no model with so many")
    props = []
    for index, own in enumerate(ROLES if role == "body" else ROLES[:1]):
        if (chosen := geoms.role == index).any():
            colours, shown = geoms.colour[chosen] / 255, own if role == "body" else role
            colours = np.where((colours[:, 3:] > 0) & (role == "body"), PAINT * colours[:, :3], _colour(shown))
            props.append(Prop(shown, "poses", Solids.posed(geoms, chosen, poses), colours))
    return props


def _colour(role: Role) -> Floats:
    return np.array(list(bytes.fromhex(COLOURS[role][1:]))) / 255
