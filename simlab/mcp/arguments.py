"""Arguments that several tools take."""

from typing import Annotated, Any

import gymnasium
from pydantic import AfterValidator, Field

from simlab.errors import unknown
from simlab.registry import TASKS, benchmark_ids

FROM_RECORDINGS = "ServoCalibration-v0", "CableCalibration-v0"


def tunable_tasks() -> list[str]:
    """The last of them have no environment here."""
    return [*TASKS, *FROM_RECORDINGS, *benchmark_ids()]


def _known(task: str) -> str:
    if task not in TASKS and task not in gymnasium.registry:
        raise ValueError(f"{unknown('task', task, tunable_tasks())}, or a registered Gymnasium ID")
    return task


TaskName = Annotated[
    str,
    AfterValidator(_known),
    Field(
        description="From list_tasks, or a Gymnasium ID such as Pendulum-v1",
        json_schema_extra=lambda schema: schema.update(examples=tunable_tasks()),
    ),
]
EnvName = Annotated[str, Field(json_schema_extra=lambda schema: schema.update(enum=list(TASKS)))]
Config = Annotated[dict[str, Any] | None, Field(description="Fields to change; see describe_task")]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
