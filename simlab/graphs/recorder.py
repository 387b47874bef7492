"""Records a controller's own `__call__` as a graph: every way through its code, and all that it keeps between calls."""

import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, update_wrapper
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from simlab.graphs.builder import ACTION, DOUBLE, FLOAT, MEMORY, NEXT_MEMORY, OBSERVATION, port
from simlab.graphs.operations import OPERATIONS
from simlab.graphs.recorded import Recorded, plain, recorded_in
from simlab.graphs.tape import Tape, Unrecordable

OPSET, IR_VERSION = 17, 8
MAX_WAYS = 256
STARTED = "(started)"
"""Memory that tells an episode's first step from the rest, for a controller whose own does not begin at zero."""
MAKERS = ("array", "asarray", "asanyarray", "ascontiguousarray", "zeros", "ones", "empty", "full")
LIBRARIES = ("numpy", "scipy", "onnx", __package__)
_patching = threading.Lock()


class PolicyGraph(NamedTuple):
    model: onnx.ModelProto
    memory: dict[str, int]
    """How many columns each of the controller's attributes takes, in their order."""


class Attribute(NamedTuple):
    """A place where a controller keeps a value."""

    value: Any
    put: Callable[[Any], None]


def record(make_controller: Callable[[], Any], observation_size: int, memory_kind: int = FLOAT) -> PolicyGraph:
    """`make_controller` gives a new one for one world. It is recorded again until all of its memory has been found."""
    found: dict[str, np.ndarray] = {}
    for _ in range(MAX_WAYS):
        recorder = _Recorder(make_controller, observation_size, found)
        with _making_recorded_arrays(recorder.tape), np.errstate(all="ignore"):
            outputs = recorder.explore([])
        if _forms(recorder.found) == _forms(found):
            assert outputs
            return PolicyGraph(recorder.model(outputs, memory_kind), {name: one.size for name, one in found.items()})
        found = recorder.found
    raise Unrecordable("its memory grows with every step")


class _Recorder:
    """`memory` has an array of the shape and type of each attribute that is known to change."""

    def __init__(self, make: Callable[[], Any], observation_size: int, memory: dict[str, np.ndarray]) -> None:
        self.tape, self.found = Tape(), dict(memory)
        self._make, self._size, self._memory, self._ways = make, observation_size, memory, count()

    def explore(self, planned: list[bool]) -> dict[str, Any] | None:
        """The action and the next memory, on all ways whose first conditions have these answers."""
        if next(self._ways) == MAX_WAYS:
            raise Unrecordable(f"its `if`s, masks and loops make more than {MAX_WAYS} ways through it; use np.where")
        self.tape.begin(planned)
        try:
            with ExitStack() as undo:
                outputs = self._call(undo)
        except Exception as error:
            if isinstance(error, IndexError) and planned and self.tape.guessing_index:
                return None  # the index has had all of its values
            cause = error.__cause__ if isinstance(error.__cause__, Unrecordable) else error
            text = str(cause) if isinstance(cause, Unrecordable) else f"{type(cause).__name__}: {cause}"
            raise Unrecordable(text + _place(error)) from None
        conditions, answers = list(self.tape.answers), list(self.tape.answers.values())
        for index in reversed(range(len(planned), len(conditions))):
            if other := self.explore([*answers[:index], False]):
                holds = Recorded(self.tape, conditions[index], bool)
                outputs = {name: np.where(holds, one, other[name]) for name, one in outputs.items()}
        return outputs

    def model(self, outputs: dict[str, Recorded], kind: int) -> onnx.ModelProto:
        tape, action = self.tape, outputs.pop(ACTION)
        tape.graph.cast(tape.tensor(action.ids), FLOAT, ACTION)
        ports = [port(OBSERVATION, self._size)], [port(ACTION, action.size)]
        if outputs:
            ids = np.concatenate([one.ids.ravel() for one in outputs.values()])
            ports[0].append(port(MEMORY, ids.size, kind))
            ports[1].append(port(tape.graph.cast(tape.tensor(ids), kind, NEXT_MEMORY), ids.size, kind))
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        return onnx.helper.make_model(tape.graph.graph("policy", *ports), opset_imports=opsets, ir_version=IR_VERSION)

    def _call(self, undo: ExitStack) -> dict[str, Any]:
        tape, controller, remembered = self.tape, self._make(), self._remembered()
        attributes = dict(_attributes(controller))
        for one in attributes.values():
            if isinstance(one.value, np.ndarray) and _is_numeric(one.value):
                one.put(Recorded.of(tape, one.value))
                undo.callback(one.put, one.value)  # it may lie in a table that other controllers share
        first = {name: _copy(one.value) for name, one in attributes.items()}
        started = remembered.pop(STARTED, True)
        for name, value in remembered.items() if started else ():
            put = attributes[name].put if name in attributes else partial(setattr, controller, name)
            put(value)
        before = {name: _copy(one.value) for name, one in _attributes(controller)}

        action = Recorded.of(tape, controller(Recorded(tape, self._input(OBSERVATION, self._size)[None])))
        after = {name: one.value for name, one in _attributes(controller)}
        for name in dict.fromkeys([*remembered, *before, *after]):
            if name in remembered or not _same(before.get(name), after.get(name)):
                self._note(name, first.get(name), after.get(name), name in attributes or name.isidentifier())
        outputs = {ACTION: action.reshape(1, -1)}
        for name, form in self._memory.items():
            value = Recorded.of(tape, True if name == STARTED else after[name])
            has_grown = self.found[name].shape != form.shape  # then this recording will be thrown away
            outputs[name] = form if has_grown else np.broadcast_to(value, form.shape)
        return outputs

    def _note(self, name: str, first: Any, value: Any, has_place: bool) -> None:
        """That an attribute changes."""
        if not (has_place and _is_numeric(value)):
            raise Unrecordable(f"it changes `{name}`, which is not always a number or an array of one shape")
        value = Recorded.of(self.tape, value)
        known = self.found.get(name, np.zeros(value.shape, value.dtype))
        self.found[name] = np.zeros(np.broadcast_shapes(known.shape, value.shape), np.result_type(known, value.dtype))
        if not _is_numeric(first) or np.any(plain(first)):
            self.found[STARTED] = np.zeros((), bool)

    def _remembered(self) -> dict[str, Recorded]:
        ends = np.cumsum([0, *(form.size for form in self._memory.values())])
        ids = self._input(MEMORY, ends[-1])
        return {
            name: Recorded(self.tape, ids[end - form.size : end].reshape(form.shape), form.dtype)
            for (name, form), end in zip(self._memory.items(), ends[1:], strict=True)
        }

    def _input(self, name: str, size: int) -> np.ndarray:
        return self.tape.columns(self.tape.graph.cast(name, DOUBLE), size)


