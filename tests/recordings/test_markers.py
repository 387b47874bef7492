"""Recordings of a cable's markers, as people save them."""

import numpy as np
import pytest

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


@pytest.mark.parametrize("pattern", ["m{0}_{1}", "{1}{0}", "Marker {0}.{1}", "cable:p{0}:pos_{1}"])
def test_a_table_is_read_in_the_order_of_its_markers_numbers(pattern):
    found = read_markers(table({"time": TIMES, **wide(pattern)}))
    assert found.period == pytest.approx(1 / 120, rel=1e-3) and found.clips[0] == pytest.approx(POINTS, abs=1e-7)


def test_units_clips_and_a_frame_rate_count():
    columns = {"clip": np.arange(20) // 10, **wide("m{0}_{1} [mm]", 1000 * POINTS)}
    found = read_markers(table(columns), fps=120)
    assert found.unit_stated and np.array(found.clips) == pytest.approx(POINTS.reshape(2, 10, 12, 3), abs=1e-7)
    with pytest.raises(BadInput, match="no time column"):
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
    ],
)
def test_what_is_no_recording_of_markers_is_refused(arrays, cause):
    np.savez("cable.npz", **arrays)
    with pytest.raises(BadInput, match=cause):
        read_markers("cable.npz")
