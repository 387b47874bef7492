"""Inverse kinematics: the skeleton and the poses that best explain timed landmarks.

The palm's pose has a closed form. Each finger is then a problem of nine unknowns, solved for all frames at once.
"""

from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.physics.hand.motion import HandMotion
from simlab.recordings.hand import anatomy
from simlab.recordings.hand.anatomy import CHAINS, DEFAULT_HAND, FINGERS, MIRROR, PALM, RELAXED, Skeleton, matrices
from simlab.recordings.hand.jitter import STEADY, jitter, smoothed
from simlab.recordings.hand.landmarks import Landmarks

MAX_MISS = 0.02
"""Landmarks that the fit misses by more than this, as a root mean square in m, are not those of a hand."""
PROPORTIONS = (0.3, 2.2)
"""A bone's length over that of the default hand's, for palms of one size."""
FRAMES_AT_ONCE = 4096
MAX_ITERATIONS = 30
MAX_TURN, SETTLED = 0.5, 2e-3
"""The most that an iteration turns a joint, and how little ends the search, rad."""
DAMPING = 0.003**2

# What settles the angles that landmarks leave open: the miss, in m, that a radian away from a relaxed pose is worth.
STIFFNESS = np.array([[0.02, 0.001, 0.002], [0.02, 0.001, 0.005], [0.02, 0.001, 0.005]])
"""A row for each joint, of twist, flexion and spread."""
HINGES = 0.03 * np.array([[0, 0, 0, 0, -2 / 3, 0, 0, 1, 0], np.eye(9)[5], np.eye(9)[8]])
"""For a finger that lacks a landmark: its outer joints do not spread, and the last flexes 2/3 as much as the other."""


def fit_hand(landmarks: Landmarks, smooth: bool = True) -> HandMotion:
    """Fit tidy landmarks, smoothed if they jitter. The result says how far it misses those that were measured."""
    points, repairs = landmarks.points, landmarks.repairs
    if smooth and jitter(points) > STEADY:
        points, repairs = smoothed(landmarks.time, points), repairs._replace(smoothed=len(points))
    usual = np.median((points - points[:, :1]) @ anatomy.palm_axes(points), axis=0)
    side = MIRROR if np.nanmean(usual[CHAINS[:, 1:], 2]) > 0 else np.ones(3)  # fingers curl toward the palm
    skeleton = _measure(points, usual, side)

    palm, wrist = anatomy.align(usual[PALM], points[:, PALM])
    local = (points - wrist[:, None]) @ palm
    joints = np.zeros((len(points), 5, 3, 3, 3))
    for finger, chain in enumerate(CHAINS):
        for first in range(0, len(points), FRAMES_AT_ONCE):
            frames = slice(first, first + FRAMES_AT_ONCE)
            joints[frames, finger] = _fit_finger(skeleton, finger, local[frames, chain[1:]] * side, side)

    measured = (landmarks.points - wrist[:, None]) @ palm
    misses = np.delete(np.linalg.norm(skeleton.landmarks(joints) - measured, axis=-1), landmarks.inferred, axis=1)
    miss = np.array([np.sqrt(np.nanmean(misses**2)), np.nanmax(misses)])
    if not miss[0] <= MAX_MISS:
        raise BadInput(
            f"a hand fitted to it misses by {miss[0] * 1000:.0f} mm, and the limit is {MAX_MISS * 1000:g} mm; "
            "check the names and order of its landmarks, and that x, y and z share a unit"
        )
    turns = Rotation.from_matrix(
        np.concatenate([palm[:, None], joints.reshape(-1, 15, 3, 3)], axis=1).reshape(-1, 3, 3)
    )
    poses = np.column_stack([wrist, turns.as_quat(scalar_first=True).reshape(len(wrist), -1)])
    return HandMotion(landmarks.time, poses, skeleton, landmarks.ball, miss, repairs)


