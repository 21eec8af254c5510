"""Endpoints on loopback: two real servers, and one that fails to order."""

import contextlib
import json
import os
import queue
import socket
import subprocess
import sys
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from support import PATIENCE_S, eventually

KEY = "sk-test-4fA9qZ7wLm2XcV8bN1rT6yHp"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextlib.contextmanager
def _running(arguments, **environment):
    port = free_port()
    command = [sys.executable, "-m", *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        process.url = f"http://127.0.0.1:{port}/v1"
        try:
            yield process
        finally:
            process.kill()


def llama_server(weights):
    """llama-cpp-python's own server, which wants KEY. Call `wait_for` before the first request."""
    arguments = ["--model", weights, "--verbose", "false", "--n_threads", 1, "--n_threads_batch", 1, "--n_ctx", 1024]
    return _running(["llama_cpp.server", *arguments], API_KEY=KEY)


def our_server(*arguments):
    return _running(["engine_plugin.cli", "serve", *arguments], ENGINE_PLUGIN_TOKEN=KEY)


def wait_for(server):
    def answers():
        assert server.poll() is None, "The server has ended."
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{server.url}/models", headers={"Authorization": f"Bearer {KEY}"}, trust_env=False)

    eventually(answers)
    return server


@dataclass
class Request:
    path: str
    headers: dict
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


class FaultServer(ThreadingHTTPServer):
    """Answers each request with the next function in `script`, which gets the handler."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.hung_up = deque(), [], queue.SimpleQueue()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def will(self, *answers):
        self.script, self.requests, self.hung_up = deque(answers), [], queue.SimpleQueue()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.asked = Request(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
        self.hung_up = self.server.hung_up
        self.server.requests.append(self.asked)
        with contextlib.suppress(OSError):
            (self.server.script.popleft() if self.server.script else status(418, "Nothing was scripted."))(self)

    def begin(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def raw(data, kind="application/json", code=200, **headers):
    def answer(handler):
        handler.begin(code, {"Content-Type": kind, **{name.replace("_", "-"): one for name, one in headers.items()}})
        handler.wfile.write(data)

    return answer


def reply(value):
    return raw(json.dumps(value).encode())


def status(code, message="No.", **headers):
    return raw(json.dumps({"error": {"message": message}}).encode(), code=code, **headers)


def event(text=None, finish=None):
    choice = {"delta": {"content": text}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]}, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")


def call_event(index=None, id=None, **function):
    """One piece of a tool call. What is None is left out, as some servers do."""
    delta = {name: value for name, value in {"index": index, "id": id}.items() if value is not None}
    choice = {"delta": {"tool_calls": [delta | {"function": function}]}, "finish_reason": None}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def stream(*parts):
    return raw(b"".join(parts), "text/event-stream")


def says(*pieces):
    return stream(*map(event, pieces), event(finish="stop"), b"data: [DONE]\n\n")


def stall(first=lambda _: None):
    """Answer with `first`, then say nothing until the client hangs up."""

    def answer(handler):
        first(handler)
        handler.connection.settimeout(PATIENCE_S)
        with contextlib.suppress(ConnectionError):
            handler.connection.recv(1)
        handler.hung_up.put(True)

    return answer
