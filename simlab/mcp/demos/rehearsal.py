"""Runs a demo's folder as `simlab act` would, but without the waiting."""

import time
from pathlib import Path

from simlab.actions.contract import read_contract
from simlab.actions.run import Clock, Outcome, act, read_policy, read_runtime
from simlab.mcp.demos.folder import AUDIT, CONTRACT, POLICY, RUNTIME


class SimulatedClock(Clock):
    """Starts at the real time, and moves only when something sleeps."""

    def __init__(self) -> None:
        self._now = time.time()

    def now(self) -> float:
        return self._now

    async def sleep(self, seconds: float) -> None:
        self._now += seconds


async def rehearse(folder: Path, poll_interval: float) -> Outcome:
    inputs = read_contract(folder / CONTRACT), read_runtime(folder / RUNTIME), read_policy(folder / POLICY)
    return await act(*inputs, audit=folder / AUDIT, clock=SimulatedClock(), poll_interval=poll_interval)
