"""The tasks' contract on the Newton engine, through Gymnasium."""

import copy
import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

PANDA, ALLEGRO = "simlab:PandaTracking-v0", "simlab:AllegroTracking-v0"


def observations(env, actions):
    return np.array([env.step(action)[0] for action in actions])


@pytest.mark.parametrize(("task", "kp", "kd", "rmse"), [(PANDA, 1500, 50, 0.005177), (ALLEGRO, 5, 0.05, 0.006221)])
def test_tracking_gives_the_error_that_mujoco_gives(task, kp, kd, rmse):
    env = gym.make(task, engine="newton", variation=0)
    env.reset(seed=0, options={"parameters": {"kp": kp, "kd": kd}})
    for _ in range(150):
        info = env.step(np.zeros(env.action_space.shape))[4]
    assert info["reason"] == "success"
    assert info["metrics"]["rmse"] == pytest.approx(rmse, rel=1e-3)


def test_a_snapshot_and_a_copy_go_on_alike():
    env, other = (gym.make(PANDA, engine="newton") for _ in range(2))
    actions = np.random.default_rng(0).uniform(-1, 1, (27, 7))
    env.reset(seed=3)
    observations(env, actions[:7])
    other.reset(seed=4)
    other.unwrapped.restore(json.loads(json.dumps(env.unwrapped.snapshot())))
    twin, expected = copy.deepcopy(env), observations(env, actions[7:])
    assert np.array_equal(observations(other, actions[7:]), expected)
    assert np.array_equal(observations(twin, actions[7:]), expected)


def test_a_world_of_a_batch_runs_and_resets_as_it_does_alone():
    config = {"engine": "newton", "horizon": 0.4}
    env, envs = gym.make(PANDA, **config), gym.make_vec(PANDA, 5, **config)
    assert np.array_equal(envs.reset(seed=2)[0][3], env.reset(seed=5)[0])
    ended, episodes = False, 0
    for actions in np.random.default_rng(0).uniform(-1, 1, (45, 5, 7)):
        observation, reward, terminated, *_ = envs.step(actions)
        alone = (env.reset()[0], 0, False) if ended else env.step(actions[3])
        assert np.array_equal(observation[3], alone[0])
        assert (reward[3], terminated[3]) == (pytest.approx(alone[1]), alone[2])
        ended = alone[2]
        episodes += ended
    assert episodes == 2


def test_with_its_kernels_compiled_it_says_nothing_and_leaves_no_file(tmp_path):
    code = f"import gymnasium; e = gymnasium.make({PANDA!r}, engine='newton'); e.reset(); e.step([0] * 7)"
    gym.make(PANDA, engine="newton")
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "" and "Compiling" not in done.stderr and "CUDA" not in done.stderr
    assert not list(tmp_path.iterdir())
