"""What every physics engine does. An engine knows no goal, dwell or reward."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from simlab.arrays import Floats, Ints, Rows

# Why a world stopped during `advance`.
NO_STOP, CONTACT, NUMERICAL = 0, 1, 2

MAX_STEP_MOTION = 1.0
"""A step that moves the joints this far (rad or m, as a norm) no longer resolves the motion: a numerical failure."""

lagging_forces = ContextVar("lagging_forces", default=False)
"""Whether new engines read forces as the last step left them, which is how packs of format 1 were made."""

LARGEST_FIELD = 1e12
RANGE_FIELDS = {
    **dict.fromkeys(("body_mass", "body_inertia"), 1e-12),
    **dict.fromkeys(("jnt_stiffness", "dof_armature", "dof_damping", "dof_frictionloss"), 0.0),
    **dict.fromkeys(("geom_size", "geom_friction"), 0.0),
    **dict.fromkeys(("body_pos", "body_ipos", "body_gravcomp", "geom_pos", "site_pos"), -LARGEST_FIELD),
    **dict.fromkeys(("actuator_gear", "actuator_gainprm", "actuator_biasprm"), -LARGEST_FIELD),
}
"""The fields of a MuJoCo model that any task's config may give a range, each with its least value."""


class EngineRequest(NamedTuple):
    """What a task's config asks of its engine. `make_engine` reads it, so that the task needs no code for it."""

    device: str = "cpu"
    fields: tuple[str, ...] = ()
    """Further parameters, as `simlab.physics.model_fields` names them."""
    engine: str = "auto"


engine_request = ContextVar("engine_request", default=EngineRequest())  # noqa: B039


class Motion(NamedTuple):
    """What `advance` did. The next call may reuse these arrays."""

    signals: dict[str, Floats]
    """(worlds, steps, width): values after each step. From a contact on, they repeat those at the contact."""
    steps: Ints
    """(worlds,): how many steps each world took. A numerical failure counts none."""
    stop: Ints
    """(worlds,): NO_STOP, CONTACT or NUMERICAL; or one of `simlab.physics.tree.limits`, which ends like NUMERICAL."""


class Engine(Protocol):
    """A batch of worlds that share a model's structure. Each has its own state and model parameters.

    A state is a row of time, positions, velocities, and whatever else the engine needs to go on bit for bit.
    Worlds start at rest in the model's initial pose. One that stops at a contact stays there.
    One that fails numerically has a state and signals of NaN.
    """

    name: str
    """As the config's `engine` and a pack give it."""

    width: int
    """The vector width: batches are padded to a multiple of it."""

    quaternions: Ints
    """(count, 4): the columns of a state that hold unit quaternions."""

    def get_state(self, worlds: Rows) -> Floats: ...

    def set_state(self, worlds: Rows, state: Floats) -> None: ...

    def get_model(self, worlds: Rows) -> dict[str, Floats]: ...

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        """Change the named parameters, with a row for each world."""

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        """Take physics steps. `controls` is (worlds, steps, width), or (worlds, 1, width) to hold them."""

    def read(self, worlds: Rows, signal: str) -> Floats:
        """(worlds, width): a signal of the present state. The next call may change the array."""


def place(engine: Engine, worlds: Rows, *parts: Floats) -> None:
    """Set the joints' positions, or all positions and then velocities. Each part is (worlds, width) or (width,)."""
    state, column = engine.get_state(worlds), 1  # after the time
    for part in parts:
        state[:, column : column + part.shape[-1]] = part
        column += part.shape[-1]
    engine.set_state(worlds, state)
