"""The robots against bare `mujoco.batch` on the same model, and the time that their training takes."""

from collections.abc import Iterator

import gymnasium as gym
import numpy as np
from mujoco.batch import Batch

from benchmarks.measure import Row, batch_megabytes, command_seconds, in_turns, ratio, seconds, under
from simlab.physics.robots.drives import with_drives

ACTIONS, ACTION_STEPS = 150, 10
GAINS = {"PandaTracking-v0": {"kp": 1500, "kd": 50}, "AllegroTracking-v0": {"kp": 5, "kd": 0.05}}


def stepping(task: str, size: int) -> list[float]:
    """Ours and the peer's, in µs for one physics step of one world, over a whole episode and our reset."""
    envs, gains = gym.make_vec(task, size, threads=1, **GAINS[task]), GAINS[task]
    rules, actions = envs.unwrapped.task, np.zeros(envs.action_space.shape)
    model = with_drives(rules.robot.spec(), rules.config.timestep).compile()
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = gains["kp"], (-gains["kp"], -gains["kd"])
    bare = Batch(model, size, 1)
    bare.qpos = bare.ctrl = rules.reference.home

    def ours() -> None:
        envs.reset()
        for _ in range(ACTIONS):
            envs.step(actions)

    def peer() -> None:
        for _ in range(ACTIONS):
            bare.step(nstep=ACTION_STEPS)

    totals = in_turns(lambda: seconds(ours), lambda: seconds(peer), repeats=3)
    return [total / (size * ACTIONS * ACTION_STEPS) * 1e6 for total in totals]


def picture(task: str) -> float:
    env = gym.make(task, render_mode="rgb_array")
    env.reset(seed=0)
    env.render()
    return in_turns(lambda: seconds(env.render))[0] * 1e3


def run() -> Iterator[Row]:
    for task in GAINS:
        yield ratio(f"{task}, 256 environments", *stepping(task, 256), 0.8)
        yield ratio(f"{task}, 1 environment", *stepping(task, 1))
        yield under(f"{task}, memory for 256 environments", batch_megabytes(task, 256), 500, "MB")
        yield under(f"{task}, an `rgb_array` picture", picture(task), unit="ms")
    for task, limit in {**dict.fromkeys(GAINS, 10), "HugTracking-v0": 30, "PandaCalibration-v0": 3}.items():
        yield under(f"`simlab train {task}`", command_seconds("train", task, repeats=1), limit)
