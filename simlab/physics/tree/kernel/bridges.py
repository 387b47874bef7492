"""What a solve adds to the tree: burdens on single links, and bridges between links.

The accelerations minimise a quadratic. A constraint between two moving links gives it a term in the product of their
accelerations, which is a bridge. When the solve eliminates a link, each of its bridges moves to its parent, until it
meets its other end or the world. That is a sparse Cholesky factorisation, so it is exact.
"""

from simlab.physics.simd.algebra import Vec, plus_outer
from simlab.physics.simd.lanes import anywhere, inline, less, outline, plus
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Model
from simlab.physics.tree.kernel.spatial import (
    Block,
    Inertia,
    Spatial,
    block_of,
    flipped,
    force_from,
    inertia_of,
    plus_dyad,
    plus_square,
    shifted,
    shifted_block,
    trace_of,
)

PULLS = 6
"""For each bridge: one for each dof that a link can have."""


@inline
def add_burden(d: Data, link: int, inertia: Inertia, force: Spatial) -> None:
    if d.links[link].burdened == 0:
        d.links[link].burdened = 1
        d.burdens[link].inertia = inertia
        d.burdens[link].force = force
    else:
        d.burdens[link].inertia += inertia
        d.burdens[link].force += force


@inline
def _find_bridge(d: Data, link: int, other: int) -> int:
    """It is made if there is none. The list stays sorted, so that sums over it take the same order in any batch."""
    before = int(-1)
    b = d.links[link].first_bridge
    while b >= 0 and d.bridges[b].other < other:
        before = b
        b = d.bridges[b].next
    if b >= 0 and d.bridges[b].other == other:
        return b
    new = d.tally[0].bridges
    d.tally[0].bridges = new + 1
    d.bridges[new].other = other
    d.bridges[new].next = b
    d.bridges[new].block = Block()
    if before < 0:
        d.links[link].first_bridge = new
    else:
        d.bridges[before].next = new
    return new


@inline
def add_bridge(d: Data, link: int, other: int, block: Block) -> None:
    """Between any two links. `block` gives the force on `other` for the acceleration of `link`."""
    if link == 0 or other == 0:
        return
    if link == other:
        add_burden(d, link, inertia_of(block + flipped(block)), Spatial())
    elif link > other:
        b = _find_bridge(d, link, other)
        d.bridges[b].block += block
    else:
        b = _find_bridge(d, other, link)
        d.bridges[b].block += flipped(block)


@outline
def add_reaction(d: Data, link: int, other: int, lever: Vec, inertia: Inertia, force: Spatial) -> None:
    """The rest of a burden on `link` that resists its acceleration relative to `other`."""
    across = shifted_block(block_of(inertia), lever)
    add_burden(d, other, inertia_of(shifted_block(flipped(across), lever)), -shifted(force, lever))
    add_bridge(d, link, other, -across)


@inline
def _tie_ends(m: Model, d: Data, i: int, b: int, earlier: int) -> None:
    """Join the other ends of two of a link's bridges, a half of the block at a time so that it fits in registers."""
    link, new = m.links[i], _find_bridge(d, d.bridges[b].other, d.bridges[earlier].other)
    first = d.bridges[new].block.rotational
    second = d.bridges[new].block.torque_from_linear
    for n in range(link.dofs):
        torque = d.pulls[PULLS * earlier + n].angular * -d.dofs[link.dof + n].compliance
        first = plus_outer(first, torque, d.pulls[PULLS * b + n].angular)
        second = plus_outer(second, torque, d.pulls[PULLS * b + n].linear)
    d.bridges[new].block.rotational = first
    d.bridges[new].block.torque_from_linear = second
    first = d.bridges[new].block.force_from_angular
    second = d.bridges[new].block.translational
    for n in range(link.dofs):
        force = d.pulls[PULLS * earlier + n].linear * -d.dofs[link.dof + n].compliance
        first = plus_outer(first, force, d.pulls[PULLS * b + n].angular)
        second = plus_outer(second, force, d.pulls[PULLS * b + n].linear)
    d.bridges[new].block.force_from_angular = first
    d.bridges[new].block.translational = second


@outline
def pass_on_bridges(m: Model, d: Data, i: int) -> None:
    """Finish the elimination of a link, whose dofs have their couplings."""
    link = m.links[i]
    b = d.links[i].first_bridge
    while b >= 0:
        other, inertia, force = d.bridges[b].other, Inertia(), Spatial()
        block = d.bridges[b].block
        for n in range(link.dofs - 1, -1, -1):
            k = link.dof + n
            pull = force_from(block, d.dofs[k].axis)
            d.pulls[PULLS * b + n] = pull
            block = plus_dyad(block, -pull, d.dofs[k].coupling)
            inertia = plus_square(inertia, pull, -d.dofs[k].compliance)
            force = plus(force, pull, -d.dofs[k].free)
        d.bridges[b].size = trace_of(inertia)
        add_burden(d, other, inertia, force)
        add_bridge(d, link.parent, other, block)

        earlier = d.links[i].first_bridge
        while earlier != b:  # Two links that were both tied to this one are now tied to each other.
            if anywhere(less(d.bridges[earlier].size, 0.0) & less(d.bridges[b].size, 0.0)):
                _tie_ends(m, d, i, b, earlier)
            earlier = d.bridges[earlier].next
        b = d.bridges[b].next
