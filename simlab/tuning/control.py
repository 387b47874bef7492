"""A task and a controller as a problem. A case is a seed, and each candidate has its own world for each."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints, Rows
from simlab.controllers.controller import Controller, find_controller
from simlab.controllers.onnx_graph import ONNX
from simlab.controllers.random_actions import RANDOM
from simlab.envs.adapter import check_action
from simlab.envs.batch import RUNNING
from simlab.envs.config import TaskConfig
from simlab.envs.gym_task import GymTask
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.parts import JudgedBy, Presentation, TrainingDefaults, part
from simlab.envs.range_table import as_limits
from simlab.envs.seeds import EpisodeKey
from simlab.envs.task import Task, make_task
from simlab.envs.task_batch import TaskBatch
from simlab.envs.task_check import check_task
from simlab.errors import BadInput
from simlab.hashing import sha256
from simlab.tuning.batches import Batches
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import UNTUNED, Wording
from simlab.tuning.problem import Baseline, Problem, ProblemSpec
from simlab.tuning.rollout import Episodes, gather, roll_out
from simlab.tuning.stretches import StretchChecker, StretchRecorder
from simlab.tuning.twins import NUDGE

if TYPE_CHECKING:
    from simlab.physics.drawing.figure import Figure

MOST_COPIED_PARAMETERS = 1000
"""A larger candidate gets a controller of its own: a copy of a network for each world would fill the memory."""


class ControlProblem(Problem[TaskConfig]):
    """Its `task` may be a `GymTask`, which has what controllers and this class need of one."""

    def __init__(self, spec: ProblemSpec, task: Task[Any], threads: int | None) -> None:
        super().__init__(spec, task.config, task.assets, threads)
        self.task, self._defaults, shown = task, part(TrainingDefaults, task), part(Presentation, task)
        self.controller = find_controller(str(spec.controller), task)
        self.parameters = Parameters(*self.controller.parameters(task), *self._defaults.tuned)
        self.budget, self.in_config = self._defaults.budget, list(self._defaults.tuned.layout.shapes)
        self.ranges = task.ranges if isinstance(task, GymTask) else task.config.ranges
        for name in self.ranges.keys() & self.in_config:
            raise BadInput(f"ranges: {name} is tuned and frozen with the controller, so it cannot also be drawn")
        self.gates, self.allowed_failures = task.gates, task.config.allowed_failures
        self.plots, self.labels = shown.plots, shown.labels
        self.frames = 1 + (task.max_actions if isinstance(task, GymTask) else task.horizon_steps // task.action_steps)
        self._guide: StretchRecorder | StretchChecker | None = None
        self.batches = Batches(task, threads)

    @property
    def engine(self) -> str | None:
        return self.batches.latest().engine_name

    @cached_property
    def judged_by(self) -> JudgedBy:
        return self._defaults.judged_by or ("success" if self._can_succeed() else "return")

    def _can_succeed(self) -> bool:
        """Whether the task's `ends` names success, at once or at any point of an idle episode."""
        with np.errstate(all="ignore"):  # no episode may have begun
            if "success" in self.task.ends(cast(TaskBatch, self.batches.latest()).worlds):
                return True
        batch = cast(TaskBatch, self.batches.new(1))
        batch.reset(np.arange(1), [EpisodeKey(0)])
        while not (named := "success" in self.task.ends(batch.worlds)) and batch.reason[0] == RUNNING:
            batch.step(np.zeros((1, batch.action_size)))
        return named

    def judged_by_success(self) -> Self:
        problem = copy(self)
        problem.judged_by = "return" if isinstance(self.task, GymTask) else "success"
        return problem

    def starts(self, cases: Sequence[int]) -> Sequence[Hashable]:
        hashes = []
        for piece in self.batches.pieces(len(cases)):
            seeds = cases[piece]
            batch = self.batches.of_size(len(seeds))
            batch.reset(np.arange(len(seeds)), [EpisodeKey(seed) for seed in seeds])
            hashes += [sha256(row.tobytes()) for row in batch.dump()]
        return hashes

    def guided(self, guide: StretchRecorder | StretchChecker) -> Self:
        problem = copy(self)
        problem._guide = guide
        return problem

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        return self._evaluate(candidates, np.ones(len(candidates)), cases, traced)

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        """The quickest gains lie at the edge of stability, where the next unseen seed tips them over. So a seed
        counts as solved only if it is also solved with every action `gain_margin` times as strong.
        """
        margin, cases, count = self.config.gain_margin, self.spec.training_seeds, len(candidates)
        training = self.in_training
        training = training.guided(self._guide) if self._guide else training
        if margin == 1:
            return training.evaluate(candidates, cases, traced=traced)
        both = training._evaluate(np.tile(candidates, (2, 1)), np.repeat([1, margin], count), cases, traced)
        fragile = both.success[:count] & ~both.success[count:]
        return Evaluation(
            cases,
            cost=np.where(fragile, both.cost[count:], both.cost[:count]),
            success=both.success[:count] & ~fragile,
            reason=np.where(fragile, "no_margin", both.reason[:count]),
            time=both.time[:count],
            metrics={name: values[:count] for name, values in both.metrics.items()},
            traces=both.traces[: count * len(cases)],
            returns=None if both.returns is None else both.returns[:count],
            judged_by=both.judged_by,
        )

    def evaluate_callable(
        self, policy: Callable[[Floats], ArrayLike], cases: Sequence[int], batched: bool
    ) -> Evaluation:
        """Trace a user's own policy, which takes one observation unless it is `batched`, and may have a `reset`."""

        def for_batch_of_one(observations: Floats) -> Floats:
            action, is_gym = policy(observations[0]), isinstance(self.task, GymTask)
            return check_action(np.ravel(action) if is_gym else action, (self.task.action_size,))[None]

        parts = []
        for seeds in [cases] if batched else [[seed] for seed in cases]:
            getattr(policy, "reset", lambda: None)()
            batch, own = self.batches.of_size(len(seeds)), policy if batched else for_batch_of_one
            parts.append(roll_out(batch, own, seeds, traced=True, judged_by=self.judged_by))
        return gather(parts, cases, self.judged_by)

    def check_rules(self) -> None:
        """simlab's own tasks are tried in its tests."""
        if not type(self.task).__module__.startswith("simlab."):
            check_task(self.in_training.task, *self.spec.training_seeds[:1])

    def guesses(self) -> Floats:
        if not (guessed := self._defaults.guesses()):
            return super().guesses()
        layout, count = self.parameters.layout, len(next(iter(guessed.values())))
        rows = layout.join({**layout.split(self.parameters.start), **guessed}, (count,))
        return rows.clip(self.parameters.low, self.parameters.high)

    def explain(self, metrics: dict[str, Floats]) -> list[str]:
        return part(Presentation, self.task).explain(metrics)

    def wording(self) -> Wording:
        seen, name = {"action", *self.task.observation.shapes}, self._defaults.baseline
        units = {figure: unit for figure, unit in part(Presentation, self.task).units.items() if figure not in seen}
        if getattr(type(self.task), "cost", None) is Task.cost:
            units["cost"] = "s"
        state = "as tuned for the default config" if self._defaults.baseline_is_tuned else "untuned"
        plain = {RANDOM: "random actions", "zero": "zero actions"}.get(name, f"the controller {name}, {state}")
        return Wording(units=units, baseline=plain + ", with the start parameters" * bool(self.in_config))

    @property
    def figure(self) -> "Figure | None":
        return self.batches.latest().figure

    def make_controller(self, candidates: Floats) -> Controller:
        """For one episode in as many worlds as there are candidates."""
        return self.controller(self.task, self.parameters.layout.split(candidates))

    def baselines(self) -> dict[str, Baseline]:
        baselines = {}
        names: dict[str, str | None] = {
            "baseline": self._defaults.baseline,
            UNTUNED: self.spec.controller,
            **{one: one for one in self._defaults.controls},
        }
        if self.spec.controller in (self._defaults.baseline, ONNX) or self._defaults.baseline == RANDOM:
            del names[UNTUNED]
        if self.judged_by == "return" and self._defaults.baseline != RANDOM:
            names[RANDOM] = RANDOM
        for name, controller in names.items():
            problem = self._variant(self.task, controller)
            baselines[name] = Baseline(problem, problem.parameters.start)
        return baselines

    def leakage(self) -> str | None:
        if self._defaults.held_out_config:
            return "the caller can open the held-out part as an environment"
        return "every seed gives the same episode" if len(set(self.starts([0, 1]))) == 1 else None

    def limits(self) -> dict[str, Any]:
        of_judging = {"success_reward", "failure_penalty", "gain_margin", "allowed_failures", "min_return"}
        ranges = as_limits(self.ranges)
        left_out = {*of_judging, *self.in_config} | ({"ranges"} if ranges else set())
        fixed = self.config.model_dump(mode="json", exclude=left_out)
        return self._defaults.limits(fixed) | ranges

    @property
    def in_training(self) -> "ControlProblem":
        """The same problem, in the task as training has it."""
        return self._with_training_config if self._defaults.training_config else self

    @cached_property
    def _with_training_config(self) -> "ControlProblem":
        task = make_task(self.spec.task, {**self.spec.config, **self._defaults.training_config}, self.assets)
        return self._variant(task, self.spec.controller)

    def _variant(self, task: Task[Any], controller: str | None) -> "ControlProblem":
        """It is judged as this one is. On the same task, it also shares the batches."""
        problem = ControlProblem(self.spec.model_copy(update={"controller": controller}), task, self.threads)
        problem.judged_by = self.judged_by
        if task is self.task:
            problem.batches = self.batches
        return problem

    def _evaluate(self, candidates: Floats, gains: Floats, cases: Sequence[int], traced: bool) -> Evaluation:
        owners, seeds = np.arange(len(candidates)).repeat(len(cases)), list(cases) * len(candidates)
        pieces = self.batches.pieces(len(seeds))
        parts = [self._run(candidates, gains, owners[piece], seeds[piece], traced) for piece in pieces]
        return gather(parts, cases, self.judged_by)

    def _run(self, candidates: Floats, gains: Floats, owners: Ints, seeds: Sequence[int], traced: bool) -> Episodes:
        """An episode for each seed. `owners` has the index of its candidate and gain."""
        values = self.parameters.layout.split(candidates)

        def play(rows: Rows, twins: int = 0, **how: Any) -> Episodes:
            own, own_seeds = owners[rows], np.array(seeds, object)[rows].tolist()
            model = {name: _for_model(values[name][own], self.task.model_parameters[name]) for name in self.in_config}
            batch, options = self.batches.of_size(len(own)), {"parameters": model} if model else None
            drivers, gain = candidates, gains[own, None]
            if twins:  # whose controllers are nudged, as if they rounded otherwise
                drivers = np.vstack([candidates, candidates * (1 + NUDGE)])
                own = np.concatenate([own[:-twins], own[-twins:] + len(candidates)])
            policy, how = self._policy(drivers, own, own_seeds), how | {"twins": twins, "judged_by": self.judged_by}
            return roll_out(batch, lambda seen: policy(seen) * gain, own_seeds, options, **how)

        if self._guide is None:
            return play(slice(None), traced=traced)
        places = {case: place for place, case in enumerate(self._guide.cases)}
        numbers = np.array([places[seed] for seed in seeds]) + len(places) * (gains[owners] != 1)
        return self._guide.run(play, numbers, traced)

    def _policy(self, candidates: Floats, owners: Ints, seeds: Sequence[int]) -> Callable[[Floats], Floats]:
        """Drives world i with the candidate `owners[i]`, for one episode."""
        if (size := candidates.shape[1]) <= MOST_COPIED_PARAMETERS:
            controller = self.make_controller(candidates[owners])
            controller.seeds = seeds
            return controller
        blocks = []
        for first, stop in pairwise([0, *np.flatnonzero(np.diff(owners)) + 1, len(owners)]):
            controller = self.make_controller(np.broadcast_to(candidates[owners[first]], (stop - first, size)))
            controller.seeds = seeds[first:stop]
            blocks.append((controller, slice(first, stop)))
        return lambda seen: np.concatenate([controller(seen[worlds]) for controller, worlds in blocks])


def _for_model(values: Floats, parameter: Parameter) -> Floats:
    """One number for each world stands for all of an array's entries."""
    return values.reshape(values.shape + (1,) * (1 + np.ndim(parameter.start) - values.ndim))
