"""Fitted values with their intervals, short enough for a reply."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from simlab.workflows.brief import short

Estimate: TypeAlias = Mapping[str, Any]
"""As run.json holds it."""

CONFIDENCE = "95% intervals assume the model's form"
ENTRIES_SHOWN = 4
"""Of a parameter that has not one for each joint."""


def brief_estimates(estimates: Sequence[Estimate], joints: Sequence[str]) -> dict[str, Any]:
    """A list is in the order of the joints. Parameters with many other entries share a count of their statuses."""
    found: dict[str, Any] = {}
    many: list[Estimate] = []
    for name, own in _by_parameter(estimates).items():
        if list(own) == list(joints):
            found[name] = [_brief(one) for one in own.values()]
        elif len(own) > ENTRIES_SHOWN:
            many += own.values()
        else:
            found[name] = _entries(own, _brief)
    if many:
        names, statuses = dict.fromkeys(one["parameter"] for one in many), Counter(one["status"] for one in many)
        found[", ".join(names)] = ", ".join(f"{count} {status}" for status, count in statuses.items())
    return found


def all_estimates(estimates: Sequence[Estimate]) -> dict[str, Any]:
    """Each as its value, the two ends of its interval, and its status."""

    def row(one: Estimate) -> list[object]:
        return short([one[key] for key in ("value", "low", "high", "status")])

    return {name: _entries(own, row) for name, own in _by_parameter(estimates).items()}


def _by_parameter(estimates: Sequence[Estimate]) -> dict[str, dict[str, Estimate]]:
    groups: dict[str, dict[str, Estimate]] = {}
    for one in estimates:
        groups.setdefault(one["parameter"] + f" [{one['unit']}]" * bool(one["unit"]), {})[one["of"]] = one
    return groups


def _entries(own: Mapping[str, Estimate], shown: Callable[[Estimate], object]) -> object:
    return shown(own[""]) if "" in own else {of: shown(one) for of, one in own.items()}


def _brief(one: Estimate) -> str:
    """Such as "0.836±0.015", "4.5 (3 to 6.9)" or "11 undetermined". The interval's half width keeps two digits."""
    if one["status"] in ("undetermined", "combined"):
        return f"{one['value']:.3g} {one['status']}"
    value, low, high = one["value"], one["low"], one["high"]
    half = max((high - low) / 2, 1e-12)
    decimals = 1 - math.floor(math.log10(half))
    if abs(high + low - 2 * value) < half / 10:
        return f"{round(value, decimals) + 0:.9g}±{half:.2g}"
    return f"{short(round(value, decimals + 1), 4) + 0:g} ({low:.3g} to {high:.3g})"
