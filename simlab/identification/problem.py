"""Identification as a problem. A case is a recording, and `evaluate` scores the held-out ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets, FileField
from simlab.envs.plots import Plot
from simlab.envs.task import Gate
from simlab.errors import BadInput
from simlab.identification.arm import longest_link
from simlab.identification.bounds import PANDA_TORQUE, Bounds
from simlab.identification.config import PANDA_GATES, IdentificationConfig, make_arm, read_study
from simlab.identification.dataset import WINDOW_STEPS, WINDOW_TIMESTEP, WINDOWS, Dataset, Part, dataset_from
from simlab.identification.diagnosis import cautions
from simlab.identification.dynamics import Dynamics, link_bodies
from simlab.identification.regressor import States, coefficient_names, regressor
from simlab.identification.scoring import UNITS, Forward, simulate, torque_metrics
from simlab.identification.synthetic import synthetic_dataset
from simlab.interruption import check_cancelled
from simlab.physics.robots.loading import BUILT_IN, read_robot
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.problem import Problem, ProblemSpec
from simlab.tuning.search import Search
from simlab.tuning.traces import Trace, scene_frames
from simlab.tuning.trainer import Trained, Trainer

INVALID_COST = 1e6
ARMATURE_FLOOR = 0.03
"""kg·m² on a Panda. A light joint with less may race away in the forward check."""


class ConvexFit(Trainer):
    """Fit. If that misses a training gate, fit again with a floor under the armatures."""

    name = "convex-fit"

    def fit(self, problem: Problem[Any]) -> Trained:
        from simlab.identification.fit import fit  # cvxpy takes a second to load

        assert isinstance(problem, Identification)
        search = Search(problem, self)
        for floor in (0, ARMATURE_FLOOR * problem.bounds.torque):
            if search.left and not search.solved:
                search.evaluate(fit(problem.dataset.sums, problem.bounds, floor)[None])
        return search.result()


class Identification(Problem[IdentificationConfig]):
    """Fit an arm's masses, inertias, frictions, biases and armatures to recorded torques."""

    Config, trainer = IdentificationConfig, ConvexFit
    files = {"model": FileField(".xml", BUILT_IN), "log": FileField(".npz")}
    hides_truth, engine_tolerance = True, 1e-4

    def __init__(self, spec: ProblemSpec, config: IdentificationConfig, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads)
        self.robot = robot = make_arm(config, assets)
        self._logged = None
        if config.log is not None:
            self._logged = dataset_from(assets[config.log], robot.joints, len(coefficient_names(robot)))
            if self._logged.about.cutoff != config.cutoff:
                raise BadInput(f"the log's rows were filtered at {self._logged.about.cutoff:g} Hz; give its file again")
        self.bounds = Bounds(len(link_bodies(robot.model)), len(robot.joints))
        if config.model != "panda":
            peak = self._logged.about.peak_torque if self._logged else PANDA_TORQUE
            self.bounds = Bounds.scaled(*self.bounds[:2], longest_link(robot), peak)
        self.parameters = self.bounds.parameters()

        usual = PANDA_GATES if config.model == "panda" else {}
        limits = {metric: getattr(config, metric) or usual.get(metric) for metric in UNITS}
        self.gates = [Gate(metric, limit, robot.unit(UNITS[metric])) for metric, limit in limits.items() if limit]
        unit = robot.unit("N·m")
        self.plots = [Plot(signal="error", title="Each joint's torque error", unit=unit, series=tuple(robot.joints))]

    @classmethod
    def read_file(cls, field: str, path: Path, config: IdentificationConfig, assets: Assets) -> bytes:
        if field == "model":
            return read_robot(path)
        study = read_study(make_arm(config, assets), config, [path], [])
        return study.dataset(config.cutoff, cautions(study)).to_bytes()

    @cached_property
    def dataset(self) -> Dataset:
        config = self.config
        return self._logged or synthetic_dataset(self.robot, config.engine, config.cutoff, self.spec.training_seeds[0])

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        return self.dataset.about.labels

    def metric_names(self) -> Sequence[str]:
        return list(UNITS)

    def limits(self) -> dict[str, Any]:
        return super().limits() | {"logs": self._logged.about.logs if self._logged else None}

    def cases(self, seeds: Sequence[int]) -> Sequence[int]:
        return range(len(self.dataset.held_out))

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        return self._score(candidates, self.dataset.training, self.training_regressor, traced)

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        parts = [self.dataset.held_out[case] for case in cases]
        return replace(self._score(candidates, parts, self.regressor_of(parts), traced), cases=cases)

    def leakage(self) -> str | None:
        return None if self.config.log is None else "the caller can read the log"

    def training_data(self) -> dict[str, Floats]:
        """`regressor` @ `Dynamics.linear()` predicts `torque`. The states are (recordings, rows, joints)."""
        states = np.array([part.states for part in self.dataset.training]).swapaxes(0, 1)
        return {"regressor": self.training_regressor, **dict(zip(States._fields, states, strict=True))}

    @cached_property
    def training_regressor(self) -> Floats:
        return self.regressor_of(self.dataset.training)

    def regressor_of(self, parts: Sequence[Part]) -> Floats:
        """(recordings, rows, joints, coefficients)."""
        return np.array([regressor(self.robot, self.config.engine, self.dataset.coupling, part.rows) for part in parts])

    def dynamics(self, candidate: Floats) -> Dynamics:
        return Dynamics(**self.parameters.layout.split(candidate))

    def pooled(self, candidate: Floats, parts: Sequence[Part]) -> dict[str, float]:
        """The metrics over several recordings together. They meet any gate that each recording meets."""
        dynamics, measured = self.dynamics(candidate), np.array([part.rows.torque for part in parts])
        forward = simulate(self.robot, dynamics, self.dataset.coupling, parts)
        return torque_metrics(self.regressor_of(parts) @ dynamics.linear(), measured) | forward.metrics()

    def _score(self, candidates: Floats, parts: Sequence[Part], matrix: Floats, traced: bool) -> Evaluation:
        shape, measured = (len(candidates), len(parts)), np.array([part.rows.torque for part in parts])
        metrics = {name: np.full(shape, np.nan) for name in UNITS}
        predictions = np.array([matrix @ self.dynamics(candidate).linear() for candidate in candidates])
        for row, (candidate, predicted) in enumerate(zip(candidates, predictions, strict=True)):
            check_cancelled()
            if self.bounds.could_exist(dynamics := self.dynamics(candidate)):
                forward = simulate(self.robot, dynamics, self.dataset.coupling, parts)
                for case in range(len(parts)):
                    own = torque_metrics(predicted[[case]], measured[[case]])
                    for name, value in (own | Forward(*(each[[case]] for each in forward)).metrics()).items():
                        metrics[name][row, case] = value

        pairs = [pair for row in predictions for pair in zip(parts, row, strict=True)] if traced else []
        return Evaluation.judged(
            self.gates,
            range(len(parts)),
            metrics["torque_rmse"],
            metrics,
            round(WINDOWS * WINDOW_STEPS * WINDOW_TIMESTEP, 9),
            ("invalid", INVALID_COST),
            traces=[self._trace(*pair) for pair in pairs],
            residuals=(predictions - measured).reshape(len(candidates), -1),
        )

    def _trace(self, part: Part, predicted: Floats) -> Trace:
        position, torque = part.rows.position, part.rows.torque
        frames = {"time": part.times - part.times[0], "position": position, "torque": torque, "predicted": predicted}
        body = {key: shapes for key, shapes in self.robot.scene(position, position).items() if key[0] == "body"}
        return frames | {"signal/error": np.abs(predicted - torque)} | scene_frames(body)
