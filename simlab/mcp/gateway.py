"""The server of `simlab gateway`: Archetype's sensor model, Newton, as four tools that only read."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel, Field

from simlab.archetype.backend import Answer, Backend, Question, observation_events
from simlab.archetype.direct_query import DirectQuery
from simlab.archetype.images import MAX_IMAGES, SUFFIXES, count_images, image_event
from simlab.archetype.mock import Mock
from simlab.archetype.proposal import Proposal, propose
from simlab.archetype.settings import Settings
from simlab.errors import BadInput
from simlab.mcp.arguments import Number
from simlab.mcp.tools import make_server, tool

FEWEST_SAMPLES, MOST_SAMPLES = 16, 1024
MAX_CHANNELS = 1024
INSTRUCTIONS = {
    "api": "Archetype's Newton, a model of sensor data. These tools only read; none acts on the world.",
    "mock": "[mock] A stand-in for Archetype's Newton, a model of sensor data. Every result is made up.",
}

Tokens = Annotated[int, Field(ge=1)]
Channel = Annotated[list[Number], Field(min_length=1)]


class Embedding(Answer):
    embedding_dims: list[int] = Field(description="The length of each channel's vector")


class Gateway:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._backend: Backend = Mock() if settings.backend == "mock" else DirectQuery(settings)

    async def newton_query(
        self,
        query: str,
        system_prompt: str = "",
        text_events: list[str] | None = None,
        json_events: list[str] | None = None,
        file_ids: list[str] | None = None,
        max_new_tokens: Tokens = 400,
        model: str | None = None,
    ) -> Annotated[CallToolResult, Answer]:
        """Ask about sensor data, given as text, as JSON in strings, or as the names of files uploaded to Archetype."""
        if any(name.lower().endswith(".csv") for name in file_ids or ()):
            raise BadInput("a .csv file never reaches the model; upload it as .txt, or put its rows in text_events")
        if count_images(file_ids or ()) > MAX_IMAGES:
            raise BadInput(f"the model takes at most {MAX_IMAGES} images in a query; ask about fewer at a time")
        events = observation_events(text_events or (), json_events or ())
        model = model or self._settings.text_model
        return _whole(
            await self._backend.ask(Question(model, query, system_prompt, events, file_ids or (), max_new_tokens))
        )

    async def newton_embed_timeseries(
        self,
        channels: Annotated[list[Channel], Field(min_length=1, max_length=MAX_CHANNELS)],
        normalize: bool = False,
        model: str | None = None,
    ) -> Annotated[CallToolResult, Embedding]:
        """A vector for each channel of 16 to 1024 samples. Vectors of different models are not comparable."""
        if (longest := max(map(len, channels))) > MOST_SAMPLES:
            raise BadInput(
                f"a channel has {longest} samples, and the model would read only the last {MOST_SAMPLES}; "
                f"cut it into windows of at most {MOST_SAMPLES}"
            )
        answer = await self._backend.embed(model or self._settings.omega_model, channels, normalize)
        if min(map(len, channels)) < FEWEST_SAMPLES:
            answer.warnings.append(f"The model was trained on channels of at least {FEWEST_SAMPLES} samples.")
        lengths = [len(vector) for vector in answer.outputs if isinstance(vector, list)]
        return _whole(Embedding(**dict(answer), embedding_dims=lengths))

    async def newton_analyze_image(
        self,
        question: str,
        image_base64: str | None = None,
        mime_type: str | None = None,
        file_id: str | None = None,
        system_prompt: str = "",
        max_new_tokens: Tokens = 400,
        model: str | None = None,
    ) -> Annotated[CallToolResult, Answer]:
        """Ask about one PNG or JPEG: base64 with its mime_type, a data URI, or a file uploaded to Archetype."""
        if bool(image_base64) == bool(file_id):
            raise BadInput("give either image_base64 or file_id")
        if file_id and not file_id.lower().endswith(SUFFIXES):
            raise BadInput(f"file_id must be the uploaded file's name, not its uid, and end in {', '.join(SUFFIXES)}")
        events = [image_event(image_base64, mime_type, self._settings.max_image_bytes)] if image_base64 else []
        model, files = model or self._settings.text_model, [file_id] if file_id else []
        return _whole(await self._backend.ask(Question(model, question, system_prompt, events, files, max_new_tokens)))

    async def newton_propose_action(
        self,
        text_events: list[str] | None = None,
        json_events: list[str] | None = None,
        allowed_goals: list[str] | None = None,
        observation_id: str | None = None,
        max_new_tokens: Tokens = 700,
        model: str | None = None,
    ) -> Annotated[CallToolResult, Proposal]:
        """Turn an observation into one valid Physical Action Contract, or say why not. Runs nothing."""
        observation = text_events or (), json_events or ()
        model = model or self._settings.text_model
        return _whole(await propose(self._backend, model, *observation, allowed_goals, observation_id, max_new_tokens))

    def server(self) -> MCPServer:
        hints = ToolAnnotations(read_only_hint=True, open_world_hint=self._backend.name == "api")
        tools = self.newton_query, self.newton_embed_timeseries, self.newton_analyze_image, self.newton_propose_action
        return make_server("simlab-gateway", INSTRUCTIONS[self._backend.name], [tool(each, hints) for each in tools])


def _whole(result: BaseModel) -> CallToolResult:
    """With its nulls, since clients of these tools count on every field."""
    text = TextContent(type="text", text=result.model_dump_json())
    return CallToolResult(content=[text], structured_content=result.model_dump(mode="json"))
