"""Puts one shape at a time into a depth buffer, for a camera or for the sun. It knows nothing of colours."""

import warp as wp

from simlab.physics.camera.casting import FAR, THINNEST, enter
from simlab.physics.camera.solids import CONE

wp.set_module_options({"enable_backward": False})

NEAR = 1e-4
"""m. What is nearer to the eye is not drawn."""


@wp.struct
class Film:
    """A pinhole, and what it has seen at the centre of each cell. A depth is along its axis."""

    eye: wp.vec3
    rays: wp.mat33  # from a column, a row and 1 to a ray whose depth is 1
    cells: wp.mat33  # the inverse
    width: int
    height: int
    depths: wp.array[float]
    normals: wp.array[wp.vec4]  # with the shape's index last; the sun keeps none


@wp.struct
class MeshTable:
    starts: wp.array[wp.vec2i]  # each mesh's first vertex and first face, and then the ends
    vertices: wp.array[wp.vec3]  # in the cube from -1 to 1
    faces: wp.array[wp.vec3i]
    normals: wp.array[wp.mat33]  # at each corner of a face, a row each
    seen: wp.array[wp.vec3]  # room for each vertex's column, row and inverse depth


@wp.func
def blank_film(
    eye: wp.vec3, rays: wp.mat33, width: int, height: int, depths: wp.array[float], normals: wp.array[wp.vec4]
) -> Film:
    for cell in range(width * height):
        depths[cell] = FAR
    return Film(eye, rays, wp.inverse(rays), width, height, depths, normals)


@wp.func
def _direction(wanted: wp.vec3, second: wp.vec3, third: wp.vec3) -> wp.vec3:
    """The first of these that has a length."""
    return wp.normalize(
        wp.where(wp.length_sq(wanted) > 0.0, wanted, wp.where(wp.length_sq(second) > 0.0, second, third))
    )


@wp.func
def _across(v: wp.vec3) -> wp.vec3:
    return wp.where(wp.abs(v[0]) > wp.abs(v[2]), wp.vec3(-v[1], v[0], 0.0), wp.vec3(0.0, -v[2], v[1]))


@wp.func
def _unit_axes(edges: wp.mat33) -> wp.mat33:
    """With those filled in that have no length."""
    x = _direction(
        edges[0],
        wp.cross(edges[1], edges[2]),
        _direction(_across(edges[1] + edges[2]), wp.vec3(), wp.vec3(1.0, 0.0, 0.0)),
    )
    y = _direction(edges[1], wp.cross(edges[2], x), _across(x))
    return wp.matrix_from_rows(x, y, wp.cross(x, y))


@wp.func
def _cells_around(film: Film, centre: wp.vec3, edges: wp.mat33) -> wp.vec4i:
    """The first column and row that a box may cover, and those past the last."""
    middle, spans = film.cells * (centre - film.eye), edges * wp.transpose(film.cells)
    low, high, size = wp.vec2(FAR), wp.vec2(-FAR), wp.vec2(float(film.width), float(film.height))
    deep = wp.abs(spans[0, 2]) + wp.abs(spans[1, 2]) + wp.abs(spans[2, 2])
    if middle[2] + deep < NEAR:
        return wp.vec4i()
    if middle[2] - deep < NEAR:
        return wp.vec4i(0, 0, film.width, film.height)
    for corner in range(8):
        signs = wp.vec3(float(corner & 1), float((corner >> 1) & 1), float(corner >> 2)) * 2.0 - wp.vec3(1.0)
        point = middle + signs * spans
        place = wp.vec2(point[0], point[1]) / point[2]
        low, high = wp.min(low, place), wp.max(high, place)
    low, high = wp.min(wp.max(low, wp.vec2()), size), wp.min(wp.max(high, wp.vec2()), size)
    return wp.vec4i(int(low[0] + 0.5), int(low[1] + 0.5), int(high[0] + 0.5), int(high[1] + 0.5))


