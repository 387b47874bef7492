"""The one spelling of data and of times that hashes are taken over."""

import hashlib
import json
from datetime import UTC, datetime


def canonical(data: object) -> bytes:
    return json.dumps(data, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def digest(data: object) -> str:
    return hashlib.sha256(canonical(data)).hexdigest()


def timestamp(seconds: float) -> str:
    """From seconds since 1970. These sort as the times do."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
