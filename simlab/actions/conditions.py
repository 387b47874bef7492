"""What must be true of the world after an action, and whether a reading says that it is."""

import math
import operator
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Discriminator, Field, Tag, field_validator

from simlab.validation import StrictModel

MAX_DEPTH = 8
KINDS = {bool: "a boolean", int: "a number", float: "a number", str: "text", type(None): "null", list: "a list"}


class Comparison(StrictModel):
    path: str = Field(min_length=1, description="Keys of nested objects in the reading, joined by dots")
    op: Literal["eq", "ne", "lt", "le", "gt", "ge"]
    value: bool | int | float | str | None

    @field_validator("value", mode="before")
    @classmethod
    def _is_comparable(cls, value: object) -> object:
        if _kind(value) not in ("a boolean", "a number", "text", "null"):
            raise ValueError("must be a finite number, text, true, false or null")
        return value


class AllOf(StrictModel):
    all: list["Condition"] = Field(min_length=1)


class AnyOf(StrictModel):
    any: list["Condition"] = Field(min_length=1)


def _form(condition: object) -> str | None:
    keys = vars(condition) if isinstance(condition, StrictModel) else condition
    if not isinstance(keys, Mapping):
        return None
    return "all" if "all" in keys else "any" if "any" in keys else "comparison"


Condition: TypeAlias = Annotated[
    Annotated[Comparison, Tag("comparison")] | Annotated[AllOf, Tag("all")] | Annotated[AnyOf, Tag("any")],
    Discriminator(
        _form,
        custom_error_type="condition",
        custom_error_message="must be an object: {path, op, value}, {all: [...]} or {any: [...]}",
    ),
]


class Judgement(NamedTuple):
    value: bool | None
    """None if the reading cannot tell."""
    reason: str
    """Gives the kind of an observed value, but never the value."""


def depth(condition: Condition) -> int:
    return 1 if isinstance(condition, Comparison) else 1 + max(map(depth, _parts(condition)))


def judge(condition: Condition, observation: object) -> Judgement:
    if isinstance(condition, Comparison):
        return _compare(condition, observation)
    judgements = [judge(part, observation) for part in _parts(condition)]
    precedence = (None, False, True) if isinstance(condition, AllOf) else (True, None, False)
    value = min((judgement.value for judgement in judgements), key=precedence.index)
    return Judgement(value, "; ".join(judgement.reason for judgement in judgements if judgement.value is value))


def _parts(condition: AllOf | AnyOf) -> list[Condition]:
    return condition.all if isinstance(condition, AllOf) else condition.any


def _compare(comparison: Comparison, observed: object) -> Judgement:
    path, op, wanted = comparison.path, comparison.op, comparison.value
    for key in path.split("."):
        if not isinstance(observed, Mapping) or key not in observed:
            return Judgement(None, f"the reading has no {path}")
        observed = observed[key]
    kind = _kind(observed)
    if kind != _kind(wanted) or (op not in ("eq", "ne") and kind != "a number"):
        return Judgement(None, f"{path} is {kind}, which {op} cannot compare with {_kind(wanted)}")
    holds = getattr(operator, op)(observed, wanted)
    return Judgement(holds, f"{path} {op} {wanted!r} {'holds' if holds else 'does not hold'}")


def _kind(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN or infinity"
    return next((name for kind, name in KINDS.items() if isinstance(value, kind)), "an object")
