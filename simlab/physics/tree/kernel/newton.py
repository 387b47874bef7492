"""Finds the constraint forces that MuJoCo's solver converges to.

While no row reaches or leaves a bound, the cost is quadratic, and each row that is within its bounds is extra inertia.
So a Newton step is one solve of the tree, and if it leaves every row on its side, it has found the exact optimum.
"""

import warp as wp

from simlab.physics.simd.algebra import Vec
from simlab.physics.simd.lanes import (
    F,
    Lane,
    Mask,
    anywhere,
    at_least,
    between,
    clamped,
    each,
    inline,
    less,
    magnitude,
    outline,
    pick,
    plus,
)
from simlab.physics.tree.kernel.articulated import begin_solve, solve, take_guess
from simlab.physics.tree.kernel.bridges import add_bridge, add_burden, add_reaction
from simlab.physics.tree.kernel.data import Data, Row, stop_where
from simlab.physics.tree.kernel.model import HINGE, Model
from simlab.physics.tree.kernel.spatial import (
    Block,
    Inertia,
    Spatial,
    motion_at,
    plus_dyad,
    plus_power,
    plus_square,
)
from simlab.physics.tree.limits import MAX_SOLVES, UNSETTLED

TOLERANCE = F(1e-11)
"""A row may be this far on the wrong side, as a share of its target. Otherwise rounding could flip it for ever."""
FULL_STEPS = 6
"""Steps of full length are cheap and mostly right, but can cycle. After this many, each step searches its line."""
LINE_STEPS, LINE_TOLERANCE = 40, F(1e-9)


@inline
def _piece(row: wp.ref[Row], residual: Lane) -> tuple[Lane, Lane]:
    """Near this residual, a row's force is held - weight·residual. Returns the weight and what is held."""
    force = -row.weight * residual
    inside = between(force, row.least, row.most)
    return pick(inside, row.weight, 0.0), pick(inside, 0.0, clamped(force, row.least, row.most))


@inline
def _most_residual(d: Data, b: int) -> Lane:
    """Past it, a bundle's rows let go. Either all can pull, or none can."""
    return -d.rows[d.bundles[b].start].least


@inline
def _weight_in_bundle(row: wp.ref[Row], residual: Lane, most: Lane) -> Lane:
    """As `_piece` gives it, with less to read. Such a row holds nothing."""
    return pick(less(residual, most), row.weight, 0.0)


@inline
def _dual(m: Model, d: Data, link: int) -> Spatial:
    """The force whose power on a link's motion, relative to its parent, is the rate of its hinge or slide."""
    axis = d.dofs[m.links[link].dof].axis
    if m.links[link].kind == HINGE:
        return Spatial(axis.angular, Vec())
    return axis


@outline
def _tie_joints(m: Model, d: Data, first: int, second: int, weight: Lane) -> None:
    """Add weight times the product of two joints' accelerations to the cost."""
    block = plus_dyad(Block(), _dual(m, d, second) * weight, _dual(m, d, first))
    add_bridge(d, first, second, block)
    add_bridge(d, first, m.links[second].parent, -block)
    add_bridge(d, m.links[first].parent, second, -block)
    add_bridge(d, m.links[first].parent, m.links[second].parent, block)


@inline
def _burden_tree(m: Model, d: Data) -> None:
    """With each row on the side where the step starts."""
    for n in range(d.tally[0].joint_rows):
        weight, held = _piece(d.rows[n], d.rows[n].start_residual)
        k, other, push = d.rows[n].dof, d.rows[n].other_dof, plus(held, weight, d.rows[n].target)
        d.dofs[k].diagonal += weight
        d.dofs[k].drive += push
        if other >= 0:
            share = d.rows[n].direction.linear.x
            d.dofs[other].diagonal += weight * share * share
            d.dofs[other].drive += push * share
            _tie_joints(m, d, m.dof_links[k], m.dof_links[other], weight * share)
    for b in range(d.tally[0].bundles):
        inertia, force = Inertia(), Spatial()
        most = _most_residual(d, b)
        for n in range(d.bundles[b].start, d.bundles[b].end):
            weight = _weight_in_bundle(d.rows[n], d.rows[n].start_residual, most)
            inertia = plus_square(inertia, d.rows[n].direction, weight)
            force = plus(force, d.rows[n].direction, weight * d.rows[n].target)
        add_burden(d, d.bundles[b].link, inertia, force)
        if d.bundles[b].other != 0:
            add_reaction(d, d.bundles[b].link, d.bundles[b].other, d.bundles[b].lever, inertia, force)


@inline
def _excess(row: wp.ref[Row], error: Lane) -> Lane:
    return plus(magnitude(error), -row.weight, plus(TOLERANCE, magnitude(row.target), TOLERANCE))


@inline
def _note(row: wp.ref[Row], residual: Lane, guessed: bool) -> Lane:
    """Note a row's residual, and the force that the solve took. Returns how far that is too far from its true force."""
    if guessed:
        row.start_residual = residual
        return Lane()
    weight, held = _piece(row, row.start_residual)
    force = plus(held, -weight, residual)
    row.residual = residual
    row.force = force
    return _excess(row, force - clamped(-row.weight * residual, row.least, row.most))


