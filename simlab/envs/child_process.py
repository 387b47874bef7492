"""Python processes of our own, which take requests and give replies as pickles."""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, cast

from simlab import offline


class ChildProcess:
    """It ends with this object, and Ctrl-C reaches only its caller. A reply that is text is the message of an error."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], quiet: bool) -> None:
        process = subprocess.Popen(
            [sys.executable, "-P", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            env={**environment, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._requests, self._replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        self.close = weakref.finalize(self, _kill, process)

    def send(self, *request: object) -> None:
        with suppress(OSError):  # `receive` says that it has crashed
            _write(request, self._requests)

    def receive(self) -> Any:
        """Raises `ChildProcessError` for an error in the process, and `EOFError` if it has ended."""
        try:
            reply = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise EOFError("it crashed") from None
        if isinstance(reply, str):
            raise ChildProcessError(reply)
        return reply


def start_server(
    make_handler: Callable[[], Callable[..., object]], quiet: bool = False, **settings: str
) -> ChildProcess:
    """A process with this one's import path and offline mode, which answers each request by calling a handler.

    Its first reply says only that it has made the handler. `settings` are more environment variables.
    """
    import cloudpickle

    recipe, environment = cloudpickle.dumps(make_handler), os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    child = ChildProcess(["-c", f"from {__name__} import serve; serve()"], environment | settings, quiet)
    child.send(recipe, offline.is_offline())
    return child


def serve() -> None:
    """What that process runs. Whatever it prints goes to standard error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError):
        recipe, is_offline = pickle.load(requests)
        if is_offline:
            offline.go_offline()
        try:
            handler = pickle.loads(recipe)()
            _write(None, replies)
            while True:
                _write(handler(*pickle.load(requests)), replies)
        except Exception as error:
            _write(f"{type(error).__name__}: {error}", replies)


def _write(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()
