"""Whole environments against bare `mujoco.batch` on the same model, and the time that their training takes.

Times are for one physics step of one world, over a whole episode and our reset. The peer has no task logic: it holds
the targets of our last step in each action. Both are in CPU time on one thread, except where threads are compared.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import gymnasium as gym
import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmarks.builds import built_for_avx2
from benchmarks.dragged_cable import DRAGGED_CABLE, cable_on_a_table
from benchmarks.engine import PEER_WORLDS
from benchmarks.measure import Row, batch_megabytes, command_seconds, in_turns, ratio, under, with_avx2
from simlab.arrays import Floats
from simlab.envs.task_batch import TaskBatch
from simlab.physics.hand.model import hand_model
from simlab.physics.robots.drives import with_drives
from simlab.physics.tree.world_models import WorldModels

PANDA, ALLEGRO, HAND = "PandaTracking-v0", "AllegroTracking-v0", "HugTracking-v0"
ACTIONS, ACTION_STEPS = 150, 10
GAINS = {
    PANDA: {"kp": 1500, "kd": 50},
    ALLEGRO: {"kp": 5, "kd": 0.05},
    HAND: {"wrist_kp": 1500, "wrist_kd": 40, "finger_kp": 3, "finger_kd": 0.02, "finger_effort": 0.8},
    DRAGGED_CABLE: {},
}
BATCHES = {PANDA: (1024, 12), ALLEGRO: (1024, 10), HAND: (256, 8), DRAGGED_CABLE: (256, 20)}
"""How many worlds, and how many times as fast as the peer they should be."""

Measure = Callable[[], float]


def per_step(episode: Callable[[], object], worlds: int, clock: Measure = time.process_time) -> float:
    """µs"""
    start = clock()
    episode()
    return (clock() - start) / (worlds * ACTIONS * ACTION_STEPS) * 1e6


def random_actions(env: gym.Env | gym.vector.VectorEnv) -> Floats:
    """For a whole episode. The robots' are small, as a learner's are. The cable's gripper turns ten times."""
    rng, shape = np.random.default_rng(0), env.action_space.shape
    if env.unwrapped.batch.name == DRAGGED_CABLE:
        return rng.uniform(-1, 1, (10, *shape)).repeat(ACTIONS // 10, axis=0)
    return rng.uniform(-0.05, 0.05, (ACTIONS, *shape))


def ours(env: gym.Env | gym.vector.VectorEnv, clock: Measure = time.process_time) -> Measure:
    actions = random_actions(env)

    def episode() -> None:
        env.reset()
        for action in actions:
            env.step(action)

    env.reset(seed=0)
    env.step(actions[0])
    return partial(per_step, episode, env.unwrapped.batch.size, clock)


def bare_work(name: str, worlds: int) -> tuple[mujoco.MjModel, Floats, Floats]:
    """The task's model, where some of its episodes start (worlds, nq), and their targets (actions, worlds, nu)."""
    envs, gains = gym.make_vec(name, worlds, threads=1, **GAINS[name]), GAINS[name]
    batch: TaskBatch = envs.unwrapped.batch
    task = batch.task
    if name == DRAGGED_CABLE:
        model = cable_on_a_table()
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
    elif name == HAND:
        motion, config = task.motion, task.config
        description = hand_model(motion.skeleton, motion.ball, config.ball_radius, config.timestep, gains)
        model = description.model
        for field, values in WorldModels(description, 1).own.items():
            getattr(model, field)[:] = values[0]
    else:
        model = with_drives(task.robot.whole.spec(), task.config.timestep).compile()
        model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = gains["kp"], (-gains["kp"], -gains["kd"])
    envs.reset(seed=0)
    start, targets = batch.worlds.read("qpos" if name == DRAGGED_CABLE else "position"), []
    for actions in random_actions(envs):
        before = batch.save()
        targets.append(task.act(batch.worlds, actions)[:, -1].copy())
        batch.load(before)  # since `act` may write to the task's memory
        envs.step(actions)
    return model, start, np.array(targets)


def bare_batch(name: str) -> Measure:
    model, start, targets = bare_work(name, PEER_WORLDS)

    def episode(batch: Batch) -> None:
        batch.qpos = start
        for batch.ctrl in targets:
            batch.step(nstep=ACTION_STEPS)

    return lambda: per_step(partial(episode, Batch(model, PEER_WORLDS, 1)), PEER_WORLDS)


def step_loop(name: str) -> Measure:
    model, start, targets = bare_work(name, 1)
    data = mujoco.MjData(model)

    def episode() -> None:
        mujoco.mj_resetData(model, data)
        data.qpos = start[0]
        for data.ctrl in targets[:, 0]:
            for _ in range(ACTION_STEPS):
                mujoco.mj_step(model, data)

    return partial(per_step, episode, 1)


def run() -> Iterator[Row]:
    for task, (size, target) in BATCHES.items():
        one, two = (gym.make_vec(task, size, threads=threads, **GAINS[task]) for threads in (1, 2))
        with built_for_avx2():
            older = ours(gym.make_vec(task, size, threads=1, **GAINS[task]))
        walls = ours(two, time.perf_counter), ours(one, time.perf_counter)
        native, avx2, peer, *walls = in_turns(ours(one), older, bare_batch(task), *walls, repeats=3)
        yield with_avx2(ratio(f"{task}, {size:,} environments", native, peer, target), f"{peer / avx2:.3g}×")
        yield ratio(f"{task}, {size:,} environments, two threads against one", *walls, 1.7)
    with built_for_avx2():
        older = ours(gym.make(PANDA, **GAINS[PANDA]))
    native, avx2, peer = in_turns(ours(gym.make(PANDA, **GAINS[PANDA])), older, step_loop(PANDA), repeats=31)
    alone = ratio(f"{PANDA} through `gym.make`, against an `mj_step` loop", native, peer, 1)
    yield with_avx2(alone, f"{peer / avx2:.3g}×")
    for task in (PANDA, ALLEGRO):
        yield under(f"{task}, memory for 256 environments", batch_megabytes(task, 256), 500, "MB")
    for task, limit in {PANDA: 2, ALLEGRO: 2, HAND: 4, "PandaCalibration-v0": 3}.items():
        yield under(f"`simlab train {task}`", command_seconds("train", task, repeats=3), limit)
