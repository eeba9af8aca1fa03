"""--wall: time spent waiting, beside CPU time."""

import shutil
import signal
import time

import pytest

from harness import compile_program, folded, jitlens, record, report, run, total
from harness.live import SAMPLERS, needs_root, ordinary_user, recording, started, wait_until


@pytest.fixture(scope="module")
def behaviours(tmp_path_factory):
    return compile_program("behaviours.c", tmp_path_factory.mktemp("programs"))


def is_waiting(stack):
    return stack.thread.endswith("[waiting]")


def stacks_of(folder, sampler, *command):
    return folded(record(folder, *command, options=["--wall", "--sampler", sampler]))


def assert_sleeps_70_and_spins_30(stacks, sampler):
    asleep = total(stacks, lambda s: is_waiting(s) and s.is_whole and s.holds("main", "doze"))
    spinning = total(stacks, lambda s: not is_waiting(s) and s.holds("main", "burn"))
    assert asleep + spinning > 0.93 * total(stacks)
    assert spinning == pytest.approx(0.3 * 1200, rel=0.15)
    # A thread that is stopped for a tracer waits too, and for longer on a loaded machine.
    assert 0.9 < asleep / (0.7 * 1200) < (1.5 if sampler == "ptrace" else 1.15)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_70_percent_asleep_and_30_spinning(behaviours, tmp_path, sampler):
    stacks = stacks_of(tmp_path, sampler, behaviours, "sleeps", 12, 100)
    assert_sleeps_70_and_spins_30(stacks, sampler)


def test_an_ordinary_user_gets_the_same(behaviours):
    with ordinary_user() as (folder, as_user):
        shutil.copy(behaviours, folder)
        run(*as_user, "./jitlens", "record", "--wall", "--", "./behaviours", "sleeps", 12, 100,
            cwd=folder)
        profile = folder / "profile.jitlens"
        assert_sleeps_70_and_spins_30(folded(profile), report(profile)["sampler"])


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_node_waits_with_its_javascript_callers(tmp_path, sampler):
    script = """
        function inner() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500); }
        function outer() { inner(); }
        outer();
        setTimeout(() => {}, 400);
    """
    stacks = stacks_of(tmp_path, sampler, "node", "-e", script)
    waits = [stack for stack in stacks if is_waiting(stack) and stack.is_whole]
    assert 350 < total(waits, lambda stack: stack.holds("outer", "inner")) < 750
    assert total(waits, lambda stack: stack.holds("node::Start", "uv_run")) > 280


def test_a_wait_that_begins_as_a_period_ends_keeps_its_script_frames(tmp_path):
    script = """import threading, time
for i in range(5):
    exec(f"def nap{i}(): time.sleep(60)")
    threading.Thread(target=globals()[f"nap{i}"], daemon=True).start()
    time.sleep(0.25)
time.sleep(0.6)"""
    record(tmp_path, "/usr/bin/python3", "-c", script, options=["--wall", "--every", 1])
    stacks = [stack for period in tmp_path.glob("*.jitlens") for stack in folded(period)]
    assert total(stacks, lambda s: s.holds("[gap: code that is gone]")) == 0
    assert all(total(stacks, lambda s: s.holds(f"nap{i}")) for i in range(5))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_wait_that_ends_unseen_does_not_count_for_the_next(tmp_path, sampler):
    profile, unseen = tmp_path / "profile.jitlens", "[not sampled: unseen waits]"
    script = "import signal; print(flush=True); input(); print(flush=True); signal.pause()"
    with started("/usr/bin/python3", "-c", script) as target:
        target.stdout.readline()
        with recording(profile, "--wall", "--sampler", sampler, "-p", target.pid) as recorder:
            wait_until(lambda: profile.exists() and report(profile)["samples"])
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(2)
            woken_at = time.monotonic()
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            recorder.send_signal(signal.SIGCONT)
            wait_until(lambda: total(folded(profile), lambda s: s.holds("pause")))
        longest_pause = 1000 * (time.monotonic() - woken_at)
    waits = list(filter(is_waiting, folded(profile)))
    assert total(waits, lambda s: s.holds("pause")) < longest_pause + 300
    assert total(waits, lambda s: s.frames == [unseen]) > 1700
    assert f"unknown    {unseen}" in jitlens("report", profile).stdout


@needs_root
def test_bpf_shows_where_in_the_kernel_a_thread_waits(tmp_path):
    stacks = stacks_of(tmp_path, "bpf", "sleep", "0.4")
    assert total(stacks, lambda s: is_waiting(s) and s.frames[-1].endswith("_[k]")) > 280


def test_without_the_switch_there_are_no_waits(behaviours, tmp_path):
    assert not any(map(is_waiting, folded(record(tmp_path, behaviours, "sleeps", 2, 50))))
