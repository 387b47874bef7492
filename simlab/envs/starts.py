"""Begins episodes. A start can cost more than the episode, so starts are shared, and made ahead in spare lanes."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.noise import noise_keys
from simlab.envs.ranges import RANGE_STREAM, Ranges
from simlab.envs.seeds import EpisodeKey
from simlab.envs.store import Store
from simlab.envs.task import Start, Task
from simlab.errors import BadInput, unknown
from simlab.validation import finite_array


class Starts:
    def __init__(self, task: Task[Any], store: Store, size: int) -> None:
        """Rows of the store past `size` are spare."""
        self._task, self._store, self._size = task, store, size
        self._spare = np.arange(size, len(store.memory["steps"]))
        self._blank = store.dump(slice(1))
        self.ready: OrderedDict[EpisodeKey, Floats] = OrderedDict()  # the least recently used first
        self.ranges = Ranges(task.config.ranges, store.engine.get_model(slice(1)), task)

    def set_ranges(self, ranges: object) -> None:
        if (changed := self.ranges.changed(ranges)).table != self.ranges.table:
            self.ranges = changed
            self.ready.clear()

    def begin(self, rows: Ints, keys: Sequence[EpisodeKey], upcoming: Iterable[EpisodeKey]) -> None:
        """Begin these episodes. `upcoming` says which are likely to be asked for later."""
        missing = [key for key in dict.fromkeys(keys) if key not in self.ready]
        if missing:
            idle_lanes = min(-len(missing) % self._store.engine.width, len(self._spare))
            wanted = set(missing)
            ahead = list(islice((key for key in upcoming if key not in self.ready and key not in wanted), idle_lanes))
            used = np.concatenate([rows[: len(missing)], self._spare[: len(ahead)]])
            self._prepare(used, made := missing + ahead, {}, {})
            in_place = len(keys) if len(missing) == len(keys) else 0  # these began in their own rows
            kept = [n for n, key in enumerate(made) if n >= in_place or not key.number]
            self.ready.update(zip([made[n] for n in kept], map(np.copy, self._store.dump(used[kept])), strict=True))
        if len(missing) < len(keys):
            self._store.load(rows, np.stack([self.ready[key] for key in keys]))
        for key in dict.fromkeys(keys):
            if key.number:
                self.ready.pop(key, None)  # only a seed's first episode is asked for again and again
            else:
                self.ready.move_to_end(key)
        while len(self.ready) > 2 * (self._size + len(self._spare)):
            self.ready.popitem(last=False)

    def begin_with(self, rows: Ints, keys: Sequence[EpisodeKey], options: Mapping[str, object]) -> None:
        """Begin episodes with a caller's options, each for all worlds or with a row for each of the batch."""
        if not isinstance(options, Mapping):
            raise BadInput(f"options must map names to values, not {options!r:.60}")
        shapes, given = self._task.options.shapes, dict(options)
        parameters = self._task.model_parameters.check(given.pop("parameters", {}), (self._size,))
        for name in given.keys() - shapes:
            raise unknown("reset option", name, [*shapes, "parameters"])
        own = {name: _for_each_world(value, self._size, shapes[name], name)[rows] for name, value in given.items()}
        before = self._store.dump(rows)
        try:
            self._prepare(rows, keys, {name: values[rows] for name, values in parameters.items()}, own)
        except BadInput:
            self._store.load(rows, before)
            raise

    def _prepare(
        self, rows: Ints, keys: Sequence[EpisodeKey], parameters: dict[str, Floats], options: dict[str, Floats]
    ) -> None:
        engine = self._store.engine
        self._store.load(rows, np.broadcast_to(self._blank, (len(rows), self._blank.size)))
        drawn = self.ranges.draw(noise_keys(keys, RANGE_STREAM)) if self.ranges.table else {}
        drawn = {name: values for name, values in drawn.items() if name not in parameters}
        declared = {name: values for name, values in drawn.items() if name in self._task.model_parameters.layout.shapes}
        self._impose(rows, drawn)  # before, for a task that settles or reads its model
        start = Start(keys, [key.rng() for key in keys], declared | parameters, options)
        self._task.begin(self._store.worlds(rows), start)
        self._impose(rows, drawn)  # and after, for one that has drawn its own
        state = engine.get_state(rows)
        state[:, 0] *= 0  # the clock starts now; a world that has already failed stays NaN
        engine.set_state(rows, state)

    def _impose(self, rows: Ints, drawn: dict[str, Floats]) -> None:
        present = self._store.engine.get_model(rows) if drawn else {}
        names = [name for name in present if name in drawn and not np.array_equal(drawn[name], present[name])]
        if names:
            self._store.engine.set_model(rows, {name: drawn[name] for name in names})


def _for_each_world(value: object, size: int, shape: tuple[int, ...], name: str) -> Floats:
    array = finite_array(value, name)
    if array.shape not in (shape, (size, *shape)):
        raise BadInput(f"{name} must have shape {shape}, or {(size, *shape)} for each world's own, not {array.shape}")
    return np.broadcast_to(array, (size, *shape))
