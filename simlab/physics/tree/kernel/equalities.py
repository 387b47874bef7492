"""The rows of equalities: coupled joints, connected points and welded frames."""

from simlab.physics.simd.algebra import Vec, basis, crossed, inner, plus_crossed, plus_inner
from simlab.physics.simd.lanes import Lane, each, inline, less, magnitude, outline, plus, root
from simlab.physics.simd.rotations import Quat, composed, undone
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.kinematics import arm_to, displacement, mount_pose
from simlab.physics.tree.kernel.model import COUPLING, FIRST_END, WELD, Model
from simlab.physics.tree.kernel.rows import UNBOUNDED, add_bundle_row, add_joint_row, begin_bundle, spring_of, target_of
from simlab.physics.tree.kernel.spatial import Spatial, force_at, motion_at


@inline
def _add_coupling(m: Model, d: Data, e: int) -> None:
    """The first joint follows a polynomial of the second."""
    equality, own = m.equalities[e], d.equality_parameters[e]
    k, other, x, other_speed = m.links[equality.first].dof, (-1), Lane(), Lane()
    if equality.second != 0:
        other = m.links[equality.second].dof
        x = displacement(m, d, equality.second)
        other_speed = d.qvel[other]
    higher = own.higher
    value = plus(own.constant, x, plus(own.linear, x, plus(higher.x, x, plus(higher.y, x, higher.z))))
    slope = plus(own.linear, x, plus(2.0 * higher.x, x, plus(3.0 * higher.y, x, 4.0 * higher.z)))
    error = displacement(m, d, equality.first) - value
    spring = spring_of(equality.softness, magnitude(error), own.mobility, less(0.0, own.active))
    target = target_of(spring, error, plus(d.qvel[k], -slope, other_speed))
    n = add_joint_row(d, k, spring.weight, target, each(-UNBOUNDED), each(UNBOUNDED))
    d.rows[n].other_dof = other
    d.rows[n].direction = Spatial(Vec(), Vec(-slope, Lane(), Lane()))


@inline
def _motion_of_point(d: Data, link: int, arm: Vec) -> tuple[Spatial, Spatial]:
    """The velocity of a point of a link, and its acceleration if no joint accelerates."""
    velocity, drift = motion_at(d.links[link].velocity, arm), motion_at(d.links[link].drift, arm)
    return velocity, Spatial(drift.angular, plus_crossed(drift.linear, velocity.angular, velocity.linear))


@inline
def _add_attachment(m: Model, d: Data, e: int) -> None:
    """Two mounts share their origin, and if welded, their axes too. The first is on the later link."""
    equality, own = m.equalities[e], d.equality_parameters[e]
    link, other = m.mounts[equality.first], m.mounts[equality.second]
    first, second = mount_pose(m, d, equality.first), mount_pose(m, d, equality.second)
    arm, other_arm = arm_to(m, d, link, first.origin), arm_to(m, d, other, second.origin)
    velocity, drift = _motion_of_point(d, link, arm)
    other_velocity, other_drift = _motion_of_point(d, other, other_arm)
    apart, twisted = first.origin - second.origin, composed(undone(second.turn), first.turn).v * own.torque_scale
    depth, present = root(plus_inner(inner(apart, apart), twisted, twisted)), less(0.0, own.active)
    speed, bias = velocity - other_velocity, drift - other_drift

    b = begin_bundle(d, link, other, other_arm - arm)
    d.contacts[b].source = m.pairs.shape[0] + e
    d.contacts[b].end = FIRST_END
    spring = spring_of(equality.softness, depth, own.mobility, present)
    for axis in range(3):
        along = basis(axis)
        target = target_of(spring, inner(along, apart), inner(along, speed.linear)) - inner(along, bias.linear)
        add_bundle_row(d, b, force_at(arm, along), spring.weight, target, -UNBOUNDED)
    if equality.kind != WELD:
        return
    spring = spring_of(equality.softness, depth, own.turning_mobility, present)
    spin = speed.angular
    swerve = Quat(
        inner(spin, spin) * -0.5, plus(bias.angular, crossed(spin, velocity.angular + other_velocity.angular), 0.5)
    )
    for axis in range(3):
        about = composed(composed(second.turn, Quat(Lane(), basis(axis))), undone(first.turn)) * (
            own.torque_scale * 0.5
        )
        target = target_of(spring, inner(basis(axis), twisted), inner(about.v, spin))
        target -= plus_inner(about.w * swerve.w, about.v, swerve.v)
        add_bundle_row(d, b, Spatial(about.v, Vec()), spring.weight, target, -UNBOUNDED)


@outline
def add_equalities(m: Model, d: Data) -> None:
    for e in range(m.equalities.shape[0]):
        if m.equalities[e].kind == COUPLING:
            _add_coupling(m, d, e)
        else:
            _add_attachment(m, d, e)
