"""Models as people ship them: what is massless, repaired, left out or held, and which joints are driven."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import simlab
from simlab.errors import BadInput
from simlab.physics.robots.loading import load_annotations, load_robot, read_robot
from simlab.physics.robots.robot import Robot
from simlab.physics.robots.roles import joint_roles

MODELS = Path(__file__).parents[1] / "data" / "models"
ARM = (MODELS / "arm.urdf").read_text()
CUBE = '<body name="cube" pos="1 0 0"><freejoint/><geom size=".02"/>{}</body>'


def read(text, **options):
    Path("model.xml").write_text(text)
    return read_robot("model.xml", **options)


def case(name, old="", new=""):
    text = (MODELS / name).read_text()
    assert old in text
    return text.replace(old, new).replace('file="sub/', f'file="{MODELS}/sub/')


def chain(*joints, rest="", world=""):
    """Each joint's attributes, on a rod of its own."""
    rod = '<geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/>'
    bodies = "".join(f'<body name="b{n}" pos=".3 0 0"><joint {joint}/>{rod}' for n, joint in enumerate(joints))
    return f"<mujoco><worldbody>{world}{bodies}{'</body>' * len(joints)}</worldbody>{rest}</mujoco>"


@pytest.mark.parametrize("name", ["collision-only-link.urdf", "mesh-only-link.urdf"])
def test_a_urdf_link_with_no_inertial_is_massless(name):
    robot = Robot(read_robot(MODELS / name))
    assert robot.model.body_mass.tolist() == [0, 0, 1, 1, 0]
    assert robot.changes.sentences() == []


def test_a_urdf_may_ask_for_masses_from_its_shapes():
    text = case("collision-only-link.urdf", "</robot>", '<mujoco><compiler inertiafromgeom="auto"/></mujoco></robot>')
    assert Robot(read(text)).model.body("x").mass == pytest.approx(1000 * np.pi * 0.09**2 * 0.28)


def test_an_impossible_inertia_is_repaired_and_said_so():
    robot = Robot(read_robot(MODELS / "bad-inertia.urdf"))
    assert_allclose(sorted(robot.model.body("l3").inertia), [0.005, 0.007, 0.012], rtol=1e-6)
    assert_allclose(robot.model.body_inertia[:-1], Robot(read(ARM)).model.body_inertia[:-1], rtol=0)
    assert robot.changes.sentences() == ["Repaired an inertia that no real body has: l3"]


@given(st.tuples(*[st.integers(-3, 9)] * 6), st.sampled_from([1e-8, 1e-3, 1]), st.booleans())
def test_any_inertia_loads_with_its_mass(entries, scale, on_the_base):
    names = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
    inertia = " ".join(f'{name}="{entry * scale}"' for name, entry in zip(names, entries, strict=True))
    antenna = f"""<link name="antenna"><inertial><mass value=".1"/><inertia {inertia}/></inertial></link>
    <joint name="f" type="fixed"><parent link="{"base" if on_the_base else "l3"}"/><child link="antenna"/></joint>"""
    robot = Robot(read(ARM.replace("</robot>", antenna + "</robot>")))
    assert robot.model.body_mass.sum() == pytest.approx(7.1)
    assert set(robot.changes.repaired) <= {"antenna"}


def test_kinematics_alone_load_only_where_masses_are_not_needed():
    with pytest.raises(BadInput, match=r"no mass and inertia .*'l1', 'l2', 'l3'.*<inertial>"):
        read_robot(MODELS / "kinematics-only.urdf")
    robot = Robot(read_robot(MODELS / "kinematics-only.urdf", need_masses=False))
    assert (robot.joints, robot.changes.placeholders) == (["j1", "j2", "j3"], ["l1", "l2", "l3"])
    assert read(ARM, need_masses=False) == read(ARM)


