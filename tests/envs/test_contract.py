"""What every registered task must do. A new task is tested here just by being registered."""

import copy
import json
import pickle
import subprocess
import sys
import warnings
from typing import get_args

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from hypothesis import given, strategies as st

from simlab import Problem
from simlab.registry import TASKS

EXACT_ENGINES = ("warp", "mujoco")
SHORT = {"horizon": 0.3, "dwell": 0.1}
FEW_TRIES = {"budget": 15}
MANIPULATION = ("CableThread-v0", "CableRoute-v0", "CableShape-v0", "CableWhip-v0", "PandaCableThread-v0")
QUICKER = {
    "PandaCalibration-v0": {"horizon": 0.1, "rmse": 1e-9},
    **{name: {"settle": 0.1} for name in ("CableEndReach-v0", "CableEndReachHard-v0")},
    **{name: {"control_period": 0.02, "timestep": 0.005, "links": 12, "speed_limit": 0.15} for name in MANIPULATION},
}
CASES = [
    (name, engine)
    for name in {TASKS[name]: name for name in TASKS}.values()
    for engine in get_args(TASKS[name].Config.model_fields["engine"].annotation)
    if engine in EXACT_ENGINES
]


class Maker:
    def __init__(self, name, engine):
        self.name, self.tries = name, issubclass(TASKS[name], Problem)
        self.config = {"engine": engine, **(FEW_TRIES if self.tries else SHORT), **QUICKER.get(name, {})}
        self.five_steps = {"budget": 5} if self.tries else {"horizon": 0.1}

    def __call__(self, **changes):
        return gym.make(self.name, **self.config | changes)

    def many(self, size, **changes):
        return gym.make_vec(self.name, size, **self.config | changes)


@pytest.fixture(params=CASES, ids="-".join, scope="module")
def make(request):
    return Maker(*request.param)


@pytest.fixture(params=[case for case in CASES if not issubclass(TASKS[case[0]], Problem)], ids="-".join)
def make_physical(request):
    """Only the tasks whose steps are physics, and not tries of a candidate."""
    return Maker(*request.param)


def actions_for(env, steps=40, seed=0):
    return np.random.default_rng(seed).uniform(-0.3, 0.3, (steps, *env.action_space.shape))


def play(env, actions):
    """Every step's result, across resets."""
    results = []
    for action in actions:
        results.append(env.step(action))
        if isinstance(env, gym.Env) and (results[-1][2] or results[-1][3]):
            results.append(env.reset())
    return results


def same(one, other):
    return data_equivalence(tuple(one), tuple(other), exact=True)


def finish(env):
    while not any((result := env.step(np.zeros(env.action_space.shape)))[2:4]):
        assert result[4]["reason"] == "running"
        assert "metrics" not in result[4]
    return result


def test_passes_gymnasiums_checker_without_a_warning(make):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make().unwrapped)


def test_works_with_stable_baselines3_as_it_is(make):
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common import env_checker

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env_checker.check_env(make())
    learner = sb3.PPO("MlpPolicy", make(), n_steps=32, batch_size=32, n_epochs=1, seed=0, device="cpu").learn(32)
    assert len(learner.ep_info_buffer) >= 2


def test_observations_are_flat_and_split_into_named_views(make):
    env, envs = make(), make.many(3)
    observation, batch = env.reset(seed=1)[0], envs.reset(seed=0)[0]
    parts = env.unwrapped.split(observation)
    assert observation.dtype == np.float64
    assert np.array_equal(np.concatenate([part.ravel() for part in parts.values()]), observation)
    for name, part in envs.unwrapped.split(batch).items():
        assert np.array_equal(part[1], parts[name])
        assert np.shares_memory(part, batch)


def test_an_episode_ends_with_its_reason_and_metrics_and_then_refuses_to_step(make):
    env = make()
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
    env.reset(seed=0)
    _, reward, terminated, truncated, info = finish(env)
    assert (terminated, truncated) == (info["reason"] != "timeout", info["reason"] == "timeout")
    assert info["is_success"] == (info["reason"] == "success")
    assert 0 < info["time"] <= (FEW_TRIES["budget"] if make.tries else SHORT["horizon"])
    assert info["metrics"]
    assert reward == sum(info["reward_terms"].values())
    json.dumps(info, allow_nan=False)
    with pytest.raises(ResetNeeded, match=info["reason"]):
        env.step(env.action_space.sample())


