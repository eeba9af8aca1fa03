"""JavaScriptCore in WebKit's own shell. tests/extended has Bun."""

import os

from harness import record, report
from harness.known_jsc import known_program
from harness.made_js import assert_stacks_are_right


def test_known_stacks_in_compiled_code(tmp_path):
    functions, command = known_program("jsc", tmp_path)
    profile = record(tmp_path, *command, 1200)
    # The program collects all its garbage many times a second, and young code with it.
    assert_stacks_are_right(profile, functions, needs_lines=False, least=0.8)
    tiers = set(report(profile)["events"][0]["tiers"])
    assert {"baseline", "optimised"} <= tiers


def test_known_stacks_in_the_interpreter(tmp_path):
    """With the JIT on, it is left so soon that a run may have no sample there."""
    functions, command = known_program("jsc", tmp_path)
    profile = record(tmp_path, *command, 600, env={**os.environ, "JSC_useJIT": "0"})
    assert_stacks_are_right(profile, functions, needs_lines=False, least=0.8)
    assert "interpreted" in report(profile)["events"][0]["tiers"]
