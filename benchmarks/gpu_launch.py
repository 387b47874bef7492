"""Runs the kernel that `benchmarks.gpu` has prepared on an NVIDIA GPU, and checks its numbers and its speed.

    python gpu_launch.py FOLDER

It needs only CuPy and NumPy. Times are for the kernel alone, with no copies to or from the GPU.
"""

import importlib
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

TOLERANCE, TARGET = 1e-8, 50
BLOCK, REPEATS = 32, 5
THREADS_TO_A_WORKSPACE = 8
MAX_WORKSPACE_BYTES = 16 * 2**30
BOUNDS = np.dtype([("shape", "u4"), ("size", "u8"), ("coord_mult", "u8")], align=True)
"""Warp's `launch_bounds_t`."""


class Outcome(NamedTuple):
    work: str
    threads: int
    error: float
    """The largest, in any world's state or signals. Infinite if a world stopped otherwise than on the CPU."""
    microseconds: float
    """For one step of one world."""
    speedup: float
    """Against one core of the machine that prepared it."""


def launch(cupy: ModuleType, folder: Path) -> Iterator[Outcome]:
    plan = json.loads((folder / "plan.json").read_text())
    kernel = cupy.RawModule(path=str(folder / "advance.cubin")).get_function(plan["function"])
    for name, work in plan["works"].items():
        with np.load(folder / work["file"]) as file:
            arrays = dict(file)
        workspace, order = arrays["workspace.everything"], arrays["job.order"]
        groups = min(-(-work["worlds"] // THREADS_TO_A_WORKSPACE), MAX_WORKSPACE_BYTES // workspace.nbytes)
        threads = min(groups * THREADS_TO_A_WORKSPACE, work["worlds"])

        memory = {block: cupy.asarray(arrays[block].view(np.uint8)) for block in ("controls", *work["blocks"])}
        memory["workspace.everything"] = cupy.tile(memory["workspace.everything"], groups)
        order["claimed"], order["controls"] = threads, memory["controls"].data.ptr
        for argument, at, block, offset in work["pointers"]:
            arrays[argument][at : at + 8].view(np.uint64)[0] = memory[block].data.ptr + offset
        structs = [arrays[one].view([("bytes", "u1", arrays[one].size)]) for one in work["arguments"]]
        arguments = np.array([(threads, threads, 1)], BOUNDS), np.int32(0), *structs  # CuPy passes these by value

        seconds = []
        for _ in range(REPEATS):
            memory["job.states"][:] = cupy.asarray(arrays["job.states"])
            memory["job.order"][:] = cupy.asarray(order.view(np.uint8))
            cupy.cuda.runtime.deviceSynchronize()
            began = time.perf_counter()
            kernel((-(-threads // BLOCK),), (BLOCK,), arguments)
            cupy.cuda.runtime.deviceSynchronize()
            seconds.append(time.perf_counter() - began)
        errors = [
            np.abs(cupy.asnumpy(memory[f"job.{part}"]).view(np.float64) - arrays[part].ravel()).max()
            for part in ("states", "signals")
        ]
        stops_alike = np.array_equal(cupy.asnumpy(memory["job.stop"]).view(np.int64), arrays["stop"])
        each = min(seconds) / (work["worlds"] * work["steps"]) * 1e6
        yield Outcome(name, threads, float(np.max(errors)) if stops_alike else np.inf, each, work["cpu"] / each)


if __name__ == "__main__":
    print("| Work | Threads | Largest error | µs a step | Against a core | |\n|---|---|---|---|---|---|")
    wrong = False
    for work, threads, error, each, speedup in launch(importlib.import_module("cupy"), Path(sys.argv[1])):
        verdict = "WRONG" if not error <= TOLERANCE else "MISSED" if speedup < TARGET else ""
        print(f"| {work} | {threads:,} | {error:.2g} | {each:.3g} | {speedup:.3g}× | {verdict} |", flush=True)
        wrong |= verdict == "WRONG"
    sys.exit(wrong)
