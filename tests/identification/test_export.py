import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from simlab.identification.dynamics import Dynamics, link_bodies, set_dynamics
from simlab.identification.export import export_models
from simlab.physics.robots.loading import built_in_robot, load_robot, read_robot, read_spec

pytestmark = pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")

NOTE = "missed --> its <gates> & \x01 more-"
OBJ = "v 0 0 0\nv {} 0 0\nv 0 .02 0\nv 0 0 .03\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
MJCF = """<mujoco model="odd &amp; &lt;arm&gt;">
<compiler inertiafromgeom="true" settotalmass="{mass}" boundmass="0.001" boundinertia="1e-7" balanceinertia="true"
  meshdir="parts"/>
<option gravity="1 0 -9" viscosity="0.5"><flag frictionloss="disable" contact="disable"/></option>
<default><joint damping="3" stiffness="2" armature="0.2"/><tendon stiffness="7"/><geom size="0.01"/></default>
<asset>
  <mesh file="a/tip.obj" scale="1 2 1"/><mesh name="other" file="b/tip.obj" refpos="0.01 0 0" refquat="1 1 0 0"/>
  <mesh name="inline" vertex="0 0 0 .01 0 0 0 .01 0 0 0 .01"/>
</asset>
<worldbody><geom type="plane" size="1 1 1"/>
<body name="base" pos="0 0 1.0123456789012" euler="0 90 10"><geom type="box" size=".1 .1 .1"/>
  <body name="gimbal" pos="0.2 0 0" gravcomp="1"><geom type="ellipsoid" size=".03 .04 .05"/>
    <joint name="lift" type="slide" axis="1 1 0" ref="0.2"/>
    <joint name='a "&lt;b&gt;' pos="0.1 0.2 0" ref="30" springdamper="1 1"/>
    <frame euler="20 30 40"><body name="bracket" pos="0 0.1 0" gravcomp="1"><geom name="tip" type="mesh" mesh="tip"/>
      <body pos="0 0.3 0"><joint pos="0 0.1 0.1" axis="0 1 0" range="-400 400"/><site name="tool"/>
        <geom type="capsule" fromto="0 0 0 0 .1 0"/><geom name="other" type="mesh" mesh="other" euler="1 2 3"/>
        <body name="left" pos="0 0.02 0" euler="0 0 30" gravcomp="1"><joint name="left" type="slide" ref="0.01"/>
          <geom/><body name="pad" pos="0 0 0.01"><geom name="inline" type="mesh" mesh="inline"/></body></body>
        <body name="right" pos="0 -0.02 0"><joint name="right" type="slide"/><geom/></body>
</body></body></frame></body></body></worldbody>
<tendon><fixed name="cord" damping="4"><joint joint="lift" coef="1"/></fixed>
  <fixed name="grip"><joint joint="left" coef="1"/></fixed></tendon>
<equality><joint joint1="left" joint2="right"/></equality>
<actuator><motor name="drive" joint="lift" damping="2" armature="0.5"/><motor tendon="cord" armature="1"/></actuator>
<sensor><jointpos name="height" joint="lift"/></sensor><keyframe><key name="home" qpos="1 0 0 0 0"/></keyframe>
</mujoco>"""
ARM = ["lift", 'a "<b>', "joint3"]
INERTIAL = (
    '<inertial><mass value="0.01"/><inertia ixx="1e-6" iyy="1e-6" izz="1e-6" ixy="0" ixz="0" iyz="0"/></inertial>'
)
BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
URDF = f"""
<?xml version="1.0"?><!-- Licence -- theirs --><robot name="small">
<mujoco><compiler meshdir="parts" boundmass="0.005" inertiafromgeom="auto"/></mujoco>
<link name="base">{BALL}</link>
<link name="upper">{BALL}<visual><geometry><mesh filename="a/tip.obj"/></geometry></visual></link>
<link name="camera">{BALL}<visual><geometry><mesh filename="package://lab/camera.dae"/></geometry></visual></link>
<link name="lower">{INERTIAL}
  <collision><origin xyz="1 0 0"/><geometry><mesh filename="b/tip.obj"/></geometry></collision></link>
<link name="finger">{INERTIAL}</link>
<joint name="one" type="continuous"><parent link="base"/><child link="upper"/><origin rpy="0.1 0.2 0.3"/></joint>
<joint name="mount" type="fixed"><parent link="upper"/><child link="camera"/><origin xyz="0 0.1 0"/></joint>
<joint name="two" type="prismatic"><parent link="camera"/><child link="lower"/><dynamics damping="9"/></joint>
<joint name="grip" type="continuous"><parent link="lower"/><child link="finger"/><origin xyz="0.01 0 0"/></joint>
<gazebo><sensor:camera>kept</sensor:camera></gazebo></robot>"""


def saved(text):
    for folder, length in (("a", 0.01), ("b", 0.04)):
        Path("parts", folder).mkdir(parents=True, exist_ok=True)
        Path("parts", folder, "tip.obj").write_text(OBJ.format(length))
    Path("robot.xml").write_text(text)
    return "robot.xml"


