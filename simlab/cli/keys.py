"""`simlab make-key` and `simlab sign-pack`."""

import click

from simlab.cli.display import show_files
from simlab.cli.shell import Reply, command


@command("make-key")
@click.argument("path")
def make_key(path: str) -> Reply:
    """Make a signing key: keep PATH secret, and give out PATH.pub."""
    from simlab.packs import signing

    return Reply({"files": {"private_key": path, "public_key": str(signing.make_key(path))}}, show_files)


@command("sign-pack")
@click.argument("path", metavar="PACK")
@click.option("--key", required=True, metavar="PRIVATE", help="A private key from `simlab make-key`.")
@click.option("--output", metavar="FILE.zip", help="The signed copy.  [default: PACK's name with -signed]")
def sign_pack(path: str, key: str, output: str | None) -> Reply:
    """Write a signed copy of a pack."""
    from simlab.packs import signing

    return Reply({"files": {"pack": str(signing.sign_pack(path, key, output))}}, show_files)
