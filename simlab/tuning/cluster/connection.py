"""Joins a Ray cluster that is already running. It never starts one."""

import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib.util import find_spec

from simlab.errors import BadInput

REACH_SECONDS, JOIN_SECONDS = 3, 8
ADDRESS = re.compile(r"(?:\[(?P<bracketed>[0-9a-fA-F:]+)\]|(?P<host>\w[\w.-]*)):(?P<port>[0-9]{1,5})")
TRY_JOINING = f"""
import faulthandler, sys, ray
faulthandler.dump_traceback_later({JOIN_SECONDS}, exit=True)
try:
    ray.init(sys.argv[1], logging_level="ERROR", log_to_driver=False)
except Exception as error:
    print(error, flush=True)
    sys.exit(1)
faulthandler.cancel_dump_traceback_later()
"""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller's program has already made to this cluster is used, and left open."""
    host, port = _split(address)
    if find_spec("ray") is None:
        raise BadInput('--ray needs the extra "cluster"; in a clone of simlab, run: pip install ".[cluster]"')
    try:
        socket.create_connection((host, port), REACH_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot reach a Ray cluster at {address}: {error}. Check it with `ray status`") from None

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        if (joined := ray.get_runtime_context().gcs_address) != address:
            raise BadInput(f"this program is connected to Ray at {joined}; give that address, or call ray.shutdown()")
        yield
        return
    _try_joining(address)
    try:
        # Ray puts the working folder first on its workers' import path, where a file could stand in for a library.
        with tempfile.TemporaryDirectory() as empty, chdir(empty):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        yield
    finally:
        ray.shutdown()


def _split(address: str) -> tuple[str, int]:
    """Anything but a host and a port would let Ray choose a cluster, or start one."""
    match = ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if not match or not 0 < int(match["port"]) < 2**16:
        raise BadInput(
            f"--ray takes the HOST:PORT of a running cluster's head, like 10.0.0.5:6379, not {address!r:.80}; "
            "simlab never starts a cluster or looks for one"
        )
    return match["host"] or match["bracketed"], int(match["port"])


def _try_joining(address: str) -> None:
    """Where it cannot join, `ray.init` tries for minutes and cannot be stopped. A process of its own can."""
    command = [sys.executable, "-P", "-c", TRY_JOINING, address]
    tried = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if tried.returncode:
        if refusal := " ".join(tried.stdout.split()):
            raise BadInput(f"cannot join the Ray cluster at {address}: {refusal:.800}")
        raise BadInput(
            f"cannot join a Ray cluster at {address}: no answer in {JOIN_SECONDS} s. Give the head's port, and run on "
            f"one of its nodes; `ray start --address={address} --num-cpus=0` makes this machine one"
        )
