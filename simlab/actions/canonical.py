"""The one spelling of data and of times that hashes are taken over."""

import json
from datetime import UTC, datetime

from simlab.hashing import sha256


def canonical(data: object) -> bytes:
    return json.dumps(data, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def digest(data: object) -> str:
    return sha256(canonical(data))


def timestamp(seconds: float) -> str:
    """From seconds since 1970. These sort as the times do."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
