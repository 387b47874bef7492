"""`train --controller mlp`, briefly. The long trainings are in benchmarks/learning.py."""

import functools
import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.envs.task import make_task
from simlab.envs.task_check import check_task
from simlab.envs.tasks.cable import CableEndReach

SMALL = {"worlds": 16, "rollout": 8, "epochs": 2, "minibatch": 64}
QUICK_TO_LEARN = {"worlds": 16, "rollout": 16, "epochs": 4, "minibatch": 64, "discount": 0, "learning_rate": 3e-3}
guess = functools.partial(simlab.train, controller="mlp:16", steps=8000, ppo=QUICK_TO_LEARN)
BRIEF = {
    "CartPole-v1": {},
    "simlab/Hopper-v5": {},
    "CableEndReachHard-v0": {"horizon": 0.3, "dwell": 0.1},
    "PandaTracking-v0": {"horizon": 0.2},
}


def briefly(task, **more):
    options = {"steps": 2560, "ppo": SMALL, "seeds": "0-1", "eval_seeds": "200-201", **BRIEF[task], **more}
    return simlab.train(task, controller="mlp:8", **options)


def mean_return(result):
    return result.evidence.summary["result"].mean_return


def stop_after(rounds):
    numbers = count(1)

    def stop(_progress):
        if next(numbers) == rounds:
            raise KeyboardInterrupt

    return stop


@pytest.mark.parametrize(
    ("task", "controller", "least"),
    [
        ("Guess-v0", "mlp:16", -0.7),
        ("Guess-v0", "mlp:", -0.7),
        ("GuessFar-v0", "mlp:16:relu", -0.7),
        ("GuessFar-v0", "mlp:16:tanh:squash", -0.7),
        ("GuessUnbounded-v0", "mlp:16", -0.7),
        ("GuessDiscrete-v0", "mlp:16", -2),  # three choices leave −1.67 at best
    ],
)
def test_it_learns_in_any_action_space_and_its_skill_gives_the_environments_own_actions(task, controller, least):
    result = guess(task, controller=controller, output="out")
    assert result.passed and mean_return(result) > least > result.evidence.summary["baseline"].mean_return + 3
    assert simlab.verify_pack("out/skill-pack.zip")

    skill = simlab.load_skill("out/skill-pack.zip")
    env, total = skill.make_env(), 0
    observation, _ = env.reset(seed=200)
    for _ in range(10):
        observation, reward, *_ = env.step(skill(observation))
        total += reward
    assert total == pytest.approx(result.episodes[0].episode_return)


def test_it_learns_a_users_task_with_no_code_of_the_users(cli, root):
    training = ["train", "Pendulum-v0", "--import", root / "envs/pendulum.py", "--controller", "mlp", "--json"]
    report = cli(*training, "--steps", "3e5", "--ppo", "worlds=64")
    assert report["summary"]["result"]["successes"] == 10 and report["steps"] >= 300_000
    assert report["curve"][0]["success_rate"] < 0.1 and report["curve"][-1]["success_rate"] > 0.9


@pytest.mark.parametrize("task", BRIEF)
def test_the_pack_is_the_same_on_any_number_of_threads_and_after_an_interruption(task):
    unbroken = briefly(task, threads=1)
    with pytest.raises(KeyboardInterrupt):
        briefly(task, threads=2, output="out", progress=stop_after(9))
    heard = []
    assert briefly(task, threads=3, output="out", resume=True, progress=heard.append).files == unbroken.files
    assert [now.tried for now in heard] == list(range(9 * 128, 2561, 128)), "the first eight rounds are not repeated"
    assert simlab.verify_pack("out/skill-pack.zip") and not Path("out/simlab-checkpoint").exists()
    assert briefly(task, search_seed=1).facts["curve"] != unbroken.facts["curve"]


def test_a_checkpoint_is_of_one_set_of_settings():
    with pytest.raises(KeyboardInterrupt):
        guess("Guess-v0", output="out", progress=stop_after(2))
    with pytest.raises(simlab.BadInput, match="PPO's steps"):
        guess("Guess-v0", output="out", resume=True, steps=9000)


def test_a_training_never_plays_a_held_out_episode_and_learns_from_the_tasks_own_reward():
    keys, shaped = [], []

    class Watched(CableEndReach):
        def begin(self, worlds, start):
            keys.extend(start.keys)
            super().begin(worlds, start)

        def learning_reward(self, worlds, rewards):
            shaped.append(set(rewards))
            return super().learning_reward(worlds, rewards)

    def check(_progress):
        assert {key.seed for key in keys} == {3, 4} and len(set(keys[in_the_trial:])) == len(keys[in_the_trial:])

    simlab.register_task("Watched-v0", Watched)
    check_task(make_task("Watched-v0"), seed=3)  # as training does first
    in_the_trial = len(keys)
    keys.clear()
    simlab.train("Watched-v0", controller="mlp:4", steps=1000, ppo=SMALL, seeds="3-4", horizon=0.2, progress=check)
    assert len(shaped) == 64 and shaped[0] == {"progress", "effort", "end"}


def test_the_best_of_several_runs_on_the_training_seeds_is_frozen():
    short = functools.partial(guess, "Guess-v0", steps=1500)
    alone = {seed: short(search_seed=seed) for seed in (5, 6, 7)}
    with pytest.raises(KeyboardInterrupt):
        short(search_seed=5, runs=3, output="out", progress=stop_after(9))
    together = short(search_seed=5, runs=3, output="out", resume=True)

    trained = {seed: json.loads(one.pack.members["training.json"])["summary"] for seed, one in alone.items()}
    assert together.facts["runs"] == [{"seed": seed, "summary": summary} for seed, summary in trained.items()]
    assert together.parameters == alone[max(trained, key=lambda seed: trained[seed]["mean_return"])].parameters
    assert simlab.verify_pack("out/skill-pack.zip")


