"""What is not a sound pack is refused with its cause, in bounded memory, and nothing is unpacked."""

import os
import stat
import struct
import tracemalloc
import zipfile
from pathlib import Path

import pytest

import simlab
from simlab.errors import BadPack
from simlab.packs.contents import describe_pack

MIB = 2**20


def assert_refused(path, cause):
    before = sorted(Path().rglob("*"))
    tracemalloc.start()
    try:
        report = simlab.verify_pack(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not report and (report.integrity.status, report.reproduction.status) == ("failed", "not checked")
    assert cause in report.integrity.detail
    assert peak < 32 * MIB
    for read in (simlab.load_skill, describe_pack):
        with pytest.raises(BadPack, match="is not a sound skill pack"):
            read(path)
    assert sorted(Path().rglob("*")) == before


def append(path, entry, content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(entry, content, compression, compresslevel=1)
    return path


def patch_last_entry(path, offset, form, value):
    """Overwrite a field of the last member's record in the zip's directory."""
    content = bytearray(path.read_bytes())
    struct.pack_into(form, content, content.rindex(b"PK\x01\x02") + offset, value)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("kept", [0, 3, 1000, -30, -1])
def test_truncated(kept, pack):
    Path("cut.zip").write_bytes(pack.read_bytes()[:kept])
    assert_refused("cut.zip", "truncated, damaged or not a zip")


@pytest.mark.parametrize("rehash", [False, True])
def test_missing_member(rehash, slim):
    del slim["traces.npz"]
    assert_refused(slim.forged() if rehash else slim.zipped(), "members are missing: 'traces.npz'")


def test_missing_manifest(slim):
    del slim["manifest.json"]
    assert_refused(slim.zipped(), "manifest.json is missing")


def test_nothing_but_a_manifest(slim):
    assert_refused(append("lone.zip", "manifest.json", slim["manifest.json"]), "members are missing")


def test_altered_member(slim):
    assert_refused(slim.put("evidence.json", "passed", value=False).zipped(), "match their hashes: 'evidence.json'")


def test_extra_member(slim):
    assert_refused(append(slim.zipped(), "notes.txt", b""), "does not list: 'notes.txt'")


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["policy.json", "POLICY.JSON"])
def test_repeated_member(name, slim):
    assert_refused(append(slim.zipped(), name, slim["policy.json"]), "is repeated")


@pytest.mark.parametrize("name", ["../out", "simlab/../../out", "/out", "..\\out", "C:out", "a//b", "a\nb"])
def test_path_that_leaves_the_folder(name, slim):
    slim[name] = b""
    assert_refused(slim.forged(), "outside the pack's folder")


def test_link(slim):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert_refused(append(slim.zipped(), link, b"policy.json"), "'link' is a link")


def test_link_in_an_unpacked_pack(unpacked):
    (unpacked / "policy.json").symlink_to((unpacked / "policy.json").rename("policy.json").absolute())
    assert_refused(unpacked, "members are links: 'policy.json'")


@pytest.mark.parametrize(("name", "cause"), [("../out", "outside the pack's folder"), ("x" * 300, "are missing")])
def test_bad_name_in_an_unpacked_manifest(name, cause, unpacked, draft):
    draft.put("manifest.json", "sha256", name, value="0")
    (unpacked / "manifest.json").write_bytes(draft["manifest.json"])
    assert_refused(unpacked, cause)


def test_newer_format(slim):
    slim.put("manifest.json", "version", value=3).put("manifest.json", "novelty", value=[])
    assert_refused(slim.zipped(), "version 3, is newer than this simlab reads; upgrade")


def test_file_past_the_size_limit(slim):
    os.truncate(path := slim.zipped(), 64 * MIB + 1)
    assert_refused(path, "limit of 64 MiB")


def test_contents_past_the_size_limit(slim):
    assert_refused(patch_last_entry(slim.zipped(), 24, "<I", 3 * 2**30), "limit of 128 MiB")


def test_member_that_inflates_past_its_declared_size(slim):
    path = append(slim.zipped(), "zeros", bytes(100 * MIB), zipfile.ZIP_DEFLATED)
    assert_refused(patch_last_entry(path, 24, "<I", 100), "damaged")


def test_too_many_members(slim):
    slim |= {f"{number}": b"" for number in range(5001)}
    assert_refused(slim.zipped(), "more than 5,000 members")


def test_other_compression(slim):
    assert_refused(append(slim.zipped(), "zeros", bytes(9), zipfile.ZIP_BZIP2), "neither stored nor deflated")


def test_encrypted_member(slim):
    assert_refused(patch_last_entry(slim.zipped(), 8, "<H", 1), "encrypted")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [(b"[" + b"[0]," * MIB + b"0]", "more than the limit of 20,000 values"), (b"[" * 5000, "recursion limit")],
    ids=["wide", "deep"],
)
def test_manifest_that_would_swell_when_parsed(manifest, cause, slim):
    slim["manifest.json"] = manifest
    assert_refused(slim.zipped(), cause)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        (b"NaN", "NaN|finite"),
        (b"1e999", "NaN|finite"),
        (b"0," * MIB + b"0", "1,000,000 values"),
        (b"{" + b'"a": 0,' * 10_000 + b'"b": 0}', "10,000 keys"),
        (b'{"a": 0, "a": 1}', "repeated key"),
    ],
    ids=["nan", "infinite", "wide", "many keys", "repeated key"],
)
def test_member_that_is_not_plain_data(limit, cause, slim):
    slim["limits.json"] = b'{"limits": {"length": [%b]}}' % limit
    with pytest.raises(BadPack, match=rf"limits\.json.*({cause})"):
        describe_pack(slim.forged())


def test_a_long_list_of_wrong_episodes_is_refused_at_its_first():
    from simlab.packs.documents import read_document
    from simlab.tuning.evidence import Evidence

    with pytest.raises(ValueError) as refusal:
        Evidence.model_validate_json(b'{"episodes": [' + b"{}," * 1000 + b"{}]}")
    assert refusal.value.error_count() < 20
    with pytest.raises(ValueError, match="missing"):
        read_document(b'{"episodes": [' + b"{}," * 200_000 + b"{}]}", "evidence.json", Evidence)
