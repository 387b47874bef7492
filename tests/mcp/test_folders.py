import base64
import io
import os
import shutil

import gymnasium as gym
import numpy as np
import pytest
from mcp import MCPError
from PIL import Image

from simlab.recordings.hand.hug import PROPERTIES

OUTSIDE = "outside the folders"
ARM = '<worldbody><body><joint range="-1 1"/><geom size="0.1"/></body></worldbody>'
MESH = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
RED_ARM = """<robot name="arm"><link name="base"/><link name="arm"><inertial><mass value="1"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial><visual><geometry><mesh filename="{}"/></geometry>
<material name="red"><color rgba="1 0 0 1"/></material></visual></link>
<joint name="turn" type="continuous"><parent link="base"/><child link="arm"/></joint></robot>"""


@pytest.fixture
def inside(agent, tmp_path):
    """A folder that the server may use. `tmp_path` is one that it may not."""
    (tmp_path / "part.xml").write_text(f"<mujoco>{ARM}</mujoco>")
    (tmp_path / "mesh.obj").write_text(MESH)
    (folder := agent.folder / "files" / "meshes").mkdir(parents=True)
    (folder / "own.obj").write_text(MESH)
    (folder / "linked.obj").symlink_to(tmp_path / "mesh.obj")
    (folder.parent / "linked.xml").symlink_to(tmp_path / "part.xml")
    yield folder.parent
    shutil.rmtree(folder.parent)


def test_no_tool_takes_a_path_outside(agent, inside, tmp_path):
    env, file = agent.make_env(task="Pendulum-v0")["env"], tmp_path / "part.xml"
    ledger = "runs/mcp/.sealed/ledger.sqlite3"
    for path in (str(file), os.path.relpath(file, agent.folder), "files/linked.xml", ledger, f"files/../{ledger}"):
        assert OUTSIDE in agent.refusal("restore_env", env=env, path=path)
        assert OUTSIDE in agent.refusal("verify_pack", path=path)
        assert OUTSIDE in agent.refusal("verify_pack", path="files", key=path)
        assert OUTSIDE in agent.refusal("make_env", task="JointTracking-v0", config={"model": path})
        assert OUTSIDE in agent.refusal("start_run", task="HugTracking-v0", config={"recording": path})
        assert OUTSIDE in agent.refusal("start_run", task="ArmIdentification-v0", config={"log": path})
    os.mkfifo(inside / "pipe")
    assert "is a pipe" in agent.refusal("restore_env", env=env, path="files/pipe")
    agent.close(name=env)


@pytest.mark.parametrize(
    ("model", "included"),
    [
        ('<include file="{outside}/part.xml"/>', ""),
        ('<include file="linked.xml"/>', ""),
        ('<asset><mesh file="{outside}/mesh.obj"/></asset>', ""),
        ('<compiler meshdir="{outside}"/><asset><mesh file="mesh.obj"/></asset>', ""),
        ('<include file="more.txt"/>', '<mujoco><include file="{outside}/part.xml"/></mujoco>'),
        ('<include file="more.txt"/>', " " * 5000 + '<mujoco><include file="{outside}/part.xml"/></mujoco>'),
        ('<compiler meshdir="meshes"/><include file="more.txt"/>', '<m><asset><mesh file="linked.obj"/></asset></m>'),
        ('<compiler meshdir="meshes" strippath="true"/><asset><mesh file="package://a/linked.obj"/></asset>', ""),
    ],
    ids=["include", "link", "mesh", "meshdir", "nested", "padded", "meshdir of another file", "strippath"],
)
def test_a_model_cannot_name_a_file_outside(agent, inside, tmp_path, model, included):
    (inside / "model.xml").write_text(f"<mujoco>{model}{ARM}</mujoco>".format(outside=tmp_path))
    (inside / "more.txt").write_text(included.format(outside=tmp_path))
    assert OUTSIDE in agent.refusal("make_env", task="JointTracking-v0", config={"model": "files/model.xml"})


