"""Named arrays to and from an NPZ file, with no pickle either way."""

import io
import math
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from simlab.errors import BadInput, BadPack

MAX_ARRAYS = 5000
MAX_STORED_BYTES = 128 * 2**20


def write_npz(arrays: Mapping[str, NDArray[Any]], compressed: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_npz(content: bytes, what: str) -> dict[str, NDArray[Any]]:
    """Arrays that simlab stored, and that may have come back in a stranger's pack."""
    try:
        if count_zip_entries(content) > 2 * MAX_ARRAYS:
            raise BadInput(f"it holds more than {MAX_ARRAYS:,} arrays")
        return load_arrays(io.BytesIO(content), MAX_STORED_BYTES, kinds="fiub")
    except BadInput as error:
        raise BadPack(f"{what} cannot be read: {error}") from None


def load_arrays(file: IO[bytes], most_bytes: int, kinds: str = "fiubUS") -> dict[str, NDArray[Any]]:
    """Unlike `np.load`, this allocates no more than the file holds, whatever its headers claim."""
    try:
        with ZipFile(file) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if len(members) > MAX_ARRAYS:
                raise BadInput(f"it holds more than {MAX_ARRAYS:,} arrays")
            if sum(member.file_size for member in members) > most_bytes:
                raise BadInput(f"its values take more than the limit of {most_bytes / 2**20:g} MiB")
            if len({member.filename for member in members}) < len(members):
                raise BadInput("an array's name is repeated")
            return {member.filename.removesuffix(".npy"): _read_array(archive, member, kinds) for member in members}
    except BadInput:
        raise
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
        TypeError,
        SyntaxError,
        TokenError,
        OverflowError,
    ) as why:
        raise BadInput(f"it is damaged or not an NPZ file ({why!s:.80}); save it with numpy.savez") from None


def count_zip_entries(content: bytes) -> int:
    """At least as many as there are. Counting spares us from parsing millions of them."""
    return content.count(b"PK\x01\x02")


def _read_array(archive: ZipFile, member: ZipInfo, kinds: str) -> NDArray[Any]:
    npy = np.lib.format
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("an array is neither stored nor deflated")
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.kind not in kinds:
            raise BadInput(
                f"{member.filename!r:.60} is not plain numbers or text, and simlab never loads a pickle; "
                "save it with dtype=float or dtype=str"
            )
        if not dtype.itemsize or math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError("an array is not of the size that it declares")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
