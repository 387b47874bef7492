"""Every file here is synthetic, but for the one real recording, which is read in place."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

from simlab import BadInput
from simlab.recordings.hand import read_hand
from simlab.recordings.hand.anatomy import FINGERS, palm_axes
from simlab.recordings.hand.plain_pickle import load_plain
from simlab.recordings.hand.synthetic import reach_and_grasp

TIME, POINTS = (array[:120] for array in reach_and_grasp()[:2])
NUMBERED = [f"{axis}{landmark}" for landmark in range(21) for axis in "xyz"]
ANATOMICAL = ["WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"] + [
    f"{finger}_{joint}"
    for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
    for joint in ("MCP", "PIP", "DIP", "TIP")
]


def table(names, points=POINTS, first=("time", TIME), separator=",", above=""):
    """`names` are those of the points' columns. With any, all columns but the first are shuffled."""
    values = points.reshape(len(points), -1)
    order = np.random.default_rng(0).permutation(len(names)) if names else slice(None)
    header = separator.join([first[0], *np.array(names)[order]]) if names else ""
    np.savetxt(
        "hand.csv", np.column_stack([first[1], values[:, order]]), "%.7f", separator, "\n", above + header, "", ""
    )
    return "hand.csv"


def arrays(**content):
    np.savez("hand.npz", **{"landmarks": POINTS, "time": TIME} | content)
    return "hand.npz"


def hug(protocol=4, lost=(), properties=None):
    frames = []
    for index, points in enumerate(POINTS):
        device = np.eye(4)
        device[:3, :3], device[:3, 3] = Rotation.from_rotvec([0.3, index / 99, -1]).as_matrix(), [0.2, index / 500, 1.5]
        right = {
            "landmarks": np.asfortranarray((points - device[:3, 3]) @ device[:3, :3]),
            "pose": np.zeros((1, 15, 3)),
        }
        hands = {"left": None} if index in lost else {"right": right}
        frames.append({"index": np.int64(index + 7), "T_world_device": device, "mano_hand_tracking": hands})
    Path("take").mkdir(exist_ok=True)
    Path("take/aria_data.pkl").write_bytes(pickle.dumps({"fps": np.float32(50), "frame_data": frames}, protocol))
    if properties:
        Path("take/properties.json").write_text(json.dumps(properties))
    return "take"


def markers(side=1):
    palm, columns = palm_axes(POINTS), {}
    for name, offset in {"top": [0.07, 0, 0.01], "left": [0.025, 0.016, 0.01], "right": [0.025, -0.016, 0.01]}.items():
        columns[f"hand_{name}"] = POINTS[:, 0] + palm @ offset
    for number, finger in enumerate(FINGERS):
        columns[f"{finger}_tip"] = POINTS[:, 4 * number + 4]
        columns[f"{finger}_middle"] = POINTS[:, 4 * number + (2 if number else 3)]
    return columns.keys(), np.stack(list(columns.values()), axis=1) * [1000, 1000 * side, 1000]


SAME_RECORDING = {
    "numbered": lambda: table(NUMBERED),
    "named": lambda: table([f"{name}.{axis}" for name in ANATOMICAL for axis in "XYZ"], separator=";"),
    "no header": lambda: table([], separator=" "),
    "millimetres": lambda: table([f"{name} [mm]" for name in NUMBERED], POINTS * 1000, above="Take 3\n\n"),
    "milliseconds": lambda: table(NUMBERED, first=("Timestamp (ms)", 1e6 + TIME * 1000)),
    "frame numbers": lambda: table(NUMBERED, first=("frame", 5 + np.arange(120))),
    "npz": arrays,
    "centimetres": lambda: arrays(landmarks=POINTS.reshape(-1, 63) * 100),
    "inches": lambda: arrays(landmarks=POINTS / 0.0254),
    **{f"hug {protocol}": lambda protocol=protocol: hug(protocol) for protocol in (2, 4, 5)},
}


@pytest.mark.parametrize("form", SAME_RECORDING)
def test_every_form_gives_the_same_landmarks_and_a_clock_outranks_fps(form):
    read = read_hand(SAME_RECORDING[form](), fps=50 if form == "frame numbers" else 31)
    assert read.time == pytest.approx(TIME, abs=1e-6)
    assert np.allclose(read.points, POINTS, atol=1e-6)
    assert read.ball is None


def test_hug_gives_the_ball_and_leaves_out_frames_with_no_right_hand():
    read = read_hand(hug(lost=(3, 4), properties={"world_position": [0, 0, 0.8], "mass_kg": 0.3, "name": "ball"}))
    assert (read.ball.position.tolist(), read.ball.mass) == ([0, 0, 0.8], 0.3)
    assert read.time == pytest.approx(np.delete(TIME, [3, 4]))


