import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

import simlab

onnx = pytest.importorskip("onnx")


def unseen(skill, steps=30, worlds=5):
    """Observations that the export was not checked on, and the skill's actions."""
    seen = np.random.default_rng(0).normal(0, 0.05, (steps, worlds, skill.task.observation.size)).astype(np.float32)
    skill.reset()
    return seen, np.array([skill(step) for step in seen])


def metadata(path):
    return {one.key: one.value for one in onnx.load(path).metadata_props}


@pytest.mark.parametrize("name", ["cable", "cable-ppo", "panda"])
def test_a_released_pack_exports_its_actions(name, root, play):
    simlab.export(root / f"packs/{name}.zip", onnx="skill.onnx")
    onnx.checker.check_model("skill.onnx", full_check=True)
    seen, actions = unseen(simlab.load_skill(root / f"packs/{name}.zip"))
    np.testing.assert_allclose(play("skill.onnx", seen), actions, atol=1e-5, rtol=0)


def test_memory_units_and_bounds_are_in_the_graph(packed, play):
    skill = packed("pid", force_limit=0.8)
    report = simlab.export(skill, onnx="pid.onnx")
    seen, actions = unseen(skill, steps=150)
    np.testing.assert_allclose(play("pid.onnx", seen), actions, atol=1e-5, rtol=0)
    graph, stated = onnx.load("pid.onnx").graph, metadata("pid.onnx")
    assert [one.name for one in (*graph.input, *graph.output)] == ["observation", "memory", "action", "next_memory"]
    assert stated["pack_digest"] == skill.pack.digest and stated["control_period"] == "0.02"
    velocity, (action,), (memory,) = (
        json.loads(stated["observation"])[1],
        *map(json.loads, (stated["action"], stated["memory"])),
    )
    assert (velocity["name"], velocity["start"], velocity["unit"]) == ("tip_velocity", 3, "m/s")
    assert (action["unit"], action["low"], action["high"]) == ("0.8 N", [-1] * 3, [1] * 3)
    assert (memory["name"], memory["shape"]) == ("integral", [3]) and report["onnx"]["largest_error"] < 1e-5


@pytest.mark.parametrize(
    ("task", "controller"),
    [("CableThread-v0", "thread"), ("CableRoute-v0", "weave"), ("CableShape-v0", "bend"), ("CableWhip-v0", "swing")],
)
def test_a_cable_tasks_scripted_controller_exports_its_actions(task, controller, packed, play):
    skill = packed(controller, task, horizon=0.3)
    simlab.export(skill, onnx="skill.onnx")
    seen, actions = unseen(skill)
    np.testing.assert_allclose(play("skill.onnx", seen), actions, atol=1e-4, rtol=0)


class Timed(simlab.Controller):
    """Its clock passes 1 one step sooner in single precision."""

    time = 0.0

    def __call__(self, observations):
        self.time += 0.1
        return np.full((len(observations), 3), 0.1 if self.time < 1 else -0.1)


def test_memory_is_in_double_precision_where_single_would_change_an_action(packed, play):
    skill = packed(Timed, horizon=0.6)
    simlab.export(skill, onnx="timed.onnx")
    seen, actions = unseen(skill)
    np.testing.assert_allclose(play("timed.onnx", seen), actions, atol=1e-5, rtol=0)
    assert onnx.load("timed.onnx").graph.input[1].type.tensor_type.elem_type == onnx.TensorProto.DOUBLE


class Eager(simlab.Controller):
    def __call__(self, observations):
        return 9 * observations[:, :1] + 0.5


