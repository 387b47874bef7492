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
@click.option(
    "--rerun/--no-rerun",
    default=True,
    help="Without the re-run, only the hashes and the signature are checked, which shows nothing about the results.",
)
@click.option("--key", metavar="PUBLIC", help="Fail unless this public key signed the pack.")
@click.option(
    "--tolerance",
    type=float,
    metavar="X",
    help="A number may differ from the re-run's by X, or by that share if it is above 1. From 0 to 0.01.  "
    "[default: 1e-6, or 2e-4 on newton and for an ONNX graph]",
)
@click.option("--max-seconds", type=float, metavar="SECONDS", help="How long the re-run may take.  [default: 600]")
@threads_option
def verify_pack(**arguments: Any) -> Reply:
    """Check a pack's hashes and signature, and run its evaluation again.

    PACK is a zip, the folder that holds it, or one that it was unpacked in. No code from it is run.

    It reports integrity, reproduction and the signature apart. It exits 1 if any of them fails, or if the pack cannot
    be re-run here. An honest pack that missed its gates passes; `simlab show-pack` shows the gates.

    \b
    Example:
      simlab verify-pack out/skill-pack.zip --key author.pub
    """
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