@inline
def _note_in_bundle(row: wp.ref[Row], residual: Lane, most: Lane) -> Lane:
    """As `_note` does."""
    force = -_weight_in_bundle(row, row.start_residual, most) * residual
    row.residual = residual
    row.force = force
    return _excess(row, force + _weight_in_bundle(row, residual, most) * residual)


@inline
def _measure_rows(d: Data, guessed: bool) -> Mask:
    """At the present accelerations. Returns the worlds in which a row has changed sides."""
    worst = Lane()
    for n in range(d.tally[0].joint_rows):
        residual = d.dofs[d.rows[n].dof].acceleration - d.rows[n].target
        if d.rows[n].other_dof >= 0:
            residual = plus(residual, d.dofs[d.rows[n].other_dof].acceleration, d.rows[n].direction.linear.x)
        worst = at_least(worst, _note(d.rows[n], residual, guessed))
    for b in range(d.tally[0].bundles):
        motion = d.links[d.bundles[b].link].acceleration
        if d.bundles[b].other != 0:
            motion -= motion_at(d.links[d.bundles[b].other].acceleration, d.bundles[b].lever)
        most = _most_residual(d, b)
        for n in range(d.bundles[b].start, d.bundles[b].end):
            residual = plus_power(-d.rows[n].target, d.rows[n].direction, motion)
            if guessed:
                d.rows[n].start_residual = residual
            else:
                worst = at_least(worst, _note_in_bundle(d.rows[n], residual, most))
    return less(0.0, worst)


@inline
def _slope(row: wp.ref[Row], share: Lane) -> tuple[Lane, Lane]:
    """A row's part in the cost's slope and curvature, at a share of the step.

    At both ends of the step, the tree balances known row forces. So the cost needs nothing but the rows.
    """
    change, force_change = row.residual - row.start_residual, row.force - row.start_force
    residual = plus(row.start_residual, change, share)
    weight, held = _piece(row, residual)
    excess = plus(plus(row.start_force - held, force_change, share), weight, residual)
    return change * excess, change * plus(force_change, weight, change)


@outline
def _shorten_step(d: Data, unsettled: Mask) -> None:
    """End the step where the cost is least along it, which Newton's method finds within a bracket."""
    share, low, high = each(1.0), Lane(), each(1.0)
    searching = unsettled
    for _ in range(LINE_STEPS):
        slope, curvature = Lane(), Lane()
        for n in range(d.tally[0].rows):
            own_slope, own_curvature = _slope(d.rows[n], share)
            slope += own_slope
            curvature += own_curvature
        low, high = pick(less(slope, 0.0), share, low), pick(less(slope, 0.0), high, share)
        searching = searching & less(magnitude(curvature) * share * LINE_TOLERANCE, magnitude(slope)) & less(low, high)
        if not anywhere(searching):
            break
        better = share - slope / curvature
        share = pick(searching, pick(between(better, low, high), better, (low + high) * 0.5), share)
    for n in range(d.tally[0].rows):
        d.rows[n].residual = plus(d.rows[n].residual, d.rows[n].start_residual - d.rows[n].residual, 1.0 - share)
        d.rows[n].force = plus(d.rows[n].force, d.rows[n].start_force - d.rows[n].force, 1.0 - share)


@inline
def _find_reach(m: Model, d: Data) -> int:
    """Note each world's `reach`. Returns that of the group."""
    reach = Lane()
    end = int(1)
    for n in range(d.tally[0].joint_rows):
        other = wp.where(d.rows[n].other_dof < 0, d.rows[n].dof, d.rows[n].other_dof)
        own = m.links[wp.max(m.dof_links[d.rows[n].dof], m.dof_links[other])].tree_end
        reach = at_least(reach, pick(less(0.0, d.rows[n].weight), float(own), 0.0))
        end = wp.max(end, own)
    for b in range(d.tally[0].bundles):
        own = m.links[wp.max(d.bundles[b].link, d.bundles[b].other)].tree_end
        weights = Lane()
        for n in range(d.bundles[b].start, d.bundles[b].end):
            weights += d.rows[n].weight
        reach = at_least(reach, pick(less(0.0, weights), float(own), 0.0))
        end = wp.max(end, own)
    d.tally[0].reach = reach
    return end


@outline
def settle(m: Model, d: Data) -> None:
    """Leaves each row's force, and the accelerations up to the last tree that has rows.

    A world that has settled takes the same step again.
    """
    end = _find_reach(m, d)
    d.tally[0].solved = end
    take_guess(m, d, end)
    unsettled = _measure_rows(d, True)
    for solves in range(1, MAX_SOLVES + 1):
        begin_solve(m, d, 1, end, F(0.0))
        _burden_tree(m, d)
        solve(m, d, 1, end)
        unsettled = _measure_rows(d, False)
        if not anywhere(unsettled):
            return
        if solves > FULL_STEPS:
            _shorten_step(d, unsettled)
        for n in range(d.tally[0].rows):
            d.rows[n].start_residual = pick(unsettled, d.rows[n].residual, d.rows[n].start_residual)
            d.rows[n].start_force = d.rows[n].force
    stop_where(d, unsettled, UNSETTLED)


@inline
def bundle_force(d: Data, b: int) -> Spatial:
    """On the bundle's own link."""
    force = Spatial()
    for n in range(d.bundles[b].start, d.bundles[b].end):
        force = plus(force, d.rows[n].direction, d.rows[n].force)
    return force