def test_a_search_has_runs_and_starts_from_a_pack_too():
    search = functools.partial(simlab.train, budget=8, seeds="0", eval_seeds="200", horizon=0.6)
    first = search(runs=2, output="first")
    assert [run["seed"] for run in first.facts["runs"]] == [0, 1] and simlab.verify_pack("first/skill-pack.zip")
    assert search(policy="first/skill-pack.zip", budget=1).parameters == first.parameters


@pytest.mark.parametrize("task", ["GuessFar-v0", "GuessDiscrete-v0"])
def test_a_training_goes_on_from_a_pack_and_inherits_its_training_seeds(task):
    first = guess(task, steps=2000, seeds="200-203", output="first")
    second = simlab.train(policy="first/skill-pack.zip", steps=6000, ppo=QUICK_TO_LEARN | {"noise": 0.2}, seeds="0-7")
    assert second.facts["started_from"] == first.pack.digest and second.evidence.controller == "mlp:16"
    assert second.facts["training_seeds"] == [*range(8), *range(200, 204)] and second.episodes[0].seed == 204
    assert second.facts["curve"][0]["mean_return"] > first.facts["curve"][0]["mean_return"] + 1
    assert mean_return(second) > mean_return(first)
    assert second.evidence.labels == []
    assert "may not be held out" in simlab.train(policy="first/policy.json", steps=1, ppo=SMALL).evidence.labels[0]
    with pytest.raises(simlab.BadInput, match="both training and held-out"):
        simlab.train(policy="first", eval_seeds="200")


def test_a_ruinous_training_leaves_the_policy_that_it_started_from():
    first = guess("Guess-v0")
    assert (
        simlab.train(policy=first.skill, steps=2000, ppo=SMALL | {"learning_rate": 0.5}).parameters == first.parameters
    )


def test_a_policy_that_does_not_fit_is_refused():
    guess("Guess-v0", steps=1, output="out")
    with pytest.raises(simlab.BadInput, match=r"its network has 1 inputs and 1 outputs, but Pendulum-v1 needs 3 and 1"):
        simlab.train("Pendulum-v1", policy="out/policy.json")
    with pytest.raises(simlab.BadInput, match="is a mlp:16, so a mlp:32 cannot start from it"):
        simlab.train(policy="out/skill-pack.zip", controller="mlp:32")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ppo": QUICK_TO_LEARN | {"learning_rate": 100}}, "diverged after 512 steps.*lower learning_rate"),
        ({"fault": "observation", "after": 100}, r"Guess-v0 gave an observation of NaN, in observation\[0\], after"),
        ({"fault": "reward", "after": 100}, "Guess-v0 gave a reward of NaN"),
    ],
)
def test_a_training_that_goes_wrong_names_the_cause_and_keeps_its_last_good_policy(options, cause):
    with pytest.raises(simlab.BadInput, match=cause) as raised:
        guess("Guess-v0", output="out", **options)
    assert "out/simlab-checkpoint/policy.json" in raised.value.__notes__[-1]
    assert np.isfinite(mean_return(simlab.evaluate("out/simlab-checkpoint/policy.json")))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 0}, "steps must be >= 1"),
        ({"steps": 1.5}, "steps: Input should be a valid integer"),
        ({"ppo": {"learning_rte": 1}}, "did you mean 'learning_rate'"),
        ({"ppo": {"worlds": 60_000, "rollout": 60_000}}, "worlds × rollout must be at most"),
        ({"controller": "pd", "steps": 100}, "steps: that is for PPO"),
        ({"runs": 0}, "runs must be a whole number"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.train(**{"controller": "mlp", **options})


def test_the_command_shows_the_spread_of_its_runs_and_loads_no_torch(cli):
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    done = cli("train", "CartPole-v1", "--steps", "8e3", "--runs", "2", "--eval-seeds", "200-204")
    assert all(text in done.stdout for text in ("search seed 1", "mean return", "Open "))
    assert "steps" in done.stderr and "successes" not in done.stdout


SLOW = """
import os, time
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Slow(CartPoleEnv):
    metadata, steps, all_steps = {"render_modes": []}, 0, 0

    def step(self, action):
        self.steps += 1
        Slow.all_steps += 1
        time.sleep(0.01 * (Slow.all_steps <= 64))  # while simlab times it
        if self.steps <= 2:
            print(os.getpid(), file=open("processes", "a"), flush=True)
            print("Chatter")
        if self.steps > 20 and os.path.exists("fail") and os.getpid() != int(open("processes").readline()):
            raise RuntimeError("the pole fell off")
        return super().step(action)

gymnasium.register("Slow-v0", Slow, max_episode_steps=60)
"""


def test_a_slow_environment_learns_in_several_processes_with_the_same_result(cli):
    Path("slow.py").write_text(SLOW)
    training = ["train", "Slow-v0", "--import", "slow", "--steps", 6000, "--ppo", "worlds=5"]
    digests = []
    for threads in (1, 2):
        digests.append(cli(*training, "--threads", threads, "--json")["digest"])
        assert len(set(Path("processes").read_text().split())) == threads
        Path("processes").unlink()
    assert digests[0] == digests[1]
    Path("fail").touch()
    assert "RuntimeError: the pole fell off" in cli(*training, "--threads", 2, status=2).stderr