def test_a_model_with_its_own_includes_and_meshes_loads(agent, inside):
    (inside / "model.xml").write_text('<mujoco><compiler meshdir="meshes"/><include file="more.xml"/></mujoco>')
    (inside / "more.xml").write_text(f'<mujoco><asset><mesh file="own.obj"/></asset>{ARM}</mujoco>')
    made = agent.make_env(task="JointTracking-v0", config={"model": "files/model.xml"})
    assert made["action_size"] == 1
    agent.close(name=made["env"])


def test_a_description_or_a_folder_cannot_lead_outside(agent, inside, tmp_path):
    (tmp_path / "log.csv").write_text("time,q\n0,0\n")
    (inside / "log.toml").write_text(f'version = 1\nposition_file = "{tmp_path}/log.csv"\n')
    (inside / "metadata.yaml").write_text("rosbag2_bagfile_information: {}")
    for path in ("files/log.toml", "files/meshes", "files/metadata.yaml"):
        assert OUTSIDE in agent.refusal("start_run", task="JointTracking-v0", config={"reference": path})
    (inside / PROPERTIES).symlink_to(tmp_path / "log.csv")
    (inside / "motion.csv").write_text("0")
    assert OUTSIDE in agent.refusal("make_env", task="HugTracking-v0", config={"recording": "files/motion.csv"})


@pytest.mark.parametrize("agent", ["stdio", "http"], indirect=True)
def test_a_resource_cannot_lead_outside_its_run(agent, tmp_path):
    run = agent.start_run(task="Pendulum-v0")["run"]
    folder = agent.folder / "runs" / "mcp" / run
    agent.inspect_run(run=run, export="ledger")
    (folder / "link").symlink_to(folder.parent / ".sealed" / "ledger.sqlite3")
    for file in ("link", "..%2F.sealed%2Fledger.sqlite3", "../.sealed/ledger.sqlite3"):
        with pytest.raises(MCPError):
            agent.resource(f"simlab://runs/{run}/{file}")


def test_a_state_folder_that_would_hide_the_output_is_refused(cli):
    assert "state folder" in cli("mcp", "--state", ".", status=2, input="").stderr


def test_a_client_cannot_have_xacro_expanded(agent, inside, root):
    (inside / "arm.xacro").write_bytes((root / "tests/data/models/arm.urdf.xacro").read_bytes())
    for task in "JointTracking-v0", "ArmIdentification-v0":
        assert "Over MCP, run xacro" in agent.refusal("make_env", task=task, config={"model": "files/arm.xacro"})


@pytest.mark.parametrize(
    ("mesh", "is_drawn"),
    [
        ("package://files/meshes/own.obj", True),
        ("package://files/meshes/linked.obj", False),
        ("package://files/{up}/mesh.obj", False),
        ("file://{outside}/mesh.obj", False),
    ],
)
def test_a_robot_is_drawn_with_no_mesh_from_outside(mesh, is_drawn, agent, inside, tmp_path):
    def red_share(picture):
        return np.mean(np.asarray(picture) @ [1, -1, -1] > 80)

    (inside / "arm.urdf").write_text(
        RED_ARM.format(mesh.format(outside=tmp_path, up=os.path.relpath(tmp_path, inside)))
    )
    reply = agent.reply("make_env", {"task": "JointTracking-v0", "config": {"model": "files/arm.urdf"}})
    if reply.is_error:
        assert not is_drawn and OUTSIDE in reply.content[0].text
    else:
        [picture] = agent.reply("look_at_env", {"env": reply.structured_content["env"]}).content
        assert (red_share(Image.open(io.BytesIO(base64.b64decode(picture.data)))) > 0) == is_drawn
        agent.close(name=reply.structured_content["env"])
    unconfined = gym.make("JointTracking-v0", model=inside / "arm.urdf", render_mode="rgb_array")
    unconfined.reset(seed=0)
    assert red_share(unconfined.render()) > 0
