"""What `train` reaches by default on the cable manipulation tasks, and how soon."""

import time
from collections.abc import Iterator
from typing import Any

import simlab
from benchmarks.manipulation import TASKS
from benchmarks.measure import Row, under


def successes(work: str, episodes: Any, least: int | None = None) -> Row:
    count = sum(one.reason == "success" for one in episodes)
    return Row(work, f"{count} of {len(episodes)}", f"{least} or more" if least else "", count >= (least or 0))


def training(name: str) -> Iterator[Row]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = simlab.train(name)
    wall, cpu, skill = time.perf_counter() - wall, time.process_time() - cpu, result.skill
    yield under(f"{name}: training {skill.spec.controller}, in {cpu:.0f} s of CPU", wall, 300)
    yield successes(f"{name}: held-out seeds", result.episodes, 90)
    yield successes(f"{name}: the scripted baseline", result.evidence.baseline)
    for change in ({"engine": "mujoco"}, {"timestep": skill.config["timestep"] / 2}):
        rerun = simlab.evaluate(skill, seeds=skill.spec.held_out_seeds, config=change)
        yield successes(f"{name}: with {change}", rerun.episodes, 85)


def run() -> Iterator[Row]:
    for name in TASKS:
        yield from training(name)
