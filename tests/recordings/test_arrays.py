"""Joint logs as Parquet, HDF5, MATLAB and NumPy files. All are synthetic, but for the SO-101's."""

import pickle
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.io import savemat

from simlab.errors import BadInput
from simlab.recordings.joints import check_positions, read_joint_log
from simlab.recordings.tables import read_arrays

JOINTS = ["hip", "knee", "ankle"]
T = np.arange(200) / 100
Q = np.sin(T[:, None] * [1, 2, 3] + 0.3)
TAU = 5 * Q + 1


def to_parquet(columns, **options):
    lists = {
        name: one.tolist() if np.ndim(one) == 2 and hasattr(one, "tolist") else one for name, one in columns.items()
    }
    parquet.write_table(pa.table(lists), "log.parquet", **options)
    return "log.parquet"


def to_hdf5(arrays, attributes=None, name="log.hdf5", **options):
    with h5py.File(name, "w", **options) as file:
        for key, array in arrays.items():
            file[key] = array
        for (key, attribute), value in (attributes or {}).items():
            file[key].attrs[attribute] = value
    return name


def to_mat(variables, more=b"", **options):
    savemat("log.mat", variables, **options)
    Path("log.mat").write_bytes(Path("log.mat").read_bytes() + more)
    return "log.mat"


def to_mat_73():
    """The layout of MATLAB's `save -v7.3`, for a structure with a cell array of names."""
    numbers = {"log/t": T[None], "log/q": Q[:, ::-1].T, "log/tau": TAU[:, ::-1].T}
    letters = {f"#refs#/{name}": np.array([[ord(letter)] for letter in name], np.uint16) for name in JOINTS}
    classes = dict.fromkeys(numbers, "double") | dict.fromkeys(letters, "char")
    attributes = {(name, "MATLAB_class"): np.bytes_(kind) for name, kind in classes.items()}
    with h5py.File(to_hdf5(numbers | letters, attributes, "log.mat", userblock_size=512), "a") as file:
        file["log/joint_names"] = np.array([[file[name].ref] for name in reversed(letters)], h5py.ref_dtype)
        file["log/joint_names"].attrs["MATLAB_class"] = np.bytes_("cell")
    with Path("log.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return "log.mat"


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def matlab_string(name):
    """A variable that holds an object."""
    inner = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
    names = b"".join(element(1, text) for text in (name, b"MCOS", b"string"))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, inner + element(6, bytes(4))))


def to_npy(array):
    np.save("log.npy", array)
    return "log.npy"


RECORDS = np.rec.fromarrays([T, *Q.T, *TAU.T], names="time,q1,q2,q3,tau1,tau2,tau3")
SAME_LOG = {
    "parquet columns": lambda: to_parquet(
        {name: RECORDS[name] for name in RECORDS.dtype.names}
        | {
            "note": ["x" * 99] * 200,
            "tags": pa.array([[]] * 200, pa.list_(pa.string())),
            "time": [f"12:00:{t:05.2f}" for t in T],
        },
        row_group_size=70,
    ),
    "parquet lists": lambda: to_parquet(
        {"timestamp": T, "action": -Q, "observation.state": Q, "observation.effort": TAU, "image": [b"\xff"] * 200}
    ),
    "parquet messages": lambda: to_parquet(
        {
            "time": np.datetime64("2024-03-01T12:00:00") + np.arange(200) * np.timedelta64(10, "ms"),
            "state": [
                {"name": JOINTS[::-1], "position": q[::-1], "effort": tau[::-1]} for q, tau in zip(Q, TAU, strict=True)
            ],
        },
        compression="zstd",
    ),
    "hdf5": lambda: to_hdf5(
        {"time": T, "observations/qpos": np.degrees(Q[:, ::-1]), "observations/effort": TAU[:, ::-1], "action": -Q}
        | {"observations/images": np.zeros((200, 40, 40), np.uint8), "alias": h5py.SoftLink("/observations/qpos")},
        {("observations/qpos", "units"): "deg", ("/", "joint_names"): JOINTS[::-1]},
    ),
    "hdf5 records": lambda: to_hdf5({"robot0/log": RECORDS}),
    "mat structure": lambda: to_mat(
        {"run2": {"t": T, "q": Q.T[::-1], "tau": TAU[:, ::-1], "joints": np.array(JOINTS[::-1], object)}, "file": 1},
        matlab_string(b"author"),
        do_compression=True,
    ),
    "mat 4": lambda: to_mat({"time": T, "q": Q, "tau": TAU}, format="4"),
    "mat 7.3": to_mat_73,
    "npy records": lambda: to_npy(RECORDS),
}


@pytest.mark.parametrize("form", SAME_LOG)
def test_every_format_gives_the_same_log(form):
    log = read_joint_log(SAME_LOG[form](), JOINTS)
    np.testing.assert_allclose(log.times, T, atol=1e-6)
    np.testing.assert_allclose(np.c_[log.positions, log.torques], np.c_[Q, TAU], atol=1e-12)
    assert log.notes == ()


def test_a_lone_array_is_a_table_with_no_header():
    np.testing.assert_array_equal(read_joint_log(to_npy(np.c_[T, Q]), JOINTS).positions, Q)
    with pytest.raises(BadInput, match="not a rising clock"):
        read_joint_log(to_npy(np.c_[Q, T]), JOINTS)


def test_nulls_and_short_lists_are_incomplete_rows():
    positions = [None, [0.1, 0.2], [0.1, None, 0.3], *Q[3:].tolist()]
    log = read_joint_log(to_parquet({"time": T, "q": pa.array(positions)}), JOINTS)
    np.testing.assert_array_equal(log.positions, Q[3:])
    assert log.notes == ("incomplete rows were dropped (3 of 200)",)


