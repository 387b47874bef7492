"""At ten times the usual size, time and memory should grow no faster than the job. A long run should leak nothing."""

from collections.abc import Iterator

from benchmarks.measure import Row, python, under

PROBE = """
import time, gymnasium as gym, numpy as np, simlab

def megabytes(field):
    return int(open("/proc/self/status").read().split(field + ":")[1].split()[0]) * 1024 / 1e6

def step(task, size, actions=40):
    envs = gym.make_vec(task, size)
    envs.reset(seed=0)
    for _ in range(actions):
        envs.step(np.zeros(envs.action_space.shape))
"""
JOBS = {
    "Cable environments": ("step('CableEndReach-v0', {})", 1638),
    "Panda environments": ("step('PandaTracking-v0', {})", 256),
    "Held-out seeds of a cable pack": ("simlab.train(budget=1, eval_seeds=range(200, 200 + {}))", 100),
    "Seconds of a Panda episode": ("simlab.evaluate(task='PandaTracking-v0', kp=1500, kd=50, horizon={})", 3),
}
LEAKS = {
    "1,024 cables": "envs = gym.make_vec('CableEndReach-v0', 1024); calls = 1000",
    "one cable": "envs = gym.make_vec('CableEndReach-v0', 1); calls = 100_000",
    "256 Pandas": "envs = gym.make_vec('PandaTracking-v0', 256, horizon=0.4); calls = 1000",
}


def cost(job: str, size: int) -> list[float]:
    """Seconds, and the process's peak memory. A small run comes first, to load the engine."""
    timed = f"start = time.perf_counter()\n{job.format(size)}\nprint(time.perf_counter() - start, megabytes('VmHWM'))"
    return [float(word) for word in python("-c", f"{PROBE}\n{job.format(1)}\n{timed}").split()]


def leak(setup: str) -> list[float]:
    """Steps taken under random actions, with their resets, and how much the process grew after the first tenth."""
    loop = """
envs.reset(seed=0)
for call in range(calls):
    envs.step(envs.action_space.sample())
    if call == calls // 10:
        before = megabytes("VmRSS")
print(calls * envs.num_envs, megabytes("VmRSS") - before)
"""
    return [float(word) for word in python("-c", PROBE + setup + loop).split()]


def run() -> Iterator[Row]:
    for name, (job, size) in JOBS.items():
        (time, memory), (more_time, more_memory) = cost(job, size), cost(job, 10 * size)
        measured = f"{time:.2g} to {more_time:.2g} s, {memory:.0f} to {more_memory:.0f} MB"
        yield Row(f"{name}, {size:,} to {10 * size:,}", measured, "about 10×", more_time < 13 * time)
    for name, setup in LEAKS.items():
        steps, growth = leak(setup)
        yield under(f"Growth over {steps:,.0f} steps of {name}", growth, 5, "MB")
