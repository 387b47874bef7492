"""Small Gymnasium environments, with the faults and the odd spaces that users' have."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete


class Guess(gymnasium.Env):
    """Each step shows a number from −1 to 1, and rewards the action that is nearest to `offset` + `gain` times it."""

    def __init__(self, action_space=None, observation_space=None, offset=0.0, gain=1.0, fault=None, after=0):
        self.action_space = action_space or Box(-1, 1, (1,))
        self.observation_space = observation_space or Box(-1, 1, (1,), np.float64)
        self.offset, self.gain, self.fault, self.after, self.steps = offset, gain, fault, after, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = -abs(np.ravel(action)[0] - self.offset - self.gain * self.number[0]) / self.gain
        self.steps += 1
        broken = self.fault if self.steps > self.after else None
        seen = self.show() * (np.nan if broken == "observation" else 1)
        return seen, np.nan if broken == "reward" else reward, False, False, {}

    def show(self):
        self.number = (np.random.default_rng() if self.fault == "unseeded" else self.np_random).uniform(-1, 1, 1)
        return self.number


SPACES = {
    "Guess-v0": {},
    "GuessFar-v0": {"action_space": Box(4000, 6000, (1,)), "offset": 5000, "gain": 900},
    "GuessUnbounded-v0": {"action_space": Box(-np.inf, np.inf, (1, 1))},
    "GuessDiscrete-v0": {"action_space": Discrete(3, start=4), "offset": 5, "gain": 1.5},
    "GuessMany-v0": {"action_space": MultiDiscrete([2, 2])},
    "GuessDict-v0": {"observation_space": Dict(x=Box(-1, 1))},
    "GuessPicture-v0": {"observation_space": Box(0, 255, (8, 8, 3), np.uint8)},
}


@pytest.fixture(autouse=True, scope="package")
def guessing_games():
    for name, keywords in SPACES.items():
        gymnasium.register(name, Guess, max_episode_steps=10, kwargs=keywords)
    yield
    for name in SPACES:
        del gymnasium.registry[name]