def to_npz(**arrays):
    np.savez("log.npz", **arrays)
    return "log.npz"


HALVES = {2: slice(120), 10: slice(120, None)}
IN_EPISODES = {
    "parquet": lambda: to_parquet({"timestamp": T % 1.2, "episode_index": T // 1.2, "observation.state": Q}),
    "named": lambda: to_parquet({"timestamp": T, "episode": ["b"] * 120 + ["a"] * 80, "q": Q}),
    "groups": lambda: to_hdf5(
        {f"data/demo_{n}/{name}": one[rows] for n, rows in HALVES.items() for name, one in (("t", T), ("obs/qpos", Q))}
    ),
    "ends": lambda: to_npz(time=T, qpos=Q, episode_ends=[120, 200]),
}


@pytest.mark.parametrize("form", IN_EPISODES)
def test_episodes_stay_apart(form):
    first, second = read_joint_log(IN_EPISODES[form](), JOINTS).episodes()
    np.testing.assert_allclose(np.c_[first.times, first.positions], np.c_[T, Q][:120], atol=1e-9)
    np.testing.assert_allclose(np.c_[second.times, second.positions], np.c_[T[:80], Q[120:]], atol=1e-9)


def test_a_real_lerobot_file_has_its_episodes_and_is_not_taken_for_radians(shared_data):
    joints = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
    log = read_joint_log(shared_data / "so101/log/data/chunk-000/file-000.parquet", joints)
    assert [len(one.times) for one in log.episodes()] == [373, 374, 372, 373]
    assert log.episodes()[1].times[-1] == pytest.approx(373 / 30)
    with pytest.raises(BadInput, match="-100 to 100"):
        check_positions(log, joints, np.full(6, -1.9), np.full(6, 1.9))


def test_names_that_cannot_be_read_are_not_passed_over():
    with pytest.raises(BadInput, match="MATLAB object"):
        read_joint_log(to_mat({"t": T, "q": Q}, matlab_string(b"joint_names") + matlab_string(b"author")), JOINTS)
    with pytest.raises(BadInput, match="changes from row to row"):
        read_joint_log(to_parquet({"t": T, "q": Q, "name": pa.array([JOINTS, JOINTS[::-1]] * 100)}), JOINTS)


@pytest.mark.parametrize("way", ["link", "virtual", "storage"])
def test_an_hdf5_file_reaches_no_other_file(way):
    to_hdf5({"q": Q}, name="other.h5")
    Q.tofile("other.raw")
    with h5py.File(to_hdf5({"time": T}), "a") as file:
        if way == "link":
            file["q"] = h5py.ExternalLink("other.h5", "q")
        elif way == "storage":
            file.create_dataset("q", Q.shape, float, external=[("other.raw", 0, Q.nbytes)])
        else:
            layout = h5py.VirtualLayout(Q.shape, float)
            layout[:] = h5py.VirtualSource("other.h5", "q", Q.shape)
            file.create_virtual_dataset("q", layout)
    with pytest.raises(BadInput, match="lies in another file"):
        read_joint_log("log.hdf5", JOINTS)


class MakesAFolder:
    def __reduce__(self):
        return Path.mkdir, (Path("made"),)


def test_a_pickle_is_never_loaded():
    Path("plain.npy").write_bytes(pickle.dumps(MakesAFolder()))
    for path in to_npy(np.array([MakesAFolder()])), "plain.npy":
        with pytest.raises(BadInput, match="no pickle is ever loaded"):
            read_arrays(path)
    assert not Path("made").exists()


def hollow_hdf5():
    with h5py.File("log.hdf5", "w") as file:
        file.create_dataset("q", (10**8, 3), float, compression="gzip")
    return "log.hdf5"


def hollow_mat():
    """A cell array that declares two thousand million cells."""
    cells = element(6, struct.pack("<II", 1, 0)) + element(5, struct.pack("<ii", 2**30, 2)) + element(1, b"c")
    packed = zlib.compress(element(14, cells))
    return to_mat({"t": T}, struct.pack("<II", 15, len(packed)) + packed)


def hollow_parquet():
    table = pa.table({"q": np.zeros(2**20, bool)})
    with parquet.ParquetWriter("log.parquet", table.schema) as writer:
        for _ in range(40):
            writer.write_table(table)
    return "log.parquet"


@pytest.mark.parametrize("write", [hollow_hdf5, hollow_mat, hollow_parquet])
def test_a_small_file_that_unpacks_to_gigabytes_is_refused(write):
    path = write()
    assert Path(path).stat().st_size < 2 * 10**5
    with pytest.raises(BadInput, match="unpacks to more than the limit of 256 MiB"):
        read_arrays(path)


def test_a_file_that_crashes_its_library_is_refused():
    content = bytearray(Path(to_mat({"t": T})).read_bytes())
    content[content.index(struct.pack("<II", 9, T.nbytes))] = 0  # the values' type, which SciPy looks up unchecked
    Path("log.mat").write_bytes(content)
    with pytest.raises(BadInput, match="damaged"):
        read_arrays("log.mat")


@pytest.mark.parametrize("suffix", ["parquet", "h5", "npy"])
def test_a_file_of_another_format_is_refused(suffix):
    Path(f"log.{suffix}").write_text("time,q1\n0,1\n")
    with pytest.raises(BadInput, match="damaged or not"):
        read_arrays(f"log.{suffix}")