def test_a_bad_action_changes_nothing(make):
    for env in (make(), make.many(2)):
        env.reset(seed=0)
        before, good = env.unwrapped.snapshot(), np.zeros(env.action_space.shape)
        spoiled = [np.where(np.arange(good.size).reshape(good.shape) == 0, bad, good) for bad in (np.nan, np.inf)]
        for action in (*spoiled, good[None], good[..., 1:], 0.0, None, "up", good + 1j, [[0], 0]):
            with pytest.raises(ValueError, match="action"):
                env.step(action)
        assert env.unwrapped.snapshot() == before


def test_actions_of_any_number_type_and_size_are_limited(make):
    env = make()
    one = np.eye(env.action_space.shape[0])[0]
    results = []
    for action in (one, one * 5, one * 1e308, one.astype(np.float32), [int(value) * 5 for value in one]):
        env.reset(seed=0)
        results.append(env.step(action))
    assert all(same(result, results[0]) for result in results)


def test_a_seed_gives_the_same_episodes_whatever_came_before(make):
    fresh, used = make(**make.five_steps), make(**make.five_steps)
    actions = actions_for(fresh, steps=13)
    used.reset(seed=11)
    play(used, actions[::-1])
    assert same([used.reset(seed=3), *play(used, actions)], [fresh.reset(seed=3), *play(fresh, actions)])
    starts = [(used.reset(seed=seed), used.unwrapped.snapshot())[1]["worlds"][0]["arrays"] for seed in (3, None, 4)]
    assert starts[1] != starts[0] != starts[2]


@pytest.mark.parametrize(("size", "world", "threads"), [(4, 3, 1), (100, 70, 2)])
def test_a_world_is_the_same_in_any_batch(make, size, world, threads):
    env, envs = make(), make.many(size, threads=threads)
    seeds = [5 if index == world else 100 + index % 7 for index in range(size)]
    assert np.array_equal(envs.reset(seed=seeds)[0][world], env.reset(seed=5)[0])
    for actions in actions_for(envs, steps=8):
        many, one = envs.step(actions), env.step(actions[world])
        assert np.array_equal(many[0][world], one[0])
        assert (many[1][world], many[2][world], many[3][world]) == one[1:4]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_batch_resets_as_gymnasiums_own_vector_environment_does(make, mode):
    ours = make.many(3, autoreset_mode=mode, **make.five_steps)
    theirs = make.many(3, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **make.five_steps)
    assert ours.metadata["autoreset_mode"] == mode
    assert_same_vector_result(ours.reset(seed=7), theirs.reset(seed=7))
    endings = 0
    for step, actions in enumerate(actions_for(ours, steps=15)):
        result = ours.step(actions)
        assert_same_vector_result(result, theirs.step(actions))
        ended = result[2] | result[3]
        endings += ended.sum()
        mask = np.array([False, True, False]) if step == 3 else ended & (mode == AutoresetMode.DISABLED)
        if mask.any():
            assert_same_vector_result(*(envs.reset(options={"reset_mask": mask.copy()}) for envs in (ours, theirs)))
    assert endings >= 6


def assert_same_vector_result(ours, theirs):
    assert same(ours[:-1], theirs[:-1])
    assert_same_info(ours[-1], theirs[-1])


def assert_same_info(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in (name for name in theirs if not name.startswith("_")):
        mask = theirs[f"_{name}"]
        assert np.array_equal(ours[f"_{name}"], mask)
        if isinstance(theirs[name], dict):
            assert_same_info(ours[name], theirs[name])
        else:
            assert np.array_equal(list(ours[name][mask]), list(theirs[name][mask]))


def test_without_autoreset_an_ended_world_stands_still(make):
    envs = make.many(2, autoreset_mode="Disabled", **make.five_steps)
    envs.reset(seed=0)
    *_, last, again = play(envs, actions_for(envs, steps=8))
    assert same(last, again)
    assert (last[2] | last[3]).all()
    assert not last[1].any()


def test_every_tasks_snapshot_goes_on_bit_for_bit_in_another_process():
    jobs, expected = [], []
    for make in (Maker(*case) for case in CASES):
        env = make()
        actions = actions_for(env, steps=27)
        env.reset(seed=3)
        play(env, actions[:7])
        jobs.append([make.name, make.config, env.unwrapped.snapshot(), actions[7:].tolist()])
        expected.append([result[0].tolist() for result in play(env, actions[7:])])
    script = """if True:
        import json, sys, gymnasium
        for name, config, saved, actions in json.load(sys.stdin):
            env, seen = gymnasium.make("simlab:" + name, **config), []
            env.unwrapped.restore(saved)
            for action in actions:
                observation, _, terminated, truncated, _ = env.step(action)
                seen += [observation, env.reset()[0]] if terminated or truncated else [observation]
            print(json.dumps([observation.tolist() for observation in seen]))"""
    done = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(jobs), text=True, capture_output=True, check=True
    )
    for case, line, observations in zip(CASES, done.stdout.splitlines(), expected, strict=True):
        assert json.loads(line) == observations, case


