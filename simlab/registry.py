"""The tasks, problems and controllers that simlab knows by name. A file can name one, but never add one."""

import inspect
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

import gymnasium

from simlab.errors import BadInput, did_you_mean, unknown

DEFAULT_TASK = "CableEndReach-v0"
IMPORT_ADVICE = "For your own, import its module (--import MODULE)"


class Registry:
    """Classes by name. One that is given as "module:Class" is imported when it is first needed."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._entries: dict[str, type | str] = {}
        self._unlisted: set[str] = set()

    def add(self, name: str, entry: type | str, listed: bool = True) -> None:
        """One that is not `listed` is known only to those who name it, such as a pack."""
        if _home(self._entries.get(name, entry)) != _home(entry):
            raise BadInput(f"the {self._kind} {name!r} is already registered, as {_home(self._entries[name])}")
        self._entries[name] = entry
        self._unlisted |= set() if listed else {name}

    def __getitem__(self, name: str) -> Any:
        if name not in self._entries:
            raise BadInput(f"{unknown(self._kind, name, self)}. {IMPORT_ADVICE}")
        entry = self._entries[name]
        return resolve_name(entry) if isinstance(entry, str) else entry

    def summary(self, name: str) -> str:
        """The first line of the class's docstring."""
        return inspect.cleandoc(self[name].__doc__ or "").partition("\n")[0]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._entries if name not in self._unlisted)

    def __contains__(self, name: object) -> bool:
        return name in self._entries


def _home(entry: type | str) -> str:
    return entry if isinstance(entry, str) else f"{entry.__module__}:{entry.__qualname__}"


TASKS, CONTROLLERS = Registry("task"), Registry("controller")


def benchmark_ids() -> list[str]:
    """Gymnasium's locomotion benchmarks, as they are registered to run on simlab's engine."""
    return [name for name, spec in gymnasium.registry.items() if spec.namespace == "simlab"]


def task_class(name: str) -> Any:
    """A registered task's or problem's class, or the one that stands for any other registered Gymnasium environment."""
    if name in TASKS:
        return TASKS[name]
    if name in gymnasium.registry:
        return resolve_name("simlab.envs.gym_task:GymTask")
    if str(name).endswith((".zip", ".json")):
        raise BadInput(f"{name!r:.200} is not a task; give a pack or a controller file as --policy")
    guess = did_you_mean(name, TASKS) or did_you_mean(name, gymnasium.registry)
    valid = f"{', '.join(TASKS)}, or a registered Gymnasium ID"
    raise BadInput(f"unknown task {name!r:.80}{guess}; valid: {valid}. {IMPORT_ADVICE}")


def register_task(name: str, task: type | str) -> None:
    """Make a task known to `gym.make`, `gym.make_vec` and every command.

    Args:
        name: Its Gymnasium ID, such as "Spring-v0".
        task: A `Task` subclass, or "module:Class", which is imported when it is first needed.
    """
    TASKS.add(name, task)
    gymnasium.register(
        name,
        entry_point="simlab.envs.single:TaskEnv",
        vector_entry_point="simlab.envs.vector:TaskVectorEnv",
        kwargs={"task": name},
        order_enforce=False,  # the environment does, and knows that `restore` is as good as `reset`
        disable_env_checker=True,
    )


def register_problem(name: str, problem: type | str) -> None:
    """Make a problem known to Gymnasium and every command. In its environment, a step tries one candidate.

    Args:
        name: Its Gymnasium ID.
        problem: A `Problem` subclass, or "module:Class", which is imported when it is first needed.
    """
    register_task(name, problem)


def register_controller(name: str, controller: type | str) -> None:
    """Make a controller known to every command.

    Args:
        name: What `--controller` and controller files call it.
        controller: A `Controller` subclass, or "module:Class", which is imported when it is first needed.
    """
    CONTROLLERS.add(name, controller)
