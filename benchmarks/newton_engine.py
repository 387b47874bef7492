"""The Panda on our `newton` engine, against a plain loop on `SolverMuJoCo` with `use_mujoco_cpu`.

Times are for one physics step of one world. Ours include observations, rewards and resets.
"""

from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np
from newton.solvers import SolverMuJoCo

from benchmarks.measure import Row, in_turns, python, ratio, seconds, under
from simlab.physics.robots.loading import built_in_robot, load_robot
from simlab.physics.robots.newton_model import newton_model
from simlab.physics.warp_runtime import loading_kernels

TASK, CONFIG = "simlab:PandaTracking-v0", {"engine": "newton", "variation": 0}
KP, KD = 1500, 50
HOME = np.array([0, -0.5, 0, -1.7, 0, 1.3, -0.6])
AMPLITUDE = np.array([0.18, 0.12, -0.15, 0.1, 0.12, -0.12, 0.15])
TIMESTEP, STEPS, ACTIONS = 0.002, 1500, 150

CREATION = f"""
import time, gymnasium
for size in 1, 64, 256:
    start = time.perf_counter()
    envs = gymnasium.make_vec({TASK!r}, size, engine="newton")
    envs.reset(seed=0)
    envs.step(envs.action_space.sample())
    print(time.perf_counter() - start)
"""


def plain_loop() -> Callable[[], float]:
    """Runs an episode, and returns its `rmse`."""
    with loading_kernels("Newton's solver"):
        model = newton_model(load_robot(built_in_robot("panda")))
        model.joint_target_ke.fill_(KP)
        model.joint_target_kd.fill_(KD)
        solver = SolverMuJoCo(model, use_mujoco_cpu=True, integrator="implicitfast", disable_contacts=True)
    state, control = model.state(), model.control()
    position, target = state.joint_q.numpy(), control.joint_target_q.numpy()
    times = TIMESTEP * np.arange(1, STEPS + 1)[:, None]
    reference = HOME + AMPLITUDE * (0.5 - 0.5 * np.cos(np.pi * np.minimum(times / 2, 1)))

    def episode() -> float:
        position[:], positions = HOME, np.empty_like(reference)
        state.joint_qd.zero_()
        for step in range(STEPS):
            target[:] = reference[step]
            solver.step(state, state, control, None, TIMESTEP)
            positions[step] = position
        return np.sqrt(np.mean((positions - reference) ** 2))

    return episode


def ours(env: gym.Env | gym.vector.VectorEnv) -> Callable[[], float]:
    action = np.zeros(env.action_space.shape)

    def episode() -> float:
        env.reset(seed=0, options={"parameters": {"kp": KP, "kd": KD}})
        for _ in range(ACTIONS):
            info = env.step(action)[4]
        return np.max(info["metrics"]["rmse"])

    return episode


def timed(episode: Callable[[], float], worlds: int = 1) -> Callable[[], float]:
    return lambda: seconds(episode) / (STEPS * worlds) * 1e6


def run() -> Iterator[Row]:
    single, peer = ours(gym.make(TASK, **CONFIG)), plain_loop()
    errors = single(), peer()
    same = abs(errors[0] / errors[1] - 1) < 0.02
    yield Row("`rmse`, ours and the plain loop's", "{:.6f} and {:.6f} rad".format(*errors), "within 2%", same)
    yield ratio("One environment through `gym.make`", *in_turns(timed(single), timed(peer)), 5)
    for size in (64, 256):
        batch = ours(gym.make_vec(TASK, size, **CONFIG))
        yield ratio(f"{size} environments", *in_turns(timed(batch, size), timed(peer), repeats=3))
    stages = "A new process makes and steps 1 environment, imports included", "Then 64 more", "Then 256 more"
    for stage, elapsed in zip(stages, python("-c", CREATION).split(), strict=True):
        yield under(stage, float(elapsed))
