"""Recording what is already running: one process, or a cgroup."""

import errno
import os
import signal
import time

import pytest

from harness import JITLENS, assert_share, compile_program, folded, jitlens, report, run, total
from harness.live import (BPF, SAMPLERS, cpu_milliseconds, let_run, needs_root, ordinary_user,
                          own_cgroup, recording, started, status_of, wait_until)


@pytest.fixture(scope="module")
def behaviours(tmp_path_factory):
    return compile_program("behaviours.c", tmp_path_factory.mktemp("programs"))


@pytest.fixture
def service(behaviours, request):
    with started(behaviours, "service", getattr(request, "param", 0)) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "profile.jitlens"


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_attaching_names_what_was_there_and_leaves_it_as_it_was(service, profile, sampler):
    with recording(profile, "--sampler", sampler, "-p", service.pid):
        let_run(service.pid, 200)
    let_run(service.pid, 20)
    assert service.communicate() == ("", "") and service.returncode == 0
    assert_share(folded(profile), lambda stack: stack.thread.startswith("server-0") and
                 stack.is_whole and stack.holds("serve", "burn"), 0.95)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("service", [1], indirect=True)
def test_threads_that_come_and_go_are_each_sampled_once(service, profile, sampler):
    before = cpu_milliseconds(service.pid)
    with recording(profile, "--sampler", sampler, "-p", service.pid):
        ready = cpu_milliseconds(service.pid)
        let_run(service.pid, 400)
        service.send_signal(signal.SIGSTOP)
    stopped, stacks = cpu_milliseconds(service.pid), folded(profile)
    assert (stopped - ready) * 0.85 < total(stacks) < (stopped - before) * 1.15
    # A thread's own timer misses its last part of an interval, which is then a marked row.
    assert total(stacks, lambda stack: stack.holds("brief")) > (stopped - ready) * 0.55


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_recording_ends_with_the_process(service, profile, sampler):
    with recording(profile, "--sampler", sampler, "-p", service.pid) as recorder:
        let_run(service.pid, 50)
        service.kill()
        recorder.wait(timeout=60)
    assert report(profile)["samples"] > 0


@pytest.mark.parametrize("sampler", [BPF, "perf"])
def test_a_paused_recorder_counts_what_it_loses(tmp_path, profile, sampler):
    with started(compile_program("hard_stacks.c", tmp_path), 1e6, "deep") as target:
        with recording(profile, "--sampler", sampler, "-F", 4000, "-p", target.pid) as recorder:
            wait_until(lambda: profile.exists() and report(profile)["samples"])
            recorder.send_signal(signal.SIGSTOP)
            let_run(target.pid, 300)
            target.send_signal(signal.SIGSTOP)
            recorder.send_signal(signal.SIGCONT)
    counts = report(profile)
    assert counts["lost"] > 100
    assert counts["not_sampled"] > counts["lost"] * 0.85 and counts["samples"] > 300 * 4


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_several_processes_with_the_children_they_have(behaviours, service, profile, sampler):
    with started("sh", "-c", '"$0" shares 1e6 0 & echo $!; wait', behaviours) as master:
        worker = int(master.stdout.readline())
        try:
            let_run(worker, 20)
            with recording(profile, "--sampler", sampler, "-p", master.pid,
                           "-p", service.pid) as recorder:
                let_run(worker, 150)
                os.kill(worker, signal.SIGKILL)
                master.wait()
                let_run(service.pid, 300)
                assert recorder.poll() is None, "one of the two still runs"
        finally:
            if master.poll() is None:
                os.kill(worker, signal.SIGKILL)
    stacks = [stack for stack in folded(profile) if stack.is_whole]
    assert total(stacks, lambda stack: stack.holds("steady", "burn")) > 100
    assert total(stacks, lambda stack: stack.holds("serve", "burn")) > 250


def test_a_running_process_is_traced_only_on_request(service, tmp_path):
    without_perf_events = compile_program("without_perf_events.c", tmp_path)
    result = run(without_perf_events, errno.EPERM, JITLENS, "record", "-p", service.pid,
                 cwd=tmp_path, status=1)
    assert "--sampler ptrace" in result.stderr
    assert status_of(service.pid, "TracerPid") == "0"


