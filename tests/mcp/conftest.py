"""Real `simlab mcp` processes, and real clients that a test calls without `await`."""

import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from simlab.mcp.folders import Folders

TOKEN = "a-token-that-is-only-for-tests"


class Agent:
    """`agent.make_env(task=...)` calls that tool, and gives its structured reply."""

    def __init__(self, portal, client, folder):
        self.portal, self.client, self.folder, self.heard = portal, client, folder, []

        self.ledger = folder and Folders([folder]).state / "ledger.sqlite3"

    def __getattr__(self, tool):
        def call(**arguments):
            reply = self.reply(tool, arguments)
            assert not reply.is_error, reply.content[0].text
            return reply.structured_content

        return call

    def reply(self, tool, arguments):
        reply = self.portal.call(self.client.call_tool, tool, arguments)
        self.heard += [part.text for part in reply.content if part.type == "text"]
        return reply

    def refusal(self, tool, **arguments):
        reply = self.reply(tool, arguments)
        assert reply.is_error, (tool, arguments)
        return reply.content[0].text

    def resource(self, uri):
        return self.portal.call(self.client.read_resource, uri).contents[0]

    def secret(self, run, column="secret"):
        """From the ledger's file, as the server's owner could read it."""
        with closing(sqlite3.connect(self.ledger)) as ledger:
            return ledger.execute(f"SELECT {column} FROM runs WHERE id = ?", [run]).fetchone()[0]


class Host:
    """Starts servers and connects to them."""

    token = TOKEN

    def __init__(self, portal):
        self.portal = portal

    @contextmanager
    def stdio(self, folder, *options):
        server = StdioServerParameters(command=sys.executable, args=command(options), cwd=folder, env=dict(os.environ))
        with self.portal.wrap_async_context_manager(Client(server)) as client:
            yield Agent(self.portal, client, folder)

    @contextmanager
    def listen(self, folder, *options):
        with subprocess.Popen(
            [sys.executable, *command(options), "--http", "--port", "0"],
            cwd=folder,
            env=os.environ | {"SIMLAB_MCP_TOKEN": TOKEN},
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                process.url = next(found[1] for line in process.stderr if (found := re.match(r"Serving (\S+)", line)))
                process.folder = folder
                threading.Thread(target=process.stderr.read, daemon=True).start()
                yield process
            finally:
                process.terminate()
                process.wait()

    @contextmanager
    def http(self, server):
        @asynccontextmanager
        async def connect():
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120, trust_env=False) as http,
                Client(streamable_http_client(server.url, http_client=http)) as client,
            ):
                yield client

        with self.portal.wrap_async_context_manager(connect()) as client:
            yield Agent(self.portal, client, server.folder)


def command(options):
    return ["-m", "simlab", "mcp", *map(str, options)]


@pytest.fixture(scope="session")
def host():
    with start_blocking_portal() as portal:
        yield Host(portal)


@pytest.fixture(scope="session")
def served(host, root, tmp_path_factory):
    """Two servers on one folder, each with a user's own task: the HTTP process, and an agent on either."""
    folder, own_task = tmp_path_factory.mktemp("served").resolve(), ("--import", root / "envs" / "pendulum.py")
    with ExitStack() as stack:
        server = stack.enter_context(host.listen(folder, *own_task))
        agents = {"stdio": host.stdio(folder, *own_task), "http": host.http(server)}
        yield server, {name: stack.enter_context(agent) for name, agent in agents.items()}


@pytest.fixture
def http_server(served):
    return served[0]


@pytest.fixture
def agents(served):
    for agent in served[1].values():
        agent.heard.clear()
    return served[1]


@pytest.fixture
def agent(agents, request):
    """On stdio. A test of what a transport carries is run on each, by parametrizing this with its name."""
    return agents[getattr(request, "param", "stdio")]