class Export:
    """Random dynamics, with the last motor coupled, exported to a folder of their own."""

    def __init__(self, source, joints=None, scale=1.0, folder="out"):
        self.robot = load_robot(built_in_robot(source) if source == "panda" else read_robot(source), joints)
        self.joints, self.random = [joint.name for joint in self.robot.joints], np.random.default_rng(0)
        links, count, uniform = len(link_bodies(self.robot.compile())), len(self.joints), self.random.uniform
        inertia = np.c_[uniform(0.02, 0.03, (links, 3)), uniform(-0.001, 0.001, (links, 3))]
        rigid = scale * uniform(1, 3, links), uniform(-0.05, 0.05, (links, 3)), scale * inertia
        self.dynamics = Dynamics(
            *rigid, *uniform(0.1, 1, (2, count)), uniform(-1, 1, count), scale * uniform(0, 0.1, count)
        )
        self.coupling = np.eye(count)
        self.coupling[-1, -2] = -0.8
        self.files = export_models(source, self.joints, self.dynamics, self.coupling, NOTE)
        for name, content in self.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        self.xml, self.urdf = (str(Path(folder, name).absolute()) for name in ("model.xml", "model.urdf"))
        set_dynamics(self.robot, self.joints, self.dynamics, self.coupling)
        self.reference = self.robot.compile()

    def states(self):
        """Positions, velocities and accelerations at which every motor moves."""
        model = self.reference
        ranges = np.where(model.jnt_limited[:, None], model.jnt_range, [-1, 1]).T
        for _ in range(20):
            speeds = self.random.uniform(0.1, 1, model.nv) * self.random.choice([-1, 1], model.nv)
            yield (
                self.random.uniform(*ranges),
                np.linalg.solve(self.coupling, speeds),
                self.random.normal(size=model.nv),
            )

    def formula(self, q, v, a):
        d, c = self.dynamics, self.coupling
        motors = d.viscous * (c @ v) + d.coulomb * np.sign(c @ v) + d.armature * (c @ a)
        return self.torques(self.reference, q, v, a)[0] + c.T @ motors + d.bias

    def torques(self, model, q, v, a, rest=None):
        """Rigid-body and whole, with the other joints held."""
        data, rigid, ids = mujoco.MjData(model), np.empty(model.nv), [model.joint(name).id for name in self.joints]
        data.qpos = model.qpos0 if rest is None else rest
        data.qpos[ids], data.qvel[ids], data.qacc[ids] = q, v, a
        mujoco.mj_inverse(model, data)
        mujoco.mj_rne(model, data, 1, rigid)
        return rigid[ids], data.qfrc_inverse[ids]

    def check(self, read_urdf=mujoco.MjSpec.from_file, contacts=False):
        mjcf, urdf = mujoco.MjModel.from_xml_path(self.xml), read_urdf(self.urdf).compile()
        if not contacts:
            mjcf.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        for state in self.states():
            np.testing.assert_allclose(self.torques(mjcf, *state)[1], self.formula(*state), rtol=0, atol=1e-7)
            rigid = self.torques(self.reference, *state)[0]
            np.testing.assert_allclose(self.torques(urdf, *state, mjcf.qpos0)[0], rigid, rtol=0, atol=1e-5)
        return mjcf, urdf


@pytest.mark.parametrize("scale", [1, 1e-2], ids=["heavy", "light"])
def test_the_panda_gives_the_formula_both_ways(scale):
    export = Export("panda", scale=scale)
    model, _ = export.check()
    for q, v, a in export.states():
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.qfrc_applied = q, v, export.formula(q, v, a)
        mujoco.mj_forward(model, data)
        np.testing.assert_allclose(data.qacc, a, atol=1e-4)


def test_dry_friction_holds_a_light_joint_still():
    export = Export("panda", scale=1e-2)
    model = mujoco.MjModel.from_xml_path(export.xml)
    data, (q, _, _) = mujoco.MjData(model), next(export.states())
    data.qpos = q
    data.qfrc_applied = export.formula(q, 0 * q, 0 * q) + export.coupling.T @ export.dynamics.coulomb / 2
    mujoco.mj_step(model, data, 500)
    np.testing.assert_allclose(data.qpos, q, atol=1e-3)


