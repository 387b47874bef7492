"""Filling a capability's arguments from a contract."""

import json
import re
from typing import Any

from simlab.actions.contract import Contract
from simlab.errors import unknown

PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")


def fill(template: Any, contract: Contract) -> Any:
    """A lone placeholder keeps its value's type. What the contract supplies is never read as a template."""
    if isinstance(template, dict):
        return {key: fill(value, contract) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, contract) for value in template]
    if not isinstance(template, str):
        return template
    if lone := PLACEHOLDER.fullmatch(template):
        return _value(lone[1], contract)
    return PLACEHOLDER.sub(lambda found: _text(_value(found[1], contract)), template)


def _value(name: str, contract: Contract) -> Any:
    values = {field: getattr(contract, field) for field in ("goal", "reason", "confidence")}
    values |= {f"target.{field}": getattr(contract.target, field) for field in ("type", "location", "resource")}
    values |= {f"constraints.{key}": value for key, value in contract.constraints.items()}
    if name not in values:
        raise unknown("placeholder", name, values)
    return values[name]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
