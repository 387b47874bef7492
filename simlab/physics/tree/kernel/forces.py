"""The forces that are not constraints'."""

from simlab.physics.simd.algebra import Vec, plus_times
from simlab.physics.simd.lanes import Lane, between, clamped, inline, outline, pick, plus
from simlab.physics.simd.rotations import composed, rotation_vector, undone, vec_at
from simlab.physics.tree.kernel.actuators import actuate
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.kinematics import arm_to
from simlab.physics.tree.kernel.model import FREE, IMPLICIT_FAST, Model
from simlab.physics.tree.kernel.spatial import Spatial, shifted


@inline
def _pull_back(d: Data, dof: int, stretch: Vec, stiffness: Lane) -> None:
    d.dofs[dof].torque = plus(d.dofs[dof].torque, -stretch.x, stiffness)
    d.dofs[dof + 1].torque = plus(d.dofs[dof + 1].torque, -stretch.y, stiffness)
    d.dofs[dof + 2].torque = plus(d.dofs[dof + 2].torque, -stretch.z, stiffness)


@inline
def _add_spring(m: Model, d: Data, n: int) -> None:
    link, spring = m.links[m.springs[n]], d.spring_parameters[n]
    k, position = link.dof, link.position
    if link.dofs == 1:
        d.dofs[k].torque = plus(d.dofs[k].torque, spring.position.x - d.qpos[position], spring.stiffness)
        return
    if link.kind == FREE:
        _pull_back(d, k, vec_at(d.qpos, position) - spring.position, spring.stiffness)
    turned = composed(undone(spring.turn), d.links[m.springs[n]].joint_turn)
    _pull_back(d, k + link.dofs - 3, rotation_vector(turned), spring.stiffness)


@outline
def find_forces(m: Model, d: Data) -> None:
    for k in range(d.dofs.shape[0]):
        d.dofs[k].torque = Lane()
        d.dofs[k].damping = Lane()
    actuate(m, d)
    for k in range(d.dofs.shape[0]):
        dof, effort = d.dof_parameters[k], d.dofs[k].torque
        damping = dof.damping
        if m.integrator == IMPLICIT_FAST:  # A servo that is at its limit does not damp.
            damping += pick(between(effort, dof.least_effort, dof.most_effort), d.dofs[k].damping, 0.0)
        d.dofs[k].damping = damping
        d.dofs[k].torque = plus(
            clamped(effort, dof.least_effort, dof.most_effort) + dof.applied, -dof.damping, d.qvel[k]
        )
    for n in range(m.springs.shape[0]):
        _add_spring(m, d, n)
    for n in range(m.loads.shape[0]):
        i, load = m.loads[n], d.load_parameters[n]
        arm = plus_times(arm_to(m, d, i, d.links[i].origin), d.links[i].axes, load.point)
        d.links[i].force += shifted(Spatial(load.torque, load.force), arm)
