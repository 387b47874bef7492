"""The one interface that trainers and packs know."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field, JsonValue

from simlab.arrays import Floats
from simlab.controllers.file import ControllerName
from simlab.envs.assets import Assets
from simlab.envs.config import Config
from simlab.envs.parameters import Parameters
from simlab.envs.parts import JudgedBy
from simlab.envs.plots import Plot
from simlab.envs.seeds import MAX_SEEDS
from simlab.envs.task import Gate
from simlab.tuning.cem import CrossEntropy
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import Wording
from simlab.tuning.trainer import Trainer
from simlab.validation import StrictModel

if TYPE_CHECKING:
    from simlab.physics.drawing.figure import Figure

ConfigT = TypeVar("ConfigT", bound=Config)


class ProblemSpec(StrictModel):
    """With its assets, all that it takes to set a problem up again. The config holds the engine and the revision."""

    task: str
    config: dict[str, JsonValue]
    controller: ControllerName
    training_seeds: list[int] = Field(max_length=MAX_SEEDS)
    """Empty where they are unknown."""
    held_out_seeds: list[int] = Field(max_length=MAX_SEEDS)


class Baseline(NamedTuple):
    """Something to compare a result with, on the same cases."""

    problem: "Problem[Any]"
    candidate: Floats


class Problem(ABC, Generic[ConfigT]):
    """Parameters to find, cases to try them on, and gates to pass. A candidate is a flat vector of parameters.

    Every task gives one. For another kind, subclass this, and register it with `simlab.register_problem`.
    """

    Config: type[ConfigT]
    parameters: Parameters
    trainer: type[Trainer] = CrossEntropy
    gates: Sequence[Gate] = ()
    allowed_failures = 0.0
    """The share of the held-out cases that may fail."""
    plots: Sequence[Plot] = ()
    labels: Sequence[str] = ()
    """Cautions to show beside every result."""
    training_seeds = held_out_seeds = 1
    """How many of each there are by default."""
    frames = 1
    """The most that a trace can have, if that may be thousands."""
    hides_truth = False
    """Whether the first training seed draws the answer, so that a sealed test must keep that seed secret."""
    in_config: Sequence[str] = ()
    """The parameters that are config fields too."""

    def __init__(self, spec: ProblemSpec, config: ConfigT, assets: Assets, threads: int | None) -> None:
        """`spec` has the seeds, and `assets` the files that `config` names. With no `threads`, use all cores."""
        self.spec, self.config, self.assets, self.threads = spec, config, assets, threads
        self.budget: int = getattr(config, "budget", 0)

    @classmethod
    def with_seeds(
        cls, name: str, config: ConfigT, assets: Assets, training: list[int], held_out: list[int], threads: int | None
    ) -> Self:
        seeds: dict[str, Any] = {"training_seeds": training, "held_out_seeds": held_out}
        return cls(ProblemSpec(task=name, config=config.plain(), controller=None, **seeds), config, assets, threads)

    @abstractmethod
    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        """Try every candidate on every case. No result depends on what else is evaluated with it."""

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        """Evaluate on the training cases, with whatever margin the problem asks for there."""
        return self.evaluate(candidates, self.spec.training_seeds, traced=traced)

    def check_rules(self) -> None:
        """Before any new result: raise `BadInput` if a quick trial shows that results would be wrong."""
        return

    def guesses(self) -> Floats:
        """Promising candidates, if the problem knows any, for a search to try first."""
        return np.zeros((0, self.parameters.layout.size))

    def explain(self, metrics: dict[str, Floats]) -> list[str]:
        """Why a candidate with these metrics, each (cases,), failed."""
        return []

    def wording(self) -> Wording:
        return Wording(baseline="the start parameters")

    @property
    def figure(self) -> "Figure | None":
        """The model that the poses in its traces place."""
        return None

    def metric_names(self) -> Sequence[str]:
        """Those that the problem's environment observes."""
        return [gate.metric for gate in self.gates]

    def make_controller(self, candidates: Floats) -> Callable[[Floats], Floats]:
        """What plays these candidates for one episode, in a world for each. By default, it proposes them."""
        low, high = self.parameters.low, self.parameters.high
        return lambda _observations: 2 * (candidates - low) / np.where(high > low, high - low, 1) - 1

    @property
    def engine(self) -> str | None:
        return getattr(self.config, "engine", None)

    @property
    def judged_by(self) -> JudgedBy:
        return "success"

    def judged_by_success(self) -> Self:
        """Itself, as an earlier pack's results were judged, before any could be judged by return."""
        return self

    def starts(self, cases: Sequence[int]) -> Sequence[Hashable]:
        """What each case starts from. Cases with the same start and the same results count as one."""
        return cases

    def guided(self, guide: Any) -> Self:
        """Itself, with its episodes run by one of the guides in `simlab.tuning.stretches`, if it has episodes."""
        return self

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
        return self.config.plain()
