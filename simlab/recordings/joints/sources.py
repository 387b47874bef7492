"""The samples of a joint log's files, side by side and in SI units."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.headings import Quantity, scale_of
from simlab.recordings.joints.bags import is_bag
from simlab.recordings.joints.description import Description, Unit
from simlab.recordings.joints.lerobot import is_lerobot, read_lerobot
from simlab.recordings.joints.samples import LogClock, Samples
from simlab.recordings.joints.tables import read_columns
from simlab.recordings.joints.topics import read_commanded_topic, read_topic
from simlab.recordings.reading import Progress, naming


def read_samples(
    description: Description, folder: Path, joints: Sequence[str], progress: Progress | None, commands: bool
) -> Samples:
    """Always with a clock and positions."""
    sources = description.sources(commands)
    parts: list[Samples] = []

    def report(fraction: float) -> None:
        if progress:
            progress((len(parts) + fraction) / len(sources))

    for name, wanted in sources.items():
        with naming(folder / name):
            part = _read(folder / name, joints, description, wanted, report)
            if parts:
                _check_aligned(part, parts[0])
        report(1)
        parts.append(part)

    signals = {quantity: block for part in parts for quantity, block in part.signals.items()}
    scales = {
        quantity: _scales(stated, description.unit(quantity), quantity)
        for part in parts
        for quantity, stated in part.scales.items()
    }
    if "command" in signals:
        _hold(signals["command"], parts[0].episodes)
    for quantity, block in signals.items():
        if any(scales[quantity]):
            block *= [scale or 1 for scale in scales[quantity]]
    first = parts[0]
    if description.time_step:
        clocks = [LogClock("time_step", np.arange(len(signals["position"]), dtype=float), description.time_step)]
    elif description.time_unit is not None:
        clocks = [first.clocks[0]._replace(tick=_scales([first.clocks[0].tick], description.time_unit, "time")[0])]
    else:
        clocks = first.clocks
    return replace(first, clocks=clocks, signals=signals, scales=scales)


def _read(
    path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity], progress: Progress
) -> Samples:
    if is_lerobot(path):
        return read_lerobot(path, joints, description, wanted)
    if not is_bag(path):
        if description.topic is not None and not any(is_bag(Path(name)) for name in description.sources()):
            raise BadInput("it is not a ROS bag, so it has no topics; remove topic from the description")
        return read_columns(path, joints, description, wanted, progress)
    if description.time_column is not None or any(map(description.columns, wanted)):
        raise BadInput("a bag has no columns; choose with topic and joints in the description")
    if "command" in wanted:
        samples = read_commanded_topic(path, joints, description.topic, description.command_topic, progress)
    else:
        samples = read_topic(path, joints, description.topic, progress)
    kept = [quantity for quantity in wanted if description.columns(quantity) is None and quantity in samples.signals]
    signals = {quantity: samples.signals[quantity] for quantity in kept}
    return replace(samples, signals=signals, scales={quantity: samples.scales[quantity] for quantity in kept})


def _hold(commands: Floats, episodes: Floats | None) -> None:
    """A command stays in force through the rows that have none, up to the end of its episode."""
    goes_on = True if episodes is None else np.diff(episodes, prepend=np.nan) == 0
    for column in commands.T:
        column[:] = column[np.maximum.accumulate(np.where(np.isnan(column) & goes_on, 0, np.arange(len(column))))]


def _check_aligned(part: Samples, first: Samples) -> None:
    """Refuse a file whose rows are not those of the positions."""
    rows, expected = len(next(iter(part.signals.values()))), len(first.signals["position"])
    if rows != expected:
        raise BadInput(f"it has {rows} rows, and the positions have {expected}; give every file one row a sample")
    if part.clocks and first.clocks and rows > 1:
        stamps = first.clocks[0].stamps
        half_step = np.median(np.abs(np.nan_to_num(np.diff(stamps)))) / 2
        if (np.abs(part.clocks[0].stamps - stamps) > half_step).any():
            raise BadInput("its clock differs from that of the positions; resample the files to one clock")


def _scales(stated: list[float | None], unit: Unit | None, quantity: Quantity) -> list[float | None]:
    """What one logged unit is in SI, for each column, from what the log states and what its description does."""
    if unit is None:
        return stated
    given = np.broadcast_to(scale_of(unit, quantity) if isinstance(unit, str) else unit, len(stated)).tolist()
    if any(one and not math.isclose(one, abs(other), rel_tol=1e-3) for one, other in zip(stated, given, strict=True)):
        raise BadInput(f"{quantity}_unit is {unit!r:.60}, but the log states another unit; correct one of them")
    return list(given)
