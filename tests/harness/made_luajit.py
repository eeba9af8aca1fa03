"""The memory of a made-up LuaJIT, as tests/fuzz/fuzz_luajit.c takes it."""

import struct

BASE, SIZE = 0x1000000, 16384
GLOBALS, DISPATCH, THREAD, STACK, CFRAME, COMPILED = 256, 512, 640, 768, 3072, 3840
CLOSURE, NATIVE, TRACE, TABLE, PROTO, CHUNK = 1024, 1088, 1152, 1536, 9216, 9472
SOURCE = b"function package() f() end"


def tagged(offset, kind):
    return (~kind << 47 | BASE + offset) % 2**64


def made_luajit(is_in_trace):
    """A function runs under itself, under pcall. In the trace it has inlined itself once more."""
    memory = bytearray(SIZE)

    def put(offset, *numbers):
        struct.pack_into(f"<{len(numbers)}Q", memory, offset, *numbers)

    def point(offset, *targets):
        put(offset, *(BASE + at for at in targets))

    def number(value):
        return struct.pack("<i", value)

    code = (b"\x4c\x8b\x75\x10\x49\x81\xc6" + number(DISPATCH - GLOBALS)
            + b"\x49\x89\xae" + number(-32) + b"\x41\xc7\x86" + number(-64) + number(-1)
            + b"\x49\x8b\x8e" + number(-8) + b"\x48\x8b\x04\xc1\x48\x8b\x40\x58")
    memory[8:8 + len(code)] = code
    memory[0] = not is_in_trace
    for offset, kind in ((THREAD, 6), (PROTO, 7), (CLOSURE, 8), (NATIVE, 8), (TRACE, 9),
                         (TABLE, 11)):
        memory[offset + 9] = kind
    pc, base = PROTO + 112, STACK + 80
    put(DISPATCH - 64, 1 if is_in_trace else 2**32 - 1)
    put(DISPATCH - 32, BASE + THREAD, is_in_trace * (BASE + base))
    point(DISPATCH - 8, DISPATCH, 0, TRACE)
    point(THREAD + 16, GLOBALS, 0, base, 0, STACK + 200, STACK, 0, TABLE, CFRAME)
    point(CFRAME + 16, THREAD)
    put(STACK + 16, tagged(NATIVE, 8), 16 | 5, 0, 0, tagged(CLOSURE, 8), 32 | 6,
        tagged(CLOSURE, 8), BASE + pc)
    point(CLOSURE + 32, PROTO + 104)
    memory[NATIVE + 10] = 20
    memory[PROTO + 12] = 4
    point(PROTO + 32, PROTO + 120)
    put(PROTO + 56, 128, BASE + CHUNK, 1, BASE + PROTO + 120)
    struct.pack_into(f"<I{len(SOURCE)}s", memory, CHUNK + 20, len(SOURCE), SOURCE)
    # One table is the globals, package, package.loaded and a module.
    put(TABLE + 40, BASE + TABLE + 64, 3 << 32)
    for index, (key, value) in enumerate([(b"package", tagged(TABLE, 11)),
                                          (b"loaded", tagged(TABLE, 11)),
                                          (b"pcall", tagged(NATIVE, 8))]):
        string = TABLE + 256 + 32 * index
        put(TABLE + 64 + 24 * index, value, tagged(string, 4))
        struct.pack_into("<I8s", memory, string + 20, len(key), key)
    memory[TRACE + 10] = 2
    put(TRACE + 32, BASE + TRACE + 192, 0, BASE + TRACE + 96, BASE + TRACE + 128)
    put(TRACE + 80, 256 << 32, BASE + COMPILED)
    struct.pack_into("<IHH4BIHH4B", memory, TRACE + 96, *[0, 4, 0, 4, 4, 1, 0] * 2)
    struct.pack_into("<IQ", memory, TRACE + 128, 3 << 24, (BASE + pc) << 8 | 2)
    point(TRACE + 200, pc)
    return bytes(memory)