def test_a_mass_from_a_missing_mesh_is_a_placeholder_where_masses_are_not_needed():
    text = chain('name="a"', rest='<asset><mesh file="gone.stl"/></asset>')
    text = text.replace("<geom", '<geom type="mesh" mesh="gone"/><geom')
    with pytest.raises(BadInput, match=r"inertia of body 'b0' comes from the mesh gone\.stl"):
        read(text)
    assert load_annotations(read(text, need_masses=False)).changes.placeholders == ["b0"]


@pytest.mark.parametrize(("name", "limit"), [("tendon-limit.xml", 2), ("disabled-group.xml", 20)])
def test_torque_limits_of_tendons_and_disabled_groups(name, limit):
    assert Robot(read(case(name))).model.jnt_actfrcrange[0].tolist() == [-limit, limit]


@pytest.mark.parametrize(
    "actuators",
    [
        '<motor tendon="t" gear="3" ctrlrange="-20 20"/>',
        '<motor tendon="t" ctrlrange="-1 1"/>',
        '<motor tendon="t" ctrlrange="-20 20"/><motor tendon="t" ctrlrange="-5 5"/>',
        '<motor tendon="t" ctrlrange="-20 20" forcerange="-1 1"/><motor joint="a" ctrlrange="-4 4"/>',
        '<motor tendon="t" ctrlrange="-20 20" group="2"/><motor joint="a" ctrlrange="-4 4"/>',
    ],
)
def test_a_torque_limit_is_what_mujoco_gives_at_full_control(actuators):
    tendon = '<tendon><fixed name="t" actuatorfrcrange="-2 3"><joint joint="a" coef=".5"/></fixed></tendon>'
    text = chain('name="a"', rest=f'<option actuatorgroupdisable="2"/>{tendon}<actuator>{actuators}</actuator>')
    source = mujoco.MjModel.from_xml_string(text)
    data, torques = mujoco.MjData(source), []
    for control in -100, 100:
        data.ctrl = control
        mujoco.mj_forward(source, data)
        torques.append(data.qfrc_actuator[0])
    assert_allclose(Robot(read(text)).model.jnt_actfrcrange[0], torques)


MOTOR = '<actuator><motor joint="a"/></actuator>'
PLANAR = ('name="x" type="slide" axis="1 0 0"', 'name="z" type="slide"', 'name="pitch" axis="0 1 0"', 'name="a"')
WELDED = '<equality><weld body1="cube" body2="{}" active="{}"/></equality>'


def on_a(kind, parent):
    base = (
        f'<link name="{parent}"/><joint name="up" type="{kind}"><parent link="{parent}"/><child link="base"/></joint>'
    )
    return ARM.replace("</robot>", base + "</robot>")


@pytest.mark.parametrize(
    ("text", "joints", "left_out", "held"),
    [
        (case("loose-object.xml"), ["shoulder"], ["cube"], []),
        (case("leg.xml"), ["hip"], [], ["trunk"]),
        (case("leg.xml", "</worldbody>", CUBE.format("") + "</worldbody>"), ["hip"], ["cube"], ["trunk"]),
        (
            chain('name="a"', rest=MOTOR, world=CUBE.format('<body><joint/><geom size="1"/></body>')),
            ["a"],
            ["cube"],
            [],
        ),
        (chain('name="a"', rest=WELDED.format("b0", "false"), world=CUBE.format("")), ["a"], ["cube"], []),
        (chain('name="a"', rest=WELDED.format("world", "true"), world=CUBE.format("")), ["a"], ["cube"], []),
        (chain(*PLANAR, rest=MOTOR), ["a"], [], ["b0", "b1", "b2"]),
        (on_a("floating", "world"), ["j1", "j2", "j3"], [], ["base"]),
        (on_a("floating", "odom"), ["j1", "j2", "j3"], [], ["base"]),
        (on_a("planar", "odom"), ["j1", "j2", "j3"], [], ["base"]),
    ],
    ids=range(10),
)
def test_loose_objects_are_left_out_and_a_floating_base_is_held(text, joints, left_out, held):
    robot = Robot(read(text))
    assert (robot.joints, robot.changes.left_out, robot.changes.held) == (joints, left_out, held)
    assert mujoco.mj_name2id(robot.model, mujoco.mjtObj.mjOBJ_BODY, "cube") < 0


