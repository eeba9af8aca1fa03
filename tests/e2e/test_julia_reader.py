"""Julia's objects and images, from a stand-in. `make accuracy ONLY=julia` runs the real thing."""

from collections import Counter

import pytest

from harness import PROGRAMS, record, run
from harness.known_python import read_stacks

STACK = (("outer", "optimised", "/home/made.jl", 7), ("kernel!", "optimised", "/home/made.jl", 4),
         ("mix", "optimised", "/home/made.jl", 1))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("julia")
    run("clang", "-O1", "-fPIC", "-c", "-w", PROGRAMS / "made_julia.ll", "-o", "made.o", cwd=folder)
    run("gcc", "-shared", "made.o", "-o", "made.so", cwd=folder)
    run("g++", "-s", PROGRAMS / "made_julia.cpp", "-lz", "-lzstd", "-o", "libjulia-codegen.made",
        cwd=folder)
    return folder


@pytest.mark.parametrize("form", ["parsed", "plain", "zlib", "zstd", "image"])
def test_names_lines_and_inlined_calls(built, tmp_path, form):
    profile = record(tmp_path, built / "libjulia-codegen.made", form,
                     built / ("made.so" if form == "image" else "made.o"))
    found = Counter()
    for frames, count in read_stacks(profile):
        own = tuple((f.function, f.tier, f.file, f.line) for f in frames
                    if f.tier not in ("native", "kernel"))
        found[own] += count if own else 0
    assert found[STACK] >= max(100, 0.9 * found.total()), found
