"""The messages in one file of a bag, still serialised."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote

from rosbags import rosbag1, rosbag2
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from simlab.recordings.joints.bags.unpacking import ZSTD_MAGIC, blocks, measure_mcap, unpack
from simlab.recordings.limits import Allowance

Wanted: TypeAlias = Callable[[str, str], bool]
"""Hears of every topic and its type, and says whether its messages are wanted."""
Messages: TypeAlias = Iterator[tuple[float, str, int, bytes]]
"""Each with the share of the file that has been read, its topic, and the time of its recording in ns."""


class _UriPath(type(Path())):  # type: ignore[misc]
    """rosbags formats a database's path into a URI as it is, where ?, # and % would name another file."""

    def __format__(self, _: str) -> str:
        return quote(bytes(self))


def ros1_messages(path: Path, wanted: Wanted) -> Messages:
    allowance = Allowance(path.stat().st_size)
    with path.open("rb") as file:
        if file.readline(16) == b"#ROSBAG V2.0\n" and not Header.read(file).get_uint64("index_pos"):
            file.seek(read_uint32(file), os.SEEK_CUR)
            yield from _unindexed(file, wanted, allowance)
            return
    with rosbag1.Reader(path) as bag:
        compressions = {decompressors[name]: name for name in ("bz2", "lz4")}
        for place, chunk in bag.chunks.items():
            if compression := compressions.get(chunk.decompressor):
                bag.chunks[place] = chunk._replace(decompressor=_unpacker(compression, allowance))
        yield from _indexed(bag, wanted)


def _unpacker(compression: str, allowance: Allowance) -> Callable[[bytes], bytes]:
    """For one chunk, which counts once however often rosbags returns to it."""
    unspent = [allowance]
    return lambda data: unpack(data, compression, unspent.pop() if unspent else Allowance(0))


def ros2_messages(path: Path, wanted: Wanted) -> Messages:
    allowance = Allowance(path.stat().st_size)
    with ExitStack() as stack:
        if path.suffix.lower() == ".zstd":
            packed, path = path, Path(stack.enter_context(TemporaryDirectory()), path.stem.lower())
            with packed.open("rb") as source, path.open("wb") as target:
                target.writelines(blocks(source, "zstd", allowance))
        measured = measure_mcap(path, allowance) if path.suffix == ".mcap" else set()
        bag = stack.enter_context(rosbag2.Reader(_UriPath(path)))
        for chunk in getattr(bag.storage, "chunks", ()):
            if (chunk.chunk_start_offset, chunk.compression, chunk.compressed_size) not in measured:
                raise ValueError("its index lists a chunk that it does not have")
        for share, topic, recorded, raw in _indexed(bag, wanted):
            yield share, topic, recorded, unpack(raw, "zstd", allowance) if raw[:4] == ZSTD_MAGIC else raw


def _indexed(bag: Any, wanted: Wanted) -> Messages:
    connections = [one for one in bag.connections if wanted(one.topic, one.msgtype)]
    total = sum(int(one.msgcount) for one in connections)
    for done, (connection, recorded, raw) in enumerate(bag.messages(connections) if connections else ()):
        yield done / max(total, done + 1), connection.topic, int(recorded), raw


def _unindexed(file: BinaryIO, wanted: Wanted, allowance: Allowance) -> Messages:
    """Of a ROS 1 bag that was never closed, which rosbags will not open: its records in turn, to the last whole one."""
    size, topics = os.fstat(file.fileno()).st_size, {}
    for header, data in _records(file, size, allowance):
        if header.get_uint8("op") == RecordType.CONNECTION:
            kind = Header.read(io.BytesIO(len(data).to_bytes(4, "little") + data)).get_string("type")
            if wanted(topic := header.get_string("topic"), normalize_msgtype(kind)):
                topics[header.get_uint32("conn")] = topic
        elif header.get_uint8("op") == RecordType.MSGDATA and header.get_uint32("conn") in topics:
            yield file.tell() / size, topics[header.get_uint32("conn")], header.get_time("time"), data


def _records(file: BinaryIO, size: int, allowance: Allowance | None) -> Iterator[tuple[Header, bytes]]:
    """With those inside each chunk. There is no `allowance` within a chunk, since chunks do not nest."""
    while True:
        try:
            header, length = Header.read(file), read_uint32(file)
            is_chunk = header.get_uint8("op") == RecordType.CHUNK
            data = b"" if is_chunk else read_bytes(file, min(length, size))
        except rosbag1.ReaderError:
            if file.tell() < size:
                raise
            return
        if not is_chunk:
            yield header, data
        elif allowance and (compression := header.get_string("compression")) != "none":
            # The chunk that was being written has no length yet.
            data = file.read(min(length or size, size))
            data = unpack(data, compression, allowance, cut_short=file.tell() == size)
            yield from _records(io.BytesIO(data), len(data), None)
