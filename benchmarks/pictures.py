"""Pictures on one core: small ones for a whole batch, and a large one."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gymnasium as gym

import simlab  # noqa: F401
from benchmarks.measure import Row, cpu_seconds, in_turns, under

WORLDS, TARGET = 64, 1500
TASKS = ("CableEndReach-v0", "PandaTracking-v0", "AllegroTracking-v0", "HugTracking-v0", "simlab/Ant-v5")
DATA = Path(__file__).parents[2] / "shared" / "data"
MODELS = {
    "Menagerie's Panda": "menagerie/franka_emika_panda/panda_nohand.xml",
    "The UR5": "ur5_ros/**/*.urdf",
    "The SO-101": "so101/model/*.urdf",
}


def rows(name: str, task: str, **config: object) -> Iterator[Row]:
    envs = gym.make_vec(task, WORLDS, threads=1, **config).unwrapped
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(10):
        envs.step(0.5 * envs.action_space.sample())
    first = cpu_seconds(envs.picture)
    [large] = in_turns(partial(cpu_seconds, envs.picture))
    [small] = in_turns(partial(cpu_seconds, partial(envs.pictures, width=84, height=84)))
    yield Row(f"{name}, 84 × 84", f"{WORLDS / small:,.0f} a second", f"{TARGET:,}", WORLDS / small >= TARGET)
    yield under(f"{name}, 640 × 480", large * 1e3, unit="ms")
    if config:
        yield under(f"{name}, the first picture, with reading and thinning its meshes", first)


def run() -> Iterator[Row]:
    for task in TASKS:
        yield from rows(task, task)
    for name, pattern in MODELS.items():
        for model in sorted(DATA.glob(pattern))[:1]:
            yield from rows(name, "JointTracking-v0", model=model)
