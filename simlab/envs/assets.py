"""Users' files as self-contained bytes, named by their hash, so that configs, snapshots and packs hold no path."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from simlab.envs.parts import part
from simlab.errors import BadInput
from simlab.files import read_bytes
from simlab.hashing import sha256
from simlab.physics.drawing.geoms import SCENE_FILE
from simlab.registry import task_class

FOLDER = "assets/"
POLICY_GRAPH = f"{FOLDER}policy.onnx"
"""The one asset that no config names: it belongs to the controller."""
MAX_ASSET_BYTES = 48 * 2**20
"""Of all that a config names, so that a pack has room left for its evidence."""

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


class FileReading(NamedTuple):
    """The part of a task or a problem that reads users' files."""

    files: Mapping[str, FileField] = {}
    """The config fields that name a file, in the order in which they are read."""
    read_file: Callable[[str, Path, Any, Assets], bytes] = lambda _, path, *known: read_bytes(path, MAX_ASSET_BYTES)
    """A class method. From a field, its path, and the config and assets so far, to all that is needed of the file."""


def file_fields(name: str) -> Mapping[str, FileField]:
    return part(FileReading, task_class(name)).files


def read_config(name: str, values: Mapping[str, object], at_hand: Assets | None = None) -> tuple[Any, Assets]:
    """Check a registered task's config. Each file that it names is read into an asset, which it then names instead."""
    kind = task_class(name)
    config, (files, read_file) = kind.Config.check(values, f"config of {name}"), part(FileReading, kind)
    assets = {POLICY_GRAPH: at_hand[POLICY_GRAPH]} if at_hand and POLICY_GRAPH in at_hand else {}
    for field, file in files.items():
        value = getattr(config, field)
        if is_asset(value):
            assets[value] = file.find(field, value, at_hand or {})
        elif file.is_path(value):
            content = read_file(field, Path(value), config, assets)
            if len(content) + sum(map(len, assets.values())) > MAX_ASSET_BYTES:
                raise BadInput(f"{value} takes more than the limit of {MAX_ASSET_BYTES // 2**20} MiB; use part of it")
            config = config.model_copy(update={field: file.name_of(field, content)})
            assets[getattr(config, field)] = content
    if assets and at_hand and SCENE_FILE in at_hand:
        assets[SCENE_FILE] = at_hand[SCENE_FILE]  # a pack's meshes, which no config names
    return config, assets


def is_asset(value: object) -> bool:
    stem = str(value).partition(".")[0]
    return stem.startswith(FOLDER) and len(stem.rpartition("-")[2]) == len(sha256(b""))
