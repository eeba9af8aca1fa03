"""Samples add up to the CPU time that the kernel accounts, and what none covers is a marked row."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import JITLENS, compile_program, folded, jitlens, report, run, total
from harness.live import (SAMPLERS, cpu_milliseconds, let_run, needs_root, ordinary_user,
                          own_cgroup, preloading, recording, started, status_of, wait_until)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("time_shares.c", tmp_path_factory.mktemp("programs"))


def not_sampled(reason=""):
    return lambda stack: stack.frames[0].startswith(f"[not sampled: {reason}")


def assert_true_shares(result, profile, sampler):
    """Returns the stacks, and the milliseconds that were not in plain view."""
    plain, used = map(int, result.stdout.split())
    stacks = folded(profile)
    # A CPU's timer hits short turns by chance, and a tracer's late stop can count for the next one.
    of_all, of_plain = {"bpf": (0.18, 0.25), "perf": (0.03, 0.2), "ptrace": (0.03, 0.35)}[sampler]
    assert total(stacks) == pytest.approx(used, rel=of_all)
    assert total(stacks, lambda s: s.holds("in_plain_view")) == pytest.approx(plain, rel=of_plain)
    return stacks, used - plain


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_tasks_that_are_shorter_than_the_interval(program, tmp_path, sampler, kind):
    result = jitlens("record", "--sampler", sampler, "--", program, kind, 800, cwd=tmp_path)
    stacks, _ = assert_true_shares(result, tmp_path / "profile.jitlens", sampler)
    brief = total(stacks, lambda stack: stack.holds("brief"))
    if sampler == "bpf":
        assert brief > 560
    else:
        assert brief + total(stacks, not_sampled("ended threads")) > 600


def stolen_milliseconds():
    """For how long the hypervisor has paused this machine's CPUs."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("kind", ["unreaped", "orphans"])
def test_short_processes_that_nobody_waits_for(program, kind):
    """The timers that find this time run on while a virtual CPU is paused; accounts do not."""
    stolen = stolen_milliseconds()
    with ordinary_user() as (folder, as_user):
        shutil.copy(program, folder)
        result = run(*as_user, "./jitlens", "record", "--sampler", "perf", "--", "./time_shares",
                     kind, 400, cwd=folder)
        stacks = folded(folder / "profile.jitlens")
    plain, used = map(int, result.stdout.split())
    assert 0.85 * used < total(stacks) < 1.15 * used + stolen_milliseconds() - stolen
    brief = total(stacks, lambda s: s.holds("brief") or not_sampled("ended threads")(s))
    assert brief > 0.7 * plain


@needs_root
def test_a_program_that_wakes_at_the_sampling_rate(tmp_path):
    ticking = compile_program("ticking.c", tmp_path)
    result = jitlens("record", "--sampler", "bpf", "-F", 1000, "--", ticking, 1000000, 2000,
                     cwd=tmp_path)
    stacks = folded(tmp_path / "profile.jitlens")
    for name, used in zip(["early", "late"], map(int, result.stdout.split()), strict=True):
        assert total(stacks, lambda s, name=name: s.holds(name)) == pytest.approx(used, rel=0.3)


def test_an_ordinary_users_time_in_the_kernel(program):
    with ordinary_user() as (folder, as_user):
        shutil.copy(program, folder)
        result = run(*as_user, "./jitlens", "record", "--sampler", "perf", "--", "./time_shares",
                     "kernel", 400, cwd=folder)
        stacks, hidden = assert_true_shares(result, folder / "profile.jitlens", "perf")
    in_kernel = total(stacks, lambda s: s.thread == "time_shares" and (
        not_sampled("in the kernel")(s) or s.holds("in_kernel")))
    assert in_kernel == pytest.approx(hidden, rel=0.15)


