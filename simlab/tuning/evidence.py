"""Results as plain data: what `--json` prints, a pack stores and a replay shows."""

from math import inf
from typing import Annotated, TypeAlias, TypeVar

from pydantic import ConfigDict, FailFast, Field, JsonValue

from simlab.controllers.file import ControllerName
from simlab.envs.parts import JudgedBy
from simlab.envs.plots import Plot
from simlab.tuning.intervals import Interval
from simlab.tuning.seal import Seal
from simlab.validation import StrictModel

Values: TypeAlias = dict[str, JsonValue]
"""Parameters by name, each a number or a (nested) list of numbers."""


UNTUNED, UNKNOWN = "untuned", "unknown"
UNKNOWN_TRAINING = "Not all seeds that it was trained on are known, so these may not be held out"

T = TypeVar("T")
Many: TypeAlias = Annotated[list[T], FailFast()]
"""A stranger's list may be long and all wrong, and noting every fault would take gigabytes."""
Stated: TypeAlias = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
"""A field that is left out where it has no value."""


class Episode(StrictModel):
    model_config = ConfigDict(serialize_by_alias=True)

    seed: int
    success: bool | None
    """None, like every figure about success, where episodes are judged by return."""
    reason: str
    time: float
    episode_return: Stated[float] = Field(None, alias="return")
    """The sum of its rewards, if the problem has any."""
    metrics: dict[str, float | None]
    """None where a numerical failure left a metric undefined."""
    same_as: Stated[int] = None
    """The seed of an earlier episode that this one repeats. Summaries count that one alone."""

    @property
    def merit(self) -> float:
        """What it is judged by: its return, or 1 for a success and 0 for a failure."""
        return (self.episode_return or 0.0) if self.success is None else float(self.success)


class Summary(StrictModel):
    episodes: int
    successes: int | None
    mean_time: float
    mean_cost: float
    success_interval: Interval | None = None
    """Of the share of successes. Like every interval here, at 95% confidence."""
    time_interval: Interval | None = None
    mean_return: Stated[float] = None
    return_interval: Stated[Interval] = None


class PairedDifference(StrictModel):
    """The result less a baseline, paired by seed."""

    only_result_succeeds: int | None
    only_rival_succeeds: int | None
    success_difference: float | None
    success_interval: Interval | None
    cost_difference: float
    cost_interval: Interval | None
    return_difference: Stated[float] = None
    return_interval: Stated[Interval] = None


class Verdict(StrictModel):
    """One gate. It is judged on the worst case, unless its metric says that it is a mean."""

    metric: str
    unit: str
    limit: float
    value: float | None
    passed: bool
    at_least: Stated[bool] = None
    """Whether the limit is the least that passes, and not the most."""


class LogSpan(StrictModel):
    """A case that is a log, of which a trace holds only some samples. Times are in seconds."""

    name: str
    seconds: float
    start: float
    """When, in the log, its trace begins."""


class Wording(StrictModel):
    """What a page needs to explain the figures. Like labels, it is the author's."""

    units: dict[str, str] = {}
    """Of the metrics that have no gate, and of the "cost"."""
    baseline: str = ""
    """What the baseline is."""
    logs: Many[LogSpan] = []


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
    """With the "baseline", with "untuned", and with random actions where the return is judged."""
    judged_by: JudgedBy = "success"
    wording: Stated[Wording] = None

    def worst_first(self) -> list[int]:
        """The places of the result's episodes: by merit, then nearness to a gate, then time, then return."""
        limits = {gate.metric: gate.limit for gate in self.gates if gate.limit > 0}

        def goodness(episode: Episode) -> tuple[float, ...]:
            gated = [(value, limits[name]) for name, value in episode.metrics.items() if name in limits]
            share = max((inf if value is None else value / limit for value, limit in gated), default=0)
            return episode.merit, -share, -episode.time, episode.episode_return or 0

        return sorted(range(len(self.episodes)), key=lambda at: goodness(self.episodes[at]))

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


class CurvePoint(StrictModel):
    """A point of a learning curve: the episodes that ended since the last, with the noise of exploration."""

    steps: int
    mean_return: float
    success_rate: Stated[float] = None


class TrainingRun(StrictModel):
    """How the result of one of several search seeds did on the training cases."""

    seed: int
    summary: Summary


class SearchHistory(StrictModel):
    """How the parameters were found."""

    optimiser: str
    seed: int | None
    """None where it is unknown."""
    candidates: int
    rounds: Many[Round]
    origin: Stated[dict[str, str]] = None
    """What is known of a policy that was trained elsewhere, or of such a one that the search began with."""
    seal: Seal | None = None
    """Where a server kept the test from whoever searched."""
    steps: Stated[int] = None
    """How many actions a network learned from."""
    settings: Stated[Values] = None
    curve: Many[CurvePoint] = Field([], exclude_if=lambda items: not items)
    runs: Many[TrainingRun] = Field([], exclude_if=lambda items: not items)
    """Where this run was the best of several."""
    started_from: Stated[str] = None
    """The SHA-256 that names the pack or the controller file that the search began with."""

    @property
    def has_unknown_seeds(self) -> bool:
        return self.origin is not None and self.origin.get("training_seeds", UNKNOWN) == UNKNOWN

    def labels(self) -> list[str]:
        """The cautions that follow from it."""
        return [*(self.seal.labels() if self.seal else ()), *[UNKNOWN_TRAINING] * self.has_unknown_seeds]
