"""Every file here is synthetic, but for the one real recording, which is read in place."""

import json
import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from pyarrow import parquet
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from simlab import BadInput
from simlab.physics.hand.ik import fit_hand
from simlab.physics.hand.motion import HandMotion, angles_between, landmarks_of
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


def long_form(labels=range(21), first=("frame", range(120)), rows=slice(None), label="landmark"):
    lines = [
        f"{frame},{name},{x},{y},{z},0.9"
        for frame, points in zip(first[1], POINTS, strict=True)
        for name, (x, y, z) in zip(labels, points, strict=True)
    ]
    Path("hand.csv").write_text("\n".join([f"{first[0]},{label},x,y,z,visibility", *np.array(lines)[rows]]))
    return "hand.csv"


def saved(name, save, *content):
    save(name, *content)
    return name


def as_hdf5(name, content):
    with h5py.File(name, "w") as file:
        file.update(content)


def as_parquet(name, columns):
    parquet.write_table(pa.table(columns), name)


FLAT = dict(zip("xyz", POINTS.reshape(-1, 3).T, strict=True))
MORE_FORMS = {
    "npy": lambda: saved("hand.npy", np.save, POINTS),
    "long form": long_form,
    "long form from 1, shuffled": lambda: long_form(range(1, 22), rows=np.random.default_rng(0).permutation(2520)),
    "long form by name and time": lambda: long_form(ANATOMICAL, ("time_ms", TIME * 1000), label="joint_name"),
    "long form as parquet": lambda: saved(
        "hand.parquet", as_parquet, {"frame": np.arange(2520) // 21, "landmark": ANATOMICAL * 120} | FLAT
    ),
    "parquet lists": lambda: saved("hand.parquet", as_parquet, {"time": TIME, "landmarks": POINTS.tolist()}),
    "hdf5": lambda: saved("hand.h5", as_hdf5, {"right/landmarks": POINTS, "right/time": TIME}),
    "matlab, frames last": lambda: saved("hand.mat", savemat, {"points": np.moveaxis(POINTS, 0, 2)}),
    "minutes": lambda: arrays(time_min=TIME / 60, time=np.array("unknown")),
}


@pytest.mark.parametrize("form", MORE_FORMS)
def test_long_forms_and_named_arrays_give_the_same_landmarks(form):
    read = read_hand(MORE_FORMS[form](), fps=50)
    assert read.time == pytest.approx(TIME, abs=1e-6)
    assert np.allclose(read.points, POINTS, atol=1e-6)
    assert read.repairs.notes() == []


def test_a_long_form_with_two_hands_is_refused():
    with pytest.raises(BadInput, match="row 2521 gives a point of its frame again"):
        read_hand(long_form(rows=np.tile(np.arange(2520), 2)), fps=50)


def test_every_frame_that_is_dropped_or_filled_in_is_counted_and_stored():
    points, time = POINTS.copy(), TIME.copy()
    points[:3] = points[10:14, 8] = points[50:105, 12] = points[20:, 19] = time[[30, 31]] = np.nan
    motion = HandMotion.from_bytes(fit_hand(read_hand(arrays(landmarks=points, time=time))).to_bytes())
    assert len(motion.time) == 120 - 2 - 3 - 55
    assert [note.removeprefix("Repaired the recording: ") for note in motion.repairs.notes()] == [
        "frames with no time were dropped (2)",
        "frames in which the hand is lost were dropped (3)",
        "frames in which a finger is lost for over 1 s were dropped (55)",
        "frames in which a finger is lost briefly were filled in (4)",
        "landmarks that are lost in most frames were ignored (1)",
    ]


@pytest.mark.parametrize("time", [TIME, TIME % 1.2])
def test_episodes_are_a_gap_apart(time):
    assert np.diff(read_hand(arrays(time=time, episode=np.arange(120) // 60)).time)[58:61] == pytest.approx(
        [0.02, 1, 0.02]
    )


def in_a_picture(points, width, aspect):
    """As a tracker gives them for a picture this many metres wide, with depth from the wrist and in units of x."""
    centred = points - points.mean(axis=(0, 1))
    centred[..., 2] -= centred[:, :1, 2]
    return centred / width * [1, -aspect, -1] + [0.5, 0.5, 0]


@pytest.mark.parametrize("aspect", [16 / 9, 4 / 3, 1, 9 / 16])
@pytest.mark.parametrize("width", [0.4, 1, 1.4, 4, 30])
@pytest.mark.parametrize("pixels", [1, 1280])
def test_image_coordinates_are_refused_at_any_size(width, aspect, pixels):
    with pytest.raises(BadInput, match="are image coordinates"):
        read_hand(arrays(landmarks=in_a_picture(POINTS, width, aspect) * pixels))


@pytest.mark.parametrize("aspect", [16 / 9, 4 / 3, 9 / 16])
def test_image_coordinates_with_a_depth_of_their_own_are_refused(aspect):
    with pytest.raises(BadInput, match=r"look like image coordinates.*stretched 1\.[37]"):
        read_hand(arrays(landmarks=POINTS * [1, aspect, 1]))


@pytest.mark.parametrize("noise", [[0, 0, 0], [1, 1, 1], [0.3, 0.3, 3], [1, 1, 8], [0, 0, 2]])
def test_places_in_space_are_not_taken_for_a_picture(noise):
    errors = np.random.default_rng(0).normal(size=POINTS.shape) * noise / 1000
    for points in POINTS + np.array([0.4, 0.4, -0.3]), POINTS - POINTS[:, :1], np.tile(POINTS[:1], (120, 1, 1)):
        assert len(read_hand(arrays(landmarks=points + errors)).time) == 120


def test_text_in_a_landmarks_column_is_no_lost_landmark():
    header, *rows = Path(table(NUMBERED)).read_text().splitlines()
    Path("hand.csv").write_text("\n".join([header, *(f"{row} m" for row in rows)]))
    with pytest.raises(BadInput, match=r"line 2, column 64.*is not a number"):
        read_hand("hand.csv")


def test_jitter_is_smoothed_away_and_the_miss_is_still_that_of_the_landmarks():
    clean = fit_hand(read_hand(arrays()))
    noisy = fit_hand(read_hand(arrays(landmarks=POINTS + np.random.default_rng(0).normal(0, 0.002, POINTS.shape))))
    errors = landmarks_of(noisy.skeleton, noisy.poses) - POINTS
    assert (clean.repairs.smoothed, noisy.repairs.smoothed) == (0, 120)
    assert errors.std() < 0.001 < 0.003 < noisy.miss[0]
    assert np.median(angles_between(noisy.poses[1:], noisy.poses[:-1])) < 0.03
