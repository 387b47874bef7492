"""A server on loopback that speaks Direct Query as Archetype documents it. No test reaches any other."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from simlab.archetype import direct_query
from simlab.archetype.settings import Settings

KEY = "key-only-for-tests"
ROUTES = {"/v0.5/query", "/api/lens/query"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, body))
        if self.path not in ROUTES:
            return self.send(404, {"detail": "Not Found"})
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self.send(401, {"detail": f"{self.headers['Authorization']} is not valid"})
        match self.server.script.pop(0) if self.server.script else self.usual(body):
            case "hang":
                self.server.over.wait()
            case "drop":
                pass
            case tuple(reply):
                self.send(*reply)
            case outputs:
                response = {"success": True, "response": outputs}
                self.send(200, {"query_id": "q", "status": "completed", "inference_time_sec": 1, "response": response})

    def usual(self, body):
        if body["query"]:
            return ["an answer"]
        [channel] = body["events"][0]["event_data"]["contents"]
        return [channel[0]] * 768

    def send(self, status, body, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Archetype(ThreadingHTTPServer):
    """`script` holds its next replies: outputs, (status, body, headers), "hang" or "drop"."""

    key, request_queue_size = KEY, 16

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.script, self.over = [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def settings(self, base="/api", **more):
        given = {"NEWTON_BACKEND": "api", "ATAI_API_KEY": KEY, **more}
        return Settings.read(given | {"ATAI_API_ENDPOINT": self.url + base})


@pytest.fixture
def archetype(monkeypatch):
    monkeypatch.setattr(direct_query, "FIRST_PAUSE", 0.001)
    with Archetype() as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
