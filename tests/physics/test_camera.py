"""The ray caster against MuJoCo's, and what pictures show."""

import re

import mujoco
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from simlab.errors import BadInput
from simlab.physics.camera import Camera, framing, render
from simlab.physics.camera.casting import MISS
from simlab.physics.camera.model_picture import Hits, photograph
from simlab.physics.camera.model_shapes import ModelShapes
from simlab.physics.camera.picture import Painter
from simlab.physics.camera.props import COLOURS, as_batch
from simlab.physics.camera.solids import Solids
from simlab.physics.drawing.assembly import Visual, assemble
from simlab.physics.robots.loading import BUILT_IN, built_in_robot, load_robot
from simlab.physics.robots.shapes import Shapes
from simlab.physics.scene import NUMBERS

FRONT = Camera(eye=(0, -5, 0), target=(0, 0, 0), fov_y=90, width=120, height=100, ground=-100)
"""x is to the right and z up, at ten pixels a metre where y = 0."""
ABOVE = Camera(eye=(0, 0, 10), target=(0, 0, 0), up=(0, 1, 0), fov_y=30, width=100, height=100)


def scene(**arrays):
    return {tuple(name.split("_")): np.array(rows, dtype=float) for name, rows in arrays.items()}


def changed(shapes, camera=FRONT):
    """Which pixels differ much from those of an empty scene."""
    return np.abs(render(shapes, camera) - render({}, camera).astype(int)).max(axis=-1) > 80


def robot(name):
    model = load_robot(built_in_robot(name)).compile()
    shapes = Shapes(model).at(model.jnt_range.mean(axis=1)[None])
    return model, {("body", kind): numbers[0] for kind, numbers in shapes.items()}


def first_hits(shapes, camera):
    """Of the ray through each pixel. `shapes` are by kind."""
    solids = Solids.join(Solids.of(kind, np.array(rows, float)) for kind, rows in shapes.items())
    none = [None] * solids.size
    plain = ModelShapes(np.arange(solids.size), solids, none, none, np.ones((solids.size, 4)), [])
    return photograph(plain, camera, np.eye(3)[2], shadows=False)[1]


@pytest.mark.parametrize("name", BUILT_IN)
def test_rays_agree_with_mujocos(name):
    model, shapes = robot(name)
    data, camera = mujoco.MjData(model), framing(shapes).model_copy(update={"width": 60, "height": 60, "fov_y": 22})
    data.qpos = model.jnt_range.mean(axis=1)
    mujoco.mj_kinematics(model, data)
    distances, normals, rays = np.empty((60, 60)), np.empty((60, 60, 3)), camera.rays()
    for y, x in np.ndindex(60, 60):
        way = rays @ [x + 0.5, y + 0.5, 1]
        way /= np.linalg.norm(way)
        distances[y, x] = mujoco.mj_ray(model, data, np.array(camera.eye), way, None, True, -1, None, normals[y, x])

    hits = first_hits({kind: rows for (_, kind), rows in shapes.items()}, camera)
    struck = distances >= 0
    assert 300 < struck.sum() < 3000
    assert_array_equal(hits.shape != MISS, struck)
    assert_allclose(hits.distance, np.where(struck, distances, np.inf), atol=2e-5)
    assert_allclose(hits.normal[struck], normals[struck], atol=5e-3)


def test_rays_along_axes_and_at_flat_or_pointed_shapes():
    shapes = {
        "capsules": [0, 0, 0, 0, 0, 1, 0.5],
        "spheres": [5, 0, 0, 1],
        "boxes": [10, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0],
        "cones": [15, 0, 0, 15, 0, 1, 1],
    }

    def along_z(start, way):
        lens, rows = {"up": (0, 1, 0), "width": 1, "height": 1}, {kind: [row] for kind, row in shapes.items()}
        cameras = [Camera(eye=(x, 0, start), target=(x, 0, start + way), **lens) for x in (0, 5, 10, 15.5, 20)]
        pixels = [first_hits(rows, camera) for camera in cameras]
        return Hits(*(np.array(part)[:, 0, 0] for part in zip(*pixels, strict=True)))

    down, up = along_z(3, -2), along_z(-3, 1)
    assert_array_equal(down.shape, [0, 1, 2, 3, MISS])
    assert_allclose(down.distance, [1.5, 2, 3, 2.5, np.inf], atol=1e-5)
    assert_allclose(up.distance, [2.5, 2, 3, 3, np.inf], atol=1e-5)
    assert_allclose(down.normal[:4], [[0, 0, 1]] * 3 + [[0.5**0.5, 0, 0.5**0.5]], atol=1e-5)
    assert (along_z(3, 1).shape == MISS).all()


def test_a_box_appears_where_a_pinhole_puts_it_with_smooth_edges():
    picture = render(shapes := scene(body_boxes=[[2, 0, 1, 1.05, 0, 0, 0, 0, 0, 0, 0, 1]]), FRONT)
    assert (picture.shape, picture.dtype) == ((100, 120, 3), np.uint8)
    rows, columns = np.nonzero(changed(shapes))
    assert_allclose([rows.min(), rows.max(), columns.min(), columns.max()], [30, 49, 69.5, 89.5], atol=0.5)
    outside, edge, inside = picture[40, 68:71, 0].astype(int)
    assert outside - 40 > edge > inside + 40


