"""Runs a graph in a process of its own, where it can be held to limits and its crash harms nothing else."""

import os
import re
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from simlab.envs.child_process import ChildProcess
from simlab.errors import BadInput
from simlab.graphs.builder import ACTION, MEMORY, NEXT_MEMORY, OBSERVATION

MAX_MEMORY_BYTES = 2**30
LOAD_SECONDS, STEP_SECONDS, WORLD_SECONDS = 30.0, 5.0, 0.02
"""The time for a step is `STEP_SECONDS`, and `WORLD_SECONDS` more for each world."""
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
"""Left to itself, onnxruntime reports its use to its makers."""


class GraphProcess:
    """It starts at the first call, and again after a failure."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._lock = threading.Lock()
        self._child: ChildProcess | None = None
        self._owner = 0
        """The process that started it. After a fork, the two must not share its pipes."""
        self.load(model)

    def load(self, model: onnx.ModelProto) -> None:
        """Run this graph from now on, which spares the start of another process."""
        self._model, self._is_loaded = model, False

    def run(self, inputs: dict[str, NDArray[Any]], worlds: int = 1) -> dict[str, Any]:
        """The graph's outputs by name."""
        with self._lock:
            if self._child is None or self._owner != os.getpid():
                self._child, self._owner, self._is_loaded = _start_worker(), os.getpid(), False
            try:
                if not self._is_loaded:
                    _ask(self._child, LOAD_SECONDS, self._model.SerializeToString())
                    self._is_loaded = True
                return _ask(self._child, STEP_SECONDS + WORLD_SECONDS * worlds, inputs)
            except BaseException:  # after Ctrl-C too, a reply may be left in the pipe
                self._child.close()
                self._child = None
                raise

    def step(self, observations: NDArray[Any], memory: NDArray[Any] | None) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """Actions and the next memory, from a graph with simlab's ports. At an episode's start, give no memory."""
        inputs = {OBSERVATION: observations.astype(np.float32)}
        for tensor in (one.type.tensor_type for one in self._model.graph.input if one.name == MEMORY):
            shape = len(observations), tensor.shape.dim[1].dim_value
            zeros = np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
            inputs[MEMORY] = zeros if memory is None else memory
        outputs = self.run(inputs, len(observations))
        return outputs[ACTION], outputs.get(NEXT_MEMORY)


def _start_worker() -> ChildProcess:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")} | NO_TELEMETRY
    return ChildProcess([str(Path(__file__).with_name("worker.py")), str(MAX_MEMORY_BYTES)], environment, quiet=True)


def _ask(worker: ChildProcess, seconds: float, request: object) -> dict[str, Any]:
    began = time.monotonic()
    worker.send(seconds, request)
    try:
        return worker.receive()
    except EOFError:
        if time.monotonic() - began >= seconds:
            raise BadInput(f"the graph took longer than the limit of {seconds:g} s") from None
        raise BadInput("onnxruntime crashed on the graph") from None
    except ChildProcessError as error:
        if re.search("bad_alloc|Failed to allocate|MemoryError|Unable to allocate", str(error)):
            raise BadInput(f"the graph needs more memory than the limit of {MAX_MEMORY_BYTES / 2**30:g} GiB") from None
        if newest := re.search(r"is till (opset \d+)|max supported (IR version: \d+)", str(error)):
            most = (newest[1] or newest[2]).replace(":", "")
            raise BadInput(f"the graph is too new for onnxruntime; export it with {most} or earlier") from None
        raise BadInput(f"onnxruntime cannot run the graph: {' '.join(str(error).split()):.500}") from None
