"""Named arrays of numbers to and from an NPZ file, with no pickle either way."""

import io
import math
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.errors import BadPack
from simlab.packs.archive import unzip_members


def write_npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_npz(content: bytes, what: str) -> dict[str, NDArray[Any]]:
    """Unlike `np.load`, this allocates no more than the file holds, whatever its headers claim."""
    try:
        return {name.removesuffix(".npy"): _read_array(member) for name, member in unzip_members(content).items()}
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise BadPack(f"{what} cannot be read: {error}") from None


def _read_array(content: bytes) -> NDArray[Any]:
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "fiub" or math.prod(shape) * dtype.itemsize != len(content) - file.tell():
        raise ValueError("an array is not plain numbers of the size that it declares")
    return np.frombuffer(content, dtype, offset=file.tell()).reshape(shape, order="F" if fortran_order else "C")
