"""Groups of Gymnasium environments, in this process or in another, so that slow ones can use all cores.

A group is first sent a call, and then asked for its result, so that the groups work at the same time.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Ints
from simlab.envs.child_process import ChildProcess, start_server
from simlab.errors import BadInput

MakeEnv: TypeAlias = Callable[[], gymnasium.Env[Any, Any]]


class EnvGroup:
    """Each call takes some of its environments, with an argument for each, and gives arrays with a row for each."""

    def __init__(self, make_env: MakeEnv, count: int) -> None:
        self._envs = [make_env() for _ in range(count)]

    def __call__(self, method: str, which: Ints, arguments: NDArray[Any]) -> list[NDArray[Any]]:
        """The observations; after a step also the rewards, and which are terminated and truncated."""
        calls = zip([self._envs[index] for index in which], arguments, strict=True)
        if method == "reset":
            return [np.array([env.reset(seed=int(seed))[0] for env, seed in calls])]
        return [np.array(column) for column in zip(*[env.step(action)[:4] for env, action in calls], strict=True)]

    def send(self, *request: Any) -> None:
        self._request = request

    def receive(self) -> list[NDArray[Any]]:
        return self(*self._request)


def make_groups(make_env: MakeEnv, counts: Sequence[int]) -> list[EnvGroup | ChildProcess]:
    """The first is in this process. So are all, if another process cannot make the environment."""
    with suppress(ChildProcessError, EOFError, pickle.PicklingError, TypeError):
        others = [start_server(partial(EnvGroup, make_env, count)) for count in counts[1:]]
        first = EnvGroup(make_env, counts[0])
        for other in others:
            other.receive()
        return [first, *others]
    return [EnvGroup(make_env, count) for count in counts]


def result_of(group: EnvGroup | ChildProcess) -> list[NDArray[Any]]:
    try:
        return group.receive()
    except (ChildProcessError, EOFError) as error:
        raise BadInput(
            f"an environment failed in its own process, as --threads 1 would show in this one: {error}"
        ) from None
