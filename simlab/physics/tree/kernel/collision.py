"""Finds the contacts: places the geoms, keeps a list of the pairs that are near each other, and tries those."""

from simlab.physics.simd.algebra import Vec, inner, plus_times, product, times
from simlab.physics.simd.lanes import F, Lane, anywhere, at_least, inline, less, outline
from simlab.physics.tree.kernel.capsule_box import capsule_box
from simlab.physics.tree.kernel.colliders import (
    capsule_capsule,
    in_box_frame,
    plane_box,
    plane_capsule,
    plane_sphere,
    sphere_capsule,
    sphere_on_box,
)
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import BOX, CAPSULE, PLANE, SPHERE, Model

ROUNDING = F(1e-9)
"""m. So that the test of spheres never drops a pair that only just touches."""


@inline
def _place_geoms(m: Model, d: Data) -> bool:
    """Returns whether any has used up its slack."""
    furthest = Lane()
    for g in range(m.geoms.shape[0]):
        axes = d.links[m.geoms[g].link].axes
        origin = plus_times(d.links[m.geoms[g].link].origin, axes, d.geom_parameters[g].origin)
        d.geoms[g].origin = origin
        if m.geoms[g].kind == BOX:
            d.geoms[g].axes = product(axes, d.geom_parameters[g].axes)
        else:
            d.geoms[g].axes.z = times(axes, d.geom_parameters[g].axes.z)
        moved = origin - d.geoms[g].sought_at
        furthest = at_least(furthest, inner(moved, moved))
    return anywhere(less(m.slack * m.slack, furthest))


@inline
def _is_near(m: Model, d: Data, p: int, slack: F) -> bool:
    """Whether the spheres around the pair come within its margin and this slack."""
    first, second = m.pairs[p].first, m.pairs[p].second
    apart = d.geoms[second].origin - d.geoms[first].origin
    reach = d.geom_parameters[first].reach + d.geom_parameters[second].reach + (m.pairs[p].margin + slack)
    if m.geoms[first].kind == PLANE:
        return anywhere(less(inner(apart, d.geoms[first].axes.z), reach))
    return anywhere(less(inner(apart, apart), reach * reach))


@inline
def _seek_near_pairs(m: Model, d: Data) -> None:
    count = int(0)
    for p in range(m.pairs.shape[0]):
        if _is_near(m, d, p, m.slack + m.slack + ROUNDING):
            d.near_pairs[count].pair = p
            count += 1
    d.tally[0].near_pairs = count
    for g in range(m.geoms.shape[0]):
        d.geoms[g].sought_at = d.geoms[g].origin


@inline
def _collide(m: Model, d: Data, p: int) -> None:
    first, second = m.pairs[p].first, m.pairs[p].second
    kind, second_kind = m.geoms[first].kind, m.geoms[second].kind
    if kind == PLANE:
        if second_kind == SPHERE:
            plane_sphere(m, d, p, first, second)
        elif second_kind == CAPSULE:
            plane_capsule(m, d, p, first, second)
        else:
            plane_box(m, d, p, first, second)
    elif not _is_near(m, d, p, ROUNDING):
        return
    elif kind == SPHERE:
        if second_kind == BOX:
            sphere_on_box(m, d, p, in_box_frame(d, second, d.geoms[first].origin), Lane(), Vec())
        else:
            sphere_capsule(m, d, p, first, second)
    elif second_kind == BOX:
        capsule_box(m, d, p, first, second)
    else:
        capsule_capsule(m, d, p, first, second)


@outline
def add_contacts(m: Model, d: Data) -> None:
    if _place_geoms(m, d) or d.tally[0].near_pairs < 0:
        _seek_near_pairs(m, d)
    for n in range(d.tally[0].near_pairs):
        _collide(m, d, d.near_pairs[n].pair)
