"""Finds the first step at which two capsules that are not neighbours overlap, without testing every pair each step.

Two capsules can touch only if their centres are within a length and a diameter. A search measures the least
distance between centres, for all lanes at once. It need not run again until some centre has drifted by half of
what that distance had to spare. Only a cable with nothing to spare has its capsules tested exactly.
"""

import warp as wp

from simlab.physics.cable import slots as s
from simlab.physics.cable.dynamics import span
from simlab.physics.cable.lanes import Cell, F, Vec, in_every_lane, number, put_number, put_vec, vec
from simlab.physics.cable.slots import along


@wp.func(inline=True)
def touching_distance(cable: Cell) -> F:
    return number(cable, s.LENGTH) + F(2.0) * number(cable, s.RADIUS)


@in_every_lane
def begin_search(cable: Cell, _fixed: Cell) -> None:
    put_number(cable, s.NEAREST, F(wp.inf))


@in_every_lane
def measure_from(cable: Cell, link: Cell) -> None:
    put_vec(cable, s.PROBE, vec(link, s.CENTRE))
    put_vec(link, s.CHECKED_CENTRE, vec(link, s.CENTRE))


@in_every_lane
def measure_to(cable: Cell, link: Cell) -> None:
    apart = wp.length_sq(vec(link, s.CENTRE) - vec(cable, s.PROBE))
    put_number(cable, s.NEAREST, wp.where(apart < number(cable, s.NEAREST), apart, number(cable, s.NEAREST)))


@in_every_lane
def end_search(cable: Cell, _fixed: Cell) -> None:
    spare = wp.max(wp.sqrt(number(cable, s.NEAREST)) - touching_distance(cable), F(0.0))
    put_number(cable, s.SAFE_DRIFT, spare * spare * F(0.25))


@wp.func
def search(cable: Cell, fixed: Cell, links: int) -> None:
    """Set SAFE_DRIFT in every lane. It is zero for a cable that may be in contact."""
    begin_search(cable, fixed)
    for i in range(links):
        measure_from(cable, along(fixed, i))
        for j in range(i - 1):
            measure_to(cable, along(fixed, j))
    end_search(cable, fixed)


@wp.func
def segment_distance(apart: Vec, u: Vec, v: Vec) -> F:
    """Between two segments of equal length, with centres `apart` and half-spans u and v."""
    square, along = wp.length_sq(u), wp.dot(u, v)
    determinant = wp.max(square * square - along * along, F(1e-300))  # any point will do if they are parallel
    a = wp.clamp((along * wp.dot(v, apart) - square * wp.dot(u, apart)) / determinant, F(-1.0), F(1.0))
    b = wp.clamp((wp.dot(v, apart) + a * along) / square, F(-1.0), F(1.0))
    a = wp.clamp((b * along - wp.dot(u, apart)) / square, F(-1.0), F(1.0))
    return wp.length(apart + u * a - v * b)


@wp.func
def overlaps(cable: Cell, fixed: Cell, links: int) -> bool:
    """The exact test, for one lane."""
    near = touching_distance(cable) * touching_distance(cable)
    for i in range(links):
        for j in range(i - 1):
            one, other = along(fixed, i), along(fixed, j)
            apart = vec(one, s.CENTRE) - vec(other, s.CENTRE)
            if wp.length_sq(apart) < near:
                distance = segment_distance(apart, span(cable, one) * F(0.5), span(cable, other) * F(0.5))
                if distance < F(2.0) * number(cable, s.RADIUS):
                    return True
    return False
