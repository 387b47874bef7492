"""Starts Warp without a word on stdout, and says when a wait is the compiler's."""

import sys
from pathlib import Path
from threading import Lock

import warp as wp

wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)

_loading = Lock()


def load_kernel(kernel: wp.Kernel, what: str) -> None:
    """Make a kernel ready to launch on the CPU."""
    with _loading:
        wp.init()
        if not Path(wp.config.kernel_cache_dir, kernel.module.get_module_identifier(block_dim=1)).exists():
            print(f"Compiling {what} for this machine. This happens once.", file=sys.stderr, flush=True)
        kernel.module.load("cpu", block_dim=1)
