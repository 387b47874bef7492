"""One link's share of each pass of the articulated-body algorithm, in world axes about each joint.

Implicit damping acts as an armature of timestep × damping on each joint, as in MuJoCo's `implicitfast`.
"""

import warp as wp

from simlab.physics.cable import slots as s
from simlab.physics.cable.algebra import (
    cross_columns,
    cross_rows,
    plus_diagonal,
    product,
    rotation_matrix,
    rotation_vector,
    symmetric_inverse,
    times,
    turned,
)
from simlab.physics.cable.lanes import (
    Cell,
    F,
    Mat,
    Vec,
    in_every_lane,
    mat,
    number,
    put_mat,
    put_number,
    put_quat,
    put_symmetric,
    put_vec,
    quat,
    symmetric,
    vec,
)
from simlab.physics.cable.model import ANCHOR, GRAVITY

ANCHOR_POSITION = Vec(*ANCHOR)


@wp.func(inline=True)
def tangent(link: Cell) -> Vec:
    return wp.transpose(mat(link, s.FRAME))[0]


@wp.func(inline=True)
def span(cable: Cell, link: Cell) -> Vec:
    """From the link's joint to its far end."""
    return tangent(link) * number(cable, s.LENGTH)


@in_every_lane
def begin_placing(cable: Cell, fixed: Cell) -> None:
    reach = Vec(number(cable, s.LENGTH), F(0.0), F(0.0))
    put_mat(fixed, s.FRAME, wp.identity(3, dtype=F))
    put_vec(fixed, s.CENTRE, ANCHOR_POSITION + reach * F(0.5))
    put_quat(cable, s.HEADING, wp.quat_identity(dtype=F))
    put_vec(cable, s.POSITION, ANCHOR_POSITION + reach)
    put_vec(cable, s.ANGULAR, Vec())
    put_number(cable, s.DRIFT, F(0.0))


@in_every_lane
def place(cable: Cell, link: Cell) -> None:
    """Outward: the link's pose and velocity, and its joint's spring and damper."""
    orientation = quat(link, s.ORIENTATION)
    heading = quat(cable, s.HEADING) * orientation
    frame = rotation_matrix(heading)
    relative = times(frame, vec(link, s.JOINT_VELOCITY))
    parent_spin = vec(cable, s.ANGULAR)
    stiffness = Vec(number(cable, s.TWISTING), number(cable, s.BENDING), number(cable, s.BENDING))
    spring = times(mat(s.along(link, -1), s.FRAME), wp.cw_mul(stiffness, rotation_vector(orientation)))
    half = wp.transpose(frame)[0] * (number(cable, s.LENGTH) * F(0.5))
    centre = vec(cable, s.POSITION) + half

    put_number(cable, s.DRIFT, wp.max(number(cable, s.DRIFT), wp.length_sq(centre - vec(link, s.CHECKED_CENTRE))))
    put_mat(link, s.FRAME, frame)
    put_vec(link, s.CENTRE, centre)
    put_vec(link, s.ANGULAR_VELOCITY, parent_spin + relative)
    put_vec(link, s.CORIOLIS, wp.cross(parent_spin, relative))
    put_vec(link, s.DRIVE, -spring - relative * number(cable, s.DAMPING))
    put_quat(cable, s.HEADING, heading)
    put_vec(cable, s.POSITION, centre + half)
    put_vec(cable, s.ANGULAR, parent_spin + relative)


@in_every_lane
def begin_articulating(cable: Cell, _fixed: Cell) -> None:
    put_symmetric(cable, s.ROTATIONAL, Mat())
    put_mat(cable, s.MIXED, Mat())
    put_symmetric(cable, s.TRANSLATIONAL, Mat())
    put_vec(cable, s.ANGULAR, Vec())
    put_vec(cable, s.LINEAR, -vec(cable, s.FORCE))


