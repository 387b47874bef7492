"""What a live session promises, on both engines, through a real MCP client."""

import base64
import io
import json
import stat
import threading
from pathlib import Path

import httpx2
import numpy as np
import pytest
from PIL import Image

KERNEL = """
import warp as wp
@wp.kernel
def double(values: wp.array[float]):
    values[wp.tid()] *= 2.0
"""
LAUNCH = "a = wp.array([1.0, 2.0], dtype=float, device='cpu'); wp.launch(double, 2, [a], device='cpu'); a.numpy()"
FROM_ABOVE = {"eye": [0, 0, 3], "target": [0, 0, 1], "up": [0, 1, 0]}
NO_ENGINE_INVOLVED = pytest.mark.parametrize("ball", ["mujoco"], indirect=True)


def test_definitions_persist_and_a_broken_kernel_leaves_the_others_usable(live):
    live.value("from dataclasses import dataclass\n@dataclass\nclass Gains:\n    kp: float\ndef twice(x): return 2 * x")
    live.value(KERNEL)
    live.do("reset")
    assert live.value("twice(Gains(4.0).kp)") == 8
    assert live.value("import inspect; inspect.getsource(twice)") == "def twice(x): return 2 * x\n"
    assert live.value(LAUNCH) == [2, 4]
    broken = "@wp.kernel\ndef broken(a: wp.array[float]):\n    a[0] = missing\nwp.launch(broken, 1, [a], device='cpu')"
    assert "missing" in live.refusal("execute", code=broken)
    assert live.value(LAUNCH) == [2, 4]
    assert {"Gains", "twice", "double"} <= set(live.call("describe")["variables"])


def test_the_state_is_current_after_each_step_in_a_cell(live, ball):
    heights = live.value(f"[(session.dispatch('step'), float({ball.height}))[1] for _ in range(3)]")
    assert 1 - np.array(heights) == pytest.approx(9.81e-6 * np.array([1, 3, 6]), rel=0.02)


@NO_ENGINE_INVOLVED
def test_result_wins_and_does_not_leak(live):
    assert live.value("result = 1\n2") == 1
    assert live.value("3") == 3
    assert live.value("x = 4") is None


@NO_ENGINE_INVOLVED
def test_floods_are_cut_and_a_repr_is_never_called(live):
    reply = live.call("execute", code="print('x' * 10**6)")
    assert reply["truncated"] and len(reply["stdout"]) <= 16_384
    reply = live.call("execute", code="calls = []\nclass Odd:\n    def __repr__(self): calls.append(1)\nOdd()")
    assert "Odd" in reply["result_repr"] and live.value("calls") == []


def test_an_unencodable_result_keeps_the_effects(live):
    assert "do not repeat" in live.refusal("execute", code="session.dispatch('step'); result = object()")
    status = live.call("describe")
    assert (status["frame"], status["valid"]) == (1, True)


@pytest.mark.parametrize("failure", ["raise ValueError('no good')", "raise SystemExit('no good')"])
def test_a_cell_that_raises_is_rolled_back(live, ball, failure):
    live.do("step", count=5)
    look = f"[{ball.height}, {ball.masses}, session.time, session.frame]"
    before, patch = live.value(look), {"field": "body_mass", "indices": [ball.body], "values": [7]}
    text = live.refusal(
        "execute",
        code=f"session.dispatch('edit', {{'patches': [{patch}, {ball.gravity}]}}); {ball.masses}[-1] += 1; kept = 1\n"
        f"session.dispatch('step', {{'count': 20}}); print('.' * 3000, 'so far')\n{failure}",
    )
    assert all(part in text for part in ("no good", "line 3", "so far", "Rolled back"))
    assert live.value(look) == before and live.value("kept") == 1
    live.do("step", count=5)
    went_on = live.value(look)
    live.do("reset")
    live.do("step", count=10)
    assert live.value(look) == went_on
    live.call("rebuild")
    live.do("step", count=10)
    assert live.value(look) == went_on


def test_a_failed_rollback_refuses_steps_until_acknowledged_or_rebuilt(live, ball):
    step = "session.dispatch('step')['frame']"
    for cure in ("acknowledge", "rebuild"):
        assert "Rollback was impossible" in live.refusal("execute", code=f"{ball.replace}; 1 / 0")
        assert "invalid" in live.refusal("execute", code=step)
        assert "invalid" in live.refusal("observe")
        assert "invalid" in live.refusal("execute", code=step, recovery="inspect")
        assert "invalid" in live.refusal("execute", code="session.dispatch('reset')", recovery="inspect")
        assert "still invalid" in live.refusal("execute", code="1 / 0", recovery="acknowledge")
        assert not live.call("execute", code="session.dispatch('query')", recovery="inspect")["valid"]
        status = live.call("rebuild") if cure == "rebuild" else live.call("execute", code="", recovery=cure)
        assert status["valid"] and status["paused"]
        assert live.value(step) == 1