def test_a_command_that_ends_before_the_first_check():
    with ordinary_user() as (folder, as_user):
        run(*as_user, "./jitlens", "record", "--sampler", "perf", "--", "dd", "if=/dev/urandom",
            "of=/dev/null", "bs=1M", "count=10", cwd=folder)
        stacks = folded(folder / "profile.jitlens")
    in_kernel = total(stacks, lambda s: s.thread == "dd" and (
        not_sampled("in the kernel")(s) or s.holds("read")))
    assert in_kernel >= max(4, 0.7 * total(stacks))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_attaching_counts_only_the_time_from_then_on(program, tmp_path, sampler):
    profile = tmp_path / "profile.jitlens"
    with started(program, "threads", 1e9) as target:
        let_run(target.pid, 500)
        launched = cpu_milliseconds(target.pid)
        with recording(profile, "--sampler", sampler, "-p", target.pid):
            ready = cpu_milliseconds(target.pid)
            let_run(target.pid, 800)
            target.send_signal(signal.SIGSTOP)
        stopped = cpu_milliseconds(target.pid)
    slack = 0.18 if sampler == "bpf" else 0.03
    samples = report(profile)["samples"]
    assert (stopped - ready) * (1 - slack) < samples < (stopped - launched) * (1 + slack)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_pause_before_the_first_event_is_marked(program, tmp_path, sampler):
    profile = tmp_path / "profile.jitlens"
    pause = compile_program("pause_when_attached.c", tmp_path, "-shared", "-fPIC")
    with started(program, "kernel", 1e9) as busy, started("sleep", 1000) as idle:
        let_run(busy.pid, 100)
        launched = cpu_milliseconds(busy.pid)
        with started(JITLENS, "record", "-o", profile, "--sampler", sampler, "--wall", "-p",
                     f"{busy.pid},{idle.pid}", env=preloading(pause)) as recorder:
            wait_until(lambda: status_of(recorder.pid, "State") == "T")
            paused = cpu_milliseconds(busy.pid)
            let_run(busy.pid, 500)
            recorder.send_signal(signal.SIGCONT)
            wait_until(profile.exists)
            resumed = cpu_milliseconds(busy.pid)
            recorder.terminate()
            assert recorder.wait(120) == 0
        ended = cpu_milliseconds(busy.pid)
    stacks = folded(profile)
    own = total(stacks, lambda stack: stack.thread == "time_shares")
    assert 0.85 * (resumed - paused) < own < 1.15 * (ended - launched)
    # One thread cannot use more CPU time than has passed.
    assert total(stacks, lambda stack: stack.thread == "sleep [waiting]") > 0.9 * (resumed - paused)


@needs_root
def test_a_cgroup_is_not_charged_for_a_process_that_has_left(program, tmp_path):
    profile = tmp_path / "profile.jitlens"
    with own_cgroup() as (cgroup, inside), started(*inside, program, "kernel", 1e9) as target:
        let_run(target.pid, 20)
        with recording(profile, "--cgroup", cgroup):
            let_run(target.pid, 200)
            (cgroup.parent / "cgroup.procs").write_text(str(target.pid))
            left = cpu_milliseconds(target.pid)
            let_run(target.pid, 500)
    assert 170 < report(profile)["samples"] < left * 1.1


@needs_root
def test_bpf_samples_no_stranger_on_the_same_cpu(program, tmp_path):
    cpu = str(min(os.sched_getaffinity(0)))
    with started("taskset", "-c", cpu, program, "threads", 1e9):
        jitlens("record", "--sampler", "bpf", "--", "taskset", "-c", cpu, program, "kernel", 150,
                cwd=tmp_path)
    stacks = folded(tmp_path / "profile.jitlens")
    assert total(stacks, lambda stack: stack.holds("in_kernel")) > 30
    assert not total(stacks, lambda stack: stack.holds("brief"))


@needs_root
def test_a_set_uid_program_is_marked_and_not_given_its_parents_names(program):
    with ordinary_user() as (folder, _):
        shutil.copy(program, folder)
        os.chown(folder / "time_shares", 65534, 65534)
        (folder / "time_shares").chmod(0o4755)
        result = jitlens("record", "--sampler", "bpf", "--", "sh", "-c",
                         "./time_shares kernel 200; :", cwd=folder)
        stacks = folded(folder / "profile.jitlens")
    assert total(stacks) == pytest.approx(int(result.stdout.split()[1]), rel=0.15)
    assert total(stacks, not_sampled()) > 0.9 * total(stacks)
