"""The kernels that colour a picture: one ray a pixel, then more where there is an edge. Colours run from 0 to 1."""

import warp as wp

from simlab.physics.camera.casting import MISS, Geometry, trace
from simlab.physics.camera.shadows import Shadow, darkness

wp.set_module_options({"enable_backward": False, "max_unroll": 3})

WHITE = wp.vec3(1.0, 1.0, 1.0)
BACKDROP = wp.vec3(0.898, 0.918, 0.949)
GRID = wp.vec3(0.463, 0.518, 0.608)
SHADE = wp.vec3(0.102, 0.153, 0.271)
EDGE = 0.1
"""The contrast with a neighbour above which a pixel gets more rays."""
EDGE_RAYS = 5
STEP = 1 / EDGE_RAYS


@wp.struct
class Stage:
    eye: wp.vec3
    rays: wp.mat33  # see `Camera.rays`
    pixel_size: float
    pixels: wp.vec2
    light: wp.vec3
    solid: Geometry
    solid_colours: wp.array[wp.vec3]
    fixtures: int  # how many of the solid shapes, from the first, take shadows
    glass: Geometry
    glass_colours: wp.array[wp.vec3]
    on_fixtures: Shadow
    on_ground: Shadow
    ground: wp.vec3  # the centre of the grid
    ground_radius: float
    grid_cell: float


@wp.func
def surface(colour: wp.vec3, normal: wp.vec3, direction: wp.vec3, light: wp.vec3) -> wp.vec3:
    facing, lit = -wp.dot(normal, direction), 0.5 + 0.5 * wp.dot(normal, light)
    brightness = 0.44 + 0.54 * lit * lit + 0.12 * facing + 0.08 * normal[2]
    gloss = wp.pow(wp.max(wp.dot(normal, wp.normalize(light - direction)), 0.0), 28.0)
    return wp.lerp(colour * brightness, WHITE, 0.36 * gloss + 0.16 * wp.pow(wp.max(1.0 - facing, 0.0), 3.0))


@wp.func
def _backdrop(stage: Stage, x: float, y: float, direction: wp.vec3) -> wp.vec3:
    """A glow in the middle, and a ground whose grid fades toward its edge."""
    outward = wp.vec2(x / stage.pixels[0] - 0.5, y / stage.pixels[1] - 0.3)
    colour = wp.lerp(WHITE, BACKDROP, wp.min(0.15 + 1.7 * wp.length_sq(outward), 1.0))
    if direction[2] > -1e-4 or stage.eye[2] <= stage.ground[2]:
        return colour
    distance = (stage.ground[2] - stage.eye[2]) / direction[2]
    point = stage.eye + distance * direction
    nearness = 1.0 - wp.length_sq(point - stage.ground) / (stage.ground_radius * stage.ground_radius)
    if nearness > 0.0:
        line = 0.0
        for axis in range(2):
            cells = point[axis] / stage.grid_cell
            lean = direction[axis] / direction[2]
            span = distance * stage.pixel_size * wp.sqrt(1.0 + lean * lean)  # of a pixel, across the line
            line = wp.max(line, 1.0 - wp.abs(cells - wp.rint(cells)) * stage.grid_cell / (1.1 * span))
        colour = wp.lerp(colour, GRID, nearness * nearness * (0.06 + 0.26 * line))
    return wp.lerp(colour, SHADE, 0.24 * darkness(stage.on_ground, point))


@wp.func
def _colour(stage: Stage, x: float, y: float) -> wp.vec4:
    """Red, green and blue, then 1 if a shape is there, or 0 for the backdrop, which is smooth as it is."""
    direction = wp.normalize(stage.rays * wp.vec3(x, y, 1.0))
    hit = trace(stage.solid, stage.eye, direction)
    if hit.shape == MISS:
        colour = _backdrop(stage, x, y, direction)
    else:
        colour = surface(stage.solid_colours[hit.shape], hit.normal, direction, stage.light)
        if hit.shape < stage.fixtures:
            hidden = darkness(stage.on_fixtures, stage.eye + hit.distance * direction)
            colour = wp.lerp(colour, SHADE, 0.3 * hidden * wp.max(hit.normal[2], 0.0))
    glass = trace(stage.glass, stage.eye, direction)
    if glass.distance < hit.distance:
        # Glass fades where it touches a solid, so a reference that is followed exactly does not speckle.
        gap = wp.min((hit.distance - glass.distance) / (4.0 * glass.distance * stage.pixel_size), 1.0)
        rim = 1.0 + wp.dot(glass.normal, direction)
        tint = surface(stage.glass_colours[glass.shape], glass.normal, direction, stage.light)
        colour = wp.lerp(colour, tint, gap * (0.28 + 0.6 * rim * rim))
    return wp.vec4(colour[0], colour[1], colour[2], wp.where(hit.shape == MISS and glass.shape == MISS, 0.0, 1.0))


@wp.kernel
def sketch(stage: Stage, draft: wp.array2d[wp.vec4]) -> None:
    row = wp.tid()
    for column in range(draft.shape[1]):
        draft[row, column] = _colour(stage, float(column) + 0.5, float(row) + 0.5)


@wp.kernel
def finish(stage: Stage, draft: wp.array2d[wp.vec4], picture: wp.array2d[wp.vec3ub]) -> None:
    row = wp.tid()
    above, below = wp.max(row - 1, 0), wp.min(row + 1, draft.shape[0] - 1)
    for column in range(draft.shape[1]):
        left, right = wp.max(column - 1, 0), wp.min(column + 1, draft.shape[1] - 1)
        colour = draft[row, column]
        bend = wp.abs(draft[above, column] + draft[below, column] - 2.0 * colour)
        bend += wp.abs(draft[row, left] + draft[row, right] - 2.0 * colour)
        if colour[3] + bend[3] > 0.0 and wp.max(bend) > EDGE:
            for ray in range(EDGE_RAYS):  # no two share a row or a column of the pixel
                across, down = float(ray) + 0.5, float(ray * 2 % EDGE_RAYS) + 0.5
                colour += _colour(stage, float(column) + across * STEP, float(row) + down * STEP)
            colour /= float(EDGE_RAYS + 1)
        levels = wp.min(colour, wp.vec4(1.0)) * 255.0 + wp.vec4(0.5)
        picture[row, column] = wp.vec3ub(wp.uint8(levels[0]), wp.uint8(levels[1]), wp.uint8(levels[2]))
