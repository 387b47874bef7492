"""Named bytes to and from a zip. Writing is repeatable; reading trusts nothing, and extracts nothing."""

import io
import stat
import zipfile
import zlib
from collections.abc import Mapping

from simlab.errors import BadPack
from simlab.npz import count_zip_entries

MAX_PACK_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_MEMBERS = 5000


def zip_members(members: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def unzip_members(content: bytes) -> dict[str, bytes]:
    if count_zip_entries(content) > 2 * MAX_MEMBERS:
        raise BadPack(f"it has more than {MAX_MEMBERS:,} members")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # A bounded read never inflates more than a member declares.
            return {entry.filename: archive.open(entry).read(entry.file_size + 1) for entry in _files(archive)}
    except BadPack:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError) as error:
        raise BadPack(f"it is truncated, damaged or not a zip ({error})") from None


def check_name(name: str) -> None:
    if {"", ".", ".."} & set(name.split("/")) or set("\\:") & set(name) or not name.isprintable():
        raise BadPack(f"the path {name!r:.200} could lead outside the pack's folder")


def check_size(members: int, total: int) -> None:
    if members > MAX_MEMBERS:
        raise BadPack(f"it has more than {MAX_MEMBERS:,} members")
    if total > MAX_UNPACKED_BYTES:
        raise BadPack(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB")


def _files(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    entries, seen = archive.infolist(), set()
    check_size(len(entries), sum(entry.file_size for entry in entries))
    for entry in entries:
        name = entry.orig_filename
        check_name(name.removesuffix("/"))
        if name.casefold() in seen:
            raise BadPack(f"the member {name!r:.200} is repeated")
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise BadPack(f"the member {name!r:.200} is a link or a special file")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadPack(f"the member {name!r:.200} is neither stored nor deflated; zip it again with deflate")
        seen.add(name.casefold())
    return [entry for entry in entries if not entry.is_dir()]
