"""`simlab list`."""

import textwrap
from typing import Any

import click

from simlab.cli.display import say, table, written
from simlab.cli.shell import Reply, command
from simlab.registry import TASKS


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
    controllers: dict[str, Any] = {}
    for name, task in listing["tasks"].items():
        say(f"{name}: {task['summary']}", "cyan")
        options = " ".join(
            f"{key}={written(field['default']).replace(' ', '')}" for key, field in task["config"].items()
        )
        click.echo(textwrap.fill(options, 120, initial_indent="  ", subsequent_indent="  "))
        controllers |= task["controllers"]
    table(
        ["controller", "", "parameters"],
        [(name, one["summary"], " ".join(one["parameters"])) for name, one in controllers.items()],
    )
    say("`simlab list TASK` explains a task's options, and gives the bounds of its parameters.")


def _show_each(listing: dict[str, Any]) -> None:
    for name, task in listing["tasks"].items():
        say(f"{name}: {task['summary']}", "cyan")
        table(
            ["option", "default", "valid", "meaning"], [(key, *field.values()) for key, field in task["config"].items()]
        )
        owners = {"the task": task} | {
            key + " (baseline)" * (key == task["baseline"]): one for key, one in task["controllers"].items()
        }
        columns = ["start", "low", "high", "unit"]
        rows = [
            (owner, key, *map(one.get, columns))
            for owner, about in owners.items()
            for key, one in about["parameters"].items()
        ]
        table(["of", "parameter", *columns], rows)
        click.echo()
