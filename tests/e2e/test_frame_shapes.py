"""Code with no unwind data: each shape of frame gives exactly the right stack, or a marked one."""

import json
import platform
import re
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, assert_share, compile_program, folded, jitlens, report, run
from harness.live import BPF

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")

SHAPES = re.findall(r"^shape (\w+)", (PROGRAMS / "frame_shapes.S").read_text(), re.MULTILINE)
NESTED = ("throws_past", "built_by_caller", "drops_counted")  # these call a part of themselves
MARKED_AT_FIRST = ("threaded", "interpreter")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Lazy binding would put the loader's frames under a callback."""
    return compile_program("frame_shapes.c", tmp_path_factory.mktemp("shapes"),
                           PROGRAMS / "frame_shapes.S", "-Wl,-z,now")


@pytest.fixture(scope="module", params=[("native", "ptrace"), ("named", "ptrace"),
                                        ("unnamed", "ptrace"), ("reused", "ptrace"),
                                        pytest.param(("unnamed", "bpf"), marks=BPF.marks)],
                ids="-".join)
def recorded(request, program):
    mode, sampler = request.param
    profile = program.with_name(f"{mode}-{sampler}.jitlens")
    result = jitlens("record", "-o", profile, "--sampler", sampler, "-F", 2999, "--", program,
                     mode, 30, 60 if sampler == "ptrace" else 0)
    for perf_map in result.stdout.split():
        Path(perf_map).unlink()
    return profile, sampler, folded(profile)


def is_shape(frame):
    return frame.startswith("[jit") or frame in SHAPES


def is_exact(stack):
    """Whether it has the true callers, no frame more and none less."""
    frames = [frame for frame in stack.frames if not frame.endswith("_[k]")]
    if frames[-1] == "callback":
        frames.pop()
    own = frames[frames.index("run") + 3:] if "run" in frames else []
    return (stack.is_whole and stack.holds("start_thread", "run", "outer", "middle")
            and all(map(is_shape, own)) and 1 <= len(own) <= 1 + stack.thread.startswith(NESTED))


def least_exact_share(shape, sampler):
    if shape == "built_by_caller":  # a fifth of its time is at instructions that are marked
        return 0.5
    if shape in MARKED_AT_FIRST:  # one late stop of a tracer can count for many samples
        return 0.85 if sampler == "bpf" else 0.5
    return 0.9


@pytest.mark.parametrize("shape", SHAPES)
def test_shape(recorded, shape):
    _, sampler, stacks = recorded
    stacks = [stack for stack in stacks if stack.thread.startswith(shape)
              and any(map(is_shape, stack.frames)) and not stack.holds("callback", "longjmp")]
    assert_share(stacks, lambda stack: is_exact(stack) or not stack.is_whole, 1, fewest=20)
    # The bpf sampler copies a context only after a walk has missed it.
    if shape != "rsp_in_vector" and (shape, sampler) != ("rsp_in_context", "bpf"):
        assert_share(stacks, is_exact, least_exact_share(shape, sampler), fewest=20)


def test_nameless_code_is_grouped_by_function(recorded):
    for shape in ("mostly_prologue", "pushes_in_body", "realigned", "data_after_ret"):
        frames = {frame for stack in recorded[2] if stack.thread.startswith(shape)
                  for frame in stack.frames if is_shape(frame)}
        assert len(frames) == 1, shape


def test_the_report_counts_frames_by_method(recorded):
    methods = report(recorded[0])["frames_by_method"]
    assert methods["analysis"] >= 200 and methods["tables"] > methods["analysis"]


def test_every_instruction_of_random_programs():
    for counts in json.loads(run(BUILD / "tests" / "single_step_x86_64", 1, 40).stdout).values():
        assert counts["wrong"] == 0 and counts["right"] > 20000
        assert counts["marked"] < 0.001 * counts["right"]
