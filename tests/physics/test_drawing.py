"""A model's own meshes and colours, from its files to plain arrays. The small meshes here are synthetic."""

import base64
import pickle
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import simlab
from simlab.errors import BadPack
from simlab.physics.drawing.assembly import Visual, assemble
from simlab.physics.drawing.figure import Figure
from simlab.physics.drawing.geoms import FIRST_MESH, MAX_FACES, UNIT, Geoms
from simlab.physics.drawing.thinning import thinned
from simlab.replay import embedded_data

CORNERS = np.array([[0, 0, 0], [0.4, 0, 0], [0, 0.2, 0], [0, 0, 0.1]])
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
OBJ = "".join(f"v {x} {y} {z}\n" for x, y, z in CORNERS) + "".join(f"f {a} {b} {c}\n" for a, b, c in FACES + 1)
STL = "solid s\n{}endsolid s\n".format(
    "".join(
        "facet normal 0 0 0\nouter loop\n"
        + "".join(f"vertex {x} {y} {z}\n" for x, y, z in face)
        + "endloop\nendfacet\n"
        for face in CORNERS[FACES]
    )
)
DAE = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="0.001"/></asset>
<library_effects><effect id="e"><profile_COMMON><technique sid="t"><phong>
<diffuse><color>0 1 0 1</color></diffuse></phong>
</technique></profile_COMMON></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh><source id="p"><float_array id="a" count="12">
{" ".join(map(str, 500 * CORNERS.ravel()))}</float_array><technique_common><accessor source="#a" count="4" stride="3">
<param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common>
</source><vertices id="v"><input semantic="POSITION" source="#p"/></vertices><triangles count="4" material="s">
<input semantic="VERTEX" source="#v" offset="0"/><p>{" ".join(map(str, FACES.ravel()))}</p>
</triangles></mesh></geometry>
</library_geometries><library_visual_scenes><visual_scene id="w"><node>
<scale>2 2 2</scale><instance_geometry url="#g">
<bind_material><technique_common><instance_material symbol="s" target="#m"/></technique_common></bind_material>
</instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#w"/></scene></COLLADA>"""
URDF = """<robot name="arm"><material name="red"><color rgba="1 0 0 1"/></material><link name="base"/><link name="arm">
<inertial><mass value="1"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
<visual><origin xyz="0.1 0.2 0.3" rpy="0.3 0.5 0.7"/><geometry><mesh filename="{}" scale="1 -2 3"/></geometry>
<material name="red"/></visual></link><joint name="swing" type="continuous"><parent link="base"/><child link="arm"/>
<axis xyz="0 1 0"/></joint></robot>"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def geoms_of(model, **config):
    return gym.make("JointTracking-v0", model=model, **config).unwrapped.batch.figure.geoms


def points_of(geoms, index):
    """In the geom's body."""
    vertices, pose = geoms.meshes()[geoms.shape[index] - FIRST_MESH][0], geoms.pose[index]
    return pose[:3] + Rotation.from_quat(pose[3:], scalar_first=True).apply(vertices / UNIT * geoms.size[index])


@pytest.mark.parametrize(
    ("name", "file", "text", "colour"),
    [
        ("../meshes/a.stl", "ws/kit/meshes/a.stl", STL, [255, 0, 0]),
        ("package://kit/meshes/a.obj", "ws/kit/meshes/a.obj", OBJ, [255, 0, 0]),
        ("package://other/a.obj", "ws/other/a.obj", f"mtllib a.mtl\nusemtl blue\n{OBJ}", [0, 0, 255]),
        ("package://renamed/meshes/a.DAE", "ws/kit/meshes/a.DAE", DAE, [0, 255, 0]),
        ("file://$(find kit)/meshes/a.stl", "ws/kit/meshes/a.stl", STL, [255, 0, 0]),
        ("package://kit/lost/a.stl", "ws/kit/urdf/a.stl", STL, [255, 0, 0]),
    ],
    ids=["stl", "obj", "obj with materials", "collada", "find", "beside"],
)
def test_a_urdfs_mesh_is_found_placed_and_coloured(name, file, text, colour):
    write(file, text)
    write("ws/other/a.mtl", "newmtl blue\nKd 0 0 1\n")
    geoms = geoms_of(write("ws/kit/urdf/arm.urdf", URDF.format(name)))
    wanted = Rotation.from_euler("xyz", [0.3, 0.5, 0.7]).apply(CORNERS * [1, -2, 3]) + np.array([0.1, 0.2, 0.3])
    assert geoms.counts.tolist() == [[4, 4]] and geoms.colour.tolist() == [[*colour, 255]]
    assert KDTree(points_of(geoms, 0)).query(wanted)[0].max() < 1e-4


