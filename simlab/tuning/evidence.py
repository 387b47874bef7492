"""Results as plain data: what `--json` prints, a pack stores and a replay shows."""

from typing import Annotated, TypeAlias, TypeVar

from pydantic import FailFast, Field, JsonValue

from simlab.controllers.file import ControllerName
from simlab.envs.plots import Plot
from simlab.tuning.intervals import Interval
from simlab.tuning.seal import Seal
from simlab.validation import StrictModel

Values: TypeAlias = dict[str, JsonValue]
"""Parameters by name, each a number or a (nested) list of numbers."""


UNTUNED = "untuned"

T = TypeVar("T")
Many: TypeAlias = Annotated[list[T], FailFast()]
"""A stranger's list may be long and all wrong, and noting every fault would take gigabytes."""


class Episode(StrictModel):
    seed: int
    success: bool
    reason: str
    time: float
    metrics: dict[str, float | None]
    """None where a numerical failure left a metric undefined."""
    same_as: int | None = Field(None, exclude_if=lambda seed: seed is None)
    """The seed of an earlier episode that this one repeats. Summaries count that one alone."""


class Summary(StrictModel):
    episodes: int
    successes: int
    mean_time: float
    mean_cost: float
    success_interval: Interval | None = None
    """Of the share of successes. Like every interval here, at 95% confidence."""
    time_interval: Interval | None = None


class PairedDifference(StrictModel):
    """The result less a baseline, paired by seed."""

    only_result_succeeds: int
    only_rival_succeeds: int
    success_difference: float
    success_interval: Interval | None
    cost_difference: float
    cost_interval: Interval | None


class Verdict(StrictModel):
    """One gate, judged on the worst case."""

    metric: str
    unit: str
    limit: float
    value: float | None
    passed: bool


class Evidence(StrictModel):
    """How one set of parameters did, beside what it is compared with on the same seeds."""

    task: str
    engine: str | None
    controller: ControllerName
    parameters: Values = {}
    passed: bool
    gates: Many[Verdict]
    labels: Many[str]
    """Cautions that belong beside the result, such as that the motion is synthetic."""
    summary: Annotated[dict[str, Summary], FailFast()]
    """For "result", then "baseline" and each negative control where they were run."""
    episodes: Many[Episode]
    baseline: Many[Episode]
    controls: Annotated[dict[str, Many[Episode]], FailFast()]
    plots: Many[Plot]
    untuned: Many[Episode] = []
    """The same controller with its start parameters, where that is not the baseline."""
    comparisons: Annotated[dict[str, PairedDifference], FailFast()] = {}
    """With the "baseline", and with "untuned"."""

    def runs(self) -> dict[str, list[Episode]]:
        """Everyone's episodes, by the names in the summary."""
        named = {"result": self.episodes, "baseline": self.baseline, UNTUNED: self.untuned}
        return self.controls | {name: episodes for name, episodes in named.items() if episodes}


class Round(StrictModel):
    """One round of a search, on the training cases."""

    candidates: int
    """Tried so far."""
    best_cost: float
    """Of the best candidate so far."""
    median_cost: float
    """Of this round's candidates."""


class SearchHistory(StrictModel):
    """How the parameters were found."""

    optimiser: str
    seed: int
    candidates: int
    rounds: Many[Round]
    seal: Seal | None = None
    """Where a server kept the test from whoever searched."""
