"""Takes joints out of a robot's MJCF, which leaves their bodies fixed at the reference pose."""

from collections.abc import Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

from simlab.errors import unknown

CarriedBy: TypeAlias = dict[tuple[str, str | None], frozenset[str]]
"""For each body and site, by tag and name, the joints between it and the world."""


def lock_other_joints(root: Element, joints: Sequence[str]) -> None:
    """A coupling goes with any joint that it involves, since it would otherwise hold the rest still."""
    names = dict.fromkeys(joint.get("name", "") for joint in root.iterfind(".//body/joint"))
    for name in joints:
        if name not in names:
            raise unknown("joint", name, names)
    locked, carried_by = names.keys() - joints, _joints_under(root.findall("worldbody"), frozenset())

    for body in root.iter("body"):
        for joint in body.findall("joint"):
            if joint.get("name", "") in locked:
                body.remove(joint)
    _remove_equalities(root, locked, _remove_tendons(root, locked), carried_by)


def remove_bodies(root: Element, bodies: Sequence[Element]) -> None:
    """Take these children of the world out, with all that they carry and every coupling that involves them."""
    parts = {(part.tag, part.get("name")) for body in bodies for part in body.iter()}
    names = (joint.get("name", "") for joint in root.iterfind(".//body/joint"))
    lock_other_joints(root, [name for name in names if ("joint", name) not in parts])
    for section in root.iterfind("equality"):
        section[:] = [equality for equality in section if not any((k[:-1], v) in parts for k, v in equality.items())]
    for world in root.iterfind("worldbody"):
        world[:] = [child for child in world if child not in bodies]


def _remove_tendons(root: Element, locked: set[str]) -> set[str]:
    """Gives the names of those that went."""
    cut = set()
    for section in root.iterfind("tendon"):
        for tendon in list(section):
            if any(term.get("joint") in locked for term in tendon):
                cut.add(tendon.get("name", ""))
                section.remove(tendon)
    return cut


def _remove_equalities(root: Element, locked: set[str], cut: set[str], carried_by: CarriedBy) -> None:
    """Those on a locked joint or a cut tendon, and those that close a loop through a locked joint."""
    for section in root.iterfind("equality"):
        for equality in list(section):
            involved = {equality.get("joint1"), equality.get("joint2")}
            one, other = (
                carried_by.get(("site", equality.get(f"site{end}")))
                or carried_by.get(("body", equality.get(f"body{end}")), frozenset())
                for end in (1, 2)
            )
            if locked & (involved | (one ^ other)) or cut & {equality.get("tendon1"), equality.get("tendon2")}:
                section.remove(equality)


def _joints_under(bodies: list[Element], inherited: frozenset[str]) -> CarriedBy:
    found: CarriedBy = {}
    for body in bodies:
        joints = inherited | {joint.get("name", "") for joint in body.iterfind("joint")}
        found |= {(part.tag, part.get("name", "")): joints for part in (body, *body.iterfind("site"))}
        found |= _joints_under(body.findall("body"), joints)
    return found
