"""PandaTracking, AllegroTracking and JointTracking."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, strategies as st

import simlab

PANDA, ALLEGRO, OWN = "PandaTracking-v0", "AllegroTracking-v0", "JointTracking-v0"
ARM = """
<robot name="arm">
  <link name="base"/>
  <link name="upper">
    <inertial>
      <origin xyz="0.15 0 0"/><mass value="2"/>
      <inertia ixx="0.01" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><mesh filename="package://arm/missing.stl"/></geometry></collision>
  </link>
  <link name="fore">
    <inertial>
      <origin xyz="0.1 0 0"/><mass value="1"/>
      <inertia ixx="0.004" iyy="0.008" izz="0.008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="40" velocity="3"/>
  </joint>
  <joint name="elbow" type="revolute">
    <origin xyz="0.3 0 0"/><parent link="upper"/><child link="fore"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1" effort="20" velocity="3"/>
  </joint>
</robot>
"""


@pytest.fixture
def own(tmp_path):
    """A synthetic two-joint arm and its log, whose elbow goes right to its limit."""
    folder = tmp_path / "robot"
    folder.mkdir()
    (folder / "arm.urdf").write_text(ARM)
    times = np.arange(121) / 100
    ease = 0.5 - 0.5 * np.cos(np.pi * times / 1.2)
    table = np.column_stack([times + 50, ease, 0.3 - 0.5 * ease])
    np.savetxt(folder / "log.csv", table, delimiter=",", header="time,elbow,shoulder", comments="")
    return {"model": folder / "arm.urdf", "reference": folder / "log.csv"}


def metrics(task, **config):
    return simlab.evaluate(task=task, seeds=[0], variation=0, **config).episodes[0].metrics


def test_the_robots_give_the_published_errors():
    assert metrics(PANDA, kp=1500, kd=50)["rmse"] == pytest.approx(0.005177, abs=5e-7)
    assert metrics(ALLEGRO, kp=5, kd=0.05)["rmse"] == pytest.approx(0.005772, rel=0.1)


def test_menageries_own_panda_tracks_as_ours_does(shared_data):
    theirs = metrics(PANDA, kp=1500, kd=50, model=shared_data / "menagerie/franka_emika_panda/panda_nohand.xml")
    assert theirs == pytest.approx(metrics(PANDA, kp=1500, kd=50), rel=1e-6)


@pytest.mark.parametrize("task", [PANDA, ALLEGRO])
def test_the_start_gains_fail_and_the_softest_that_training_finds_pass(task):
    result = simlab.train(task, seeds="0-1", budget=96, eval_seeds="200-203", threads=1)
    assert [episode.reason for episode in result.evidence.baseline] == ["missed"] * 4
    assert result.passed
    softer = simlab.evaluate(task=task, seeds="0-1", kp=0.5 * result.parameters["kp"], kd=result.parameters["kd"])
    assert not softer.passed

    env = result.skill.make_env()
    observation, info = env.reset(seed=200)
    while info["reason"] == "running":
        observation, *_, info = env.step(result.skill(observation))
    assert info["metrics"] == result.episodes[0].metrics


@given(actions=st.integers(1, 60), seed=st.integers(0, 99))
def test_pooled_errors_are_those_of_every_physics_step(actions, seed):
    """A second environment, which shows each physics step, gets each action ten times."""
    config = {"kp": 300, "kd": 3, "horizon": actions * 0.02, "dwell": 0.02}
    env, fine = gym.make(PANDA, **config), gym.make(PANDA, control_period=0.002, **config)
    env.reset(seed=seed)
    fine.reset(seed=seed)
    seen = []
    for action in np.random.default_rng(seed).uniform(-0.3, 0.3, (actions, 7)):
        _, reward, *_, info = env.step(action)
        seen += [fine.step(action)[0] for _ in range(10)]
    parts = env.unwrapped.split(seen)
    errors = np.abs(parts["position"] - parts["reference"])
    assert reward == pytest.approx(-np.sqrt(np.mean(errors[-10:] ** 2)))
    assert info["metrics"] == pytest.approx(
        {
            "rmse": np.sqrt(np.mean(errors**2)),
            "p95": np.percentile(errors, 95),
            "max_speed": np.abs(parts["velocity"]).max(),
            "velocity_rmse": np.sqrt(np.mean((parts["velocity"] - parts["reference_velocity"]) ** 2)),
            "final_error": errors[-10:].max(),
            "joint_rmse": np.sqrt(np.mean(errors**2, axis=0)).max(),
            "joint_miss_share": np.mean(errors > 0.18, axis=0).max(),
            "worst_joint": np.mean(errors**2, axis=0).argmax(),
        }
    )


def test_meeting_the_gates_is_not_enough_without_the_dwell():
    env = gym.make(PANDA, kp=1500, kd=50)
    env.reset(seed=0)
    for action in range(150):
        *_, terminated, _, info = env.step(np.eye(7)[0] * (action > 142))
    assert (terminated, info["reason"]) == (True, "missed")
    assert info["metrics"]["rmse"] < 0.045 and info["metrics"]["p95"] < 0.09 and info["metrics"]["max_speed"] < 4


def test_the_second_variant_moves_farther_and_scales_only_default_gains():
    ends = [simlab.evaluate(task=PANDA, seeds=[0], variation=0, variant=v, kd=7) for v in (0, 1)]
    assert [run.parameters for run in ends] == [{"kp": 35, "kd": 7}, {"kp": 26.25, "kd": 7}]
    assert [run.traces["result"][0]["observation"][-1, 14] for run in ends] == pytest.approx([0.18, 0.18 * 1.08])


def test_gains_for_each_world_are_never_mistaken_for_gains_for_each_joint():
    envs = gym.make_vec(PANDA, 7)
    with pytest.raises(ValueError, match="each world or each entry"):
        envs.reset(options={"parameters": {"kp": np.arange(1, 8)}})
    envs = gym.make_vec(PANDA, 2)
    envs.reset(options={"parameters": {"kp": [10, 20]}})
    assert [world["arrays"]["model.kp"] for world in envs.unwrapped.snapshot()["worlds"]] == [[10] * 7, [20] * 7]


def test_a_users_robot_follows_its_log_within_its_range(own):
    trace = simlab.evaluate(task=OWN, seeds="0-9", **own).traces["result"]
    wanted = np.array([one["observation"][:, 4:6] for one in trace.values()])
    assert trace[0]["time"][-1] == 1.2
    assert wanted[0, 0].tolist() == [0.3, 0]
    assert wanted[:, -1, 1].max() == pytest.approx(1)
    assert wanted[:, -1, 1].min() < 0.95


def test_a_pack_of_a_users_robot_needs_none_of_their_files(own, tmp_path):
    result = simlab.train(OWN, budget=64, eval_seeds="200-201", threads=1, output="out", **own)
    shutil.rmtree(tmp_path / "robot")
    assert result.passed
    assert result.evidence.summary["result"].mean_cost < result.evidence.summary["baseline"].mean_cost / 2
    assert simlab.verify_pack("out/skill-pack.zip").reproduction.status == "passed"
    assert not any(str(tmp_path).encode() in member for member in result.pack.members.values())
    skill = simlab.load_skill("out/skill-pack.zip")
    assert simlab.evaluate(skill, seeds="200-201").episodes == result.episodes
    assert skill.make_env().reset(seed=0)[0][:2].tolist() == [0.3, 0]


@pytest.mark.parametrize("field", ["model", "reference"])
def test_a_pack_cannot_name_a_file(own, tmp_path, field):
    import json

    from simlab.packs.manifest import with_manifest

    members = dict(simlab.train(OWN, budget=1, eval_seeds="200", **own).pack.members)
    spec = json.loads(members["problem.json"])
    spec["config"][field] = str(own[field])
    del members["manifest.json"]
    (tmp_path / "forged.zip").write_bytes(with_manifest(members | {"problem.json": json.dumps(spec).encode()}).zipped())
    assert "names a file outside it" in simlab.verify_pack("forged.zip").reproduction.detail
    with pytest.raises(ValueError, match="names a file outside it"):
        simlab.load_skill("forged.zip")


def test_joints_that_are_left_out_are_locked(own):
    assert gym.make(OWN, joints=["elbow"], **own).action_space.shape == (1,)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kp": [1, 2, 3]}, "3 numbers, for 2 joints: shoulder, elbow"),
        ({"kp": 9, "kp_bounds": (1, 5)}, "kp must be from 1 to 5"),
        ({"kd_bounds": (5, 1)}, "kd must be from"),
        ({"dwell": 2}, "too short"),
        ({"model": "panda"}, "joint1"),
        ({"reference": "nowhere.csv"}, "nowhere.csv"),
    ],
)
def test_a_setup_that_does_not_fit_is_refused_with_the_cause(own, changes, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(OWN, **own | changes)


def test_record_video_writes_a_film(tmp_path):
    pytest.importorskip("moviepy")
    import imageio_ffmpeg

    env = gym.wrappers.RecordVideo(gym.make(PANDA, horizon=0.2, render_mode="rgb_array"), "films", lambda _: True)
    env.reset(seed=0)
    while not env.step(np.zeros(7))[2]:
        pass
    env.close()
    [film] = (tmp_path / "films").glob("*.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(film)[0] >= 10


@pytest.mark.parametrize("task", [ALLEGRO, "HugTracking-v0"])
def test_a_batch_that_is_scored_on_several_threads_keeps_the_same_memory(task):
    """It is large enough for the task's own kernels to be shared out, and its worlds are out of step."""
    one, three = (gym.make_vec(task, 301, threads=threads, horizon=0.2, dwell=0.1) for threads in (1, 3))
    actions = np.random.default_rng(0).uniform(-1, 1, (12, *one.action_space.shape))
    for envs in (one, three):
        envs.reset(seed=0)
        envs.step(actions[0])
        envs.reset(options={"reset_mask": np.arange(301) == 7})
    for action in actions:
        assert np.array_equal(one.step(action)[1], three.step(action)[1])
        assert np.array_equal(one.unwrapped.batch.save().rows, three.unwrapped.batch.save().rows)
