"""A robot's joint log, from a table, named arrays, a bag or a description, in its model's order and in SI units."""

import json
import math
import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.headings import Quantity
from simlab.recordings.joints.bags import bag_files, is_bag
from simlab.recordings.joints.columns import DESCRIBE, GIVE_GAINS
from simlab.recordings.joints.description import Description, read_description
from simlab.recordings.joints.lerobot import is_lerobot, lerobot_files
from simlab.recordings.joints.rows import keep_rows
from simlab.recordings.joints.sources import read_samples
from simlab.recordings.reading import Progress, digest_of, naming

RANGE_MARGIN = 0.1  # of a joint's range, on either side
MOST_UNSTATED = 2 * math.tau  # rad, for a joint with no range

_NARROW = (
    "if that joint turns, the model's ranges look like radians that MuJoCo read as degrees, so give it <compiler "
    'angle="radian"/>. If it slides, the positions look like millimetres'
)
_RELABEL = (
    f"convert them to radians and metres, give the position_unit {DESCRIBE}, "
    "or state the unit in their names, as in q1 [deg] or positions_mm"
)
_SCALED = ". If they run from -100 to 100 over each joint's range, as LeRobot's may, give each a unit and an offset"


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
    gear: Floats | None = None
    """(joints, joints): G, where motor angle = G @ (q - offset). The fields above are already on the joints' side."""
    name: str = ""
    """The file's name, without its folder."""
    sha256: str = ""
    """Of the data file's bytes. For several files, of their digests in hexadecimal, joined in `files_of`'s order."""
    episode_starts: tuple[int, ...] = (0,)
    """The row at which each episode starts. Between episodes, `times` has a gap of a second or more."""
    notes: tuple[str, ...] = ()
    """What reading dropped or changed. `repaired` reports these."""
    currents: tuple[str, ...] = ()
    """The columns of the joints' motor currents, in a log with no torques."""
    commands: Floats | None = None
    """(n, joints): the commanded positions, rad or m, if they were asked for."""

    def episodes(self) -> list[Self]:
        """Each episode as a log of its own, from time zero. Their arrays are views of this log's."""
        episodes = []
        for start, stop in pairwise([*self.episode_starts, len(self.times)]):
            signals = {name: getattr(self, name) for name in ("positions", "velocities", "torques", "commands")}
            views: dict[str, Any] = {name: one[start:stop] for name, one in signals.items() if one is not None}
            episodes.append(
                replace(self, times=self.times[start:stop] - self.times[start], episode_starts=(0,), **views)
            )
        return episodes

    def one_motion(self) -> Self:
        """The first episode, with a note of any others."""
        if len(self.episode_starts) == 1:
            return self
        note = (
            f"only the first of its {len(self.episode_starts):,} episodes is used ({self.episode_starts[1]:,} of "
            f"{len(self.times):,} rows); choose another as episode in a TOML description"
        )
        return replace(self.episodes()[0], notes=(*self.notes, note))

    def required_torques(self) -> Floats:
        """The torques, or an error that says how to supply them."""
        if self.torques is not None:
            return self.torques
        if self.currents:
            raise BadInput(
                f"{self.name} has no torques, only motor currents; name them {DESCRIBE}, with "
                f"torque_columns = {json.dumps(self.currents, ensure_ascii=False)}, and {GIVE_GAINS}"
            )
        raise BadInput(
            f"{self.name} has no torques; log each joint's measured torque, in columns such as tau_1 or joint1_effort, "
            "or name them as torque_columns in a TOML description"
        )


def read_joint_log(
    path: PathLike, joints: Sequence[str], progress: Progress | None = None, commands: bool = False
) -> JointLog:
    """`joints` are the model's joint names, whose order the columns take. `commands` asks for those too."""
    if not joints:
        raise BadInput(f"the model has no joints to look for in {path}")
    with naming(path), np.errstate(all="ignore"):  # rows that overflow are dropped as incomplete
        description, folder = _describe(Path(path))
        description.check_sizes(len(joints))
        gear, files = description.gear_matrix(), [_regular(file) for file in _data_files(description, folder, commands)]
        samples = read_samples(description, folder, description.joints or joints, progress, commands)
        _to_joint_side(samples.signals, gear, description.offsets)
        times, signals, episode_starts, notes = keep_rows(samples, joints, description.episode)
        return JointLog(
            times,
            signals["position"],
            signals.get("velocity"),
            signals.get("torque"),
            units_stated=all(samples.scales["position"]),
            gear=gear,
            name=Path(path).absolute().name,
            sha256=digest_of(files),
            episode_starts=episode_starts,
            notes=tuple(notes),
            currents=samples.currents,
            commands=signals.get("command"),
        )


def files_of(path: PathLike) -> list[Path]:
    """Every file that reading this log opens. To find them, only a description and a bag's metadata.yaml are read."""
    with naming(path):
        return [Path(path)] * _is_description(Path(path)) + _data_files(*_describe(Path(path)), commands=True)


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
        if "degrees" in fitting and peak[worst] < 2 * math.pi and math.degrees(span[worst]) < 4 * math.pi:
            raise BadInput(f"{fact}: {_NARROW}; {_RELABEL}")
        if fitting and peak[worst] > 2 * max(-low[worst], high[worst]) and not log.units_stated:
            scaled = _SCALED if log.name.lower().endswith(".parquet") and peak.max() <= 100 else ""
            raise BadInput(f"{fact}: the positions look like {' or '.join(fitting)}; {_RELABEL}{scaled}")
        raise BadInput(f"{fact}; check that the log is of this robot, and the joints' order, signs, zeros and units")
    wound = np.flatnonzero(np.isinf(span) & (peak > MOST_UNSTATED))
    if wound.size and not log.units_stated:
        raise BadInput(
            f"the log takes {joints[wound[0]]} to {peak[wound[0]]:.4g}, which looks like degrees or millimetres; "
            f"{_RELABEL} (q1 [rad] if it really turns that far)"
        )


def _is_description(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def _describe(path: Path) -> tuple[Description, Path]:
    """With the folder that its paths start from. A plain log is described by its path alone."""
    if _is_description(path):
        return read_description(_regular(path)), path.parent
    return Description.model_construct(file=str(path)), Path()


def _data_files(description: Description, folder: Path, commands: bool) -> list[Path]:
    files = []
    for name in description.sources(commands):
        with naming(path := folder / name):
            if _is_description(path):
                raise BadInput("it is a description too; name the data's own file")
            files += lerobot_files(path) if is_lerobot(path) else bag_files(path) if is_bag(path) else [path]
    return files


def _regular(path: Path) -> Path:
    with naming(path):
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadInput("it is not a regular file; save the log to a file first")
    return path


def _to_joint_side(signals: dict[Quantity, Floats], gear: Floats | None, offsets: list[float] | None) -> None:
    if gear is not None:
        for quantity, block in signals.items():
            block[:] = block @ (gear if quantity == "torque" else np.linalg.inv(gear).T)
    for quantity, block in signals.items():
        if offsets and quantity in ("position", "command"):
            block += offsets
