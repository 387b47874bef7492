"""Synthetic runs. Their motion comes from formulas, not physics; only their sizes match real tasks."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from simlab.envs.plots import Plot
from simlab.physics import scene
from simlab.replay import render_replay, replay_data
from simlab.tuning.evidence import Episode, Evidence, Round, SearchHistory, Summary, Verdict
from simlab.tuning.traces import Traces

DIGEST = hashlib.sha256(b"synthetic").hexdigest()
FIRST_SEED = 200
JOINTS = tuple(f"{finger}_{joint}" for finger in ("index", "middle", "ring", "thumb") for joint in range(4))
PLOTS = [
    Plot(signal="distance", title="Distance to goal", unit="m", limit=0.025),
    Plot(signal="speed", title="Tip speed", unit="m/s"),
    Plot(signal="error", title="Joint error", unit="rad", series=JOINTS),
]


@dataclass(frozen=True)
class Run:
    evidence: Evidence
    traces: Traces
    record: SearchHistory | None

    def data(self):
        return replay_data(self.evidence, self.traces, self.record, DIGEST)

    def page(self):
        return render_replay(self.data())

    def with_evidence(self, **changes):
        return replace(self, evidence=self.evidence.model_copy(update=changes))


def cable(seed, frames, settles):
    """A hanging cable of 20 capsules that swings toward a goal."""
    time = 0.02 * np.arange(frames)
    along = np.linspace(0, 1, 21)[1:]

    def pose(bend, heading):
        tilt = bend[:, None] * along**1.5
        links = np.stack([np.sin(tilt) * np.cos(heading), np.sin(tilt) * np.sin(heading), -np.cos(tilt)], axis=-1)
        return np.pad(0.025 * links.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)]) + np.array([0, 0, 0.7])

    heading = 0.7 * (seed - FIRST_SEED)
    bend = (1.0 if settles else 0.5) * (1 - np.exp(-(3 if settles else 0.4) * time) * np.cos(5 * time))
    points = pose(bend, heading + 0.4 * (np.exp(-2 * time) * np.sin(4 * time))[:, None])
    tip, goal = points[:, -1:], pose(np.ones(frames), heading)[:, -1:]
    return {
        "time": time,
        "dwell": np.clip((time - time[-1]) / 0.3 + 1, 0, 1) * settles,
        "signal/distance": np.linalg.norm(tip - goal, axis=-1),
        "signal/speed": np.linalg.norm(np.diff(tip, axis=0, prepend=tip[:1]), axis=-1) / 0.02,
        "scene/body/capsules": scene.capsules(points[:, :-1], points[:, 1:], 0.004),
        "scene/fixture/boxes": scene.boxes(points[:, :1] + np.array([0, 0, 0.012]), np.diag([0.025, 0.025, 0.012])),
        "scene/goal/spheres": scene.spheres(goal, 0.025),
        "scene/force/lines": scene.lines(tip, tip + 0.3 * (goal - tip) + 0.25 * (goal - points[:, :1]) * [1, 1, 0]),
    }


def hand(seed, frames, settles):
    """A hand of 40 shapes over a table, with its reference, a ball, and an error for each of 16 joints."""
    time = 0.02 * np.arange(frames)
    wanted = 0.35 + 0.3 * np.sin(2 * time[:, None] + 0.15 * np.arange(16) + seed)
    error = (0.05 if settles else 0.25) * np.sin(5 * time[:, None] + np.arange(16))

    def shapes(role, angles):
        palm = np.stack([0.03 * np.sin(time) - 0.05, 0.01 * angles[:, 0], 0.1 + 0.03 * angles[:, 1]], axis=-1)[:, None]
        curl = angles.reshape(frames, 4, 4).cumsum(axis=-1)
        ahead = np.stack([np.cos(curl), 0.1 * np.sin(curl), -np.sin(curl)], axis=-1)
        knuckles = palm + np.array([[0.05, side, 0] for side in (-0.04, -0.013, 0.013, 0.04)])
        ends = (knuckles[:, :, None] + 0.028 * ahead.cumsum(axis=2)).reshape(frames, 16, 3)
        ahead = ahead.reshape(frames, 16, 3)
        across = np.cross(ahead, [0, 0.1, 1])
        pads = np.stack([0.008 * ahead, 0.011 * across, 0.01 * np.cross(ahead, across)], axis=-2)
        boxes = [scene.boxes(palm, np.diag([0.05, 0.052, 0.012])), scene.boxes(ends - 0.014 * ahead, pads)]
        balls = np.concatenate([ends[:, 3::4], knuckles[:, :3]], axis=1)
        return {
            f"scene/{role}/capsules": scene.capsules(ends - 0.028 * ahead, ends, 0.008),
            f"scene/{role}/boxes": np.concatenate(boxes, axis=1),
            f"scene/{role}/spheres": scene.spheres(balls, 0.011),
        }

    ball = np.stack([0.03 + 0.02 * np.sin(time), 0.01 * time, np.full(frames, 0.03)], axis=-1)[:, None]
    return {
        "time": time,
        "signal/error": error,
        "signal/speed": np.abs(error).max(axis=1, keepdims=True),
        "scene/fixture/boxes": scene.boxes(np.tile([0, 0, -0.01], (frames, 1, 1)), np.diag([0.25, 0.2, 0.01])),
        "scene/object/spheres": scene.spheres(ball, 0.03),
        **shapes("body", wanted + error),
        **shapes("reference", wanted),
    }


def signals_only(seed, frames, settles):
    return {name: array for name, array in cable(seed, frames, settles).items() if name.startswith(("time", "signal"))}


def episode(seed, reason, time):
    metrics = {
        "final_distance": 0.01 + 0.003 * np.sin(seed),
        "peak_force": 0.4 + 0.1 * np.cos(seed),
        "effort": time / 7,
    }
    if reason == "numerical":
        metrics = dict.fromkeys(metrics)
    return Episode(seed=seed, success=reason == "success", reason=reason, time=time, metrics=metrics)


def summary(episodes):
    time = float(np.mean([one.time for one in episodes]))
    successes = sum(one.success for one in episodes)
    return Summary(episodes=len(episodes), successes=successes, mean_time=time, mean_cost=1.3 * time)


def trained(motion=cable, episodes=10, traced=10, frames=151):
    """A tuned run beside its baseline. Seed 203 times out, and seed 207 fails numerically in its first frame."""
    seeds = range(FIRST_SEED, FIRST_SEED + episodes)
    failures = {203: ("timeout", frames), 207: ("numerical", 1)}
    endings = {seed: failures.get(seed, ("success", frames)) for seed in seeds}
    results = [episode(seed, reason, 0.02 * (length - 1)) for seed, (reason, length) in endings.items()]
    baseline = [episode(seed, "timeout", 0.02 * (frames + 49)) for seed in seeds]
    evidence = Evidence(
        task="Synthetic-v0",
        engine="formula",
        controller="pid",
        parameters={"kp": 12.3456, "kd": 0.42, "offset": [0.1, -0.2, 0.3], "weights": np.eye(8, 12).tolist()},
        passed=False,
        gates=[
            Verdict(metric="contacts", unit="", limit=0, value=0, passed=True),
            Verdict(metric="final_distance", unit="m", limit=0.025, value=0.015, passed=True),
            Verdict(metric="peak_force", unit="N", limit=0.4, value=0.5, passed=False),
            Verdict(metric="effort", unit="N² s", limit=1.0, value=None, passed=False),
        ],
        labels=["The motion is synthetic: it comes from formulas, not physics."],
        summary={"result": summary(results), "baseline": summary(baseline), "no force": summary(baseline)},
        episodes=results,
        baseline=baseline,
        controls={"no force": baseline},
        plots=PLOTS,
    )
    traces = {
        "result": {seed: motion(seed, endings[seed][1], seed not in failures) for seed in seeds[:traced]},
        "baseline": {seed: motion(seed, frames + 50, False) for seed in seeds[:traced]},
    }
    rounds = [Round(candidates=32 * n, best_cost=0.5 + 40 / n**3, median_cost=0.6 + 3e3 / n**4) for n in range(1, 13)]
    return Run(evidence, traces, SearchHistory(optimiser="cem", seed=0, candidates=384, rounds=rounds))


def plain(motion=cable):
    """A run with no baseline, controls, gates, parameters or training."""
    run = trained(motion, episodes=3, traced=3)
    nothing = {"baseline": [], "controls": {}, "gates": [], "parameters": {}, "labels": []}
    run = run.with_evidence(passed=True, summary={"result": run.evidence.summary["result"]}, **nothing)
    return Run(run.evidence, {"result": run.traces["result"]}, None)
