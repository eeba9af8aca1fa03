"""The memory of a small V8 13.6 with a frame of each tier, as fuzz_v8.c takes it."""

import struct

BASE, SIZE, INTERPRETER, HANDLER = 0x100000, 0x2000, 0x5010, 0x5110
BASELINE, MAGLEV, TURBOFAN, REGEXP = 10, 11, 12, 3
BYTECODE_SIZES = bytes([1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6, 1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9])
OPERAND_COUNTS = [6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, *[1] * 27, 2, 1]
# A frame, a jump to a slow path, a jump to the eager exit at 56, and the frame's end.
# b; stp x19, x20; stp fp, lr; mov fp, sp; bl; b.eq; mov sp, fp; ldp fp, lr; ldp x19, x20; ret
AARCH64_BODY = struct.pack("<10I", 0x14000001, 0xa9bf53f3, 0xa9bf7bfd, 0x910003fd, 0x94000400,
                           0x54000120, 0x910003bf, 0xa8c17bfd, 0xa8c153f3, 0xd65f03c0)
BODY = bytes.fromhex("554889e55657 0f8418000000 0f8426000000 488be55dc3" + "90" * 12 + "c3")


def small(number):
    return number << 32 & (1 << 64) - 1


class Heap:
    def __init__(self):
        self.bytes, self.end, self.maps = bytearray(SIZE), 352, {}
        self.maps[272] = BASE + self.end + 1
        self.add(self.maps[272], 272 << 32)

    def put(self, address, *parts):
        data = b"".join(p if isinstance(p, bytes) else struct.pack("<Q", p) for p in parts)
        at = (address & ~1) - BASE
        self.bytes[at:at + len(data)] = data
        return len(data)

    def add(self, *parts):
        tagged = BASE + self.end + 1
        self.end += -(-self.put(tagged, *parts) // 16) * 16
        return tagged

    def object(self, kind, *parts):
        if kind not in self.maps:
            self.maps[kind] = self.add(self.maps[272], kind << 32)
        return self.add(self.maps[kind], *parts)

    def text(self, text):
        return self.object(8, small(len(text)), text)

    def array(self, *elements):
        return self.object(205, small(len(elements)), *elements)

    def byte_array(self, data):
        return self.object(196, small(len(data)), bytes(data))

    def code(self, at, kind, data, positions, metadata=b""):
        """Gives the object, and where its instructions start."""
        stream = BASE + at + 1
        code = self.object(187, data, positions, 0, stream, stream + 31, kind << 32,
                           len(metadata) << 32 | 64)
        self.put(stream, self.maps[187], code, 0, 0, BODY.ljust(64, b"\x90"), metadata)
        return code, stream + 31


def made_v8(is_aarch64=False):
    heap = Heap()
    heap.put(BASE, 13, 6, 187)
    heap.add(BYTECODE_SIZES.ljust(32, b"\0"), struct.pack("<45I", *OPERAND_COUNTS))
    source = heap.object(41, small(12), heap.text(b"f(\r\n) {\n"), heap.text(b"g\n}\n"))
    functions = heap.array(0, 0)
    script = heap.object(167, source, heap.text(b"a.js"), *[0] * 5, small(7), 0, 0, functions, 0, 0,
                         0, heap.text(b"a.map"))
    bytecode = heap.object(186, small(4), 0, heap.byte_array([1, 4, 4, 24]), *[0] * 4, b"\4\5\0\4")
    scope = heap.object(280, 0x7000, 0, 0, small(1), small(9), heap.text(b"f"), 0, 0)
    shared = heap.object(282, bytecode, 0, scope, 0, script, 0, 1 << 32)
    heap.put(functions + 24, shared | 2)
    closure = heap.object(2065, 0, 0, 0, shared)

    frames = heap.byte_array([14, 0, 4, 4, 1, 2, 0, 0, 0, 1, 0, 0, 0, 0, 14, 14, 4, 4, 47])
    data = heap.array(frames, small(1), heap.array(), heap.array(shared), small(-1), small(-1),
                      small(1), heap.object(195, shared), heap.byte_array(struct.pack("<Qq", 4, 0)),
                      small(56), small(1), small(1), 0, 0, 0, 0, small(14), small(18))
    inlined = heap.byte_array([14, 4, 4, 0x88, 0x80, 0x80, 0x80, 0x10])
    safepoints = struct.pack("<4I4B", 0, 1, 1 | 1 << 4 | 1 << 7, 0, 18, 2, 61, 0)
    _, turbofan = heap.code(0x1000, TURBOFAN, data, inlined)
    _, maglev = heap.code(0x1100, MAGLEV, data, heap.byte_array([]), safepoints)
    _, baseline = heap.code(0x1200, BASELINE, bytecode, heap.byte_array([5, 4, 4, 4]))
    heap.put(baseline, b"\xe8\0\0\0\0")
    code, regexp = heap.code(0x1300, REGEXP, 0, 0)
    pattern = heap.object(185, 0, heap.text(b"a+"), 0, 0, code)

    if is_aarch64:
        for start in (turbofan, maglev, baseline, regexp, *range(BASE + 0x1400, BASE + 0x1800, 64)):
            heap.put(start, AARCH64_BODY)

    fp = innermost = BASE + 0xe00
    for caller in (turbofan + 18, maglev + 18, maglev + 60, baseline + 12, INTERPRETER, 0):
        heap.put(fp - 48, INTERPRETER, small(64), bytecode, pattern, closure, closure)
        heap.put(fp, fp + 64, caller)
        fp += 64
    samples = [(0, 0, 0, turbofan + 36, innermost - 40), (1, 0, 0, regexp + 9, innermost - 40),
               (0, 0, 0, HANDLER, innermost - 48),
               (1, script + 63, small(8), maglev + 9, innermost - 40),
               (3, 0, 0, baseline + 9, innermost - 40), (5, 0, 0, turbofan + 9, innermost - 40)]
    for number, sample in enumerate(samples):
        heap.put(BASE + 64 + 48 * number, *sample, innermost)
    return bytes(heap.bytes)
