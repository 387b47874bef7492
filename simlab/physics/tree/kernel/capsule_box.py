"""A capsule on a box, in the box's frame. It touches like two spheres on its centre line: one where that comes nearest
to the box, and one as far along as the capsule still lies over the box. A place on the line runs from -1 to 1.

Where one of the box's axes must be chosen for each world, it is held as a unit vector.
"""

import warp as wp

from simlab.physics.simd.algebra import (
    TINY,
    Vec,
    basis,
    crossed,
    direction_of,
    inner,
    magnitudes,
    norm,
    scaled,
    times,
    transposed,
)
from simlab.physics.simd.lanes import (
    F,
    Lane,
    Mask,
    anywhere,
    at_least,
    at_most,
    clamped,
    each,
    inline,
    less,
    magnitude,
    outline,
    pick,
    plus,
    sign_of,
    vector_space,
)
from simlab.physics.tree.kernel.colliders import corner_signs, in_box_frame, sphere_on_box, within
from simlab.physics.tree.kernel.contacts import FAR
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Model


@wp.struct
class Line:
    centre: Vec
    half: Vec


@vector_space
class Nearest:
    square: Lane  # of the distance
    place: Lane
    feature: Vec  # the axis of the nearest face or edge
    corner: Vec  # the signs of the nearest corner, or of the start of the nearest edge
    edge_place: Lane
    kind: Lane


FACE, EDGE, CORNER = 0.0, 1.0, 2.0


@inline
def _where_less(a: Vec, b: Vec) -> Vec:
    return Vec(pick(less(a.x, b.x), 1.0, 0.0), pick(less(a.y, b.y), 1.0, 0.0), pick(less(a.z, b.z), 1.0, 0.0))


@inline
def _sum(a: Vec) -> Lane:
    return a.x + a.y + a.z


@inline
def _ones() -> Vec:
    return Vec(each(1.0), each(1.0), each(1.0))


@inline
def _span(line: Line, size: Vec, axis: Vec) -> Lane:
    """How far along the line it takes to cross the box on an axis."""
    return 2.0 * inner(size, axis) / at_least(magnitude(inner(line.half, axis)), TINY)


@inline
def _way_out(line: Line, size: Vec) -> tuple[Lane, Vec]:
    """How deep the line is in the box, which is negative if it is not, and the shortest way out."""
    depth, out = each(FAR), Vec()
    for n in range(6):
        way, valid = basis(n % 3), less(0.0, each(1.0))
        if n >= 3:
            across = crossed(way, direction_of(line.half))
            way, valid = direction_of(across), less(TINY, norm(across))
        side = inner(way, line.centre)
        overlap = inner(size, magnitudes(way)) + magnitude(inner(way, line.half)) - magnitude(side)
        better = valid & less(overlap, depth)
        depth, out = pick(better, overlap, depth), pick(better, way * sign_of(side), out)
    return depth, out


@inline
def _end_over_face(line: Line, size: Vec, place: Lane) -> Nearest:
    end = plus(line.centre, line.half, place)
    apart, face = within(end, size) - end, _where_less(size, magnitudes(end))
    return Nearest(pick(less(_sum(face), 1.5), inner(apart, apart), FAR), place, face, Vec(), Lane(), each(FACE))


@inline
def _to_edge(line: Line, size: Vec, corner: Vec, axis: Vec) -> Nearest:
    edge = scaled(size, axis)
    apart = scaled(size, corner) + edge - line.centre
    ee, eh, hh = inner(edge, edge), inner(edge, line.half), inner(line.half, line.half)
    on_edge, on_line, determinant = -inner(edge, apart), inner(line.half, apart), ee * hh - eh * eh
    free = (hh * on_edge + eh * on_line) / determinant
    place = (ee * on_line + eh * on_edge) / determinant
    place = pick(less(1.0, magnitude(free)), (on_line + eh * sign_of(free)) / hh, place)
    at_end, place = less(1.0, magnitude(place)), clamped(place, -1.0, 1.0)
    again = pick(at_end, (on_edge + eh * place) / ee, free)
    edge_place = clamped(again, -1.0, 1.0)
    past = pick(less(1.0, magnitude(again)), again, free)  # Once past a corner, MuJoCo counts that as nearest.
    apart = plus(plus(apart, line.half, -place), edge, edge_place)
    square = pick(less(magnitude(determinant), TINY), FAR, inner(apart, apart))
    corner = plus(corner, axis, pick(less(1.0, past), 2.0, 0.0))
    return Nearest(square, place, axis, corner, edge_place, pick(less(1.0, magnitude(past)), CORNER, EDGE))


