"""Any registered Gymnasium environment, described in the terms in which controllers and problems know a task."""

import inspect
import re
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, model_validator

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.envs.config import MAX_STEPS_PER_EPISODE, Config, MinReturn, Revision
from simlab.envs.layout import Layout
from simlab.envs.plots import Plot
from simlab.envs.range_table import read_ranges
from simlab.envs.runners import RUNNERS
from simlab.errors import BadInput
from simlab.physics.mujoco_log import silence_mujoco

ACTIONS_WITHOUT_A_LIMIT = 10_000
"""An episode of an environment that has no time limit is cut off after so many."""
MAX_SIZE = 100_000
PROBE_ACTIONS = 32
RESERVED = {"id", "render_mode", "disable_env_checker", "runner"}
LIKE_A_PATH = re.compile(r"[/\\:]|^[.~]")
SLOW_STEPS = {"steps": 300_000, "worlds": 32, "rollout": 64, "epochs": 10, "minibatch": 256, "discount": 0.98}
"""PPO's defaults where each step costs a Python call, so that it pays to learn more from each."""
UNREPEATABLE = "The environment does not repeat an episode from its seed, so nobody can verify these results"


class GymConfig(Config):
    """Any other field is a keyword argument of the environment."""

    model_config = ConfigDict(extra="allow")
    gain_margin: ClassVar[float] = 1.0
    allowed_failures: ClassVar[float] = 0.0

    max_episode_steps: int | None = Field(None, ge=1, le=MAX_STEPS_PER_EPISODE, description="If not its own")
    min_return: MinReturn = None
    revision: Revision = Field(1, le=1)

    @model_validator(mode="after")
    def _check_keywords(self) -> Self:
        """A stranger's pack may hold this config, so it can name no file, module or address."""
        for name, value in (self.model_extra or {}).items():
            if name in RESERVED:
                raise ValueError(f"{name} cannot be set here")
            if any(LIKE_A_PATH.search(text) for text in _texts(value)):
                raise ValueError(
                    f"{name:.60} seems to name a file or a module, which a pack may not do; "
                    "register the environment with that argument in a module of your own, and --import it"
                )
        return self


class Probe(NamedTuple):
    """What the start of one episode, played twice, shows of an environment."""

    repeats: bool
    step_seconds: float


