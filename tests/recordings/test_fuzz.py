"""Seeded damage to a synthetic joint log or hand recording gives finite, ordered motion, or one message."""

import io
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from simlab import BadInput
from simlab.recordings.hand import read_hand
from simlab.recordings.hand.synthetic import reach_and_grasp
from simlab.recordings.joints import read_joint_log

ATTEMPTS = 80
TIME, POINTS = (array[:30] for array in reach_and_grasp()[:2])
ANGLES = np.sin(TIME[:, None] * [1, 2])
PATCHES = [b"", b"\0", b"\xff", b"\n", b"\r", b",", b";", b'"', b"#", b"-", b"9" * 400, b"e308", b",nan,", b",inf,"]


def table(names, *columns):
    np.savetxt(text := io.BytesIO(), np.column_stack(columns), "%.5f", ",", header=",".join(names), comments="")
    return text.getvalue()


def arrays(**content):
    np.savez(archive := io.BytesIO(), **content)
    return archive.getvalue()


def hug():
    frames = [
        {"index": index, "T_world_device": np.eye(4), "mano_hand_tracking": {"right": {"landmarks": points}}}
        for index, points in enumerate(POINTS)
    ]
    return pickle.dumps({"fps": 50.0, "frame_data": frames}, 4)


FILES = {
    "log.csv": table(["time", "q1", "q2", "tau1", "tau2"], TIME, ANGLES, 3 * ANGLES),
    "log.npz": arrays(times=TIME, positions=ANGLES, torques=3 * ANGLES),
    "hand.csv": table(["time", *(f"{axis}{n}" for n in range(21) for axis in "xyz")], TIME, POINTS.reshape(-1, 63)),
    "hand.npz": arrays(time=TIME, landmarks=POINTS),
    "hand.pkl": hug(),
}


def read(name, content):
    Path(name).write_bytes(content)
    if name.startswith("hand"):
        return read_hand(name)[:2]
    log = read_joint_log(name, ["joint1", "joint2"])
    return log.times, log.positions


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at, patch = rng.randrange(rng.choice([400, len(content)])), rng.choice([*PATCHES, rng.randbytes(1)])
        content[at : at + rng.choice([0, len(patch), len(patch), 30])] = patch
    return content[: rng.randrange(len(content))] if rng.random() < 0.1 else content


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_recording_is_read_or_refused(name):
    assert read(name, FILES[name])[0] == pytest.approx(TIME)
    rng, refused = random.Random(name), 0
    for _ in range(ATTEMPTS):
        try:
            times, values = read(name, damaged(FILES[name], rng))
        except BadInput:
            refused += 1
        else:
            assert np.isfinite(values).all() and np.isfinite(times).all() and (np.diff(times) > 0).all()
    assert refused >= ATTEMPTS / 10
