from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from simlab import BadInput
from simlab.physics.hand.motion import angles_between, landmarks_of
from simlab.recordings.hand.anatomy import BONE_RADIUS, CHAINS
from simlab.recordings.hand.synthetic import BALL_RADIUS, reach_and_grasp

TASK = "HugTracking-v0"
TIME, POINTS, BALL, _ = reach_and_grasp()


def recording(frames, **more):
    """Some frames of the synthetic grasp, as a user's file."""
    np.savez("hand.npz", landmarks=POINTS[frames], time=TIME[frames], **more)
    return "hand.npz"


def episode(env, seed=0, action=0.0):
    """Each observation's parts, and the last info."""
    env.reset(seed=seed)
    seen, ended = [], False
    while not ended:
        observation, _, ended, _, info = env.step(np.full(51, action))
        seen.append(observation)
    return env.unwrapped.split(np.array(seen)), info


def start_times(split, **config):
    envs = gym.make_vec(TASK, 60, split=split, **config)
    envs.reset(seed=0)
    return envs.unwrapped.batch.worlds["start"]


def test_metrics_pool_every_physics_step():
    seen, info = episode(gym.make(TASK, control_period=0.002, horizon=1))
    wrist = np.linalg.norm((seen["position"] - seen["reference"])[:, :3], axis=1)
    speeds = np.linalg.norm(seen["velocity"].reshape(500, 17, 3), axis=-1)
    expected = {
        "wrist_rmse": np.sqrt(np.mean(wrist**2)),
        "wrist_p95": np.percentile(wrist, 95),
        "finger_rmse": np.sqrt(np.mean(angles_between(seen["position"], seen["reference"])[:, 1:] ** 2)),
        "max_wrist_speed": speeds[:, 0].max(),
        "max_joint_speed": speeds[:, 1:].max(),
        "max_object_speed": np.linalg.norm(seen["object_velocity"], axis=1).max(),
    }
    for metrics in (info["metrics"], episode(gym.make(TASK, horizon=1))[1]["metrics"]):
        assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_the_synthetic_hand_closes_every_finger_on_the_ball_and_is_labelled():
    env = gym.make(TASK, horizon=8, wrist_kp=2000)
    seen, info = episode(env)
    tips = landmarks_of(env.unwrapped.task.motion.skeleton, seen["position"])[:, CHAINS[:, -1]]
    gaps = np.linalg.norm(tips - seen["object_position"][:, None], axis=-1) - BALL_RADIUS - BONE_RADIUS
    assert info["reason"] == "success"
    assert gaps.max(axis=1).min() < 0.005
    assert gaps.min() > -0.002
    assert "Synthetic" in env.unwrapped.task.labels[0]


def test_the_ball_is_solid():
    config = {"recording": recording(slice(151), object_position=np.add(BALL.position, [0.01, 0.02, 0.02]))}
    moved = episode(gym.make(TASK, **config))[0]["object_position"]
    assert np.linalg.norm(moved[-1] - moved[0]) > 0.005


def test_an_action_offsets_the_targets_and_the_hand_does_not_sag():
    np.savez("still.npz", landmarks=POINTS[[0] * 200], fps=50)
    seen, info = episode(gym.make(TASK, recording="still.npz"), action=0.5)
    assert seen["position"][-1, :3] - seen["reference"][-1, :3] == pytest.approx([0.025] * 3, abs=1e-6)
    assert angles_between(seen["position"], seen["reference"])[-1] == pytest.approx(0.1 * np.sqrt(3), abs=1e-5)
    assert info["reason"] == "missed"
    assert "object_position" not in seen


@pytest.mark.parametrize(
    ("gains", "gate"),
    [({"wrist_kp": 20}, "wrist_rmse"), ({"finger_kp": 0.1, "finger_kd": 3, "finger_rmse": 0.1}, "finger_rmse")],
)
def test_slack_drives_miss_their_gate(gains, gate):
    env = gym.make(TASK, recording=recording(slice(151)), **gains)
    info = episode(env)[1]
    assert info["reason"] == "missed"
    assert info["metrics"][gate] > getattr(env.unwrapped.task.config, gate)


@pytest.mark.parametrize(
    "frames", [slice(None), slice(301), np.r_[:200, 230:300, 320:520]], ids=["long", "6 s", "gaps"]
)
def test_the_parts_share_no_motion_and_no_episode_crosses_a_gap(frames):
    training, held_out = (start_times(split, recording=recording(frames)) for split in ("training", "held_out"))
    assert training.max() + 3 <= held_out.min() + 1e-9
    for start in (*training, *held_out):
        assert np.count_nonzero(np.abs(TIME[frames] - start - 1.5) < 1.501) == 151


def test_a_recording_too_short_to_cut_runs_and_is_labelled():
    env = gym.make(TASK, recording=recording(slice(200)), split="held_out")
    assert episode(env)[1]["time"] == 3
    assert any(label.startswith("Not held out") for label in env.unwrapped.task.labels)


@pytest.mark.parametrize(
    ("frames", "cause"), [(slice(100), r"too short.* 1\.980 s"), (np.r_[:120, 150:290], r"long gaps.* 2\.780 s")]
)
def test_a_recording_that_fills_no_episode_is_refused(frames, cause):
    with pytest.raises(BadInput, match=cause):
        gym.make(TASK, recording=recording(frames))


def test_the_real_recording_trains_and_its_pack_runs_without_it(cli, shared_data):
    Path("hand.tsv").symlink_to(shared_data / "hand_dfki" / "recording.tsv")
    settings = "--set", 'recording="hand.tsv"', "--set", 'objective="accurate"'
    result = cli("train", TASK, *settings, "--seeds", "0", "--threads", 1, "--output", "out", "--json")
    held_out, baseline = ([one["metrics"] for one in result[name]] for name in ("episodes", "baseline"))
    assert result["passed"]
    assert max(one["wrist_rmse"] for one in held_out) < 0.010 < min(one["wrist_rmse"] for one in baseline)
    assert min(one["start_time"] for one in held_out) > 0.7 * 59.9
    Path("hand.tsv").unlink()
    cli("verify-pack", "out/skill-pack.zip")
