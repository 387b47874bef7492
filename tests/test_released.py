"""The packs, controllers and replay that the repository ships. Later releases must go on opening them."""

import zipfile
from pathlib import Path

import pytest

import simlab

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("pack", sorted((ROOT / "packs").glob("*.zip")), ids=lambda path: path.name)
def test_a_released_pack_reproduces(pack):
    report = simlab.verify_pack(pack)
    assert report.reproduction.status == "passed", report
    assert simlab.load_skill(pack).evidence.passed


@pytest.mark.parametrize("name", ["cable", "panda"])
def test_a_released_controller_gives_its_packs_episodes(name):
    claimed = simlab.load_skill(ROOT / "packs" / f"{name}.zip").evidence.episodes
    found = simlab.evaluate(ROOT / "controllers" / f"{name}.json", seeds=[one.seed for one in claimed]).episodes
    assert [(one.seed, one.reason, one.time) for one in found] == [(one.seed, one.reason, one.time) for one in claimed]


def test_the_released_replay_is_the_cable_packs():
    with zipfile.ZipFile(ROOT / "packs" / "cable.zip") as pack:
        assert (ROOT / "replay" / "cable.html").read_bytes() == pack.read("replay.html")
