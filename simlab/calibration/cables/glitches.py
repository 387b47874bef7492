"""Mends what a tracker gets wrong in the markers that a rollout starts from and is driven by."""

import numpy as np
from scipy.ndimage import median_filter

from simlab.arrays import Bools, Floats
from simlab.calibration.cables.setup import CableSetup, dot
from simlab.calibration.clips import resampled
from simlab.errors import BadInput

SPIKE = 0.003
"""Of the cable's length: a held marker that leaps this far from its path, beyond its usual jitter, is astray."""
SPIKE_FRAMES = 7
SMOOTHING = np.array([-3, 12, 17, 12, -3]) / 35
"""The parabola through five frames, which takes out jitter and keeps swings."""
TOO_LONG, TOO_SHORT = 1.25, 0.6
"""Of the usual gap between two markers."""
SUDDEN = 1.5
"""Cable lengths a second: no marker starts this much faster than its neighbours suggest."""


def astray(points: Floats, gaps: Floats) -> Bools:
    """Which of (..., markers, 3) are at an impossible distance from all their neighbours, or far too far from one."""
    with np.errstate(invalid="ignore"):
        ratios = np.linalg.norm(np.diff(points, axis=-2), axis=-1) / gaps
    wrong = (ratios > TOO_LONG + 0.1 * gaps.max() / gaps) | (ratios < TOO_SHORT - 0.1 * gaps.max() / gaps)
    ends = np.ones_like(wrong[..., :1])
    between = np.concatenate([ends, wrong], axis=-1) & np.concatenate([wrong, ends], axis=-1)
    between[..., [0, -1]] &= ~between[..., [1, -2]]
    return between


def mend_held(setup: CableSetup, start: Floats, held: Floats) -> Floats:
    """The held markers' paths, (clips, frames, held, 3): bridged where lost, and without swaps, spikes or jitter.

    `start` is the first frame of all markers, (clips, markers, 3).
    """
    held, frames = held.copy(), np.arange(held.shape[1], dtype=float)
    for clip in np.flatnonzero(np.isnan(held).any(axis=(1, 2, 3))):
        if (never := np.isnan(held[clip]).any(axis=2).all(axis=0)).any():
            raise BadInput(f"the held marker {setup.held[never.argmax()]} is never seen in a clip; leave that clip out")
        held[clip] = resampled(frames, frames, held[clip].reshape(len(frames), -1)).reshape(held[clip].shape)
    reach = min(SPIKE_FRAMES // 2, len(frames) - 1)
    longer = np.pad(held, ((0, 0), (reach, reach), (0, 0), (0, 0)), "reflect", reflect_type="odd")
    paths = np.ascontiguousarray(longer.transpose(0, 2, 3, 1))
    path = median_filter(paths.ravel(), 2 * reach + 1).reshape(paths.shape).transpose(0, 3, 1, 2)[:, reach:-reach]
    jitter = np.median(np.abs(np.diff(longer, 2, axis=1)), axis=1, keepdims=True)
    held = np.where(np.abs(held - path) > SPIKE * setup.length + 10 * jitter, path, held)
    for clamp in setup.clamps:
        assert clamp.outer is not None
        pair = [setup.held.index(clamp.inner), setup.held.index(clamp.outer)]
        swapped = _swapped(held[:, :, pair], start[:, 2 * clamp.inner - clamp.outer])
        held[:, :, pair] = np.where(swapped[..., None], held[:, :, pair[::-1]], held[:, :, pair])
    longer = np.pad(held, ((0, 0), (2, 2), (0, 0), (0, 0)), "reflect", reflect_type="odd")
    return np.sum([weight * longer[:, shift : shift + len(frames)] for shift, weight in enumerate(SMOOTHING)], axis=0)


def mend_start(setup: CableSetup, start: Floats, held: Floats) -> tuple[Floats, Floats]:
    """Each marker's first position and velocity, (clips, markers, 3), from two frames of all and of the held ones."""
    points, along = start.copy(), np.append(0, np.cumsum(setup.gaps))
    points[:, :, setup.held] = held
    lost = (np.isnan(points).any(axis=3) | astray(points, setup.gaps)) & np.isin(range(setup.markers), setup.free)
    points[lost] = np.nan
    velocities = (points[:, 1] - points[:, 0]) / setup.period
    for clip in np.flatnonzero(lost.any(axis=(1, 2))):
        velocities[clip] = resampled(along, along, velocities[clip])
        first = points[clip, 0]
        first[lost[clip, 0]] = (points[clip, 1] - velocities[clip] * setup.period)[lost[clip, 0]]
        if (seen := np.isfinite(first[:, 0])).sum() < max(2, setup.markers / 2):
            raise BadInput(
                "most markers are lost or astray in the first two frames of a clip; "
                "check their order and unit, or start it later"
            )
        for marker in np.flatnonzero(~seen):  # on the cubic through its nearest neighbours, or their line at an end
            is_inside = seen[:marker].any() and seen[marker:].any()
            nearest = np.flatnonzero(seen)[np.argsort(np.abs(along[seen] - along[marker]))[: 4 if is_inside else 2]]
            first[marker] = np.polyfit(along[nearest] - along[marker], first[nearest], len(nearest) - 1)[-1]
    calm = median_filter(velocities, (1, 3, 1), mode="mirror")
    return points[:, 0], np.where(np.abs(velocities - calm) > SUDDEN * setup.length, calm, velocities)


def _swapped(pair: Floats, neighbour: Floats) -> Bools:
    """(clips, frames, 1): when a clamp's inner and outer marker have each other's labels, as close ones often get."""
    inward = pair[:, :, 0] - pair[:, :, 1]
    at_first = dot(inward[:, :1], neighbour[:, None] - pair[:, :1].mean(axis=2)) < 0
    flips = np.concatenate([at_first, dot(inward[:, 1:], inward[:, :-1]) < 0], axis=1)
    return np.cumsum(flips, axis=1) % 2 == 1
