"""What a stored robot says of itself besides its dynamics. It lies in the MJCF's <custom>, so a pack holds it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from simlab.errors import BadInput
from simlab.validation import finite_array

MOST_LISTED = 8
LONGEST_DELAY = 1.0
"""s."""


class Changes(NamedTuple):
    """The bodies that simlab changed when it read a model, by name."""

    repaired: Sequence[str] = ()
    """Their inertia was not that of any real body."""
    placeholders: Sequence[str] = ()
    """They move, and the file gives no mass for them or for anything beyond them."""
    left_out: Sequence[str] = ()
    """Loose objects."""
    held: Sequence[str] = ()
    """Floating bases, which are now fixed where the file puts them."""

    def sentences(self) -> list[str]:
        wording = (
            "Repaired an inertia that no real body has",
            "Gave a placeholder mass to links that have none",
            "Left out loose objects",
            "Held the floating base still",
        )
        return [f"{words}: {listed(bodies)}" for words, bodies in zip(wording, self, strict=True) if bodies]


class Servo(NamedTuple):
    """A position servo. Its torque is kp · (its command of `delay` s ago + offset − position) − kd · velocity."""

    kp: float
    kd: float
    offset: float
    delay: float


class Annotations(NamedTuple):
    changes: Changes
    actuated: Sequence[str]
    """The joints that the file's actuators act on. Empty if it has none."""
    home: Mapping[str, float]
    """Each joint's position in the keyframe `home`, rad or m. Empty if there is none."""
    servos: Mapping[str, Servo] = {}
    """By joint, if they are kept."""


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + f" and {more} more" * (more > 0)


def write_annotations(root: Element, annotations: Annotations) -> None:
    custom = Element("custom")
    for kind, names in {**annotations.changes._asdict(), "actuated": annotations.actuated}.items():
        for number, name in enumerate(names, 1):
            SubElement(custom, "text", name=f"{kind} {number}", data=name)
    for joint, position in annotations.home.items():
        SubElement(custom, "numeric", name=f"home {joint}", data=repr(float(position)))
    for joint, servo in annotations.servos.items():
        SubElement(custom, "numeric", name=f"servo {joint}", data=" ".join(repr(float(number)) for number in servo))
    if len(custom):
        root.append(custom)


def read_annotations(root: Element) -> Annotations:
    def names(kind: str) -> list[str]:
        return [text.get("data", "") for text in root.iterfind("custom/text") if text.get("name", "").startswith(kind)]

    home, servos = {}, {}
    for numeric in root.iterfind("custom/numeric"):
        name, data = numeric.get("name", ""), numeric.get("data", "")
        if name.startswith("servo "):
            kp, kd, offset, delay = finite_array(list(map(float, data.split())), "a servo").tolist()
            if not (kp > 0 and kd >= 0 and 0 <= delay <= LONGEST_DELAY):
                raise BadInput(f"a servo needs positive gains, and a delay of at most {LONGEST_DELAY:g} s")
            servos[name.removeprefix("servo ")] = Servo(kp, kd, offset, delay)
        else:
            home[name.removeprefix("home ")] = float(finite_array(float(data), "home"))
    return Annotations(Changes(*map(names, Changes._fields)), names("actuated"), home, servos)