@inline
def _on_from_face(line: Line, size: Vec, nearest: Nearest) -> tuple[Lane, Mask]:
    """How far the second sphere is from the first, and where there is one."""
    end, way, reach = plus(line.centre, line.half, nearest.place), line.half * -nearest.place, each(2.0)
    for n in range(6):
        axis = basis(n % 3)
        to_side = (inner(size, axis) * float(1 - 2 * (n // 3)) - inner(end, axis)) / inner(way, axis)
        reach = pick(less(inner(nearest.feature, axis), 0.5) & less(0.0, to_side), at_most(reach, to_side), reach)
    return reach * -nearest.place, less(0.5, _sum(nearest.feature))


@inline
def _opposed(line: Line, nearest: Nearest) -> Vec:
    """The axes on which the line runs against the nearest corner's sign."""
    return magnitudes(_where_less(Vec(), line.half) - _where_less(Vec(), nearest.corner))


@inline
def _on_from_edge(line: Line, size: Vec, nearest: Nearest) -> tuple[Lane, Mask]:
    edge, opposed = nearest.feature, _opposed(line, nearest)
    after, before, run = Vec(edge.z, edge.x, edge.y), Vec(edge.y, edge.z, edge.x), magnitudes(line.half)
    across = pick(less(inner(run, before), inner(run, after)), after, before)
    way = plus(-1.0, inner(opposed, across), 2.0)
    heading = pick(less(0.0, inner(line.half, edge)), way, -way)
    to_end = _span(line, size, edge) * plus(0.5, heading * nearest.edge_place, -0.5)
    reach = at_most(at_most(1.0 - way * nearest.place, _span(line, size, across)), to_end)
    return reach * way, less(magnitude(inner(opposed, after + before) - 1.0), 0.5)


@inline
def _on_from_corner(line: Line, size: Vec, nearest: Nearest) -> tuple[Lane, Mask]:
    opposed = _opposed(line, nearest)
    single = less(_sum(opposed), 1.5)
    odd, way = pick(single, opposed, _ones() - opposed), pick(single, 1.0, -1.0)
    along_edge = less(inner(line.half, line.half) * 0.5, inner(line.half, odd) * inner(line.half, odd))
    over_face = at_most(_span(line, size, Vec(odd.z, odd.x, odd.y)), _span(line, size, Vec(odd.y, odd.z, odd.x)))
    way = pick(along_edge, way, -way)
    reach = at_most(1.0 - way * nearest.place, pick(along_edge, _span(line, size, odd), over_face))
    return reach * way, less(0.5, _sum(odd))


@outline
def _places(line: Line, size: Vec) -> tuple[Lane, Lane, Mask]:
    """Those of the two spheres, and where there is a second one."""
    nearest, other_end = _end_over_face(line, size, each(-1.0)), _end_over_face(line, size, each(1.0))
    nearest = pick(less(other_end.square, nearest.square), other_end, nearest)
    for corner in range(8):
        for axis in range(3):
            if (corner >> axis) & 1 == 0:
                edge = _to_edge(line, size, corner_signs(corner), basis(axis))
                nearest = pick(less(edge.square, nearest.square - F(TINY)), edge, nearest)
    from_face, face_has = _on_from_face(line, size, nearest)
    from_edge, edge_has = _on_from_edge(line, size, nearest)
    from_corner, corner_has = _on_from_corner(line, size, nearest)
    on_face, on_corner = less(nearest.kind, EDGE), less(EDGE, nearest.kind)
    second = nearest.place + pick(on_face, from_face, pick(on_corner, from_corner, from_edge))
    return nearest.place, second, on_face & face_has | on_corner & corner_has | edge_has & ~(on_face | on_corner)


@outline
def capsule_box(m: Model, d: Data, p: int, capsule: int, box: int) -> None:
    size, radius = d.geom_parameters[box].size, d.geom_parameters[capsule].size.x
    half = times(transposed(d.geoms[box].axes), d.geoms[capsule].axes.z) * d.geom_parameters[capsule].size.y
    half = scaled(half, _where_less(_ones() * TINY, magnitudes(half)))  # Its signs break ties, so drop rounding's.
    line = Line(in_box_frame(d, box, d.geoms[capsule].origin), half)
    clearance = magnitudes(line.centre) - magnitudes(half) - size
    widest = at_least(clearance.x, at_least(clearance.y, clearance.z))
    near = less(widest - radius, m.pairs[p].margin)
    if not anywhere(near):
        return

    # Most often, the whole line lies over one face, and the spheres are at its ends.
    overhangs = _sum(_where_less(size, magnitudes(line.centre) + magnitudes(half)))
    awkward = near & ~(less(0.0, widest) & less(overhangs, 1.5))
    first, second, lift, out = each(-1.0), each(1.0), Lane(), Vec()
    gap = pick(near, 0.0, FAR)
    second_gap = gap
    if anywhere(awkward):
        depth, out = _way_out(line, size)  # A line that is in the box is lifted clear of it, to find the places.
        lift = pick(awkward & less(0.0, depth), depth + radius, 0.0)
        line.centre = plus(line.centre, out, lift)
        nearest, further, has_second = _places(line, size)
        first, second = pick(awkward, nearest, first), pick(awkward & has_second, further, second)
        second_gap = pick(awkward & ~has_second, FAR, gap)
    sphere_on_box(m, d, p, plus(line.centre, half, first), gap - lift, out * (lift * -0.5))
    sphere_on_box(m, d, p, plus(line.centre, half, second), second_gap - lift, out * (lift * -0.5))
