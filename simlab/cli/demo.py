"""`simlab demo smart-home` and `simlab demo cable`."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import simlab
from simlab.cli.act import show_outcome
from simlab.cli.display import say
from simlab.cli.shell import Reply, command


@command("smart-home")
@click.option("--offline-ac", "--ac-offline", is_flag=True, help="The AC accepts the call, but does not cool.")
def smart_home(offline_ac: bool) -> Reply:
    """Cool a simulated kitchen, as the mock model proposes."""
    import asyncio

    from simlab.mcp.demos.home import POLL_INTERVAL, set_up_home

    return _rehearse(asyncio.run(set_up_home(ac_online=not offline_ac)), POLL_INTERVAL)


@command("cable")
@click.option("--pack", metavar="FILE", help="A cable's skill pack.  [default: train one now]")
@click.option("--no-force", is_flag=True, help="The actuator accepts the call, but applies no force.")
def cable(pack: str | None, no_force: bool) -> Reply:
    """Move a simulated cable's tip with a verified skill pack."""
    from simlab.mcp.demos.cable import POLL_INTERVAL, set_up_cable

    with TemporaryDirectory() as scratch:
        if pack is None:
            click.echo("Training a skill.", err=True)
            pack = simlab.train(output=scratch).report()["files"]["skill-pack.zip"]
        folder = set_up_cable(pack, applies_force=not no_force)
    return _rehearse(folder, POLL_INTERVAL)


demo = click.Group("demo", [smart_home, cable], help="Rehearse a verified action in a simulated world.")


def _rehearse(folder: Path, poll_interval: float) -> Reply:
    import asyncio

    from simlab.mcp.demos.folder import AUDIT, CONTRACT, POLICY, RUNTIME
    from simlab.mcp.demos.rehearsal import rehearse

    outcome = asyncio.run(rehearse(folder, poll_interval))
    files = folder / CONTRACT, "--runtime", folder / RUNTIME, "--policy", folder / POLICY, "--audit", folder / AUDIT
    go_on = shlex.join(["simlab", "act", *map(str, files), "--poll-interval", "1", "--again"])
    return Reply(outcome.plain() | {"simulated": True, "folder": str(folder), "next": go_on}, _show, outcome.verified)


def _show(report: dict[str, Any]) -> None:
    say("Simulated: the device, its readings and the clock. Nothing real was moved.", "yellow")
    show_outcome(report)
    say(f"To go on, edit the contract, the policy or world.json in {report['folder']}, and run:")
    say(f"  {report['next']}")