def test_a_part_that_is_welded_to_the_robot_is_not_left_out():
    with pytest.raises(BadInput, match=r"body 'cube' is free.*make it a child"):
        load_robot(read(chain('name="a"', rest=WELDED.format("b0", "true"), world=CUBE.format(""))))


def test_the_home_keyframe_outlasts_a_loose_object():
    key = '<keyframe><key name="up"/><key name="home" qpos="1 0 0 1 0 0 0 .7"/></keyframe>'
    assert load_annotations(read(chain('name="a"', rest=key, world=CUBE.format("")))).home == {"a": 0.7}


AB = ('name="a" axis="0 1 0"', 'name="b" axis="0 1 0"')
GEARS = '<equality><joint joint1="a" joint2="b" active="{}"/></equality>'
SPLIT = """<tendon><fixed name="t"><joint joint="a" coef=".5"/><joint joint="b" coef=".5"/></fixed></tendon>
<actuator><motor tendon="t"/></actuator>"""
CABLE = '<tendon><spatial name="t"><site site="p"/><site site="q"/></spatial></tendon>'
PULLED = chain(*AB, rest=CABLE + '<actuator><motor tendon="t"/></actuator>', world='<site name="p"/>')
BAR = {"coupler": ["drive"], "rocker": ["drive"]}
TRANSMISSION = '<transmission name="t"><joint name="j1"/></transmission></robot>'


@pytest.mark.parametrize(
    ("text", "chosen", "roles"),
    [
        (ARM, None, (["j1", "j2", "j3"], {}, [])),
        (ARM, ["j3", "j1"], (["j1", "j3"], {}, [])),
        (ARM.replace("</robot>", TRANSMISSION), None, (["j1", "j2", "j3"], {}, [])),
        (ARM.replace("</robot>", TRANSMISSION).replace('effort="80"', 'effort="0"'), None, (["j1"], {}, ["j2", "j3"])),
        (case("mimic.urdf"), None, (["j1"], {"j2": ["j1"]}, [])),
        (case("mimic.urdf"), ["j1"], (["j1"], {"j2": ["j1"]}, [])),
        (case("mimic.urdf"), ["j1", "j2"], (["j1"], {"j2": ["j1"]}, [])),
        (case("mimic.urdf"), ["j2"], (["j2"], {"j1": ["j2"]}, [])),
        (case("cartpole.xml"), None, (["slide"], {}, ["hinge"])),
        (case("cartpole.xml"), ["slide"], (["slide"], {}, [])),
        (case("cartpole.xml"), ["slide", "hinge"], (["slide", "hinge"], {}, [])),
        (case("four-bar.xml"), None, (["drive"], BAR, [])),
        (case("four-bar.xml"), ["drive"], (["drive"], BAR, [])),
        (re.sub("<actuator>.*</actuator>", "", case("four-bar.xml")), None, (["drive"], BAR, [])),
        (
            case("four-bar.xml", "0 0 0 0 0 .05", "0 0 0 .05 0 0").replace("0 0 .05", ".05 0 0"),
            None,
            (["drive"], BAR, []),
        ),
        (case("disabled-group.xml", 'position joint="j1"', 'position joint="j2"'), None, (["j1"], {}, ["j2"])),
        (chain(*AB, rest=GEARS.format("true")), None, (["b"], {"a": ["b"]}, [])),
        (chain(*AB, rest=GEARS.format("true") + MOTOR), None, (["a"], {"b": ["a"]}, [])),
        (chain(*AB, rest=GEARS.format("true") + SPLIT), None, (["b"], {"a": ["b"]}, [])),
        (chain(*AB, rest=GEARS.format("false")), None, (["a", "b"], {}, [])),
        (PULLED.replace("<geom", '<site name="q" pos=".2 0 0"/><geom', 1), None, (["a"], {}, ["b"])),
    ],
    ids=range(21),
)
def test_which_joints_are_driven(text, chosen, roles):
    assert joint_roles(read(text), chosen) == roles