class GymTask:
    """A Gymnasium environment with flat observations, and continuous or discrete actions. It is judged by return."""

    Config = GymConfig
    baseline, controller, judged_by = "random_actions", "mlp", "return"
    held_out_seeds = 20
    control_bounds: Mapping[str, float] = {}
    gates = ()
    plots = (
        Plot(signal="return", title="Return so far", unit=""),
        Plot(signal="reward", title="Reward", unit=""),
        Plot(signal="action", title="Action", unit=""),
    )

    def __init__(self, name: str, config: GymConfig, assets: Assets) -> None:
        self.name, self.config, self.assets, spec = name, config, assets, gymnasium.spec(name)
        self._spec = spec
        self.max_actions = config.max_episode_steps or spec.max_episode_steps or ACTIONS_WITHOUT_A_LIMIT
        self.keywords = {**spec.kwargs, **(config.model_extra or {})}
        is_ours = spec.entry_point == "simlab.envs.runner_envs:RunnerEnv" and not spec.additional_wrappers
        self.runner: str | None = self.keywords.pop("runner") if is_ours else None
        """Which of simlab's own benchmarks it is, if any. Those run as one native batch."""
        self.ranges = read_ranges(self.keywords.get("ranges", {})) if self.runner else {}
        self.ppo = RUNNERS[self.runner].ppo if self.runner else SLOW_STEPS
        with self.make_env() as env:
            declared = inspect.signature(type(env.unwrapped).__init__).parameters.values()
            defaults = {one.name: one.default for one in declared} | spec.kwargs
            self.default_keywords = {name: one for name, one in defaults.items() if isinstance(one, int | float | str)}
            self._read_observations(env.observation_space)
            self._read_actions(env.action_space)
            self.env_class, self.render_modes = type(env.unwrapped), env.metadata.get("render_modes") or ()
            self.control_period = float(getattr(env.unwrapped, "dt", 0) or 1 / (env.metadata.get("render_fps") or 1))

    def make_env(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        keywords = {**(self.config.model_extra or {}), **({"render_mode": render_mode} if render_mode else {})}
        if "mujoco" in str(self._spec.entry_point):
            silence_mujoco()
        try:
            return gymnasium.make(self._spec, self.max_actions, disable_env_checker=True, **keywords)
        except Exception as error:  # an environment may refuse its arguments with any error
            raise BadInput(f"Gymnasium cannot make {self.name}: {error!s:.400}") from None

    def for_env(self, actions: Floats) -> NDArray[Any]:
        """A controller's actions, (worlds, action_size), as members of the environment's action space."""
        actions = np.clip(actions, self.action_low, self.action_high)
        return (actions.round() if self.action_choices else actions).astype(self._dtype).reshape(-1, *self._shape)

    @cached_property
    def labels(self) -> list[str]:
        return [] if self.runner or self.probe.repeats else [UNREPEATABLE]

    @cached_property
    def probe(self) -> Probe:
        with self.make_env() as env:
            (first, _), (second, seconds) = self._play(env), self._play(env)
        return Probe(np.array_equal(first, second, equal_nan=True), seconds)

    def _play(self, env: gymnasium.Env[Any, Any]) -> tuple[Floats, float]:
        """The observations and rewards of some random actions, and a step's usual time."""
        actions = self.for_env(np.random.default_rng(0).uniform(-1, 1, (PROBE_ACTIONS, self.action_size)))
        seen, seconds = [self._checked(env.reset(seed=0)[0], 0)], []
        for action in actions:
            began = time.perf_counter()
            observation, reward, terminated, truncated, _ = env.step(action)
            seconds.append(time.perf_counter() - began)
            seen.append(self._checked(observation, reward))
            if terminated or truncated:
                break
        return np.array(seen), float(np.median(seconds))

    def _checked(self, observation: Any, reward: Any) -> Floats:
        if np.shape(observation) != (shape := self.observation_space.shape):
            raise BadInput(
                f"{self.name} gave an observation of the shape {np.shape(observation)}, but its space has {shape}"
            )
        if np.size(reward) != 1:
            raise BadInput(f"{self.name} gave a reward of the shape {np.shape(reward)}, and not one number")
        return np.append(observation, reward)

    def _read_observations(self, space: gymnasium.Space[Any]) -> None:
        if not isinstance(space, Box) or len(space.shape) != 1 or not 0 < space.shape[0] <= MAX_SIZE:
            raise BadInput(
                f"{self.name} observes {space!s:.120}, but simlab needs a flat Box of at most {MAX_SIZE:,} numbers; "
                "register it inside gymnasium.wrappers.FlattenObservation"
            )
        self.observation_space, self.observation = space, Layout(observation=space.shape)

    def _read_actions(self, space: gymnasium.Space[Any]) -> None:
        self.action_choices: int | None = None
        if isinstance(space, Discrete):
            low, high, self.action_choices = space.start, space.start + space.n - 1, int(space.n)
        elif isinstance(space, Box) and space.dtype is not None and space.dtype.kind == "f" and space.low.size:
            low, high = space.low, space.high
        else:
            raise BadInput(
                f"{self.name} takes actions from {space!s:.120}, but simlab needs a Box of floats or a Discrete"
            )
        self.action_low, self.action_high = (np.ravel(bound).astype(float) for bound in (low, high))
        self.action_size, self._dtype, self._shape = len(self.action_low), space.dtype, space.shape or ()


def _texts(value: object) -> list[str]:
    """All the text in a JSON value."""
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return [value] if isinstance(value, str) else []
