"""Fitting data into the bytes that a page has for it."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

Json: TypeAlias = dict[str, Any]
Item = TypeVar("Item")


def as_text(value: object) -> str:
    """JSON that is safe inside a script element: with no `<`, nothing in it can open or close a tag."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def size_of(value: object) -> int:
    """The bytes that `value` takes in a page."""
    return len(as_text(value))


def while_they_fit(items: Iterable[Item], room: int) -> list[Item]:
    """The first items, as many as fit in `room` bytes."""
    kept = []
    for item in items:
        room -= size_of(item) + len(",")
        if room < 0:
            break
        kept.append(item)
    return kept


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` evenly spread indices below `count`. The first and the last are always among them."""
    most = max(most, 2)
    if count <= most:
        return list(range(count))
    return [step * (count - 1) // (most - 1) for step in range(most)]
