"""A joint log from the one topic of a bag that has the model's joints."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput, unknown
from simlab.recordings.headings import SIGNALS
from simlab.recordings.joints.bags import joint_states
from simlab.recordings.joints.bags.decoding import SECOND, JointState
from simlab.recordings.joints.columns import DESCRIBE, is_command, match_joints
from simlab.recordings.joints.samples import LogClock, Samples
from simlab.recordings.joints.streams import FIXED_POSE
from simlab.recordings.limits import check_values
from simlab.recordings.reading import Progress, listed

MAX_NAMES = 1024
BRIDGED_STEPS = 5


class _Topic:
    """One topic's messages, grouped by the names that they list."""

    def __init__(self) -> None:
        self.clocks: dict[tuple[str, ...], array[int]] = defaultdict(lambda: array("q"))
        """(messages, 2): the header's stamp and the time of recording, ns."""
        self.values: dict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        """(messages, signals, names). NaN for an array that is empty or does not fit the names."""

    def add(self, message: JointState, recorded: int) -> None:
        names, stamp, values = message
        self.clocks[names].extend((stamp, recorded % 2**63))
        self.values[names].frombytes(values)

    def find(self, joints: Sequence[str]) -> list[str]:
        """This topic's names for the model's joints."""
        names = list(dict.fromkeys(name for group in self.values for name in group))
        if len(names) > MAX_NAMES:
            raise BadInput(f"it names {len(names)} joints, over the limit of {MAX_NAMES}")
        return [names[place] for place in match_joints(names, joints)]

    def take(self, names: list[str]) -> Samples:
        """Joints that no message has together are interpolated to the times of the one that is published least."""
        dropped = Counter({FIXED_POSE: self._drop_placeholder(names)})
        if any(set(names) <= set(group) for group in self.values):
            stamps, values = self._gather(names)
            clocks = _clocks(stamps, stamps)
            dropped["messages that lack some of the joints"] = self._count(names) - len(stamps)
        else:
            parts = [self._gather([name]) for name in names]
            everything = np.concatenate([stamps for stamps, _ in parts])
            own = [_clocks(stamps, everything) for stamps, _ in parts]
            # The recorder's clock lines the joints up, unless each has stamps of its own that advance.
            by = int(not all(np.sum(np.diff(header.stamps) > 0) > 0.9 * len(header.stamps) for header, _ in own))
            clocks = min(own, key=lambda pair: len(pair[0].stamps))
            values = np.dstack(
                [
                    _at(clocks[by].stamps, pair[by].stamps, one[:, :, 0])
                    for pair, (_, one) in zip(own, parts, strict=True)
                ]
            )
        signals = dict(zip(SIGNALS, values.swapaxes(0, 1), strict=True))
        return Samples(clocks, signals, {quantity: [None] * len(names) for quantity in SIGNALS}, dropped=dropped)

    def first_recorded(self, names: list[str]) -> int:
        """When the recorder's clock of `take` starts, ns."""
        together = any(set(names) <= set(group) for group in self.values)
        return int(self._gather(names if together else names[:1])[0][0, 1])

    def in_force(self, name: str, times: Floats) -> Floats:
        """A joint's position in the last message recorded by each of these times, s. NaN before the first."""
        stamps, values = self._gather([name])
        return np.append(np.nan, values[:, 0, 0])[np.searchsorted(stamps[:, 1] / SECOND, times + 1e-6)]

    def _count(self, names: list[str]) -> int:
        """How many messages have any of these joints."""
        return sum(len(clocks) // 2 for group, clocks in self.clocks.items() if set(names) & set(group))

    def _drop_placeholder(self, names: list[str]) -> int:
        """Forget the messages with all the joints if they never move, while other messages bring each joint too."""
        together = [group for group in self.values if set(names) <= set(group)]
        apart = {name for group in self.values if group not in together for name in group}
        if not together or not set(names) <= apart or np.ptp(self._gather(names)[1][:, 0], axis=0).any():
            return 0
        before = self._count(names)
        for group in together:
            del self.values[group], self.clocks[group]
        return before - self._count(names)

    def _gather(self, names: list[str]) -> tuple[Ints, Floats]:
        """The messages that have all of these joints, in the order of their recording."""
        groups = [group for group in self.values if set(names) <= set(group)]
        clocks = np.concatenate([np.frombuffer(self.clocks[group], np.int64) for group in groups]).reshape(-1, 2)
        order = np.argsort(clocks[:, 1], kind="stable")
        rows, values, start = np.argsort(order), np.empty((len(order), len(SIGNALS), len(names))), 0
        for group in groups:
            block = np.frombuffer(self.values[group]).reshape(-1, len(SIGNALS), len(group))
            for joint, name in enumerate(names):
                values[rows[start : start + len(block)], :, joint] = block[:, :, group.index(name)]
            start += len(block)
        return clocks[order], values


def read_topic(path: Path, joints: Sequence[str], topic: str | None, progress: Progress | None) -> Samples:
    messages, names = _only(_fitting_topics(path, joints, topic, progress), path)
    return messages.take(names)


def read_commanded_topic(
    path: Path, joints: Sequence[str], topic: str | None, command_topic: str | None, progress: Progress | None
) -> Samples:
    """With the commands of a second topic, if there is one: for each message, the last that was recorded before it."""
    fitting = _fitting_topics(path, joints, None, progress)
    for name in filter(None, (topic, command_topic)):
        if name not in fitting:
            raise unknown("topic with the model's joints", name, fitting)
    sources = [command_topic] if command_topic else [name for name in fitting if is_command(name) and name != topic]
    if len(sources) > 1:
        raise BadInput(
            f"several topics could hold the commands ({listed(sources)}); choose the command_topic {DESCRIBE}"
        )
    others = {name: one for name, one in fitting.items() if name not in sources and topic in (None, name)}
    if not others:
        raise BadInput(f"it has commands ({sources[0]}), but no topic of measured positions; record that too")
    messages, names = _only(others, path)
    samples = messages.take(names)
    for orders, own in map(fitting.__getitem__, sources):
        times = samples.clocks[-1].stamps + messages.first_recorded(names) / SECOND
        commands = np.column_stack([orders.in_force(name, times) for name in own])
        samples.signals["command"], samples.scales["command"] = commands, [None] * len(own)
    return samples


def _fitting_topics(
    path: Path, joints: Sequence[str], topic: str | None, progress: Progress | None
) -> dict[str, tuple[_Topic, list[str]]]:
    """Those that have the model's joints, with their names for them."""
    topics: dict[str, _Topic] = defaultdict(_Topic)
    size = 0
    for name, recorded, message in joint_states(path, topic, progress):
        topics[name].add(message, recorded)
        size += 16 + len(message.values)
        check_values(size)
    if not topics:
        raise BadInput("it holds no JointState messages; record while the robot publishes them")

    fitting, faults = {}, []
    for name, messages in topics.items():
        try:
            fitting[name] = messages, messages.find(joints)
        except BadInput as fault:
            faults.append(f"on {name:.80}, {fault}")
    if not fitting:
        raise BadInput(". And ".join(faults[:3]))
    return fitting


def _only(fitting: dict[str, tuple[_Topic, list[str]]], path: Path) -> tuple[_Topic, list[str]]:
    if len(fitting) > 1:
        raise BadInput(
            f"several topics have the model's joints ({', '.join(sorted(fitting))}); choose the measured one in a "
            f'TOML description beside the bag, and give that as the log: file = "{path.name}" and, on the next line, '
            f'topic = "{min(fitting, key=len)}"'
        )
    return next(iter(fitting.values()))


def _at(stamps: Floats, times: Floats, values: Floats) -> Floats:
    """One joint's (messages, signals) at other times. NaN outside them, in a dropout, and where its angle wraps."""
    times, rows = np.unique(times, return_index=True)
    times, values = times[np.isfinite(times)], values[rows[np.isfinite(times)]]
    if len(times) < 2:
        return np.full((len(stamps), len(SIGNALS)), np.nan)
    found = np.column_stack([np.interp(stamps, times, column, np.nan, np.nan) for column in values.T])
    steps = np.diff(times)
    broken = (steps > BRIDGED_STEPS * steps.mean()) | (np.abs(np.diff(values[:, 0])) > np.pi)
    found[broken.take(np.searchsorted(times, stamps) - 1, mode="clip") & ~np.isin(stamps, times)] = np.nan
    return found


def _clocks(stamps: Ints, everything: Ints) -> list[LogClock]:
    """The headers' clock and the recorder's, in seconds from the first of `everything`."""
    stamped, recorded = stamps.T
    is_set = (stamped != 0) | (np.abs(stamped[stamped != 0]).min(initial=SECOND) < SECOND)  # a simulation starts at 0
    headers = np.where(is_set, (stamped - everything[np.argmax(everything[:, 0] != 0), 0]) / SECOND, np.nan)
    return [
        LogClock("header.stamp", headers, 1),
        LogClock("the time of recording", (recorded - everything[0, 1]) / SECOND, 1),
    ]
