"""libjitlens as a product: its suite, its header and exports, and hosts that are hard on it."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, ROOT, assert_share, folded, jitlens, record, run, total
from harness.library import (CLIENT, DEMO, PAIR, STRICT, TOY, demo_line, environment,
                             in_own_mounts, run_suite, sanitizer_flags)

HEADER = (ROOT / "include" / "jitlens.h").read_text()


def test_portable_suite(tmp_path):
    run_suite(tmp_path, BUILD / "tests" / "library_tests")


def test_header_list_and_library_export_the_same_names():
    declared = set(re.findall(r"^JITLENS_API [^;(]*?(jitlens_\w+)\(", HEADER, re.M))
    listed = set(re.findall(r"^ +(\w+);", (ROOT / "src/library/exports.map").read_text(), re.M))
    symbols = run("nm", "-D", "--defined-only", BUILD / "libjitlens.so").stdout
    exported = set(re.findall(r" [^A] (\w+)@@JITLENS_", symbols))
    assert declared | {"__jit_debug_descriptor", "__jit_debug_register_code"} == listed == exported
    assert len(symbols.splitlines()) == len(exported) + symbols.count(" A JITLENS_")


def test_static_library_keeps_to_its_prefixes_and_never_prints_or_exits():
    symbols = run("nm", "-g", "--format=posix", BUILD / "libjitlens.a").stdout
    defined = re.findall(r"^(\S+) [^U]", symbols, re.M)
    assert len(defined) > 50
    assert not [name for name in defined if not re.match(r"jitlens_|jl_|__jit_|__odr_asan", name)]
    used = set(re.findall(r"^(\S+) U", symbols, re.M))
    assert not used & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "abort",
                       "raise", "__assert_fail"}


def test_the_pair_needs_only_libc(tmp_path):
    run("gcc", "-shared", "-fPIC", "-Wl,-z,defs", PAIR / "jitlens.c", "-o", tmp_path / "pair.so")


def test_header_version_is_the_projects():
    parts = re.findall(r"#define JITLENS_VERSION_\w+ (\d+)", HEADER)
    assert jitlens("--version").stdout.split()[1] == ".".join(parts)


@pytest.mark.parametrize("compiler, standard", [("gcc", "c99"), ("g++", "c++11")])
def test_smallest_use_as_c_and_cpp(tmp_path, compiler, standard):
    source = tmp_path / ("use.c" if compiler == "gcc" else "use.cpp")
    source.write_text("""#include <jitlens.h>
        int main(void) {
            static const char code[16] = {0};
            struct jitlens_agent *agent;
            int failed = jitlens_open(NULL, &agent) || jitlens_register(agent, "name", code, 16);
            jitlens_close(agent);
            return failed;
        }""")
    run(compiler, f"-std={standard}", *STRICT, *sanitizer_flags(), f"-I{ROOT}/include", source,
        f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ljitlens", "-o", tmp_path / "use")
    run(tmp_path / "use", env=environment(tmp_path, ""))
    assert not list(tmp_path.glob("*.dump"))
    run(tmp_path / "use", env=environment(tmp_path, "jitdump"))
    assert "16 bytes: name" in jitlens("check", "--list", *tmp_path.glob("*.dump")).stdout


def test_two_copies_share_one_valid_file(tmp_path):
    copies = [shutil.copy(BUILD / "libjitlens.so", tmp_path / name) for name in ("a.so", "b.so")]
    result = run(BUILD / "tests" / "two_copies", *copies,
                 env=environment(tmp_path, "perfmap,jitdump"))
    assert result.stderr == "" and len(list(tmp_path.rglob("*.dump"))) == 2
    for pid in result.stdout.split():
        map_path = Path(f"/tmp/perf-{pid}.map")
        verdicts = [jitlens("check", path).stdout
                    for path in (map_path, tmp_path / f"jit-{pid}.dump")]
        map_path.unlink()
        assert all(" 4000 functions" in verdict for verdict in verdicts), verdicts


@pytest.mark.parametrize("output, file", [("jitdump", "jit-*.dump"), ("perfmap", "perf-*.map")])
def test_full_disk_is_an_error_and_leaves_a_valid_file(output, file):
    # The programs are opened first, in case the build itself lies under /tmp.
    result = in_own_mounts(
        f"exec 7<$1 8<$2; mount -t tmpfs -o size=64k none /tmp; /proc/self/fd/7 fill || "
        f"/proc/self/fd/8 check /tmp/{file}",
        CLIENT, BUILD / "jitlens", env=environment("/tmp", output), status=None)
    assert "No space left on device" in result.stderr
    assert re.search(r" \d{3,} functions", result.stdout) and "0 errors" in result.stdout


def test_noexec_directory_is_an_error_and_leaves_nothing(tmp_path):
    result = in_own_mounts('mount -t tmpfs -o noexec none "$1"; "$2" || ls -A "$1"',
                           tmp_path, CLIENT, env=environment(tmp_path, "jitdump"))
    assert "noexec" in result.stderr and "JITLENS_DIR" in result.stderr and result.stdout == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a program set-gid for another")
def test_set_id_programs_ignore_the_environment(tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in Path(
            "/proc/self/status").read_text():
        pytest.skip("set-id bits have no effect here")
    if sanitizer_flags():
        pytest.skip("a set-id program cannot be told to skip the leak check, which then fails")
    program = Path(shutil.copy(TOY, tmp_path))
    os.chown(program, -1, 65534)
    for mode, dumps in [(0o2755, 0), (0o755, 1)]:
        program.chmod(mode)
        run(program, "-s", "0", DEMO, env=environment(tmp_path, "jitdump"))
        assert len(list(tmp_path.glob("*.dump"))) == dumps


def test_jitlens_shows_tiers_lines_and_inlined_calls(tmp_path):
    profile = record(tmp_path, TOY, "-s", "0.4", DEMO)
    stacks = folded(profile, "--split-tiers")
    # The toy frees its code, so a recorder that comes late marks a few stacks.
    assert_share(stacks, lambda s: s.is_whole, 0.95, among=lambda s: s.holds("stir"))
    assert_share(stacks, lambda s: s.holds("main", "run", "step", "stir"), 1.0,
                 among=lambda s: s.is_whole and s.holds("stir"))
    for tier in ("baseline", "optimised"):
        assert total(stacks, lambda s: s.holds("stir") and tier in ";".join(s.frames)) >= 30
    with closing(sqlite3.connect(profile)) as database:
        calls = database.execute(
            "SELECT DISTINCT line FROM calls WHERE NOT is_innermost AND file LIKE '%.toy'")
        assert calls.fetchall() == [(demo_line("call stir"),)]
