"""Landmarks that are places in a picture, and not in space."""

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.hand.anatomy import CHAINS

STRETCHES = (1.2, 2.6)
"""How much longer one axis's unit is than another's in a picture that is not square."""
JUDGED_FRAMES = 2000

_REMEDY = "give positions in space, in one unit, from a depth camera, several cameras or motion capture"


def check_in_space(points: Floats) -> None:
    """Refuse landmarks (frames, 21, 3) in image coordinates, whatever the hand's size in the picture."""
    points = points[:: 1 + len(points) // JUDGED_FRAMES]
    bones = np.diff(points[:, np.insert(CHAINS, 0, 0, axis=1)], axis=2).reshape(len(points), -1, 3)
    if not (whole := np.isfinite(bones).all(axis=(1, 2))).any():
        return
    points, bones = points[whole], bones[whole]
    # A tracker that sees one picture counts x and y from its corner, and depth from the wrist.
    is_flat = np.abs(points[:, 0, 2]).max() <= 0.01 * np.linalg.norm(bones, axis=-1).mean()
    if is_flat and points[:, 0, :2].any() and (np.median(points[..., :2], axis=0) > 0).all():
        raise BadInput(
            f"its landmarks are image coordinates, with x and y in a picture and the wrist's z always 0; {_REMEDY}"
        )
    if STRETCHES[0] < (stretch := _stretch(bones)) < STRETCHES[1]:
        raise BadInput(
            f"its landmarks look like image coordinates: the bones keep their lengths only if one axis is stretched "
            f"{stretch:.2f} times against another; {_REMEDY}"
        )


def _stretch(bones: Floats) -> float:
    """The ratio of the axes' units that makes these bones (frames, bones, 3) rigid, or 1 if none does."""
    squares = bones**2
    squares /= np.maximum(squares.sum(axis=-1).mean(axis=0), 1e-30)[:, None]
    changes = (squares - squares.mean(axis=0)).reshape(-1, 3)
    spread, mean = changes.T @ changes / len(changes), squares.mean(axis=(0, 1))
    if spread.sum() < 0.02**2:
        return 1
    # The weights of the axes under which squared lengths vary least, pulled slightly toward equal ones.
    weights = np.linalg.solve(spread + 0.003 * spread.sum() * np.diag(mean + 1e-9), mean)
    weights /= weights @ mean
    if weights.min() <= 0 or weights @ spread @ weights > 0.1 * spread.sum():
        return 1
    return float(np.sqrt(weights.max() / weights.min()))