@pytest.mark.parametrize("text", [None, "", "solid", "\0" * 200, OBJ.replace("0.4", "nan"), OBJ + "f 1 2 99\n"])
@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
def test_a_missing_or_damaged_mesh_leaves_the_primitives(suffix, text):
    if text is not None:
        write(f"a.{suffix}", text)
    geoms = geoms_of(write("arm.urdf", URDF.format(f"a.{suffix}")))
    assert len(geoms.shape) and not len(geoms.faces)


def test_meshes_are_read_only_to_draw_and_a_copy_still_finds_them():
    env = gym.make("JointTracking-v0", model=write("arm.urdf", URDF.format("a.stl"))).unwrapped
    env.reset(seed=0)
    copy = pickle.loads(pickle.dumps(env))
    write("a.stl", STL)
    assert len(copy.batch.figure.geoms.faces) == len(env.batch.figure.geoms.faces) == 4


def test_a_pack_holds_the_meshes_names_no_file_and_draws_them_again():
    write("secret-place/a.dae", DAE)
    model = write("secret-place/arm.urdf", URDF.format("a.dae"))
    result = simlab.train("JointTracking-v0", model=model, budget=1, seeds=0, eval_seeds=200, horizon=0.6, output="out")
    Path("secret-place/a.dae").unlink()
    members = {name: content for name, content in result.pack.members.items() if not name.startswith("simlab/")}
    assert not any(word in content for content in members.values() for word in (b"secret-place", b"a.dae"))
    assert simlab.verify_pack("out/skill-pack.zip")
    again = simlab.evaluate("out/skill-pack.zip", seeds=5)
    first, second = (embedded_data(one.files["replay.html"].decode())["geoms"] for one in (result, again))
    assert first == second and first["faces"]["base64"]
    env = simlab.load_skill("out/skill-pack.zip").make_env(render_mode="rgb_array")
    env.reset(seed=0)
    red, green, _ = np.moveaxis(env.render().astype(int), -1, 0)
    assert np.mean(green - red > 80) > 0.005


@pytest.mark.parametrize(
    ("model", "colours"),
    [("menagerie/franka_emika_panda/panda_nohand.xml", 4), ("ur5_ros/**/*.urdf", 3), ("so101/model/*.urdf", 2)],
)
def test_a_real_robot_fits_its_meshes_and_ten_episodes_in_three_megabytes(model, colours, shared_data):
    result = simlab.evaluate(task="JointTracking-v0", model=min(shared_data.glob(model)), threads=1)
    page = result.files["replay.html"]
    data = embedded_data(page.decode())
    assert len(data["recordings"]) == 10 and len(page) < 3_000_000
    faces, rgba = (
        np.frombuffer(base64.b64decode(data["geoms"][name]["base64"]), np.uint8) for name in ("faces", "colour")
    )
    assert 30_000 < len(faces) / 6 <= MAX_FACES
    assert len(np.unique(rgba.reshape(-1, 4), axis=0)) >= colours and rgba[3::4].all()


