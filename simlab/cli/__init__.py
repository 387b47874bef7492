"""The `simlab` command. Each module parses, calls and prints, and loads what it calls only when it runs."""

import click

import simlab
from simlab.cli import (
    act,
    calibrate,
    demo,
    export,
    gateway,
    identify,
    keys,
    listing,
    make_recording,
    mcp,
    pack,
    qualify,
    retest,
    run,
    show_pack,
    train,
    verify_pack,
)


class CommandsInOrder(click.Group):
    """Lists the commands as they were added, with each one's whole first sentence."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, one.get_short_help_str(limit=200)) for name, one in self.commands.items()])


@click.group(cls=CommandsInOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(simlab.__version__)
def main() -> None:
    """Calibrate robot models, train controllers, and freeze them into packs that anyone can re-run.

    \b
    Examples:
      simlab list
      simlab train CableEndReach-v0 --output out
      simlab verify-pack out

    `simlab COMMAND --help` explains a command. `python -m simlab` is the same as `simlab`.

    No file is ever overwritten, and one in the way is found before the work starts. A command writes all of its files
    or none. Of two commands that write into one folder, one wins and the other exits 2.

    \b
    Exit status:
      0    Done.
      1    A check failed: a missed gate, a bad pack or audit log, or an action that was denied or escalated.
      2    Bad input. One message names the cause, and nothing is changed.
      130  Interrupted.
    """


for command in (
    listing.list_registered,
    run.run,
    train.train,
    qualify.qualify,
    identify.identify,
    calibrate.calibrate,
    calibrate.calibrate_cable,
    make_recording.make_recording,
    pack.pack,
    export.export,
    retest.compare,
    retest.sweep,
    verify_pack.verify_pack,
    show_pack.show_pack,
    keys.make_key,
    keys.sign_pack,
    mcp.mcp,
    gateway.gateway,
    act.act,
    act.contract_schema,
    act.check_audit,
    demo.demo,
):
    main.add_command(command)
