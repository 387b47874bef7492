"""Rotations and 3×3 matrices, written without calls or branches so that they vectorise."""

import warp as wp

from simlab.physics.cable.lanes import F, Mat, Quat, Vec


@wp.func(inline=True)
def rotation_vector(q: Quat) -> Vec:
    """Axis times angle, the shorter way round. Halving the angle twice makes the series for atan good to 1e-13."""
    cos_quarter = wp.sqrt(F(0.5) + F(0.5) * wp.abs(q[3]))
    cos_eighth = wp.sqrt(F(0.5) + F(0.5) * cos_quarter)
    scale = F(1.0) / (cos_quarter * cos_eighth * (F(1.0) + cos_eighth))
    y = (F(1.0) - cos_eighth) * cos_quarter * cos_eighth * scale  # tan²(angle / 16)
    tail = F(1.0 / 9.0) - y * (F(1.0 / 11.0) - y * (F(1.0 / 13.0) - y * F(1.0 / 15.0)))
    series = F(1.0) - y * (F(1.0 / 3.0) - y * (F(1.0 / 5.0) - y * (F(1.0 / 7.0) - y * tail)))
    return Vec(q[0], q[1], q[2]) * (wp.where(q[3] < F(0.0), F(-4.0), F(4.0)) * scale * series)


@wp.func(inline=True)
def turned(q: Quat, turn: Vec) -> Quat:
    """`q` turned about its own axes by a rotation vector. The series are good to 1e-10 for a whole radian."""
    x = wp.dot(turn, turn) * F(0.25)
    sinc = F(1.0) - x * (F(1.0 / 6.0) - x * (F(1.0 / 120.0) - x * (F(1.0 / 5040.0) - x * F(1.0 / 362880.0))))
    tail = F(1.0 / 720.0) - x * (F(1.0 / 40320.0) - x * F(1.0 / 3628800.0))
    cos = F(1.0) - x * (F(0.5) - x * (F(1.0 / 24.0) - x * tail))
    product = q * Quat(turn * (F(0.5) * sinc), cos)
    return product * (F(1.5) - F(0.5) * wp.dot(product, product))


@wp.func(inline=True)
def rotation_matrix(q: Quat) -> Mat:
    x, y, z, w = q[0], q[1], q[2], q[3]
    x2, y2, z2 = x + x, y + y, z + z
    return wp.matrix_from_rows(
        Vec(F(1.0) - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2),
        Vec(x * y2 + w * z2, F(1.0) - x * x2 - z * z2, y * z2 - w * x2),
        Vec(x * z2 - w * y2, y * z2 + w * x2, F(1.0) - x * x2 - y * y2),
    )


@wp.func(inline=True)
def times(m: Mat, v: Vec) -> Vec:
    return Vec(wp.dot(m[0], v), wp.dot(m[1], v), wp.dot(m[2], v))


@wp.func(inline=True)
def product(a: Mat, b: Mat) -> Mat:
    columns = wp.transpose(b)
    return wp.matrix_from_rows(times(columns, a[0]), times(columns, a[1]), times(columns, a[2]))


@wp.func(inline=True)
def cross_rows(v: Vec, m: Mat) -> Mat:
    """m·skew(v)ᵀ, without the multiplications by zero."""
    return wp.matrix_from_rows(wp.cross(v, m[0]), wp.cross(v, m[1]), wp.cross(v, m[2]))


@wp.func(inline=True)
def cross_columns(v: Vec, m: Mat) -> Mat:
    """skew(v)·m."""
    return wp.transpose(cross_rows(v, wp.transpose(m)))


@wp.func(inline=True)
def plus_diagonal(m: Mat, value: F) -> Mat:
    """m + value·I, for a symmetric m. Its lower triangle is not read, so the compiler never computes it."""
    return wp.matrix_from_rows(
        Vec(m[0, 0] + value, m[0, 1], m[0, 2]),
        Vec(m[0, 1], m[1, 1] + value, m[1, 2]),
        Vec(m[0, 2], m[1, 2], m[2, 2] + value),
    )


@wp.func(inline=True)
def symmetric_inverse(m: Mat) -> Mat:
    x, y, z = wp.cross(m[1], m[2]), wp.cross(m[2], m[0]), wp.cross(m[0], m[1])
    return Mat(x[0], x[1], x[2], x[1], y[1], y[2], x[2], y[2], z[2]) * (F(1.0) / wp.dot(m[0], x))
