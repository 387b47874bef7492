"""Which training a checkpoint belongs to."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import JsonValue

from simlab.envs.seeds import MAX_SEEDS, format_seeds
from simlab.hashing import sha256
from simlab.installation import differences, fingerprint
from simlab.tuning.own_code import own_classes, own_modules
from simlab.tuning.ppo import Ppo
from simlab.tuning.problem import Problem
from simlab.tuning.trainer import Trainer
from simlab.validation import StrictModel


class Header(StrictModel):
    format: Literal["simlab checkpoint"] = "simlab checkpoint"
    version: Literal[1] = 1
    training: dict[str, JsonValue]
    """Everything that decides the rounds, under the name that an error gives it."""
    modules: dict[str, str]
    """A hash of each of the user's own modules."""

    @classmethod
    def of(cls, problem: Problem[Any], trainers: Sequence[Trainer], started_from: str | None) -> Self:
        spec, first = problem.spec, trainers[0]
        settings = first.settings.plain() if isinstance(first, Ppo) else {}
        training: dict[str, JsonValue] = {
            "task": spec.task,
            "controller": spec.controller,
            "--seeds": format_seeds(spec.training_seeds, MAX_SEEDS),
            "--eval-seeds": format_seeds(spec.held_out_seeds, MAX_SEEDS),
            **({f"PPO's {name}": value for name, value in settings.items()} or {"--budget": first.budget}),
            "--search-seed": first.seed,
            "--runs": len(trainers),
            "--policy": started_from,
            **{f"config field {name}": value for name, value in spec.config.items()},
            **fingerprint(),
        }
        modules = {
            f"the source of {name}": sha256((folder / file).read_bytes())[:12]
            for name, (folder, file) in own_modules(problem).items()
        }
        for kind in own_classes(problem):
            if kind.__module__ == "__main__":  # the rest of a script has to change, if only to say `resume=True`
                with suppress(OSError, TypeError):  # a prompt keeps no source
                    modules[f"the source of {kind.__name__}"] = sha256(inspect.getsource(kind).encode())[:12]
        return cls(training=training, modules=modules)

    def differences_from(self, ours: Self) -> str:
        if self.training.get("task") != ours.training["task"]:
            return differences({"task": self.training.get("task")}, ours.training)
        both_loaded = {name: digest for name, digest in self.modules.items() if name in ours.modules}
        return differences(dict.fromkeys(ours.training) | self.training | both_loaded, ours.training | ours.modules)
