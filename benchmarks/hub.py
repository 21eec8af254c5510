"""A stand-in for the model hub on loopback, for the faults that the real one cannot be made to show."""

import hashlib
import http.server
import threading


class Hub(http.server.ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        """Contents by "owner/repo/name", or "owner/repo/revision/name"."""
        self.requests: list[tuple[str, str]] = []
        self.sent = 0
        self.stall = False
        self.cut = False
        """Drop the connection in mid-file, and refuse that file from then on."""
        self.stalled, self.resume = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """Clients are killed on purpose."""


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Hub

    def do_HEAD(self) -> bytes:
        name = self.path.strip("/").replace("/resolve/main", "").replace("/resolve", "")
        self.server.requests.append((self.command, name))
        data = self.server.files.get(name, b"")
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.send_response(403 if not data else 206 if start else 200)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        data = data[start:]
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self) -> None:
        data = self.do_HEAD()
        self.server.sent += self.wfile.write(data[: len(data) // 2])
        if self.server.cut:
            self.server.files.clear()
            return
        if self.server.stall:
            self.server.stalled.set()
            self.server.resume.wait()
        self.server.sent += self.wfile.write(data[len(data) // 2 :])

    def log_message(self, *_: object) -> None:
        pass
