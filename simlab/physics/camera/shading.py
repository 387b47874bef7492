"""The kernel that draws a batch of worlds: the sun's depths, the camera's, then the colours, which run from 0 to 1."""

import numpy as np
import warp as wp

from simlab.physics.camera.casting import FAR
from simlab.physics.camera.projection import Film, MeshTable, blank_film, draw_mesh, draw_primitive
from simlab.physics.camera.solids import CAPSULE, MESH

wp.set_module_options({"enable_backward": False, "max_unroll": 3})

WHITE = wp.vec3(1.0, 1.0, 1.0)
BACKDROP = wp.vec3(0.898, 0.918, 0.949)
GRID = wp.vec3(0.463, 0.518, 0.608)
SHADE = wp.vec3(0.102, 0.153, 0.271)
SOLID, MARK, GLASS = range(3)
"""The layers. A mark is solid, but casts no shadow."""
_SUN = np.array([-0.22, -0.12, 1.0])
TO_SUN = wp.vec3(_SUN / np.linalg.norm(_SUN))  # wp.normalize would start Warp, with its banner, on import
SUN_DISTANCE, SUN_REACH, FARTHEST_DEPTH = 20.0, 0.8, 4.0
"""The first two are in heights of the view, and the last in distances from the eye to the target."""


@wp.struct
class Shoot:
    """Each camera's target is its world's origin. Each thread takes a share of the worlds, in its own buffers."""

    threads: int
    samples: int  # along each side of a pixel
    shadow_cells: int  # along each side of the sun's view
    eyes: wp.array[wp.vec3]
    rays: wp.array[wp.mat33]  # see `Camera.rays`
    grounds: wp.array[wp.vec4]  # a crossing of the grid, and its spacing
    kinds: wp.array[int]
    layers: wp.array[int]
    colours: wp.array[wp.vec3]
    centres: wp.array2d[wp.vec3]
    half_edges: wp.array2d[wp.mat33]
    radii: wp.array2d[float]
    mesh_starts: wp.array[wp.vec2i]
    vertices: wp.array[wp.vec3]
    faces: wp.array[wp.vec3i]
    corner_normals: wp.array[wp.mat33]
    seen_buffer: wp.array2d[wp.vec3]
    depth_buffers: wp.array3d[float]  # of what is solid, of glass, and of the sun
    normal_buffers: wp.array3d[wp.vec4]
    no_normals: wp.array[wp.vec4]
    pictures: wp.array3d[wp.vec3ub]
    depths: wp.array3d[float]


@wp.struct
class Stage:
    solid: Film
    glass: Film
    sun: Film
    colours: wp.array[wp.vec3]
    light: wp.vec3
    pixel: float  # what one spans at the target
    view: float  # the height of the view there
    ground: wp.vec4


@wp.func
def surface(colour: wp.vec3, normal: wp.vec3, direction: wp.vec3, light: wp.vec3) -> wp.vec3:
    facing, lit = -wp.dot(normal, direction), 0.5 + 0.5 * wp.dot(normal, light)
    brightness = 0.44 + 0.54 * lit * lit + 0.12 * facing + 0.08 * normal[2]
    gloss, rim = wp.max(wp.dot(normal, wp.normalize(light - direction)), 0.1), wp.max(1.0 - facing, 0.0)
    for _ in range(5):  # to the power of 32, in a fraction of `pow`'s time
        gloss *= gloss
    return wp.lerp(colour * brightness, WHITE, 0.36 * gloss + 0.16 * rim * rim * rim)


@wp.func
def _darkness(stage: Stage, point: wp.vec3, normal: wp.vec3) -> float:
    """The share of the sun that is hidden from a point, blurred over three cells each way."""
    cells = stage.sun.width
    cell = 2.0 * SUN_REACH * stage.view / float(cells)
    seen = stage.sun.cells * (point + 1.5 * cell * normal - stage.sun.eye)
    x, y = seen[0] / seen[2], seen[1] / seen[2]
    if not (wp.min(x, y) > 1.0 and wp.max(x, y) < float(cells - 1)):
        return 0.0
    column, row, limit, dark = int(x), int(y), seen[2] - 1.5 * cell, 0.0
    across = wp.vec3(float(column + 1) - x, 1.0, x - float(column))
    down = wp.vec3(float(row + 1) - y, 1.0, y - float(row))
    for i in range(3):
        for j in range(3):
            dark += wp.where(stage.sun.depths[(row + i - 1) * cells + column + j - 1] < limit, down[i] * across[j], 0.0)
    return dark / 4.0


