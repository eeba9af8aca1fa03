"""The generated pair of files, and the library's suite on every platform that can be had here."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, jitlens, run, tool
from harness.library import (CLIENT, DEMO, I386_GCC, PAIR, STRICT, SUITE_SOURCES, TOY_SOURCES,
                             environment, needs_x86, run_suite, sanitizer_flags)

WRAP = "-Wl," + ",".join(f"--wrap={name}" for name in "malloc calloc realloc free strdup".split())
SYSTEMS = ROOT / "tests" / "library" / "systems"
TOY_MAIN = DEMO.parent / "main.c"
SPLIT_CASE = "the_example_jit_on_four_threads_has_whole_stacks_and_a_true_split"
STRESS_CASE = "profiler_at_10_khz_survives_allocation_loading_forks_and_registration"


def build_suite(folder, compiler, *arguments):
    run(compiler, "-D_GNU_SOURCE", "-pthread", f"-I{PAIR}", f"-I{ROOT}/src", f"-I{DEMO.parent}",
        *SUITE_SOURCES, *TOY_SOURCES, *arguments, WRAP, "-o", folder / "suite")
    return folder / "suite"


def test_static_musl(tmp_path):
    passed = run_suite(tmp_path, build_suite(tmp_path, "musl-gcc", "-static", PAIR / "jitlens.c"))
    assert SPLIT_CASE in passed


def test_aarch64_under_qemu(tmp_path):
    suite = build_suite(tmp_path, "aarch64-linux-gnu-gcc", "-mbranch-protection=pac-ret",
                        PAIR / "jitlens.c")
    qemu = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
    passed = run_suite(tmp_path, *qemu, suite)
    assert "libgcc_unwinds_through_the_example_jit" in passed and SPLIT_CASE in passed
    # Only then does qemu deliver signals at every instruction, and not just after branches.
    run(*qemu, "-singlestep", suite, "code_with_no_unwind_data_has_the_right_caller_at_every_"
        "instruction", cwd=tmp_path)


def test_the_pair_links_into_a_static_aarch64_program(tmp_path):
    toy = tmp_path / "toy"
    run("aarch64-linux-gnu-gcc", "-static", f"-I{PAIR}", PAIR / "jitlens.c", TOY_MAIN, *TOY_SOURCES,
        "-pthread", "-o", toy)
    run("qemu-aarch64", toy, "-s", "0", DEMO, env=environment(tmp_path, "gdb"))


@needs_x86
def test_32_bit_x86_passes_the_cases_that_need_no_debugger_or_unwind_rows(tmp_path):
    sources = [path for path in SUITE_SOURCES
               if path.stem in ("main", "support", "agent", "files", "registry")]
    run(*I386_GCC, "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", f"-I{PAIR}", f"-I{ROOT}/src",
        *sources, PAIR / "jitlens.c", WRAP, "-o", tmp_path / "suite")
    cases = [name for path in sources
             for name, body in re.findall(r"^CASE\((\w+)\)(.*?)^}", path.read_text(), re.M | re.S)
             if not re.search(r"(?i)gdb|\.rows", body)]
    assert len(cases) > 20
    assert f"{len(cases)} cases, 0 failed" in run(tmp_path / "suite", *cases, cwd=tmp_path).stdout


@needs_x86
def test_32_bit_x86_has_the_layouts_that_readers_expect(tmp_path):
    client = tmp_path / "client"
    run(*I386_GCC, "-g", f"-I{PAIR}", PAIR / "jitlens.c", PROGRAMS / "library_client.c",
        "-o", client)
    dumps = []
    for program, folder in [(client, tmp_path / "32"), (CLIENT, tmp_path / "64")]:
        folder.mkdir()
        run(program, "tables", env=environment(folder, "jitdump"))
        dumps += folder.glob("*.dump")
    ours, usual = (re.findall(r"\d+ bytes\b.*|\d+ errors", jitlens("check", "--list", dump).stdout)
                   for dump in dumps)
    assert ours == usual and len(ours) == 5 and dumps[0].stat().st_size == dumps[1].stat().st_size

    # The list stays empty here, but another engine in the process may link to this descriptor.
    refusal = run(client, "tables", env=environment(tmp_path, "gdb"), status=1).stderr
    assert "not supported on 32-bit CPUs" in refusal
    questions = ["sizeof __jit_debug_descriptor", "(int)&((struct debugger_descriptor *)0)->first",
                 "sizeof(struct debugger_entry)", "(int)&((struct debugger_entry *)0)->image_size"]
    answers = run("gdb", "-nx", "-batch", *(f"-ex=print {text}" for text in questions), client)
    assert re.findall(r"= (\d+)", answers.stdout) == ["16", "12", "20", "12"]


def test_thread_sanitizer(tmp_path):
    suite = build_suite(tmp_path, "gcc", "-fsanitize=thread", "-g", PAIR / "jitlens.c")
    # Its layout of memory does not allow for all the randomness of newer kernels.
    passed = run_suite(tmp_path, "env", "TSAN_OPTIONS=halt_on_error=1", "setarch", "-R", suite)
    assert STRESS_CASE in passed


@pytest.mark.parametrize("system, file", [("MACOS", "os_macos.c"), ("FREEBSD", "os_bsd.c"),
                                          ("NETBSD", "os_bsd.c"), ("OPENBSD", "os_bsd.c")])
def test_another_systems_layer_on_linux(tmp_path, system, file):
    # The layer is linked first, so the archive's Linux one is never pulled in.
    run_suite(tmp_path, build_suite(
        tmp_path, "gcc", f"-DJL_OS=JL_OS_{system}", f"-I{SYSTEMS}", "-include",
        SYSTEMS / "pretend.h", *sanitizer_flags(), ROOT / "src" / "base" / file,
        BUILD / "libjitlens.a"))


def test_an_unknown_unix_has_the_map_and_says_what_it_lacks(tmp_path):
    toy = tmp_path / "toy"
    run("gcc", "-Wall", "-Werror", "-DJL_OS=JL_OS_OTHER", f"-I{PAIR}", PAIR / "jitlens.c", TOY_MAIN,
        *TOY_SOURCES, "-pthread", "-o", toy)
    for name in ("jitdump", "vtune"):
        result = run(toy, "-s", "0", DEMO, env=environment(tmp_path, name), status=1)
        assert f"the {name} output is not supported" in result.stderr
    pid = run("sh", "-c", 'echo $$; exec "$@"', "sh", toy, "-s", "0", DEMO,
              env=environment(tmp_path, "perfmap")).stdout.split()[0]
    map_path = Path(f"/tmp/perf-{pid}.map")
    assert " stir [baseline]\n" in map_path.read_text()
    map_path.unlink()


@pytest.mark.parametrize("target, kind", [
    ("x86_64-macos", "Mach-O 64-bit x86_64"), ("aarch64-macos", "Mach-O 64-bit arm64"),
    ("x86_64-freebsd", "FreeBSD"), ("aarch64-freebsd", "FreeBSD"), ("x86_64-netbsd", "NetBSD"),
    ("aarch64-netbsd", "NetBSD"), ("x86-linux-musl", "32-bit")])
def test_cross_links(tmp_path, target, kind):
    zig = tool("zig")
    program = [TOY_MAIN, *TOY_SOURCES]
    if target.startswith("x86-"):
        program = [ROOT / "tests" / "compatibility" / "library_1_0.c"]
    run(zig / "bin" / "zig", "cc", "-target", target, "-O0", "-g0", "-fno-sanitize=undefined",
        "-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", f"-I{PAIR}",
        PAIR / "jitlens.c", *program, "-pthread", "-o", tmp_path / "program",
        env={**os.environ, "ZIG_LOCAL_CACHE_DIR": str(tmp_path)}, timeout=600)
    assert kind in run("file", "-b", tmp_path / "program").stdout


def test_the_pair_is_strict_c11_and_exports_only_the_api(tmp_path):
    run("clang", "-std=c11", *STRICT, "-Wshadow", "-shared", "-fPIC", PAIR / "jitlens.c", "-o",
        tmp_path / "copy.so")
    names = run("nm", "-D", "--defined-only", "--format=just-symbols", tmp_path / "copy.so").stdout
    listed = re.findall(r"^ +(\w+);", (ROOT / "src/library/exports.map").read_text(), re.M)
    assert sorted(names.split()) == sorted(listed)


@pytest.mark.parametrize("outputs", [["perfmap", "vtune"], ["jitdump", "gdb"]])
def test_outputs_can_be_compiled_out(tmp_path, outputs):
    toy = tmp_path / "toy"
    run("gcc", "-Wall", "-Werror", *(f"-DJITLENS_NO_{name.upper()}" for name in outputs),
        f"-I{PAIR}", PAIR / "jitlens.c", TOY_MAIN, *TOY_SOURCES, "-pthread", "-o", toy)
    for name in outputs:
        result = run(toy, "-s", "0", DEMO, env=environment(tmp_path, name), status=1)
        assert f"the {name} output was compiled out" in result.stderr
    run(toy, "-s", "0", DEMO, env=environment(tmp_path, "vtune" if "gdb" in outputs else "gdb"))
    assert ("__jit_debug" in run("nm", toy).stdout) == ("gdb" not in outputs)


def test_the_profiler_can_be_compiled_out(tmp_path):
    toy = tmp_path / "toy"
    run("gcc", "-Wall", "-Werror", "-DJITLENS_NO_PROFILER", f"-I{PAIR}", PAIR / "jitlens.c",
        TOY_MAIN, *TOY_SOURCES, "-pthread", "-o", toy)
    result = run(toy, "-s", "0", DEMO, status=1,
                 env=environment(tmp_path, "", JITLENS_PROFILE=str(tmp_path / "profile")))
    assert "the profiler was compiled out" in result.stderr
    names = run("nm", toy).stdout
    assert "jitlens_profiler_start" in names and "jl_sampler" not in names