def test_a_batch_restores_at_the_start_middle_and_end_of_an_episode(make):
    envs, snapshots = make.many(3, **make.five_steps), {}
    actions, results = actions_for(envs, steps=10), [envs.reset(seed=3)]
    for step, action in enumerate(actions):
        if step in (0, 3, 5):
            snapshots[step] = json.dumps(envs.unwrapped.snapshot())
        results.append(envs.step(action))
    for step, saved in snapshots.items():
        other = make.many(3, **make.five_steps)
        assert np.array_equal(other.unwrapped.restore(json.loads(saved)), results[step][0])
        for action, result in zip(actions[step:], results[step + 1 :], strict=True):
            assert same(other.step(action)[:4], result[:4])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically_and_independently(make, duplicate):
    for env in (make(**make.five_steps), make.many(2, **make.five_steps)):
        actions = actions_for(env, steps=8)
        duplicate(env).reset(seed=0)
        env.reset(seed=3)
        play(env, actions[:2])
        twin = duplicate(env)
        ahead = play(twin, actions[2:])
        assert same([result[:-1] for result in ahead], [result[:-1] for result in play(env, actions[2:])])


SPOILERS = {
    "version": lambda saved, world: saved.update(version=2),
    "task": lambda saved, world: saved.update(task="Other-v0"),
    "engine": lambda saved, world: saved.update(engine="other"),
    "config field colour": lambda saved, world: saved["config"].update(colour=0.2),
    "number of worlds": lambda saved, world: saved["worlds"].append(world),
    "'state' has": lambda saved, world: world["arrays"]["state"].append(0.0),
    "'other' has": lambda saved, world: world["arrays"].update(other=[1.0]),
    "finite": lambda saved, world: world["arrays"]["state"].__setitem__(-1, float("nan")),
    "seed": lambda saved, world: world.update(seed=-1),
    "clock": lambda saved, world: world.update(steps=2 * world["steps"]),
    "dwell": lambda saved, world: world.update(dwell=0 if world["dwell"] else 1),
    "dwell is longer": lambda saved, world: world.update(dwell=world["steps"] + 1),
    "end flags": lambda saved, world: world.update(reason="success"),
    "unknown reason": lambda saved, world: world.update(reason="bored"),
    "stop flag": lambda saved, world: world.update(stop=1),
}


def test_a_bad_snapshot_names_its_fault_and_changes_nothing(make):
    env = make()
    actions = actions_for(env, steps=3)
    env.reset(seed=1)
    play(env, actions)
    original = env.unwrapped.snapshot()
    env.reset(seed=2)
    undisturbed = play(env, actions)
    for cause, spoil in SPOILERS.items():
        saved = copy.deepcopy(original)
        spoil(saved, saved["worlds"][0])
        env.reset(seed=2)
        with pytest.raises(ValueError, match=cause):
            env.unwrapped.restore(saved)
        assert same(play(env, actions), undisturbed), cause


@pytest.fixture(scope="module")
def midway(make):
    env = make()
    env.reset(seed=1)
    play(env, actions_for(env, steps=3))
    return env, env.unwrapped.snapshot()


