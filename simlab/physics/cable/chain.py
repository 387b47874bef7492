"""A thread's working memory, which holds one group of cables at a time. Vectors are in world axes, but for `rates`."""

import warp as wp

from simlab.physics.simd.algebra import Mat, Symmetric, Vec
from simlab.physics.simd.lanes import Lane, mover


@wp.struct
class Mechanics:
    """The fields of `model.Links`, in their order."""

    length: Lane
    radius: Lane
    mass: Lane
    across: Lane
    along: Lane
    bending: Lane
    twisting: Lane
    damping: Lane


@wp.struct
class Segment:
    """A link. The first is fixed, and each later one hangs from the one before by a ball joint."""

    axes: Mat  # the first runs along the link
    spin: Vec
    coriolis: Vec  # the angular acceleration that velocities alone cause
    drive: Vec  # the joint's torque; after the inward pass, the acceleration that it gives if the parent is held
    compliance: Symmetric  # the inverse of the articulated inertia about the joint
    coupling: Mat  # the joint's response to its parent's linear acceleration
    centre: Vec
    sought_at: Vec  # its centre at the last search for contact


@wp.struct
class Chain:
    """The arrays lie in memory in this order, and `everything` spans them all."""

    everything: wp.array[Lane]
    # A world's state.
    time: wp.array[Lane]
    turns: wp.array[Lane]  # each joint's quaternion
    rates: wp.array[Lane]  # each joint's angular velocity, in its link's axes
    # What it is given.
    mechanics: wp.array[Mechanics]
    force: wp.array[Lane]  # on the tip
    # What a step works out.
    tip_velocity: wp.array[Lane]
    points: wp.array[Lane]
    links: wp.array[Segment]


move_to = mover(Chain)


def chain_lengths(points: int) -> dict[str, int]:
    joints = points - 2
    return {
        "time": 1,
        "turns": 4 * joints,
        "rates": 3 * joints,
        "mechanics": 1,
        "force": 3,
        "tip_velocity": 3,
        "points": 3 * points,
        "links": points - 1,
    }
