"""Identification as a problem. A case is a recording, and `evaluate` scores the held-out ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.identification.bounds import Bounds
from simlab.identification.dataset import WINDOW_STEPS, WINDOW_TIMESTEP, WINDOWS, Dataset, Part
from simlab.identification.dynamics import Dynamics
from simlab.identification.regressor import States, regressor
from simlab.identification.scoring import UNITS, Forward, simulate, torque_metrics
from simlab.interruption import check_cancelled
from simlab.physics.robots.robot import Robot
from simlab.tuning.evaluation import Evaluation, meets
from simlab.tuning.problem import ProblemSpec
from simlab.tuning.search import Search
from simlab.tuning.traces import Trace, scene_frames
from simlab.tuning.trials import Trials, TriedProblem

INVALID_COST = 1e6
ARMATURE_FLOOR = 0.03
"""kg·m² on a Panda. A light joint with less may race away in the forward check."""


class Identification(TriedProblem):
    optimiser = "simlab.identification.problem:convex_fit"

    def __init__(self, spec: ProblemSpec, task: Trials[Any], robot: Robot, dataset: Dataset, bounds: Bounds) -> None:
        super().__init__(spec, task)
        self.robot, self.dataset, self.bounds, self.labels = robot, dataset, bounds, dataset.about.labels

    def cases(self, seeds: Sequence[int]) -> Sequence[int]:
        return range(len(self.dataset.held_out))

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        return self._score(candidates, self.dataset.training, self.training_regressor, traced)

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        parts = [self.dataset.held_out[case] for case in cases]
        return replace(self._score(candidates, parts, self.regressor_of(parts), traced), cases=cases)

    def leakage(self) -> str | None:
        return None if self.task.config.log is None else "the caller can read the log"

    def training_data(self) -> dict[str, Floats]:
        """`regressor` @ `Dynamics.linear()` predicts `torque`. The states are (recordings, rows, joints)."""
        states = np.array([part.states for part in self.dataset.training]).swapaxes(0, 1)
        return {"regressor": self.training_regressor, **dict(zip(States._fields, states, strict=True))}

    @cached_property
    def training_regressor(self) -> Floats:
        return self.regressor_of(self.dataset.training)

    def regressor_of(self, parts: Sequence[Part]) -> Floats:
        """(recordings, rows, joints, coefficients)."""
        return np.array(
            [regressor(self.robot, self.task.config.engine, self.dataset.coupling, part.rows) for part in parts]
        )

    def dynamics(self, candidate: Floats) -> Dynamics:
        return Dynamics(**self.parameters.layout.split(candidate))

    def pooled(self, candidate: Floats, parts: Sequence[Part]) -> dict[str, float]:
        """The metrics over several recordings together. They meet any gate that each recording meets."""
        dynamics, measured = self.dynamics(candidate), np.array([part.rows.torque for part in parts])
        forward = simulate(self.robot, dynamics, self.dataset.coupling, parts)
        return torque_metrics(self.regressor_of(parts) @ dynamics.linear(), measured) | forward.metrics()

    def _score(self, candidates: Floats, parts: Sequence[Part], matrix: Floats, traced: bool) -> Evaluation:
        shape, measured = (len(candidates), len(parts)), np.array([part.rows.torque for part in parts])
        metrics, valid = {name: np.full(shape, np.nan) for name in UNITS}, np.zeros(shape, bool)
        predictions = np.array([matrix @ self.dynamics(candidate).linear() for candidate in candidates])
        for row, (candidate, predicted) in enumerate(zip(candidates, predictions, strict=True)):
            check_cancelled()
            if self.bounds.could_exist(dynamics := self.dynamics(candidate)):
                valid[row], forward = True, simulate(self.robot, dynamics, self.dataset.coupling, parts)
                for case in range(len(parts)):
                    own = torque_metrics(predicted[[case]], measured[[case]])
                    for name, value in (own | Forward(*(each[[case]] for each in forward)).metrics()).items():
                        metrics[name][row, case] = value

        success = meets(self.gates, metrics)
        return Evaluation(
            range(len(parts)),
            cost=np.where(valid, metrics["torque_rmse"], INVALID_COST),
            success=success,
            reason=np.select([~valid, success], ["invalid", "success"], "missed").astype(object),
            time=np.full(shape, round(WINDOWS * WINDOW_STEPS * WINDOW_TIMESTEP, 9)),
            metrics=metrics,
            traces=[self._trace(*pair) for row in predictions for pair in zip(parts, row, strict=True)]
            if traced
            else (),
            residuals=(predictions - measured).reshape(len(candidates), -1),
        )

    def _trace(self, part: Part, predicted: Floats) -> Trace:
        position, torque = part.rows.position, part.rows.torque
        frames = {"time": part.times - part.times[0], "position": position, "torque": torque, "predicted": predicted}
        body = {key: shapes for key, shapes in self.robot.scene(position, position).items() if key[0] == "body"}
        return frames | {"signal/error": np.abs(predicted - torque)} | scene_frames(body)


def convex_fit(search: Search, rng: np.random.Generator) -> None:
    """Fit. If that misses a training gate, fit again with a floor under the armatures."""
    from simlab.identification.fit import fit  # cvxpy takes a second to load

    problem = search.problem
    assert isinstance(problem, Identification)
    for floor in (0, ARMATURE_FLOOR * problem.bounds.torque):
        if search.left and not search.solved:
            search.evaluate(fit(problem.dataset.sums, problem.bounds, floor)[None])
