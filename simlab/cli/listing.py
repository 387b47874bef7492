"""`simlab list`."""

from typing import Any

import click

from simlab.cli.display import say, table
from simlab.cli.shell import Reply, command
from simlab.registry import TASKS


@command("list")
@click.argument("tasks", nargs=-1)
def list_registered(tasks: tuple[str, ...]) -> Reply:
    """Show tasks and controllers, with their options."""
    from simlab.workflows.describe import describe_task

    return Reply({"tasks": {name: describe_task(name) for name in tasks or TASKS}}, _show)


def _show(listing: dict[str, Any]) -> None:
    for name, task in listing["tasks"].items():
        say(f"{name}: {task['summary']}", "cyan")
        table(
            ["option", "default", "valid", "meaning"], [(key, *field.values()) for key, field in task["config"].items()]
        )
        owners = [("the task", task["parameters"])]
        owners += [(controller, about["parameters"]) for controller, about in task["controllers"].items()]
        if controllers := task["controllers"]:
            rows = [
                (key + " (baseline)" * (key == task["baseline"]), about["summary"])
                for key, about in controllers.items()
            ]
            table(["controller", ""], rows)
        tuned = [(owner, key, *one.values()) for owner, parameters in owners for key, one in parameters.items()]
        table(["of", "parameter", "start", "low", "high", "unit"], tuned)
        click.echo()
