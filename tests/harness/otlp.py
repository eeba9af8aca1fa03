"""Reads OTLP profiles, and stands in for a server that gives whatever answers a test asks for."""

import gzip
import struct
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.exports import _message, _varints

PROTOBUF = "application/x-protobuf"


@dataclass
class Observation:
    resource: dict
    type: str  # with the unit, and the same of the period if there is one
    attributes: dict
    frames: tuple  # of (function, line), outermost first
    time: int
    value: int


def _first(message, field, default=0):
    return message.get(field, [default])[0]


def _value(data):
    ((field, (value,)),) = _message(data).items()
    return {1: bytes.decode, 2: bool, 3: int}[field](value)


def observations(data):
    """Also checks the rules that the format has for dictionaries, times and ids."""
    request = _message(data)
    tables = _message(request[2][0])
    assert sorted(tables) == [1, 2, 3, 4, 5, 6, 7]
    for field, items in tables.items():
        assert (items[0] == b"" or field == 4) and len(set(items)) == len(items)
    strings = [text.decode() for text in tables[5]]
    locations, functions, attributes, stacks = (
        [_message(item) for item in tables[field]] for field in (2, 3, 6, 7))
    calls = [[(strings[functions[line[1][0]][1][0]], _first(line, 2))
              for line in map(_message, location.get(3, []))] for location in locations]

    def frames(sample):
        stack = _varints(_first(stacks[_first(sample, 1)], 1, b""))
        return tuple(call for location in stack for call in calls[location])[::-1]

    found, ids = [], []
    for resource_profiles in map(_message, request.get(1, [])):
        pairs = [_message(pair) for pair in _message(resource_profiles[1][0])[1]]
        resource = {pair[1][0].decode(): _value(pair[2][0]) for pair in pairs}
        assert len(resource) == len(pairs)
        for profile in map(_message, _message(resource_profiles[2][0])[2]):
            kinds = [_message(kind) for kind in profile[1] + profile.get(5, [])]
            kind = " ".join(f"{strings[kind[1][0]]}/{strings[kind[2][0]]}" for kind in kinds)
            ids += profile[7]
            for sample in map(_message, profile[2]):
                times = [time for time, in struct.iter_unpack("<Q", sample[5][0])]
                values = list(_varints(sample[4][0])) if 4 in sample else [1] * len(times)
                assert len(values) == len(times) > 0
                assert all(0 <= time - profile[3][0] < profile[4][0] for time in times)
                own = {strings[attributes[at][1][0]]: _value(attributes[at][2][0])
                       for at in _varints(sample[2][0])}
                stack = frames(sample)
                found += [Observation(resource, kind, own, stack, time, value)
                          for time, value in zip(times, values)]
    assert len(set(ids)) == len(ids) and all(len(id) == 16 for id in ids)
    return found


def tally(found, key):
    sums = Counter()
    for observation in found:
        sums[key(observation)] += observation.value
    return sums


def field(number, value):
    """A field of a protocol buffer: a number under 128, or as many bytes."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


@dataclass
class Answer:
    status: int = 200  # None hangs
    body: bytes = b""
    type: str = PROTOBUF
    headers: tuple = ()


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes  # inflated
    time: float


@contextmanager
def server(*answers):
    """Gives its URL and its list of requests. After the answers, it accepts all."""
    requests, answers, closing = [], list(answers), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_packed = self.headers["Content-Encoding"] == "gzip"
            answer = answers.pop(0) if answers else Answer()
            requests.append(Request(self.path, self.headers,
                                    gzip.decompress(body) if is_packed else body, time.monotonic()))
            if answer.status is None:
                closing.wait()
                return
            with suppress(ConnectionError):
                self.send_response(answer.status)
                for header in (("Content-Type", answer.type), *answer.headers):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}", requests
        finally:
            closing.set()
            listener.shutdown()
