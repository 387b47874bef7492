"""Motors and servos. Those on a hinge or slide, and orientation servos, give their dofs torque and damping.
The others push on a link, and leave their damping in `Workspace.actuators`.
"""

from simlab.physics.simd.algebra import TINY, inner, norm, times, transposed
from simlab.physics.simd.lanes import F, Lane, at_least, between, clamped, inline, less, pick, plus, rounded
from simlab.physics.simd.rotations import (
    any_turn,
    axes_of,
    composed,
    quat_at,
    rotation_vector,
    undone,
    vec_at,
)
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.delays import delayed
from simlab.physics.tree.kernel.kinematics import arm_to, mount_pose
from simlab.physics.tree.kernel.model import (
    BALL,
    ON_AXIS,
    ON_JOINT_IN_PARENT,
    ON_ORIENTATION,
    ON_SITE,
    ON_SITE_IN_REFERENCE,
    Model,
)
from simlab.physics.tree.kernel.spatial import Spatial, power, shifted


@inline
def _effort(d: Data, a: int, control: Lane, length: Lane, speed: Lane) -> tuple[Lane, Lane]:
    """The actuator's force, and its damping."""
    own = d.actuator_parameters[a]
    force = plus(plus(plus(own.bias.x, own.gain, control), own.bias.y, length), own.bias.z, speed)
    d.actuators[a].effort.x = clamped(force, own.least, own.most)
    return d.actuators[a].effort.x, pick(between(force, own.least, own.most), -own.bias.z, 0.0)


@inline
def _drive_axis(m: Model, d: Data, a: int) -> None:
    link, gear = m.links[m.actuators[a].link], d.actuator_parameters[a].gear.linear.x
    k = link.dof
    force, damping = _effort(d, a, d.inputs[m.actuators[a].control], d.qpos[link.position] * gear, d.qvel[k] * gear)
    d.dofs[k].torque = plus(d.dofs[k].torque, force, gear)
    d.dofs[k].damping = plus(d.dofs[k].damping, damping, gear * gear)


@inline
def _drive_orientation(m: Model, d: Data, a: int) -> None:
    link, u, own = m.links[m.actuators[a].link], m.actuators[a].control, d.actuator_parameters[a]
    k, target = link.dof, quat_at(d.inputs, u) if m.actuators[a].controls == 4 else any_turn(vec_at(d.inputs, u))
    error = rotation_vector(composed(undone(d.links[m.actuators[a].link].joint_turn), target))
    torque = plus(error * own.gain, vec_at(d.qvel, k), own.bias.z)
    size = norm(torque)
    torque = torque * pick(less(own.most, size), own.most / size, 1.0)
    d.actuators[a].effort = torque
    d.dofs[k].torque += torque.x
    d.dofs[k + 1].torque += torque.y
    d.dofs[k + 2].torque += torque.z
    for axis in range(3):
        d.dofs[k + axis].damping -= pick(less(size, own.most), own.bias.z, 0.0)


@inline
def _site_transmission(m: Model, d: Data, a: int) -> tuple[Spatial, Lane]:
    """The force on the link for a unit of the actuator's, and the actuator's length."""
    actuator, gear = m.actuators[a], d.actuator_parameters[a].gear
    site, reference = mount_pose(m, d, actuator.site), mount_pose(m, d, actuator.reference)
    axes, length = axes_of(reference.turn), Lane()
    direction = Spatial(times(axes, gear.angular), times(axes, gear.linear))
    if actuator.kind == ON_SITE_IN_REFERENCE:
        turned = rotation_vector(composed(undone(reference.turn), site.turn))
        length = inner(site.origin - reference.origin, direction.linear) + inner(turned, gear.angular)
    return shifted(direction, arm_to(m, d, actuator.link, site.origin)), length


@inline
def _joint_transmission(m: Model, d: Data, a: int) -> tuple[Spatial, Lane]:
    """Likewise for a ball or free joint. A free joint's origin is its tree's point."""
    i, gear = m.actuators[a].link, d.actuator_parameters[a].gear
    link, length = m.links[i], Lane()
    axis = gear.angular
    turn = d.links[i].joint_turn
    if m.actuators[a].kind == ON_JOINT_IN_PARENT:
        axis = times(transposed(axes_of(turn)), axis)
    if link.kind == BALL:
        length = inner(rotation_vector(turn), axis)
    return Spatial(times(d.links[i].axes, axis), gear.linear), length


@inline
def base_of(m: Model, a: int) -> int:
    """The link that an actuator pushes off from."""
    if m.actuators[a].kind >= ON_SITE:
        return 0
    return m.links[m.actuators[a].link].parent


@inline
def _drive_link(m: Model, d: Data, a: int) -> None:
    i, base, direction, length = m.actuators[a].link, base_of(m, a), Spatial(), Lane()
    if m.actuators[a].kind >= ON_SITE:
        direction, length = _site_transmission(m, d, a)
    else:
        direction, length = _joint_transmission(m, d, a)
    control, period = d.inputs[m.actuators[a].control], d.actuator_parameters[a].period
    nearest = plus(control, -period, rounded((control - length) / at_least(period, TINY)))
    force, damping = _effort(d, a, nearest, length, power(direction, d.links[i].velocity - d.links[base].velocity))
    d.links[i].force = plus(d.links[i].force, direction, force)
    d.links[base].force = plus(d.links[base].force, direction, -force)
    d.actuators[a].direction = direction
    d.actuators[a].damping = damping


@inline
def actuate(m: Model, d: Data) -> None:
    for u in range(m.controls.shape[0]):
        control = d.controls[u]
        if m.controls[u].delay > F(0.0):
            control = delayed(d, m.controls[u])
        d.inputs[u] = clamped(control, m.controls[u].low, m.controls[u].high)
    for a in range(m.actuators.shape[0]):
        if m.actuators[a].kind == ON_AXIS:
            _drive_axis(m, d, a)
        elif m.actuators[a].kind == ON_ORIENTATION:
            _drive_orientation(m, d, a)
        else:
            _drive_link(m, d, a)
