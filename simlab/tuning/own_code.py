"""The user's own code that a problem depends on, so that another process can be held to the same."""

import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

from simlab.envs.gym_task import GymTask
from simlab.registry import CONTROLLERS, task_class
from simlab.tuning.problem import Problem


def controller_class(problem: Problem[Any]) -> type | None:
    return next((CONTROLLERS[name] for name in CONTROLLERS if name == problem.spec.controller), None)


def own_classes(problem: Problem[Any]) -> list[type]:
    task = getattr(problem, "task", None)
    kind = task.env_class if isinstance(task, GymTask) else task_class(problem.spec.task)
    return [*kind.__mro__, *(controller_class(problem) or object).__mro__]


def own_modules(problem: Problem[Any]) -> dict[str, tuple[Path, Path]]:
    """The user's modules that define the task and the controller, and those imported from beside them.

    Each comes with the folder on the import path that holds it, and its file's place in that folder.
    """
    places = {name: place for name, module in list(sys.modules.items()) if (place := _place(name, module))}
    homes = {kind.__module__ for kind in own_classes(problem)} & places.keys()
    folders = {places[name][0] for name in homes} - {Path(sysconfig.get_path(kind)) for kind in ("purelib", "platlib")}
    packages = {name.partition(".")[0] for name in homes}
    return {
        name: (folder, file)
        for name, (folder, file) in places.items()
        if sys.modules[name] is not sys.modules["__main__"]  # whose classes Ray sends by itself
        and (folder in folders or name.partition(".")[0] in packages)
    }


def _place(name: str, module: object) -> tuple[Path, Path] | None:
    if not isinstance(module, ModuleType) or name.partition(".")[0] in {"simlab", *sys.stdlib_module_names}:
        return None
    file = Path(vars(module).get("__file__") or "")
    if file.suffix != ".py" or not file.is_file():
        return None
    depth = name.count(".") + (file.name == "__init__.py")
    folder = file.parents[min(depth, len(file.parents) - 1)]
    return folder, file.relative_to(folder)
