"""The gateway's settings, which come from environment variables."""

import ipaddress
from collections.abc import Mapping
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from simlab.errors import BadInput


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    backend: Literal["mock", "api"] = Field("mock", validation_alias="NEWTON_BACKEND")
    key: SecretStr = Field(SecretStr(""), validation_alias="ATAI_API_KEY")
    endpoint: str = Field("https://platform.u1.archetypeai.app/api", validation_alias="ATAI_API_ENDPOINT")
    text_model: str = Field("Newton::c2_6_8b_fp8_260424d7a55d5e", validation_alias="NEWTON_TEXT_MODEL")
    omega_model: str = Field("OmegaEncoder::omega_embeddings_1_4", validation_alias="NEWTON_OMEGA_MODEL")
    timeout: float = Field(90, gt=0, le=3600, validation_alias="NEWTON_REQUEST_TIMEOUT_SEC")
    max_image_bytes: int = Field(8 * 2**20, gt=0, le=512 * 2**20, validation_alias="NEWTON_MAX_IMAGE_BYTES")
    transport: Literal["stdio", "streamable-http"] = Field("stdio", validation_alias="NEWTON_MCP_TRANSPORT")
    host: str = Field("127.0.0.1", validation_alias=AliasChoices("NEWTON_MCP_HOST", "HOST"))
    port: int = Field(8000, ge=0, le=65535, validation_alias=AliasChoices("NEWTON_MCP_PORT", "PORT"))

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> Self:
        """A blank variable counts as unset. An error shows no value, since that could be a key in the wrong place."""
        try:
            return cls.model_validate({name: value.strip() for name, value in environment.items() if value.strip()})
        except ValidationError as error:
            faults = (f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}" for fault in error.errors())
            raise BadInput("; ".join(faults)) from None

    @field_validator("backend", "transport", mode="before")
    @classmethod
    def _in_any_case(cls, value: str) -> str:
        return value.lower()

    @field_validator("key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        if not all("!" <= character <= "~" for character in key.get_secret_value()):
            raise ValueError("must be printable ASCII with no spaces")
        return key

    @field_validator("endpoint")
    @classmethod
    def _keeps_the_key_private(cls, endpoint: str) -> str:
        try:
            url = urlsplit(endpoint)
            plain = url.hostname and url.port != 0 and not set("@?# ") & set(endpoint) and endpoint.isprintable()
        except ValueError:
            plain = False
        if not plain:
            raise ValueError("must be a base address such as https://HOST/api, with no password or query")
        if url.scheme != "https" and not (url.scheme == "http" and on_loopback(endpoint)):
            raise ValueError("must start with https://, or the key would travel in the clear")
        return endpoint.rstrip("/")


def on_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
