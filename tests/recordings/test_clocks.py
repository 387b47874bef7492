"""Which clock is true, which rows are the motion, and the count of those that are not.

The logs are synthetic, or made from the real Panda's and UR10's, which are read in place.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from simlab.errors import BadInput
from simlab.recordings.joints import JointLog, read_joint_log
from simlab.recordings.joints.repairs import repaired

T = np.arange(600) / 100
RATES = np.array([1, 2, 3])
SYNTHETIC = JointLog(T, np.sin(T[:, None] * RATES + 0.3), np.cos(T[:, None] * RATES + 0.3) * RATES)
Q, DQ = SYNTHETIC.positions, SYNTHETIC.velocities
REAL = {
    "panda": [f"joint{number}" for number in range(1, 8)],
    "ur10": [f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")],
}


@pytest.fixture(params=["synthetic", *REAL])
def log(request):
    if (robot := request.param) == "synthetic":
        return SYNTHETIC
    return real_log(request.getfixturevalue("shared_data"), robot)


@cache
def real_log(folder, robot):
    return read_joint_log(folder / f"{robot}_unisa" / f"{robot}_exciting_trajectory.db3", REAL[robot])


def read(clocks, positions=Q, velocities=None, description=None):
    """The log of a table with these columns, and what `repaired` says of it."""
    signals = {"q": positions} | ({} if velocities is None else {"dq": velocities})
    joints = [f"joint{number}" for number in range(1, positions.shape[1] + 1)]
    columns = clocks | {f"{word}{n}": one for word, block in signals.items() for n, one in enumerate(block.T, 1)}
    csv.write_csv(pa.table(columns), "log.csv")
    Path("log.toml").write_text(f'file = "log.csv"\n{description}')
    far = np.full(len(joints), 9.0)
    return repaired(read_joint_log("log.toml" if description else "log.csv", joints), joints, -far, far, far < 0)


def test_a_whole_log_needs_no_note(log):
    found, notes = read({"time": log.times}, log.positions, log.velocities)
    np.testing.assert_array_equal(found.times, log.times)
    assert notes == []


@pytest.mark.parametrize("with_velocities", [True, False])
@pytest.mark.parametrize("rounding", [np.floor, np.round])
@pytest.mark.parametrize(("start", "tick"), [(0, 1), (1.7e9 + 0.4, 1), (0.27, 0.1), (0, 0.05)])
def test_rounded_stamps_give_every_row_its_time(log, start, tick, rounding, with_velocities):
    stamps = rounding((log.times + start) / tick) * tick
    found, notes = read({"time": stamps}, log.positions, log.velocities if with_velocities else None)
    np.testing.assert_array_equal(found.positions, log.positions)
    np.testing.assert_allclose(found.times, log.times, atol=np.median(np.diff(log.times)))
    assert notes == [
        "Repaired log.csv: time is too coarse to tell the rows apart, so they were timed between its ticks"
    ]


def test_incomplete_rows_are_counted_and_keep_their_place_on_any_clock(log):
    holes = np.random.default_rng(0).choice(np.arange(1, len(log.times)), 290, replace=False)
    positions, kept = log.positions.copy(), np.delete(log.times, holes)
    positions[holes[:200], 1] = positions[holes[200:]] = np.nan
    step = log.times[-1] / (len(log.times) - 1)
    for clocks, description in (
        ({"time": log.times}, None),
        ({"time": log.times // 1}, None),
        ({}, f"time_step = {step}"),
    ):
        found, notes = read(clocks, positions, description=description)
        np.testing.assert_allclose(found.times, kept, atol=step)
        assert notes[0].endswith(f": incomplete rows were dropped (290 of {len(log.times):,})")


def test_coarse_stamps_on_uneven_rows_are_refused(log):
    rows = np.flatnonzero(np.sin(log.times * 2.3) > -0.6)
    with pytest.raises(BadInput, match=r"ticks only every 1 s.*log finer stamps"):
        read({"time": log.times[rows] // 1}, log.positions[rows])


def test_whole_milliseconds_are_not_taken_for_seconds():
    stamps = np.arange(600) // 2
    with pytest.raises(BadInput, match="time_ms"):
        read({"time": stamps})
    np.testing.assert_allclose(read({"time_ms": stamps})[0].times, np.arange(600) / 2000, atol=1e-9)


def test_each_dropped_row_is_counted_once():
    rows = np.r_[:600, 10, 20, 30]
    times, positions = T[rows], Q[rows]
    times[[50, 51]], positions[[51, 52, 53, 54], 0] = np.nan, np.nan
    read({"time": times}, positions)
    Path("log.csv").write_text(Path("log.csv").read_text() + "6.0,0.1")
    found = read_joint_log("log.csv", ["joint1", "joint2", "joint3"])
    assert len(found.times) == 595
    assert found.notes == (
        "last rows that are cut off were dropped (1 of 604)",
        "incomplete rows were dropped (4 of 604)",
        "rows with no time were dropped (1 of 604)",
        "rows that repeat a time stamp were dropped (3 of 604)",
    )


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        *[(name, 60) for name in ("time_min", "Time [min]", "t (minutes)", "elapsedMinutes", "time in min")],
        *[("time_h", 3600), ("time_days", 86400), ("timeMs", 1e-3), ("millis", 1e-3)],
    ],
)
def test_a_unit_anywhere_in_the_clocks_name_counts(name, seconds):
    found, _ = read({"min": T * 0, name: T / seconds, "q1_min": T * 0})
    np.testing.assert_allclose(found.times, T, atol=1e-9)


@pytest.mark.parametrize("seconds", [60, 86400])
def test_velocities_tell_a_unit_that_is_not_stated(log, seconds):
    found, _ = read({"time": 45000 + log.times / seconds}, log.positions, log.velocities)
    np.testing.assert_allclose(found.times, log.times, atol=1e-5)


def test_a_unit_that_cannot_be_seconds_is_refused():
    with pytest.raises(BadInput, match="too little for seconds"):
        read({"time": 45000 + T / 86400})
    milliseconds = np.arange(10_000) * 0.2
    with pytest.raises(BadInput, match="too much for seconds"):
        read({"time": milliseconds}, np.sin(milliseconds[:, None] / 1000 * RATES))
    assert read({"time": milliseconds}, np.sin(milliseconds[:, None] / 10 * RATES))[0].times[1] == 0.2


@pytest.mark.parametrize(
    ("start", "form"),
    [
        ("14:03:58", "%H:%M:%S.%f"),
        ("23:59:58", "%H:%M:%S.%f"),
        ("12:59:58", "%I:%M:%S.%f %p"),
        ("23:59:58", "%d/%m/%Y %H:%M:%S.%f"),
        ("00:00:58", "0 days %H:%M:%S.%f"),
        ("14:03:58", "%M:%S.%f"),
        ("14:03:58", "%H:%M:%S"),
    ],
)
def test_a_time_of_day_is_a_clock(start, form):
    moments = np.datetime64(f"2024-03-01T{start}") + np.arange(600) * np.timedelta64(10, "ms")
    found, _ = read({"Time (local)": [moment.strftime(form) for moment in moments.tolist()]})
    np.testing.assert_allclose(found.times, T, atol=1e-9)


@pytest.mark.parametrize("pace", [0.5, 0.8, 1.25, 2])
def test_a_clock_that_the_velocities_contradict_is_refused_or_gives_way(log, pace):
    with pytest.raises(BadInput, match="times as fast as its velocities say"):
        read({"time": log.times * pace}, log.positions, log.velocities)
    found, notes = read({"time": log.times * pace, "wall_time": log.times}, log.positions, log.velocities)
    np.testing.assert_array_equal(found.times, log.times)
    assert notes == ["Repaired log.csv: time does not keep time, so wall_time is the clock"]


def test_noisy_signals_do_not_contradict_a_true_clock():
    times, noise = np.arange(5000) / 1000, np.random.default_rng(0).normal(size=(2, 5000, 3))
    angles = times[:, None] * RATES
    for positions, velocities in (np.sin(angles) + 2e-3 * noise[0], 0), (np.sin(angles), 0.6 * noise[1]):
        signals = positions, np.cos(angles - 0.05) * RATES + velocities
        np.testing.assert_array_equal(read({"time": times}, *signals)[0].times, times)
        with pytest.raises(BadInput, match="times as fast"):
            read({"time": 1.5 * times}, *signals)


def test_the_simulations_own_clock_outranks_the_recorders():
    for clocks in (
        {"wall_time": 2 * T, "sim_time": T},
        {"%time": (2 * T + 1.7e9) * 1e9, "field.header.stamp": T * 1e9},
    ):
        np.testing.assert_allclose(read(clocks)[0].times, T, atol=1e-9)


def woven(log, rate, poses):
    """The times and positions of a log and of a second source, in the order of their times."""
    times = np.arange(0.0013, log.times[-1], 1 / rate)
    order = np.argsort(both := np.concatenate([log.times, times]))
    return {"time": both[order]}, np.vstack([log.positions, poses(times[:, None]) + 0 * log.positions[:1]])[order]


@pytest.mark.parametrize("rate", [2, 10, 100, 400])
@pytest.mark.parametrize("pose", [0, 0.4])
def test_a_second_source_of_one_pose_is_dropped(log, rate, pose):
    clocks, positions = woven(log, rate, lambda times: pose + 0 * times)
    found, notes = read(clocks, positions)
    np.testing.assert_array_equal(np.c_[found.times, found.positions], np.c_[log.times, log.positions])
    counts = f"({len(positions) - len(log.times):,} of {len(positions):,})"
    assert notes == [f"Repaired log.csv: rows from a second source that always sends one pose were dropped {counts}"]


@pytest.mark.parametrize("rate", [3, 10, 100, 400])
def test_a_second_source_that_moves_is_refused(log, rate):
    with pytest.raises(BadInput, match="two sources are woven together"):
        read(*woven(log, rate, lambda times: 0.5 * np.sin(times)))


@pytest.mark.parametrize(
    ("step", "positions"),
    [
        (0.01, 0.5 * (np.arange(600)[:, None] // [25, 25, 25] % 2)),
        (0.5, 0.5 * (np.arange(600)[:, None] % [2, 2, 2])),
        (0.01, 0.7 + 0.005 * (np.random.default_rng(0).random((600, 3)) < 0.1)),
        (0.01, Q + np.random.default_rng(0).normal(0, 0.02, Q.shape)),
        (0.01, np.maximum(np.sin(T[:, None] * [15, 15, 15]), 0)),
    ],
    ids=["steps", "waypoints", "last digit", "noise", "rests at home"],
)
def test_motions_that_go_to_and_fro_are_one_source(step, positions):
    assert len(read({"time": np.arange(600) * step}, positions)[0].times) == 600


EPISODES = np.repeat([4, 2, 9], [200, 250, 150])
SINCE_START = T - np.repeat(T[[0, 200, 450]], [200, 250, 150])
RESET = Q + EPISODES[:, None] / 10


@pytest.mark.parametrize(
    ("clocks", "description"),
    [
        ({"time": SINCE_START, "episode_index": EPISODES}, None),
        ({"time": T, "trial": [f"take {number}" for number in EPISODES]}, None),
        ({"time": SINCE_START, "done": np.isin(np.arange(600), [199, 449, 599]) * 1}, None),
        ({"episode": EPISODES}, "time_step = 0.01"),
    ],
)
def test_episodes_stay_apart(clocks, description):
    found, notes = read(clocks, RESET, DQ, description)
    assert (found.episode_starts, notes) == ((0, 200, 450), [])
    np.testing.assert_allclose(np.diff(found.times)[[199, 449]], 1)
    np.testing.assert_allclose(np.concatenate([one.times for one in found.episodes()]), SINCE_START, atol=1e-9)
    np.testing.assert_array_equal(found.one_motion().positions, RESET[:200])
    assert "only the first of its 3 episodes is used (200 of 600 rows)" in found.one_motion().notes[0]


def test_a_description_chooses_an_episode():
    clocks = {"time": SINCE_START, "episode": EPISODES}
    np.testing.assert_array_equal(read(clocks, RESET, description="episode = 2")[0].positions, RESET[200:450])
    with pytest.raises(BadInput, match=r"unknown episode 3.*valid: 4, 2, 9"):
        read(clocks, RESET, description="episode = 3")
    with pytest.raises(BadInput, match="no column that numbers episodes"):
        read({"time": T}, description="episode = 0")


def test_runs_that_nothing_numbers_are_refused_however_alike():
    twice = np.vstack([Q, Q + 0.002])
    with pytest.raises(BadInput, match="a column named episode"):
        read({"time": np.tile(T, 2)}, twice)


def test_an_angle_is_unwrapped_within_its_own_episode():
    angles = np.concatenate([2.5 + T[:300], -2.5 + T[:300]])[:, None]
    found, _ = read({"time": T, "episode": np.arange(600) // 300}, (angles + np.pi) % (2 * np.pi) - np.pi)
    np.testing.assert_allclose(found.positions, angles)


def test_a_flag_that_stays_up_ends_no_episode():
    assert read({"time": T, "done": (T % 2 > 1.5) * 1})[0].episode_starts == (0,)


def test_velocities_from_differences_of_a_slow_log_do_not_contradict_its_clock():
    times = np.arange(300) / 10
    positions = np.sin(times[:, None] * [5, 7, 9])
    assert len(read({"time": times}, positions, np.gradient(positions, times, axis=0))[0].times) == 300


def test_a_second_source_does_not_upset_a_coarse_clock():
    clocks, positions = woven(SYNTHETIC, 7, lambda times: 0 * times)
    np.testing.assert_allclose(read({"time": (clocks["time"] + 1e-9) // 0.5 / 2}, positions)[0].times, T, atol=1e-6)
