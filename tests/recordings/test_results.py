"""What a recording's episodes, clock and dropped rows come to in a command's result."""

import numpy as np
import pytest

import simlab
from simlab.recordings.hand.synthetic import reach_and_grasp
from simlab.recordings.joints import read_joint_log

JOINTS = [f"joint{number}" for number in range(1, 8)]


@pytest.fixture
def panda(shared_data):
    return read_joint_log(shared_data / "panda_unisa" / "panda_exciting_trajectory.db3", JOINTS)


def identify(**arrays):
    np.savez("log.npz", **arrays)
    return simlab.identify("log.npz", "panda")


def test_the_real_panda_is_identified_from_rounded_stamps_and_its_dropped_rows_are_counted(panda):
    torques = panda.torques.copy()
    torques[100:700:50, 3] = np.nan
    result = identify(time=panda.times // 1, q=panda.positions, dq=panda.velocities, tau=torques)
    assert result.passed
    assert "Repaired log.npz: incomplete rows were dropped (12 of 727)" in result.evidence.labels


def test_currents_are_named_as_such(panda):
    with pytest.raises(simlab.BadInput, match=r"only motor currents.*torque_unit"):
        identify(time=panda.times, actual_q=panda.positions, actual_current=panda.torques / 10)


def test_tracking_follows_the_first_episode_alone(call):
    times = np.arange(100) / 50
    first = np.array([0, -0.8, 0, -2.3, 0, 1.6, 0.8]) + 0.1 * np.sin(times[:, None])
    np.savez("one.npz", time=times, q=first)
    np.savez("two.npz", time=np.tile(times, 2), q=np.vstack([first, first + 0.4]), episode=np.arange(200) // 100)
    one, two = (
        call("run", "JointTracking-v0", "--set", "model=panda", "--set", f"reference={name}", "--json")
        for name in ("one.npz", "two.npz")
    )
    assert two["episodes"] == one["episodes"]
    assert "only the first of its 2 episodes is used (100 of 200 rows)" in " ".join(two["labels"])


def test_a_hands_lost_frames_are_counted(call):
    time, points, *_ = reach_and_grasp()
    points[10:13] = np.nan
    np.savez("hand.npz", time=time[:200], landmarks=points[:200])
    result = call("run", "HugTracking-v0", "--set", "recording=hand.npz", "--json")
    assert "Repaired the recording: frames in which the hand is lost were dropped (3)" in result["labels"]
