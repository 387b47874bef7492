"""`Lane`: a number for each world of a group, as a type of Warp's.

A CPU thread advances a group of eight worlds with vector instructions. A GPU thread advances one world, and eight
threads share a group's memory, so that their reads are coalesced.

A world's bits must depend on neither the processor nor the other worlds. So there are only operations that IEEE 754
rounds exactly, and code may branch on `anywhere` only to skip work that would change nothing.

Warp reads a literal such as 0.5 as a float32. Write `F(0.1)` where that would lose digits that matter.
"""

import ctypes
from collections.abc import Sequence
from itertools import product
from typing import Any

import warp as wp
from warp.experimental.build import add_builtin, add_native_type

from simlab.physics.warp_runtime import plain_indexing

LANES = 8
F = wp.float64
inline = wp.func(inline=True)
outline = wp.func(inline=False)

Gap = wp.types.vector(2 * LANES - 2, wp.int32)
"""Follows each pair of ints in a struct of lanes, to hold the other GPU threads' pairs. Never copy such a struct."""


class Lane(ctypes.Structure):
    _fields_ = [("v", ctypes.c_double * LANES)]


class Mask(ctypes.Structure):
    """True or false for each world."""

    _fields_ = [("v", ctypes.c_int64 * LANES)]


add_native_type(Lane, native_name="lanes::Lane")
add_native_type(Mask, native_name="lanes::Mask")

_ALL_LANES = f"""
typedef double V __attribute__((vector_size({8 * LANES}), aligned(8)));
typedef long long B __attribute__((vector_size({8 * LANES}), aligned(8)));
#define OTHERS
#define ELEMENT(v, i) v[i]
#define ANY(v) (__builtin_reduce_or(v) != 0)
#define FMA __builtin_elementwise_fma
#define SQRT __builtin_elementwise_sqrt
#define ABS __builtin_elementwise_abs
#define ONE_BY_ONE _Pragma("clang loop vectorize(disable) unroll_count(4)")  // Gathers and scatters are slower.
#define EIGHT_LANES
"""
_ONE_LANE = f"""
typedef double V;
typedef long long B;
#define OTHERS double others[{LANES - 1}];
#define ELEMENT(v, i) v
#define ANY(v) (v != 0)
#define FMA ::fma
#define SQRT ::sqrt
#define ABS ::fabs
#define ONE_BY_ONE
"""
_SHARED = [
    """
#define LANE_FUNCTION WP_FORCEINLINE CUDA_CALLABLE
struct Mask { B v; OTHERS };
struct Lane {  // It copies its own number: that keeps structs in a CPU's registers, and spares other GPU threads'.
    V v; OTHERS
    LANE_FUNCTION Lane(V v = V{}) : v(v) {}
    LANE_FUNCTION Lane(const Lane& a) : v(a.v) {}
    LANE_FUNCTION Lane& operator=(const Lane& a) { v = a.v; return *this; }
};
#define __is_trivially_copyable(type) true  // Warp asks this of a kernel's arguments, and a lane is never one.
LANE_FUNCTION V of(const Lane& a) { return a.v; }
LANE_FUNCTION V of(double a) { return a - V{}; }
template <class T> LANE_FUNCTION V part(const T& a, int i) { return ((const Lane*)&a)[i].v; }
#define EACH_PART(value) T r; _Pragma("unroll") \\
    for (int i = 0; i < int(sizeof(T) / sizeof(Lane)); ++i) ((Lane*)&r)[i].v = value; return r;
template <class T> LANE_FUNCTION T add_parts(const T& a, const T& b) { EACH_PART(part(a, i) + part(b, i)) }
template <class T> LANE_FUNCTION T sub_parts(const T& a, const T& b) { EACH_PART(part(a, i) - part(b, i)) }
template <class T> LANE_FUNCTION T neg_parts(const T& a) { EACH_PART(-part(a, i)) }
template <class T, class S> LANE_FUNCTION T mul_parts(const T& a, const S& s) { EACH_PART(part(a, i) * of(s)) }
template <class T, class S> LANE_FUNCTION T plus_parts(const T& a, const T& b, const S& s)
    { EACH_PART(FMA(part(b, i), of(s), part(a, i))) }
template <class T> LANE_FUNCTION T pick_parts(const Mask& m, const T& a, const T& b)
    { EACH_PART(m.v != 0 ? part(a, i) : part(b, i)) }
typedef wp::array_t<char> Bytes;
template <class T> LANE_FUNCTION void move_arrays(T& arrays, long long bytes)
    { for (int i = 0; i < int(sizeof(T) / sizeof(Bytes)); ++i) ((Bytes*)&arrays)[i].data += bytes; }
"""
]
_LAST: list[str] = []
_PLAIN_INDEXING = plain_indexing(
    "i", "(long long)i * a.shape[1] + j", "((long long)i * a.shape[1] + j) * a.shape[2] + k", unit="T"
)
"""Our arrays have no gaps."""

