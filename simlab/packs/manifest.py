"""A pack's members under their manifest: listing them, and opening only what is whole."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ConfigDict

from simlab.errors import BadPack
from simlab.files import PathLike, read_bytes
from simlab.hashing import sha256
from simlab.packs.archive import (
    MAX_MEMBERS,
    MAX_PACK_BYTES,
    MAX_UNPACKED_BYTES,
    check_name,
    check_size,
    unzip_members,
    zip_members,
)
from simlab.packs.documents import ModelT, read_document
from simlab.validation import StrictModel

VERSION = 2
PACK_FILE = "skill-pack.zip"
MANIFEST, SIGNATURE, LEDGER = "manifest.json", "signature.json", "ledger.json"
PROBLEM, POLICY, LIMITS, EVIDENCE = "problem.json", "policy.json", "limits.json", "evidence.json"
TRAINING, TRACES, REPLAY, VERSIONS = "training.json", "traces.npz", "replay.html", "versions.json"
STRETCHES, PARAMETERS = "stretches.npz", "parameters.npz"
README, LOCK, SOURCE = "README.md", "requirements.lock.txt", "simlab/"
REQUIRED = (PROBLEM, POLICY, LIMITS, EVIDENCE, TRAINING, TRACES, REPLAY, VERSIONS, README, LOCK, f"{SOURCE}__init__.py")
CHECKED = (MANIFEST, SIGNATURE, PROBLEM, POLICY, PARAMETERS, LIMITS, EVIDENCE, TRAINING, STRETCHES, TRACES, REPLAY)
MAX_MANIFEST_VALUES = 4 * MAX_MEMBERS


class ManifestHeader(StrictModel):
    """What the manifest of every version, past and future, has."""

    model_config = ConfigDict(extra="ignore")
    format: Literal["simlab skill pack"]
    version: int


class Manifest(ManifestHeader):
    model_config = ConfigDict(extra="forbid")
    sha256: dict[str, str]


class Pack(NamedTuple):
    members: dict[str, bytes]
    """The manifest, the signature if any, and all that the manifest lists."""

    @property
    def digest(self) -> str:
        """The manifest's SHA-256, which names the contents however they are zipped."""
        return sha256(self.members[MANIFEST])

    @property
    def version(self) -> int:
        return self.read(MANIFEST, ManifestHeader).version

    def read(self, name: str, kind: type[ModelT]) -> ModelT:
        return read_document(self.members[name], name, kind)

    def zipped(self) -> bytes:
        return zip_members(self.members)


def with_manifest(members: Mapping[str, bytes]) -> Pack:
    hashes = {name: sha256(content) for name, content in members.items()}
    return Pack({MANIFEST: Manifest(format="simlab skill pack", version=VERSION, sha256=hashes).to_json(), **members})


def open_pack(path: PathLike) -> Pack:
    """A zip, its run's folder, or one that it was unpacked in. Raises `BadPack` unless it matches its manifest."""
    if Path(path, PACK_FILE).is_file() and not Path(path, MANIFEST).exists():
        path = Path(path, PACK_FILE)
    members = _from_folder(Path(path)) if Path(path).is_dir() else _from_zip(Path(path))
    listed = _listed(members)
    if missing := (listed.keys() | set(REQUIRED)) - members.keys():
        raise BadPack(f"members are missing: {_some(missing)}")
    if extra := members.keys() - listed.keys() - {MANIFEST, SIGNATURE}:
        raise BadPack(f"it has extra members, which the manifest does not list: {_some(extra)}")
    if altered := [name for name, digest in listed.items() if sha256(members[name]) != digest]:
        raise BadPack(f"members do not match their hashes: {_some(altered)}")
    return Pack(members)


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Say which file a `BadPack` is about."""
    try:
        yield
    except BadPack as error:
        raise BadPack(f"{path} is not a sound skill pack: {error}") from None


def _from_zip(path: Path) -> dict[str, bytes]:
    if path.exists() and path.stat().st_size > MAX_PACK_BYTES:
        raise BadPack(f"it is larger than the limit of {MAX_PACK_BYTES // 2**20} MiB")
    members = unzip_members(read_bytes(path, MAX_PACK_BYTES))
    zipped_with_its_folder = MANIFEST not in members and len({name.partition("/")[0] for name in members}) == 1
    if zipped_with_its_folder:
        return {name.partition("/")[2]: content for name, content in members.items()}
    return members


def _from_folder(folder: Path) -> dict[str, bytes]:
    """Only what the manifest lists: the folder may also hold an environment in which to run it."""

    def read(names: Iterable[str]) -> dict[str, bytes]:
        present = [name for name in names if os.path.isfile(folder / name)]  # noqa: PTH113 (Path's raises on long names)
        paths = {name: folder.resolve() / name for name in present}
        if linked := [name for name, path in paths.items() if path.resolve() != path]:
            raise BadPack(f"members are links: {_some(linked)}")
        check_size(len(paths), sum(path.stat().st_size for path in paths.values()))
        return {name: read_bytes(path, MAX_UNPACKED_BYTES) for name, path in paths.items()}

    return read([MANIFEST, SIGNATURE, *_listed(read([MANIFEST]))])


def _listed(members: dict[str, bytes]) -> dict[str, str]:
    if MANIFEST not in members:
        raise BadPack(f"{MANIFEST} is missing, so this is not a skill pack")
    if (version := read_document(members[MANIFEST], MANIFEST, ManifestHeader, MAX_MANIFEST_VALUES).version) not in (
        1,
        VERSION,
    ):
        advice = "is newer than this simlab reads; upgrade simlab" if version > VERSION else "has never existed"
        raise BadPack(f"its format, version {version}, {advice}")
    listed = read_document(members[MANIFEST], MANIFEST, Manifest).sha256
    check_size(len(listed), 0)
    for name in listed:
        check_name(name)
    return listed


def _some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(repr(name[:200]) for name in ordered[:5]) + f" and {len(ordered) - 5} more" * (len(ordered) > 5)
