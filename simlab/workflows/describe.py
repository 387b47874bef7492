"""A registered task, its options and its controllers, as plain data."""

from collections.abc import Mapping
from typing import Any, get_args

from simlab.controllers.controller import suits
from simlab.envs.adapter import make_batch
from simlab.envs.parts import Learning, TrainingDefaults, part
from simlab.registry import CONTROLLERS, TASKS
from simlab.tuning.catalogue import make_problem
from simlab.tuning.control import ControlProblem
from simlab.tuning.ppo_settings import PpoSettings
from simlab.validation import StrictModel
from simlab.workflows.brief import described


def describe_task(name: str) -> dict[str, Any]:
    """A problem that is made from a user's recordings has only a `summary` and a `config`."""
    summary = TASKS.summary(name) if name in TASKS else "A Gymnasium environment, judged by return."
    if name in TASKS and name not in list(TASKS):
        return {"summary": summary, "config": _describe_fields(TASKS[name].Config, {})}
    problem, ppo = make_problem(name, as_configured=True), {}
    if isinstance(problem, ControlProblem):
        task, defaults = problem.task, part(TrainingDefaults, problem.task)
        observation, action_size, baseline, own = task.observation, task.action_size, defaults.baseline, defaults.tuned
        controllers = {
            name: {"summary": CONTROLLERS.summary(name), "parameters": described(CONTROLLERS[name].parameters(task))}
            for name in CONTROLLERS
            if suits(CONTROLLERS[name], task)
        }
        ppo = _describe_fields(PpoSettings, part(Learning, task).ppo)
    else:
        batch, baseline, own, controllers = make_batch(name, 1, 1, None, {}), None, problem.parameters, {}
        observation, action_size = batch.observation_layout, batch.action_size
    config, spec = problem.config, problem.spec
    values = {name: getattr(config, name) for name in type(config).model_fields} | config.plain()  # some are not stored
    return {
        "summary": summary,
        "config": _describe_fields(type(config), values),
        "observation": observation.shapes,
        "action_size": action_size,
        "baseline": baseline,
        "parameters": described(own),
        "controllers": controllers,
        "training": {
            "controller": spec.controller,
            "budget": problem.budget,
            "seeds": spec.training_seeds,
            "eval_seeds": spec.held_out_seeds,
            "ppo": ppo,
        },
    }


def _describe_fields(model: type[StrictModel], defaults: Mapping[str, object]) -> dict[str, dict[str, object]]:
    fields = {}
    for name, field in model.model_fields.items():
        choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
        fields[name] = {
            "default": defaults.get(
                name, None if field.is_required() else field.get_default(call_default_factory=True)
            ),
            "valid": ", ".join(choices) or model.valid_range(name),
            "meaning": field.description,
        }
    return fields
