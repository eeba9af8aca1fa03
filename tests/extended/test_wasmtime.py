"""Wasmtime's library under Python and C hosts. Its command and a Rust host are in make accuracy."""

import os
import shutil
import time
from pathlib import Path

import pytest
from harness import jitlens, record
from harness.known_calls import assert_right, record_known
from harness.known_python import read_stacks
from harness.library import Perf, needs_x86
from harness.live import let_run, ordinary_user, recording, started
from harness.wasmtime_hosts import c_host, known_module, under_c, under_python

pytestmark = needs_x86


@pytest.fixture(scope="module")
def folder():
    with ordinary_user() as (folder, _):
        yield folder


@pytest.mark.parametrize("compiler,is_attached,is_root", [("cranelift", False, True),
                                                          ("winch", True, False)])
def test_python_calls_wasm_which_calls_python(folder, compiler, is_attached, is_root):
    assert_right(record_known(*under_python(folder, 2, compiler), is_attached, is_root))


@pytest.mark.parametrize("is_root", [True, False])
def test_stacks_go_through_nested_fibers(folder, is_root):
    """The first samples are marked, until the sampler has learned of the fibers."""
    verdict = record_known(*under_c(folder, 1.5, "fiber"), is_root=is_root)
    assert verdict.right > 0.8 * verdict.total > 400 and not verdict.wrong, str(verdict)


@pytest.mark.parametrize("options", ["plain", "brief", "brief,jitdump"])
def test_modules_that_take_turns_at_one_address(folder, tmp_path, options):
    """One that is gone before it can be read has no names, unless a dump has them."""
    host = shutil.copy(c_host(folder)[-1], tmp_path)  # away from other builds of these modules
    has_lines = "jitdump" not in options
    first, second = (known_module(tmp_path, name, has_lines, depth=depth)
                     for name, depth in (("first", 5), ("second", 4)))
    first.under, second.under = "with_first", "with_second"
    profile = record(tmp_path, *c_host(folder)[:-1], host, options, first.module, second.module,
                     1.2)
    verdicts = first.judge(profile), second.judge(profile)
    assert sum(verdict.total for verdict in verdicts) > 200
    for verdict in verdicts:
        assert not verdict.wrong, str(verdict)
        # Every read may find the same one, and then the other's stacks do not reach its host.
        assert options == "brief" or verdict.right > 0.7 * verdict.total > 70, str(verdict)


def files_of_lines(profile, program):
    return {Path(frame.file).name if frame.line else None for frames, _ in read_stacks(profile)
            for frame in frames[:-1] if frame.function == program.root}


def test_lines_come_only_from_the_module_that_runs(folder, tmp_path):
    """The host reads it from a pipe, so only the working directory can have its file."""
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    program, other = known_module(hidden, "kept", depth=2), known_module(hidden, "other", depth=3)
    module, host = program.module, [*c_host(folder), "plain"]
    piped = ["sh", "-c", f'cat {module} | "$@" /dev/stdin 0.3', "sh", *host]

    def lines(*variables):
        return files_of_lines(record(tmp_path, "env", *variables, *piped), program)

    shutil.copy(other.module, tmp_path)
    assert lines() == {None}
    assert lines("WASMTIME_BACKTRACE_DETAILS=1") == {"kept.c"}
    shutil.copy(module, tmp_path / "any name.wasm")
    assert lines() == {"kept.c"}
    (tmp_path / "twin.wasm").write_bytes(module.read_bytes().replace(b"kept.c", b"twin.c"))
    assert lines() == {None}


def test_a_module_that_was_rebuilt_since_gives_no_lines(folder, tmp_path):
    """Nor does an older build beside it that has the same code."""
    under_c(folder, 0, name="older", depth=1)
    program, command = under_c(folder, 600, name="rebuilt", depth=1)
    profile = tmp_path / "profile.jitlens"
    with started(*command) as host:
        assert host.stdout.readline() == "ready\n"
        os.utime(program.module, (time.time() + 1,) * 2)
        with recording(profile, "-p", host.pid):
            let_run(host.pid, 300)
    assert files_of_lines(profile, program) == {None}


@pytest.mark.parametrize("output", ["perfmap", "jitdump"])
def test_an_import_is_named_by_wasmtimes_own_files(folder, tmp_path, output):
    program, command = under_c(folder, 0.4, output, name="imported", has_lines=False)
    profile = tmp_path / "profile.jitlens"
    with Perf(tmp_path, "", *command, options=["-k1", "--call-graph", "dwarf"]) as perf:
        jitlens("import", perf.raw, "-o", profile)
    verdict = program.judge(profile)
    assert verdict.right > 0.9 * verdict.total > 200 and not verdict.wrong, str(verdict)
    assert {frame.tier for frames, _ in read_stacks(profile) for frame in frames
            if "_trampoline" in frame.function and "[" in frame.function} == {"stub"}
