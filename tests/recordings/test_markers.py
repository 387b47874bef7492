"""Recordings of a cable's markers, as people save them."""

from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.io import savemat

from simlab.errors import BadInput
from simlab.recordings.markers import read_markers

TIMES = np.arange(20) / 120
POINTS = np.linspace([0.1, 0, 1], [1.2, 0, 1], 12) + 0.1 * np.sin(TIMES[:, None, None] + np.array([0, 1, 2]))


def table(columns):
    np.savetxt("cable.csv", np.column_stack(list(columns.values())), "%.9g", ",", header=",".join(columns), comments="")
    return "cable.csv"


def wide(pattern, points=POINTS):
    return dict(
        sorted(
            {
                pattern.format(marker, axis): points[:, marker, index]
                for marker in range(12)
                for index, axis in enumerate("xyz")
            }.items(),
            key=lambda item: item[0],
        )
    )


@pytest.mark.parametrize(
    "pattern", ["m{0}_{1}", "{1}{0}", "Marker {0}.{1}", "cable:p{0}:pos_{1}", "m{0}_p{1}", "m{0} ({1})"]
)
def test_a_table_is_read_in_the_order_of_its_markers_numbers(pattern):
    found = read_markers(table({"time": TIMES, **wide(pattern)}))
    assert found.period == pytest.approx(1 / 120, rel=1e-3) and found.clips[0] == pytest.approx(POINTS, abs=1e-7)


def test_units_clips_and_a_frame_rate_count():
    columns = {"clip": np.arange(20) // 10, **wide("m{0}_{1} [mm]", 1000 * POINTS)}
    found = read_markers(table(columns), fps=120)
    assert found.unit_stated and np.array(found.clips) == pytest.approx(POINTS.reshape(2, 10, 12, 3), abs=1e-7)
    with pytest.raises(BadInput, match="no clock"):
        read_markers("cable.csv")


def test_a_row_for_each_marker_with_some_missing():
    frame, marker = np.delete(np.indices((20, 12)).reshape(2, -1), [30, *range(60, 72)], axis=1)
    found = read_markers(
        table({"time": TIMES[frame], "marker": marker, **dict(zip("xyz", POINTS[frame, marker].T, strict=True))})
    )
    expected = POINTS.copy()
    expected[2, 6] = expected[5] = np.nan
    assert found.clips[0] == pytest.approx(expected, abs=1e-7, nan_ok=True)


def test_zeros_are_a_lost_marker_unless_it_rests_at_the_origin():
    points = POINTS - POINTS[:, :1]
    points[3:6, 4] = 0
    np.savez("cable.npz", positions=points, dt=0.01, clamped=[0, 1])
    found = read_markers("cable.npz")
    assert found.held == [0, 1] and np.argwhere(np.isnan(found.clips[0][..., 0])).tolist() == [[3, 4], [4, 4], [5, 4]]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"positions": POINTS}, "no clock"),
        ({"positions": POINTS, "dt": 10}, "10 s apart"),
        ({"positions": POINTS[..., :2], "dt": 0.01}, r"give it \(clips, frames, markers, 3\)"),
        ({"positions": POINTS, "dt": 0.01, "clamped": [0.5]}, "by their numbers"),
        ({"positions": np.zeros((5, 100, 3)), "dt": 0.01}, "over the limit of 64"),
        ({"times": TIMES, "q": TIMES}, "x, y and z column"),
        ({name: [] for name in ("time", "marker", "x", "y", "z")}, "too few markers"),
    ],
)
def test_what_is_no_recording_of_markers_is_refused(arrays, cause):
    np.savez("cable.npz", **arrays)
    with pytest.raises(BadInput, match=cause):
        read_markers("cable.npz")


CLIPS = POINTS.reshape(2, 10, 12, 3)


def as_hdf5():
    with h5py.File("cable.h5", "w") as file:
        file["take/positions"], file["take/velocities"], file["take/clamped"] = 1000 * CLIPS, 0 * POINTS, [0, 1]
        file["take/positions"].attrs["units"], file.attrs["dt"] = "mm", 1 / 120
    return "cable.h5"


def as_matlab():
    savemat("cable.mat", {"take": {"positions": CLIPS, "fps": 120, "clamped": [0, 1]}})
    return "cable.mat"


def as_npz(**arrays):
    np.savez("cable.npz", clamped=[0, 1], **arrays)
    return "cable.npz"


IN_CLIPS = {
    "hdf5": as_hdf5,
    "matlab": as_matlab,
    "a clock for each clip": lambda: as_npz(positions=CLIPS, times=TIMES.reshape(2, 10)),
    "columns": lambda: as_npz(clip=["b"] * 10 + ["a"] * 10, dt_ms=1000 / 120, **wide("m{0}_{1}")),
}


@pytest.mark.parametrize("form", IN_CLIPS)
def test_every_file_of_arrays_gives_its_clips_clock_and_held_markers(form):
    found = read_markers(IN_CLIPS[form]())
    assert (found.period, found.held) == (pytest.approx(1 / 120, rel=1e-3), [0, 1])
    assert np.array(found.clips) == pytest.approx(CLIPS)


def test_named_markers_in_long_form_go_by_their_numbers_even_if_the_first_frame_lacks_one():
    frame, marker = np.delete(np.indices((20, 12)).reshape(2, -1), 4, axis=1)
    columns = {"time": TIMES[frame], "marker": [f"M{number}" for number in marker]}
    parquet.write_table(pa.table(columns | dict(zip("xyz", POINTS[frame, marker].T, strict=True))), "cable.parquet")
    assert read_markers("cable.parquet").clips[0][1:] == pytest.approx(POINTS[1:])


def test_a_qualisys_export_states_its_rate_and_its_markers():
    above = "FREQUENCY\t120\nMARKER_NAMES\t" + "\t".join(f"c{number}" for number in range(12))
    np.savetxt("cable.tsv", POINTS.reshape(20, -1), "%.9f", "\t", header=above, comments="")
    found = read_markers("cable.tsv")
    assert found.period == pytest.approx(1 / 120, rel=1e-3) and found.clips[0] == pytest.approx(POINTS, abs=1e-7)


def test_the_zeros_of_a_lost_marker_are_not_blended_into_frames_that_are_retimed():
    times, points = TIMES + np.tile([0, 0.001], 10), POINTS.copy()
    points[7, 4] = 0
    [clip] = read_markers(table({"time": times, **wide("m{0}_{1}", points)})).clips
    assert np.isnan(clip[7, 4]).all() and np.nanmax(np.abs(clip - POINTS)) < 0.001


HEADER, ROWS = "time,marker,x,y,z\n", "".join(f"0.0{row // 4},{row % 4},0.{row % 4},0.5,1.5\n" for row in range(20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + ROWS + ROWS.replace("1.5", "1.6"), "row 21 gives a point of its frame again"),
        (HEADER + ROWS.replace("1.5", "1.5 m"), r"line 2, column 5 \(z\).*is not a number"),
        (HEADER.replace("z", "z [mm]") + ROWS, r"state a unit, and others do not \(x, y\)"),
        (HEADER.replace("marker", "x") + ROWS, "two columns are named 'x'"),
        (HEADER.replace("time", "speed") + ROWS, "no column `frame` or `time`"),
        (HEADER + "".join(f"{row / 99},{row % 12},1,2,3\n" for row in range(48)), "too few for 48 frames of 12"),
    ],
    ids=["two takes", "text", "one unit", "one name twice", "no frames", "a stamp for each row"],
)
def test_a_table_that_would_be_misread_is_refused(text, cause):
    Path("cable.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_markers("cable.csv")
