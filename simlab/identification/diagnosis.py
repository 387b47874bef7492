"""What a fit does and does not show: how it compares, what the data leave open, and what sits on a bound."""

import numpy as np

from simlab.arrays import Floats
from simlab.identification import split
from simlab.identification.arm import as_it_came
from simlab.identification.bounds import THINNEST, second_moments
from simlab.identification.dataset import STILL_RANGE
from simlab.identification.findings import HELD_OUT, TRAINING, Diagnosis, Fit
from simlab.identification.problem import Identification
from simlab.identification.regressor import JOINT_COEFFICIENTS, coefficient_names, link_names
from simlab.identification.scoring import joint_rmse, pooled, torque_deviation
from simlab.identification.study import Study
from simlab.tuning.evaluation import defined

RANK_CUTOFF = 1e-5
"""Of the regressor's largest singular value, with each coefficient in units of its prior spread."""
NEAR = 1e-4
UNSEEN, WHOLLY_SEEN = 0.01, 0.99
"""Shares of a coefficient that lie in what the data span."""

BY_POSE = (
    "Each split holds out another fifth of the poses, and is fitted to the rest. These are the errors on the held-out "
    "poses, pooled, and the plots show each sample as the fit that never saw it predicts it. The exported model is one "
    "more fit, to all the data."
)
BY_LOG = "The test logs are held out whole. The exported model never saw them."


def diagnose(problem: Identification, study: Study, candidate: Floats) -> Diagnosis:
    robot, dataset, cases = problem.robot, problem.dataset, problem.held_out(candidate)
    deviation, ours = torque_deviation(dataset.training), pooled(one for case in cases for one in case.values())
    seen = pooled(problem.judge.outcomes(candidate, dataset.held_out if study.by_pose else dataset.training))
    own = as_it_came(robot).linear()
    theirs = ours._replace(
        measured=np.concatenate([part.rows.torque for part in dataset.held_out]),
        position=np.concatenate([part.rows.position for part in dataset.held_out]),
        predicted=np.concatenate([problem.judge.regressor_of(part) @ own for part in dataset.held_out]),
    )
    held_out = _defined(ours.metrics(deviation))
    placements: list[float | None] = [None] * split.PLACEMENTS if study.by_pose else []
    for index, one in enumerate(study.splits):
        if one.placement is not None:
            outcome = pooled(case[index] for case in cases if index in case)
            placements[one.placement] = outcome.torque_metrics(deviation)["torque_rmse"]
    joint_errors = np.max([pooled(case.values()).joint_errors(deviation) for case in cases], axis=0)

    rank, determined = determined_shares(problem)
    names = np.array(coefficient_names(robot))
    poses = np.concatenate(
        [one.states.position[roles == TRAINING] for one, roles in zip(study.recordings, study.fitted, strict=True)]
    )
    return Diagnosis(
        joints=robot.joints,
        links=link_names(robot),
        training=_defined(seen.metrics(deviation)),
        held_out=held_out,
        joint_rmse=joint_rmse(ours.predicted - ours.measured).tolist(),
        unexplained_joints=np.compress(joint_errors > problem.config.joint_torque_error, robot.joints).tolist(),
        as_it_came=_defined(theirs.torque_metrics(deviation)),
        as_it_came_joint_rmse=joint_rmse(theirs.predicted - theirs.measured).tolist(),
        split=BY_POSE if study.by_pose else BY_LOG,
        placements=placements,
        pooled_placements=held_out["torque_rmse"] if study.by_pose else None,
        gravity=dataset.about.gravity,
        coefficients=len(names),
        rank=rank,
        still_joints=[
            joint for joint, moved in zip(robot.joints, np.ptp(poses, axis=0), strict=True) if moved < STILL_RANGE
        ],
        undetermined=names[determined < UNSEEN].tolist(),
        combined=names[(determined >= UNSEEN) & (determined < WHOLLY_SEEN)].tolist(),
        on_a_bound=_on_a_bound(problem, candidate),
        logs=problem.dataset.about.logs,
    )


def fits(problem: Identification, study: Study, candidate: Floats) -> list[Fit]:
    """A sample that some split holds out is predicted by that split's fit."""
    validation, some, found = problem.dataset.validation, study.thinned, []
    exported, theirs = problem.judge.dynamics(candidate).linear(), as_it_came(problem.robot).linear()
    models = [problem.judge.dynamics(one).linear() for one in validation.split_fits] if validation else [exported]
    for index, (recording, matrix) in enumerate(zip(study.recordings, study.regressors, strict=True)):
        predicted, roles = matrix @ exported, study.fitted[index][some].copy()
        for one, model in zip(study.splits, models, strict=True):
            held = one.roles[index][some] == HELD_OUT
            predicted[held], roles[held] = (matrix @ model)[held], HELD_OUT
        measured = recording.states.torque[some]
        found.append(Fit(recording.name, recording.times[some], measured, predicted, matrix @ theirs, roles))
    return found


def determined_shares(problem: Identification) -> tuple[int, Floats]:
    """The training regressor's rank, and for each coefficient the share of it that lies in what the data span."""
    spread = problem.bounds.spreads()
    strengths, directions = np.linalg.eigh(problem.dataset.gram.sum(axis=0)[:-1, :-1] * np.outer(spread, spread))
    seen = strengths > RANK_CUTOFF**2 * strengths[-1]
    return int(seen.sum()), np.sum(directions[:, seen] ** 2, axis=1)


def _on_a_bound(problem: Identification, candidate: Floats) -> list[str]:
    parameters, links, dynamics = problem.parameters, link_names(problem.robot), problem.judge.dynamics(candidate)
    room = np.minimum(candidate - parameters.low, parameters.high - candidate)
    scale = np.minimum(parameters.high - parameters.low, 10 * np.maximum(np.abs(candidate), problem.bounds.torque))
    tight, values = parameters.layout.split(room < NEAR * scale), dynamics._asdict()
    found = []
    for name in ("mass", "com", *JOINT_COEFFICIENTS):
        owners = problem.robot.joints if name in JOINT_COEFFICIENTS else links
        for owner, *axis in np.argwhere(tight[name]):
            label = " ".join([owners[owner], name, *("xyz"[each] for each in axis)])
            found.append(f"{label} = {round(values[name][owner, *axis], 4) + 0:g}")
    flat = second_moments(dynamics).min(axis=1) < 1.1 * THINNEST * problem.bounds.inertia
    wide = problem.bounds.gyration_shares(dynamics) > 1 - 10 * NEAR
    found += [f"{links[link]} inertia: as flat as a body may be" for link in np.flatnonzero(flat)]
    return found + [f"{links[link]} inertia: as widely spread as a link may be" for link in np.flatnonzero(wide)]


def _defined(metrics: dict[str, float]) -> dict[str, float | None]:
    return {name: defined(value) for name, value in metrics.items()}
