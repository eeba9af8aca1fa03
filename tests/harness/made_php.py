"""The memory of a made-up PHP, as tests/fuzz/fuzz_php.c takes it."""

import struct

BASE, SIZE = 0x1000000, 4096


def made_php(build):
    """A method runs in a trace, under a generator that another yields from, under a built-in."""
    is_old = build < "API2024"
    count, oplines, counter, file = (80, 88, 120, 152) if is_old else (96, 104, 136, 168)
    memory = bytearray(SIZE)

    def point(offset, *targets):
        struct.pack_into(f"<{len(targets)}Q", memory, offset, *(BASE + at for at in targets))

    def put(offset, number):
        struct.pack_into("<Q", memory, offset, number)

    memory[16:16 + len(build)] = build.encode()
    current = 488 if is_old else 512
    point(current, 640)
    put(current + 16, 1)
    script, built_in, generator, text, code, traces = 1280, 1536, 1792, 2304, 2560, 2816
    for frame, function, caller in ((640, script, 704), (704, script, generator + 184),
                                    (generator + 184, 0, 768), (768, built_in, 832),
                                    (832, script, 0)):
        point(frame, code + 32)
        put(frame + 24, function and BASE + function)
        point(frame + 32, generator)
        put(frame + 40, (frame != 640) << 17)
        put(frame + 48, caller and BASE + caller)
    point(generator + 56, 832)
    point(generator + 152, 2048)
    for function, kind in ((script, 2), (built_in, 1)):
        put(function, kind)
        point(function + 8, text, script)
    put(script + count, 4)
    point(script + oplines, code)
    put(script + counter, is_old)
    point(script + file, text)
    put(script + file + 8, 9 << 32 | 1)
    struct.pack_into("<Q4s", memory, text + 16, 4, b"name")
    put(code + 32 + 24, 3)
    point(96, traces)
    put(traces + 88, 1 << 32 | 1)
    put(traces + 88 + 24, 256)
    point(traces + 88 + 56, code + 32, SIZE - 256)
    return bytes(memory)
