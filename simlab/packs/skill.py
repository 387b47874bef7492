"""A pack's frozen parameters, ready to drive an environment."""

import warnings
from collections.abc import Callable
from typing import Any, cast

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.assets import FOLDER
from simlab.envs.config import with_engine
from simlab.envs.gym_task import GymTask
from simlab.envs.range_table import is_range
from simlab.envs.task_batch import TaskBatch
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.packs import manifest
from simlab.packs.claim import read_claim
from simlab.packs.manifest import Pack, open_pack
from simlab.tuning.catalogue import make_problem, stored_problem
from simlab.tuning.control import ControlProblem
from simlab.tuning.problem import Problem
from simlab.validation import finite_array


class Skill:
    """Call it with an observation, or with a batch of them, for an action."""

    def __init__(self, pack: Pack) -> None:
        self.pack, claim = pack, read_claim(pack)
        self.problem = stored_problem(claim.spec, pack.members)
        self.spec, self.evidence, self.parameters = self.problem.spec, claim.evidence, claim.evidence.parameters
        self.history = claim.training.search
        self._candidate = self.problem.parameters.vector(self.parameters)
        self.limits, self._tested = self.problem.limits(), self.problem
        self._controller: Callable[[Floats], Floats] | None = None
        self._worlds = 0

    @property
    def task(self) -> Any:
        """The task that it drives. None if its problem is not a task's."""
        return getattr(self.problem, "task", None)

    @property
    def config(self) -> dict[str, Any]:
        """Keywords for `gym.make` or `gym.make_vec`, with the model parameters that the skill sets."""
        if isinstance(self.task, GymTask):
            return {"max_episode_steps": self.task.max_actions, **(self.task.config.model_extra or {})}
        tuned, assets = {name: self.parameters[name] for name in self.problem.in_config}, self.problem.assets
        return {**self.problem.spec.config, **tuned, **({"assets": assets} if assets else {})}

    def make_env(self, **changes: Any) -> gymnasium.Env[Any, Any]:
        """The environment that the skill was tested in, with any changes to its config. The skill then drives it."""
        render_mode, spec, assets = changes.pop("render_mode", None), self.spec, self.pack.members
        self.problem = make_problem(
            spec.task, spec.config | changes, spec.controller, assets=assets, as_configured=True
        )
        self.reset()
        for caution in self.cautions(self.problem):
            warnings.warn(caution, stacklevel=2)
        if isinstance(self.task, GymTask):
            return self.task.make_env(render_mode)
        return gymnasium.make(self.spec.task, render_mode=render_mode, **self.config)

    def reset(self) -> None:
        """Forget the last episode. Call this whenever the environment is reset."""
        self._controller = None

    def __call__(self, observation: ArrayLike) -> Floats:
        given = finite_array(observation, "an observation")
        size = self.task.observation.size if self.task else len(self.problem.metric_names()) + 1
        if given.ndim not in (1, 2) or given.shape[-1] != size:
            raise BadInput(f"an observation must have shape ({size},) or (worlds, {size}), not {given.shape}")
        batch = np.atleast_2d(given)
        if self._controller is None or self._worlds != len(batch):
            self._controller = self.problem.make_controller(np.tile(self._candidate, (len(batch), 1)))
            self._worlds = len(batch)
        actions = self._controller(batch)
        actions = self.task.for_env(actions) if isinstance(self.task, GymTask) else actions
        return actions if given.ndim == 2 else actions[0]

    def cautions(self, problem: Problem[Any]) -> list[str]:
        """A label, if another problem's conditions go beyond those that the skill was tested in."""
        if problem.spec.task != self.spec.task:
            return [f"Outside the pack's tested limits: it was tested on {self.spec.task}"]
        limits = problem.limits()
        limits = with_engine(limits, problem.engine) if limits.get("engine") == "auto" else limits
        if isinstance(tested := self._tested, ControlProblem) and (undrawn := tested.ranges.keys() - limits.keys()):
            drawn = cast(TaskBatch, tested.batches.latest()).ranges.known
            limits |= {name: np.array(drawn[name].start).tolist() for name in sorted(undrawn)}  # the model's own
        covered = (self.task.default_keywords if isinstance(self.task, GymTask) else {}) | self.limits
        beyond = [
            f"{name} is another file than was tested"
            if str(used).startswith(FOLDER)
            else f"{name} is {_written(used)}, but was tested at {self._tested_at(name)}"
            for name, used in limits.items()
            if not _within(used, covered.get(name))
        ]
        return [f"Outside the pack's tested limits: {'; '.join(beyond)}"] if beyond else []

    def _tested_at(self, name: str) -> str:
        return _written(self.limits[name]) if name in self.limits else "its default"


def load_skill(path: PathLike) -> Skill:
    """Load a pack's skill. This checks the hashes and runs none of the pack's code; `verify_pack` checks its claims.

    Args:
        path: A zip, the folder that holds it, or one that it was unpacked in.

    Returns:
        A callable from an observation, or a batch of them, to an action. Its `make_env()` gives the environment that
        it was tested in. Call its `reset()` with each reset of the environment.
    """
    with manifest.blaming(path):
        return Skill(open_pack(path))


def _within(used: Any, tested: Any) -> bool:
    if not is_range(tested):
        return bool(used == tested)
    low, high = (used["low"], used["high"]) if is_range(used) else (used, used)
    try:
        return bool(np.all(np.less_equal(tested["low"], low)) and np.all(np.less_equal(high, tested["high"])))
    except (TypeError, ValueError):  # no numbers, or those of another model
        return False


def _written(limit: Any) -> str:
    if is_range(limit):
        return " to ".join(f"{end!r:.80}" if np.ndim(end) else f"{end:g}" for end in (limit["low"], limit["high"]))
    return f"{limit!r:.80}"
