"""Pictures of users' models, against `mj_ray` and a known sphere."""

import io
import json
import pickle
import subprocess
import sys

import mujoco
import newton
import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from simlab.errors import BadInput
from simlab.live.observe import Observer, ObserveRequest
from simlab.physics.camera import Camera

FRONT = {"eye": [0, -3, 1], "target": [0, 0, 1], "width": 81, "height": 61}
BALL = """<mujoco><worldbody><body name="toy" pos="0 0 1"><freejoint/>
<geom name="ball" size=".5" rgba="1 0 0 1"/></body></worldbody></mujoco>"""
HEIGHTS = np.array([[0, 0.3, 1, 0.2], [0.5, 0.1, 0.6, 0.9], [0.2, 0.8, 0.4, 0.1]])
CORNERS, FACES = [[0, 0, 0], [0.9, 0, 0], [0, 0.7, 0], [0, 0, 0.8]], [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]
TILT = np.array([0.2, 0.4, 0.1, 0.888819])  # xyzw


def in_mujoco(xml):
    model = mujoco.MjModel.from_xml_string(xml)
    return model, mujoco.MjData(model)


def finished(builder):
    model = builder.finalize(device="cpu")
    return model, model.state()


def newton_ball(colour=(1, 0, 0), **options):
    builder = newton.ModelBuilder(**options)
    body = builder.add_body(xform=wp.transform((0, 0, 1), wp.quat_identity()), label="toy")
    builder.add_shape_sphere(body, radius=0.5, color=colour, label="ball")
    return builder


