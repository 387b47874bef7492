"""The packs, controllers and replay that the repository ships. Later releases must go on opening them."""

import zipfile
from hashlib import sha256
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


def test_no_released_file_has_changed_and_each_is_listed():
    """A new one needs a line in the list, as `sha256sum` writes it."""
    listed = dict(reversed(line.split()) for line in (ROOT / "tests/formats/SHA256SUMS").read_text().splitlines())
    patterns = ("packs/*", "tests/formats/*/*.json", "tests/formats/*/*.zip", "tests/formats/*-[0-9]*.*")
    files = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert {path.relative_to(ROOT).as_posix(): sha256(path.read_bytes()).hexdigest() for path in files} == listed