@given(st.data())
def test_a_mangled_snapshot_is_refused_or_gives_finite_results(midway, data):
    env, original = midway
    saved = copy.deepcopy(original)
    world = saved["worlds"][0]
    parent = data.draw(st.sampled_from([saved, saved["config"], world, world["arrays"], *world["arrays"].values()]))
    key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    parent[key] = data.draw(st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just([]))
    try:
        observation = env.unwrapped.restore(saved)
    except ValueError as error:
        assert str(error).startswith("snapshot")
    else:
        with np.errstate(all="ignore"):
            after, reward, *_ = env.step(np.zeros(env.action_space.shape))
        assert np.isfinite([*observation, *after, reward]).all()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_world_that_diverges_ends_alone_and_shows_no_nan(make_physical, mode):
    make = make_physical
    envs, calm = make.many(3, autoreset_mode=mode), make.many(3, autoreset_mode=mode)
    before = envs.reset(seed=0)[0]
    calm.reset(seed=0)
    engine, world = envs.unwrapped.batch.store.engine, np.array([1])
    engine.set_state(world, np.where(np.arange(engine.get_state(world).size) > 0, 1e200, 0.0))
    action = actions_for(envs)[0]
    (observation, reward, terminated, truncated, info), expected = envs.step(action), calm.step(action)
    final = info.get("final_info", info)
    assert (final["reason"][1], final["is_success"][1], terminated[1], truncated[1]) == (
        "numerical",
        False,
        True,
        False,
    )
    assert np.array_equal(info.get("final_obs", observation)[1], before[1])
    assert np.isfinite([*observation.ravel(), *reward, *np.ravel([*final["metrics"].values()])]).all()
    assert np.array_equal(observation[[0, 2]], expected[0][[0, 2]])
    if mode != AutoresetMode.SAME_STEP:
        with pytest.raises(ValueError, match="world 1 failed numerically"):
            envs.unwrapped.snapshot()
    assert np.array_equal(envs.reset(seed=0)[0], before)
    assert same(envs.step(action)[:4], expected[:4])


def test_each_world_can_have_its_own_model(make_physical):
    env, envs = make_physical(), make_physical.many(3)
    parameter = next(iter(env.unwrapped.task.model_parameters))
    values = np.multiply.outer([0.9, 1.0, 1.1], parameter.start)
    envs.reset(seed=[4, 4, 4], options={"parameters": {parameter.name: values}})
    action = actions_for(env)[0]
    observations = envs.step(np.tile(action, (3, 1)))[0]
    assert not np.array_equal(observations[0], observations[1])
    for value, observation in zip(values, observations, strict=True):
        env.reset(seed=4, options={"parameters": {parameter.name: value}})
        assert np.array_equal(env.step(action)[0], observation)


def test_a_bad_reset_names_its_fault_and_changes_nothing(make_physical):
    envs = make_physical.many(2)
    envs.reset(seed=0)
    before, name = envs.unwrapped.snapshot(), next(iter(envs.unwrapped.task.model_parameters)).name
    for cause, arguments in {
        "whole number": {"seed": -1},
        "each of the 2 worlds": {"seed": [1, 2, 3]},
        "unknown reset option": {"options": {"colour": 1}},
        "unknown parameter": {"options": {"parameters": {"colour": 1}}},
        "must be from": {"options": {"parameters": {name: -1e30}}},
        "finite": {"options": {"parameters": {name: np.nan}}},
        "does not broadcast": {"options": {"parameters": {name: np.ones((5, 5))}}},
        "reset_mask": {"options": {"reset_mask": [1, 0]}},
    }.items():
        with pytest.raises(ValueError, match=cause):
            envs.reset(**arguments)
    assert envs.unwrapped.snapshot() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Horizon": 1}, r"did you mean 'horizon'.*valid: engine, timestep"),
        ({"horizon": -1}, r"horizon must be > 0 and <= 3600, not -1"),
        ({"horizon": float("nan")}, "horizon"),
        ({"horizon": True}, "horizon"),
        ({"horizon": "1"}, "horizon"),
        ({"timestep": 0.003}, "not a multiple"),
        ({"dwell": 5}, "longer than horizon"),
        ({"engine": "bullet"}, "'mujoco'"),
        ({"threads": 0}, "threads"),
    ],
)
def test_a_bad_config_is_refused_with_what_is_valid(make_physical, changes, message):
    with pytest.raises(ValueError, match=message):
        make_physical(**changes)


def test_renders_a_changing_picture_with_no_display(make_physical, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    env, envs = make_physical(render_mode="rgb_array"), make_physical.many(2, render_mode="rgb_array")
    env.reset(seed=1)
    envs.reset(seed=0)
    first = env.render()
    assert np.array_equal(envs.render()[1], first)
    play(env, actions_for(env, steps=5))
    assert (first.dtype, first.shape) == (np.uint8, (480, 640, 3))
    assert np.any(env.render() != first, axis=2).sum() > 100
