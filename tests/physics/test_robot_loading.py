"""Users' models in, stored robots out, and what a stored robot may not do."""

from contextlib import suppress
from pathlib import Path

import mujoco
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from simlab.errors import BadInput
from simlab.physics.robots.loading import built_in_robot, load_robot, read_robot, read_spec

INERTIAL = '<inertial pos="0 0 0.1" mass="1" diaginertia="0.1 0.1 0.1"/>'
ARM = '<body name="arm"><joint name="j"/><geom size="0.1"/></body>'
WEDGE = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .4\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
LINKAGE = """<mujoco>
  <option gravity="1 0 -5" viscosity="0.1"/>
  <default><geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02" contype="0"/><joint axis="0 1 0"/></default>
  <worldbody>
    <frame euler="10 20 30"><body name="a" gravcomp="0.5">
      <joint name="a" range="-20 40" ref="5" stiffness="2 0.1" springref="10" damping="0.1 0.01"/><geom/>
      <body name="b" pos="0.3 0 0"><joint name="b" frictionloss="0.01" armature="0.02"/><geom/><site name="end"/>
        <body name="c" pos="0.3 0 0"><joint name="c" type="slide" axis="1 0 1" solreflimit="0.05 1" range="0 0.01"/>
          <geom/></body></body></body></frame>
    <body name="d" pos="0 1 0"><joint name="d"/><geom/>
      <body name="e" pos="0.3 0 0.1"><joint name="e"/><geom/><site name="pin" pos="0 0 0.1"/></body></body>
    <site name="wall" pos="0.3 1 0.2"/>
  </worldbody>
  <tendon>
    <fixed name="t" stiffness="3" springlength="0 0.1"><joint joint="a" coef="1"/><joint joint="b" coef="-2"/></fixed>
    <spatial><site site="end"/><site site="wall"/></spatial>
  </tendon>
  <equality>
    <joint name="gears" joint1="d" joint2="a" polycoef="0 0.5 0.1 0 0"/>
    <tendon name="belt" tendon1="t" solref="0.5 1"/>
    <connect name="pinned" site1="pin" site2="wall" solref="1 1"/>
    <connect name="hung" body1="b" anchor="0.1 0 0" solref="2 1"/>
    <weld name="glued" body1="c" body2="e" anchor="0.1 0.2 0" torquescale="0.3" solref="1 1"/>
    <joint name="spare" joint1="e" active="false"/>
  </equality>
  <actuator><motor joint="a" gear="3" armature="0.01" damping="0.02"/></actuator>
  <sensor><jointpos joint="a"/></sensor>
  <keyframe><key/></keyframe>
</mujoco>"""


