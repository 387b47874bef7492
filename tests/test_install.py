"""The wheel works away from the checkout, and its packs hold all that a checkout's do."""

import json
import os
import re
import subprocess
import sys
import zipfile
from collections import Counter
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import simlab

TRAIN_AND_VERIFY = """
import json, sys, simlab

simlab.train(sys.argv[1], budget=4, seeds="0", eval_seeds="200", horizon=0.6, output="out")
report = simlab.verify_pack("out/skill-pack.zip")
files = [module.__file__ for name, module in sys.modules.items() if name.partition(".")[0] == "simlab"]
print(json.dumps({"reproduction": report.reproduction.status, "files": files}))
"""


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    """A folder that holds the unpacked wheel, and nothing else."""
    [wheel] = WheelBuilder(str(root)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("site"))
    return folder


def python(site, *arguments):
    only_the_wheel = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=only_the_wheel, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("task", ["CableEndReach-v0", "PandaTracking-v0"])
def test_the_wheel_trains_and_verifies_a_whole_pack(task, site, root):
    ran = json.loads(python(site, "-c", TRAIN_AND_VERIFY, task))
    assert ran["reproduction"] == "passed"
    assert all(Path(file).is_relative_to(site) for file in ran["files"])

    source = [path for path in (root / "simlab").rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts]
    with zipfile.ZipFile("out/skill-pack.zip") as pack:
        for path in [*source, root / "LICENSE", root / "requirements.lock.txt"]:
            assert pack.read(path.relative_to(root).as_posix()) == path.read_bytes()


def test_the_wheel_declares_its_command(site):
    [script] = Distribution.at(next(site.glob("*.dist-info"))).entry_points.select(group="console_scripts")
    printed = python(site, "-c", f"import {script.module}; {script.module}.{script.attr}()", "--version")
    assert script.name == "simlab" and simlab.__version__ in printed


def test_no_class_name_is_defined_twice(root):
    names = [name for file in root.glob("simlab/**/*.py") for name in re.findall(r"(?m)^class (\w+)", file.read_text())]
    assert [name for name, count in Counter(names).items() if count > 1] == []
