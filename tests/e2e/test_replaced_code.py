"""Code whose bytes are gone, or are another's by the time they are read: right or marked."""

import contextlib
import os
import platform
import shutil
import signal
from pathlib import Path

import pytest

from harness import JITLENS, PROGRAMS, assert_share, compile_program, folded, record, run
from harness.live import BPF, ordinary_user, started, status_of, wait_until

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("replaced_code.c", tmp_path_factory.mktemp("replaced"))


def callers_of_code(stack):
    for at, frame in enumerate(stack.frames):
        if frame.startswith(("[jit", "[plugin", "spin")):
            return stack.frames[:at]
    return None


def in_code(stack):
    """A plug-in's constructors and destructors have other callers."""
    callers = callers_of_code(stack)
    return callers is not None and not any(frame.startswith("_dl_") for frame in callers)


def is_right(stack):
    return stack.is_whole and callers_of_code(stack)[-3:] == ["run_for", "outer", "inner"]


def is_right_or_marked(stack):
    return is_right(stack) or (not stack.is_whole and len(callers_of_code(stack)) == 1)


def assert_whole_once_settled(stacks):
    """A marked stack does not show its phase, but this one is 200 samples long."""
    assert_share(stacks, is_right, 1, lambda s: in_code(s) and s.holds("while_settled"), fewest=150)


@pytest.mark.parametrize("sampler", [BPF, "perf"])
def test_generated_code_that_is_replaced_every_few_milliseconds(program, tmp_path, sampler):
    stacks = folded(record(tmp_path, program, "jit", options=["--sampler", sampler]))
    assert_share(stacks, is_right_or_marked, 1, in_code, fewest=500)
    assert_whole_once_settled(stacks)


def test_ptrace_reads_the_code_while_the_thread_is_stopped(program, tmp_path):
    stacks = folded(record(tmp_path, program, "jit", options=["--sampler", "ptrace"]))
    assert_share(stacks, is_right, 1, in_code, fewest=300)


def test_libraries_that_take_turns_and_cannot_be_opened(program):
    with ordinary_user() as (folder, as_user):
        for frame in (0, 32):
            run("gcc", "-shared", "-fPIC", f'-DSPIN_FRAME="{frame}"', PROGRAMS / "replaced_code.c",
                "-o", folder / f"{frame}.so")
            (folder / f"{frame}.so").chmod(0o777)  # or another user may not link to it
        run(*as_user, "./jitlens", "record", "--sampler", "perf", "--",
            shutil.copy(program, folder), "plugins", "0.so", "32.so", cwd=folder)
        stacks = folded(folder / "profile.jitlens")
    assert_share(stacks, is_right_or_marked, 1, in_code, fewest=400)
    assert_whole_once_settled(stacks)


def has_read_code(pid):
    """Whether a recorder holds memory open. One that fails the check is closed again at once."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).endswith("/mem"):
                return True
    return False


@pytest.mark.parametrize("sampler", [BPF, "perf"])
def test_the_memory_of_the_next_program_is_not_used(program, tmp_path, sampler):
    profile = tmp_path / "p.jitlens"
    with started(JITLENS, "record", "-o", profile, "--sampler", sampler, "-F", 299, "--", program,
                 "exec") as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: status_of(recorder.pid, "State") == "T")
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()
            recorder.stdout.readline()
        finally:
            recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: has_read_code(recorder.pid))
        wait_until(lambda: status_of(recorder.pid, "State") == "S")
        recorder.communicate()
    stacks = folded(profile)
    assert_share(stacks, is_right_or_marked, 1, in_code)
    assert_share(stacks, lambda stack: not stack.is_whole, 0.2, in_code)
    assert_share(stacks, is_right, 0.5, in_code)
