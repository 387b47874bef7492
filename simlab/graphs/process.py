"""Runs a graph in a process of its own, where it can be held to limits and its crash harms nothing else."""

import os
import pickle
import re
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from simlab.errors import BadInput
from simlab.graphs.builder import ACTION, MEMORY, NEXT_MEMORY, OBSERVATION

MAX_MEMORY_BYTES = 2**30
LOAD_SECONDS, STEP_SECONDS, WORLD_SECONDS = 30.0, 5.0, 0.02
"""The time for a step is `STEP_SECONDS`, and `WORLD_SECONDS` more for each world."""
ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
"""Left to itself, onnxruntime reports its use to its makers."""


class GraphProcess:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, self._lock = model, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = 0
        """The process that started it. After a fork, the two must not share its pipes."""

    def run(self, inputs: dict[str, NDArray[Any]], worlds: int = 1) -> dict[str, Any]:
        """The graph's outputs by name."""
        with self._lock:
            try:
                if self._process is None or self._owner != os.getpid():
                    self._start()
                return self._ask(STEP_SECONDS + WORLD_SECONDS * worlds, inputs)
            except BaseException:  # after Ctrl-C too, a reply may be left in the pipe
                if self._process is not None:
                    _stop(self._process)
                self._process = None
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

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(MAX_MEMORY_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if not name.startswith("ORT_")} | ENVIRONMENT,
            start_new_session=True,  # so that Ctrl-C reaches only the caller
        )
        self._owner = os.getpid()
        weakref.finalize(self, _stop, self._process)
        self._ask(LOAD_SECONDS, self._model.SerializeToString())

    def _ask(self, seconds: float, request: object) -> dict[str, Any]:
        assert self._process and self._process.stdin and self._process.stdout
        began = time.monotonic()
        try:
            pickle.dump((seconds, request), self._process.stdin)
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if time.monotonic() - began >= seconds:
                raise BadInput(f"the graph took longer than the limit of {seconds:g} s") from None
            raise BadInput("onnxruntime crashed on the graph") from None
        if not isinstance(reply, str):
            return reply
        if re.search("bad_alloc|Failed to allocate|MemoryError|Unable to allocate", reply):
            raise BadInput(f"the graph needs more memory than the limit of {MAX_MEMORY_BYTES / 2**30:g} GiB")
        raise BadInput(f"onnxruntime cannot run the graph: {' '.join(reply.split()):.500}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()
