"""Environments in the hands of other libraries, and of other processes."""

import copy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import simlab

CABLE = "CableEndReach-v0"


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, timeout=120).stdout


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_goes_through_numpy_to_torch(mode):
    torch = pytest.importorskip("torch")
    plain, native = (gym.make_vec(CABLE, 2, horizon=0.2, autoreset_mode=mode) for _ in range(2))
    envs = gym.wrappers.vector.NumpyToTorch(native)
    assert np.array_equal(envs.reset(seed=0)[0], plain.reset(seed=0)[0])
    for _ in range(10):
        info, expected = envs.step(torch.zeros(2, 3))[4], plain.step(np.zeros((2, 3)))[4]
    final, text = info.get("final_info", info), expected.get("final_info", expected)
    assert native.unwrapped.batch.reasons[final["reason"]].tolist() == text["reason"].tolist() == ["timeout"] * 2
    if mode == "SameStep":
        assert np.array_equal(info["final_obs"], np.stack(expected["final_obs"]))


def test_a_benchmarks_last_observations_go_through_numpy_to_torch():
    torch = pytest.importorskip("torch")
    plain, native = (
        gym.make_vec("simlab/Hopper-v5", 2, max_episode_steps=1, autoreset_mode="SameStep") for _ in range(2)
    )
    envs = gym.wrappers.vector.NumpyToTorch(native)
    envs.reset(seed=0), plain.reset(seed=0)
    info, expected = envs.step(torch.zeros(2, 3))[4], plain.step(np.zeros((2, 3)))[4]
    assert np.array_equal(info["final_obs"], np.stack(expected["final_obs"]))


@pytest.mark.parametrize(("task", "config"), [(CABLE, {}), ("PandaCalibration-v0", {"horizon": 0.1, "rmse": 1e-9})])
def test_max_episode_steps_truncates_as_gymnasiums_wrapper_does(task, config):
    ours = gym.make_vec(task, 2, max_episode_steps=3, **config)
    theirs = gym.make_vec(task, 2, "sync", max_episode_steps=3, **config)
    ours.reset(seed=0)
    theirs.reset(seed=0)
    for step in range(8):
        ours.unwrapped.restore(ours.unwrapped.snapshot())
        ours, actions = copy.deepcopy(ours), np.zeros(ours.action_space.shape)
        found, expected = ours.step(actions), theirs.step(actions)
        assert all(map(np.array_equal, found[:4], expected[:4])) and found[3].all() == (step % 4 == 2)
    assert actions in ours.action_space
    with pytest.raises(simlab.BadInput, match="max_episode_steps"):
        gym.make_vec(task, 2, max_episode_steps=0)


def test_a_saved_model_loads_where_simlab_is_not_installed():
    ppo = pytest.importorskip("stable_baselines3").PPO
    model = ppo("MlpPolicy", gym.make(CABLE), n_steps=4, batch_size=4, n_epochs=1, device="cpu").learn(4)
    model.save("model.zip")
    code = "import sys; sys.modules['simlab'] = None; import stable_baselines3 as library\n"
    code += "print(library.PPO.load('model.zip').predict([0.0] * 75, deterministic=True)[0].tolist())"
    assert run_python(code).strip() == str(model.predict(np.zeros(75), deterministic=True)[0].tolist())


@pytest.mark.parametrize("task", [CABLE, "PandaTracking-v0"])
def test_a_batch_goes_on_after_a_fork(task):
    code = f"""if True:
        import multiprocessing, gymnasium, numpy
        envs = gymnasium.make_vec("simlab:{task}", 64, threads=2)
        envs.reset(seed=0)
        def go_on(_=None):
            return envs.step(numpy.full(envs.action_space.shape, 0.1))[0], envs.reset()[0]
        go_on()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(numpy.array_equal(pool.apply(go_on), go_on()))"""
    assert run_python(code).strip() == "True"
