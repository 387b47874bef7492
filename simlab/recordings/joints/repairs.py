"""The faults of a recorder that can be undone: stray values, angles that wrap, and stamps that come in bursts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from simlab.arrays import Bools, Floats
from simlab.recordings.joints import JointLog, check_positions

STRAY_STEPS, STRAY_SHARE = 10, 0.1
"""A stray value lies this many large steps from its neighbours, and this share of its signal's range."""
WRAP_JUMP = 0.75 * math.tau
DROPOUT = 0.25
"""s. Nothing is inferred across a longer step."""
BURST_STEP, BURST_SHARE = 0.2, 0.1
"""Stamps come in bursts if steps under this part of the mean step make up this share of them all."""
CLOCK_WINDOW = 1.0
"""s, over which a recorder's delays average out."""


def repaired(
    log: JointLog, joints: Sequence[str], low: Floats, high: Floats, slides: Bools
) -> tuple[JointLog, list[str]]:
    """The log, checked against the joints' ranges, and a note of each repair and of every dropped row.

    Its arrays are changed in place.
    """
    notes = list(log.notes)
    signals = [signal for signal in (log.positions, log.velocities, log.torques) if signal is not None]
    if strays := sum(_replace_strays(column) for signal in signals for column in signal.T):
        notes.append(f"stray values were replaced by their neighbours' median ({strays})")
    check_positions(log, joints, low, high)
    hinges = [joint for joint, slide in enumerate(slides) if not slide]
    turned = {hinge for one in log.episodes() for hinge in hinges if _unwrap(one.positions[:, hinge], one.times)}
    if wrapped := [joints[hinge] for hinge in sorted(turned)]:
        check_positions(replace(log, units_stated=True), joints, low, high)
        for one, hinge in product(log.episodes(), turned):
            if one.commands is not None:  # each goes to the turn in which its joint is
                one.commands[:, hinge] += math.tau * np.round((one.positions - one.commands)[:, hinge] / math.tau)
        notes.append(f"angles were unwrapped ({', '.join(wrapped)})")
    if _has_bursts(log):
        stretches = np.split(log.times, np.flatnonzero(np.diff(log.times) > DROPOUT) + 1)
        log = replace(log, times=np.concatenate([_evened(stamps) for stamps in stretches]))
        notes.append("time stamps came in bursts, and were spread evenly")
    return log, [f"Repaired {log.name}: {note}" for note in notes]


def _replace_strays(column: Floats) -> int:
    """One or two samples in a row that leap away and back. Gives their number."""
    values = np.ascontiguousarray(column)
    usual = median_filter(values, 5, mode="mirror")
    large_step = np.quantile(np.abs(np.diff(values)), 0.98)
    stray = np.abs(values - usual) > max(STRAY_STEPS * large_step, STRAY_SHARE * np.ptp(usual))
    column[stray] = usual[stray]
    return int(stray.sum())


def _unwrap(angle: Floats, times: Floats) -> bool:
    """Whether an angle that stays within one turn jumped from one end of it to the other."""
    steps = np.diff(angle)
    wraps = (np.abs(steps) > WRAP_JUMP) & (np.diff(times) <= DROPOUT)
    if not wraps.any() or np.ptp(angle) > 1.01 * math.tau:
        return False
    angle[:] = np.unwrap(angle)
    return True


def _has_bursts(log: JointLog) -> bool:
    """Whether the robot moves about as far in the shortest steps as in the others, so that the stamps are wrong."""
    steps = np.diff(log.times)
    if not (kept := steps <= DROPOUT).any():
        return False
    short = steps < BURST_STEP * steps[kept].mean()
    if short.mean() < BURST_SHARE:
        return False
    moved = np.abs(np.diff(log.positions, axis=0)).sum(axis=1)
    return bool(moved[short].mean() > 0.7 * moved[kept & ~short].mean())


def _evened(stamps: Floats) -> Floats:
    """A running mean of the steps, from the first stamp to the last."""
    if len(stamps) < 3:
        return stamps
    steps, span = np.diff(stamps), stamps[-1] - stamps[0]
    size = int(np.clip(CLOCK_WINDOW / steps.mean(), 1, len(steps)))
    for _ in range(3):  # one pass leaves a ripple unless it spans whole bursts
        steps = uniform_filter1d(steps, size, mode="wrap")
    return stamps[0] + np.concatenate([[0], np.cumsum(steps)]) * span / steps.sum()
