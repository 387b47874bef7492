"""Joint logs as clips of commanded and measured positions, checked for commands that are not their joint's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip
from simlab.calibration.recordings import Recordings, split
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.physics.robots.driven_robot import DrivenRobot
from simlab.recordings.joints import read_joint_log
from simlab.recordings.joints.columns import DESCRIBE
from simlab.recordings.joints.lerobot import is_lerobot, lerobot_units
from simlab.recordings.joints.repairs import repaired

MOST_SECONDS = 180.0
"""Of training motion, and of held-out motion."""
SHORTEST_PERIOD = 0.001
"""s. A faster log keeps only some of its rows."""
LAGS = np.linspace(0, 0.4, 21)
"""s: those at which a joint may follow its command."""
COMPARED_ROWS = 2000
FOLLOWS = 0.9
"""The correlation from which a joint counts as following a command."""
MOST_GAIN = 2.5


def read_logs(logs: Sequence[PathLike], tests: Sequence[PathLike], robot: DrivenRobot) -> Recordings:
    motions: tuple[list[RecordedClip], list[RecordedClip]] = [], []
    sources, labels = [], []
    for part, paths in zip(motions, (logs, tests), strict=True):
        for path in paths:
            clips, source, notes = _read(Path(path), robot)
            part += clips
            sources.append(source)
            labels += notes
    training, held_out, notes = split(*motions, MOST_SECONDS)
    if not any(np.ptp(clip.commands, axis=0).any() for clip in training):
        raise BadInput("the commands never change, so they say nothing of the servos; record while the robot moves")
    return Recordings(training, held_out, sources, labels + notes)


def _read(path: Path, robot: DrivenRobot) -> tuple[list[RecordedClip], tuple[str, str], list[str]]:
    log, notes = read_joint_log(path, robot.joints, commands=True), []
    if (commands := log.commands) is None:
        raise BadInput(
            f"{log.name} has no commands; log each joint's commanded position, in columns such as q_des_1 or "
            f"joint1_goal_position, or in a bag on a JointState topic such as /joint_commands. Other names go "
            f"{DESCRIBE}, as command_columns or command_topic. For a log with torques, there is `simlab identify`"
        )
    if is_lerobot(path):
        scale, offset, note = lerobot_units(log.positions, robot.joints, robot.low, robot.high)
        commands, notes = commands * scale + offset, [f"{log.name} is a LeRobot data set: {note}"]
        log = replace(log, positions=log.positions * scale + offset, commands=commands)
    log = replace(log, velocities=None, torques=None)
    log, repairs = repaired(log, robot.joints, robot.low, robot.high, robot.slides)
    if np.array_equal(commands, log.positions):
        raise BadInput(f"the commands of {log.name} are copies of its positions; log what was sent to the servos")
    _check_commands(log.name, log.times, commands, log.positions, robot.joints)
    clips = []
    for number, episode in enumerate(episodes := log.episodes()):
        assert episode.commands is not None
        rows = slice(None, None, max(1, round(SHORTEST_PERIOD * len(episode.times) / episode.times[-1])))
        name = f"{log.name}, episode {number}" if len(episodes) > 1 else log.name
        clips.append(RecordedClip(name, episode.times[rows], episode.commands[rows], episode.positions[rows]))
    return clips, (log.name, log.sha256), notes + repairs


def _check_commands(name: str, times: Floats, commands: Floats, positions: Floats, joints: Sequence[str]) -> None:
    rows = np.unique(np.linspace(0, len(times) - 1, COMPARED_ROWS).astype(int))
    measured = positions[rows] - positions[rows].mean(axis=0)
    earlier = commands[np.searchsorted(times, times[rows] - LAGS[:, None])]
    earlier -= earlier.mean(axis=1, keepdims=True)
    sizes, commanded = np.linalg.norm(measured, axis=0), np.linalg.norm(earlier, axis=1)
    correlations = (
        measured.T @ earlier / np.maximum(sizes[:, None] * commanded[:, None], 1e-300)
    )  # (lags, joint, command)
    best, faults = correlations.max(axis=0), []
    for index, joint in enumerate(joints):
        own, other, gain = best[index, index], best[index].argmax(), sizes[index] / max(commanded[0, index], 1e-300)
        if best[index, other] > FOLLOWS and 1 - own > 5 * (1.005 - best[index, other]):
            faults.append(f"{joint} follows the command of {joints[other]}")
        elif own < FOLLOWS and correlations[: len(LAGS) // 3, index, index].min() < -FOLLOWS:
            faults.append(f"{joint} moves against its command")
        elif own > FOLLOWS and not 1 / MOST_GAIN**2 < gain < MOST_GAIN:
            faults.append(f"{joint} moves {gain:.3g} times as far as its command, which seems to be in another unit")
    if faults:
        raise BadInput(
            f"in {name}, {'; '.join(faults[:6])}. Give the commands the positions' order, signs and units, "
            f"or set command_columns and command_unit {DESCRIBE}"
        )
