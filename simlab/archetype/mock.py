"""Stands in for Archetype's models. It infers nothing, and every answer says so."""

import hashlib
import json
import random
from collections.abc import Sequence
from itertools import count

from simlab.archetype.backend import Answer, BackendName, Question
from simlab.archetype.proposal import INSTRUCTIONS

DIMENSIONS = 768
CONTRACT = {
    "goal": "reduce_room_temperature",
    "reason": "[mock] The occupied kitchen is at 29.4 C",
    "confidence": 0.96,
    "target": {"type": "environment", "location": "kitchen"},
    "constraints": {"desired_temperature_c": 23, "minimum_temperature_c": 20, "maximum_temperature_c": 25},
    "risk": "low",
    "verification": {
        "condition": {"path": "temperature_c", "op": "le", "value": 24},
        "timeout_seconds": 600,
        "retry_limit": 1,
    },
}


class Mock:
    name: BackendName = "mock"

    def __init__(self) -> None:
        self._numbers = count(1)

    async def ask(self, question: Question) -> Answer:
        if question.system_prompt.startswith(INSTRUCTIONS):
            return self._answer(question.model, [json.dumps(CONTRACT)])
        inputs = f"{len(question.events)} event(s) and {len(question.file_ids)} file(s)"
        return self._answer(question.model, [f"[mock] No model was asked {question.query!r:.200} about {inputs}."])

    async def embed(self, model: str, channels: Sequence[Sequence[float]], normalize: bool) -> Answer:
        seeds = (hashlib.sha256(repr((model, channel, normalize)).encode()).digest() for channel in channels)
        vectors = [[round(rng.uniform(-1, 1), 6) for _ in range(DIMENSIONS)] for rng in map(random.Random, seeds)]
        return self._answer(model, vectors)

    def _answer(self, model: str, outputs: Sequence[object]) -> Answer:
        return Answer(
            backend=self.name,
            query_id=f"mock-{next(self._numbers):06}",
            status="completed",
            model=model,
            outputs=list(outputs),
            warnings=["[mock] This is made up, and is not Archetype's output."],
        )
