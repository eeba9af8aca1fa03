"""Each release of CRuby whose frames are read, and the builds and frames that are less common."""

import os
import shutil
from pathlib import Path

import pytest

from harness import assert_share, compile_program, folded, jitlens, record, run, tool, total
from harness import ruby_checks as checks
from harness.known_python import read_stacks
from harness.known_ruby import SYSTEM_RUBY, ruby_of
from harness.live import IS_ROOT, WHOLE_STACK_SAMPLERS
from harness.ruby_checks import YJIT, check_callers, in_spin, run_case

SPIN = ["<main>", "Object#case_spin", "Object#busy", "block in Object#case_spin"]


@pytest.mark.parametrize("version", ["ruby32", "ruby33", "ruby34", "ruby40"])
def test_a_version(tmp_path, version):
    checks.check_known_stacks(ruby_of(version))
    checks.check_thread_names(tmp_path, [ruby_of(version)])


@pytest.mark.parametrize("version", ["system", "ruby40"])
def test_compaction(tmp_path, version):
    checks.check_compaction(tmp_path, [ruby_of(version)])


@pytest.mark.parametrize("version", ["ruby33", "ruby40"])
def test_yjit(tmp_path, version):
    checks.check_known_stacks(ruby_of(version), flags=YJIT, is_attached=True)
    checks.check_lines(tmp_path, [ruby_of(version), *YJIT])


def test_zjit_for_an_ordinary_user():
    checks.check_known_stacks(ruby_of("ruby40"), flags=["--zjit"], is_root=False)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_a_stripped_library_that_is_loaded_late(tmp_path, sampler):
    """From 3.3 it exports neither its evaluator nor its thread-local."""
    library = tmp_path / "libruby.so"
    run("strip", "-o", library, tool("ruby34") / "lib/libruby.so")
    host = [compile_program("ruby_host.c", tmp_path), library]
    env = {**os.environ, "LD_LIBRARY_PATH": str(tool("ruby34") / "lib")}
    check_callers(run_case(tmp_path, host, "spin", "--sampler", sampler, env=env), SPIN)


@pytest.mark.parametrize("case, callers", [
    ("enumerator", ["Enumerator#each", "Enumerator::Generator#each", "Object#produce"]),
    ("ractor", ["clone3", "block in Object#case_ractor", "Object#in_ractor"]),
    ("fork", ["<main>", "Kernel#fork", "Object#child"]),
    ("trap", ["<main>", "Process.kill", "Object#on_signal"]),
    ("trace", ["<main>", "TracePoint#enable", "Object#traced", "Object#tracer"]),
    ("deep", ["<main>", *["Object#ping", "Object#pong"] * 450]),
    ("deep_thread", ["clone3", *["Object#through_c", "String#sub"] * 150]),
    ("deep_fiber", ["block in Object#case_deep_fiber", *["Object#through_c", "String#sub"] * 60]),
])
def test_callers(tmp_path, case, callers):
    assert_share(folded(run_case(tmp_path, [SYSTEM_RUBY], case)),
                 lambda s: s.is_whole and s.holds(*callers), 0.95, in_spin)


def test_a_stack_that_is_too_deep_to_copy_is_marked(tmp_path):
    def is_right(stack):
        if IS_ROOT:
            return stack.holds("_start", "[gap: Ruby frames]", *["Object#pong"] * 500)
        return stack.is_whole and stack.frames.count("Object#pong") == 3000

    assert_share(folded(run_case(tmp_path, [SYSTEM_RUBY], "too_deep")), is_right, 0.98, in_spin, 20)


def test_m_n_threads_do_not_name_the_thread_that_they_share(tmp_path):
    stacks = folded(run_case(tmp_path, [ruby_of("ruby40")], "threads",
                             env={**os.environ, "RUBY_MN_THREADS": "1"}))
    assert_share(stacks, lambda s: s.is_whole and s.holds("Object#busy"), 0.98, in_spin)
    assert not total(stacks, lambda s: "too long for the kernel" in s.thread)


def test_waits_without_the_thread_pointer(tmp_path):
    stacks = folded(run_case(tmp_path, [ruby_of("ruby34")], "waits", "--wall", "--sampler", "perf"),
                    "--event", "waiting")
    assert total(stacks, lambda s: s.is_whole and s.holds("Object#nap", "Kernel#sleep")) > 250


def test_files_that_are_loaded_have_their_real_paths(tmp_path):
    profile = record(tmp_path, SYSTEM_RUBY, "-e", 'require "rdoc/rdoc"; RDoc::Markdown')
    frames = [frame for stack, _ in read_stacks(profile) for frame in stack if frame.file]
    for name in ("Kernel#require", "<top (required)>"):
        files = {frame.file for frame in frames if frame.function == name}
        assert files and all(Path(file).is_file() for file in files), (name, files)


def test_a_version_that_cannot_be_read_says_so(tmp_path):
    library = tmp_path / "libruby.so"
    shutil.copy(tool("ruby40") / "lib/libruby.so", library)
    version = run(ruby_of("ruby40"), "-e", "print RUBY_VERSION").stdout.encode() + b"\0"
    library.write_bytes(library.read_bytes().replace(version, b"9" + version[1:]))
    result = jitlens("record", compile_program("ruby_host.c", tmp_path), library, "--disable-gems",
                     checks.CASES, "spin", cwd=tmp_path,
                     env={**os.environ, "LD_LIBRARY_PATH": str(tool("ruby40") / "lib")})
    assert "no release of CRuby 3.1 to 4.0" in result.stderr
    assert not any(map(in_spin, folded(tmp_path / "profile.jitlens")))
