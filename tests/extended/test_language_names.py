"""Programs of other compilers: their names must read as the language's own tools print them."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, assert_share, folded, record, run
from harness.perf_data import import_addresses, symbols

SOURCES = PROGRAMS / "languages"
GO_SOURCE = SOURCES / "calls.go"
GO_VERSIONS = sorted({Path(go).resolve() for go in [*Path("/usr/lib").glob("go-1.*/bin/go"),
                                                    shutil.which("go")] if go})
each_go = pytest.mark.parametrize("go", GO_VERSIONS, ids=lambda go: go.parents[1].name)


def build_go(go, folder, *flags, link="", arch="amd64"):
    shutil.copy(GO_SOURCE, folder)
    files = ["calls.go"]
    if "external" in link:
        (folder / "c.go").write_text('package main\n\nimport "C"\n')
        files.append("c.go")
    environment = {**os.environ, "GO111MODULE": "off", "GOARCH": arch}
    environment.pop("GOROOT", None)
    run(go, "build", *flags, f"-ldflags={link}", "-o", "calls", *files, cwd=folder, env=environment)
    return folder / "calls"


def go_line(function):
    lines = GO_SOURCE.read_text().splitlines()
    return 1 + [line.endswith(f"// in {function}") for line in lines].index(True)


def assert_go_calls(folder, binary, leaf, arch="x86_64"):
    calls = import_addresses(folder, binary, range(leaf, leaf + 64), arch=arch).calls
    assert [(name, str(folder / "calls.go"), go_line(name.split(".")[-1]))
            for name in ("main.leaf", "main.relay", "main.(*counter).add")] in calls


@each_go
@pytest.mark.parametrize("mode, link", [
    ("exe", ""), ("pie", ""), ("exe", "-linkmode=external"), ("pie", "-linkmode=external"),
    ("pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
])
def test_stripped_go(tmp_path, go, mode, link):
    binary = build_go(go, tmp_path, f"-buildmode={mode}", link=f"-s -w {link}")
    stacks = folded(record(tmp_path, binary))
    assert_share(stacks, lambda s: s.is_whole and ";".join(s.frames).startswith(
        "runtime.goexit;runtime.main;main.main;main.generic[...];main.leaf"), 0.9)
    assert any(s.holds("main.leaf", "main.relay", "main.(*counter).add") for s in stacks)


@each_go
@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_go_lines_with_no_symbols_and_no_sections(tmp_path, go, arch):
    binary = build_go(go, tmp_path, arch=arch)
    leaf = symbols(binary)["main.leaf"][0]
    data = bytearray(binary.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    binary.write_bytes(data)
    assert_go_calls(tmp_path, binary, leaf, {"amd64": "x86_64", "arm64": "aarch64"}[arch])


@each_go
def test_go_functions_and_lines_agree_with_its_dwarf(tmp_path, go):
    binary = build_go(go, tmp_path, link="-compressdwarf=false")
    table = symbols(binary)
    addresses = [start + size // 2 for name, (start, size) in table.items()
                 if re.fullmatch(r"runtime\.[A-Za-z]*", name) and size > 200
                 and start < table["runtime.etext"][0]]
    answers = run("llvm-symbolizer", "--output-style=JSON", "-e", binary, *map(hex, addresses))
    expected = [[(call["FunctionName"], call["FileName"], call["Line"])
                 for call in reversed(answer["Symbol"])] for answer in json.loads(answers.stdout)]
    run("strip", binary)
    found = import_addresses(tmp_path, binary, addresses).calls
    assert sum(len(calls) > 1 for calls in expected) >= 5
    assert [[call[1:] for call in calls] for calls in found] == [
        [call[1:] for call in calls] for calls in expected]
    assert [calls[0][0] for calls in found] == [calls[0][0] for calls in expected]


@pytest.mark.parametrize("source, command, names", [
    ("calls.d", "gdc -O2 -g", ["D main", "calls.Shape.area", "calls.Shape.add!(uint).add"]),
    ("calls.f90", "gfortran -O2 -g -fno-inline", ["calls", "drive", "solver::step"]),
    ("calls.f90", "gfortran -O2 -fno-inline", ["drive_", "solver::step"]),
    ("calls.adb", "gnatmake -O2 -g", ["calls", "calls.solver.step", "calls.solver.add"]),
    ("calls.ml", "ocamlopt -g", ["Stdlib.List.iter", "Calls.step"]),
    ("calls.hs", "ghc -O1 -g", ["Main.$wfib'"]),
    ("calls.rs", "rustc -O -g -Csymbol-mangling-version=v0",
     ["calls::main", "<calls::Square<u64> as calls::Shape>::area"]),
    ("calls.rs", "rustc -O -g", ["calls::main", "<calls::Square<u64> as calls::Shape>::area"]),
])
def test_names(tmp_path, source, command, names):
    compiler, *flags = command.split()
    shutil.copy(SOURCES / source, tmp_path)
    run(compiler, *flags, source, "-o", "calls", cwd=tmp_path)
    stacks = folded(record(tmp_path, "./calls"))
    seen = [[frame for frame in s.frames if frame in names] for s in stacks]
    assert names in seen, [s.frames for s in stacks]
    assert not [frame for s in stacks for frame in s.frames if re.match("_[ZRD]", frame)]
