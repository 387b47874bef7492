"""`simlab train --controller mlp` with its defaults, from the command's start to its pack, and against a peer.

Each pack is then tried on seeds that nothing was chosen on, in Gymnasium's own environment where there is one.
`make bench` trains each with one search seed. `python -m benchmarks.learning` takes three, and may name some rows, such
as `Hopper peer`.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import gymnasium
import numpy as np

import simlab
from benchmarks.measure import Row, python, ratio, seconds
from simlab.packs.skill import Skill
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import Summary
from simlab.tuning.ppo import policies_along_the_way, settings_for

SEARCH_SEEDS = 0, 1, 2
UNSEEN = 10_000
"""The first of the seeds that the packs are tried on."""
RACE, RACE_RETURN, RACE_STEPS, RACE_EPISODES = "simlab/HalfCheetah-v5", 3000, 102_400, 5
STEPS_BETWEEN_TESTS, PEER_MOST_STEPS = 10_240, 1_000_000

Policy = Callable[[np.ndarray], np.ndarray]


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


def train(task: str, seed: int, *options: object) -> tuple[float, Skill]:
    with tempfile.TemporaryDirectory() as folder:
        command = "train", task, "--controller", "mlp", "--search-seed", seed, "--output", folder, *options
        return seconds(lambda: python("-m", "simlab", *command)), simlab.load_skill(folder)


def unseen(skill: Skill, episodes: int) -> Summary:
    task, seeds = skill.spec.task.removeprefix("simlab/"), range(UNSEEN, UNSEEN + episodes)
    return simlab.evaluate(skill, task, seeds=seeds).evidence.summary["result"]


def listed(values: Sequence[float], style: str) -> str:
    return ", ".join(format(value, style) for value in values)


def by_return(target: Target, seeds: Sequence[int]) -> Iterator[Row]:
    times, skills = zip(*(train(target.task, seed) for seed in seeds), strict=True)
    returns = [unseen(skill, target.episodes).mean_return for skill in skills]
    measured = f"returns of {listed(returns, ',.0f')}, in {listed(times, '.0f')} s"
    met = min(returns) >= target.least_return and max(times) <= target.seconds
    yield Row(target.task, measured, f"{target.least_return:,} in {target.seconds} s", met)


def by_success(seeds: Sequence[int]) -> Iterator[Row]:
    times, skills = zip(*(train(CABLE, seed) for seed in seeds), strict=True)
    summaries = [unseen(skill, 1000) for skill in skills]
    solved, lasting = [one.successes / 10 for one in summaries], [one.mean_time for one in summaries]
    measured = (
        f"{listed(solved, '.1f')} of 100, each in {listed(lasting, '.2f')} s; trained in {listed(times, '.0f')} s"
    )
    yield Row(
        CABLE, measured, "98, each in 0.75 s; 60 s", min(solved) >= 98 and max(lasting) <= 0.75 and max(times) <= 60
    )


def first_to_reach(learning: Iterator[tuple[int, Policy]]) -> tuple[float, int]:
    """The seconds and steps until a test without noise first reaches the return. The tests' time is not counted."""
    spent, began = 0.0, time.perf_counter()
    for steps, policy in learning:
        spent += time.perf_counter() - began
        test = simlab.evaluate(policy, "HalfCheetah-v5", seeds=range(UNSEEN, UNSEEN + RACE_EPISODES), batched=True)
        if test.evidence.summary["result"].mean_return >= RACE_RETURN:
            return spent, steps
        began = time.perf_counter()
    return np.inf, steps


def ours(seed: int) -> Iterator[tuple[int, Policy]]:
    """As `simlab train --steps 102400` learns."""
    problem = make_problem(RACE)
    settings, tests = settings_for(problem, {"steps": RACE_STEPS}), RACE_STEPS // STEPS_BETWEEN_TESTS
    for number, candidate in enumerate(policies_along_the_way(problem, settings, seed, None, tests), 1):
        yield number * STEPS_BETWEEN_TESTS, problem.make_controller(np.tile(candidate, (RACE_EPISODES, 1)))


def peers(seed: int) -> Iterator[tuple[int, Policy]]:
    """With the settings of RL Baselines3 Zoo. It has been set up when this returns."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("HalfCheetah-v5")]), gamma=0.98)
    network = {"log_std_init": -2, "ortho_init": False, "activation_fn": torch.nn.ReLU, "net_arch": [256, 256]}
    tuned = {"batch_size": 64, "n_steps": 512, "gamma": 0.98, "learning_rate": 2.0633e-5, "ent_coef": 0.000401762}
    tuned |= {"clip_range": 0.1, "n_epochs": 20, "gae_lambda": 0.92, "max_grad_norm": 0.8, "vf_coef": 0.58096}
    model = PPO("MlpPolicy", env, policy_kwargs=network, seed=seed, **tuned)

    def policy(observations: np.ndarray) -> np.ndarray:
        return model.predict(env.normalize_obs(observations), deterministic=True)[0]

    stretches = range(PEER_MOST_STEPS // STEPS_BETWEEN_TESTS)
    return ((model.learn(STEPS_BETWEEN_TESTS, reset_num_timesteps=False).num_timesteps, policy) for _ in stretches)


def against_peer() -> Iterator[Row]:
    """Ours is the slowest of three seeds, and the peer has one. Imports are not counted."""
    make_problem(RACE)
    our_seconds, our_steps = max(first_to_reach(ours(seed)) for seed in SEARCH_SEEDS)
    peer, steps = first_to_reach(peers(0))
    work = f"Learning to {RACE_RETURN:,} in {our_steps:,} steps, against Stable-Baselines3's {steps:,}"
    yield ratio(work, our_seconds, peer, 50, "s")
    wholes, skills = zip(*(train(RACE, seed, "--steps", RACE_STEPS) for seed in SEARCH_SEEDS), strict=True)
    returns = listed([unseen(skill, RACE_EPISODES).mean_return for skill in skills], ",.0f")
    yield ratio(f"Our whole command, to packs that earn {returns}, against that", max(wholes), peer, unit="s")


def run(names: Sequence[str] = (), seeds: Sequence[int] = SEARCH_SEEDS[:1]) -> Iterator[Row]:
    rows = {target.task: by_return(target, seeds) for target in RETURNS}
    for name, measured in (rows | {CABLE: by_success(seeds), "peer": against_peer()}).items():
        if not names or any(wanted in name for wanted in names):
            yield from measured


if __name__ == "__main__":
    for row in run(sys.argv[1:], SEARCH_SEEDS):
        print(row, flush=True)