@pytest.mark.parametrize(("mass", "fits"), [(5, True), (50_000, False)])
def test_an_mjcf_keeps_its_parts_and_its_fingers(mass, fits):
    source = saved(MJCF.format(mass=mass))
    model, urdf = Export(source, ARM).check()
    original = read_spec(source).compile()
    assert np.isclose(model.body("left").mass, original.body("left").mass, rtol=1e-12) == fits
    assert model.body("left").mass > 0
    for field in ("body_pos", "body_quat", "geom_size", "geom_pos", "jnt_range", "qpos0", "key_qpos", "site_pos"):
        np.testing.assert_allclose(getattr(model, field), getattr(original, field), rtol=0, atol=1e-14)
    assert (model.actuator(0).name, model.sensor(0).name, model.tendon_stiffness[1]) == ("drive", "height", 7)
    assert ElementTree.parse("out/model.urdf").find("joint[@name='left']/mimic").get("offset") == "0.01"

    def corners(model, name):
        data, mesh = mujoco.MjData(model), model.geom(name).dataid[0]
        data.qpos = 0.3
        mujoco.mj_kinematics(model, data)
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return np.sort(vertices @ data.geom(name).xmat.reshape(3, 3).T + data.geom(name).xpos, axis=0)

    for name in ("tip", "other", "inline"):
        np.testing.assert_allclose(corners(urdf, name), corners(original, name), atol=1e-7)


def test_an_attached_model_with_its_own_settings():
    Path("arm").mkdir()
    Path("arm/tip.obj").write_text(OBJ.format(0.05))
    Path("arm/arm.xml").write_text(
        """<mujoco><compiler inertiafromgeom="true" boundmass="4"/><asset><mesh file="tip.obj" scale="2 2 2"/></asset>
        <worldbody><body name="a" euler="0 40 0"><joint name="a" ref="10"/><geom type="mesh" mesh="tip"/>
        <body name="b" pos="0 1 0"><joint name="b"/><geom size="0.1"/></body></body></worldbody></mujoco>"""
    )
    source = saved(
        """<mujoco><compiler angle="radian"/><asset><model name="arm" file="arm/arm.xml"/></asset>
        <worldbody><body><attach model="arm" body="a" prefix="arm/"/></body></worldbody></mujoco>"""
    )
    model, _ = Export(source).check()
    np.testing.assert_allclose(model.geom_rbound, read_spec(source).compile().geom_rbound, atol=1e-7)


def test_textures_travel_with_the_model():
    chunks = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\1\2\3"), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    Path("skin.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    texture = '<texture name="skin" type="2d" file="skin.png"/>'
    export = Export(saved(MJCF.format(mass=5).replace("<asset>", f"<asset>{texture}")), ARM)
    Path("skin.png").unlink()
    assert mujoco.MjModel.from_xml_path(export.xml).tex_data.tolist() == [1, 2, 3]


def test_a_urdf_keeps_everything_else():
    export = Export(saved(URDF), ["one", "two"])
    model, urdf = export.check(contacts=True)
    text = export.files["model.urdf"].decode()
    for kept in ("Licence", "package://lab/camera.dae", "<sensor:camera>kept</sensor:camera>"):
        assert kept in text
    assert (model.nmesh, model.njnt) == (2, 3)
    viscous, coulomb = export.dynamics.viscous, export.dynamics.coulomb
    np.testing.assert_allclose(urdf.dof_damping[:2], viscous @ [[1, 0], [0.64, 1]])
    np.testing.assert_allclose(urdf.dof_frictionloss[:2], coulomb @ [[1, 0], [0.8, 1]])


def test_the_urdf_carries_what_it_lacks_and_the_note_stays_a_comment():
    export = Export("panda")
    motors = ElementTree.parse(export.urdf).findall("simlab_dynamics/motor")
    for key in ("viscous", "coulomb", "armature", "bias"):
        assert [float(motor.get(key)) for motor in motors] == getattr(export.dynamics, key).tolist()
    assert [(term.get("joint"), term.get("coefficient")) for term in motors[-1]] == [
        ("joint6", "-0.8"),
        ("joint7", "1"),
    ]
    for name in ("model.xml", "model.urdf"):
        assert export.files[name].splitlines()[1] == b"<!-- simlab: missed - -> its <gates> &   more- -->"


@pytest.mark.parametrize("kind", ["xml", "urdf"])
def test_an_export_can_be_identified_again(kind):
    again = Export(getattr(Export("panda"), kind), scale=2, folder="again")
    again.check()
    assert again.files["model.urdf"].count(b"simlab: ") == again.files["model.urdf"].count(b"<simlab_dynamics") == 1


@pytest.mark.parametrize("folder", ["ur10_unisa", "staubli_tx40"])
def test_published_urdfs_keep_their_missing_meshes(shared_data, folder):
    source = next((shared_data / folder).glob("*.urdf"))
    export = Export(source)
    export.check(read_spec, contacts=True)
    meshes = [[mesh.attrib for mesh in ElementTree.parse(path).iter("mesh")] for path in (source, export.urdf)]
    assert meshes[0] == meshes[1]


def test_menageries_panda_keeps_its_meshes(shared_data):
    source = shared_data / "menagerie/franka_emika_panda/panda_nohand.xml"
    model, urdf = Export(source).check()
    original = mujoco.MjModel.from_xml_path(str(source))
    for field in ("mesh_vert", "geom_pos", "actuator_gainprm", "key_qpos"):
        np.testing.assert_array_equal(getattr(model, field), getattr(original, field))
    assert urdf.ngeom == np.count_nonzero(original.geom_contype)
