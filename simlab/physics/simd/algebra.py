"""Vectors and matrices of three dimensions. A function named `plus_…` adds its result to its first argument."""

import warp as wp

from simlab.physics.simd.lanes import Lane, at_least, each, inline, magnitude, plus, root, vector_space

TINY = 1e-15
"""What MuJoCo takes for zero."""


@vector_space
class Vec:
    x: Lane
    y: Lane
    z: Lane


@vector_space
class Mat:
    """By columns, so those of a rotation are its axes."""

    x: Vec
    y: Vec
    z: Vec


@vector_space
class Symmetric:
    diagonal: Vec
    off: Vec  # yz, zx, xy


@inline
def spread(v: wp.vec3d) -> Vec:
    return Vec(each(v[0]), each(v[1]), each(v[2]))


@inline
def basis(axis: int) -> Vec:
    return Vec(each(float(axis == 0)), each(float(axis == 1)), each(float(axis == 2)))


@inline
def scaled(a: Vec, b: Vec) -> Vec:
    return Vec(a.x * b.x, a.y * b.y, a.z * b.z)


@inline
def magnitudes(a: Vec) -> Vec:
    return Vec(magnitude(a.x), magnitude(a.y), magnitude(a.z))


@inline
def inner(a: Vec, b: Vec) -> Lane:
    return plus(plus(a.x * b.x, a.y, b.y), a.z, b.z)


@inline
def plus_inner(total: Lane, a: Vec, b: Vec) -> Lane:
    return plus(plus(plus(total, a.x, b.x), a.y, b.y), a.z, b.z)


@inline
def norm(a: Vec) -> Lane:
    return root(inner(a, a))


@inline
def direction_of(a: Vec) -> Vec:
    """A unit vector, or zero for zero."""
    return a * (1.0 / at_least(norm(a), TINY))


@inline
def crossed(a: Vec, b: Vec) -> Vec:
    return Vec(plus(a.y * b.z, -a.z, b.y), plus(a.z * b.x, -a.x, b.z), plus(a.x * b.y, -a.y, b.x))


@inline
def plus_crossed(total: Vec, a: Vec, b: Vec) -> Vec:
    return Vec(
        plus(plus(total.x, a.y, b.z), -a.z, b.y),
        plus(plus(total.y, a.z, b.x), -a.x, b.z),
        plus(plus(total.z, a.x, b.y), -a.y, b.x),
    )


@inline
def times(m: Mat, v: Vec) -> Vec:
    return plus(plus(m.x * v.x, m.y, v.y), m.z, v.z)


@inline
def plus_times(total: Vec, m: Mat, v: Vec) -> Vec:
    return plus(plus(plus(total, m.x, v.x), m.y, v.y), m.z, v.z)


@inline
def product(a: Mat, b: Mat) -> Mat:
    return Mat(times(a, b.x), times(a, b.y), times(a, b.z))


@inline
def plus_product(total: Mat, a: Mat, b: Mat) -> Mat:
    return Mat(plus_times(total.x, a, b.x), plus_times(total.y, a, b.y), plus_times(total.z, a, b.z))


@inline
def plus_moments(m: Mat, arm: Vec, forces: Mat) -> Mat:
    """Adds arm × force to each column."""
    return Mat(plus_crossed(m.x, arm, forces.x), plus_crossed(m.y, arm, forces.y), plus_crossed(m.z, arm, forces.z))


@inline
def plus_skew(m: Mat, v: Vec) -> Mat:
    """Adds the matrix that crosses v with a vector."""
    return Mat(
        Vec(m.x.x, m.x.y + v.z, m.x.z - v.y), Vec(m.y.x - v.z, m.y.y, m.y.z + v.x), Vec(m.z.x + v.y, m.z.y - v.x, m.z.z)
    )


@inline
def transposed(m: Mat) -> Mat:
    return Mat(Vec(m.x.x, m.y.x, m.z.x), Vec(m.x.y, m.y.y, m.z.y), Vec(m.x.z, m.y.z, m.z.z))


@inline
def plus_outer(m: Mat, a: Vec, b: Vec) -> Mat:
    """m + a·bᵀ."""
    return Mat(plus(m.x, a, b.x), plus(m.y, a, b.y), plus(m.z, a, b.z))


@inline
def solved(m: Mat, v: Vec) -> Vec:
    """m⁻¹·v."""
    inverse = transposed(Mat(crossed(m.y, m.z), crossed(m.z, m.x), crossed(m.x, m.y)))
    return times(inverse, v) * (1.0 / inner(m.x, crossed(m.y, m.z)))


@inline
def full(s: Symmetric) -> Mat:
    on, off = s.diagonal, s.off
    return Mat(Vec(on.x, off.z, off.y), Vec(off.z, on.y, off.x), Vec(off.y, off.x, on.z))


@inline
def symmetric(m: Mat) -> Symmetric:
    """Of a matrix that is symmetric already. The compiler drops the work on its other half."""
    return Symmetric(Vec(m.x.x, m.y.y, m.z.z), Vec(m.z.y, m.x.z, m.y.x))


@inline
def plus_diagonal(s: Symmetric, value: Lane) -> Symmetric:
    return Symmetric(s.diagonal + Vec(value, value, value), s.off)


@inline
def inverted(s: Symmetric) -> Symmetric:
    m = full(s)
    adjugate = full(symmetric(Mat(crossed(m.y, m.z), crossed(m.z, m.x), crossed(m.x, m.y))))
    return symmetric(adjugate) * (1.0 / inner(m.x, adjugate.x))
