"""What a stored robot says of itself besides its dynamics. It lies in the MJCF's <custom>, so a pack holds it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from simlab.validation import finite_array

MOST_LISTED = 8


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


class Annotations(NamedTuple):
    changes: Changes
    actuated: Sequence[str]
    """The joints that the file's actuators act on. Empty if it has none."""
    home: Mapping[str, float]
    """Each joint's position in the keyframe `home`, rad or m. Empty if there is none."""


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
    if len(custom):
        root.append(custom)


def read_annotations(root: Element) -> Annotations:
    def names(kind: str) -> list[str]:
        return [text.get("data", "") for text in root.iterfind("custom/text") if text.get("name", "").startswith(kind)]

    home = {
        numeric.get("name", "").removeprefix("home "): float(finite_array(float(numeric.get("data", "")), "home"))
        for numeric in root.iterfind("custom/numeric")
    }
    return Annotations(Changes(*map(names, Changes._fields)), names("actuated"), home)
