"""The cable against bare MuJoCo on the same model, with contact off, no task logic and no resets.

Times are for one physics step of one world. Ours include observations, rewards, the contact check and resets.
"""

import itertools
from collections.abc import Callable, Iterator

import gymnasium as gym
import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmarks.builds import built_for_avx2
from benchmarks.measure import Row, in_turns, ratio, seconds, with_avx2
from simlab.envs.tasks.cable_config import CableConfig
from simlab.physics.cable.mujoco_model import cable_model

TASK = "CableEndReach-v0"
ACTION_STEPS = 20
EPISODE = 301
"""Actions in an episode that times out, and the step that resets it."""
PEER_STEPS = 40_000

Measure = Callable[[], float]


def bare_model(**config: object) -> mujoco.MjModel:
    cable = CableConfig.check(config, "config")
    model = cable_model(cable.material, cable.points, cable.timestep).model
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT | mujoco.mjtDisableBit.mjDSBL_SENSOR
    return model


def bare_batch(size: int, **config: object) -> Measure:
    batch, calls = Batch(bare_model(**config), size, 1), max(1, PEER_STEPS // (size * ACTION_STEPS))
    steps = calls * size * ACTION_STEPS
    return lambda: seconds(lambda: [batch.step(nstep=ACTION_STEPS) for _ in range(calls)]) / steps * 1e6


def bare_loop() -> Measure:
    model = bare_model()
    data = mujoco.MjData(model)
    return lambda: seconds(lambda: [mujoco.mj_step(model, data) for _ in range(PEER_STEPS)]) / PEER_STEPS * 1e6


def our_batch(size: int, strength: float = 0, threads: int = 1, **config: object) -> Measure:
    """Each measurement goes on from the last, for a whole number of the longest episodes."""
    envs, rng = gym.make_vec(TASK, size, threads=threads, **config), np.random.default_rng(0)
    envs.reset(seed=0)
    envs.step(np.zeros((size, 3)))
    envs.reset(seed=0)

    def measure() -> float:
        actions = strength * rng.uniform(-1, 1, (EPISODE * max(1, 64 // size), size, 3))
        resetting = np.zeros(size, bool)
        elapsed = steps = 0
        for action in actions:
            steps += np.count_nonzero(~resetting) * ACTION_STEPS  # a world that resets takes no action
            elapsed += seconds(lambda action=action: results.append(envs.step(action)))
            resetting = np.logical_or(*results.pop()[2:4])
        return elapsed / steps * 1e6

    results: list[tuple] = []
    return measure


def our_single() -> Measure:
    env, action, seeds = gym.make(TASK), np.zeros(3), itertools.count()

    def episodes() -> None:
        for _ in range(20):
            env.reset(seed=next(seeds))
            while not any(env.step(action)[2:4]):
                pass

    return lambda: seconds(episodes) / (20 * (EPISODE - 1) * ACTION_STEPS) * 1e6


def run() -> Iterator[Row]:
    for name, (strength, target) in {"zero actions": (0, 60), "uniform random actions": (1, 30)}.items():
        with built_for_avx2():
            older = our_batch(1024, strength)
        measures = our_batch(1024, strength), older, our_batch(1024, strength, threads=2), bare_batch(1024)
        one, avx2, two, peer = in_turns(*measures, repeats=3)
        yield with_avx2(ratio(f"1,024 environments, {name}", one, peer, target), f"{peer / avx2:.3g}×")
        yield ratio(f"1,024 environments, {name}, two threads against one", two, one, 1.7)
    alone = in_turns(our_single(), bare_loop(), repeats=3)
    yield ratio("One environment through `gym.make`, against an `mj_step` loop", *alone, 4)
