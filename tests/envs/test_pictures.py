"""Scenes that come from a model, and their pictures."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageGrab

import simlab
from simlab import Layout, Score, Task, TaskConfig, scene
from simlab.envs.task_batch import TaskBatch
from simlab.errors import BadInput
from simlab.physics.camera import Camera
from simlab.registry import TASKS
from simlab.replay import embedded_data

MODEL = """<mujoco><asset><mesh name="wedge" vertex="0 0 0  0.3 0 0  0 0.2 0  0 0 0.2"/></asset>
<default><geom contype="0" conaffinity="0"/></default><worldbody><geom type="plane" size="5 5 1" pos="0 0 -0.4"/>
<geom type="box" size="0.1 0.2 0.05" pos="0 0.3 0" euler="10 20 30"/><body pos="0 0 0.5"><joint name="a" axis="0 1 0"/>
<geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.05" rgba="1 0 0 1"/><geom type="mesh" mesh="wedge" pos="0 -0.3 0"/>
<geom type="cylinder" size="0.1 0.05" pos="-0.2 0 0" euler="40 0 0"/>
<geom type="ellipsoid" size="0.1 0.05 0.2" pos="0.5 0 0"/>
<geom size="1" group="3" mass="0"/></body></worldbody><actuator><motor joint="a"/></actuator></mujoco>"""
CAMERA = Camera(eye=(1, -2, 1.5), target=(0, 0, 0.3), fov_y=35, width=90, height=70, ground=-0.4)


class OwnHeight(TaskConfig):
    height: float = 0.5


class Undrawn(Task[OwnHeight]):
    """A task that says nothing of its looks."""

    Config, observation, action_size, signals = OwnHeight, Layout(angle=1), 1, ("qpos",)

    def make_engine(self, size, threads):
        return simlab.make_engine(mujoco.MjModel.from_xml_string(MODEL), size, self.config.engine, threads)

    def begin(self, worlds, start):
        worlds.place(np.array([rng.uniform(-1, 1, 1) for rng in start.rngs]))

    def act(self, worlds, actions):
        return actions[:, None]

    def score(self, worlds, signals):
        return Score({}, signals["qpos"][..., 0] > 9)

    def observe(self, worlds):
        return [worlds.read("qpos")]


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setattr(TASKS, "_entries", dict(TASKS._entries))
    simlab.register_task("Undrawn-v0", Undrawn)
    yield "Undrawn-v0"
    del gym.registry["Undrawn-v0"]


def test_a_task_with_no_scene_is_replayed_from_its_model(task):
    result = simlab.evaluate(task=task, seeds=0, horizon=0.2, dwell=0.1)
    assert [name for name in result.traces["result"][0] if name.startswith("scene/")] == ["scene/body/poses"]
    assert embedded_data(result.files["replay.html"].decode())["geoms"]["faces"]["base64"]


@pytest.mark.parametrize(("role", "kinds"), [("goal", {"poses", "spheres"}), ("body", {"spheres"})])
def test_a_tasks_goals_add_to_the_model_and_its_body_replaces_it(role, kinds, monkeypatch):
    drawn = {(role, "spheres"): scene.spheres(np.zeros((1, 1, 3)), 0.1)}
    monkeypatch.setattr(Undrawn, "scene", lambda self, worlds: drawn, raising=False)
    assert {kind for _, kind in TaskBatch(Undrawn("Undrawn-v0", OwnHeight(), {})).scene(slice(1))} == kinds


def test_depths_are_mujocos_in_every_world_and_colours_the_models(task):
    envs = gym.make_vec(task, 3)
    angles, _ = envs.reset(seed=0)
    depths, colours = (envs.pictures(width=90, height=70, depth=depth, camera=CAMERA) for depth in (True, False))
    assert (depths.shape, depths.dtype, colours.shape) == ((3, 70, 90), np.float32, (3, 70, 90, 3))
    model = mujoco.MjModel.from_xml_string(MODEL)
    data, struck, groups = mujoco.MjData(model), np.zeros(1, np.int32), np.array([1, 1, 1, 0, 0, 0], np.uint8)
    rays = np.dstack([*np.meshgrid(np.arange(90) + 0.5, np.arange(70) + 0.5), np.ones((70, 90))]) @ CAMERA.rays().T
    for angle, depth, colour in zip(angles, depths, colours, strict=True):
        data.qpos = angle
        mujoco.mj_kinematics(model, data)
        found = [
            (mujoco.mj_ray(model, data, CAMERA.eye, ray, groups, True, -1, struck), struck[0])
            for ray in rays.reshape(-1, 3)
        ]
        wanted, geom = np.transpose(found).reshape(2, 70, 90)
        assert set(geom.ravel()) >= set(range(6))
        assert np.mean(np.abs(depth - wanted)[geom >= 0] > 2e-3) < 0.002
        assert np.median(colour[geom == 2], axis=0) @ [1, -1, -1] > 80


def test_a_world_looks_the_same_alone_and_on_any_thread():
    size = {"width": 84, "height": 60}
    env = gym.make("PandaTracking-v0", render_mode="rgbd_tuple", **size)
    envs = gym.make_vec("PandaTracking-v0", 5, threads=2, render_mode="depth_array", **size)
    env.reset(seed=3)
    envs.reset(seed=0)
    for _ in range(20):
        env.step(np.full(7, 0.3))
        envs.step(np.outer(np.arange(5), np.full(7, 0.1)))
    rgb, depth = env.render()
    assert_array_equal(envs.pictures()[3], rgb)
    assert_array_equal(envs.render()[3], depth)
    assert rgb.shape == (60, 84, 3) and np.any(envs.picture(0) != rgb)


def test_a_tasks_own_height_stays_its_config(task):
    env = gym.make(task, height=0.7, width=50).unwrapped
    env.reset(seed=0)
    assert (env.config.height, env.picture().shape, env.picture(height=90).shape) == (0.7, (480, 50, 3), (90, 50, 3))


@pytest.mark.parametrize("arguments", [{"width": 0}, {"height": 5000}, {"width": 1.5}, {"world": 1}, {"world": -1}])
def test_a_bad_picture_is_refused(arguments):
    env = gym.make("CableEndReach-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(BadInput, match=next(iter(arguments))):
        env.picture(**arguments)


def test_the_camera_follows_a_runner():
    env = gym.make("simlab/HalfCheetah-v5", render_mode="rgb_array", width=64, height=64)
    env.reset(seed=0)

    def skin():
        return np.sum(env.render() @ [1, 0, -1] > 30)

    before, engine = skin(), env.unwrapped.batch.engine
    state = engine.get_state(slice(1))
    state[:, 1] += 500
    engine.set_state(slice(1), state)
    assert before > 50
    assert_allclose(skin(), before, rtol=0.3)


def test_a_window_shows_each_step(screen):
    env, twin = (
        gym.make("CableEndReach-v0", render_mode=mode, width=200, height=150) for mode in ("human", "rgb_array")
    )
    for one in (env, twin):
        one.reset(seed=0)
        one.render()  # which places the camera
        for _ in range(5):
            one.step([1, 0, 0])
    assert env.render() is None
    assert_array_equal(np.asarray(ImageGrab.grab((0, 0, 200, 150), xdisplay="")), twin.render())
    env.close()
    assert not np.asarray(ImageGrab.grab((0, 0, 200, 150), xdisplay="")).any()


def test_a_window_with_no_screen_says_what_to_do(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(BadInput, match="rgb_array"):
        gym.make("CableEndReach-v0", render_mode="human").reset(seed=0)
