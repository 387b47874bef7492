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


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(simlab.__version__)
def main() -> None:
    """Tune controllers for simulated robots, and freeze them into packs that anyone can re-run.

    Exit status: 0 done, 1 a check failed, 2 bad input.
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
