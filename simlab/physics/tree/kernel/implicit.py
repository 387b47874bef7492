"""The accelerations with damping taken at the end of the step, as `Euler` and `implicitfast` have it."""

from simlab.physics.simd.algebra import Mat, Vec, basis, crossed, full, plus_crossed, solved, times
from simlab.physics.simd.lanes import Mask, inline, less, outline, pick, plus
from simlab.physics.tree.kernel.actuators import base_of
from simlab.physics.tree.kernel.articulated import begin_solve, solve
from simlab.physics.tree.kernel.bridges import add_burden, add_reaction
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Model
from simlab.physics.tree.kernel.spatial import Inertia, Spatial, plus_power, plus_square, power


@inline
def _response(d: Data, dof: int, push: Spatial) -> Spatial:
    """The acceleration of a solved free link, for a force."""
    motion = Spatial()
    force = push
    for k in range(dof + 5, dof - 1, -1):
        torque = power(force, d.dofs[k].axis)
        d.dofs[k].free = torque * d.dofs[k].compliance
        force = plus(force, d.dofs[k].coupling, -torque)
    for k in range(dof, dof + 6):
        motion = plus(motion, d.dofs[k].axis, plus_power(d.dofs[k].free, -d.dofs[k].coupling, motion))
    return motion


@inline
def _lag(m: Model, d: Data, i: int, change: Vec) -> Spatial:
    """The acceleration that a link loses to the gyroscopic force, for this angular acceleration."""
    spin, moment, inertia = d.links[i].velocity.angular, d.links[i].moment, full(d.links[i].rotational)
    torque = plus_crossed(crossed(change, times(inertia, spin)), spin, times(inertia, change))
    force = plus_crossed(crossed(change, crossed(spin, moment)), spin, crossed(change, moment))
    return _response(d, m.links[i].dof, Spatial(torque, force) * m.timestep)


@outline
def _correct_lone_body(m: Model, d: Data, i: int) -> None:
    """`implicitfast` also takes a lone free body's gyroscopic force at the end of the step, which is not symmetric."""
    x, y, z = _lag(m, d, i, basis(0)), _lag(m, d, i, basis(1)), _lag(m, d, i, basis(2))
    motion = Spatial()
    for k in range(m.links[i].dof, m.links[i].dof + 6):
        motion = plus(motion, d.dofs[k].axis, d.dofs[k].acceleration)
    angular = solved(Mat(basis(0) + x.angular, basis(1) + y.angular, basis(2) + z.angular), motion.angular)
    motion = Spatial(angular, motion.linear - times(Mat(x.linear, y.linear, z.linear), angular))
    for k in range(m.links[i].dof, m.links[i].dof + 6):
        d.dofs[k].acceleration = power(d.dofs[k].axis, motion)


@inline
def _is_solved(d: Data, link: int) -> Mask:
    """The worlds whose own rows have had this link's accelerations found."""
    return less(float(link), d.tally[0].reach)


@inline
def _add_damper(m: Model, d: Data, a: int) -> None:
    link, base, direction = m.actuators[a].link, base_of(m, a), d.actuators[a].direction
    weight = d.actuators[a].damping * m.timestep
    relative = d.links[link].acceleration - d.links[base].acceleration
    drag = pick(_is_solved(d, link), -weight * power(direction, relative), 0.0)
    inertia = plus_square(Inertia(), direction, weight)
    add_burden(d, link, inertia, direction * drag)
    add_reaction(d, link, base, Vec(), inertia, direction * drag)


@inline
def accelerate_implicitly(m: Model, d: Data) -> None:
    """A tree that has its accelerations without this damping already solves only for the difference.

    That keeps out the rounding in stiff rows' forces. The other trees solve for the whole.
    """
    begin_solve(m, d, 1, m.links.shape[0], m.timestep)
    for i in range(1, d.tally[0].solved):
        solved = _is_solved(d, i)
        d.links[i].force = pick(solved, Spatial(), d.links[i].force)
        for k in range(m.links[i].dof, m.links[i].dof + m.links[i].dofs):
            d.guess[k] = d.dofs[k].acceleration
            d.dofs[k].drive = pick(solved, d.dofs[k].damping * d.guess[k] * -m.timestep, d.dofs[k].drive)
    for n in range(m.dampers.shape[0]):
        _add_damper(m, d, m.dampers[n])
    solve(m, d, 1, m.links.shape[0])
    for k in range(d.dofs.shape[0]):
        if m.dof_links[k] < d.tally[0].solved:
            solved = _is_solved(d, m.dof_links[k])
            d.guess[k] = pick(solved, d.guess[k], d.dofs[k].acceleration)
            d.dofs[k].acceleration += pick(solved, d.guess[k], 0.0)
        else:
            d.guess[k] = d.dofs[k].acceleration
    for n in range(m.lone_bodies.shape[0]):
        _correct_lone_body(m, d, m.lone_bodies[n])
