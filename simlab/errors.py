"""The errors that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(ValueError):
    """Something that the user gave cannot be used. The message names the cause, and nothing was changed."""


class BadJson(BadInput):
    """Text is not JSON."""


class BadPack(BadInput):
    """A pack is damaged, altered, or not a pack."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> BadInput:
    """An error for a name that is not among the valid ones, which it lists."""
    names = list(valid)
    by_lower_case = {known.lower(): known for known in names}
    close = get_close_matches(str(name).lower(), by_lower_case, n=1)
    guess = f" (did you mean {by_lower_case[close[0]]!r}?)" if close else ""
    return BadInput(f"unknown {kind} {name!r:.80}{guess}; valid: {', '.join(names) or 'none'}")
