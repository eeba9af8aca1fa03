"""What every sampler must get right about a command that it launches."""

import errno
import shutil

import pytest

from harness import (JITLENS, assert_share, compile_program, folded, jitlens, record, report, run,
                     total)
from harness.live import SAMPLERS, WHOLE_STACK_SAMPLERS, needs_root, ordinary_user


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in ("behaviours", "hard_stacks", "without_perf_events"):
        compile_program(f"{name}.c", folder)
    return folder


def stacks_of(folder, sampler, *command):
    return folded(record(folder, *command, options=["--sampler", sampler]))


def holding(*names):
    return lambda stack: stack.holds(*names)


def whole_with(*names):
    return lambda stack: stack.is_whole and stack.holds(*names)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_samples_follow_cpu_time(programs, tmp_path, sampler):
    stacks = stacks_of(tmp_path, sampler, programs / "behaviours", "shares", 300, 150)
    missed = total(stacks, lambda stack: not stack.is_sampled)  # on a loaded machine
    assert missed < 100
    by_chance = 45 if sampler == "bpf" else 15  # a CPU's timer may hit a short turn or not
    assert total(stacks, holding("steady")) == pytest.approx(300, abs=15 + by_chance + missed)
    assert total(stacks, holding("bursty")) == pytest.approx(150, abs=by_chance + missed)
    assert_share(stacks, holding("burn"), 0.8, among=holding("bursty"))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_command_starts_as_it_would_have_without_us(tmp_path, sampler):
    unusual = ["env", "--ignore-signal=CHLD,INT", "--block-signal=USR2", "prlimit", "--nofile=200:"]
    for command in (["grep", "-E", "^(Sig(Blk|Ign)|Max)", "/proc/self/status", "/proc/self/limits"],
                    ["ls", "/proc/self/fd"]):
        recorded = run(*unusual, JITLENS, "record", "--sampler", sampler, "--", *command,
                       cwd=tmp_path)
        assert recorded.stdout == run(*unusual, *command).stdout


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_exit_statuses_are_passed_on(tmp_path, sampler):
    for command, status in [(["sh", "-c", "exit 42"], 42), (["sh", "-c", "kill -SEGV $$"], 139),
                            (["no-such-command"], 127), (["/dev/null"], 126)]:
        jitlens("record", "--sampler", sampler, "--", *command, cwd=tmp_path, status=status)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("behaviour", [["execs_from_thread"], ["outlives_leader", 100]])
def test_threads_that_take_over_a_process(programs, tmp_path, sampler, behaviour):
    stacks = stacks_of(tmp_path, sampler, programs / "behaviours", *behaviour)
    assert_share(stacks, whole_with("steady", "burn"), 0.85)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_one_of_200_busy_threads_appears(programs, tmp_path, sampler):
    stacks = stacks_of(tmp_path, sampler, programs / "behaviours", "threads", 200, 8)
    assert len({stack.thread for stack in stacks if stack.holds("work", "burn")}) == 200


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_deep_and_switched_stacks_are_whole_from_the_first_sample(programs, tmp_path, sampler):
    shapes = ["untouched", "deep", "signalled", "switched"]
    stacks = stacks_of(tmp_path, sampler, programs / "hard_stacks", 40, *shapes)
    assert_share(stacks, whole_with("outer"), 1, among=holding("leaf", "burn"))
    for shape in shapes:
        assert total(stacks, holding("outer", shape, "leaf")) >= 40, shape
    assert {s.frames.count("descend") for s in stacks if s.holds("deep", "leaf")} == {41}


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
@pytest.mark.parametrize("shape", ["nested", "roomy"])
def test_what_a_walk_lacked_is_copied_from_then_on(programs, tmp_path, sampler, shape):
    stacks = stacks_of(tmp_path, sampler, programs / "hard_stacks", 250, shape)
    # A tracer reads what it lacks at once. For bpf, how soon that is learned depends on the load.
    assert_share(stacks, whole_with("outer", shape), 0.5 if sampler == "bpf" else 1,
                 among=holding("leaf"))


def test_perf_marks_the_stacks_that_leave_its_copy(programs, tmp_path):
    shapes = ["deep", "signalled", "switched"]
    profile = record(tmp_path, programs / "hard_stacks", 30, *shapes, options=["--sampler", "perf"])
    assert_share(folded(profile), lambda stack: not stack.is_whole, 1, among=holding("leaf"))
    assert "ptrace" in jitlens("report", profile).stdout


@needs_root
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_kernel_frames_sit_on_user_frames(tmp_path, sampler):
    stacks = stacks_of(tmp_path, sampler, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M",
                       "count=200")
    assert_share(stacks, whole_with("read", "vfs_read"), 0.7, fewest=20)


@needs_root
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_recorder_and_target_each_in_a_pid_namespace(programs, tmp_path, sampler):
    apart = ["unshare", "--pid", "--mount", "--fork", "--mount-proc"]
    run(*apart, JITLENS, "record", "--sampler", sampler, "--", *apart, programs / "behaviours",
        "shares", 150, 0, cwd=tmp_path)
    assert_share(folded(tmp_path / "profile.jitlens"), whole_with("steady", "burn"), 0.8)


@pytest.mark.parametrize("locked_bytes", [0, 64 << 10])
def test_an_ordinary_user_with_little_locked_memory(programs, locked_bytes):
    with ordinary_user() as (folder, as_user):
        shutil.copy(programs / "behaviours", folder)
        result = run("prlimit", f"--memlock={locked_bytes}", *as_user, "./jitlens", "record", "--",
                     "./behaviours", "shares", 200, 0, cwd=folder)
        assert "using ptrace" not in result.stderr
        assert_share(folded(folder / "profile.jitlens"), whole_with("steady", "burn"), 0.9)


@pytest.mark.parametrize("cause", [errno.EPERM, errno.ENOSYS])
def test_without_perf_events_it_records_by_ptrace_and_says_so(programs, cause):
    with ordinary_user() as (folder, as_user):
        for name in ("behaviours", "without_perf_events"):
            shutil.copy(programs / name, folder)
        result = run(*as_user, "./without_perf_events", cause, "./jitlens", "record", "--",
                     "./behaviours", "shares", 150, 0, cwd=folder)
        assert "using ptrace" in result.stderr and "debuggers" in result.stderr
        assert report(folder / "profile.jitlens")["complete"] >= 50


def test_doctor_tells_what_works_and_what_to_change(programs):
    with ordinary_user() as (folder, as_user):
        shutil.copy(programs / "without_perf_events", folder)
        cramped = run("prlimit", "--memlock=0", *as_user, "./jitlens", "doctor", cwd=folder).stdout
        filtered = run(*as_user, "./without_perf_events", errno.EPERM, "./jitlens", "doctor",
                       cwd=folder).stdout
    assert "with the perf sampler" in cramped and "lets the perf sampler copy 64 KiB" in cramped
    assert "with the ptrace sampler" in filtered and "pass perf_event_open" in filtered


@needs_root
def test_doctor_finds_bpf_for_root():
    assert "with the bpf sampler" in jitlens("doctor").stdout
