"""`simlab verify-pack`."""

from typing import Any

import click

import simlab
from simlab.cli.display import say, stage_progress
from simlab.cli.options import threads_option
from simlab.cli.shell import Reply, command

COLOURS = {"passed": "green", "failed": "red", "impossible": "red"}


@command("verify-pack")
@click.argument("path", metavar="PACK")
@click.option("--rerun/--no-rerun", default=True, help="Without the re-run, only hashes and the signature are checked.")
@click.option("--key", metavar="PUBLIC", help="Fail unless this public key signed the pack.")
@click.option("--tolerance", type=float, help="How far a number may be from the re-run's.  [default: 1e-6]")
@click.option("--max-seconds", type=float, help="How long the re-run may take.  [default: 600]")
@threads_option
def verify_pack(**arguments: Any) -> Reply:
    """Check a pack's hashes, then run its evaluation again."""
    with stage_progress() as progress:
        given = {name: value for name, value in arguments.items() if value is not None}
        report = simlab.verify_pack(**given, progress=progress)
    return Reply(report.plain(), _show, report.passed)


def _show(report: dict[str, Any]) -> None:
    for name in ("integrity", "reproduction", "signature"):
        check = report[name]
        say(f"{name.capitalize():13} {check['status']}: {check['detail']}", COLOURS.get(check["status"]))
        for fault in check["faults"]:
            say(f"{'':15} {fault}")
    for title, field in {"Author says": "authors_text", "Caution": "cautions", "Differs": "changes"}.items():
        for text in report[field]:
            say(f"{title:13} {text}", "yellow")
    if report["digest"]:
        say(f"{'Only hashed':13} {', '.join(report['only_hashed'])}")
        say(f"{'Manifest':13} sha256:{report['digest']}")
