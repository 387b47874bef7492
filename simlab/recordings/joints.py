"""A robot's joint log, from a text table or an NPZ file, in its model's order and in SI units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.headings import Quantity, words_of
from simlab.recordings.joint_arrays import named_columns
from simlab.recordings.joint_clock import in_order, to_seconds
from simlab.recordings.joint_columns import Columns, match_columns
from simlab.recordings.layout import Layout
from simlab.recordings.tables import Progress, naming, read_arrays, read_table

RANGE_MARGIN = 0.1  # of a joint's range, on either side
MOST_UNSTATED = 2 * math.tau  # rad, for a joint with no range

_RELABEL = "convert them to radians and metres, or state the unit in their names, as in q1 [deg] or positions_mm"


@dataclass(frozen=True)
class JointLog:
    times: Floats
    """(n,), s, from zero and strictly increasing."""
    positions: Floats
    """(n, joints), rad or m."""
    velocities: Floats | None = None
    """(n, joints), rad/s or m/s."""
    torques: Floats | None = None
    """(n, joints), N·m or N."""
    units_stated: bool = False
    """Whether the file gave the unit of every position."""


def read_joint_log(path: PathLike, joints: Sequence[str], progress: Progress | None = None) -> JointLog:
    """`joints` are the model's joint names, whose order the columns take."""
    if not joints:
        raise BadInput(f"the model has no joints to look for in {path}")
    with naming(path):
        is_npz = Path(path).suffix.lower() == ".npz"
        return assemble(*(_from_arrays(path, joints) if is_npz else _from_table(path, joints, progress)))


def assemble(columns: Columns, values: Floats) -> JointLog:
    """The log in `values` (rows, columns.places), which it takes over, so that a long log is held once."""
    clock, first = columns.clock, len(columns.clock)
    stamps = values[:, 0] if first == 1 else values[:, :first] @ [part.scale for part in clock]
    signals: dict[Quantity, Floats] = {}
    for (quantity, parts), block in zip(
        columns.signals.items(), np.hsplit(values[:, first:], len(columns.signals)), strict=True
    ):
        if quantity == "position" or np.isfinite(block).any():
            block *= [part.scale or 1 for part in parts]
            signals[quantity] = block

    rows = in_order(stamps, signals["position"], _whole_rows(stamps, signals))
    if len(rows) < len(values) or (np.diff(rows) < 0).any():
        for column in values.T:
            column[: len(rows)] = column[rows]
        stamps = stamps[: len(rows)] if first == 1 else stamps[rows]
        signals = {quantity: block[: len(rows)] for quantity, block in signals.items()}
    positions, velocities = signals["position"], signals.get("velocity")
    times = to_seconds(stamps, clock[0].scale, positions, velocities)
    stated = all(part.scale for part in columns.signals["position"])
    return JointLog(times, positions, velocities, signals.get("torque"), stated)


def check_positions(log: JointLog, joints: Sequence[str], low: Floats, high: Floats) -> None:
    """Refuse positions that this model cannot take. `low` and `high` (joints,) are infinite for no limit."""
    least, most = log.positions.min(axis=0), log.positions.max(axis=0)
    peak, span = np.maximum(-least, most), high - low
    margin = np.where(np.isfinite(span), RANGE_MARGIN * span, RANGE_MARGIN)
    excess = np.maximum(low - margin - least, most - high - margin)
    if (excess > 0).any():
        worst = int(excess.argmax())
        fact = (
            f"the log moves {joints[worst]} from {least[worst]:.4g} to {most[worst]:.4g}, "
            f"far outside its range of {low[worst]:.4g} to {high[worst]:.4g}"
        )
        scales = {"degrees": math.pi / 180} | ({"millimetres": 1e-3} if span[worst] < math.pi else {})
        fitting = [
            unit
            for unit, scale in scales.items()
            if low[worst] - margin[worst] <= least[worst] * scale and most[worst] * scale <= high[worst] + margin[worst]
        ]
        if fitting and peak[worst] > 2 * max(-low[worst], high[worst]) and not log.units_stated:
            raise BadInput(f"{fact}: the positions look like {' or '.join(fitting)}; {_RELABEL}")
        raise BadInput(f"{fact}; check that the log is of this robot, and the joints' order, signs, zeros and units")
    wound = np.flatnonzero(np.isinf(span) & (peak > MOST_UNSTATED))
    if wound.size and not log.units_stated:
        raise BadInput(
            f"the log takes {joints[wound[0]]} to {peak[wound[0]]:.4g}, which looks like degrees or millimetres; "
            f"{_RELABEL} (q1 [rad] if it really turns that far)"
        )


def _from_table(path: PathLike, joints: Sequence[str], progress: Progress | None) -> tuple[Columns, Floats]:
    matched: list[Columns] = []

    def pick(layout: Layout) -> list[int]:
        matched.append(match_columns(_column_names(layout, joints), joints))
        return matched[0].places

    table = read_table(path, progress, pick)
    if not any(table.names) and (np.diff(table.values[:, 0]) < 0).any():
        raise BadInput("it has no header, and its first column is not a rising clock; add a header such as time,q1,q2")
    return matched[0], table.values


def _column_names(layout: Layout, joints: Sequence[str]) -> list[str]:
    if not any(layout.names):
        if len(layout.names) != 1 + len(joints):
            raise BadInput(
                f"it has no header, and its {len(layout.names)} columns are not a time and {len(joints)} positions; "
                "add a header such as time,q1,q2"
            )
        return ["time", *joints]
    # `rostopic echo -p` numbers its columns, and puts the joints' names in every row, under name0, name1 and so on.
    headings = [words_of(name) for name in layout.names]
    cells = zip(headings, layout.first_row, strict=False)
    named = {words[-1]: cell for words, cell in cells if words[-2:-1] == ["name"] and words[-1].isdecimal()}
    return [
        " ".join([*words[:-1], named[words[-1]]]) if words and words[-1] in named else name
        for name, words in zip(layout.names, headings, strict=True)
    ]


def _from_arrays(path: PathLike, joints: Sequence[str]) -> tuple[Columns, Floats]:
    offered = named_columns(read_arrays(path))
    columns = match_columns([name for name, _ in offered], joints)
    (clock, stamps), *others = picked = [offered[place] for place in columns.places]
    for name, column in others:
        if len(column) != len(stamps):
            raise BadInput(f"{name} has {len(column)} samples and {clock} has {len(stamps)}; give one row a sample")
    return columns, np.stack([column for _, column in picked], axis=1, dtype=np.float64)


def _whole_rows(stamps: Floats, signals: dict[Quantity, Floats]) -> Ints:
    """The rows that lack nothing."""
    whole = np.isfinite(stamps)
    started = np.isfinite(signals["position"]).any(axis=1).sum()
    for quantity, block in signals.items():
        whole &= np.isfinite(block).all(axis=1)
        if 2 * whole.sum() < started:
            raise BadInput(f"most rows lack their time or a joint's {quantity}; fill them in, or remove unused columns")
    if whole.sum() < 2:
        raise BadInput("it is too short, with fewer than 2 whole rows; record a longer motion")
    return np.flatnonzero(whole)
