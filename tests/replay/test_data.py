import base64
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from simlab.replay.peaks import telling_frames
from simlab.replay.tracks import Track, pack_tracks
from simlab.tuning.evidence import Round

from .synthetic import cable, hand, plain, trained


def decode(blob):
    values = np.frombuffer(base64.b64decode(blob["base64"]), np.dtype(blob["type"]).newbyteorder("<"))
    return blob.get("offset", 0) + blob.get("scale", 1) * values


def unpack(track, name):
    packed, frames = track["arrays"][name], len(decode(track["time"]))
    columns = np.hstack([np.tile(decode(packed["still"]), (frames, 1)), decode(packed["moving"]).reshape(frames, -1)])
    return columns[:, decode(packed["sources"])].reshape(frames, *packed["shape"])


def packed(array, room=10**7):
    track = Track(np.arange(len(array), dtype=float), {"array": array}, resolution=1e-4)
    return pack_tracks({"result": track}, room)["result"]


def test_data_is_plain_json():
    data = trained().data()
    assert json.loads(json.dumps(data, allow_nan=False)) == data


def test_data_ignores_the_order_of_the_traces():
    def backward(value):
        return {key: backward(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    run = trained()
    assert json.dumps(replace(run, traces=backward(run.traces)).data()) == json.dumps(run.data())


@pytest.mark.parametrize("whose", ["result", "baseline"])
@pytest.mark.parametrize("name", ["scene/body/capsules", "signal/distance"])
def test_a_changed_trace_changes_the_data(whose, name):
    run = trained(episodes=1)
    before = run.data()
    run.traces[whose][200][name][40, 0] += 0.001
    assert run.data() != before


def test_a_cable_comes_back_within_ten_microns():
    capsules = cable(200, 301, True)["scene/body/capsules"]
    np.testing.assert_allclose(unpack(packed(capsules), "array"), capsules, atol=1e-5)


def test_still_and_repeated_numbers_are_stored_once():
    capsules = cable(201, 100, True)["scene/body/capsules"]
    assert decode(packed(capsules)["arrays"]["array"]["moving"]).size == 100 * 20 * 3


def test_a_blow_up_does_not_blur_the_frames_before_it():
    capsules = cable(200, 10, True)["scene/body/capsules"]
    capsules[-1, :, 0], capsules[-1, :, 1] = 1.7e308, -1.7e308
    restored = unpack(packed(capsules), "array")
    assert np.isfinite(restored).all()
    np.testing.assert_allclose(restored[:-1], capsules[:-1], atol=1e-6)


@pytest.mark.parametrize("room", [0, 5_000, 20_000])
def test_thinning_keeps_the_first_and_the_last_frame(room):
    capsules = cable(200, 301, True)["scene/body/capsules"]
    track = packed(capsules, room)
    frames = decode(track["time"]).astype(int)
    assert (frames[0], frames[-1], track["recorded"]) == (0, 300, 301)
    assert len(frames) < 301
    np.testing.assert_allclose(unpack(track, "array"), capsules[frames], atol=1e-5)


@pytest.mark.parametrize(("motion", "frames"), [(cable, 301), (hand, 151), (hand, 1001)])
def test_ten_episodes_take_under_two_megabytes(motion, frames):
    weights = np.random.default_rng(0).normal(size=20_000).tolist()
    run = trained(motion, frames=frames).with_evidence(parameters={"weights": weights})
    assert len(run.data()["recordings"]) == 10
    assert len(run.page().encode()) < 2_000_000


def test_a_huge_run_stays_under_five_megabytes_and_keeps_its_failures():
    run = trained(hand, episodes=30_000, traced=50)
    last = run.evidence.episodes[-1].model_copy(update={"success": False, "reason": "missed"})
    run = run.with_evidence(episodes=[*run.evidence.episodes[:-1], last])
    data = run.data()
    assert len(run.page().encode()) < 5_000_000
    assert [recording["seed"] for recording in data["recordings"]][:2] == ["207", "203"]
    assert len(data["episodes"]["rows"]) < data["episodes"]["count"] == 30_000
    assert "missed" in [row["reason"] for row in data["episodes"]["rows"][:3]]


def test_only_the_longest_parameter_is_cut():
    parameters = {"weights": np.ones((100, 100)).tolist(), "bias": [0.1] * 100, "gain": 1 / 3}
    weights, bias, gain = plain().with_evidence(parameters=parameters).data()["parameters"]
    assert (weights["shape"], len(weights["values"])) == ([100, 100], 5_899)
    assert bias["values"] == [0.1] * 100
    assert gain == {"name": "gain", "shape": [], "values": [1 / 3]}


def test_a_long_search_keeps_its_last_round():
    run = trained(episodes=1)
    rounds = [Round(candidates=n, best_cost=1 / n, median_cost=2 / n) for n in range(1, 5_001)]
    kept = replace(run, record=run.record.model_copy(update={"rounds": rounds})).data()["training"]["rounds"]
    assert (len(kept), kept[-1]["candidates"]) == (500, 5_000)


@given(st.integers(0, 2**32), st.integers(2, 3000), st.integers(1, 20), st.integers(100, 400))
def test_thinning_keeps_every_lines_extremes(seed, count, lines, most):
    signals = [np.random.default_rng(seed).standard_cauchy((count, width)) for width in (lines, 1)]
    frames = telling_frames(signals, count, most)
    assert (frames[0], frames[-1]) == (0, count - 1) and len(frames) <= most
    for signal in signals:
        np.testing.assert_array_equal(np.ptp(signal[frames], axis=0), np.ptp(signal, axis=0))
