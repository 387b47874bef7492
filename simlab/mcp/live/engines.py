"""Which engine made a user's model."""

import sys
from typing import Literal

from simlab.errors import BadInput


def engine_of(model: object) -> Literal["mujoco", "newton"]:
    """A model's engine is loaded already, and the other one stays unloaded."""
    if "mujoco" in sys.modules and isinstance(model, sys.modules["mujoco"].MjModel):
        return "mujoco"
    if "newton" in sys.modules and isinstance(model, sys.modules["newton"].Model):
        return "newton"
    raise BadInput(f"the model must be a mujoco.MjModel or a newton.Model, not a {type(model).__name__}")
