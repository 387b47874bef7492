"""Tries a user's task for a few actions, to find the slips that would give wrong results and no error."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Floats
from simlab.envs.seeds import EpisodeKey
from simlab.envs.task import Score, Task
from simlab.envs.task_batch import TaskBatch
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput

EPISODES = (0, 1, 2), (2, 3, 4)
"""Of one seed, for the worlds in each of two trials. Episode 2 is in both, in another row and beside other worlds."""
ACTIONS = 4
ROUNDING = 1e-4
"""Room for an engine in single precision."""
DEPENDENT = (
    "an episode does not follow from its seed and actions alone. Draw random numbers only from start.rngs, one for "
    "each world; keep nothing on the task; and let no world's row depend on another's, as when (N,) meets (N, 1)"
)


def check_task(task: Task[Any], seed: int = 0) -> None:
    """Raise `BadInput` if a method gives the wrong shape, a write to the memory is lost, or worlds are not apart."""
    watched: Any = copy(task)
    for method, find_fault in _RESULT_CHECKS.items():
        setattr(watched, method, partial(_call, task, method, find_fault))
    batch = TaskBatch(watched, len(EPISODES[0]), threads=1)
    first, second = (_trial(batch, [EpisodeKey(seed, number) for number in numbers]) for numbers in EPISODES)
    if not np.allclose(first[-1], second[0], rtol=ROUNDING, atol=ROUNDING, equal_nan=True):
        raise BadInput(f"in {task.name}, {DEPENDENT}")


def _trial(batch: TaskBatch, keys: Sequence[EpisodeKey]) -> Floats:
    """A row for each world, of all its observations and rewards. Its actions follow from its episode."""
    batch.starts.ready.clear()
    batch.reset(np.arange(len(keys)), keys)
    rngs, seen = [np.random.default_rng(key.number) for key in keys], [batch.observation.copy()]
    for _ in range(ACTIONS):
        terms = batch.step(np.array([rng.uniform(-1, 1, batch.action_size) for rng in rngs]))
        seen += [batch.observation.copy(), sum(terms.values(), np.zeros(len(keys)))[:, None]]
    return np.hstack(seen)


class _WatchedWorlds(Worlds):
    """Gives copies of the memory, as `Worlds` does for part of a batch, and notes those that change in vain."""

    def __init__(self, worlds: Worlds) -> None:
        vars(self).update(vars(worlds), _views={})
        self._lent: dict[str, list[tuple[NDArray[Any], NDArray[Any]]]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        values = super().__getitem__(name).copy()
        self._lent.setdefault(name, []).append((values, values.copy()))
        return values

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self._lent.pop(name, None)
        super().__setitem__(name, value)

    def lost_writes(self) -> list[str]:
        lent = self._lent.items()
        return [name for name, pairs in lent if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)]


def _call(task: Task[Any], method: str, find_fault: Callable[..., str | None], worlds: Worlds, *more: Any) -> Any:
    result = getattr(task, method)(watched := _WatchedWorlds(worlds), *more)
    for name in watched.lost_writes():
        raise BadInput(
            f'in {task.name}, {method} changes worlds["{name}"] in place, but that may be a copy; '
            f'store it with worlds["{name}"] = values'
        )
    if fault := find_fault(task, len(worlds), result):
        raise BadInput(f"in {task.name}, {method} must give {fault}")
    return result


def _in_controls(task: Task[Any], count: int, controls: Floats) -> str | None:
    if np.ndim(controls) != 3 or len(controls) != count:
        wanted = f"({count} worlds, {task.action_steps} steps or 1, actuators)"
        return f"controls of the shape {wanted}, not {np.shape(controls)}"
    return None


def _in_score(task: Task[Any], count: int, score: Score) -> str | None:
    if not (isinstance(score, tuple) and len(score) == 2 and isinstance(score[0], Mapping)):
        return "a Score, whose rewards are a dict of terms by name"
    rewards, holding = score
    for name, term in rewards.items():
        is_constant = not isinstance(term, np.generic | np.ndarray)
        if np.shape(term) != (count,) and not (is_constant and np.ndim(term) == 0):
            return f"the reward {name!r} for each world, in the shape ({count},), not {np.shape(term)}"
    if np.shape(holding) not in ((count, task.action_steps), (count, 1)):
        return f"`holding` in the shape ({count} worlds, {task.action_steps} steps), not {np.shape(holding)}"
    return None if np.isin(holding, (0, 1)).all() else "`holding` as booleans, such as errors < tolerance"


def _in_observation(task: Task[Any], count: int, parts: Sequence[Floats]) -> str | None:
    wanted = {name: (count, part.stop - part.start) for name, part in task.observation.slices.items()}
    if not isinstance(parts, Sequence | np.ndarray):
        return f"a list of arrays of the shapes {wanted}, not a {type(parts).__name__}"
    shapes = [np.shape(part) for part in parts]
    are_rows = all(len(shape) == 2 and shape[0] == count for shape in shapes)
    are_joined = len(shapes) != len(wanted) and are_rows and sum(shape[1] for shape in shapes) == task.observation.size
    return None if are_joined or shapes == list(wanted.values()) else f"arrays of the shapes {wanted}, not {shapes}"


_RESULT_CHECKS: dict[str, Callable[..., str | None]] = {
    "begin": lambda task, count, result: None,
    "act": _in_controls,
    "score": _in_score,
    "observe": _in_observation,
}
