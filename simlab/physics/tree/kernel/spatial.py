"""Motions, forces and inertias of six dimensions.

All are in world axes, and about one point for each tree. So nothing is transformed between a link and its parent.
"""

from simlab.physics.simd.algebra import (
    Mat,
    Symmetric,
    Vec,
    crossed,
    full,
    inner,
    plus_crossed,
    plus_inner,
    plus_moments,
    plus_outer,
    symmetric,
    times,
    transposed,
)
from simlab.physics.simd.lanes import Lane, inline, vector_space


@vector_space
class Spatial:
    """A motion or a force."""

    angular: Vec
    linear: Vec


@vector_space
class Inertia:
    """A symmetric map from motions to forces."""

    rotational: Symmetric
    mixed: Mat  # the torque from a linear motion
    translational: Symmetric


@vector_space
class Block:
    """Any map from motions to forces."""

    rotational: Mat
    torque_from_linear: Mat
    force_from_angular: Mat
    translational: Mat


@inline
def power(force: Spatial, motion: Spatial) -> Lane:
    return inner(force.angular, motion.angular) + inner(force.linear, motion.linear)


@inline
def plus_power(total: Lane, force: Spatial, motion: Spatial) -> Lane:
    return plus_inner(total, force.angular, motion.angular) + inner(force.linear, motion.linear)


@inline
def force_at(arm: Vec, force: Vec) -> Spatial:
    return Spatial(crossed(arm, force), force)


@inline
def shifted(force: Spatial, arm: Vec) -> Spatial:
    """A force that was about the far end of `arm`, about its near end."""
    return Spatial(plus_crossed(force.angular, arm, force.linear), force.linear)


@inline
def motion_at(motion: Spatial, arm: Vec) -> Spatial:
    """A motion about the far end of `arm`."""
    return Spatial(motion.angular, plus_crossed(motion.linear, motion.angular, arm))


@inline
def block_of(i: Inertia) -> Block:
    return Block(full(i.rotational), i.mixed, transposed(i.mixed), full(i.translational))


@inline
def inertia_of(b: Block) -> Inertia:
    """Of a block that is symmetric already."""
    return Inertia(symmetric(b.rotational), b.torque_from_linear, symmetric(b.translational))


@inline
def trace_of(i: Inertia) -> Lane:
    both = i.rotational.diagonal + i.translational.diagonal
    return both.x + both.y + both.z


@inline
def flipped(b: Block) -> Block:
    """The transpose."""
    return Block(
        transposed(b.rotational),
        transposed(b.force_from_angular),
        transposed(b.torque_from_linear),
        transposed(b.translational),
    )


@inline
def force_from(b: Block, motion: Spatial) -> Spatial:
    """In two halves, which need not wait for each other."""
    return Spatial(
        times(b.rotational, motion.angular) + times(b.torque_from_linear, motion.linear),
        times(b.force_from_angular, motion.angular) + times(b.translational, motion.linear),
    )


@inline
def plus_dyad(total: Block, a: Spatial, b: Spatial) -> Block:
    """total + a·bᵀ."""
    return Block(
        plus_outer(total.rotational, a.angular, b.angular),
        plus_outer(total.torque_from_linear, a.angular, b.linear),
        plus_outer(total.force_from_angular, a.linear, b.angular),
        plus_outer(total.translational, a.linear, b.linear),
    )


@inline
def plus_square(total: Inertia, a: Spatial, weight: Lane) -> Inertia:
    """total + weight·a·aᵀ."""
    return inertia_of(plus_dyad(block_of(total), a * weight, a))


@inline
def shifted_block(b: Block, arm: Vec) -> Block:
    """The block that gives this one's forces, `shifted`."""
    return Block(
        plus_moments(b.rotational, arm, b.force_from_angular),
        plus_moments(b.torque_from_linear, arm, b.translational),
        b.force_from_angular,
        b.translational,
    )
