"""The cable against bare MuJoCo on the same model, with contact off, no task logic and no resets.

Times are for one physics step of one world. Ours include observations, rewards, the contact check and resets.
"""

import itertools
from collections.abc import Callable, Iterator

import gymnasium as gym
import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmarks.measure import Row, batch_megabytes, in_turns, ratio, seconds, under
from simlab.envs.tasks.cable_config import CableConfig
from simlab.physics.cable.mujoco_model import cable_model
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cem import CrossEntropy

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


def search(engine: str) -> float:
    problem = make_problem(TASK, {"engine": engine}, threads=1)
    return seconds(lambda: CrossEntropy(budget=64).fit(problem))


def run() -> Iterator[Row]:
    peer, zero, random, two = in_turns(
        bare_batch(1024), our_batch(1024), our_batch(1024, 1), our_batch(1024, threads=2)
    )
    yield ratio("1,024 environments, zero actions", zero, peer, 60)
    yield ratio("1,024 environments, uniform random actions", random, peer, 30)
    yield ratio("1,024 environments, two threads against one", two, zero, 1.7)
    yield ratio(
        "One environment through `gym.make`, against an `mj_step` loop", *in_turns(our_single(), bare_loop()), 4
    )
    yield ratio("7 environments", *in_turns(our_batch(7), bare_batch(7)))
    yield ratio("16,384 environments", *in_turns(our_batch(16_384), bare_batch(16_384), repeats=1))
    for name, config in {"5 points": {"points": 5}, "65 points, 1.5 m": {"points": 65, "length": 1.5}}.items():
        yield ratio(f"256 environments of {name}", *in_turns(our_batch(256, **config), bare_batch(256, **config)))
    reference = in_turns(our_batch(16, engine="mujoco"), bare_batch(16), repeats=1)
    yield ratio("16 environments on our `mujoco` engine, with resets", *reference, 0.7)
    yield ratio(
        "Two rounds of the training search, against our `mujoco` engine", search("warp"), search("mujoco"), 15, "s"
    )
    yield under("Memory for 4,096 environments", batch_megabytes(TASK, 4096), 500, "MB")
