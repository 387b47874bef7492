"""`simlab list`."""

from typing import Any

import click

from simlab.cli.display import say, table
from simlab.cli.shell import Reply, command
from simlab.registry import TASKS, benchmark_ids


@command("list")
@click.argument("tasks", nargs=-1)
def list_registered(tasks: tuple[str, ...]) -> Reply:
    """Show the tasks and controllers, or explain a task's options.

    With a TASK, it gives the default, the range and the meaning of each config field, what the task observes, how it is
    trained by default, and the bounds of each controller's parameters. TASK may be any registered Gymnasium ID.

    \b
    Examples:
      simlab list
      simlab list CableThread-v0
    """
    from simlab.workflows.describe import describe_task

    listing = {"tasks": {name: describe_task(name) for name in tasks or TASKS}}
    return Reply(listing, _show_each if tasks else _show_all)


def _show_all(listing: dict[str, Any]) -> None:
    tasks = listing["tasks"]
    controllers = {name: one for task in tasks.values() for name, one in task["controllers"].items()}
    table(["task", ""], [(name, task["summary"]) for name, task in tasks.items()])
    table(["controller", ""], [(name, one["summary"]) for name, one in controllers.items()])
    click.echo()
    say(f"Any registered Gymnasium ID is a task too. These run on simlab's engine: {', '.join(benchmark_ids())}")
    say("`simlab list TASK` explains a task's options, and gives the bounds of its parameters.")


def _show_each(listing: dict[str, Any]) -> None:
    for name, task in listing["tasks"].items():
        say(f"{name}: {task['summary']}", "cyan")
        _show_fields("--set", task["config"])
        if "training" in task:
            _show_training(task)
        click.echo()


def _show_fields(option: str, fields: dict[str, Any]) -> None:
    table([option, "default", "valid", "meaning"], [(name, *field.values()) for name, field in fields.items()])


def _show_training(task: dict[str, Any]) -> None:
    from simlab.envs.seeds import format_seeds

    training, columns = task["training"], ["start", "low", "high", "unit"]
    owners = {"the task": task} | {
        name + " (baseline)" * (name == task["baseline"]): one for name, one in task["controllers"].items()
    }
    rows = [
        (owner, name, *map(one.get, columns))
        for owner, about in owners.items()
        if owner != "mlp"  # a network's weights have no bounds to speak of
        for name, one in about["parameters"].items()
    ]
    if rows:
        table(["of", "parameter", *columns], rows)
    if training["ppo"]:
        _show_fields("--ppo", training["ppo"])
    click.echo()
    parts = ", ".join(f"{name} {'×'.join(map(str, shape)) or 1}" for name, shape in task["observation"].items())
    say(f"It observes {parts}. An action has size {task['action_size']}.")
    if task["controllers"]:
        say(f"Its controllers are {', '.join(task['controllers'])}. By default it trains {training['controller']}.")
    seeds, held_out = format_seeds(training["seeds"]), format_seeds(training["eval_seeds"])
    say(f"It trains on seeds {seeds}, and holds out {held_out}. A search tries {training['budget']} candidates.")
