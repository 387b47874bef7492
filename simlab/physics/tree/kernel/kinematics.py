"""Where each link is, how it moves, and what that motion takes."""

from simlab.physics.simd.algebra import (
    Mat,
    Symmetric,
    Vec,
    basis,
    crossed,
    full,
    plus_crossed,
    plus_times,
    product,
    scaled,
    spread,
    symmetric,
    times,
    transposed,
)
from simlab.physics.simd.lanes import Lane, inline, outline, plus
from simlab.physics.simd.rotations import Pose, axes_of, composed, half_angle, no_turn, quat_at, vec_at
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import BALL, FREE, HINGE, SLIDE, Model
from simlab.physics.tree.kernel.spatial import Spatial


@inline
def place_world(d: Data) -> None:
    d.links[0].turn = no_turn()
    d.links[0].axes = Mat(basis(0), basis(1), basis(2))


@inline
def _turn_joints(m: Model, d: Data) -> None:
    """Leaves each link's turn from its parent. In a loop of their own, these need not wait for each other."""
    for i in range(1, m.links.shape[0]):
        link = m.links[i]
        turn = d.link_parameters[i].turn
        if link.kind == HINGE:
            cos, sin = half_angle(d.qpos[link.position] - link.zero)
            turn = plus(turn * cos, d.link_parameters[i].swung, sin)
        elif link.kind == BALL:
            d.links[i].joint_turn = quat_at(d.qpos, link.position)
            turn = composed(turn, d.links[i].joint_turn)
        elif link.kind == FREE:
            turn = quat_at(d.qpos, link.position + 3)
            d.links[i].joint_turn = turn
        d.links[i].turn = turn


@outline
def place_links(m: Model, d: Data) -> None:
    _turn_joints(m, d)
    for i in range(1, m.links.shape[0]):
        link = m.links[i]
        origin = plus_times(d.links[link.parent].origin, d.links[link.parent].axes, d.link_parameters[i].offset)
        if link.kind == FREE:
            origin = vec_at(d.qpos, link.position)
        turn = composed(d.links[link.parent].turn, d.links[i].turn)
        axes = axes_of(turn)
        if link.kind == SLIDE:
            origin = plus(origin, times(axes, spread(link.axis)), d.qpos[link.position] - link.zero)
        d.links[i].origin = origin
        d.links[i].turn = turn
        d.links[i].axes = axes


@inline
def mount_pose(m: Model, d: Data, mount: int) -> Pose:
    i = m.mounts[mount]
    origin = plus_times(d.links[i].origin, d.links[i].axes, d.mount_parameters[mount].origin)
    return Pose(origin, composed(d.links[i].turn, d.mount_parameters[mount].turn))


@inline
def arm_to(m: Model, d: Data, link: int, point: Vec) -> Vec:
    """From the point of a link's tree."""
    return point - d.links[m.links[link].centre].origin


@inline
def _about(arm: Vec, axis: Vec) -> Spatial:
    return Spatial(axis, crossed(arm, axis))


@inline
def _weigh(m: Model, d: Data, i: int, arm: Vec, velocity: Spatial, drift: Spatial) -> None:
    """The link's inertia about its tree's point, and the force of gravity less what its drift takes."""
    axes, mass, spin = d.links[i].axes, d.link_parameters[i].mass, velocity.angular
    central = symmetric(product(product(axes, full(d.link_parameters[i].inertia)), transposed(axes)))
    centre = plus_times(arm, axes, d.link_parameters[i].centre_of_mass)
    moment = centre * mass
    square = scaled(moment, centre)
    d.links[i].moment = moment
    d.links[i].rotational = Symmetric(
        central.diagonal + Vec(square.y + square.z, square.z + square.x, square.x + square.y),
        Vec(
            plus(central.off.x, -moment.y, centre.z),
            plus(central.off.y, -moment.z, centre.x),
            plus(central.off.z, -moment.x, centre.y),
        ),
    )
    falling = plus_crossed(spread(m.gravity) - drift.linear, centre, drift.angular)
    force = plus_crossed(falling, plus_crossed(velocity.linear, spin, centre), spin) * mass
    torque = plus_crossed(times(full(central), -drift.angular), times(full(central), spin), spin)
    d.links[i].force = Spatial(plus_crossed(torque, centre, force), force)


@outline
def move_links(m: Model, d: Data) -> None:
    for i in range(1, m.links.shape[0]):
        link = m.links[i]
        axes, arm, own = d.links[i].axes, arm_to(m, d, i, d.links[i].origin), Spatial()
        k = link.dof
        before = d.links[link.parent].velocity
        if link.dofs == 1:
            axis = Spatial(Vec(), times(axes, spread(link.axis)))
            if link.kind == HINGE:
                axis = _about(arm, axis.linear)
            d.dofs[k].axis = axis
            own = axis * d.qvel[k]
        else:
            if link.kind == FREE:
                for along in range(3):
                    d.dofs[k + along].axis = Spatial(Vec(), basis(along))
                before = Spatial(Vec(), vec_at(d.qvel, k))
                k += 3
            d.dofs[k].axis = _about(arm, axes.x)
            d.dofs[k + 1].axis = _about(arm, axes.y)
            d.dofs[k + 2].axis = _about(arm, axes.z)
            own = _about(arm, times(axes, vec_at(d.qvel, k)))
        drift = d.links[link.parent].drift
        drift = Spatial(
            plus_crossed(drift.angular, before.angular, own.angular),
            plus_crossed(plus_crossed(drift.linear, before.angular, own.linear), before.linear, own.angular),
        )
        d.links[i].velocity = before + own
        d.links[i].drift = drift
        if link.heavy != 0:
            _weigh(m, d, i, arm, before + own, drift)
        else:
            d.links[i].force = Spatial()


@inline
def displacement(m: Model, d: Data, link: int) -> Lane:
    """Of a hinge or slide, from the model's own pose."""
    return d.qpos[m.links[link].position] - m.links[link].zero
