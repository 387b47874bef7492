"""Other builds of a kernel's module than this machine's own."""

import platform
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
import warp as wp

from benchmarks.builds import AVX2, built_with
from simlab.physics.simd import devices, lanes

INSTRUCTIONS = Path("/proc/cpuinfo").read_text().split() if platform.system() == "Linux" else []

older_processors = pytest.mark.parametrize(
    "target",
    [
        pytest.param(flags, id=name, marks=pytest.mark.skipif(name not in INSTRUCTIONS, reason=f"needs {name}"))
        for name, flags in {"sse2": "-target-cpu x86-64 -target-feature -avx", "avx2": AVX2}.items()
    ],
)


@contextmanager
def cpu_as_gpu(module, **limits):
    """`device="cuda"` gets Warp's CPU device, with the GPU's lane type, threads and copies."""
    one_lane = wp.ModuleBuildOptions(extra_cpu_preamble=lanes.header(one_lane=True))
    with (
        built_with(module, extra_build_options=one_lane),
        patch.multiple(devices, find_gpu=lambda: wp.get_device("cpu"), **limits),
    ):
        yield
