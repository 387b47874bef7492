import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simlab import BadInput
from simlab.npz import read_npz, write_npz
from simlab.physics.hand.ik import fit_hand
from simlab.physics.hand.model import hand_model
from simlab.physics.hand.motion import HandMotion, angles_between, landmarks_of, quaternions
from simlab.recordings.hand import read_hand
from simlab.recordings.hand.anatomy import CHAINS, DEFAULT_HAND, MIRROR, Skeleton, flexed, matrices
from simlab.recordings.hand.landmarks import Landmarks
from simlab.recordings.hand.synthetic import reach_and_grasp

MANO_ORDER = [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3, 4, 8, 12, 16, 20]


def random_hand(seed, frames=200):
    """Synthetic poses from flat to a fist, of a hand with bones of its own, facing any way."""
    rng = np.random.default_rng(seed)
    skeleton = Skeleton(DEFAULT_HAND.bases * 1.1, DEFAULT_HAND.lengths * rng.uniform(0.8, 1.2, (5, 3)))
    joints = flexed(rng.uniform(-0.1, 1.5, (frames, 5, 3)))
    joints[:, :, 0] = joints[:, :, 0] @ matrices(rng.uniform(-0.3, 0.3, (frames, 5, 1)) * [0, 0, 1])
    turned = skeleton.landmarks(joints) @ Rotation.random(frames, rng=rng).as_matrix()
    return skeleton, Landmarks(np.arange(frames) / 30, turned + rng.normal(size=(frames, 1, 3)))


@pytest.mark.parametrize("side", [1, MIRROR], ids=["right", "left"])
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_finds_the_bones_and_says_how_far_it_misses(seed, side):
    skeleton, landmarks = random_hand(seed)
    points = landmarks.points * side
    motion = fit_hand(landmarks._replace(points=points))
    misses = np.linalg.norm(landmarks_of(motion.skeleton, motion.poses) - points, axis=-1)
    assert motion.skeleton.lengths == pytest.approx(skeleton.lengths)
    assert motion.miss == pytest.approx([np.sqrt(np.mean(misses**2)), misses.max()])
    assert misses.max() < 0.001


def test_the_fit_misses_the_real_markers_by_a_few_millimetres(shared_data):
    motion = fit_hand(read_hand(shared_data / "hand_dfki" / "recording.tsv"))
    assert motion.miss[0] < 0.005
    assert angles_between(motion.poses[1:], motion.poses[:-1]).max() < 0.2  # no finger flips between solutions


@pytest.mark.parametrize("order", [range(20, -1, -1), MANO_ORDER], ids=["reversed", "mano"])
def test_landmarks_in_another_order_are_refused(order):
    landmarks = reach_and_grasp()
    with pytest.raises(BadInput, match="names and order"):
        fit_hand(landmarks._replace(points=landmarks.points[:, order]))


def test_the_model_has_the_skeletons_kinematics_and_its_mass():
    motion = fit_hand(random_hand(1)[1])
    model = hand_model(motion.skeleton, None, 0.05, 0.002, {}).model
    data = mujoco.MjData(model)
    data.qpos = motion.poses[5]
    mujoco.mj_kinematics(model, data)
    expected = landmarks_of(motion.skeleton, motion.poses)[5, [0, *CHAINS[:, :3].flat]]
    assert data.xpos[1:] == pytest.approx(expected, abs=1e-9)
    assert model.body_mass.sum() == pytest.approx(0.4)


def test_velocities_and_offsets_are_in_mujocos_axes():
    motion = fit_hand(random_hand(2)[1])
    model, times = hand_model(motion.skeleton, None, 0.05, 0.002, {}).model, motion.time[3:5]
    step = motion.velocity(times.mean(keepdims=True)) * np.diff(times)
    theirs, ours = motion.pose(times[:1])[0], motion.displaced(times[None, :1], step)
    mujoco.mj_integratePos(model, theirs, step[0], 1)
    assert ours[0, 0] == pytest.approx(theirs)
    assert theirs == pytest.approx(motion.poses[4])


def test_playback_turns_the_short_way_between_frames():
    motion = fit_hand(random_hand(3)[1])
    halfway = motion.pose(motion.time[:-1] + 1 / 60)
    whole = angles_between(motion.poses[:-1], motion.poses[1:])
    assert angles_between(motion.poses[:-1], halfway) == pytest.approx(whole / 2, abs=1e-6)
    assert np.linalg.norm(quaternions(halfway), axis=-1) == pytest.approx(1)


@pytest.fixture(scope="module")
def grasp():
    return fit_hand(reach_and_grasp())


def test_a_stored_motion_comes_back(grasp):
    again = HandMotion.from_bytes(grasp.to_bytes())
    assert np.allclose(again.poses, grasp.poses, atol=1e-7)
    assert np.array_equal(again.ball.position, grasp.ball.position)


@pytest.mark.parametrize("name", ["version", "time", "poses", "miss", "bases", "lengths", "ball"])
@pytest.mark.parametrize("spoil", [lambda a: a * np.nan, lambda a: a * 0 - 1, lambda a: a[None]])
def test_a_spoiled_stored_motion_is_refused(grasp, name, spoil):
    arrays = read_npz(grasp.to_bytes(), "motion")
    with pytest.raises(BadInput, match="hand's"):
        HandMotion.from_bytes(write_npz(arrays | {name: np.asarray(spoil(arrays[name]))}))
