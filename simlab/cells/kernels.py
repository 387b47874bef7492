"""Keeps one bad Warp kernel from breaking the others: Warp compiles all the kernels of a Python module together."""

import sys
from itertools import count
from typing import Any

_CONTEXT = "warp._src.context"
"""Looked up and never imported: if it is not loaded, there are no kernels."""
_apart = count(1)


def set_broken_kernels_apart(name: str) -> None:
    """Give each a Warp module of its own, where launching it still raises its own error."""
    context: Any = sys.modules.get(_CONTEXT)
    module = context.user_modules.get(name) if context else None
    if module is None or (module.hashers and not module.failed_builds):  # unchanged since it was last found sound
        return
    kernels = module._get_live_kernels()
    broken = [kernel for kernel in kernels if not _translates(context, kernel)]
    if module.failed_builds and not broken:  # the native compiler refused, and does not say which kernel
        broken = kernels
    for kernel in broken:
        _move(kernel, context.get_module(f"{name}.apart_{next(_apart)}"))
    module.mark_modified()
    module.get_module_hash()


def forget_kernels(name: str) -> None:
    if context := sys.modules.get(_CONTEXT):
        for key in [key for key in context.user_modules if key.partition(".")[0] == name]:
            del context.user_modules[key]


def _translates(context: Any, kernel: Any) -> bool:
    try:
        options = kernel.module.resolve_options(context.warp.config)
        context.ModuleBuilder(kernel.module, options, context.ModuleHasher([kernel], options))
    except Exception:
        return False
    return True


def _move(kernel: Any, home: Any) -> None:
    shared = kernel.module
    shared._live_kernels.discard(kernel)
    if shared.kernels.get(kernel.key) is kernel:
        del shared.kernels[kernel.key]
    home.options.update(shared.options)
    for variant in (kernel, *kernel.overloads.values()):
        variant.module = home
    home.register_kernel(kernel)