def mjcf(bodies=ARM, rest=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>"


def link(name, mass=1, shape=""):
    inertia = '<inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><mass value="{mass}"/>{inertia}</inertial>' if mass else ""
    return f'<link name="{name}">{inertial}{shape}</link>'


def joint(parent, child, rest='<limit effort="7" lower="-1" upper="1"/>'):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="to_{child}" type="revolute">{ends}<origin xyz="0 0 0.3"/>{rest}</joint>'


def urdf(*parts):
    return f'<robot name="r">{link("base", 0)}{"".join(parts)}</robot>'


def saved(text, name="robot.xml"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def stored(text, joints=None):
    return load_robot(read_robot(saved(text)), joints).compile()


def names(model, kind, count):
    return [getattr(model, kind)(index).name for index in range(count)]


def test_a_stored_linkage_moves_like_its_source():
    ends = []
    for model in mujoco.MjModel.from_xml_string(LINKAGE), stored(LINKAGE):
        data = mujoco.MjData(model)
        data.qvel = [3, -2, 0.5, 1, 2]
        mujoco.mj_step(model, data, 300)
        ends.append(data.qpos)
    assert_allclose(*ends, atol=1e-9)
    assert (model.nu, model.nsensor, model.nkey) == (0, 0, 0)


def test_a_stored_robot_is_the_same_from_any_folder_and_names_no_file():
    results = set()
    for folder in "here", "far/away":
        saved(WEDGE, f"{folder}/parts/wedge.obj")
        saved(mjcf('<body><joint/><geom type="mesh" mesh="wedge"/></body>'), f"{folder}/parts/arm.xml")
        rest = '<compiler meshdir="parts"/><asset><mesh file="wedge.obj"/></asset><include file="parts/arm.xml"/>'
        results.add(read_robot(saved(mjcf("", rest), f"{folder}/robot.xml")))
    (xml,) = results
    assert b"wedge" not in xml
    model = load_robot(xml).compile()
    assert_allclose(model.body_mass[1], 1000 * 0.1 * 0.1 * 0.4 / 6, rtol=1e-6)
    assert (model.ngeom, model.joint(0).name) == (1, "joint1")


@pytest.mark.parametrize(
    "scene",
    [
        mjcf("", '<include file="parts/arm.xml"/>'),
        mjcf('<attach model="m" body="arm" prefix="p"/>', '<asset><model name="m" file="parts/arm.xml"/></asset>'),
    ],
    ids=["included", "attached"],
)
def test_a_mesh_is_found_beside_the_file_that_names_it(scene):
    saved(WEDGE, "parts/wedge.obj")
    arm = '<body name="arm"><joint name="j"/><geom type="mesh" mesh="wedge"/></body>'
    saved(mjcf(arm, '<asset><mesh file="wedge.obj"/></asset>'), "parts/arm.xml")
    assert_allclose(stored(scene).body_mass[1], 2 / 3, rtol=1e-6)


@pytest.mark.parametrize(
    ("own", "actuators", "limits"),
    [
        ("", "", None),
        ("", '<position joint="j" ctrlrange="-1 1"/>', None),
        ('actuatorfrcrange="-3 3"', "", (-3, 3)),
        ("", '<position joint="j" forcerange="-1 2" gear="-10"/>', (-20, 10)),
        ("", '<motor joint="j" ctrlrange="-1 1" gear="50"/>', (-50, 50)),
        ("", '<motor joint="j" ctrlrange="-1 1" forcerange="-0.5 4"/><motor joint="j" ctrlrange="0 2"/>', (-0.5, 3)),
        ('actuatorfrcrange="-3 3"', '<position joint="j" forcerange="-2 9"/>', (-2, 3)),
        ("", '<position tendon="t" forcerange="-100 100"/>', (-50, 50)),
    ],
)
def test_torque_limits(own, actuators, limits):
    rest = f'<tendon><fixed name="t"><joint joint="j" coef="0.5"/></fixed></tendon><actuator>{actuators}</actuator>'
    model = stored(mjcf(ARM.replace("<joint", f"<joint {own}"), rest))
    assert (tuple(model.jnt_actfrcrange[0]) if model.jnt_actfrclimited[0] else None) == limits


@pytest.mark.parametrize(
    ("file", "torques", "last_joint"),
    [
        ("staubli_tx40/tx40_mdh_modified.urdf", [131.84, 131.84, 103.49, 46.08, 43.19, 30.72], "joint_6"),
        ("ur10_unisa/ur10_robot.urdf", [330, 330, 150, 54, 54, 54], "wrist_3_joint"),
    ],
)
def test_real_urdfs_without_their_meshes(file, torques, last_joint, shared_data):
    source = read_spec(shared_data / file).compile()
    model = load_robot(read_robot(shared_data / file)).compile()
    assert model.joint(5).name == last_joint
    assert source.body("tool0").mass == 0
    assert_array_equal(model.jnt_actfrcrange[:, 1], torques)
    assert_allclose(model.dof_M0, source.dof_M0)
    assert model.dof_M0.min() > 1e-6
    assert model.body_geomnum[model.jnt_bodyid].all()


def test_a_urdf_keeps_its_mimics_and_may_join_joints_with_a_massless_link():
    mimic = '<limit effort="0" lower="-1" upper="1"/><mimic joint="to_a" multiplier="-2" offset="0.1"/>'
    model = stored(urdf(link("a", 0), joint("base", "a"), link("b", 2), joint("a", "b", mimic)))
    assert_allclose(model.body_mass, [0, 0, 0, 2], atol=2e-6)
    assert_array_equal(model.jnt_actfrclimited, [True, False])
    assert (model.eq_obj1id[0], model.eq_obj2id[0], *model.eq_data[0, :2]) == (1, 0, 0.1, -2)


def test_missing_meshes_and_textures_that_give_no_inertia_are_dropped():
    shape = '<geom type="mesh" mesh="gone" material="paint"/>'
    assets = '<mesh file="gone.stl"/><texture type="2d" file="skin.png"/><material name="paint" texture="skin"/>'
    model = stored(mjcf(f"<body>{shape}<body><joint/>{INERTIAL}{shape}</body></body>", f"<asset>{assets}</asset>"))
    assert_array_equal(model.body_mass, [0, 0, 1])


@pytest.mark.parametrize(
    ("before", "name"),
    [("\ufeff", "Robot.URDF"), ('\n <?xml version="1.0"?>\r\n', "my robot.urdf.txt"), ("<!-- -- é -->", "röbot")],
)
def test_files_as_people_save_them(before, name):
    text = urdf(link("a"), joint("base", "a"), "<gazebo><sensor:camera/></gazebo>")
    assert read_robot(saved(before + text, name)) == read_robot(saved(text))


MESH = '<collision><geometry><mesh filename="package://arm/a.dae"/></geometry></collision>'
SITES = '<site name="p"/><body><joint/><geom size="1"/><site name="q" pos="1 0 0"/></body>'
PID = '<extension><plugin plugin="mujoco.pid"/></extension><actuator><plugin joint="j" plugin="mujoco.pid"/></actuator>'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid XML"),
        ("<mujoco>\n<worldbody></mujoco>", "mismatched tag: line 2"),
        ("<sdf/>", "give an MJCF"),
        ('<robot><xacro:include filename="a"/></robot>', "run xacro"),
        (mjcf("<body colour='red'/>"), "does not compile.*colour"),
        (mjcf(rest='<include file="gone.xml"/>'), "gone.xml"),
        (mjcf(ARM.replace("0.1", "nan")), "nan"),
        (mjcf(rest=PID), "uses a plugin"),
        (urdf(link("a", 0), joint("base", "a")), "mass and inertia.*'a'"),
        (urdf(link("a", 0, MESH), joint("base", "a")), "mass and inertia.*'a'"),
        (mjcf(SITES, '<tendon><spatial stiffness="1"><site site="p"/><site site="q"/></spatial></tendon>'), "spatial"),
        (mjcf('<replicate count="1001"><body/></replicate>'), "limit of 1,000"),
        (mjcf("<body>" * 450 + "<joint/>" + "</body>" * 450), "mass and inertia"),
        (mjcf("<body><joint/>" + "<body>" * 490 + INERTIAL + "</body>" * 491), "nested deeper"),
    ],
    ids=range(14),
)
def test_a_bad_file_gets_one_line_that_names_the_cause(text, cause, capfd):
    with pytest.raises(BadInput, match=f"(?i)^robot.xml.*{cause}") as error:
        read_robot(saved(text))
    assert "\n" not in str(error.value)
    assert not capfd.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["robot.xml"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (mjcf(rest='<include file="other.xml"/>'), "<include>"),
        (mjcf('<body><include file="other.xml"/></body>'), "<include>"),
        (mjcf(rest='<asset><mesh file="a.stl"/></asset>'), "<asset>"),
        (mjcf(rest=PID), "<extension>"),
        (mjcf(rest='<size memory="100G"/>'), "<size>"),
        (mjcf(rest='<compiler meshdir="."/>'), "meshdir"),
        (mjcf('<replicate count="1000000"/>'), "<replicate>"),
        (mjcf('<geom type="mesh"/>'), "'mesh'"),
        (mjcf(ARM.replace("0.1", "nan")), "'nan'"),
        (urdf(), "<robot>"),
        ('<!DOCTYPE a [<!ENTITY a SYSTEM "other.xml">]>' + mjcf("&a;"), "entities"),
        (mjcf("<body>" * 300 + "</body>" * 300), "nested deeper"),
        (mjcf("<body/>" * 1001), "limit of 1,000"),
        (" " * 5 * 2**20, "limit of 4 MiB"),
        (mjcf(""), "no joint"),
        (mjcf(ARM.replace(' name="j"', "")), "no name"),
        (mjcf(ARM.replace("<joint", '<joint type="free"')), "base must be fixed"),
        (mjcf(ARM.replace("<joint", '<joint type="ball"')), "ball joint"),
        (mjcf(ARM * 2), "does not compile.*repeated name"),
    ],
    ids=range(19),
)
def test_what_a_stored_robot_may_not_hold(text, cause):
    saved(mjcf(""), "other.xml")
    with pytest.raises(BadInput, match=f"^the robot model.*{cause}"):
        load_robot(text.encode())


