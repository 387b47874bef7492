"""What a fit does and does not show: how it compares, what the data leave open, and what sits on a bound."""

import math
from typing import TYPE_CHECKING

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.identification import split
from simlab.identification.arm import as_it_came
from simlab.identification.bounds import THINNEST, second_moments
from simlab.identification.findings import HELD_OUT, TRAINING, Diagnosis, Fit
from simlab.identification.misreading import STILL_RANGE, torque_doubts
from simlab.identification.regressor import JOINT_COEFFICIENTS, coefficient_names, link_names
from simlab.identification.scoring import joint_rmse, torque_metrics
from simlab.identification.study import Study
from simlab.tuning.evaluation import defined

if TYPE_CHECKING:
    from simlab.identification.problem import Identification

RANK_CUTOFF = 1e-5
"""Of the regressor's largest singular value, with each coefficient in units of its prior spread."""
NEAR = 1e-4
SUSPECT_RATIO, IMPOSSIBLE_RATIO = 3, 100
"""Between the logged torques and those that the model came with."""

BY_POSE = "Two tenths of the poses are held out, wherever the log visits them, with 0.25 s to either side unused."
BY_LOG = "The test logs are held out whole."


def cautions(study: Study) -> list[str]:
    robot = study.robot
    slides = ", ".join(np.compress(robot.slides, robot.joints))
    units = [f"For the sliding joints ({slides}), read N for N·m, m for rad, and kg for kg·m²"] if slides else []
    return _unit_doubts(study) + torque_doubts(study.sums(study.roles).gram, robot.joints) + units


def _unit_doubts(study: Study) -> list[str]:
    """A fit takes up any factor on the torques, so only the model's own masses can show one."""
    own, logged, modelled = as_it_came(study.robot).linear(), 0.0, 0.0
    for recording, matrix, roles in zip(study.recordings, study.regressors, study.roles, strict=True):
        training = roles[study.thinned] == TRAINING
        logged += np.sum(recording.states.torque[study.thinned][training] ** 2)
        modelled += np.sum((matrix @ own)[training] ** 2)
    ratio = math.sqrt(logged / modelled) if modelled else 1
    fact = f"the logged torques are {ratio:.3g} times those of the model as it came"
    remedy = "check that they are the joints' whole torques in N·m, not motor torques, currents or mN·m"
    if not 1 / IMPOSSIBLE_RATIO < ratio < IMPOSSIBLE_RATIO:
        raise BadInput(f"{fact}; {remedy}, and that the model's masses are roughly right")
    return [] if 1 / SUSPECT_RATIO < ratio < SUSPECT_RATIO else [f"Suspect units: {fact}; {remedy}"]


def diagnose(problem: "Identification", study: Study, candidate: Floats) -> Diagnosis:
    robot, held_out = problem.robot, problem.dataset.held_out
    matrix, measured = problem.regressor_of(held_out), np.array([part.rows.torque for part in held_out])
    ours, theirs = matrix @ problem.dynamics(candidate).linear(), matrix @ as_it_came(robot).linear()
    placements = [
        _placed_errors(problem, study, one, ours - measured) for one in range(split.PLACEMENTS * bool(study.tenths))
    ]
    scored = [errors for errors in placements if errors is not None]

    rank, determined = _determined(problem)
    names = np.array(coefficient_names(robot))
    poses = np.concatenate(
        [one.states.position[roles == TRAINING] for one, roles in zip(study.recordings, study.roles, strict=True)]
    )
    return Diagnosis(
        joints=robot.joints,
        links=link_names(robot),
        training=_defined(problem.pooled(candidate, problem.dataset.training)),
        held_out=_defined(problem.pooled(candidate, held_out)),
        joint_rmse=joint_rmse(ours - measured).tolist(),
        as_it_came=_defined(torque_metrics(theirs, measured)),
        as_it_came_joint_rmse=joint_rmse(theirs - measured).tolist(),
        split=BY_POSE if study.tenths else BY_LOG,
        placements=[None if errors is None else joint_rmse(errors).max() for errors in placements],
        pooled_placements=joint_rmse(np.concatenate(scored)).max() if scored else None,
        coefficients=len(names),
        rank=rank,
        still_joints=[
            joint for joint, moved in zip(robot.joints, np.ptp(poses, axis=0), strict=True) if moved < STILL_RANGE
        ],
        undetermined=names[determined < 0.01].tolist(),
        combined=names[(determined >= 0.01) & (determined < 0.99)].tolist(),
        on_a_bound=_on_a_bound(problem, candidate),
        logs=problem.dataset.about.logs,
    )


def fits(problem: "Identification", study: Study, candidate: Floats) -> list[Fit]:
    ours, theirs, some = problem.dynamics(candidate).linear(), as_it_came(problem.robot).linear(), study.thinned
    return [
        Fit(one.name, one.times[some], one.states.torque[some], matrix @ ours, matrix @ theirs, roles[some])
        for one, matrix, roles in zip(study.recordings, study.regressors, study.roles, strict=True)
    ]


def _placed_errors(problem: "Identification", study: Study, placement: int, judged: Floats) -> Floats | None:
    """The held-out torque errors of a fit to the rest, if this placement leaves enough of each."""
    from simlab.identification.fit import fit

    if placement == split.JUDGED_PLACEMENT:
        return judged
    roles = study.placed(placement)
    if not (study.parts(roles, TRAINING) and (parts := study.parts(roles, HELD_OUT))):
        return None
    try:
        coefficients = problem.dynamics(fit(study.sums(roles), problem.bounds)).linear()
    except BadInput:
        return None
    return problem.regressor_of(parts) @ coefficients - [part.rows.torque for part in parts]


def _determined(problem: "Identification") -> tuple[int, Floats]:
    """The training regressor's rank, and for each coefficient the share of it that lies in what the data span."""
    spread = problem.bounds.prior()[1]
    strengths, directions = np.linalg.eigh(problem.dataset.gram.sum(axis=0)[:-1, :-1] * np.outer(spread, spread))
    seen = strengths > RANK_CUTOFF**2 * strengths[-1]
    return int(seen.sum()), np.sum(directions[:, seen] ** 2, axis=1)


def _on_a_bound(problem: "Identification", candidate: Floats) -> list[str]:
    parameters, links, dynamics = problem.parameters, link_names(problem.robot), problem.dynamics(candidate)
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
