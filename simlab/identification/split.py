"""Holds out poses, not times. Excitation runs pass through the same poses again, often backwards, so a split by time
would put one motion on both sides and flatter the fit.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from simlab.arrays import Bools, Floats, Ints
from simlab.errors import BadInput
from simlab.identification.findings import HELD_OUT, TRAINING, UNUSED
from simlab.identification.misreading import STILL_RANGE
from simlab.identification.signals import Recording

WAYPOINT_SPACING = 0.1
SLIDE_WAYPOINTS = 30
"""Along a slide's travel, if the spacing in metres would give fewer: about as many as in half a turn."""
GUARD_TIME = 0.25
PLACEMENTS, JUDGED_PLACEMENT = 5, 2
"""Placement p holds out the tenths p and p + 5 of the waypoints."""


def tenths(recordings: Sequence[Recording], slides: Bools) -> list[Ints]:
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


def roles(recording: Recording, tenth: Ints, placement: int = JUDGED_PLACEMENT) -> Ints:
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
