"""The JointState messages in a ROS 1 or ROS 2 bag."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePath

from simlab.errors import BadInput, unknown
from simlab.files import read_text
from simlab.recordings.joints.bags.decoding import JOINT_STATE, Decoder, JointState
from simlab.recordings.reading import Progress, as_damage, listed

METADATA = "metadata.yaml"
MAX_METADATA_BYTES = 2**21
PROGRESS_EVERY = 4096  # messages

_FILE = re.compile(r"(?P<stem>.*)\.(?:(?P<ros1>bag(?:\.active)?)|(?:db3|mcap)(?:\.zstd)?)", re.IGNORECASE | re.DOTALL)
_PART = re.compile(r"(.*?)(?:\d{4}(?:-\d\d){5}_)?(\d*)", re.DOTALL)  # rosbag record --split dates each part anew


def is_bag(path: Path) -> bool:
    return _FILE.fullmatch(path.name) is not None or path.name == METADATA or path.is_dir()


def bag_files(path: Path) -> list[Path]:
    """The files that `joint_states` opens."""
    folder = path.parent if path.name == METADATA else path
    if not folder.is_dir():
        files = [path]
    elif (folder / METADATA).exists():
        files = [folder / METADATA, *_listed_files(folder)]
    else:
        files = _split_files(folder)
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


def joint_states(path: Path, topic: str | None, progress: Progress | None) -> Iterator[tuple[str, int, JointState]]:
    """Each message with its topic and the time of its recording in ns. With no `topic`, those of every topic."""
    files = [file for file in bag_files(path) if file.name != METADATA]
    offered: dict[str, str] = {}
    for number, file in enumerate(files):
        for done, (share, name, recorded, message) in enumerate(_messages(file, topic, offered)):
            if progress and not done % PROGRESS_EVERY:
                progress((number + share) / len(files))
            yield name, recorded, message
    with _as_damage():
        _check_topics(offered, topic)


def _messages(file: Path, topic: str | None, offered: dict[str, str]) -> Iterator[tuple[float, str, int, JointState]]:
    """Each with the share of the file that has been read. Adds every topic's type to `offered`."""
    from simlab.recordings.joints.bags.storage import ros1_messages, ros2_messages

    def wanted(name: str, kind: str) -> bool:
        offered[name] = kind
        return kind == JOINT_STATE and _is_chosen(name, topic)

    ros1 = (named := _FILE.fullmatch(file.name)) and named["ros1"]
    decode = Decoder(bool(ros1)).decode
    with _as_damage():
        for share, name, recorded, raw in (ros1_messages if ros1 else ros2_messages)(file, wanted):
            yield share, name, recorded, decode(raw)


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


def _split_files(folder: Path) -> list[Path]:
    """The parts of one recording, in a folder with no metadata. Copies that `rosbag reindex` left are passed over."""
    named = {file: found["stem"] for file in sorted(folder.iterdir()) if (found := _FILE.fullmatch(file.name))}
    parts = {
        file: (part[1], int(part[2] or 0))
        for file, stem in named.items()
        if file.is_file() and not stem.endswith(".orig") and (part := _PART.fullmatch(stem))
    }
    if len({prefix for prefix, _ in parts.values()}) != 1 or len(set(parts.values())) < len(parts):
        contents = f"several bags ({listed([file.name for file in parts])})" if parts else "no ROS bag"
        raise BadInput(f"it is a folder with {contents}; give the path of one log")
    return sorted(parts, key=parts.__getitem__)


def _listed_files(folder: Path) -> list[Path]:
    from ruamel.yaml import YAML

    if not (folder / METADATA).is_file():
        raise BadInput(f"its {METADATA} is not a file; give the path of the .db3 or .mcap file")
    text = read_text(folder / METADATA, MAX_METADATA_BYTES)
    with _as_damage():
        names = YAML(typ="safe").load(text)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [folder / PurePath(name).name for name in names]


def _as_damage() -> AbstractContextManager[None]:
    remedy = "if its recording was cut short, repair it with rosbag reindex, ros2 bag reindex or mcap recover"
    return as_damage("a ROS bag", remedy)
