"""Maps and dumps as other programs write them, damage included, at exact addresses and times."""

import os
import resource
import time

import pytest

from harness import report
from harness.jit_files import close, header, lines, load, move, record
from harness.perf_data import PID, Recording, import_bytes

CODE = 0x7000_0000_0000
SECOND = 10**9
START = 100 * SECOND


def read(folder, samples, perf_map=None, dump=None, recording=None, **options):
    """Imports samples, each an offset into the code or (offset, time), with these files."""
    recording = recording or Recording()
    recording.mmap(CODE, 1 << 24, time=START)
    if perf_map is not None:
        (folder / f"perf-{PID}.map").write_bytes(perf_map)
    if dump is not None:
        (folder / f"jit-{PID}.dump").write_bytes(dump)
        recording.mmap(CODE - 4096, 4096, f"/elsewhere/jit-{PID}.dump", time=START)
    for index, sample in enumerate(samples):
        offset, when = sample if isinstance(sample, tuple) else (sample, START + SECOND + index)
        recording.sample([CODE + offset], time=when)
    return import_bytes(folder, recording.as_file(), "--jit-dir", folder, **options)


def names(imported):
    return [None if name.startswith("[jit 0x") else name for name in imported.leaves]


def map_of(*entries):
    return b"".join(b"%x %x %s\n" % (CODE + at, size, name) for at, size, name in entries)


CLEAN = map_of((0, 0x10, b"a"), (0x10, 0x10, b"two words"))


@pytest.mark.parametrize("text", [
    CLEAN,
    CLEAN[:-1],
    CLEAN.replace(b"\n", b"\r\n"),
    CLEAN.replace(b"\n", b"\r"),
    CLEAN.replace(b"\n", b"\n\n \n"),
    b"\xef\xbb\xbf" + CLEAN,
    b"0x%016X\t0X10\ta  \n  %x   00010   two words\n" % (CODE, CODE + 16),
])
def test_every_spelling_of_a_map_reads_like_a_clean_one(tmp_path, text):
    imported = read(tmp_path, [0, 0xF, 0x10, 0x1F], text)
    assert names(imported) == ["a", "a", "two words", "two words"]
    assert imported.warnings == []


def test_invalid_utf8_spoils_only_itself(tmp_path):
    imported = read(tmp_path, [0, 16], map_of((0, 16, b"caf\xe9\x1b[0m"), (16, 16, b"next")))
    assert names(imported) == ["caf\ufffd\ufffd[0m", "next"]


def test_an_overlapped_entry_is_trimmed_not_dropped(tmp_path):
    text = map_of((0, 0x100, b"A"), (0x80, 0x100, b"B"), (0x1000, 0x5000, b"block"),
                  (0x1000, 8, b"first stub"), (0x2000, 8, b"second stub"))
    imported = read(tmp_path, [0, 0x7F, 0x80, 0x17F, 0x180, 0x1000, 0x1008, 0x2000, 0x5FFF], text)
    assert names(imported) == ["A", "A", "B", "B", None, "first stub", "block", "second stub",
                               "block"]


def test_a_map_that_reuses_an_address_states_its_doubt(tmp_path):
    text = map_of((0, 16, b"old"), (16, 16, b"sure"), (16, 16, b"sure"), (0, 16, b"new"))
    imported = read(tmp_path, [0, 0, 16], text)
    assert names(imported) == ["new", "new", "sure"]
    assert report(imported.profile)["doubtful"] == 2


def test_a_bad_line_is_reported_by_offset_and_the_rest_is_used(tmp_path):
    first = map_of((0, 16, b"before"))
    imported = read(tmp_path, [0, 16], first + b"not a line\n" + map_of((16, 16, b"after")))
    assert names(imported) == ["before", "after"]
    [warning] = imported.warnings
    assert f"perf-{PID}.map: line 2, at offset {len(first)}," in warning


def test_a_map_cut_at_every_byte(tmp_path):
    first, second = map_of((0, 16, b"whole")), map_of((16, 16, b"n"))
    for kept in range(1, len(second) - 1):
        imported = read(tmp_path, [0, 16], first + second[:kept])
        assert names(imported) == ["whole", None]
        assert f"at offset {len(first)}," in imported.warnings[0]


def test_a_dump_cut_at_every_byte(tmp_path):
    parts = [header(), load("one", CODE, 2, START), load("two", CODE + 16, 2, START)]
    data = b"".join(parts)
    ends = [len(b"".join(parts[:count])) for count in range(4)]
    for kept in range(len(data) + 1):
        imported = read(tmp_path, [0, 16], dump=data[:kept])
        assert names(imported) == ["one" if kept >= ends[2] else None,
                                   "two" if kept == ends[3] else None]
        cuts = [line for line in imported.warnings if " is cut " in line]
        offset = max(end for end in ends if end <= kept)
        assert [f"at offset {offset};" in line for line in cuts] == [True] * (kept not in ends[1:])


