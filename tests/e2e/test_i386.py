"""32-bit x86 programs, which are walked by frame pointers where their code allows it."""

import platform

import pytest

from harness import PROGRAMS, assert_share, folded, record, run
from harness.live import BPF
from harness.perf_data import import_file

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86 code")

GAP = "[gap: no frame pointer]"
CALLERS = ["_start", "outer", "middle"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("i386") / "frames"
    run("gcc", "-m32", "-O2", "-fno-omit-frame-pointer", "-fno-stack-protector", "-fno-pie",
        "-nostdlib", "-static", PROGRAMS / "i386_frames.c", "-o", path)
    return path


def user_frames(stack):
    return [frame for frame in stack.frames if not frame.endswith("_[k]")]


def assert_frames(stacks, innermost, *allowed):
    assert_share(stacks, lambda stack: user_frames(stack) in allowed, 1,
                 lambda stack: user_frames(stack)[-1] == innermost, fewest=20)


def perf_record(program, call_graph):
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 1999, "--call-graph", call_graph,
        "-o", "perf.data", program, cwd=program.parent)
    return import_file(program.parent, program.parent / "perf.data").stacks


@pytest.mark.parametrize("sampler", [BPF, "perf", "import"])
def test_frames_with_and_without_a_record(program, sampler):
    stacks = (perf_record(program, "dwarf,1024") if sampler == "import" else
              folded(record(program.parent, program, options=["--sampler", sampler, "-F", 1999])))
    assert_frames(stacks, "brief", [*CALLERS, "calls_brief", "brief"])
    assert_frames(stacks, "spoils_ebp", [*CALLERS, "bare", "spoils_ebp"])
    assert_frames(stacks, "leaf", [*CALLERS, "unsized", "leaf"],
                  ["_start", "outer", GAP, "unsized", "leaf"])


def test_a_chain_that_the_kernel_walked_shows_where_it_skips_a_caller(program):
    stacks = perf_record(program, "fp")
    assert_frames(stacks, "brief", [*CALLERS, "calls_brief", "brief"], [*CALLERS, GAP, "brief"])
