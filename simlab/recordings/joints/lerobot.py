"""A LeRobot data set as a joint log: its folder of Parquet files, its joints' names, and its normalised units."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import read_text
from simlab.recordings.headings import Quantity
from simlab.recordings.joints.columns import DESCRIBE, match_joints
from simlab.recordings.joints.description import Description
from simlab.recordings.joints.samples import Samples
from simlab.recordings.joints.tables import from_arrays
from simlab.recordings.limits import check_values
from simlab.recordings.reading import listed
from simlab.recordings.tables import read_arrays
from simlab.validation import load_json

INFO = "meta/info.json"
SIGNALS = ("observation.state", "action")
ENCODER_STEPS = (360 / 4095, 360 / 4096, 360 / 1023, 360 / 1024)
"""Degrees: the steps of the servos that LeRobot drives. In normalised units, each joint has a step of its own."""


def is_lerobot(path: Path) -> bool:
    return (path / INFO).is_file()


def lerobot_files(path: Path) -> list[Path]:
    if not (files := sorted(path.glob("data/**/*.parquet"))):
        raise BadInput("the LeRobot data set has no Parquet files under data/; download them")
    return [path / INFO, *files]


def read_lerobot(path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity]) -> Samples:
    """In the data set's own units."""
    info, *files = lerobot_files(path)
    features, parts, size = load_json(read_text(info), INFO), [], 0
    for file in files:
        arrays = read_arrays(file)
        parts.append({name: arrays[name] for name in ("timestamp", "episode_index", *SIGNALS) if name in arrays})
        check_values(size := size + sum(array.nbytes for array in parts[-1].values()))
    if len({tuple((name, array.shape[1:]) for name, array in part.items()) for part in parts}) > 1:
        raise BadInput("its Parquet files differ in their columns; download the data set again")
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for signal in joined.keys() & set(SIGNALS):
        values = joined[signal].reshape(len(joined[signal]), -1)
        joined[signal] = values[:, _columns(_names(features, signal), values.shape[1], joints, signal)]
    return from_arrays(joined | {"joint_names": np.array(joints)}, joints, description, wanted)


def lerobot_units(positions: Floats, joints: Sequence[str], low: Floats, high: Floats) -> tuple[Floats, Floats, str]:
    """Each joint's scale and offset from the data set's units to the model's, and a note of what those units are.

    A data set does not state them. They are radians, degrees, or from -100 to 100 over each joint's range, and a
    gripper's then run from 0 to 100. `positions` is (rows, joints).
    """
    scale, offset, peaks = np.ones(len(joints)), np.zeros(len(joints)), np.abs(positions).max(axis=0)
    if peaks.max() <= 2 * math.tau:
        return scale, offset, "its positions are taken as radians"
    gripper = np.array([any(word in joint.lower() for word in ("gripper", "jaw", "finger")) for joint in joints])
    gripper &= (positions.min(axis=0) > -10) & (peaks <= 110)
    steps = [np.diff(values).min() for one in positions.T[~gripper] if len(values := np.unique(one.round(4))) > 20]
    in_encoder_steps = bool(steps) and all(np.isclose(step, ENCODER_STEPS, rtol=0.003).any() for step in steps)
    in_degrees = in_encoder_steps or peaks[~gripper].max(initial=0) > 101
    by_range = gripper | (not in_degrees)
    if unbounded := [joint for joint, lacks in zip(joints, by_range & np.isinf(high - low), strict=True) if lacks]:
        raise BadInput(
            f"the data set's positions are shares of each joint's range, and the model gives none for "
            f"{listed(unbounded)}; add it, or give the position_unit and offsets {DESCRIBE}"
        )
    low, high = np.where(by_range, [low, high], 0)
    scale = np.where(by_range, (high - low) / np.where(gripper, 100, 200), math.pi / 180)
    note = "degrees" if in_degrees else "-100 to 100 over each joint's range in the model"
    grippers = f", and as 0 to 100 over the range of {listed(np.array(joints)[gripper].tolist())}" * bool(gripper.any())
    return scale, np.where(gripper, low, (low + high) / 2), f"its positions are taken as {note}{grippers}"


def _names(info: object, signal: str) -> list[str]:
    """Empty if it gives none. Older data sets list them under a key such as "motors"."""
    with suppress(KeyError, TypeError, StopIteration):
        names = info["features"][signal]["names"]  # type: ignore[index]
        return [str(name) for name in (next(iter(names.values())) if isinstance(names, dict) else names)]
    return []


def _columns(names: list[str], width: int, joints: Sequence[str], signal: str) -> list[int]:
    """By name or, if the model shares no name with the data set, in order."""
    if len(names) == width:
        try:
            return match_joints(names, joints)
        except BadInput:
            if width != len(joints) or any(joint in name for joint in joints for name in names if len(joint) > 2):
                raise
    if width != len(joints):
        raise BadInput(f"its {signal} has {width} numbers, and the model has {len(joints)} joints; set `joints`")
    return list(range(width))
