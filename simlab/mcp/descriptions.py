"""What `list_tasks` and `describe_task` say of a task."""

from typing import Any

from pydantic import BaseModel

from simlab.mcp.arguments import FROM_RECORDINGS
from simlab.registry import TASKS
from simlab.workflows.brief import described

RECORDINGS = {
    "ServoCalibration-v0": "tables with columns such as time, q1, q_des_1 (measured, commanded), or LeRobot data sets",
    "CableCalibration-v0": "tables with columns such as time, m0_x, m0_y, m0_z, with markers in order along the cable",
}
TERMS = {
    "ServoCalibration-v0": "damping is a joint's total, and includes passive_damping. worst_joint_share is the worst "
    "joint's error, as a share of its commands' amplitude.",
    "CableCalibration-v0": "marker_distance and position_mae include the learned correction; physics_distance, "
    "physics_mae and unexplained do not. The baseline is a default material.",
}
STATUSES = "An estimate is determined (within 3.5%), rough (narrowed down, but less) or undetermined."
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
            gates={"unexplained": fields["unexplained"]["default"]}
            | {gate.metric: gate.limit for gate in TASKS[task].fixed_gates},
            figures=f"A gate is the most that its metric may be, on 75% of the clips. {TERMS[task]} {STATUSES}",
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
