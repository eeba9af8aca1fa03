"""The memory of a small Julia, JavaScriptCore and Erlang, as lying_runtime.c takes it."""

import struct
import zlib

from harness import PROGRAMS, run

BASE, BINARY_CODE, STATIC_DATA, CODE = 0x100000, 0x100800, 0x101000, 0x102000
STACK, END = 0x100400, 0x104000
LOOK_AGAIN, SWEEP = 1, 2


class Memory:
    def __init__(self):
        self.bytes, self.end = bytearray(END - BASE), STATIC_DATA + 16

    def put(self, address, *parts):
        data = b"".join(p if isinstance(p, bytes) else struct.pack("<Q", p) for p in parts)
        self.bytes[address - BASE:address - BASE + len(data)] = data
        return len(data)

    def add(self, *parts, words=0):
        address = self.end
        self.end += -(-max(self.put(address, *parts), 8 * words) // 16) * 16
        return address

    def sampled_at(self, *pcs):
        for i, (actions, pc) in enumerate(zip((0, LOOK_AGAIN, SWEEP, SWEEP), pcs * 4)):
            self.put(BASE + 64 + 48 * i, actions, 0, 0, pc, STACK, STACK)
        return bytes(self.bytes)


def julia(folder):
    run("clang", "-O1", "-c", "-w", PROGRAMS / "made_julia.ll", "-o", folder / "made.o")
    file = (folder / "made.o").read_bytes()
    (table,), (count,) = struct.unpack_from("<Q", file, 40), struct.unpack_from("<H", file, 60)
    sections = [struct.unpack_from("<8xQ16xQ", file, table + 64 * i) for i in range(count)]
    text, size = next((i, size) for i, (flags, size) in enumerate(sections) if flags & 4)
    packed, at = zlib.compress(file), CODE + 256
    for data, holder, section in ((file, (0, 0, at, len(file)), at + table + 64 * text),
                                  (packed, (at, len(packed), 0, len(file)), text)):
        memory = Memory()
        memory.put(at, data)
        registry = memory.add(words=6)
        node = memory.add(0, registry + 8, 0, 0, CODE, memory.add(*holder), size, 0, section)
        memory.put(registry + 16, node, node, node)
        memory.put(STATIC_DATA, registry)
        memory.put(STACK, CODE + 6, 0, BINARY_CODE)
        yield memory.sampled_at(CODE + size - 8)


def javascriptcore(_):
    memory = Memory()

    def cell(kind, *fields, words=0):
        return memory.add((18 - kind) << 40 | 1, *fields, words=words)

    def string(text, flags=0x14):
        return memory.add(len(text) // (1 if flags & 4 else 2) << 32 | 2, memory.add(text), flags)

    def function(name, jit_type, entry, *more):
        provider = memory.add(*[0] * 9, string(b"/a.js"), words=13)
        owner = cell(6, *[0] * 4, provider, 7, cell(5, *[0] * 6, name, words=12), words=14)
        handle = memory.add(0x100 << 32 | 1, entry, words=8)
        code = memory.add(BASE, jit_type << 32 | 1, entry, handle, *more, words=13)
        return (cell(0, *[0] * 6, cell(1), owner, *[0] * 6, code, words=18),
                cell(-8, 0, 0, owner))

    interpreted = function(string("λ".encode("utf-16-le"), 0x10), 2, BINARY_CODE)
    baseline = function(0, 3, CODE)
    origins = memory.add(1, memory.add(0, memory.add(0, baseline[0], 0)), 2 << 32 | 2)
    optimised = function(string(b"f"), 5, CODE + 0x100, 1, origins)
    rare_data = cell(0, cell(10, *[0] * 7, string(b"now"), words=10), words=10)
    built_in = 0, cell(-8, 0, 0, rare_data + 1)
    dispatch = bytes.fromhex("430fb6440500488d3500000000ff24c6")
    memory.put(BINARY_CODE, dispatch * 4)
    frames = [(baseline, CODE + 0x110), (optimised, CODE + 0x400), (built_in, BINARY_CODE + 20),
              (interpreted, BINARY_CODE + 0x100)]
    for i, ((block, callee), caller) in enumerate(frames):
        memory.put(STACK + 48 * i, STACK + 48 * (i + 1), caller, block, callee, 1 << 32)
    return [memory.sampled_at(CODE + 8, CODE + 0x500)]


def erlang(_):
    memory, first, second, last = Memory(), CODE + 0x100, CODE + 0x200, CODE + 0x300
    names = [(memory.add(b"false"), 5), (memory.add(0, 24, b"a b", words=4) + 2, 3)]
    atoms = [memory.add(0, 0, i, length, name) for i, (name, length) in enumerate(names)]
    addresses = memory.add(first, first + 60, second, last)
    lines = memory.add(memory.add(memory.add(ord("m") << 4 | 15, 0x3b) + 1), 2,
                       memory.add(struct.pack("<3H", 3, 4, 9)), addresses, addresses + 16,
                       addresses + 24)
    memory.put(BASE, second + 50, 0, memory.add(memory.add(*atoms)))
    memory.put(CODE, 2, *[0] * 8, lines, 0, 0, first, second, last)
    memory.put(first + 16, 0x0b, 0x4b, 1)
    memory.put(second + 16, 0x0b, 0x0b, 0)
    without_frame_pointers = memory.sampled_at(first + 70, CODE + 0x1000)
    memory.put(BASE + 8, 1)
    memory.put(STACK, STACK + 16, second + 60, 0, second + 50)
    return [without_frame_pointers, bytes(memory.bytes)]
