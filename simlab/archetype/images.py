"""The images of a question: which files count as one, and the checks of one that is given inline."""

import base64
import re
from collections.abc import Sequence

from simlab.archetype.backend import Event
from simlab.errors import BadInput

MIME_TYPES = ("image/png", "image/jpeg")
SUFFIXES = (".png", ".jpg", ".jpeg")
MAX_IMAGES = 16
DATA_URI = re.compile(r"\s*data:([^;,]*);base64,", re.IGNORECASE)


def count_images(file_ids: Sequence[str]) -> int:
    return sum(name.lower().endswith(SUFFIXES) for name in file_ids)


def image_event(text: str, mime_type: str | None, most_bytes: int) -> Event:
    """`text` is base64, or a data URI, which brings its own type."""
    types = {mime_type.lower()} if mime_type else set()
    if uri := DATA_URI.match(text):
        types.add(uri[1].lower())
        text = text[uri.end() :]
    if len(types) != 1 or not types <= set(MIME_TYPES):
        raise BadInput(f"mime_type must be {' or '.join(MIME_TYPES)}, and agree with the data URI if there is one")
    text = "".join(text.split())
    if len(text.rstrip("=")) * 3 // 4 > most_bytes:
        raise BadInput(f"the image is larger than the limit of {most_bytes:,} bytes, NEWTON_MAX_IMAGE_BYTES")
    try:
        image = base64.b64decode(text, validate=True)
    except ValueError:
        raise BadInput("image_base64 is not valid base64") from None
    if not image:
        raise BadInput("image_base64 is empty")
    return Event("data.base64_img", text, types.pop())