@pytest.mark.parametrize("side", [1, -1], ids=["right", "left"])
@pytest.mark.parametrize("header", [True, False])
def test_markers_place_the_wrist(side, header):
    names, points = markers(side)
    points[40:44, 3] = 0  # how Qualisys writes a lost marker
    above = "FREQUENCY\t50\nMARKER_NAMES\t" + "\t".join(names) + "\n"
    headers = [f"{name} {axis}" for name in names for axis in "XYZ"] if header else []
    first = ("Frame", np.arange(120)) if header else ("", TIME)
    read = read_hand(table(headers, points, first, "\t", above))
    misses = np.linalg.norm(read.points - POINTS * [1, side, 1], axis=-1)
    assert read.time == pytest.approx(TIME)
    assert misses[:, [4, 8, 20]].max() < 0.001
    assert misses[:, [0, 5, 9, 13, 17]].max() < 0.015


def test_a_short_gap_in_a_finger_is_bridged_and_a_long_one_is_left_out():
    points = POINTS.copy()
    points[10:14, 8] = points[50:105, 12] = np.nan
    read = read_hand(arrays(landmarks=points))
    kept = np.r_[:50, 105:120]
    assert read.time == pytest.approx(TIME[kept])
    assert np.allclose(read.points, POINTS[kept], atol=0.001)


def test_the_real_recording_keeps_every_frame(shared_data):
    read = read_hand(shared_data / "hand_dfki" / "recording.tsv")
    assert read.time == pytest.approx(np.arange(6000) / 100)
    assert np.flatnonzero(np.isnan(read.points).any(axis=(0, 2))).tolist() == [2, 7, 11, 15, 19]
    assert 0.12 < np.linalg.norm(read.points[:, 12] - read.points[:, 0], axis=1).mean() < 0.22


BAD = {
    "set the config field `fps`": lambda: table(NUMBERED, first=("frame", np.arange(120))),
    "fits none of metres": lambda: arrays(landmarks=POINTS * 4000),
    "give times in seconds": lambda: arrays(time=TIME * 1000),
    "does not at frame 61": lambda: arrays(time=TIME % 1.2),
    "this has 1": lambda: arrays(landmarks=POINTS[:1], time=TIME[:1]),
    "fewer than 2 frames": lambda: arrays(landmarks=POINTS * 0),
    "must hold 120 numbers": lambda: arrays(time=TIME[1:]),
    r"shape \(frames, 21, 3\)": lambda: arrays(landmarks=POINTS[:, 1:]),
    "never comes within": lambda: arrays(object_position=[0, 0, 800]),
    "20 points": lambda: table(NUMBERED[3:], POINTS[:, 1:]),
    "three dimensions": lambda: table([name for name in NUMBERED if "z" not in name], POINTS[..., :2]),
    "two columns are named": lambda: table([*NUMBERED[:-1], "x0"]),
    "no frame has a `right`": lambda: hug(lost=range(120)),
    "mass_kg must be": lambda: hug(properties={"world_position": [0, 0, 1], "mass_kg": 202.2}),
    "folder with no aria_data.pkl": lambda: ".",
    "No such file": lambda: "missing.csv",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_recording_names_its_fault(cause):
    with pytest.raises(BadInput, match=cause):
        read_hand(BAD[cause]())


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


def test_a_pickle_that_asks_for_code_is_refused_unrun():
    Path("aria_data.pkl").write_bytes(pickle.dumps({"fps": 30, "frame_data": [MakesAFolder()]}))
    with pytest.raises(BadInput, match=r"asks for code, '\w+\.mkdir'"):
        read_hand(".")
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(np.array([None])), "only arrays of numbers"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "more objects than it holds"),
        (b"\x80\x04N" + b"N\x86" * 1000 + b".", "nested too deeply"),
    ],
    ids=["objects", "memo", "nesting"],
)
def test_a_pickle_past_the_limits_is_refused(content, cause):
    with pytest.raises(BadInput, match=cause):
        load_plain(content)


@given(st.integers(2, 5), st.data())
def test_a_pickle_is_read_whole_and_refused_when_cut_short(protocol, data):
    array = np.arange(24, dtype=">f4").reshape(2, 3, 4).transpose(data.draw(st.permutations(range(3))))
    content = pickle.dumps({"array": array}, protocol)
    assert np.array_equal(load_plain(content)["array"], array)
    with pytest.raises(BadInput, match="not a readable pickle"):
        load_plain(content[: data.draw(st.integers(0, len(content) - 1))])