def test_colours_are_the_replays(root):
    styles = (root / "simlab/replay/styles/player.css").read_text()
    assert {role: re.search(rf"--{role}: (#\w+)", styles)[1] for role in COLOURS} == COLOURS


@pytest.mark.parametrize(("role", "is_clear"), [("goal", True), ("reference", True), ("object", False)])
def test_only_goals_and_references_show_what_is_behind_them(role, is_clear):
    front = scene(**{f"{role}_spheres": [[0, -1, 0, 1]]})
    alone, both = (render(front | behind, FRONT)[50, 60] for behind in ({}, scene(body_spheres=[[0, 2, 0, 1]])))
    assert (alone != render({}, FRONT)[50, 60]).any()
    assert (alone != both).any() == is_clear


def test_a_reference_that_is_followed_exactly_does_not_show():
    _, body = robot("panda")
    ghost = {("reference", kind): numbers for (_, kind), numbers in body.items()}
    assert_array_equal(render(body | ghost, framing(body)), render(body, framing(body)))


def test_a_force_is_an_arrow_with_its_head_at_the_end():
    widths = changed(scene(force_lines=[[-3, 0, 0, 3, 0, 0]]), FRONT.model_copy(update={"width": 500, "height": 500}))
    widths = widths.sum(axis=0)
    assert_allclose(np.flatnonzero(widths)[[0, -1]], [100, 400], atol=4)
    assert widths.argmax() > 370
    assert widths.max() > 2 * widths[250]


@pytest.mark.parametrize("table", [[], [[0, 0, 0, 9, 0, 0, 0, 9, 0, 0, 0, 0.01]]], ids=["ground", "table"])
def test_shadows_fall_beside_a_shape(table):
    below = {("fixture", "boxes"): np.reshape(table, (-1, 12))}
    darker = render(below, ABOVE).astype(int) - render(below | scene(body_spheres=[[0, 0, 4, 0.3]]), ABOVE)
    assert darker[41, 66].min() > 25
    assert not darker[59, 34].any()


def test_shapes_that_are_not_finite_or_have_no_size_do_no_harm():
    ball = [0, 0, 0, 1]
    broken = scene(body_spheres=[ball, [np.nan] * 4, [1e300, 0, 0, 1]], force_lines=[[0] * 6, [np.inf] * 6])
    assert_array_equal(render(broken, framing(broken)), render(scene(body_spheres=[ball]), framing(broken)))
    for odd in {}, scene(body_boxes=[[0] * 12]), scene(fixture_capsules=[[0] * 7]), scene(goal_lines=[[0] * 6]):
        assert render(odd, framing(odd)).shape == (480, 640, 3)


@pytest.mark.parametrize("name", BUILT_IN)
def test_framing_leaves_room_and_overlooks_a_table(name):
    _, shapes = robot(name)
    camera = framing(shapes)
    rows, columns = np.nonzero(changed(shapes, camera))
    assert 20 < rows.min() < rows.max() < 460
    assert 20 < columns.min() < columns.max() < 620
    assert max(np.ptp(rows), np.ptp(columns)) > 220
    with_table = framing(shapes | scene(fixture_boxes=[[0, 0, -1, 9, 0, 0, 0, 9, 0, 0, 0, 0.5]]))
    assert (with_table.eye, with_table.ground) == (camera.eye, -1.5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"eye": [0, 0, 0]}, "must differ"),
        ({"up": [0, 2, 0]}, "across"),
        ({"up": [0, 0, 0]}, "across"),
        ({"eye": [1e200, 0, 0]}, "within"),
        ({"target": [np.nan, 0, 0]}, "target"),
        ({"fov_y": 180}, "fov_y must be"),
        ({"width": 4096}, "width must be"),
    ],
)
def test_a_bad_camera(change, cause):
    with pytest.raises(BadInput, match=cause):
        Camera.check(FRONT.plain() | change, "camera")


def test_a_batch_is_not_one_worlds_scene():
    with pytest.raises(BadInput, match=r"one world's scene.*\(2, 1, 4\)"):
        render({("body", "spheres"): np.ones((2, 1, 4))}, FRONT)


@given(st.integers(0, 2**32))
def test_shapes_of_any_size_and_place_leave_a_whole_picture(seed):
    rng = np.random.default_rng(seed)

    def wild(*shape):
        return rng.normal(size=shape) * rng.choice([0, 1e-30, 1e-6, 1, 1, 1, 1e5, 1e20], (shape[0], 1))

    mesh = rng.normal(size=(9, 3)), np.arange(9).reshape(3, 3)
    visuals = [Visual(at, "body", [0, 1, 2, 3, mesh][at % 5], wild(1, 7)[0], wild(1, 3)[0], None) for at in range(20)]
    shapes = {(role, kind): wild(20, count) for role in ("body", "goal", "force") for kind, count in NUMBERS.items()}
    camera = FRONT.model_copy(update={"width": 24, "height": 20})
    pictures = Painter(assemble(visuals), 24, 20).paint(as_batch(shapes), [camera])
    assert np.all((pictures.depth > 0) & (pictures.depth <= 4 * camera.distance))