@given(st.integers(0, len(built_in_robot("panda"))), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_robot_loads_or_is_bad_input(start, length, patch):
    xml = built_in_robot("panda")
    with suppress(BadInput):
        assert load_robot(xml[:start] + patch + xml[start + length :]).compile().njnt <= 7


@pytest.mark.parametrize(
    ("joints", "couplings"),
    [("ba", ["belt", "hung"]), ("ad", ["gears"]), ("de", ["pinned", "spare"]), ("c", [])],
)
def test_locked_joints_leave_the_reference_pose_and_take_their_couplings(joints, couplings):
    whole, part = stored(LINKAGE), stored(LINKAGE, list(joints))
    assert names(part, "joint", part.njnt) == sorted(joints)
    assert names(part, "equality", part.neq) == couplings
    poses = [mujoco.MjData(model) for model in (whole, part)]
    for model, data in zip((whole, part), poses, strict=True):
        mujoco.mj_kinematics(model, data)
    assert_allclose(poses[0].xpos, poses[1].xpos, atol=1e-15)


def test_an_unknown_joint_lists_the_valid_ones():
    with pytest.raises(BadInput, match=r"unknown joint 'Joint3' \(did you mean 'joint3'\?\); valid: joint1, "):
        load_robot(built_in_robot("panda"), ["Joint3"])


def test_an_invented_name_is_not_one_that_is_taken():
    model = stored(mjcf(f'<body><joint/><joint name="joint1" axis="1 0 0"/>{INERTIAL}</body>'))
    assert names(model, "joint", 2) == ["joint1_2", "joint1"]
