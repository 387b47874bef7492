"""Gymnasium's four benchmarks, against Gymnasium's own."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from simlab import BadInput

every_runner = pytest.mark.parametrize("name", ["HalfCheetah-v5", "Hopper-v5", "Walker2d-v5", "Ant-v5"])
COMMON = {
    "frame_skip": 3,
    "forward_reward_weight": 2.0,
    "ctrl_cost_weight": 0.3,
    "reset_noise_scale": 0.02,
    "exclude_current_positions_from_observation": False,
}
OWN = {
    "HalfCheetah-v5": {},
    "Hopper-v5": {"healthy_state_range": (-5, 5), "healthy_z_range": (1.1, np.inf), "healthy_reward": 3},
    "Walker2d-v5": {"healthy_angle_range": (-0.1, 0.1), "terminate_when_unhealthy": False},
    "Ant-v5": {"main_body": "aux_1", "contact_force_range": (-30, 50), "contact_cost_weight": 0.1},
}


def converged(env):
    env.unwrapped.model.opt.tolerance = 0
    return env


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        assert_same([ours[key] for key in theirs], list(theirs.values()))
    elif isinstance(theirs, list | tuple) or getattr(theirs, "dtype", None) == np.object_:
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    elif theirs is None:
        assert ours is None
    else:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-7, equal_nan=False)


@every_runner
@pytest.mark.parametrize("changed", [False, True])
def test_each_action_from_gymnasiums_state_gives_gymnasiums_result(name, changed):
    options = COMMON | OWN[name] if changed else {}
    ours, theirs = gym.make(f"simlab/{name}", **options), converged(gym.make(name, **options))
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert (ours.spec.max_episode_steps, ours.spec.reward_threshold) == (1000, theirs.spec.reward_threshold)
    assert np.array_equal(ours.reset(seed=7)[0], theirs.reset(seed=7)[0])
    engine = ours.unwrapped.batch.engine
    for action in np.random.default_rng(0).uniform(-1.2, 1.2, (80, *ours.action_space.shape)).astype(np.float32):
        state = engine.get_state(slice(None))
        state[0, engine.motion_columns] = theirs.unwrapped.state_vector()
        engine.set_state(slice(None), state)
        result = theirs.step(action)
        assert_same(ours.step(action), result)
        if result[2]:
            assert_same(ours.reset(), theirs.reset())


@every_runner
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_batch_resets_as_gymnasiums_does(name, mode):
    options = {"max_episode_steps": 4} | ({"healthy_angle_range": (-0.02, 0.02)} if name[0] == "W" else {})
    ours = gym.make_vec(f"simlab/{name}", 3, autoreset_mode=mode, **options)
    theirs = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, [converged], **options)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    for actions in np.random.default_rng(0).uniform(-1, 1, (11, *ours.action_space.shape)):
        result = theirs.step(actions)
        assert_same(ours.step(actions), result)
        if mode == AutoresetMode.DISABLED and (over := result[2] | result[3]).any():
            assert_same(ours.reset(options={"reset_mask": over}), theirs.reset(options={"reset_mask": over}))


@every_runner
@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_gymnasiums_checker_passes(name):
    check_env(gym.make(f"simlab/{name}").unwrapped)


def test_a_world_that_fails_ends_with_its_last_observation_and_no_reward():
    envs = gym.make_vec("simlab/HalfCheetah-v5", 2)
    first, _ = envs.reset(seed=0)
    state = envs.batch.engine.get_state(slice(1))
    state[0, 12] = 1e6
    envs.batch.engine.set_state(slice(1), state)
    observation, reward, ended, *_ = envs.step(np.ones((2, 6)))
    assert (ended.tolist(), reward[0], observation[0].tolist()) == ([True, False], 0, first[0].tolist())
    assert np.isfinite(envs.step(np.ones((2, 6)))[0]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ctrl_cost": 1}, "ctrl_cost"),
        ({"frame_skip": 0}, "frame_skip"),
        ({"main_body": "head"}, "no main_body 'head'"),
        ({"xml_file": "./absent.xml"}, "absent.xml"),
        ({"xml_file": "swimmer.xml"}, "a fluid medium"),
        ({"render_mode": "ansi"}, "render mode"),
        ({"autoreset_mode": "never"}, "autoreset mode"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(BadInput, match=message):
        gym.make_vec("simlab/Ant-v5", 2, **options)
