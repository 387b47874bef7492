"""The arrays of a joint log, as named columns."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from simlab.errors import BadInput
from simlab.recordings.joints.headings import QUANTITIES, read_heading, words_of

MAX_JOINTS = 1024

_JOINT_NAMES = (["joint", "names"], ["joint", "name"], ["joints"], ["names"], ["name"])


def named_columns(arrays: Mapping[str, NDArray[Any]]) -> list[tuple[str, NDArray[Any]]]:
    """An array (samples, joints) gives a column for each joint, named after it if the log names its joints."""
    texts = (array for name, array in arrays.items() if array.dtype.kind in "US" and words_of(name) in _JOINT_NAMES)
    joints = next((array.astype(str).ravel().tolist() for array in texts), None)
    numbers = {name: array for name, array in arrays.items() if array.dtype.kind in "fiu" and array.ndim in (1, 2)}
    clocks = [array.size for name, array in numbers.items() if "time" in _quantities(name)]

    columns = []
    for name, array in numbers.items():
        heading = read_heading(name)
        is_signal = bool(_quantities(name) - {"time"})
        is_block = array.ndim == 2 and min(array.shape) > 1 and array.shape[1] <= MAX_JOINTS
        if not (is_signal or is_block) or (array.ndim == 1 and any(map(str.isdigit, name))):
            columns.append((name, array.ravel()))
            continue
        by_joint = array[None] if array.ndim == 1 else array.T
        if array.ndim == 2 and len(array) not in clocks and array.shape[1] in clocks:
            by_joint = array
        if len(by_joint) > MAX_JOINTS:
            raise BadInput(f"{name!r:.60} has the shape {array.shape}; give it one row for each entry of times")
        labels = joints if joints and len(joints) == len(by_joint) else range(1, len(by_joint) + 1)
        if is_signal and joints and labels is not joints and array.ndim == 2 and len(words_of(heading.stem)) == 1:
            raise BadInput(f"{name!r:.60} has {len(by_joint)} columns for {len(joints)} joint names; name each column")
        unit = f" [{heading.unit}]" if heading.unit else ""
        columns += [(f"{heading.stem} {label}{unit}", one) for label, one in zip(labels, by_joint, strict=True)]
    return columns


def _quantities(name: str) -> set[str]:
    return {QUANTITIES[word] for word in words_of(name) if word in QUANTITIES}