@pytest.mark.parametrize("size", [0, 15, 1 << 20, 0xFFFFFFFF])
def test_a_record_of_impossible_size(tmp_path, size):
    whole = header() + load("one", CODE, 4, START)
    imported = read(tmp_path, [0], dump=whole + bytes(4) + size.to_bytes(4, "little") + bytes(99))
    assert names(imported) == ["one"]
    assert f"offset {len(whole)}" in imported.warnings[0]


def test_a_foreign_dump_is_named_and_the_map_still_serves(tmp_path):
    imported = read(tmp_path, [0], CLEAN, b"\x7fELF" + bytes(100))
    assert names(imported) == ["a"]
    [warning] = imported.warnings
    assert f"jit-{PID}.dump is not a jitdump" in warning


def test_a_missing_dump_is_named(tmp_path):
    recording = Recording()
    recording.mmap(CODE - 4096, 4096, f"/gone/jit-{PID}.dump")
    imported = read(tmp_path, [0], recording=recording)
    assert f"/gone/jit-{PID}.dump is missing" in imported.warnings[0]
    assert "--jit-dir" in imported.warnings[0]


@pytest.mark.parametrize("order", "<>")
def test_byte_orders_longer_headers_and_unknown_records(tmp_path, order):
    dump = (header(order=order, size=56) + record(77, START, bytes(9), order)
            + load("f", CODE, 16, START, order))
    imported = read(tmp_path, [0], dump=dump)
    assert (names(imported), imported.warnings) == (["f"], [])


def test_names_follow_loads_and_moves_in_time(tmp_path):
    def at(seconds):
        return START + seconds * SECOND

    dump = header() + b"".join([
        load("A", CODE, 64, at(1)), load("C", CODE, 32, at(5)), load("B", CODE, 64, at(3)),
        lines(CODE + 256, [(0, 7, b"m.x")]), load("M", CODE + 256, 16, at(1)),
        move(CODE + 256, CODE + 512, 16, at(3)), close(at(4)), load("D", CODE + 999, 1, at(5))])
    samples = [(0, at(2)), (256, at(2)), (0, at(4)), (256, at(4)), (512, at(4)), (0, at(6)),
               (40, at(6)), (999, at(6))]
    imported = read(tmp_path, [(offset, when + i) for i, (offset, when) in enumerate(samples)],
                    dump=dump)
    assert names(imported) == ["A", "M", "B", None, "M", "C", "B", "D"]
    assert imported.calls[4] == [("M", "m.x", 7)]
    assert report(imported.profile)["doubtful"] == 0


def test_the_dump_outranks_the_map_which_fills_its_holes(tmp_path):
    imported = read(tmp_path, [0, 16], CLEAN, header() + load("dumped", CODE, 16, START))
    assert names(imported) == ["dumped", "two words"]


@pytest.mark.parametrize("flags, when", [(0, 0), (0, 1_700_000_000 * SECOND)])
def test_useless_times_name_only_what_is_unambiguous(tmp_path, flags, when):
    dump = header(0, flags) + b"".join([load("alone", CODE, 16, when),
                                        load("A", CODE + 16, 16, when),
                                        load("B", CODE + 16, 16, when and when + SECOND)])
    imported = read(tmp_path, [0, 16], dump=dump)
    assert names(imported) == ["alone", None]
    assert "not on the recording's clock" in imported.warnings[0]
    assert report(imported.profile)["doubtful"] == 1


def test_a_tsc_flag_on_nanosecond_times(tmp_path):
    dump = header(flags=1) + load("A", CODE, 16, START) + load("B", CODE, 16, START + 2 * SECOND)
    imported = read(tmp_path, [(0, START + SECOND), (0, START + 3 * SECOND)], dump=dump)
    assert names(imported) == ["A", "B"]
    [warning] = imported.warnings
    assert "TSC" in warning


def test_a_sample_just_before_its_load(tmp_path):
    late = START + 5 * SECOND
    dump = header() + b"".join([load("alone", CODE, 16, late), load("A", CODE + 16, 16, late),
                                load("B", CODE + 16, 16, late + SECOND)])
    imported = read(tmp_path, [(16, late - SECOND), (0, late - 2000), (16, late - 1000)], dump=dump)
    assert names(imported) == [None, "alone", "A"]
    assert any("earlier than the time" in line for line in imported.warnings)


def places(imported):
    return [call[-1][1:] for call in imported.calls]


def test_lines(tmp_path):
    dump = header() + b"".join([
        lines(CODE, [(4, 10, b"a.x"), (8, 11, b"\xff"), (12, 3, b"b.x")]),
        lines(CODE + 256, [(0, 20, b"c.x")]),  # LLVM writes a batch's lines ahead of its loads
        load("f", CODE, 32, START), load("g", CODE + 256, 32, START)])
    imported = read(tmp_path, [0, 4, 9, 31, 260], dump=dump)
    assert places(imported) == [(None, None), ("a.x", 10), ("a.x", 11), ("b.x", 3), ("c.x", 20)]


