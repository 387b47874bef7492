"""The one interface that optimisers and packs know."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic import Field, JsonValue

from simlab.arrays import Floats
from simlab.envs.parameters import Parameters
from simlab.envs.seeds import MAX_SEEDS
from simlab.envs.task import Task
from simlab.tuning.evaluation import Evaluation
from simlab.validation import StrictModel


class ProblemSpec(StrictModel):
    """With the task's assets, all that it takes to set a problem up again."""

    task: str
    config: dict[str, JsonValue]
    controller: str
    training_seeds: list[int] = Field(max_length=MAX_SEEDS)
    held_out_seeds: list[int] = Field(max_length=MAX_SEEDS)


class Baseline(NamedTuple):
    """Something to compare a result with, on the same cases."""

    problem: "Problem"
    candidate: Floats


class Problem(ABC):
    """Parameters to find, cases to try them on, and gates to pass. A candidate is a flat vector of parameters."""

    optimiser = "simlab.tuning.cem:cross_entropy"
    """The function that suits it, as "module:name". That takes a `Search` and a random generator."""

    def __init__(self, spec: ProblemSpec, task: Task[Any], parameters: Parameters) -> None:
        self.spec, self.task, self.parameters = spec, task, parameters
        self.gates, self.plots, self.labels, self.budget = task.gates, task.plots, task.labels, task.budget

    @property
    def optimiser_name(self) -> str:
        return self.optimiser.rpartition(":")[2].replace("_", "-")

    @abstractmethod
    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        """Try every candidate on every case. No result depends on what else is evaluated with it."""

    @abstractmethod
    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        """Evaluate on the training cases, with whatever margin the problem asks for there."""

    @abstractmethod
    def make_controller(self, candidates: Floats) -> Callable[[Floats], Floats]:
        """What plays these candidates in the task's environment: one episode, in a world for each."""

    def cases(self, seeds: Sequence[int]) -> Sequence[int]:
        """What `evaluate` takes for these held-out seeds: themselves, unless the cases are fixed, as recordings are."""
        return seeds

    def baselines(self) -> dict[str, Baseline]:
        """The "baseline", then any negative controls."""
        return {"baseline": Baseline(self, self.parameters.start)}

    def leakage(self) -> str | None:
        """Why someone who knows the config, but not the seeds, could still know the held-out cases."""
        return None

    def training_data(self) -> dict[str, Floats]:
        """What someone needs to write a solver of their own, where the problem has such arrays."""
        return {}

    def limits(self) -> dict[str, Any]:
        """The conditions that the cases cover: a value, or `{"low": …, "high": …}`, for each that matters."""
        return self.task.limits()
