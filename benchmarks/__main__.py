"""Runs the named benchmarks, or all of them, and prints a Markdown table for each."""

import importlib
import platform
import sys
import time

from simlab.envs.batch import all_cores
from simlab.packs.provenance import installed_versions

BENCHMARKS = (
    "cable",
    "cable_sizes",
    "manipulation",
    "engine",
    "commands",
    "interfaces",
    "robots",
    "newton_engine",
    "pictures",
    "logs",
    "identify",
    "calibration",
    "mcp_server",
    "live",
    "learning",
    "rl",
    "cluster",
    "actions",
    "growth",
    "cable_skills",
    "intervals",
)

print(platform.platform(), f"{all_cores()} cores", installed_versions().versions)
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n{name}\n\n| Work | Measured | Target | |\n|---|---|---|---|")
    began = time.perf_counter()
    for row in importlib.import_module(f"benchmarks.{name}").run():
        print(row, flush=True)
    print(f"\nThat took {time.perf_counter() - began:.0f} s.")
