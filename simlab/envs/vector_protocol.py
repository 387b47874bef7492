"""The arguments and the info that Gymnasium asks of every vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from simlab.arrays import Bools, Floats
from simlab.envs.seeds import check_seed
from simlab.errors import BadInput, unknown
from simlab.validation import whole_number

MODES = {spelling: mode for mode in AutoresetMode for spelling in (mode.value, mode.name.lower())}


def read_autoreset_mode(given: object) -> AutoresetMode:
    if (mode := given if isinstance(given, AutoresetMode) else MODES.get(str(given))) is None:
        raise unknown("autoreset mode", given, MODES)
    return mode


def read_step_limit(given: object) -> int | None:
    """Gymnasium says that there is no limit with None or with -1."""
    return None if given in (None, -1) else whole_number(given, "max_episode_steps", 2**53)


def read_reset_mask(given: object, size: int) -> Bools:
    mask = np.array(np.ones(size, bool) if given is None else given)
    if mask.dtype != bool or mask.shape != (size,):
        raise BadInput(f"reset_mask must be {size} booleans, not {mask.dtype} of shape {mask.shape}")
    return mask


def seed_of_each(seed: int | Sequence[int | None] | None, size: int) -> Sequence[int | None]:
    """World i gets `seed + i`, or its entry of a list, which is not checked yet."""
    if not isinstance(seed, Sequence | np.ndarray):
        return [None] * size if seed is None else range(check_seed(seed), check_seed(seed) + size)
    if len(seed) != size:
        raise BadInput(f"give one seed, or one for each of the {size} worlds, not {len(seed)}")
    return seed


def with_masks(entries: dict[str, Any], mask: Bools) -> dict[str, Any]:
    """Beside each entry of an info, `_name` says which worlds have it."""
    return entries | {f"_{name}": mask.copy() for name in entries}


def final_entries(observations: Floats, info: dict[str, Any], ended: Bools) -> dict[str, Any]:
    """What the info keeps of the episodes that end and are reset in the same step."""
    last = np.full(len(ended), None, object)
    for world in np.flatnonzero(ended):
        last[world] = observations[world].copy()
    return with_masks({"final_obs": ObjectArray.of(last, observations * ended[:, None]), "final_info": info}, ended)


class ObjectArray(np.ndarray[Any, Any]):
    """A library that takes only numbers, as `NumpyToTorch` does, gets numbers in place of its objects."""

    numbers: NDArray[Any] | None = None

    @classmethod
    def of(cls, objects: NDArray[Any], numbers: NDArray[Any]) -> "ObjectArray":
        array = objects.view(cls)
        array.numbers = numbers.copy()
        return array

    def __dlpack__(self, **options: Any) -> Any:
        return (np.asarray(self) if self.numbers is None else self.numbers).__dlpack__(**options)
