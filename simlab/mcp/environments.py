"""Tools that step an environment, exactly as Python does."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from gymnasium.error import ResetNeeded
from mcp.server.mcpserver import Context, Image
from pydantic import BaseModel, Field

from simlab.errors import BadInput
from simlab.files import read_text, write_new
from simlab.interruption import check_cancelled
from simlab.mcp.arguments import Config, EnvName, Number, tunable_tasks
from simlab.mcp.folders import Folders
from simlab.mcp.tools import long_call, png
from simlab.registry import TASKS
from simlab.validation import load_json

if TYPE_CHECKING:
    from simlab.envs.single import TaskEnv

MAX_ENVIRONMENTS = 64
IDLE_SECONDS = 1800
"""When all places are taken, an environment that has not been used for this long gives up its own."""
MAX_REPEAT = 10_000


class Seen(BaseModel):
    env: str
    observation: dict[str, Any]
    info: dict[str, Any]
    action_size: int | None = None
    reward: float | None = None
    terminated: bool | None = None
    truncated: bool | None = None


class SavedFile(BaseModel):
    path: str


@dataclass
class _Open:
    env: "TaskEnv"
    lock: Lock = field(default_factory=Lock)
    used: float = field(default_factory=time.monotonic)


class Environments:
    def __init__(self, folders: Folders) -> None:
        self._folders, self._lock = folders, Lock()
        self._open: dict[str, _Open] = {}

    def make_env(self, task: EnvName, config: Config = None, seed: int = 0) -> Seen:
        """Open an environment and reset it. Free: it spends no run's budget."""
        from simlab.envs.single import TaskEnv

        if task in set(tunable_tasks()) - set(TASKS):
            raise BadInput(f"{task} has no environment here; tune it with start_run")
        with self._folders.guarding():
            made, name = TaskEnv(task, **self._folders.config(task, config or {})), f"env-{secrets.token_hex(6)}"
        observation, info = made.reset(seed=seed)
        with self._lock:
            if len(self._open) >= MAX_ENVIRONMENTS:
                oldest = min(self._open, key=lambda one: self._open[one].used)
                if time.monotonic() - self._open[oldest].used < IDLE_SECONDS:
                    raise BadInput(f"{MAX_ENVIRONMENTS} environments are open, which is the limit; close one")
                del self._open[oldest]
            self._open[name] = _Open(made)
        return _seen(name, made, observation, info, action_size=made.batch.action_size)

    def reset_env(self, env: str, seed: int | None = None, options: dict[str, Any] | None = None) -> Seen:
        """Begin a new episode. `options` may give model `parameters`, or the cable's `target`."""
        with self.using(env) as opened:
            return _seen(env, opened, *opened.reset(seed=seed, options=options))

    def step_env(
        self, env: str, action: list[Number], context: Context, repeat: Annotated[int, Field(ge=1, le=MAX_REPEAT)] = 1
    ) -> Seen:
        """Take an action, each entry from -1 to 1, `repeat` times or until the episode ends. Rewards are summed."""
        with self.using(env) as opened, long_call(context) if repeat > 1 else nullcontext():
            observation, total, terminated, truncated, info = opened.step(action)
            for _ in range(repeat - 1):
                if terminated or truncated:
                    break
                check_cancelled()
                observation, reward, terminated, truncated, info = opened.step(action)
                total += reward
            return _seen(env, opened, observation, info, reward=total, terminated=terminated, truncated=truncated)

    def snapshot_env(self, env: str) -> SavedFile:
        """Save an environment's whole state to a new JSON file, for restore_env."""
        with self.using(env) as opened:
            path = self._folders.inside(self._folders.output / "snapshots" / f"{secrets.token_hex(6)}.json")
            write_new({path: json.dumps(opened.snapshot()).encode()})
        return SavedFile(path=str(path))

    def restore_env(self, env: str, path: str) -> Seen:
        """Go on, bit for bit, from a snapshot of the same task and config."""
        snapshot = load_json(read_text(self._folders.inside(path)), path)
        with self.using(env) as opened:
            return _seen(env, opened, opened.restore(snapshot), opened.info())

    def look_at_env(self, env: str) -> Image:
        """A picture of the scene."""
        with self.using(env) as opened:
            return png(opened.picture())

    def close(self, env: str) -> None:
        with self.using(env), self._lock:
            self._open.pop(env, None)

    @contextmanager
    def using(self, name: str) -> Iterator["TaskEnv"]:
        if (entry := self._open.get(name)) is None:
            raise BadInput(f"there is no open environment {name!r:.60}; make_env opens one")
        with entry.lock:
            entry.used = time.monotonic()
            try:
                yield entry.env
            except ResetNeeded:
                raise BadInput("the episode has ended; call reset_env") from None


def _seen(name: str, env: "TaskEnv", observation: np.ndarray, info: dict[str, Any], **more: Any) -> Seen:
    return Seen(
        env=name, observation={key: part.tolist() for key, part in env.split(observation).items()}, info=info, **more
    )
