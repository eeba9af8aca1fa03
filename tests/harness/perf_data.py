"""Made-up perf.data files, for what this machine cannot record and for exact sample addresses."""

import re
import sqlite3
import struct
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness import folded, jitlens, run

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT) = (1 << bit for bit in range(15))
IDENTIFIER = 1 << 16
CHAINED = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN
COPIED = CHAINED | REGS_USER | STACK_USER
KERNEL_MARK, USER_MARK, DEFERRED_MARK = 2**64 - 128, 2**64 - 512, 2**64 - 640
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 5
CPU_CLOCK, PAGE_FAULTS, DUMMY = 0, 2, 9
X86_REGISTERS, ARM_REGISTERS = 0xff0fff, 2**33 - 1
ZSTD_START = b"\x28\xb5\x2f\xfd\x00\x50"
PID = 4_100_000
BASE = 0x5500_0000_0000


@dataclass
class Attr:
    name: str = "cpu-clock"
    config: int = CPU_CLOCK
    fields: int = CHAINED
    read_format: int = 0
    branch_type: int = 0
    registers: int = 0
    size: int = 128


def _padded(data):
    return data + bytes(-len(data) % 8)


def _name(text):
    return _padded(str(text).encode() + b"\0")


class Recording:
    """Records are kept in the order in which they are added. Times go up unless they are given."""

    def __init__(self, *attrs, order="<", arch="x86_64"):
        self.attrs, self.order, self.arch = attrs or [Attr()], order, arch
        self.records, self.build_ids, self.time = [], [], 1_000_000
        self.comm("main", time=0)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def _tick(self, time):
        self.time += 1000
        return self.time if time is None else time

    def add_with_trailer(self, kind, body, misc=0, time=None, tid=PID):
        fields = {TID: self.pack("II", PID, tid), TIME: self.words([self._tick(time)]),
                  ID: self.words([1]), STREAM_ID: bytes(8), CPU: bytes(8),
                  IDENTIFIER: self.words([1])}
        self.add(kind, body + b"".join(data for bit, data in fields.items()
                                       if self.attrs[0].fields & bit), misc)

    def comm(self, name, tid=PID, time=None):
        self.add_with_trailer(3, self.pack("II", PID, tid) + _name(name), time=time, tid=tid)

    def fork(self, tid):
        self.add_with_trailer(7, self.pack("4IQ", PID, PID, tid, PID, self.time), tid=tid)

    def mmap(self, start, size, path="//anon", offset=0, time=None):
        body = self.pack("II3Q24xII", PID, PID, start, size, offset, 5, 2) + _name(path)
        self.add_with_trailer(10, body, IN_USER, time)

    def map_binary(self, path):
        """Maps a binary's code with its linked addresses moved up by BASE."""
        data = Path(path).read_bytes()
        table, count = struct.unpack_from("<Q16xH", data, 32)
        for at in range(table, table + 56 * count, 56):
            kind, flags, offset, address, _, size = struct.unpack_from("<II4Q", data, at)
            if kind == 1 and flags & 1:
                slack = address % 4096
                self.mmap(BASE + address - slack, size + slack, path, offset - slack)

    def round(self):
        self.add(68)

    def sample(self, chain, attr=0, time=None, tid=PID, mode=IN_USER, period=1000, counters=(),
               branches=(), registers=(), abi=2, stack=b"", copy_size=None):
        """The chain is innermost first. With no marks in it, it is all user addresses."""
        addresses = [address for address in chain if address < DEFERRED_MARK]
        marked = [USER_MARK, *chain] if addresses == list(chain) else chain
        copy = _padded(stack).ljust(copy_size or 0, b"\xee")
        extra = self.words([0]) if self.attrs[attr].branch_type >> 17 & 1 else b""
        fields = {
            IDENTIFIER: self.words([attr + 1]), IP: self.words(addresses[:1]),
            TID: self.pack("II", PID, tid), TIME: self.words([self._tick(time)]), ADDR: bytes(8),
            ID: self.words([attr + 1]), STREAM_ID: bytes(8), CPU: bytes(8),
            PERIOD: self.words([period]), READ: self.words(counters),
            CALLCHAIN: self.words([len(marked), *marked]), RAW: self.pack("I12x", 12),
            BRANCH_STACK: self.words([len(branches)]) + extra
            + b"".join(self.words([*branch, 0]) for branch in branches),
            REGS_USER: self.words([abi if registers else 0, *registers]),
            STACK_USER: self.words([len(copy)]) + (copy and copy + self.words([len(stack)])),
            WEIGHT: bytes(8),
        }
        self.add(9, b"".join(data for bit, data in fields.items()
                             if self.attrs[attr].fields & bit), mode)

    def _attr(self, attr):
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in (18, 25))
        data = self.pack("II5Q24xQQIi", 1, attr.size, attr.config, 1000, attr.fields,
                         attr.read_format, flags, attr.branch_type, attr.registers, 0, 1)
        return data.ljust(attr.size, b"\0")[:attr.size]

    def _string(self, text):
        return self.pack("I", len(_name(text))) + _name(text)

    def _features(self):
        events = self.pack("II", len(self.attrs), self.attrs[0].size) + b"".join(
            self._attr(attr) + self.pack("I", 1) + self._string(attr.name) + self.words([number])
            for number, attr in enumerate(self.attrs, 1))
        build_ids = b"".join(
            self.record(67, self.pack("i20sB3x", -1, data, len(data)) + _name(path), 0x8002)
            for path, data in self.build_ids)
        return {2: build_ids, 3: self._string("host"), 6: self._string(self.arch), 12: events}

    def _start(self, size):
        return self.words([int.from_bytes(b"PERFILE2", "little"), size])

    def as_pipe(self):
        attrs = [self.record(64, self._attr(attr) + self.words([number]))
                 for number, attr in enumerate(self.attrs, 1)]
        features = [self.record(80, self.words([number]) + data)
                    for number, data in self._features().items()]
        return b"".join([self._start(16), *attrs, *features, *self.records])

    def as_file(self, is_finished=True):
        ids = self.words(range(1, len(self.attrs) + 1))
        attrs = b"".join(self._attr(attr) + self.words([104 + 8 * index, 8])
                         for index, attr in enumerate(self.attrs))
        data, features = b"".join(self.records), self._features() if is_finished else {}
        start = 104 + len(ids) + len(attrs)
        table, at = b"", start + len(data) + 16 * len(features)
        for content in features.values():
            table += self.words([at, len(content)])
            at += len(content)
        header = self._start(104) + self.words([
            self.attrs[0].size + 16, 104 + len(ids), len(attrs), start, len(data) * is_finished,
            0, 0, sum(1 << number for number in features), 0, 0, 0])
        return b"".join([header, ids, attrs, data, table, *features.values()])

    def compress(self, piece=1000):
        """Packs the records as perf -z does, but in zstd's stored blocks, which need no library."""
        data, self.records = b"".join(self.records), []
        frame = ZSTD_START
        for at in range(0, len(data), piece):
            block = data[at:at + piece]
            self.add(81, frame + (len(block) << 3).to_bytes(3, "little") + block)
            frame = b""


