"""Bad input exits 2 with one message that names the cause, and changes nothing."""

from pathlib import Path

import pytest

FILES = {
    "broken.toml": b"points = \n",
    "huge.toml": b"points = " + b"9" * 5000,
    "latin.toml": "# µ".encode("latin-1"),
    "other.toml": b'task = "Other-v0"',
    "typo.toml": b"lenght = 0.5",
    "broken.json": b'{"controller": "pd",}',
    "json.py": b"",
    "raises.py": b"1 / 0",
    "exits.py": b"raise SystemExit(0)",
}

CAUSES = {
    "run Cable": "unknown task 'Cable'",
    "list Cable": "unknown task 'Cable'",
    "run --controller PD": "did you mean 'pd'",
    "run --controller pd --policy broken.json": "not both",
    "run --engine bullet": "'warp' or 'mujoco'",
    "run --threads 0": "threads must be",
    "run --seeds 9-3": "runs backwards",
    "run --seeds 1,1": "repeated seeds",
    "run --seeds 1.5": "cannot read '1.5'",
    "run --seeds -1": "cannot read '-1'",
    "run --seeds 0-99999999999": "from 1 to 10,000 seeds",
    "train --seeds 0-5 --eval-seeds 4-9": "seeds 4-5 are both",
    "train --budget -1": "budget must be",
    "train --search-seed -1": "a seed must be",
    "train --sign broken.json": "not an unencrypted Ed25519 private key",
    "run --set points": "KEY=VALUE",
    "run --set points=2": "points must be >= 5 and <= 65, not 2",
    "run --set points=many": "points: Input should be a valid integer",
    "run --set bend=nan": "bend: Input should be a finite number",
    "run --set points=" + "9" * 5000: "points: Input should be a valid integer",
    "run --config absent.toml": "cannot read absent.toml",
    "run --config broken.toml": "line 1, column 10",
    "run --config huge.toml": "huge.toml is not valid TOML",
    "run --config latin.toml": "latin.toml is not UTF-8",
    "run --config typo.toml": "did you mean 'length'",
    "run CableEndReach-v0 --config other.toml": "a config of 'Other-v0'",
    "run --policy absent.zip": "cannot read absent.zip",
    "run --policy broken.json": "broken.json: Invalid JSON: trailing comma",
    "run --output typo.toml/out": "typo.toml is not a folder",
    "run --traces typo.toml": "typo.toml already exists",
    "run --output out --traces out/run.json": "two files would be written to out/run.json",
    "run --output=": "'--output' is empty",
    "run --config=": "'--config' is empty",
    "run --engine=": "'--engine' is empty",
    "verify-pack ": "'PACK' is empty",
    "verify-pack absent.zip": "cannot read absent.zip",
    "verify-pack absent.zip --tolerance 1": "tolerance must be",
    "verify-pack absent.zip --key broken.json": "not an Ed25519 public key",
    "show-pack \x1b[2J": "cannot read \\x1b[2J",
    "make-key typo.toml": "already exists",
    "list --import absent": "No module named 'absent'",
    "list --import absent/os.py": "there is no such file",
    "list --import json.py": "another module is already called 'json'",
    "list --import raises": "ZeroDivisionError",
    "list --import exits.py": "SystemExit",
}


@pytest.mark.parametrize("command", CAUSES, ids=lambda command: command[:50])
def test_one_message_names_the_cause(command, call, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    for name, content in FILES.items():
        Path(name).write_bytes(content)
    done = call(command, "--json", status=2)
    [message] = done.stderr.splitlines()
    assert message.startswith("Error: ") and CAUSES[command] in message
    assert done.stdout == ""
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == FILES


def test_a_blocked_runs_folder_is_found_before_training(call):
    Path("runs").touch()
    [message] = call("train", status=2).stderr.splitlines()
    assert "runs is not a folder" in message
