"""The rows of a contact: the edges of its friction pyramid."""

import warp as wp

from simlab.physics.simd.algebra import TINY, Vec, basis, crossed, inner
from simlab.physics.simd.lanes import (
    F,
    Lane,
    anywhere,
    at_least,
    between,
    each,
    inline,
    less,
    outline,
    pick,
    plus,
    root,
)
from simlab.physics.tree.kernel.data import Data, stop_where
from simlab.physics.tree.kernel.kinematics import arm_to
from simlab.physics.tree.kernel.model import FIRST_END, SECOND_END, Model
from simlab.physics.tree.kernel.rows import add_bundle_row, begin_bundle, relative_velocity, spring_of, target_of
from simlab.physics.tree.kernel.spatial import Spatial, force_at, power
from simlab.physics.tree.limits import MAX_CONTACTS, PILE_UP

LEAST_FRICTION = F(1e-5)
FAR = F(1e10)
"""The distance of a contact that does not exist, m."""


@wp.struct
class Touch:
    """Where two geoms come nearest. It must be finite in every world, however far apart they are."""

    distance: Lane
    point: Vec
    normal: Vec  # from the first geom to the second
    hint: Vec  # leans the way of the first tangent; zero leaves that to the normal


@inline
def first_tangent(normal: Vec, hint: Vec) -> Vec:
    usual = pick(between(normal.y, -0.5, 0.5), basis(1), basis(2))
    tangent = crossed(normal, crossed(pick(less(inner(hint, hint), 0.25), usual, hint), normal))
    if anywhere(less(inner(tangent, tangent), TINY)):
        for axis in range(2):
            spare = crossed(normal, crossed(basis(axis), normal))
            tangent = pick(less(inner(tangent, tangent), TINY), spare, tangent)
    return tangent * (1.0 / root(at_least(inner(tangent, tangent), TINY)))


@inline
def _friction(m: Model, d: Data, p: int, axis: int) -> Lane:
    """The axes are two of sliding, one of spinning and two of rolling."""
    rough = m.surfaces[p].rough
    if rough[0] < 0:
        return each(wp.max(m.surfaces[p].friction[axis], LEAST_FRICTION))
    first, second = d.geom_parameters[rough[0]].friction, d.geom_parameters[rough[1]].friction
    friction = at_least(first.x, second.x)
    if axis == 2:
        friction = at_least(first.y, second.y)
    elif axis > 2:
        friction = at_least(first.z, second.z)
    return at_least(friction, LEAST_FRICTION)


@outline
def _add_rows(m: Model, d: Data, p: int, touch: Touch) -> None:
    pair, condim = m.pairs[p], m.surfaces[p].condim
    depth = pair.margin - touch.distance
    count = d.tally[0].contacts + pick(less(0.0, depth), 1.0, 0.0)
    d.tally[0].contacts = count
    stop_where(d, less(float(MAX_CONTACTS), count), PILE_UP)
    present = less(0.0, depth) & ~less(float(MAX_CONTACTS), count)
    if not anywhere(present):
        return

    first, second = m.geoms[pair.first].link, m.geoms[pair.second].link
    link, other = wp.max(first, second), wp.min(first, second)
    normal = touch.normal * wp.where(link == second, 1.0, -1.0)
    arm = arm_to(m, d, link, touch.point)
    b = begin_bundle(d, link, other, arm_to(m, d, other, touch.point) - arm)
    d.contacts[b].source = p
    d.contacts[b].end = wp.where(link == second, SECOND_END, FIRST_END)
    d.contacts[b].present = pick(present, 1.0, 0.0)
    d.contacts[b].distance = touch.distance
    d.contacts[b].point = touch.point
    d.contacts[b].normal = normal
    d.contacts[b].hint = touch.hint

    mobility = d.geom_parameters[pair.first].mobility + d.geom_parameters[pair.second].mobility
    square = _friction(m, d, p, 0) * _friction(m, d, p, 0) if condim > 1 else Lane()
    spring = spring_of(m.surfaces[p].softness, depth, plus(mobility, mobility, square), present)
    velocity, push = relative_velocity(d, b), force_at(arm, normal)
    target = target_of(spring, -depth, power(push, velocity))
    if condim == 1:
        add_bundle_row(d, b, push, spring.weight, target, F(0.0))
        return
    tangent, weight = first_tangent(normal, touch.hint), spring.weight * m.impedance_ratio / (square + square)
    for axis in range(condim - 1):
        along = tangent
        if axis == 1 or axis == 4:
            along = crossed(normal, tangent)
        elif axis == 2:
            along = normal
        along = along * _friction(m, d, p, axis)
        side = Spatial(along, Vec())
        if axis < 2:
            side = force_at(arm, along)
        drag = power(side, velocity) * spring.damping
        add_bundle_row(d, b, push + side, weight, target - drag, F(0.0))
        add_bundle_row(d, b, push - side, weight, target + drag, F(0.0))


@inline
def add_contact(m: Model, d: Data, p: int, touch: Touch) -> None:
    """In the worlds where the pair is within its margin."""
    if anywhere(less(touch.distance, m.pairs[p].margin)):
        _add_rows(m, d, p, touch)