def jitdump(functions, time=1):
    """A jitdump of (name, address, size), all loaded at one time."""
    parts = [struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, PID, time, 0)]
    for index, (name, address, size) in enumerate(functions):
        rest = name.encode() + b"\0" + b"\x90" * size
        parts.append(struct.pack("<IIQII4Q", 0, 56 + len(rest), time, PID, PID, address, address,
                                 size, index) + rest)
    return b"".join(parts)


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1])


def symbols(binary):
    """From each defined symbol's linker name to its address and size."""
    rows = [line.split() for line in run("nm", "-S", "--defined-only", binary).stdout.splitlines()]
    return {row[-1]: (int(row[0], 16), int(row[1], 16) if len(row) == 4 else 0) for row in rows}


@dataclass
class Imported:
    profile: Path
    messages: str

    @property
    def warnings(self):
        return [line for line in self.messages.splitlines() if "warning:" in line]

    @property
    def stacks(self):
        return folded(self.profile)

    def query(self, sql):
        with closing(sqlite3.connect(self.profile)) as database:
            return database.execute(sql).fetchall()

    @property
    def sample_count(self):
        return self.query("SELECT coalesce(sum(count), 0) FROM samples")[0][0]

    @property
    def leaves(self):
        """The name of the innermost function of each sample, in time order."""
        return [name for name, in self.query("SELECT function FROM named_samples ORDER BY time_ns")]

    @property
    def calls(self):
        """For each sample, (function, file, line) of its last frame and all inlined there."""
        found = {}
        for sample, *call in self.query(
                "SELECT s.id, c.function, c.file, c.line FROM named_samples s"
                " JOIN calls c USING (location_id) ORDER BY time_ns, level"):
            found.setdefault(sample, []).append(tuple(call))
        return list(found.values())


def import_file(folder, path, *options, **run_options):
    profile = Path(folder) / "imported.jitlens"
    result = jitlens("import", path, "-o", profile, *options, **run_options)
    return Imported(profile, result.stderr)


def import_bytes(folder, data, *options, **run_options):
    path = Path(folder) / "made.data"
    path.write_bytes(data)
    return import_file(folder, path, *options, **run_options)


def import_addresses(folder, binary, addresses, *options, arch="x86_64", **run_options):
    """Imports one sample at each of a binary's linked addresses."""
    recording = Recording(arch=arch)
    recording.map_binary(binary)
    for address in addresses:
        recording.sample([BASE + address])
    return import_bytes(folder, recording.as_file(), *options, **run_options)
