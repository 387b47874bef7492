"""Rays against solids: distance, normal and the shape's index. It knows nothing of roles, light or cameras."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.physics.camera.solids import BOX, CAPSULE, CONE, CYLINDER, ELLIPSOID, MESH, Solids
from simlab.physics.warp_runtime import start_warp

wp.set_module_options({"enable_backward": False})

MISS = -1
FAR = 1e30
THINNEST = 1e-6


@wp.struct
class Geometry:
    tree: wp.uint64
    low: wp.vec3  # the corners of a box around everything
    high: wp.vec3
    kinds: wp.array[int]
    centres: wp.array[wp.vec3]
    axes: wp.array[wp.mat33]  # unit vectors, a row each
    sizes: wp.array[wp.vec3]  # half-lengths; for a capsule or cone, that along the first axis and the radius
    meshes: wp.array[wp.uint64]


@wp.struct
class Hit:
    distance: float
    normal: wp.vec3
    shape: int
    face: int  # on a mesh, the triangle
    weights: wp.vec2  # and the shares of its first two corners


class Caster:
    """Solids made ready for rays. A kernel can `trace` its `geometry` for as long as it lives.

    `meshes` has an entry for each solid: None, or triangles that fill the cube from -1 to 1.
    """

    def __init__(self, solids: Solids, meshes: Sequence[wp.Mesh | None]) -> None:
        self.geometry = geometry = Geometry()
        if not solids.size:
            return
        low, high = solids.bounds()
        margin = 1e-5 * (1 + np.abs(solids.centres))
        self._tree = wp.Bvh(upload(low - margin, wp.vec3), upload(high + margin, wp.vec3), leaf_size=1)
        geometry.tree = self._tree.id
        geometry.low, geometry.high = wp.vec3((low - margin).min(axis=0)), wp.vec3((high + margin).max(axis=0))
        sizes = np.linalg.norm(solids.half_edges, axis=2)
        geometry.axes = upload(_unit_axes(solids.half_edges, sizes), wp.mat33)
        sizes[:, 1] += solids.radii
        geometry.sizes = upload(np.maximum(sizes, THINNEST), wp.vec3)
        geometry.kinds, geometry.centres = upload(solids.kinds, wp.int32), upload(solids.centres, wp.vec3)
        self._meshes = meshes
        geometry.meshes = upload(np.array([mesh.id if mesh else 0 for mesh in meshes], np.uint64), wp.uint64)


def upload(values: ArrayLike, dtype: type) -> wp.array:
    start_warp()  # or this would, aloud
    return wp.array(np.ascontiguousarray(values), dtype=dtype, device="cpu")


def _unit_axes(half_edges: Floats, lengths: Floats) -> Floats:
    """The nearest frame to each shape's edges, which also fills in those that have no length."""
    left, _, right = np.linalg.svd(half_edges / np.maximum(lengths, 1e-30)[..., None])
    return left @ right


@wp.func
def _slabs(origin: wp.vec3, direction: wp.vec3, half: wp.vec3) -> wp.vec4:
    """Where a ray enters a box about the origin: the normal, then the distance, which is FAR on a miss."""
    sides = -wp.sign(direction)
    rates, starts = wp.cw_div(wp.vec3(1.0), wp.max(wp.abs(direction), wp.vec3(1e-20))), wp.cw_mul(sides, origin)
    near, leaves = wp.cw_mul(starts - half, rates), wp.min(wp.cw_mul(starts + half, rates))
    enters = wp.max(near)
    if enters > leaves:
        return wp.vec4(0.0, 0.0, 0.0, FAR)
    if enters == near[0]:
        return wp.vec4(sides[0], 0.0, 0.0, enters)
    return wp.where(enters == near[1], wp.vec4(0.0, sides[1], 0.0, enters), wp.vec4(0.0, 0.0, sides[2], enters))


@wp.func
def _capsule(origin: wp.vec3, direction: wp.vec3, half: float, radius: float) -> wp.vec4:
    """The same for a capsule along x."""
    a = direction[1] * direction[1] + direction[2] * direction[2]
    b = origin[1] * direction[1] + origin[2] * direction[2]
    c = origin[1] * origin[1] + origin[2] * origin[2] - radius * radius
    if b * b < a * c:
        return wp.vec4(0.0, 0.0, 0.0, FAR)
    along = -direction[0] * FAR
    if a > 1e-12:
        along = origin[0] - direction[0] * (b + wp.sqrt(b * b - a * c)) / a
    # The ray enters through the ball whose centre is nearest to where it enters the endless cylinder.
    offset = origin - wp.vec3(wp.clamp(along, -half, half), 0.0, 0.0)
    middle = -wp.dot(offset, direction)
    depth = radius * radius - wp.length_sq(offset + middle * direction)
    if depth < 0.0:
        return wp.vec4(0.0, 0.0, 0.0, FAR)
    distance = middle - wp.sqrt(depth)
    normal = (offset + distance * direction) / radius
    return wp.vec4(normal[0], normal[1], normal[2], distance)


