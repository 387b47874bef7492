"""The cable manipulation tasks' speed, in CPU time on one thread.

The steps are whole actions of 256 environments under the scripted baseline. `mujoco.batch` takes the same controls in
the same worlds, and does nothing else.
"""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from mujoco.batch import Batch

from benchmarks.measure import Row, cpu_seconds, in_turns, ratio, under
from simlab.controllers.controller import find_controller

TASKS = ("CableThread-v0", "CableRoute-v0", "CableShape-v0", "CableWhip-v0", "PandaCableThread-v0")
WORLDS, BARE_WORLDS, ACTIONS = 256, 16, 15


def speed(name: str) -> Iterator[Row]:
    envs: Any = gym.make_vec(name, WORLDS, threads=1, autoreset_mode="Disabled", dwell=2.0).unwrapped
    task, engine, few = envs.task, envs.batch.store.engine, np.arange(BARE_WORLDS)
    baseline = find_controller(task.baseline, task)
    start = baseline.parameters(task)
    controller = baseline(task, start.layout.split(np.tile(start.start, (WORLDS, 1))))

    observation, actions, controls = envs.reset(seed=0)[0], [], []
    bare, state = Batch(task.model, BARE_WORLDS, 1), engine.get_state(few)[:, : 1 + task.model.nq + task.model.nv]
    task.write_model(bare, few, engine.get_model(few))
    advance = engine.advance
    engine.advance = lambda rows, given, *rest: (controls.append(given[few]), advance(rows, given, *rest))[1]
    for _ in range(ACTIONS):
        actions.append(controller(observation))
        observation = envs.step(actions[-1])[0]
    del engine.advance

    def ours() -> float:
        envs.reset(seed=0)
        return cpu_seconds(lambda: [envs.step(action) for action in actions]) / (ACTIONS * WORLDS) * 1e6

    def theirs() -> float:
        bare.state[:, : state.shape[1]] = state
        return (
            cpu_seconds(lambda: [bare.rollout(task.action_steps, one) for one in controls])
            / (ACTIONS * BARE_WORLDS)
            * 1e6
        )

    action, peer, reset = in_turns(ours, theirs, lambda: cpu_seconds(envs.reset) / WORLDS * 1e6, repeats=3)
    yield ratio(f"{name}: an action, against mujoco.batch", action, peer, 15)
    yield under(f"{name}: a reset", reset / action, 20, "actions")


def run() -> Iterator[Row]:
    for name in TASKS:
        yield from speed(name)
