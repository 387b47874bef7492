"""Our `VecEnv` against `SubprocVecEnv` over the `mujoco` engine on the same cores, and the PPO example's time.

Times are for one action in one world, with infos and resets, under the small random actions of a new policy.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from benchmarks.measure import Row, in_turns, python, ratio, seconds, under
from simlab.envs.batch import all_cores
from simlab.rl import SimlabVecEnv

TASK = "CableEndReach-v0"
EXAMPLE = Path(__file__).parents[1] / "examples" / "ppo.py"
EPISODE = 300
"""Actions in an episode that times out."""


def collecting(env: VecEnv) -> Callable[[], float]:
    rng = np.random.default_rng(0)
    env.seed(0)
    env.reset()

    def measure() -> float:
        actions = rng.normal(0, 0.135, (EPISODE, env.num_envs, 3)).astype(np.float32)
        return seconds(lambda: sum(env.step(action)[1] for action in actions)) / (EPISODE * env.num_envs) * 1e6

    return measure


def processes(count: int) -> closing[SubprocVecEnv]:
    make = partial(gym.make, f"simlab:{TASK}", engine="mujoco", threads=1)
    return closing(SubprocVecEnv([make] * count, start_method="fork"))


def run() -> Iterator[Row]:
    cores = all_cores()
    with processes(cores) as few, processes(4 * cores) as many:
        sizes = (4 * cores, 128, 1024)
        envs = (few, many, *(SimlabVecEnv(TASK, size) for size in sizes))
        with_few, with_many, *ours = in_turns(*map(collecting, envs), repeats=3)
    peer = f"SubprocVecEnv with the better of {cores} and {4 * cores} processes"
    for size, time in zip(sizes, ours, strict=True):
        yield ratio(f"{size} worlds against {peer}", time, min(with_few, with_many), 10 if size >= 128 else None)
    yield under("examples/ppo.py, from nothing to a pack", seconds(lambda: python(EXAMPLE)), 300)