def words(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def mujoco_zoo():
    shapes = ['size=".4"', 'type="capsule" size=".2 .3"', 'type="ellipsoid" size=".2 .3 .5"']
    shapes += ['type="cylinder" size=".3 .4"', 'type="box" size=".2 .3 .4"', 'type="mesh" mesh="m"']
    bodies = "".join(
        f'<body pos="{i % 3 - 1} {i // 3} 1" quat="{words(np.roll(TILT, 1))}"><freejoint/><geom pos=".1 0 0" {shape}/>'
        "</body>"
        for i, shape in enumerate(shapes)
    )
    return in_mujoco(f"""<mujoco><asset><mesh name="m" vertex="{words(CORNERS)}" face="{words(FACES)}" scale="1 -1 1"/>
    <hfield name="h" nrow="3" ncol="4" size="1 .5 .4 .001" elevation="{words(HEIGHTS[::-1])}"/></asset><worldbody>
    <geom type="plane" size="3 2 1"/><geom type="hfield" hfield="h" pos="0 -1 0"/>{bodies}</worldbody></mujoco>""")


def newton_zoo():
    builder = newton.ModelBuilder()
    builder.add_shape_plane(width=6, length=4)
    field = newton.Heightfield(HEIGHTS, 3, 4, hx=1, hy=0.5, min_z=0, max_z=0.4)
    builder.add_shape_heightfield(xform=wp.transform((0, -1, 0), wp.quat_identity()), heightfield=field)
    shapes = {
        "sphere": {"radius": 0.4},
        "capsule": {"radius": 0.2, "half_height": 0.3},
        "ellipsoid": {"rx": 0.2, "ry": 0.3, "rz": 0.5},
        "cylinder": {"radius": 0.3, "half_height": 0.4},
        "box": {"hx": 0.2, "hy": 0.3, "hz": 0.4},
        "mesh": {"mesh": newton.Mesh(CORNERS, FACES), "scale": (1, -1, 1)},
    }
    for i, (kind, size) in enumerate(shapes.items()):
        body = builder.add_body(xform=wp.transform((i % 3 - 1, i // 3, 1), wp.quat(*TILT)))
        getattr(builder, f"add_shape_{kind}")(body, xform=wp.transform((0.1, 0, 0), wp.quat_identity()), **size)
    return finished(builder)


@pytest.fixture(params=["mujoco", "newton"])
def ball(request):
    return in_mujoco(BALL) if request.param == "mujoco" else finished(newton_ball())


def look(model, state, observer=None, points=None, **arguments):
    """The picture, the metadata and the raw arrays."""
    request = ObserveRequest.check({"raw": True, **arguments}, "observe")
    png, metadata, raw = (observer or Observer(model)).observe(state, request, points)
    return (
        np.array(Image.open(io.BytesIO(png))),
        json.loads(json.dumps(metadata, allow_nan=False)),
        np.load(io.BytesIO(raw)),
    )


def assert_agrees_with_mj_ray(model, data, metadata, raw):
    mujoco.mj_kinematics(model, data)
    camera = Camera(**metadata["camera"], width=metadata["width"], height=metadata["height"])
    ids, depths, normals = (np.zeros_like(raw[name], float) for name in ("shape_index", "depth", "normal"))
    geom, groups, rays = np.zeros(1, np.int32), mujoco.MjvOption().geomgroup, camera.rays()
    for y, x in np.ndindex(ids.shape):
        way = rays @ [x + 0.5, y + 0.5, 1]
        way /= np.linalg.norm(way)
        depths[y, x] = mujoco.mj_ray(model, data, np.array(camera.eye), way, groups, True, -1, geom, normals[y, x])
        ids[y, x] = geom[0]
    assert_array_equal(raw["shape_index"], ids)
    assert_allclose(raw["depth"], np.where(ids < 0, np.inf, depths), atol=1e-4)
    assert_allclose(raw["normal"][ids >= 0], normals[ids >= 0], atol=5e-3)


@pytest.mark.parametrize("zoo", [mujoco_zoo, newton_zoo])
@pytest.mark.parametrize("eye", [[1.1, -3, 3.2], [-2.1, 2.3, 2.6]])
def test_every_kind_of_shape_agrees_with_mj_ray(zoo, eye):
    _, metadata, raw = look(*zoo(), eye=eye, width=96, height=72)
    assert set(raw["shape_index"].flat) == set(range(-1, 8))
    assert_agrees_with_mj_ray(*mujoco_zoo(), metadata, raw)


def test_the_pandas_visual_meshes_agree_with_mj_ray(shared_data):
    model = mujoco.MjModel.from_xml_path(str(shared_data / "menagerie/franka_emika_panda/panda_nohand.xml"))
    data = mujoco.MjData(model)
    data.qpos = [0, -0.4, 0, -2, 0, 1.8, 0.8]
    _, metadata, raw = look(model, data, width=80, height=60)
    assert len(set(raw["shape_index"].flat)) > 10
    assert_agrees_with_mj_ray(model, data, metadata, raw)


@pytest.mark.parametrize("camera", [FRONT, {"pose": [0, -3, 1, 0.7071, 0, 0, 0.7071], "width": 81, "height": 61}])
def test_a_known_sphere(ball, camera):
    picture, metadata, raw = look(*ball, **camera, pick=[[40, 30], [0, 0]])
    hit, miss = metadata["picks"]
    assert (hit["shape_id"], hit["label"], hit["body_label"], miss["shape_id"]) == (0, "ball", "toy", None)
    assert hit["body_id"] == (1 if isinstance(ball[0], mujoco.MjModel) else 0)
    assert_allclose([hit["depth"], metadata["depth"]["min"]], 2.5, atol=1e-5)
    tangent = 5 * 2 * np.tan(np.pi / 6) / 61
    sine, cosine = np.array([tangent, 1]) / np.hypot(1, tangent)
    depth = 3 * cosine - np.sqrt(0.25 - 9 * sine**2)
    assert_allclose(raw["depth"][25, 40], depth, atol=1e-5)
    assert_allclose(raw["normal"][25, 40], [0, 2 * (depth * cosine - 3), 2 * depth * sine], atol=1e-4)
    assert picture[30, 40, 0] > picture[30, 40, 1:].max() + 120


def test_channels(ball):
    depth = look(*ball, **FRONT, channel="depth", depth_range=[2, 4.5])[0]
    normal, index = (look(*ball, **FRONT, channel=name)[0] for name in ("normal", "shape_index"))
    assert_allclose([depth[30, 40], normal[30, 40]], [[212] * 3, [128, 0, 128]], atol=1)
    assert len(np.unique(index.reshape(-1, 3), axis=0)) == 2
    assert not np.any([depth[0, 0], normal[0, 0], index[0, 0]])


def test_mujoco_is_seen_as_it_is_now_and_left_as_it_was():
    model, data = in_mujoco(BALL)
    observer = Observer(model)
    look(model, data, observer, **FRONT)
    model.opt.gravity, data.qvel[1] = 0, 100
    model.geom_size[0, 0], model.geom_rgba[0] = 0.25, [0, 1, 0, 1]
    mujoco.mj_step(model, data)
    before = pickle.dumps((model, data))
    picture, _, raw = look(model, data, observer, **FRONT)
    assert_allclose(raw["depth"][30, 40], 3 + 0.2 - 0.25, atol=1e-5)
    assert picture[30, 40].argmax() == 1
    assert pickle.dumps((model, data)) == before


def test_newton_follows_edits_and_is_left_as_it_was():
    model, state = finished(newton_ball())
    observer = Observer(model)
    look(model, state, observer, **FRONT)
    state.body_q.numpy()[0, 1], model.shape_scale.numpy()[0, 0], model.shape_color.numpy()[0] = 0.2, 0.25, [0, 1, 0]
    arrays = [part for part in [*vars(model).values(), *vars(state).values()] if isinstance(part, wp.array)]
    before = [array.numpy().tobytes() for array in arrays]
    picture, _, raw = look(model, state, observer, **FRONT)
    assert_allclose(raw["depth"][30, 40], 3 + 0.2 - 0.25, atol=1e-5)
    assert picture[30, 40].argmax() == 1
    assert [array.numpy().tobytes() for array in arrays] == before


def test_edits_to_terrain_and_fixed_shapes_show():
    model, data = mujoco_zoo()
    observer = Observer(model)
    look(model, data, observer, **FRONT)
    model.hfield_data[:] = 1 - model.hfield_data
    model.geom_pos[1, 0] = 0.3
    assert_agrees_with_mj_ray(model, data, *look(model, data, observer, eye=[1, -3, 3], width=40, height=30)[1:])


@pytest.mark.parametrize(("screen", "shape"), [('group="3"', 0), ('rgba="0 0 1 0"', 0), ('rgba="1 1 1 .2"', 1)])
def test_hidden_and_clear_geoms(screen, shape):
    picture, _, raw = look(*in_mujoco(BALL.replace("</body>", f'<geom size="1" {screen}/></body>')), **FRONT)
    assert raw["shape_index"][30, 40] == shape
    assert picture[30, 40, 0] > picture[30, 40, 2] + 100


def test_newtons_worlds_hidden_shapes_and_cones():
    builder = newton.ModelBuilder()
    builder.add_world(newton_ball())
    second = newton.ModelBuilder()
    second.add_shape_cone(-1, radius=1, half_height=1)
    second.add_shape_sphere(-1, radius=2, cfg=newton.ModelBuilder.ShapeConfig(is_visible=False))
    builder.add_world(second)
    scene = finished(builder)
    seen = [look(*scene, **FRONT | {"eye": [0.25, 0, 4], "target": [0.25, 0, 0]}, world_id=world) for world in (0, 1)]
    assert [set(raw["shape_index"].flat) for *_, raw in seen] == [{-1, 0}, {-1, 1}]
    assert_allclose(seen[1][2]["depth"][30, 40], 3.5, atol=1e-5)


@pytest.mark.parametrize("size", [(160, 120), (60, 160)])
def test_the_default_view_holds_the_scene(size):
    rows, columns = np.nonzero(look(*mujoco_zoo(), width=size[0], height=size[1])[2]["shape_index"] > 0)
    assert 0 < rows.min() < rows.max() < size[1] - 1
    assert 0 < columns.min() < columns.max() < size[0] - 1
    assert max(np.ptp(columns) / size[0], np.ptp(rows) / size[1]) > 0.6


def test_the_default_view_follows_the_up_axis_and_can_be_held_still():
    model, state = finished(newton_ball(up_axis=newton.Axis.Y))
    request = Observer(model).held_still(state, ObserveRequest(width=8, height=8))
    assert request.up == (0, 1, 0)
    assert request.eye[1] > request.target[1]


def test_shadows_and_contact_markers():
    scene = in_mujoco(BALL.replace("<body", '<geom type="plane" size="0 0 1"/><body'))
    view = FRONT | {"eye": [0, -3, 3]}
    shaded, plain = (look(*scene, **view, shadows=shadows)[0].astype(int) for shadows in (True, False))
    assert (shaded <= plain).all()
    assert 30 < ((plain - shaded).min(axis=-1) > 15).sum() < 300
    points = np.array([[0, 0, 1], [0, -9, 7], [np.nan, 0, 0]])
    picture, metadata, _ = look(*scene, **view, contacts=True, points=points)
    assert (metadata["contacts_marked"], picture[30, 40].tolist()) == (1, [255, 0, 200])


@pytest.mark.parametrize("kind", ["plane", "cube", "mesh", "newton"])
def test_a_texture_lies_the_right_way_up(kind, tmp_path):
    quarters = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
    Image.fromarray(quarters).save(file := tmp_path / "quarters.png")
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    vertices = np.column_stack([2 * square - 1, np.zeros(4)])
    if kind == "newton":
        builder = newton.ModelBuilder()
        mesh = newton.Mesh(vertices, [0, 1, 2, 0, 2, 3], uvs=square, texture=file, compute_inertia=False)
        builder.add_shape_mesh(-1, mesh=mesh, color=(1, 1, 1))
        scene = finished(builder)
    else:
        geom = {
            "plane": 'type="plane" size="1 1 1"',
            "cube": 'type="box" size="1 1 .1"',
            "mesh": 'type="mesh" mesh="m"',
        }
        layout = "cube" if kind == "cube" else "2d"
        scene = in_mujoco(f"""<mujoco><asset><texture name="t" type="{layout}" file="{file}"/>
        <material name="m" texture="t"/><mesh name="m" vertex="{words(vertices)} 0 0 -1" inertia="convex"
        face="0 1 2 0 2 3 1 0 4 2 1 4 3 2 4 0 3 4" texcoord="0 1 1 1 1 0 0 0 0 0"/></asset>
        <worldbody><geom {geom[kind]} material="m"/></worldbody></mujoco>""")
    view = {"eye": [0, 0, 2], "target": [0, 0, 0], "width": 60, "height": 60}
    textured, plain = (look(*scene, **view, textures=textures)[0][15::30, 15::30] for textures in (True, False))
    assert_array_equal(textured > 128, quarters > 128)
    assert np.ptp(plain, axis=(0, 1)).max() < 60


@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "box"])
def test_a_flat_texture_wraps_a_primitive(kind):
    quarters = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
    scene = in_mujoco(f"""<mujoco><asset><texture name="t" type="2d" builtin="flat" width="2" height="2"/>
    <material name="m" texture="t"/></asset>
    <worldbody><geom type="{kind}" size="1 1 1" material="m"/></worldbody></mujoco>""")
    scene[0].tex_data[:] = quarters.ravel()
    picture = look(*scene, eye=[-3, 0, 0], target=[0, 0, 0], width=60, height=60, textures=True)[0]
    assert_array_equal(picture[22:38:15, 22:38:15] > 110, quarters > 110)


def test_a_blown_up_or_empty_scene_still_gives_a_picture(ball):
    model, state = ball
    (state.qpos if isinstance(model, mujoco.MjModel) else state.body_q.numpy())[:] = np.nan
    _, metadata, _ = look(model, state, width=8, height=8, channel="depth")
    assert metadata["depth"]["min"] is None
    assert "not finite" in metadata["not_drawn"][0]
    for empty in in_mujoco("<mujoco/>"), finished(newton.ModelBuilder()):
        assert look(*empty, width=8, height=6, channel="shape_index")[0].shape == (6, 8, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"eye": [1, 0, 0], "pose": [0, 0, 0, 0, 0, 0, 1]}, "not both"),
        ({"pose": [0] * 7}, "quaternion"),
        ({"eye": [1, 0, 0], "target": [1, 0, 0]}, "must differ"),
        ({**FRONT, "up": [0, 1, 0]}, "across"),
        ({"eye": [1e300, 0, 0]}, "within"),
        ({"fov_y": 180}, "fov_y must be"),
        ({"channel": "heat"}, "'depth'"),
        ({"world_id": 1}, "world_id must be below 1"),
        ({"pick": [[640, 0]]}, "outside the picture"),
        ({"pick": [[0, 0]] * 33}, "32"),
        ({"channel": "depth", "depth_range": [2, 1]}, "near < far"),
        ({"contacts": True}, "contacts"),
        ({"shadow": True}, "did you mean 'shadows'"),
    ],
)
def test_a_bad_request(arguments, cause):
    with pytest.raises(BadInput, match=cause):
        look(*in_mujoco(BALL), **arguments)


def test_mujoco_needs_no_newton_and_prints_nothing():
    code = f"""import sys, mujoco
from simlab.live.observe import Observer, ObserveRequest
model = mujoco.MjModel.from_xml_string({BALL!r})
Observer(model).observe(mujoco.MjData(model), ObserveRequest(), None)
print("newton" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"
