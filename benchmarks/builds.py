"""Other builds of the kernels than this machine's own."""

import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from types import ModuleType

import warp as wp

from simlab.physics.simd.lanes import COMPILER_FLAGS

AVX2 = "-target-cpu haswell"
KERNELS = (
    "simlab.physics.tree.kernel.advance",
    "simlab.physics.cable.kernel",
    "simlab.envs.tasks.robot_kernels",
    "simlab.envs.tasks.hand_kernel",
)


@contextmanager
def built_with(module: ModuleType, **options: object) -> Iterator[None]:
    usual = wp.get_module_options(module).copy()
    wp.set_module_options(options, module)
    try:
        yield
    finally:
        wp.set_module_options(usual, module)


def built_for(module: ModuleType, target: str) -> AbstractContextManager[None]:
    return built_with(module, cpu_compiler_flags=f"{target} {COMPILER_FLAGS}")


@contextmanager
def built_for_avx2() -> Iterator[None]:
    """What is made and has taken its first step in here keeps that build. NumPy and the hand's playback keep theirs."""
    with ExitStack() as builds:
        for name in KERNELS if platform.machine() in ("x86_64", "AMD64") else ():
            builds.enter_context(built_for(import_module(name), AVX2))
        yield