@wp.func
def _cone(origin: wp.vec3, direction: wp.vec3, half: float, radius: float) -> wp.vec4:
    """The same for a cone that points along x."""
    if direction[0] > 0.0:
        to_base = -(half + origin[0]) / direction[0]
        if wp.length(origin + to_base * direction + wp.vec3(half, 0.0, 0.0)) <= radius:
            return wp.vec4(-1.0, 0.0, 0.0, to_base)
    slope = radius / (2.0 * half)
    form, offset = wp.vec3(-slope * slope, 1.0, 1.0), origin - wp.vec3(half, 0.0, 0.0)
    a, b = wp.dot(direction, wp.cw_mul(form, direction)), wp.dot(offset, wp.cw_mul(form, direction))
    square = b * b - a * wp.dot(offset, wp.cw_mul(form, offset))
    if square >= 0.0 and a != 0.0:
        distance = -(b + wp.sqrt(square)) / a
        point = offset + distance * direction
        if point[0] <= 0.0 and point[0] >= -2.0 * half:
            normal = wp.normalize(wp.cw_mul(form, point))
            return wp.vec4(normal[0], normal[1], normal[2], distance)
    return wp.vec4(0.0, 0.0, 0.0, FAR)


@wp.func
def _ellipsoid(origin: wp.vec3, direction: wp.vec3, half: wp.vec3) -> wp.vec4:
    start, way = wp.cw_div(origin, half), wp.cw_div(direction, half)
    middle = -wp.dot(start, way) / wp.length_sq(way)
    depth = 1.0 - wp.length_sq(start + middle * way)
    if depth < 0.0:
        return wp.vec4(0.0, 0.0, 0.0, FAR)
    distance = middle - wp.sqrt(depth / wp.length_sq(way))
    normal = wp.normalize(wp.cw_div(start + distance * way, half))
    return wp.vec4(normal[0], normal[1], normal[2], distance)


@wp.func
def _cylinder(origin: wp.vec3, direction: wp.vec3, half: float, radius: float) -> wp.vec4:
    """The same for a cylinder along z."""
    start, way = wp.vec2(origin[0], origin[1]), wp.vec2(direction[0], direction[1])
    if direction[2] != 0.0:
        side = -wp.sign(direction[2])
        to_cap = (side * half - origin[2]) / direction[2]
        if wp.length(start + to_cap * way) <= radius:
            return wp.vec4(0.0, 0.0, side, to_cap)
    if wp.length_sq(way) > 0.0:
        middle = -wp.dot(start, way) / wp.length_sq(way)
        depth = radius * radius - wp.length_sq(start + middle * way)
        if depth >= 0.0:
            distance = middle - wp.sqrt(depth / wp.length_sq(way))
            point = origin + distance * direction
            if wp.abs(point[2]) <= half:
                return wp.vec4(point[0] / radius, point[1] / radius, 0.0, distance)
    return wp.vec4(0.0, 0.0, 0.0, FAR)


@wp.func
def _plane(origin: wp.vec3, direction: wp.vec3, half: wp.vec3) -> wp.vec4:
    """The same for a rectangle that is seen only from +z."""
    if direction[2] < 0.0:
        distance = -origin[2] / direction[2]
        point = origin + distance * direction
        if wp.abs(point[0]) <= half[0] and wp.abs(point[1]) <= half[1]:
            return wp.vec4(0.0, 0.0, 1.0, distance)
    return wp.vec4(0.0, 0.0, 0.0, FAR)


@wp.func
def enter(kind: int, origin: wp.vec3, direction: wp.vec3, size: wp.vec3) -> wp.vec4:
    """The same for any kind but a mesh."""
    if kind == CAPSULE:
        return _capsule(origin, direction, size[0], size[1])
    if kind == BOX:
        return _slabs(origin, direction, size)
    if kind == CONE:
        return _cone(origin, direction, size[0], size[1])
    if kind == ELLIPSOID:
        return _ellipsoid(origin, direction, size)
    if kind == CYLINDER:
        return _cylinder(origin, direction, size[2], size[0])
    return _plane(origin, direction, size)


@wp.func
def _search(geometry: Geometry, origin: wp.vec3, direction: wp.vec3) -> Hit:
    hit, shape = Hit(FAR, wp.vec3(), MISS, 0, wp.vec2()), wp.int32(0)
    query = wp.bvh_query_ray(geometry.tree, origin, direction)
    while wp.bvh_query_next(query, shape, hit.distance):
        axes, size, offset = geometry.axes[shape], geometry.sizes[shape], origin - geometry.centres[shape]
        ahead = -wp.dot(offset, direction)  # single precision needs the ray to start beside a small, far shape
        start, way = axes * (offset + ahead * direction), axes * direction
        kind, entry, face, weights = geometry.kinds[shape], wp.vec4(0.0, 0.0, 0.0, FAR), 0, wp.vec2()
        if kind == MESH:
            back = wp.min(ahead, 1.01 * wp.length(size))
            outside, reach = wp.cw_div(start - back * way, size), hit.distance - ahead + back
            found = wp.mesh_query_ray(geometry.meshes[shape], outside, wp.cw_div(way, size), reach)
            if found.result:
                normal = wp.normalize(wp.cw_div(found.normal, size))
                normal *= -wp.sign(wp.dot(normal, way))
                entry = wp.vec4(normal[0], normal[1], normal[2], found.t - back)
                face, weights = wp.int32(found.face), wp.vec2(found.u, found.v)
        else:
            entry = enter(kind, start, way, size)
        distance = ahead + entry[3]
        if distance > 0.0 and distance < hit.distance:
            hit = Hit(distance, wp.vec3(entry[0], entry[1], entry[2]) * axes, shape, face, weights)
    return hit


@wp.func
def trace(geometry: Geometry, origin: wp.vec3, direction: wp.vec3) -> Hit:
    """The first shape along a ray of unit direction."""
    centre, half = 0.5 * (geometry.low + geometry.high), 0.5 * (geometry.high - geometry.low)
    if geometry.tree != wp.uint64(0) and _slabs(origin - centre, direction, half)[3] < FAR:
        return _search(geometry, origin, direction)
    return Hit(FAR, wp.vec3(), MISS, 0, wp.vec2())
