"""What `list_tasks` and `describe_task` say of a task."""

from typing import Any

from pydantic import BaseModel

from simlab.mcp.arguments import FROM_RECORDINGS
from simlab.registry import TASKS
from simlab.workflows.brief import described

RECORDINGS = {
    "ServoCalibration-v0": "joint logs with commanded and measured positions, or LeRobot data sets",
    "CableCalibration-v0": "tables or arrays of markers, in their order along the cable",
}
PATHS = "A path, or a list of paths"
HOW_TO_FIT = (
    "start_run gives the parameters, and optimize fits them. In evaluate, one that is left out is as in the best."
)


class TaskDescription(BaseModel):
    summary: str
    config: dict[str, Any]
    observation: dict[str, Any] | None = None
    action_size: int | None = None
    controllers: list[str] | None = None
    parameters: dict[str, Any] | None = None
    gates: dict[str, float]
    figures: str = "A gate is the most that its metric may be, in the worst case"


def summary(task: str) -> str:
    return TASKS.summary(task) if task in TASKS else "Gymnasium's benchmark of that name, judged by return."


def describe(task: str, explain: bool) -> TaskDescription:
    from simlab.tuning.catalogue import make_problem
    from simlab.workflows.describe import describe_task
    from simlab.workflows.sealed.sources import TEST, recordings_field

    about = describe_task(task)
    fields = about["config"]
    if recordings_field(task):
        fields[TEST] = {"default": None, "valid": PATHS, "meaning": "What to hold out; by default a fifth of the rest"}
    if task in FROM_RECORDINGS:
        fields["recordings"]["meaning"] = f"{PATHS}: {RECORDINGS[task]}"
        for name in fields.keys() & {"recordings", "mass"}:
            fields[name]["default"] = f"Required. {fields[name]['meaning']}"
    config = {name: field if explain else field["default"] for name, field in fields.items()}
    if task in FROM_RECORDINGS:  # whose parameters follow from the recordings
        return TaskDescription(
            summary=f"{about['summary']} {HOW_TO_FIT}",
            config=config,
            gates={"unexplained": fields["unexplained"]["default"]},
            figures="A gate is the most that its metric may be, on three quarters of the clips",
        )
    problem = make_problem(task)
    return TaskDescription(
        summary=about["summary"],
        config=config,
        observation=about["observation"],
        action_size=about["action_size"],
        controllers=list(about["controllers"]),
        parameters=described(problem.parameters),
        gates={gate.metric: gate.limit for gate in problem.gates},
    )
