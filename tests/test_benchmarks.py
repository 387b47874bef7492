"""The benchmarks are too long to run here, but they must load."""

import subprocess
import sys

import pytest


def test_every_benchmark_imports(root):
    for extra in ("stable_baselines3", "ray", "onnx"):
        pytest.importorskip(extra)
    modules = [f"benchmarks.{path.stem}" for path in (root / "benchmarks").glob("[!_]*.py")]
    done = subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], cwd=root, capture_output=True)
    assert len(modules) > 20 and done.returncode == 0, done.stderr.decode()
