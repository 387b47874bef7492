"""Named arrays from NumPy, Parquet, HDF5 and MATLAB files."""

from pathlib import Path

import numpy as np

from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.npz import load_arrays
from simlab.recordings.limits import MAX_VALUE_BYTES, Allowance, check_values
from simlab.recordings.reading import as_damage, naming
from simlab.recordings.tables.isolated import read_isolated
from simlab.recordings.tables.named import Arrays, by_field


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_arrays(path: PathLike) -> Arrays:
    """The arrays of numbers or text in a file. Nested names are joined by slashes, and a lone array's is empty.

    Nothing is unpickled, no other file is opened, and no size is taken on trust.
    """
    with naming(path):
        file = Path(path)
        if not (arrays := _READERS[file.suffix.lower()](file)):
            raise BadInput("it holds no arrays of numbers; save the clock and each signal as one")
        return arrays


def _read_npz(path: Path) -> Arrays:
    with path.open("rb") as file:
        return load_arrays(file, min(Allowance(path.stat().st_size).limit, MAX_VALUE_BYTES))


def _read_npy(path: Path) -> Arrays:
    check_values(path.stat().st_size)
    with as_damage("an array of plain numbers", "save it with numpy.save and dtype=float; no pickle is ever loaded"):
        return by_field("", np.array(np.lib.format.open_memmap(path, "r")))  # a map cannot outgrow its file


def _read_parquet(path: Path) -> Arrays:
    from simlab.recordings.tables.parquet import read_parquet  # imports Arrow

    return read_parquet(path)


_READERS = (
    {".npz": _read_npz, ".npy": _read_npy}
    | dict.fromkeys((".parquet", ".pq"), _read_parquet)
    | dict.fromkeys((".h5", ".hdf5", ".hdf", ".mat"), read_isolated)
)
