"""Turns a cell's value into JSON data or a summary, without running any of the user's code."""

import inspect
import json
import math
from typing import Any

import numpy as np

from simlab.cells.output import sendable

MAX_CHARACTERS = 65_536
MAX_ITEMS = 16_384
MAX_DEPTH = 64
MAX_INTEGER_BITS = 4096

_SIZED = str, bytes, bytearray, list, tuple, dict, set, frozenset
_NUMPY = {np.ndarray, *np.sctypeDict.values()}


class NotPlain(Exception):
    """The message says why a value cannot be encoded."""


def encode(value: object) -> Any:
    """Exact built-in types and NumPy values only. NaN and infinity become None."""
    plain = _Encoder().plain(value, 0)
    _require_short(len(json.dumps(plain, ensure_ascii=False, separators=(",", ":"))))
    return plain


def summary(value: Any) -> str:
    kind = type(value)
    if issubclass(kind, np.ndarray):
        array = np.asarray(value)
        return f"<{kind.__name__} of shape {array.shape}, {array.dtype.name}>"
    if base := next((base for base in _SIZED if issubclass(kind, base)), None):
        return f"<{kind.__name__:.200} of length {base.__len__(value)}>"
    shape = inspect.getattr_static(value, "shape", None)
    shaped = type(shape) is tuple and all(type(length) is int for length in shape)
    return f"<{kind.__name__:.200} of shape {shape!s:.200}>" if shaped else f"<{kind.__name__:.200}>"


class _Encoder:
    """Counts as it goes, so that a huge value is refused early."""

    def __init__(self) -> None:
        self._items = self._characters = 0

    def plain(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if value is None or kind is bool or (kind is int and value.bit_length() <= MAX_INTEGER_BITS):
            return value
        if kind is float:
            return value if math.isfinite(value) else None
        if kind is str:
            self._characters += len(value)
            _require_short(self._characters)
            return sendable(value)
        if type(kind) is type and kind in _NUMPY and value.dtype.kind in "biufU":
            self._require_room(math.prod(max(length, 1) for length in value.shape))
            return self.plain((value.astype(float) if value.dtype.kind == "f" else value).tolist(), depth)
        if not any(kind is container for container in (list, tuple, set, frozenset, dict)):
            raise NotPlain(f"{summary(value)} is not plain data")
        if depth >= MAX_DEPTH:
            raise NotPlain(f"it is nested more than {MAX_DEPTH} levels deep")
        self._require_room(len(value))
        self._items += len(value)
        if kind is not dict:
            return [self.plain(item, depth + 1) for item in value]
        named = {self._key(key): self.plain(item, depth + 1) for key, item in value.items()}
        if len(named) < len(value):
            raise NotPlain("two of its keys are the same as text")
        return named

    def _key(self, key: object) -> str:
        plain = self.plain(key, 0)
        if isinstance(plain, list):
            raise NotPlain(f"{summary(key)} cannot be a key")
        return plain if isinstance(plain, str) else json.dumps(plain)

    def _require_room(self, items: int) -> None:
        if self._items + items > MAX_ITEMS:
            raise NotPlain(f"it has more than {MAX_ITEMS:,} items")


def _require_short(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise NotPlain(f"it is longer than {MAX_CHARACTERS:,} characters as JSON")
