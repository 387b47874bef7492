"""Logs made ready for a fit: filtered, split, and with their regressor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.identification.dataset import MAX_RECORDINGS, About, Dataset, Sums
from simlab.identification.findings import TRAINING
from simlab.identification.misreading import check_signals
from simlab.identification.regressor import coefficient_names, regressor
from simlab.identification.signals import Recording, smooth
from simlab.identification.split import Split
from simlab.physics.robots.robot import Robot
from simlab.recordings.joints import JointLog
from simlab.recordings.joints.repairs import repaired

MAX_REGRESSOR_ENTRIES = 20_000_000
"""The fit takes evenly spaced samples of longer logs: about 29,000 for seven joints."""


class Prepared(NamedTuple):
    """A log of which nothing more is needed."""

    recording: Recording
    coupling: Floats
    sha256: str
    repairs: list[str]


def prepare(log: JointLog, robot: Robot, cutoff: float) -> Prepared:
    log, repairs = repaired(log, robot.joints, robot.low, robot.high, robot.slides)
    gear = np.eye(len(robot.joints)) if log.gear is None else log.gear
    if not np.diag(gear).all():
        raise BadInput(
            f"the gear matrix of {log.name} has a zero on its diagonal; list the motors in the joints' order"
        )
    coupling = gear / np.diag(gear)[:, None] + 0.0
    recording = smooth(log, coupling, cutoff)
    check_signals(log, robot.joints)
    return Prepared(recording, coupling, log.sha256, repairs)


class Study:
    def __init__(self, robot: Robot, engine: str, logs: Sequence[Prepared], splits: Sequence[Split]) -> None:
        self.robot, self.splits, self._logs = robot, splits, logs
        self.recordings, self.coupling = [log.recording for log in logs], logs[0].coupling
        self.by_pose = splits[0].placement is not None
        self.fitted = [one.usable * TRAINING for one in self.recordings] if self.by_pose else splits[0].roles
        """The samples' roles in the fit that is exported."""

        entries = sum(len(one.times) for one in self.recordings) * len(robot.joints) * len(coefficient_names(robot))
        self.thinned = slice(None, None, -(-entries // MAX_REGRESSOR_ENTRIES))
        self.regressors = [
            regressor(robot, engine, self.coupling, one.states.at(self.thinned)) for one in self.recordings
        ]

    def sums(self, roles: Sequence[Ints]) -> Sums:
        joints, size = self.regressors[0].shape[1:]
        gram, count, seconds, peak = np.zeros((joints, size + 1, size + 1)), 0, 0.0, 0.0
        for recording, own, matrix in zip(self.recordings, roles, self.regressors, strict=True):
            training, torque = own[self.thinned] == TRAINING, recording.states.torque[self.thinned]
            for joint in range(joints):
                rows = np.column_stack([matrix[training, joint], torque[training, joint]])
                gram[joint] += rows.T @ rows
            count += int(training.sum())
            seconds += float(np.count_nonzero(own == TRAINING) * np.median(np.diff(recording.times)))
            peak = max(peak, np.abs(torque[training]).max(initial=0))
        if not peak:
            raise BadInput("the training torques are all zero; log the measured torques")
        return Sums(gram / count, seconds, peak)

    def dataset(self, labels: Sequence[str], least_torque: float = 0, **about: Any) -> Dataset:
        """Of the first split. The bounds will be scaled to the peak torque, or to `least_torque` if that is more."""
        sums, names = self.sums(self.fitted), [log.recording.name for log in self._logs]
        logs = {
            name if names.count(name) == 1 else f"{name} ({index + 1})": log.sha256
            for index, (name, log) in enumerate(zip(names, self._logs, strict=True))
        }
        held_out = sorted({index for split in self.splits for index in split.held_out})
        described = About(
            spans=[(names[index], *self.recordings[index].times[self.thinned][[0, -1]]) for index in held_out],
            joints=self.robot.joints,
            seconds=sums.seconds,
            peak_torque=max(sums.peak_torque, least_torque),
            logs=logs,
            labels=[*labels, *(repair for log in self._logs for repair in log.repairs)],
            **about,
        )
        return Dataset(
            described, self.coupling, sums.gram, self.splits[0].training, [*self.splits[0].held_out.values()]
        )


def check_together(logs: Sequence[Prepared]) -> None:
    """That the last log goes with those before it."""
    *earlier, last = (log.recording for log in logs)
    if len(logs) > MAX_RECORDINGS:
        raise BadInput(f"there are more logs than the limit of {MAX_RECORDINGS}")
    if not np.array_equal(logs[-1].coupling, logs[0].coupling):
        raise BadInput(f"{last.name} and {earlier[0].name} have different gear matrices")
    for other in earlier:
        ours, theirs = last.states.torque, other.states.torque
        if ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=1e-4):
            raise BadInput(f"the logs overlap: {last.name} and {other.name} are the same recording; give each one once")
