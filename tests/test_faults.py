"""Full and read-only disks, and processes that die: one message, nothing half written, and the next try works.

Races into one folder, and interrupted searches, are in test_files.py and workflows/test_checkpoint.py.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import simlab
from simlab.cli import main
from simlab.packs.signing import make_key
from simlab.workflows.sealed.runs import SealedRuns

TRAIN = "train --budget 8 --seeds 0 --eval-seeds 200 --set horizon=0.6"
COMMANDS = {
    "train": TRAIN + " --output {out}",
    "run": "run --seeds 1 --traces {out}/traces.npz --output {out}",
    "identify": "identify {given}/log.npz --model {given}/arm.xml --output {out}",
    "make-key": "make-key {out}/key",
    "sign-pack": "sign-pack {given}/skill-pack.zip --key {given}/key --output {out}/signed.zip",
}
ARM = """<mujoco><worldbody><body><joint name="swing" axis="0 1 0" range="-90 90"/>
<geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.04"/></body></worldbody></mujoco>"""
DIE_AT_THE_SECOND_FILE = """
import os, signal, sys

def die(event, arguments):
    if event == "os.link" and str(arguments[1]).endswith("policy.json"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
"""
SUBMIT = """
from pathlib import Path
from simlab.workflows.sealed.runs import SealedRuns

SealedRuns(Path("state"), Path("out"))[sys.argv[1]].submit()
"""
LEDGER = """
import os, sys
from pathlib import Path
from simlab import BadInput
from simlab.workflows.sealed.runs import SealedRuns

def refused(work):
    try:
        work()
    except BadInput as error:
        print(error)

disk, ballast = Path(sys.argv[1]), Path(sys.argv[1], "ballast")
runs = SealedRuns(disk / "state", disk / "out")
run = runs.start("CableEndReach-v0", {"horizon": 0.6}, budget=5, training_seeds="0", held_out_seeds="9")
candidate = run.problem.parameters.low[None]
run.evaluate(candidate)
ballast.write_bytes(bytes(os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize))
refused(lambda: run.evaluate(candidate))
refused(run.submit)
ballast.unlink()
assert run.left == 4
run.submit()
"""


class Disk:
    """A small file system in a mount namespace, which lasts as long as the process that holds it."""

    def __init__(self, holder, mount_point):
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.inside, self.path = mount_point, Path(f"/proc/{holder.pid}/root{mount_point}")

    def set(self, options):
        subprocess.run([*self.enter, "mount", "-o", f"remount,{options}", self.inside], check=True)


@pytest.fixture
def disk(tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs mount namespaces")
    (mount_point := tmp_path / "disk").mkdir()
    command = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m disk "$0" && echo && exec cat', mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield Disk(holder, mount_point)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """A pack, a key, and a synthetic log of an arm with one joint."""
    folder = tmp_path_factory.mktemp("given")
    simlab.train(budget=8, seeds="0", eval_seeds="200", horizon=0.6, output=folder)
    make_key(folder / "key")
    (folder / "arm.xml").write_text(ARM)
    times = np.arange(2000) / 50
    angle = np.sin(times)[:, None]
    np.savez(folder / "log.npz", times=times, positions=angle, torques=-0.25 * angle - 7 * np.cos(angle))
    return folder


def call(command, **places):
    return CliRunner().invoke(main, [word.format(**places) for word in command.split()], catch_exceptions=False)


def errors(done):
    return [line for line in done.stderr.splitlines() if line.startswith("Error")]


def results(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "simlab-checkpoint"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_read_only_and_then_a_full_disk_leave_nothing_in_the_way(name, disk, given):
    command, places = COMMANDS[name], {"out": disk.path / "out", "given": given}
    one_file = "size=4k" if name == "make-key" else "size=32k"
    for options, cause in [("ro", "not a folder that you may write to"), (f"rw,{one_file}", "make room")]:
        disk.set(options)
        done = call(command, **places)
        [message] = errors(done)
        assert done.exit_code == 2 and cause in message and str(places["out"]) in message
        assert results(disk.path) == []
    disk.set("size=16m")
    assert not errors(call(command + " --resume" * (name == "train"), **places))
    assert results(disk.path)


def test_traces_are_not_left_behind_by_a_run_that_cannot_be_saved(disk):
    Path("runs").symlink_to(disk.path)
    disk.set("size=4k")
    assert "make room" in errors(call("run --seeds 1 --traces traces.npz"))[0]
    assert not Path("traces.npz").exists()


def test_a_ledger_on_a_full_disk_charges_nothing_and_goes_on(disk):
    command = [*disk.enter, sys.executable, "-c", LEDGER, disk.inside]
    refusals = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    assert len(refusals) == 2 and all("disk is full" in refusal for refusal in refusals)
    assert simlab.verify_pack(next(disk.path.glob("out/*/skill-pack.zip")))


def test_a_kernel_cache_that_cannot_be_written_names_the_remedy(cli):
    done = cli("run", "--seeds", "1", status=2, env=os.environ | {"WARP_CACHE_PATH": "/dev/null/cache"})
    assert "set WARP_CACHE_PATH" in errors(done)[0]


def test_a_report_that_cannot_be_printed_is_one_message():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "simlab", "make-key", "key"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.splitlines() == errors(done) != []


def test_a_training_that_is_killed_between_two_of_its_files_is_resumed(cli, given):
    Path("fault.py").write_text(DIE_AT_THE_SECOND_FILE)
    cli(*TRAIN.split(), "--output", "out", "--import", "fault", status=-signal.SIGKILL)
    assert Path("out/skill-pack.zip").exists() and not Path("out/run.json").exists()
    assert not errors(call(TRAIN + " --output out --resume"))
    for name in ("skill-pack.zip", "policy.json", "replay.html"):
        assert Path("out", name).read_bytes() == (given / name).read_bytes()
    assert Path("out/run.json").exists()


def test_ctrl_c_just_after_a_file_appears_takes_it_back(monkeypatch):
    link = os.link

    def link_and_interrupt(*arguments):
        link(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "link", link_and_interrupt)
    assert call("make-key out/key").exit_code == 130
    assert list(Path("out").iterdir()) == []


def test_a_submission_that_is_killed_between_two_of_its_files_is_finished():
    run = SealedRuns(Path("state"), Path("out")).start("CableEndReach-v0", {"horizon": 0.6}, budget=5)
    run.evaluate(run.problem.parameters.low[None])
    done = subprocess.run([sys.executable, "-c", DIE_AT_THE_SECOND_FILE + SUBMIT, run.name])
    assert done.returncode == -signal.SIGKILL
    folder = run.submit().folder
    assert {path.name for path in folder.glob("[!.]*")} == {"skill-pack.zip", "policy.json", "replay.html", "run.json"}
    assert simlab.verify_pack(folder / "skill-pack.zip")
