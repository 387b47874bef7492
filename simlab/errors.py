"""The errors that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches

DISTRUST = "DO NOT TRUST"
"""How every file that is exported from a failed result begins its note."""


class BadInput(ValueError):
    """Something that the user gave cannot be used. The message names the cause, and nothing was changed."""


class BadJson(BadInput):
    """Text is not JSON."""


class BadPack(BadInput):
    """A pack is damaged, altered, or not a pack."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> BadInput:
    """An error for a name that is not among the valid ones, which it lists."""
    names = list(valid)
    return BadInput(f"unknown {kind} {name!r:.80}{did_you_mean(name, names)}; valid: {', '.join(names) or 'none'}")


def did_you_mean(name: object, valid: Iterable[str]) -> str:
    """Words to add to a message, if one of the valid names is close to this one."""
    by_lower_case = {known.lower(): known for known in valid}
    close = get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" (did you mean {by_lower_case[close[0]]!r}?)" if close else ""
