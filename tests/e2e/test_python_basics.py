"""The distribution's CPython. Before 3.12 it names no Python function, so only C is judged."""

from harness import assert_share, folded, jitlens, report, run, share

PYTHON = "/usr/bin/python3"
LOOP = "_PyEval_EvalFrameDefault"
SCRIPT = """
import sys, time

def mix(x):
    for _ in range(1000):
        x = (x * 1103515245 + 12345) & 0xffff
    return x

while time.process_time() < 0.5:
    highest = max(range(20), key=mix)
print(highest, sys.argv[1:], sys.stdin.read())
sys.exit(7)
"""


def test_whole_stacks_through_the_loop_and_an_unchanged_run(tmp_path):
    profile = tmp_path / "profile.jitlens"
    command = [PYTHON, "-S", "-c", SCRIPT, "an argument"]
    alone = run(*command, input="input", status=7)
    recorded = jitlens("record", "-o", profile, "--", *command, input="input", status=7)
    assert recorded.stdout == alone.stdout

    stacks = folded(profile)
    assert_share(stacks, lambda s: s.is_whole and s.holds("_start", "Py_BytesMain"), 0.99,
                 among=lambda s: LOOP in s.frames, fewest=300)
    # max() is C, and so calls mix() in a second loop.
    assert share(stacks, lambda s: s.holds("PyEval_EvalCode", LOOP, LOOP)) > 0.85
    [loop] = [row for row in report(profile)["events"][0]["functions"] if row["name"] == LOOP]
    assert loop["total_by_tier"] == {"interpreted": loop["total"]}
