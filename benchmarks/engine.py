"""The `warp` engine against bare `mujoco.batch`: the same model, start and controls, in CPU time on one thread.

Times are for one physics step of one world. Ours include the call of `advance`; neither has any task logic.
The last rows are whole environments, for one action. Two threads are compared with one by the wall clock.
"""

import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import gymnasium
import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmarks.builds import built_for_avx2
from benchmarks.dragged_cable import LINKS, cable_on_a_table
from benchmarks.measure import Row, in_turns, ratio, under, with_avx2
from simlab.arrays import Floats
from simlab.envs.tasks.cable_config import CableConfig
from simlab.envs.tasks.robot_configs import AllegroConfig, PandaConfig
from simlab.physics.cable.mujoco_model import cable_model
from simlab.physics.choice import make_engine
from simlab.physics.engine import place
from simlab.physics.hand.ik import fit_hand
from simlab.physics.hand.model import hand_model
from simlab.physics.mujoco_log import silence_mujoco
from simlab.physics.robots.drives import with_drives
from simlab.physics.robots.loading import built_in_robot, load_robot
from simlab.physics.tree.world_models import WorldModels
from simlab.recordings.hand.synthetic import BALL_RADIUS, reach_and_grasp

ALL = slice(None)
PEER_WORLDS = 16
"""MuJoCo takes the same time for each world, however many there are."""


class Work(NamedTuple):
    model: mujoco.MjModel
    start: Floats
    """(worlds, nq)"""
    actions: Floats
    """(actions, worlds, nu)"""
    steps: int
    """For each action."""


def noise(spread: float, *shape: int) -> Floats:
    return np.random.default_rng(0).uniform(-spread, spread, shape)


def robot(name: str, config: dict[str, Floats], kp: float, kd: float, worlds: int = 1024) -> Work:
    """Each world follows the tracking task's motion, scaled by its own factors."""
    model = with_drives(load_robot(built_in_robot(name), None), 0.002).compile()
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = kp, (-kp, -kd)
    reach = config["amplitude"] * (1 + noise(0.2, worlds, model.nu))
    start = np.tile(config["home"], (worlds, 1))
    return Work(model, start, start + np.linspace(0, 1, 100)[:, None, None] * reach, 10)


def hand(worlds: int = 256) -> Work:
    """The synthetic reach and grasp, with noise on every target."""
    motion = fit_hand(reach_and_grasp())
    gains = {"wrist_kp": 1500, "wrist_kd": 40, "finger_kp": 3, "finger_kd": 0.02, "finger_effort": 0.8}
    description = hand_model(motion.skeleton, motion.ball, BALL_RADIUS, 0.002, gains)
    model = description.model
    for field, values in WorldModels(description, 1).own.items():
        getattr(model, field)[:] = values[0]
    targets = motion.pose(np.arange(motion.time[0], motion.time[-1], 0.02))
    start = np.tile(np.append(targets[0], model.qpos0[model.nu :]), (worlds, 1))
    return Work(model, start, targets[:, None] + noise(0.002, len(targets), worlds, model.nu), 10)


def dragged_cable(worlds: int = 256, links: int = LINKS) -> Work:
    """The gripper takes a path of its own in each world."""
    model = cable_on_a_table(links)
    velocities = noise(0.2, 4, worlds, 2).repeat(15, axis=0) - [0.1, 0]
    return Work(model, np.tile(model.qpos0, (worlds, 1)), 0.02 * velocities.cumsum(axis=0), 10)


def free_cable(force: float, worlds: int = 1024) -> Work:
    """The reaching task's cable, with contact off."""
    config = CableConfig()
    model = cable_model(config.material, config.points, config.timestep).model
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    actions = np.zeros((15, worlds, model.nu))
    actions[..., :3] = noise(force * config.force_limit, 15, worlds, 3)
    return Work(model, np.tile(model.qpos0, (worlds, 1)), actions, 20)


def pile(worlds: int = 16, balls: int = 30) -> Work:
    """Loose balls fall into a narrow bin. Each touches several others, which is the engine's worst case."""
    sides = ((0.2, 0), (-0.2, 0), (0, 0.2), (0, -0.2))
    walls = "".join(f'<geom type="box" size="0.1 0.1 3" pos="{x} {y} 0"/>' for x, y in sides)
    loose = "".join(f'<body pos="0 0 {0.05 + 0.08 * n}"><freejoint/><geom size="0.035"/></body>' for n in range(balls))
    floor = '<geom type="plane" size="1 1 1"/>'
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{floor}{walls}{loose}</worldbody></mujoco>")
    start = model.qpos0 + noise(0.04, worlds, model.nq) * np.tile([1, 1, 0, 0, 0, 0, 0], balls)
    return Work(model, start, np.zeros((80, worlds, 0)), 10)


