"""The optional parts beside a task's rules. A task changes one of their defaults by having a member of that name."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from simlab.arrays import Floats
from simlab.envs.parameters import Parameters
from simlab.envs.plots import Plot
from simlab.envs.worlds import Worlds
from simlab.physics.scene import Scene

if TYPE_CHECKING:
    from simlab.physics.drawing.figure import Figure

JudgedBy: TypeAlias = Literal["success", "return"]
LARGEST_BOUND = 1e7
"""A bound on an action beyond this, such as the largest float32, stands for none."""


class TrainingDefaults(NamedTuple):
    """How a task is trained, and what the result is compared with."""

    baseline: str = "zero"
    """The controller that, with its start parameters, stands beside every result."""
    controller: str | None = None
    """The one that training takes by default. With none it takes the baseline, or "mlp" if nothing else is tuned."""
    controls: Sequence[str] = ()
    """Controllers that ought to fail, to show that success takes skill."""
    tuned: Parameters = Parameters()
    """What training tunes besides the controller. Each is a config field too, and broadcasts to a model parameter."""
    guesses: Callable[[], Mapping[str, Floats]] = dict
    """Promising values of some of `tuned`, a row for each guess, for a search to try first."""
    budget: int = 320
    """How many candidates training tries."""
    training_seeds: int = 8
    held_out_seeds: int = 10
    training_config: Mapping[str, object] = {}
    """Config that `train` forces on its training episodes, such as {"split": "training"}."""
    held_out_config: Mapping[str, object] = {}
    tuning_config: Mapping[str, object] = {}
    """Other defaults for the config wherever `tuned` is searched for and frozen, and not just run as given."""
    limits: Callable[[dict[str, Any]], dict[str, Any]] = dict
    """From the config's values to the conditions that episodes cover: a value, or `{"low": …, "high": …}`, each."""
    engine_tolerance: float = 1e-6
    """How far apart its engines may put the body under the same actions, m."""
    baseline_is_tuned: bool = False
    """Whether its start parameters came from a search on the task's default config."""
    judged_by: JudgedBy | None = None
    """By default "return" if the task's `ends` has no "success"."""
    centre_line: Callable[[Worlds], Floats] | None = None
    """The points along a cable that `qualify` measures, (worlds, points, 3), m. By default it measures the model."""


class Learning(NamedTuple):
    """How a network best learns a task. None of it changes how the result is judged."""

    features: Callable[[Floats], Floats] | None = None
    """More inputs for the network: from (worlds, observation size) to (worlds, any size)."""
    learning_reward: Callable[[Worlds, dict[str, Floats]], Floats] | None = None
    """The reward to learn from, (worlds,), given the worlds after an action and the terms of the task's own."""
    ppo: Mapping[str, object] = {}
    """Other defaults for the fields of `simlab.tuning.ppo_settings.PpoSettings`."""


class ActionSpace(NamedTuple):
    """What a controller's actions may be. A task's are from −1 to 1, and a Gymnasium environment has its own."""

    action_low: Floats | float = -1.0
    action_high: Floats | float = 1.0
    action_choices: int | None = None
    """If an action is one whole number from `action_low` to `action_high`: how many there are."""

    def finite_bounds(self) -> tuple[Floats, Floats]:
        """The bounds, with a span of 2 where there is none."""
        has_low, has_high = np.abs(self.action_low) <= LARGEST_BOUND, np.abs(self.action_high) <= LARGEST_BOUND
        low = np.where(has_low, self.action_low, np.where(has_high, np.subtract(self.action_high, 2), -1.0))
        return low, np.where(has_high, self.action_high, low + 2)


class Presentation(NamedTuple):
    """What replays, pictures and agents are shown of a task."""

    scene: Callable[[Worlds], Scene] | None = None
    """What to draw besides the engine's model, such as goals. A "body" in it takes the model's place."""
    figure: "Figure | None" = None
    """The model whose poses `scene` gives, or other geometry for the engine's."""
    plots: Sequence[Plot] = ()
    plotted: Callable[[Worlds], dict[str, Floats]] = lambda worlds: {}
    """The present value of each plot's signal: (worlds, series)."""
    units: Mapping[str, str] = {}
    """Of the observation's parts, the metrics that have no gate, the "action" and the "cost"."""
    success_condition: str = ""
    """When an episode succeeds, as a sentence with the config's numbers. By default, the task's summary stands in."""
    labels: Sequence[str] = ()
    """Cautions to show beside every result."""
    explain: Callable[[dict[str, Floats]], list[str]] = lambda metrics: []
    """Why a result failed, from its episodes' metrics."""


PartT = TypeVar("PartT", bound=NamedTuple)


def part(kind: type[PartT], task: object) -> PartT:
    return kind(**{name: getattr(task, name) for name in kind._fields if hasattr(task, name)})  # type: ignore[call-overload]
