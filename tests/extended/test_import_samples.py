"""Recordings by other versions of perf, and binaries for another CPU."""

import re

import pytest
from harness import ROOT, compile_program, report, run
from harness import perf_data as pd

SAMPLES = ROOT.parent / "shared" / "perf-data-samples"
ARM_GCC = "aarch64-linux-gnu-gcc"


@pytest.mark.parametrize("name, count, warning_offset", [
    ("sleep.data", 7, None), ("sleep.compressed.data", 8, None),
    ("sleep.compressed.pipe.data", 8, None), ("sleep.compressed2.data", 7, None),
    ("sleep.compressed2.pipe.data", 7, 31808), ("fibo.compressed2.pipe.data", 547, None),
])
def test_sample_counts(tmp_path, name, count, warning_offset):
    if not SAMPLES.exists():
        pytest.skip(f"the public perf.data files are not in {SAMPLES}")
    imported = pd.import_file(tmp_path, SAMPLES / name)
    assert report(imported.profile)["samples"] == count
    offsets = re.findall(rf"{name}: at offset (\d+)", imported.messages)
    assert offsets == ([str(warning_offset)] if warning_offset else [])


def listing_of(binary):
    return run("aarch64-linux-gnu-objdump", "-d", binary).stdout


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,force-bti", "-Wl,-z,pac-plt"]])
def test_aarch64_plt_stubs(tmp_path, flags):
    binary = compile_program("three_calls.c", tmp_path, *flags, compiler=ARM_GCC)
    stubs = {name: int(address, 16) + 4 for address, name in
             re.findall(r"^(\w+) <(\w+@plt)>:", listing_of(binary), re.MULTILINE)}
    assert "rand@plt" in stubs
    imported = pd.import_addresses(tmp_path, binary, stubs.values(), arch="aarch64")
    assert imported.leaves == list(stubs)


def test_aarch64_is_unwound_by_its_tables(tmp_path):
    binary = compile_program("three_calls.c", tmp_path, compiler=ARM_GCC)
    after_call = {name: pd.BASE + int(address, 16) + 4 for address, name in
                  re.findall(r"^ +(\w+):.*\sbl\s+\w+ <(\w+)>", listing_of(binary), re.MULTILINE)}
    recording = pd.Recording(pd.Attr(fields=pd.COPIED, registers=pd.ARM_REGISTERS), arch="aarch64")
    recording.map_binary(binary)
    # At leaf's first instruction its caller is in x30, and middle and outer have 16 bytes each.
    entry, sp = pd.BASE + pd.symbols(binary)["leaf"][0], 0x7ffc_0000_0000
    recording.sample([entry], registers=[0] * 30 + [after_call["leaf"], sp, entry],
                     stack=recording.words([after_call["middle"], 0, after_call["outer"], 0]))
    [stack] = pd.import_bytes(tmp_path, recording.as_file()).stacks
    assert stack.frames[-4:] == ["main", "outer", "middle", "leaf"]
