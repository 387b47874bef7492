"""Motion-capture markers as landmarks.

Three markers on the back of the hand carry the palm. A finger has `NAME_tip`, and `NAME_middle` on the joint after
its knuckle (on a thumb, the last joint).
"""

from collections.abc import Mapping

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.hand.anatomy import CHAINS, LANDMARKS, MIRROR, RELAXED_LANDMARKS, align, axes_from

BACK_OF_HAND = np.array([0.04, 0.0, 0.01])
"""Where the three markers' centre is taken to be on the default hand, m."""
CARRIED = (0, *CHAINS[:, 0].tolist())
"""The wrist and the fingers' bases, which have no markers of their own."""
FEWEST_FINGER_MARKERS = 3


def place_markers(back: Floats, fingers: Mapping[int, Floats]) -> Floats:
    """Landmarks (frames, 21, 3) from the back's markers (frames, 3, 3) and others (frames, 3) by their landmark."""
    centre, axes = back.mean(axis=1), axes_from(back[:, 1] - back[:, 0], back[:, 2] - back[:, 0])
    points = np.full((len(back), LANDMARKS, 3), np.nan)
    for landmark, marker in fingers.items():
        points[:, landmark] = marker
    local = (points - centre[:, None]) @ axes
    seen = np.flatnonzero(np.isfinite(local).all(axis=2).any(axis=0))
    if len(seen) < FEWEST_FINGER_MARKERS:
        raise BadInput(
            f"it needs {FEWEST_FINGER_MARKERS} finger markers, named like `index_tip` or `index_middle`, "
            f"that are seen together with all three `hand_*` markers, and has {len(seen)}"
        )
    usual = np.vstack([np.zeros(3), np.nanmedian(local[:, seen], axis=0)])
    _, palm = min((_palm(usual, seen.tolist(), side) for side in (np.ones(3), MIRROR)), key=lambda fit: fit[0])
    points[:, CARRIED] = centre[:, None] + palm @ axes.mT
    return points


def _palm(usual: Floats, seen: list[int], side: Floats) -> tuple[float, Floats]:
    """Scale and lay a relaxed hand on the markers' usual places. Gives its miss, and the carried landmarks."""
    hand = (RELAXED_LANDMARKS - BACK_OF_HAND) * side
    hand *= np.linalg.norm(usual) / np.linalg.norm(hand[seen])
    shape = np.vstack([np.zeros(3), hand[seen]])
    # Mirrored through the centre, the points leave only a rotation about it to find.
    turn, _ = align(np.vstack([shape, -shape]), np.vstack([usual, -usual]))
    hand = hand @ turn.T
    misses = dict(zip(seen, usual[1:] - hand[seen], strict=True))
    for base, second, *_ in CHAINS:  # a finger starts one bone short of its marker, wherever that lies
        hand[base] += misses.get(second, 0)
    return float(np.linalg.norm(list(misses.values()))), hand[CARRIED, :]
