"""What a live session needs of an engine."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput

if TYPE_CHECKING:
    from simlab.live.edits import Draft, FieldRule

Array: TypeAlias = NDArray[Any]
Owners: TypeAlias = dict[str, Ints]
"""For each filter that applies to a field (world, body, shape, joint), the id that each row belongs to."""

MAX_SNAPSHOT_BYTES = 256 * 2**20


class Diverged(RuntimeError):
    """The state is no longer finite."""


class ContactTable(NamedTuple):
    shapes: Ints  # (contacts, 2)
    bodies: Ints  # (contacts, 2)
    worlds: Ints  # (contacts, 2)
    points: Floats  # (contacts, 2, 3), on each shape's surface, in the world, m
    normals: Floats  # (contacts, 3), from the first shape to the second
    gaps: Floats  # (contacts,), m, negative where the shapes overlap
    capacity: int | None
    possible_overflow: bool


class Simulation(Protocol):
    """One program's model and state. A `save_` method returns the function that puts back what it saved."""

    model: Any
    solver: Any

    @property
    def state(self) -> Any: ...
    @property
    def time(self) -> float: ...
    @property
    def dt(self) -> float: ...

    def names(self) -> dict[str, Any]:
        """What cells see."""

    def about(self) -> dict[str, Any]:
        """The engine's name, the solver's, and the counts of worlds, bodies, shapes and joints."""

    def step(self, dt: float, own: Callable[[float], object] | None) -> None:
        """Advance by `dt` s, with the program's `own` step if it has one."""

    def check(self) -> None:
        """Raise `Diverged` if a step has failed without a word."""

    def save_state(self) -> Callable[[], None]:
        """State, control and time."""

    def save_parameters(self) -> Callable[[], None]: ...
    def fields(self, root: str) -> list[str]: ...
    def read(self, root: str, field: str) -> Array: ...
    def owners(self, root: str, field: str) -> Owners: ...
    def editable(self) -> "Mapping[str, Mapping[str, FieldRule]]": ...

    def complete(self, draft: "Draft") -> list[str]:
        """Check the rules that span values, and add what follows from the edits. Returns notes for the user."""

    def write(self, draft: "Draft") -> list[str]:
        """Write in place and tell the solver. Returns what it was told."""

    def contact_table(self, refresh: bool) -> ContactTable: ...


def check_snapshot_size(what: str, size: int) -> None:
    if size > MAX_SNAPSHOT_BYTES:
        raise BadInput(f"{what} takes {size / 2**20:.0f} MiB, over the limit of {MAX_SNAPSHOT_BYTES / 2**20:g} MiB")
