"""Which of a log's named columns hold each joint's position, velocity and torque."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from simlab.errors import BadInput
from simlab.recordings.headings import AMPERES, QUANTITIES, Column, Heading, Quantity, read_heading, words_of
from simlab.recordings.reading import listed

MAX_NAME_LENGTH = 200
DESCRIBE = "in a TOML description (see docs/logs.md)"
GIVE_GAINS = (
    "give torque_unit = [...] in the description, with each joint's gain in N·m for one unit of current "
    "(its motor's torque constant times its gear ratio)"
)

_FILLER = frozenset({"joint", "joints", "j", "jnt", "axis", "field", "data", "header", "state", "states"})
_MEASURED = frozenset({"actual", "act", "measured", "meas", "feedback", "observation", "observations", "obs"})
_PREDICTED = frozenset({"model", "pred", "predicted", "nominal", "expected"})
_COMMANDED = _PREDICTED | frozenset(
    {"target", "desired", "des", "d", "command", "commanded", "commands", "cmd", "c", "ref", "reference", "setpoint"}
    | {"sp", "set", "goal", "demand", "planned", "plan", "ff", "feedforward", "ctrl", "request", "requested"}
    | {"action", "actions"}
)
_OTHER_SIGNALS = frozenset(
    {"acc", "accel", "acceleration", "accelerations", "ddq", "qdd", "ddot", "qddot", "qacc", "jerk", "dtau"}
    | {"current", "currents", "curr", "amps", "voltage", "temp", "temperature", "mode", "name", "force", "kp", "kd"}
    | {"err", "error", "ext", "external", "gravity", "min", "max", "limit", "tcp", "ee", "eef", "cartesian"}
)
_JOINT_WORDS = re.compile(r"\b(?:joint|j|axis|(?:joint|obs|observations?) states?)$")
_CURRENT = re.compile(r"(?<![a-z])(?:currents?|curr|amps)(?![a-z])", re.IGNORECASE)


class _Family(NamedTuple):
    """Columns whose names differ only in the joint."""

    quantity: Quantity
    qualifiers: frozenset[str]
    numbered: bool
    bare: bool
    """No word names the quantity."""
    marks: frozenset[str] = frozenset()
    """What tells one set of commands from another."""

    @property
    def commanded(self) -> bool:
        return bool(self.qualifiers & _COMMANDED)

    @property
    def doubt(self) -> tuple[bool, ...]:
        return self.commanded, bool(self.qualifiers - _MEASURED), self.numbered, self.bare


class _Member(NamedTuple):
    key: int
    """The joint's index in the model, or the number in the name."""
    place: int
    heading: Heading


def find_signals(
    names: Sequence[str], joints: Sequence[str], wanted: Sequence[Quantity], unnamed: Quantity = "position"
) -> dict[Quantity, list[Column]]:
    """Those of the `wanted` quantities that are there. Columns that name only their joint hold `unnamed`."""
    families = _find_families([read_heading(name) for name in names], joints, unnamed, "command" in wanted)
    signals: dict[Quantity, list[Column]] = {}
    commanded: list[str] = []
    if "command" in wanted:
        families = {_as_command(family): members for family, members in families.items()}
    for quantity in wanted:
        # Unless they are asked for, commands pass only as a planned motion, never beside or in place of a measurement.
        planned = quantity == "position" or (quantity == "velocity" and commanded)
        offered = {
            family: members
            for family, members in families.items()
            if family.quantity == quantity and (planned or not family.commanded)
        }
        if not (family := _choose(offered, joints)):
            continue
        example = offered[family][0].heading.text
        if commanded and not family.commanded:
            raise BadInput(
                f"its positions ({commanded[0]:.40}) are commands, but its {quantity} ({example:.40}) is measured; "
                f"log the measured positions, or list the position_columns {DESCRIBE}"
            )
        commanded += [example] * family.commanded
        members = _in_model_order(family, offered[family], joints) or []
        signals[quantity] = [Column(one.place, one.heading.scale(quantity)) for one in members]
    return signals


