from pathlib import Path

import pytest

import simlab


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    simlab.train(budget=8, seeds="0-1", eval_seeds="200-201", horizon=0.6, output=folder)
    return folder / "skill-pack.zip"


@pytest.fixture(scope="session")
def own_tasks():
    """For other processes only: importing it here would register its tasks for every later test."""
    return Path(__file__).with_name("own_tasks.py")
