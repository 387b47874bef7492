"""The clip of a plain Gymnasium environment."""

import io
import os
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import simlab
from simlab.replay import embedded_data


def lamp(fault):
    """It is made in a function, so that it travels to another process as a script's own class would."""

    class Lamp(gym.Env):
        """Its picture turns from black to red over twenty steps."""

        metadata = {"render_modes": [] if fault == "no mode" else ["rgb_array"], "render_fps": 10}
        observation_space, action_space = gym.spaces.Box(0, 20, (1,)), gym.spaces.Box(-1, 1, (1,))

        def __init__(self, render_mode=None):
            self.render_mode = render_mode

        def reset(self, *, seed=None, options=None):
            self.level = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.level += 0.5 if fault == "another episode" and self.render_mode else 1
            return np.float32([self.level]), float(action[0]), False, False, {}

        def render(self):
            print("noise")
            if fault == "crash":
                os._exit(134)
            if fault == "no library":
                raise gym.error.DependencyNotInstalled("pygame")
            return np.full((40, 80, 3), [12 * self.level, 0, 0], np.uint8)

    return Lamp


@pytest.fixture
def register(monkeypatch):
    def registered(fault=None):
        spec = gym.envs.registration.EnvSpec("Lamp-v0", lamp(fault), max_episode_steps=20)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return spec.id

    return registered


def test_a_pack_plays_the_environments_own_pictures(register, show):
    result = simlab.train(register(), budget=2, seeds=0, eval_seeds="200-201", threads=1, output="out")
    assert "scene.npz" in simlab.verify_pack("out/skill-pack.zip").only_hashed
    page = show(SimpleNamespace(page=result.files["replay.html"].decode))
    reds = []
    for share in ("0", "0.5", "1"):
        page.fill("#scrubber", share)
        picture = Image.open(io.BytesIO(page.locator("#clip img").screenshot()))
        reds.append(picture.getpixel((50, 20))[0])
    assert reds == pytest.approx([0, 120, 240], abs=4) and picture.width / picture.height == pytest.approx(2, abs=0.02)
    page.select_option("#episode", index=1)
    assert page.is_hidden("#clip") and page.is_visible("#plots")


@pytest.mark.parametrize("fault", ["no mode", "no library", "crash", "another episode"])
def test_an_environment_that_cannot_show_the_episode_silently_goes_without(fault, register, capfd):
    data = embedded_data(simlab.evaluate(task=register(fault), seeds=0).files["replay.html"].decode())
    assert data["clip"] is None and data["recordings"] and capfd.readouterr() == ("", "")
