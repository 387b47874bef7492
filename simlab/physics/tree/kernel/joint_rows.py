"""The rows of joints: dry friction and limits."""

from simlab.physics.simd.algebra import Vec, direction_of, inner, norm, times
from simlab.physics.simd.lanes import F, Lane, anywhere, each, inline, less, magnitude
from simlab.physics.simd.rotations import rotation_vector, vec_at
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import BALL, Model
from simlab.physics.tree.kernel.rows import UNBOUNDED, add_bundle_row, add_joint_row, begin_bundle, spring_of, target_of
from simlab.physics.tree.kernel.spatial import Spatial


@inline
def add_dry_friction(m: Model, d: Data) -> None:
    for n in range(m.frictions.shape[0]):
        k = m.frictions[n].dof
        friction = d.dof_parameters[k].friction
        if anywhere(less(0.0, friction)):
            spring = spring_of(m.frictions[n].softness, Lane(), d.dof_parameters[k].mobility, less(0.0, friction))
            add_joint_row(d, k, spring.weight, target_of(spring, Lane(), d.qvel[k]), -friction, friction)


@inline
def _add_stop(m: Model, d: Data, n: int, beyond: Lane, passed: Lane, least: F, most: F) -> None:
    """`beyond` is the position less the stop's, and `passed` is positive where that is out of range."""
    if anywhere(less(0.0, passed)):
        k = m.links[m.limits[n].link].dof
        spring = spring_of(m.limits[n].softness, magnitude(beyond), d.dof_parameters[k].mobility, less(0.0, passed))
        add_joint_row(d, k, spring.weight, target_of(spring, beyond, d.qvel[k]), each(least), each(most))


@inline
def add_axis_limits(m: Model, d: Data) -> None:
    for n in range(m.limits.shape[0]):
        link, margin = m.links[m.limits[n].link], m.limits[n].margin
        if link.kind != BALL:
            below = d.qpos[link.position] - d.limit_parameters[n].low - margin
            above = d.qpos[link.position] - d.limit_parameters[n].high + margin
            _add_stop(m, d, n, below, -below, F(0.0), UNBOUNDED)
            _add_stop(m, d, n, above, above, -UNBOUNDED, F(0.0))


@inline
def add_ball_limits(m: Model, d: Data) -> None:
    for n in range(m.limits.shape[0]):
        i = m.limits[n].link
        link = m.links[i]
        if link.kind != BALL:
            continue
        rotation = rotation_vector(d.links[i].joint_turn)
        depth = norm(rotation) - d.limit_parameters[n].high + m.limits[n].margin
        if anywhere(less(0.0, depth)):
            back = -direction_of(rotation)
            spring = spring_of(m.limits[n].softness, depth, d.dof_parameters[link.dof].mobility, less(0.0, depth))
            target = target_of(spring, -depth, inner(back, vec_at(d.qvel, link.dof)))
            b = begin_bundle(d, i, link.parent, Vec())
            add_bundle_row(d, b, Spatial(times(d.links[i].axes, back), Vec()), spring.weight, target, F(0.0))
