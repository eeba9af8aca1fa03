"""Valid inputs for the fuzzers to start from: a function for each target of tests/fuzz."""

import base64
import gzip
import json
import random
import struct
import sys

from harness import PROGRAMS, compile_program, jitlens, profiles, run
from harness import perf_data as pd
from harness.known_compiled import with_package
from harness.made_arm_jvm import arm_jvm_seeds
from harness.made_clr import made_clr
from harness.made_go import made_go, made_go_process
from harness.made_jvm import made_jvm
from harness.made_luajit import made_luajit
from harness.made_php import made_php
from harness.made_ruby import made_rubies
from harness.made_runtimes import erlang, javascriptcore, julia  # noqa: F401
from harness.made_v8 import made_v8
from harness.wasm import build_module
from harness.wasmtime_hosts import NEWEST, known_module


def _binaries(folder):
    for compiler, *flags in (["g++"], ["g++", "-gz", "-gdwarf-4"], ["g++", "-s", "-rdynamic"],
                             ["clang++", "-fuse-ld=lld"]):
        yield compile_program("names.cpp", folder, "-Wl,-z,noseparate-code", *flags,
                              compiler=compiler)
    yield compile_program("three_calls.c", folder, "-Wl,-z,max-page-size=4096",
                          compiler="aarch64-linux-gnu-gcc")


def _section(binary, name):
    kind = "elf64-little"  # whatever its CPU
    run("objcopy", "-I", kind, f"--dump-section={name}={binary}.part", binary, f"{binary}.copy")
    return binary.with_suffix(".part").read_bytes()


def native_image(folder):
    yield from (binary.read_bytes() for binary in _binaries(folder))
    for version in (18, 20):
        yield made_go(folder, version, "-Wl,-z,noseparate-code").read_bytes()
    yield made_go(folder, 20, "-Wl,-z,noseparate-code", "-fuse-ld=lld").read_bytes()


def dwarf_package(folder):
    for version in (4, 5):
        run("clang++", "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-Wl,-z,noseparate-code",
            PROGRAMS / "names.cpp", "-o", "split", cwd=folder)
        run("llvm-dwp", "-e", "split", "-o", "split.dwp", cwd=folder)
        binary = (folder / "split").read_bytes()
        yield struct.pack("<I", len(binary)) + binary + (folder / "split.dwp").read_bytes()


def linker_name(_):
    return [b"_ZZ4mainENKUlvE_clEv.isra.0.cold", b"_RNvNtCs1234_7mycrate3foo3bar", b"__m_MOD_step",
            b"_D3app__T5twiceTiZQjFNaNbNkMiZi", b"camlStdlib__List.$40_482", b"a__b__Oadd__2Xn",
            b"_ada_main", b"base_GHCziBase_zdwZC_con_info", b"_QMsolverPstep@@VERSION",
            b"cfunc._ZN3pkg12_3clocals_3e12funci_c3_b3nB2v1B14c8tJTIeFIjxB2IEx"]


def library_elf(folder):
    for flags in (["-c"], ["-shared", "-nostdlib", "-Wl,-z,noseparate-code"]):
        yield compile_program("guest.c", folder, "-g0", "-fPIC", *flags).read_bytes()


def eh_frame(folder):
    for binary in _binaries(folder):
        header, frames = _section(binary, ".eh_frame_hdr"), _section(binary, ".eh_frame")
        is_arm = binary.read_bytes()[18] == 183
        yield struct.pack("<BH", is_arm, len(header)) + header + frames
        yield struct.pack("<BH", is_arm, 0) + frames
    binary = compile_program("three_calls.c", folder, "-fno-asynchronous-unwind-tables")
    yield struct.pack("<BH", 2, 0) + _section(binary, ".debug_frame")


def code_analysis(folder):
    chance = random.Random(1)
    for flags in (["-O0"], ["-fstack-clash-protection"], ["-mstackrealign", "-Os"]):
        text = _section(compile_program("hard_stacks.c", folder, *flags), ".text")
        for start in range(0, len(text) - 400, 200):
            code = b"\xff\xd0" + text[start:start + 400]  # the first call is the root
            returns = [2] + [at + 5 for at, byte in enumerate(code) if byte == 0xe8]
            stack = [chance.choice([*returns, 0x8000 + chance.randrange(32)]) for _ in range(32)]
            yield struct.pack("<B32H", chance.randrange(128), *stack) + code
    program = compile_program("stacks_aarch64.c", folder, "-c", compiler="aarch64-linux-gnu-gcc")
    run("aarch64-linux-gnu-objcopy", "-O", "binary", "-j", ".text", program)
    text = program.read_bytes()
    for start in range(0, len(text) - 400, 100):
        code = struct.pack("<I", 0xd63f0000) + text[start:start + 400]
        returns = [4] + [at + 4 for at in range(0, len(code), 4) if code[at + 3] >> 2 == 0x25]
        stack = [chance.choice([*returns, 0x8000 + chance.randrange(32)]) for _ in range(32)]
        yield struct.pack("<B32H", 128 + chance.randrange(128), *stack) + code


