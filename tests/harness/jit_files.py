"""Made-up jitdumps, record by record."""

import struct

from harness.perf_data import PID


def header(time=1, flags=0, padding=0, order="<", size=40):
    data = struct.pack(order + "6IQQ", 0x4A695444, 1, size, 62, padding, PID, time, flags)
    return data.ljust(size, b"\0")


def record(kind, time, body, order="<"):
    return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body


def load(name, address, size, time=1, order="<"):
    name = name if isinstance(name, bytes) else name.encode()
    fields = struct.pack(order + "II4Q", PID, PID, address, address, size, 0)
    return record(0, time, fields + name + b"\0" + b"\x90" * size, order)


def move(old, new, size, time):
    return record(1, time, struct.pack("<II5Q", PID, PID, new, old, new, size, 0))


def lines(address, entries, time=1):
    """Entries are (offset, line, file as bytes)."""
    body = b"".join(struct.pack("<QII", address + offset, line, 0) + file + b"\0"
                    for offset, line, file in entries)
    return record(2, time, struct.pack("<QQ", address, len(entries)) + body)


def close(time):
    return record(3, time, b"")
