"""Prepares the `warp` engine's kernel for a machine that has an NVIDIA GPU, CuPy and NumPy, but no Warp or MuJoCo.

    python -m benchmarks.gpu FOLDER [WORLDS [COMPUTE_CAPABILITY]]

The folder gets the cubin, `gpu_launch.py`, and for each work one launch's memory with the results that the CPU gave.
"""

import ctypes
import json
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import warp as wp
from numpy.typing import NDArray

from benchmarks import gpu_launch
from benchmarks.engine import ALL, WORK, Work
from simlab.physics.choice import make_engine
from simlab.physics.engine import place
from simlab.physics.mujoco_log import silence_mujoco
from simlab.physics.simd.devices import Cpu
from simlab.physics.simd.job import Order
from simlab.physics.tree.kernel import advance

WORKS = ("Panda", "Allegro", "Hand with its ball", "Cable dragged over a table", "HalfCheetah", "Ant")
ARGUMENTS = ("tables", "wiring", "workspace", "job")


def prepare(folder: Path, works: Mapping[str, Work], worlds: int = 16_384, capability: int = 90) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    [cubin] = wp.compile_aot_module(advance, arch=capability, use_ptx=False)
    shutil.copy(cubin, folder / "advance.cubin")
    shutil.copy(gpu_launch.__file__, folder)
    plans = {name: _save(work, worlds, folder / f"work-{n}.npz") for n, (name, work) in enumerate(works.items())}
    function = f"{advance.advance.get_mangled_name()}_cuda_kernel_forward"
    (folder / "plan.json").write_text(json.dumps({"function": function, "works": plans}))


def _save(work: Work, worlds: int, file: Path) -> dict[str, Any]:
    """The action half way through the work, whose own worlds are repeated to make up the number."""
    few, half = make_engine(work.model, len(work.start), "warp"), len(work.actions) // 2
    place(few, ALL, work.start)
    for action in work.actions[:half]:
        few.advance(ALL, action[:, None], work.steps)
    repeated = np.arange(worlds) % len(work.start)
    start, controls = few.get_state(ALL)[repeated], work.actions[half, repeated, None]

    engine = make_engine(work.model, worlds, "warp")
    with patch.object(Cpu, "prepare", autospec=True, side_effect=Cpu.prepare) as prepared:
        for _ in range(2):  # The second has its worlds in order, and its memory at hand.
            engine.set_state(ALL, start)
            began = time.process_time()
            motion = engine.advance(ALL, controls, work.steps, ["qpos"])
            cpu = (time.process_time() - began) / (worlds * work.steps) * 1e6
    results = {"signals": motion.signals["qpos"], "stop": motion.stop}
    arrays, blocks, pointers = _memory_of(prepared.call_args.args[1])

    # The launch has left its results there, and the GPU must not find them.
    states = arrays["job.states"].view(np.float64).reshape(worlds, -1)
    results["states"], states[:, : start.shape[1]] = states.copy(), start
    arrays["job.signals"][:] = arrays["job.stop"][:] = 255
    arrays["job.order"] = arrays["job.order"].view(Order.numpy_dtype())
    np.savez_compressed(file, controls=controls.ravel(), **arrays, **results)
    layout = {"arguments": ARGUMENTS, "blocks": blocks, "pointers": pointers}
    return {"file": file.name, "worlds": worlds, "steps": work.steps, "cpu": cpu, **layout}


def _memory_of(structs: Sequence[Any]) -> tuple[dict[str, NDArray[Any]], list[str], list[tuple[str, int, str, int]]]:
    """The bytes of the kernel's arguments and of their arrays, the arrays' names, and the pointers to those.

    A pointer is its argument, its place in that, its array, and how far into that it points.
    """
    arrays, blocks, pointers = {}, [], []
    workspace, job = structs[2:]
    for argument, struct in zip(ARGUMENTS, structs, strict=True):
        packed = struct.__ctype__()
        arrays[argument] = np.frombuffer(packed, np.uint8).copy()
        for field, _ in packed._fields_:
            if wp.types.is_array(array := getattr(struct, field)) and array.size:
                block, first, size = (
                    f"{argument}.{field}",
                    array.ptr,
                    array.size * wp.types.type_size_in_bytes(array.dtype),
                )
                if struct is workspace:
                    block, first, size = "workspace.everything", workspace.everything.ptr, int(job.group_bytes)
                if block not in arrays:
                    arrays[block] = np.frombuffer(ctypes.string_at(first, size), np.uint8).copy()
                    blocks.append(block)
                pointers.append((argument, getattr(type(packed), field).offset, block, array.ptr - first))
    return arrays, blocks, pointers


if __name__ == "__main__":
    silence_mujoco()
    prepare(Path(sys.argv[1]), {name: WORK[name]() for name in WORKS}, *map(int, sys.argv[2:]))
