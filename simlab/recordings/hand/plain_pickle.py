"""Reads a pickle of plain data and NumPy arrays of numbers, and refuses any other.

Not even NumPy's own unpickling runs: its constructors would let a file forge an array of pointers.
"""

import io
import pickle
import pickletools
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.errors import BadInput

MAX_TUPLE_WEIGHT = 10**6
"""A tuple weighs twice its items. Hashing a deeply nested one would never end, or overflow the interpreter's stack."""


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not isinstance(code, str) or np.dtype(code).kind not in "fiubSU":
            raise BadInput(f"it holds an array of type {code!r:.20}, and only arrays of numbers or text are read")
        self.code = code
        self.order: Any = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class PickledArray:
    """Stands for an array until its content is read. `np.asarray` gives the array."""

    def __init__(self, *_: object) -> None:
        self._array: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, content = state
        self._array = _array(content, dtype, shape, "F" if fortran else "C")

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        return self._array


def _array(content: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> NDArray[Any]:
    flat = np.frombuffer(bytes(memoryview(content)), np.dtype(dtype.code).newbyteorder(dtype.order))
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


def _from_buffer(content: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str, axes: Any = None) -> PickledArray:
    wrapped = PickledArray()  # so that the file cannot reach a real array's __setstate__
    wrapped._array = _array(content, dtype, shape, order, axes)
    return wrapped


STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.ndarray": PickledArray,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": PickledArray,
    "numpy.core.multiarray.scalar": lambda dtype, content: _array(content, dtype, (), "C").item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "collections.OrderedDict": lambda: OrderedDict(),
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),  # how protocol 2 writes bytes
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        known = f"{module}.{name}".replace("numpy._core", "numpy.core")
        if known not in STAND_INS:
            raise BadInput(
                f"it asks for code, {module + '.' + name!r:.80}, and was not run; "
                "save it with nothing but dicts, lists, numbers, text and NumPy arrays"
            )
        return partial(STAND_INS[known])  # a throwaway, since a pickle can set attributes on what it is given


def load_plain(content: bytes) -> object:
    try:
        _check_sizes(content)
        return _Unpickler(io.BytesIO(content)).load()
    except BadInput:
        raise
    except Exception as error:  # pickle documents no limit to what damaged input raises
        raise BadInput(f"it is not a readable pickle: {error!s:.120}") from None


def _check_sizes(content: bytes) -> None:
    """Follow the unpickler's stack, with a weight for each object. `genops` allocates no more than the file holds."""
    stack: list[int] = []
    marks: list[int] = []
    memo: dict[Any, int] = {}
    for count, (code, argument, _) in enumerate(pickletools.genops(content)):
        name, taken = code.name, code.stack_before
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith(("PUT", "MEMOIZE")):
            if not isinstance(key := len(memo) if argument is None else argument, int) or key > count:
                raise ValueError("it numbers more objects than it holds")
            memo[key] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name in ("POP", "DUP"):
            raise ValueError("it holds a tuple that holds itself, or was not written by Python")
        else:
            marked = pickletools.markobject in taken
            first = marks.pop() - taken.index(pickletools.markobject) if marked else len(stack) - len(taken)
            weight = (
                1 + 2 * sum(stack[first:]) if name.startswith("TUPLE") else max(stack[first : first + 1], default=1)
            )
            if weight > MAX_TUPLE_WEIGHT:
                raise ValueError("its tuples are nested too deeply")
            stack[first:] = [weight] * len(code.stack_after)
