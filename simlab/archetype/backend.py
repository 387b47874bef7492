"""What is asked of Archetype's models, and what comes back, whether from the mock or from the API."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from pydantic import BaseModel, Field

BackendName: TypeAlias = Literal["mock", "api"]
Status: TypeAlias = Literal["completed", "failed"]


class Event(NamedTuple):
    type: Literal["data.text", "data.json", "data.base64_img", "data.numeric_array"]
    contents: str | Sequence[Sequence[float]]
    mime_type: str | None = None
    """Of an image."""


class Question(NamedTuple):
    model: str
    query: str
    system_prompt: str
    events: Sequence[Event]
    file_ids: Sequence[str]
    max_new_tokens: int


class Answer(BaseModel):
    backend: BackendName = Field(description="mock means that no model was asked")
    query_id: str | None = None
    status: Status
    model: str
    outputs: list[object] = []
    inference_time_sec: float | None = None
    error: str | None = None
    warnings: list[str] = []


class Backend(Protocol):
    name: BackendName

    async def ask(self, question: Question) -> Answer: ...

    async def embed(self, model: str, channels: Sequence[Sequence[float]], normalize: bool) -> Answer:
        """The outputs are a vector for each channel."""


def observation_events(texts: Sequence[str], documents: Sequence[str]) -> list[Event]:
    return [*(Event("data.text", text) for text in texts), *(Event("data.json", text) for text in documents)]
