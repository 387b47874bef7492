"""Which engine made a user's model, and the simulation that suits it."""

import sys
from collections.abc import Callable
from inspect import signature
from typing import Any, Literal

from simlab.errors import BadInput, unknown
from simlab.live.simulation import Simulation


def engine_of(model: object) -> Literal["mujoco", "newton"]:
    """A model's engine is loaded already, and the other one stays unloaded."""
    if "mujoco" in sys.modules and isinstance(model, sys.modules["mujoco"].MjModel):
        return "mujoco"
    if "newton" in sys.modules and isinstance(model, sys.modules["newton"].Model):
        return "newton"
    raise BadInput(f"the model must be a mujoco.MjModel or a newton.Model, not a {type(model).__name__}")


def adapt(model: Any = None, **parts: Any) -> Simulation:
    """Loads only the engine that made the model. `data` and `state` are two names for one part."""
    kind: Callable[..., Simulation]
    if engine_of(model) == "newton":
        from simlab.live.newton_simulation import NewtonSimulation

        kind = NewtonSimulation
    else:
        from simlab.live.mujoco_simulation import MujocoSimulation

        kind = MujocoSimulation
    data, state = parts.pop("data", None), parts.pop("state", None)
    for name in parts.keys() - signature(kind).parameters:
        raise unknown(f"keyword for a {type(model).__name__}", name, signature(kind).parameters)
    return kind(model, state if data is None else data, **parts)