@pytest.mark.parametrize(("task", "dtype"), [("Pendulum-v1", np.float32), ("CartPole-v1", np.int64)])
def test_a_gymnasium_skill_exports_members_of_its_action_space(task, dtype, packed, play):
    skill = packed(Eager, task)
    simlab.export(skill, onnx="gym.onnx")
    seen, actions = unseen(skill)
    found = play("gym.onnx", 5 * seen)
    np.testing.assert_allclose(found, [skill(step) for step in 5 * seen], atol=1e-5, rtol=0)
    assert found.dtype == dtype and found.shape == actions.shape and skill.make_env().action_space.contains(found[0, 0])
    assert json.loads(metadata("gym.onnx")["observation"])[0]["high"][0] == skill.task.observation_space.high[0]


class Crowd(simlab.Controller):
    def __call__(self, observations):
        return observations[:, 6:9] - observations[:, 6:9].mean(axis=0)


class Sorted(simlab.Controller):
    def __call__(self, observations):
        return np.sort(observations[:, :3])


@pytest.mark.parametrize(
    ("controller", "cause"), [(Crowd, "off the pack's"), (Sorted, "np.sort"), ("random_actions", "random_actions")]
)
def test_no_graph_is_written_that_is_not_the_skill(controller, cause, packed):
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.export(packed(controller, horizon=0.2), onnx="wrong.onnx")
    assert not Path("wrong.onnx").exists()


def test_ros_gains_give_the_torque_of_the_tested_drives(root, cli):
    pack = root / "packs/panda.zip"
    assert "joint7" in cli("export", pack, "--ros", "gains.yaml", "--onnx", "panda.onnx").stdout
    nodes, tuned = YAML(typ="safe").load(Path("gains.yaml")), simlab.load_skill(pack).parameters
    own = nodes["joint_trajectory_controller"]["ros__parameters"]
    assert nodes["controller_manager"]["ros__parameters"]["update_rate"] == 1000
    assert own["joints"] == list(own["gains"]) == [f"joint{number}" for number in range(1, 8)]
    assert own["command_interfaces"] == ["effort"] and own["state_interfaces"] == ["position", "velocity"]
    error, wanted_speed, speed, gains = 0.1, 0.7, 0.4, own["gains"]["joint3"]
    torque = gains["ff_velocity_scale"] * wanted_speed + gains["p"] * error + gains["d"] * (wanted_speed - speed)
    assert torque == pytest.approx(tuned["kp"] * error - tuned["kd"] * speed)
    assert all(type(gain) is float for gain in gains.values())


def test_the_files_of_a_skill_that_missed_its_gates_say_so(root, cli):
    simlab.train("PandaTracking-v0", budget=1, horizon=0.5, rmse=1e-6, output="failed")
    for pack, name, is_marked in (("failed", "bad", True), (root / "packs/panda.zip", "good", False)):
        said = cli("export", pack, "--ros", f"{name}.yaml", "--onnx", f"{name}.onnx").stdout
        texts = said, Path(f"{name}.yaml").read_text(), onnx.load(f"{name}.onnx").doc_string
        assert ["DO NOT TRUST" in text for text in texts] == [is_marked] * 3


@pytest.mark.parametrize(
    ("pack", "files", "cause"),
    [
        ("packs/cable.zip", {}, "say what to write"),
        ("packs/cable.zip", {"onnx": "new.onnx", "ros": "new.yaml"}, "CableEndReach-v0 has none"),
        ("packs/cable.zip", {"onnx": "taken"}, "never overwrites"),
        ("tests/formats/identification-pack-2.zip", {"onnx": "new.onnx"}, "fitted model"),
    ],
)
def test_a_refused_export_writes_nothing(pack, files, cause, root):
    Path("taken").write_text("mine")
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.export(root / pack, **files)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_without_the_extra_only_graphs_are_refused(root):
    script = "import sys; sys.modules['onnx'] = None; from simlab.cli import main; main()"
    done = [
        subprocess.run(
            [sys.executable, "-c", script, "export", root / "packs/panda.zip", kind, kind[2:]], capture_output=True
        )
        for kind in ("--ros", "--onnx")
    ]
    assert [one.returncode for one in done] == [0, 2] and b'pip install ".[onnx]"' in done[1].stderr