@in_every_lane
def articulate(cable: Cell, link: Cell) -> None:
    """Inward: add the link to the inertia and bias force of all beyond it, then free its joint."""
    mass, length = number(cable, s.MASS), number(cable, s.LENGTH)
    armature = number(cable, s.TIMESTEP) * number(cable, s.DAMPING)
    across = number(cable, s.ACROSS) + mass * length * length * F(0.25)  # about the joint
    axis, arm, spin, coriolis = tangent(link), span(cable, link), vec(link, s.ANGULAR_VELOCITY), vec(link, s.CORIOLIS)
    axial = axis * (number(cable, s.ALONG) - across)
    centripetal = wp.cross(spin, wp.cross(spin, arm))

    # Move what lies beyond from the far end to the joint, and add the link's own inertia.
    mixed, translational = mat(cable, s.MIXED), symmetric(cable, s.TRANSLATIONAL)
    force = vec(cable, s.LINEAR) + times(translational, centripetal)
    moment = vec(cable, s.ANGULAR) + times(mixed, centripetal) + wp.cross(arm, force)
    moment += wp.cross(spin, axial) * wp.dot(axis, spin)
    shifted = mixed + cross_columns(arm, translational)
    rotational = symmetric(cable, s.ROTATIONAL) + cross_columns(arm, wp.transpose(mixed)) + cross_rows(arm, shifted)
    rotational = plus_diagonal(rotational + wp.outer(axial, axis), across)
    mixed = shifted + wp.skew(arm * (mass * F(0.5)))
    moment += times(rotational, coriolis)
    force += centripetal * (mass * F(0.5)) + times(wp.transpose(mixed), coriolis)

    # A ball joint passes on only what its armature resists.
    compliance = symmetric_inverse(plus_diagonal(rotational, armature))
    coupling = product(compliance, mixed)
    free = times(compliance, vec(link, s.DRIVE) - moment)
    put_vec(cable, s.ANGULAR, vec(link, s.DRIVE) - free * armature)
    put_vec(cable, s.LINEAR, force + times(wp.transpose(mixed), free))
    put_symmetric(cable, s.ROTATIONAL, plus_diagonal(compliance * (-armature * armature), armature))
    put_mat(cable, s.MIXED, coupling * armature)
    put_symmetric(cable, s.TRANSLATIONAL, plus_diagonal(translational - product(wp.transpose(mixed), coupling), mass))
    put_symmetric(link, s.COMPLIANCE, compliance)
    put_mat(link, s.COUPLING, coupling)
    put_vec(link, s.DRIVE, free)


@in_every_lane
def begin_accelerating(cable: Cell, _fixed: Cell) -> None:
    put_vec(cable, s.ANGULAR, Vec())
    put_vec(cable, s.LINEAR, Vec(F(0.0), F(0.0), F(GRAVITY)))  # lifting the anchor stands for gravity
    put_number(cable, s.MOTION, F(0.0))


@in_every_lane
def accelerate(cable: Cell, link: Cell) -> None:
    """Outward: the joint's acceleration, then its new rate and orientation."""
    timestep, angular, linear = number(cable, s.TIMESTEP), vec(cable, s.ANGULAR), vec(cable, s.LINEAR)
    dragged = times(symmetric(link, s.COMPLIANCE), angular) * (timestep * number(cable, s.DAMPING))
    absolute = vec(link, s.DRIVE) + dragged - times(mat(link, s.COUPLING), linear)
    rate = vec(link, s.JOINT_VELOCITY) + times(wp.transpose(mat(link, s.FRAME)), absolute - angular) * timestep
    angular = absolute + vec(link, s.CORIOLIS)
    arm, spin = span(cable, link), vec(link, s.ANGULAR_VELOCITY)

    put_vec(cable, s.ANGULAR, angular)
    put_vec(cable, s.LINEAR, linear + wp.cross(angular, arm) + wp.cross(spin, wp.cross(spin, arm)))
    put_number(cable, s.MOTION, number(cable, s.MOTION) + wp.length_sq(rate * timestep))
    put_vec(link, s.JOINT_VELOCITY, rate)
    put_quat(link, s.ORIENTATION, turned(quat(link, s.ORIENTATION), rate * timestep))
