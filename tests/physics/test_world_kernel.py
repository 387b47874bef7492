"""Small kernels in NumPy's memory, tried on the hand's playback against SciPy."""

import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import warp as wp
from scipy.spatial.transform import Rotation

from simlab.physics.hand.ik import fit_hand
from simlab.physics.hand.motion import PLAY, POSE, VELOCITY, quaternions
from simlab.physics.world_kernel import WorldJob
from simlab.recordings.hand.synthetic import reach_and_grasp


@pytest.fixture(scope="module")
def motion():
    return fit_hand(reach_and_grasp())


def drawn(motion, worlds, steps, reach=1.0):
    """Times, some of them outside the motion, and offsets."""
    rng = np.random.default_rng(worlds)
    return rng.uniform(-0.5, motion.time[-1] + 0.5, (worlds, steps)), rng.uniform(-reach, reach, (worlds, VELOCITY))


@pytest.mark.parametrize("reach", [0, 4e-4, 2])
def test_playback_interpolates_the_frames_and_then_turns_each_joint(motion, reach):
    times, offsets = drawn(motion, 40, 1, reach)
    linear = np.column_stack([np.interp(times[:, 0], motion.time, column) for column in motion.poses.T])
    turns = Rotation.from_quat(quaternions(linear).reshape(-1, 4), scalar_first=True)
    turns = turns * Rotation.from_rotvec(offsets[:, 3:].reshape(-1, 3))
    expected = np.hstack([linear[:, :3] + offsets[:, :3], turns.as_quat(scalar_first=True).reshape(40, -1)])
    assert motion.displaced(times, offsets)[:, 0] == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize(("worlds", "steps"), [(0, 5), (2, 2000), (301, 10)])
def test_a_world_has_the_same_bits_on_any_number_of_threads_and_in_any_layout(motion, worlds, steps):
    times, offsets = drawn(motion, worlds, steps)
    alone = motion.displaced(times, offsets)
    assert alone.shape == (worlds, steps, POSE)
    assert np.array_equal(motion.displaced(times, offsets, threads=5), alone)
    assert np.array_equal(motion.displaced(np.asfortranarray(times)[::-1], offsets[::-1], threads=2), alone[::-1])


def test_callers_on_several_threads_do_not_disturb_each_other(motion):
    calls = [drawn(motion, worlds, 10) for worlds in range(1, 200, 3)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda call: motion.displaced(*call), calls))
    assert all(np.array_equal(poses, motion.displaced(*call)) for poses, call in zip(together, calls, strict=True))


def test_a_kernel_runs_while_a_graph_is_captured_as_one_is_for_a_new_newton_engine(motion):
    times, offsets = drawn(motion, 3, 10)
    expected = motion.displaced(times, offsets)
    with wp.ScopedCapture(device="cpu"):
        meanwhile = motion.displaced(times[::-1], offsets[::-1])
    assert np.array_equal(meanwhile, expected[::-1])


@pytest.mark.parametrize("wrists", [np.zeros((9, 3), np.float32), np.zeros((9, 2)), np.zeros(9), np.zeros((3, 9)).T])
def test_an_array_that_the_kernel_would_misread_is_refused(motion, wrists):
    with pytest.raises(TypeError, match="frame_wrists"):
        WorldJob(PLAY).give({"frame_wrists": wrists})


def test_helper_threads_serve_several_callers_and_come_back_after_a_sleep_or_a_fork(motion):
    times, offsets = drawn(motion, 301, 10)
    expected = motion.displaced(times, offsets)

    def agrees(threads):
        time.sleep(0.002 * (threads % 2))
        return np.array_equal(motion.displaced(times, offsets, threads), expected)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(agrees, [2, 3, 7, 4] * 10))
    assert agrees(4)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not agrees(4)))
    child.start()
    child.join(60)
    assert child.exitcode == 0
