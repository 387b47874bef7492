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
            ["option", "default", "valid", "meaning"],
            [(name, *field.values()) for name, field in task["config"].items()],
        )
        rows = []
        for controller, about in task["controllers"].items():
            ranges = {
                name: f"{p['start']} ({p['low']} to {p['high']} {p['unit']})" for name, p in about["parameters"].items()
            }
            rows.append((controller + " (baseline)" * (controller == task["baseline"]), about["summary"], ranges))
        table(["controller", "", "parameters"], rows)
        click.echo()
