"""`simlab mcp`."""

import click

from simlab.cli.shell import server_command


@server_command("mcp")
@click.option("--folder", "folders", multiple=True, metavar="DIR", help="Where tools may read and write.  [default: .]")
@click.option("--state", metavar="DIR", help="For the ledger and its secrets.  [default: FOLDER/runs/mcp/.sealed]")
@click.option("--budget", type=click.IntRange(1), help="Candidates for each run.  [default: by the kind of task]")
@click.option("--http", is_flag=True, help="Serve streamable HTTP, with a token, in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, help="0 takes any free one.")
def mcp(folders: tuple[str, ...], state: str | None, budget: int | None, http: bool, host: str, port: int) -> None:
    """Serve the environments and their tuning to an AI agent."""
    from simlab.mcp.folders import Folders
    from simlab.mcp.server import Simlab
    from simlab.mcp.transport import serve

    serve(Simlab(Folders(folders, state), budget).server(), http, host, port)
