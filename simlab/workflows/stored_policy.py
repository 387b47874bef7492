"""A policy that was stored as a pack or as a controller file, and the problem that it is then run or trained in."""

import os
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from simlab.arrays import Floats
from simlab.controllers.file import read_controller_file
from simlab.envs.assets import Assets
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.hashing import sha256
from simlab.packs.manifest import PROBLEM, blaming, open_pack
from simlab.packs.skill import Skill, load_skill
from simlab.tuning.catalogue import make_problem
from simlab.tuning.control import ControlProblem
from simlab.tuning.evidence import UNKNOWN, Values
from simlab.tuning.problem import Problem, ProblemSpec


class StoredPolicy(NamedTuple):
    task: str | None
    controller: str | None
    values: Values
    digest: str
    what: str
    """How a message names it."""
    skill: Skill | None = None

    @classmethod
    def read(cls, policy: Skill | PathLike) -> Self:
        if not isinstance(policy, Skill | str | os.PathLike):
            raise BadInput(f"a policy is a callable, a skill or a file's path, not {policy!r:.60}")
        if isinstance(policy, Skill) or is_pack(policy):
            skill = policy if isinstance(policy, Skill) else load_skill(policy)
            return cls(skill.spec.task, skill.spec.controller, skill.parameters, skill.pack.digest, "the skill", skill)
        file = read_controller_file(policy)
        return cls(file.task, file.controller, file.parameters, sha256(file.to_json()), f"controller file {policy}")

    @property
    def assets(self) -> Assets:
        return self.skill.pack.members if self.skill else {}

    @property
    def origin(self) -> dict[str, str] | None:
        """None if simlab trained it. A controller file does not say how it was made."""
        return self.skill.history.origin if self.skill else {"kind": "controller file", "training_seeds": UNKNOWN}

    def config_for(self, task: str, changes: Mapping[str, object]) -> dict[str, object]:
        """A pack's own config holds on its own task."""
        return {**(self.skill.spec.config if self.skill and task == self.task else {}), **changes}

    def problem(self, task: str, config: Mapping[str, object], assets: Assets, **options: Any) -> Problem[Any]:
        """With the model parameters that it sets in the config, which decides their shape."""
        make = partial(make_problem, task, controller=self.controller or "baseline", **options)
        problem = make(config=config, assets={**assets, **self.assets})
        tuned = {name: self.values[name] for name in problem.in_config if name in self.values}
        return make(config=problem.spec.config | tuned, assets=problem.assets) if tuned else problem

    def candidate_in(self, problem: Problem[Any]) -> Floats:
        try:
            if isinstance(problem, ControlProblem):
                problem.controller.check_fit(problem.task, self.values)
            return problem.parameters.vector(self.values) if self.values else problem.parameters.start
        except BadInput as error:
            raise BadInput(f"{self.what}: {error}") from None


def task_of(policy: PathLike) -> str | None:
    """The task that a pack or a controller file names."""
    if not is_pack(policy):
        return read_controller_file(policy).task
    with blaming(policy):
        return open_pack(policy).read(PROBLEM, ProblemSpec).task


def is_pack(policy: PathLike) -> bool:
    return Path(policy).suffix.lower() == ".zip" or Path(policy).is_dir() or zipfile.is_zipfile(policy)
