"""Keeping secrets out of logs and replies: by the key that they lie under, and by their value."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from simlab.actions.canonical import canonical
from simlab.actions.contract import Contract
from simlab.actions.runtime import Runtime, Stdio
from simlab.actions.templates import PLACEHOLDER

REDACTED = "[redacted]"
SECRET_KEY = re.compile("key|token|secret|password|passwd|credential|auth|bearer|cookie|session|signature", re.I)
MAX_CHARACTERS = 500
SHORTEST_SOUGHT = 4
"""A shorter secret, such as the 1 of USE_AUTH=1, is hidden only where it is a whole value."""


class Redactor:
    def __init__(self, runtime: Runtime, contract: Contract) -> None:
        templates = [[one.arguments, one.read_arguments] for one in runtime.capabilities]
        # Only the constraints that the operator asks for count, or a contract could hide any text from its approver.
        asked_for = set(PLACEHOLDER.findall(canonical(templates).decode()))
        constraints = {key: value for key, value in contract.constraints.items() if f"constraints.{key}" in asked_for}
        sources = [*_named_values(runtime), templates, constraints]
        self._secrets = {secret.strip() for secret in _under_secret_keys(sources)} - {""}
        self._sought = sorted((one for one in self._secrets if len(one) >= SHORTEST_SOUGHT), key=len, reverse=True)

    def __call__(self, value: Any, most: int | None = MAX_CHARACTERS) -> Any:
        if isinstance(value, dict):
            return {
                self(key, most): REDACTED if SECRET_KEY.search(key) else self(item, most) for key, item in value.items()
            }
        if isinstance(value, list):
            return [self(item, most) for item in value]
        if str(value) in self._secrets:
            return REDACTED
        if isinstance(value, str):
            for secret in self._sought:
                value = value.replace(secret, REDACTED)
            return value[:most]
        return value


def _named_values(runtime: Runtime) -> Iterator[dict[str, str]]:
    for transport in (server.transport for server in runtime.servers):
        if isinstance(transport, Stdio):
            yield transport.env
            words = [word for argument in transport.args for word in argument.split("=", 1)]
            yield {flag: value for flag, value in pairwise(words) if flag.startswith("-")}
        else:
            url = urlsplit(transport.url)
            yield dict(parse_qsl(url.query))
            yield {"password": url.password or "", "token": os.getenv(transport.auth.env, "") if transport.auth else ""}


def _under_secret_keys(value: Any, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _under_secret_keys(item, is_secret or bool(SECRET_KEY.search(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _under_secret_keys(item, is_secret)
    elif is_secret and type(value) in (str, int):
        yield str(value)
