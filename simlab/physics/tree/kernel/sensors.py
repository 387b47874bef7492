"""Readings of the present state. Each kind of sensor writes all that it finds, and signals choose from that."""

from simlab.physics.simd.algebra import (
    TINY,
    Vec,
    full,
    plus_crossed,
    plus_times,
    product,
    spread,
    times,
    transposed,
)
from simlab.physics.simd.lanes import Lane, at_least, inline, outline, plus
from simlab.physics.simd.rotations import Pose, axes_of, composed, no_turn, put_quat, put_vec, undone
from simlab.physics.tree.kernel import model
from simlab.physics.tree.kernel.contact_sensors import read_net_contact, read_ranked_contact, read_touch, watched_force
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.kinematics import arm_to, mount_pose
from simlab.physics.tree.kernel.model import Model, Sensor
from simlab.physics.tree.kernel.spatial import Spatial, motion_at, shifted


@inline
def _velocity_at(m: Model, d: Data, link: int, point: Vec) -> Spatial:
    return motion_at(d.links[link].velocity, arm_to(m, d, link, point))


@inline
def _acceleration_at(m: Model, d: Data, link: int, point: Vec) -> Spatial:
    """Less gravity, as an accelerometer feels it."""
    velocity = _velocity_at(m, d, link, point)
    motion = motion_at(d.links[link].drift + d.links[link].acceleration, arm_to(m, d, link, point))
    return Spatial(motion.angular, plus_crossed(motion.linear - spread(m.gravity), velocity.angular, velocity.linear))


@inline
def _centre_of_mass(m: Model, d: Data, body: int) -> Vec:
    link = m.bodies[body]
    return plus_times(d.links[link].origin, d.links[link].axes, d.body_parameters[body].centre_of_mass)


@inline
def _support(m: Model, d: Data, sensor: Sensor, point: Vec) -> Spatial:
    """The force that a subtree gets from its parent, about a point: what its motion takes, less what else gives it."""
    total = -watched_force(m, d, sensor, point)
    for body in range(sensor.bodies[0], sensor.bodies[1]):
        link, own, centre = m.bodies[body], d.body_parameters[body], _centre_of_mass(m, d, body)
        inertia = product(product(d.links[link].axes, full(own.inertia)), transposed(d.links[link].axes))
        spin, acceleration = d.links[link].velocity.angular, _acceleration_at(m, d, link, centre)
        torque = plus_crossed(times(inertia, acceleration.angular), spin, times(inertia, spin))
        total += shifted(Spatial(torque, acceleration.linear * own.mass) - own.applied, centre - point)
    return total


@inline
def _subtree_motion(m: Model, d: Data, sensor: Sensor) -> tuple[Vec, Vec]:
    """Its centre of mass, and the velocity of that."""
    mass, moment, momentum = Lane(), Vec(), Vec()
    for body in range(sensor.bodies[0], sensor.bodies[1]):
        centre, own_mass = _centre_of_mass(m, d, body), d.body_parameters[body].mass
        mass += own_mass
        moment = plus(moment, centre, own_mass)
        momentum = plus(momentum, _velocity_at(m, d, m.bodies[body], centre).linear, own_mass)
    return moment * (1.0 / at_least(mass, TINY)), momentum * (1.0 / at_least(mass, TINY))


@inline
def _read_subtree(m: Model, d: Data, sensor: Sensor) -> None:
    """Its centre and velocity; or the torque about that centre, and the force, that one body gets from outside."""
    centre, velocity = _subtree_motion(m, d, sensor)
    value = Spatial(centre, velocity)
    if sensor.kind == model.EXTERNAL:
        applied = shifted(d.body_parameters[sensor.target].applied, _centre_of_mass(m, d, sensor.target) - centre)
        value = applied + watched_force(m, d, sensor, centre)
    put_vec(d.readings, sensor.output, value.angular)
    put_vec(d.readings, sensor.output + 3, value.linear)


@inline
def _read_frame(m: Model, d: Data, sensor: Sensor) -> None:
    """In the reference's axes: a position and a quaternion, three axes, or an angular and a linear part."""
    pose, link, out = mount_pose(m, d, sensor.target), m.mounts[sensor.target], sensor.output
    reference = mount_pose(m, d, sensor.reference) if sensor.reference >= 0 else Pose(Vec(), no_turn())
    into = transposed(axes_of(reference.turn))
    if sensor.kind == model.POSE:
        put_vec(d.readings, out, times(into, pose.origin - reference.origin))
        put_quat(d.readings, out + 3, composed(undone(reference.turn), pose.turn))
    elif sensor.kind == model.AXES:
        axes = product(into, axes_of(pose.turn))
        put_vec(d.readings, out, axes.x)
        put_vec(d.readings, out + 3, axes.y)
        put_vec(d.readings, out + 6, axes.z)
    else:
        value = _velocity_at(m, d, link, pose.origin)
        if sensor.kind == model.VELOCITY and sensor.reference >= 0:
            value -= _velocity_at(m, d, m.mounts[sensor.reference], pose.origin)
        elif sensor.kind == model.ACCELERATION:
            value = _acceleration_at(m, d, link, pose.origin)
        elif sensor.kind == model.SUPPORT:
            value = _support(m, d, sensor, pose.origin)
        put_vec(d.readings, out, times(into, value.angular))
        put_vec(d.readings, out + 3, times(into, value.linear))


@outline
def read_sensor(m: Model, d: Data, s: int) -> None:
    sensor = m.sensors[s]
    if sensor.kind == model.JOINT_TURN:
        put_quat(d.readings, sensor.output, d.links[sensor.target].joint_turn)
    elif sensor.kind == model.SUBTREE or sensor.kind == model.EXTERNAL:
        _read_subtree(m, d, sensor)
    elif sensor.kind == model.EFFORT:
        put_vec(d.readings, sensor.output, d.actuators[sensor.target].effort)
    elif sensor.kind == model.TOUCH:
        read_touch(m, d, sensor)
    elif sensor.kind == model.NET_CONTACT:
        read_net_contact(m, d, sensor)
    elif sensor.kind >= model.DEEPEST_CONTACT:
        read_ranked_contact(m, d, sensor)
    else:
        _read_frame(m, d, sensor)
