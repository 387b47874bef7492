"""Reads a pack's JSON members, which may come from anyone."""

import json
from typing import TypeVar

from simlab.errors import BadInput, BadPack
from simlab.validation import StrictModel

MAX_JSON_BYTES = 32 * 2**20
MAX_JSON_VALUES = 1_000_000

ModelT = TypeVar("ModelT", bound=StrictModel)


def read_document(content: bytes, name: str, kind: type[ModelT], most_values: int = MAX_JSON_VALUES) -> ModelT:
    if len(content) > MAX_JSON_BYTES:
        raise BadPack(f"{name} is larger than the limit of {MAX_JSON_BYTES // 2**20} MiB")
    # A value takes far more memory than text, so count the marks that can precede one before parsing any.
    if sum(map(content.count, b"[{,")) > most_values:
        raise BadPack(f"{name} holds more than the limit of {most_values:,} values")
    try:
        document = kind.parse(content, name)
        json.dumps(document.plain(), allow_nan=False)  # free-form fields let NaN through
    except BadInput as error:
        raise BadPack(str(error)) from None
    except ValueError:
        raise BadPack(f"{name} holds NaN or infinity") from None
    return document