COMPILER_FLAGS = "-ffp-contract=off -mstack-alignment=64 -mstackrealign"
"""No fused operation but those that we write, and no vector on the stack that straddles two cache lines."""

_SPELLING = {Lane: "Lane", Mask: "Mask", F: "double", wp.Float: "double", int: "int", bool: "bool"}
_NUMBER = (Lane, wp.Float)
"""`wp.Float` is a float of either size. Each overload that this saves would lengthen every start."""


def header(one_lane: bool) -> str:
    """The C++ that defines all of this, for a thread that advances one world or a whole group."""
    lane = _ONE_LANE if one_lane else _ALL_LANES
    return "\n".join(["namespace lanes {", lane, *_SHARED, *_LAST, "}", _PLAIN_INDEXING])


def define(code: str) -> None:
    """Add C++ to the header's end, so that a kernel's hash does not depend on the order of imports."""
    _LAST.append(code)


def build_options() -> dict[str, Any]:
    """For the module of a kernel that uses lanes."""
    return {
        "enable_backward": False,
        "max_unroll": 0,
        "fuse_fp": False,
        "cpu_compiler_flags": f"-march=native {COMPILER_FLAGS}",
        "extra_build_options": wp.ModuleBuildOptions(
            extra_cpu_preamble=header(one_lane=False), extra_cuda_preamble=header(one_lane=True)
        ),
    }


def _native(name: str, value: str, returns: type = Lane, **arguments: Any) -> wp.Function:
    """Define a function by a C++ expression. An argument has a type, or a tuple of types to choose from."""
    choices = [kinds if isinstance(kinds, tuple) else (kinds,) for kinds in arguments.values()]
    operator = name in ("add", "sub", "mul", "div", "neg", "bit_and", "bit_or", "invert")
    for kinds in product(*choices):
        if operator and Lane not in kinds and Mask not in kinds:
            continue
        signature, result = dict(zip(arguments, kinds, strict=True)), _SPELLING[returns]
        listed = ", ".join(f"const {_SPELLING[kind]}& {argument}" for argument, kind in signature.items())
        _SHARED.append(f"LANE_FUNCTION {result} {name}_({listed}) {{ return {result}{{{value}}}; }}")
        function = add_builtin(name if operator else f"lane_{name}", signature, returns, native_name=f"lanes::{name}_")
    return function


for _name, _sign in {"add": "+", "sub": "-", "mul": "*", "div": "/"}.items():
    _native(_name, f"of(a) {_sign} of(b)", a=_NUMBER, b=_NUMBER)
_native("neg", "-a.v", a=Lane)
_native("bit_and", "a.v & b.v", Mask, a=Mask, b=Mask)
_native("bit_or", "a.v | b.v", Mask, a=Mask, b=Mask)
_native("invert", "a.v == 0", Mask, a=Mask)

