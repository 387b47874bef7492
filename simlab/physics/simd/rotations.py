"""Quaternions and poses. Series stand for the sine and the arctangent, whose last bits differ between libraries."""

from math import factorial, pi

import warp as wp

from simlab.physics.simd.algebra import TINY, Mat, Vec, crossed, inner, plus_crossed, plus_inner
from simlab.physics.simd.lanes import (
    F,
    Lane,
    each,
    inline,
    less,
    pick,
    plus,
    polynomial,
    root,
    rounded,
    sign_of,
    vector_space,
)

# Each takes the square of x. They are exact to rounding up to x = π/4, π/4, tan(π/16) and 1/2.
_cos = polynomial("cos", [(-1) ** n / factorial(2 * n) for n in range(9)])
_sin_over_x = polynomial("sin_over_x", [(-1) ** n / factorial(2 * n + 1) for n in range(8)])
_atan_over_x = polynomial("atan_over_x", [(-1) ** n / (2 * n + 1) for n in range(10)])
_bortz = polynomial("bortz", [1 / 12, 1 / 720, 1 / 30240, 1 / 1209600, 1 / 47900160, 691 / 1307674368000])

TWO_TURNS, PER_TWO_TURNS = F(4 * pi), F(1 / (4 * pi))


@vector_space
class Quat:
    w: Lane
    v: Vec


@wp.struct
class Pose:
    origin: Vec
    turn: Quat


@inline
def no_turn() -> Quat:
    return Quat(each(1.0), Vec())


@inline
def composed(a: Quat, b: Quat) -> Quat:
    """The product a·b."""
    return Quat(plus_inner(a.w * b.w, -a.v, b.v), plus_crossed(plus(b.v * a.w, a.v, b.w), a.v, b.v))


@inline
def undone(q: Quat) -> Quat:
    return Quat(q.w, -q.v)


@inline
def normalised(q: Quat) -> Quat:
    size = root(plus_inner(q.w * q.w, q.v, q.v))
    return pick(less(size, TINY), no_turn(), q * (1.0 / size))


@inline
def quat_at(values: wp.array[Lane], start: int) -> Quat:
    return normalised(Quat(values[start], vec_at(values, start + 1)))


@inline
def vec_at(values: wp.array[Lane], start: int) -> Vec:
    return Vec(values[start], values[start + 1], values[start + 2])


@inline
def put_vec(values: wp.array[Lane], start: int, v: Vec) -> None:
    values[start] = v.x
    values[start + 1] = v.y
    values[start + 2] = v.z


@inline
def put_quat(values: wp.array[Lane], start: int, q: Quat) -> None:
    values[start] = q.w
    put_vec(values, start + 1, q.v)


@inline
def axes_of(q: Quat) -> Mat:
    v, twice = q.v, q.v + q.v
    about, both = twice * q.w, plus(-1.0, q.w + q.w, q.w)
    return Mat(
        Vec(plus(both, twice.x, v.x), plus(about.z, twice.x, v.y), plus(-about.y, twice.x, v.z)),
        Vec(plus(-about.z, twice.x, v.y), plus(both, twice.y, v.y), plus(about.x, twice.y, v.z)),
        Vec(plus(about.y, twice.x, v.z), plus(-about.x, twice.y, v.z), plus(both, twice.z, v.z)),
    )


@inline
def half_angle(angle: Lane) -> tuple[Lane, Lane]:
    """The cosine and sine of half of any angle."""
    x = plus(angle, -rounded(angle * PER_TWO_TURNS), TWO_TURNS) * 0.125
    cos, sin = _cos(x * x), x * _sin_over_x(x * x)
    cos, sin = plus(1.0, -sin, sin + sin), cos * (sin + sin)
    return plus(1.0, -sin, sin + sin), cos * (sin + sin)


@inline
def small_turn(rotation: Vec) -> Quat:
    """The quaternion of a rotation vector of up to π/2, which is more than a sound step ever turns."""
    square = inner(rotation, rotation) * 0.25
    return Quat(_cos(square), rotation * (_sin_over_x(square) * 0.5))


@inline
def any_turn(rotation: Vec) -> Quat:
    angle = root(inner(rotation, rotation))
    cos, sin = half_angle(angle)
    return Quat(cos, rotation * pick(less(angle, TINY), 0.5, sin / angle))


@inline
def rotation_vector(q: Quat) -> Vec:
    """The shorter way round. It halves the angle until the arctangent's series is exact."""
    sign = sign_of(q.w)
    cos_quarter = root(plus(0.5, q.w * sign, 0.5))
    cos_eighth = root(plus(0.5, cos_quarter, 0.5))
    scale = 0.25 / (cos_quarter * plus(cos_eighth, cos_eighth, cos_eighth))  # gives the tangent of a sixteenth
    return q.v * (scale * sign * 16.0 * _atan_over_x(inner(q.v, q.v) * scale * scale))


@inline
def rotation_rate(rotation: Vec, spin: Vec) -> Vec:
    """How fast a small rotation vector changes, for an angular velocity in the rotated axes."""
    across = crossed(rotation, spin)
    return plus(plus(spin, across, 0.5), crossed(rotation, across), _bortz(inner(rotation, rotation)))
