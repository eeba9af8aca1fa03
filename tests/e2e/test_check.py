"""jitlens check finds each defect that misleads perf or samply, and nothing in a sound file."""

import os
import re
import struct

import pytest
from harness import jitlens, run

GOOD = b"1000 10 first\n"

MAP_DEFECTS = [
    (b"2000\t10\tname\n", "separator"),
    (b"2000  10 name\n", "extra blank"),
    (b"0X2000 10 name\n", "0X"),
    (b"\xef\xbb\xbf2000 10 name\n", "byte order mark"),
    (b"2000 10 fn\n", "shorter than 3"),
    (b"2000 10 name", "no newline"),
    (b"2000 10 name\r\n", "CRLF"),
    (b"2000 10 na\xffme\n", "invalid UTF-8"),
    (b"\0\0\0\0002000 10 name\n", "NUL"),
    (b"20g0 10 name\n", "not 'START SIZE NAME'"),
    (b"2000 10\n", "not 'START SIZE NAME'"),
    (b"1004 0 name\n", "size 0"),
    (b"2000 fffffff8 name\n", "4 GiB"),
    (b"1008 10 name\n", "overlaps 'first' of line 1"),
    (b"1000 10 other\n", "overlaps 'first' of line 1"),
]


def check(folder, name, content, *options, status):
    (folder / name).write_bytes(content)
    return jitlens("check", *options, folder / name, status=status).stdout


@pytest.mark.parametrize("line, words", MAP_DEFECTS)
def test_map_defect(tmp_path, line, words):
    output = check(tmp_path, "perf-7.map", GOOD + line, status=1)
    assert re.search(rf"^offset {len(GOOD)} \(line 2\): error: .*{re.escape(words)}", output, re.M)


def test_sound_map_is_explained(tmp_path):
    content = GOOD + b"\n0x1010 0x20 \xce\xbb with\tspaces\xe2\x80\xa8\x1b[31m\n" + GOOD
    output = check(tmp_path, "perf-7.map", content, "--list", status=0)
    assert "a perf map of 3 functions, 64 bytes" in output and "0x1010, 32 bytes: λ with" in output
    assert "only at /tmp/perf-PID.map" in output and "\x1b" not in output


def test_repeated_defects_are_counted(tmp_path):
    content = b"".join(b"%x 1 name\r\n" % address for address in range(1, 101))
    output = check(tmp_path, "perf-7.map", content, status=1)
    assert output.count("CRLF") == 3 and "100 errors" in output and "97 left out" in output
    assert check(tmp_path, "perf-7.map", content, "--all", status=1).count("CRLF") == 100


def header(version=1, flags=0, order="<"):
    return struct.pack(order + "6I2Q", 0x4A695444, version, 40, 62, 0, 7, 1, flags)


def record(kind, body, time=100, order="<"):
    return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body


def load(address=0x2000, index=2, name=b"name", size=16, held=None, pid=7, time=100, order="<"):
    fields = struct.pack(order + "II4Q", pid, 7, address, address, size, index)
    return record(0, fields + name + b"\0" + bytes(size if held is None else held), time, order)


def lines(*offsets, address=0x2000, file=b"f.src", count=None):
    entries = b"".join(struct.pack("<QII", address + at, 1, 0) + file + b"\0" for at in offsets)
    return record(2, struct.pack("<QQ", address, count or len(offsets)) + entries)


