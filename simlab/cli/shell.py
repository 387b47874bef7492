"""What every command shares: its common options, its output, and its exit status."""

import atexit
import functools
import gc
import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, NamedTuple

import click

from simlab.cli.imports import import_users_module
from simlab.ctrl_c import raising_on_ctrl_c
from simlab.errors import BadInput, BadPack
from simlab.offline import go_offline

CHECK_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""At Python's own 700, collecting during imports takes a sixth of a short command."""


class Reply(NamedTuple):
    data: dict[str, Any]
    """For `--json`."""
    show: Callable[[dict[str, Any]], None]
    """Prints that data for a person."""
    passed: bool = True


json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print one JSON object on stdout, or nothing after an error. All other output goes to stderr.",
)
offline_option = click.option(
    "--offline",
    is_flag=True,
    help="Make any use of the network from Python an error. It does not bind C libraries or child processes.",
)
import_option = click.option(
    "--import",
    "modules",
    multiple=True,
    metavar="MODULE",
    help="Load the module that registers your own tasks or controllers: a .py file, or a name, which is sought among "
    "installed modules and then in the working folder. May be repeated.",
)


def command(name: str, kind: type[click.Command] = click.Command) -> Callable[[Callable[..., Reply]], click.Command]:
    def decorate(work: Callable[..., Reply]) -> click.Command:
        @offline_option  # above `click.command`, so that --help lists these last
        @import_option
        @json_option
        @click.command(name, cls=kind)
        @functools.wraps(work)
        def shell(as_json: bool, offline: bool, modules: Sequence[str], **arguments: object) -> None:
            _reserve_stdout()
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            if not modules:  # Users' code may count on a last collection, to flush a file that it left open.
                atexit.register(gc.freeze)  # Collecting Warp's many objects at exit takes almost half a second.
            with _reporting_errors(), redirect_stdout(sys.stderr):  # whatever users' code prints
                _set_up(offline, modules, arguments)
                reply = work(**arguments)
            with _printing():
                if as_json:
                    click.echo(json.dumps(reply.data, allow_nan=False))
                else:
                    reply.show(reply.data)
            sys.exit(0 if reply.passed else CHECK_FAILED)

        return shell

    return decorate


def server_command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """A command whose stdout belongs to a protocol. The SDK sends other output to stderr only while it serves."""

    def decorate(serve: Callable[..., None]) -> click.Command:
        @offline_option
        @import_option
        @click.command(name)
        @functools.wraps(serve)
        def shell(offline: bool, modules: Sequence[str], **arguments: object) -> None:
            with _reporting_errors():
                with redirect_stdout(sys.stderr):
                    _set_up(offline, modules, arguments)
                if isinstance(sys.stdout, io.TextIOWrapper):
                    sys.stdout.reconfigure(line_buffering=True)  # or prints would wait, and reach the client at exit
                serve(**arguments)

        return shell

    return decorate


def _set_up(offline: bool, modules: Sequence[str], arguments: Mapping[str, object]) -> None:
    if offline:
        go_offline()
    _refuse_empty_text(arguments)
    for module in modules:
        import_users_module(module)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        with raising_on_ctrl_c():
            yield
    except (BadInput, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(CHECK_FAILED if isinstance(error, BadPack) else BAD_INPUT)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)


@contextmanager
def _printing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again at exit
        click.echo(f"Error: the work is done, but its report cannot be written to stdout: {error.strerror}", err=True)
        sys.exit(BAD_INPUT)


def printable(text: str) -> str:
    """Text from a file must not drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _reserve_stdout() -> None:
    """From now on, what C libraries and child processes print goes to stderr."""
    if (stdout := sys.__stdout__) and sys.stdout is stdout:  # unless a program that runs us has taken charge of it
        sys.stdout = os.fdopen(os.dup(stdout.fileno()), "w", encoding=stdout.encoding, errors="replace")
        os.dup2(sys.stderr.fileno(), stdout.fileno())


def _refuse_empty_text(arguments: Mapping[str, object]) -> None:
    """It comes of an unset shell variable, and would pass for the default or for the working folder."""
    for parameter in click.get_current_context().command.params:
        if arguments.get(parameter.name or "") == "":
            raise BadInput(f"{parameter.get_error_hint(None)} is empty")