def test_a_process_that_is_not_there(tmp_path):
    assert "no process" in jitlens("record", "-p", 2**22, cwd=tmp_path, status=1).stderr


def test_a_process_that_has_ended(tmp_path):
    with started("true") as zombie:
        wait_until(lambda: status_of(zombie.pid, "State") == "Z")
        assert "has ended" in jitlens("record", "-p", zombie.pid, cwd=tmp_path, status=1).stderr


def test_an_empty_profile_is_explained(tmp_path):
    with started("cat") as idle:
        idle.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(idle.pid, "State") == "T")
        messages = jitlens("record", "-d", 0.01, "-p", idle.pid, cwd=tmp_path).stderr
    assert "--wall" in messages


def test_a_profile_put_in_our_place_is_not_reported_as_ours(service, profile, tmp_path):
    jitlens("record", "-o", tmp_path / "other", "true")
    with started(JITLENS, "record", "-o", profile, "-p", service.pid) as recorder:
        wait_until(lambda: profile.exists() and report(profile)["duration_ns"] > 1e9)
        (tmp_path / "other").rename(profile)
        messages = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 1 and "wrote" not in messages


@pytest.mark.parametrize("deleted", ["app", "libshapes.so"])
def test_an_ordinary_user_attaches_after_an_upgrade(deleted):
    with ordinary_user() as (folder, as_user):
        if deleted == "app":
            compile_program("native_shapes.c", folder).rename(folder / "app")
        else:  # main comes from the library
            compile_program("native_shapes.c", folder, "-shared", "-fPIC").rename(folder / deleted)
            run("gcc", folder / deleted, "-o", folder / "app")
        with started(*as_user, folder / "app", "forever") as target:
            target.stdout.readline()
            os.unlink(folder / deleted)
            with started(*as_user, "./jitlens", "record", "-p", target.pid, cwd=folder) as recorder:
                wait_until((folder / "profile.jitlens").exists)
                let_run(target.pid, 100)
                recorder.terminate()
                messages = recorder.communicate(timeout=60)[1]
        assert "generated code" not in messages
        callers = ("main", "outer", "leaf") if deleted == "app" else ("main",)
        assert_share(folded(folder / "profile.jitlens"),
                     lambda stack: stack.is_whole and stack.holds(*callers), 0.9)
        assert ("is read from memory" in messages) == (deleted != "app")


@needs_root
def test_a_folder_that_is_no_cgroup(tmp_path):
    assert "not a cgroup" in jitlens("record", "--cgroup", tmp_path, cwd=tmp_path, status=1).stderr


@needs_root
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_cgroup_holds_those_that_were_there_came_or_moved_in(behaviours, profile, sampler):
    with own_cgroup() as (cgroup, inside), started(*inside, behaviours, "service") as resident, \
            started(behaviours, "service", 1) as mover, started(behaviours, "shares", 1e6, 0):
        assert resident.stdout.readline() == mover.stdout.readline() == "ready\n"
        with recording(profile, "--sampler", sampler, "--cgroup", cgroup):
            ready = cpu_milliseconds(resident.pid)
            run(*inside, behaviours, "processes", 30, 6)
            (cgroup / "cgroup.procs").write_text(str(mover.pid))
            let_run(mover.pid, 100)
            served = cpu_milliseconds(resident.pid) - ready
    stacks = [stack for stack in folded(profile) if stack.is_whole]
    assert total(stacks, lambda stack: stack.holds("serve", "burn")) > served * 0.7
    assert total(stacks, lambda stack: stack.holds("brief", "burn")) > 60
    assert len({stack.thread for stack in stacks if stack.thread.startswith("child-")}) == 30
    assert not total(stacks, lambda stack: stack.holds("steady"))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_threads_asleep_since_before_the_attach_have_their_wait(service, profile, sampler):
    began = time.monotonic()
    with recording(profile, "--sampler", sampler, "--wall", "-p", service.pid):
        time.sleep(0.7)
    longest = (time.monotonic() - began) * 1000
    waits = [stack for stack in folded(profile) if stack.thread.endswith("[waiting]")]
    in_epoll = total(waits, lambda stack: stack.is_whole and stack.holds("idle", "epoll_wait"))
    assert 600 < in_epoll < longest
    assert total(waits, lambda stack: stack.holds("serve")) < 50, "being preempted is not waiting"