def unwinding(mapped=True, is_header_first=False, has_header=True, code_at=-16, fde_at=-24):
    """For 16 bytes of code, with the distances that the reference values for perf give."""
    cie = struct.pack("<II", 16, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08"
    frames = cie + struct.pack("<IIiII", 16, 24, code_at - 28, 16, 0) + bytes(4)
    table = b"\1\x1b\3\x3b" + struct.pack("<iIii", -48, 1, -60, fde_at) if has_header else b""
    data = table + frames if is_header_first else frames + table
    return record(4, struct.pack("<3Q", len(data), len(table), len(data) * mapped) + data)


def move(index=1, old=0x1000, size=16):
    return record(1, struct.pack("<II5Q", 7, 7, 0x3000, old, 0x3000, size, index))


START = header() + load(0x1000, 1, b"first")

# The first piece is sound, and the defect is in the record after it.
DUMP_DEFECTS = [
    (b"", load()[:-1], "error", "ends inside"),
    (b"", struct.pack("<IIQ", 0, 3, 0), "error", "cannot be 3 bytes"),
    (b"", record(0, bytes(20)), "error", "too short"),
    (b"", load(index=1), "error", "code_index 1, as the load at offset 40"),
    (b"", load(held=24), "error", "padded"),
    (b"", load(held=8), "error", "holds 8"),
    (b"", load(size=0), "error", "size 0"),
    (b"", load(name=b"\xff"), "error", "not UTF-8"),
    (b"", load(pid=8), "error", "pid 8"),
    (b"", load(time=0), "error", "time is 0"),
    (b"", load(time=1_700_000_000 * 10**9), "error", "wall clock"),
    (b"", load(time=50), "warning", "goes back"),
    (b"", record(3, b"") + load(), "error", "stop at a close"),
    (b"", record(9, b"x"), "warning", "unknown record id 9"),
    (b"", move(index=5), "error", "move"),
    (b"", move(old=0x1004), "error", "move"),
    (b"", lines(0, 16), "error", "no load follows"),
    (lines(0, 16, address=0x5000), lines(0, 16) + load(), "error", "replaces the one"),
    (b"", lines(0, 16, address=0x5000) + load(), "error", "are for 0x5000"),
    (b"", lines(0, 16, count=3) + load(), "error", "too short for its entries"),
    (b"", lines(8, 0, 16) + load(), "error", "not in order"),
    (b"", lines(0, 17) + load(), "error", "outside its code"),
    (b"", lines(0x40, 0x48) + load(), "error", "0x40 added"),
    (b"", lines(0x40, 0x48) + load(size=256), "warning", "+0x40"),
    (b"", lines(0, 8) + load(), "warning", "no entry at the end"),
    (b"", lines(0, 16, file=b"\xff") + load(), "error", "the same file"),
    (b"", lines(0, 16, file=b"\x01\x90") + load(), "error", "junk"),
    (b"", record(4, struct.pack("<3Q", 99, 0, 0)) + load(), "error", "do not fit"),
    (b"", unwinding(is_header_first=True) + load(), "error", "header first"),
    (b"", unwinding(has_header=False) + load(), "error", "no .eh_frame_hdr"),
    (b"", unwinding(code_at=0) + load(), "error", "no FDE covers"),
    (b"", unwinding(fde_at=-20) + load(), "error", "does not lead"),
    (b"", unwinding(mapped=False) + load(), "warning", "leave 64 bytes"),
    (unwinding(), load(0xFE0), "error", "mapped over 'first'"),
    (unwinding() + load(), load(0x2020, 3), "warning", "where the unwind data of 'name'"),
]


@pytest.mark.parametrize("sound, rest, level, words", DUMP_DEFECTS,
                         ids=[defect[3] for defect in DUMP_DEFECTS])
def test_dump_defect(tmp_path, sound, rest, level, words):
    output = check(tmp_path, "jit-7.dump", START + sound + rest, status=int(level == "error"))
    assert re.match(rf"offset {len(START + sound)}: {level}: .*{re.escape(words)}", output)
    assert len(output.splitlines()) == 3


@pytest.mark.parametrize("name, content, status, words", [
    ("jit-7.dump", header(version=2), 1, "offset 4: error: version 2"),
    ("jit-7.dump", header(flags=2), 1, "offset 32: error: flags"),
    ("jit-7.dump", header(flags=1), 0, "offset 32: warning: times are TSC"),
    ("jit-7.dump", header()[:30], 1, "cut short"),
    ("jit-7.dump", b"", 1, "cut short"),
    ("jit-7.dump", bytes(64), 1, "wrong magic"),
    ("copy", header(), 0, "only under the name jit-7.dump"),
    ("jit-7.dump", header(order=">") + load(order=">"), 0, "other byte order: 1 function,"),
])
def test_dump_header(tmp_path, name, content, status, words):
    assert words in check(tmp_path, name, content, status=status)


def test_sound_dump_is_explained(tmp_path):
    content = (START + lines(0, 16) + unwinding() + load() + load(0x2050, 3) + move()
               + load(0x2000, 4) + load(0x2020, 5) + record(3, b""))
    output = check(tmp_path, "jit-7.dump", content, status=0)
    assert ("process 7 on x86-64: 5 functions, 80 bytes of code; 1 with lines, 1 with unwind data, "
            "1 moved, 1 over earlier code\n0 errors, 0 warnings\n") in output


def test_nodes_line_bias_is_found(tmp_path):
    (tmp_path / "hot.js").write_text(
        "function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2); }\nf(30);\n")
    run("node", "--perf-prof", "hot.js", cwd=tmp_path)
    output = jitlens("check", *tmp_path.glob("jit-*.dump"), status=None).stdout
    assert "land 64 bytes late" in output


@pytest.mark.parametrize("name, words", [("missing", "No such file"), (".", "not a regular file"),
                                         ("pipe", "not a regular file"), ("text", "neither")])
def test_other_files_get_one_line(tmp_path, name, words):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "text").write_text("hello\n")
    result = jitlens("check", name, cwd=tmp_path, status=1)
    assert result.stdout == "" and words in result.stderr and result.stderr.count("\n") == 1
