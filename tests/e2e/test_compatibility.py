"""A program written for version 1.0 of the library goes on working, built then or built now."""

import re

import pytest
from harness import BUILD, ROOT, jitlens, run
from harness.library import STRICT, sanitizer_flags

KEPT = ROOT / "tests" / "compatibility"


@pytest.mark.parametrize("header_folder", [KEPT, ROOT / "include"], ids=["binary", "source"])
def test_a_program_for_version_1_0(tmp_path, header_folder):
    run("gcc", "-std=c11", *STRICT, *sanitizer_flags(), f"-I{header_folder}",
        KEPT / "library_1_0.c", BUILD / "libjitlens.so.1", f"-Wl,-rpath,{BUILD}", "-o",
        tmp_path / "program")
    run(tmp_path / "program", cwd=tmp_path)
    listing = jitlens("check", "--list", *tmp_path.glob("*.dump")).stdout
    assert "0 errors, 0 warnings" in listing
    assert re.findall(r"load 0x\w+, (.*)", listing) == [
        "4 bytes: plain",
        "32 bytes, lines, unwind data: described [optimised]",
        "16 bytes, unwind data: framed [baseline]",
        "8 bytes, unwind data: frameless [stub]",
    ]


def test_every_function_of_version_1_0_keeps_its_symbol_version():
    header = (KEPT / "jitlens.h").read_text()
    kept = re.findall(r"^JITLENS_API [^;(]*?(jitlens_\w+)\(", header, re.M)
    symbols = run("nm", "-D", "--defined-only", BUILD / "libjitlens.so.1").stdout
    assert kept and set(kept) <= set(re.findall(r"(\w+)@@?JITLENS_1\.0$", symbols, re.M))
