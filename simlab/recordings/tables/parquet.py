"""The columns of a Parquet file, as arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, parquet, types

from simlab.errors import BadInput
from simlab.recordings.limits import Allowance
from simlab.recordings.reading import as_damage
from simlab.recordings.tables.cells import is_date, to_seconds
from simlab.recordings.tables.named import MAX_SAMPLE_SIZE, Arrays

MAX_TEXT_LENGTH = 64
"""Bytes. A column with longer texts holds no names or labels, and is left out."""

_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


def read_parquet(path: Path) -> Arrays:
    """A column of lists gives (rows, length), and one of times gives seconds. NaN stands for a null."""
    allowance = Allowance(path.stat().st_size)
    with path.open("rb") as file, as_damage("a Parquet file", "save it again, and close its writer"):
        metadata = parquet.read_metadata(file)
        leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        texts = [leaf.path for leaf in leaves if leaf.logical_type.type == "STRING"]
        wanted = []
        for index, leaf in enumerate(leaves):
            chunks = [metadata.row_group(group).column(index) for group in range(metadata.num_row_groups)]
            count = sum(max(chunk.num_values, 0) for chunk in chunks)
            is_plain = leaf.path in texts or "BYTE_ARRAY" not in leaf.physical_type or 0 < leaf.length <= 32
            if is_plain and count <= MAX_SAMPLE_SIZE * metadata.num_rows:
                allowance.spend_on_values(max(8 * count, sum(chunk.total_uncompressed_size for chunk in chunks)))
                wanted.append(leaf.path)
        # As dictionaries, texts that repeat are held once.
        reader = parquet.ParquetFile(file, metadata=metadata, read_dictionary=texts)
        arrays: Arrays = {}
        for leaf in wanted:
            groups = (reader.read_row_group(one, [leaf], use_threads=False) for one in range(metadata.num_row_groups))
            for name, column in _flat(pa.concat_tables(groups)):
                arrays |= _converted(name, column, allowance)
        return arrays


def _flat(table: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    while any(map(types.is_struct, table.schema.types)):
        table = table.flatten()
    return zip(table.column_names, table.columns, strict=True)


def _converted(name: str, column: pa.ChunkedArray, allowance: Allowance) -> Arrays:
    """The column's array, or none if it holds neither numbers nor short texts."""
    kind = column.type
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        inner = _converted(name, compute.list_flatten(column), allowance)
        lengths = compute.list_value_length(column).fill_null(0).to_numpy()
        return {name: _in_rows(name, values, lengths, allowance) for name, values in inner.items()}
    if types.is_dictionary(kind):
        return _from_texts(name, column, allowance)
    if types.is_timestamp(kind) or types.is_duration(kind) or types.is_time64(kind):
        return {f"{name} [s]": column.cast(pa.int64()).to_numpy() * _SECONDS[kind.unit]}
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        return {name: column.cast(pa.float64(), safe=False).to_numpy()}
    return {}


def _from_texts(name: str, column: pa.ChunkedArray, allowance: Allowance) -> Arrays:
    coded = column.unify_dictionaries().combine_chunks()
    longest = compute.max(compute.binary_length(coded.dictionary)).as_py()
    if not longest or longest > MAX_TEXT_LENGTH:
        return {}
    allowance.spend_on_values(longest * len(coded))
    words, codes = coded.dictionary.cast(pa.string()).to_pylist(), coded.indices.fill_null(-1).to_numpy()
    if all(map(is_date, words)):
        return {f"{name} [s]": np.array([*map(to_seconds, words), np.nan])[codes]}
    return {name: np.array([*(word.encode() for word in words), b""])[codes]}


def _in_rows(name: str, values: NDArray[Any], lengths: NDArray[Any], allowance: Allowance) -> NDArray[Any]:
    """(rows, longest, ...) from the values of all rows. A shorter list counts as missing altogether."""
    shape = (len(lengths), int(lengths.max(initial=0)), *values.shape[1:])
    if (whole := lengths == shape[1]).all():
        return values.reshape(shape)
    if shape[1] > MAX_SAMPLE_SIZE:
        raise BadInput(f"column {name!r:.60} has lists of up to {shape[1]} values; give one row a sample")
    allowance.spend_on_values(values[:1].nbytes * shape[0] * shape[1])
    rows = np.full(shape, np.nan if values.dtype.kind == "f" else b"", values.dtype)
    rows[whole] = values[np.repeat(whole, lengths)].reshape(-1, *shape[1:])
    return rows
