"""The exact frames and endings that HotSpot's reader finds in the samples of a made-up JVM."""

import subprocess

import pytest

from harness import BUILD
from harness.made_arm_jvm import made_arm_jvms
from harness.made_jvm import made_jvm

RUN = "jdk.internal.vm.Continuation.run jdk/internal/vm/A.java"
ENTRY = "jdk.internal.vm.Continuation.enterSpecial jdk/internal/vm/A.java:0"
INLINED = f"{RUN}:6 in p.A.leaf p/A.java:3"


def walk(memory):
    """The frames and the thread of each sample."""
    output = subprocess.run([BUILD / "tests" / "walk_made_jvm"], input=memory,
                            stdout=subprocess.PIPE, check=True).stdout.decode()
    return [line.split(" on ") for line in output.strip().splitlines()]


@pytest.mark.parametrize("version", [11, 17, 21, 25])
def test_each_sample(version):
    has_continuations = version >= 19
    carrier = [f"{RUN}:6 (interpreted)", "call_stub (stub)", "native 0x5000"]
    barrier = ["[frames in the Java heap]", *[f"{ENTRY} (stub)"] * has_continuations, *carrier]
    caller = [f"{INLINED} (optimised)", *barrier]
    expected = {
        "compiled code between safepoints": [f"{INLINED} (optimised, approximate)", *barrier],
        "an adapter": ["I2C/C2I adapters (stub)", *caller],
        "the stub that unwinds": ["unwind_exception (stub)", *caller],
        "the interpreter": carrier,
        "the interpreter's method entry": [f"{RUN}:3 (interpreted)", *carrier],
        "its exit, with nonsense for the caller's rsp": ["Interpreter (interpreted)",
                                                         "check failed"],
        # With continuations, this code was read before that, as a caller.
        "just after classes were unloaded": [
            f"{ENTRY} (stub)" if has_continuations else f"{ENTRY} (stub, doubtful)", *carrier],
        "a stub whose caller is to be deoptimised": ["call_stub (stub)", *caller],
        "the prologue of recompiled code": ["p.A.leaf p/A.java:3 (optimised)", *caller],
        "the call stub": carrier[1:],
        "an epilogue": ["p.A.leaf p/A.java:0 (optimised, approximate)", *barrier],
        "after the JVM has ended": [f"{INLINED} (optimised, approximate)", *barrier],
    }
    lines = walk(made_jvm(version))
    walks = [line[0].split("; ") for line in lines]
    assert [line[1] for line in lines] == [*["a thread with a long name"] * (len(lines) - 1),
                                           "a thread with no name"]
    assert dict(zip(expected, walks, strict=True)) == expected


def walk_aarch64(*made):
    """By instruction: the methods and stubs that have frames, and how the walk ended."""
    return {instruction: [frame.split(" in ")[-1].split(" A.java")[0].split(" (")[0]
                          for frame in line[0].split("; ")]
            for memory, instructions in made_arm_jvms(*made)
            for instruction, line in zip(instructions, walk(memory)[:len(instructions)],
                                         strict=True)}


@pytest.mark.parametrize("is_from_compiled", [False, True])
@pytest.mark.parametrize("version", [17, 25])
@pytest.mark.parametrize("shape, name", [
    ("small frame", "A.leaf"), ("large frame", "A.leaf"), ("wrapper", "A.leaf"),
    ("stub", "StubRoutines"), ("adapter", "I2C/C2I adapters"), ("method entry", "A.leaf"),
    ("dispatch", "vtable chunks"), ("return", "Interpreter")])
def test_each_instruction_on_aarch64(shape, name, version, is_from_compiled):
    callers = [*["A.compiled"] * is_from_compiled, "A.interpreted", "StubRoutines", "native 0x5000"]
    walks = walk_aarch64(version, shape, is_from_compiled)
    expected = {instruction: [name, *callers] for instruction in walks}
    if shape == "return":  # the method is known until sp has left its frame
        expected["0: ldur x20, [x29, #-8]"][0] = expected["1: mov sp, x29"][0] = "A.leaf"
    assert walks == expected


def test_a_stub_that_is_jumped_to_has_its_caller_on_aarch64():
    assert walk_aarch64(17, "stub", True, True) == walk_aarch64(17, "stub", True)


@pytest.mark.parametrize("version", [19, 99])
def test_stacks_end_in_a_jdk_whose_frames_are_not_known_on_aarch64(version):
    walks = walk_aarch64(version, "wrapper", True)
    assert set(map(tuple, walks.values())) == {("no unwind rule",)}