def test_thinned_meshes_lie_on_the_models_own(shared_data):
    model = mujoco.MjModel.from_xml_path(str(shared_data / "menagerie/franka_emika_panda/panda_nohand.xml"))
    geoms = Figure(model).geoms
    for index, geom in enumerate(np.flatnonzero(model.geom_group == 2)):
        mesh, turn = model.geom_dataid[geom], Rotation.from_quat(model.geom_quat[geom], scalar_first=True)
        own = model.geom_pos[geom] + turn.apply(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]])
        assert np.median(KDTree(own).query(points_of(geoms, index))[0]) < 0.002


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 6), st.integers(0, 200))
def test_any_heap_of_triangles_thins_to_sound_arrays(seed, faces, meshes, most):
    rng, pose = np.random.default_rng(seed), np.eye(7)[3]
    heaps = [(rng.normal(size=(faces, 3)).round(seed % 3), rng.integers(faces, size=(faces, 3))) for _ in range(meshes)]
    geoms = assemble([Visual(0, "body", heap, pose, rng.normal(size=3), None) for heap in heaps])
    geoms = thinned(geoms, geoms.meshes(), most)
    assert len(Geoms.read(geoms.stored()).faces) <= most


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("faces", lambda faces: faces + np.uint16(1), "a vertex that its mesh lacks"),
        ("faces", lambda faces: faces.astype(np.int64), "not uint16"),
        ("faces", lambda faces: np.tile(faces, (MAX_FACES, 1)), "more than 40,000 rows"),
        ("vertices", lambda vertices: vertices[:, :2], "rows of"),
        ("counts", lambda counts: counts * np.int32(2), "counts are not those"),
        ("shape", lambda shape: shape + np.int32(1), "a shape, a role or a body"),
        ("role", lambda role: role + np.uint8(3), "a shape, a role or a body"),
        ("body", lambda body: body - np.int32(1), "a shape, a role or a body"),
        ("pose", lambda pose: pose * np.float32("nan"), "not finite"),
        ("size", lambda size: size[:0], "differ in length"),
        ("ground", lambda _: np.float32(0), "rows of"),
    ],
)
def test_a_strangers_arrays_are_checked(name, change, cause):
    arrays = assemble([Visual(0, "body", (CORNERS, FACES), np.eye(7)[3], np.ones(3), None)]).stored()
    with pytest.raises(BadPack, match=cause):
        Geoms.read(arrays | {f"geoms/{name}": change(arrays[f"geoms/{name}"])})


@pytest.mark.parametrize("name", ["warp", "mujoco"])
def test_poses_follow_each_worlds_own_model(name):
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><worldbody><body mocap="true"><geom size="0.1" contype="0" conaffinity="0"/></body>
        <body><joint type="slide"/><geom size="0.1"/></body></worldbody></mujoco>"""
    )
    engine = simlab.make_engine(model, 3, name, parameters=["mocap_pos", "body_pos"])
    engine.set_model(np.array([1]), {"mocap_pos": [[[1, 2, 3]]], "body_pos": [[[0, 0, 0], [0, 0, 0], [4, 5, 6]]]})
    poses = Figure(model).scene(engine, np.array([1, 2]))["body", "poses"]
    assert_allclose(poses[:, 1:, :3], [[[1, 2, 3], [4, 5, 6]], np.zeros((2, 3))])


def test_a_xacro_file_that_was_allowed_is_drawn_after_the_block_has_ended():
    write("a.stl", STL)
    macro = '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:property name="mesh" value="a.stl"/>'
    model = write("arm.xacro", URDF.format("${mesh}").replace('<robot name="arm">', macro))
    with simlab.allow_xacro():
        env = gym.make("JointTracking-v0", model=model).unwrapped
    assert len(env.batch.figure.geoms.faces) == 4


def test_an_identifications_pack_and_a_further_training_keep_the_meshes():
    write("a.stl", STL)
    model, times = write("arm.urdf", URDF.format("a.stl")), np.arange(500) / 25
    np.savez("log.npz", times=times, positions=np.sin(times)[:, None], torques=-0.1 * np.sin(times)[:, None])
    first = simlab.train("JointTracking-v0", model=model, budget=1, seeds=0, eval_seeds=200, horizon=0.6)
    for result in (simlab.identify("log.npz", model), simlab.train(policy=first.skill, budget=1, eval_seeds=201)):
        assert result.pack.members["scene.npz"] == first.pack.members["scene.npz"]