def v8(_):
    return [made_v8(), made_v8(is_aarch64=True)]


def go(_):
    return [made_go_process()]


def dotnet(folder):
    return [made_clr(folder, kind) for kind in ("portable", "embedded")]


def hotspot(_):
    return [made_jvm(version) for version in (11, 21, 25)] + arm_jvm_seeds()


def ruby(_):
    return made_rubies()


def luajit(_):
    return map(made_luajit, (False, True))


def php(_):
    return map(made_php, ("API20220829,NTS", "API20250925,NTS"))


def python(_):
    """A thread with two frames, as fuzz_python.c takes it. Each address is 0x10000 + its offset."""
    # The first interpreter and thread; a thread's id; a frame's caller and code; a code's file.
    layouts = {9: (32, 8, 176, 24, 32, 104), 10: (32, 8, 176, 24, 32, 104),
               11: (40, 16, 152, 48, 32, 112), 12: (40, 72, 136, 8, 0, 112)}
    for minor, (interpreter, thread, thread_id, caller, code, file) in layouts.items():
        memory = bytearray(4096)

        def put(offset, *targets):
            struct.pack_into(f"<{len(targets)}Q", memory, offset, *(0x10000 + at for at in targets))
        memory[0] = minor
        put(interpreter, 128)
        put(128 + thread, 256)
        put(256 + thread_id, 0)
        put(256 + 24, 1024)
        put(256 + 56, 3200)
        put(3200 + (8 if minor == 11 else 0), 1024)
        put(3200 + 16, 264)
        for frame, outer in ((1024, 1280), (1280, 3300)):
            put(frame + code, 1536)
            put(frame + 56, 1536 + 192)
            if outer < 3000 or minor == 12:
                put(frame + caller, outer)
        memory[3300 + 70] = 3
        memory[1536] = 1
        put(1536 + file, 1792, 2048, *([2304] if minor < 11 else [2048, 2304]))
        for at, text in ((1792, b"threading.py"), (2048, b"_bootstrap")):
            struct.pack_into("<3Q", memory, at + 16, len(text), 0, 0x64)
            struct.pack_into("16s", memory, at + (40 if minor == 12 else 48), text)
        struct.pack_into("<2Q4s", memory, 2304 + 16, 4, 0, b"\x87\x01\xef\x02")
        yield bytes(memory)


def source_map(_):
    mappings = "AAAA,SAASA,EAAE;;gBCgBJC,C,DAAD"
    plain = {"version": 3, "sourceRoot": "../src", "names": ["first", "second"],
             "sources": ["a%20b.ts", "file:///c/./d.ts", None], "mappings": mappings}
    index = {"version": 3, "sections": [{"offset": {"line": line, "column": 3}, "map": plain}
                                        for line in (4, 0)]}
    maps = [json.dumps(document).encode() for document in (plain, index)]
    return [mappings.encode(), *maps, b"data:application/json;base64," + base64.b64encode(maps[0])]


def wasm_module(folder):
    calls = struct.pack("<IBQIBQ", 4, 0, 20, 5, 1, 1 << 31 | 20)
    in_the_second_call = b"\x10\x80\x80\x80\x80\x20"
    return [build_module(folder).read_bytes(), bytes([len(calls)]) + calls + in_the_second_call]


def jit_object(folder):
    """A list of one object, as fuzz_jit_object.c lays it out, and then a module's file."""
    def seed(image, module=b""):
        start = 0x10000
        return (struct.pack("<IIQQ4Q", 1, len(module), 0, start + 24, 0, 0, start + 56, len(image))
                + image + module)

    relocatable = bytearray(compile_program("guest.c", folder, "-c", "-fPIC").read_bytes())
    table, count = struct.unpack_from("<Q12xH", relocatable, 40)
    for number in range(1, count):
        struct.pack_into("<Q", relocatable, table + 64 * number + 16, number << 20)
    yield seed(relocatable)
    module = known_module(folder, depth=1).module
    for details in "01":
        run(*with_package(folder, NEWEST), f"WASMTIME_BACKTRACE_DETAILS={details}", sys.executable,
            "-c", "from wasmtime import *; open('image', 'wb').write("
            f"Module.from_file(Engine(), '{module}').serialize())", cwd=folder)
        yield seed((folder / "image").read_bytes(), module.read_bytes())


def perf_map(_):
    return [b"1000 100 A\n1080 100 JS:*leaf /app.js:3:14\n1000 10 py::f:/a.py\n",
            b"\xef\xbb\xbf0x7f0000001000\t0x20  name with spaces \r\n\nffffffffffffff00 200 last"]


def jitdump(folder):
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 5) + body

    frames = _section(compile_program("three_calls.c", folder), ".eh_frame")[:64]
    plain = pd.jitdump([("first", 0x1000, 32), ("second", 0x1010, 32)])
    lines = record(2, struct.pack("<QQQII", 0x1000, 2, 0x1000, 3, 0) + b"a.js\0"
                   + struct.pack("<QII", 0x1008, 4, 0) + b"\xff\0")
    unwinding = record(4, struct.pack("<3Q", len(frames) + 20, 20, 0) + frames + b"\1\x1b\3\x3b"
                       + bytes(16))
    move = record(1, struct.pack("<II5Q", 1, 1, 0x2000, 0x1000, 0x2000, 32, 0))
    whole = plain[:40] + lines + unwinding + plain[40:] + move + record(3, b"")
    return [plain, whole, whole + bytes(1)]


