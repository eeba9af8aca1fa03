"""The distribution's CRuby, which is stripped. Its frames are read from memory."""

import pytest

from harness import folded, jitlens, total
from harness import ruby_checks as checks
from harness.known_ruby import SYSTEM_RUBY
from harness.live import IS_ROOT
from harness.ruby_checks import YJIT, check_callers, run_case

RUBY = [SYSTEM_RUBY]


def test_known_stacks():
    checks.check_known_stacks(SYSTEM_RUBY)


def test_known_stacks_attached_under_ptrace_with_yjit():
    checks.check_known_stacks(SYSTEM_RUBY, flags=YJIT, is_attached=True,
                              options=["--sampler", "ptrace"])


@pytest.mark.parametrize("check", ["lines", "thread_names", "remade_code"])
def test_each_kind_of_frame(tmp_path, check):
    getattr(checks, f"check_{check}")(tmp_path, RUBY)


def test_methods_from_blocks_and_a_replay_of_them(tmp_path):
    profile = run_case(tmp_path, RUBY, "defined", "--save-replay", tmp_path / "replay")
    outer = ["<main>", "Object#case_defined", "Object#busy", "block in Object#case_defined",
             "Shape.build", "Kernel#tap", "block in Shape.build"]
    callers = [[*outer, *between, f"Shape#draw_{side}", "Array#each", f"block in Shape#draw_{side}"]
               for side, between in (("left", []),
                                     ("right", ["Kernel#then", "block (2 levels) in Shape.build"]))]
    check_callers(profile, *callers)
    jitlens("import", tmp_path / "replay", "-o", tmp_path / "again.jitlens")
    check_callers(tmp_path / "again.jitlens", *callers)


def test_waits(tmp_path):
    sampler = "bpf" if IS_ROOT else "ptrace"
    stacks = folded(run_case(tmp_path, RUBY, "waits", "--wall", "--sampler", sampler),
                    "--event", "waiting")
    for callers in (["<main>", "Object#wait_for", "Thread#join"], ["Object#nap", "Kernel#sleep"]):
        assert total(stacks, lambda s: s.is_whole and s.holds(*callers)) > 250
