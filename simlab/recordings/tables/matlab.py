"""The variables of a MATLAB file, up to version 7."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque, matfile_version, varmats_from_mat

from simlab.recordings.limits import Allowance
from simlab.recordings.tables.named import Arrays, by_field, is_signal


def read_matlab(path: Path, allowance: Allowance) -> Arrays:
    """With the fields of its structures. An object, such as a table or a string, gives an empty array of text."""
    with path.open("rb") as file:
        # One variable at a time, since SciPy gives all objects the same name. Version 4 has none.
        parts: list[Any] = [part for _, part in varmats_from_mat(file)] if matfile_version(path)[0] else [file]
        variables = [item for part in parts for item in loadmat(part, simplify_cells=True).items()]
    arrays: Arrays = {}
    for name, value in variables:
        arrays |= {} if name.startswith("__") else _flattened(name, value)
    allowance.spend_on_values(sum(array.nbytes for array in arrays.values()))
    return arrays


def _flattened(name: str, value: object) -> Arrays:
    if isinstance(value, dict):
        parts = {f"{name}/{field}": inner for field, inner in value.items()}
    elif isinstance(value, list):
        parts = {f"{name}_{number}": inner for number, inner in enumerate(value, 1)}
    elif isinstance(value, MatlabOpaque):  # SciPy may name the variable None, and give its name as a field
        own = np.ravel(value["s0"])[0] if name == "None" else name
        return {str(np.asarray(own).astype(str)): np.array([], str)}
    else:
        array = np.asarray(value)
        if array.size and all(isinstance(one, str) for one in array.flat):
            array = np.strings.strip(array.astype(str))
        return by_field(name, array) if is_signal(name, array.shape) else {}
    return {name: array for part in parts.items() for name, array in _flattened(*part).items()}
