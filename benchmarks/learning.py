"""`simlab train --controller mlp` with its defaults, from the command's start to its pack, and against a peer.

Each pack is then tried on seeds that nothing was chosen on, in Gymnasium's own environment where there is one.
All of it takes about half an hour. To run some of it: `python -m benchmarks.learning Hopper peer`.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

import simlab
from benchmarks.measure import Row, python, ratio, seconds
from simlab.packs.skill import Skill
from simlab.tuning.evidence import Summary

SEARCH_SEEDS = 0, 1, 2
UNSEEN = 10_000
"""The first of the seeds that the packs are tried on."""
RACE, RACE_RETURN, RACE_STEPS, RACE_EPISODES = "simlab/HalfCheetah-v5", 3000, 100_000, 5
PEER_STEPS_BETWEEN_TESTS, PEER_MOST_STEPS = 10_240, 1_000_000


class Target(NamedTuple):
    task: str
    seconds: float
    least_return: float
    episodes: int = 20


RETURNS = (
    Target("simlab/HalfCheetah-v5", 30, 7500),
    Target("simlab/Hopper-v5", 60, 3000),
    Target("simlab/Walker2d-v5", 90, 4000),
    Target("simlab/Ant-v5", 120, 4000),
    Target("Pendulum-v1", 20, -200, episodes=100),
)
CABLE = "CableEndReachHard-v0"


class Training(NamedTuple):
    seconds: float
    """Of the whole command."""
    learning_seconds: float
    """From making the environments to choosing the policy."""
    skill: Skill


def train(task: str, seed: int, *options: object) -> Training:
    with tempfile.TemporaryDirectory() as folder:
        command = "train", task, "--controller", "mlp", "--search-seed", seed, "--output", folder, *options
        whole = seconds(lambda: python("-m", "simlab", *command))
        learning = json.loads(Path(folder, "run.json").read_text())["seconds"]["search"]
        return Training(whole, learning, simlab.load_skill(Path(folder, "skill-pack.zip")))


def unseen(skill: Skill, episodes: int) -> Summary:
    task, seeds = skill.spec.task.removeprefix("simlab/"), range(UNSEEN, UNSEEN + episodes)
    return simlab.evaluate(skill, task, seeds=seeds).evidence.summary["result"]


def listed(values: Sequence[float], style: str) -> str:
    return ", ".join(format(value, style) for value in values)


def by_return(target: Target) -> Iterator[Row]:
    times, _, skills = zip(*(train(target.task, seed) for seed in SEARCH_SEEDS), strict=True)
    returns = [unseen(skill, target.episodes).mean_return for skill in skills]
    measured = f"returns of {listed(returns, ',.0f')}, in {listed(times, '.0f')} s"
    met = min(returns) >= target.least_return and max(times) <= target.seconds
    yield Row(target.task, measured, f"{target.least_return:,} in {target.seconds} s", met)


def by_success() -> Iterator[Row]:
    times, _, skills = zip(*(train(CABLE, seed) for seed in SEARCH_SEEDS), strict=True)
    summaries = [unseen(skill, 1000) for skill in skills]
    solved, lasting = [one.successes / 10 for one in summaries], [one.mean_time for one in summaries]
    measured = (
        f"{listed(solved, '.1f')} of 100, each in {listed(lasting, '.2f')} s; trained in {listed(times, '.0f')} s"
    )
    yield Row(
        CABLE, measured, "98, each in 0.75 s; 60 s", min(solved) >= 98 and max(lasting) <= 0.75 and max(times) <= 60
    )


def peers_seconds(seed: int) -> tuple[float, int]:
    """Until a test without noise first reaches the return. Tests, imports and setting up are not counted."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)  # with minibatches of 64, more are slower
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("HalfCheetah-v5")]), gamma=0.98)
    network = {"log_std_init": -2, "ortho_init": False, "activation_fn": torch.nn.ReLU, "net_arch": [256, 256]}
    tuned = {"batch_size": 64, "n_steps": 512, "gamma": 0.98, "learning_rate": 2.0633e-5, "ent_coef": 0.000401762}
    tuned |= {"clip_range": 0.1, "n_epochs": 20, "gae_lambda": 0.92, "max_grad_norm": 0.8, "vf_coef": 0.58096}
    model, spent = PPO("MlpPolicy", env, policy_kwargs=network, seed=seed, **tuned), 0.0  # RL Baselines3 Zoo's

    def policy(observations: np.ndarray) -> np.ndarray:
        return model.predict(env.normalize_obs(observations), deterministic=True)[0]

    while model.num_timesteps < PEER_MOST_STEPS:
        start = time.process_time()
        model.learn(PEER_STEPS_BETWEEN_TESTS, reset_num_timesteps=False)
        spent += time.process_time() - start
        test = simlab.evaluate(policy, "HalfCheetah-v5", seeds=range(UNSEEN, UNSEEN + RACE_EPISODES), batched=True)
        if test.evidence.summary["result"].mean_return >= RACE_RETURN:
            break
    return spent, model.num_timesteps


def against_peer() -> Iterator[Row]:
    """Ours is the slowest of three seeds, each of which must reach the return."""
    wholes, learnings, skills = zip(*(train(RACE, seed, "--steps", RACE_STEPS) for seed in SEARCH_SEEDS), strict=True)
    returns, (peer, steps) = [unseen(skill, RACE_EPISODES).mean_return for skill in skills], peers_seconds(0)
    work = f"Learning to {RACE_RETURN:,} ({listed(returns, ',.0f')}), against Stable-Baselines3's {steps:,} steps"
    row = ratio(work, max(learnings), peer, 50, "s")
    yield row._replace(met=row.met and min(returns) >= RACE_RETURN)
    yield ratio("Our whole command, against the peer's learning alone", max(wholes), peer, unit="s")


def run(names: Sequence[str] = ("",)) -> Iterator[Row]:
    rows = {target.task: lambda target=target: by_return(target) for target in RETURNS}
    for name, measure in (rows | {CABLE: by_success, "peer": against_peer}).items():
        if any(wanted in name for wanted in names):
            yield from measure()


if __name__ == "__main__":
    for row in run(sys.argv[1:]):
        print(row, flush=True)
