"""Seeded damage to a pack gives a verdict or one message, and never a traceback."""

import random
import zipfile
from contextlib import suppress

import pytest
from click.testing import CliRunner

import simlab
from simlab.cli import main

ODD_VALUES = [None, True, -1, 0, 1e308, 10**30, float("nan"), "", "\x1b[2J", [], [[1], 2], {}, {"low": "a", "high": []}]


def damaged(content, rng, start=0):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(start, len(content) - 8)
        content[at : at + rng.choice([1, 1, 1, 4])] = rng.choice([b"\xff", b"\0", b"", rng.randbytes(1), b"\xff" * 4])
    return bytes(content)


def some_path(document, rng):
    """The keys that lead to a random value."""
    key = rng.choice(list(document) if isinstance(document, dict) else range(len(document)))
    deeper = isinstance(document[key], dict | list) and document[key] and rng.random() < 0.8
    return [key, *some_path(document[key], rng)] if deeper else [key]


def assert_handled(path):
    for arguments in (["verify-pack"], ["show-pack"], ["show-pack", "--json"]):
        done = CliRunner().invoke(main, [*arguments, str(path)], catch_exceptions=False)
        assert done.exit_code in (0, 1)
        assert "\x1b" not in done.output
    with suppress(simlab.BadInput):
        simlab.load_skill(path)


def test_damaged_bytes_never_pass_as_other_contents(slim):
    rng, path = random.Random(0), slim.zipped(zipfile.ZIP_DEFLATED)
    content, digest = path.read_bytes(), simlab.verify_pack(path, rerun=False).digest
    for _ in range(300):
        path.write_bytes(damaged(content, rng, start=rng.choice([0, content.index(b"PK\x01\x02")])))
        report = simlab.verify_pack(path, rerun=False)
        assert report.digest == (digest if report else None)


@pytest.mark.parametrize("name", ["problem", "policy", "limits", "evidence", "training", "versions"])
def test_odd_values_in_a_member(name, slim):
    rng, name = random.Random(name), f"{name}.json"
    for _ in range(8):
        draft = type(slim)(slim)
        assert_handled(draft.put(name, *some_path(draft.read(name), rng), value=rng.choice(ODD_VALUES)).forged())


@pytest.mark.parametrize("name", ["traces.npz", "replay.html", "evidence.json"])
def test_damaged_bytes_in_a_member(name, slim):
    rng, content = random.Random(name), slim[name]
    for _ in range(4):
        slim[name] = damaged(content, rng)
        assert_handled(slim.forged())
