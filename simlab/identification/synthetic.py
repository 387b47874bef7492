"""Synthetic recordings of a hidden variant of a robot, for when there is no log."""

from functools import lru_cache

import numpy as np

from simlab.arrays import Floats
from simlab.identification.arm import as_it_came
from simlab.identification.dataset import Dataset
from simlab.identification.regressor import States, regressor
from simlab.identification.split import make_splits
from simlab.identification.study import Study, prepare
from simlab.physics.robots.robot import Robot
from simlab.recordings.joints import JointLog

LABEL = "Synthetic data: the recordings are of a simulated arm"
SECONDS, RATE, WAVES = 20, 50, 4
NOISE = 0.05
"""N·m."""


@lru_cache(32)  # for the copies of an environment, and for its snapshots
def synthetic_dataset(robot: Robot, engine: str, cutoff: float, seed: int) -> Dataset:
    return synthetic_study(robot, engine, cutoff, seed).dataset([LABEL], cutoff=cutoff)


def synthetic_study(robot: Robot, engine: str, cutoff: float, seed: int) -> Study:
    """One recording to train on, and one to hold out. The seed draws the hidden dynamics and the noise."""
    rng, known, size = np.random.default_rng(seed), as_it_came(robot), len(robot.joints)
    heavier = rng.uniform(0.8, 1.2, known.mass.shape)
    hidden = known._replace(
        mass=known.mass * heavier,
        com=known.com + rng.uniform(-0.01, 0.01, known.com.shape),
        inertia=known.inertia * heavier[:, None],
        viscous=rng.uniform(0.1, 1, size),
        coulomb=rng.uniform(0.1, 0.6, size),
        bias=rng.uniform(-0.3, 0.3, size),
        armature=rng.uniform(0.05, 0.2, size),
    )
    logs, times = [], np.arange(SECONDS * RATE) / RATE
    for number, name in enumerate(["synthetic training motion", "synthetic held-out motion"]):
        states = excitation(robot, times, seed=number)
        torques = regressor(robot, engine, np.eye(size), states) @ hidden.linear() + rng.normal(
            0, NOISE, (len(times), size)
        )
        log = JointLog(times, states.position, states.velocity, torques, units_stated=True, name=name, sha256="")
        logs.append(prepare(log, robot, cutoff))
    splits = make_splits([log.recording for log in logs], 1, robot.slides)
    return Study(robot, engine, logs, splits)


def excitation(robot: Robot, times: Floats, seed: int) -> States:
    """A few slow sines on each joint, about the middle of its range."""
    rng = np.random.default_rng(seed)
    low, high = np.maximum(robot.low, -np.pi), np.minimum(robot.high, np.pi)
    rate = 2 * np.pi * rng.uniform(0.05, 0.4, (WAVES, 1, len(low)))
    phase = rate * times[:, None] + rng.uniform(0, 2 * np.pi, rate.shape)
    amplitude = np.minimum((high - low) / 2, 1.4) / WAVES
    position = (low + high) / 2 + amplitude * np.sin(phase).sum(axis=0)
    velocity = amplitude * (rate * np.cos(phase)).sum(axis=0)
    acceleration = -amplitude * (rate**2 * np.sin(phase)).sum(axis=0)
    return States(position, velocity, acceleration, np.sign(velocity), np.zeros_like(position))
