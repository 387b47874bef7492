"""The one hash by which simlab names and checks content."""

import hashlib


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
