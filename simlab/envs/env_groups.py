"""Groups of Gymnasium environments, in this process or in another, so that slow ones can use all cores.

A group is first sent a call, and then asked for its result, so that the groups work at the same time.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, TypeAlias, cast

import cloudpickle
import gymnasium
import numpy as np
from numpy.typing import NDArray

from simlab import offline
from simlab.arrays import Ints
from simlab.errors import BadInput

MakeEnv: TypeAlias = Callable[[], gymnasium.Env[Any, Any]]


class EnvGroup:
    """Each call takes some of its environments, with an argument for each, and gives arrays with a row for each."""

    def __init__(self, make_env: MakeEnv, count: int) -> None:
        self._envs = [make_env() for _ in range(count)]

    def send(self, method: str, which: Ints, arguments: NDArray[Any]) -> None:
        self._call = method, [self._envs[index] for index in which], arguments

    def receive(self) -> list[NDArray[Any]]:
        """The observations; after a step also the rewards, and which are terminated and truncated."""
        method, envs, arguments = self._call
        if method == "reset":
            return [np.array([env.reset(seed=int(seed))[0] for env, seed in zip(envs, arguments, strict=True)])]
        steps = [env.step(action)[:4] for env, action in zip(envs, arguments, strict=True)]
        return [np.array(column) for column in zip(*steps, strict=True)]


class DistantGroup:
    """An `EnvGroup` in a process that ends with this object. Its first result says only that it is ready."""

    def __init__(self, make_env: MakeEnv, count: int) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        recipe = cloudpickle.dumps(make_env)
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | settings
        )
        self._requests, self._replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        weakref.finalize(self, _end, self._process)
        self.send(recipe, count, offline.is_offline())

    def send(self, *request: object) -> None:
        with suppress(BrokenPipeError):  # `receive` says so
            _write(request, self._requests)

    def receive(self) -> list[NDArray[Any]]:
        try:
            reply = pickle.load(self._replies)
        except EOFError:
            reply = "it crashed"
        if isinstance(reply, str):
            raise BadInput(f"an environment failed in its own process, as --threads 1 would show in this one: {reply}")
        return reply


def make_groups(make_env: MakeEnv, counts: Sequence[int]) -> list[EnvGroup | DistantGroup]:
    """The first is in this process. So are all, if another process cannot make the environment."""
    with suppress(BadInput, pickle.PicklingError, TypeError):
        others = [DistantGroup(make_env, count) for count in counts[1:]]
        first = EnvGroup(make_env, counts[0])
        for other in others:
            other.receive()
        return [first, *others]
    return [EnvGroup(make_env, count) for count in counts]


def serve() -> None:
    """The other process. What an environment prints goes to standard error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies, requests = os.fdopen(os.dup(1), "wb"), sys.stdin.buffer
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError):
        recipe, count, is_offline = pickle.load(requests)
        if is_offline:
            offline.go_offline()
        try:
            group, reply = EnvGroup(pickle.loads(recipe), count), list[NDArray[Any]]()
            while True:
                _write(reply, replies)
                group.send(*pickle.load(requests))
                reply = group.receive()
        except Exception as error:
            _write(f"{type(error).__name__}: {error}", replies)


def _write(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()
