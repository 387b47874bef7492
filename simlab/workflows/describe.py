"""A registered task, its options and its controllers, as plain data."""

from typing import Any, get_args

from simlab.controllers.controller import suits
from simlab.envs.adapter import make_batch
from simlab.envs.config import Config
from simlab.envs.parts import TrainingDefaults, part
from simlab.registry import CONTROLLERS, TASKS
from simlab.tuning.catalogue import make_problem
from simlab.tuning.control import ControlProblem
from simlab.workflows.brief import described


def describe_task(name: str) -> dict[str, Any]:
    problem = make_problem(name, as_configured=True)
    if isinstance(problem, ControlProblem):
        task, defaults = problem.task, part(TrainingDefaults, problem.task)
        observation, action_size, baseline, own = task.observation, task.action_size, defaults.baseline, defaults.tuned
        controllers = {
            name: {"summary": CONTROLLERS.summary(name), "parameters": described(CONTROLLERS[name].parameters(task))}
            for name in CONTROLLERS
            if suits(CONTROLLERS[name], task)
        }
    else:
        batch, baseline, own, controllers = make_batch(name, 1, 1, None, {}), None, problem.parameters, {}
        observation, action_size = batch.observation_layout, batch.action_size
    config = problem.config
    values = {name: getattr(config, name) for name in type(config).model_fields} | config.plain()  # some are not stored
    return {
        "summary": TASKS.summary(name) if name in TASKS else "A Gymnasium environment, judged by return.",
        "config": {field: _describe_field(type(config), field, value) for field, value in values.items()},
        "observation": observation.shapes,
        "action_size": action_size,
        "baseline": baseline,
        "parameters": described(own),
        "controllers": controllers,
    }


def _describe_field(config: type[Config], name: str, default: object) -> dict[str, object]:
    field = config.model_fields[name]
    choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
    return {"default": default, "valid": ", ".join(choices) or config.valid_range(name), "meaning": field.description}
