"""Ranges of model parameters, as a config gives them and a pack's limits list them."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from simlab.validation import StrictModel, finite_array

MAX_RANGES = 1000

RangeEnd: TypeAlias = float | tuple[float, ...] | tuple[tuple[float, ...], ...]
Range: TypeAlias = tuple[RangeEnd, RangeEnd]
"""Low and high. Each broadcasts to its parameter's shape."""


def _flattened(given: object) -> object:
    if not isinstance(given, dict):
        raise ValueError(f"must map names to [low, high], not {given!r:.60}")
    ranges: dict[str, object] = {}
    for name, value in given.items():  # TOML reads `body_mass.hand` as a table in a table
        ranges |= {f"{name}.{key}": value[key] for key in value} if isinstance(value, dict) else {name: value}
    for name, ends in ranges.items():
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise ValueError(f"{name:.60} must be [low, high], not {ends!r:.60}")
        ranges[name] = _frozen([finite_array(end, name).tolist() for end in ends])
    return dict(sorted(ranges.items()))


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


RangeTable: TypeAlias = Annotated[
    dict[str, Range],
    BeforeValidator(_flattened),
    Field(
        max_length=MAX_RANGES,
        exclude_if=lambda ranges: not ranges,
        description="For any model parameter, the [low, high] that each episode draws it from",
    ),
]


class _Given(StrictModel):
    ranges: RangeTable


def read_ranges(given: object) -> dict[str, Range]:
    return _Given.check({"ranges": given}, "config").ranges


def as_limits(ranges: Mapping[str, Range]) -> dict[str, Any]:
    return {
        name: {"low": np.array(low).tolist(), "high": np.array(high).tolist()} for name, (low, high) in ranges.items()
    }


def is_range(limit: object) -> bool:
    """Whether one of a pack's limits is a range."""
    return isinstance(limit, Mapping) and limit.keys() == {"low", "high"}
