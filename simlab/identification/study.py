"""Logs made ready for a fit: filtered, split, and with their regressor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.identification import split
from simlab.identification.dataset import MAX_RECORDINGS, About, Dataset, Part, Sums, scored_part
from simlab.identification.findings import HELD_OUT, TRAINING, UNUSED
from simlab.identification.misreading import check_signals
from simlab.identification.regressor import coefficient_names, regressor
from simlab.identification.signals import Recording, smooth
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
    """Without test logs, poses of the training logs are held out."""

    def __init__(self, robot: Robot, engine: str, logs: Sequence[Prepared], tests: Sequence[Prepared]) -> None:
        self.robot, self._logs = robot, [*logs, *tests]
        self.recordings, self.coupling = [log.recording for log in self._logs], logs[0].coupling
        _check_together(self._logs)
        self.tenths = [] if tests else split.tenths(self.recordings, robot.slides)
        if tests:
            whole = [TRAINING] * len(logs) + [HELD_OUT] * len(tests)
            self.roles = [np.where(one.usable, role, UNUSED) for one, role in zip(self.recordings, whole, strict=True)]
        else:
            self.roles = self.placed(split.JUDGED_PLACEMENT)
        self.training, self.held_out = self.parts(self.roles, TRAINING), self.parts(self.roles, HELD_OUT)
        if not (self.training and self.held_out):
            raise BadInput(
                f"the log is too short to split: it leaves too little {'held-out' if self.training else 'training'} "
                "motion; record for longer, or give a separate test log with --test"
            )

        entries = sum(len(one.times) for one in self.recordings) * len(robot.joints) * len(coefficient_names(robot))
        self.thinned = slice(None, None, -(-entries // MAX_REGRESSOR_ENTRIES))
        self.regressors = [
            regressor(robot, engine, self.coupling, one.states.at(self.thinned)) for one in self.recordings
        ]

    def placed(self, placement: int) -> list[Ints]:
        return [split.roles(one, tenth, placement) for one, tenth in zip(self.recordings, self.tenths, strict=True)]

    def parts(self, roles: Sequence[Ints], role: int) -> list[Part]:
        found = [scored_part(one, own == role) for one, own in zip(self.recordings, roles, strict=True)]
        return [part for part in found if part is not None]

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

    def dataset(self, cutoff: float, labels: Sequence[str]) -> Dataset:
        sums, names = self.sums(self.roles), [log.recording.name for log in self._logs]
        logs = {
            name if names.count(name) == 1 else f"{name} ({index + 1})": log.sha256
            for index, (name, log) in enumerate(zip(names, self._logs, strict=True))
        }
        about = About(
            joints=self.robot.joints,
            cutoff=cutoff,
            seconds=sums.seconds,
            peak_torque=sums.peak_torque,
            logs=logs,
            labels=[*labels, *(repair for log in self._logs for repair in log.repairs)],
        )
        return Dataset(about, self.coupling, sums.gram, self.training, self.held_out)


def _check_together(logs: Sequence[Prepared]) -> None:
    if len(logs) > MAX_RECORDINGS:
        raise BadInput(f"{len(logs)} logs are more than the limit of {MAX_RECORDINGS}")
    for index, log in enumerate(logs):
        if not np.array_equal(log.coupling, logs[0].coupling):
            raise BadInput(f"{log.recording.name} and {logs[0].recording.name} have different gear matrices")
        for earlier in (one.recording for one in logs[:index]):
            ours, theirs = log.recording.states.torque, earlier.states.torque
            if ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=1e-4):
                raise BadInput(f"{log.recording.name} and {earlier.name} are the same recording; give each one once")
