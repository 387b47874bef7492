"""The bags that these tests write are synthetic."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from simlab.errors import BadInput
from simlab.recordings import limits
from simlab.recordings.joints import files_of, read_joint_log
from simlab.recordings.joints.bags.decoding import Decoder

JOINT_STATE = "sensor_msgs/msg/JointState"
JOINTS = ["joint1", "joint2", "joint3"]
START = 1_700_000_000 * 10**9
TICKS = np.arange(60) * 10**7
T = TICKS / 1e9
Q = np.sin(T[:, None] * [1, 2, 3] + 0.3)
DQ = np.cos(T[:, None] * [1, 2, 3] + 0.3) * [1, 2, 3]
TAU = 5 * Q + DQ
LATE = np.random.default_rng(0).integers(0, 5 * 10**6, len(T))  # ns from a message's stamp to its recording
typestore = cache(get_typestore)
KINDS = ["bag", "db3", "mcap", "db3 folder", "mcap folder", "zstd folder"]


def states(topic="/joint_states", names=JOINTS, stamps=START + TICKS, signals=(Q, DQ, TAU)):
    """Messages that each list their joints in another order."""
    orders = np.random.default_rng(1).permuted(np.tile(range(len(names)), (len(T), 1)), axis=1)
    return [
        (topic, START + TICKS[row] + LATE[row], stamps[row], [names[joint] for joint in order], *arrays)
        for row, order in enumerate(orders)
        for arrays in [[np.empty(0) if signal is None else signal[row, order] for signal in signals]]
    ]


def write(messages, kind="db3", name="run"):
    ros1 = kind.endswith("bag")
    store = typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    encode, types = store.serialize_ros1 if ros1 else store.serialize_cdr, store.types
    path = Path(f"{name}.bag" if ros1 else name)
    plugin = rosbag2.StoragePlugin.MCAP if "mcap" in kind else rosbag2.StoragePlugin.SQLITE3
    writer = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    for word, mode in {"zstd": "FILE", "message": "MESSAGE", "chunk": "STORAGE"}.items():
        if word in kind:
            writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    if kind in ("bz2 bag", "lz4 bag"):
        writer.set_compression(writer.CompressionFormat[kind[:3].upper()])
    with writer:
        text = writer.add_connection("/chatter", "std_msgs/msg/String", typestore=store)
        writer.write(text, START, encode(types["std_msgs/msg/String"]("hello"), "std_msgs/msg/String"))
        topics = dict.fromkeys(message[0] for message in messages)
        connections = {topic: writer.add_connection(topic, JOINT_STATE, typestore=store) for topic in topics}
        for topic, recorded, stamp, *fields in sorted(messages, key=lambda message: message[1]):
            time = types["builtin_interfaces/msg/Time"](*divmod(int(stamp), 10**9))
            header = types["std_msgs/msg/Header"](*[0] * ros1, time, "")
            writer.write(connections[topic], int(recorded), encode(types[JOINT_STATE](header, *fields), JOINT_STATE))
    return next(path.glob(f"*.{kind}")).rename(f"{name}.{kind}") if kind in ("db3", "mcap") else path


def assert_motion(log, times=T, rows=slice(None)):
    np.testing.assert_allclose(log.times, times[rows], atol=1e-12)
    for found, expected in ((log.positions, Q), (log.velocities, DQ), (log.torques, TAU)):
        np.testing.assert_array_equal(found, expected[rows])


@pytest.mark.parametrize("kind", [*KINDS, "csv", "npz"])
def test_one_log_reads_the_same_in_every_format(kind):
    path = Path(f"run.{kind}")
    if kind == "csv":
        header = ",".join(["t", *(f"{word}_{joint}" for word in ("q", "dq", "tau") for joint in (1, 2, 3))])
        np.savetxt(path, np.c_[T, Q, DQ, TAU], delimiter=",", header=header, comments="")
    elif kind == "npz":
        np.savez(path, times=T, positions=Q, velocities=DQ, torques=TAU)
    else:
        gripper = states(names=["fer_finger_joint1", "fer_finger_joint2"], signals=(-Q, None, None))
        path = write(states(names=[f"fer_{joint}" for joint in JOINTS]) + gripper + states("/head", ["pan"]), kind)
    before, fractions = set(Path().rglob("*")), []
    log = read_joint_log(path, JOINTS, fractions.append)
    assert_motion(log)
    assert (log.name, log.gear, log.units_stated) == (path.name, None, False)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert set(Path().rglob("*")) == before
    assert set(files_of(path)) == (set(path.iterdir()) if path.is_dir() else {path})
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files_of(path)]
    assert log.sha256 == (hashlib.sha256("".join(digests).encode()).hexdigest() if path.is_dir() else digests[0])


@pytest.mark.parametrize(
    "stamps",
    [0 * TICKS, START + 0 * TICKS, START + TICKS // 10**8 * 10**8, START - TICKS, TICKS + START * (T > 0.3)],
    ids=["unset", "frozen", "coarse", "backwards", "set midway"],
)
def test_broken_stamps_give_way_to_the_time_of_recording(stamps):
    assert_motion(read_joint_log(write(states(stamps=stamps)), JOINTS), times=T + (LATE - LATE[0]) / 1e9)


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_a_message_decodes_alike_whatever_came_before_it(ros1, seed):
    """Many of these have the same length, but other names, arrays or byte order."""
    rng, decoder = np.random.default_rng(seed), Decoder(ros1)
    store = typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for number in range(300):
        names, stamp = tuple(rng.permutation(["a", "bc"]).tolist()), int(rng.integers(START))
        arrays = [rng.normal(size=size) for size in rng.choice([0, 2, 2, 1], 3)]
        time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
        header = store.types["std_msgs/msg/Header"](*[number] * ros1, time, "")
        message = store.types[JOINT_STATE](header, list(names), *arrays)
        if ros1:
            raw = store.serialize_ros1(message, JOINT_STATE)
        else:
            raw = store.serialize_cdr(message, JOINT_STATE, little_endian=rng.random() < 0.7)
        values = np.array([array if len(array) == 2 else [np.nan] * 2 for array in arrays])
        assert decoder.decode(bytes(raw)) == (names, stamp, values.tobytes())


def test_a_caller_can_stop_the_reading():
    with pytest.raises(ZeroDivisionError):
        read_joint_log(write(states()), JOINTS, lambda fraction: 1 / fraction)


def test_a_simulated_clock_starts_at_zero():
    assert_motion(read_joint_log(write(states(stamps=TICKS)), JOINTS))


def test_a_stray_unset_stamp_loses_only_its_message():
    kept = np.arange(len(T)) != 7
    log = read_joint_log(write(states(stamps=(START + TICKS) * kept)), JOINTS)
    assert_motion(log, rows=kept)


@pytest.mark.parametrize("absent", [None, 0 * Q, np.nan * Q])
def test_signals_that_a_driver_lacks_are_absent(absent):
    log = read_joint_log(write(states(signals=(Q, absent, absent))), JOINTS)
    np.testing.assert_array_equal(log.positions, Q)
    assert log.velocities is log.torques is None


def test_several_topics_are_listed_and_a_description_chooses():
    write(states() + states("/joint_states_desired", signals=(-Q, -DQ, TAU)))
    with pytest.raises(BadInput, match=r'\(/joint_states, /joint_states_desired\).*topic = "/joint_states"'):
        read_joint_log("run.db3", JOINTS)
    Path("run.toml").write_text('file = "run.db3"\ntopic = "joint_states"')
    assert_motion(read_joint_log("run.toml", JOINTS))
    Path("run.toml").write_text('file = "run.db3"\ntopic = "/joint_state"')
    with pytest.raises(BadInput, match="did you mean '/joint_states'"):
        read_joint_log("run.toml", JOINTS)


def test_two_arms_on_a_topic_need_their_names():
    names = [f"{side}_{joint}" for side in ("left", "right") for joint in JOINTS]
    write(states(names=names, signals=[np.c_[-signal, signal] for signal in (Q, DQ, TAU)]))
    with pytest.raises(BadInput, match="list the log's names as joints"):
        read_joint_log("run.db3", JOINTS)
    Path("run.toml").write_text(f'file = "run.db3"\njoints = {names[3:]}')
    assert_motion(read_joint_log("run.toml", JOINTS))


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], r"none of its topics \(/chatter\)"),
        (states(names=["hip", "knee", "ankle"]), "on /joint_states, the log's joints .*knee.* do not match"),
        (states(signals=(None, DQ, TAU)), "too short"),
    ],
)
def test_a_bag_without_the_motion_says_why(messages, cause):
    with pytest.raises(BadInput, match=cause):
        read_joint_log(write(messages), JOINTS)


@pytest.mark.parametrize("kind", ["db3", "db3 folder"])
def test_any_folder_name_will_do(kind):
    path = write(states(), kind)
    Path("try #2? 100%41 é").mkdir()
    assert_motion(read_joint_log(path.rename("try #2? 100%41 é" / path), JOINTS))


def test_the_parts_of_a_recording_that_lost_its_metadata_are_joined():
    Path("cut").mkdir()
    for number, rows in ((2, slice(30)), (10, slice(30, None))):
        shutil.move(write(states()[rows], name=f"run_{number}"), "cut")
    assert_motion(read_joint_log("cut", JOINTS))
    shutil.move(write(states(), name="other"), "cut")
    with pytest.raises(BadInput, match="several bags"):
        read_joint_log("cut", JOINTS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_bag_is_read_or_refused(kind):
    path, rng, refused = write(states(), kind), np.random.default_rng(5), 0
    files = files_of(path)
    for attempt in range(60):
        file = files[attempt % len(files)]
        whole = file.read_bytes()
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.choice(np.flatnonzero(damaged), 3)] = rng.integers(256, size=3)
        file.write_bytes(damaged[: rng.integers(len(whole)) if attempt % 5 == 0 else None].tobytes())
        try:
            log = read_joint_log(path, JOINTS)
        except BadInput:
            refused += 1
        else:
            assert np.isfinite(log.positions).all()
            assert (np.diff(log.times) > 0).all()
        file.write_bytes(whole)
    assert refused >= 12


@pytest.mark.parametrize(
    ("robot", "joints", "samples", "rate"),
    [
        ("panda", [f"joint{number}" for number in range(1, 8)], 727, 30),
        (
            "ur10",
            [f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")],
            3441,
            125,
        ),
    ],
)
def test_real_bags(shared_data, robot, joints, samples, rate):
    log = read_joint_log(shared_data / f"{robot}_unisa" / f"{robot}_exciting_trajectory.db3", joints)
    assert log.positions.shape == log.velocities.shape == log.torques.shape == (samples, len(joints))
    assert log.times[-1] == pytest.approx((samples - 1) / rate, rel=1e-3)


def test_joints_in_separate_messages_are_brought_to_one_clock():
    late = T + 0.004
    angle = 3 * late[:, None] + 0.3
    third = np.sin(angle), 3 * np.cos(angle), 5 * np.sin(angle) + 3 * np.cos(angle)
    wrist = states(names=JOINTS[2:], stamps=START + TICKS + 4 * 10**6, signals=third)
    log = read_joint_log(write(states(names=JOINTS[:2]) + wrist), JOINTS)
    np.testing.assert_allclose(log.times, T[:-1], atol=1e-9)
    for found, expected in ((log.positions, Q), (log.velocities, DQ), (log.torques, TAU)):
        np.testing.assert_allclose(found, expected[1:], atol=1e-3)


def test_a_database_with_unmerged_messages_is_refused_until_they_are_merged():
    path = write(states())
    with closing(sqlite3.connect(path)) as recorder:
        recorder.executescript(
            "CREATE TABLE late AS SELECT * FROM messages WHERE id > 40; DELETE FROM messages WHERE id > 40;"
            "PRAGMA journal_mode=WAL; INSERT INTO messages SELECT * FROM late;"
        )
        with pytest.raises(BadInput, match=r"still in run\.db3-wal.*wal_checkpoint\(TRUNCATE\)"):
            read_joint_log(path, JOINTS)
        recorder.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert_motion(read_joint_log(path, JOINTS))


@pytest.mark.parametrize("signals", [(Q, DQ, TAU), (Q, None, None)], ids=["velocities", "positions alone"])
@pytest.mark.parametrize("pace", [0.5, 2])
def test_a_simulation_that_lags_or_leads_keeps_its_own_coarse_clock(pace, signals):
    messages = states(stamps=10**11 + TICKS // 10**8 * 10**8, signals=signals)
    messages = [(topic, START + pace * (recorded - START), *rest) for topic, recorded, *rest in messages]
    log = read_joint_log(write(messages), JOINTS)
    np.testing.assert_allclose(log.times, T, atol=1e-9)
    np.testing.assert_array_equal(log.positions, Q)


def test_stamps_that_the_velocities_contradict_give_way_and_a_reset_does_not():
    log = read_joint_log(write(states(stamps=START + 2 * TICKS)), JOINTS)
    assert_motion(log, times=T + (LATE - LATE[0]) / 1e9)
    assert log.notes == ("header.stamp does not keep time, so the time of recording is the clock",)
    with pytest.raises(BadInput, match="clock goes back"):
        read_joint_log(write(states(stamps=TICKS % (3 * 10**8)), name="reset"), JOINTS)


@pytest.mark.parametrize("together", [True, False])
def test_a_stray_publishers_zeros_are_dropped(together):
    zeros = states(stamps=START + TICKS + 10**6, signals=(0 * Q, None, None))[::2]
    apart = states(names=JOINTS[:2]) + states(names=JOINTS[2:], signals=[one[:, 2:] for one in (Q, DQ, TAU)])
    log = read_joint_log(write((states() if together else apart) + zeros), JOINTS)
    assert_motion(log)
    assert log.notes == ("rows from a second source that always sends one pose were dropped (30 of 90)",)


def test_messages_with_only_some_of_the_joints_are_counted():
    log = read_joint_log(write(states()[:50] + states(names=JOINTS[:2])[50:] + states(names=["finger"])), JOINTS)
    assert log.notes == ("messages that lack some of the joints were dropped (10 of 60)",)


@pytest.mark.parametrize("kind", ["zstd folder", "mcap zstd folder", "message folder", "mcap chunk folder", "bz2 bag"])
def test_a_compressed_file_needs_no_folder_and_unpacks_only_so_far(kind, monkeypatch):
    file = files_of(write(states(), kind))[-1]
    assert_motion(read_joint_log(file, JOINTS))
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    swollen = [*states()[:-1], *states(names=[*JOINTS[:2], "x" * 2**24])[-1:]]
    with pytest.raises(BadInput, match="unpacks to more than the limit"):
        read_joint_log(write(swollen, kind, "swollen"), JOINTS)


def left_open(path, cut):
    """A ROS 1 bag as a killed recorder leaves it: no index, no length for its last chunk, and `cut` bytes short."""
    content = bytearray(path.read_bytes())
    with rosbag1.Reader(path) as bag:
        last = bag.chunks[max(bag.chunks)]
    index = content.index(b"index_pos=") + len("index_pos=")
    content[index : index + 8], content[last.datapos - 4 : last.datapos] = bytes(8), bytes(4)
    path.unlink()
    Path(f"{path}.active").write_bytes(content[: last.datapos + last.datasize - cut])
    return Path(f"{path}.active")


@pytest.mark.parametrize(
    ("kind", "cut", "rows"), [("bag", 0, 60), ("bag", 9, 59), ("bag", 170, 59), ("lz4 bag", 0, 60)]
)
def test_a_bag_that_was_never_closed_is_read_to_its_last_whole_message(kind, cut, rows):
    assert_motion(read_joint_log(left_open(write(states(), kind), cut), JOINTS), rows=slice(rows))


def test_the_parts_of_a_split_recording_are_joined():
    Path("split").mkdir()
    for number in range(12):
        part = write(states()[5 * number :][:5], "bag", f"split/arm_2024-03-01-12-{number:02}-07_{number}")
    shutil.copy(part, part.with_suffix(".orig.bag"))
    left_open(part, 0)
    assert_motion(read_joint_log("split", JOINTS))
    write(states(), "bag", "split/arm_2024-03-02-09-00-00_0")
    with pytest.raises(BadInput, match="several bags"):
        read_joint_log("split", JOINTS)


def test_a_bags_second_topic_holds_the_commands():
    bag = write(states() + states("/joint_commands", signals=(Q + 0.1, None, None))[::2])
    log = read_joint_log(bag, JOINTS, commands=True)
    assert log.positions == pytest.approx(Q) and log.commands == pytest.approx(np.repeat(Q[::2] + 0.1, 2, axis=0))
    assert read_joint_log(write(states(), name="alone"), JOINTS, commands=True).commands is None
