"""Users' files as self-contained bytes, named by their hash, so that configs, snapshots and packs hold no path."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from simlab.errors import BadInput
from simlab.hashing import sha256

FOLDER = "assets/"

Assets: TypeAlias = Mapping[str, bytes]
"""By the name that a config gives in place of a path, which is also the member's name in a pack."""


class FileField(NamedTuple):
    """A config field that names a file."""

    suffix: str
    """Of the bytes that the task's `read_file` makes of it."""
    built_in: tuple[str, ...] = ()
    """Values that name no file."""

    def is_path(self, value: object) -> bool:
        return isinstance(value, str) and value not in self.built_in and not is_asset(value)

    def name_of(self, field: str, content: bytes) -> str:
        return f"{FOLDER}{field}-{sha256(content)}{self.suffix}"

    def find(self, field: str, name: str, assets: Assets) -> bytes:
        if name not in assets or self.name_of(field, assets[name]) != name:
            raise BadInput(f"{field} names {name}, which is not among the assets; give the path of the file instead")
        return assets[name]


def is_asset(value: object) -> bool:
    stem = str(value).partition(".")[0]
    return stem.startswith(FOLDER) and len(stem.rpartition("-")[2]) == len(sha256(b""))
