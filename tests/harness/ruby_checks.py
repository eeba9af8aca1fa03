"""What must hold for every CRuby, given the words that run it."""

import re
import signal
import time
from collections import Counter
from pathlib import Path

from harness import JITLENS, PROGRAMS, assert_share, folded, record, total
from harness.known_python import read_stacks
from harness.known_ruby import record_and_judge
from harness.live import started

CASES = PROGRAMS / "ruby_cases.rb"
# Without a limit, 3.1 spends its first second clearing 256 MB.
YJIT = ["--yjit", "--yjit-exec-mem-size=16"]


def line_of(text):
    return next(n for n, line in enumerate(CASES.read_text().splitlines(), 1) if text in line)


def run_case(folder, ruby, case, *options, **how):
    return record(folder, *ruby, "--disable-gems", CASES, case, options=options, **how)


def in_spin(stack):
    return "Object#spin" in stack.frames


def ruby_frames(stack):
    return [frame for frame in stack.frames if re.match(r"[A-Z][\w:]*[#.]|block |<main>", frame)]


def check_known_stacks(ruby, **how):
    """The long form, with tighter bounds, is in `make accuracy`."""
    verdict = record_and_judge(ruby, 1, **how)
    assert verdict.right >= max(400, 0.97 * verdict.total), str(verdict)
    assert verdict.wrong <= 0.003 * verdict.total, str(verdict)


def check_callers(profile, *callers):
    """Each of the callers is a list of all the Ruby frames that a stack may have outside `spin`."""
    stacks = folded(profile)
    assert_share(stacks, lambda s: s.is_whole and ruby_frames(s)[:-1] in callers, 0.98, in_spin)
    assert all(total(stacks, lambda s: ruby_frames(s)[:-1] == each) > 20 for each in callers)


def check_lines(folder, ruby, *options):
    """The first loop has three times the turns of the second."""
    lines, tiers = Counter(), Counter()
    for frames, count in read_stacks(run_case(folder, ruby, "lines", *options)):
        if frames[-1].function == "Object#three_to_one":
            assert Path(frames[-1].file) == CASES
            assert frames[-1].function_line == line_of("def three_to_one")
            lines[frames[-1].line] += count
            tiers[frames[-1].tier] += count
    three, one = lines[line_of("# three")], lines[line_of("# one")]
    assert three + one > 0.95 * lines.total() > 100 and 1.5 * one < three < 7 * one, lines
    assert tiers["optimised" if YJIT[0] in ruby else "interpreted"] > 0.8 * tiers.total(), tiers


def check_thread_names(folder, ruby, *options):
    stacks = folded(run_case(folder, ruby, "threads", *options))
    for name in ("a thread whose name is far too long for the kernel", "работник"):
        assert total(stacks, lambda s: s.thread == name and s.is_whole and in_spin(s)) > 100


def check_remade_code(folder, ruby, *options):
    """A method's number says its file and its callee."""
    seen = 0
    for frames, count in read_stacks(run_case(folder, ruby, "remade", *options)):
        for caller, callee in zip(frames, frames[1:]):
            if callee.function.startswith("Object#kind") and caller.function[0] != "[":
                number = int(caller.function.removeprefix("Object#made"))
                assert (caller.file, callee.function[-1]) == (f"made{number}.rb", str(number % 2))
                seen += count
    assert seen > 30


def check_compaction(folder, ruby):
    """A class and its method have one number, although the recorder is made to fall behind."""
    profile = folder / "profile.jitlens"
    with started(JITLENS, "record", "-o", profile, "--", *ruby, "--disable-gems", CASES,
                 "compaction", 1.2) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        while recorder.poll() is None:
            for number in (signal.SIGSTOP, signal.SIGCONT):
                time.sleep(0.15)
                recorder.send_signal(number)
    stacks = folded(profile)
    assert_share(stacks, lambda s: s.is_whole and s.holds("Array#each", "block (2 levels) in"),
                 0.8, lambda s: in_spin(s) or s.holds("GC.compact"))
    names = {frame for stack in stacks for frame in stack.frames if "#run" in frame
             and not frame.startswith("[unknown class]")}
    assert names and not [name for name in names if not re.fullmatch(r"Moved(\d+)#run\1", name)]
