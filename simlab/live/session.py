"""The object that a user's program holds."""

import atexit
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.live.mailbox import CLOSED, Mailbox, Request
from simlab.live.operations import Operations

if TYPE_CHECKING:
    from simlab.live.server import Listener

REQUESTS_PER_PUMP = 16
IDLE_WAIT = 0.1
"""s. A request ends the wait at once; this only lets Windows see Ctrl-C."""


class _Part:
    """An attribute that is the simulation's own. A step callback may set it, as in a swap of two states."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, session: "LiveSession", owner: type | None = None) -> Any:
        return self if session is None else getattr(session._operations.timeline.simulation, self._name)

    def __set__(self, session: "LiveSession", value: Any) -> None:
        self.__get__(session)  # an AttributeError, if only the other engine has this part
        setattr(session._operations.timeline.simulation, self._name, value)


class LiveSession:
    """Lets an MCP client inspect and change a running MuJoCo or Newton simulation.

    `data` is an MjData, or a newton.State with `solver=` and `dt=` (s). Newton's other parts are optional: `control`,
    `state_next`, `collision_pipeline`, `contacts` and `viewer`. With no `connection_file`, no server starts.

    `allow_execute` lets a client run any Python with this program's rights. It is no sandbox.

    `step(session, dt)` replaces the engine's plain step. `reset(session)` follows each reset and restore.
    `rebuild(session, **arguments)` returns a dict with a new `model` and its other parts, named as they are here.
    """

    model, data, state, state_next, control = _Part(), _Part(), _Part(), _Part(), _Part()
    solver, collision_pipeline, contacts, viewer = _Part(), _Part(), _Part(), _Part()

    def __init__(
        self,
        model: Any,
        data: Any = None,
        *,
        connection_file: PathLike | None = None,
        allow_execute: bool = False,
        dt: float | None = None,
        step: Callable[["LiveSession", float], object] | None = None,
        reset: Callable[["LiveSession"], object] | None = None,
        rebuild: Callable[..., Mapping[str, Any]] | None = None,
        **newton_parts: Any,
    ) -> None:
        if not isinstance(allow_execute, bool):
            raise BadInput(f"allow_execute must be True or False, not {allow_execute!r:.60}")
        parts = {"model": model, "data": data, "dt": dt, "step": step, "reset": reset, "rebuild": rebuild}
        self._owner, self._mailbox, self._serving = threading.get_ident(), Mailbox(), False
        self._operations = Operations(self, allow_execute, parts | newton_parts)
        self._listener: Listener | None = None
        if connection_file is not None:
            from simlab.live import server

            try:
                self._listener = server.Listener(self._mailbox, allow_execute, connection_file)
            except BaseException:
                self._operations.close()
                raise
        atexit.register(self._release)

    @property
    def time(self) -> float:
        """s."""
        return self._operations.timeline.simulation.time

    @property
    def dt(self) -> float:
        """s."""
        return self._operations.timeline.simulation.dt

    @property
    def frame(self) -> int:
        return self._operations.timeline.frame

    @property
    def revision(self) -> int:
        return self._operations.timeline.revision

    @property
    def paused(self) -> bool:
        return self._operations.timeline.paused

    @property
    def valid(self) -> bool:
        return self._operations.timeline.fault is None

    @property
    def closed(self) -> bool:
        return self._mailbox.closed

    def dispatch(self, operation: str, arguments: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Do any operation now. The reply includes the session's status."""
        self._check_thread()
        if self._mailbox.closed:
            raise BadInput(CLOSED)
        return self._operations.dispatch(operation, {} if arguments is None else arguments)

    def pump(self) -> int:
        """Serve up to 16 waiting requests, in order, and return how many. A program with its own loop calls this."""
        self._check_thread()
        served = 0
        while self._mailbox.waiting and served < REQUESTS_PER_PUMP and not self._serving:
            if request := self._mailbox.take():
                self._serve(request)
                served += 1
        return served

    def run(self) -> None:
        """Serve requests, and step as fast as possible while playing, until the session is closed."""
        self._check_thread()
        if self._serving:
            raise BadInput('a cell cannot call run(); use session.dispatch("play") or session.dispatch("step")')
        mailbox, operations = self._mailbox, self._operations
        while not mailbox.closed:
            if mailbox.waiting:
                self.pump()
            timeline = operations.timeline
            if timeline.paused or mailbox.closed:
                mailbox.wait(IDLE_WAIT)
                continue
            try:
                operations.advance(timeline.simulation.dt)
            except Exception:
                if timeline.fault is None or self._listener is None:  # else a client can see the fault, and cure it
                    raise
        self._release()

    def close(self) -> None:
        """From any thread. Waiting requests fail, and a started one still gets its reply."""
        self._mailbox.close()
        if self._listener:
            self._listener.withdraw()
        if threading.get_ident() == self._owner and not self._serving:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self, request: Request) -> None:
        self._serving = True
        try:
            request.reply.set_result(self._operations.dispatch(request.operation, request.arguments))
        except Exception as error:
            request.reply.set_exception(error)
        except BaseException as error:
            request.reply.set_exception(BadInput(f"the program was stopped by {type(error).__name__}"))
            raise
        finally:
            self._serving = False
        if self._mailbox.closed:
            self._release()

    def _release(self) -> None:
        atexit.unregister(self._release)
        self._mailbox.close()
        if self._listener:
            self._listener.close()
        self._operations.close()

    def _check_thread(self) -> None:
        if threading.get_ident() != self._owner:
            raise RuntimeError("only the thread that made a LiveSession may use it")
