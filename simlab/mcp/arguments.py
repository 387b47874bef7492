"""Arguments that several tools take."""

from typing import Annotated, Any

from pydantic import Field

from simlab.registry import TASKS, benchmark_ids

FROM_RECORDINGS = "ServoCalibration-v0", "CableCalibration-v0"


def tunable_tasks() -> list[str]:
    """The last of them have no environment here."""
    return [*TASKS, *FROM_RECORDINGS, *benchmark_ids()]


TaskName = Annotated[str, Field(json_schema_extra=lambda schema: schema.update(enum=tunable_tasks()))]
EnvName = Annotated[str, Field(json_schema_extra=lambda schema: schema.update(enum=list(TASKS)))]
Config = Annotated[dict[str, Any] | None, Field(description="Fields to change; see describe_task")]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
