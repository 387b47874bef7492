"""The `warp` engine against bare `mujoco.batch`: the same model, start and controls, in CPU time on one thread.

Times are for one physics step of one world. Ours include the call of `advance`; neither has any task logic.
The last rows are whole environments, for one action.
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

from benchmarks.measure import Row, in_turns, ratio, under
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


def dragged_cable(worlds: int = 256, links: int = 20) -> Work:
    """A 0.6 m cable lies on a box, and can touch itself. A gripper drags one end along a path of its own."""
    length, ends = 0.6 / links, ""
    capsule = f'<geom type="capsule" fromto="0 0 0 {length} 0 0" size="0.003" mass="{0.03 * length}" friction="0.5"/>'
    joint = f'<joint type="ball" stiffness="{0.002 / length}" damping="{0.0001 / length}" armature="1e-7"/>'
    for _ in range(links - 1):
        ends = f'<body pos="{length} 0 0">{joint}{capsule}{ends}</body>'
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco><option timestep="0.002" integrator="implicitfast"/><worldbody>
          <geom type="box" size="1.5 1.5 0.02" pos="0 0 -0.02" friction="0.5"/>
          <body pos="0 0 0.0035"><joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
            <joint damping="0.001"/><geom size="0.01" mass="0.1" contype="0" conaffinity="0"/>{capsule}{ends}</body>
        </worldbody><actuator>
          <position joint="x" kp="200" kv="9"/><position joint="y" kp="200" kv="9"/>
        </actuator></mujoco>""")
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


WORK: dict[str, tuple[Callable[[], Work], float | None]] = {
    "Panda": (partial(robot, "panda", PandaConfig.defaults, 1500, 50), 12),
    "Allegro": (partial(robot, "allegro", AllegroConfig.defaults, 5, 0.05), 10),
    "Hand with its ball": (hand, 8),
    "Cable dragged over a table": (dragged_cable, 20),
    "Free cable, zero actions": (partial(free_cable, 0), 60),
    "Free cable, random actions": (partial(free_cable, 1), 30),
    "HalfCheetah": (partial(runner, "half_cheetah.xml", 5, 100), None),
    "Hopper": (partial(runner, "hopper.xml", 4, 25), None),
    "Walker2d": (partial(runner, "walker2d_v5.xml", 4, 25), None),
    "Ant": (partial(runner, "ant.xml", 5, 100), None),
    "A pile of 30 balls": (pile, None),
    "Panda alone": (partial(robot, "panda", PandaConfig.defaults, 1500, 50, worlds=1), 1),
}


def ours(work: Work) -> Callable[[], float]:
    engine = make_engine(work.model, len(work.start), "warp")
    place(engine, ALL, work.start)
    start = engine.get_state(ALL)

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


def acting(step: Callable[[Floats], object], size: tuple[int, ...]) -> Callable[[], float]:
    """µs for each random action, resets included."""
    actions = noise(1, 200, *size)

    def measure() -> float:
        began = time.process_time()
        for action in actions:
            step(action)
        return (time.process_time() - began) / (len(actions) * size[0]) * 1e6

    return measure


def against_envpool(name: str, worlds: int = 256) -> Row:
    work, envs = f"`simlab/{name}`, {worlds} environments", gymnasium.make_vec(f"simlab/{name}", worlds, threads=1)
    envs.reset(seed=0)
    measure = acting(envs.step, envs.action_space.shape)
    if not find_spec("envpool"):
        return under(f"{work} (install envpool to compare)", in_turns(measure, repeats=3)[0], unit="µs")
    pool = import_module("envpool").make_gymnasium(name, num_envs=worlds, num_threads=1)
    pool.reset()
    return ratio(
        f"{work}, against EnvPool", *in_turns(measure, acting(pool.step, envs.action_space.shape), repeats=3), 10
    )


def run() -> Iterator[Row]:
    silence_mujoco()
    for name, (make, target) in WORK.items():
        work = make()
        yield ratio(f"{name}, a batch of {len(work.start):,}", *in_turns(ours(work), peer(work), repeats=3), target)
    yield from map(against_envpool, ("HalfCheetah-v5", "Hopper-v5", "Walker2d-v5", "Ant-v5"))
