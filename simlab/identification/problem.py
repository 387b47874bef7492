"""Identification as a problem. A case is a recording, and `evaluate` scores what is held out of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets, FileField
from simlab.envs.plots import Plot
from simlab.errors import BadInput
from simlab.identification.bounds import PANDA_TORQUE
from simlab.identification.config import IdentificationConfig, make_arm
from simlab.identification.dataset import TORQUE_ROWS, WINDOW_STEPS, WINDOW_TIMESTEP, WINDOWS, Dataset, dataset_from
from simlab.identification.judge import Judge
from simlab.identification.regressor import States, coefficient_names
from simlab.identification.scoring import UNITS, FitOutcome, pooled, torque_deviation
from simlab.physics.drawing.figure import Figure
from simlab.physics.robots.first_revision import read_robot_at_first_revision
from simlab.physics.robots.loading import BUILT_IN, read_robot
from simlab.physics.robots.visuals import robot_figure
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import LogSpan, Wording
from simlab.tuning.problem import Problem, ProblemSpec
from simlab.tuning.search import Search
from simlab.tuning.traces import Trace, scene_frames
from simlab.tuning.trainer import Trained, Trainer

INVALID_COST = 1e6
BASELINE = "a placeholder arm, with 1 kg for each link and no friction. The report compares with your own model instead"


class ConvexFit(Trainer):
    """Tries the convex fits until one meets the training gates. A cross-validated dataset already holds its fit."""

    name = "convex-fit"

    def fit(self, problem: Problem[Any]) -> Trained:
        assert isinstance(problem, Identification)
        search, dataset = Search(problem, self), problem.dataset
        for candidate in [dataset.validation.fit] if dataset.validation else problem.judge.fits(dataset.sums):
            search.evaluate(candidate[None])
            if search.solved or not search.left:
                break
        return search.result()


class Identification(Problem[IdentificationConfig]):
    """Fit an arm's masses, inertias, frictions, biases and armatures to recorded torques."""

    Config, trainer = IdentificationConfig, ConvexFit
    files = {"model": FileField(".xml", BUILT_IN), "log": FileField(".npz")}
    hides_truth, engine_tolerance = True, 1e-4

    def __init__(self, spec: ProblemSpec, config: IdentificationConfig, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads)
        self.robot = robot = make_arm(config, assets)
        self._logged, coupling, peak = None, np.eye(len(robot.joints)), PANDA_TORQUE
        if config.log is not None:
            self._logged = dataset_from(assets[config.log], robot.joints, len(coefficient_names(robot)))
            about, coupling = self._logged.about, self._logged.coupling
            if about.cutoff != config.cutoff:
                raise BadInput(f"the log's rows were filtered at {about.cutoff:g} Hz; give its file again")
            if about.options != config.log_options():
                raise BadInput("the log's rows were read with other options for gravity or masses; give its file again")
            self.robot, peak = make_arm(config, assets, about.scored_gravity), about.peak_torque
        elif config.gravity == "fit" or config.torques_lack_gravity:
            raise BadInput('gravity = "fit" and torques_lack_gravity say how to read a log; give one as `log`')
        self.judge = judge = Judge(config, self.robot, coupling, peak)
        self.bounds, self.parameters, self.gates = judge.bounds, judge.parameters, judge.gates
        unit = robot.unit("N·m")
        self.plots = [
            Plot(signal="error", title="Each joint's torque error", unit=unit, series=tuple(robot.joints)),
            Plot(signal="worst_error", title="The worst joint's torque error", unit=unit),
        ]

    @classmethod
    def read_file(cls, field: str, path: Path, config: IdentificationConfig, assets: Assets) -> bytes:
        if field == "model":
            return read_robot(path, need_masses=False) if config.revision > 1 else read_robot_at_first_revision(path)
        from simlab.identification.preparation import read_dataset  # SciPy's filters are slow to load

        dataset = read_dataset(config.model_copy(update={"revision": max(config.revision, 2)}), assets, [path])[0]
        return (dataset if config.revision > 1 else dataset._replace(validation=None)).to_bytes()

    @cached_property
    def dataset(self) -> Dataset:
        if self._logged:
            return self._logged
        from simlab.identification.synthetic import synthetic_dataset  # which loads those filters too

        return synthetic_dataset(self.robot, self.config.engine, self.config.cutoff, self.spec.training_seeds[0])

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        return self.dataset.about.labels

    @cached_property
    def figure(self) -> Figure:
        return robot_figure(self.robot.model, self.config.model, self.assets)

    def wording(self) -> Wording:
        dataset, units = self.dataset, {name: self.robot.unit(unit) for name, unit in UNITS.items() if unit}
        cases = dataset.validation.cases if dataset.validation else range(len(dataset.held_out))
        starts = [(case, part.times.min()) for case, part in zip(cases, dataset.held_out, strict=True)]
        logs = [
            LogSpan(name=name, seconds=last - first, start=min(time for own, time in starts if own == case) - first)
            for case, (name, first, last) in enumerate(dataset.about.spans[: max(cases) + 1])
        ]
        return Wording(units=units | {"cost": units["torque_rmse"]}, baseline=BASELINE, logs=logs)

    def metric_names(self) -> Sequence[str]:
        return self.judge.metrics[:7]  # the observation has one shape in every revision

    def limits(self) -> dict[str, Any]:
        about = self._logged.about if self._logged else None
        gravity = {"gravity": list(about.gravity)} if about and about.gravity else {}
        return super().limits() | gravity | {"logs": about.logs if about else None}

    def cases(self, seeds: Sequence[int]) -> Sequence[int]:
        validation = self.dataset.validation
        return range(validation.cases.max() + 1 if validation else len(self.dataset.held_out))

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        parts = self.dataset.training
        outcomes = [self.judge.outcomes(candidate, parts) for candidate in candidates]
        residuals = [np.ravel([one.predicted - one.measured for one in own]) for own in outcomes]
        return replace(self._judged(candidates, outcomes, range(len(parts)), traced), residuals=np.array(residuals))

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        outcomes = [[pooled(own[case].values()) for case in cases] for own in map(self.held_out, candidates)]
        return self._judged(candidates, outcomes, cases, traced)

    def held_out(self, candidate: Floats) -> list[dict[int, FitOutcome]]:
        """For each case, the outcome in each split.

        The fit to all the data has seen every row, so each split's own fit stands in for it. The start parameters have
        seen none. Any other candidate comes from the training parts, so only the first split is held out from it.
        """
        return _held_out(self, np.asarray(candidate, float).tobytes())

    def leakage(self) -> str | None:
        return None if self.config.log is None else "the caller can read the log"

    def training_data(self) -> dict[str, Floats]:
        """`regressor` @ `Dynamics.linear()` predicts `torque`. The states are (recordings, rows, joints)."""
        parts = self.dataset.training
        states = np.array([part.states for part in parts]).swapaxes(0, 1)
        matrix = np.array([self.judge.regressor_of(part) for part in parts])
        return {"regressor": matrix, **dict(zip(States._fields, states, strict=True))}

    def _judged(
        self, candidates: Floats, outcomes: list[list[FitOutcome]], cases: Sequence[int], traced: bool
    ) -> Evaluation:
        metrics = {name: np.full((len(candidates), len(cases)), np.nan) for name in self.judge.metrics}
        deviation = torque_deviation(self.dataset.training)
        for row, (candidate, own) in enumerate(zip(candidates, outcomes, strict=True)):
            if self.bounds.could_exist(self.judge.dynamics(candidate)):
                found = [outcome.metrics(deviation) for outcome in own]
                for name, values in metrics.items():
                    values[row] = [one[name] for one in found]
        return Evaluation.judged(
            self.gates,
            cases,
            metrics["torque_rmse"],
            metrics,
            round(WINDOWS * WINDOW_STEPS * WINDOW_TIMESTEP, 9),
            ("invalid", INVALID_COST),
            traces=[self._trace(outcome) for own in outcomes for outcome in own] if traced else [],
        )

    def _trace(self, outcome: FitOutcome) -> Trace:
        rows = np.argsort(outcome.times, kind="stable")[:: len(outcome.times) // TORQUE_ROWS]
        times, position, torque, predicted = (signal[rows] for signal in outcome[:4])
        frames = {"time": times - times[0], "position": position, "torque": torque, "predicted": predicted}
        errors, poses = np.abs(predicted - torque), self.figure.poses(position)
        signals = {"signal/error": errors, "signal/worst_error": errors.max(axis=1, keepdims=True)}
        return frames | signals | scene_frames({("body", "poses"): poses})


@lru_cache(2)
def _held_out(problem: Identification, content: bytes) -> list[dict[int, FitOutcome]]:
    """The evidence, the traces and the report each ask for the same two candidates."""
    candidate, parts, validation = np.frombuffer(content), problem.dataset.held_out, problem.dataset.validation
    if validation is None:
        return [{0: outcome} for outcome in problem.judge.outcomes(candidate, parts)]
    judged = [candidate] * (len(validation.split_fits) if np.array_equal(candidate, problem.parameters.start) else 1)
    found: list[dict[int, FitOutcome]] = [{} for _ in problem.cases([])]
    for split, one in enumerate(validation.split_fits if np.array_equal(candidate, validation.fit) else judged):
        own = np.flatnonzero(validation.splits == split)
        for index, outcome in zip(own, problem.judge.outcomes(one, [parts[index] for index in own]), strict=True):
            found[validation.cases[index]][split] = outcome
    if not all(found):
        raise BadInput("some logs have no motion that is held out from these parameters; judge them with test logs")
    return found