def perf_data(_):
    every = pd.IDENTIFIER | (pd.WEIGHT << 1) - 1
    for order in "<>":
        recording = pd.Recording(
            pd.Attr("cpu_core/cycles/P", fields=every, read_format=0b1100, branch_type=1 << 11,
                    registers=pd.X86_REGISTERS), pd.Attr("dummy:u", pd.DUMMY), order=order)
        recording.mmap(0x1000, 0x1000, "/bin/app")
        recording.build_ids.append(("/bin/app", b"12345678"))
        recording.fork(2)
        recording.sample([0x1000, 0x1100], counters=[2, 5, 1, 6, 2], branches=[(1, 2)],
                         registers=range(1, 21), stack=bytes(16), copy_size=32)
        recording.round()
        recording.sample([pd.KERNEL_MARK, 2**63, pd.DEFERRED_MARK, 7], counters=[1, 9, 1])
        recording.add_with_trailer(22, recording.words([7, 1, 0x1000]))
        recording.add_with_trailer(2, recording.words([1, 7]))
        recording.add(79, recording.words([1, 2, 3, 4, 5, 1]))
        yield from (recording.as_file(), recording.as_pipe())
        recording.compress()
        yield recording.as_pipe()


def profile(folder):
    made = [profiles.random_profile(1, samples=20), profiles.hostile_profile()]
    for number, each in enumerate(made):
        yield each.save(folder / f"{number}.jitlens").read_bytes()


def text_profile(folder):
    for number, made in enumerate([profiles.random_profile(1, 8), profiles.hostile_profile()]):
        path = made.save(folder / f"{number}.jitlens")
        for name in ("folded", "firefox"):
            yield jitlens("export", path, "--format", name).stdout.encode()


def _replay_field(value):
    if isinstance(value, str):
        return value.encode() + b"\0"
    if isinstance(value, bytes):
        return _replay_field(len(value)) + value
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _replay_field(value >> 7)


def _small_replay(arch):
    """Most kinds of record, as src/replay/record.c has them, with few bytes that mean nothing."""
    def event(kind, *fields, pid=7):
        return (3, kind, pid, pid, len(records) << 26, 0, *fields)

    def sample(known, is_waiting=0, pid=7):
        stack = struct.pack("<4Q", 0x9010, 0x1006, 0, 0x1012)
        memory = (0, 0, 1, 0x9000, stack, 1, 0x5000, b"one note")
        chains = (0, 1, 2**63, 0, 2, 0x1004, 0x1012)
        return event(0, 0x1004, known, 0, *[0x9000] * 32, *memory, *chains, 0x6000, 1000, 0,
                     is_waiting, 0, 0, 0, pid=pid)

    records = [(0, "perf", "app", "boot", arch, 1000, 1 << 60, 0, 1, "cpu-clock", 1),
               (6, 1, 7, "map"), (7, 1, 0, b"1000 10 first\n", 1 << 60), (6, 2, 7, "jit-7.dump"),
               (7, 2, 0, pd.jitdump([("second", 0x1010, 16)]), 1 << 60), (9, "/not/app", 5, b"id")]
    records.append(event(2, "app", 1))
    for start, path in ((0x1000, "//anon"), (0x2000, "/not/app"), (0x3000, "/not/jit-7.dump")):
        records.append(event(1, start, 0x1000, 0, path, 5, b"", 1))
    records += [(1, 1 << 30, 0, 0, 0), event(6, 2**63, 16, "bpf_prog", 0), sample(2**32 - 1), (2,)]
    records += [event(3, 7, 7, pid=8), sample(0, pid=8), sample(2**32 - 1, is_waiting=1)]
    records += [event(7, 5000), event(8, 2, "why"), event(5, 3), event(4), (5, 7, 0), (8, 1)]
    bodies = [b"".join(map(_replay_field, (kind, number << 26, *fields)))
              for number, (kind, *fields) in enumerate(records)]
    return b"jitlens replay 2\n" + b"".join(struct.pack("<I", len(body)) + body for body in bodies)


def replay(folder):
    for arch in ("x86_64", "aarch64"):
        (folder / "small.replay").write_bytes(_small_replay(arch))
        jitlens("import", "small.replay", cwd=folder)  # fails if the format has moved on
        yield _small_replay(arch)
    jit = compile_program("plain_jit.c", folder, "-g0")
    jitlens("record", "-F", 50, "--sampler", "ptrace", "--save-replay", "run.replay", "--", jit,
            "fork", "dump", cwd=folder)
    # Reading the C library's symbols would take most of each run.
    yield gzip.decompress((folder / "run.replay").read_bytes()).replace(b"/usr/lib/", b"/not/lib/")
