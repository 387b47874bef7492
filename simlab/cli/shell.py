"""What every command shares: its common options, its output, and its exit status."""

import functools
import importlib
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click

from simlab.errors import BadInput, BadPack
from simlab.offline import go_offline

CHECK_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class Reply(NamedTuple):
    data: dict[str, Any]
    """For `--json`."""
    show: Callable[[dict[str, Any]], None]
    """Prints that data for a person."""
    passed: bool = True


def command(name: str) -> Callable[[Callable[..., Reply]], click.Command]:
    def decorate(work: Callable[..., Reply]) -> click.Command:
        @click.command(name)
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout, and nothing else.")
        @click.option("--offline", is_flag=True, help="Make any use of the network an error.")
        @click.option(
            "--import", "modules", multiple=True, metavar="MODULE", help="Load your own tasks: a name or a file."
        )
        @functools.wraps(work)
        def shell(as_json: bool, offline: bool, modules: Sequence[str], **arguments: object) -> None:
            if offline:
                go_offline()
            try:
                with redirect_stdout(sys.stderr):  # whatever users' code prints
                    for module in modules:
                        _import(module)
                    reply = work(**arguments)
            except (BadInput, OSError) as error:
                click.echo(f"Error: {printable(str(error))}", err=True)
                sys.exit(CHECK_FAILED if isinstance(error, BadPack) else BAD_INPUT)
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                sys.exit(INTERRUPTED)
            if as_json:
                click.echo(json.dumps(reply.data, allow_nan=False))
            else:
                reply.show(reply.data)
            sys.exit(0 if reply.passed else CHECK_FAILED)

        return shell

    return decorate


def printable(text: str) -> str:
    """Text from a file must not drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _import(module: str) -> None:
    folder, name = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    sys.path.insert(0, str(folder.absolute()))
    try:
        importlib.import_module(name)
    except Exception as error:
        raise BadInput(f"cannot import {module}: {type(error).__name__}: {error}") from None