def is_command(name: str) -> bool:
    return not _COMMANDED.isdisjoint(words_of(name))


def _as_command(family: _Family) -> _Family:
    """Commanded positions as a quantity of their own. A word such as `predicted` marks no command to a servo."""
    if family.quantity != "position" or not family.commanded or family.qualifiers & _PREDICTED:
        return family
    return family._replace(quantity="command", qualifiers=family.qualifiers - _COMMANDED, marks=family.qualifiers)


def is_current(name: str) -> bool:
    """Whether a column holds a motor's current. In current_position, the word means something else."""
    words = words_of(name)
    named = _CURRENT.search(" ".join(words)) and not QUANTITIES.keys() & words
    return bool(named) or read_heading(name).unit in AMPERES


def find_currents(names: Sequence[str], joints: Sequence[str]) -> list[str]:
    """The name of each joint's column of motor current, or none."""
    stems = [" ".join(words_of(read_heading(name).stem)) if is_current(name) else "" for name in names]
    with suppress(BadInput):
        found = find_signals([_CURRENT.sub("torque", stem) for stem in stems], joints, ["torque"], unnamed="torque")
        return [names[column.place] for column in found.get("torque", [])]
    return []


def match_joints(names: Sequence[str], joints: Sequence[str]) -> list[int]:
    """The place of each of the model's joints among a log's joint names."""
    if set(joints) <= set(names):
        return [names.index(joint) for joint in joints]
    with suppress(BadInput):
        if found := find_signals([name[:MAX_NAME_LENGTH] for name in names], joints, ["position"]):
            return [column.place for column in found["position"]]
    raise BadInput(
        f"the log's joints ({listed(names, 20) or 'unnamed'}) do not match the model's ({listed(joints)}) one to one; "
        f"give the model of the robot that was logged, or list the log's names as joints {DESCRIBE}"
    )


def _find_families(
    headings: list[Heading], joints: Sequence[str], unnamed: Quantity, commands: bool
) -> dict[_Family, list[_Member]]:
    spellings = _spell_joints(joints)
    families = defaultdict(list)
    for place, heading in enumerate(headings):
        for family, key, meant in _readings(heading, spellings, len(joints) == 1, commands):
            families[family._replace(quantity=unnamed) if family.bare else family].append(_Member(key, place, meant))
    return families


def _spell_joints(joints: Sequence[str]) -> dict[str, int]:
    """Each joint's index by its whole name, and by its name without the prefix that all share."""
    names = [words_of(joint) for joint in joints]
    spellings = {_joined(words): index for index, words in enumerate(names)}
    while all(len(words) > 1 and words[0] == names[0][0] and not words[1].isdecimal() for words in names):
        names = [words[1:] for words in names]
    return {_joined(words): index for index, words in enumerate(names)} | spellings


def _joined(words: list[str]) -> str:
    return "".join(f"{word}_" if word.isdecimal() else word for word in words)


def _readings(
    heading: Heading, spellings: dict[str, int], alone: bool, commands: bool
) -> Iterator[tuple[_Family, int, Heading]]:
    """The column as that of a named joint, and as that of a numbered one. A joint that is `alone` needs neither.

    Where `commands` are sought, a word such as ctrl and a number are enough.
    """
    if _joined(words_of(heading.text)) in spellings:  # a joint's name may end like a unit
        heading = Heading(heading.text, heading.text, None)
    words = words_of(heading.stem)
    spans = ((start, start + size) for size in range(len(words), 0, -1) for start in range(len(words) - size + 1))
    for start, end in spans:
        if (joint := spellings.get(_joined(words[start:end]))) is not None:
            if family := _family(words[:start], words[end:], numbered=False):
                yield family, joint, heading
            break
    if numbers := [index for index, word in enumerate(words) if word.isdecimal()]:
        before, after = words[: numbers[-1]], words[numbers[-1] + 1 :]
        family = _family(before, after, numbered=True)
        if family and (not family.bare or _JOINT_WORDS.search(" ".join(before)) or (commands and family.commanded)):
            yield family, int(words[numbers[-1]]), heading
    elif alone and "v" not in words:  # v may be volts
        family = _family(words, [], numbered=True)
        if family and not family.bare and family.qualifiers <= _MEASURED | _COMMANDED:
            yield family._replace(qualifiers=family.qualifiers | {"unnumbered"}), 1, heading