def _measure(points: Floats, usual: Floats, side: Floats) -> Skeleton:
    """Bones between known landmarks have the recording's lengths. The rest are the default hand's, to scale."""
    scale = np.linalg.norm(usual[PALM]) / np.linalg.norm(anatomy.RELAXED_LANDMARKS[PALM])
    bases = np.where(np.isnan(usual[CHAINS[:, 0]]), DEFAULT_HAND.bases * side * scale, usual[CHAINS[:, 0]])
    lengths = DEFAULT_HAND.lengths * scale
    for bones, chain in zip(lengths, CHAINS, strict=True):
        known = np.flatnonzero(np.isfinite(usual[chain, 0]))
        for near, far in pairwise(known):
            spans = np.linalg.norm(points[:, chain[far]] - points[:, chain[near]], axis=1)
            # Two bones show their whole length only when the joint between them is straight.
            bones[near:far] *= np.quantile(spans, 0.5 if far == near + 1 else 0.98) / bones[near:far].sum()
    ratios = lengths / (DEFAULT_HAND.lengths * scale)
    for finger, bone in np.argwhere((ratios < PROPORTIONS[0]) | (ratios > PROPORTIONS[1])):
        raise BadInput(
            f"bone {bone + 1} of its {FINGERS[finger]} is {lengths[finger, bone] * 1000:.0f} mm long, out of all "
            f"proportion; check the names and order of its landmarks: wrist, then {', '.join(FINGERS)}, base to tip"
        )
    return Skeleton(bases, lengths)


def _fit_finger(skeleton: Skeleton, finger: int, targets: Floats, side: Floats) -> Floats:
    """Joint rotations (frames, 3, 3, 3) by damped Gauss–Newton, for targets (frames, 3, 3) seen as a right hand's."""
    base, lengths, neutral = skeleton.bases[finger] * side, skeleton.lengths[finger], matrices(anatomy.NEUTRAL[finger])
    relaxed = np.outer(RELAXED[finger], [0, 1, 0])
    known = np.flatnonzero(np.isfinite(targets[0, :, 0]))
    moves = (known[:, None] >= np.arange(3))[..., None]  # which joints move each known landmark
    prior = np.diag(STIFFNESS.ravel() ** 2) + (len(known) < 3) * HINGES.T @ HINGES
    angles, active = np.tile(relaxed, (len(targets), 1, 1)), np.arange(len(targets))
    for _ in range(MAX_ITERATIONS):
        present, count = angles[active], len(active)
        points, axes = anatomy.chain(base, lengths, neutral @ matrices(present))
        arms = (points[:, 1 + known, None] - points[:, None, :3]) * moves
        # (frames, unknown, residual): turning about an axis moves a point by that axis × its arm.
        slopes = np.cross((axes @ _rates(present)).mT[..., None, :], arms.swapaxes(1, 2)[:, :, None])
        slopes = slopes.reshape(count, 9, 3 * len(known))
        misses = (targets[active][:, known] - points[:, 1 + known]).reshape(count, 3 * len(known), 1)
        pull = slopes @ misses - prior @ (present - relaxed).reshape(count, 9, 1)
        # Where a target is out of reach, the miss itself curves the cost, and would make plain steps overshoot.
        damping = DAMPING + lengths[1:].sum() * np.linalg.norm(misses, axis=1, keepdims=True) / 4
        step = np.linalg.solve(slopes @ slopes.mT + prior + damping * np.eye(9), pull).reshape(count, 3, 3)
        largest = np.abs(step).max(axis=(1, 2))
        angles[active] += step * (MAX_TURN / np.maximum(largest, MAX_TURN))[:, None, None]
        if not len(active := active[largest > SETTLED]):
            break
    return neutral @ matrices(angles) * np.outer(side, side)


def _rates(vectors: Floats) -> Floats:
    """(..., 3, 3): how a change in a rotation vector turns the body, in the body's axes."""
    angle = np.maximum(np.linalg.norm(vectors, axis=-1), 1e-4)[..., None, None]
    cross = np.cross(np.eye(3), vectors[..., None, :])
    return np.eye(3) - (1 - np.cos(angle)) / angle**2 * cross + (angle - np.sin(angle)) / angle**3 * (cross @ cross)