each = _native("each", "of(a)", a=wp.Float)
plus = _native("plus", "FMA(of(b), of(s), of(a))", a=_NUMBER, b=Lane, s=_NUMBER)
"""a + b·s, rounded once."""
root = _native("root", "SQRT(a.v)", a=Lane)
magnitude = _native("magnitude", "ABS(a.v)", a=Lane)
rounded = _native("rounded", "(a.v + 6755399441055744.0) - 6755399441055744.0", a=Lane)  # 1.5·2⁵²
at_most = _native("at_most", "of(b) < a.v ? of(b) : a.v", a=Lane, b=_NUMBER)
at_least = _native("at_least", "a.v < of(b) ? of(b) : a.v", a=Lane, b=_NUMBER)
less = _native("less", "of(a) < of(b)", Mask, a=_NUMBER, b=_NUMBER)
pick = _native("pick", "m.v != 0 ? of(a) : of(b)", m=Mask, a=_NUMBER, b=_NUMBER)
anywhere = _native("anywhere", "ANY(m.v)", bool, m=Mask)
width = _native("width", "sizeof(V) / sizeof(double)", int)
"""How many worlds a thread advances at once."""
element = _native("element", "ELEMENT(a.v, i)", F, a=Lane, i=int)

_SHARED.append("LANE_FUNCTION void set_element(Lane& a, int i, double value) { ELEMENT(a.v, i) = value; }")
set_element = add_builtin(
    "lane_set_element", {"a": wp.ref[Lane], "i": int, "value": F}, None, native_name="lanes::set_element"
)


_SHARED.append("""
LANE_FUNCTION int claim(wp::uint64 counter, int count) {
#ifdef __CUDA_ARCH__
    return atomicAdd((int*)counter, count);
#else
    return __atomic_fetch_add((int*)counter, count, __ATOMIC_RELAXED);
#endif
}""")
claim = add_builtin("lane_claim", {"counter": wp.uint64, "count": int}, int, native_name="lanes::claim")
"""Add to an int that all threads share. Returns what it was."""


def polynomial(name: str, coefficients: Sequence[float]) -> wp.Function:
    """A function of a lane, with the constant coefficient first."""
    terms, x = [f"of({coefficient!r})" for coefficient in coefficients], "x.v"
    while len(terms) > 1:  # Estrin's scheme, whose steps need not wait for each other
        pairs = [f"FMA({high}, {x}, {low})" for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], f"({x} * {x})"
    return _native(name, terms[0], x=Lane)


def vector_space(cls: type) -> Any:
    """Make a struct of lanes that `+`, `-`, `* number`, `plus` and `pick` take part by part."""
    struct = wp.struct(cls)
    for name, native, signature in [
        ("add", "add", {"a": struct, "b": struct}),
        ("sub", "sub", {"a": struct, "b": struct}),
        ("neg", "neg", {"a": struct}),
        ("lane_pick", "pick", {"m": Mask, "a": struct, "b": struct}),
        *(("mul", "mul", {"a": struct, "b": number}) for number in _NUMBER),
        *(("lane_plus", "plus", {"a": struct, "b": struct, "s": number}) for number in _NUMBER),
    ]:
        add_builtin(name, signature, struct, native_name=f"lanes::{native}_parts")
    return struct


def mover(struct: Any) -> wp.Function:
    """For a struct of arrays, a function that points them all so many bytes further on.

    Each has its own name, since a further overload would change the hash of every kernel that calls it.
    """
    signature = {"arrays": wp.ref[struct], "bytes": wp.int64}
    return add_builtin(f"lane_move_{struct.cls.__name__}", signature, None, native_name="lanes::move_arrays")


@inline
def clamped(a: Lane, low: Any, high: Any) -> Lane:
    """NaN stays NaN."""
    return at_most(at_least(a, low), high)


@inline
def between(a: Lane, low: Any, high: Any) -> Mask:
    return less(low, a) & less(a, high)


@inline
def sign_of(a: Lane) -> Lane:
    """1 for zero."""
    return pick(less(a, 0.0), -1.0, 1.0)
