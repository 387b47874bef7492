"""TOML as plain data. It loads nothing heavy, so that the command line can use it."""

import tomllib
from typing import Any

from simlab.errors import BadInput


def parse_toml(text: str, what: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{what} is not valid TOML: {error!s:.200}") from None
