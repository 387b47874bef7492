"""`simlab gateway`."""

import os

import click

from simlab.cli.shell import server_command


@server_command("gateway")
@click.option("--http", is_flag=True, help="Serve streamable HTTP, with a token, in place of stdio.")
@click.option("--host", help="The address for --http.  [default: $NEWTON_MCP_HOST, $HOST or 127.0.0.1]")
@click.option(
    "--port", type=int, help="The port for --http; 0 takes any free one.  [default: $NEWTON_MCP_PORT, $PORT or 8000]"
)
def gateway(http: bool, host: str | None, port: int | None) -> None:
    """Serve Archetype's sensor model to an AI agent over MCP.

    It is a mock whose results are made up, unless NEWTON_BACKEND=api.

    \b
    Example:
      simlab gateway --http --port 8000
    """
    from simlab.archetype.settings import Settings
    from simlab.mcp.gateway import Gateway
    from simlab.mcp.transport import serve

    settings = Settings.read(os.environ)
    server = Gateway(settings).server()
    if settings.backend == "mock":
        click.echo("[mock] Every result is made up. For Archetype's model, set NEWTON_BACKEND=api.", err=True)
    room = 2 * settings.max_image_bytes + 4 * 2**20  # the SDK's own limit would turn away an allowed image
    address = host or settings.host, settings.port if port is None else port
    serve(server, http or settings.transport != "stdio", *address, max_request_body_size=room)
