"""A user's task on a MuJoCo model of their own: what its sensors read, and which engine its evidence names."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import simlab
from simlab import Layout, MujocoEngine, MujocoModel, Score, Signal, Task, TaskConfig
from simlab.registry import TASKS

BOX = """<mujoco><worldbody><geom type="plane" size="1 1 .1"/><body pos="0 0 .15"><joint name="z" type="slide"/>
<geom type="box" size=".1 .1 .1" mass="1"/><site name="s" type="box" size=".11 .11 .11"/></body></worldbody>
<actuator><motor joint="z" gear="20"/></actuator>
<sensor><touch site="s"/><accelerometer site="s"/><jointactuatorfrc joint="z"/></sensor></mujoco>"""
BALL = BOX.replace('<geom type="box" size=".1 .1 .1"', '<geom size=".1"').replace(
    '<jointactuatorfrc joint="z"/>', "<clock/>"
)


class Press(Task[TaskConfig]):
    """Press a box on the floor."""

    Config, observation, action_size, signals = TaskConfig, Layout(sensed=5, acceleration=1), 1, ("sensed",)

    def make_engine(self, size, threads):
        signals = {"sensed": Signal("sensordata"), "acceleration": Signal("qacc")}
        return MujocoEngine(MujocoModel(mujoco.MjModel.from_xml_string(BOX), signals), size, threads)

    def begin(self, worlds, start):
        pass

    def act(self, worlds, actions):
        return actions[:, None]

    def score(self, worlds, signals):
        return Score({"touch": signals["sensed"][:, -1, 0]}, signals["sensed"][..., 0] > 1e3)

    def observe(self, worlds):
        return worlds.read("sensed"), worlds.read("acceleration")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(TASKS, "_entries", dict(TASKS._entries))
    simlab.register_task("Press-v0", Press)
    yield
    del gym.registry["Press-v0"]


def test_sensors_read_the_present_state_after_a_step_a_reset_and_a_restore():
    env, model = gym.make("Press-v0"), mujoco.MjModel.from_xml_string(BOX)
    data, falling = mujoco.MjData(model), [0, 0, 0, 0, 0, -9.81]
    assert env.reset(seed=0)[0] == pytest.approx(falling)
    for data.ctrl in np.random.default_rng(0).uniform(-1, -0.5, (30, 1)):
        observation, reward, *_ = env.step(data.ctrl)
        mujoco.mj_step(model, data, 10)
        mujoco.mj_forward(model, data)
        assert [*observation, reward] == pytest.approx([*data.sensordata, *data.qacc, data.sensordata[0]], abs=1e-6)
    saved, other = env.unwrapped.snapshot(), gym.make("Press-v0")
    assert observation[0] > 15 and np.array_equal(other.unwrapped.restore(saved), observation)
    assert np.array_equal(other.step([-1])[0], env.step([-1])[0])
    assert env.reset(seed=0)[0] == pytest.approx(falling)


def test_a_snapshot_that_lacks_the_last_controls_restores():
    env = gym.make("Press-v0")
    env.reset(seed=0)
    env.step([-1])
    saved, other = env.unwrapped.snapshot(), gym.make("Press-v0")
    assert saved["worlds"][0]["arrays"]["state"].pop() == -1
    other.unwrapped.restore(saved)
    assert np.array_equal(other.step([-1])[0], env.step([-1])[0])


def test_an_engine_that_the_task_does_not_give_is_refused():
    with pytest.raises(simlab.BadInput, match="runs on mujoco, and not on 'newton'"):
        simlab.evaluate(task="Press-v0", engine="newton")


def test_an_engine_with_no_name_goes_by_its_class(monkeypatch):
    monkeypatch.delattr(MujocoEngine, "name")
    assert simlab.evaluate(task="Press-v0", seeds=0, horizon=0.2).evidence.engine == "MujocoEngine"
    with pytest.raises(simlab.BadInput, match="not on 'newton'"):
        gym.make("Press-v0", engine="newton")


@pytest.fixture
def any_engine(monkeypatch):
    """Makes the task ask for its engine in the usual way, on a model of the test's choice."""

    def use(xml):
        signals = {"sensed": Signal("sensordata"), "acceleration": Signal("qvel", slice(1))}
        model = MujocoModel(mujoco.MjModel.from_xml_string(xml), signals)
        monkeypatch.setattr(
            Press, "make_engine", lambda self, *sizes: simlab.make_engine(model, sizes[0], self.config.engine)
        )

    return use


def test_a_users_task_gets_the_warp_engine_and_its_snapshots_name_the_one_that_ran(any_engine):
    any_engine(BALL)
    quick, reference = gym.make("Press-v0").unwrapped, gym.make("Press-v0", engine="mujoco").unwrapped
    for env, name in ((quick, "warp"), (reference, "mujoco")):
        env.reset(seed=0)
        seen = [env.step([-1])[0] for _ in range(20)][-1]
        assert env.snapshot()["engine"] == env.snapshot()["config"]["engine"] == name
        assert seen[0] == pytest.approx(29.81, abs=0.01)
    with pytest.raises(simlab.BadInput, match="engine is 'warp'"):
        reference.restore(quick.snapshot())
    quick.restore(reference.snapshot())
    assert np.array_equal(quick.step([1])[0], reference.step([1])[0])


def test_a_pile_up_ends_its_world_with_a_reason_that_says_so(any_engine):
    crumbs = "".join(f'<geom size=".01" pos="{n % 20 / 30} {n // 20 / 30} -.145"/>' for n in range(300))
    any_engine(BALL.replace("<site", crumbs + "<site"))
    env = gym.make("Press-v0")
    env.reset(seed=0)
    observation, reward, terminated, _, info = env.step([0])
    assert (info["reason"], terminated, reward) == ("pile_up", True, -1) and np.isfinite(observation).all()


def test_a_pack_names_the_engine_that_auto_chose():
    result = simlab.train("PandaTracking-v0", budget=1, seeds="0", eval_seeds="200", horizon=0.2)
    assert result.evidence.engine == result.skill.config["engine"] == result.skill.limits["engine"] == "warp"
    assert simlab.evaluate(result.skill, seeds=300, engine="auto").report()["within_tested_limits"]
