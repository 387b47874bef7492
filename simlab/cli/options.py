"""Options that say which task to work on, and how."""

import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import click

from simlab.errors import BadInput
from simlab.files import RUNS, check_folder, read_text
from simlab.physics.robots.xacro_files import allow_xacro
from simlab.toml import parse_toml

T = TypeVar("T")

TEST = "--test"
SEEDS_ARE_WRITTEN = "like 0,1,2 or 200-209 or 0-3,7: up to 10,000, with no repeats"

threads_option = click.option(
    "--threads", type=int, metavar="N", help="How many threads to use. No result depends on it.  [default: all cores]"
)
ray_option = click.option("--ray", metavar="ADDRESS", help="Simulate on the Ray cluster whose head is at HOST:PORT.")
sign_option = click.option("--sign", metavar="KEY", help="Sign the pack with this private key, from `simlab make-key`.")


class ManyTests(click.Command):
    """`--test a b` means `--test a --test b`. Otherwise b would quietly be taken for a training log."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for argument in args:
            follows_a_test = spelled[-2:-1] == [TEST] or (spelled and spelled[-1].startswith(f"{TEST}="))
            spelled += [TEST, argument] if follows_a_test and not argument.startswith("-") else [argument]
        return super().parse_args(ctx, spelled)


def config_options(work: Callable[..., T]) -> Callable[..., T]:
    """Gives `work` its `config` and its `output`. If it takes a `task` and none was given, the config may name it."""

    @click.option(
        "--config",
        "file",
        metavar="FILE.toml",
        help="A UTF-8 file of config fields, and optionally `task`. Files that it names are relative to its folder.",
    )
    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="One config field, over the file's. The value is TOML, and text needs no quotes. May be repeated.",
    )
    @click.option("--engine", metavar="NAME", help="The config field `engine`, over --config and --set.")
    @click.option("--output", metavar="DIR", help="The folder to write to.  [default: a new one under runs/]")
    @click.option("--xacro", is_flag=True, help="Expand a model that is a xacro file, which can run code.")
    @functools.wraps(work)
    def with_config(
        file: str | None, settings: Sequence[str], engine: str | None, output: str | None, xacro: bool, **rest: Any
    ) -> T:
        given = dict(map(read_setting, settings)) | ({"engine": engine} if engine else {})
        config = _read_config(file, rest.get("task") or given.get("task"), rest.get("policy")) if file else {}
        config = _with_settings(config, given)
        named = config.pop("task", None)
        if "task" in rest:
            rest["task"] = rest["task"] or (named and str(named))
        elif named and "policy" in rest and named != _task_of(rest["policy"]):
            raise BadInput(f"the config is of {named!r:.80}, but the pack runs in its own task")
        check_folder(Path(output or RUNS))
        with allow_xacro() if xacro else nullcontext():
            return work(config=config, output=output, **rest)

    return with_config


def task_options(work: Callable[..., T]) -> Callable[..., T]:
    """Gives `work` its `task` (None unless one is named), `config`, `controller`, `output` and `threads`."""
    controller = click.option(
        "--controller", metavar="NAME", help="One that `simlab list TASK` shows.  [default: the task's]"
    )
    return click.argument("task", required=False)(controller(config_options(threads_option(work))))


def seed_options(work: Callable[..., T]) -> Callable[..., T]:
    training = click.option(
        "--seeds",
        metavar="SEEDS",
        help=f"The training seeds, {SEEDS_ARE_WRITTEN}.  [default: the task's number, from 0]",
    )
    held_out = click.option(
        "--eval-seeds",
        metavar="SEEDS",
        help="The held-out seeds. An overlap with the training seeds is refused, and each default passes over the "
        "other set.  [default: the task's number, from 200]",
    )
    return training(held_out(work))


def _read_config(file: str, task: Any, policy: str | None) -> dict[str, Any]:
    """The files that it names are relative to its own folder."""
    from simlab.envs.assets import file_fields

    config = parse_toml(read_text(file), file)
    named = config.get("task", task)
    if not isinstance(named, str | None) or task not in (None, named):
        raise BadInput(f"{file} is a config of {named!r:.80}, not of {task or 'a task by name'}")
    if policy and not named:
        named = _task_of(policy)
    for field, kind in file_fields(named).items() if named else ():
        if kind.is_path(config.get(field)):
            config[field] = str(Path(file).parent / config[field])
    return config


def _task_of(policy: str) -> str | None:
    from simlab.workflows.stored_policy import task_of

    return task_of(policy)


def _with_settings(config: dict[str, Any], given: dict[str, object]) -> dict[str, Any]:
    """`--set ranges.NAME=...` adds to the other ranges."""
    ranges = {key.removeprefix("ranges."): value for key, value in given.items() if key.startswith("ranges.")}
    config = config | {key: value for key, value in given.items() if not key.startswith("ranges.")}
    if ranges and isinstance(others := config.get("ranges", {}), dict):
        config["ranges"] = others | ranges
    return config


def read_setting(setting: str) -> tuple[str, object]:
    key, equals, value = (part.strip() for part in setting.partition("="))
    if not (key and equals):
        raise BadInput(f"--set takes KEY=VALUE, not {setting!r:.80}")
    try:
        return key, parse_toml(f"value = {value}", key)["value"]
    except BadInput:
        return key, value  # the shell ate the quotes; a field that is not text refuses it
