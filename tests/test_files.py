"""Nothing is overwritten, and nothing is left half written."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from simlab.errors import BadInput
from simlab.files import check_writable, new_run_folder, read_bytes, read_text, write_new

NAMES = [Path("out", name) for name in "abc"]


def on_disk():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_files_are_written_with_their_folders_and_nothing_else():
    files = {Path("a/b/one"): b"1", Path("two"): b""}
    write_new(files)
    assert on_disk() == files


def test_one_file_in_the_way_stops_them_all():
    write_new({NAMES[1]: b"old"})
    with pytest.raises(BadInput, match="b already exists"):
        write_new(dict.fromkeys(NAMES, b"new"))
    assert on_disk() == {NAMES[1]: b"old"}


@pytest.mark.parametrize("call", ["fsync", "link"])
@pytest.mark.parametrize("completed", [0, 2])
def test_an_interruption_leaves_nothing(call, completed, monkeypatch):
    real, turns = getattr(os, call), iter(range(completed))

    def interrupted(*arguments):
        if next(turns, None) is None:
            raise KeyboardInterrupt
        real(*arguments)

    monkeypatch.setattr(os, call, interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_new(dict.fromkeys(NAMES, b"new"))
    assert list(Path("out").iterdir()) == []


def test_a_file_system_without_hard_links_will_do(monkeypatch):
    def unsupported(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", unsupported)
    write_new(dict.fromkeys(NAMES, b"new"))
    assert on_disk() == dict.fromkeys(NAMES, b"new")


def test_of_writers_racing_into_one_folder_exactly_one_wins_it_all():
    def write(content):
        with suppress(BadInput):
            write_new(dict.fromkeys(NAMES, content))
            return content

    with ThreadPoolExecutor(8) as pool:
        [winner] = filter(None, pool.map(write, [b"%d" % writer for writer in range(8)]))
    assert on_disk() == dict.fromkeys(NAMES, winner)


def test_every_run_gets_a_folder_of_its_own():
    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(new_run_folder, ["run"] * 8))
    assert sorted(folders) == sorted(Path("runs").iterdir())


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["dangling"], "already exists"),
        (["dangling/a"], "dangling is not a folder"),
        (["file/deep/a"], "file is not a folder"),
        (["a", "./new/../a"], "two files would be written"),
    ],
)
def test_a_place_that_cannot_be_written_is_found_beforehand(paths, cause):
    Path("file").touch()
    Path("dangling").symlink_to("nowhere")
    with pytest.raises(BadInput, match=cause):
        check_writable(map(Path, paths))


def test_text_is_utf8_with_or_without_a_mark():
    Path("marked").write_text("µ", encoding="utf-8-sig")
    Path("wide").write_text("µ", encoding="utf-16")
    assert read_text("marked") == "µ"
    with pytest.raises(BadInput, match="wide is not UTF-8"):
        read_text("wide")


@pytest.mark.parametrize(("path", "cause"), [("absent", "No such file"), (".", "directory"), ("long", "the limit")])
def test_a_file_that_cannot_be_read_is_named_with_the_cause(path, cause):
    Path("long").write_bytes(b"12345")
    with pytest.raises(BadInput, match=cause):
        read_bytes(path, 4)
