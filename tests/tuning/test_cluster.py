"""`--ray`, on a real cluster of two nodes that can reach nothing but loopback."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import simlab
from benchmarks.cluster import ADDRESS, ISOLATE, private_cluster

QUICK = ["--seeds", "0-1", "--eval-seeds", "200-201", "--set", "horizon=0.6", "--budget", "192"]
OWN_TASK = """
import contextlib, os, pathlib, signal, time
import simlab
from simlab.controllers.reach import ProportionalDerivative
from simlab.envs.tasks.cable import CableEndReach
from beside import STRENGTH

print("Loading my task")

class Weak(CableEndReach):
    def act(self, worlds, actions):
        return super().act(worlds, actions * STRENGTH)

    def begin(self, worlds, start):
        note("begin")
        super().begin(worlds, start)

class Doomed(ProportionalDerivative):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        if note("piece"):
            pieces, deadline = pathlib.Path("{folder}/piece").read_text, time.monotonic() + 30
            while len(pieces().splitlines()) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)  # until the round's other piece has begun, which takes a second node
            if len(pieces().splitlines()) > 2:
                with contextlib.suppress(FileExistsError):
                    os.mkdir("{folder}/killed")
                    os.kill(os.getpid(), signal.SIGKILL)

def note(event):
    "Whether this is a worker, which then records the event."
    if "RAY_JOB_ID" in os.environ:
        import ray
        with open("{folder}/" + event, "a") as file:
            print(ray.get_runtime_context().get_node_id(), os.getpid(), file=file)
        return True

simlab.register_task("Weak-v0", Weak)
simlab.register_controller("doomed", Doomed)
"""
ARM = """<mujoco><worldbody><body><joint name="hinge" axis="0 1 0"/><geom size="0.02" fromto="0 0 0 0.2 0 0"
type="capsule"/></body></worldbody><actuator><motor joint="hinge" ctrlrange="-20 20"/></actuator></mujoco>"""
SCRIPT = f"""
import gymnasium, ray, simlab
from simlab.envs.tasks.cable import CableEndReach

class InScript(CableEndReach):
    gates = ()

simlab.register_task("InScript-v0", InScript)
gymnasium.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=20)
ray.init("{ADDRESS}")

for task, options in [
    ("InScript-v0", dict(budget=5, horizon=0.2)),
    ("InScript-v0", dict(budget=5, horizon=0.2, runs=2)),
    ("Short-v0", dict(steps=4000, runs=3)),
    ("PandaCalibration-v0", dict(horizon=0.5)),
    ("JointTracking-v0", dict(budget=5, model="arm.xml", reference="reference.npz")),
]:
    here, there = (simlab.train(task, seeds="0-1", ray=address, **options) for address in (None, "{ADDRESS}"))
    print(task, here.files == there.files, ray.is_initialized())
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory, root):
    """The copy of simlab that the cluster has."""
    folder = tmp_path_factory.mktemp("installed")
    shutil.copytree(root / "simlab", folder / "simlab")
    for name in ("LICENSE", "requirements.lock.txt"):
        shutil.copy(root / name, folder)
    return folder


@pytest.fixture(scope="module")
def cluster(installed):
    if not find_spec("ray"):
        pytest.skip("needs the extra `cluster`")
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])) or subprocess.run([*ISOLATE, "true"]).returncode:
        pytest.skip("needs user, network and process namespaces")
    with private_cluster([1, 1], PYTHONPATH=str(installed)) as running:
        yield running


@pytest.fixture
def command(cluster, tmp_path):
    """A report, or the message of a refusal."""

    def run(*arguments, status=0, **variables):
        done = cluster.python("-m", "simlab", *arguments, "--json", folder=tmp_path, **variables)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr + done.stdout if status else json.loads(done.stdout)

    return run


def test_training_survives_a_killed_worker_and_gives_the_local_pack(command, tmp_path):
    """The user's modules are in a folder that only the command's own process can see."""
    Path("mine.py").write_text(OWN_TASK.format(folder=tmp_path))
    Path("beside.py").write_text("STRENGTH = 0.99")
    training = ["train", "Weak-v0", "--controller", "doomed", "--import", "/proc/self/cwd/mine.py", *QUICK]
    command(*training, "--output", "here")
    command(*training, "--output", "there", "--ray", ADDRESS)
    assert Path("there/skill-pack.zip").read_bytes() == Path("here/skill-pack.zip").read_bytes()

    pieces, starts = (Path(event).read_text().splitlines() for event in ("piece", "begin"))
    assert len(pieces) == 6 * 2 + 1, "one piece is repeated"
    assert len({line.split()[0] for line in pieces}) == 2, "both nodes work"
    assert len(starts) == len(set(starts)), "a worker settles its starts once"


def test_run_gives_the_local_episodes_and_traces(command):
    there = command("run", "--seeds", "0-4", "--traces", "there.npz", "--ray", ADDRESS)
    assert there["evidence_sha256"] == simlab.evaluate(seeds="0-4", traces="here.npz").facts["evidence_sha256"]
    np.testing.assert_equal(dict(np.load("there.npz")), dict(np.load("here.npz")))


def test_a_sweep_gives_the_local_rows(command, root):
    pack = str(root / "packs/cable.zip")
    there = command("sweep", pack, "--vary", "horizon=0.2,0.6", "--seeds", "300-303", "--ray", ADDRESS)
    assert there["rows"] == simlab.sweep(pack, {"horizon": [0.2, 0.6]}, seeds="300-303").rows


def test_a_script_spreads_any_problem_over_its_own_connection(cluster, tmp_path):
    Path("arm.xml").write_text(ARM)
    times = np.linspace(0, 0.5, 26)
    np.savez("reference.npz", times=times, positions=0.1 * np.sin(times)[:, None], joint_names=["hinge"])
    Path("script.py").write_text(SCRIPT)
    done = cluster.python("script.py", folder=tmp_path)
    assert done.stdout.count("True True") == 5, done.stdout + done.stderr


def test_a_node_with_another_simlab_is_named(command, installed):
    start = shutil.copytree(installed, "other") / Path("simlab/__init__.py")
    start.write_text(start.read_text().replace(f'"{simlab.__version__}"', '"9.9"'))
    message = command("train", *QUICK, "--ray", ADDRESS, status=2, PYTHONPATH=str(Path("other").resolve()))
    assert f"simlab version is {simlab.__version__} there and 9.9 here; simlab source is" in message
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["127.0.0.1:1"], "cannot reach a Ray cluster at 127.0.0.1:1"), ([ADDRESS, "--offline"], "--offline forbids")],
)
def test_an_unreachable_cluster_is_refused(command, options, cause):
    assert cause in command("train", "--ray", *options, status=2)
    assert not Path("runs").exists()


@pytest.mark.parametrize("address", ["local", "auto", "", "ray://head:10001", "head", ":6379", "head:99999", 6379])
def test_only_a_host_and_a_port_will_do(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(simlab.BadInput, match="never starts a cluster"):
        simlab.train(ray=address)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(simlab.BadInput, match=r'pip install "\.\[cluster\]"'):
        simlab.evaluate(ray=ADDRESS)


def test_a_callable_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(simlab.BadInput, match="a callable runs only in this process"):
        simlab.evaluate(lambda _observation: np.zeros(3), ray=ADDRESS)
