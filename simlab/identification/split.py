"""Holds out poses, not times. Excitation runs pass through the same poses again, often backwards, so a split by time
would put one motion on both sides and flatter the fit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from simlab.arrays import Bools, Floats, Ints
from simlab.errors import BadInput
from simlab.identification.dataset import STILL_RANGE, TORQUE_ROWS, WINDOW_STEPS, WINDOW_TIMESTEP, WINDOWS, Part
from simlab.identification.findings import HELD_OUT, TRAINING, UNUSED
from simlab.identification.signals import Recording

WAYPOINT_SPACING = 0.1
SLIDE_WAYPOINTS = 30
"""Along a slide's travel, if the spacing in metres would give fewer: about as many as in half a turn."""
GUARD_TIME = 0.25
FEWEST_SAMPLES = 10
PLACEMENTS = 5
"""Placement p holds out the tenths p and p + 5 of the waypoints."""
ORDER = (2, 0, 1, 3, 4)
"""The middle one comes first, since the first split is the one that an agent's own fit is judged on."""


class Split(NamedTuple):
    placement: int | None
    """None if test logs are held out."""
    roles: list[Ints]
    """Of each recording's samples."""
    training: list[Part]
    held_out: dict[int, Part]
    """By the recording's index."""


def make_splits(recordings: Sequence[Recording], tests: int, slides: Bools) -> list[Split]:
    """One that holds out the last `tests` recordings, or else each placement that leaves motion on both sides."""
    if tests:
        whole = [TRAINING] * (len(recordings) - tests) + [HELD_OUT] * tests
        roles = [np.where(one.usable, role, UNUSED) for one, role in zip(recordings, whole, strict=True)]
        return _usable([_split(recordings, roles, None)])
    pairs = list(zip(recordings, _tenths(recordings, slides), strict=True))
    return _usable([_split(recordings, [_roles(*pair, placement) for pair in pairs], placement) for placement in ORDER])


def _split(recordings: Sequence[Recording], roles: list[Ints], placement: int | None) -> Split:
    def parts(role: int) -> dict[int, Part]:
        found = [_scored_part(one, own == role) for one, own in zip(recordings, roles, strict=True)]
        return {index: part for index, part in enumerate(found) if part is not None}

    return Split(placement, roles, [*parts(TRAINING).values()], parts(HELD_OUT))


def _usable(splits: list[Split]) -> list[Split]:
    usable = [one for one in splits if one.training and one.held_out]
    if 2 * len(usable) < len(splits):
        lacking = "held-out" if all(one.training for one in splits) else "training"
        raise BadInput(
            f"the log is too short to split: it leaves too little {lacking} motion; "
            "record for longer, or give a separate test log with --test"
        )
    return usable


def _tenths(recordings: Sequence[Recording], slides: Bools) -> list[Ints]:
    """For each sample, which tenth of the waypoints its nearest one is in."""
    poses = np.concatenate([recording.states.position for recording in recordings])
    travel = np.maximum(np.ptp(poses[:, slides], axis=0), 5 * STILL_RANGE)
    poses[:, slides] *= np.maximum(SLIDE_WAYPOINTS * WAYPOINT_SPACING / travel, 1)
    waypoints = _waypoints(poses)
    if len(waypoints) < 2 * PLACEMENTS:
        raise BadInput(
            f"the log is too short to split: it visits {len(waypoints)} distinct poses, "
            f"and needs {2 * PLACEMENTS}; record more motion, or give a separate test log with --test"
        )
    nearest = KDTree(waypoints).query(poses, p=np.inf)[1]
    return np.split(10 * nearest // len(waypoints), np.cumsum([len(one.times) for one in recordings])[:-1])


def _roles(recording: Recording, tenth: Ints, placement: int) -> Ints:
    held_out = tenth % PLACEMENTS == placement
    held_times = np.concatenate([[-np.inf], recording.times[held_out], [np.inf]])
    after = np.searchsorted(held_times, recording.times)
    distance = np.minimum(held_times[after] - recording.times, recording.times - held_times[after - 1])
    return np.select([~recording.usable, held_out, distance > GUARD_TIME], [UNUSED, HELD_OUT, TRAINING], UNUSED)


def _waypoints(poses: Floats) -> Floats:
    """In order, each pose in which some joint differs from every earlier waypoint by more than the spacing."""
    tree, covered, chosen = KDTree(poses), np.zeros(len(poses), bool), []
    for sample in range(len(poses)):
        if not covered[sample]:
            chosen.append(sample)
            covered[tree.query_ball_point(poses[sample], WAYPOINT_SPACING, p=np.inf)] = True
    return poses[chosen]


def _scored_part(recording: Recording, scored: Bools) -> Part | None:
    """Evenly spaced rows, and evenly spaced windows that lie wholly inside. None if there is too little for them."""
    times, states = recording.times, recording.states
    span = math.ceil(WINDOW_STEPS * WINDOW_TIMESTEP / np.median(np.diff(times)) - 1e-6)
    counts = np.concatenate([[0], np.cumsum(scored)])
    samples, starts = np.flatnonzero(scored), np.flatnonzero(counts[span + 1 :] - counts[: -span - 1] == span + 1)
    if len(samples) < FEWEST_SAMPLES or not len(starts):
        return None
    rows, starts = (
        one[np.linspace(0, len(one) - 1, n).round().astype(int)]
        for one, n in ((samples, TORQUE_ROWS), (starts, WINDOWS))
    )
    steps = times[starts, None] + WINDOW_TIMESTEP * np.arange(WINDOW_STEPS + 1)
    sampled = ((states.position, steps), (states.velocity, steps), (states.torque, steps + WINDOW_TIMESTEP / 2))
    windows = [np.stack([np.interp(at, times, column) for column in signal.T], axis=-1) for signal, at in sampled]
    return Part(times[rows], np.array(states.at(rows)), np.array(windows))
