"""The data sets of an HDF5 file, which is also what MATLAB saves as version 7.3."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5z
from numpy.typing import NDArray

from simlab.errors import BadInput
from simlab.recordings.limits import Allowance
from simlab.recordings.tables.named import MAX_SAMPLE_SIZE, Arrays, by_field, is_signal

ATTRIBUTES = ("joint_names", "fps", "dt", "clamped")
"""Those that count as arrays."""

_FILTERS = {
    getattr(h5z, f"FILTER_{name}") for name in ("DEFLATE", "SHUFFLE", "FLETCHER32", "SZIP", "SCALEOFFSET", "LZF")
}
_ELSEWHERE = "lies in another file, which is never opened; copy the values into this one"


def read_hdf5(path: Path, allowance: Allowance) -> Arrays:
    """An attribute `unit` or `units` joins its data set's name, in brackets."""
    with path.open("rb") as opened, h5py.File(opened, "r") as file:
        links: dict[str, Any] = {"/": h5py.HardLink()}
        file.visititems_links(links.__setitem__)  # this follows neither soft nor external links
        arrays: Arrays = {}
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                raise BadInput(f"{name!r:.60} {_ELSEWHERE}")
            if not isinstance(link, h5py.HardLink) or name.startswith("#"):  # MATLAB's own groups
                continue
            item = file[name]
            for key in filter(item.attrs.__contains__, ATTRIBUTES):
                arrays |= by_field(f"{name}/{key}".lstrip("/"), _with_plain_text(np.asarray(item.attrs[key])))
            if isinstance(item, h5py.Dataset) and item.shape is not None and is_signal(name, item.shape):
                units = [item.attrs[key] for key in ("unit", "units") if key in item.attrs]
                unit = "".join(f" [{np.asarray(one).astype(str)}]" for one in units[:1] if isinstance(one, str | bytes))
                read = _from_matlab if "MATLAB_class" in item.attrs else _values
                arrays |= by_field(name + unit.removesuffix(" []"), read(item, allowance))
        return arrays


def _values(data: h5py.Dataset, allowance: Allowance) -> NDArray[Any]:
    if data.is_virtual or data.external:
        raise BadInput(f"{data.name!r:.60} {_ELSEWHERE}")
    if data.dtype.hasobject and not data.dtype.names and data.size > MAX_SAMPLE_SIZE:
        return np.empty(0, object)
    settings = data.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if len(_FILTERS.intersection(filters)) < len(filters):
        raise BadInput(f"{data.name!r:.60} needs a plug-in to unpack, and none is loaded; save it with gzip")
    allowance.spend_on_values(max(data.size, math.prod(data.chunks or ())) * data.dtype.itemsize)
    return _with_plain_text(np.asarray(data[()]))


def _with_plain_text(array: NDArray[Any]) -> NDArray[Any]:
    """h5py gives texts of varying length as Python objects."""
    if array.dtype.kind == "O" and all(isinstance(one, str | bytes) for one in array.flat):
        return np.array(array.tolist())
    return array


def _from_matlab(data: h5py.Dataset, allowance: Allowance) -> NDArray[Any]:
    """MATLAB stores an array transposed, a text as its code points, and a cell array as references."""
    values, kind = _values(data, allowance).T, np.asarray(data.attrs["MATLAB_class"]).astype(str)
    if kind == "cell":
        cells = [data.file[reference] for reference in values.flat]
        texts = [one for one in cells if one.attrs.get("MATLAB_class") == b"char"]
        return np.array([text for one in texts for text in _from_matlab(one, allowance)], str)
    if "MATLAB_empty" in data.attrs or "MATLAB_object_decode" in data.attrs:
        return np.array([], str)
    if kind == "char":
        return np.array(["".join(map(chr, row)).strip() for row in np.atleast_2d(values)])
    return values.squeeze()
