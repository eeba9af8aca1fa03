"""Each release of CPython whose frames are read, and one that is too old."""

import re
from pathlib import Path

import pytest

from harness import ROOT, assert_share, compile_program, folded, jitlens, record, report, run, tool
from harness import python_checks as checks
from harness.live import IS_ROOT

VERSIONS = ["py39", "py310", "py311", "py312", "py313", "py313t", "py314", "py314t", "py315"]
RECURSION = """import sys, threading
sys.setrecursionlimit(10000); threading.stack_size(512 * 1024)
def f(n): return f(n - 1) + 1 if n else 0
threading.Thread(target=lambda: print(f(3000))).start()
"""


def python(version):
    return tool(version) / "bin/python"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_version(tmp_path, version):
    checks.check_known_stacks(python(version))
    checks.check_thread_names(tmp_path, python(version), "auto")
    checks.check_lines(tmp_path, python(version), "ptrace")


@pytest.mark.parametrize("version", VERSIONS[:2])
def test_frames_that_are_paired_by_order(tmp_path, version):
    checks.check_throw(tmp_path, python(version), is_linked=version != "py39")
    checks.check_remade_code(tmp_path, python(version), "auto")


def test_mutual_recursion_fits_beside_its_native_frames(tmp_path):
    assert_share(folded(checks.run_case(tmp_path, python("py39"), "deep")),
                 lambda s: s.is_whole and s.frames.count("pong") == 450, 0.98, checks.in_spin)


@pytest.mark.parametrize("version", VERSIONS[:4])
def test_a_fixed_layout_agrees_with_the_headers(tmp_path, version):
    [headers] = tool(version).glob("include/python3.*")
    wanted = run(compile_program("python_layout.c", tmp_path, f"-I{headers}")).stdout.split()
    table = (ROOT / "src/runtimes/python/layout.c").read_text()
    row = re.search(rf"\{{{wanted[0]},\s+\.header.*?(?=\n    \{{|\n\}};)", table, re.DOTALL)[0]
    assert re.findall(r"\d+", row) == wanted


def test_deep_recursion_on_a_small_stack_works_as_it_does_alone(tmp_path):
    assert jitlens("record", python("py313"), "-c", RECURSION, cwd=tmp_path).stdout == "3000\n"


@pytest.mark.parametrize("sampler", ["bpf" if IS_ROOT else "ptrace", "perf"])
def test_with_the_users_own_trampolines_a_function_shows_once(tmp_path, sampler):
    profile = record(tmp_path, python("py313"), "-B", "-X", "perf", checks.CASES, "spin",
                     options=["--sampler", sampler])
    [pid] = {thread["pid"] for thread in report(profile)["events"][0]["threads"]}
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert_share(folded(profile), lambda s: s.is_whole and s.frames.count("spin") == 1, 0.98,
                 lambda s: s.holds("long_pow"), fewest=100)


def test_a_version_that_cannot_be_read_says_so(tmp_path):
    result = jitlens("record", python("py38"), "-B", checks.CASES, "spin", cwd=tmp_path)
    assert "no release of CPython 3.9 to 3.15" in result.stderr
    assert not any(map(checks.in_spin, folded(tmp_path / "profile.jitlens")))
