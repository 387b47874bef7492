"""The compressed parts of a bag, unpacked within its limits. rosbags itself would unpack any amount."""

import bz2
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import lz4.frame
from backports import zstd

from simlab.errors import BadInput
from simlab.recordings.limits import ALWAYS_UNPACKED, Allowance

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BLOCK_BYTES = 2**20

_OPENERS = {"zstd": zstd.open, "lz4": lz4.frame.open, "bz2": bz2.open}
_MCAP_MAGIC_BYTES, _MCAP_CHUNK, _MCAP_FOOTER = 8, 6, 2


def blocks(file: IO[bytes], compression: str, allowance: Allowance) -> Iterator[bytes]:
    with _OPENERS[compression](file) as stream:
        while block := stream.read1(BLOCK_BYTES):
            allowance.spend(len(block))
            yield block


def unpack(data: bytes, compression: str, allowance: Allowance, cut_short: bool = False) -> bytes:
    """One chunk or message. Of one that is `cut_short`, as much as there is."""
    whole = io.BytesIO()
    try:
        for block in blocks(io.BytesIO(data), compression, allowance):
            whole.write(block)
            if whole.tell() > ALWAYS_UNPACKED:
                raise BadInput(
                    f"one of its chunks unpacks to more than the limit of {ALWAYS_UNPACKED // 2**20} MiB; "
                    "if you trust it, save it again without compression"
                )
    except EOFError:
        if not cut_short:
            raise
    return whole.getvalue()


def measure_mcap(path: Path, allowance: Allowance) -> set[tuple[int, str, int]]:
    """Unpack each chunk of an MCAP file once. Gives each one's offset, compression and size in the file."""
    chunks = set()
    with path.open("rb") as file:
        start = _MCAP_MAGIC_BYTES
        while file.seek(start) and len(header := file.read(9)) == 9 and header[0] != _MCAP_FOOTER:
            kind, length = struct.unpack("<BQ", header)
            if kind == _MCAP_CHUNK:
                (letters,) = struct.unpack("<28xI", file.read(32))  # after two times, the unpacked size and a checksum
                compression = file.read(min(letters, 16)).decode()
                (size,) = struct.unpack("<Q", file.read(8))
                if compression:
                    unpack(file.read(min(size, path.stat().st_size)), compression, allowance)
                chunks.add((start, compression, size))
            start += 9 + length
    return chunks
