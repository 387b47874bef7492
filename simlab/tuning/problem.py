"""The one interface that optimisers and packs know."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import Field, JsonValue

from simlab.arrays import Floats
from simlab.envs.parameters import Parameters
from simlab.envs.plots import Plot
from simlab.envs.seeds import MAX_SEEDS
from simlab.envs.task import Gate
from simlab.tuning.evaluation import Evaluation
from simlab.validation import Checked


class ProblemSpec(Checked):
    """All that it takes to set a problem up again."""

    task: str
    config: dict[str, JsonValue]
    controller: str
    training_seeds: list[int] = Field(max_length=MAX_SEEDS)
    held_out_seeds: list[int] = Field(max_length=MAX_SEEDS)


class Rival(NamedTuple):
    """Something to compare a result with, on the same cases."""

    problem: "Problem"
    candidate: Floats


class Problem(Protocol):
    """Parameters to find, cases to try them on, and gates to pass. A candidate is a flat vector of parameters."""

    spec: ProblemSpec
    parameters: Parameters
    gates: Sequence[Gate]
    budget: int
    """How many candidates training tries by default."""
    plots: Sequence[Plot]
    labels: Sequence[str]

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        """Try every candidate on every case. No result depends on what else is evaluated with it."""

    def practise(self, candidates: Floats) -> Evaluation:
        """Evaluate on the training cases, with whatever margin the problem asks for there."""

    def rivals(self) -> dict[str, Rival]:
        """The "baseline", then any negative controls."""

    def limits(self) -> dict[str, Any]:
        """The conditions that the cases cover: a value, or `{"low": …, "high": …}`, for each that matters."""