@pytest.mark.parametrize("padding, size, lines_at_0_and_64", [
    (0xDEADBEEF, 256, [1, 2]),  # V8 adds 0x40 to every address
    (0, 72, [1, 2]),  # so does a writer whose last line would otherwise lie outside the code
    (0, 256, [None, 1]),
])
def test_biased_lines(tmp_path, padding, size, lines_at_0_and_64):
    dump = (header(padding=padding) + lines(CODE, [(0x40, 1, b"a.x"), (0x50, 2, b"a.x")])
            + load("f", CODE, size, START))
    assert [line for _, line in places(read(tmp_path, [0, 64], dump=dump))] == lines_at_0_and_64


def test_junk_file_names_cost_neither_the_name_nor_the_lines(tmp_path):
    junk = b"\x91\x07\0\0\xe0\0\x13"
    dump = (header() + lines(CODE, [(0, 5, junk), (8, 6, junk), (16, 7, junk)])
            + load("JS:*hot /app/my file.js:4:2", CODE, 32, START))
    imported = read(tmp_path, [0, 8, 16], dump=dump)
    assert imported.calls == [[("hot", "/app/my file.js", line)] for line in (5, 6, 7)]


def test_lines_by_bytecode_offset_are_not_given_to_instructions(tmp_path):
    spellings = ["JS:^f /a.js:1:2", "JS:*f /a.js:1:2", "JS:f-2-liftoff", "f [baseline]"]
    offsets = range(0, 32 * len(spellings), 32)
    dump = header() + b"".join(
        lines(CODE + at, [(0, 5, b"/a.js")]) + load(spelling, CODE + at, 32, START)
        for at, spelling in zip(offsets, spellings))
    assert [line for _, line in places(read(tmp_path, offsets, dump=dump))] == [None, 5, 5, 5]


SPELLINGS = [
    ("JS:~f /a.js:1:2", "f", "interpreted"),
    ("JS:^get size node:internal/x:1:2", "get size", "baseline"),
    ("JS:+f /a.js:1:2", "f", "optimised"),
    ("JS:*'f file:///a.mjs:1:2", "f", "optimised"),
    ("LazyCompile:*f /a.js:1", "f", "optimised"),
    ("JS:~ /a/b.js:9:1", "(anonymous) b.js:9", "interpreted"),
    ("JS:leaf-2-liftoff", "leaf", "baseline"),
    ("JS:leaf-2-turbofan", "leaf", "optimised"),
    ("Builtin:ArrayMap", "Builtin:ArrayMap", "stub"),
    ("BytecodeHandler:Add", "BytecodeHandler:Add", "interpreted"),
    ("py::C.method:/a/b.py", "C.method", "interpreted"),
    ("f [baseline]", "f", "baseline"),
    ("Ion: f", "f", "optimised"),
    ("_ZN2ns1fEv", "ns::f", "generated"),
    ("anything else", "anything else", "generated"),
]


def test_tiers_are_read_from_spellings(tmp_path):
    text = map_of(*((16 * i, 16, row[0].encode()) for i, row in enumerate(SPELLINGS)))
    imported = read(tmp_path, range(0, 16 * len(SPELLINGS), 16), text)
    found = imported.query("SELECT function, tier FROM named_samples ORDER BY time_ns")
    assert found == [row[1:] for row in SPELLINGS]


def test_a_map_older_than_its_process_is_not_used(tmp_path):
    recording = Recording()
    now = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    recording.add_with_trailer(3, recording.pack("II", PID, PID) + b"new\0\0\0\0\0", 1 << 13, now)
    recording.mmap(CODE, 4096, time=now)
    recording.sample([CODE], time=now + 1000)
    perf_map = tmp_path / f"perf-{PID}.map"
    perf_map.write_bytes(CLEAN)
    assert names(import_bytes(tmp_path, recording.as_file(), "--jit-dir", tmp_path)) == ["a"]

    os.utime(perf_map, (time.time() - 86400,) * 2)
    imported = import_bytes(tmp_path, recording.as_file(), "--jit-dir", tmp_path)
    assert names(imported) == [None]
    assert "older than its process" in imported.warnings[0]


def test_five_million_lines_over_a_thousand_addresses(tmp_path, is_sanitized):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    rounds = [map_of(*((256 * i, 16 + (i + turn) % 200, b"f%d" % turn) for i in range(1000)))
              for turn in range(50)]
    text = b"".join(rounds) * (2 if is_sanitized else 100) + map_of((0, 16, b"last"))
    imported = read(tmp_path, [0], text, preexec_fn=None if is_sanitized else cap_memory)
    assert names(imported) == ["last"]
