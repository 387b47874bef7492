"""Gymnasium environments as problems, and tasks that are judged by return."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import simlab
from simlab.envs.tasks.cable import CableEndReach
from simlab.hashing import sha256
from simlab.packs.manifest import MANIFEST, with_manifest

QUICK = {"controller": "mlp:16", "steps": 4000, "ppo": {"worlds": 16, "rollout": 16, "discount": 0}}


class Endless(CableEndReach):
    """It has no notion of success."""

    controls = ()

    def ends(self, worlds):
        return {name: ended for name, ended in super().ends(worlds).items() if name != "success"}


class JudgedAtTheEnd(Endless):
    def ends(self, worlds):
        over = worlds["steps"] >= self.horizon_steps
        return {"success": over & (worlds["dwell"] > 0), "timeout": over} if over.any() else {}


simlab.register_task("Endless-v0", Endless)
simlab.register_task("JudgedAtTheEnd-v0", JudgedAtTheEnd)


def play(env, policy, seed):
    observation, total, over = env.reset(seed=seed)[0], 0.0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total, over = total + reward, terminated or truncated
    return total


def edited(pack, **changes):
    """The pack with other text in its JSON members, hashed again."""
    members = {name: content for name, content in pack.members.items() if name != MANIFEST}
    before = sha256(members["evidence.json"]).encode()
    for name, change in changes.items():
        members[f"{name}.json"] = change(members[f"{name}.json"].decode()).encode()
    members["replay.html"] = members["replay.html"].replace(before, sha256(members["evidence.json"]).encode())
    Path("edited.zip").write_bytes(with_manifest(members).zipped())
    return "edited.zip"


@pytest.mark.parametrize(
    ("task", "policy", "config"),
    [
        ("CableEndReach-v0", lambda seen: np.tanh(seen[6:9] - seen[:3]), {"horizon": 0.4}),
        ("Pendulum-v1", lambda seen: np.float32([-seen[2]]).clip(-2, 2), {"g": 3.0}),
        ("CartPole-v1", lambda seen: int(seen[2] > 0), {}),
        ("simlab/Hopper-v5", lambda seen: np.float32(-seen[2:5]).clip(-1, 1), {"healthy_reward": 2.0}),
    ],
)
def test_each_episodes_return_is_that_of_a_loop_over_the_environment(task, policy, config):
    report = simlab.evaluate(policy, task, seeds="3-5", config=config).report()
    expected = [play(gymnasium.make(task, **config), policy, seed) for seed in (3, 4, 5)]
    assert [episode["return"] for episode in report["episodes"]] == pytest.approx(expected, abs=1e-9)
    low, high = report["summary"]["result"]["return_interval"]
    assert report["summary"]["result"]["mean_return"] == pytest.approx(np.mean(expected)) == (low + high) / 2


def test_random_actions_follow_from_the_seed_alone_and_cover_the_space():
    many, one = (simlab.evaluate(task="GuessDiscrete-v0", seeds=seeds) for seeds in ("0-99", "70"))
    assert one.episodes == many.episodes[70:71] and len({episode.episode_return for episode in many.episodes}) == 100
    assert set(np.concatenate([trace["action"][1:, 0] for trace in many.traces["result"].values()])) == {4, 5, 6}


def test_a_task_with_no_success_is_judged_by_return_against_random_actions():
    result = simlab.train("Endless-v0", budget=8, seeds="0-1", horizon=0.6, output="out")
    evidence, summary = result.evidence, result.evidence.summary
    assert evidence.judged_by == "return" and evidence.passed and simlab.verify_pack("out/skill-pack.zip")
    assert summary["result"].successes is None and evidence.episodes[0].success is None
    difference = summary["result"].mean_return - summary["random_actions"].mean_return
    assert evidence.comparisons["random_actions"].return_difference == pytest.approx(difference)
    assert [gate.value for gate in evidence.gates] == [evidence.comparisons["random_actions"].return_interval[0]]


def test_a_task_that_names_success_only_at_its_end_is_judged_by_it():
    assert simlab.evaluate(task="JudgedAtTheEnd-v0", horizon=1).evidence.summary["result"].successes == 10


def test_a_policy_no_better_than_random_fails_and_so_does_one_below_the_gate():
    assert not simlab.train("CartPole-v1", controller="mlp:2", budget=1).passed
    passing, missing = (simlab.train("Guess-v0", min_return=gate, **QUICK) for gate in (-3, -0.01))
    assert [gate.passed for gate in (*passing.evidence.gates, *missing.evidence.gates)] == [True, True, True, False]
    assert passing.passed and not missing.passed


@pytest.fixture(scope="module")
def pack(guessing_games):
    return simlab.train("Guess-v0", **QUICK).pack


def test_a_forged_return_is_found(pack):
    def flatter(text):
        evidence = json.loads(text)
        evidence["episodes"][0]["return"] += 2
        evidence["summary"]["result"]["mean_return"] += 2 / len(evidence["episodes"])
        return json.dumps(evidence)

    assert simlab.verify_pack(edited(pack))
    assert "episodes[0]: return is" in simlab.verify_pack(edited(pack, evidence=flatter)).reproduction.faults[0]


def test_a_pack_cannot_make_simlab_import_a_module(pack, monkeypatch):
    Path("trap.py").write_text("")
    monkeypatch.syspath_prepend(".")
    rename = dict.fromkeys(["problem", "policy", "evidence"], lambda text: text.replace("Guess-v0", "trap:Guess-v0"))
    assert not simlab.verify_pack(edited(pack, **rename))
    with pytest.raises(simlab.BadInput, match=r"unknown task 'trap:Guess-v0'.*--import"):
        simlab.load_skill("edited.zip")
    assert "trap" not in sys.modules


@pytest.mark.parametrize(
    ("task", "config", "cause"),
    [
        ("GuessMany-v0", {}, "takes actions from MultiDiscrete.*needs a Box of floats or a Discrete"),
        ("GuessDict-v0", {}, "observes Dict.*FlattenObservation"),
        ("GuessPicture-v0", {}, "needs a flat Box"),
        ("FrozenLake-v1", {}, "observes Discrete"),
        ("acrobot-v1", {}, "did you mean 'Acrobot-v1'"),
        ("Pendulum-v1", {"gravity": 1}, "cannot make Pendulum-v1.*'gravity'"),
        ("Pendulum-v1", {"render_mode": "human"}, "render_mode cannot be set"),
        ("simlab/Ant-v5", {"xml_file": "../ant.xml"}, "xml_file seems to name a file"),
        ("Guess-v0", {"offset": [{"in": "a:b"}]}, "offset seems to name a file or a module"),
        ("Guess-v0", {"fault": "observation"}, r"observation of NaN, in observation\[0\], after 1 action"),
    ],
)
def test_what_cannot_be_run_is_refused_with_its_cause(task, config, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.evaluate(task=task, config=config)


def test_an_environment_that_ignores_its_seed_is_labelled():
    assert "does not repeat" in simlab.evaluate(task="Guess-v0", fault="unseeded").evidence.labels[0]
    assert simlab.evaluate(task="Guess-v0").evidence.labels == []
