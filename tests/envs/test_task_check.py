"""A slip in a user's task or environment is refused, where it would give wrong results and no error."""

import itertools

import gymnasium
import mujoco
import numpy as np
import pytest

import simlab
from simlab.envs.task import make_task
from simlab.envs.task_check import check_task
from simlab.registry import TASKS

MODEL = """<mujoco><worldbody><body><joint name="x" type="slide" axis="1 0 0"/><geom size="0.06"/></body></worldbody>
<actuator><motor joint="x" gear="10"/></actuator></mujoco>"""
NUMBERS = itertools.count()


class Slider(simlab.Task):
    Config = simlab.TaskConfig
    observation, memory = simlab.Layout(error=1, motion=2), simlab.Layout(goal=1)
    action_size, signals = 1, ("qpos",)

    def make_engine(self, size, threads):
        return simlab.make_engine(mujoco.MjModel.from_xml_string(MODEL), size, self.config.engine, threads)

    def begin(self, worlds, start):
        worlds["goal"] = [rng.uniform(0.2, 0.5, 1) for rng in start.rngs]

    def act(self, worlds, actions):
        return actions[:, None]

    def score(self, worlds, signals):
        errors = np.abs(signals["qpos"][..., 0] - worlds["goal"])
        return simlab.Score({"error": self.reward(errors)}, self.holding(errors))

    def reward(self, errors):
        return -errors.mean(axis=1)

    def holding(self, errors):
        return errors < 0.02

    def observe(self, worlds):
        return worlds["goal"] - worlds.read("qpos"), np.hstack([worlds.read("qpos"), worlds.read("qvel")])


@pytest.fixture
def run_with(monkeypatch):
    monkeypatch.setattr(TASKS, "_entries", dict(TASKS._entries))

    def run(**methods):
        TASKS.add(name := f"Slider{next(NUMBERS)}-v0", type("Changed", (Slider,), {"__module__": __name__, **methods}))
        return simlab.evaluate(task=name, seeds="0-1", horizon=0.1, dwell=0)

    return run


def set_in_place(self, worlds, start):
    worlds["goal"][:] = 0.3


def set_through_a_copy(self, worlds, start):
    goal = worlds["goal"]
    goal[:, 0] = 0.3
    worlds["goal"] = goal
    worlds["goal"] += 0.1


def draw_unseeded(self, worlds, start):
    worlds["goal"] = np.random.default_rng().uniform(0.2, 0.5, (len(worlds), 1))


def draw_once(self, worlds, start):
    worlds["goal"] = start.rngs[0].uniform(0.2, 0.5)


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"holding": lambda self, errors: errors}, "`holding` as booleans"),
        ({"holding": lambda self, errors: (errors < 0.02).any(axis=0)}, r"`holding` in the shape \(3 worlds"),
        ({"reward": lambda self, errors: -errors.mean()}, "the reward 'error' for each world"),
        ({"reward": lambda self, errors: (errors[:, 0] - 2 * errors[:, :1]).mean(axis=1)}, "from its seed"),
        ({"act": lambda self, worlds, actions: actions[:1, None]}, r"act must give controls of the shape \(3 worlds"),
        ({"act": lambda self, worlds, actions: actions}, "act must give controls"),
        ({"observe": lambda self, worlds: Slider.observe(self, worlds)[::-1]}, "observe must give arrays of"),
        ({"observe": lambda self, worlds: Slider.observe(self, worlds)[:1]}, "observe must give arrays of"),
        ({"observe": lambda self, worlds: {"error": worlds["goal"]}}, "not a dict"),
        ({"begin": set_in_place}, r'begin changes worlds\["goal"\] in place'),
        ({"begin": draw_unseeded}, "from its seed"),
        ({"begin": draw_once}, "from its seed"),
    ],
)
def test_a_slip_in_a_task_is_named(run_with, methods, said):
    with pytest.raises(simlab.BadInput, match=said):
        run_with(**methods)


@pytest.mark.parametrize(
    "methods",
    [
        {},
        {"begin": set_through_a_copy},
        {"holding": lambda self, errors: np.zeros((len(errors), 1))},
        {"observe": lambda self, worlds: [np.hstack(Slider.observe(self, worlds))]},
    ],
)
def test_sound_ways_to_write_a_task_run(run_with, methods):
    assert [one.reason for one in run_with(**methods).episodes] == ["timeout"] * 2


@pytest.mark.parametrize("name", ["CableEndReachHard-v0", "CableRoute-v0", "PandaTracking-v0", "HugTracking-v0"])
def test_simlabs_own_tasks_pass_the_check_and_so_may_be_subclassed(name):
    assert check_task(make_task(name)) is None


class Point(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(-9, 9, (2,)), gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, size=2, rewards=1, noisy_from=99):
        self.size, self.rewards, self.noisy_from = size, rewards, noisy_from

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(self.size, np.float32), {}

    def step(self, action):
        self.steps += 1
        noise = np.random.default_rng().random() * (self.steps >= self.noisy_from)
        return np.zeros(self.size, np.float32), np.full(self.rewards, noise).squeeze(), False, False, {}


@pytest.fixture
def point(monkeypatch):
    monkeypatch.setitem(
        gymnasium.registry, "Point-v0", gymnasium.envs.registration.EnvSpec("Point-v0", Point, max_episode_steps=20)
    )
    return lambda **keywords: simlab.evaluate(task="Point-v0", seeds="0-1", **keywords)


def test_an_environment_that_breaks_its_spaces_is_refused_and_late_noise_is_noticed(point):
    with pytest.raises(simlab.BadInput, match=r"observation of the shape \(1,\), but its space has \(2,\)"):
        point(size=1)
    with pytest.raises(simlab.BadInput, match="not one number"):
        point(rewards=2)
    steady, noisy = (" ".join(point(noisy_from=step).evidence.labels) for step in (99, 15))
    assert "does not repeat" in noisy and "does not repeat" not in steady
