"""The exact frames and endings that HotSpot's reader finds in the samples of a made-up JVM."""

import subprocess

import pytest

from harness import BUILD
from harness.made_jvm import made_jvm

RUN = "jdk.internal.vm.Continuation.run jdk/internal/vm/A.java"
ENTRY = "jdk.internal.vm.Continuation.enterSpecial jdk/internal/vm/A.java:0"
INLINED = f"{RUN}:6 in p.A.leaf p/A.java:3"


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
    output = subprocess.run([BUILD / "tests" / "walk_made_jvm"], input=made_jvm(version),
                            stdout=subprocess.PIPE, check=True).stdout.decode()
    lines = [line.split(" on ") for line in output.strip().splitlines()]
    walks = [line[0].split("; ") for line in lines]
    assert [line[1] for line in lines] == [*["a thread with a long name"] * (len(lines) - 1),
                                           "a thread with no name"]
    assert dict(zip(expected, walks, strict=True)) == expected