def test_one_bad_patch_writes_nothing_and_a_good_edit_matches_a_fresh_model(live, ball):
    def drop():
        live.do("reset")
        live.do("edit", patches=[{"root": "control", "field": ball.control, "values": [1, 0, 3, 0.01, 0, 0]}])
        live.do("step", count=60)
        return np.ravel(live.do("query", field=ball.position)["values"])

    live.call("rebuild", arguments={"height": 0.105})
    good, light = {"field": "body_mass", "indices": [ball.body], "values": [5]}, drop()
    assert "patch 1" in live.refused("edit", patches=[good, {"field": "body_mass", "indices": [9], "values": [1]}])
    assert np.array_equal(drop(), light)
    assert live.do("edit", patches=[good])["flags"] in (["mj_setConst"], ["BODY_INERTIAL_PROPERTIES"])
    edited = drop()
    live.call("rebuild", arguments={"height": 0.105, "mass": 5})
    assert edited == pytest.approx(drop(), abs=1e-6) and edited != pytest.approx(light, abs=1e-4)


def test_restore_returns_the_checkpoints_state_and_time(live, ball):
    live.do("step", count=10)
    live.do("checkpoint", name="early")
    height = live.value(ball.height)
    live.do("step", count=10)
    status = live.value("session.dispatch('play'); session.dispatch('restore', {'name': 'early'})")
    assert (status["time"], status["frame"], status["paused"]) == (pytest.approx(0.01), 10, True)
    assert live.value(ball.height) == height


@NO_ENGINE_INVOLVED
def test_an_expired_request_never_runs_and_an_abandoned_reply_goes_to_no_one(live):
    live.session.began, live.session.go = threading.Event(), threading.Event()
    busy = live.start("execute", code="ran = []; session.began.set(); session.go.wait(30); ran.append('busy'); 'old'")
    assert live.session.began.wait(30)
    assert "never run" in live.refusal("execute", code="ran.append('late')", timeout=0.05)
    busy.cancel()
    following = live.start("execute", code="ran")
    live.session.go.set()
    assert following.result(30).structured_content["result"] == ["busy"]


@NO_ENGINE_INVOLVED
def test_every_request_needs_the_token_of_a_private_file(launch):
    live = launch()
    address = json.loads(live.file.read_text())
    assert set(address) == {"format", "version", "url", "token", "pid"}
    assert address["url"].startswith("http://127.0.0.1:")
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        assert httpx2.post(address["url"], json={}, headers=headers, trust_env=False).status_code == 401
    assert stat.S_IMODE(live.file.stat().st_mode) == 0o600
    live.session.close()
    assert not live.file.exists()


def test_by_default_python_is_off_and_pictures_work(launch):
    live = launch()
    assert {tool.name for tool in live.portal.call(live.client.list_tools).tools} == {"describe", "observe", "rebuild"}
    assert live.refusal("execute", code="open('ran', 'w')") and not Path("ran").exists()
    image = live.reply("observe").content[0]
    assert Image.open(io.BytesIO(base64.b64decode(image.data))).size == (640, 480)
    assert "cannot rebuild" in live.refusal("rebuild")


def test_depth_and_pick_match_the_ball(live, ball):
    seen = live.call("observe", **FROM_ABOVE, width=65, height=65, channel="depth", raw=True, pick=[[32, 32], [0, 0]])
    middle, corner = seen["picks"]
    assert (middle["shape_id"], middle["body_id"], middle["label"]) == (ball.shape, ball.body, "ball")
    assert corner["shape_id"] == ball.ground
    assert np.load(seen["raw_file"])["depth"][32, 32] == pytest.approx(1.9, abs=1e-4) == seen["depth"]["min"]
    assert (seen["time"], seen["frame"]) == (0, 0)


def test_a_picture_over_a_mebibyte_arrives(live):
    beads = np.random.default_rng(0).uniform([-1.3, -1.3, 0.8], [1.3, 1.3, 1], (300, 3))
    live.call("rebuild", arguments={"beads": beads.tolist()})
    view = FROM_ABOVE | {"width": 2048, "height": 2048, "channel": "normal"}
    png = base64.b64decode(live.reply("observe", **view).content[0].data)
    assert len(png) > 2**20 and Image.open(io.BytesIO(png)).size == (2048, 2048)


def test_a_recording_stops_at_its_last_frame_with_the_right_times(live):
    live.do("step", count=2)
    live.do("record", action="start", every_steps=3, max_frames=4, width=32, height=24)
    assert live.do("step", count=20)["frame"] == 22
    status = live.do("record")
    assert (status["frame_count"], status["stop_reason"]) == (4, "max_frames")
    frames = json.loads(Path(status["directory"], "manifest.json").read_text())["frames"]
    assert [frame["time"] for frame in frames] == pytest.approx([0.002, 0.005, 0.008, 0.011])
    assert len(list(Path(status["directory"]).glob("*.png"))) == 4


def test_a_resting_ball_touches_the_ground(live, ball):
    assert live.do("contacts")["count"] == 0
    live.call("rebuild", arguments={"height": 0.1})
    live.do("step", count=150)
    for refresh in (True, False):
        found = live.do("contacts", body=ball.body, refresh=refresh)
        (contact,) = found["contacts"]
        ground = contact["shapes"].index(ball.ground)
        height = live.value(ball.height)
        assert contact["bodies"][1 - ground] == ball.body and not found["possible_overflow"]
        assert contact["normal"] == pytest.approx([0, 0, 1 - 2 * ground], abs=1e-5)
        assert contact["points"][ground] == pytest.approx([0, 0, 0], abs=1e-4)
        assert contact["gap"] == pytest.approx(height - 0.1, abs=1e-4) and -0.02 < contact["gap"] < 0
    assert live.call("observe", contacts=True, width=64, height=48)["contacts_marked"] == 1
