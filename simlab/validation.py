"""The base of every config and stored format, with one clear message for what is wrong."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from simlab.arrays import Floats
from simlab.errors import BadInput, BadJson, unknown

FAULTS_SHOWN = 3
MAX_JSON_KEYS = 10_000
BOUND_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


class StrictModel(BaseModel):
    """Frozen data that refuses unknown fields, NaN, and text or booleans in place of numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, values: object, what: str) -> Self:
        """Build from Python data. `what` names that data in the error."""
        try:
            text = json.dumps(values, default=json_default)
        except (TypeError, ValueError, RecursionError) as error:
            raise BadInput(f"{what}: {error}") from None
        return cls._validate(text, what)

    @classmethod
    def parse(cls, text: str | bytes, what: str) -> Self:
        """Build from JSON text."""
        with suppress(BadJson):  # which pydantic explains better
            load_json(text, what)
        return cls._validate(text, what)

    @classmethod
    def _validate(cls, text: str | bytes, what: str) -> Self:
        try:
            return cls.model_validate_json(text, strict=True)
        except ValidationError as error:
            faults = error.errors()
            shown = dict.fromkeys(cls._explain(fault) for fault in faults[:FAULTS_SHOWN])
            raise BadInput(f"{what}: {'; '.join(shown)}") from None

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    @classmethod
    def bounds(cls, field: str) -> dict[str, float]:
        """The bounds of a numeric field, by their sign: {">=": 5, "<=": 65}."""
        rules = cls.model_fields[field].metadata if field in cls.model_fields else []
        return {sign: getattr(rule, key) for key, sign in BOUND_SIGNS.items() for rule in rules if hasattr(rule, key)}

    @classmethod
    def valid_range(cls, field: str) -> str:
        return " and ".join(f"{sign} {value:g}" for sign, value in cls.bounds(field).items())

    @classmethod
    def _explain(cls, fault: ErrorDetails) -> str:
        if fault["type"].startswith(("greater_than", "less_than")) and (valid := cls.valid_range(_place(fault))):
            return f"{_place(fault)} must be {valid}, not {fault['input']!r:.60}"
        return explain_fault(fault, "field", cls.model_fields)


def explain_fault(fault: ErrorDetails, kind: str, known: Iterable[str]) -> str:
    """One of pydantic's faults, in plain words. `known` are the valid names, and `kind` says what they name."""
    where = _place(fault)
    if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
        return str(unknown(kind, where, known))
    if fault["type"] == "missing":
        return f"{where} is missing"
    if fault["type"] == "value_error":
        return f"{where}: " * bool(where) + str(fault["ctx"]["error"])
    return f"{where}: {fault['msg']}, not {fault['input']!r:.60}" if where else fault["msg"]


def _place(fault: ErrorDetails) -> str:
    return ".".join(str(part) for part in fault["loc"])


def load_json(text: str | bytes, what: str) -> Any:
    """Refuses a repeated key, which could show a person one value and simlab another."""

    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(pairs) > MAX_JSON_KEYS:
            raise BadInput(f"{what} has an object with more than the limit of {MAX_JSON_KEYS:,} keys")
        if len(found := dict(pairs)) < len(pairs):
            raise BadInput(f"{what} has a repeated key, {Counter(key for key, _ in pairs).most_common(1)[0][0]!r:.60}")
        return found

    try:
        return json.loads(text, object_pairs_hook=unique)
    except BadInput:
        raise
    except (ValueError, RecursionError) as error:
        raise BadJson(f"{what} is not JSON: {error}") from None


def finite_array(value: object, what: str) -> Floats:
    """`value` as float64, if it is nothing but finite real numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadInput(f"{what} must be a regular array of numbers") from None
    if array.dtype.kind not in "fiu":
        raise BadInput(f"{what} must be numbers, not {value!r:.60}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise BadInput(f"{what} must be finite, but holds NaN or infinity")
    return array.astype(np.float64, copy=False)


def whole_number(value: object, what: str, most: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= value <= most:
        raise BadInput(f"{what} must be a whole number from {least} to {most:,}, not {value!r:.60}")
    return int(value)


def json_default(value: object) -> object:
    """Lets `json.dumps` take NumPy's arrays and numbers, and paths."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__} is not plain data")
