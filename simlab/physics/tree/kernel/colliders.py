"""Where two shapes touch, with the same points that MuJoCo chooses. Capsules and boxes meet in `capsule_box.py`."""

from simlab.physics.simd.algebra import (
    TINY,
    Vec,
    basis,
    crossed,
    direction_of,
    inner,
    magnitudes,
    norm,
    plus_times,
    scaled,
    times,
    transposed,
)
from simlab.physics.simd.lanes import F, Lane, anywhere, at_most, clamped, inline, less, outline, pick, plus
from simlab.physics.tree.kernel.contacts import FAR, Touch, add_contact
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Model

PARALLEL = F(1e-8)
"""Two capsules are parallel if the square of the sine of their angle is no more."""


@inline
def _on_plane(d: Data, plane: int, centre: Vec, radius: Lane, hint: Vec) -> Touch:
    normal = d.geoms[plane].axes.z
    distance = inner(centre - d.geoms[plane].origin, normal) - radius
    return Touch(distance, plus(centre, normal, -plus(radius, distance, 0.5)), normal, hint)


@inline
def plane_sphere(m: Model, d: Data, p: int, plane: int, sphere: int) -> None:
    add_contact(m, d, p, _on_plane(d, plane, d.geoms[sphere].origin, d.geom_parameters[sphere].size.x, Vec()))


@inline
def plane_capsule(m: Model, d: Data, p: int, plane: int, capsule: int) -> None:
    centre, axis, size = d.geoms[capsule].origin, d.geoms[capsule].axes.z, d.geom_parameters[capsule].size
    add_contact(m, d, p, _on_plane(d, plane, plus(centre, axis, size.y), size.x, axis))
    add_contact(m, d, p, _on_plane(d, plane, plus(centre, axis, -size.y), size.x, axis))


@inline
def corner_signs(corner: int) -> Vec:
    x, y, z = float(2 * (corner & 1) - 1), float((corner & 2) - 1), float((corner & 4) // 2 - 1)
    return basis(0) * x + basis(1) * y + basis(2) * z


@outline
def plane_box(m: Model, d: Data, p: int, plane: int, box: int) -> None:
    """Only the corners that are below the box's centre count."""
    for corner in range(8):
        arm = times(d.geoms[box].axes, scaled(d.geom_parameters[box].size, corner_signs(corner)))
        touch = _on_plane(d, plane, d.geoms[box].origin + arm, Lane(), Vec())
        touch.distance = pick(less(0.0, inner(arm, touch.normal)), FAR, touch.distance)
        add_contact(m, d, p, touch)


@inline
def _between_spheres(m: Model, d: Data, p: int, first: Vec, second: Vec, gap: Lane) -> None:
    """At these centres, with the pair's radii. `gap` is added to their distance."""
    pair, apart = m.pairs[p], second - first
    radius, length = d.geom_parameters[pair.first].size.x, norm(apart)
    distance = length - radius - d.geom_parameters[pair.second].size.x
    if not anywhere(less(distance + gap, pair.margin)):
        return
    normal = apart * (1.0 / length)
    if anywhere(less(length, TINY)):
        across = crossed(d.geoms[pair.first].axes.z, d.geoms[pair.second].axes.z)
        normal = pick(less(length, TINY), pick(less(norm(across), TINY), basis(0), direction_of(across)), normal)
    add_contact(m, d, p, Touch(distance + gap, plus(first, normal, plus(radius, distance, 0.5)), normal, Vec()))


@outline
def sphere_capsule(m: Model, d: Data, p: int, sphere: int, capsule: int) -> None:
    """A sphere is a capsule of no length."""
    centre, axis, half = d.geoms[sphere].origin, d.geoms[capsule].axes.z, d.geom_parameters[capsule].size.y
    along = clamped(inner(axis, centre - d.geoms[capsule].origin), -half, half)
    _between_spheres(m, d, p, centre, plus(d.geoms[capsule].origin, axis, along), Lane())


@outline
def capsule_capsule(m: Model, d: Data, p: int, first: int, second: int) -> None:
    """Parallel capsules touch at both ends of their overlap, and others at one point."""
    u, v, apart = d.geoms[first].axes.z, d.geoms[second].axes.z, d.geoms[second].origin - d.geoms[first].origin
    half, other_half = d.geom_parameters[first].size.y, d.geom_parameters[second].size.y
    across, cos = crossed(u, v), inner(u, v)
    skew = less(PARALLEL, inner(across, across))
    nearest = clamped(inner(across, crossed(apart, v)) / inner(across, across), -half, half)
    start, gap = pick(skew, nearest, -half), Lane()
    for _ in range(2):
        free = plus(-inner(v, apart), cos, start)
        t = clamped(free, -other_half, other_half)
        s = pick(less(free, t) | less(t, free), clamped(plus(inner(u, apart), cos, t), -half, half), start)
        _between_spheres(m, d, p, plus(d.geoms[first].origin, u, s), plus(d.geoms[second].origin, v, t), gap)
        if not anywhere(less(inner(across, across), PARALLEL)):
            return
        start = half
        gap = pick(less(inner(across, across), PARALLEL), 0.0, FAR)


@inline
def within(point: Vec, size: Vec) -> Vec:
    """The nearest point of a box, in its frame."""
    return Vec(clamped(point.x, -size.x, size.x), clamped(point.y, -size.y, size.y), clamped(point.z, -size.z, size.z))


@inline
def in_box_frame(d: Data, box: int, point: Vec) -> Vec:
    return times(transposed(d.geoms[box].axes), point - d.geoms[box].origin)


@outline
def sphere_on_box(m: Model, d: Data, p: int, centre: Vec, gap: Lane, shift: Vec) -> None:
    """`centre` is in the box's frame. `gap` is added to the distance, and `shift` to the point."""
    box = m.pairs[p].second
    size, radius = d.geom_parameters[box].size, d.geom_parameters[m.pairs[p].first].size.x
    inward = within(centre, size) - centre
    length = norm(inward)
    normal, inside = inward * (1.0 / length), less(length, TINY)
    if anywhere(inside):  # It leaves through the nearest face.
        room = size - magnitudes(centre)
        least = at_most(room.x, at_most(room.y, room.z))
        face = pick(less(least, room.x), pick(less(least, room.y), basis(2), basis(1)), basis(0))
        normal = pick(inside, face * pick(less(0.0, inner(face, centre)), -1.0, 1.0), normal)
        length = pick(inside, -least, length)
    point = plus_times(d.geoms[box].origin, d.geoms[box].axes, plus(centre + shift, normal, (length + radius) * 0.5))
    add_contact(m, d, p, Touch(length - radius + gap, point, times(d.geoms[box].axes, normal), Vec()))
