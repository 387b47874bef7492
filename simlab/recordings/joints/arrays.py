"""The arrays of a joint log, as named columns."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.errors import BadInput
from simlab.recordings.headings import QUANTITIES, read_heading, words_of
from simlab.recordings.tables.named import MAX_SAMPLE_SIZE, Arrays, numbered, texts_of
from simlab.recordings.timing import names_episodes

_JOINT_NAMES = (["joint", "names"], ["joint", "name"], ["joints"], ["names"], ["name"])
_EPISODE_GROUP = re.compile(
    r"(?:^|(?<=/))(?:episode|demo|trial|rollout|run|traj|trajectory)s?_?(\d{1,9})/", re.IGNORECASE
)


def named_columns(arrays: Arrays) -> tuple[list[str], list[NDArray[Any]]]:
    """An array (samples, joints) gives a column for each joint, named after it if the log names its joints.

    The columns of a lone array with no name have none either.
    """
    if "" in arrays and arrays[""].ndim == 2 and arrays[""].dtype.kind in "fiu":
        if arrays[""].shape[1] > MAX_SAMPLE_SIZE:
            raise BadInput(f"it has the shape {arrays[''].shape}; give it one row a sample")
        return [""] * arrays[""].shape[1], list(arrays[""].T)
    arrays = _without_shared_folder(_with_episodes_joined(arrays))
    joints = _joint_names(arrays)
    numbers = {name: array for name, array in arrays.items() if array.dtype.kind in "fiub" and array.ndim in (1, 2)}
    clocks = [array.size for name, array in numbers.items() if "time" in _quantities(name)]

    columns = [
        (name, numbered(array)[0]) for name, array in arrays.items() if name not in numbers and names_episodes(name)
    ]
    for name, array in numbers.items():
        heading = read_heading(name)
        is_signal = bool(_quantities(name) - {"time"})
        is_block = array.ndim == 2 and min(array.shape) > 1 and array.shape[1] <= MAX_SAMPLE_SIZE
        if not (is_signal or is_block) or (array.ndim == 1 and _is_one_joint(name)):
            columns.append((name, array.ravel()))
            continue
        by_joint = array[None] if array.ndim == 1 else array.T
        if array.ndim == 2 and len(array) not in clocks and array.shape[1] in clocks:
            by_joint = array
        if len(by_joint) > MAX_SAMPLE_SIZE:
            raise BadInput(f"{name!r:.60} has the shape {array.shape}; give it one row for each entry of times")
        labels = joints if joints and len(joints) == len(by_joint) else range(1, len(by_joint) + 1)
        is_plain = len(words_of(heading.stem.rpartition("/")[2])) == 1
        if is_signal and joints and labels is not joints and array.ndim == 2 and is_plain:
            raise BadInput(f"{name!r:.60} has {len(by_joint)} columns for {len(joints)} joint names; name each column")
        unit = f" [{heading.unit}]" if heading.unit else ""
        columns += [(f"{heading.stem} {label}{unit}", one) for label, one in zip(labels, by_joint, strict=True)]
    return [name for name, _ in columns], [column for _, column in columns]


def _is_one_joint(name: str) -> bool:
    """Whether a signal's name says which joint it is of, as q1 and elbow/position do."""
    return any(map(str.isdigit, name)) or len(words_of(read_heading(name).stem)) > 1


def _joint_names(arrays: Arrays) -> list[str] | None:
    """They may be given once, or again in every row."""
    for name, array in arrays.items():
        if array.dtype.kind in "US" and words_of(re.split(r"[/.]", name)[-1]) in _JOINT_NAMES:
            if not array.size:
                raise BadInput(f"{name!r:.60} is empty, or a MATLAB object; save the names as text, with cellstr")
            if array.ndim == 2 and min(array.shape) > 1:
                if (array != array[0]).any():
                    raise BadInput(f"{name!r:.60} changes from row to row; list the same joints in the same order")
                array = array[0]
            if 1 < array.size <= MAX_SAMPLE_SIZE or (array.size == 1 and "/" not in name):
                return texts_of(array)
    return None


def _with_episodes_joined(arrays: Arrays) -> Arrays:
    """The arrays of groups such as demo_0 and demo_1 end to end, and an array that numbers their rows."""
    episodes: dict[int, Arrays] = defaultdict(dict)
    rest: Arrays = {}
    for name, array in arrays.items():
        if group := _EPISODE_GROUP.search(name):
            is_signal = array.ndim and array.dtype.kind not in "US"
            (episodes[int(group[1])] if is_signal else rest)[name[group.end() :]] = array
        else:
            rest[name] = array
    lengths = {number: max(map(len, episodes[number].values()), default=0) for number in sorted(episodes)}
    if ends := [name for name in rest if words_of(name)[-2:] == ["episode", "ends"] and rest[name].ndim == 1]:
        rows = max(len(array) for array in rest.values() if array.ndim)
        return rest | {"episode": np.searchsorted(rest.pop(ends[0]).astype(float), np.arange(rows), side="right")}
    for name in next(iter(episodes.values()), {}):
        parts = [episodes[number][name] for number in lengths if name in episodes[number]]
        if len(parts) < len(lengths) or len({part.shape[1:] for part in parts}) > 1:
            raise BadInput(f"its episodes differ in {name!r:.60}; give each the same arrays")
        rest[name] = np.concatenate(parts)
    return rest | ({"episode": np.repeat(list(lengths), list(lengths.values()))} if episodes else {})


def _without_shared_folder(arrays: Arrays) -> Arrays:
    """The name of a group or structure that holds every signal says nothing of any."""
    while len(folders := {name.partition("/")[0] for name, array in arrays.items() if array.size > 1}) == 1:
        prefix = f"{folders.pop()}/"
        if not any(name.startswith(prefix) for name in arrays):
            break
        arrays = {name.removeprefix(prefix): array for name, array in arrays.items()}
    return arrays


def _quantities(name: str) -> set[str]:
    return {QUANTITIES[word] for word in words_of(name) if word in QUANTITIES}
