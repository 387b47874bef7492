"""What only a fresh process shows: what it loads, what reaches its stdout, and whom it can reach."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from select import select

import pytest

CALLER = """
import socket, sys, threading

def call(kind, send):
    with socket.socket(type=kind) as line:
        try:
            send(line, ("127.0.0.1", {port}))
        except PermissionError as error:
            print(error, file=sys.stderr)

call(socket.SOCK_DGRAM, lambda line, address: line.sendto(b"hello", address))
thread = threading.Thread(target=call, args=(socket.SOCK_STREAM, socket.socket.connect_ex))
thread.start()
thread.join()
socket.create_connection(("127.0.0.1", {port})).close()
"""


@pytest.mark.parametrize(
    "command",
    [
        "-c 'import simlab'",
        "-m simlab --help",
        "-m simlab verify-pack --no-rerun pack.zip",
        "-m simlab show-pack pack.zip",
    ],
)
def test_no_engine_is_loaded(command, pack):
    shutil.copy(pack, "pack.zip")
    arguments = shlex.split(command)
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "simlab" in loaded and not loaded & {"warp", "mujoco", "newton"}


def test_on_a_cold_kernel_cache_stdout_holds_only_the_object(tmp_path):
    """Two processes fill the one cache at once. On a machine with no GPU, neither says anything of CUDA."""
    cold = os.environ | {"WARP_CACHE_PATH": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "simlab", "run", "--seeds", "1", "--json", "--offline"]
    with ThreadPoolExecutor() as pool:
        both = list(
            pool.map(lambda _: subprocess.run(command, env=cold, capture_output=True, text=True, check=True), range(2))
        )
    one, other = (json.loads(done.stdout) for done in both)
    assert one["passed"] and one["evidence_sha256"] == other["evidence_sha256"] and one["files"] != other["files"]
    said = both[0].stderr + both[1].stderr
    assert "Compiling" in said and "CUDA" not in said and "Traceback" not in said


def test_a_terminal_that_knows_only_ascii_will_do(cli):
    assert "kg/m?" in cli("list", "CableEndReach-v0", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_offline_makes_a_connection_an_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(type=socket.SOCK_DGRAM) as inbox:
        inbox.bind(listener.getsockname())
        Path("caller.py").write_text(CALLER.format(port=listener.getsockname()[1]))

        refusals = cli("make-key", "key", "--import", "caller", "--offline", status=2).stderr
        assert refusals.count("--offline forbids the network") == 3
        assert select([listener, inbox], [], [], 0)[0] == []

        cli("make-key", "key", "--import", "caller")
        assert select([listener, inbox], [], [], 0)[0] == [listener, inbox]


def test_ctrl_c_exits_130_and_writes_nothing(cli):
    Path("impatient.py").write_text("import signal; signal.default_int_handler(signal.SIGINT, None)")
    done = cli("train", "--import", "impatient", "--output", "out", status=130)
    assert done.stderr == "Interrupted.\n" and not Path("out").exists()


@pytest.mark.parametrize("moment", ["gymnasium", "numpy.linalg", "click", "pydantic", "warp", "rich.table"])
def test_ctrl_c_shows_no_traceback_whichever_library_is_loading(moment):
    Path("sitecustomize.py").write_text(
        "import signal, sys\n"
        f"sys.addaudithook(lambda event, how: event == 'import' and how[0] == {moment!r} and signal.raise_signal(2))"
    )
    path = {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-m", "simlab", "run"], capture_output=True, text=True, env=os.environ | path
    )
    assert done.returncode in (130, -signal.SIGINT) and done.stderr in ("", "Interrupted.\n")


@pytest.mark.parametrize(
    "code",
    [
        "class Slow:\n    def __del__(self): signal.raise_signal(2)\nSlow()\nfor _ in range(999): time.sleep(0.01)",
        "try: signal.raise_signal(2)\nexcept KeyboardInterrupt: raise RuntimeError",
    ],
)
def test_ctrl_c_counts_even_if_it_is_swallowed_or_made_another_error(cli, code):
    Path("awkward.py").write_text(f"import signal, time\n{code}")
    assert cli("list", "--import", "awkward", status=130).stderr == "Interrupted.\n"


def test_ctrl_c_ends_a_server_that_is_waiting_on_stdin():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "simlab", "mcp"], text=True, **pipes) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGINT)
        assert server.wait(timeout=60) == -signal.SIGINT and server.stderr.read() == ""


def test_scene_can_be_the_first_name_that_is_imported():
    subprocess.run([sys.executable, "-c", "from simlab import scene; scene.spheres"], check=True)
