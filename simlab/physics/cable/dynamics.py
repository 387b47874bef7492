"""The three passes of the articulated-body algorithm, in world axes about each joint.

Implicit damping acts as an armature of timestep × damping on each joint, as in MuJoCo's `implicitfast`.
"""

import warp as wp

from simlab.physics.cable.chain import Chain
from simlab.physics.cable.model import ANCHOR, GRAVITY
from simlab.physics.simd.algebra import (
    Mat,
    Symmetric,
    Vec,
    basis,
    crossed,
    full,
    inner,
    inverted,
    plus_crossed,
    plus_diagonal,
    plus_inner,
    plus_moments,
    plus_outer,
    plus_product,
    plus_skew,
    plus_times,
    product,
    scaled,
    spread,
    symmetric,
    times,
    transposed,
)
from simlab.physics.simd.lanes import F, Lane, at_least, inline, plus
from simlab.physics.simd.rotations import (
    Quat,
    axes_of,
    composed,
    no_turn,
    put_quat,
    put_vec,
    rotation_vector,
    small_turn,
    vec_at,
)

ANCHOR_POSITION = wp.vec3d(*ANCHOR)
LIFT = wp.vec3d(0.0, 0.0, GRAVITY)
"""Accelerating the anchor upwards stands for gravity."""


@inline
def _turn_of(d: wp.ref[Chain], joint: int) -> Quat:
    return Quat(d.turns[4 * joint], vec_at(d.turns, 4 * joint + 1))


@inline
def place_links(d: wp.ref[Chain]) -> tuple[Vec, Lane]:
    """Outward: each link's pose and velocity, and its joint's spring and damper.

    Returns the tip, and the square of the farthest that any centre has moved since the last search for contact.
    """
    c = d.mechanics[0]
    half = c.length * 0.5
    d.links[0].axes = Mat(basis(0), basis(1), basis(2))
    d.links[0].centre = plus(spread(ANCHOR_POSITION), basis(0), half)
    end = plus(spread(ANCHOR_POSITION), basis(0), c.length)
    heading = no_turn()
    spin = Vec()
    drift = Lane()
    for i in range(1, d.links.shape[0]):
        turn = _turn_of(d, i - 1)
        heading = composed(heading, turn)
        axes = axes_of(heading)
        relative = times(axes, vec_at(d.rates, 3 * (i - 1)))
        spring = scaled(Vec(c.twisting, c.bending, c.bending), rotation_vector(turn))
        centre = plus(end, axes.x, half)
        moved = centre - d.links[i].sought_at
        drift = at_least(inner(moved, moved), drift)
        end = plus(centre, axes.x, half)

        d.links[i].drive = -plus_times(relative * c.damping, d.links[i - 1].axes, spring)
        d.links[i].axes = axes
        d.links[i].centre = centre
        d.links[i].coriolis = crossed(spin, relative)
        spin = spin + relative
        d.links[i].spin = spin
    return end, drift


@inline
def articulate(d: wp.ref[Chain], timestep: F) -> None:
    """Inward: add each link to the inertia and bias force of all beyond it, then free its joint."""
    c = d.mechanics[0]
    armature, half_mass = c.damping * timestep, c.mass * 0.5
    across = plus(c.across, c.mass * c.length, c.length * 0.25)  # about the joint
    rotational = Symmetric()
    mixed = Mat()
    translational = Symmetric()
    moment = Vec()
    force = -vec_at(d.force, 0)
    for from_tip in range(1, d.links.shape[0]):
        i = d.links.shape[0] - from_tip
        axis, spin = d.links[i].axes.x, d.links[i].spin
        arm, axial = axis * c.length, axis * (c.along - across)
        centripetal = crossed(spin, crossed(spin, arm))

        # Move what lies beyond from the far end to the joint, and add the link's own inertia.
        force = plus_times(force, full(translational), centripetal)
        moment = plus_crossed(plus_times(moment, mixed, centripetal), arm, force)
        moment = plus(moment, crossed(spin, axial), inner(axis, spin))
        half_shifted = plus_moments(plus_outer(full(rotational), axial, axis), arm, transposed(mixed))
        mixed = plus_moments(mixed, arm, full(translational))
        rotational = plus_diagonal(symmetric(plus_moments(transposed(half_shifted), arm, transposed(mixed))), across)
        mixed = plus_skew(mixed, arm * half_mass)
        moment = plus_times(moment, full(rotational), d.links[i].coriolis)
        force = plus_times(plus(force, centripetal, half_mass), transposed(mixed), d.links[i].coriolis)

        # A ball joint passes on only what its armature resists.
        compliance = inverted(plus_diagonal(rotational, armature))
        coupling = product(full(compliance), mixed)
        free = times(full(compliance), d.links[i].drive - moment)
        moment = plus(d.links[i].drive, free, -armature)
        force = plus_times(force, transposed(mixed), free)
        rotational = plus_diagonal(compliance * (-armature * armature), armature)
        translational = plus_diagonal(
            symmetric(plus_product(full(translational), -transposed(mixed), coupling)), c.mass
        )
        mixed = coupling * armature
        d.links[i].compliance = compliance
        d.links[i].coupling = coupling
        d.links[i].drive = free


@inline
def accelerate(d: wp.ref[Chain], timestep: F) -> Lane:
    """Outward: each joint's acceleration, then its new rate and turn. Returns the square of how far they all turned."""
    c = d.mechanics[0]
    armature = c.damping * timestep
    angular = Vec()
    linear = spread(LIFT)
    motion = Lane()
    for i in range(1, d.links.shape[0]):
        dragged = plus_times(d.links[i].drive, full(d.links[i].compliance), angular * armature)
        absolute = plus_times(dragged, d.links[i].coupling, -linear)
        rate = plus(vec_at(d.rates, 3 * (i - 1)), times(transposed(d.links[i].axes), absolute - angular), timestep)
        angular = absolute + d.links[i].coriolis
        arm, spin = d.links[i].axes.x * c.length, d.links[i].spin
        linear = plus_crossed(plus_crossed(linear, spin, crossed(spin, arm)), angular, arm)

        rotation = rate * timestep
        motion = plus_inner(motion, rotation, rotation)
        turn = composed(_turn_of(d, i - 1), small_turn(rotation))
        square = plus_inner(turn.w * turn.w, turn.v, turn.v)
        put_quat(d.turns, 4 * (i - 1), turn * plus(1.5, square, -0.5))  # one Newton step to unit length
        put_vec(d.rates, 3 * (i - 1), rate)
    return motion


@inline
def find_signals(d: wp.ref[Chain], tip: Vec) -> None:
    """The points and the tip's velocity, once the links are placed."""
    velocity = Vec()
    for i in range(1, d.links.shape[0]):
        arm = d.links[i].axes.x * d.mechanics[0].length
        velocity = plus_crossed(velocity, d.links[i].spin, arm)
        put_vec(d.points, 3 * i, plus(d.links[i].centre, arm, -0.5))
    put_vec(d.points, 0, spread(ANCHOR_POSITION))
    put_vec(d.points, 3 * d.links.shape[0], tip)
    put_vec(d.tip_velocity, 0, velocity)
