import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import simlab
from simlab.cli import main


@pytest.fixture
def call(monkeypatch):
    """Like `cli`, but in this process, which is quicker. Text is split at spaces."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*parts, status=0):
        arguments = [word for part in parts for word in (part.split(" ") if isinstance(part, str) else [str(part)])]
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments and done.stdout else done

    return run


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    simlab.train(budget=8, seeds="0-1", eval_seeds="200-201", horizon=0.6, output=folder)
    return folder / "skill-pack.zip"


@pytest.fixture(scope="session")
def own_tasks():
    """For other processes only: importing it here would register its tasks for every later test."""
    return Path(__file__).with_name("own_tasks.py")
