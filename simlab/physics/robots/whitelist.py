"""The part of MJCF that a stored robot may use. Nothing in it names a file or a plugin, or multiplies the model."""

from collections import Counter
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from simlab.errors import BadInput

MAX_BYTES = 4 * 2**20
MAX_BODIES = 1000
MAX_DEPTH = 200
MAX_NUMBER = 1e100

_PASSIVE = (
    "range margin stiffness springyield damping armature frictionloss "
    "solreflimit solimplimit solreffriction solimpfriction"
)
_JOINT = f"name type limited pos axis ref springref actuatorfrcrange actuatorgravcomp {_PASSIVE}"
_GEOM = "type pos quat size fromto contype conaffinity"
_EQUALITY = "name active solref solimp"

ELEMENTS = {
    # parent and tag: how many there may be, and their attributes. The world counts as a body.
    ("", "mujoco"): (1, "model"),
    ("mujoco", "compiler"): (1, "angle inertiafromgeom"),
    ("mujoco", "option"): (1, "gravity wind density viscosity"),
    ("option", "flag"): (1, "constraint equality frictionloss limit spring damper gravity"),
    ("mujoco", "default"): (1, ""),
    ("default", "joint"): (1, "damping armature actuatorfrcrange"),
    ("default", "geom"): (1, _GEOM),
    ("mujoco", "worldbody"): (1, ""),
    ("body", "body"): (MAX_BODIES, "name pos quat gravcomp"),
    ("body", "inertial"): (MAX_BODIES, "pos quat mass diaginertia fullinertia"),
    ("body", "joint"): (256, _JOINT),
    ("body", "geom"): (5000, _GEOM),
    ("body", "site"): (5000, "name pos quat"),
    ("mujoco", "tendon"): (1, ""),
    ("tendon", "fixed"): (256, f"name limited springlength {_PASSIVE}"),
    ("fixed", "joint"): (2048, "joint coef"),
    ("mujoco", "equality"): (1, ""),
    ("equality", "joint"): (256, f"{_EQUALITY} joint1 joint2 polycoef"),
    ("equality", "tendon"): (256, f"{_EQUALITY} tendon1 tendon2 polycoef"),
    ("equality", "connect"): (32, f"{_EQUALITY} body1 body2 site1 site2 anchor"),
    ("equality", "weld"): (32, f"{_EQUALITY} body1 body2 site1 site2 anchor relpose torquescale"),
    ("mujoco", "custom"): (1, ""),
    ("custom", "text"): (3 * MAX_BODIES, "name data"),
    ("custom", "numeric"): (256, "name data"),
}
NAMES = {"model", "name", "data", "joint"} | {
    kind + end for kind in ("joint", "tendon", "body", "site") for end in "12"
}
"""The attributes that hold any text. All others hold a keyword or numbers."""
KEYWORDS = {
    *("true", "false", "enable", "disable", "radian", "degree"),
    *("hinge", "slide", "ball", "free"),
    *("sphere", "capsule", "ellipsoid", "cylinder", "box"),
}


def parse_robot(xml: bytes) -> Element:
    """The tree of a stored robot, without comments or text. It stops at the first thing that is not allowed."""
    if len(xml) > MAX_BYTES:
        raise BadInput(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")
    builder, parents, counts = TreeBuilder(), [""], Counter[tuple[str, str]]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(parents) > MAX_DEPTH:
            raise BadInput(f"it is nested deeper than the limit of {MAX_DEPTH}")
        place = (parents[-1], tag)
        counts[place] += 1
        _check_element(place, counts[place], attributes)
        parents.append("body" if tag == "worldbody" else tag)
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        parents.pop()
        builder.end(tag)

    parser = xml_parser()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.Parse(xml, True)
    return builder.close()


def xml_parser() -> expat.XMLParserType:
    """A parser of UTF-8 that expands no entity."""

    def refuse(*_: object) -> None:
        raise BadInput("it declares XML entities or defaults, which MuJoCo does not read; remove its DOCTYPE")

    parser = expat.ParserCreate("utf-8")
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    return parser


def _check_element(place: tuple[str, str], count: int, attributes: dict[str, str]) -> None:
    parent, tag = place
    if place not in ELEMENTS:
        raise BadInput(f"a stored robot may not hold <{tag:.40}>" + f" in <{parent}>" * bool(parent))
    most, allowed = ELEMENTS[place]
    if count > most:
        raise BadInput(f"it has more <{tag}> elements than the limit of {most:,}")
    for name, value in attributes.items():
        if name not in allowed.split():
            raise BadInput(f"a stored robot's <{tag}> may not have the attribute {name!r:.40}")
        if name not in NAMES and value not in KEYWORDS and not _is_numbers(value):
            raise BadInput(f"the {name} of a <{tag}> may not be {value!r:.60}")


def _is_numbers(text: str) -> bool:
    try:
        return all(abs(float(word)) <= MAX_NUMBER for word in text.split())
    except ValueError:
        return False
