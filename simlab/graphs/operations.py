"""NumPy's functions as ONNX's operators, or in terms of other functions that are."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from simlab.graphs.builder import BOOLEAN, DOUBLE, FLOAT
from simlab.graphs.recorded import OPERATIONS, Recorded, plain, recorded_in

__all__ = ["OPERATIONS"]


def _arrays(*values: Any) -> list[Any]:
    """As recorded arrays, which NumPy's type stubs do not know that its functions take."""
    tape = recorded_in(values)[0].tape
    return [Recorded.of(tape, value) for value in values]


def _operator(operator: str, *values: Any) -> Recorded:
    """One that works on each element alone."""
    arrays = _arrays(*values)[0].beside(*values)
    first, graph = arrays[0], arrays[0].tape.graph
    if not first.size:
        return first
    inputs = [first.tape.operand(array.ids) for array in arrays]
    if operator in ("Where", "Atan"):  # onnxruntime has Atan only in single precision
        inputs[0] = graph.cast(inputs[0], BOOLEAN if operator == "Where" else FLOAT)
    tensor = graph.node(operator, *inputs)
    is_double = operator not in ("Atan", "Equal", "Less", "LessOrEqual")
    return first.from_tensor(tensor if is_double else graph.cast(tensor, DOUBLE), first.shape)


def _ufunc(ufunc: np.ufunc, rule: Callable[..., Any], *values: Any, dtype: Any = None) -> Recorded:
    """The rule sees floats, and the result gets the type that NumPy would give it."""
    arrays = _arrays(*values)
    with np.errstate(all="ignore"):
        dtype = dtype or ufunc(*(np.ones((), array.dtype) for array in arrays)).dtype
    result = rule(*(Recorded(array.tape, array.ids) for array in arrays))
    return Recorded(result.tape, (result != 0 if ufunc is np.add and dtype == np.bool else result).ids.copy(), dtype)


def _where(condition: Any, chosen: Any, other: Any) -> Recorded:
    condition, chosen, other = _arrays(condition, chosen, other)[0].beside(condition, chosen, other)
    if (known := condition.constant) is not None:
        ids = np.where(known, chosen.ids, other.ids)
    else:
        ids = _operator("Where", condition, chosen, other).ids
    return Recorded(condition.tape, ids, np.result_type(chosen.dtype, other.dtype))


def _arctan(x: Any) -> Any:
    """One step of Newton's method makes up for the operator's single precision."""
    rough = _operator("Atan", x := np.clip(x, -1e30, 1e30))
    sine, cosine = np.sin(rough), np.cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


def _arctan2(y: Any, x: Any) -> Any:
    turn = np.where(x < 0, np.where(y < 0, -np.pi, np.pi), 0.0)
    return np.where(x == 0, np.sign(y) * np.pi / 2, np.arctan(y / x) + turn)


def _not(x: Any) -> Any:
    return x == 0


def _only_of_booleans(logical: np.ufunc, *values: Any) -> Any:
    if any(array.dtype != bool for array in _arrays(*values)):
        raise TypeError("they must be booleans")
    return logical(*values)


