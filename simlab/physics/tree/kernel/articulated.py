"""The articulated-body algorithm, as a linear solver whose cost grows with the number of links."""

from simlab.physics.simd.algebra import Mat, Symmetric, Vec
from simlab.physics.simd.lanes import F, Lane, inline, outline, plus
from simlab.physics.tree.kernel.bridges import PULLS, add_burden, pass_on_bridges
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Model
from simlab.physics.tree.kernel.spatial import (
    Inertia,
    Spatial,
    block_of,
    force_from,
    inertia_of,
    plus_dyad,
    plus_power,
)


@inline
def begin_solve(m: Model, d: Data, start: int, end: int, implicit_time: F) -> None:
    """Set up the bare trees that these links make up. Damping that is taken `implicit_time` later acts as armature."""
    d.tally[0].bridges = 0
    for i in range(start, end):
        link = m.links[i]
        d.links[i].burdened = 0
        d.links[i].first_bridge = -1
        for k in range(link.dof, link.dof + link.dofs):
            d.dofs[k].diagonal = plus(d.dof_parameters[k].armature, d.dofs[k].damping, implicit_time)
            d.dofs[k].drive = d.dofs[k].torque


@inline
def _plus_own_inertia(total: Inertia, d: Data, i: int) -> Inertia:
    h, mass, mixed = d.links[i].moment, d.link_parameters[i].mass, total.mixed
    return Inertia(
        total.rotational + d.links[i].rotational,
        Mat(
            Vec(mixed.x.x, mixed.x.y + h.z, mixed.x.z - h.y),
            Vec(mixed.y.x - h.z, mixed.y.y, mixed.y.z + h.x),
            Vec(mixed.z.x + h.y, mixed.z.y - h.x, mixed.z.z),
        ),
        Symmetric(total.translational.diagonal + Vec(mass, mass, mass), total.translational.off),
    )


@inline
def _articulate(m: Model, d: Data, start: int, end: int) -> None:
    """Inward: each dof passes on the inertia and force that it does not give way to."""
    inertia, force = Inertia(), Spatial()
    for i in range(end - 1, start - 1, -1):
        link = m.links[i]
        force += d.links[i].force
        if link.heavy != 0:
            inertia = _plus_own_inertia(inertia, d, i)
        if d.links[i].burdened != 0:
            inertia += d.burdens[i].inertia
            force += d.burdens[i].force
        for k in range(link.dof + link.dofs - 1, link.dof - 1, -1):
            axis = d.dofs[k].axis
            momentum = force_from(block_of(inertia), axis)
            compliance = 1.0 / plus_power(d.dofs[k].diagonal, momentum, axis)
            free, coupling = plus_power(d.dofs[k].drive, force, axis) * compliance, momentum * compliance
            d.dofs[k].compliance = compliance
            d.dofs[k].coupling = coupling
            d.dofs[k].free = free
            inertia = inertia_of(plus_dyad(block_of(inertia), -coupling, momentum))
            force = plus(force, momentum, -free)
        if d.links[i].first_bridge >= 0:
            pass_on_bridges(m, d, i)
        if link.parent != i - 1:
            if link.parent != 0:
                add_burden(d, link.parent, inertia, force)
            inertia, force = Inertia(), Spatial()


@inline
def _pull_on(d: Data, i: int, n: int) -> Lane:
    """What a link's bridges take from the torque on its dof number `n`."""
    total = Lane()
    b = d.links[i].first_bridge
    while b >= 0:
        total = plus_power(total, d.pulls[PULLS * b + n], d.links[d.bridges[b].other].acceleration)
        b = d.bridges[b].next
    return total


@outline
def solve(m: Model, d: Data, start: int, end: int) -> None:
    """Find the accelerations of these links, which make up whole trees, and of their dofs."""
    _articulate(m, d, start, end)
    for i in range(start, end):
        link = m.links[i]
        motion = d.links[link.parent].acceleration
        for k in range(link.dof, link.dof + link.dofs):
            free = d.dofs[k].free
            if d.links[i].first_bridge >= 0:
                free = plus(free, -_pull_on(d, i, k - link.dof), d.dofs[k].compliance)
            acceleration = plus_power(free, -d.dofs[k].coupling, motion)
            d.dofs[k].acceleration = acceleration
            motion = plus(motion, d.dofs[k].axis, acceleration)
        d.links[i].acceleration = motion


@inline
def take_guess(m: Model, d: Data, end: int) -> None:
    """Take the guessed accelerations as if a solve had found them."""
    for i in range(1, end):
        link = m.links[i]
        motion = d.links[link.parent].acceleration
        for k in range(link.dof, link.dof + link.dofs):
            d.dofs[k].acceleration = d.guess[k]
            motion = plus(motion, d.dofs[k].axis, d.guess[k])
        d.links[i].acceleration = motion