def _attributes(owner: Any, path: str = "", within: tuple[Any, ...] = ()) -> Iterator[tuple[str, Attribute]]:
    """Its own and those of its parts, by names such as "inner.history[0]"."""
    if isinstance(owner, dict | list | deque):
        keys = owner if isinstance(owner, dict) else range(len(owner))
        attributes = {f"{path}[{key!r}]": Attribute(owner[key], partial(owner.__setitem__, key)) for key in keys}
    else:
        inherited = {name: value for kind in type(owner).__mro__[::-1] for name, value in vars(kind).items()}
        names = [*(name for name, value in inherited.items() if value is None or _is_numeric(value)), *vars(owner)]
        attributes = {
            f"{path}.{name}".lstrip("."): Attribute(getattr(owner, name), partial(object.__setattr__, owner, name))
            for name in names
        }
    within = (*within, owner)
    for name, one in attributes.items():
        if name.rpartition(".")[2] == "task" or not _holds_attributes(one.value, within[0]):
            yield name, one
        elif not any(one.value is outer for outer in within):
            yield from _attributes(one.value, name, within)


def _holds_attributes(value: Any, controller: Any) -> bool:
    """A list or a dict, an inner controller, or a helper from the controller's own module."""
    home = type(value).__module__
    is_instance = hasattr(value, "__dict__") and home != "builtins" and not isinstance(value, type)
    is_part = is_instance and (callable(value) or home == type(controller).__module__)
    return is_part or isinstance(value, dict | list | deque)


def _is_numeric(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic | Recorded)
    return value.dtype.kind in "biuf" if is_array else isinstance(value, int | float)


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, Recorded) else value


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, Recorded) and isinstance(after, Recorded):
        return np.array_equal(before.ids, after.ids)
    return before is after or (
        isinstance(before, int | float | str) and type(after) is type(before) and before == after
    )


def _forms(memory: dict[str, np.ndarray]) -> dict[str, object]:
    return {name: (form.shape, form.dtype) for name, form in memory.items()}


def _place(error: Exception) -> str:
    """The last line of the controller's own code."""
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if not _in_library(frame)]
    return f" ({Path(frames[-1][0].f_code.co_filename).name}, line {frames[-1][1]})" if frames else ""


def _in_library(frame: Any) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(tuple(f"{name}." for name in LIBRARIES))


@contextmanager
def _making_recorded_arrays(tape: Tape) -> Iterator[None]:
    """NumPy asks no argument how to make an array, and a plain one could not hold a recorded value. So for now its
    `MAKERS` give recorded arrays to the controller's code, and plain ones to libraries and to other threads.
    """
    thread = threading.get_ident()

    def make(name: str, /, *arguments: Any, **options: Any) -> Any:
        ours = thread == threading.get_ident() and not _in_library(sys._getframe(1))
        if ours and name == "full" and recorded_in(arguments[1:2]):
            return OPERATIONS[np.full_like](arguments[1], *arguments[1:], shape=arguments[0], **options)
        if ours and "array" in name and recorded_in(arguments[:1]):
            array = Recorded.of(tape, arguments[0])
            dtype = (arguments[1] if arguments[1:] else options.get("dtype")) or array.dtype
            return array.astype(dtype) if name == "array" or dtype != array.dtype else array
        array = originals[name](*arguments, **options)
        return Recorded.of(tape, array) if ours and _is_numeric(array) else array

    with _patching:
        originals = {name: getattr(np, name) for name in MAKERS}
        vars(np).update({name: update_wrapper(partial(make, name), originals[name]) for name in MAKERS})
        try:
            yield
        finally:
            vars(np).update(originals)
            thread = 0  # for a module that was imported meanwhile, and took one of them by name
