"""The engine and the memory of a batch, with each world's whole condition as one flat row."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats, Rows
from simlab.envs.layout import Layout
from simlab.envs.task import Task
from simlab.envs.worlds import Jobs, Worlds
from simlab.errors import BadInput
from simlab.physics.engine import Engine, EngineRequest, engine_request, lagging_forces

COUNTERS = ("steps", "dwell", "stop")


class Store:
    def __init__(self, task: Task[Any], size: int, threads: int) -> None:
        self.engine, self._threads = _make_engine(task, size, threads), threads
        self._jobs: Jobs = {}
        self.memory: dict[str, NDArray[Any]] = {name: np.zeros(size, np.int64) for name in COUNTERS}
        self.memory |= {name: np.zeros((size, *shape)) for name, shape in task.memory.shapes.items()}
        self.layout = Layout(**{name: part.shape[1:] for name, part in self._parts(slice(1)).items()})

    def worlds(self, rows: Rows) -> Worlds:
        return Worlds(self.engine, self.memory, rows, self._threads, self._jobs)

    def dump(self, rows: Rows) -> Floats:
        parts = self._parts(rows)
        return self.layout.join(parts, (len(parts["state"]),))

    def load(self, rows: Rows, dumped: Floats) -> None:
        parts = self.layout.split(dumped)
        model = {name.removeprefix("model."): part for name, part in parts.items() if name.startswith("model.")}
        self.engine.set_model(rows, model)
        self.engine.set_state(rows, parts["state"])
        for name, array in self.memory.items():
            array[rows] = parts[name]

    def _parts(self, rows: Rows) -> dict[str, NDArray[Any]]:
        return {
            **{name: array[rows] for name, array in self.memory.items()},
            **{f"model.{name}": values for name, values in self.engine.get_model(rows).items()},
            "state": self.engine.get_state(rows),
        }


def _make_engine(task: Task[Any], size: int, threads: int) -> Engine:
    config = task.config
    token = engine_request.set(EngineRequest(config.device, tuple(config.ranges), config.engine))
    try:
        engine = task.make_engine(size, threads)
    finally:
        engine_request.reset(token)
    if config.device == "cuda" and getattr(engine, "device", "cpu") != "cuda":
        raise BadInput(f'only the warp engine runs on a GPU, and {task.name} is on another; use device="cpu"')
    _check_timestep(task, engine)
    return engine


def _check_timestep(task: Task[Any], engine: Engine) -> None:
    """Episodes are timed by the config's step. A pack of format 1 is re-run as it was made, without this check."""
    options = getattr(getattr(engine, "model", None), "opt", None)
    if options and not math.isclose(options.timestep, task.config.timestep) and not lagging_forces.get():
        raise BadInput(
            f"the model of {task.name} steps by {options.timestep:g} s, but its config's timestep is "
            f"{task.config.timestep:g} s, so every time would be wrong; in make_engine, set "
            "model.opt.timestep = self.config.timestep"
        )
