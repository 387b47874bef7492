"""Recordings: their frames, their manifest, and what ends them."""

import json
from itertools import count
from pathlib import Path

import pytest

from simlab.errors import BadInput
from simlab.live import record
from simlab.live.record import FrameRecorder

FOLDER = Path("film")


def start(every_steps=1, max_frames=300, capture=None):
    numbers = count()
    return FrameRecorder(FOLDER, capture or (lambda: b"picture %d" % next(numbers)), every_steps, max_frames, 1.0)


def run(recorder, steps):
    for step in range(1, steps + 1):
        recorder.after_step(1 + step / 4)
    return recorder.status()


def manifest():
    return json.loads((FOLDER / "manifest.json").read_text())


def test_it_stops_at_the_frame_limit_with_the_right_times():
    recorder = start(every_steps=2, max_frames=3)
    assert (recorder.status()["frame_count"], recorder.status()["stop_reason"]) == (1, None)
    status = run(recorder, 20)
    recorder.stop()
    assert status == recorder.status()
    assert status == {"directory": str(FOLDER.absolute()), "frame_count": 3, "stop_reason": "max_frames", "error": None}
    assert manifest()["version"] == 1
    frames = [(frame["step"], frame["time"], (FOLDER / frame["file"]).read_bytes()) for frame in manifest()["frames"]]
    assert frames == [(0, 1.0, b"picture 0"), (2, 1.5, b"picture 1"), (4, 2.0, b"picture 2")]
    assert len(list(FOLDER.iterdir())) == 4


def test_stopping_ends_it():
    (recorder := start()).stop()
    assert run(recorder, 3)["frame_count"] == 1
    assert manifest()["stop_reason"] == "stopped"


def test_the_size_limit_is_never_passed(monkeypatch):
    monkeypatch.setattr(record, "MAX_BYTES", 20)
    status = run(start(), 5)
    assert (status["frame_count"], status["stop_reason"]) == (2, "max_bytes")


def test_a_capture_error_ends_it_and_keeps_the_frames():
    status = run(start(capture=[b"a", b"b"].pop), 5)
    assert (status["frame_count"], status["stop_reason"]) == (2, "capture_error")
    assert manifest()["error"] == status["error"] == "IndexError: pop from empty list"


def test_it_never_overwrites():
    recorder = start()
    with pytest.raises(BadInput, match="already exists"):
        start()
    for name in "frame-0001.png", "manifest.json":
        (FOLDER / name).write_text("mine")
    status = run(recorder, 2)
    assert status["stop_reason"] == "write_error"
    assert "the manifest was not written" in status["error"]
    assert [file.read_text() for file in sorted(FOLDER.iterdir())] == ["picture 0", "mine", "mine"]


@pytest.mark.parametrize("bad", [{"every_steps": 0}, {"every_steps": 1.5}, {"max_frames": 1001}])
def test_bad_arguments_write_nothing(bad):
    with pytest.raises(BadInput, match=next(iter(bad))):
        start(**bad)
    assert not FOLDER.exists()
