"""A search on a Ray cluster of two nodes against local threads on the same cores, and the cost of a message."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import Row, seconds, under
from simlab.envs.batch import all_cores

ADDRESS = "127.0.0.1:6379"
ISOLATE = ["unshare", "-rn", "--pid", "--fork", "--mount-proc", "--kill-child"]
SEARCH = ["-m", "simlab", "train", "CableEndReachHard-v0", "--json"]
SEARCH_SECONDS = 70
NODES = """
import os, sys
from ray.cluster_utils import Cluster

ready = os.dup(1)
os.dup2(2, 1)
cluster = Cluster(shutdown_at_exit=False)
cluster.add_node(num_cpus=int(sys.argv[1]), gcs_server_port=6379, include_dashboard=False)
for cpus in sys.argv[2:]:
    cluster.add_node(num_cpus=int(cpus))
os.write(ready, b"ready\\n")
sys.stdin.read()
os._exit(0)
"""
MESSAGES = f"""
import json, pickle, time
import numpy as np
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cluster import spread

problem = make_problem("CableEndReachHard-v0")
candidate = problem.parameters.start[None]
reply = pickle.dumps(problem.evaluate_training(candidate))
with spread(problem, "{ADDRESS}"):
    import ray

    answer = ray.remote(lambda _candidate: pickle.loads(reply))

    def each(at_once, times):
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(times):
            ray.get([answer.remote(candidate) for _ in range(at_once)])
        return np.array([time.perf_counter() - wall, time.process_time() - cpu]) / (at_once * times)

    each(100, 5)
    print(json.dumps([each(1, 500)[0], each(100, 20)[1], len(reply)]))
"""


class PrivateCluster:
    """Runs Python in the cluster's namespaces, which hold no network but loopback."""

    def __init__(self, pid: int, environment: Mapping[str, str]) -> None:
        self._enter = ["nsenter", f"--target={pid}", "--user", "--preserve-credentials", "--mount"]
        self._enter += ["--net", f"--pid=/proc/{pid}/ns/pid_for_children"]
        self._environment = environment

    def python(self, *arguments: object, folder: Path, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [*self._enter, f"--wdns={folder}", sys.executable, *map(str, arguments)]
        return subprocess.run(command, env={**self._environment, **variables}, capture_output=True, text=True)


@contextmanager
def private_cluster(cpus: Sequence[int], **variables: str) -> Iterator[PrivateCluster]:
    """A node for each number of CPUs. Its processes all end with their namespace, even if this one is killed."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            **os.environ,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),  # the compiled kernels
            **dict.fromkeys(["HOME", "RAY_TMPDIR", "TMPDIR"], home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            **variables,
        }
        isolated = [*ISOLATE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        command, pipe, log = (
            [*isolated, sys.executable, "-c", NODES, *map(str, cpus)],
            subprocess.PIPE,
            Path(home, "log"),
        )
        with (
            log.open("w") as errors,
            subprocess.Popen(command, env=environment, cwd=home, stdin=pipe, stdout=pipe, stderr=errors) as holder,
        ):
            if not holder.stdout.readline():
                raise RuntimeError(f"the cluster did not start: {log.read_text()}")
            yield PrivateCluster(holder.pid, environment)


def train(cluster: PrivateCluster, *options: object) -> tuple[float, dict]:
    """The whole command's time, and its report."""
    with tempfile.TemporaryDirectory() as folder:
        done = []
        taken = seconds(lambda: done.append(cluster.python(*SEARCH, *options, folder=Path(folder))))
        if not done[0].stdout:
            raise RuntimeError(done[0].stderr)
        return taken, json.loads(done[0].stdout)


def run() -> Iterator[Row]:
    cores = all_cores()
    with private_cluster([cores - cores // 2, cores // 2]) as cluster:
        trip, cpu, size = json.loads(cluster.python("-c", MESSAGES, folder=Path("/")).stdout)
        yield under(f"One piece and its {size / 1000:.1f} kB reply, there and back", trip * 1e3, unit="ms")
        yield under("CPU time of the sender for each piece, 100 at once", cpu * 1e3, unit="ms")

        _, trial = train(cluster, "--budget", 320)
        budget = 32 * round(10 * SEARCH_SECONDS / trial["seconds"]["search"])
        while (local := train(cluster, "--budget", budget))[1]["seconds"]["search"] < 60:  # later rounds are quicker
            budget = 32 * round(budget / 32 * SEARCH_SECONDS / local[1]["seconds"]["search"])
        on_ray = train(cluster, "--budget", budget, "--ray", ADDRESS)

    same = local[1]["digest"] == on_ray[1]["digest"]
    yield under(f"Train {budget:,} candidates of the hard task on {cores} local threads", local[0])
    yield under("One round of that", local[1]["seconds"]["search"] / (budget / 32) * 1e3, unit="ms")
    yield under("The same on Ray, connecting included", on_ray[0])
    yield under("Ray's cost over local threads", 100 * (on_ray[0] / local[0] - 1), 25, "%")
    yield Row("The two packs", "the same" if same else "different", "the same", same)
