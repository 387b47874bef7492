"""The Physical Action Contract v0.2: what should change in the world, and how to tell that it did."""

import json
from difflib import get_close_matches
from typing import Any, Literal, Self, TypeAlias, get_args

from pydantic import ConfigDict, Field, field_validator, model_validator

from simlab.actions.canonical import digest
from simlab.actions.conditions import MAX_DEPTH, Condition, depth
from simlab.files import PathLike, read_text
from simlab.validation import StrictModel, load_json

Risk: TypeAlias = Literal["read_only", "low", "medium", "high", "critical"]
RISKS: tuple[Risk, ...] = get_args(Risk)
"""From the least to the greatest."""

MAX_CONTRACT_BYTES = 2**20
SAFETY_FIELDS = {
    "requires_confirmation": ("confirm", "approval"),
    "reversible": ("revers",),
    "risk": (),
    "confidence": (),
    "constraints": (),
    "verification": (),
    "verification.condition": (),
    "verification.timeout_seconds": ("timeout",),
    "verification.retry_limit": ("retry", "retries"),
    "verification.dwell_seconds": ("dwell",),
}
"""Each with the stems that mark another key as a try at it."""
LIKENESS = 0.75


class Target(StrictModel):
    model_config = ConfigDict(extra="allow")

    type: str
    location: str | None = None
    resource: str | None = None

    @model_validator(mode="after")
    def _refuse_typos(self) -> Self:
        for key in self.model_extra or ():  # the cutoff lets `location_id` pass
            if close := get_close_matches(key.lower(), ("location", "resource"), cutoff=0.86):
                raise ValueError(f"unknown field {key!r:.80} (did you mean {close[0]!r}?)")
        return self


class ContractEvidence(StrictModel):
    model_config = ConfigDict(extra="ignore")

    observation_id: str | None = None
    summary: str | None = None


class _SafetyFields(StrictModel):
    """Ignores an unknown key, unless it looks like a safety field that is mistyped or in the wrong place."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _refuse_typos(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields and (field := _safety_field_like(key)):
                raise ValueError(f"unknown field {key!r:.80} (did you mean {field!r}?); correct it or remove it")
        return data


class Verification(_SafetyFields):
    condition: Condition
    timeout_seconds: int = Field(300, ge=1, description="How long to wait for the condition after each call")
    retry_limit: int = Field(0, ge=0, description="Further calls allowed after a verified failure")
    dwell_seconds: float = Field(0.0, ge=0, description="How long the condition must hold without a break")

    @field_validator("timeout_seconds", "retry_limit", mode="before")
    @classmethod
    def _allow_a_point(cls, value: object) -> object:
        """To JSON Schema, 600.0 is an integer."""
        return _whole_as_int(value)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if depth(self.condition) > MAX_DEPTH:
            raise ValueError(f"condition is nested deeper than the limit of {MAX_DEPTH}")
        if self.dwell_seconds > self.timeout_seconds:
            raise ValueError("dwell_seconds is longer than timeout_seconds, so the action could never succeed")
        return self


class Contract(_SafetyFields):
    """A Physical Action Contract: what should change in the world, and how to tell that it did."""

    version: Literal["0.2"] = "0.2"
    goal: str = Field(description="What to achieve, such as reduce_room_temperature")
    reason: str
    confidence: float | None = Field(None, ge=0, le=1)
    target: Target
    constraints: dict[str, Any] = {}
    risk: Risk
    reversible: bool = True
    requires_confirmation: bool | None = None
    verification: Verification
    evidence: ContractEvidence | None = None

    @field_validator("constraints", "target")
    @classmethod
    def _refuse_nan(cls, value: dict[str, Any] | Target) -> dict[str, Any] | Target:
        try:
            json.dumps(dict(value), allow_nan=False)
        except ValueError:
            raise ValueError("holds NaN or infinity") from None
        return value

    @property
    def digest(self) -> str:
        """Of the contract with its defaults. 23.0 counts as 23, so that saving it again cannot make it a new one."""
        return digest(json.loads(json.dumps(self.plain()), parse_float=lambda text: _whole_as_int(float(text))))


def parse_contract(data: object, what: str = "contract") -> Contract:
    """From Python data. `what` names that data in the error."""
    return Contract.check(data, what)


def read_contract(path: PathLike) -> Contract:
    return parse_contract(load_json(read_text(path, MAX_CONTRACT_BYTES), str(path)), str(path))


def contract_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Contract.model_json_schema()}


def _whole_as_int(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _safety_field_like(key: str) -> str | None:
    key = key.lower()
    for field, stems in SAFETY_FIELDS.items():
        names = field, field.rpartition(".")[2]
        if any(stem in key for stem in stems) or get_close_matches(key, names, cutoff=LIKENESS):
            return field
    return None
