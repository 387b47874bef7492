"""Clocks, and the rows that benchmarks report."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

REPEATS = 5


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        return f"| {self.work} | {self.measured} | {self.target} | {'' if self.met else 'MISSED'} |"


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def in_turns(*measures: Callable[[], float], repeats: int = REPEATS) -> list[float]:
    """The median of each measure. They take turns, so that a drift in the machine's speed touches all alike."""
    return [
        statistics.median(each) for each in zip(*([one() for one in measures] for _ in range(repeats)), strict=True)
    ]


def ratio(work: str, ours: float, peer: float, target: float | None = None, unit: str = "µs") -> Row:
    measured = f"{peer / ours:.3g}× ({ours:.3g} {unit} against {peer:.3g})"
    return Row(work, measured) if target is None else Row(work, measured, f"{target:g}×", peer / ours >= target)


def with_avx2(row: Row, figure: str) -> Row:
    return row._replace(measured=f"{row.measured}; {figure} with AVX2")


def under(work: str, value: float, limit: float | None = None, unit: str = "s") -> Row:
    measured = f"{float(f'{value:.3g}'):g} {unit}"
    return Row(work, measured) if limit is None else Row(work, measured, f"under {limit:g} {unit}", value < limit)


def python(*arguments: object, env: dict[str, str] | None = None) -> str:
    """Run a new interpreter in an empty folder, and return what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True).stdout


def command_seconds(*arguments: object, repeats: int = REPEATS) -> float:
    """A whole `simlab` command, from the start of its process to the end."""
    return in_turns(lambda: seconds(lambda: python("-m", "simlab", *arguments)), repeats=repeats)[0]


def peak_megabytes(code: str) -> float:
    """The most memory that a process holds while it runs this code, libraries included. Linux only."""
    status = python("-c", f"{code}\nprint(open('/proc/self/status').read())")
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def batch_megabytes(task: str, size: int) -> float:
    return peak_megabytes(
        f"import gymnasium\nenvs = gymnasium.make_vec('simlab:{task}', {size})\nenvs.reset(seed=0)\n"
        "for _ in range(320): envs.step(envs.action_space.sample())"
    )
