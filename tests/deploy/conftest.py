import json
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.registry import CONTROLLERS

SHORT = {"eval_seeds": "200-202", "threads": 1}


@pytest.fixture
def packed(monkeypatch):
    """Packs a controller with its start parameters. A class is registered for this test alone."""
    monkeypatch.setattr(CONTROLLERS, "_entries", dict(CONTROLLERS._entries))

    def pack(controller, task="CableEndReach-v0", **options):
        if isinstance(controller, type):
            simlab.register_controller(controller.__name__, controller)
        Path("given.json").write_text(json.dumps({"controller": getattr(controller, "__name__", controller)}))
        return simlab.pack("given.json", task, **SHORT | options).skill

    return pack


@pytest.fixture
def play():
    """The actions that onnxruntime alone gives for (steps, worlds, size) observations."""
    runtime = pytest.importorskip("onnxruntime")

    def run(graph, observations):
        session, actions = runtime.InferenceSession(graph), []
        memory = {
            one.name: np.zeros((observations.shape[1], one.shape[1]), "f" if one.type == "tensor(float)" else "d")
            for one in session.get_inputs()[1:]
        }
        for step in observations:
            action, *rest = session.run(None, {"observation": step.astype(np.float32), **memory})
            memory = dict(zip(memory, rest, strict=True))
            actions.append(action)
        return np.array(actions)

    return run
