"""All that the identification problem keeps of the logs: the rows that it scores, and the sums that the fit needs."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.identification.regressor import States
from simlab.npz import read_npz, write_npz
from simlab.validation import StrictModel, finite_array

TORQUE_ROWS = 150
WINDOWS, WINDOW_STEPS, WINDOW_TIMESTEP = 12, 50, 0.002
STILL_RANGE = 0.01
"""rad or m. A joint that travels less counts as still."""
MAX_RECORDINGS, MAX_SPLITS = 100, 5

Acceleration = Annotated[float, Field(ge=-1000, le=1000)]
Gravity = tuple[Acceleration, Acceleration, Acceleration]


class Part(NamedTuple):
    """What is scored of one recording, for training or held out."""

    times: Floats
    """(rows,)"""
    states: Floats
    """(fields of `States`, rows, joints)"""
    windows: Floats
    """(3, windows, steps + 1, joints): position and velocity at each step's start, and torque at its midpoint."""

    @property
    def rows(self) -> States:
        return States(*self.states)


class Sums(NamedTuple):
    """The training samples, as far as least squares needs them."""

    gram: Floats
    """(joints, coefficients + 1, coefficients + 1): the mean of xᵀx, where x is a regressor row and its torque."""
    seconds: float
    peak_torque: float


class CrossValidation(NamedTuple):
    """A fit to all the data, and for each split a fit to its training samples alone. Each is a candidate."""

    fit: Floats
    split_fits: Floats
    """(splits, coefficients). The dataset's training parts are those of the first split."""
    splits: Ints
    """For each held-out part, the split that it is held out of."""
    cases: Ints
    """For each held-out part, its recording, counted among those that have such a part."""


class About(StrictModel):
    version: Literal[1, 2] = 2
    joints: list[str]
    cutoff: float
    seconds: float = Field(gt=0, le=1e9)
    peak_torque: float = Field(gt=0, le=1e9)
    logs: dict[str, str]
    labels: list[str]
    options: dict[str, JsonValue] = {}
    """The config fields that the logs were read with, where they were not the defaults."""
    gravity: Gravity | None = None
    """m/s², as it was set or fitted. Without it, the model's own applies."""
    weightless: bool = False
    """Whether the torques are scored without gravity, because they lack it."""
    spans: list[tuple[str, float, float]] = []
    """For each recording that has held-out motion: its name, and its first and last time, as the report shows them."""

    @property
    def scored_gravity(self) -> Gravity | None:
        return (0, 0, 0) if self.weightless else self.gravity


class Dataset(NamedTuple):
    about: About
    coupling: Floats
    gram: Floats
    training: list[Part]
    held_out: list[Part]
    validation: CrossValidation | None = None
    """Where poses are held out. Version 1 has none."""

    @property
    def sums(self) -> Sums:
        return Sums(self.gram, self.about.seconds, self.about.peak_torque)

    def to_bytes(self) -> bytes:
        """The signals take single precision, so that five splits of a hundred logs fit in a pack."""
        arrays: dict[str, NDArray[Any]]
        arrays = {"about": np.frombuffer(self.about.to_json(), np.uint8), "coupling": self.coupling, "gram": self.gram}
        for role, parts in {"training": self.training, "held_out": self.held_out}.items():
            for field, kind in zip(Part._fields, (np.float64, np.float32, np.float32), strict=True):
                arrays[f"{role}_{field}"] = np.array([getattr(part, field) for part in parts], kind)
        return write_npz(arrays | (self.validation._asdict() if self.validation else {}))


def dataset_from(content: bytes, joints: list[str], coefficients: int) -> Dataset:
    """The bytes may be a stranger's."""
    arrays, size = read_npz(content, "the log's rows"), len(joints)
    about = About.parse(arrays.get("about", np.zeros(0)).tobytes(), "the log's rows")
    if about.joints != joints:
        raise BadInput(f"the log's rows are of the joints {about.joints!r:.200}; give the log's file again")

    def array(name: str, *shape: int) -> Floats:
        found = finite_array(arrays.get(name), f"the log's {name}")
        if found.shape != shape or np.abs(found).max(initial=0) > 1e30:
            raise BadInput(f"the log's {name} has shape {found.shape}, not {shape}, or numbers out of all range")
        return found

    def length(name: str, most: int) -> int:
        return int(np.clip(np.shape(arrays.get(name, []))[:1] or 0, 1, most).item())

    def parts(role: str, most: int) -> list[Part]:
        count = length(f"{role}_times", most)
        times = array(f"{role}_times", count, TORQUE_ROWS)
        states = array(f"{role}_states", count, len(States._fields), TORQUE_ROWS, size)
        return list(map(Part, times, states, array(f"{role}_windows", count, 3, WINDOWS, WINDOW_STEPS + 1, size)))

    gram = array("gram", size, coefficients + 1, coefficients + 1)
    split_count = length("split_fits", MAX_SPLITS)
    training, held_out = parts("training", MAX_RECORDINGS), parts("held_out", split_count * MAX_RECORDINGS)
    dataset = Dataset(about, array("coupling", size, size), gram, training, held_out)
    if "fit" not in arrays:
        return dataset

    def numbers(name: str, most: int) -> Ints:
        found = array(name, len(held_out))
        if not np.array_equal(used := np.unique(found), range(min(len(used), most))):
            raise BadInput(f"the log's {name} are not numbered from 0 to at most {most - 1}")
        return found.astype(int)

    fits = array("fit", coefficients), array("split_fits", split_count, coefficients)
    numbered = numbers("splits", split_count), numbers("cases", MAX_RECORDINGS)
    return dataset._replace(validation=CrossValidation(*fits, *numbered))
