"""The files in envs/, used as their comments say."""

import re
from pathlib import Path

import numpy as np
import pytest

FILES = sorted((Path(__file__).parents[1] / "envs").glob("*.toml"))
CONFIGS = [file for file in FILES if "task = " in file.read_text()]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.name)
def test_an_example_config_trains(call, config):
    assert call("train", "--config", config, "--budget", 64, "--seeds", "0-1", "--eval-seeds", "200", "--json")[
        "passed"
    ]


def test_a_users_own_task_goes_from_training_to_a_verified_pack(cli, root):
    module = root / "envs" / "pendulum.py"
    trained = cli("train", "Pendulum-v0", "--import", module, "--output", "out", "--json")
    assert trained["summary"]["result"]["successes"] == 10 > trained["summary"]["baseline"]["successes"]
    assert cli("verify-pack", "out/skill-pack.zip", "--import", module, "--json")["reproduction"]["status"] == "passed"
    assert "--import" in cli("verify-pack", "out/skill-pack.zip", status=1).stdout


def test_a_users_own_cable_task_takes_60_lines_and_goes_from_training_to_a_verified_pack(cli, root):
    module, recipe = root / "envs" / "clip.py", ["--budget", 4, "--seeds", "0-3", "--eval-seeds", "200-207", "--json"]
    assert len(module.read_text().splitlines()) <= 60
    trained = cli("train", "CableClip-v0", "--import", module, "--output", "out", *recipe)
    assert trained["summary"]["result"]["successes"] == 8 > trained["summary"]["zero"]["successes"] == 0
    assert cli("verify-pack", "out/skill-pack.zip", "--import", module, "--json")["reproduction"]["status"] == "passed"


def example_in_the_manual(root, name):
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs/extending.md").read_text(), re.DOTALL)
    return next(block for block in blocks if name in block)


def test_the_manuals_own_task_learns_by_default_and_verifies(cli, root):
    Path("slider.py").write_text(example_in_the_manual(root, "Slider-v0"))
    trained = cli("train", "Slider-v0", "--import", "slider.py", "--steps", "200000", "--output", "out", "--json")
    assert trained["controller"] == "mlp" and trained["summary"]["baseline"]["successes"] == 0
    assert cli("verify-pack", "out/skill-pack.zip", "--import", "slider.py", "--json")["passed"]


@pytest.mark.parametrize("engine", ["warp", "mujoco"])
def test_a_model_whose_step_is_not_the_configs_is_refused(cli, root, engine):
    code = example_in_the_manual(root, "Slider-v0")
    Path("slider.py").write_text(code.replace("= self.config.timestep", "= 0.01"))
    refusal = cli("run", "Slider-v0", "--import", "slider.py", "--engine", engine, status=2).stderr
    assert "steps by 0.01 s" in refusal and "timestep is 0.002 s" in refusal


def test_the_manuals_own_problem_trains_verifies_and_is_an_environment(cli, root):
    code = example_in_the_manual(root, "Spring-v0")
    steps = "env = __import__('gymnasium').make('Spring-v0'); env.reset(seed=0)\n"
    steps += "assert [env.step([x])[2] for x in (1, 2 * 70 / 190 - 1)] == [False, True]\n"
    Path("spring.py").write_text(code + steps)
    trained = cli("train", "Spring-v0", "--import", "spring.py", "--output", "out", "--json")
    assert trained["parameters"]["stiffness"] == pytest.approx(80, abs=0.5)
    assert (trained["engine"], trained["controller"]) == (None, None)
    assert cli("verify-pack", "out/skill-pack.zip", "--import", "spring.py", "--json")["passed"]
    assert cli("run", "--policy", "out/policy.json", "--import", "spring.py", "--json")["passed"]
    assert cli("qualify", "Spring-v0", "--import", "spring.py", "--json")["passed"]
    assert "stiffness" in cli("list", "Spring-v0", "--import", "spring.py").stdout


def test_a_problems_cases_with_equal_results_all_count_and_an_infinite_cost_is_a_failure(cli, root):
    code = example_in_the_manual(root, "Spring-v0")
    line = re.search(r"errors = .*", code)[0]
    Path("spring.py").write_text(code.replace(line, "errors = np.where(loads > 9, np.inf, 0 * candidates)"))
    trained = cli("train", "Spring-v0", "--import", "spring.py", "--eval-seeds", "200-299", "--json", status=1)
    calm = sum(np.random.default_rng(seed).uniform(1, 10) <= 9 for seed in range(200, 300))
    assert (trained["summary"]["result"]["successes"], trained["summary"]["result"]["episodes"]) == (calm, 100)
    cli("run", "Spring-v0", "--import", "spring.py", "--traces", "none.npz")
