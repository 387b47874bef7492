import socket
import subprocess
import sys

AS_ON_WINDOWS = """
import _socket
del _socket.socketpair

import asyncio, importlib, socket, sys
from simlab.offline import go_offline

importlib.reload(socket)
go_offline()
print(socket.socketpair()[0].family.name, asyncio.run(asyncio.sleep(0, "started")))
with socket.create_server(("127.0.0.1", 0)), socket.socket() as line:
    line.connect(("127.0.0.1", int(sys.argv[1])))
"""


def test_asyncio_starts_where_a_socket_pair_is_a_loopback_connection_and_other_ports_stay_shut():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", AS_ON_WINDOWS, str(listener.getsockname()[1])]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "AF_INET started\n"
    assert "--offline forbids the network" in done.stderr
