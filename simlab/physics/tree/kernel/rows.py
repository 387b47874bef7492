"""MuJoCo's soft constraints, as rows. A row is listed if any world of the group has it."""

from math import inf

import warp as wp

from simlab.physics.simd.algebra import TINY, Vec
from simlab.physics.simd.lanes import F, Lane, Mask, at_least, at_most, each, inline, less, pick, plus
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Softness
from simlab.physics.tree.kernel.spatial import Spatial, motion_at

UNBOUNDED = F(inf)


@wp.struct
class Spring:
    """A row's target acceleration is -stiffness·violation - damping·speed."""

    weight: Lane
    stiffness: Lane
    damping: F


@inline
def spring_of(softness: Softness, depth: Lane, mobility: Lane, present: Mask) -> Spring:
    """For a row that is violated by `depth`."""
    x = at_most(depth * softness.per_width, 1.0)
    low = less(x, softness.midpoint)
    x = pick(low, x, 1.0 - x)
    curve = x
    for _ in range(1, softness.power):
        curve = curve * x
    curve = pick(low, curve * softness.below, plus(1.0, -curve, softness.above))
    impedance = plus(softness.first, curve, softness.last - softness.first)
    weight = impedance / at_least((1.0 - impedance) * mobility, impedance * F(TINY))
    return Spring(pick(present, weight, 0.0), pick(present, impedance * softness.stiffness, 0.0), softness.damping)


@inline
def target_of(spring: Spring, violation: Lane, speed: Lane) -> Lane:
    return -plus(spring.stiffness * violation, speed, spring.damping)


@inline
def _add_row(d: Data, weight: Lane, target: Lane, least: Lane, most: Lane) -> int:
    n = d.tally[0].rows
    d.tally[0].rows = n + 1
    d.rows[n].weight = weight
    d.rows[n].target = target
    d.rows[n].least = least
    d.rows[n].most = most
    return n


@inline
def add_joint_row(d: Data, dof: int, weight: Lane, target: Lane, least: Lane, most: Lane) -> int:
    """These come before all bundles."""
    n = _add_row(d, weight, target, least, most)
    d.tally[0].joint_rows = n + 1
    d.rows[n].dof = dof
    d.rows[n].other_dof = -1
    return n


@inline
def begin_bundle(d: Data, link: int, other: int, lever: Vec) -> int:
    b = d.tally[0].bundles
    d.tally[0].bundles = b + 1
    d.bundles[b].link = link
    d.bundles[b].other = other
    d.bundles[b].start = d.tally[0].rows
    d.bundles[b].lever = lever
    d.contacts[b].source = -1
    return b


@inline
def add_bundle_row(d: Data, b: int, direction: Spatial, weight: Lane, target: Lane, least: F) -> None:
    n = _add_row(d, weight, target, each(least), each(UNBOUNDED))
    d.rows[n].direction = direction
    d.bundles[b].end = n + 1


@inline
def relative_velocity(d: Data, b: int) -> Spatial:
    own, other = d.links[d.bundles[b].link].velocity, d.bundles[b].other
    if other == 0:
        return own
    return own - motion_at(d.links[other].velocity, d.bundles[b].lever)
