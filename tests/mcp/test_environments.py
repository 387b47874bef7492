import base64
import io
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image


@pytest.mark.parametrize(
    ("agent", "task"),
    [
        ("stdio", "CableEndReach-v0"),
        ("http", "PandaTracking-v0"),
        ("stdio", "HugTracking-v0"),
        ("http", "PandaCalibration-v0"),
    ],
    indirect=["agent"],
)
def test_stepping_is_bit_identical_to_python(agent, task):
    def flat(reply):
        return np.concatenate([np.ravel(part) for part in reply["observation"].values()]).tobytes()

    ours, made = gymnasium.make(f"simlab:{task}"), agent.make_env(task=task, seed=5)
    env, actions = made["env"], np.random.default_rng(0).uniform(-0.2, 0.2, (3, made["action_size"]))
    assert flat(made) == ours.reset(seed=5)[0].tobytes()
    saved = agent.snapshot_env(env=env)["path"]
    replies = [agent.step_env(env=env, action=action.tolist()) for action in actions]
    for action, reply in zip(actions, replies, strict=True):
        observation, *rest = ours.step(action)
        assert flat(reply) == observation.tobytes()
        assert [reply[key] for key in ("reward", "terminated", "truncated", "info")] == rest

    assert flat(agent.restore_env(env=env, path=saved)) == flat(made)
    assert agent.step_env(env=env, action=actions[0].tolist()) == replies[0]
    assert flat(agent.reset_env(env=env, seed=6)) == ours.reset(seed=6)[0].tobytes()
    agent.close(name=env)


def test_a_repeated_action_stops_at_the_end_of_the_episode(agent):
    env = agent.make_env(task="Pendulum-v0", config={"horizon": 0.2})["env"]
    ended = agent.step_env(env=env, action=[0], repeat=1000)
    assert ended["truncated"] and ended["info"]["time"] == pytest.approx(0.2)
    assert "call reset_env" in agent.refusal("step_env", env=env, action=[0])
    agent.close(name=env)
    assert "make_env opens one" in agent.refusal("reset_env", env=env)


def test_a_snapshot_with_a_repeated_key_is_refused(agent):
    env = agent.make_env(task="Pendulum-v0")["env"]
    saved = Path(agent.snapshot_env(env=env)["path"])
    saved.write_text('{"version": 0, ' + saved.read_text()[1:])
    assert "repeated key, 'version'" in agent.refusal("restore_env", env=env, path=str(saved))
    agent.close(name=env)


@pytest.mark.parametrize("agent", ["stdio", "http"], indirect=True)
def test_a_picture_comes_as_an_image(agent):
    env = agent.make_env(task="Pendulum-v0")["env"]
    [picture] = agent.reply("look_at_env", {"env": env}).content
    assert picture.mime_type == "image/png"
    assert np.ptp(np.array(Image.open(io.BytesIO(base64.b64decode(picture.data))))) > 50
    agent.close(name=env)


def test_open_environments_have_a_limit(agent):
    opened = []
    while len(opened) <= 64 and (made := agent.reply("make_env", {"task": "Pendulum-v0"}).structured_content):
        opened.append(made["env"])
    assert "64 environments are open" in agent.heard[-1]
    agent.close(name=opened.pop())
    for env in [*opened, agent.make_env(task="Pendulum-v0")["env"]]:
        agent.close(name=env)
