"""From a cable's recording to a trained pack."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import simlab

TASK, NUMBERS = "CableThread-v0", ("stiffness", "density", "radius", "damping", "curvature", "drag")


def test_a_skill_is_trained_on_the_calibrated_cable_and_needs_its_file_no_more(cable_result):
    material = json.loads(Path(shutil.copy(cable_result.folder / "material.json", ".")).read_text())
    search = {"controller": "thread", "budget": 16, "seeds": "0-3", "eval_seeds": "200-203", "threads": 1}
    result = simlab.train(TASK, material="material.json", output="out", **search)
    Path("material.json").unlink()
    assert result.evidence.summary["result"].successes >= 3
    assert simlab.verify_pack("out/skill-pack.zip").reproduction.status == "passed"
    assert [simlab.load_skill("out/skill-pack.zip").config[name] for name in NUMBERS] == [*map(material.get, NUMBERS)]


def test_a_recording_of_a_tasks_cable_gives_its_material_back():
    material = {"stiffness": 0.008, "density": 0.04, "damping": 0.08, "curvature": (2.0, -1.0), "drag": 0.05}
    exact = {"stiffness_spread": 1, "density_spread": 0, "curvature_spread": 0, "position_noise": 0}
    env, clips = gym.make("CableWhip-v0", **material, **exact, tolerance=1e-6, control_period=0.01).unwrapped, []
    for seed in range(3):
        env.reset(seed=seed)
        actions = 0.3 * np.sin(np.arange(200)[:, None] * np.random.default_rng(seed).uniform(0.03, 0.12, 3))
        points = np.array([env.step(action)[0][:39].reshape(13, 3) for action in actions])
        clips.append(np.concatenate([points[:, :1] + np.array([0, 0, 0.05]), points], axis=1))
    np.savez("cable.npz", positions=clips, dt=0.01, clamped=[0, 1])
    found = simlab.calibrate_cable("cable.npz", mass=0.04 * 0.65, hidden=0, links=26, threads=1).facts["material"]
    assert [found["density"], *found["curvature"]] == pytest.approx([0.04, 2, -1], rel=0.02)
    assert [found["stiffness"], found["damping"], found["drag"]] == pytest.approx([0.008, 0.08, 0.05], rel=0.1)


def test_a_pack_gives_the_same_cable_and_given_numbers_override_it(cable_result):
    def config(**fields):
        return gym.make(TASK, **fields).unwrapped.task.config

    from_file, pack = config(material=cable_result.folder / "material.json"), cable_result.folder / "skill-pack.zip"
    assert config(material=pack) == from_file == config(**config().plain() | {"material": pack})
    straight = config(material=pack, curvature=(0.0, 0.0))
    assert straight.curvature == (0, 0) != from_file.curvature and straight.stiffness == from_file.stiffness


def test_a_failed_calibration_and_other_files_are_refused(cable_result, servo_result):
    Path("failed.json").write_text(json.dumps(cable_result.facts["material"] | {"passed": False}))
    causes = {
        "failed.json": "missed its gates",
        servo_result.folder / "run.json": "not a cable's material|larger than",
        servo_result.folder / "skill-pack.zip": "not a pack from calibrate-cable",
    }
    for file, cause in causes.items():
        with pytest.raises(simlab.BadInput, match=cause):
            gym.make(TASK, material=file)