def test_a_mimic_is_one_equality_with_a_leader_in_the_file():
    assert Robot(read(case("mimic.urdf"))).model.neq == 1
    with pytest.raises(BadInput, match="'j2' mimics 'j9', which is not in the file"):
        read(case("mimic.urdf", 'mimic joint="j1"', 'mimic joint="j9"'))


def test_xacro_is_expanded_only_with_leave():
    with simlab.allow_xacro():
        assert read_robot(MODELS / "arm.urdf.xacro") == read(ARM)
    for text in case("arm.urdf.xacro"), ARM.replace('value="3"', 'value="${1 + 2}"'):
        with pytest.raises(BadInput, match=r"xacro file, which can run code.*--xacro"):
            read(text)


def test_xacro_finds_its_includes_and_names_what_it_lacks():
    for package in "cell", "arms":
        Path(f"src/{package}/urdf").mkdir(parents=True)
        Path(f"src/{package}/package.xml").write_text(f"<package><name>{package}</name></package>")
    head = '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    Path("src/arms/urdf/arm.xacro").write_text(case("arm.urdf.xacro"))
    Path("src/cell/urdf/near.xacro").write_text(
        head + '<xacro:include filename="$(find arms)/urdf/arm.xacro"/></robot>'
    )
    Path("src/cell/urdf/top.xacro").write_text(head + '<xacro:include filename="near.xacro"/></robot>')
    with simlab.allow_xacro():
        assert read_robot("src/cell/urdf/top.xacro") == read(ARM)
        with pytest.raises(BadInput, match=r"xacro cannot expand it: .*weight"):
            read(case("arm.urdf.xacro", "${m}", "$(arg weight)"))


def test_the_real_ur10_weighs_what_its_file_says(shared_data):
    path = shared_data / "ur10_unisa/ur10_robot.urdf"
    stated = sum(map(float, re.findall(r'<mass value="(.*?)"', path.read_text())))
    assert Robot(read_robot(path)).model.body_mass.sum() == pytest.approx(stated, abs=1e-9)


def test_one_motor_of_a_shared_linkage_cannot_be_chosen_alone():
    terms = "".join(f'<joint joint="{name}" coef="1"/>' for name in "abc")
    differential = f"""<tendon><fixed name="t">{terms}</fixed></tendon><equality><tendon tendon1="t"/></equality>
    <actuator><motor joint="a"/><motor joint="c"/></actuator>"""
    xml = read(chain(*AB, 'name="c"', rest=differential))
    assert joint_roles(xml) == (["a", "c"], {"b": ["a", "c"]}, [])
    with pytest.raises(BadInput, match="ties the chosen joints to c; add"):
        joint_roles(xml, ["a"])


def test_the_real_so101_on_a_floating_base_beside_a_cube_is_the_same_arm(shared_data):
    path = shared_data / "so101/model/so101_new_calib.xml"
    text = path.read_text().replace('meshdir="', f'meshdir="{path.parent}/')
    text = re.sub(r'(<body name="base".*?>)', r"\1<freejoint/>", text)
    fixed, floating = (
        Robot(read_robot(path)),
        Robot(read(text.replace("</worldbody>", CUBE.format("") + "</worldbody>"))),
    )
    assert (floating.joints, floating.changes.held, floating.changes.left_out) == (fixed.joints, ["base"], ["cube"])
    assert_allclose(floating.mass_matrix(np.ones(6)), fixed.mass_matrix(np.ones(6)))
