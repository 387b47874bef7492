"""A registered task, its options and its controllers, as plain data."""

from typing import Any, get_args

from simlab.controllers.controller import suits
from simlab.envs.config import TaskConfig
from simlab.envs.task import make_task
from simlab.registry import CONTROLLERS, TASKS
from simlab.tuning.trials import Trials
from simlab.workflows.brief import described


def describe_task(name: str) -> dict[str, Any]:
    task = make_task(name)
    controllers = {name: CONTROLLERS[name] for name in CONTROLLERS if suits(CONTROLLERS[name], task)}
    own = task.parameters if isinstance(task, Trials) else task.tuned
    return {
        "summary": TASKS.summary(name),
        "config": {field: _describe_field(task.Config, field, value) for field, value in task.config.plain().items()},
        "observation": task.observation.shapes,
        "action_size": task.action_size,
        "baseline": task.baseline,
        "parameters": described(own),
        "controllers": {
            name: {"summary": CONTROLLERS.summary(name), "parameters": described(controller.parameters(task))}
            for name, controller in controllers.items()
            if not isinstance(task, Trials)
        },
    }


def _describe_field(config: type[TaskConfig], name: str, default: object) -> dict[str, object]:
    field = config.model_fields[name]
    choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
    return {"default": default, "valid": ", ".join(choices) or config.valid_range(name), "meaning": field.description}
