"""Finds the first step at which two capsules that are not neighbours overlap, without testing every pair each step.

Two capsules can touch only if their centres are within a length and a diameter. A search measures the least
distance between centres, and tests exactly only the capsules that are so near. It need not run again until some
centre has drifted by half of what that distance had to spare.
"""

from math import inf

import warp as wp

from simlab.physics.cable.chain import Chain
from simlab.physics.simd.algebra import Vec, inner, norm
from simlab.physics.simd.lanes import (
    F,
    Lane,
    anywhere,
    at_least,
    at_most,
    clamped,
    each,
    inline,
    less,
    pick,
    plus,
    root,
)

FAR, NEARLY_ZERO = F(inf), F(1e-300)


@inline
def _segment_distance(apart: Vec, u: Vec, v: Vec) -> Lane:
    """Between two segments of equal length, with centres `apart` and half-spans u and v."""
    square, along, on_u, on_v = inner(u, u), inner(u, v), inner(u, apart), inner(v, apart)
    determinant = at_least(square * square - along * along, NEARLY_ZERO)  # any point will do if they are parallel
    guess = clamped((along * on_v - square * on_u) / determinant, -1.0, 1.0)
    b = clamped(plus(on_v, guess, along) / square, -1.0, 1.0)
    a = clamped(plus(-on_u, b, along) / square, -1.0, 1.0)
    return norm(plus(plus(apart, u, a), v, -b))


@inline
def search(d: wp.ref[Chain]) -> tuple[Lane, Lane]:
    """Returns 1 where capsules overlap and otherwise 0, and the square of the drift within which none can come to.

    That is negative for a cable with nothing to spare.
    """
    half, diameter = d.mechanics[0].length * 0.5, d.mechanics[0].radius * 2.0
    reach = d.mechanics[0].length + diameter
    nearest = each(FAR)
    overlapping = Lane()
    for i in range(d.links.shape[0]):
        centre = d.links[i].centre
        d.links[i].sought_at = centre
        for j in range(i - 1):
            apart = centre - d.links[j].centre
            nearest = at_most(nearest, inner(apart, apart))
            near = less(inner(apart, apart), reach * reach)
            if anywhere(near):
                distance = _segment_distance(apart, d.links[i].axes.x * half, d.links[j].axes.x * half)
                overlapping = pick(near & less(distance, diameter), 1.0, overlapping)
    spare = root(nearest) - reach
    return overlapping, pick(less(0.0, spare), spare * spare * 0.25, -1.0)
