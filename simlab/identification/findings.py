"""What an identification found, as its report shows it."""

from typing import NamedTuple

from simlab.arrays import Floats, Ints
from simlab.tuning.evidence import Evidence
from simlab.validation import StrictModel

UNUSED, TRAINING, HELD_OUT = 0, 1, 2


class Fit(NamedTuple):
    """One recording at its working rate, which for a long one is thinned to at most 30,000 samples."""

    name: str
    times: Floats
    """(samples,), s."""
    measured: Floats
    """(samples, joints), filtered."""
    predicted: Floats
    """Where the sample is held out, by a fit that never saw it."""
    as_it_came: Floats
    """Predicted by the user's model with its own inertias."""
    role: Ints
    """(samples,): UNUSED (idle, or at an edge), TRAINING or HELD_OUT."""


class Diagnosis(StrictModel):
    joints: list[str]
    links: list[str]
    training: dict[str, float | None]
    """The exported model's metrics on motion that it was fitted to, pooled over the recordings."""
    held_out: dict[str, float | None]
    """Pooled over the recordings and the splits."""
    joint_rmse: list[float]
    """Of each joint's held-out torque, N·m."""
    unexplained_joints: list[str]
    """Those that miss the gate on `joint_torque_error`."""
    as_it_came: dict[str, float | None]
    """The held-out torque metrics of the model with its own inertias."""
    as_it_came_joint_rmse: list[float]
    split: str
    """How the held-out motion was chosen, as a sentence."""
    placements: list[float | None]
    """Held-out `torque_rmse` for each of the five placements of a split by pose; empty with separate test logs."""
    pooled_placements: float | None
    gravity: tuple[float, float, float] | None
    """m/s², in the axes of the model's world, as it was set or fitted."""
    coefficients: int
    rank: int
    """How many combinations of the coefficients the training data determine."""
    still_joints: list[str]
    """Those that never moved."""
    undetermined: list[str]
    """Coefficients of which the data say nothing, like "link1 mass"."""
    combined: list[str]
    """Those that the data determine only in combination with others."""
    on_a_bound: list[str]
    """Like "joint7 armature = 0"."""
    logs: dict[str, str]
    """Each log's SHA-256, by its file name."""


class Identified(NamedTuple):
    evidence: Evidence
    """Its episodes are the held-out recordings, its baseline the start parameters, its parameters a `Dynamics`."""
    diagnosis: Diagnosis
    fits: list[Fit]
    digest: str
    """The SHA-256 of the pack's manifest."""
