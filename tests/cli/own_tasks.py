"""A user's module, which is as noisy as some are."""

import os

import numpy as np

import simlab
from simlab.envs.task import Gate
from simlab.envs.tasks.cable import CableEndReach

print("Loading my tasks")
os.write(1, b"A C library's banner\n")


class Frugal(CableEndReach):
    """Reach the goal with next to no effort."""

    gates = (Gate("effort", 1e-9, "N²·s"),)


class Yanked(CableEndReach):
    """The third action is far too strong to simulate."""

    def act(self, worlds, actions):
        return super().act(worlds, actions) + np.where(worlds["steps"] >= 40, 1e12, 0)[:, None, None]


simlab.register_task("Frugal-v0", Frugal)
simlab.register_task("Yanked-v0", Yanked)
