"""What each operation of a live session does. All of it runs on the thread that owns the simulation."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from simlab.cells import MAX_CODE, CellFailed, CellWorkspace
from simlab.errors import BadInput, unknown
from simlab.live import arguments, queries
from simlab.live.edits import Draft
from simlab.live.engines import adapt
from simlab.live.observe import ObserveRequest
from simlab.live.pictures import Pictures, RecordRequest
from simlab.live.simulation import MAX_SNAPSHOT_BYTES
from simlab.live.timeline import MAX_CHECKPOINTS, Timeline, explain
from simlab.validation import StrictModel, whole_number

REQUESTS: dict[str, type[StrictModel]] = {
    "describe": arguments.Nothing,
    "execute": arguments.Execute,
    "observe": ObserveRequest,
    "rebuild": arguments.Rebuild,
    "step": arguments.Step,
    "play": arguments.Nothing,
    "pause": arguments.Nothing,
    "reset": arguments.Nothing,
    "checkpoint": arguments.Slot,
    "restore": arguments.Slot,
    "query": arguments.Query,
    "edit": arguments.Edit,
    "contacts": arguments.Contacts,
    "record": RecordRequest,
}
WORK_WHEN_INVALID = ("describe", "query", "pause", "rebuild")
LIMITS = {
    "code_characters": MAX_CODE,
    "steps": arguments.MAX_STEPS,
    "rows": arguments.MAX_ROWS,
    "values": arguments.MAX_VALUES,
    "patches": arguments.MAX_PATCHES,
    "checkpoints": MAX_CHECKPOINTS,
    "snapshot_bytes": MAX_SNAPSHOT_BYTES,
}
CALLBACKS = ("step", "reset", "rebuild")


class Operations:
    """Each operation is the method of its name. It returns what its reply holds beside the status, if anything."""

    def __init__(self, session: object, allow_execute: bool, parts: Mapping[str, Any]) -> None:
        self._session = session
        self.names = [name for name in REQUESTS if allow_execute or name != "execute"]
        self._callbacks: dict[str, Any] = dict.fromkeys(CALLBACKS)
        self._in_cell = self._stale_names = False
        self._adopt(parts, revision=0)
        self._workspace = CellWorkspace()

    def dispatch(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        if name == "execute" and name not in self.names:
            raise BadInput("running Python is off; the program turns it on with LiveSession(..., allow_execute=True)")
        if name not in self.names:
            raise unknown("operation", name, self.names)
        if not isinstance(given, Mapping):
            raise BadInput(f"the arguments of {name} must be a dict, not a {type(given).__name__}")
        values, timeline = dict(given), self.timeline
        expected = values.pop("expected_revision", None)
        if expected is not None and whole_number(expected, "expected_revision", 2**63, least=0) != timeline.revision:
            raise BadInput(f"expected revision {expected}, but the session is at {timeline.revision}; nothing was done")
        request = REQUESTS[name].check(values, name)
        if (fault := timeline.fault) and name not in WORK_WHEN_INVALID and not values.get("recovery"):
            cures = fault.cured_by_reset and name in ("reset", "restore")
            if not cures:
                raise fault.refusal(name)
        reply = getattr(self, name)(request) or {}
        return self.timeline.status() | reply

    def describe(self, _: object = None) -> dict[str, Any]:
        simulation, given = self.timeline.simulation, self._given_names()
        return simulation.about() | {
            "dt": simulation.dt,
            "operations": {name: list(REQUESTS[name].model_fields) for name in self.names},
            "editable": {root: list(fields) for root, fields in simulation.editable().items()},
            "limits": LIMITS,
            "checkpoints": list(self.timeline.checkpoints),
            "names": list(given),
            "variables": [name for name in self._workspace.variables() if name not in given],
        }

    def execute(self, request: arguments.Execute) -> dict[str, Any]:
        if self._in_cell:
            raise BadInput("a cell cannot run another cell")
        cell, timeline = self._workspace.compile(request.code), self.timeline
        if request.reset_namespace:
            self._workspace.clear()
        self._bind()
        undo = timeline.prepare_undo()
        if request.recovery == "acknowledge":  # now, so that the cell's repairs can be any operation
            timeline.fault, timeline.paused = None, True
        timeline.revision += 1
        self._in_cell = True
        try:
            return self._workspace.run(cell)
        except CellFailed as error:
            outcome = self._roll_back(timeline, undo, str(error).partition("\n")[0])
            raise CellFailed(f"{error}\n{outcome}") from None
        except KeyboardInterrupt:
            self._roll_back(timeline, undo, "KeyboardInterrupt")
            raise
        finally:
            self._in_cell = False
            self._forget_stale_names()

    def observe(self, request: ObserveRequest) -> dict[str, Any]:
        return self._pictures.observe(request)

    def record(self, request: RecordRequest) -> dict[str, Any]:
        return self._pictures.record(request)

    def rebuild(self, request: arguments.Rebuild) -> dict[str, Any]:
        if self._callbacks["rebuild"] is None:
            raise BadInput("this program cannot rebuild; it would have to pass LiveSession(..., rebuild=callback)")
        parts, pictures = self._callbacks["rebuild"](self._session, **request.arguments), self._pictures
        if not isinstance(parts, Mapping):
            raise BadInput(f"the rebuild callback must return LiveSession's arguments as a dict, not {parts!r:.60}")
        self._adopt({"dt": self._dt, **parts}, self.timeline.revision + 1)
        pictures.stop_recording()
        self._stale_names = True
        self._forget_stale_names()
        self._bind()
        return self.describe()

    def step(self, request: arguments.Step) -> None:
        dt = request.dt or self.timeline.simulation.dt
        for left in reversed(range(request.count)):
            self.advance(dt, check=not left)

    def advance(self, dt: float, check: bool = False) -> None:
        timeline = self.timeline
        timeline.step(dt, check)
        self._bind()
        if recorder := self._pictures.recorder:
            recorder.after_step(timeline.simulation.time)

    def play(self, _: object) -> None:
        self.timeline.paused = False

    def pause(self, _: object) -> None:
        self.timeline.paused = True

    def reset(self, _: object) -> None:
        self.timeline.restore(None, self._after_restore)

    def checkpoint(self, request: arguments.Slot) -> None:
        self.timeline.checkpoint(request.name)

    def restore(self, request: arguments.Slot) -> None:
        self.timeline.restore(request.name, self._after_restore)

    def query(self, request: arguments.Query) -> dict[str, Any]:
        return queries.query(self.timeline.simulation, request)

    def contacts(self, request: arguments.Contacts) -> dict[str, Any]:
        return queries.contacts(self.timeline.simulation, request)

    def edit(self, request: arguments.Edit) -> dict[str, Any]:
        timeline = self.timeline
        draft = Draft(timeline.simulation, request.patches)
        touches_model = any(patch.root == "model" for patch in request.patches)
        undo = timeline.prepare_undo() if touches_model else None
        timeline.revision += 1
        try:
            flags = timeline.simulation.write(draft)
        except Exception as error:
            if undo is None:
                raise
            cause = f"the engine refused the edit with {explain(error)}"
            raise BadInput(f"{cause}\n{self._roll_back(timeline, undo, cause)}") from None
        return {"fields": [f"{root}.{field}" for root, field in draft.arrays], "flags": flags, "notes": draft.notes}

    def close(self) -> None:
        self._pictures.stop_recording()
        self._workspace.close()

    def _adopt(self, parts: Mapping[str, Any], revision: int) -> None:
        """Changes nothing unless all of the parts are sound."""
        rest = dict(parts)
        callbacks = {name: rest.pop(name, earlier) for name, earlier in self._callbacks.items()}
        for name, callback in callbacks.items():
            if callback is not None and not callable(callback):
                raise BadInput(f"{name} must be a function, not {callback!r:.60}")
        dt = arguments.Timestep.check({"dt": rest.pop("dt")}, "LiveSession").dt
        simulation, step = adapt(dt=dt, **rest), callbacks["step"]
        self.timeline = Timeline(simulation, step and partial(step, self._session), revision)
        self._callbacks, self._dt, self._pictures = callbacks, dt, Pictures(simulation)

    def _roll_back(self, timeline: Timeline, undo: Callable[[], None], cause: str) -> str:
        """Says what came of it."""
        try:
            if self.timeline is not timeline:
                raise BadInput("the model and solver were replaced by a rebuild")
            undo()
        except Exception as error:
            self.timeline.invalidate(f"{cause}; this could not be rolled back, because {explain(error)}")
            return (
                f"Rollback was impossible, because {explain(error)}. The session is paused and invalid. "
                'Go on with execute(recovery="inspect"), execute(recovery="acknowledge") or rebuild.'
            )
        timeline.last_error = cause
        return (
            f"Rolled back to time {timeline.simulation.time:g} s, frame {timeline.frame}: state, control and model "
            f"parameters are restored, and the session is {'still invalid' if timeline.fault else 'valid'}. "
            "Python variables and files are not undone."
        )

    def _after_restore(self) -> None:
        if self._callbacks["reset"]:
            self._callbacks["reset"](self._session)
        self._bind()

    def _given_names(self) -> dict[str, Any]:
        return self.timeline.simulation.names() | {"session": self._session}

    def _bind(self) -> None:
        self._workspace.names.update(self._given_names())

    def _forget_stale_names(self) -> None:
        """A cell that calls rebuild keeps its names until it ends."""
        if self._stale_names and not self._in_cell:
            self._workspace.clear()
            self._stale_names = False
