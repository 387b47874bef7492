"""`simlab make-key` and `simlab sign-pack`."""

import click

from simlab.cli.display import show_files
from simlab.cli.shell import Reply, command


@command("make-key")
@click.argument("path")
def make_key(path: str) -> Reply:
    """Make a key to sign packs with.

    It writes an Ed25519 private key to PATH, unencrypted, and its public key to PATH.pub. Keep the first secret, and
    give out the second.

    \b
    Example:
      simlab make-key mine
    """
    from simlab.packs import signing

    return Reply({"files": {"private_key": path, "public_key": str(signing.make_key(path))}}, show_files)


@command("sign-pack")
@click.argument("path", metavar="PACK")
@click.option("--key", required=True, metavar="PRIVATE", help="A private key from `simlab make-key`.")
@click.option("--output", metavar="FILE.zip", help="The signed copy.  [default: PACK's name with -signed]")
def sign_pack(path: str, key: str, output: str | None) -> Reply:
    """Write a signed copy of a pack.

    It checks only the hashes, and exits 1 if they are wrong. Verify a pack before you vouch for it.

    \b
    Example:
      simlab sign-pack out/skill-pack.zip --key mine
    """
    from simlab.packs import signing

    return Reply({"files": {"pack": str(signing.sign_pack(path, key, output))}}, show_files)
