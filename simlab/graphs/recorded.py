"""A stand-in for a NumPy array, which writes what is done with it into a graph."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from simlab.arrays import Ints
from simlab.graphs.builder import DOUBLE, FLOAT, INTEGER
from simlab.graphs.tape import Tape, Unrecordable

OPERATIONS: dict[object, Callable[..., Any]] = {}
"""How to record a NumPy function, or a ufunc's method by its name. `simlab.graphs.operations` fills it."""
VIEWS = {"reshape", "transpose", "swapaxes", "squeeze", "ravel", "flatten", "copy", "repeat", "diagonal"}


class Recorded(NDArrayOperatorsMixin):
    def __init__(self, tape: Tape, ids: Any, dtype: DTypeLike = float) -> None:
        self.tape, self.ids, self.dtype = tape, np.asarray(ids), np.dtype(dtype)
        self.shape, self.ndim, self.size = self.ids.shape, self.ids.ndim, self.ids.size

    @classmethod
    def of(cls, tape: Tape, value: Any) -> "Recorded":
        """From a number, an array, or nested lists of them."""
        if isinstance(value, Recorded):
            return value
        if recorded_in(value):
            return np.stack([cls.of(tape, item) for item in value])  # type: ignore[return-value]
        return cls(tape, tape.constants(value), np.asarray(value).dtype)

    def beside(self, *others: Any) -> list["Recorded"]:
        """The others as recorded arrays, broadcast together."""
        arrays = [Recorded.of(self.tape, other) for other in others]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        return [array.view_of(np.broadcast_to(array.ids, shape)) for array in arrays]

    def view_of(self, ids: Any) -> "Recorded":
        return Recorded(self.tape, ids, self.dtype)

    def from_tensor(self, tensor: str, shape: tuple[int, ...], dtype: DTypeLike = float) -> "Recorded":
        return Recorded(self.tape, self.tape.columns(tensor, int(np.prod(shape))).reshape(shape), dtype)

    @property
    def constant(self) -> NDArray[Any] | None:
        """Its values, unless they depend on the observation or the memory."""
        values = self.tape.values(self.ids)
        return None if values is None else values.astype(self.dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        kept = options.pop("where", True) if method == "__call__" else True
        if method == "__call__":
            result = self._apply(ufunc, OPERATIONS.get(ufunc), ufunc.__name__, inputs, options)
        else:
            operation = partial(OPERATIONS[method], ufunc) if method in OPERATIONS else None
            result = self._apply(getattr(ufunc, method), operation, f"{ufunc.__name__}.{method}", inputs, options)
        return _written(result if kept is True or not out else np.where(kept, result, out[0]), out and out[0])

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if function in (np.shape, np.ndim, np.size):
            return function(self.ids, *arguments[1:], **options)
        out = options.pop("out", None)
        return _written(self._apply(function, OPERATIONS.get(function), function.__name__, arguments, options), out)

    def _apply(self, function: Any, operation: Any, name: str, arguments: Any, options: dict[str, Any]) -> Any:
        """NumPy itself works out whatever depends on constants alone."""
        constant = all(array.constant is not None for array in recorded_in([arguments, list(options.values())]))
        if constant and name not in ("copyto", "add.at") and not getattr(operation, "gives_views", False):
            result = function(*plain(arguments), **{key: plain(value) for key, value in options.items()})
            return Recorded.of(self.tape, result) if isinstance(result, np.ndarray) else result
        if operation is None:
            raise Unrecordable(f"np.{name} has no counterpart here")
        try:
            return operation(*arguments, **options)
        except TypeError as error:
            raise Unrecordable(f"np.{name} has no counterpart here with these arguments: {error}") from None

    def __getitem__(self, key: Any) -> "Recorded":
        if (places := self._looked_up(key)) is None:
            return self.view_of(self.ids[plain(key)])
        graph = self.tape.graph
        indices = graph.cast(self.tape.tensor(places.ids), INTEGER)
        if (table := self.tape.values(self.ids)) is None:
            found = graph.node("GatherElements", self.tape.tensor(self.ids), indices, axis=1)
        else:
            found = graph.node("Gather", graph.constant(table.ravel()), indices)
        return self.from_tensor(found, places.shape, self.dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        value = Recorded.of(self.tape, value).astype(self.dtype)
        if isinstance(key, Recorded) and key.dtype == bool and value.ndim == 0:
            self[...] = np.where(key.reshape(key.shape + (1,) * (self.ndim - key.ndim)), value, self)
        elif (places := self._looked_up(key)) is None:
            self.ids[plain(key)] = value.ids
        else:
            for place, number in zip(*(one.ravel() for one in self.beside(places, value)), strict=True):
                self[...] = np.where(place == np.arange(self.size).reshape(self.shape), number, self)

    def _looked_up(self, key: Any) -> "Recorded | None":
        """The flat places that a key picks, if they depend on one integer that is not constant."""
        parts = key if isinstance(key, tuple) else (key,)
        unknown = [part for part in parts if isinstance(part, Recorded) and part.constant is None]
        if len(unknown) != 1 or (index := unknown[0]).dtype == bool or index.size != 1:
            return None
        flat = np.arange(self.size).reshape(self.shape)

        def picked(value: int) -> Ints:
            return flat[tuple(np.full(index.shape, value) if part is index else plain(part) for part in parts)]

        first, span = picked(0), int(np.max(picked(-1) - picked(0)))
        stride = int(np.max(picked(1) - first)) if span else 1
        return first + stride * (index.reshape(()) % (span // stride + 1))

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Recorded":
        if (values := self.constant) is not None:
            return Recorded.of(self.tape, values.astype(dtype))
        kind, graph, ids = np.dtype(dtype).kind, self.tape.graph, self.ids
        if kind == "b" and self.dtype != bool:
            ids = (self != 0).ids
        elif kind in "iu" and self.dtype.kind == "f":
            ids = Recorded.of(self.tape, np.trunc(self)).ids
        elif np.dtype(dtype) == np.float32 != self.dtype:
            ids = self.from_tensor(graph.cast(graph.cast(self.tape.tensor(ids), FLOAT), DOUBLE), self.shape).ids
        return Recorded(self.tape, ids.copy(), dtype)

    def fill(self, value: Any) -> None:
        self[...] = value

    def item(self) -> "Recorded":
        return self.reshape(()).copy()

    def __getattr__(self, name: str) -> Any:
        """The other methods of an array."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if name in ("T", "mT"):
            return self.view_of(getattr(self.ids, name))
        if name in VIEWS:
            return lambda *arguments, **options: self.view_of(getattr(self.ids, name)(*arguments, **options))
        if getattr(np, name, None) in OPERATIONS:
            return partial(getattr(np, name), self)
        return getattr(self._needed(f"an array's {name}"), name)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator["Recorded"]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> bool:
        if (values := self.constant) is not None:
            return bool(values)
        return self.tape.decide(self.astype(bool).ids.item())

    def __float__(self) -> float:
        return float(self._needed("float() of a value, as the math module and plain arrays take it,"))

    def __int__(self) -> int:
        return self.astype(int).item().__index__()

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only a single integer is an index")
        return int(self.__array__())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A mask or an index takes each of its values in turn, on a way through the code of its own."""
        if self.constant is None and self.dtype == bool:
            return np.array([bool(one) for one in self.ravel()], dtype).reshape(self.shape)
        if self.constant is None and self.dtype.kind in "iu" and self.size == 1:
            value = next(value for value in count() if self == value)
            self.tape.guessing_index = True
            return np.full(self.shape, value, dtype)
        return np.asarray(self._needed("turning a value into a plain array, as other libraries do,"), dtype)

    def _needed(self, use: str) -> NDArray[Any]:
        if (values := self.constant) is None:
            raise Unrecordable(f"{use} has no counterpart here")
        return values


def recorded_in(value: Any) -> list[Recorded]:
    if isinstance(value, list | tuple):
        return [array for item in value for array in recorded_in(item)]
    return [value] if isinstance(value, Recorded) else []


def plain(value: Any) -> Any:
    """With a NumPy array for each recorded one."""
    if isinstance(value, list | tuple) and recorded_in(value):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value.__array__() if isinstance(value, Recorded) else value


def _written(result: Any, out: Any) -> Any:
    """`+=` binds a name to the result where that was a plain array's, or a single number's."""
    if not (isinstance(out, Recorded) and out.ndim):
        return result
    out[...] = result
    return out