@wp.func
def _ground_depth(stage: Stage, ray: wp.vec3) -> float:
    drop = stage.ground[2] - stage.solid.eye[2]
    return wp.where(ray[2] < -1e-4 and drop < 0.0, drop / ray[2], FAR)


@wp.func
def _backdrop(stage: Stage, outward: wp.vec2, ray: wp.vec3) -> wp.vec3:
    """A glow in the middle, and a ground whose grid fades toward its edge."""
    colour, depth = wp.lerp(WHITE, BACKDROP, wp.min(0.15 + 1.7 * wp.length_sq(outward), 1.0)), _ground_depth(stage, ray)
    if depth == FAR:
        return colour
    point = stage.solid.eye + depth * ray
    nearness = 1.0 - (point[0] * point[0] + point[1] * point[1]) / (1.2 * stage.view * stage.view)
    if nearness <= 0.0:
        return colour
    line, spacing = 0.0, stage.ground[3]
    for axis in range(2):
        cells, lean = (point[axis] - stage.ground[axis]) / spacing, ray[axis] / ray[2]
        span = stage.pixel * wp.sqrt(1.0 + lean * lean)  # of a pixel, across the line
        line = wp.max(line, 1.0 - wp.abs(cells - wp.rint(cells)) * spacing / (1.1 * span))
    colour = wp.lerp(colour, GRID, nearness * nearness * (0.06 + 0.26 * line))
    return wp.lerp(colour, SHADE, 0.24 * _darkness(stage, point, wp.vec3(0.0, 0.0, 1.0)))


@wp.func
def _facing(seen: wp.vec4, direction: wp.vec3) -> wp.vec3:
    normal = wp.normalize(wp.vec3(seen[0], seen[1], seen[2]))
    return wp.where(wp.dot(normal, direction) > 0.2, -normal, normal)


@wp.func
def _sample(stage: Stage, column: int, row: int, backdrop: wp.vec3) -> wp.vec3:
    cell, colour = row * stage.solid.width + column, backdrop
    depth, veil = stage.solid.depths[cell], stage.glass.depths[cell]
    if wp.min(depth, veil) == FAR:
        return colour
    ray = stage.solid.rays * wp.vec3(float(column) + 0.5, float(row) + 0.5, 1.0)
    direction = wp.normalize(ray)
    if depth < FAR:
        normal = _facing(stage.solid.normals[cell], direction)
        colour = surface(stage.colours[int(stage.solid.normals[cell][3])], normal, direction, stage.light)
        sunny = wp.dot(normal, TO_SUN)
        if sunny > 0.0:
            colour = wp.lerp(colour, SHADE, 0.3 * sunny * _darkness(stage, stage.solid.eye + depth * ray, normal))
    if veil < depth:
        # Glass fades where it touches a solid, so a reference that is followed exactly does not speckle.
        normal, gap = _facing(stage.glass.normals[cell], direction), wp.min((depth - veil) / (0.01 * stage.view), 1.0)
        rim = 1.0 + wp.dot(normal, direction)
        tint = surface(stage.colours[int(stage.glass.normals[cell][3])], normal, direction, stage.light)
        colour = wp.lerp(colour, tint, gap * (0.28 + 0.6 * rim * rim))
    return colour


