"""What every way of finding a problem's parameters looks like from outside."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import SearchHistory

if TYPE_CHECKING:
    from simlab.tuning.problem import Problem


class TrainingProgress(NamedTuple):
    tried: int
    budget: int
    best_cost: float
    """For steps, the negative of the latest episodes' mean return, or NaN before any has ended."""
    unit: str = "candidates"
    """What `tried` and `budget` count: that, "steps" or "runs"."""


class Trained(NamedTuple):
    parameters: Floats
    history: SearchHistory


class ProgressStore(NamedTuple):
    """Where a trainer keeps what it needs to go on after an interruption."""

    load: Callable[[], Mapping[str, NDArray[Any]] | None]
    store: Callable[[Mapping[str, NDArray[Any]], Floats], None]
    """Takes that, and the latest candidate."""


@dataclass
class Trainer(ABC):
    """The same settings on the same problem give the same result."""

    name: ClassVar[str]

    budget: int
    """How many candidates it may try."""
    seed: int = 0
    start: Floats | None = None
    """In place of the problem's start parameters."""
    evaluate: Callable[[Floats], Evaluation] | None = None
    """In place of the problem's `evaluate_training`, for a caller who records candidates or spreads them out."""
    progress: Callable[[TrainingProgress], None] | None = None
    """Called after each round."""

    @abstractmethod
    def fit(self, problem: "Problem[Any]") -> Trained:
        """Find parameters, from the training cases alone."""
