"""`simlab mcp`."""

import click
from click.core import ParameterSource

from simlab.cli.shell import server_command
from simlab.ctrl_c import dying_on_ctrl_c
from simlab.errors import BadInput


@server_command("mcp")
@click.option(
    "--folder",
    "folders",
    multiple=True,
    metavar="DIR",
    help="Where tools may read. May be repeated. Output goes to runs/mcp/ in the first.  [default: .]",
)
@click.option(
    "--state",
    metavar="DIR",
    help="Holds the ledger and its secrets, so keep it outside every --folder.  [default: under ~/.local/state/simlab]",
)
@click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="N",
    help="How many candidates each run may try.  [default: by the kind of task]",
)
@click.option("--allow-python", is_flag=True, help="Let the agent run any Python as you. No sandbox, no sealed test.")
@click.option("--connect", metavar="FILE", help="Serve the live session that wrote this file, in place of the tasks.")
@click.option("--http", is_flag=True, help="Serve streamable HTTP, with a token, in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address for --http.")
@click.option("--port", default=8000, show_default=True, help="The port for --http; 0 takes any free one.")
def mcp(
    folders: tuple[str, ...],
    state: str | None,
    budget: int | None,
    allow_python: bool,
    connect: str | None,
    http: bool,
    host: str,
    port: int,
) -> None:
    """Serve the tasks and their training, or a running program, to an AI agent over MCP.

    It speaks on stdio, unless you give --http. HTTP clients need the token in $SIMLAB_MCP_TOKEN, of at least 16
    characters. Without that variable, the server makes a token and prints it on stderr.

    \b
    Examples:
      simlab mcp --folder project
      simlab mcp --http --port 8000
    """
    if connect is not None:
        return _bridge(connect)

    from simlab.mcp.folders import Folders
    from simlab.mcp.server import Simlab
    from simlab.mcp.transport import serve
    from simlab.mcp.workspace import python_server

    allowed = Folders(folders, state)
    serve(python_server(allowed, budget) if allow_python else Simlab(allowed, budget).server(), http, host, port)


def _bridge(file: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name != "connect" and context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
            raise BadInput(f"--connect only passes calls on to the program, so leave out {option.opts[0]}")

    import anyio

    from simlab.live.bridge import SessionBridge

    with dying_on_ctrl_c():
        anyio.run(SessionBridge(file).serve)
