"""A stack is whole only if its walk ends where the thread or the coroutine began."""

import platform

import pytest

from harness import assert_share, compile_program, folded, record
from harness.live import SAMPLERS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")

CALLERS = ["start_thread", "run", "outer", "middle"]
MARK = "[incomplete: stack switch]"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("stack_switches.c", tmp_path_factory.mktemp("switches"), "-static")


@pytest.fixture(scope="module", params=SAMPLERS)
def recorded(request, program):
    options = ["--sampler", request.param, "-F", 2999]
    return request.param, folded(record(program.parent, program, 30, options=options))


def callers_of_leaf(stack):
    """Without the thread's first frame, whose name depends on the C library."""
    frames = stack.frames[:stack.frames.index("leaf")]
    return frames[1:] if "clone" in frames[0] else frames


def assert_callers(stacks, thread, test, least=1):
    assert_share(stacks, lambda stack: test(callers_of_leaf(stack)), least,
                 lambda stack: stack.thread.startswith(thread) and "leaf" in stack.frames,
                 fewest=20)


@pytest.mark.parametrize("thread, expected", [
    ("lost_table", [MARK, "lost_with_table"]),
    ("lost_bare", [MARK, "lost_without_table"]),
    ("lost_root", [MARK, "lost_as_root"]),
    ("zeroes_rbp", [MARK, "zeroes_rbp"]),
    ("to_resume", [MARK, "resume"]),
    ("same_root", [*CALLERS, "same_stack_as_root"]),
    ("first_frame", ["first_frame"]),
    ("to_exit", ["coroutine_exit"]),
    ("context", ["__start_context"]),
])
def test_callers(recorded, thread, expected):
    assert_callers(recorded[1], thread, lambda frames: frames == expected)


@pytest.mark.parametrize("thread, switcher", [
    ("kept_table", "kept_with_table"), ("kept_bare", "kept_without_table"),
    ("kept_root", "kept_as_root")])
def test_a_switch_that_keeps_the_old_rsp_on_the_new_stack(recorded, thread, switcher):
    sampler, stacks = recorded
    assert_callers(stacks, thread, lambda frames: frames == [*CALLERS, switcher]
                   or (frames[0].startswith("[incomplete") and frames[1:] == [switcher]))
    if sampler == "ptrace":  # the others copy only upwards from rsp
        assert_callers(stacks, thread, lambda frames: frames == [*CALLERS, switcher])


def test_the_signal_trampoline_has_its_own_name(recorded):
    assert_callers(recorded[1], "handler", lambda frames: frames[:4] == CALLERS
                   and frames[-2:] == ["__restore_rt", "handler"])
