"""Reads an HDF5 or MATLAB file in a process of its own.

The libraries for these formats trust what a file declares, so a damaged one can crash them or fill the memory.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from simlab.errors import BadInput
from simlab.npz import MAX_ARRAYS, load_arrays
from simlab.recordings.limits import MAX_VALUE_BYTES, Allowance
from simlab.recordings.reading import as_damage
from simlab.recordings.tables.named import Arrays

REFUSED = 3  # an exit status
SECONDS, SECONDS_A_MEGABYTE = 60, 1
OWN_MEMORY = 2**29  # bytes, for Python and the libraries

_DAMAGED = "an HDF5 or MATLAB file", "save it again"


def read_isolated(path: Path) -> Arrays:
    limit = SECONDS + SECONDS_A_MEGABYTE * path.stat().st_size // 10**6
    command = [sys.executable, "-P", "-W", "ignore", "-c", f"from {__name__} import serve; serve()", str(path)]
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"}
    with TemporaryFile() as arrays, as_damage(*_DAMAGED):
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=arrays,
                stderr=subprocess.PIPE,
                env=os.environ | settings,
                timeout=limit,
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"reading it took over {limit} s") from None
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if done.returncode == REFUSED:
            raise BadInput(last_words)
        if done.returncode:
            raise ChildProcessError(last_words or "its reader crashed")
        return {name[1:]: array for name, array in load_arrays(arrays, MAX_VALUE_BYTES).items()}


def serve() -> None:
    """The other process: writes the arrays of the file that its argument names to standard output, as NPZ."""
    try:
        with as_damage(*_DAMAGED):
            arrays = _read(Path(sys.argv[1]))
        if len(arrays) > MAX_ARRAYS:
            raise BadInput(f"it holds more than {MAX_ARRAYS:,} arrays; split it")
    except (BadInput, OSError) as error:
        print(getattr(error, "strerror", error), file=sys.stderr)
        sys.exit(REFUSED)
    named = {f"/{name}": array for name, array in arrays.items()}  # apart from the names of savez's own arguments
    np.savez(sys.stdout.buffer, allow_pickle=False, **named)


def _read(path: Path) -> Arrays:
    import h5py

    allowance = Allowance(path.stat().st_size)
    with suppress(ImportError, ValueError):  # only Linux enforces this
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (OWN_MEMORY + 2 * min(allowance.limit, MAX_VALUE_BYTES),) * 2)
    try:
        if path.suffix.lower() != ".mat" or h5py.is_hdf5(path):
            from simlab.recordings.tables.hdf5 import read_hdf5

            return read_hdf5(path, allowance)
        from simlab.recordings.tables.matlab import read_matlab

        return read_matlab(path, allowance)
    except MemoryError:
        raise allowance.exceeded() from None
