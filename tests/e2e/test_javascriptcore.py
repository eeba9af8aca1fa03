"""JavaScriptCore in WebKit's own shell. tests/extended has Bun."""

from harness import record, report
from harness.known_jsc import known_program
from harness.made_js import assert_stacks_are_right


def test_known_stacks_in_every_tier(tmp_path):
    functions, command = known_program("jsc", tmp_path)
    profile = record(tmp_path, *command, 1200)
    # The program collects all its garbage many times a second, and young code with it.
    assert_stacks_are_right(profile, functions, needs_lines=False, least=0.8)
    tiers = set(report(profile)["events"][0]["tiers"])
    assert {"interpreted", "baseline", "optimised"} <= tiers
