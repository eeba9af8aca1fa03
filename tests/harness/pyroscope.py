"""
A loopback server that treats /ingest as Grafana Pyroscope does with its default limits.

The behaviour follows these files of grafana/pyroscope: pkg/distributor/distributor.go (the rate
limit, which comes first), pkg/validation/validate.go and limits.go, pkg/og/convert/pprof/profile.go
(the metric's name), pkg/ingester/pyroscope/ingest_handler.go (statuses), and
pkg/querier/select_merge.go (profiles with the same labels and time).
"""

import gzip
import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness.exports import _message

ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.lower().endswith("_proxy") and
               not name.startswith(("JITLENS_PUSH", "OTEL_"))}
BYTES_A_SECOND, BURST, MOST_BYTES, MOST_SAMPLES = 4 << 20, 2 << 20, 4 << 20, 16000


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float
    status: int = None

    def __post_init__(self):
        plain = gzip.decompress(self.body)
        profile = _message(plain)
        self.size, self.sample_count = len(plain), len(profile.get(2, []))
        self.types = [profile[6][_message(row)[1][0]].decode() for row in profile[1]]
        self.millisecond = profile[9][0] // 10**6
        self.metric = "process_cpu" if any("cpu" in name for name in self.types) else self.types[-1]


def shown(requests):
    """The requests whose samples a query would show."""
    return list({(request.metric, request.query["name"], request.millisecond): request
                 for request in requests if request.status == 200}.values())


class Distributor:
    def __init__(self, burst, throttled_status):
        self.burst, self.throttled_status = burst, throttled_status
        self.tokens, self.filled_at = burst, time.monotonic()

    def admits(self, request):
        earned = (request.time - self.filled_at) * BYTES_A_SECOND
        self.tokens, self.filled_at = min(self.burst, self.tokens + earned), request.time
        if request.size > self.tokens:
            return False
        self.tokens -= request.size
        return True

    def answer(self, request):
        if not self.admits(request):
            return self.throttled_status, ("resource_exhausted: push rate limit (4.0 MiB) exceeded "
                                           f"while adding {request.size} B")
        if not -600 < time.time() - request.millisecond / 1000 < 3600:
            return 422, "invalid_argument: the profile is outside of ingestion window"
        if request.size > MOST_BYTES or request.sample_count > MOST_SAMPLES:
            return 422, "invalid_argument: the profile exceeds a limit"
        if any("-" in name for name in request.types):
            return 422, "invalid_argument: sample type contains -"
        return 200, ""


@contextmanager
def server(statuses=(), headers=(), burst=BURST, throttled_status=429):
    """
    Gives its URL and its list of requests. It first answers with the statuses, as a proxy or a
    server in trouble would; None hangs. Releases before July 2026 throttle with 422.
    """
    requests, statuses, closing = [], list(statuses), threading.Event()
    distributor = Distributor(burst, throttled_status)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"]))
            request = Request(url.path, dict(parse_qsl(url.query)), dict(self.headers), body,
                              time.monotonic())
            if statuses:
                request.status, text = statuses.pop(0), "because\x1b[31m\nI say so"
            else:
                request.status, cause = distributor.answer(request)
                text = cause and json.dumps(
                    {"code": "unknown", "message": f"pushing IngestInput-pprof failed {cause}"})
            requests.append(request)
            if request.status is None:
                closing.wait()
                return
            self.send_response(request.status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

        def handle(self):
            with suppress(ConnectionError):  # tests kill the recorder
                super().handle()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}", requests
        finally:
            closing.set()
            listener.shutdown()
