"""A loopback server that keeps what is pushed to it, and answers as a test says."""

import os
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.lower().endswith("_proxy") and not name.startswith("JITLENS_PUSH")}


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float
    status: int


@contextmanager
def server(statuses=(), headers=()):
    """Gives its URL and its list of requests. After the statuses it answers 200. None hangs."""
    requests, statuses, closing = [], iter(statuses), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, status = urlsplit(self.path), next(statuses, 200)
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append(Request(url.path, dict(parse_qsl(url.query)), dict(self.headers), body,
                                    time.monotonic(), status))
            if status is None:
                closing.wait()
                return
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"because\x1b[31m\nI say so")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}", requests
        finally:
            closing.set()
            listener.shutdown()
