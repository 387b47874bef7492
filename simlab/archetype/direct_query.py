"""A client of Archetype's Direct Query API. It follows their documentation, and has not met a live account."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
import httpx2
from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError
from pydantic_core import from_json

from simlab.archetype.backend import Answer, BackendName, Event, Question
from simlab.archetype.settings import Settings, on_loopback
from simlab.errors import BadInput

CURRENT_ROUTE, OLD_ROUTE = "/lens/query", "/query"
TRIES = 3
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
"""s between tries."""
MAX_REPLY_BYTES = 64 * 2**20
MAX_ERROR_LENGTH = 500
ADVICE = {
    401: "check ATAI_API_KEY",
    404: "check ATAI_API_ENDPOINT",
    413: "send less",
    **dict.fromkeys(range(300, 400), "redirects are not followed; set ATAI_API_ENDPOINT to the new address"),
}
ERROR_FIELDS = ("code", "message", "suggestion", "error_uid")
VECTORS = TypeAdapter(list[list[FiniteFloat]])


class _Failure(Exception):
    """There is no usable reply."""


class _Http(NamedTuple):
    status: int
    body: bytes
    retry_after: str


class _Result(BaseModel):
    success: bool = True
    response: Any = None
    warning_messages: list[str] | None = None
    error_msg: str | None = None


class _Reply(BaseModel):
    query_id: str | None = None
    status: str = "completed"
    inference_time_sec: FiniteFloat | None = None
    response: _Result | None = None
    error_msg: str | None = None


class DirectQuery:
    name: BackendName = "api"

    def __init__(self, settings: Settings) -> None:
        if not settings.key:
            raise BadInput("NEWTON_BACKEND=api needs ATAI_API_KEY; set it, or leave NEWTON_BACKEND unset for the mock")
        self._settings = settings
        self._tls = httpx2.create_ssl_context()
        old = settings.endpoint.endswith("/v0.5")
        self._routes = (OLD_ROUTE, CURRENT_ROUTE) if old else (CURRENT_ROUTE, OLD_ROUTE)

    async def ask(self, question: Question) -> Answer:
        return await self._query(
            question.model,
            question.events,
            query=question.query,
            instruction_prompt=question.system_prompt,  # C 2.6 reads only this one; Archetype's example fills both
            system_prompt=question.system_prompt,
            file_ids=question.file_ids,
            max_new_tokens=question.max_new_tokens,
            sanitize_response=False,
        )

    async def embed(self, model: str, channels: Sequence[Sequence[float]], normalize: bool) -> Answer:
        answer = await self._query(model, [Event("data.numeric_array", channels)], query="", normalize_input=normalize)
        if answer.status == "failed":
            return answer
        flat = answer.outputs and not isinstance(answer.outputs[0], list)  # as it is for one channel
        with suppress(ValidationError):
            vectors = VECTORS.validate_python([answer.outputs] if flat else answer.outputs, strict=True)
            if len(vectors) == len(channels) and all(vectors):
                return answer.model_copy(update={"outputs": vectors})
        error = f"the reply is not one vector for each of the {len(channels)} channel(s)"
        return answer.model_copy(update={"status": "failed", "outputs": [], "error": error})

    async def _query(self, model: str, events: Sequence[Event], **fields: object) -> Answer:
        sent = [{"type": event.type, "event_data": {"contents": event.contents}} for event in events]
        try:
            reply = self._read(await self._post(json.dumps({"model": model, "events": sent, **fields})))
        except _Failure as failure:
            return Answer(backend=self.name, status="failed", model=model, error=str(failure))
        result = reply.response or _Result(success=False)
        answer = Answer(
            backend=self.name,
            query_id=reply.query_id,
            status="completed" if result.success and reply.status.lower() == "completed" else "failed",
            model=model,
            inference_time_sec=reply.inference_time_sec,
            warnings=result.warning_messages or [],
        )
        if answer.status == "failed":
            answer.error = (reply.error_msg or result.error_msg or "the query did not succeed")[:MAX_ERROR_LENGTH]
        elif result.response is not None:
            answer.outputs = result.response if isinstance(result.response, list) else [result.response]
        return answer

    async def _post(self, body: str) -> _Http:
        """A query changes nothing, so it is safe to send again."""
        for done in range(1, TRIES + 1):
            pause = FIRST_PAUSE * 2 ** (done - 1)
            try:
                with anyio.fail_after(self._settings.timeout):
                    reply = await self._find_route(body)
            except (TimeoutError, httpx2.HTTPError, httpx2.InvalidURL) as error:
                if done == TRIES:  # its text may quote what was sent
                    raise _Failure(
                        f"no reply from ATAI_API_ENDPOINT in {TRIES} tries: {type(error).__name__}"
                    ) from None
            else:
                with suppress(ValueError):
                    pause = max(pause, float(reply.retry_after))
                if done == TRIES or pause > LONGEST_PAUSE or (reply.status != 429 and reply.status < 500):
                    break
            await anyio.sleep(pause)
        return reply

    async def _find_route(self, body: str) -> _Http:
        first, second = self._routes
        reply = await self._send(first, body)
        if reply.status == 404 and (other := await self._send(second, body)).status != 404:
            self._routes = second, first
            return other
        return reply

    async def _send(self, route: str, body: str) -> _Http:
        url, content = self._settings.endpoint + route, bytearray()
        headers = {
            "Authorization": f"Bearer {self._settings.key.get_secret_value()}",
            "Content-Type": "application/json",
        }
        async with (
            httpx2.AsyncClient(
                verify=self._tls, timeout=None, follow_redirects=False, trust_env=not on_loopback(url)
            ) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise _Failure(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
        return _Http(response.status_code, bytes(content), response.headers.get("Retry-After", ""))

    def _read(self, reply: _Http) -> _Reply:
        data = None
        with suppress(ValueError):
            data = self._without_key(from_json(reply.body))
        if reply.status not in (200, 201):
            parts = f"HTTP {reply.status}", _complaint(data)[:MAX_ERROR_LENGTH], ADVICE.get(reply.status)
            raise _Failure(": ".join(filter(None, parts)))
        try:
            return _Reply.model_validate(data)
        except ValidationError:
            raise _Failure("the reply is not a Direct Query result; check ATAI_API_ENDPOINT") from None

    def _without_key(self, data: object) -> object:
        """A server may quote the key, above all when it refuses it."""
        if isinstance(data, dict):
            return {self._without_key(name): self._without_key(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self._without_key(value) for value in data]
        return data.replace(self._settings.key.get_secret_value(), "[redacted]") if isinstance(data, str) else data


def _complaint(data: object) -> str:
    match data:
        case {"errors": list(errors)}:
            parts = (error.get(key) for error in errors if isinstance(error, dict) for key in ERROR_FIELDS)
            return "; ".join(str(part) for part in parts if part)
        case {"detail": detail} | {"error_msg": detail}:
            return str(detail)
    return ""
