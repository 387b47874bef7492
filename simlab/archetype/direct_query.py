"""A client of Archetype's Direct Query API. It follows their documentation, and has not met a live account."""

import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

import anyio
import httpx2
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from simlab.archetype.backend import Answer, BackendName, Event, Question
from simlab.archetype.images import count_images
from simlab.archetype.settings import Settings, on_loopback
from simlab.errors import BadInput
from simlab.validation import load_json

CHANNELS_AT_ONCE = 8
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
ONE_VECTOR = TypeAdapter(tuple[Annotated[list[FiniteFloat], Field(min_length=1)]])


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
        self._url = query_url(settings.endpoint)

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
            **({"multi_image": True} if count_images(question.file_ids) > 1 else {}),  # or they are a video's frames
        )

    async def embed(self, model: str, channels: Sequence[Sequence[float]], normalize: bool) -> Answer:
        """One request for each channel, as Archetype advises: sent together, channels get other vectors."""
        answers: dict[int, Answer] = {}
        waiting = deque(enumerate(channels))

        async def work() -> None:
            while waiting:
                index, channel = waiting.popleft()
                answers[index] = await self._embed_channel(model, channel, normalize)
                if answers[index].status == "failed":
                    waiting.clear()

        async with anyio.create_task_group() as group:
            for _ in range(CHANNELS_AT_ONCE):
                group.start_soon(work)
        ordered = [answers[index] for index in sorted(answers)]
        if failed := [answer for answer in ordered if answer.status == "failed"]:
            return failed[0]
        times = [answer.inference_time_sec for answer in ordered if answer.inference_time_sec is not None]
        return ordered[0].model_copy(
            update={
                "outputs": [answer.outputs[0] for answer in ordered],
                "inference_time_sec": sum(times) if times else None,
                "warnings": list(dict.fromkeys(warning for answer in ordered for warning in answer.warnings)),
            }
        )

    async def _embed_channel(self, model: str, channel: Sequence[float], normalize: bool) -> Answer:
        answer = await self._query(model, [Event("data.numeric_array", [channel])], query="", normalize_input=normalize)
        if answer.status == "failed":
            return answer
        rows = answer.outputs if answer.outputs and isinstance(answer.outputs[0], list) else [answer.outputs]
        try:
            return answer.model_copy(update={"outputs": list(ONE_VECTOR.validate_python(tuple(rows), strict=True))})
        except ValidationError:
            error = "the reply for a channel is not one vector"
            return answer.model_copy(update={"status": "failed", "outputs": [], "error": error})

    async def _query(self, model: str, events: Sequence[Event], **fields: object) -> Answer:
        sent = [{"type": event.type, "event_data": _event_data(event)} for event in events]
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
                    reply = await self._send(body)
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

    async def _send(self, body: str) -> _Http:
        content = bytearray()
        headers = {
            "Authorization": f"Bearer {self._settings.key.get_secret_value()}",
            "Content-Type": "application/json",
        }
        async with (
            httpx2.AsyncClient(
                verify=self._tls, timeout=None, follow_redirects=False, trust_env=not on_loopback(self._url)
            ) as client,
            client.stream("POST", self._url, content=body, headers=headers) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise _Failure(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
        return _Http(response.status_code, bytes(content), response.headers.get("Retry-After", ""))

    def _read(self, reply: _Http) -> _Reply:
        data = None
        with suppress(BadInput, RecursionError):
            data = self._without_key(load_json(reply.body, "the reply"))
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


def query_url(endpoint: str) -> str:
    """A bare host gets /v0.5, but for Archetype's newer `platform.` hosts, whose API lies under /api."""
    url = urlsplit(endpoint)
    if not url.path:
        endpoint += "/api" if url.netloc.lower().startswith("platform.") else "/v0.5"
    return endpoint + ("/query" if endpoint.endswith(("/v0.5", "/lens")) else "/lens/query")


def _event_data(event: Event) -> dict[str, object]:
    return {"contents": event.contents} | ({"mime_type": event.mime_type} if event.mime_type else {})


def _complaint(data: object) -> str:
    match data:
        case {"errors": list(errors)}:
            parts = (error.get(key) for error in errors if isinstance(error, dict) for key in ERROR_FIELDS)
            return "; ".join(str(part) for part in parts if part)
        case {"detail": detail} | {"error_msg": detail}:
            return str(detail)
    return ""
