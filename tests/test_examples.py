"""The files in envs/, used as their comments say."""

from pathlib import Path

import pytest

FILES = sorted((Path(__file__).parents[1] / "envs").glob("*.toml"))
CONFIGS = [file for file in FILES if "task = " in file.read_text()]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.name)
def test_an_example_config_trains(cli, config):
    assert cli("train", "--config", config, "--budget", 64, "--seeds", "0-1", "--eval-seeds", "200", "--json")["passed"]


def test_a_users_own_task_goes_from_training_to_a_verified_pack(cli, root):
    module = root / "envs" / "pendulum.py"
    trained = cli("train", "Pendulum-v0", "--import", module, "--output", "out", "--json")
    assert trained["summary"]["result"]["successes"] == 10 > trained["summary"]["baseline"]["successes"]
    assert cli("verify-pack", "out/skill-pack.zip", "--import", module, "--json")["reproduction"]["status"] == "passed"
    assert "--import" in cli("verify-pack", "out/skill-pack.zip", status=1).stdout
