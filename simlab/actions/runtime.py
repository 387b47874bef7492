"""runtime.yaml: the MCP servers that may be reached, and which of their tools serve which goals."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from simlab.actions.canonical import canonical, digest
from simlab.actions.settings import NOT_NULL, Name, SettingsFile
from simlab.errors import unknown
from simlab.files import PathLike

RESERVED_HEADERS = ("content-type", "accept", "mcp-session-id", "mcp-protocol-version")
DEFAULT_PORTS = {"http": 80, "https": 443}


class Stdio(SettingsFile):
    kind: Literal["stdio"]
    command: Name
    args: list[str] = []
    env: dict[str, str] = Field({}, repr=False)

    def fingerprint(self) -> str:
        return digest(self.plain())


class Auth(SettingsFile):
    header: str
    scheme: Name | None = None
    env: str

    @field_validator("header")
    @classmethod
    def _is_free_header(cls, header: str) -> str:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", header, re.ASCII) or header.lower() in RESERVED_HEADERS:
            raise ValueError(f"must be a header's name, other than {', '.join(RESERVED_HEADERS)}")
        return header

    @field_validator("env")
    @classmethod
    def _is_variable(cls, name: str) -> str:
        if not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not its value")
        return name


class Http(SettingsFile):
    kind: Literal["streamable-http"]
    url: str
    auth: Annotated[Auth | None, NOT_NULL] = None

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in DEFAULT_PORTS and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("must be like http://HOST:PORT/PATH or https://HOST/PATH")
        return url

    def fingerprint(self) -> str:
        parts = urlsplit(self.url)
        user, at, host = parts.netloc.rpartition("@")
        host = host.lower().removesuffix(f":{DEFAULT_PORTS[parts.scheme]}")
        url = parts._replace(netloc=user + at + host).geturl()
        return digest({"kind": self.kind, "url": url} | ({"auth": self.auth.plain()} if self.auth else {}))


class Server(SettingsFile):
    name: Name
    identity: Name | None = None
    transport: Annotated[Stdio | Http, Field(discriminator="kind")]

    @property
    def label(self) -> str:
        return self.identity or self.name

    @property
    def bound_identity(self) -> str:
        """Changes when the server is pointed elsewhere."""
        return f"{self.label}@sha256:{self.transport.fingerprint()}"


class Targets(SettingsFile):
    type: Name
    locations: list[Name] = []


class Capability(SettingsFile):
    server: Name
    tool: Name
    goal_prefixes: list[Name] = Field(min_length=1)
    target: Targets
    arguments: dict[str, Any] = {}
    read_tool: Name | None = None
    read_arguments: dict[str, Any] = {}
    idempotent: bool = False

    @field_validator("arguments", "read_arguments")
    @classmethod
    def _is_json(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        canonical(arguments)
        return arguments


class Runtime(SettingsFile):
    servers: list[Server] = []
    capabilities: list[Capability] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [server.name for server in self.servers]
        for what, values in {
            "servers: the name": names,
            "servers: the identity": [server.label for server in self.servers],
            "capabilities: the server and tool": [repr((one.server, one.tool)) for one in self.capabilities],
        }.items():
            if repeated := [value for value, times in Counter(values).items() if times > 1]:
                raise ValueError(f"{what} {repeated[0]} may appear only once")
        for index, capability in enumerate(self.capabilities):
            if capability.server not in names:
                raise ValueError(f"capabilities.{index}.server: {unknown('server', capability.server, names)}")
        return self


def read_runtime(path: PathLike | None = None) -> Runtime:
    return Runtime.read(path, "NEWTON_MCP_RUNTIME_CONFIG")