@wp.func
def draw_primitive(film: Film, shape: int, kind: int, centre: wp.vec3, edges: wp.mat33, radius: float) -> None:
    """Its numbers are those of `Solids`."""
    axes, offset = _unit_axes(edges), film.eye - centre
    size = wp.max(wp.vec3(wp.length(edges[0]), wp.length(edges[1]) + radius, wp.length(edges[2])), wp.vec3(THINNEST))
    half = wp.where(kind <= CONE, wp.vec3(size[0] + radius, radius, radius), size)
    cells, eye, rays = _cells_around(film, centre, wp.diag(half) * axes), axes * offset, axes * film.rays
    for row in range(cells[1], cells[3]):
        for column in range(cells[0], cells[2]):
            ray = rays * wp.vec3(float(column) + 0.5, float(row) + 0.5, 1.0)
            shrink = 1.0 / wp.length(ray)
            way = ray * shrink
            ahead = -wp.dot(eye, way)  # single precision needs the ray to start beside a small, far shape
            entry = enter(kind, eye + ahead * way, way, size)
            depth, cell = (ahead + entry[3]) * shrink, row * film.width + column
            if entry[3] < FAR and depth > NEAR and depth < film.depths[cell]:
                film.depths[cell] = depth
                if film.normals.shape[0] > 0:
                    normal = wp.vec3(entry[0], entry[1], entry[2]) * axes
                    film.normals[cell] = wp.vec4(normal[0], normal[1], normal[2], float(shape))


@wp.func
def draw_mesh(film: Film, shape: int, table: MeshTable, mesh: int, centre: wp.vec3, edges: wp.mat33) -> None:
    """Both sides of a triangle are seen. One that reaches behind the eye is left out."""
    first, stop = table.starts[mesh], table.starts[mesh + 1]
    middle, spans = film.cells * (centre - film.eye), edges * wp.transpose(film.cells)
    axes = wp.matrix_from_rows(wp.normalize(edges[0]), wp.normalize(edges[1]), wp.normalize(edges[2]))
    for vertex in range(first[0], stop[0]):
        point = middle + table.vertices[vertex] * spans
        table.seen[vertex] = wp.where(point[2] > NEAR, wp.vec3(point[0], point[1], 1.0) / point[2], wp.vec3())
    size = wp.vec3(float(film.width), float(film.height), FAR)
    for face in range(first[1], stop[1]):
        corners = table.faces[face]
        a, b, c = table.seen[corners[0]], table.seen[corners[1]], table.seen[corners[2]]
        low = wp.min(wp.max(wp.min(a, wp.min(b, c)), wp.vec3()), size)
        high = wp.min(wp.max(wp.max(a, wp.max(b, c)), wp.vec3()), size)
        left, top, right, bottom = int(low[0] + 0.5), int(low[1] + 0.5), int(high[0] + 0.5), int(high[1] + 0.5)
        if left == right or top == bottom or low[2] == 0.0:
            continue
        to_b, to_c = b - a, c - a
        area = to_b[0] * to_c[1] - to_b[1] * to_c[0]
        for row in range(top, bottom):
            for column in range(left, right):
                x, y = float(column) + 0.5 - a[0], float(row) + 0.5 - a[1]
                of_b, of_c = (x * to_c[1] - y * to_c[0]) / area, (y * to_b[0] - x * to_b[1]) / area
                if of_b >= 0.0 and of_c >= 0.0 and of_b + of_c <= 1.00001:
                    depth, cell = 1.0 / (a[2] + of_b * to_b[2] + of_c * to_c[2]), row * film.width + column
                    if depth < film.depths[cell]:
                        film.depths[cell] = depth
                        if film.normals.shape[0] > 0:
                            normal = wp.vec3(1.0 - of_b - of_c, of_b, of_c) * table.normals[face] * axes
                            film.normals[cell] = wp.vec4(normal[0], normal[1], normal[2], float(shape))
