"""What cables, grippers and fixtures have in common: each adds itself to one MuJoCo model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import mujoco
from mujoco.batch import Batch

from simlab.arrays import Floats, Ints
from simlab.envs.parameters import Parameter

SOLID, TABLETOP = 1, 2
"""Contact bits. Links and fingers touch solid fixtures. A ball at each of the cable's points touches the table."""
HIDDEN = 3
"""The group of the geoms that are there only for contact, and are not drawn."""


class Apparatus(ABC):
    name: str
    parameters: Sequence[Parameter] = ()
    """What each world has its own value of."""

    @abstractmethod
    def add_to(self, spec: mujoco.MjSpec) -> None: ...

    def bind(self, model: mujoco.MjModel) -> None:  # noqa: B027
        """Note where its elements are in the compiled model."""

    def write(self, batch: Batch, ids: Ints, values: Mapping[str, Floats]) -> None:  # noqa: B027
        """Turn some worlds' parameters into their fields of the model."""


def hard_contact(spec: mujoco.MjSpec, impedance: float) -> dict[str, list[float]]:
    """MuJoCo scales a constraint's stiffness by the mass that it holds, and a link weighs a gram or two."""
    return {"solref": [2 * spec.option.timestep, 1], "solimp": [impedance, impedance, 0.001, 0.5, 2]}
