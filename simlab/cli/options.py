"""Options that say which task to work on, and how."""

import functools
import tomllib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from simlab.errors import BadInput
from simlab.files import read_text

T = TypeVar("T")

threads_option = click.option("--threads", type=int, help="How many to use.  [default: all cores]")


def task_options(work: Callable[..., T]) -> Callable[..., T]:
    """Gives `work` its `task` (None unless one is named), `config`, `controller`, `output` and `threads`."""

    @click.argument("task", required=False)
    @click.option("--controller", metavar="NAME", help="One of those that `simlab list` shows.  [default: baseline]")
    @click.option("--config", "file", metavar="FILE.toml", help="Config fields, and optionally `task`.")
    @click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A config field, its value in TOML.")
    @click.option("--engine", metavar="NAME", help="The same as --set engine=NAME.")
    @click.option("--output", metavar="DIR", help="Where to write.  [default: a new folder under runs/]")
    @threads_option
    @functools.wraps(work)
    def with_config(
        task: str | None, file: str | None, settings: Sequence[str], engine: str | None, **rest: object
    ) -> T:
        config = _read_config(file) if file else {}
        named = config.pop("task", task)
        if not isinstance(named, str | None) or task not in (None, named):
            raise BadInput(f"{file} is a config of {named!r:.80}, not of {task or 'a task by name'}")
        config |= dict(map(_read_setting, settings)) | ({"engine": engine} if engine else {})
        return work(task=named, config=config, **rest)

    return with_config


def seed_options(work: Callable[..., T]) -> Callable[..., T]:
    training = click.option("--seeds", metavar="SEEDS", help="To train on, like 0,1,2 or 0-7.  [default: from 0]")
    held_out = click.option("--eval-seeds", metavar="SEEDS", help="To hold out.  [default: 200-209]")
    return training(held_out(work))


def _read_config(file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{file} is not valid TOML: {error}") from None


def _read_setting(setting: str) -> tuple[str, object]:
    key, equals, value = (part.strip() for part in setting.partition("="))
    if not (key and equals):
        raise BadInput(f"--set takes KEY=VALUE, not {setting!r:.80}")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key, value  # the shell ate the quotes; a field that is not text refuses it
