"""The JointState messages in a ROS 1 or ROS 2 bag."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from simlab.errors import BadInput, unknown
from simlab.files import read_text
from simlab.recordings.joints.columns import listed
from simlab.recordings.reading import Progress

JOINT_STATE = "sensor_msgs/msg/JointState"
SUFFIXES = (".bag", ".db3", ".mcap")
METADATA = "metadata.yaml"
MAX_METADATA_BYTES = 2**21
PROGRESS_EVERY = 4096  # messages


class _UriPath(type(Path())):  # type: ignore[misc]
    """rosbags formats a database's path into a URI as it is, where ?, # and % would name another file."""

    def __format__(self, _: str) -> str:
        return quote(bytes(self))


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.name == METADATA or path.is_dir()


def bag_files(path: Path) -> list[Path]:
    """The files that `joint_states` opens."""
    files = []
    for part in _parts(path):
        files += [part / METADATA, *_listed_files(part)] if part.is_dir() else [part]
    for file in files:
        _check_closed(file)
    return files


def _check_closed(file: Path) -> None:
    """rosbags opens a database as immutable, and so would miss what SQLite has not yet moved into it."""
    pending = Path(f"{file.resolve()}-wal")
    if pending.is_file() and pending.stat().st_size:
        raise BadInput(
            f"its last messages are still in {pending.name}; stop the recording, or if it was cut short, merge them "
            f'with: sqlite3 {file.name} "PRAGMA wal_checkpoint(TRUNCATE)"'
        )


def joint_states(path: Path, topic: str | None, progress: Progress | None) -> Iterator[tuple[str, int, Any]]:
    """Each message with its topic and the time of its recording in ns. With no `topic`, those of every topic."""
    parts = _parts(path)
    offered: dict[str, str] = {}
    for number, part in enumerate(parts):
        for done, (total, name, recorded, message) in enumerate(_messages(part, topic, offered)):
            if progress and not done % PROGRESS_EVERY:
                progress((number + done / max(total, done + 1)) / len(parts))
            yield name, recorded, message
    with _as_damage():
        _check_topics(offered, topic)


def _messages(part: Path, topic: str | None, offered: dict[str, str]) -> Iterator[tuple[int, str, int, Any]]:
    """Each with the count of them all. Adds every topic's type to `offered`."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    # The bag's own message definitions are left unread, since rosbags would generate code from them.
    ros1 = part.suffix.lower() == ".bag" and not part.is_dir()
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    decode = types.deserialize_ros1 if ros1 else types.deserialize_cdr
    with _as_damage(), rosbag1.Reader(part) if ros1 else rosbag2.Reader(_UriPath(part)) as bag:
        offered |= {one.topic: one.msgtype for one in bag.connections}
        wanted = [one for one in bag.connections if one.msgtype == JOINT_STATE and _is_chosen(one.topic, topic)]
        total = sum(int(one.msgcount) for one in wanted)
        for connection, recorded, raw in bag.messages(wanted) if wanted else ():
            yield total, connection.topic, int(recorded), decode(raw, JOINT_STATE)


def _is_chosen(name: str, topic: str | None) -> bool:
    return topic is None or name.lstrip("/") == topic.lstrip("/")


def _check_topics(types: dict[str, str], topic: str | None) -> None:
    fitting = [name for name, kind in types.items() if kind == JOINT_STATE]
    if not fitting:
        raise BadInput(
            f"none of its topics ({listed(list(types)) or 'it has none'}) is a sensor_msgs/JointState; "
            "record /joint_states, or export the joints to CSV"
        )
    if not any(_is_chosen(name, topic) for name in fitting):
        raise unknown("JointState topic", topic, fitting)


def _parts(path: Path) -> list[Path]:
    """What a reader is opened on: a file, a folder with metadata, or the files of a folder that has none."""
    folder = path.parent if path.name == METADATA else path
    if not folder.is_dir() or (folder / METADATA).exists():
        return [folder]
    parts = sorted(part for part in folder.iterdir() if part.suffix in SUFFIXES and part.is_file())
    if len({part.stem.rstrip("0123456789") for part in parts}) != 1:
        found = f"several bags ({listed([part.name for part in parts])})" if parts else "no ROS bag"
        raise BadInput(f"it is a folder with {found}; give the path of one log")
    return sorted(parts, key=lambda part: len(part.name))  # run_2 before run_10


def _listed_files(folder: Path) -> list[Path]:
    from ruamel.yaml import YAML

    if not (folder / METADATA).is_file():
        raise BadInput(f"its {METADATA} is not a file; give the path of the .db3 or .mcap file")
    text = read_text(folder / METADATA, MAX_METADATA_BYTES)
    with _as_damage():
        names = YAML(typ="safe").load(text)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [folder / PurePath(name).name for name in names]


@contextmanager
def _as_damage() -> Iterator[None]:
    """Damage surfaces from SQLite, YAML, three decompressors and the parsers, with no common class of error."""
    try:
        yield
    except (BadInput, PermissionError):
        raise
    except Exception as error:
        why = " ".join(str(error).split()) or type(error).__name__
        raise BadInput(
            f"it is damaged or not a ROS bag ({why:.120}); if its recording was cut short, "
            "repair it with rosbag reindex, ros2 bag reindex or mcap recover"
        ) from None
