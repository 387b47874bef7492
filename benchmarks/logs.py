"""Reading synthetic joint logs of seven joints at 1 kHz."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from benchmarks.measure import Row, peak_megabytes, seconds, under
from simlab.recordings.joints import read_joint_log
from simlab.recordings.joints.bags import JOINT_STATE

JOINTS = [f"joint{number}" for number in range(1, 8)]
PHASES = np.arange(1000)[:, None] / 1000 * 2 * np.pi + np.arange(7)
CYCLE = np.stack([np.sin(PHASES), 2 * np.pi * np.cos(PHASES), 9 * np.sin(PHASES)], axis=1)  # (ms, signals, joints)


def write_table(path: Path, duration: int, gap: str | None = None) -> Path:
    rows = [",".join(f"{value:.6f}" for value in row.ravel()) for row in CYCLE]
    if gap:
        rows[500] = f"{gap},{rows[500].partition(',')[2]}"
    with path.open("w") as file:
        print("time", *(f"{word}{n}" for word in ("q", "dq", "tau") for n in range(1, 8)), sep=",", file=file)
        for second in range(duration):
            file.writelines(f"{second}.{tick:03},{row}\n" for tick, row in enumerate(rows))
    return path


def write_bag(path: Path, duration: int) -> Path:
    store = get_typestore(Stores.ROS2_HUMBLE)
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    with rosbag2.Writer(path, version=9) as writer:
        topic = writer.add_connection("/joint_states", JOINT_STATE, typestore=store)
        for tick in range(duration * 1000):
            stamp = header(time(*divmod(tick * 10**6, 10**9)), "")
            message = store.types[JOINT_STATE](stamp, JOINTS, *CYCLE[tick % 1000])
            writer.write(topic, tick * 10**6, store.serialize_cdr(message, JOINT_STATE))
    return path


def reading(work: str, path: Path) -> Row:
    return under(work, seconds(lambda: read_joint_log(path, JOINTS)))


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield reading("Read 5 minutes of CSV", write_table(Path(folder, "clean.csv"), 300))
        yield reading("The same with NA cells", write_table(Path(folder, "gaps.csv"), 300, "NA"))
        yield reading("The same as a ROS 2 bag", write_bag(Path(folder, "bag"), 300))
        hour = write_table(Path(folder, "hour.csv"), 3600)
        yield reading("Read an hour of CSV", hour)
        code = f"from simlab.recordings.joints import read_joint_log\nread_joint_log({str(hour)!r}, {JOINTS})"
        yield under("Its memory", peak_megabytes(code), unit="MB")