def _reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, keepdims: bool = False) -> Any:
    """By halves, so that n numbers take log n operations."""
    axes = normalize_axis_tuple(tuple(range(array.ndim)) if axis is None else axis, array.ndim)
    counts = ufunc is np.add and array.dtype == bool
    array = array.astype(dtype or int) if dtype or counts else np.abs(array) if ufunc is np.hypot else array
    rows = np.moveaxis(array, axes, range(len(axes)))
    rows = rows.reshape(math.prod(rows.shape[: len(axes)]), *rows.shape[len(axes) :])
    if not len(rows):
        rows = Recorded.of(array.tape, ufunc.reduce(rows.constant, keepdims=True))
    while half := len(rows) // 2:
        rows = np.concatenate([ufunc(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
    return (np.expand_dims(rows[0], axes) if keepdims else rows[0]).copy()


def _total(ufunc: np.ufunc, kind: Any = None) -> Callable[..., Any]:
    return lambda a, axis=None, *, dtype=kind, keepdims=False: _reduce(ufunc, a, axis, dtype, keepdims)


def _accumulate(ufunc: np.ufunc, array: Any, axis: int | None = 0) -> Any:
    rows = array.ravel() if axis is None else np.moveaxis(array, axis, 0)
    return np.stack(list(accumulate(rows + 0 if ufunc is np.add else rows, ufunc)), axis or 0)


def _mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = np.sum(a, axis, keepdims=keepdims)
    return total / (a.size // total.size)


def _variance(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.mean((a - np.mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)


def _norm(x: Any, ord: float | None = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and (isinstance(axis, tuple) or (axis is None and x.ndim > 1)):
        raise TypeError("a matrix has only its default norm")
    if ord == np.inf:
        return np.max(np.abs(x), axis, keepdims=keepdims)
    if ord in (None, 2):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    return np.sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Recorded:
    rows, graph = a.ravel() if axis is None else np.moveaxis(a, axis, -1), a.tape.graph
    table = graph.reshape(a.tape.tensor(rows.ids), 0, -1, rows.shape[-1])
    found = graph.cast(graph.node("ArgMax", table, axis=2, keepdims=0), DOUBLE)
    return a.from_tensor(found, np.shape(np.argmax(a.ids, axis, keepdims=keepdims)), int)


def _vecdot(a: Any, b: Any, *, axis: int = -1, keepdims: bool = False) -> Any:
    """Constant weights on one vector become a MatMul."""
    a, b = _arrays(a, b)[0].beside(*(np.moveaxis(one, axis, -1) for one in _arrays(a, b)))
    for vectors, weights in ((a, b), (b, a)):
        rows, tape = vectors.ids.reshape(math.prod(a.shape[:-1]), a.shape[-1]), a.tape
        if a.size and (rows == rows[0]).all() and (matrix := tape.values(weights.ids)) is not None:
            product = tape.graph.node("MatMul", tape.tensor(rows[0]), tape.graph.constant(matrix.reshape(rows.shape).T))
            result = a.from_tensor(product, a.shape[:-1])
            break
    else:
        result = np.sum(a * b, axis=-1)
    return np.expand_dims(result, axis) if keepdims else result


def _matmul(a: Any, b: Any) -> Any:
    a, b = _arrays(a, b)
    if b.ndim == 1:
        return np.vecdot(a, b)
    return np.vecdot(a, b.mT) if a.ndim == 1 else np.vecdot(a[..., None, :], b.mT[..., None, :, :])


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(b) > 2:
        raise TypeError("the second has more than two axes")
    return np.matmul(a, b) if np.ndim(a) and np.ndim(b) else np.multiply(a, b)


def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Recorded:
    arrays, (terms, arrow, result) = _arrays(*operands), subscripts.replace(" ", "").partition("->")
    if not arrow:
        result = "..." * ("..." in terms) + "".join(sorted(x for x in terms if x.isalpha() and terms.count(x) == 1))
    batch, tape = next(letter for letter in "zyxwvutsrqponm" if letter not in terms), arrays[0].tape
    equation = ",".join(batch + term for term in terms.split(",")) + f"->{batch}{result}"
    inputs = [tape.graph.reshape(tape.tensor(array.ids), 0, *array.shape) for array in arrays]
    shape = np.shape(np.einsum(subscripts, *(np.zeros(array.shape) for array in arrays)))
    return arrays[0].from_tensor(
        tape.graph.reshape(tape.graph.node("Einsum", *inputs, equation=equation), 0, -1), shape
    )


def _cross(a: Any, b: Any, axis: int = -1) -> Any:
    (a, b), after, before = (np.moveaxis(one, axis, -1) for one in _arrays(a, b)), [1, 2, 0], [2, 0, 1]
    return np.moveaxis(a[..., after] * b[..., before] - a[..., before] * b[..., after], -1, axis)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, bound in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        a = a if bound is None else limit(a, bound)
    return a


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    pairs = list(zip(condlist, choicelist, strict=True))
    return reduce(lambda rest, pair: np.where(pair[0], pair[1], rest), reversed(pairs), default)


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    x, xp, fp = _arrays(x, xp, fp)
    share = np.where(
        x[..., None] >= xp[1:], 1.0, np.maximum(x[..., None] - xp[:-1], 0) / np.maximum(np.diff(xp), 1e-300)
    )
    return fp[0] + np.sum(share * np.diff(fp), axis=-1)


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    rows = np.moveaxis(a, axis, 0)
    return _diff(np.moveaxis(rows[1:] - rows[:-1], 0, axis), n - 1, axis) if n else a


def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    a, indices = _arrays(a, indices)
    return a.ravel()[indices] if axis is None else a[(slice(None),) * (axis % a.ndim) + (indices,)]


def _take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Any:
    rows = np.moveaxis(_arrays(arr, indices)[0], axis, 0)
    return np.choose(indices % len(rows), [np.expand_dims(row, axis) for row in rows])


def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    low, high = np.nan_to_num([-np.inf, np.inf], posinf=posinf, neginf=neginf)
    return np.select([np.isnan(x), x == -np.inf, x == np.inf], [nan, low, high], x)


def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Recorded:
    full = Recorded.of(a.tape, np.zeros(a.shape if shape is None else shape, dtype or a.dtype))
    full[...] = fill_value
    return full


def _rearranging(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only moves the numbers of its first argument can as well move their ids."""

    def rearrange(data: Any, *arguments: Any, **options: Any) -> Any:
        arrays = _arrays(*data) if isinstance(data, list | tuple) else _arrays(data)
        ids = [array.ids for array in arrays] if isinstance(data, list | tuple) else arrays[0].ids
        moved, dtype = function(ids, *plain(arguments), **options), np.result_type(*(one.dtype for one in arrays))
        if isinstance(moved, list | tuple):
            return [Recorded(arrays[0].tape, piece, dtype) for piece in moved]
        return Recorded(arrays[0].tape, moved, dtype)

    rearrange.gives_views = True  # type: ignore[attr-defined]
    return rearrange


OPERATORS: dict[np.ufunc, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow", np.negative: "Neg"},
    **{np.maximum: "Max", np.minimum: "Min", np.absolute: "Abs", np.sign: "Sign", np.floor: "Floor", np.rint: "Round"},
    **{np.sqrt: "Sqrt", np.exp: "Exp", np.log: "Log", np.tanh: "Tanh", np.sin: "Sin"},
    **{np.equal: "Equal", np.less: "Less", np.less_equal: "LessOrEqual"},
}
RULES: dict[np.ufunc, Callable[..., Any]] = {
    **{ufunc: partial(_operator, operator) for ufunc, operator in OPERATORS.items()},
    np.positive: lambda x: x,
    np.fabs: np.abs,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.cbrt: lambda x: np.sign(x) * np.abs(x) ** (1 / 3),
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.ceil: lambda x: -np.floor(-x),
    np.trunc: lambda x: np.sign(x) * np.floor(np.abs(x)),
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.remainder: lambda x, y: x - y * np.floor(x / y),
    np.fmod: lambda x, y: x - y * np.trunc(x / y),
    np.copysign: lambda x, y: np.where(y < 0, -np.abs(x), np.abs(x)),
    np.heaviside: lambda x, middle: np.where(x == 0, middle, x > 0),
    np.fmax: lambda x, y: np.where((x > y) | np.isnan(y), x, y),
    np.fmin: lambda x, y: np.where((x < y) | np.isnan(y), x, y),
    np.expm1: lambda x: np.exp(x) - 1,
    np.exp2: lambda x: 2**x,
    np.log1p: lambda x: np.log(1 + x),
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.logaddexp: lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-np.abs(x - y))),
    np.cos: lambda x: np.sin(x + np.pi / 2),
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.arctan: _arctan,
    np.arctan2: _arctan2,
    np.arcsin: lambda x: np.arctan2(x, np.sqrt(1 - x * x)),
    np.arccos: lambda x: np.arctan2(np.sqrt(1 - x * x), x),
    np.sinh: lambda x: (np.exp(x) - np.exp(-x)) / 2,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.arcsinh: lambda x: np.sign(x) * np.log(np.abs(x) + np.sqrt(x * x + 1)),
    np.arctanh: lambda x: np.log((1 + x) / (1 - x)) / 2,
    **dict.fromkeys([np.radians, np.deg2rad], lambda x: x * (np.pi / 180)),
    **dict.fromkeys([np.degrees, np.rad2deg], lambda x: x * (180 / np.pi)),
    np.greater: lambda x, y: y < x,
    np.greater_equal: lambda x, y: y <= x,
    np.not_equal: lambda x, y: 1 - (x == y),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: np.abs(x) == np.inf,
    np.isfinite: lambda x: np.abs(x) < np.inf,
    np.logical_not: _not,
    np.logical_and: lambda x, y: _not(np.maximum(_not(x), _not(y))),
    np.logical_or: lambda x, y: _not(np.minimum(_not(x), _not(y))),
    np.logical_xor: lambda x, y: _not(x) != _not(y),
}
BITWISE = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
REARRANGING: list[Callable[..., Any]] = [
    *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.split, np.array_split, np.unstack),
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.transpose, np.swapaxes, np.moveaxis, np.matrix_transpose),
    *(np.roll, np.flip, np.tile, np.repeat, np.broadcast_to, np.copy, np.delete, np.diagonal),
    *(np.atleast_1d, np.atleast_2d),
]

OPERATIONS |= {ufunc: partial(_ufunc, ufunc, rule) for ufunc, rule in RULES.items()}
OPERATIONS |= {bitwise: partial(_only_of_booleans, logical) for bitwise, logical in BITWISE.items()}
OPERATIONS |= {function: _rearranging(function) for function in REARRANGING}
OPERATIONS |= {
    "reduce": _reduce,
    "accumulate": _accumulate,
    np.where: _where,
    np.select: _select,
    np.choose: lambda a, choices: _select([a == index for index in range(len(choices))], list(choices)),
    np.clip: _clip,
    np.sum: _total(np.add),
    np.prod: _total(np.multiply),
    np.max: _total(np.maximum),
    np.amax: _total(np.maximum),
    np.min: _total(np.minimum),
    np.amin: _total(np.minimum),
    np.any: _total(np.logical_or, bool),
    np.all: _total(np.logical_and, bool),
    np.count_nonzero: lambda a, axis=None, **options: np.sum(a != 0, axis, **options),
    np.cumsum: lambda a, axis=None: _accumulate(np.add, a, axis),
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda *arguments, **options: np.sqrt(_variance(*arguments, **options)),
    np.linalg.norm: _norm,
    np.linalg.vector_norm: lambda x, *, axis=None, keepdims=False, ord=None: _norm(x, ord, axis, keepdims),
    np.argmax: _argmax,
    np.argmin: lambda a, *arguments, **options: _argmax(0.0 - a, *arguments, **options),
    np.vecdot: _vecdot,
    np.matmul: _matmul,
    np.matvec: lambda matrix, vector: np.vecdot(matrix, vector[..., None, :]),
    np.vecmat: lambda vector, matrix: np.vecdot(vector[..., None, :], matrix.mT),
    np.dot: _dot,
    np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.einsum: _einsum,
    np.cross: _cross,
    np.interp: _interp,
    np.diff: _diff,
    np.take: _take,
    np.take_along_axis: _take_along_axis,
    np.append: lambda arr, values, axis=None: np.concatenate([arr, values], axis=axis),
    np.round: lambda a, decimals=0: np.rint(a * 10.0**decimals) / 10.0**decimals,
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: np.abs(a - b) <= atol + rtol * np.abs(b),
    np.nan_to_num: _nan_to_num,
    np.copyto: lambda dst, src, *, where=True: dst.fill(np.where(where, src, dst)),
    np.full_like: _full_like,
    np.zeros_like: lambda a, *arguments, **options: _full_like(a, 0, *arguments, **options),
    np.empty_like: lambda a, *arguments, **options: _full_like(a, 0, *arguments, **options),
    np.ones_like: lambda a, *arguments, **options: _full_like(a, 1, *arguments, **options),
}
