"""From the files of an arm's logs to the dataset that a pack holds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.identification.arm import as_it_came, longest_link
from simlab.identification.bounds import Bounds
from simlab.identification.config import IdentificationConfig, known_dynamics, make_arm
from simlab.identification.dataset import CrossValidation, Dataset
from simlab.identification.dynamics import gravity_of, link_bodies
from simlab.identification.explanation import Explainer, Reading
from simlab.identification.judge import Judge
from simlab.identification.mujoco_inverse import link_columns
from simlab.identification.overlap import ComparedSignal, Take, shared_moment
from simlab.identification.readings import check_reading, given_reading
from simlab.identification.regressor import States
from simlab.identification.split import make_splits
from simlab.identification.study import Prepared, Study, check_together, prepare
from simlab.interruption import StageProgress
from simlab.physics.robots.robot import Robot
from simlab.recordings.joints import read_joint_log


@threadpool_limits.wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
def read_dataset(
    config: IdentificationConfig,
    assets: Assets,
    logs: Sequence[PathLike],
    tests: Sequence[PathLike] = (),
    progress: StageProgress = lambda stage, share: None,
) -> tuple[Dataset, Study]:
    """Without `tests`, poses of the logs are held out. The matrices are small, so one thread is the quickest."""
    if config.revision == 1:
        raise BadInput("revision 1 is kept for stored results, and reads no new log; leave out `revision`")
    robot = make_arm(config, assets)
    prepared = _read(robot, config.cutoff, logs, tests, progress)
    recordings = [log.recording for log in prepared]
    splits = make_splits(recordings, len(tests), robot.slides)

    progress("Checking the torques", 0)
    reading, causes = _checked_reading(robot, config, prepared[: len(logs)])
    weights = [_weight(robot, reading, one.states.position) for one in recordings] if reading.lacks else []
    if reading.lacks == "modelled":
        for recording, weight in zip(recordings, weights, strict=True):
            recording.states.torque[:] += weight
        splits = make_splits(recordings, len(tests), robot.slides)  # whose parts hold copies of the torques

    progress("Fitting", 0)
    weightless = reading.lacks == "all"
    study = Study(
        make_arm(config, assets, (0, 0, 0) if weightless else reading.gravity), config.engine, prepared, splits
    )
    dataset = study.dataset(
        [*causes, *robot.changes.sentences(), *_notes(robot, reading)],
        max((np.abs(weight).max() for weight in weights), default=0),
        cutoff=config.cutoff,
        options=config.log_options(),
        gravity=reading.gravity,
        weightless=weightless,
    )
    return _cross_validated(config, study, dataset) if study.by_pose else dataset, study


def _read(
    robot: Robot, cutoff: float, logs: Sequence[PathLike], tests: Sequence[PathLike], progress: StageProgress
) -> list[Prepared]:
    """One at a time, so that only the test logs' torques are kept at their full rate. The test logs come last."""
    prepared: list[Prepared] = []
    held_out: list[Take] = []
    for index, path in enumerate([*tests, *logs]):
        log = read_joint_log(path, robot.joints, partial(progress, f"Reading {Path(path).name}"))
        progress(f"Filtering {Path(path).name}", 0)
        prepared.append(prepare(log, robot, cutoff))
        check_together(prepared)
        assert log.torques is not None
        take = Take(prepared[-1].recording, ComparedSignal(log.times, log.torques))
        if index < len(tests):
            held_out.append(take._replace(torques=ComparedSignal(log.times.copy(), log.torques.astype(np.float32))))
        else:
            _check_apart(take, held_out)
        del log, take
    return [*prepared[len(tests) :], *prepared[: len(tests)]]


def _check_apart(training: Take, tests: Sequence[Take]) -> None:
    for test in tests:
        if moment := shared_moment(test, training):
            raise BadInput(
                f"the logs overlap: {test.recording.name} at {moment[0]:.1f} s is the same recording as "
                f"{training.recording.name} at {moment[1]:.1f} s, so it is not held out; test on another recording, "
                "or leave out --test to hold out poses"
            )


def _checked_reading(robot: Robot, config: IdentificationConfig, logs: Sequence[Prepared]) -> tuple[Reading, list[str]]:
    """From the training logs alone. With the likely cause, if the fit is bound to miss a gate."""
    known, joints = known_dynamics(config, robot), len(robot.joints)
    if config.torques_lack_gravity and known is None:
        raise BadInput(
            "torques that lack gravity do not show all that the links weigh, and the model's masses are placeholders; "
            "log the whole torques, or give a model with its masses"
        )
    usable = [log.recording.states.at(np.flatnonzero(log.recording.usable)) for log in logs]
    states = States(*map(np.concatenate, zip(*usable, strict=True)))
    peak = np.abs(states.torque).max()
    if not peak:
        raise BadInput("the training torques are all zero; log the measured torques")
    bounds = Bounds.scaled(len(link_bodies(robot.model)), joints, longest_link(robot), peak)
    explainer, gravity = Explainer(robot, logs[0].coupling, states, bounds, known), tuple(gravity_of(robot.model))
    reading = given_reading(explainer, joints, gravity, config.gravity == "fit", config.torques_lack_gravity)
    stated = isinstance(config.gravity, tuple)
    return reading, check_reading(explainer, reading, robot.joints, config.joint_torque_error, stated)


def _weight(robot: Robot, reading: Reading, position: Floats) -> Floats:
    """The torques that hold the model's own masses still, (samples, joints)."""
    masses, gravity = as_it_came(robot).linear()[: 10 * len(link_bodies(robot.model))], np.array(reading.gravity)
    pieces = np.array_split(position, 1 + len(position) // 2000)  # to spare memory
    return np.concatenate([link_columns(robot.model, gravity, one, 0 * one, 0 * one) @ masses for one in pieces])


def _notes(robot: Robot, reading: Reading) -> list[str]:
    slides = ", ".join(np.compress(robot.slides, robot.joints))
    notes = [f"For the sliding joints ({slides}), read N for N·m, m for rad, and kg for kg·m²"] if slides else []
    lacks = {
        "all": "The torques lack gravity, and were fitted without it",
        "modelled": "The torques lack gravity, so that of the model's own masses was added to them",
    }
    return [*notes, lacks[reading.lacks]] if reading.lacks else notes


def _cross_validated(config: IdentificationConfig, study: Study, dataset: Dataset) -> Dataset:
    """With a fit to all the data, and each split's held-out parts beside a fit to the rest."""
    judge = Judge(config, study.robot, dataset.coupling, dataset.about.peak_torque)
    parts = [part for one in study.splits for part in one.held_out.values()]
    splits, recordings = np.transpose([(at, index) for at, one in enumerate(study.splits) for index in one.held_out])
    validation = CrossValidation(
        judge.best_fit(dataset.sums, parts),
        np.array([judge.best_fit(study.sums(one.roles), one.training) for one in study.splits]),
        splits,
        np.unique(recordings, return_inverse=True)[1],
    )
    return dataset._replace(held_out=parts, validation=validation)
