"""`simlab show-pack`."""

from typing import Any

import click

from simlab.cli.display import say, show_evidence, table
from simlab.cli.shell import Reply, command


@command("show-pack")
@click.argument("path", metavar="PACK")
def show_pack(path: str) -> Reply:
    """Show what a pack holds and claims, without running anything.

    PACK is a zip, the folder that holds it, or one that it was unpacked in. A damaged pack exits 1.

    \b
    Example:
      simlab show-pack out/skill-pack.zip
    """
    from simlab.packs.contents import describe_pack

    return Reply(describe_pack(path), _show)


def _show(contents: dict[str, Any]) -> None:
    from simlab.envs.seeds import format_seeds

    show_evidence(contents)
    table(["tested within", ""], contents["limits"].items())
    sizes: dict[str, int] = {}
    for name, size in contents["members"].items():
        top = "".join(name.partition("/")[:2])
        sizes[top] = sizes.get(top, 0) + size
    table(["member", "bytes"], sizes.items())
    if contents["origin"]:
        table(["origin", ""], contents["origin"].items())
    click.echo()
    seeds = f"seeds {format_seeds(contents['training_seeds'])}" if contents["training_seeds"] else "unknown seeds"
    say(
        f"Trained on {seeds}"
        + f", with {contents['candidates']} candidates" * (contents["candidates"] > 1 or not contents["origin"])
    )
    say(f"Made with {', '.join(f'{name} {version}' for name, version in contents['versions'].items())}")
    say(f"Signed by {contents['signer']}" if contents["signer"] else "Not signed")
    say("These are the author's claims and words; `simlab verify-pack` checks the claims.")