def runner(file: str, steps: int, actions: int, worlds: int = 256) -> Work:
    """Random actions, for about as long as a random policy's episode lasts, or for 100."""
    model = mujoco.MjModel.from_xml_path(str(Path(gymnasium.__file__).parent / "envs/mujoco/assets" / file))
    return Work(model, model.qpos0 + noise(0.005, worlds, model.nq), noise(1, actions, worlds, model.nu), steps)


WORK: dict[str, Callable[[], Work]] = {
    "Panda": partial(robot, "panda", PandaConfig.defaults, 1500, 50),
    "Allegro": partial(robot, "allegro", AllegroConfig.defaults, 5, 0.05),
    "Hand with its ball": hand,
    "Cable dragged over a table": dragged_cable,
    "Free cable, zero actions": partial(free_cable, 0),
    "Free cable, random actions": partial(free_cable, 1),
    "HalfCheetah": partial(runner, "half_cheetah.xml", 5, 100),
    "Hopper": partial(runner, "hopper.xml", 4, 25),
    "Walker2d": partial(runner, "walker2d_v5.xml", 4, 25),
    "Ant": partial(runner, "ant.xml", 5, 100),
    "A pile of 30 balls": pile,
    "Panda alone": partial(robot, "panda", PandaConfig.defaults, 1500, 50, worlds=1),
}


def ours(work: Work) -> Callable[[], float]:
    engine = make_engine(work.model, len(work.start), "warp")
    place(engine, ALL, work.start)
    start = engine.get_state(ALL)
    engine.advance(ALL, work.actions[0][:, None], 1)  # which binds the kernel as it is built now

    def measure() -> float:
        engine.set_state(ALL, start)
        began = time.process_time()
        for action in work.actions:
            motion = engine.advance(ALL, action[:, None], work.steps)
        elapsed = time.process_time() - began
        if motion.stop.any():
            raise RuntimeError("a world has stopped, so its steps were not all timed")
        return elapsed / (len(work.actions) * len(start) * work.steps) * 1e6

    return measure


def peer(work: Work) -> Callable[[], float]:
    model, worlds = copy.copy(work.model), min(len(work.start), PEER_WORLDS)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
    batch = Batch(model, worlds, 1)

    def measure() -> float:
        batch.reset()
        batch.qpos = work.start[:worlds]
        began = time.process_time()
        for action in work.actions:
            batch.ctrl = action[:worlds]
            batch.step(nstep=work.steps)
        return (time.process_time() - began) / (len(work.actions) * worlds * work.steps) * 1e6

    return measure


def acting(
    step: Callable[[Floats], object], size: tuple[int, ...], clock: Callable[[], float] = time.process_time
) -> Callable[[], float]:
    """µs for each random action, resets included."""
    actions = noise(1, 200, *size)

    def measure() -> float:
        began = clock()
        for action in actions:
            step(action)
        return (clock() - began) / (len(actions) * size[0]) * 1e6

    return measure


def whole_runner(name: str, worlds: int = 256) -> Iterator[Row]:
    def made(threads: int) -> tuple[Callable[[Floats], object], tuple[int, ...]]:
        envs = gymnasium.make_vec(f"simlab/{name}", worlds, threads=threads)
        envs.reset(seed=0)
        envs.step(envs.action_space.sample())
        return envs.step, envs.action_space.shape

    work, one = f"`simlab/{name}`, {worlds} environments", made(1)
    with built_for_avx2():
        measures = [acting(*made(1)), acting(*one)]
    if find_spec("envpool"):
        pool = import_module("envpool").make_gymnasium(name, num_envs=worlds, num_threads=1)
        pool.reset()
        avx2, native, theirs = in_turns(*measures, acting(pool.step, one[1]), repeats=3)
        yield with_avx2(ratio(f"{work}, against EnvPool", native, theirs, 10), f"{theirs / avx2:.3g}×")
    else:
        avx2, native = in_turns(*measures, repeats=3)
        yield with_avx2(under(f"{work} (install envpool to compare)", native, unit="µs"), f"{avx2:.3g} µs")
    times = in_turns(acting(*made(2), time.perf_counter), acting(*one, time.perf_counter))
    yield ratio(f"{work}, two threads against one", *times, 1.7)


def run() -> Iterator[Row]:
    silence_mujoco()
    for name, make in WORK.items():
        work = make()
        with built_for_avx2():
            older = ours(work)
        native, avx2, theirs = in_turns(ours(work), older, peer(work), repeats=3)
        yield with_avx2(ratio(f"{name}, a batch of {len(work.start):,}", native, theirs), f"{theirs / avx2:.3g}×")
    for name in ("HalfCheetah-v5", "Hopper-v5", "Walker2d-v5", "Ant-v5"):
        yield from whole_runner(name)
