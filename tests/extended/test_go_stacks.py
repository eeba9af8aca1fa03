"""Go moves its threads between stacks in ways that its tables do not describe."""

import pytest

from harness import PROGRAMS, assert_share, folded, has_user_stack, record, run, total
from harness.known_calls import assert_right, record_known
from harness.known_go import COMPILERS, KnownGo, go_environment, gofmt_command, has_sound_root
from harness.live import IS_ROOT, needs_root, ordinary_user

NEWEST = COMPILERS[-1]
STRIPPED = "-ldflags=-s -w"
OFTEN = ["-F", 2500]
TRACED = ["--sampler", "ptrace", *OFTEN]
WHOLE = OFTEN if IS_ROOT else TRACED


@pytest.fixture(scope="module", params=COMPILERS, ids=lambda go: go.parents[1].name)
def known(request):
    with ordinary_user() as (folder, _):
        yield KnownGo(folder, request.param)


@pytest.mark.parametrize("is_root, is_attached", [(True, False), (False, True)],
                         ids=["launched", "attached by an ordinary user"])
def test_every_stack_of_a_known_program(known, is_root, is_attached):
    options = WHOLE if is_root else TRACED
    assert_right(record_known(known, [known.program, 1], is_attached, is_root, options))


@pytest.mark.parametrize("flags, has_c", [([STRIPPED], False), (["-buildmode=c-shared"], True)],
                         ids=["stripped, with no C", "library"])
def test_other_ways_to_link(flags, has_c):
    with ordinary_user() as (folder, _):
        known = KnownGo(folder, NEWEST, *flags, has_c=has_c)
        assert_right(record_known(known, [known.program, 1], is_attached=has_c, options=WHOLE))


def test_an_ordinary_user_traces_nothing_and_what_perf_does_not_copy_is_marked(known):
    verdict = record_known(known, [known.program, 0.5], is_root=False, options=OFTEN)
    assert verdict.marked > 10 and verdict.right > 50, str(verdict)
    assert verdict.wrong <= 0.001 * verdict.total, str(verdict)


@needs_root
def test_a_fault_on_its_way_to_a_panic(tmp_path):
    run(NEWEST, "build", PROGRAMS / "faults.go", cwd=tmp_path, env=go_environment(CGO_ENABLED="0"))
    stacks = folded(record(tmp_path, "./faults", options=["--sampler", "bpf", *OFTEN]))
    assert_share(stacks, lambda s: s.is_whole and s.holds("main.attempt", "main.fault"), 0.98,
                 lambda s: s.holds("main.fault", "sigpanic0"), fewest=10)


@needs_root
def test_only_the_live_part_of_a_goroutines_stack_is_copied(tmp_path):
    profile = record(tmp_path, *gofmt_command(NEWEST, "net/http", "math"),
                     options=["--sampler", "bpf", "--save-replay", "run", *OFTEN])
    assert (tmp_path / "run").stat().st_size < total(folded(profile)) * (32 << 10)


@pytest.mark.parametrize("go", COMPILERS, ids=lambda go: go.parents[1].name)
def test_gofmt_and_its_collector(tmp_path, go):
    stacks = folded(record(tmp_path, *gofmt_command(go, "net/http", "math"), options=WHOLE))
    assert_share(stacks, lambda s: s.is_whole and has_sound_root(s.frames), 0.98, has_user_stack)
    assert_share(stacks, lambda s: s.holds("goexit", "gcBgMarkWorker", "systemstack"), 0.9,
                 lambda s: s.holds("gcBgMarkWorker.func2"), fewest=5)
