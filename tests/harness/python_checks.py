"""What must hold for every CPython, given the words that run it."""

from collections import Counter
from pathlib import Path

from harness import PROGRAMS, assert_share, folded, record, total
from harness.known_python import read_stacks, record_and_judge

CASES = PROGRAMS / "python_cases.py"


def line_of(text):
    return next(n for n, line in enumerate(CASES.read_text().splitlines(), 1) if text in line)


def run_case(folder, python, case, *options):
    return record(folder, python, "-B", CASES, case, options=options)


def in_spin(stack):
    return "spin" in stack.frames


def check_known_stacks(python, **how):
    """The long form, with tighter bounds, is in `make accuracy`."""
    verdict = record_and_judge(python, 1, **how)
    assert verdict.right >= max(500, 0.97 * verdict.total), str(verdict)
    assert verdict.wrong <= 0.003 * verdict.total, str(verdict)


def check_lines(folder, python, sampler):
    lines = {}
    for frames, count in read_stacks(run_case(folder, python, "long_spin", "--sampler", sampler)):
        for frame in frames:
            if frame.function == "spin":
                assert (Path(frame.file), frame.function_line) == (CASES, line_of("def spin"))
                lines[frame.line] = lines.get(frame.line, 0) + count
    assert lines[line_of("# heavy")] > 0.5 * sum(lines.values()) > 80
    assert lines[line_of("# light")] > 0


def check_remade_code(folder, python, sampler):
    seen = Counter()
    for frames, count in read_stacks(run_case(folder, python, "remade", "--sampler", sampler)):
        script = [frame for frame in frames if frame.tier == "interpreted" and frame.function_line]
        for caller, callee in zip(script, script[1:]):
            if caller.function.endswith("_kind") and callee.line != callee.function_line:
                seen[caller.function, callee.function, callee.line] += count
    is_qualified = any("." in function for _, function, _ in seen)
    assert set(seen) == {("first_kind", "C0.f" if is_qualified else "f", 3),
                         ("second_kind", "C1.f" if is_qualified else "f", 4)}, seen
    assert seen.total() > 100


def check_throw(folder, python, is_linked):
    """Before 3.10 nothing leads from a generator that passes on a throw to its caller."""
    stacks = folded(run_case(folder, python, "thrown"))
    callers = ["<module>", "thrown", "delegator", "middle"] if is_linked else ["[gap: Python"]
    assert_share(stacks, lambda s: s.is_whole == is_linked and s.holds(
        "_start", *callers, "catcher", "spin"), 0.98, in_spin, fewest=150)


def check_thread_names(folder, python, sampler):
    stacks = folded(run_case(folder, python, "names", "--sampler", sampler))
    names = ["a name of more than 15 bytes: ñ", "second name"]
    assert {stack.thread for stack in stacks if in_spin(stack)} == set(names)
    assert all(total(stacks, lambda stack: stack.thread == name) > 150 for name in names)


def check_waits(folder, python, sampler):
    stacks = folded(run_case(folder, python, "waits", "--sampler", sampler, "--wall"),
                    "--event", "waiting")
    assert total(stacks, lambda s: s.is_whole and s.holds("<module>", "waits")) > 300
    assert total(stacks, lambda s: s.is_whole and s.holds("bootstrap", "blocked")) > 300
    assert not total(stacks, lambda s: s.holds("<module>") and s.holds("blocked"))


def check_greenlets(folder, python, sampler):
    stacks = folded(run_case(folder, python, "greenlets", "--sampler", sampler))
    assert_share(stacks, lambda s: s.is_whole and s.holds("task", "spin") and not s.holds("nested")
                 and not s.holds("_start"), 0.98, in_spin, fewest=150)