def _family(before: list[str], after: list[str], numbered: bool) -> _Family | None:
    """From the words on either side of the joint. None if they name another signal."""
    words = {*before, *after} - _FILLER
    if any(QUANTITIES.get(word) == "velocity" for word in words):
        words -= {"ang"}  # angular
    quantities = {QUANTITIES[word] for word in words if word in QUANTITIES}
    if "dot" in words and quantities <= {"position"}:
        words, quantities = words - {"dot"}, {"velocity"}
    if len(quantities) > 1 or "time" in quantities or "dot" in words or words & _OTHER_SIGNALS:
        return None
    if quantities:
        return _Family(quantities.pop(), frozenset(words - QUANTITIES.keys()), numbered, bare=False)
    if set(after) - _MEASURED - _COMMANDED - _FILLER:
        return None
    return _Family("position", frozenset(words), numbered, bare=True)


def _choose(families: dict[_Family, list[_Member]], joints: Sequence[str]) -> _Family | None:
    """The least doubtful family that has every joint once, unless a less doubtful one has only most of them."""
    for doubt in sorted({family.doubt for family in families}):
        faults = {family: _fault(family, families[family], joints) for family in families if family.doubt == doubt}
        whole = [family for family, fault in faults.items() if fault is None]
        if len(whole) > 1:
            examples = listed([families[family][0].heading.text for family in whole])
            raise BadInput(
                f"several sets of columns could be the {whole[0].quantity} ({examples}); "
                f"keep only one, or choose the {whole[0].quantity}_columns {DESCRIBE}"
            )
        if whole:
            return whole[0]
        for family, fault in faults.items():
            numbered = family._replace(numbered=True)
            saved = numbered in families and _fault(numbered, families[numbered], joints) is None
            if 2 * len(families[family]) > len(joints) and not saved:
                raise BadInput(fault)
    return None


def _fault(family: _Family, members: list[_Member], joints: Sequence[str]) -> str | None:
    keys = sorted(member.key for member in members)
    if repeated := [member.heading.text for member in members if keys.count(member.key) > 1]:
        return f"a joint has more than one {family.quantity} column ({listed(repeated)}); keep one for each"
    if not family.numbered:
        missing = [joint for index, joint in enumerate(joints) if index not in keys]
        remedy = "add the columns, set `joints` to those logged, or give the model of the robot that was logged"
        return f"it has no {family.quantity} for the model's {listed(missing)}; {remedy}" if missing else None
    if _in_model_order(family, members, joints):
        return None
    return (
        f"it has {len(keys)} {family.quantity} columns ({listed([one.heading.text for one in sorted(members)])}), "
        f"and the model has {len(joints)} joints ({listed(joints)}); number one column for each joint from 0 or 1, "
        "or name them after the joints (in an NPZ file, with an array joint_names), or set `joints` to those logged"
    )


def _in_model_order(family: _Family, members: list[_Member], joints: Sequence[str]) -> list[_Member] | None:
    """Numbers count the model's joints from 0 or 1, or else are those in the joints' own names, as q2 is for j2."""
    members = sorted(members)
    keys = [member.key for member in members]
    if not family.numbered or (keys[0] in (0, 1) and keys == list(range(keys[0], keys[0] + len(joints)))):
        return members
    own = [next((int(word) for word in reversed(words_of(joint)) if word.isdecimal()), -1) for joint in joints]
    return [members[keys.index(number)] for number in own] if sorted(own) == keys else None