@wp.func
def _stage(job: Shoot, thread: int, world: int) -> Stage:
    eye, rays, cells = job.eyes[world], job.rays[world], job.shadow_cells
    height, width = job.pictures.shape[1] * job.samples, job.pictures.shape[2] * job.samples
    fine = rays * wp.diag(wp.vec3(1.0 / float(job.samples), 1.0 / float(job.samples), 1.0))
    right, down = wp.transpose(rays)[0], wp.transpose(rays)[1]
    stage, depths, normals = Stage(), job.depth_buffers[thread], job.normal_buffers[thread]
    stage.pixel = wp.length(eye) * wp.length(down)
    stage.colours = job.colours
    stage.ground = job.grounds[world]
    stage.view = stage.pixel * float(wp.max(job.pictures.shape[1], job.pictures.shape[2] * 3 // 4))
    stage.light = wp.normalize(0.8 * wp.normalize(eye) - 0.6 * wp.normalize(right) - 1.1 * wp.normalize(down))
    stage.solid = blank_film(eye, fine, width, height, depths[0], normals[0])
    stage.glass = blank_film(eye, fine, width, height, depths[1], normals[1])
    across = wp.normalize(wp.cross(TO_SUN, wp.vec3(0.0, 1.0, 0.0))) * (2.0 * SUN_REACH / SUN_DISTANCE / float(cells))
    along = wp.cross(TO_SUN, across)
    sunrays = wp.matrix_from_cols(across, along, -TO_SUN - (across + along) * (0.5 * float(cells)))
    stage.sun = blank_film(TO_SUN * SUN_DISTANCE * stage.view, sunrays, cells, cells, depths[2], job.no_normals)
    return stage


@wp.kernel
def shoot(first: int, job: Shoot) -> None:
    thread, height, width = first + wp.tid(), job.pictures.shape[1], job.pictures.shape[2]
    table = MeshTable(job.mesh_starts, job.vertices, job.faces, job.corner_normals, job.seen_buffer[thread])
    for world in range(thread, job.eyes.shape[0], job.threads):
        stage = _stage(job, thread, world)
        for turn in range(2 * job.kinds.shape[0]):
            shape, for_sun = turn // 2, turn % 2 == 1
            kind, centre, edges = job.kinds[shape], job.centres[world, shape], job.half_edges[world, shape]
            if wp.isnan(centre[0]) or (for_sun and job.layers[shape] != SOLID):
                continue
            film = wp.where(for_sun, stage.sun, wp.where(job.layers[shape] == GLASS, stage.glass, stage.solid))
            if kind >= MESH:
                draw_mesh(film, shape, table, kind - MESH, centre, edges)
            else:  # a rod that is thinner than a cell would come out dotted
                least = wp.where(for_sun, 1.4 * SUN_REACH * stage.view / float(job.shadow_cells), 0.7 * stage.pixel)
                radius = wp.max(job.radii[world, shape], wp.where(kind == CAPSULE, least, 0.0))
                draw_primitive(film, shape, kind, centre, edges, radius)

        farthest = FARTHEST_DEPTH * wp.length(job.eyes[world])
        for row in range(height):
            for column in range(width):
                x, y, colour, depth = float(column) + 0.5, float(row) + 0.5, wp.vec3(), wp.float32(FAR)
                ray = job.rays[world] * wp.vec3(x, y, 1.0)
                backdrop = WHITE
                if job.samples > 1 or stage.solid.depths[row * width + column] == FAR:
                    backdrop = _backdrop(stage, wp.vec2(x / float(width) - 0.5, y / float(height) - 0.3), ray)
                for down in range(row * job.samples, (row + 1) * job.samples):
                    for across in range(column * job.samples, (column + 1) * job.samples):
                        colour += _sample(stage, across, down, backdrop)
                        depth = wp.min(depth, stage.solid.depths[down * stage.solid.width + across])
                levels = wp.min(colour / float(job.samples * job.samples), WHITE) * 255.0 + wp.vec3(0.5)
                job.pictures[world, row, column] = wp.vec3ub(
                    wp.uint8(levels[0]), wp.uint8(levels[1]), wp.uint8(levels[2])
                )
                job.depths[world, row, column] = wp.min(
                    wp.where(depth < FAR, depth, _ground_depth(stage, ray)), farthest
                )
